//! Input records. They are kept in the journal, so that a run continues without its files.

use rusqlite::{Row, ToSql, params};
use serde_json::{Map, Value};

use super::sql::{Json, PAGE, from_row, json, optional_json, scalar};
use super::{Correction, RunTx};
use crate::error::Result;
use crate::graph::{TaskId, TaskState};
use crate::picture::Picture;

/// A page ends early at this many bytes of input, so that large documents are not all in memory at once.
const PAGE_BYTES: usize = 4 << 20;

/// An input record and what became of it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Item {
    pub position: u64,
    /// Where it came from, such as a file and a line.
    pub origin: String,
    pub input: Map<String, Value>,
    /// The rest of its input, which no model is shown.
    pub gold: Map<String, Value>,
    /// The position of the item whose call it shares.
    pub same_as: Option<u64>,
    pub task: Option<TaskId>,
    pub state: TaskState,
    /// With its correction.
    pub output: Option<Value>,
    pub error: Option<String>,
    /// What the user is told about it, such as what its reader left out.
    pub notes: Vec<String>,
    /// Without their bytes.
    pub pictures: Vec<Picture>,
    /// What else its row says.
    pub extras: Map<String, Value>,
    pub correction: Option<Correction>,
}

impl Item {
    pub fn confidence(&self) -> Option<f64> {
        self.extras.get("confidence")?.as_f64()
    }
}

