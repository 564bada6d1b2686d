//! The budgets that a run is within: its own, and those of the runs that it is nested in.

use super::budget::Purse;
use super::{Budget, Limits};
use crate::error::Result;
use crate::graph::Spending;
use crate::journal::{Cap, Reservation, RunTx};

/// Each with the lineage of its run.
#[derive(Default)]
pub(super) struct Caps {
    budgets: Vec<(String, Budget)>,
    pub is_nested: bool,
}

/// Each budget with what is spent of it, as of one transaction. So processes cannot pass one together.
pub(super) struct Balances(Vec<(Budget, Spending)>);

impl Caps {
    /// Publishes the run's own limits for those that will be nested in it.
    pub fn begin(tx: &RunTx<'_>, limits: &Limits) -> Result<Self> {
        let Budget { cost, tokens } = limits.budget;
        let own = Cap { cost, tokens, tasks: limits.max_tasks, depth: limits.max_depth };
        tx.set_cap(&own)?;
        let above = tx.caps_above()?;
        let is_nested = !above.is_empty();
        let all = above.into_iter().chain([(tx.lineage()?, own)]);
        let budgets = all.map(|(lineage, Cap { cost, tokens, .. })| (lineage, Budget { cost, tokens }));
        Ok(Self { budgets: budgets.filter(|(_, budget)| budget.is_set()).collect(), is_nested })
    }

    pub fn has_budget(&self) -> bool {
        !self.budgets.is_empty()
    }

    pub fn read(&self, tx: &RunTx<'_>) -> Result<Balances> {
        let balances =
            self.budgets.iter().map(|(lineage, budget)| Ok((*budget, tx.committed_within(lineage)?)));
        balances.collect::<Result<_>>().map(Balances)
    }
}

impl Balances {
    /// Why `call` does not fit beside what `purse` holds, if it does not.
    pub fn shortfall(&self, purse: &Purse, call: Reservation) -> Option<String> {
        self.0.iter().find_map(|(budget, spent)| match (budget.cost, call.cost) {
            (Some(_), None) => {
                Some("--budget needs a price, and this model's is not known; give --price IN,OUT".into())
            }
            _ => purse.shortfall(*budget, spent, call),
        })
    }
}
