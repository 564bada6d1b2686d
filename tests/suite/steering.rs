//! `tell`, `cancel --task`, `reassign` and `attach`, while a run is at work and after it has ended.

use serde_json::json;

use crate::build::{BRANCH, BUILD, coder};
use crate::latch::Latch;
use crate::process::{Finished, Launch, wait_until};
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

/// Writes its task's file, and then waits if the task is to, until it has a message or another's work to go on from.
const AGENT: &str = r#"
root="$GANGER_HOME/.." task=$(basename "$PWD")
echo "$(basename "$0") $*" >> "$root/$task.calls"
printf %s "$prompt" > "$root/$task.prompt"
begin
case "$prompt" in
  *"<message>"*) echo told >> "$task.txt" ;;
  *"Another worker has begun"*) echo "finished by $(basename "$0")" >> "$task.txt" ;;
  *Linger*) echo begun > "$task.txt"; touch "$root/$task.begun"; sleep 120 ;;
  *) echo done > "$task.txt" ;;
esac
say "I did $task"; end
"#;

impl Sandbox {
    /// `codex`, and `other`, which speaks as Codex does.
    pub fn with_lingering_agents(self) -> Self {
        self.write_user_config("[agents.other]\ncommand = ['other']\nformat = 'codex'");
        self.with_agent("codex", AGENT).with_agent("other", AGENT)
    }

    #[track_caller]
    pub fn steer(&self, args: &[&str]) -> Finished {
        self.among_agents(args).finish()
    }

    pub fn statuses(&self) -> Vec<String> {
        let subtasks = self.status()["result"]["subtasks"].as_array().unwrap().clone();
        subtasks.iter().map(|subtask| subtask["status"].as_str().unwrap().to_owned()).collect()
    }
}

fn no_model() -> Sandbox {
    Sandbox::new(|_| panic!("no model is asked")).with_lingering_agents()
}

#[test]
fn one_worker_is_told_one_cancelled_and_one_reassigned_while_another_finishes() {
    let sandbox = no_model().with_subtasks(json!([
        {"id": "a", "title": "Linger"}, {"id": "b", "title": "Linger"}, {"id": "c", "title": "Linger"},
        {"id": "d", "title": "Do it"}, {"id": "e", "title": "Do it", "needs": ["b"]},
    ]));
    let build = sandbox.among_agents(&[&BUILD[..], &["--agent", "codex"]].concat()).start();
    ["a", "b", "c"].iter().for_each(|task| sandbox.wait_for(&format!("../{task}.begun")));
    wait_until("a's conversation is on record", || sandbox.steer(&["attach", "last", "a"]).code == Some(0));
    let attach = sandbox.steer(&["attach", "last", "a"]).says("still at work");
    attach.prints("/a && codex resume thread-1");

    sandbox.steer(&["cancel", "last", "--task", "b"]).exits(0).says("b is cancelled");
    sandbox.steer(&["reassign", "last", "c", "--agent", "other"]).exits(0).says("c goes to other");
    sandbox.steer(&["tell", "last", "a", "Add a line"]).exits(0).says("a has your message");
    build.wait().exits(3);

    assert_eq!(sandbox.statuses(), ["merged", "cancelled", "merged", "merged", "skipped"]);
    assert_eq!([sandbox.built("a.txt"), sandbox.built("c.txt")], ["begun\ntold", "begun\nfinished by other"]);
    assert!(sandbox.read("../a.calls").lines().nth(1).unwrap().contains("resume thread-1"));
    assert!(sandbox.read("../c.prompt").contains("It changed: c.txt"));
    sandbox.ganger(&["trace"]).exits(0).prints("Add a line");

    // What b had written is still there for whoever goes on.
    sandbox.steer(&["reassign", "last", "b", "--agent", "other"]).exits(0).prints("git merge");
    assert_eq!([sandbox.built("b.txt"), sandbox.built("e.txt")], ["begun\nfinished by other", "done"]);
    assert_eq!(sandbox.read("../d.calls").lines().count(), 1);
    sandbox.has_no_worktree();
    sandbox.ganger(&["audit"]).exits(0);
}

