//! A trace as lines for people. Columns have set widths, since the first line is out before the last is read.

use std::io::Write;
use std::time::Duration;

use console::{Alignment, Style, Term, measure_text_width, pad_str, style, truncate_str};

use super::Written;
use crate::cli::terminal::inert;
use crate::graph::Money;
use crate::journal::{EventChange, EventKind, EventStatus, EventTree, Run, Totals, TraceEvent, now};
use crate::text::{counted, grouped, one_line, span};

const NAME_WIDTH: usize = 26;
/// The room that a trace with nested runs gets for their indentation.
const NESTING_WIDTH: usize = 12;
const CHANGE_WIDTH: usize = 46;
/// That of the status, the time, the tokens and the cost, with their gaps.
const FIGURES_WIDTH: usize = 43;
const LEAST_TEXT_WIDTH: usize = 10;
const WIDTH_OFF_A_TERMINAL: usize = 200;
const TEXT_BYTES: usize = 400;
/// Of a prompt or of arguments, so that the outcome has room after them.
const INPUT_WIDTH: usize = 40;

pub(super) struct Layout {
    names: usize,
    summaries: usize,
}

impl Layout {
    fn new(names: usize) -> Self {
        let width = Term::stdout().size_checked().map_or(WIDTH_OFF_A_TERMINAL, |(_, width)| width.into());
        Self { names, summaries: width.saturating_sub(names + FIGURES_WIDTH).max(LEAST_TEXT_WIDTH) }
    }

    pub fn for_changes() -> Self {
        Self::new(CHANGE_WIDTH)
    }

    /// Parallel workers' changes come mixed, so each line names its task.
    pub fn change(&self, change: &EventChange, followed: &Run) -> String {
        let (EventChange::Started(event) | EventChange::Ended(event)) = change;
        let clock = format!("{} ", event.updated_at.get(11..19).unwrap_or_default());
        let run = (event.session_id != followed.id).then_some(event.session_id.as_str());
        let path = run.into_iter().chain([event.task.as_str()]).chain(event.tool_name.as_deref());
        let name = Vec::from_iter(path).join(" › ");
        match change {
            EventChange::Started(_) => self.line(&clock, &name, event, ["started", "", "", ""]),
            EventChange::Ended(_) => self.event(&clock, &name, event),
        }
    }

    fn event(&self, margin: &str, name: &str, event: &TraceEvent) -> String {
        let time = seconds(event.ended_ms.unwrap_or_else(now).saturating_sub(event.started_ms) as f64 / 1e3);
        let tokens = if event.cost_tokens > 0 { grouped(event.cost_tokens) } else { String::new() };
        let cost = match event.cost_usd.map(Money::from_dollars) {
            None if event.status == EventStatus::Running => String::new(),
            None => "unknown".into(),
            Some(Money(0)) if event.cost_tokens == 0 => String::new(),
            Some(cost) => cost.to_string(),
        };
        self.line(margin, name, event, [event.status.into(), &time, &tokens, &cost])
    }

    fn line(
        &self,
        margin: &str,
        name: &str,
        event: &TraceEvent,
        [status, time, tokens, cost]: [&str; 4],
    ) -> String {
        let room = self.names.saturating_sub(measure_text_width(margin)).max(LEAST_TEXT_WIDTH);
        let name = pad_str(&fitted(name, room), room, Alignment::Left, None).into_owned();
        let weight = if event.kind == EventKind::Delegation { Style::new().bold() } else { Style::new() };
        let (colour, tone) = match event.status {
            EventStatus::Running => (Style::new().yellow(), Style::new().dim()),
            EventStatus::Completed => (Style::new().green(), Style::new().dim()),
            EventStatus::Failed => (Style::new().red(), Style::new().red()),
        };
        let line = format!(
            "{}{}  {:9} {time:>8} {tokens:>10} {cost:>10}  {}",
            style(margin).dim(),
            weight.apply_to(name),
            colour.apply_to(status),
            tone.apply_to(fitted(&summary(event), self.summaries))
        );
        line.trim_end().to_owned()
    }
}

/// `text` on one inert line of at most `width` columns.
fn fitted(text: &str, width: usize) -> String {
    truncate_str(&inert(&one_line(text, TEXT_BYTES)), width, "…").into_owned()
}

