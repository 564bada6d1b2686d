//! `--dedupe`: finds the records whose filled-in prompt an earlier record has too.

use rusqlite::{Connection, params};
use sha2::{Digest, Sha256};

use crate::error::Result;
use crate::picture::Picture;

/// The prompts so far. They are in a temporary file, since there may be millions.
pub(super) struct Originals(Connection);

impl Originals {
    pub fn new() -> Result<Self> {
        let connection = Connection::open("")?;
        connection
            .execute_batch("CREATE TABLE prompts (hash BLOB PRIMARY KEY, position) WITHOUT ROWID; BEGIN")?;
        Ok(Self(connection))
    }

    /// The position of the first record with this prompt and these pictures, if that is another.
    pub fn of<'a>(
        &self,
        position: u64,
        pictures: impl IntoIterator<Item = &'a Picture>,
        prompt: &str,
    ) -> Result<Option<u64>> {
        let mut hash = Sha256::new_with_prefix(Sha256::digest(prompt));
        pictures.into_iter().for_each(|picture| hash.update(&picture.hash));
        let sql = "INSERT INTO prompts VALUES (?, ?) ON CONFLICT DO UPDATE SET position = position RETURNING position";
        let first = self
            .0
            .prepare_cached(sql)?
            .query_row(params![&hash.finalize()[..16], position], |row| row.get(0))?;
        Ok(Some(first).filter(|first| *first != position))
    }
}
