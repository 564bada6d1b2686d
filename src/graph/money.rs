//! Tokens and money, both counted in integers so that sums are exact.

use std::fmt;
use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

const NANOS_PER_DOLLAR: f64 = 1e9;
/// Far above any real figure for one call, and low enough that sums of bogus figures do not overflow the ledger.
const MOST_TOKENS: u64 = 1 << 32;
const MOST_DOLLARS: f64 = 1e6;

/// An amount in billionths of a US dollar.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Money(pub i64);

impl Money {
    pub fn from_dollars(dollars: f64) -> Self {
        Self((dollars * NANOS_PER_DOLLAR).round() as i64)
    }

    /// What another program says that it has spent.
    pub fn reported(dollars: f64) -> Self {
        Self::from_dollars(dollars.min(MOST_DOLLARS))
    }

    /// A cost in words, from its whole if that is known, or else from the part that is.
    pub fn describe(whole: Option<Self>, known: Option<Self>) -> Option<String> {
        whole.map(|cost| cost.to_string()).or(known.map(|cost| format!("at least {cost}")))
    }

    pub fn dollars(self) -> f64 {
        self.0 as f64 / NANOS_PER_DOLLAR
    }
}

impl fmt::Display for Money {
    /// Whole cents, or as many places as a small amount needs to show two digits.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = match self.0.checked_ilog10() {
            Some(magnitude @ 0..8) => 10 - magnitude as usize,
            _ => 2,
        };
        write!(f, "${:.places$}", self.dollars())
    }
}

/// What counts against a budget.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Amount {
    pub cost: Money,
    pub tokens: u64,
}

impl Add for Amount {
    type Output = Self;

    fn add(self, Self { cost, tokens }: Self) -> Self {
        Self { cost: Money(self.cost.0.saturating_add(cost.0)), tokens: self.tokens.saturating_add(tokens) }
    }
}

impl Sub for Amount {
    type Output = Self;

    fn sub(self, Self { cost, tokens }: Self) -> Self {
        Self { cost: Money(self.cost.0.saturating_sub(cost.0)), tokens: self.tokens.saturating_sub(tokens) }
    }
}

/// The tokens of one call.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// Every token of the request, the cached ones included.
    pub input: u64,
    /// The part of `input` that was read from the provider's prompt cache.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_read: u64,
    /// The part of `input` that was written to the provider's prompt cache.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_write: u64,
    /// Every token of the reply, the reasoning included.
    pub output: u64,
    /// The part of `output` that was spent on reasoning.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub reasoning: u64,
}

fn is_zero(tokens: &u64) -> bool {
    *tokens == 0
}

impl Usage {
    /// The usage of a call with no caching and no reasoning.
    pub fn new(input: u64, output: u64) -> Self {
        Self { input, output, ..Self::default() }
    }

    /// For counts that another program reports.
    pub(crate) fn bounded(self) -> Self {
        let [input, cache_read, cache_write, output, reasoning] =
            [self.input, self.cache_read, self.cache_write, self.output, self.reasoning]
                .map(|count| count.min(MOST_TOKENS));
        Self { input, cache_read, cache_write, output, reasoning }
    }
}
