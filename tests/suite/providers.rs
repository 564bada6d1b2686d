//! What users see of providers' differences: headers, notes, prices, limits and logins.

use std::io::Read;
use std::net::TcpListener;
use std::time::Duration;

use serde_json::json;

use crate::process::Launch;
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

fn agreeing(rows: usize) -> Sandbox {
    Sandbox::new(|_| Answer::text("Yes.")).with_rows(rows)
}

#[test]
fn headers_are_sent_and_a_secret_in_one_is_not_stored() {
    let sandbox =
        Sandbox::new(|call| if call.number == 0 { Answer::error(402, "Pay.") } else { Answer::text("Yes.") });
    let sandbox = sandbox.with_rows(1);
    let headers = ["--header", "X-Team: a, b", "--header", "Api-Key: dummy-literal-1234"];
    sandbox.map(&headers).exits(4);
    let sent = &sandbox.calls()[0].headers;
    assert_eq!((&*sent["x-team"], &*sent["api-key"]), ("a, b", "dummy-literal-1234"));
    assert!(sandbox.store_holds("X-Team") && !sandbox.store_holds("dummy-literal-1234"));

    sandbox.ganger(&["resume", "last"]).exits(2).says("give --header again");
    let mut resume = sandbox.command(&["resume", "last", "--header", "Authorization: Bearer $GATE"]);
    resume.env("GATE", "dummy-variable-5678").finish().exits(0);
    assert_eq!(sandbox.calls()[1].headers["authorization"], "Bearer dummy-variable-5678");
    assert!(!sandbox.store_holds("dummy-variable-5678"));
    sandbox.map(&["--header", "no colon"]).exits(2).says("'Name: value'");
}

#[test]
fn a_providers_headers_go_only_to_its_own_address() {
    let (sandbox, elsewhere) = (agreeing(1), agreeing(0));
    let url = sandbox.base_url();
    sandbox.write_user_config(&format!("[providers.lab]\nbase_url = '{url}'\nheaders = {{ X-Team = 'a' }}"));
    let map = ["map", "{{text}}", "rows.csv", "-m", "lab:m"];
    sandbox.bare(&map).finish().exits(0);
    sandbox.bare(&map).args(["--base-url", &elsewhere.base_url()]).finish().exits(0);
    assert_eq!(
        [&sandbox, &elsewhere].map(|server| server.calls()[0].headers.contains_key("x-team")),
        [true, false]
    );
}

#[test]
fn azure_needs_only_its_two_variables() {
    let sandbox = agreeing(1);
    let mut map = sandbox.bare(&["map", "{{text}}", "rows.csv", "-m", "azure:mine"]);
    map.env("AZURE_OPENAI_ENDPOINT", sandbox.provider.url().to_owned() + "/v1")
        .env("AZURE_OPENAI_API_KEY", "dummy-key");
    map.finish().exits(0).prints("Yes.");
    let call = sandbox.calls().remove(0);
    assert_eq!((&*call.path, &*call.headers["authorization"]), ("/v1/responses", "Bearer dummy-key"));
}

#[test]
fn a_changed_setting_is_told_once_and_a_budget_names_the_date_of_its_prices() {
    let sandbox = agreeing(20);
    let options = ["-m", "openai:gpt-6-luna", "--temperature", "0", "--budget", "1", "--reduce", "Sum up."];
    let run = sandbox.map(&options).exits(0).says("prices as of 20");
    assert_eq!(run.stderr.matches("takes no temperature").count(), 1, "{}", run.stderr);
    assert!(!sandbox.map(&["--budget", "1", "--price", "1,1"]).exits(0).stderr.contains("as of"));
}

#[test]
fn a_cost_that_the_provider_reports_outranks_the_price() {
    let usage = json!({"prompt_tokens": 9, "completion_tokens": 1, "cost": 0.25});
    let body = json!({"choices": [{"message": {"content": "Yes."}}], "usage": usage});
    let sandbox = Sandbox::new(move |_| Answer::raw(200, &body)).with_rows(2);
    sandbox.map(&["--price", "1,1"]).exits(0);
    assert_eq!(sandbox.status()["usage"]["cost_usd"], 0.5);
}

