//! What a caller of `ganger mcp` may put in a group, and how it says what its files hold.

use serde_json::{Value, json};

use crate::jobs::diligent;
use crate::mcp::rows;
use crate::process::Launch;
use crate::sandbox::Sandbox;

#[test]
fn template_code_in_a_prompt_stays_text() {
    let code = "<p>{{ message }} {{{raw}}} {{ item.name }} {{ results.length }} {{ é {{opening_braces}}</p>";
    let sandbox = Sandbox::new(diligent).with_rows(1);
    let mut client = sandbox.mcp(&[]);
    let tasks = json!([
        {"id": "first", "prompt": format!("item-3. {code}")},
        {"id": "b", "needs": ["first"], "for_each": "rows.csv", "prompt": "{{ a }} {{item.text}} {{results.first}}"},
    ]);
    client.finish("start_group", json!({"tasks": tasks, "merge": code}));
    let calls = sandbox.calls();
    assert!(calls[0].prompt.contains(code) && calls[2].prompt.contains(code));
    assert!(calls[1].prompt.contains("{{ a }} item-0. result-3."));
    client.refuses("start_group", json!({"tasks": tasks, "merge": "{{results.frist}}"}), "`first`");
}

#[test]
fn a_task_may_name_the_servers_own_model() {
    let sandbox = Sandbox::new(diligent);
    let mut client = sandbox.mcp(&["--offer", "openai:other"]);
    let tasks = json!([{"id": "a", "prompt": "Go", "model": "openai:stand-in"}]);
    client.finish("start_group", json!({"tasks": tasks}));
    assert_eq!(sandbox.calls()[0].model, "stand-in");
    client.refuses(
        "start_group",
        json!({"tasks": tasks, "model": "openai:other"}),
        "leave the group's `model` out",
    );
}

#[test]
fn max_tasks_caps_a_group_with_its_items() {
    let sandbox = Sandbox::new(diligent).with_rows(3);
    let mut client = sandbox.mcp(&["--max-tasks", "3", "--allow-unsandboxed-commands"]);
    let plain = |id: &str| json!({"id": id, "prompt": "Go"});
    let each = json!({"id": "each", "prompt": "{{item}}", "for_each": "rows.csv"});
    client.refuses("start_group", json!({"tasks": (["a", "b", "c", "d"].map(plain))}), "--max-tasks of 3");
    client.refuses("start_group", json!({"tasks": [plain("a"), each]}), "--max-tasks of 3");
    assert!(sandbox.calls().is_empty());
    client.finish("start_group", json!({"tasks": [each], "merge": "Sum up"}));

    let listed = |count: u32| -> Value {
        let each = json!({"id": "b", "needs": ["a"], "for_each": "results.a", "command": "true"});
        json!({"tasks": [{"id": "a", "command": format!("seq {count}")}, each]})
    };
    client.finish("start_group", listed(2));
    let run = client.start("start_group", listed(3));
    assert!(client.wait(&run)["failures"].to_string().contains("--max-tasks of 3"));
    sandbox.among_agents(&["resume", "last", "--max-tasks", "4"]).finish().exits(0);
}

#[test]
fn a_hint_about_reading_names_an_argument_that_works() {
    let sandbox = Sandbox::new(diligent);
    sandbox.write("rows.csv", "item-0.,good\nitem-1.,bad\n");
    let (mut client, mut call) = (sandbox.mcp(&[]), rows());
    client.refuses("start_map", call.clone(), "start_map's `column_names`");
    call["column_names"] = "text,label".into();
    assert_eq!(client.finish("start_map", call)["records"]["total"], 2);

    sandbox.write("notes.txt", "title\none\ntwo\n");
    let lines = json!({"prompt": "{{text}}", "inputs": ["notes.txt"], "lines": true, "skip_rows": 1});
    assert_eq!(client.finish("start_map", lines)["records"]["total"], 2);
}
