//! Builds whose tasks are told, cancelled and reassigned at random times, between kills of their owner.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use crate::build::BUILD;
use crate::process::{Launch, wait_until};
use crate::sandbox::Sandbox;

const TASKS: [&str; 4] = ["a", "b", "c", "d"];
const STEPS_IN_BUILD: usize = 12;

/// Makes its file hold every message that it has been given.
const AGENT: &str = r#"
task=$(basename "$PWD"); begin; sleep 0.3
{ echo "$task"; printf %s "$prompt" | grep -o 'note-[0-9]*' | sort -u; } > "$task.txt"
sleep 0.3; say done; end
"#;

#[test]
#[ignore = "takes minutes"]
fn steering_and_kills_lose_no_message_and_no_work() {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (steps, seed): (usize, usize) = (setting("SOAK_KILLS", 200), setting("SOAK_SEED", 1));
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(seed as u64), [0; 4]);
    for _ in 0..steps.div_ceil(STEPS_IN_BUILD) {
        see_through(&mut random, &mut accepted);
    }
    let [told, cancelled, reassigned, killed] = accepted;
    println!(
        "Steering, seed {seed}: {told} told, {cancelled} cancelled, {reassigned} reassigned, {killed} kills"
    );
    assert!(told > 0);
}

fn see_through(random: &mut fastrand::Rng, accepted: &mut [usize; 4]) {
    let sandbox =
        Sandbox::new(|_| panic!("no model is asked")).with_agent("codex", AGENT).with_agent("other", AGENT);
    sandbox.write_user_config("[agents.other]\ncommand = ['other']\nformat = 'codex'");
    let sandbox = sandbox.with_subtasks(json!([
        {"id": "a", "title": "A"}, {"id": "b", "title": "B"},
        {"id": "c", "title": "C", "needs": ["a"], "verify": "test -s a.txt -a -s c.txt"},
        {"id": "d", "title": "D", "needs": ["b", "c"]},
    ]));
    let start =
        || sandbox.among_agents(&[&BUILD[..], &["--agent", "codex", "--verify", "true"]].concat()).start();
    let mut owner = start();
    wait_until("the run is stored", || !sandbox.runs().is_empty());
    let mut expected = TASKS.map(|task| vec![task.to_owned()]);
    for step in 0..STEPS_IN_BUILD {
        sleep(Duration::from_millis(random.u64(..500)));
        let (position, note, action) =
            (random.usize(..TASKS.len()), format!("note-{step:02}"), random.usize(..4));
        let task = TASKS[position];
        let args = match action {
            0 => vec!["tell", "last", task, &note, "--detach"],
            1 => vec!["cancel", "last", "--task", task],
            2 => vec!["reassign", "last", task, "--agent", ["codex", "other"][step % 2], "--detach"],
            _ => {
                owner.kill_at(std::time::Instant::now());
                owner = start();
                accepted[action] += 1;
                continue;
            }
        };
        // It is refused if the task is in no state for it.
        let steered = sandbox.steer(&args);
        if steered.code == Some(0) {
            accepted[action] += 1;
            expected[position].extend((action == 0).then(|| note.clone()));
        } else {
            steered.exits(2);
        }
    }
    owner.wait();
    sandbox.steer(&["wait", "last"]);
    sandbox.steer(&["resume", "last"]).exits(0);
    assert_eq!(sandbox.runs().len(), 1);
    assert_eq!(
        TASKS.map(|task| sandbox.built(&format!("{task}.txt"))),
        expected.map(|lines| lines.join("\n"))
    );
    assert_eq!(
        (sandbox.workers_branches(), sandbox.git(&["status", "--porcelain"])),
        (vec![], String::new())
    );
    sandbox.git(&["fsck"]);
    sandbox.has_no_worktree();
}
