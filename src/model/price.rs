//! What a model's tokens cost: from the bundled price table, or at rates that the user gives.
//!
//! Decoding the table takes tens of milliseconds, so that waits for a name that the table could hold.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use genai_prices::{Calculator, PriceCalculation, PriceRequest, UsageKey};

use super::provider::price_list;
use crate::graph::{Money, Usage};

const MILLION: u64 = 1_000_000;
/// What Anthropic charges for writing to its cache, as a multiple of plain input.
const CACHE_WRITE_FACTOR: f64 = 1.25;
const DAY_SECONDS: u64 = 24 * 60 * 60;
/// Off-peak hours in the table begin and end on the half hour.
const HALF_HOUR_SECONDS: usize = 30 * 60;

/// Turns tokens into money.
#[derive(Debug, Clone)]
pub(crate) struct Price {
    /// The whole price without a listing. With one, its dearest rates, for a sum that the table refuses.
    rates: Rates,
    listing: Option<Listing>,
}

/// In dollars a million tokens.
#[derive(Debug, Clone, Copy)]
struct Rates {
    input: f64,
    output: f64,
    cache_read: f64,
    cache_write: f64,
}

/// A model's entry in the table.
#[derive(Debug, Clone)]
struct Listing {
    list: &'static str,
    model: String,
    /// The midnight whose prices apply, so that a change of price cannot outgrow a reservation.
    day: u64,
    /// The second of the day at which tokens cost most.
    peak_second: u64,
    dearest_mix: Mix,
}

/// Fills in a usage with one kind of input and one of output. Cost is linear, so one such mix costs most.
type Mix = fn(u64, u64) -> Usage;

const MIXES: [Mix; 4] = [
    Usage::new,
    |input, output| Usage { cache_write: input, ..Usage::new(input, output) },
    |input, output| Usage { reasoning: output, ..Usage::new(input, output) },
    |input, output| Usage { cache_write: input, reasoning: output, ..Usage::new(input, output) },
];

impl Price {
    /// The price of a model named as in `openai:gpt-5-mini`, if it is known.
    pub fn known(model_name: &str) -> Option<Self> {
        let (provider, model) = model_name.split_once(':').unwrap_or((model_name, ""));
        if matches!(provider, "local" | "ollama") {
            return Some(Self::flat(0.0, 0.0));
        }
        let listing = Listing::find(list_for(provider, model)?, model)?;
        let dearest = listing.quote(&(listing.dearest_mix)(MILLION, MILLION), listing.peak_second)?;
        // The table also lists models for which it has no prices.
        if dearest.total_price == 0.0 && !model.ends_with(":free") {
            return None;
        }
        Some(match listing.as_rates() {
            Some(rates) => Self { rates, listing: None },
            None => Self { listing: Some(listing), ..Self::flat(dearest.input_price, dearest.output_price) },
        })
    }

    /// One rate for all input and one for all output, in dollars a million tokens.
    pub fn flat(input: f64, output: f64) -> Self {
        Self { rates: Rates { input, output, cache_read: input, cache_write: input }, listing: None }
    }

    /// Adds rates for input that is read from the cache and written to it, or their defaults.
    pub fn with_cache(mut self, read: Option<f64>, write: Option<f64>) -> Self {
        self.rates.cache_read = read.unwrap_or(self.rates.input);
        self.rates.cache_write = write.unwrap_or(self.rates.input * CACHE_WRITE_FACTOR);
        self
    }

    /// What a call that has just ended cost.
    pub fn cost(&self, usage: &Usage) -> Money {
        let quote = self.listing.as_ref().and_then(|listing| listing.quote(usage, now() % DAY_SECONDS));
        Money::from_dollars(quote.map_or_else(|| self.rates.dollars(usage), |quote| quote.total_price))
    }

