//! `--where`: an SQL expression over one record.
//!
//! A table's cells are all text, so the way that the expression uses a column decides how its cells are read.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use regex::Regex;
use rusqlite::config::DbConfig;
use rusqlite::limits::Limit;
use rusqlite::types::Value as SqlValue;
use rusqlite::{Connection, params_from_iter};
use serde_json::Value;

use super::{MAX_RECORD_BYTES, column_key, unknown_column};
use crate::error::{Error, Result};
use crate::text::one_line;

/// An expression may take this many thousand steps for each record, which ends an endless recursion.
const MOST_THOUSAND_STEPS: u32 = 10_000;
const HINT: &str = "write SQL, as in \"stars >= 4 and team = 'billing'\", with text in single quotes";

pub(crate) struct Filter {
    connection: Connection,
    sql: String,
    /// The column behind each parameter.
    columns: Vec<(String, Reading)>,
    steps: Arc<AtomicU32>,
    /// For each column that is read as numbers, its first cell that is none.
    not_numbers: RefCell<BTreeMap<String, String>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Reading {
    /// It is held against text, so `007` and a blank are what they are. If it is held against numbers too, SQLite
    /// writes those as text.
    Text { blank_is_null: bool, meets_numbers: bool },
    /// It is ordered against a number. SQLite would put any text above that.
    Number,
    /// A number, a truth value or null, if it looks like one.
    AsItLooks,
}

impl Filter {
    pub(crate) fn new(expression: &str, columns: &[String]) -> Result<Self> {
        let (lowered, mut used, mut selected) =
            (expression.to_lowercase(), Vec::new(), vec!["NULL".to_owned()]);
        for column in columns {
            let key = column_key(column);
            for name in
                [Some(column), (key != column.to_ascii_lowercase()).then_some(&key)].into_iter().flatten()
            {
                if lowered.contains(&name.to_lowercase()) {
                    let reading = Reading::of(name, expression);
                    let value = match reading {
                        Reading::Number => "CAST(? AS NUMERIC)",
                        Reading::Text { .. } => "CAST(? AS TEXT)",
                        Reading::AsItLooks => "?",
                    };
                    selected.push(format!("{value} AS \"{}\"", name.replace('"', "\"\"")));
                    used.push((column.clone(), reading));
                }
            }
        }
        let sql = format!("SELECT ({expression}\n) IS TRUE FROM (SELECT {})", selected.join(", "));
        let (mut connection, steps) = (Connection::open_in_memory()?, Arc::new(AtomicU32::new(0)));
        // Otherwise a misspelt column in double quotes is taken for text.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, 2 * MAX_RECORD_BYTES as i32)?;
        connection.pragma_update(None, "query_only", true)?;
        let counter = Arc::clone(&steps);
        connection.progress_handler(
            1000,
            Some(move || counter.fetch_add(1, Ordering::Relaxed) > MOST_THOUSAND_STEPS),
        )?;
        let shape =
            connection.prepare(&sql).map(|statement| (statement.parameter_count(), statement.column_count()));
        match shape.map_err(|cause| fault(&cause, columns))? == (used.len(), 1) {
            true => Ok(Self { connection, sql, columns: used, steps, not_numbers: RefCell::default() }),
            false => Err(Error::usage("--where is not one expression").with_hint(HINT)),
        }
    }

    /// `value` gives the record's value in a column.
    pub(crate) fn matches<'a>(&self, value: impl Fn(&str) -> Option<&'a Value>) -> Result<bool> {
        let values = self.columns.iter().map(|(column, reading)| {
            match (reading.read(value(column).unwrap_or(&Value::Null)), reading) {
                (SqlValue::Text(text), Reading::Number) => {
                    self.not_numbers.borrow_mut().entry(column.clone()).or_insert(text);
                    SqlValue::Null
                }
                (value, _) => value,
            }
        });
        self.steps.store(0, Ordering::Relaxed);
        let found =
            self.connection.prepare_cached(&self.sql)?.query_row(params_from_iter(values), |row| row.get(0));
        found.map_err(|cause| fault(&cause, &[]))
    }

    /// What the user should know of the records so far.
    pub(crate) fn note(&self) -> Option<String> {
        let (column, cell) = self
            .not_numbers
            .borrow()
            .first_key_value()
            .map(|(column, cell)| (column.clone(), one_line(cell, 40)))?;
        Some(format!(
            "--where compares `{column}` with a number, so a cell that is none, such as `{cell}`, counts as null"
        ))
    }
}

