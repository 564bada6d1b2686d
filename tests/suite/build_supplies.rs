//! What a build takes for a worker's work, and what it does not.

use serde_json::json;

use crate::build::coder;
use crate::process::Launch;
use crate::sandbox::Sandbox;

fn doing(command: &str) -> Sandbox {
    Sandbox::new(coder).with_subtasks(json!([{"id": "a", "title": format!("DO<{command}>.")}]))
}

#[test]
fn a_file_of_the_setup_that_the_worker_changes_is_its_work() {
    let sandbox = doing("echo jwt | tee -a deps.lock");
    sandbox.build(&["--setup", "touch deps.lock other.lock"]).exits(0);
    assert_eq!(sandbox.git(&["diff", "--name-only", "main", "ganger/demo"]), "deps.lock");
}

#[test]
fn a_copy_is_not_merged_even_if_an_agent_commits_it() {
    let script = "echo new > a.txt; git add -A; git -c user.name=a -c user.email=a@example.com commit -qm all; echo done";
    let sandbox = doing("").with_agent("careless", script);
    sandbox.write_user_config("agents.careless.command = ['careless']");
    sandbox.write("secret", "key");
    sandbox
        .among_agents(&["build", "../plan.json", "--agent", "careless", "--copy", "secret"])
        .finish()
        .exits(0);
    assert_eq!(sandbox.git(&["diff", "--name-only", "main", "ganger/demo"]), "a.txt");
}

#[test]
fn the_merged_state_cannot_pass_by_a_file_that_will_not_be_merged() {
    let sandbox = doing("touch .env a.txt");
    sandbox.build(&["--verify", "test -e .env", "--max-fixes", "0"]).exits(1);
    assert_eq!(sandbox.commits_built(), 0);
}

#[test]
fn a_conflict_with_no_markers_is_not_resolved_by_doing_nothing() {
    let both_have_begun = crate::latch::Latch::new(2);
    let sandbox = Sandbox::new(move |call| {
        both_have_begun.meet();
        coder(call)
    });
    let sandbox = sandbox.with_subtasks(json!([
        {"id": "a", "title": "DO<rm shared.txt>."}, {"id": "b", "title": "DO<echo more | tee -a shared.txt>."},
    ]));
    sandbox.build(&[]).exits(3).prints("in shared.txt");
    assert_eq!(sandbox.commits_built(), 1);
}

#[test]
fn the_same_command_merges_nothing_twice_while_its_branch_exists() {
    let sandbox = doing("echo more | tee -a shared.txt");
    for _ in 0..2 {
        sandbox.build(&[]).exits(0);
        assert_eq!((sandbox.commits_built(), sandbox.calls().len()), (1, 2));
    }
    sandbox.git(&["branch", "--delete", "--force", "ganger/demo"]);
    sandbox.build(&[]).exits(0);
    assert_eq!((sandbox.commits_built(), sandbox.runs().len()), (1, 2));
}
