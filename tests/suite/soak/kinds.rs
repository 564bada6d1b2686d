//! The jobs that are killed, the model that does them, and what each must come to.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::Duration;

use serde_json::{Value, json};

use crate::build::{BRANCH, BUILD};
use crate::jobs::{REDUCE, REQUEST, is_split, item, marks, plan};
use crate::process::Finished;
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call};

pub const WORKERS: usize = 3;
/// Every reply is this long and its tokens are dear, so that a bill comes close to its budget.
pub const MAX_TOKENS: u64 = 200;
/// In millionths of a dollar, for a token out.
pub const PRICE: u64 = 1000;
pub const CALL_COST: u64 = MAX_TOKENS * PRICE;

const ROWS: usize = 10;
const NEEDS: &[&[usize]] = &[&[], &[], &[], &[0, 1], &[2], &[3, 4]];
const SUBTASKS: usize = 3;
const JOB: &str = r#"
[[task]]
id = "list"
command = 'echo "$LIFE $GANGER_TASK" >> started; seq 0 3'

[[task]]
id = "step"
needs = ["list"]
for_each = "results.list"
command = '''
echo "$LIFE $GANGER_TASK" >> started
sleep 120 >/dev/null 2>&1 &
setsid sleep 120 >/dev/null 2>&1 &
sleep 0.05
echo "item-$GANGER_ITEM."
'''

[[task]]
id = "label"
needs = ["step"]
for_each = "results.step"
prompt = "Label {{item}}"

[merge]
needs = ["label"]
prompt = "Sum it all up"
"#;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Map,
    Run,
    JobFile,
    Build,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Map, Self::Run, Self::JobFile, Self::Build];

    pub fn sandbox(self) -> Sandbox {
        let sandbox = Sandbox::new(move |call| {
            let delay = fastrand::Rng::with_seed(call.number as u64).u64(..20);
            self.answer(call).after(Duration::from_millis(delay))
        });
        match self {
            Self::Map => {
                // Wide rows make the import and the export long enough to be hit.
                let rows = (0..ROWS).map(|n| format!("item-{n}.,{}\n", "x".repeat(50_000)));
                sandbox.write("rows.csv", "text,bulk\n".to_owned() + &String::from_iter(rows));
                sandbox
            }
            Self::Run => sandbox,
            Self::JobFile => sandbox.with_job(JOB),
            Self::Build => sandbox.with_subtasks(json!([
                {"id": "s0", "title": "Write item-0.", "verify": "test -s f0"},
                {"id": "s1", "title": "Write item-1."},
                {"id": "s2", "title": "Write item-2.", "needs": ["s0", "s1"], "verify": "cat f0 f1 f2"},
            ])),
        }
    }

    pub fn args(self) -> &'static [&'static str] {
        match self {
            Self::Map => &["map", "Label {{text}}", "rows.csv", "-o", "out.jsonl", "--reduce", REDUCE],
            Self::Run => &["run", REQUEST],
            Self::JobFile => &["run", "-f", "job.toml"],
            Self::Build => &BUILD,
        }
    }

    /// The first budget and each rise, in millionths of a dollar. It pays for only part of the job.
    pub fn allowance(self) -> u64 {
        CALL_COST / 2 + CALL_COST * if self == Self::Map { 7 } else { 4 }
    }

    /// Each reply carries its call's number, so that the store shows which were recorded.
    fn answer(self, call: &Call) -> Answer {
        let (stamp, bytes) = (format!("reply-{}.", call.number), 4 * MAX_TOKENS as usize);
        let text = match item(call) {
            _ if is_split(call) => plan(NEEDS).to_string().replacen("Do ", &format!("{stamp} Do "), 1),
            // A worker that is told that its command's outcome is unknown runs it again.
            Some(n) if self == Self::Build && !last_message(call).contains("written") => {
                let command = format!("echo {n} > f{n}; echo writ''ten # {stamp}");
                let length = json!([["shell", {"command": command}]]).to_string().len();
                return Answer::tools(&[(
                    "shell",
                    json!({"command": command + &" ".repeat(bytes - length)}),
                )]);
            }
            Some(n) => format!("result-{n}. {stamp}"),
            None => format!("merged {:?} {stamp}", marks(&call.prompt, "result")),
        };
        Answer::text(format!("{text:bytes$}"))
    }

    /// `results` are those of the tasks that have succeeded.
    pub fn check_between_lives(self, sandbox: &Sandbox, results: &BTreeMap<String, String>) {
        match self {
            Self::Map if sandbox.path("out.jsonl").exists() => {
                assert_eq!(rows(sandbox).len(), ROWS, "the file is torn");
            }
            Self::Build => {
                let log =
                    sandbox.git(&["log", "--format=%s", "main", &format!("--glob=refs/heads/{BRANCH}*")]);
                let merged =
                    Vec::from_iter(log.lines().filter_map(|subject| Some(subject.split_once(':')?.0)));
                assert_eq!(
                    BTreeSet::from_iter(&merged).len(),
                    merged.len(),
                    "a commit is there twice:\n{log}"
                );
                assert!(results.keys().all(|task| merged.contains(&&**task)), "a commit was lost:\n{log}");
            }
            _ => {}
        }
    }

    pub fn check_output(self, sandbox: &Sandbox, last: &Finished) {
        let merges = |count: usize| {
            let answer = format!("merged {:?} reply-", Vec::from_iter(0..count));
            assert!(last.stdout.starts_with(&answer) && marks(&last.stdout, "reply").len() == 1, "{last:?}");
        };
        match self {
            Self::Map => {
                merges(ROWS);
                let outputs =
                    rows(sandbox).into_iter().map(|row| marks(&row["output"].to_string(), "result"));
                assert_eq!(Vec::from_iter(outputs), Vec::from_iter((0..ROWS).map(|n| [n])));
                assert_eq!(fs::read_dir(sandbox.path(".")).unwrap().count(), 2, "a draft was left");
            }
            Self::Run => merges(NEEDS.len()),
            Self::JobFile => merges(4),
            Self::Build => {
                assert_eq!(last.stdout.matches("merged").count(), SUBTASKS, "{last:?}");
                assert_eq!(sandbox.git(&["diff", "--name-only", "main", BRANCH]), "f0\nf1\nf2");
                (0..SUBTASKS).for_each(|n| assert_eq!(sandbox.built(&format!("f{n}")), n.to_string()));
                assert_eq!((sandbox.commits_built(), sandbox.workers_branches()), (SUBTASKS, vec![]));
                assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
                sandbox.git(&["fsck"]);
                sandbox.has_no_worktree();
            }
        }
    }
}

/// What a call asks: whether for the split, for which item, and how far into its conversation.
pub fn question(call: &Call) -> (bool, Option<usize>, usize) {
    (is_split(call), item(call), call.body["messages"].as_array().unwrap().len())
}

fn last_message(call: &Call) -> &str {
    let last = call.body["messages"].as_array().unwrap().last().unwrap();
    last["content"].as_str().filter(|_| last["role"] == "tool").unwrap_or_default()
}

fn rows(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.read("out.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
