//! `ganger audit`: whether a recorded run keeps the rules of the pattern.

use serde_json::json;

use super::args::RunArg;
use super::terminal::{self, inert};
use super::{Exit, find_run};
use crate::error::Result;
use crate::journal::Compliance;
use crate::text::{counted, grouped};

pub(super) fn audit(args: &RunArg) -> Result<Exit> {
    let run = find_run(&args.run)?;
    let (rules, workers) = run.read(|tx| Ok((tx.audit()?, tx.expected_workers()?)))?;
    let broken = rules.iter().filter(|rule| rule.breaches > 0).count() as u64;
    if args.json {
        terminal::print_json(&json!({"run": run.id, "ok": broken == 0, "workers": workers, "rules": rules}))?;
    } else {
        let verdict = match broken {
            0 => format!("run {} and its {} keep every rule", run.id, counted(workers, "worker")),
            _ => format!("run {} breaks {}", run.id, counted(broken, "rule")),
        };
        terminal::print(&inert(
            &Vec::from_iter(rules.iter().flat_map(describe).chain([verdict])).join("\n"),
        ))?;
    }
    Ok(if broken == 0 { Exit::Succeeded } else { Exit::Failed })
}

fn describe(Compliance { description, breaches, problems, .. }: &Compliance) -> Vec<String> {
    let unlisted = breaches - problems.len() as u64;
    let mut lines = vec![format!("{:8}{description}", if *breaches == 0 { "ok" } else { "FAILED" })];
    lines.extend(problems.iter().map(|problem| format!("          {problem}")));
    lines.extend((unlisted > 0).then(|| format!("          and {} more", grouped(unlisted))));
    lines
}