const ITEMS_FROM: &str = "SELECT octet_length(input), position, origin, input, coalesce(gold, '{}'), same_as,
        task, coalesce(state, 'pending'),
        iif(state = 'succeeded', coalesce(output, result), NULL), error,
        coalesce(notes, '[]'), coalesce(pictures, '[]'), coalesce(extras, '{}'), correction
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

    /// Makes an item that has no task share the outcome of `original`. What is set for that is then set for both.
    pub fn make_copy(&self, position: u64, original: u64) -> Result<()> {
        let task = "SELECT task FROM items WHERE run = ? AND position = ?";
        let task: TaskId = self.one(task, params![self.run, original], scalar)?;
        self.execute("UPDATE tasks SET items = items + 1 WHERE id = ?", [task])?;
        let sql = "UPDATE items SET same_as = ?, task = ? WHERE run = ? AND position = ?";
        self.execute(sql, params![original, task, self.run, position]).map(drop)
    }

    /// How many items these are with their copies.
    pub fn count_with_copies(&self, positions: impl IntoIterator<Item = u64>) -> Result<usize> {
        let sql = "SELECT 1 + count(*) FROM items WHERE run = ? AND same_as = ?";
        positions
            .into_iter()
            .map(|position| self.one(sql, params![self.run, position], scalar::<usize>))
            .sum()
    }

    /// Hands an item and its copies to a task that has none yet. A failed task that is left with none counts as skipped.
    pub fn move_item(&self, item: &Item, task: TaskId) -> Result<()> {
        let count = self.count_with_copies([item.position])?;
        let sql = "UPDATE tasks SET items = items - ?1, state = iif(items = ?1 AND state = 'failed', 'skipped', state)
            WHERE id = ?2";
        self.execute(sql, params![count, item.task])?;
        self.execute("UPDATE tasks SET items = ? WHERE id = ?", params![count, task])?;
        self.set_task(item.position, task)
    }

    pub fn set_gold(&self, position: u64, gold: &Map<String, Value>) -> Result<()> {
        let sql = "UPDATE items SET gold = ? WHERE run = ? AND position = ?";
        self.execute(sql, params![Json(gold), self.run, position]).map(drop)
    }

    pub fn set_input(&self, position: u64, input: &Map<String, Value>) -> Result<()> {
        self.update_item(position, "input = ?1", &Json(input))
    }

    /// Adds a note to an item, unless it has that one.
    pub fn add_note(&self, position: u64, note: &str) -> Result<()> {
        let change = "notes = iif(EXISTS (SELECT 1 FROM json_each(notes) WHERE value = ?1), notes,
            json_insert(coalesce(notes, '[]'), '$[#]', ?1))";
        self.update_item(position, change, &note)
    }

    /// Gives an item pictures that are stored already.
    pub fn set_pictures(&self, position: u64, pictures: &[Picture]) -> Result<()> {
        self.update_item(position, "pictures = ?1", &Json(pictures))
    }

    /// Sets the keys of this object among an item's extras. Null removes one.
    pub fn set_extras(&self, position: u64, extras: &Value) -> Result<()> {
        self.update_item(position, "extras = json_patch(coalesce(extras, '{}'), ?1)", &Json(extras))
    }

    /// Hands an item to another task. The caller keeps both tasks' counts of items true.
    pub fn set_task(&self, position: u64, task: TaskId) -> Result<()> {
        self.update_item(position, "task = ?1", &task)
    }

    /// Gives an item an output other than its task's result.
    pub fn set_output(&self, position: u64, output: &Value) -> Result<()> {
        self.update_item(position, "output = ?1", &Json(output))
    }

    fn update_item(&self, position: u64, change: &str, value: &dyn ToSql) -> Result<()> {
        ["position", "same_as"].into_iter().try_for_each(|column| {
            let sql = format!("UPDATE items SET {change} WHERE run = ?2 AND {column} = ?3");
            self.execute(&sql, params![value, self.run, position]).map(drop)
        })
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
            && (!only_settled || row.get::<_, TaskState>(7)?.is_settled())
        {
            bytes += row.get::<_, usize>(0)?;
            page.push(read_item(row)?);
        }
        Ok(page)
    }

    /// A quick pass over some items, which come without their origins, notes and pictures, and with their inputs
    /// only if those are `needed`. `may_fit` sees an item's texts as they are stored, before any is parsed.
    #[cfg(feature = "cli")]
    pub fn scan_items(
        &self,
        positions: std::ops::RangeInclusive<u64>,
        (state, needs_input): (Option<TaskState>, bool),
        may_fit: impl Fn([&str; 5]) -> bool,
        mut visit: impl FnMut(Item),
    ) -> Result<()> {
        let sql = "SELECT position, coalesce(state, 'pending'), iif(?5, input, NULL), gold,
                iif(state = 'succeeded', coalesce(output, result), NULL), error, correction, extras
            FROM items LEFT JOIN tasks ON tasks.id = items.task
            WHERE items.run = ?1 AND position BETWEEN ?2 AND ?3 AND (?4 IS NULL OR coalesce(state, 'pending') = ?4)";
        let values = params![self.run, positions.start(), positions.end(), state, needs_input];
        let read = |row: &Row<'_>| {
            let text = |column| row.get_ref_unwrap(column).as_str().unwrap_or_default();
            let object = |column| optional_json(row, column).map(Option::unwrap_or_default);
            if may_fit([2_usize, 3, 4, 5, 6].map(text)) {
                let mut item = Item {
                    position: row.get(0)?,
                    state: row.get(1)?,
                    input: object(2)?,
                    gold: object(3)?,
                    output: optional_json(row, 4)?,
                    error: row.get(5)?,
                    correction: optional_json(row, 6)?,
                    extras: object(7)?,
                    ..Item::default()
                };
                item.apply_correction();
                visit(item);
            }
            Ok(())
        };
        self.all(sql, values, read).map(drop)
    }

    /// `visit` may write to the run.
    pub fn each_item(&self, mut visit: impl FnMut(Item) -> Result<()>) -> Result<()> {
        let mut from = 0;
        loop {
            let page = self.items_from(from, false)?;
            let Some(last) = page.last() else { return Ok(()) };
            from = last.position + 1;
            page.into_iter().try_for_each(&mut visit)?;
        }
    }
}

fn read_item(row: &Row<'_>) -> rusqlite::Result<Item> {
    let mut item = from_row!(row[1..] => Item {
        position, origin, input: json, gold: json, same_as, task, state, output: optional_json, error, notes: json,
        pictures: json, extras: json, correction: optional_json,
    });
    item.apply_correction();
    Ok(item)
}
