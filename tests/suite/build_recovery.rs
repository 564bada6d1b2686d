//! Builds that meet conflicts, failures and kills. No work is lost, redone or merged twice.

use std::fs;

use serde_json::json;

use crate::build::{BRANCH, BUILD, coder};
use crate::latch::Latch;
use crate::process::{Launch, is_alive, wait_until};
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

/// Two subtasks that start together and change one line.
fn rivals(fix: &str) -> Sandbox {
    let both = Latch::new(2);
    let subtask = |id| json!({"id": id, "title": format!("DO<echo {id} > shared.txt>. {fix}")});
    let sandbox = Sandbox::new(move |call| {
        both.meet();
        coder(call)
    });
    sandbox.with_subtasks(json!([subtask("ST-1"), subtask("ST-2")]))
}

/// A command that says who it is and then waits, unless it has run before.
const STALLING_ONCE: &str =
    "test -e ~/pid || { touch junk; echo $$ > ~/pid.new; mv ~/pid.new ~/pid; exec sleep 600; }";

fn stalling_after_work() -> String {
    format!("test ! -e a.txt || {STALLING_ONCE}")
}

/// Waits until that command does, and returns its process id.
fn wait_for_stall(sandbox: &Sandbox) -> String {
    let pid = || {
        let run = fs::read_dir(sandbox.store().join("worktrees")).ok()?.next()?.ok()?;
        fs::read_to_string(run.path().join("a.home/pid")).ok()
    };
    wait_until("the command stalls", || pid().is_some());
    pid().unwrap()
}

fn one_subtask() -> Sandbox {
    Sandbox::new(coder).with_subtasks(json!([{"id": "a", "title": "DO<echo x >> a.txt>."}]))
}

#[test]
fn a_conflict_goes_to_a_worker() {
    let sandbox = rivals("FIX<grep ^ST shared.txt | sort > $TMPDIR/both; cp $TMPDIR/both shared.txt>.");
    sandbox.build(&[]).exits(0);
    assert_eq!((&*sandbox.built("shared.txt"), sandbox.commits_built()), ("ST-1\nST-2", 2));
    sandbox.has_no_worktree();
}

#[test]
fn a_conflict_that_stays_is_reported_and_never_lands() {
    let sandbox = rivals("");
    let run = sandbox.build(&["--json"]).exits(3).json();
    let (error, kept) = (run["failures"][0]["error"].as_str().unwrap(), &sandbox.workers_branches()[0]);
    assert!(
        ["ST-1", "ST-2"].iter().all(|id| error.split("shared.txt").next().unwrap().contains(id)),
        "{error}"
    );
    assert!(error.contains("shared.txt") && error.contains(kept), "{error}");
    let mut sides = [sandbox.built("shared.txt"), sandbox.git(&["show", &format!("{kept}:shared.txt")])];
    sides.sort();
    assert_eq!(sides, ["ST-1", "ST-2"]);
    assert_eq!(sandbox.calls().iter().filter(|call| call.prompt.contains("<fault>")).count(), 2);

    let worktree = sandbox.store().join("worktrees").join(kept.strip_prefix("ganger/").unwrap());
    fs::write(worktree.join("shared.txt"), "by hand\n").unwrap();
    sandbox.ganger(&["resume", "last"]).exits(0);
    assert_eq!(sandbox.built("shared.txt"), "by hand");
}

#[test]
fn a_failed_subtask_skips_its_dependents_and_resumes_from_its_work() {
    let first =
        json!({"id": "a", "title": "DO<echo x >> a.txt>. FIX<echo y >> a.txt>.", "verify": "grep y a.txt"});
    let sandbox = Sandbox::new(coder)
        .with_subtasks(json!([first, {"id": "b", "title": "DO<touch b>.", "needs": ["a"]}]));
    sandbox.build(&["--max-fixes", "0"]).exits(1).prints("skipped").prints("kept on the branch");
    assert_eq!(sandbox.commits_built(), 0);
    sandbox.ganger(&["resume", "last"]).exits(0);
    assert_eq!((&*sandbox.built("a.txt"), sandbox.commits_built()), ("x\ny", 2));
    sandbox.ganger(&["audit"]).exits(0);
}

