//! `ganger ui`, over HTTP: who may ask, what is refused, and what each view is told.

use std::time::Duration;

use serde_json::{Value, json};

use crate::jobs::{REDUCE, diligent, item, marks, plan, refusal, refusing_once, splitting};
use crate::latch::Latch;
use crate::planner::Planner;
use crate::process::{Launch, wait_until};
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call};

fn column(list: &Value, pointer: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|entry| entry.pointer(pointer).unwrap().clone()).collect()
}

#[test]
fn nothing_is_served_without_the_token_or_to_another_site() {
    let sandbox = Sandbox::new(diligent);
    let ui = sandbox.dashboard();
    let host = format!("Host: {}", ui.host);
    let ask = |path: &str, header: &str| ui.send(&format!("GET {path}"), &[host.clone(), header.into()], "");
    for path in
        ["/", "/assets/main.js", "/api/runs", "/nothing", "/?token=", &format!("/?token={}", "0".repeat(48))]
    {
        ask(path, "Authorization: Bearer wrong").is_refused(401, "token");
    }
    let page = ask(&format!("/?token={}", ui.token), "Accept: text/html");
    let (cookie, attributes) = page.head.split_once("set-cookie: ").unwrap().1.split_once(';').unwrap();
    assert!(attributes.starts_with(" path=/; httponly; samesite=strict") && !cookie.contains(&ui.token));
    assert!(page.head.contains("default-src 'none'; script-src 'self';"));
    // Every server on this host is sent the cookie, so it opens the page and no data.
    assert!(ask("/assets/main.js", &format!("Cookie: other=1; {cookie}")).head.contains(" 200 "));
    ask("/api/runs", &format!("Cookie: {cookie}")).is_refused(401, "token");
    ask("/api/runs", &format!("Authorization: Bearer {}", cookie.split_once('=').unwrap().1))
        .is_refused(401, "token");

    let mut headers = ui.credentials();
    headers.push("Origin: http://127.0.0.1:1".into());
    ui.send("POST /api/runs/last/cancel", &headers, "{}").is_refused(403, "another origin");
    headers = ui.credentials();
    headers[0] = host.replace("127.0.0.1", "example.com");
    ui.send("GET /api/runs", &headers, "").is_refused(403, "example.com");
}

#[test]
fn a_port_in_use_an_unknown_run_and_a_malformed_request_each_get_a_clear_error() {
    let sandbox = Sandbox::new(diligent).with_rows(1);
    sandbox.map(&[]).exits(0);
    let ui = sandbox.dashboard();
    let port = ui.host.split_once(':').unwrap().1;
    let again = sandbox.ganger(&["ui", "--no-open", "--port", port]);
    again.exits(2).says(&format!("port {port} is in use")).says("--port 0");

    ui.get("/api/runs/nope/timeline").is_refused(404, "there is no run `nope`");
    ui.get("/api/runs/%ff").is_refused(400, "malformed");
    ui.get("/api/nothing").is_refused(404, "/api/nothing");
    for (view, status, words) in [
        ("rows?skip=x", 400, "skip"),
        ("rows?is.input.txt=a", 400, "txt"),
        ("rows?is.odd=a", 400, "no `odd`"),
        ("detail?row=7", 400, "no row 7"),
        ("rows?status=odd", 400, "`odd` is not a valid `status`"),
        ("activity?status=odd", 400, "`odd` is not a valid `status`"),
        ("export?format=pdf", 400, "csv"),
        ("detail", 400, "name a `task`"),
        ("detail?event=step-99", 404, "no event `step-99`"),
        ("detail?task=99", 404, "no task 99"),
        ("plan", 400, "has no plan"),
        ("cancel", 405, "does not take GET"),
    ] {
        ui.get(&format!("/api/runs/last/{view}")).is_refused(status, words);
    }
    ui.post("answer", "{").is_refused(400, "malformed");
    ui.post("answer", json!({"question": "q1"})).is_refused(400, "no question `q1`");
    assert_eq!(ui.view(&format!("rows?skip={}", u64::MAX))["paging"]["skipped"], 0);
    assert!(ui.view(&format!("timeline?from={}&to=0", u64::MAX))["lanes"].is_array());
}

