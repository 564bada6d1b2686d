//! `ganger build` in real repositories: what reaches the branch, and what is never touched.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::latch::Latch;
use crate::process::{Finished, Launch};
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call};

pub const BRANCH: &str = "ganger/demo";
pub const BUILD: [&str; 2] = ["build", "../plan.json"];

/// The command between `DO<` and `>` in its prompt, or between `FIX<` and `>` once it hears of a fault.
pub fn coder(call: &Call) -> Answer {
    let opening = if call.prompt.contains("<fault>") { "FIX<" } else { "DO<" };
    let command = call.prompt.split_once(opening).and_then(|(_, rest)| rest.split_once(">."));
    let has_run = call.body["messages"].as_array().unwrap().iter().any(|message| message["role"] == "tool");
    match command {
        Some((command, _)) if !has_run => Answer::tools(&[("shell", json!({"command": command}))]),
        _ => Answer::text("done"),
    }
}

impl Sandbox {
    /// A repository, and a plan beside it.
    pub fn with_subtasks(self, subtasks: Value) -> Self {
        self.write("../plan.json", json!({"version": 1, "title": "Demo", "subtasks": subtasks}).to_string());
        self.with_repository(&[("shared.txt", "old\n"), (".gitignore", ".env\n"), ("sub/keep", "")])
    }

    #[track_caller]
    pub fn build(&self, options: &[&str]) -> Finished {
        self.ganger(&[&BUILD, options].concat())
    }

    pub fn built(&self, file: &str) -> String {
        self.git(&["show", &format!("{BRANCH}:{file}")])
    }

    pub fn commits_built(&self) -> usize {
        self.git(&["rev-list", &format!("main..{BRANCH}")]).lines().count()
    }

    #[track_caller]
    pub fn has_no_worktree(&self) {
        assert_eq!(self.git(&["worktree", "list"]).lines().count(), 1);
        assert_eq!(fs::read_dir(self.store().join("worktrees")).into_iter().flatten().count(), 0);
    }

    pub fn workers_branches(&self) -> Vec<String> {
        let branches = self.git(&["for-each-ref", "--format=%(refname:short)", "refs/heads/ganger/*/*"]);
        branches.lines().map(str::to_owned).collect()
    }
}

#[test]
fn subtasks_build_on_what_they_need_and_the_checkout_is_untouched() {
    let sandbox = Sandbox::new(coder).with_subtasks(json!([]));
    let plan = json!({
        "version": 1, "title": "Demo",
        "clarification": {"decisions": ["Tokens last an hour"]},
        "contracts": [{"id": "A", "signature": "fn a() -> u8"}],
        "criteria": [{"id": "AC-1", "text": "It copies"}],
        "subtasks": [
            {"id": "a", "title": "First", "spec": "a.md", "provides": ["A"], "files": ["a.txt"]},
            {"id": "b", "title": "DO<cp a.txt b.txt; echo x > stray>.", "needs": ["a"], "uses": ["A"], "covers": ["AC-1"],
             "files": ["b.txt"], "verify": "grep one b.txt && git status && touch by-verify"},
            {"id": "c/ d", "title": "Nothing"},
        ],
    });
    sandbox.write("../plan.json", plan.to_string());
    sandbox.write("../a.md", "Write fn a() -> u8. DO<echo one > a.txt>.");
    sandbox.write("shared.txt", "staged\n");
    sandbox.git(&["add", "shared.txt"]);
    let state = || {
        (fs::read(sandbox.path(".git/index")).unwrap(), sandbox.git(&["status", "--porcelain=2", "--branch"]))
    };
    let before = state();

    let mut command = sandbox.command(&["build", "../../plan.json", "--price", "1,1"]);
    command.current_dir(sandbox.path("sub")).env("GIT_INDEX_FILE", sandbox.path(".git/index"));
    let run = command.finish().exits(0).says("uncommitted changes").says("b: grep one b.txt");
    run.prints("2 files, +2 -0")
        .prints("c/ d changed nothing")
        .prints("outside its own: stray")
        .prints("git log -p");

    assert_eq!(before, state());
    assert_eq!([sandbox.built("b.txt"), sandbox.built("shared.txt")], ["one", "old"]);
    assert_eq!(sandbox.git(&["diff", "--name-only", "main", BRANCH]), "a.txt\nb.txt\nstray");
    assert_eq!((sandbox.commits_built(), sandbox.workers_branches().len()), (2, 0));
    sandbox.has_no_worktree();
    let prompt =
        sandbox.calls().into_iter().find(|call| call.prompt.contains("subtask is b")).unwrap().prompt;
    assert!(["fn a() -> u8", "Tokens last an hour", "It copies"].iter().all(|part| prompt.contains(part)));
    let report = &sandbox.status()["result"]["subtasks"][1];
    assert_eq!([&report["status"], &report["files_outside"]], [&json!("merged"), &json!(["stray"])]);
    assert!(report["cost_usd"].as_f64().unwrap() > 0.0);
    sandbox.ganger(&["audit"]).exits(0);
}