fn summary(event: &TraceEvent) -> String {
    let input = match event.kind {
        EventKind::Delegation => {
            let agent = Some(event.agent.as_str()).filter(|agent| *agent != "model");
            let machine = event.agent_id.find('@').map(|at| &event.agent_id[at..]);
            Vec::from_iter(machine.into_iter().chain(agent).chain(event.model.as_deref())).join(" ")
        }
        _ => event.input_summary.clone().unwrap_or_default(),
    };
    match event.output_summary.as_deref().filter(|output| !output.trim().is_empty()) {
        None => input,
        Some(output) if input.is_empty() => output.into(),
        Some(output) => format!("{} → {output}", fitted(&input, INPUT_WIDTH)),
    }
}

/// A length of time. Many steps take well under a second.
pub(in crate::cli) fn seconds(seconds: f64) -> String {
    match Duration::try_from_secs_f64(seconds).unwrap_or_default() {
        time if time.as_secs() == 0 => format!("{:.0}ms", time.as_secs_f64() * 1e3),
        time => span(time),
    }
}

pub(super) fn write_run(out: &mut dyn Write, run: &Run, task: Option<&str>) -> Written {
    let totals = run.read(|tx| tx.totals())?;
    let layout = Layout::new(NAME_WIDTH + if totals.runs > 1 { NESTING_WIDTH } else { 0 });
    writeln!(out, "{}\n", layout.heading("", run)?)?;
    let mut delegations = run.delegations(task).peekable();
    let columns = match delegations.peek() {
        Some(_) => {
            format!("{:1$}  STATUS        TIME     TOKENS       COST  SUMMARY", "EVENT", layout.names)
        }
        None => "Nothing was given to a worker: a reused answer or a skipped task needs none.".into(),
    };
    writeln!(out, "{}", style(columns).dim())?;
    for delegation in delegations {
        layout.write_tree(out, run, &delegation?, &Margin::default())?;
    }
    write_totals(out, run, &totals)
}

pub(super) fn write_totals(out: &mut dyn Write, run: &Run, totals: &Totals) -> Written {
    let Totals { runs, delegations, failed, spending } = *totals;
    let mut parts = vec![counted(delegations, "delegation")];
    parts.extend((failed > 0).then(|| format!("{} failed", grouped(failed))));
    parts.extend((runs > 1).then(|| counted(runs - 1, "nested run")));
    parts.push(spending.describe_tokens());
    parts.push(spending.describe_cost().unwrap_or("cost unknown".into()));
    let heading = format!("run {} {}:", run.id, <&str>::from(run.record()?.status));
    Ok(writeln!(out, "\n{} {}", style(heading).bold(), parts.join(", "))?)
}

/// The branches to the left of a line, and to the left of the lines beneath it.
#[derive(Default)]
struct Margin {
    own: String,
    beneath: String,
}

impl Margin {
    fn child(&self, is_last: bool) -> Self {
        let (own, beneath) = if is_last { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        Self { own: format!("{}{own}", self.beneath), beneath: format!("{}{beneath}", self.beneath) }
    }
}

impl Layout {
    fn heading(&self, margin: &str, run: &Run) -> crate::error::Result<String> {
        let name = format!("run {}", run.id);
        let room = (self.names + FIGURES_WIDTH + self.summaries)
            .saturating_sub(measure_text_width(margin) + name.len() + 2);
        let title = fitted(&run.record()?.title, room.max(LEAST_TEXT_WIDTH));
        Ok(format!("{}{}  {title}", style(margin).dim(), style(name).cyan().bold()))
    }

    fn write_tree(&self, out: &mut dyn Write, run: &Run, tree: &EventTree, margin: &Margin) -> Written {
        writeln!(out, "{}", self.event(&margin.own, tree.event.name(), &tree.event))?;
        let nested = run.started_by(&tree.event)?;
        let mut left = tree.children.len() + nested.len();
        let mut next_margin = || {
            left -= 1;
            margin.child(left == 0)
        };
        tree.children.iter().try_for_each(|child| self.write_tree(out, run, child, &next_margin()))?;
        nested.iter().try_for_each(|nested| self.write_nested(out, nested, &next_margin()))
    }

    fn write_nested(&self, out: &mut dyn Write, run: &Run, margin: &Margin) -> Written {
        writeln!(out, "{}", self.heading(&margin.own, run)?)?;
        let mut delegations = run.delegations(None).peekable();
        while let Some(delegation) = delegations.next() {
            self.write_tree(out, run, &delegation?, &margin.child(delegations.peek().is_none()))?;
        }
        Ok(())
    }
}