impl Reading {
    fn of(name: &str, expression: &str) -> Self {
        const ORDER: &str = r"\s*(?:<=?|>=?)\s*";
        const NUMBER: &str = r"(?:[-+]?\.?\d[\d.]*|'[-+]?\.?\d[\d.]*')";
        const EQUAL: &str = r"\s*(?:==?|!=|<>|is\s+not|is|(?:not\s+)?(?:like|glob|in\s*\())\s*";
        let column = format!(r#"(?:^|\W){}["`\]]?"#, regex::escape(name));
        let has = |pattern: String| {
            Regex::new(&format!("(?i){pattern}")).is_ok_and(|form| form.is_match(expression))
        };
        let is_ordered = has(format!(r#"{column}(?:{ORDER}|\s+(?:not\s+)?between\s+){NUMBER}"#))
            || has(format!(r#"\d{ORDER}["`\[]?{}(?:\W|$)"#, regex::escape(name)));
        match (is_ordered, has(format!(r"{column}{EQUAL}(?:{NUMBER}\s*,\s*)*'"))) {
            (true, false) => Self::Number,
            (false, true) => Self::Text {
                blank_is_null: has(format!(r"{column}\s+is\s+(?:not\s+)?null")),
                meets_numbers: has(format!(r"{column}{EQUAL}(?:'[^']*'\s*,\s*)*[-+]?\.?\d")),
            },
            _ => Self::AsItLooks,
        }
    }

    fn read(self, value: &Value) -> SqlValue {
        let text = match value {
            Value::Null => return SqlValue::Null,
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        let cell = text.trim();
        let is_code =
            self != Self::Number && cell.len() > 1 && cell.starts_with('0') && !cell.starts_with("0.");
        let real = || cell.parse().ok().filter(|number: &f64| number.is_finite()).map(SqlValue::Real);
        match self {
            Self::Text { meets_numbers: true, .. } if !is_code && cell.contains('.') && real().is_some() => {
                cell.trim_end_matches('0').trim_end_matches('.').to_owned().into()
            }
            Self::Text { blank_is_null, .. } if !blank_is_null || !cell.is_empty() => text.into(),
            _ if cell.is_empty() => SqlValue::Null,
            _ if cell.eq_ignore_ascii_case("true") || cell.eq_ignore_ascii_case("yes") => true.into(),
            _ if cell.eq_ignore_ascii_case("false") || cell.eq_ignore_ascii_case("no") => false.into(),
            _ if is_code => text.into(),
            _ => cell.parse().ok().map(SqlValue::Integer).or_else(real).unwrap_or(text.into()),
        }
    }
}

fn fault(cause: &rusqlite::Error, columns: &[String]) -> Error {
    let words = match cause {
        rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
        other => other.to_string(),
    };
    match words.strip_prefix("no such column: ").and_then(|rest| rest.split(" - should").next()) {
        Some(name) => {
            let error = unknown_column(name.trim_matches('"'), columns).at("--where");
            let hint = format!(
                "{} Text goes in single quotes",
                error.hint().filter(|hint| hint.ends_with('?')).unwrap_or("use one of those.")
            );
            error.with_hint(hint)
        }
        None => Error::usage(format!("--where: {words}")).with_hint(HINT),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn picked(expression: &str, cells: &Value) -> Value {
        let filter = Filter::new(expression, &["Cell Value".into(), "x".into()]).unwrap();
        cells
            .as_array()
            .unwrap()
            .iter()
            .filter(|cell| filter.matches(|_| Some(cell)).unwrap())
            .cloned()
            .collect()
    }

    #[test]
    fn a_cell_is_read_as_the_expression_uses_it() {
        let cells = json!(["9", "10", 10.5, "007", "n/a", "", null, "TRUE", true, false, "no"]);
        for (expression, expected) in [
            ("x > 9", json!(["10", 10.5])),
            ("cell_value >= '10'", json!(["10", 10.5])),
            ("9 < \"Cell Value\"", json!(["10", 10.5])),
            ("x between 5 and 9", json!(["9", "007"])),
            ("x = 10 or x = 'n/a'", json!(["10", "n/a"])),
            ("x in ('007', '10', 'no')", json!(["10", "007", "no"])),
            ("x = '9' or x = 10.5", json!(["9", 10.5])),
            ("x in (9, '10', 'no')", json!(["9", "10", "no"])),
            ("x like '00%'", json!(["007"])),
            ("x = ''", json!([""])),
            ("x is null", json!(["", null])),
            ("x = true", json!(["TRUE", true])),
            ("x = 'true'", json!([true])),
        ] {
            assert_eq!(picked(expression, &cells), expected, "{expression}");
        }
        assert_eq!(
            picked("x > '2024-01-31'", &json!(["2024-02-01", "2023-12-31", ""])),
            json!(["2024-02-01"])
        );
        assert_eq!(picked("'b' in (select value from json_each(x))", &json!([["a"], ["b"]])), json!([["b"]]));
    }

    #[test]
    fn anything_but_one_expression_over_the_columns_is_refused() {
        for (expression, words) in [
            ("taem = 'a'", "did you mean `team`"),
            ("team = \"billing\"", "single quotes"),
            ("team = ?", "not one expression"),
            ("1); attach 'x' as y; select (1", "--where"),
            ("team ==", "syntax error"),
        ] {
            let error = Filter::new(expression, &["team".into()]).err().unwrap().in_words();
            assert!(error.contains(words), "{error}");
        }
        let endless =
            "(with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n)";
        assert!(Filter::new(endless, &[]).unwrap().matches(|_| None).is_err());
    }
}
