//! How `start_map` reads its inputs, where a guess would be wrong.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::{Error, Result};
use crate::record::{READ_OPTIONS, ReadOptions};

// As for `RunOptions`, a doc comment here would become the tool's.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadArgs {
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
    /// A workbook's sheet, by name or by number from 1; or `all`.
    sheet: Option<String>,
    /// The SELECT that gives the records of a SQLite file.
    query: Option<String>,
    /// Take each line of a text file as a record.
    #[serde(default)]
    lines: bool,
    /// Which pages of a PDF go as pictures: auto (those with no real text), always or never.
    attach: Option<String>,
}

impl ReadArgs {
    pub fn options(self) -> Result<ReadOptions> {
        let Self { input_format, delimiter, encoding, column_names, skip_rows, sheet, lines, query, attach } =
            self;
        let attach = attach
            .map(|name| name.parse())
            .transpose()
            .map_err(|fault| Error::usage(fault).at("--attach"))?;
        let format = input_format.map(|name| name.parse()).transpose();
        let format = format.map_err(|fault| Error::usage(fault).at("--input-format"))?;
        let column_names = column_names.map(|names| names.split(',').map(String::from).collect());
        Ok(ReadOptions { format, delimiter, encoding, column_names, skip_rows, sheet, lines, query, attach })
    }
}

/// What a caller knows an option as. Any other option is the user's, for starting the server.
pub(super) fn spell(option: &str) -> Option<String> {
    match option {
        "fields" | "reduce" | "where" | "group_by" | "explode" | "keep" | "dedupe" | "gold"
        | "confidence" | "escalate" | "agreement" | "limit" | "output" | "name" => {
            Some(format!("`{option}`"))
        }
        "sample" => Some("`limit`".into()),
        _ => READ_OPTIONS.contains(&option).then(|| format!("start_map's `{option}`")),
    }
}