#[test]
fn a_follow_up_adds_a_commit_and_what_needs_it_is_only_verified_again() {
    let sandbox = no_model().with_subtasks(json!([
        {"id": "a", "title": "Do it", "files": ["a.txt"]},
        {"id": "b", "title": "Do it", "needs": ["a"], "verify": "test -s a.txt"},
    ]));
    sandbox.steer(&[&BUILD[..], &["--agent", "codex"]].concat()).exits(0);
    sandbox.steer(&["tell", "last", "a", "Add a line"]).exits(0).prints("+2 -0");
    sandbox.steer(&["tell", "last", "a", "And another"]).exits(0).prints("+3 -0");

    assert_eq!((sandbox.built("a.txt").as_str(), sandbox.commits_built()), ("done\ntold\ntold", 4));
    assert_eq!(sandbox.read("../b.calls").lines().count(), 1);
    assert_eq!(sandbox.statuses(), ["merged", "merged"]);
    let checks = sandbox.query("SELECT task FROM agent_events WHERE tool_name LIKE '%verify'");
    assert_eq!(checks, ["b"; 3]);
    sandbox.steer(&["attach", "last", "a"]).exits(0).says("its worktree is gone");
    sandbox.has_no_worktree();
}

#[test]
fn a_model_hears_a_message_before_its_next_tool_runs_and_no_paid_reply_is_lost() {
    let told = Latch::new(1);
    let is_told = told.clone();
    let sandbox = Sandbox::new(move |call| match call.number {
        0 => {
            is_told.wait();
            Answer::tools(&[("write_file", json!({"path": "wrong.txt", "content": "x"}))])
        }
        _ => Answer::text(format!("answer {}", call.number)),
    });
    let run = sandbox.command(&["run", "Write it", "--single", "--allow", "write"]).start();
    sandbox.provider.wait_for_calls(1);
    sandbox.ganger(&["tell", "last", "answer", "Write nothing"]).exits(0);
    wait_until("it is heard", || {
        sandbox.query("SELECT command FROM commands WHERE handled_at IS NULL").is_empty()
    });
    told.arrive();
    run.wait().exits(0).prints("answer 1");
    assert!(!sandbox.path("wrong.txt").exists());

    sandbox.ganger(&["tell", "last", "answer", "Say it again"]).exits(0).prints("answer 2");
    let prompt = &sandbox.calls()[2].prompt;
    let places = ["Write it", "wrong.txt", "Write nothing", "answer 1", "Say it again"]
        .map(|part| prompt.find(part).unwrap());
    assert!(places.is_sorted(), "{prompt}");
    assert_eq!(sandbox.status()["usage"]["calls"], 3);
}

const JOB: &str = "[[task]]\nid = 'a'\nprompt = 'First'\n[[task]]\nid = 'b'\nprompt = 'Second'\n\
    [[task]]\nid = 'c'\nneeds = ['a']\nprompt = 'Use it'\n[[task]]\nid = 'd'\ncommand = 'true'";

#[test]
fn what_rests_on_a_follow_up_is_done_again_and_other_failures_stand() {
    let sandbox = Sandbox::new(|call| match call.prompt.contains("Second") && call.model == "stand-in" {
        true => Answer::error(400, "content policy: no"),
        false => Answer::text(format!("answer-{}", call.number)),
    });
    let sandbox = sandbox.with_job(JOB);
    sandbox.job(&["-j", "1"]).exits(3);
    sandbox.ganger(&["tell", "last", "a", "Be brief"]).exits(3);
    let calls = sandbox.calls();
    assert!(calls.len() == 5 && calls[4].prompt.contains("answer-3"), "{calls:?}");

    sandbox.ganger(&["reassign", "last", "b", "-m", "openai:other"]).exits(0);
    assert_eq!(Vec::from_iter(sandbox.calls()[5..].iter().map(|call| &call.model)), ["other"]);
}

#[test]
fn a_stopped_run_keeps_what_it_is_told_until_it_is_resumed() {
    let sandbox =
        Sandbox::new(|call| if call.number == 0 { Answer::hang() } else { Answer::text("ok") }).with_job(JOB);
    let run = sandbox.job_command(&["-j", "1"]).start();
    sandbox.provider.wait_for_calls(1);
    run.kill();
    sandbox.ganger(&["tell", "last", "a", "Be brief"]).exits(0).says("ganger resume");
    sandbox.ganger(&["reassign", "last", "b", "-m", "openai:other"]).exits(0);
    assert_eq!(sandbox.calls().len(), 1);
    sandbox.job(&["-j", "1"]).exits(0);
    let calls = sandbox.calls();
    assert!(calls[1].prompt.contains("Be brief"));
    assert!(calls.iter().all(|call| (call.model == "other") == call.prompt.contains("Second")));
}