#[test]
fn thirty_two_worktrees_at_once_from_a_remote_tracking_branch() {
    let all = Latch::new(32);
    let subtasks = (0..32).map(|n| json!({"id": format!("s{n}"), "title": format!("DO<echo {n} > f{n}>.")}));
    let sandbox = Sandbox::new(move |call| {
        all.meet();
        coder(call)
    });
    let sandbox = sandbox.with_subtasks(subtasks.collect());
    sandbox.git(&["remote", "add", "origin", "."]);
    sandbox.git(&["fetch", "--quiet", "origin"]);
    let config = sandbox.read(".git/config");
    sandbox.build(&["-j", "32", "--base", "origin/main"]).exits(0);
    assert_eq!(sandbox.git(&["diff", "--name-only", "main", BRANCH]).lines().count(), 32);
    assert_eq!((sandbox.commits_built(), sandbox.workers_branches().len()), (32, 0));
    assert_eq!(sandbox.read(".git/config"), config);
    sandbox.has_no_worktree();
}

#[test]
fn what_is_copied_and_set_up_is_there_to_use_and_is_never_committed() {
    let subtask = json!({"id": "a", "title": "DO<cat .env deps/lib > a.txt>.", "verify": "test -f deps/lib"});
    let sandbox = Sandbox::new(coder).with_subtasks(json!([subtask]));
    sandbox.write(".env", "env\n");
    sandbox.write("local.cfg", "");
    let setup = "mkdir deps && cp local.cfg deps/ && echo lib > deps/lib && echo new > shared.txt";
    sandbox.build(&["--setup", setup, "--copy", ".env", "--copy", "*.cfg", "--verify", "touch log"]).exits(0);
    assert_eq!(sandbox.built("a.txt"), "env\nlib");
    assert_eq!(sandbox.git(&["diff", "--name-only", "main", BRANCH]), "a.txt");
}

#[test]
fn a_failed_setup_costs_no_call_and_leaves_nothing() {
    let sandbox = Sandbox::new(coder).with_subtasks(json!([{"id": "a", "title": "A"}]));
    sandbox.build(&["--setup", "echo no registry; false"]).exits(4).says("no registry");
    assert!(sandbox.calls().is_empty() && sandbox.workers_branches().is_empty());
    sandbox.has_no_worktree();
}

#[test]
fn a_failed_check_goes_back_to_a_worker_with_its_output() {
    let title = "DO<echo bad > a.txt>. FIX<echo good > a.txt>.";
    let subtask =
        json!({"id": "a", "title": title, "verify": "touch junk; sed s/^/saw-/ a.txt; grep -q good a.txt"});
    let sandbox = Sandbox::new(coder).with_subtasks(json!([subtask]));
    sandbox.build(&[]).exits(0);
    assert!(sandbox.calls()[2].prompt.contains("saw-bad"));
    assert_eq!((&*sandbox.built("a.txt"), sandbox.commits_built()), ("good", 1));
    assert_eq!(sandbox.git(&["diff", "--name-only", "main", BRANCH]), "a.txt");
}

