//! The monitor of each group of workers. A trigger records it with them, so no code can leave it out.

use rusqlite::params;

use super::RunTx;
use super::sql::{PAGE, scalar};
use super::tasks::{read_task, select_task};
use crate::error::Result;
use crate::graph::{Task, TaskId};

impl RunTx<'_> {
    /// How many workers the run's monitors expect in all.
    pub fn expected_workers(&self) -> Result<u64> {
        self.one("SELECT coalesce(sum(expected), 0) FROM monitors WHERE run = ?", [self.run], scalar)
    }

    /// Visits each worker that a monitor names, in the order of their launch.
    pub fn each_monitored(&self, mut visit: impl FnMut(Task)) -> Result<()> {
        let page = select_task!(
            "FROM monitored JOIN tasks ON tasks.id = task WHERE monitor = ? AND task > ?
             ORDER BY task LIMIT ?"
        );
        let monitors = "SELECT id FROM monitors WHERE run = ? ORDER BY launch";
        for monitor in self.all(monitors, [self.run], scalar::<i64>)? {
            let mut after = Some(TaskId(0));
            while let Some(last) = after {
                let tasks = self.all(page, params![monitor, last, PAGE], read_task)?;
                after = tasks.get(PAGE - 1).map(|task| task.id);
                tasks.into_iter().for_each(&mut visit);
            }
        }
        Ok(())
    }
}
