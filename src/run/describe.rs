//! A run's counters in words, for a line of a terminal or a client's progress bar.

use std::fmt;

use crate::graph::{Counts, Money, Progress, Spending};
use crate::text::{counted, grouped};

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Counts { succeeded, total, failed, skipped, cancelled, running, waiting, pending } = self.tasks;
        write!(f, "{} of {} done", grouped(succeeded), counted(total, "task"))?;
        let others = [
            (failed, "failed"),
            (skipped, "skipped"),
            (cancelled, "cancelled"),
            (running, "running"),
            (waiting, "waiting"),
            (pending, "pending"),
        ];
        for (count, state) in others.into_iter().filter(|(count, _)| *count > 0) {
            write!(f, ", {} {state}", grouped(count))?;
        }
        let Spending { calls, reused, unconfirmed_calls, .. } = self.spending;
        if calls + reused + unconfirmed_calls > 0 { write!(f, "; {}", self.spending) } else { Ok(()) }
    }
}

impl fmt::Display for Spending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}, ", counted(self.calls, "call"), self.describe_tokens())?;
        match (self.cost(), self.unconfirmed_cost) {
            (None, _) => f.write_str(&self.describe_cost().unwrap_or("cost unknown".into())),
            (Some(cost), Money(0)) => write!(f, "{cost}"),
            (Some(cost), unconfirmed) => write!(f, "{cost}, of which {unconfirmed} is unconfirmed"),
        }
    }
}

impl Spending {
    /// None if no part of it is known.
    pub fn describe_cost(&self) -> Option<String> {
        Money::describe(self.cost(), self.known_cost())
    }

    /// The answers that were reused, if any were, and the tokens.
    pub fn describe_tokens(&self) -> String {
        let reused =
            (self.reused > 0).then(|| format!("{} reused, ", counted(self.reused, "earlier answer")));
        let [input, output] = [self.input_tokens, self.output_tokens].map(grouped);
        format!("{}{input} tokens in and {output} out", reused.unwrap_or_default())
    }
}