#[test]
fn under_a_budget_a_reasoning_model_starts_higher_and_tasks_share_a_raised_limit() {
    let sandbox = Sandbox::new(|call| match call.max_tokens {
        Some(..5_000) if !call.prompt.contains("item-3.") => Answer::cut_short("Ye"),
        _ if call.prompt.contains("item-2.") => Answer::text("Yes."),
        _ => Answer::text("Yes.".repeat(5_000)),
    });
    let sandbox = sandbox.with_rows(4);
    sandbox.map(&["-m", "openai:gpt-6-luna", "--budget", "1", "-j", "1"]).exits(0);
    let limits = Vec::from_iter(sandbox.calls().iter().filter_map(|call| call.max_tokens));
    assert_eq!(limits, [4_096, 16_384, 10_000, 10_000, 4_096]);
}

#[test]
fn a_choice_in_other_capitals_costs_no_correction() {
    let sandbox = Sandbox::new(|_| Answer::json(json!({"team": "BILLING", "also": "sales"}))).with_rows(1);
    let run = sandbox.map(&["--fields", "team: Billing|Sales, also: Billing|Sales?"]).exits(0);
    assert_eq!(run.column("output"), [json!({"team": "Billing", "also": "Sales"})]);
    assert_eq!(sandbox.calls().len(), 1);
}

#[test]
fn ollama_gets_only_a_few_calls_at_once() {
    let sandbox = Sandbox::new(|_| Answer::text("Yes.").after(Duration::from_millis(50))).with_rows(20);
    sandbox.map(&["-m", "ollama:qwen3", "--base-url", &sandbox.provider.url()]).exits(0);
    assert!(sandbox.provider.peak_in_flight() <= 5);
}

#[test]
fn doctor_warns_of_a_shutdown() {
    let sandbox = agreeing(0);
    sandbox.ganger(&["doctor", "-m", "openai:gpt-5-mini"]).exits(0).prints("was shut down on 2026-12-11");
}

#[cfg(feature = "local")]
#[test]
fn the_hub_is_left_alone_when_offline_and_otherwise_gets_the_stored_token() {
    use std::io::{BufRead, BufReader, Write};

    let sandbox = agreeing(1);
    let map = ["map", "{{text}}", "rows.csv"];
    sandbox.bare(&map).env("HF_HUB_OFFLINE", "1").finish().exits(2).says("HF_HUB_OFFLINE is set");

    sandbox.write("token", "hf_dummy\n");
    let hub = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", hub.local_addr().unwrap());
    let run = sandbox.bare(&map).env("HF_HOME", sandbox.path(".")).env("HF_ENDPOINT", address).start();
    let mut connection = hub.accept().unwrap().0;
    let head = Vec::from_iter(
        BufReader::new(&connection).lines().map(Result::unwrap).take_while(|line| !line.is_empty()),
    );
    connection.write_all(b"HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\n\r\n").unwrap();
    assert!(head.contains(&"authorization: Bearer hf_dummy".to_owned()), "{head:?}");
    run.wait().exits(2);
}

#[cfg(unix)]
#[test]
fn claude_says_who_pays_and_keeps_its_key_unless_it_has_a_login() {
    let script = r#"[ "$1" = auth ] && exec test -e "$LOGIN"
        echo "{\"type\":\"result\",\"result\":\"key=${ANTHROPIC_API_KEY:+set}.\"}""#;
    let sandbox = agreeing(0).with_agent("claude", script);
    let spawn = || {
        let mut spawn = sandbox.among_agents(&["spawn", "claude", "-p", "Go."]);
        spawn.env("ANTHROPIC_API_KEY", "dummy-key").env("LOGIN", sandbox.path("login")).finish().exits(0)
    };
    spawn().says("bills ANTHROPIC_API_KEY by the token").says("prefer_login").prints("key=set.");
    sandbox.write_user_config("[agents.claude]\nprefer_login = true");
    spawn().says("has no login").prints("key=set.");
    sandbox.write("login", "");
    spawn().says("bills its own login").prints("key=.");
}

