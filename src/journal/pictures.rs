//! The bytes of pictures, each kept once however many items, calls and runs have it.

use rusqlite::params;

use super::RunTx;
use super::sql::scalar;
use crate::error::Result;
use crate::picture::Picture;

impl RunTx<'_> {
    /// Moves its bytes into the store.
    pub fn store_picture(&self, picture: &mut Picture) -> Result<()> {
        self.execute("INSERT OR IGNORE INTO pictures VALUES (?, ?)", params![picture.hash, picture.bytes()])?;
        self.execute("INSERT OR IGNORE INTO run_pictures VALUES (?, ?)", params![self.run, picture.hash])?;
        picture.drop_bytes();
        Ok(())
    }

    pub fn load_picture(&self, picture: &mut Picture) -> Result<()> {
        picture.set_bytes(self.one("SELECT bytes FROM pictures WHERE hash = ?", [&picture.hash], scalar)?);
        Ok(())
    }
}