#[test]
fn a_large_map_is_paged_searched_bucketed_and_exported() {
    let refuses = |call: &Call| if item(call) == Some(1050) { refusal() } else { diligent(call) };
    let sandbox = Sandbox::new(refuses).with_rows(1100);
    sandbox.map(&["-j", "32"]).exits(3);
    let ui = sandbox.dashboard();
    let rows = |query: &str| column(&ui.view(&format!("rows?{query}"))["rows"], "/index");
    assert_eq!(ui.view("rows?skip=50")["rows"][0]["index"], 50);
    assert_eq!(rows("search=ITEM-77."), [77]);
    assert_eq!(rows("search=result-1099"), [1099]);
    assert_eq!(rows("search=flagged"), [1050]);
    assert_eq!(rows("status=failed"), [1050]);
    // A column's name is not a value, and no character is a wildcard.
    assert!(rows("search=text").is_empty() && rows("search=%25").is_empty());

    let attempts =
        |query: &str| column(&ui.view(&format!("activity?{query}"))["delegations"], "/tree/attempt");
    assert_eq!([&attempts("skip=40")[0], &attempts("order=oldest&skip=40")[0]], [1060, 41]);
    let failed = ui.view(&format!("detail?event=attempt-{}", attempts("status=failed")[0]))["work"].take();
    assert!(failed["input"]["messages"][0]["user"].as_str().unwrap().contains("item-1050."));
    assert!(failed["attempts"][0]["error"].as_str().unwrap().contains("flagged"));

    let timeline = ui.view("timeline");
    assert_eq!((&timeline["attempts"], &timeline["is_bucketed"]), (&json!(1100), &json!(true)));
    assert_eq!(timeline["lanes"].to_string().matches("failed").count(), 1);
    assert_eq!(ui.view("timeline?from=0&to=1")["is_bucketed"], false);
    assert_eq!(ui.view("analytics")["stats"], sandbox.ganger(&["stats", "last", "--json"]).json());
    assert_eq!(column(&ui.view("graph")["nodes"], "/tasks/total"), [1100]);

    sandbox.ganger(&["result", "last", "-o", "out.csv"]).exits(0);
    assert_eq!(ui.get("/api/runs/last/export?format=csv").body, sandbox.read("out.csv"));
}

#[test]
fn analytics_agree_with_stats_for_every_kind_of_worker_and_across_a_resume() {
    let refuses = refusing_once(&[1]);
    let model = move |call: &Call| match item(call) {
        Some(2) if !call.prompt.contains("job.toml") => {
            Answer::tools(&[("read_file", json!({"path": "job.toml"}))])
        }
        _ => refuses(call),
    };
    let job = r#"paths = ["."]
        task = [{id = "a", command = "echo a"}, {id = "b", prompt = "item-1."},
        {id = "c", prompt = "item-2.", role = "code_analysis"}, {id = "d", prompt = "Do it", agent = "codex"}]"#;
    let agent = "begin; tool started in_progress; tool completed completed; say done; end";
    let sandbox = Sandbox::new(model).with_job(job).with_agent("codex", agent);
    let ui = sandbox.dashboard();
    let agrees = || {
        let stats = sandbox.ganger(&["stats", "last", "--json"]).json();
        assert_eq!(ui.view("analytics")["stats"], stats);
        // Both read the tables, and derive the phases that the view derives in SQL.
        let sql = "SELECT json_array(count(*), sum(status = 'failed'), sum(ended_ms - started_ms) / 1e3)
            FROM agent_events WHERE kind = 'phase' AND tool_name = ?";
        for name in ["initialise", "execute", "process_result"] {
            let phase = stats["phases"].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap();
            let in_view: Value = sandbox.database().query_row(sql, [name], |row| row.get(0)).unwrap();
            assert_eq!(json!([phase["count"], phase["errors"], phase["total_seconds"]]), in_view, "{name}");
        }
    };
    sandbox.among_agents(&["run", "-f", "job.toml", "--price", "1,2"]).finish().exits(3);
    agrees();
    sandbox.among_agents(&["resume", "last"]).finish().exits(0);
    agrees();
    let feed = ui.view("activity?agent=codex");
    assert_eq!(feed["agents"], json!(["codex", "command", "model"]));
    assert_eq!(column(&feed["delegations"], "/tree/task"), ["d"]);
    assert_eq!(column(&ui.view("activity?role=code_analysis")["delegations"], "/tree/task"), ["c"]);
}

#[test]
fn the_timeline_marks_the_need_that_ended_last_and_a_wait_for_a_rate_limit() {
    let limited = Latch::new(1);
    let model = move |call: &Call| match limited.arrive() {
        false => Answer::error(429, "slow down").header("retry-after", 1),
        true => diligent(call).after(Duration::from_millis(5)),
    };
    let job = r#"task = [{id = "quick", command = "true"}, {id = "slow", prompt = "{{item}}", for_each = ["item-1."], needs = ["quick"]},
        {id = "last", command = "true", needs = ["slow", "aside"]}, {id = "aside", command = "true"}]"#;
    let sandbox = Sandbox::new(model).with_job(job);
    sandbox.job(&[]).exits(0);
    let ui = sandbox.dashboard();
    let path = &ui.view("timeline")["critical"];
    let mut names = column(path, "/name");
    names.dedup();
    assert_eq!(names, ["quick", "slow[0]", "last"]);
    assert_eq!(path[0]["waits"], json!([]));
    assert_ne!(path[1]["waits"], json!([]));
    assert_eq!(ui.view("graph")["edges"].as_array().unwrap().len(), 5);
}

