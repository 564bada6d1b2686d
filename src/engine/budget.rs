//! Budgets. A call's worst-case cost is reserved before it is sent, so concurrent calls cannot exceed a budget
//! together.

use std::sync::atomic::Ordering;

use super::{Limits, Member};
use crate::error::Result;
use crate::graph::{Amount, Failure, Money};
use crate::journal::{AllowanceId, Cap, Charge, Committed, Reservation, RunTx};
use crate::model::{Price, Reply, Request, tokens};
use crate::text::grouped;

/// Tokens that a provider adds around a request's text, and around a schema.
const FRAMING_TOKENS: u64 = 64;
const SCHEMA_FRAMING_TOKENS: u64 = 512;
/// The output tokens assumed for a call that has no output limit. Under a budget, every call has one.
const UNLIMITED_OUTPUT_GUESS: u32 = 1024;
/// A budget should have room for the reservations of this many calls.
const LEAST_CALLS: u64 = 8;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Budget {
    pub cost: Option<Money>,
    pub tokens: Option<u64>,
}

impl Budget {
    pub fn is_set(&self) -> bool {
        self.cost.is_some() || self.tokens.is_some()
    }

    /// Keeps the output limit that a member's tasks start with to a small share of this budget.
    pub fn size_calls_of(&self, member: &Member) {
        let for_thousand = member.price.as_ref().map(|price| price.worst_case(0, 1000, false).0.max(1));
        let bought = self
            .cost
            .zip(for_thousand)
            .map(|(budget, thousand)| (budget.0.saturating_mul(1000) / thousand) as u64);
        if let Some(tokens) = bought.into_iter().chain(self.tokens).min() {
            let share = u32::try_from(tokens / LEAST_CALLS).unwrap_or(u32::MAX).max(1);
            member.profile().limits.affordable_tokens.store(share, Ordering::Relaxed);
        }
    }
}

pub(super) fn worst_case(request: &Request, picture_tokens: u64, price: Option<&Price>) -> Reservation {
    // A schema may be sent twice, to be enforced and in the prompt, and each copy may be adapted and grow.
    let schema = request
        .schema
        .as_ref()
        .map_or(0, |schema| SCHEMA_FRAMING_TOKENS + 3 * tokens::upper_bound(schema.to_string().len()));
    let input = tokens::upper_bound(request.text_bytes()) + FRAMING_TOKENS + schema + picture_tokens;
    let output = u64::from(request.max_tokens.unwrap_or(UNLIMITED_OUTPUT_GUESS));
    Reservation {
        tokens: input + output,
        cost: price.map(|price| price.worst_case(input, output, request.may_write_cache())),
    }
}

/// What a batch or the flex tier costs.
pub(super) fn half(cost: Money) -> Money {
    Money(cost.0 - cost.0 / 2)
}

pub(super) fn charge(outcome: &Result<Reply, Failure>, price: Option<&Price>) -> Charge {
    match outcome {
        Ok(Reply { usage: Some(usage), cost, is_half_price, .. }) => {
            let listed = || {
                price
                    .map(|price| price.cost(usage))
                    .map(|cost| if *is_half_price { half(cost) } else { cost })
            };
            Charge::Confirmed(*usage, cost.or_else(listed))
        }
        Ok(_) | Err(Failure { unconfirmed: true, .. }) => Charge::Unconfirmed,
        Err(_) => Charge::Void,
    }
}

/// Whose spending counts against a budget.
#[derive(Clone)]
pub(super) enum Scope {
    /// The run with this lineage, and the runs nested in it.
    Lineage(String),
    Allowance(AllowanceId),
    /// All the runs of one engine. [`SharedLimits`](super::SharedLimits) keeps this balance in memory.
    Engine,
}

/// A budget, and what counts against it.
#[derive(Clone)]
pub(super) struct Balance {
    scope: Scope,
    budget: Budget,
    pub spent: Amount,
    /// The worst case of the calls in flight.
    pub reserved: Amount,
}

impl Balance {
    pub fn new(scope: Scope, budget: Budget) -> Self {
        Self { scope, budget, spent: Amount::default(), reserved: Amount::default() }
    }

    /// Every budget that applies to a run: its allowances, those of the runs that it is nested in, and its own.
    /// Also stores its own limits, for the runs that will be nested in it.
    pub fn all_for_run(tx: &RunTx<'_>, limits: &Limits) -> Result<Vec<Self>> {
        let Budget { cost, tokens } = limits.budget;
        let own = Cap { cost, tokens, tasks: limits.max_tasks, depth: limits.max_depth };
        tx.set_cap(&own)?;
        let lineages = tx.caps_above()?.into_iter().chain([(tx.lineage()?, own)]);
        let allowances = tx.allowances()?.into_iter().map(|(id, cap)| (Scope::Allowance(id), cap));
        let all = allowances.chain(lineages.map(|(lineage, cap)| (Scope::Lineage(lineage), cap)));
        let all = all.map(|(scope, Cap { cost, tokens, .. })| Self::new(scope, Budget { cost, tokens }));
        Ok(all.filter(|balance| balance.budget.is_set()).collect())
    }

    /// Reads the totals from the ledger, in the transaction that admits calls, so that processes cannot pass a
    /// budget together. `own` is what this run's calls in flight have reserved.
    pub fn refresh(&mut self, tx: &RunTx<'_>, own: Amount) -> Result<()> {
        let Committed { spent, held_elsewhere } = match &self.scope {
            Scope::Lineage(lineage) => tx.committed_within(lineage)?,
            Scope::Allowance(id) => tx.committed_from(*id)?,
            Scope::Engine => return Ok(()),
        };
        (self.spent, self.reserved) = (spent, held_elsewhere + own);
        Ok(())
    }

    pub fn is_set(&self) -> bool {
        self.budget.is_set()
    }

    /// Whether `call` would fit if no other call were in flight.
    pub fn may_fit_later(&self, call: Reservation) -> bool {
        Self { reserved: Amount::default(), ..self.clone() }.shortfall(call).is_none()
    }

    /// Why `call` does not fit now, if it does not.
    pub fn shortfall(&self, call: Reservation) -> Option<String> {
        if self.budget.cost.is_some() && call.cost.is_none() {
            return Some("--budget needs a price, and this model's is not known; give --price IN,OUT".into());
        }
        let (prefix, cost_name, token_name) = match self.scope {
            Scope::Lineage(_) => ("", "--budget", "--token-budget"),
            Scope::Allowance(_) => {
                ("across the day's runs of its MCP server, ", "--budget", "--token-budget")
            }
            Scope::Engine => ("", "budget", "budget"),
        };
        let (used, call) = (self.spent + self.reserved, call.amount());
        // An agent CLI reserves a nominal amount, which is not an estimate worth showing.
        let next = |words| {
            if call.tokens > 1 { format!(", and the next call could {words}") } else { String::new() }
        };
        if let Some(cap) = self.budget.cost.filter(|cap| (used + call).cost > *cap) {
            let next = next(format!("cost {}", call.cost));
            return Some(format!("{prefix}{} of the {cost_name} of {cap} is spent{next}", used.cost));
        }
        let cap = self.budget.tokens.filter(|cap| (used + call).tokens > *cap)?;
        let [used, cap, call] = [used.tokens, cap, call.tokens].map(grouped);
        let next = next(format!("take {call}"));
        Some(format!("{prefix}{used} tokens of the {token_name} of {cap} are spent{next}"))
    }
}