#[test]
fn what_cannot_be_steered_is_refused_and_changes_nothing() {
    let sandbox = Sandbox::new(|_| Answer::text("ok")).with_job(JOB).with_rows(1);
    sandbox.job(&[]).exits(0);
    for (args, words) in [
        (&["tell", "last", "z", "Hi"][..], "no task `z`"),
        (&["tell", "last", "a", " "], "empty message"),
        (&["tell", "last", "d", "Hi"], "not done by a model"),
        (&["reassign", "last", "a", "-m", "openai:other"], "has succeeded"),
        (&["reassign", "last", "a", "--agent", "codx"], "codex"),
        (&["cancel", "last", "--task", "a"], "not under way"),
        (&["attach", "last", "a"], "no agent CLI"),
    ] {
        sandbox.ganger(args).exits(2).says(words).says("hint");
    }
    assert_eq!(sandbox.status()["status"], "succeeded");
    sandbox.map(&[]).exits(0);
    let row = sandbox.tasks()[0]["task"].as_str().unwrap().to_owned();
    sandbox.ganger(&["tell", "last", &row, "Hi"]).exits(2).says("ganger correct");
}

#[test]
fn a_model_that_takes_over_from_an_agent_has_the_sandbox() {
    let sandbox = Sandbox::new(coder).with_lingering_agents();
    let outside = sandbox.path("../escaped").display().to_string();
    let sandbox = sandbox
        .with_subtasks(json!([{"id": "a", "title": format!("Linger DO<touch {outside}; echo b > b.txt>.")}]));
    let build = sandbox.among_agents(&[&BUILD[..], &["--agent", "codex"]].concat()).start();
    sandbox.wait_for("../a.begun");
    sandbox.steer(&["reassign", "last", "a", "-m", "openai:stand-in"]).exits(0);
    build.wait().exits(0);
    assert_eq!(sandbox.git(&["diff", "--name-only", "main", BRANCH]), "a.txt\nb.txt");
    assert!(!sandbox.path("../escaped").exists());
}

#[test]
fn the_fallback_works_until_a_limit_is_reset_and_a_partly_known_cost_is_at_least_that() {
    let limited = r#"[ -e "$GANGER_HOME/../limited" ] || { touch "$GANGER_HOME/../limited"
        fail "Claude AI usage limit reached|$(( $(date +%s) + 4 ))"; exit 1; }
        answer mine"#;
    let sandbox = Sandbox::new(|_| panic!("no model is asked"))
        .with_agent("codex", limited)
        .with_agent("slow", "sleep 4; echo stand-in");
    sandbox.write_user_config("[agents.slow]\ncommand = ['slow']\nformat = 'text'");
    let sandbox = sandbox.with_job(
        "[[task]]\nid = 'a'\nprompt = 'First'\n[[task]]\nid = 'b'\nneeds = ['a']\nprompt = 'Second'",
    );
    let run = [
        "run",
        "-f",
        "job.toml",
        "--agent",
        "codex",
        "-m",
        "gpt-5.5",
        "--fallback-agent",
        "slow",
        "--patience",
        "1s",
    ];
    sandbox.steer(&run).exits(0).says("has been reset").says("at least $");
    assert_eq!(
        Vec::from_iter(sandbox.tasks().iter().map(|task| task["result"].clone())),
        ["stand-in", "mine"]
    );
}

#[tokio::test]
async fn a_program_tells_and_cancels_tasks_while_its_job_is_at_work() {
    let sandbox = Sandbox::new(|call| match call.prompt.contains("<message>") {
        true => Answer::text("heard"),
        false => Answer::text("first").after(std::time::Duration::from_millis(50)),
    });
    let model = ganger::ModelSettings::named("openai:stand-in").base_url(&sandbox.base_url());
    let gang = ganger::Gang::builder().model(model).build().await.unwrap();
    let sandbox =
        sandbox.with_job("[[task]]\nid = 'a'\nprompt = 'First'\n[[task]]\nid = 'b'\nprompt = 'Second'");
    let job = gang.start(ganger::Spec::job_file(sandbox.path("job.toml"))).await.unwrap();
    job.cancel_task("b").await.unwrap();
    let (executed, told) = tokio::join!(job.execute(), job.tell("a", "Be brief"));
    executed.and(told).unwrap();
    job.execute().await.unwrap();
    let tasks = job.tasks().await.unwrap();
    assert_eq!(tasks[0].output, Some("heard".into()));
    assert_eq!(job.failures().await.unwrap()[0].error, "cancelled by the user");
    assert!(job.attach_command("a").await.unwrap_err().to_string().contains("no agent CLI"));
}
