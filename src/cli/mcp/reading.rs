//! How `start_map` reads its inputs, where a guess would be wrong.

use schemars::JsonSchema;
use serde::Deserialize;

use super::command::Ganger;

// As for `Choices`, a doc comment here would become the tool's.
#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct Reading {
    /// csv, tsv, jsonl, json or text, whatever the files are called.
    input_format: Option<String>,
    /// What separates a table's cells, such as `;` or `tab`.
    delimiter: Option<String>,
    /// The text's encoding, such as windows-1252.
    encoding: Option<String>,
    /// The columns of a table that has no header row, as in `text,label`.
    column_names: Option<String>,
    /// How many rows stand above the table.
    skip_rows: Option<usize>,
    /// A workbook's sheet, by name or by number from 1.
    sheet: Option<String>,
    /// Take each line of a text file as a record.
    #[serde(default)]
    lines: bool,
}

impl Reading {
    pub fn pass_to(self, ganger: &mut Ganger) {
        if self.lines {
            ganger.switch("lines");
        }
        self.options().into_iter().for_each(|(name, value)| ganger.option(name, value));
    }

    /// `said`, with each option for reading called what a caller knows it as.
    pub fn reworded(said: &str) -> String {
        let names = Self::default().options().map(|(name, _)| name).into_iter().chain(["lines"]);
        names.fold(said.to_owned(), |said, name| {
            said.replace(&format!("--{name}"), &format!("start_map's `{}`", name.replace('-', "_")))
        })
    }

    fn options(self) -> [(&'static str, Option<String>); 6] {
        [
            ("input-format", self.input_format),
            ("delimiter", self.delimiter),
            ("encoding", self.encoding),
            ("column-names", self.column_names),
            ("skip-rows", self.skip_rows.map(|rows| rows.to_string())),
            ("sheet", self.sheet),
        ]
    }
}
