//! `ganger plan`, with a scripted planner.

use serde_json::{Value, json};

use crate::latch::Latch;
use crate::planner::{Asked, Planner, QUESTION, SUGGESTION, asked};
use crate::process::Finished;
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call};

/// `change` may alter each of the planner's replies.
fn planning(planner: Planner, change: impl Fn(&Call, &Asked, &mut Value) + Send + Sync + 'static) -> Sandbox {
    let answer = move |call: &Call| {
        let asked = asked(call).unwrap();
        let mut reply = planner.reply(&asked);
        change(call, &asked, &mut reply);
        Answer::json(reply)
    };
    Sandbox::new(answer).with_repository(&[("src/lib.rs", "")])
}

fn plan(sandbox: &Sandbox, options: &[&str]) -> Finished {
    sandbox.ganger(&[&["plan", "Add tokens", "-o", "out"], options].concat())
}

fn written(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.read("out/plan.json")).unwrap()
}

/// The subtasks of each call for specs.
fn spec_calls(sandbox: &Sandbox) -> Vec<String> {
    let ids =
        |call: &Call| if let Some(Asked::Specs(ids)) = asked(call) { Some(ids.join(" ")) } else { None };
    sandbox.calls().iter().filter_map(ids).collect()
}

fn is_spec_of(asked: &Asked, id: &str) -> bool {
    *asked == Asked::Specs(vec![id.into()])
}

#[test]
fn planners_start_with_a_map_of_the_repository_and_the_files_that_matter() {
    let sandbox = planning(Planner::of(2), |_, _, _| {});
    sandbox.write("README.md", "A shop.");
    sandbox.write("src/session.rs", "pub fn issue() {} // Hands out tokens.\npub struct Session;");
    sandbox.write("src/colours.rs", "pub fn paint() {} // In blue.");
    plan(&sandbox, &["--yes"]).exits(0);
    let calls = sandbox.calls();
    let spec_writer = calls.iter().find(|call| matches!(asked(call), Some(Asked::Specs(_)))).unwrap();
    for Call { prompt, tools, .. } in [&calls[0], spec_writer] {
        assert!(
            prompt.contains("- src/colours.rs (29 bytes): paint\n") && prompt.contains("): issue, Session\n")
        );
        assert!(prompt.contains("1\tpub fn issue() {} // Hands out") && prompt.contains("1\tA shop."));
        assert!(!prompt.contains("In blue"));
        assert_eq!(tools, &["list_files", "read_file", "search_files", "search_passages"]);
    }
}

#[test]
fn a_small_plan_is_detailed_in_one_call_and_passes_the_check() {
    let sandbox = planning(Planner::of(3), |_, _, _| {});
    plan(&sandbox, &["--yes", "--allow", "write,shell"]).exits(0).prints("ganger build out/plan.json");
    assert_eq!(spec_calls(&sandbox), ["ST-001 ST-002 ST-003"]);
    assert!(sandbox.calls().iter().all(|call| !call.tools.contains(&"write_file".into())));
    assert_eq!(
        written(&sandbox)["clarification"]["assumptions"],
        json!([format!("{QUESTION} {SUGGESTION}")])
    );
    assert!(sandbox.read("out/specs/ST-002.md").contains("fn step1(input: u32) -> u32"));
    assert!(sandbox.read("out/PLAN.md").contains("```mermaid"));
    sandbox.ganger(&["check", "out/plan.json"]).exits(0);
    sandbox.ganger(&["audit"]).exits(0);

    plan(&sandbox, &["--yes"]).exits(2).says("already there");
}

#[test]
fn a_large_or_hard_plan_has_a_specialist_for_each_subtask_all_at_once() {
    for planner in [Planner::of(5), Planner { complexity: "HIGH", ..Planner::of(2) }] {
        let count = planner.parts.len();
        let together = Latch::new(count);
        let sandbox = planning(planner, move |call, asked, _| {
            if matches!(asked, Asked::Specs(_)) {
                assert!(
                    ["step0", "step1", SUGGESTION, "The code is in src."]
                        .iter()
                        .all(|part| call.prompt.contains(part))
                );
                together.meet();
            }
        });
        plan(&sandbox, &["--yes"]).exits(0);
        assert_eq!(spec_calls(&sandbox).len(), count);
    }
}

