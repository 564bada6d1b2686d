//! What passes between the binary and a provider: streams, schema modes, caches, prices and proxies.

use serde_json::json;

use crate::jobs::*;
use crate::process::Launch;
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, StandIn};

#[test]
fn a_cut_off_stream_is_retried_and_never_stored() {
    let sandbox = Sandbox::new(|call| match call.number {
        0 => Answer::text("torn-off ".repeat(9)).without_last_events(3),
        1 => Answer::half("torn-off ".repeat(99)),
        _ => diligent(call),
    });
    let sandbox = sandbox.with_rows(1);
    assert_eq!(sandbox.map(&["--max-tokens", "9000"]).exits(0).column("output"), results(1));
    assert!(sandbox.calls().iter().all(|call| call.is_streamed));
    assert_eq!(sandbox.status()["usage"]["unconfirmed_calls"], 2);
    assert!(!sandbox.store_holds("torn-off"));
}

#[test]
fn a_rejected_schema_mode_is_tried_once() {
    let sandbox = Sandbox::new(|call| match call.schema {
        Some(_) => Answer::error(400, "response_format is not supported"),
        None => Answer::json(json!({ "stars": 4 })),
    });
    let sandbox = sandbox.with_rows(2);
    sandbox.map(&["--fields", "stars: int", "-j", "1"]).exits(0).prints(r#""stars":4"#);
    assert_eq!(
        Vec::from_iter(sandbox.calls().iter().map(|call| call.schema.is_some())),
        [true, false, false]
    );
}

#[test]
fn what_rows_share_is_marked_for_anthropics_cache() {
    let sandbox = Sandbox::new(diligent).with_rows(1);
    let shared = "Mind the rules. ".repeat(200);
    let mut map = sandbox.bare(&["map", &format!("{shared}{{{{text}}}}"), "rows.csv"]);
    map.env("GANGER_MODEL", "anthropic:stand-in").env("GANGER_BASE_URL", sandbox.provider.url());
    map.finish().exits(0);
    let blocks = json!([
        { "type": "text", "text": shared, "cache_control": { "type": "ephemeral" } },
        { "type": "text", "text": "item-0." },
    ]);
    assert_eq!(sandbox.calls()[0].body["messages"][0]["content"], blocks);
}

#[test]
fn cached_and_reasoning_tokens_are_priced_once_at_their_own_rates() {
    let reply = json!({
        "choices": [{ "message": { "content": "Done." }, "finish_reason": "stop" }],
        "usage": {
            "prompt_tokens": 1_000_000,
            "prompt_tokens_details": { "cached_tokens": 500_000, "cache_write_tokens": 200_000 },
            "completion_tokens": 100_000,
            "completion_tokens_details": { "reasoning_tokens": 60_000 },
        },
    });
    let sandbox = Sandbox::new(move |_| Answer::raw(200, &reply)).with_rows(1);
    for (price, cost) in [("10,50", "$15.50"), ("10,50,1", "$11.00"), ("10,50,1,20", "$12.50")] {
        sandbox.map(&["--fresh", "--price", price]).exits(0).says(cost);
    }
    sandbox.map(&["--price", "1,2,3,4,5"]).exits(2).says("CACHE_WRITE");
}

#[test]
fn calls_go_through_the_proxy_unless_their_host_is_exempt() {
    let (sandbox, proxy) = (Sandbox::new(diligent).with_rows(1), StandIn::start(diligent));
    let map = |exempt| {
        let mut map = sandbox.map_command(&["--fresh"]);
        map.env("HTTP_PROXY", proxy.url()).env("NO_PROXY", exempt);
        map.finish().exits(0);
        (proxy.calls().len(), sandbox.calls().len())
    };
    assert_eq!(map(""), (1, 0));
    assert_eq!(map("127.0.0.1"), (1, 1));
}