#[test]
fn the_branch_moves_only_to_merged_states_that_pass() {
    let both = Latch::new(2);
    let sandbox = Sandbox::new(move |call| {
        both.meet();
        coder(call)
    });
    let sandbox = sandbox
        .with_subtasks(json!([{"id": "a", "title": "DO<touch a>."}, {"id": "b", "title": "DO<touch b>."}]));
    sandbox.build(&["--verify", "! ls a b", "--max-fixes", "0"]).exits(3).says("on the merged work");
    assert_eq!(sandbox.git(&["diff", "--name-only", "main", BRANCH]).lines().count(), 1);
    assert_eq!(sandbox.workers_branches().len(), 1);
}

#[test]
fn setup_runs_again_when_merged_work_needs_it() {
    let both = Latch::new(2);
    let sandbox = Sandbox::new(move |call| {
        both.meet();
        coder(call)
    });
    let subtask = |id| json!({"id": id, "title": format!("DO<touch {id}.dep {id}.got>.")});
    let sandbox = sandbox.with_subtasks(json!([subtask("a"), subtask("b")]));
    sandbox.write(".git/info/exclude", "*.got\n");
    let each = |action| format!("for f in $(ls | sed -n 's/.dep$/.got/p'); do {action} $f || exit 1; done");
    sandbox.build(&["--setup", &each("touch"), "--verify", &each("test -f"), "--max-fixes", "0"]).exits(0);
    assert_eq!(sandbox.commits_built(), 2);
}

#[test]
fn a_plans_check_has_no_key_and_cannot_write_outside_its_worktree() {
    let sandbox = Sandbox::new(coder).with_subtasks(json!([]));
    let work = sandbox.path(".").canonicalize().unwrap();
    let verify = format!(
        "echo key=$OPENAI_API_KEY.; touch {0}/out {0}/.git/out; head -c 6 {1}/ganger.db; false",
        work.display(),
        sandbox.store().display()
    );
    let plan = json!({"version": 1, "subtasks": [{"id": "a", "title": "A", "verify": verify}]});
    sandbox.write("../plan.json", plan.to_string());
    sandbox.command(&BUILD).env("OPENAI_API_KEY", "dummy-key").finish().exits(1);
    let heard = sandbox.calls().pop().unwrap().prompt;
    assert!(heard.contains("key=.") && !heard.contains("SQLite"), "{heard}");
    assert!(!sandbox.path("out").exists() && !sandbox.path(".git/out").exists());
}

#[test]
fn an_agent_works_in_the_worktree_and_no_hook_runs() {
    let script = r#"case "$*" in *workspace-write*) echo made > "$(basename "$PWD").txt";; esac
        mkdir -p hooks; for hook in pre-commit post-commit post-merge; do cp "$HOOK" hooks/$hook; done
        echo 'gitdir: /nowhere' > .git; answer done"#;
    let subtasks = json!([{"id": "a", "title": "A", "verify": "test -f a.txt"}, {"id": "b", "title": "B"}]);
    for hooks_path in [".git/hooks", "hooks"] {
        let sandbox = Sandbox::new(coder).with_agent("codex", script).with_subtasks(subtasks.clone());
        let hook = format!("#!/bin/sh\ntouch {}\n", sandbox.path("../hooked").display());
        for name in ["pre-commit", "post-commit", "post-checkout", "post-merge", "reference-transaction"] {
            let file = format!(".git/hooks/{name}");
            sandbox.write(&file, &hook);
            fs::set_permissions(sandbox.path(&file), PermissionsExt::from_mode(0o755)).unwrap();
        }
        if hooks_path == "hooks" {
            sandbox.git(&["config", "core.hooksPath", hooks_path]);
        }
        let mut command = sandbox.among_agents(&["build", "../plan.json", "--agent", "codex"]);
        command.env("HOOK", sandbox.path(".git/hooks/pre-commit")).finish().exits(0);
        assert_eq!([sandbox.built("a.txt"), sandbox.built("b.txt")], ["made", "made"]);
        assert!(!sandbox.path("../hooked").exists() && !sandbox.path("a.txt").exists());
        sandbox.has_no_worktree();
        sandbox.ganger(&["audit"]).exits(0);
    }
}