#[test]
fn off_a_terminal_it_pauses_until_its_question_is_answered() {
    let sandbox = planning(Planner::of(1), |_, _, _| {});
    let paused = plan(&sandbox, &["--json"]).exits(4).says(QUESTION).json();
    assert_eq!([&paused["paused"]["reason"], &paused["questions"][0]["text"]], ["question", QUESTION]);
    sandbox.ganger(&["answer", "last", "q1", "RS256"]).exits(0);
    plan(&sandbox, &[]).exits(0).says("continuing unfinished run");
    let clarification = &written(&sandbox)["clarification"];
    assert_eq!(clarification["clarification_dialogue"], format!("Q: {QUESTION}\nA: RS256"));
    assert_eq!(clarification["additional_constraints"], json!(["Keep keys out of logs."]));
}

#[test]
fn until_still_holds_after_a_pause_for_a_question() {
    let sandbox = planning(Planner::of(1), |_, _, _| {});
    plan(&sandbox, &["--until", "contracts"]).exits(4).says(QUESTION);
    sandbox.ganger(&["answer", "last", "q1", "RS256"]).exits(0);
    sandbox.ganger(&["resume", "last"]).exits(4).says("--until stops there");
    sandbox.ganger(&["resume", "last"]).exits(0);
}

#[test]
fn edits_made_between_phases_are_kept_and_used() {
    let sandbox = planning(Planner::of(2), |_, _, _| {});
    plan(&sandbox, &["--until", "discovery"]).exits(4);
    assert_eq!(sandbox.calls().len(), 3);
    let mut edited = written(&sandbox);
    edited["discovery"]["findings"] = "My own finding.".into();
    edited["discovery"]["questions"] = json!([]);
    edited["mine"] = true.into();

    sandbox.write("out/plan.json", "{ half an edit");
    sandbox.ganger(&["resume", "last"]).exits(2).says("plan.json");
    sandbox.write("out/plan.json", edited.to_string());
    sandbox.ganger(&["resume", "last", "--until", "implementation"]).exits(4);
    assert!(sandbox.calls()[3].prompt.contains("My own finding."));

    sandbox.write("out/specs/ST-001.md", sandbox.read("out/specs/ST-001.md") + "My own step.\n");
    sandbox.ganger(&["resume", "last"]).exits(0);
    assert!(sandbox.calls().last().unwrap().prompt.contains("My own step."));
    assert!(
        sandbox.read("out/specs/ST-001.md").contains("My own step.") && written(&sandbox)["mine"] == true
    );
}

#[test]
fn an_edit_that_breaks_a_finished_plan_is_mended_and_kept_beside_it() {
    let sandbox = planning(Planner::of(2), |_, asked, reply| {
        if *asked == Asked::Outline {
            reply["subtasks"][1]["needs"] = json!(["ST-001"]);
        } else if matches!(asked, Asked::Specs(ids) if ids.len() == 2) {
            reply["specs"][1]["needs"] = json!([]);
        }
    });
    plan(&sandbox, &["--yes"]).exits(0);
    assert_eq!(spec_calls(&sandbox).len(), 1, "the outline's order must stand");
    sandbox.write("out/specs/ST-001.md", sandbox.read("out/specs/ST-001.md").replace("u32", "i8"));
    sandbox.ganger(&["resume", "last"]).exits(0);
    assert!(
        sandbox.read("out/specs/ST-001.md.yours").contains("i8")
            && !sandbox.read("out/specs/ST-001.md").contains("i8")
    );
}

#[test]
fn a_thin_spec_is_asked_for_again_and_told_what_it_lacks() {
    let sandbox = planning(Planner::of(2), |call, asked, reply| match asked {
        Asked::Specs(ids) if ids.len() == 2 => reply["specs"][1]["tests"] = json!([]),
        Asked::Specs(_) if !call.prompt.contains("concrete steps") => reply["steps"] = json!([]),
        _ => {}
    });
    plan(&sandbox, &["--yes"]).exits(0);
    assert_eq!(spec_calls(&sandbox), ["ST-001 ST-002", "ST-002", "ST-002"]);
    assert!(sandbox.calls()[6].prompt.contains("too thin: give the tests"));
}

#[test]
fn only_the_subtasks_at_fault_are_redone() {
    let sandbox = planning(Planner::of(5), |call, asked, reply| {
        if is_spec_of(asked, "ST-002") && !call.prompt.contains("had these faults") {
            reply["signatures"][0]["signature"] = "fn step1(text: &str) -> bool".into();
        }
        if is_spec_of(asked, "ST-004") && call.prompt.contains("Wire it in") {
            reply["context"] = "It is wired.".into();
        }
        if *asked == Asked::Review && !call.prompt.contains("It is wired.") {
            reply["issues"] = json!([{"subtasks": ["ST-004"], "message": "Wire it in"}]);
        }
    });
    plan(&sandbox, &["--yes"]).exits(0);
    assert_eq!(spec_calls(&sandbox)[5..], ["ST-002", "ST-004"]);
    sandbox.ganger(&["audit"]).exits(0);
}

