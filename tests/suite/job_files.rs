//! `run -f`: commands and prompts in one graph.

use serde_json::json;

use crate::jobs::{MERGED, REDUCE, diligent, items, marks, refusing_once};
use crate::process::Launch;
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

#[test]
fn a_job_of_commands_needs_no_model_and_its_result_is_the_monitors_summary() {
    let sandbox = Sandbox::new(diligent);
    sandbox.write(
        "job.toml",
        r#"[vars]
        target = "here"
        [[task]]
        id = "a"
        type = "counting"
        command = '''echo '{"summary": "two", "metrics": {"files": 2, "a": 0.5}}' '''
        [[task]]
        id = "b"
        command = '''echo aside >&2; echo '{"metrics": {"files": 3}}' '''"#,
    );
    let summary = sandbox.bare(&["run", "-f", "job.toml", "--var", "target=there"]).finish().exits(0).json();
    assert_eq!(summary["analysis_target"], "there");
    assert_eq!([&summary["workers_completed"], &summary["workers_expected"]], [2, 2]);
    assert_eq!(summary["combined_metrics"], json!({"files": 5, "a": 0.5}));
    assert_eq!(summary["worker_findings"][0]["analysis_type"], "counting");
    assert_eq!(summary["worker_findings"][0]["summary"], "two");
    assert_eq!(sandbox.tasks()[1]["log"], "aside\n");
    sandbox.ganger(&["audit"]).exits(0);
}

#[test]
fn results_reach_prompts_as_values_and_commands_as_data() {
    let hostile = "$(touch pwned) `touch pwned`; {{target}} '\"";
    let sandbox = Sandbox::new(move |_| Answer::text(hostile)).with_job(
        r#"[vars]
        target = "x"
        [[task]]
        id = "list"
        command = '''echo '{"names": ["ab", "cd"]}' '''
        [[task]]
        id = "ask-it"
        needs = ["list"]
        prompt = "Use {{results.list.names.1}} in {{target}}"
        [[task]]
        id = "use"
        needs = ["ask-it"]
        command = 'echo "$GANGER_RESULT_ASK_IT"; cat "$GANGER_RESULTS/ask-it"'"#,
    );
    sandbox.job(&[]).exits(0);
    assert!(sandbox.calls()[0].prompt.ends_with("Use cd in x"));
    assert_eq!(sandbox.tasks()[2]["result"], format!("{hostile}\n{hostile}"));
    assert!(!sandbox.path("pwned").exists());
}

#[test]
fn stages_fan_out_over_a_file_and_over_each_other_and_are_merged_in_order() {
    let sandbox = Sandbox::new(diligent).with_rows(3).with_job(&format!(
        r#"[[task]]
        id = "copy"
        for_each = "rows.csv"
        command = 'echo "$GANGER_INDEX $GANGER_ITEM_TEXT"'
        [[task]]
        id = "label"
        needs = ["copy"]
        for_each = "results.copy"
        prompt = "Label {{{{item}}}}"
        [merge]
        needs = ["label"]
        prompt = "{REDUCE}""#
    ));
    sandbox.job(&["-j", "1"]).exits(0).prints(MERGED);
    let calls = sandbox.calls();
    assert!(calls[2].prompt.ends_with("Label 2 item-2."));
    assert_eq!(marks(&calls[3].prompt, "result"), [0, 1, 2]);
    assert_eq!(calls[3].prompt.matches("<result of").count(), 3);
    assert_eq!(sandbox.ganger(&["result", "--monitor"]).json()["workers_expected"], 6);
    sandbox.ganger(&["audit"]).exits(0);
}

