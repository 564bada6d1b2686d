//! The order in which a cascade samples its rows.

use rusqlite::{Row, params};
use serde_json::Value;

use super::RunTx;
use super::sql::{PAGE, from_row, json};
use crate::error::Result;

pub(crate) struct Draw {
    pub number: u64,
    pub position: u64,
    /// The cheap model's answer.
    pub cheap: Value,
}

impl RunTx<'_> {
    pub fn add_draw(&self, number: u64, position: u64, step: u32) -> Result<()> {
        let sql =
            "INSERT INTO draws SELECT run, ?, position, ?, output FROM items WHERE run = ? AND position = ?";
        self.execute(sql, params![number, step, self.run, position]).map(drop)
    }

    /// A page of those from `number` on that are first in a group of these steps.
    pub fn draws_from(&self, number: u64, [first, last]: [u32; 2]) -> Result<Vec<Draw>> {
        let sql = "SELECT number, position, cheap FROM draws
            WHERE run = ? AND number >= ? AND step BETWEEN ? AND ? ORDER BY number LIMIT ?";
        self.all(sql, params![self.run, number, first, last, PAGE], |row: &Row<'_>| {
            Ok(from_row!(row => Draw { number, position, cheap: json }))
        })
    }
}