    /// The most that a call within these counts can cost.
    pub fn worst_case(&self, input_tokens: u64, output_tokens: u64, may_write_cache: bool) -> Money {
        let quote = self.listing.as_ref().and_then(|listing| {
            listing.quote(&(listing.dearest_mix)(input_tokens, output_tokens), listing.peak_second)
        });
        let flat = || self.rates.dearest(may_write_cache).dollars(&Usage::new(input_tokens, output_tokens));
        // A quarter of a billionth settles ties upwards, where another order of addition might round up.
        Money::from_dollars(quote.map_or_else(flat, |quote| quote.total_price) + 0.25e-9)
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

impl Listing {
    fn find(list: &'static str, model: &str) -> Option<Self> {
        let day = now() / DAY_SECONDS * DAY_SECONDS;
        let mut listing =
            Self { list, model: model.to_owned(), day, peak_second: 0, dearest_mix: Usage::new };
        listing.quote(&Usage::default(), 0)?;
        let seconds = (0..DAY_SECONDS).step_by(HALF_HOUR_SECONDS);
        listing.peak_second = seconds.max_by_key(|&second| listing.sample(Usage::new, second))?;
        listing.dearest_mix =
            MIXES.into_iter().max_by_key(|&mix| listing.sample(mix, listing.peak_second))?;
        Some(listing)
    }

    /// The same price as plain rates, which are far quicker to apply, if it has no tiers, hours or fees.
    fn as_rates(&self) -> Option<Rates> {
        const FEW: u64 = 1000;
        let rate = |usage| Some(self.quote(&usage, 0)?.total_price * (MILLION / FEW) as f64);
        let input = rate(Usage::new(FEW, 0))?;
        let cache_read = rate(Usage { cache_read: FEW, ..Usage::new(FEW, 0) })?;
        let rates = Rates { input, output: rate(Usage::new(0, FEW))?, cache_read, cache_write: input };
        let agrees = |usage: Usage, second| {
            self.quote(&usage, second)
                .is_some_and(|quote| (quote.total_price - rates.dollars(&usage)).abs() < 1e-10)
        };
        let huge = 10 * MILLION;
        let mixes = MIXES.map(|mix| mix(huge, huge));
        let others = [Usage::default(), Usage { cache_read: huge, ..Usage::new(huge, 0) }];
        let is_linear = mixes.into_iter().chain(others).all(|usage| agrees(usage, 0));
        let mut hours = (0..DAY_SECONDS).step_by(HALF_HOUR_SECONDS);
        (is_linear && hours.all(|second| agrees(Usage::new(FEW, FEW), second))).then_some(rates)
    }

    fn sample(&self, mix: Mix, second: u64) -> Option<Money> {
        self.quote(&mix(MILLION, MILLION), second).map(|quote| Money::from_dollars(quote.total_price))
    }

    fn quote(&self, usage: &Usage, second: u64) -> Option<PriceCalculation> {
        // The table refuses parts that exceed their whole, which a careless server may report.
        let cache_read = usage.cache_read.min(usage.input);
        let tokens = genai_prices::Usage::from([
            (UsageKey::INPUT_TOKENS, usage.input as f64),
            (UsageKey::CACHE_READ_TOKENS, cache_read as f64),
            (UsageKey::CACHE_WRITE_TOKENS, usage.cache_write.min(usage.input - cache_read) as f64),
            (UsageKey::OUTPUT_TOKENS, usage.output as f64),
            (UsageKey::OUTPUT_REASONING_TOKENS, usage.reasoning.min(usage.output) as f64),
        ]);
        let request = PriceRequest::new(&self.model, &tokens)
            .with_provider_id(self.list)
            .with_timestamp(UNIX_EPOCH + Duration::from_secs(self.day + second));
        genai_prices::calculate(&request).ok()
    }
}

/// The window of a provider's model in tokens, if the table has it.
pub(super) fn context_tokens(provider: &str, model: &str) -> Option<u64> {
    let list = list_for(provider, model)?;
    let nothing = genai_prices::Usage::new();
    let listed = genai_prices::calculate(&PriceRequest::new(model, &nothing).with_provider_id(list)).ok()?;
    let mut models = Calculator::bundled().find_provider(Some(list), None).ok()??.models();
    models.find(|model| model.id() == listed.model_id)?.context_window()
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

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_secs())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dollars(model: &str, usage: Usage) -> f64 {
        Price::known(model).unwrap().cost(&usage).dollars()
    }

    #[test]
    fn cached_and_reasoning_tokens_are_parts_of_their_wholes() {
        let usage = Usage { cache_read: 4_000, reasoning: 500, ..Usage::new(10_000, 1_000) };
        assert_eq!(dollars("openai:gpt-5-mini", usage), 0.0036);
        let usage = Usage { cache_write: 2_000, ..usage };
        assert_eq!(dollars("anthropic:claude-haiku-4-5", usage), 0.0119);
    }

    #[test]
    fn a_long_request_is_priced_at_its_tier() {
        assert_eq!(dollars("gemini:gemini-2.5-pro", Usage::new(200_000, 1_000)), 0.26);
        assert_eq!(dollars("gemini:gemini-2.5-pro", Usage::new(400_000, 1_000)), 1.015);
    }

    #[test]
    fn parts_that_exceed_their_whole_are_cut_to_it() {
        let usage = Usage { cache_read: 9_000, cache_write: 9_000, ..Usage::new(1_000, 0) };
        assert_eq!(dollars("anthropic:claude-haiku-4-5", usage), 0.0001);
    }

    #[test]
    fn unknown_is_not_free() {
        for name in ["openai:gpt-none", "mine:gpt-5-mini", "gpt-5-mini", "cerebras:qwen-3-coder-480b"] {
            assert!(Price::known(name).is_none(), "{name}");
        }
        for name in ["local", "local:some/repo", "ollama:qwen3:4b"] {
            assert_eq!(Price::known(name).unwrap().worst_case(MILLION, MILLION, false), Money(0), "{name}");
        }
    }

    #[test]
    fn the_worst_case_is_a_cost_that_can_occur() {
        assert_eq!(Price::flat(1.0, 4.0).worst_case(1_000, 500, false), Money(3_000_000));
        assert_eq!(Price::flat(1.0, 4.0).cost(&Usage::new(1_000, 500)), Money(3_000_000));
        let haiku = Price::known("anthropic:claude-haiku-4-5").unwrap();
        assert_eq!(haiku.worst_case(1_000, 1_000, false).dollars(), 0.00625);
    }

    #[test]
    fn only_a_call_that_may_write_the_cache_reserves_for_it() {
        let price = Price::flat(10.0, 50.0).with_cache(None, None);
        assert_eq!(price.worst_case(MILLION, MILLION, false).dollars(), 60.0);
        assert_eq!(price.worst_case(MILLION, MILLION, true).dollars(), 62.5);
    }

    #[test]
    fn no_listed_model_can_cost_more_than_its_worst_case() {
        for provider in ["openai", "anthropic", "gemini", "deepseek", "xai", "groq", "mistral"] {
            let list = Calculator::bundled().find_provider(price_list(provider), None).unwrap().unwrap();
            let prices: Vec<_> = list
                .models()
                .filter_map(|model| Price::known(&format!("{provider}:{}", model.id())))
                .collect();
            assert!(!prices.is_empty(), "{provider}");
            for (price, input) in prices.iter().flat_map(|price| [(price, 999), (price, 300_001)]) {
                let cached = Usage { cache_read: input, ..Usage::new(input, 777) };
                for usage in MIXES.map(|mix| mix(input, 777)).into_iter().chain([cached]) {
                    assert!(price.cost(&usage) <= price.worst_case(input, 777, false), "{price:?} {usage:?}");
                }
            }
        }
    }

    #[test]
    fn the_families_cover_every_listed_model_that_chats() {
        let cannot_chat = ["ada", "babbage", "curie", "davinci", "embedding", "moderation", "tts", "whisper"];
        for provider in ["openai", "anthropic"] {
            assert_eq!(list_for(provider, "qwen3-8b"), None);
            let list = Calculator::bundled().find_provider(Some(provider), None).unwrap().unwrap();
            for id in list.models().map(|model| model.id()) {
                assert!(
                    list_for(provider, id).is_some() || cannot_chat.iter().any(|kind| id.contains(kind)),
                    "{id}"
                );
            }
        }
    }

    #[test]
    fn plain_rates_stand_in_only_for_a_price_that_they_equal() {
        let has_rates = |model| Price::known(model).unwrap().listing.is_none();
        assert!(has_rates("openai:gpt-4o-mini") && !has_rates("gemini:gemini-2.5-pro"));
        let usage = Usage { cache_read: 300, reasoning: 40, ..Usage::new(1234, 567) };
        let listed = Listing::find("openai", "gpt-4o-mini").unwrap().quote(&usage, 0).unwrap().total_price;
        assert_eq!(Price::known("openai:gpt-4o-mini").unwrap().cost(&usage), Money::from_dollars(listed));
    }

    #[test]
    fn the_table_knows_windows() {
        assert_eq!(context_tokens("anthropic", "claude-haiku-4-5-20251001"), Some(200_000));
        assert_eq!(context_tokens("openai", "gpt-none"), None);
    }
}
