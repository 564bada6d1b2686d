//! Input records. They are kept in the journal, so that a run continues without its files.

use rusqlite::{Row, params};
use serde_json::{Map, Value};

use super::RunTx;
use super::sql::{Json, PAGE, from_row, json, optional_json};
use crate::error::Result;
use crate::graph::{TaskId, TaskState};
use crate::picture::Picture;

/// A page ends early at this many bytes of input, so that large documents are not all in memory at once.
const PAGE_BYTES: usize = 4 << 20;

/// An input record and what became of it.
#[derive(Debug, Clone)]
pub(crate) struct Item {
    pub position: u64,
    /// Where it came from, such as a file and a line.
    pub origin: String,
    pub input: Map<String, Value>,
    pub state: TaskState,
    pub output: Option<Value>,
    pub error: Option<String>,
    /// What the user is told about it, such as what its reader left out.
    pub notes: Vec<String>,
    /// Without their bytes.
    pub pictures: Vec<Picture>,
}

const ITEMS_FROM: &str = "SELECT position, origin, input, coalesce(state, 'pending'),
        coalesce(output, result), error, coalesce(notes, '[]'), coalesce(pictures, '[]'), octet_length(input)
    FROM items LEFT JOIN tasks ON tasks.id = items.task
    WHERE items.run = ? AND position >= ? ORDER BY position";

impl RunTx<'_> {
    /// Adds an item whose outcome is that of `task`, or one that is only there to be read.
    pub fn add_item(
        &self,
        position: u64,
        origin: &str,
        input: &Map<String, Value>,
        task: Option<TaskId>,
    ) -> Result<()> {
        let sql = "INSERT INTO items (run, position, origin, input, task) VALUES (?, ?, ?, ?, ?)";
        self.execute(sql, params![self.run, position, origin, Json(input), task]).map(drop)
    }

    /// Adds a note to an item, unless it has that one.
    pub fn add_note(&self, position: u64, note: &str) -> Result<()> {
        let sql = "UPDATE items SET notes = json_insert(coalesce(notes, '[]'), '$[#]', ?1)
            WHERE run = ? AND position = ? AND NOT EXISTS (SELECT 1 FROM json_each(notes) WHERE value = ?1)";
        self.execute(sql, params![note, self.run, position]).map(drop)
    }

    /// Gives an item pictures that are stored already.
    pub fn set_pictures(&self, position: u64, pictures: &[Picture]) -> Result<()> {
        let sql = "UPDATE items SET pictures = ? WHERE run = ? AND position = ?";
        self.execute(sql, params![Json(pictures), self.run, position]).map(drop)
    }

    /// Hands an item to another task. The caller keeps both tasks' counts of items true.
    pub fn set_task(&self, position: u64, task: TaskId) -> Result<()> {
        self.execute(
            "UPDATE items SET task = ? WHERE run = ? AND position = ?",
            params![task, self.run, position],
        )
        .map(drop)
    }

    /// Gives an item an output of its own, for a task that answers several.
    pub fn set_output(&self, position: u64, output: &Value) -> Result<()> {
        let sql = "UPDATE items SET output = ? WHERE run = ? AND position = ?";
        self.execute(sql, params![Json(output), self.run, position]).map(drop)
    }

    pub fn item(&self, position: u64) -> Result<Item> {
        self.one(ITEMS_FROM, params![self.run, position], read_item)
    }

    /// A page of items in input order, which with `only_settled` ends before the first that is not.
    pub fn items_from(&self, position: u64, only_settled: bool) -> Result<Vec<Item>> {
        let mut statement = self.connection.prepare_cached(ITEMS_FROM)?;
        let mut rows = statement.query(params![self.run, position])?;
        let (mut page, mut bytes) = (Vec::new(), 0);
        while page.len() < PAGE
            && bytes < PAGE_BYTES
            && let Some(row) = rows.next()?
            && (!only_settled || row.get::<_, TaskState>(3)?.is_settled())
        {
            bytes += row.get::<_, usize>(8)?;
            page.push(read_item(row)?);
        }
        Ok(page)
    }

    pub fn each_item(&self, mut visit: impl FnMut(Item)) -> Result<()> {
        let mut statement = self.connection.prepare_cached(ITEMS_FROM)?;
        for item in statement.query_map(params![self.run, 0], read_item)? {
            visit(item?);
        }
        Ok(())
    }
}

fn read_item(row: &Row<'_>) -> rusqlite::Result<Item> {
    Ok(
        from_row!(row => Item { position, origin, input: json, state, output: optional_json, error, notes: json, pictures: json }),
    )
}
