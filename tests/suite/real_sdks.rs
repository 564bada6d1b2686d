//! ganger's requests and the stand-in's replies, held to the types of the providers' own Python SDKs.
//! `.ci/sdks` installs them.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Seek, Write};
use std::process::Command;
use std::thread;

use serde_json::{Value, json};

use crate::jobs::{REQUEST, marks};
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call, StandIn};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Each API with its path, an older model and a newer one.
const APIS: [(&str, &str, [&str; 2]); 5] = [
    ("openai", "/v1/chat/completions", ["openai:gpt-4.1", "openai:gpt-6-luna"]),
    ("openai-responses", "/v1/responses", ["openai:gpt-5.4", "openai:gpt-6-luna"]),
    ("anthropic", "/v1/messages", ["anthropic:claude-haiku-4-5", "anthropic:claude-sonnet-5-6"]),
    ("gemini", "/v1beta/models/", ["gemini:gemini-2.5-flash", "gemini:gemini-4-neon"]),
    ("ollama", "/api/chat", ["ollama:llama3.2", "ollama:qwen3"]),
];

/// The faults of each line, as `tests/sdks/check.py` finds them.
fn faults(lines: &[Value]) -> Vec<Vec<String>> {
    let mut input = tempfile::tempfile().unwrap();
    lines.iter().for_each(|line| writeln!(input, "{line}").unwrap());
    input.rewind().unwrap();
    let mut python = Command::new("python3");
    python.arg("-B").arg(format!("{ROOT}/tests/sdks/check.py")).stdin(input);
    let output = python.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let faults = serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap);
    let faults = Vec::from_iter(faults);
    assert!(!lines.is_empty() && faults.len() == lines.len());
    faults
}

#[track_caller]
fn assert_valid(lines: &[Value]) {
    let mut first_seen = BTreeMap::new();
    for (line, faults) in lines.iter().zip(faults(lines)) {
        for fault in faults {
            let place = format!("{} {}", line["model"], line["case"]);
            first_seen.entry(format!("{} {fault}", line["api"])).or_insert(place);
        }
    }
    let report = String::from_iter(first_seen.iter().map(|(fault, place)| format!("\n{fault}, in {place}")));
    assert!(report.is_empty(), "{report}");
}

/// Calls tools, one of which fails, if it has any. Its first answer to a schema is wrong.
fn model(call: &Call) -> Answer {
    let has_read = !marks(&call.prompt, "fact").is_empty();
    if call.tools.contains(&"read_file".into()) && !has_read {
        Answer::tools(&[".a", "gone"].map(|path| ("read_file", json!({"path": path}))))
    } else if call.prompt.contains("stars") && !call.prompt.contains("plenty") {
        Answer::json(json!({"stars": "plenty"}))
    } else {
        Answer::json(json!({"stars": 4}))
    }
}

