//! What vendors' own addresses are told about their caches. The bodies are written but never sent.

use serde_json::json;

use super::*;
use crate::model::ToolSpec;
use crate::model::provider::{Draft, Endpoint};

fn body(name: &str, request: &Request) -> Value {
    let (providers, env) = (&BTreeMap::new(), &|name: &str| name.ends_with("KEY").then(|| KEY.to_owned()));
    let setup = ProviderSetup { base_url: None, providers, env, context_tokens: None };
    Draft::new(&Endpoint::resolve(name, &setup).unwrap(), request, None, None).body(false).ok().unwrap()
}

fn sharing(bytes: usize, own: &str) -> Request {
    Request { shared_bytes: Some(bytes), ..ask(&("x".repeat(bytes) + own)) }
}

#[test]
fn only_anthropics_models_get_marks_and_only_where_they_can_pay() {
    let marks = |name, request: &Request| body(name, request).to_string().matches("cache_control").count();
    let tools = vec![ToolSpec::new("read", "Reads.", json!({ "type": "object" }))];
    for name in ["anthropic:claude-haiku-4-5", "openrouter:anthropic/claude-haiku-4.5"] {
        assert_eq!((marks(name, &sharing(100, "a")), marks(name, &sharing(3_000, "a"))), (0, 1));
        assert_eq!(marks(name, &Request { tools: tools.clone(), ..sharing(3_000, "a") }), 2);
    }
    assert_eq!(marks("openrouter:qwen/qwen3", &sharing(3_000, "a")), 0);
}

#[test]
fn tasks_that_start_alike_share_a_key_at_openai_alone() {
    let key = |name, bytes, own| body(name, &sharing(bytes, own))["prompt_cache_key"].clone();
    assert_eq!(key("openai:gpt-5", 3_000, "a"), key("openai:gpt-5", 3_000, "b"));
    assert_ne!(key("openai:gpt-5", 3_000, "a"), key("openai:gpt-5", 3_001, "a"));
    assert!(key("groq:llama", 3_000, "a").is_null());
}
