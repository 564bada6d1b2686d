//! A fixture's files, and moving them between its folder and a sandbox.
//!
//! It holds placeholders for the sandbox's folder and the provider's address. Hashes of those cannot be moved,
//! so a copy's runs are continued by their ids, and a task that was half done begins again.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// The writer's runs are given it, and none may keep it.
pub const KEY: &str = "dummy-key-of-the-writer";

const ROOT: &str = "/fixture-root";
const PROVIDER: &str = "http://provider.invalid";

const STORE: &str = "ganger.db";
const BUNDLE: &str = "repository.bundle";
/// A line for each command: its arguments, and the JSON values that it prints.
const EXPECTED: &str = "expected.jsonl";
const WORK: &str = "work";

/// Texts, each with its replacement.
type Moves = [(String, String)];

pub struct Fixture(pub PathBuf);

impl Fixture {
    pub fn take_from(&self, sandbox: &Sandbox) {
        let here = std::env::current_dir().unwrap();
        let mut moves = vec![
            (text(&sandbox.path("..").canonicalize().unwrap()), ROOT.into()),
            (text(sandbox.store().parent().unwrap()), ROOT.into()),
            // A library's job works where its program does.
            (text(&here), format!("{ROOT}/{WORK}")),
            (sandbox.provider.url(), PROVIDER.into()),
            // The files that took each command's output.
            (text(&std::env::temp_dir().join(".tmp")), format!("{ROOT}/.tmp")),
        ];
        // A library's job records where its program's output goes.
        let logs =
            ["/dev/stdout", "/dev/stderr"].into_iter().flat_map(fs::canonicalize).filter(|log| log.is_file());
        moves.splice(..0, logs.map(|log| (text(&log), format!("{ROOT}/log"))));
        _ = fs::remove_dir_all(self.0.join(WORK));
        _ = fs::remove_file(self.0.join(STORE));
        copy_texts(&sandbox.path("."), &self.0.join(WORK), &moves);
        sandbox.git(&["bundle", "create", "--quiet", &text(&here.join(&self.0).join(BUNDLE)), "--branches"]);

        let store = sandbox.database();
        relocate(&store, &moves);
        // Most tables and indexes are nearly empty, and each takes a page.
        store.pragma_update(None, "page_size", 1024).unwrap();
        store.execute("VACUUM INTO ?", [text(&self.0.join(STORE))]).unwrap();
        Connection::open(self.0.join(STORE)).unwrap().pragma_update(None, "journal_mode", "WAL").unwrap();

        let bytes = fs::read(self.0.join(STORE)).unwrap();
        let temporary = text(&std::env::temp_dir().join(""));
        for private in moves.iter().map(|(from, _)| &**from).chain([KEY, "127.0.0.1", &temporary]) {
            assert!(memchr::memmem::find(&bytes, private.as_bytes()).is_none(), "the store holds {private}");
        }
    }

    /// Enough to read the runs.
    pub fn copy_store_to(&self, sandbox: &Sandbox) {
        sandbox.write(&format!("../store/{STORE}"), fs::read(self.0.join(STORE)).unwrap());
    }

    /// Gives the copied store's runs their files, their repository and their provider.
    pub fn settle_in(&self, sandbox: &Sandbox) {
        let root = text(&sandbox.path("..").canonicalize().unwrap());
        let moves = [(ROOT.into(), root), (PROVIDER.into(), sandbox.provider.url())];
        relocate(&sandbox.database(), &moves);
        copy_texts(&self.0.join(WORK), &sandbox.path("."), &moves);
        let bundle = text(&self.0.join(BUNDLE).canonicalize().unwrap());
        sandbox.git(&["init", "--quiet", "--initial-branch=main"]);
        sandbox.git(&["fetch", "--quiet", "--update-head-ok", &bundle, "refs/heads/*:refs/heads/*"]);
        sandbox.git(&["reset", "--quiet"]);
    }

    pub fn set_expectations(&self, expectations: &[(String, Value)]) {
        let lines = expectations.iter().map(|expectation| format!("{}\n", json!(expectation)));
        fs::write(self.0.join(EXPECTED), String::from_iter(lines)).unwrap();
    }

    pub fn expectations(&self) -> Vec<(String, Value)> {
        let lines = fs::read_to_string(self.0.join(EXPECTED)).unwrap();
        assert!(!lines.is_empty());
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// Replaces the texts in every column, whatever the schema.
fn relocate(store: &Connection, moves: &Moves) {
    let sql = "SELECT tables.name, columns.name FROM sqlite_schema AS tables, pragma_table_info(tables.name) AS columns
        WHERE tables.type = 'table' AND columns.type = 'TEXT'";
    let mut query = store.prepare(sql).unwrap();
    let columns: Vec<(String, String)> =
        query.query_map([], |row| row.try_into()).unwrap().map(Result::unwrap).collect();
    for (table, column) in columns {
        let update =
            format!("UPDATE {table} SET {column} = replace({column}, ?1, ?2) WHERE instr({column}, ?1)");
        for (from, to) in moves {
            store.execute(&update, [from, to]).unwrap();
        }
    }
}

fn copy_texts(from: &Path, to: &Path, moves: &Moves) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap).filter(|entry| entry.file_name() != ".git") {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() {
            copy_texts(&from, &to, moves);
        } else {
            let contents = fs::read_to_string(from).unwrap();
            fs::write(to, moves.iter().fold(contents, |contents, (old, new)| contents.replace(old, new)))
                .unwrap();
        }
    }
}

fn text(path: &Path) -> String {
    path.to_str().unwrap().into()
}
