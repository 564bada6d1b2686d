//! Databases as programs leave them.

use std::fs;

use rusqlite::Connection;
use serde_json::json;

use crate::error::Result;
use crate::record::testing::{Folder, read_all, read_with};
use crate::record::{ColumnType, Inputs, ReadOptions};

const NAME: &str = "a b?#%.db";

fn database(sql: &str) -> (Folder, Connection) {
    let folder = Folder::new();
    let connection = Connection::open(folder.path(NAME)).unwrap();
    connection.execute_batch(sql).unwrap();
    (folder, connection)
}

fn open(folder: &Folder, query: Option<&str>) -> Result<Inputs> {
    Inputs::open(&[folder.path(NAME)], ReadOptions { query: query.map(Into::into), ..Default::default() })
}

fn files(folder: &Folder) -> Vec<Vec<u8>> {
    let mut paths = Vec::from_iter(fs::read_dir(folder.path("")).unwrap().map(|file| file.unwrap().path()));
    paths.sort();
    paths.iter().map(|path| fs::read(path).unwrap()).collect()
}

#[test]
fn the_only_table_is_read_with_its_types() {
    let (folder, _) = database(
        r#"CREATE TABLE "my ""t" (id INTEGER PRIMARY KEY AUTOINCREMENT, a, b);
           INSERT INTO "my ""t" VALUES (1, '007', x'00ff'), (2, 1.5, NULL), (3, 9e999, x'')"#,
    );
    let read = read_all(&open(&folder, None).unwrap()).unwrap();
    assert_eq!(
        read.fields(),
        json!([{"id": 1, "a": "007", "b": "AP8="}, {"id": 2, "a": 1.5, "b": null}, {"id": 3, "a": "Infinity", "b": ""}])
    );
    assert_eq!(read.layout.details.types["b"], ColumnType::Binary);
}

#[test]
fn a_query_picks_among_tables_and_can_only_read() {
    let (folder, _) = database(
        "CREATE TABLE a (id); CREATE VIRTUAL TABLE b USING fts5(id); INSERT INTO a VALUES (1); INSERT INTO b VALUES ('x')",
    );
    let before = files(&folder);
    let ask = |query| read_all(&open(&folder, query).unwrap());
    assert!(ask(None).unwrap_err().to_string().ends_with("several tables: a, b"));
    assert_eq!(ask(Some("SELECT * FROM a, b('x');")).unwrap().fields(), json!([{"id": 1, "id_2": "x"}]));
    assert_eq!(ask(Some("SELECT value FROM json_each('[7]')")).unwrap().fields(), json!([{"value": 7}]));
    assert!(ask(Some(r#"SELECT "idd" FROM a"#)).unwrap_err().to_string().contains("no such column"));
    let copy = format!("VACUUM INTO '{}'", folder.path("copy.db").display());
    for query in [
        "DELETE FROM a RETURNING id",
        "ATTACH ':memory:' AS other",
        "PRAGMA table_list",
        "PRAGMA main.data_version",
        "SELECT * FROM pragma_database_list",
        "EXPLAIN SELECT 1",
        "SELECT 1; SELECT 2",
        "",
        &copy,
    ] {
        assert!(ask(Some(query)).unwrap_err().in_words().contains("one SELECT"), "{query}");
    }
    assert_eq!(files(&folder), before);
    let options = ReadOptions { query: Some("SELECT 1".into()), ..Default::default() };
    assert!(read_with("a.csv", "a\n1\n", options).unwrap_err().to_string().contains("--query is for SQLite"));
}

#[test]
fn changes_in_the_log_are_read_and_no_file_is_touched() {
    let (folder, writer) =
        database("PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (1)");
    let digest = || open(&folder, None).unwrap().digest().unwrap();
    let rows = || {
        let before = files(&folder);
        let read = read_all(&Inputs::open(&[folder.path("")], ReadOptions::default()).unwrap()).unwrap();
        assert_eq!(files(&folder), before);
        read.fields()
    };
    let first = digest();
    writer.execute_batch("INSERT INTO t VALUES (2)").unwrap();
    let second = digest();
    assert_ne!(first, second);
    assert_eq!(rows(), json!([{"n": 1}, {"n": 2}]));
    drop(writer);
    assert_eq!((rows(), digest()), (json!([{"n": 1}, {"n": 2}]), second));
}