#[test]
fn a_failed_item_skips_the_next_stage_and_resume_redoes_only_that() {
    let sandbox = Sandbox::new(refusing_once(&[1])).with_job(&format!(
        r#"[[task]]
        id = "list"
        command = 'echo run >> runs; printf "item-0.\n\nitem-1.\n"'
        [[task]]
        id = "label"
        needs = ["list"]
        for_each = "results.list"
        prompt = "Label this"
        [[task]]
        id = "load"
        needs = ["label"]
        command = 'cp "$GANGER_RESULTS/label" loaded'
        [merge]
        needs = ["label"]
        prompt = "{REDUCE}""#
    ));
    sandbox.job(&["-j", "1"]).exits(3).prints("This answer lacks:\n- label[1]");
    assert!(!sandbox.path("loaded").exists());
    assert_eq!(sandbox.ganger(&["result", "--monitor"]).json()["workers_missing"], json!(["load"]));

    sandbox.ganger(&["resume", "last"]).exits(0);
    assert_eq!(items(&sandbox.calls()), [0, 1, 1]);
    assert_eq!(sandbox.read("loaded"), "[\"result-0.\",\"result-1.\"]\n");
    assert_eq!(sandbox.read("runs"), "run\n");
}

#[test]
fn an_empty_list_is_no_fault_but_a_missing_one_is() {
    let job = |key: &str| {
        format!(
            r#"task = [{{id = "a", command = '''echo '{{"all": []}}' '''}},
                {{id = "b", needs = ["a"], for_each = "results.a.{key}", command = "false"}}]"#
        )
    };
    Sandbox::new(diligent).with_job(&job("all")).job(&[]).exits(0);
    Sandbox::new(diligent).with_job(&job("al")).job(&[]).exits(3).says("there is no `results.a.al`");
}

#[test]
fn json_lines_fan_out_exactly_and_a_fan_that_fails_is_in_the_summary() {
    let sandbox = Sandbox::new(diligent).with_job(
        r#"task = [{id = "a", command = '''echo '{"id": 12345678901234567890123}' '''},
            {id = "b", needs = ["a"], for_each = "results.a", command = 'echo "$GANGER_ITEM_ID" > id'},
            {id = "c", needs = ["a"], for_each = "results.a.files", command = "true"}]"#,
    );
    assert_eq!(sandbox.job(&[]).exits(3).json()["monitor_status"], "partial");
    assert_eq!(sandbox.read("id"), "12345678901234567890123\n");
}

#[test]
fn resume_can_allow_more_time_and_makes_its_run_the_last() {
    let sandbox = Sandbox::new(diligent)
        .with_rows(1)
        .with_job("task = [{id = 'a', command = 'sleep 0.5', timeout = 0.01}]");
    let id = sandbox.job(&["--json"]).exits(1).json()["run"].as_str().unwrap().to_owned();
    sandbox.map(&[]).exits(0);
    sandbox.ganger(&["resume", &id, "--task-timeout", "1m", "--detach"]).exits(0);
    assert_eq!(sandbox.ganger(&["wait", "--json"]).exits(0).json()["run"], id);
}

#[test]
fn a_command_is_retried_only_if_asked_and_is_held_to_its_schema() {
    let sandbox = Sandbox::new(diligent).with_job(
        r#"task = [
            {id = "once", command = "echo x >> once; echo it broke >&2; exit 7"},
            {id = "again", retries = 2, command = "test -e seen || { touch seen; exit 1; }"},
            {id = "shaped", fields = "n: int", command = '''echo '{"n": "two"}' '''},
        ]"#,
    );
    sandbox.job(&[]).exits(3).says("exit status: 7: it broke").says("breaks the schema");
    assert_eq!(sandbox.read("once"), "x\n");
    assert_eq!(sandbox.tasks()[1]["status"], "succeeded");
}

#[test]
fn a_task_may_name_its_own_model_role_and_fields() {
    let sandbox = Sandbox::new(|_| Answer::json(json!({"n": 1}))).with_job(
        r#"task = [{id = "a", prompt = "Count", model = "openai:other", fields = "n: int"},
            {id = "b", needs = ["a"], prompt = "Read", role = "code_analysis"}]"#,
    );
    sandbox.job(&[]).exits(0);
    let calls = sandbox.calls();
    assert_eq!([&calls[0].model, &calls[1].model], ["other", "stand-in"]);
    assert!(calls[0].tools.is_empty() && calls[1].tools.contains(&"read_file".into()));
    assert!(calls[1].prompt.contains("<result of=\"a\">\n{\"n\":1}"));
}