/// What the binary sends to this model, in every kind of job.
fn requests(api: &str, name: &str) -> Vec<Value> {
    let sandbox = Sandbox::new(model).with_rows(1);
    let provider = name.split_once(':').unwrap().0;
    sandbox.write_user_config(&format!("[providers.{provider}]\napi = '{api}'"));
    // A hidden file is not put in the prompt, so the worker gets tools.
    sandbox.write(".a", "fact-1.");
    let url = if api.starts_with("openai") { sandbox.base_url() } else { sandbox.provider.url() };
    let rubric = "Judge it fairly. ".repeat(500) + "{{text}}";
    let map = |options: &[&'static str]| [&["map", "Label {{text}}", "rows.csv"], options].concat();
    let mut lines = Vec::new();
    for (case, mut args) in [
        ("plain", map(&[])),
        ("schema and a correction", map(&["--fields", "stars: int"])),
        ("temperature", map(&["--temperature", "0.5"])),
        ("no effort", map(&["--reasoning-effort", "none"])),
        ("low effort", map(&["--reasoning-effort", "low"])),
        ("most effort", map(&["--reasoning-effort", "max"])),
        ("budget", map(&["--budget", "1", "--price", "1,2"])),
        ("streamed", map(&["--max-tokens", "9000"])),
        ("shared start", vec!["map", &rubric, "rows.csv"]),
        ("system and tools", vec!["run", REQUEST, ".", "--single"]),
        ("tools, streamed", vec!["run", REQUEST, ".", "--single", "--max-tokens", "9000"]),
        (
            "every tool",
            vec!["run", REQUEST, ".", "--single", "--role=coder", "--allow=write,shell", "--no-sandbox"],
        ),
    ] {
        let before = sandbox.calls().len();
        let has_tools = args[0] == "run";
        // The only way in which chat completions gives this model tools.
        if has_tools && (api, name) == ("openai", "openai:gpt-6-luna") {
            args.extend(["--reasoning-effort", "none"]);
        }
        let run = sandbox.ganger(&[&args[..], &["--fresh", "-m", name, "--base-url", &url]].concat());
        let calls = sandbox.calls().split_off(before);
        // Whether a model refuses a setting is for `provider_rules` to say.
        let expected = if has_tools || case.contains("correction") { 2 } else { 1 };
        let is_refused = calls.iter().any(|call| call.refusal.is_some());
        assert!(calls.len() == expected || is_refused, "{name}, {case}: {}", run.stderr);
        assert!(calls[0].is_streamed || !case.contains("streamed"), "{name}, {case}");
        lines.extend(
            calls.iter().map(|call| json!({"api": api, "model": name, "case": case, "body": call.body})),
        );
    }
    lines
}

#[test]
#[ignore = "needs the providers' SDKs, which .ci/sdks installs"]
fn every_request_of_the_binary_fits_its_sdk() {
    let models = APIS.iter().flat_map(|(api, _, models)| models.map(|model| (*api, model)));
    let others =
        ["openrouter:anthropic/claude-haiku-4.5", "deepseek:deepseek-chat"].map(|model| ("openai", model));
    let lines = thread::scope(|scope| {
        let jobs = Vec::from_iter(
            models.chain(others).map(|(api, model)| scope.spawn(move || requests(api, model))),
        );
        Vec::from_iter(jobs.into_iter().flat_map(|job| job.join().unwrap()))
    });
    assert_valid(&lines);
}

/// These are written for the vendors' own addresses, which the binary cannot be made to call.
#[test]
#[ignore = "needs the providers' SDKs, which .ci/sdks installs"]
fn every_body_in_the_snapshot_fits_its_sdk() {
    let snapshot = fs::read_to_string(format!("{ROOT}/src/model/provider/tests/bodies.jsonl")).unwrap();
    assert_valid(&Vec::from_iter(snapshot.lines().map(|line| line.parse().unwrap())));
}

fn reply(api: &str, path: &str, name: &str, is_streamed: bool, answer: Answer) -> Value {
    let model = name.split_once(':').unwrap().1;
    let method = if is_streamed { "streamGenerateContent" } else { "generateContent" };
    let path = if api == "gemini" { format!("{path}{model}:{method}") } else { path.to_owned() };
    let case = format!("{answer:?}");
    let stand_in = StandIn::start(move |_| answer.clone());
    let (status, reply) = stand_in.post(&path, &[], &json!({"model": model, "stream": is_streamed}));
    json!({"api": api, "model": name, "case": case, "status": status, "is_streamed": is_streamed, "reply": reply})
}

#[test]
#[ignore = "needs the providers' SDKs, which .ci/sdks installs"]
fn every_reply_of_the_stand_in_fits_its_sdk() {
    let tools = Answer::tools(&[("read", json!({"path": "a"})), ("list", json!({}))]);
    let mut answers = vec![Answer::text("Grüße."), Answer::cut_short("Grü"), tools];
    answers.extend([400, 401, 403, 404, 429, 500, 529].map(|status| Answer::error(status, "No.")));
    answers.push(Answer::error(400, "No.").code("billing_error"));
    let mut lines = Vec::new();
    for (api, path, [_, newer]) in APIS {
        for (name, is_streamed) in
            ["acme:m", newer].into_iter().flat_map(|name| [(name, false), (name, true)])
        {
            lines.extend(answers.iter().map(|answer| reply(api, path, name, is_streamed, answer.clone())));
        }
    }
    assert_valid(&lines);
}

#[test]
#[ignore = "needs the providers' SDKs, which .ci/sdks installs"]
fn one_wrong_field_fails_the_check_at_any_depth() {
    let turns = json!([{"role": "user", "content": [{"type": "text", "text": "Go."}]}]);
    let input = json!([{"role": "user", "content": [{"type": "input_text", "text": "Go."}]}]);
    let sound = json!({
        "openai": {"model": "m", "messages": turns},
        "openai-responses": {"model": "m", "input": input},
        "anthropic": {"model": "m", "max_tokens": 9, "messages": turns},
        "gemini": {"contents": [{"parts": [{"text": "Go."}]}], "generationConfig": {"thinkingConfig": {}}},
        "ollama": {"model": "m", "messages": [{"role": "user", "content": "Go."}], "options": {}},
    });
    let (mark, mut lines, mut expected) = (json!({"type": "ephemeral"}), Vec::new(), Vec::new());
    for (api, place, key, value, fault) in [
        ("openai", "", "max_output_tokens", json!(9), "$.max_output_tokens: unknown key"),
        ("openai", "", "reasoning_effort", json!("most"), "$.reasoning_effort: \"most\" is not"),
        (
            "openai",
            "/messages/0/content/0",
            "cache_control",
            mark.clone(),
            "content[0].cache_control: unknown key",
        ),
        ("openai-responses", "", "max_tokens", json!(9), "$.max_tokens: unknown key"),
        (
            "openai-responses",
            "/input/0/content/0",
            "prompt_cache_breakpoint",
            json!({}),
            "breakpoint.mode: missing",
        ),
        ("anthropic", "", "max_tokens", json!("9"), "$.max_tokens: \"9\" is not int"),
        ("anthropic", "/messages/0/content/0", "cache", mark, "content[0].cache: unknown key"),
        ("gemini", "/contents/0/parts/0", "signature", json!("abcd"), "parts[0].signature: unknown key"),
        (
            "gemini",
            "/generationConfig/thinkingConfig",
            "thinkingLevel",
            json!("NONE"),
            "is not ThinkingLevel",
        ),
        ("ollama", "/options", "max_tokens", json!(9), "$.options.max_tokens: unknown key"),
        ("ollama", "/messages/0", "text", json!("Go."), "$.messages[0].text: unknown key"),
    ] {
        let mut wrong = sound[api].clone();
        wrong.pointer_mut(place).unwrap()[key] = value;
        lines
            .extend([&sound[api], &wrong].map(|body| json!({"api": api, "model": "openai:m", "body": body})));
        expected.push(fault);
    }
    for ((api, path, [name, _]), is_streamed) in APIS.into_iter().flat_map(|api| [(api, false), (api, true)])
    {
        let sound = reply(api, path, name, is_streamed, Answer::text("Hi."));
        let mut wrong = sound.clone();
        wrong["reply"] =
            sound["reply"].as_str().unwrap().replacen("\"role\":", "\"mood\":0,\"role\":", 1).into();
        lines.extend([sound, wrong]);
        expected.push(".mood: unknown key");
    }
    for (pair, fault) in faults(&lines).chunks(2).zip(expected) {
        assert!(pair[0].is_empty() && pair[1].len() == 1 && pair[1][0].contains(fault), "{fault}: {pair:?}");
    }
}

#[test]
#[ignore = "needs the providers' SDKs"]
fn the_official_batch_clients_work_against_the_stand_in() {
    let stand_in =
        StandIn::start(
            |call| if call.prompt == "fail" { Answer::error(400, "no") } else { Answer::text("yes") },
        );
    let mut python = Command::new("python3");
    python.arg("-B").arg(format!("{ROOT}/tests/sdks/batches.py")).arg(stand_in.url());
    let output = python.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let expected = json!([
        {
            "status": "completed", "results": {"a": 200, "b": 200, "c": 400}, "listed": vec![json!({"k": "v"}); 3],
            "is_listed": true, "is_deleted": true,
        },
        {"results": {"a": "succeeded", "b": "succeeded", "c": "errored"}, "status": "ended", "listed": 3},
    ]);
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap(), expected);
}