#[test]
fn a_split_comes_before_the_tasks_that_it_made() {
    let sandbox = Sandbox::new(splitting(plan(&[&[], &[0]]), diligent));
    sandbox.ganger(&["run", "Do it"]).exits(0);
    let path = column(&sandbox.dashboard().view("timeline")["critical"], "/name");
    assert_eq!((path.len(), &path[0]), (4, &json!("split")));
}

#[test]
fn a_run_is_cancelled_and_resumed_and_a_refusal_is_passed_on() {
    let model = |call: &Call| if call.number == 0 { Answer::hang() } else { diligent(call) };
    let sandbox = Sandbox::new(model).with_rows(1);
    let ui = sandbox.dashboard();
    sandbox.map(&["--detach"]).exits(0);
    sandbox.provider.wait_for_calls(1);
    assert_eq!(ui.view("activity?status=running")["paging"]["matching"], 1);
    assert_eq!(ui.view("analytics")["stats"], sandbox.ganger(&["stats", "last", "--json"]).json());
    ui.post("resume", "{}").is_refused(409, "already running");
    ui.post("cancel", "{}").json();
    assert_eq!(ui.view("")["status"], "cancelled");
    ui.post("resume", json!({"token_budget": 900_000})).json();
    sandbox.ganger(&["wait", "last"]).exits(0).prints("result-0.");
    assert_eq!(ui.view("")["budget"]["tokens"], 900_000);
    assert_eq!(column(&ui.view("activity")["delegations"], "/tree/status"), ["completed", "failed"]);
}

pub fn curious(call: &Call) -> Answer {
    match marks(&call.prompt, "answer").last() {
        None => Answer::tools(&[("ask_user", json!({"question": "Which one?"}))]),
        Some(answer) => Answer::text(format!("heard {answer}")),
    }
}

#[test]
fn the_last_answer_resumes_a_paused_run() {
    let sandbox = Sandbox::new(curious).with_rows(2);
    sandbox.map(&["--role", "general", "-j", "1"]).exits(4);
    let ui = sandbox.dashboard();
    ui.post("answer", json!({"question": "q1", "text": "answer-1."})).json();
    assert_eq!((&ui.view("")["status"], sandbox.calls().len()), (&json!("paused"), 2));
    ui.post("answer", json!({"question": "q2", "text": "answer-2."})).json();
    assert_eq!(sandbox.ganger(&["wait", "last"]).exits(0).column("output"), ["heard 1", "heard 2"]);
}

#[test]
fn a_plan_shows_its_phases_specs_and_coverage_and_an_answer_keeps_its_stop() {
    let planner = Planner::of(3);
    let sandbox = Sandbox::new(move |call| planner.answer(call)).with_repository(&[("src/lib.rs", "")]);
    sandbox.ganger(&["plan", "Add tokens", "-o", "out", "--until", "implementation"]).exits(4);
    let ui = sandbox.dashboard();
    ui.post("answer", json!({"question": "q1"})).json();
    wait_until("the stop", || ui.view("")["paused"]["reason"] == "until");
    sandbox.ganger(&["wait", "last"]).exits(4);
    let plan = ui.view("plan");
    let done = Vec::from_iter(column(&plan["phases"], "/tasks/pending").iter().map(|pending| pending == 0));
    assert_eq!(done, [true, true, true, true, false]);
    assert!(plan["specs_html"]["ST-002"].as_str().unwrap().contains("<li>Create src/step1.rs.</li>"));
    assert_eq!(plan["check"]["implementation_coverage"]["coverage_map"]["step2"], "ST-003");
}

#[test]
fn a_chart_cannot_run_script_and_no_other_file_is_served() {
    let sandbox = Sandbox::new(diligent).with_rows(1);
    sandbox.map(&[]).exits(0);
    let folder = sandbox.store().join("artifacts").join(sandbox.status()["run"].as_str().unwrap());
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("chart.svg"), "<svg/>").unwrap();
    std::os::unix::fs::symlink(sandbox.path("rows.csv"), folder.join("link.svg")).unwrap();
    let ui = sandbox.dashboard();
    assert_eq!(ui.view("overview")["artifacts"], json!(["chart.svg"]));
    let chart = ui.get("/api/runs/last/artifact?name=chart.svg");
    assert_eq!(chart.body, "<svg/>");
    assert!(chart.head.contains("content-security-policy: sandbox; default-src 'none'"));
    for name in ["link.svg", "../../ganger.db"] {
        ui.get(&format!("/api/runs/last/artifact?name={name}")).is_refused(404, "made no file");
    }
}