#[test]
fn a_plan_with_open_issues_is_never_called_ready() {
    let sandbox = planning(Planner::of(1), |_, asked, reply| {
        if *asked == Asked::Review {
            reply["issues"] = json!([{"subtasks": ["ST-001"], "message": "It cannot work"}]);
        }
    });
    let run = plan(&sandbox, &["--yes", "--json"]).exits(3).json();
    assert_eq!(run["result"]["ready_for_implementation"], false);
    assert_eq!(spec_calls(&sandbox).len(), 4);
    sandbox.ganger(&["check", "out/plan.json"]).exits(1);
}

#[test]
fn an_outline_that_leaves_a_contract_out_goes_back() {
    let sandbox = planning(Planner::of(2), |call, asked, reply| {
        if *asked == Asked::Outline && !call.prompt.contains("cannot be used") {
            reply["subtasks"].as_array_mut().unwrap().pop();
        }
    });
    plan(&sandbox, &["--yes"]).exits(0);
    assert_eq!(written(&sandbox)["subtasks"].as_array().unwrap().len(), 2);
}

#[test]
fn outside_a_repository_nothing_is_asked_or_written() {
    let sandbox = Sandbox::new(|_| Answer::hang());
    plan(&sandbox, &[]).exits(2).says("repository");
    assert!(!sandbox.path("out").exists() && sandbox.runs().is_empty());
}

#[test]
fn a_revision_rewrites_only_the_specs_that_it_touches() {
    let sandbox = planning(Planner::of(5), |call, asked, reply| {
        let is_revised = call.prompt.contains("Take a u64");
        match asked {
            // Its first reply changes nothing, and is sent back.
            Asked::Revision if call.prompt.contains("it changes nothing") => {
                let signature = "fn step3(input: u64) -> u32";
                reply["contracts"] = json!([{"id": "step3", "kind": "function", "signature": signature, "description": "Wide."}]);
                reply["removed"] = json!(["ST-005", "step4"]);
            }
            Asked::Specs(_) if is_revised => {
                reply["signatures"][0]["signature"] = "fn step3(input: u64) -> u32".into()
            }
            _ => {}
        }
    });
    plan(&sandbox, &["--yes"]).exits(0);
    let edited = sandbox.read("out/specs/ST-004.md") + "\nMy own note.\n";
    sandbox.write("out/specs/ST-004.md", &edited);
    let untouched = sandbox.read("out/specs/ST-003.md");

    sandbox
        .ganger(&["plan", "--revise", "out", "Take a u64 in step3, and drop step4"])
        .exits(0)
        .prints("ganger build");
    assert_eq!(spec_calls(&sandbox)[5..], ["ST-004"]);
    assert_eq!(written(&sandbox)["subtasks"].as_array().unwrap().len(), 4);
    assert!(sandbox.read("out/specs/ST-004.md").contains("u64"));
    assert_eq!(
        [sandbox.read("out/specs/ST-004.md.yours"), sandbox.read("out/specs/ST-003.md")],
        [edited, untouched]
    );
    sandbox.ganger(&["check", "out"]).exits(0);
    assert!(sandbox.read("out/plan.json.yours").contains("ST-005"));
    sandbox.ganger(&["plan", "--revise", "src", "Anything"]).exits(2).says("no plan.json");
}

#[test]
fn clarification_asks_follow_up_questions_for_three_rounds_at_most() {
    let sandbox = planning(Planner::of(1), |call, asked, reply| {
        if *asked == Asked::Decisions {
            let question = format!("And what of call {}?", call.number);
            reply["questions"] =
                json!([{"question": question, "context": "", "suggested_answer": "Nothing"}]);
        }
    });
    plan(&sandbox, &[]).exits(4);
    for (question, exit) in [("q1", 4), ("q2", 4), ("q3", 0)] {
        sandbox.ganger(&["answer", "last", question, "My own way"]).exits(0);
        sandbox.ganger(&["resume", "last"]).exits(exit);
    }
    let dialogue = written(&sandbox)["clarification"]["clarification_dialogue"].to_string();
    assert_eq!(dialogue.matches("A: My own way").count(), 3, "{dialogue}");
}