#[test]
fn killed_between_commit_and_merge_it_has_run_once_and_is_merged_once() {
    for agent in [&[][..], &["--agent", "codex"]] {
        let sandbox = one_subtask().with_agent("codex", "echo x >> a.txt; answer done");
        let verify = stalling_after_work();
        let args = [&BUILD[..], &["--verify", &verify], agent].concat();
        let process = sandbox.among_agents(&args).start();
        wait_for_stall(&sandbox);
        process.kill();
        let calls = sandbox.calls().len();
        for lock in [".git/worktrees/a/index.lock", ".git/refs/heads/ganger/demo.lock"] {
            sandbox.write(lock, "");
        }
        sandbox.among_agents(&args).finish().exits(0).says("continuing");
        assert_eq!(
            (&*sandbox.built("a.txt"), sandbox.commits_built(), sandbox.calls().len()),
            ("x", 1, calls)
        );
        assert_eq!(sandbox.git(&["diff", "--name-only", "main", BRANCH]), "a.txt");
        sandbox.has_no_worktree();
        sandbox.ganger(&["audit"]).exits(0);
    }
}

#[test]
fn work_that_was_merged_before_the_journal_heard_is_not_done_again() {
    let sandbox = one_subtask();
    let process = sandbox.command(&[&BUILD[..], &["--verify", &stalling_after_work()]].concat()).start();
    wait_for_stall(&sandbox);
    process.kill();
    // What ganger would have done next.
    let own = &sandbox.workers_branches()[0];
    let trailer = own.replace("ganger/", "Ganger-Task: ");
    let commit =
        sandbox.git(&["commit-tree", &format!("{own}^{{tree}}"), "-p", "main", "-m", "a", "-m", &trailer]);
    sandbox.git(&["branch", "--force", BRANCH, &commit]);
    let run = sandbox.ganger(&["resume", "last", "-m", "openai:other", "--json"]).exits(0).json();
    assert_eq!(run["result"]["subtasks"][0]["commit"], commit);
    assert_eq!((sandbox.commits_built(), sandbox.calls().len()), (1, 2));
    sandbox.has_no_worktree();
}

#[test]
fn stopping_ends_setup_and_verify() {
    for (option, cancels) in [("--setup", false), ("--verify", true)] {
        let sandbox = one_subtask();
        let command = format!("test -n \"$RESUMED\" || {STALLING_ONCE}");
        let process =
            sandbox.command(&[&BUILD[..], &[option, &command, "--pass-env", "RESUMED"]].concat()).start();
        let pid = wait_for_stall(&sandbox);
        if cancels {
            sandbox.ganger(&["cancel"]).exits(0);
        } else {
            process.signal("INT");
        }
        process.wait().exits(130);
        assert!(!is_alive(&pid));
        sandbox.command(&["resume", "last"]).env("RESUMED", "1").finish().exits(0);
        assert_eq!(sandbox.git(&["diff", "--name-only", "main", BRANCH]), "a.txt");
    }
}

#[test]
fn ctrl_c_ends_a_plans_own_check() {
    let sandbox = Sandbox::new(coder)
        .with_subtasks(json!([{"id": "a", "title": "A", "verify": "touch began; sleep 600"}]));
    let process = sandbox.command(&BUILD).start();
    sandbox.provider.wait_for_calls(1);
    let run = sandbox.status()["run"].as_str().unwrap().to_owned();
    wait_until("the check begins", || sandbox.store().join(format!("worktrees/{run}/a/began")).exists());
    process.signal("INT");
    process.wait().exits(130);
}

#[test]
fn a_branch_that_is_checked_out_meanwhile_is_not_moved() {
    let sandbox = one_subtask();
    let verify = format!("git -C {} switch --quiet {BRANCH}", sandbox.path(".").display());
    sandbox.build(&["--verify", &verify, "--no-sandbox"]).exits(1).says("is checked out");
    assert_eq!((sandbox.commits_built(), sandbox.workers_branches().len()), (0, 1));
}

#[test]
fn rm_keeps_work_that_was_never_committed() {
    let sandbox = Sandbox::new(|call| if call.number == 0 { coder(call) } else { Answer::hang() });
    let sandbox = sandbox.with_subtasks(json!([{"id": "a", "title": "DO<echo half > a.txt>."}]));
    let process = sandbox.command(&BUILD).start();
    sandbox.provider.wait_for_calls(2);
    process.kill();
    let kept = &sandbox.workers_branches()[0];
    sandbox.ganger(&["rm", "last"]).exits(0).says(kept);
    assert_eq!((&*sandbox.git(&["show", &format!("{kept}:a.txt")]), sandbox.commits_built()), ("half", 0));
    sandbox.has_no_worktree();
}
