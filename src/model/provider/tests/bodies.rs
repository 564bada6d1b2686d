//! The body of every kind of request, as `bodies.jsonl` has it, so that one changes only on purpose.

use serde_json::json;

use super::stand_in::Call;
use super::*;
use crate::model::{ToolResult, ToolSpec};
use crate::picture::Picture;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/model/provider/tests/bodies.jsonl");
/// Each at its vendor's own address. `acme` is a server that speaks chat completions.
const MODELS: [&str; 14] = [
    "openai:gpt-4.1",
    "openai:gpt-5.4",
    "openai:gpt-6-luna",
    "anthropic:claude-haiku-4-5",
    "anthropic:claude-opus-4-6",
    "anthropic:claude-sonnet-5-5",
    "gemini:gemini-2.5-flash",
    "gemini:gemini-3-flash-preview",
    "gemini:gemini-4-neon",
    "ollama:qwen3",
    "openrouter:anthropic/claude-haiku-4.5",
    "deepseek:deepseek-chat",
    "acme:qwen3-max",
    "acme:gpt-6-luna",
];
/// Stands for a text that is long enough to cache, which would drown the file.
const RUBRIC: &str = "<rubric>";

fn rubric() -> String {
    "Judge it fairly. ".repeat(300)
}

fn picture(caption: &str) -> Picture {
    Picture::new(b"pixels".into(), "image/png", (8, 8), caption.into())
}

fn cases() -> Vec<(&'static str, Request)> {
    let system = || Some("Be brief.".to_owned());
    let effort =
        |word: &str| Request { reasoning_effort: Some(word.into()), temperature: Some(0.5), ..ask("Go.") };
    let messages = vec![Message::User("a".into()), Message::Assistant("b".into()), Message::User("c".into())];
    let optional = json!({"type": "object", "properties": {"a": {"type": "string"}, "b": {"type": "integer"}}, "required": ["a"]});
    let tools = vec![ToolSpec::new("read", "Reads a file.", optional.clone())];
    let shared = Request { shared_bytes: Some(rubric().len()), ..ask(&(rubric() + "Row 1.")) };
    vec![
        (
            "turns",
            Request { system: system(), messages, temperature: Some(0.5), max_tokens: Some(99), ..ask("") },
        ),
        ("no effort", effort("none")),
        ("low effort", effort("low")),
        ("most effort, streamed", effort("max")),
        ("schema", ask_for(optional)),
        ("free keys", ask_for(json!({"type": "object", "additionalProperties": {"type": "string"}}))),
        ("shared start", shared.clone()),
        ("shared system", Request { system: Some(rubric()), shared_bytes: Some(0), ..ask("Row 1.") }),
        ("log probabilities", Request { is_rated: true, ..effort("none") }),
        ("pictures", Request { pictures: vec![picture(""), picture("[Page 2]")], ..shared.clone() }),
        ("tools and their results", Request { system: system(), tools, ..shared }),
    ]
}

#[tokio::test]
async fn every_body_is_that_of_the_snapshot() {
    let stand_in = StandIn::start(|call| match call.tools.is_empty() {
        true => Answer::text("{}"),
        false => Answer::tools(&[("read", json!({"a": "x"})), ("read", json!({"a": "y"}))]),
    });
    let mut lines = String::new();
    for name in MODELS {
        let model = at_own_address(name, &stand_in);
        for (case, mut request) in cases() {
            let reply = model.complete(&request).await.unwrap();
            if let [first, second] = &reply.tool_calls.clone()[..] {
                request.messages.extend([
                    reply.into(),
                    ToolResult { pictures: vec![picture("")], ..first.result("text") }.into(),
                    second.error("gone").into(),
                ]);
                model.complete(&request).await.unwrap();
            }
            let Call { mut body, path, .. } = stand_in.calls().pop().unwrap();
            let api = if path.ends_with("/responses") { Api::Responses } else { model.route.endpoint.api };
            body.sort_all_objects();
            let line = json!({"api": api, "model": name, "case": case, "body": body}).to_string();
            let numbered = regex::regex!(r"(signature|call|fc|rs|msg|tool)([-_])\d+");
            lines.extend([&numbered.replace_all(&line.replace(&rubric(), RUBRIC), "${1}${2}0"), "\n"]);
        }
    }
    if std::env::var_os("GANGER_REWRITE").is_some() {
        std::fs::write(FILE, &lines).unwrap();
    }
    let stored = std::fs::read_to_string(FILE).unwrap();
    let change = stored.lines().zip(lines.lines()).find(|(old, new)| old != new);
    assert!(stored == lines, "{change:#?}\nIf that is meant, run this with GANGER_REWRITE=1.");
}