#[test]
fn a_result_too_long_for_the_environment_arrives_whole_as_a_file() {
    let sandbox = Sandbox::new(diligent).with_job(
        r#"task = [{id = "big", command = "yes | head -n 500000"},
            {id = "file", needs = ["big"], command = 'grep -c y "$GANGER_RESULTS/big"'},
            {id = "variable", needs = ["big"], command = 'echo "$GANGER_RESULT_BIG"'}]"#,
    );
    sandbox.job(&[]).exits(3).says("$GANGER_RESULT_BIG is too long");
    assert_eq!(sandbox.tasks()[1]["result"], "500000");
}

#[test]
fn faults_and_dry_runs_start_nothing() {
    let sandbox = Sandbox::new(diligent).with_rows(2);
    let job = |prompt: &str| {
        format!(
            r#"task = [{{id = "a", command = "touch ran"}}, {{id = "b", for_each = "rows.csv", prompt = "{prompt}"}}]"#
        )
    };
    sandbox.write("job.toml", job("{{item.txet}}"));
    sandbox.job(&[]).exits(2).says("did you mean {{item.text}}?");
    sandbox.write("job.toml", job("{{result.a}}"));
    sandbox.job(&[]).exits(2).says("job.toml:1:");
    sandbox
        .write("job.toml", "vars.target = 1\ntask = [{id = 'a', command = 'touch ran $GANGER_VAR_TARGT'}]");
    sandbox.job(&[]).exits(2).says("GANGER_VAR_TARGET");
    sandbox.write("job.toml", job("Say {{item.text}}"));
    sandbox.job(&["--dry-run"]).exits(0).prints("a: $ touch ran").prints("Say item-0.");
    assert!(sandbox.runs().is_empty() && sandbox.calls().is_empty() && !sandbox.path("ran").exists());
}

#[test]
fn a_run_signals_each_task_to_an_outside_monitor() {
    let sandbox = Sandbox::new(diligent).with_job(
        r#"task = [{id = "a", command = '''echo '{"metrics": {"n": 4}}' '''},
            {id = "b", command = "test -e mended"}, {id = "c", needs = ["b"], command = "echo c"}]"#,
    );
    let monitor = sandbox.command(&["monitor", "out", "--expected", "3"]).start();
    sandbox.job(&["--signals", "out"]).exits(3);
    let summary = monitor.wait().exits(3).json();
    assert_eq!([&summary["workers_failed"], &summary["combined_metrics"]["n"]], [2, 4]);

    sandbox.write("mended", "");
    std::fs::remove_file(sandbox.path("out/.signals/a.done")).unwrap();
    sandbox.ganger(&["resume", "last"]).exits(0);
    let summary = sandbox.ganger(&["monitor", "out", "--expected", "3"]).exits(0).json();
    assert_eq!(summary["workers_completed"], 3);
    assert_eq!(sandbox.read("out/.signals/results/c"), "c");
}

#[test]
fn a_list_variable_takes_a_json_list_and_any_other_takes_text() {
    let sandbox = Sandbox::new(|_| Answer::text("unused"));
    sandbox.write(
        "job.toml",
        r#"[vars]
        areas = ["old"]
        note = ""
        [[task]]
        id = "each"
        for_each = "areas"
        command = 'echo "$GANGER_ITEM $GANGER_VAR_NOTE" >> seen'"#,
    );
    let run = |areas: &str| {
        sandbox.ganger(&["run", "-f", "job.toml", "-j", "1", "--var", areas, "--var", "note=[x"])
    };
    run("areas=[api]").exits(2).says("--var areas is not a list");
    run(r#"areas=["api", 2]"#).exits(0);
    assert_eq!(sandbox.read("seen"), "api [x\n2 [x\n");
    assert_eq!(sandbox.ganger(&["wait", "-q"]).exits(0).stderr, "");
}
