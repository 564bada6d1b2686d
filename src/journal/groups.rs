//! Groups of items, each with the task that merges their results.

use rusqlite::{Row, params};
use serde_json::Value;

use super::RunTx;
use super::sql::{Json, PAGE, from_row, json, scalar};
use crate::error::Result;
use crate::graph::TaskId;

pub(crate) struct Group {
    pub task: TaskId,
    /// From 0, in the order of their first items.
    pub position: u64,
    pub value: Value,
}

impl RunTx<'_> {
    pub fn add_group(&self, value: &Value, task: TaskId) -> Result<()> {
        let sql = "INSERT INTO groups
            VALUES (?1, ?2, (SELECT coalesce(max(position) + 1, 0) FROM groups WHERE run = ?2), ?3)";
        self.execute(sql, params![task, self.run, Json(value)]).map(drop)
    }

    pub fn group_with(&self, value: &Value) -> Result<Option<TaskId>> {
        self.first(
            "SELECT task FROM groups WHERE run = ? AND value = ?",
            params![self.run, Json(value)],
            scalar,
        )
    }

    pub fn value_of_group(&self, group: TaskId) -> Result<Value> {
        self.one("SELECT value FROM groups WHERE task = ?", [group], |row: &Row<'_>| json(row, 0))
    }

    /// A page of the groups that have members.
    pub fn groups_from(&self, position: u64) -> Result<Vec<Group>> {
        let sql = "SELECT task, position, value FROM groups WHERE run = ? AND position >= ?
            AND EXISTS (SELECT 1 FROM group_items WHERE task = groups.task AND is_member) ORDER BY position LIMIT ?";
        self.all(sql, params![self.run, position, PAGE], |row: &Row<'_>| {
            Ok(from_row!(row => Group { task, position, value: json }))
        })
    }

    pub fn empty_groups(&self) -> Result<()> {
        let sql =
            "UPDATE group_items SET is_member = 0 WHERE task IN (SELECT task FROM groups WHERE run = ?)";
        self.execute(sql, [self.run]).map(drop)
    }

    /// Makes an item a member. Returns whether the caller is to add its edge, which is done once, when it has a result.
    pub fn join_group(&self, group: TaskId, position: u64, has_result: bool) -> Result<bool> {
        let sql = "INSERT INTO group_items VALUES (?, ?, 1, 0) ON CONFLICT DO UPDATE SET is_member = 1";
        self.execute(sql, params![group, position])?;
        let sql = "UPDATE group_items SET has_edge = 1 WHERE task = ? AND position = ? AND NOT has_edge";
        Ok(has_result && self.execute(sql, params![group, position])? > 0)
    }

    pub fn is_in_group(&self, group: TaskId, position: u64) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM group_items WHERE task = ? AND position = ? AND is_member)";
        self.one(sql, params![group, position], scalar)
    }

    /// The positions of its items, in order.
    pub fn members(&self, group: TaskId) -> Result<Vec<u64>> {
        self.all(
            "SELECT position FROM group_items WHERE task = ? AND is_member ORDER BY position",
            [group],
            scalar,
        )
    }
}
