//! Records that come from no file, such as another run's rows. They wait in a temporary one.

use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tempfile::{NamedTempFile, TempDir};

use super::sink::Sink;
use super::source::Source;
use super::{Layout, PictureFile, Record};
use crate::error::{Error, Result};
use crate::picture::Picture;

pub(crate) struct Spool {
    name: String,
    lines: BufWriter<NamedTempFile>,
    spooled: Spooled,
}

/// What is needed to read the lines.
#[derive(Debug)]
pub(super) struct Spooled {
    layout: Layout,
    pictures: Arc<TempDir>,
}

#[derive(Serialize, Deserialize)]
struct Line {
    index: u64,
    fields: Map<String, Value>,
    notes: Vec<String>,
    pictures: Vec<Picture>,
}

impl Spool {
    /// `layout` gives the columns, their types, and notes for the user.
    pub(crate) fn new(name: String, layout: Layout) -> Result<Self> {
        let (lines, pictures) =
            (NamedTempFile::new().map_err(no_room)?, tempfile::tempdir().map_err(no_room)?);
        Ok(Self {
            name,
            lines: BufWriter::new(lines),
            spooled: Spooled { layout, pictures: Arc::new(pictures) },
        })
    }

    pub(crate) fn push(
        &mut self,
        index: u64,
        fields: Map<String, Value>,
        notes: Vec<String>,
        mut pictures: Vec<Picture>,
    ) -> Result<()> {
        for picture in &mut pictures {
            std::fs::write(self.spooled.pictures.path().join(&picture.hash), picture.bytes())
                .map_err(no_room)?;
            picture.drop_bytes();
        }
        let line = serde_json::to_string(&Line { index, fields, notes, pictures })?;
        writeln!(self.lines, "{line}").map_err(no_room)
    }

    pub(super) fn finish(self) -> Result<(Source, Spooled)> {
        let file = self.lines.into_inner().map_err(|cause| no_room(cause.into_error()))?;
        Ok((Source::temporary(Path::new(""), self.name, file.into_temp_path()), self.spooled))
    }
}

impl Spooled {
    pub(super) fn read(&self, source: &Source, sink: &mut Sink<'_>) -> Result<()> {
        self.layout.notes.iter().for_each(|note| sink.note(source.name(), note));
        self.layout.columns.iter().try_for_each(|column| sink.columns.share(column).map(drop))?;
        sink.layout.typed_columns.extend(self.layout.typed_columns.iter().cloned());
        sink.layout.details.types.extend(self.layout.details.types.clone());
        for line in BufReader::new(source.bytes()?).lines() {
            let Line { index, fields, notes, pictures } = serde_json::from_str(&line.map_err(no_room)?)?;
            let fields = fields.into_iter().map(|(name, value)| Ok((sink.columns.share(&name)?, value)));
            let fields = fields.collect::<Result<_>>()?;
            let file = |picture| PictureFile { picture, folder: Arc::clone(&self.pictures) };
            let (origin, pictures) =
                (format!("{} row {index}", source.name()), pictures.into_iter().map(file).collect());
            sink.record(Record { origin, fields, notes, pictures, ..Record::default() })?;
        }
        Ok(())
    }
}

fn no_room(cause: io::Error) -> Error {
    Error::system(format!("cannot keep rows in a temporary file: {cause}"))
        .with_hint("set TMPDIR to a folder with room")
}