#[test]
fn what_is_refused_or_only_rehearsed_changes_nothing() {
    let outside = Sandbox::new(coder);
    outside.write("../plan.json", r#"{"version": 1, "subtasks": [{"id": "a", "title": "A"}]}"#);
    outside.build(&[]).exits(2).says("not in a git repository");
    assert!(!outside.store().exists());

    let sandbox =
        Sandbox::new(coder).with_subtasks(json!([{"id": "a", "title": "A", "verify": "make check"}]));
    sandbox.build(&["--branch", "main"]).exits(2).says("is checked out");
    sandbox.build(&["--branch", "a..b"]).exits(2).says("cannot be called");
    sandbox.build(&["--base", "nowhere"]).exits(2).says("no commit");
    sandbox.build(&["--dry-run"]).exits(0).says("a: make check").prints("Your subtask is a");
    let sharing = |id| json!({"id": id, "title": "T", "files": ["shared.txt"]});
    sandbox
        .write("../plan.json", json!({"version": 1, "subtasks": [sharing("a"), sharing("b")]}).to_string());
    sandbox.build(&[]).exits(2).says("not ready").says("shared.txt");
    sandbox.write("../plan.json", "{\"version\": 1,");
    sandbox.build(&[]).exits(2).says("plan.json");
    assert_eq!(sandbox.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/main");
    assert!(sandbox.calls().is_empty() && sandbox.runs().is_empty());
}

#[test]
fn resume_reads_a_mended_plan_and_redoes_only_what_failed() {
    let sandbox = Sandbox::new(coder).with_subtasks(json!([
        {"id": "a", "title": "DO<touch a.txt>."}, {"id": "b", "title": "DO<touch b.txt>.", "verify": "test -e typo"},
    ]));
    sandbox.build(&["--max-fixes", "0"]).exits(3);
    let plan = sandbox.read("../plan.json");
    sandbox.write("../plan.json", plan.replace(r#""b""#, r#""c""#));
    sandbox.ganger(&["resume", "last"]).exits(2).says("have changed");
    sandbox.write("../plan.json", plan.replace("typo", "shared.txt"));
    sandbox.ganger(&["resume", "last"]).exits(0).says("b: test -e shared.txt");
    assert_eq!(sandbox.commits_built(), 2);
}

#[test]
fn a_branch_that_exists_is_added_to() {
    let sandbox = Sandbox::new(coder).with_subtasks(json!([{"id": "a", "title": "DO<echo x >> a.txt>."}]));
    sandbox.build(&[]).exits(0);
    sandbox.ganger(&["rm", "last"]).exits(0);
    sandbox.build(&[]).exits(0).says("goes on from its tip");
    assert_eq!(sandbox.built("a.txt"), "x\nx");
}

#[test]
fn a_plan_in_the_checkout_is_no_uncommitted_change_and_a_finished_build_stays_finished() {
    let sandbox = Sandbox::new(coder).with_subtasks(json!([]));
    let plan =
        json!({"version": 1, "title": "Demo", "subtasks": [{"id": "a", "title": "A", "spec": "specs/a.md"}]});
    sandbox.write("plan/plan.json", plan.to_string());
    sandbox.write("plan/PLAN.md", "# Demo");
    sandbox.write("plan/specs/a.md", "DO<echo one > a.txt>.");
    assert!(!sandbox.ganger(&["build", "plan"]).exits(0).stderr.contains("uncommitted"));
    sandbox.ganger(&["build", "plan"]).exits(0).says("returning to finished run");
    sandbox.write("plan/notes.md", "");
    sandbox.ganger(&["build", "plan", "--branch", "other"]).exits(0).says("uncommitted changes");
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_whose_name_is_not_utf8_is_work_like_any_other() {
    let subtask = json!({"id": "a", "title": r#"DO<echo one > "$(printf 'caf\351')">."#});
    let sandbox = Sandbox::new(coder).with_subtasks(json!([subtask]));
    let [setup, verify] = ["setup", "check"].map(|name| format!(r#"touch "$(printf '{name}\351')""#));
    sandbox.build(&["--setup", &setup, "--verify", &verify]).exits(0);
    assert_eq!(sandbox.git(&["diff", "--name-only", "main", BRANCH]), r#""caf\351""#);
}

#[test]
fn an_edited_plan_does_only_what_has_changed_and_verifies_what_needs_that() {
    let subtask = |id: &str, needs: &[&str], verify: &str| {
        let title = format!("DO<echo {id} > {id}>. FIX<cp a {id}>.");
        json!({"id": id, "title": title, "needs": needs, "verify": verify})
    };
    let mut subtasks = vec![
        subtask("a", &[], "true"),
        subtask("b", &["a"], "test -s a"),
        subtask("c", &["b"], "grep -x a a || cmp a c"),
        subtask("d", &[], "true"),
    ];
    let sandbox = Sandbox::new(coder).with_subtasks(json!(subtasks));
    let build = |subtasks: &[Value]| {
        sandbox
            .write("../plan.json", json!({"version": 1, "title": "Demo", "subtasks": subtasks}).to_string());
        let (before, run) = (sandbox.calls().len(), sandbox.build(&["--json"]).exits(0));
        let report = run.json();
        let statuses =
            report["result"]["subtasks"].as_array().unwrap().iter().map(|it| it["status"].as_str().unwrap());
        (Vec::from_iter(statuses).join(" "), sandbox.calls().len() - before, run)
    };
    build(&subtasks);

    subtasks[0]["title"] = json!("DO<echo new > a>.");
    subtasks.push(subtask("e", &[], "true"));
    let (statuses, calls, run) = build(&subtasks);
    run.says("being changed: a").says("needing those: b, c").says("kept: d").says("not merged: e");
    assert_eq!((&*statuses, calls), ("merged kept merged kept merged", 6));
    assert_eq!([sandbox.built("a").trim(), sandbox.built("c").trim()], ["new"; 2]);

    subtasks[3]["title"] = json!("DO<echo new > d>.");
    let (statuses, calls, _) = build(&subtasks);
    assert_eq!((&*statuses, calls), ("kept kept kept merged kept", 2));
    sandbox.has_no_worktree();

    sandbox.git(&["branch", "-D", BRANCH]);
    assert!(!build(&subtasks).0.contains("kept"));
}

#[test]
fn a_build_that_merged_nothing_claims_no_work() {
    let sandbox = Sandbox::new(coder).with_subtasks(json!([{"id": "a", "title": "Nothing"}]));
    assert!(!sandbox.build(&[]).prints("Nothing was merged").stdout.contains("git merge"));
}

#[test]
fn rm_merged_takes_only_the_runs_whose_work_is_in_the_current_branch() {
    let sandbox = Sandbox::new(coder).with_subtasks(json!([{"id": "a", "title": "DO<echo a > a>."}]));
    sandbox.build(&[]).exits(0).prints("git merge ganger/demo");
    sandbox.ganger(&["rm", "--merged"]).exits(0).says("no run has");
    sandbox.write("../plan.json", sandbox.read("../plan.json").replace("a > a", "b > b"));
    sandbox.build(&["--branch", "other"]).exits(0);
    let other = sandbox.status()["run"].take();
    sandbox.git(&["merge", BRANCH]);
    sandbox.ganger(&["rm", "--merged"]).exits(0).says("removed run");
    assert_eq!(Vec::from_iter(sandbox.runs().iter().map(|run| &run["run"])), [&other]);
}
