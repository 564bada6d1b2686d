//! The file that `-o` names: checking it beforehand, and writing a map's rows to it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::rows::Cursor;
use crate::cli::terminal;
use crate::error::{Error, Result};
use crate::journal::Run;
use crate::pattern::Pattern;
use crate::record::{Inputs, OutputFormat, RowWriter, check_writable};
use crate::text::counted;

/// Where a map's rows go, and the files that they must never replace.
#[derive(Default, Serialize, Deserialize)]
pub(in crate::cli) struct Destination {
    file: Option<PathBuf>,
    inputs: Vec<String>,
}

impl Destination {
    /// For a new run, whose open inputs include a file that came as stdin.
    pub fn new(inputs: &Inputs, file: Option<&Path>) -> Result<Self> {
        let absolute = inputs.paths().filter_map(|input| std::path::absolute(input).ok());
        let names = absolute.map(|input| input.to_string_lossy().into_owned()).collect();
        Ok(Self { file: file.map(|file| checked(file, inputs.contains(file))).transpose()?, inputs: names })
    }

    /// Sends the rows to `file`, if one is given, and checks that they can go where they are going.
    pub fn writing(self, file: Option<&Path>) -> Result<Self> {
        let is_input =
            |file| self.inputs.iter().any(|input| same_file::is_same_file(input, file).unwrap_or(false));
        let file = file.or(self.file.as_deref()).map(|file| checked(file, is_input(file))).transpose()?;
        Ok(Self { file, ..self })
    }

    /// Refuses more rows than the file can hold.
    pub fn check_room(&self, rows: u64) -> Result<()> {
        self.file.as_ref().map_or(Ok(()), |file| OutputFormat::of(file)?.check_room(rows))
    }

    pub fn is_stdout(&self) -> bool {
        self.file.is_none()
    }

    pub fn has_no_rows() -> Error {
        Error::usage("this run has one answer, not rows")
            .with_hint("the answer goes to stdout: keep it with > FILE")
    }

    /// Writes the file, if there is one, and says so.
    pub fn export(&self, run: &Run, pattern: &Pattern) -> Result<Option<String>> {
        let Some(file) = &self.file else { return Ok(None) };
        let Pattern::Map(map) = pattern else { return Err(Self::has_no_rows()) };
        let is_table = OutputFormat::of(file)? != OutputFormat::Jsonl;
        let mut fields = map.output_fields().filter(|_| is_table);
        // A schema may allow keys that it does not list. If any turn up, start over with columns for them.
        let (writer, rows) = loop {
            let mut writer = RowWriter::create(file, &map.layout, fields.as_deref())?;
            let mut known: HashSet<String> = fields.iter().flatten().cloned().collect();
            let columns = known.len();
            let mut cursor = Cursor::new(run);
            while cursor.advance(false, |row| {
                if let (Some(fields), Some(Value::Object(output))) = (&mut fields, row.output) {
                    fields.extend(output.keys().filter(|key| known.insert(key.to_string())).cloned());
                }
                writer.write(row)
            })? {}
            if known.len() == columns {
                break (writer, cursor.rows);
            }
        };
        if let Some(cut) = writer.finish()? {
            terminal::say(&terminal::note(&cut));
        }
        let here = std::env::current_dir().unwrap_or_default();
        Ok(Some(format!(
            "wrote {} to {}",
            counted(rows, "row"),
            file.strip_prefix(here).unwrap_or(file).display()
        )))
    }
}

/// The absolute path of a file that rows may be written to.
fn checked(file: &Path, is_an_input: bool) -> Result<PathBuf> {
    if is_an_input {
        return Err(Error::usage(format!(
            "{} is an input, and an input is never overwritten",
            file.display()
        ))
        .with_hint("give -o another name"));
    }
    OutputFormat::of(file)?;
    check_writable(file)?;
    Ok(std::path::absolute(file).unwrap_or_else(|_| file.into()))
}