#[test]
fn rows_are_filtered_by_any_value_and_exported_in_the_order_shown() {
    let model = |call: &Call| {
        let n = item(call).unwrap();
        let (kind, tags) = (["not urgent", "urgent"][n % 2], &["a", "b"][..n % 3]);
        let lines = json!([{"unit": (["kg", "g"][n / 5])}]);
        Answer::json(
            json!({"kind": kind, "tags": tags, "lines": lines, "price": n, "ganger_confidence": 1.0 - n as f64 / 10.0}),
        )
    };
    let sandbox = Sandbox::new(model).with_rows(6);
    let fields = "kind: 'not urgent'|urgent, tags: [a|b], lines: [{unit: kg|g}], price: float";
    sandbox.map(&["--fields", fields, "--confidence"]).exits(0);
    let ui = sandbox.dashboard();
    for (query, expected) in [
        ("search=URGENT", &[1, 3, 5][..]),
        ("search=urgen", &[0, 1, 2, 3, 4, 5]),
        ("is.output.tags=b", &[2, 5]),
        ("is.output.tags=", &[0, 3]),
        ("not.output.tags=a", &[0, 3]),
        ("is.output.lines.unit=g", &[5]),
        ("min.output.price=2&max.output.price=3.0", &[2, 3]),
        ("has.input.text=M-4", &[4]),
        ("max.confidence=0.7&order=least_confident", &[5, 4, 3]),
    ] {
        assert_eq!(column(&ui.view(&format!("rows?{query}"))["rows"], "/index"), expected, "{query}");
    }
    let export = ui.get("/api/runs/last/export?format=csv&is.output.kind=urgent&order=least_confident").body;
    assert_eq!(marks(&export, "item"), [5, 3, 1]);
}

#[test]
fn a_correction_is_checked_mends_a_failed_row_and_outdates_the_merge() {
    let model = |call: &Call| match item(call) {
        Some(1) => refusal(),
        Some(_) => Answer::json(json!({"kind": "a", "size": 1})),
        None => diligent(call),
    };
    let sandbox = Sandbox::new(model).with_rows(2);
    sandbox.map(&["--fields", "kind: a|b, size: int", "--reduce", REDUCE]).exits(3);
    let ui = sandbox.dashboard();
    ui.post("correct", json!({"row": 0, "cells": {"kind": "c"}})).is_refused(409, "among the choices");
    ui.post("correct", json!({"row": 0, "cells": {"sort": "a"}})).is_refused(409, "sort");
    ui.post("correct", json!({"row": 1})).is_refused(409, "no answer to confirm");
    ui.post("correct", json!({"row": 1, "cells": {"kind": "b"}})).is_refused(409, "size");
    ui.post("correct", json!({"row": 0, "cells": {"kind": ""}})).is_refused(409, "`kind` needs a value");
    assert_eq!(ui.view("")["status"], "partial");

    let reply = ui.post("correct", json!({"row": 1, "cells": {"kind": "b", "size": "7"}})).json();
    assert!(reply["note"].as_str().unwrap().contains("out of date"));
    assert_eq!(ui.view("")["has_outdated_merge"], true);
    assert_eq!(column(&ui.view("rows?search=7")["rows"], "/index"), [1]);
    ui.post("resume", "{}").json();
    sandbox.ganger(&["wait", "last"]).exits(0);
    assert_eq!(sandbox.status()["tallies"][0]["counts"], json!({"a": 1, "b": 1}));
}

#[test]
fn time_in_which_a_run_was_stopped_is_not_counted_or_drawn() {
    let sandbox = Sandbox::new(refusing_once(&[1])).with_rows(2);
    sandbox.map(&[]).exits(3);
    let a_day_ago = "UPDATE runs SET created_at = created_at - 86400000;
        UPDATE attempts SET started_at = started_at - 86400000, ended_at = ended_at - 86400000;
        UPDATE steps SET started_at = started_at - 86400000, ended_at = ended_at - 86400000";
    sandbox.database().execute_batch(a_day_ago).unwrap();
    sandbox.ganger(&["resume", "last"]).exits(0);
    let (ui, an_hour) = (sandbox.dashboard(), Some(3_600_000));
    let timeline = ui.view("timeline");
    assert!(ui.view("")["elapsed_ms"].as_u64() < an_hour && timeline["length"].as_u64() < an_hour);
    assert!(timeline["gaps"][0][1].as_u64() > an_hour);
}
