//! All of one run's attempts in memory, with their sums. Keeping it current reads only what is new.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use rusqlite::Row;

use super::ATTEMPTS_A_READ;
use super::spans::{NameInterner, StepSummary};
use super::stats::{Stats, Tallies, TallyByName};
use super::{AttemptSpan, Breakdown};
use crate::error::Result;
use crate::journal::sql::scalar;
use crate::journal::{Run, RunTx};

#[derive(Default)]
pub(crate) struct Digest {
    /// In the order that they began.
    spans: Vec<AttemptSpan>,
    /// The indexes of those that had not ended.
    running: Vec<usize>,
    sequence: Option<u64>,
    names: NameInterner,
    /// Over the attempts that have ended, which never change again.
    sums: Sums,
    running_sums: Sums,
    /// Those of the runs that are nested in it at any depth, by id.
    nested: HashMap<String, Digest>,
}

#[derive(Default)]
struct Sums {
    tallies: Tallies,
    roles: TallyByName,
}

impl Digest {
    pub fn spans(&self) -> &[AttemptSpan] {
        &self.spans
    }

    /// What `ganger stats` gives, and the same by role.
    pub fn stats(&self) -> (Stats, Vec<Breakdown>) {
        let mut all = Sums::default();
        for digest in self.nested.values().chain([self]) {
            all.merge(&digest.sums);
            all.merge(&digest.running_sums);
        }
        (all.tallies.finish(), all.roles.finish())
    }

    /// After an error it is incomplete, and must be dropped.
    pub fn catch_up(&mut self, run: &Run) -> Result<()> {
        let mut known = std::mem::take(&mut self.nested);
        for nested in run.nested()? {
            let mut digest = known.remove(&nested.id).unwrap_or_default();
            digest.catch_up_alone(&nested)?;
            self.nested.insert(nested.id, digest);
        }
        self.catch_up_alone(run)
    }

    fn catch_up_alone(&mut self, run: &Run) -> Result<()> {
        let latest = Some(run.read(|tx| tx.sequence())?);
        if std::mem::replace(&mut self.sequence, latest) == latest && self.running.is_empty() {
            return Ok(());
        }
        let bounds = run.read(|tx| self.reread_running(tx).and_then(|()| self.unread(tx)))?;
        let (Some(first), Some(last)) = bounds else { return Ok(()) };
        run.read_in_shares(first..=last, Self::read)?.into_iter().for_each(|later| self.append(later));
        Ok(())
    }

    fn reread_running(&mut self, tx: &RunTx<'_>) -> Result<()> {
        let Self { spans, running, names, sums, running_sums, .. } = self;
        *running_sums = Sums::default();
        for index in std::mem::take(running) {
            let id = spans[index].attempt.0;
            tx.each_span(id..=id, names, |span, steps| {
                running.extend(span.ended.is_none().then_some(index));
                if span.ended.is_some() { &mut *sums } else { &mut *running_sums }.add(&span, steps);
                spans[index] = span;
            })?;
        }
        Ok(())
    }

    /// The bounds of the numbers of the attempts that are new. Other runs' attempts may lie between them.
    fn unread(&self, tx: &RunTx<'_>) -> Result<(Option<i64>, Option<i64>)> {
        if let Some(last) = self.spans.last() {
            return Ok((Some(last.attempt.0 + 1), tx.one("SELECT max(id) FROM attempts", [], scalar)?));
        }
        let sql = "SELECT min(id), max(id) FROM attempts INDEXED BY attempts_by_task WHERE task
            BETWEEN (SELECT min(id) FROM tasks INDEXED BY tasks_by_run WHERE run = ?1)
            AND (SELECT max(id) FROM tasks INDEXED BY tasks_by_run WHERE run = ?1)";
        tx.one(sql, [tx.run], |row: &Row<'_>| row.try_into())
    }

    fn read(run: &Run, ids: RangeInclusive<i64>) -> Result<Self> {
        let (mut digest, last) = (Self::default(), *ids.end());
        let Self { spans, running, names, sums, running_sums, .. } = &mut digest;
        for start in ids.step_by(ATTEMPTS_A_READ) {
            run.read(|tx| {
                tx.each_span(start..=last.min(start + ATTEMPTS_A_READ as i64 - 1), names, |span, steps| {
                    running.extend(span.ended.is_none().then_some(spans.len()));
                    if span.ended.is_some() { &mut *sums } else { &mut *running_sums }.add(&span, steps);
                    spans.push(span);
                })
            })?;
        }
        Ok(digest)
    }

    fn append(&mut self, later: Self) {
        self.running.extend(later.running.iter().map(|index| index + self.spans.len()));
        self.spans.extend(later.spans);
        self.sums.merge(&later.sums);
        self.running_sums.merge(&later.running_sums);
    }
}

impl Sums {
    fn merge(&mut self, other: &Self) {
        self.tallies.merge(&other.tallies);
        self.roles.merge(&other.roles);
    }

    fn add(&mut self, span: &AttemptSpan, steps: &[StepSummary]) {
        self.tallies.add(span, steps);
        self.roles.of(&span.role).add(span, steps);
    }
}
