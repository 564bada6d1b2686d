//! All of one run's attempts in memory, with their sums. Keeping it current reads only what is new.

use std::collections::BTreeSet;

use rusqlite::Row;

use super::spans::{BareStep, Names};
use super::sql::scalar;
use super::stats::{Group, Stats, Tallies, Tally, UNNAMED_MODEL};
use super::{Breakdown, EventKind, EventStatus, Run, Span};
use crate::error::Result;

/// The attempts that one transaction reads. A long one would keep a busy run's log from being folded back.
const WINDOW: i64 = 4000;

#[derive(Default)]
pub(crate) struct Digest {
    /// In the order that they began.
    spans: Vec<Span>,
    /// The places of those that had not ended.
    running: Vec<usize>,
    sequence: Option<u64>,
    names: Names,
    sums: Sums,
}

/// Over the attempts that have ended, which never change again.
#[derive(Default)]
struct Sums {
    tallies: Tallies,
    roles: Group,
}

impl Digest {
    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    /// What `ganger stats` gives, without nested runs or running attempts, and the same by role.
    pub fn stats(&self) -> (Stats, Vec<Breakdown>) {
        (self.sums.tallies.finish(), self.sums.roles.finish())
    }

    /// After an error it is incomplete, and must be dropped.
    pub fn catch_up(&mut self, run: &Run) -> Result<()> {
        let Self { spans, running, sequence, names, sums } = self;
        let latest = Some(run.read(|tx| tx.sequence())?);
        if std::mem::replace(sequence, latest) == latest && running.is_empty() {
            return Ok(());
        }
        let bounds: (Option<i64>, Option<i64>) = run.read(|tx| {
            for place in std::mem::take(running) {
                let id = spans[place].attempt.0;
                tx.each_span(id..=id, names, |span, steps| {
                    if span.ended.is_some() {
                        sums.add(&span, steps)
                    } else {
                        running.push(place)
                    }
                    spans[place] = span;
                })?;
            }
            let own = "SELECT min(attempts.id), max(attempts.id)
                FROM tasks INDEXED BY tasks_by_run CROSS JOIN attempts ON task = tasks.id WHERE run = ?";
            match spans.last() {
                Some(last) => {
                    Ok((Some(last.attempt.0 + 1), tx.one("SELECT max(id) FROM attempts", [], scalar)?))
                }
                None => tx.one(own, [tx.run], |row: &Row<'_>| row.try_into()),
            }
        })?;
        let (Some(mut next), Some(last)) = bounds else { return Ok(()) };
        while next <= last {
            run.read(|tx| {
                tx.each_span(next..=last.min(next + WINDOW - 1), names, |span, steps| {
                    if span.ended.is_some() {
                        sums.add(&span, steps)
                    } else {
                        running.push(spans.len())
                    }
                    spans.push(span);
                })
            })?;
            next += WINDOW;
        }
        Ok(())
    }
}

impl Sums {
    fn add(&mut self, span: &Span, steps: &[BareStep]) {
        let Tallies { total, agents, models, phases, tools } = &mut self.tallies;
        let has_failed = span.status == EventStatus::Failed;
        let mut count_whole = |tally: &mut Tally| {
            tally.count_one(has_failed, span.started, span.ended);
            steps.iter().for_each(|step| charge(tally, step));
        };
        [total, agents.of(&span.agent), self.roles.of(&span.role)].into_iter().for_each(&mut count_whole);
        if span.is_agent_cli {
            add_reported_models(models, span, steps);
        } else {
            span.model.iter().for_each(|model| count_whole(models.of(model)));
            add_derived_phases(phases, span, steps);
        }
        for step in steps {
            let tally = match (step.kind, &step.name) {
                (EventKind::Phase, Some(name)) => phases.of(name),
                (EventKind::ToolCall, Some(name)) => tools.of(name),
                _ => continue,
            };
            tally.count_one(step.has_failed, step.started, step.ended);
            charge(tally, step);
            if step.kind == EventKind::Phase {
                steps
                    .iter()
                    .filter(|child| child.parent == Some(step.id))
                    .for_each(|child| charge(tally, child));
            }
        }
    }
}

fn charge(tally: &mut Tally, step: &BareStep) {
    tally.spend(step.input_tokens, step.output_tokens, step.cost);
}

fn add_reported_models(models: &mut Group, span: &Span, steps: &[BareStep]) {
    let own = span.model.as_deref().unwrap_or(UNNAMED_MODEL);
    let mut used = BTreeSet::from([own]);
    for step in steps {
        let model = step.model.as_deref().unwrap_or(own);
        charge(models.of(model), step);
        used.insert(model);
    }
    for model in used {
        models.of(model).count_one(span.status == EventStatus::Failed, span.started, span.ended);
    }
}

/// The phases that the view `agent_events` derives from the times of an attempt's steps.
fn add_derived_phases(phases: &mut Group, span: &Span, steps: &[BareStep]) {
    let has_failed = span.status == EventStatus::Failed;
    let is_reviewed = steps.iter().any(|step| step.kind == EventKind::Review);
    let calls =
        || steps.iter().filter(|step| matches!(step.kind, EventKind::ModelCall | EventKind::ToolCall));
    let mut last_end = span.ended;
    if let Some((opening, closing)) = calls().next().zip(calls().max_by_key(|step| step.ended)) {
        phases.of("initialise").count_one(false, span.started, Some(opening.started));
        let ends_here = !is_reviewed && has_failed && closing.has_failed;
        let execute = phases.of("execute");
        execute.count_one(ends_here, opening.started, if ends_here { span.ended } else { closing.ended });
        calls().for_each(|step| charge(execute, step));
        if ends_here {
            return;
        }
        last_end = closing.ended.or(last_end);
    } else {
        phases.of("initialise").count_one(has_failed && !is_reviewed, span.started, span.ended);
        if !is_reviewed {
            return;
        }
    }
    phases.of("process_result").count_one(has_failed, last_end.unwrap_or(span.started), span.ended);
}
