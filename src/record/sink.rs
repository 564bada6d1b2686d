//! Where every format's reader puts its records, columns and notes.

use std::fmt::Display;

use serde_json::{Map, Value};

use super::columns::{Columns, TakenNames, tidy};
use super::{Layout, Record};
use crate::error::{Error, Result};
use crate::secret::Keys;

/// Thousands of files may each earn the same note, and nobody reads that many.
const MAX_NOTES: usize = 20;

/// Passes records on to the caller, and gathers the [`Layout`].
pub(super) struct Sink<'a> {
    pub(super) columns: Columns,
    /// Its columns are filled in at the end.
    pub(super) layout: Layout,
    /// What rows say that they came from.
    pub(super) file: Option<String>,
    keys: Keys,
    has_masked: bool,
    each: &'a mut dyn FnMut(Record) -> Result<()>,
    notes_left_out: usize,
    any_usable: bool,
    first_problem: Option<String>,
}

impl<'a> Sink<'a> {
    pub(super) fn new(each: &'a mut dyn FnMut(Record) -> Result<()>) -> Self {
        Self {
            columns: Columns::default(),
            layout: Layout::default(),
            file: None,
            keys: Keys::known(),
            has_masked: false,
            each,
            notes_left_out: 0,
            any_usable: false,
            first_problem: None,
        }
    }

    pub(super) fn record(&mut self, mut record: Record) -> Result<()> {
        let is_masked =
            record.fields.values_mut().fold(false, |any, value| self.keys.mask_within(value) | any);
        if is_masked {
            self.note_masking(&record.origin);
        }
        record.notes.iter_mut().for_each(|note| *note = self.keys.mask(note).into_owned());
        record.file = self.file.clone().filter(|_| !record.is_document);
        self.layout.records += 1;
        match &record.problem {
            None => self.any_usable = true,
            Some(problem) => _ = self.first_problem.get_or_insert_with(|| problem.clone()),
        }
        (self.each)(record)
    }

    /// The name of a column, without any key. A file's first line may be a record that was taken for its header.
    pub(super) fn masked_name(&mut self, place: &str, name: &str) -> String {
        let masked = self.keys.mask(name).into_owned();
        if masked != name {
            self.note_masking(place);
        }
        masked
    }

    /// The columns for the names of a typed table, in which a name may be empty or repeated too.
    pub(super) fn add_columns<'n>(
        &mut self,
        place: &str,
        names: impl IntoIterator<Item = &'n str>,
    ) -> Result<Vec<String>> {
        let mut taken = TakenNames::default();
        let names = Vec::from_iter(names.into_iter().map(|name| tidy(&self.masked_name(place, name))));
        let is_own = Vec::from_iter(names.iter().map(|name| !name.is_empty() && taken.take(name)));
        let column = |(at, (mut name, is_own)): (usize, (String, bool))| {
            if !is_own {
                name = taken.take_like(&if name.is_empty() { format!("column_{}", at + 1) } else { name });
                self.note(place, format!("a column with a repeated name or none is called {name}"));
            }
            self.columns.share(&name).map_err(|error| error.at(place))
        };
        names.into_iter().zip(is_own).enumerate().map(column).collect()
    }

    fn note_masking(&mut self, place: &str) {
        if !std::mem::replace(&mut self.has_masked, true) {
            self.note(place, "holds the value of a key variable, which is masked wherever it stands");
        }
    }

    /// A record that is one of many in its file.
    pub(super) fn row(&mut self, origin: String, fields: Map<String, Value>) -> Result<()> {
        self.record(Record { origin, fields, ..Record::default() })
    }

    pub(super) fn note(&mut self, place: impl Display, note: impl Display) {
        if self.layout.notes.len() < MAX_NOTES {
            self.layout.notes.push(self.keys.mask(&format!("{place}: {note}")).into_owned());
        } else {
            self.notes_left_out += 1;
        }
    }

    /// Notes that the records from `first` on came from a CSV file.
    pub(super) fn end_csv(&mut self, first: u64) {
        let first = self.layout.csv_records.pop_if(|last| last.end == first).map_or(first, |last| last.start);
        self.layout.csv_records.push(first..self.layout.records);
    }

    /// `inputs` names them in the error, if they held nothing to work on.
    pub(super) fn finish(mut self, inputs: &str) -> Result<Layout> {
        if !self.any_usable {
            return Err(match self.first_problem {
                Some(problem) => Error::usage(format!("no input can be read: {problem}"))
                    .with_hint("name a table, a JSON file or a document with something in it"),
                None => Error::usage(format!("there are no records in {inputs}")).with_hint(
                    "check that this is the right file; a table with no header row needs --column-names",
                ),
            });
        }
        if self.notes_left_out > 0 {
            self.layout.notes.push(format!("and {} more notes on the inputs", self.notes_left_out));
        }
        Ok(Layout { columns: self.columns.into_names(), ..self.layout })
    }
}
