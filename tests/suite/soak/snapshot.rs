//! What the store holds between two lives. It is read from a copy, so that the next life finds the store and
//! its log just as the kill left them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use rusqlite::Connection;
use rusqlite::types::FromSql;

use crate::jobs::marks;
use crate::process::Launch;
use crate::sandbox::Sandbox;

/// Each pair of queries must give the same rows.
const COUNTERS: [[&str; 2]; 2] = [
    [
        "SELECT json_array(run, state, tasks, items) FROM counts WHERE tasks <> 0 OR items <> 0",
        "SELECT json_array(run, state, count(*), sum(items)) FROM tasks GROUP BY run, state",
    ],
    [
        "SELECT json_array(run, role, calls, input_tokens, output_tokens, cost, unconfirmed_calls) FROM spending",
        "SELECT json_array(run, role, sum(answered), sum(input_tokens), sum(output_tokens), sum(cost),
            sum(state = 'unconfirmed'))
         FROM ledger WHERE state IN ('confirmed', 'unconfirmed') GROUP BY run, role",
    ],
];

#[derive(Default)]
pub struct Snapshot {
    /// The numbers of the calls whose replies are recorded.
    pub replies: BTreeSet<usize>,
    /// Of each task that has succeeded.
    pub results: BTreeMap<String, String>,
    /// In millionths of a dollar.
    pub charged: u64,
    pub is_delivered: bool,
    /// The run whose import is not complete.
    importing: Option<String>,
    begun_at: Option<i64>,
    has_ended: bool,
    /// The steps that make a worktree, commit or merge, and were cut short.
    cut_git_steps: usize,
}

impl Snapshot {
    /// Also checks that the store is sound.
    pub fn of(sandbox: &Sandbox) -> Self {
        let copy = tempfile::tempdir().unwrap();
        for name in ["ganger.db", "ganger.db-wal", "ganger.db-journal"] {
            if sandbox.store().join(name).exists() {
                fs::copy(sandbox.store().join(name), copy.path().join(name)).unwrap();
            }
        }
        let audit = sandbox.command(&["audit"]).env("GANGER_HOME", copy.path()).finish();
        let store = Connection::open(copy.path().join("ganger.db")).unwrap();
        match column::<String>(&store, "SELECT id FROM runs WHERE phase = 'ready'").len() {
            0 => audit.exits(2).says("there is no run"),
            1 => audit.prints("keep every rule").exits(0),
            runs => panic!("one command has made {runs} runs"),
        };
        assert_eq!(column::<String>(&store, "PRAGMA integrity_check"), ["ok"]);
        assert_eq!(column::<String>(&store, "PRAGMA foreign_key_check"), [""; 0]);
        // Deleting a run, as a sweep does, keeps no counters.
        if column::<String>(&store, "SELECT id FROM runs WHERE phase = 'deleting'").is_empty() {
            for queries in COUNTERS {
                let [kept, counted] = queries.map(|sql| BTreeSet::from_iter(column::<String>(&store, sql)));
                assert_eq!(kept, counted);
            }
        }
        Self::read(&store)
    }

    fn read(store: &Connection) -> Self {
        let mut replies = BTreeSet::new();
        let sql = "SELECT output FROM steps WHERE kind = 'model_call' AND status = 'completed'";
        for output in column::<String>(store, sql) {
            assert!(replies.insert(marks(&output, "reply")[0]), "recorded twice: {output}");
        }
        let mut results = BTreeMap::new();
        let sql = "SELECT name || ' ' || coalesce(result, '') FROM tasks WHERE state = 'succeeded'";
        for line in column::<String>(store, sql) {
            let (task, result) = line.split_once(' ').unwrap();
            assert!(results.insert(task.into(), result.into()).is_none(), "{task} was recorded twice");
        }
        let sql = "SELECT task FROM attempts WHERE status = 'completed' GROUP BY task HAVING count(*) > 1";
        assert_eq!(column::<i64>(store, sql), [0; 0], "these tasks were completed twice");
        let cut_git_steps = "SELECT count(*) FROM steps
            WHERE input ->> 'name' IN ('worktree', 'commit', 'merge') AND status <> 'completed'";
        let has_run = |that| !column::<i64>(store, &format!("SELECT key FROM runs WHERE {that}")).is_empty();
        Self {
            replies,
            results,
            charged: column(store, "SELECT coalesce(sum(cost), 0) / 1000 FROM spending")[0],
            is_delivered: has_run("delivered"),
            importing: column(store, "SELECT id FROM runs WHERE phase = 'importing'").pop(),
            begun_at: column(store, "SELECT max(begun_at) FROM runs")[0],
            has_ended: has_run("status IN ('succeeded', 'paused')"),
            cut_git_steps: column(store, cut_git_steps)[0],
        }
    }

    /// How far the life between the two got.
    pub fn stage_since(&self, before: &Self) -> &'static str {
        match self {
            Self { importing: Some(_), .. } if self.importing != before.importing => "import",
            _ if self.begun_at == before.begun_at => "start-up",
            Self { has_ended: true, .. } => "delivery",
            _ if self.cut_git_steps > before.cut_git_steps => "git",
            _ => "work",
        }
    }
}

fn column<T: FromSql>(store: &Connection, sql: &str) -> Vec<T> {
    store.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}