#[cfg(unix)]
#[test]
fn an_agents_quota_is_waited_for_only_within_the_users_patience() {
    let sandbox =
        agreeing(0).with_agent("codex", "fail 'You have hit your usage limit. Try again in 2 hours.'");
    sandbox.spawn("codex", &["--patience", "1h"]).exits(4);
    let mut spawn = sandbox.among_agents(&["spawn", "codex", "-p", "Go.", "--patience", "3h", "--events"]);
    let waiting = spawn.start();
    crate::process::wait_until("the wait", || waiting.stdout().contains("rate-limited, waiting"));
}

#[test]
fn a_small_budget_is_not_swallowed_by_room_for_reasoning() {
    let sandbox = agreeing(3);
    let url = sandbox.provider.url();
    sandbox.map(&["-m", "anthropic:claude-sonnet-5-5", "--base-url", &url, "--budget", "0.03"]).exits(0);
    assert_eq!(sandbox.calls()[0].max_tokens, Some(1_024));
}

#[test]
fn a_retry_goes_on_although_its_first_reply_was_cut_off_below_the_shared_limit() {
    let sandbox = Sandbox::new(|call| match (call.max_tokens, call.prompt.contains("item-0.")) {
        (Some(1_024), _) => Answer::cut_short("word".repeat(1_024)),
        (_, true) if call.number < 4 => Answer::error(500, "Oops.").after(Duration::from_millis(300)),
        _ => Answer::text("word".repeat(2_100)),
    });
    sandbox.with_rows(2).map(&["--price", "1,1", "--budget", "5", "--context-tokens", "8192"]).exits(0);
}

#[test]
fn a_reported_cost_above_the_price_raises_what_is_reserved() {
    let usage = json!({"prompt_tokens": 9, "completion_tokens": 1, "cost": 0.4});
    let body = json!({"choices": [{"message": {"content": "Yes."}}], "usage": usage});
    let sandbox = Sandbox::new(move |_| Answer::raw(200, &body)).with_rows(9);
    sandbox.map(&["--price", "1,1", "--budget", "1", "-j", "1"]).exits(4).says("reports higher costs");
    assert_eq!(sandbox.status()["usage"]["cost_usd"], 0.8);
}

#[test]
fn a_headers_secret_is_neither_echoed_nor_left_behind_by_detach() {
    let sandbox = Sandbox::new(|call| Answer::error(400, format!("bad {:?}", call.headers))).with_rows(1);
    let headers = ["--header", "X-Gate: Bearer dummy-one-1234", "--header", "X-Other: $OTHER"];
    let run = sandbox.map_command(&headers).env("OTHER", "dummy-two-5678").finish().exits(1);
    assert!(run.stdout.contains("[key]") && !(run.stdout + &run.stderr).contains("dummy-"));
    assert!(!sandbox.store_holds("dummy-"));
    sandbox.map(&["--header", "Api-Key: dummy-one-1234", "--detach"]).exits(2).says("$VARIABLE");
}

/// With HTTP/2, a server's limit on the streams of one connection would cap `-j`.
#[test]
fn a_provider_is_offered_http_1_alone() {
    let (sandbox, listener) = (agreeing(1), TcpListener::bind("127.0.0.1:0").unwrap());
    let run = sandbox.start_map(&["--base-url", &format!("https://{}/v1", listener.local_addr().unwrap())]);
    let (mut stream, mut header) = (listener.accept().unwrap().0, [0; 5]);
    stream.read_exact(&mut header).unwrap();
    let mut hello = vec![0; u16::from_be_bytes([header[3], header[4]]).into()];
    stream.read_exact(&mut hello).unwrap();
    run.kill();
    // The ALPN extension: its type, its length, and its list.
    assert!(memchr::memmem::find(&hello, b"\x00\x10\x00\x0b\x00\x09\x08http/1.1").is_some());
}
