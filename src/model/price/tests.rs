//! Prices against the bundled table.

use genai_prices::Calculator;

use super::listing::MIXES;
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
        let prices: Vec<_> =
            list.models().filter_map(|model| Price::known(&format!("{provider}:{}", model.id()))).collect();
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
    let models =
        [("openai", "gpt-4o-mini"), ("anthropic", "claude-sonnet-4-5"), ("gemini", "gemini-2.5-pro")];
    for (provider, model) in models {
        let price = Price::known(&format!("{provider}:{model}")).unwrap();
        let listing = Listing::find(price_list(provider).unwrap(), model).unwrap();
        for input in [1234, 199_999, 200_000, 200_001, 900_000] {
            let usage = Usage { cache_read: 300, cache_write: 200, reasoning: 40, ..Usage::new(input, 567) };
            let listed = Money::from_dollars(listing.quote(&usage, 0).unwrap().total_price);
            assert_eq!(price.cost(&usage), listed, "{model} {input}");
            let has_looked = price.listed.as_ref().unwrap().listing.get().is_some();
            assert!(input >= 200_000 || !has_looked, "{model} {input}");
        }
    }
}

#[test]
fn the_table_knows_windows() {
    assert_eq!(context_tokens("anthropic", "claude-haiku-4-5-20251001"), Some(200_000));
    assert_eq!(context_tokens("openai", "gpt-none"), None);
}
