//! The file that `-o` names: checking it beforehand, and writing a map's rows to it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::rows::{RowReader, row};
use super::shape::{Form, RowOptions};
use crate::error::{Error, Result};
use crate::folder::{WorkDir, shown};
use crate::journal::Run;
use crate::pattern::Map;
use crate::record::{
    ExtraColumns, FinishedFile, FormulaEscaping, Inputs, OutputFormat, Row, RowWriter, check_writable,
    content_hash,
};
use crate::run::Observer;
use crate::text::counted;

/// Where a map's rows go, and the files that they must never replace.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Destination {
    file: Option<PathBuf>,
    inputs: Vec<String>,
    /// No cell of a CSV file is guarded.
    #[serde(default)]
    pub is_exact: bool,
    #[serde(default)]
    pub rows: RowOptions,
}

impl Destination {
    /// For a new run, whose open inputs include a file that came as stdin.
    pub fn new(folder: &WorkDir, inputs: &Inputs, file: Option<&Path>, is_exact: bool) -> Result<Self> {
        let absolute = inputs.paths().map(|input| folder.absolute(input));
        let names = absolute.map(|input| input.to_string_lossy().into_owned()).collect();
        Ok(Self {
            file: file.map(|file| checked(file, inputs.contains(file))).transpose()?,
            inputs: names,
            is_exact,
            rows: RowOptions::default(),
        })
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

    #[cfg(feature = "cli")]
    pub fn inputs(&self) -> &[String] {
        &self.inputs
    }

    pub fn is_file(&self) -> bool {
        self.file.is_some()
    }

    /// Writes the file, if there is one.
    pub fn export(&self, run: &Run, observer: &dyn Observer) -> Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let form = if OutputFormat::of(file)? == OutputFormat::Jsonl { Form::Nested } else { Form::Table };
        let mut reader = RowReader::new(run, &self.rows, form)?;
        let record = run.record()?;
        let items = record.progress.items;
        // Groups are formed only once every record has its result.
        let has_none = match reader.shape.is_grouped {
            true => run.read(|tx| tx.groups_from(0))?.is_empty(),
            false => items.succeeded == 0,
        };
        if has_none && items.skipped < items.total && file.metadata().is_ok_and(|old| old.len() > 0) {
            observer.note(&format!("no row has a result, so {} is left as it was", shown(file)));
            return Ok(());
        }

        let (writer, rows) = self.write_rows(run, &mut reader, file)?;
        let (draft, remark) = writer.finish()?;
        put_in_place(run, draft)?.iter().for_each(|note| observer.note(note));
        remark.into_iter().chain(reader.shape.note()).for_each(|remark| observer.note(&remark));
        observer.info(&format!("wrote {} to {}", counted(rows, "row"), shown(file)));
        Ok(())
    }

    /// Some columns turn out to be needed only on the way, and the table is then begun again with them.
    fn write_rows(&self, run: &Run, reader: &mut RowReader<'_>, file: &Path) -> Result<(RowWriter, u64)> {
        let guarding = match (self.is_exact, reader.shape.is_grouped) {
            (true, _) => FormulaEscaping::None,
            (_, true) => FormulaEscaping::Sparing(Vec::new()),
            _ => FormulaEscaping::Sparing(run.read(Map::csv_records)?),
        };
        let (is_table, mut columns) = (reader.shape.form == Form::Table, reader.shape.columns.clone());
        'table: loop {
            let mut writer = RowWriter::create(file, &reader.shape.layout, &columns, guarding.clone())?;
            let (before, mut rows) = (columns.clone(), 0);
            reader.next = 0;
            while let Some(page) = reader.next_page(false)? {
                let is_first = rows == 0;
                for row in page.iter().map(row) {
                    if is_table {
                        add_columns(&mut columns, &row);
                    }
                    writer.write(&row)?;
                    rows += 1;
                }
                if is_first && columns != before {
                    continue 'table;
                }
            }
            columns.lists_apostrophes = writer.has_met_own_apostrophe();
            if columns == before {
                return Ok((writer, rows));
            }
        }
    }
}

/// What the file held is kept beside it, unless that is just what ganger wrote. Returns a note if it is kept.
pub(in crate::run) fn put_in_place(run: &Run, draft: FinishedFile) -> Result<Option<String>> {
    let (target, content) = (draft.target(), draft.content_hash()?);
    let is_replaceable = match content_hash(&target) {
        Ok(old) => old == content || run.journal.has_exported(&target, Some(old), None)?,
        Err(_) => false,
    };
    // With a store that cannot be written, the next export only keeps a copy too many.
    _ = run.journal.record_export(&target, content, &run.record()?.title);
    let kept = |copy| {
        format!("{} held what ganger had not written; that is kept as {}", shown(&target), shown(copy))
    };
    Ok(draft.put_in_place(!is_replaceable)?.as_deref().map(kept))
}

/// A schema may allow keys that it does not list.
fn add_columns(columns: &mut ExtraColumns, row: &Row<'_>) {
    let extend = |names: &mut Vec<String>, values: &serde_json::Map<String, Value>| {
        for key in values.keys() {
            names.extend((!names.contains(key)).then(|| key.clone()));
        }
    };
    if let (Some(fields), Some(Value::Object(output))) = (&mut columns.fields, row.output) {
        extend(fields, output);
    }
    extend(&mut columns.extras, row.extras);
    columns.has_notes |= !row.notes.is_empty();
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
