//! `ganger stats`: where time, tokens and money went.

use std::time::{Duration, SystemTime};

use clap::Args;
use console::{Alignment, measure_text_width, pad_str, style};

use super::Exit;
use super::monitor::moment;
use super::terminal::{self, inert};
use super::trace::seconds;
use crate::error::Result;
use crate::graph::Money;
use crate::journal::{Breakdown, StatsFilter};
use crate::run::users_store;
use crate::text::{grouped, one_line};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const TIME_FORMS: &str =
    "a date such as 2026-03-01, a time with its zone such as 2026-03-01T09:30:00Z, or an age such as 7d";
const HEADINGS: [&str; 8] = ["COUNT", "ERRORS", "TIME", "MEAN", "P95", "TOKENS IN", "TOKENS OUT", "COST"];
const NAME_BYTES: usize = 60;

#[derive(Args)]
pub(super) struct StatsArgs {
    /// Only this run and those nested in it: an id or name, the start of an id, or `last` [default: all runs]
    run: Option<String>,
    /// Only this agent CLI; or `model` for model workers, or `command` for commands
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only work that used this model
    #[arg(short, long, value_name = "NAME")]
    model: Option<String>,
    /// Only work begun since then: a date in UTC (2026-03-01), an RFC 3339 time, or an age (7d)
    #[arg(long, value_name = "TIME", value_parser = since)]
    since: Option<SystemTime>,
    /// Only work begun before then. A date includes that day
    #[arg(long, value_name = "TIME", value_parser = until)]
    until: Option<SystemTime>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn midnight(date: &str) -> Option<SystemTime> {
    humantime::parse_rfc3339(&format!("{}T00:00:00Z", date.trim())).ok()
}

fn since(text: &str) -> Result<SystemTime, &'static str> {
    midnight(text).or_else(|| moment(text).ok()).ok_or(TIME_FORMS)
}

fn until(text: &str) -> Result<SystemTime, &'static str> {
    midnight(text).map_or_else(|| since(text), |start| Ok(start + DAY))
}

pub(super) fn stats(args: &StatsArgs) -> Result<Exit> {
    let journal = users_store()?;
    let run = args.run.as_deref().map(super::find_run).transpose()?;
    let stats = journal.stats(&StatsFilter {
        run: run.as_ref(),
        agent: args.agent.as_deref(),
        model: args.model.as_deref(),
        since: args.since,
        until: args.until,
    })?;
    if args.json {
        terminal::print_json(&stats)?;
    } else if stats.total.count > 0 {
        let total = (stats.agents.len() > 1).then_some(&stats.total);
        terminal::print(&tables(&[
            ("AGENT", stats.agents.iter().chain(total).collect()),
            ("MODEL", stats.models.iter().collect()),
            ("PHASE", stats.phases.iter().collect()),
            ("TOOL", stats.tools.iter().collect()),
        ]))?;
    } else if journal.runs(1)?.is_empty() {
        terminal::say("There are no runs yet. Start one with `ganger run` or `ganger map`.");
    } else {
        terminal::say("No recorded work matches. `ganger stats` alone covers every run, agent and model.");
    }
    Ok(Exit::Succeeded)
}

/// The tables that have rows, with the same columns in all.
fn tables(groups: &[(&str, Vec<&Breakdown>)]) -> String {
    let mut tables: Vec<Vec<Vec<String>>> = Vec::new();
    for (title, rows) in groups.iter().filter(|(_, rows)| !rows.is_empty()) {
        let heading = [*title].into_iter().chain(HEADINGS).map(|word| style(word).bold().to_string());
        tables.push([heading.collect()].into_iter().chain(rows.iter().map(|row| cells(row))).collect());
    }
    let widest = |column: usize| tables.iter().flatten().map(|row| measure_text_width(&row[column])).max();
    let widths = Vec::from_iter((0..=HEADINGS.len()).filter_map(widest));
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, width))| {
            pad_str(cell, *width, if column == 0 { Alignment::Left } else { Alignment::Right }, None)
        });
        Vec::from_iter(cells).join("  ")
    };
    Vec::from_iter(tables.iter().map(|table| Vec::from_iter(table.iter().map(line)).join("\n"))).join("\n\n")
}

fn cells(row: &Breakdown) -> Vec<String> {
    let [whole, known] = [row.cost_usd, row.known_cost_usd].map(|cost| cost.map(Money::from_dollars));
    let cost = Money::describe(whole, known).unwrap_or("unknown".into());
    vec![
        inert(&one_line(&row.name, NAME_BYTES)).into_owned(),
        grouped(row.count),
        if row.errors > 0 { style(grouped(row.errors)).red().to_string() } else { "0".into() },
        seconds(row.total_seconds),
        row.mean_seconds.map_or("-".into(), seconds),
        row.p95_seconds.map_or("-".into(), seconds),
        grouped(row.input_tokens),
        grouped(row.output_tokens),
        cost,
    ]
}
