//! Reading much of the store on every core at once.

use std::ops::RangeInclusive;
use std::thread;

use crate::error::{Error, Result};
use crate::journal::{Journal, Run};

/// Fewer rows than this are not worth another connection.
const FEW: i64 = 1000;
const MOST_READERS: usize = 4;

impl Journal {
    /// Cuts `numbers` into a share for each core, if there are many, and reads each on a connection of its own.
    pub(super) fn read_in_shares<T: Send>(
        &self,
        numbers: RangeInclusive<i64>,
        read: impl Fn(&Self, RangeInclusive<i64>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let (first, last) = (*numbers.start(), *numbers.end());
        if last - first < FEW {
            return Ok(vec![read(self, numbers)?]);
        }
        let cores = thread::available_parallelism().map_or(1, usize::from).min(MOST_READERS);
        let share = (last - first) / cores as i64 + 1;
        let read_share = |start: i64| read(&Self::open(&self.0.home)?, start..=last.min(start + share - 1));
        thread::scope(|scope| {
            let starts = numbers.step_by(share as usize);
            let readers = Vec::from_iter(starts.map(|start| scope.spawn(move || read_share(start))));
            let crashed = |_| Error::system("reading the store crashed");
            readers.into_iter().map(|reader| reader.join().map_err(crashed)?).collect()
        })
    }
}

impl Run {
    /// The same for one run.
    pub fn read_in_shares<T: Send>(
        &self,
        numbers: RangeInclusive<i64>,
        read: impl Fn(&Self, RangeInclusive<i64>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let in_journal =
            |journal: &Journal, share| read(&Self { journal: journal.clone(), ..self.clone() }, share);
        self.journal.read_in_shares(numbers, in_journal)
    }
}
