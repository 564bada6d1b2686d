//! What a model's tokens cost: from the bundled price table, or at rates that the user gives.
//!
//! Decoding the table takes tens of milliseconds, so that waits for a name or a call that only the table can price.

mod listing;
mod plain;

use std::sync::OnceLock;

use self::listing::Listing;
use super::provider::price_list;
use crate::graph::{Money, Usage};

const MILLION: u64 = 1_000_000;
/// What Anthropic charges for writing to its cache, as a multiple of plain input.
const CACHE_WRITE_FACTOR: f64 = 1.25;

/// Turns tokens into money.
#[derive(Debug, Clone)]
pub(crate) struct Price {
    /// They also stand in for a sum that the table refuses.
    rates: Rates,
    listed: Option<Listed>,
}

/// Where a price is in the table, which is looked at only for a call that its rates do not cover.
#[derive(Debug, Clone)]
struct Listed {
    list: &'static str,
    model: String,
    /// The rates hold for a call with fewer tokens of input than this.
    plain_below: u64,
    listing: OnceLock<Option<Listing>>,
}

/// In dollars a million tokens.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Rates {
    input: f64,
    output: f64,
    cache_read: f64,
    cache_write: f64,
}

impl Price {
    /// The price of a model named as in `openai:gpt-5-mini`, if it is known.
    pub fn known(model_name: &str) -> Option<Self> {
        let (provider, model) = model_name.split_once(':').unwrap_or((model_name, ""));
        if matches!(provider, "local" | "ollama") {
            return Some(Self::flat(0.0, 0.0));
        }
        let list = list_for(provider, model)?;
        let listed = |rates, plain_below, listing| Self {
            rates,
            listed: Some(Listed { list, model: model.to_owned(), plain_below, listing }),
        };
        if let Some(plain) = plain::find(list, model) {
            return Some(listed(plain.rates, plain.below, OnceLock::new()));
        }
        let listing = Listing::find(list, model)?;
        let dearest = listing.dearest(MILLION, MILLION)?;
        // The table also lists models for which it has no prices.
        if dearest.total_price == 0.0 && !model.ends_with(":free") {
            return None;
        }
        let (rates, below) =
            listing.as_rates().unwrap_or((Self::flat(dearest.input_price, dearest.output_price).rates, 0));
        Some(listed(rates, below, Some(listing).into()))
    }

    /// One rate for all input and one for all output, in dollars a million tokens.
    pub fn flat(input: f64, output: f64) -> Self {
        Self { rates: Rates { input, output, cache_read: input, cache_write: input }, listed: None }
    }

    /// Adds rates for input that is read from the cache and written to it, or their defaults.
    pub fn with_cache(mut self, read: Option<f64>, write: Option<f64>) -> Self {
        self.rates.cache_read = read.unwrap_or(self.rates.input);
        self.rates.cache_write = write.unwrap_or(self.rates.input * CACHE_WRITE_FACTOR);
        self
    }

    /// What a call that has just ended cost.
    pub fn cost(&self, usage: &Usage) -> Money {
        let quote = self.listing_for(usage.input).and_then(|listing| listing.quote_now(usage));
        Money::from_dollars(quote.map_or_else(|| self.rates.dollars(usage), |quote| quote.total_price))
    }

    /// The most that a call within these counts can cost.
    pub fn worst_case(&self, input_tokens: u64, output_tokens: u64, may_write_cache: bool) -> Money {
        let quote =
            self.listing_for(input_tokens).and_then(|listing| listing.dearest(input_tokens, output_tokens));
        // Some of the listed models write to their caches unasked.
        let may_write_cache = may_write_cache || self.listed.is_some();
        let flat = || self.rates.dearest(may_write_cache).dollars(&Usage::new(input_tokens, output_tokens));
        // A quarter of a billionth settles ties upwards, where another order of addition might round up.
        Money::from_dollars(quote.map_or_else(flat, |quote| quote.total_price) + 0.25e-9)
    }

    fn listing_for(&self, input_tokens: u64) -> Option<&Listing> {
        let listed = self.listed.as_ref().filter(|listed| input_tokens >= listed.plain_below)?;
        listed.listing.get_or_init(|| Listing::find(listed.list, &listed.model)).as_ref()
    }
}

impl Rates {
    fn dollars(self, usage: &Usage) -> f64 {
        let read = usage.cache_read.min(usage.input);
        let written = usage.cache_write.min(usage.input - read);
        let parts = [
            (usage.input - read - written, self.input),
            (read, self.cache_read),
            (written, self.cache_write),
            (usage.output, self.output),
        ];
        parts.iter().map(|&(tokens, rate)| tokens as f64 * rate).sum::<f64>() / MILLION as f64
    }

    /// These rates with plain input at the most that any input can cost.
    fn dearest(self, may_write_cache: bool) -> Self {
        let written = if may_write_cache { self.cache_write } else { 0.0 };
        Self { input: self.input.max(self.cache_read).max(written), ..self }
    }
}

/// The window of a provider's model in tokens, if the table has it.
pub(super) fn context_tokens(provider: &str, model: &str) -> Option<u64> {
    let list = list_for(provider, model)?;
    plain::find(list, model).map_or_else(|| listing::window(list, model), |plain| plain.window)
}

/// The list that could hold this model. Compatible servers borrow the names `openai` and `anthropic` for
/// models of their own, and those are told apart without the table.
fn list_for(provider: &str, model: &str) -> Option<&'static str> {
    let families: &[&str] = match provider {
        "openai" => &["gpt", "o1", "o3", "o4", "codex", "chat-latest", "computer-use"],
        "anthropic" => &["claude"],
        _ => return price_list(provider),
    };
    let model = model.to_lowercase();
    price_list(provider).filter(|_| families.iter().any(|family| model.contains(family)))
}

#[cfg(test)]
mod tests;
