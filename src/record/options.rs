//! The user's overrides of what is detected about an input, and their checks.

use std::collections::HashSet;
use std::str::FromStr;

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use super::column_key;
use crate::error::{Error, Result, closest};

/// What front ends call the fields of [`ReadOptions`].
pub(crate) const READ_OPTIONS: [&str; 9] = [
    "input_format",
    "delimiter",
    "encoding",
    "column_names",
    "skip_rows",
    "sheet",
    "lines",
    "query",
    "attach",
];

/// How to read the inputs. Whatever is not set is detected for each file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ReadOptions {
    pub(crate) format: Option<InputFormat>,
    /// One character, or `tab`.
    pub(crate) delimiter: Option<String>,
    pub(crate) encoding: Option<String>,
    /// The names of a table's columns, when it has no header row.
    pub(crate) column_names: Option<Vec<String>>,
    /// Lines to pass over at the top of each file.
    pub(crate) skip_rows: Option<usize>,
    /// A workbook's sheet, by name or by number from 1, or `all`.
    pub(crate) sheet: Option<String>,
    /// Each line of text is a record.
    pub(crate) lines: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) attach: Option<Attach>,
    /// The SELECT that gives the records of a SQLite file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) query: Option<String>,
}

/// Which pages of a PDF go to the model as pictures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Attach {
    /// Those with no real text.
    #[default]
    Auto,
    Always,
    Never,
}

impl FromStr for Attach {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        serde_json::from_value(name.trim().to_lowercase().into())
            .map_err(|_| "give auto, always or never".into())
    }
}

/// The formats that a user can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum InputFormat {
    Csv,
    Tsv,
    Jsonl,
    Json,
    Text,
}

impl FromStr for InputFormat {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        const NAMES: [&str; 5] = ["csv", "tsv", "jsonl", "json", "text"];
        match name.trim().to_lowercase().as_str() {
            "csv" => Ok(Self::Csv),
            "tsv" => Ok(Self::Tsv),
            "jsonl" | "ndjson" => Ok(Self::Jsonl),
            "json" => Ok(Self::Json),
            "text" | "txt" => Ok(Self::Text),
            _ => {
                let guess = closest(name, NAMES).map(|name| format!(" (did you mean {name}?)"));
                Err(format!("the input formats are {}{}", NAMES.join(", "), guess.unwrap_or_default()))
            }
        }
    }
}

impl ReadOptions {
    /// Refuses values that mean nothing and options that contradict each other.
    pub(super) fn check(&self) -> Result<()> {
        self.separator()?;
        self.named_encoding()?;
        self.check_column_names()?;
        let names_other_than_text = self.format.is_some_and(|format| format != InputFormat::Text);
        if self.lines && (names_other_than_text || self.describes_table()) {
            return Err(Error::usage("--lines reads plain text, but other options describe a table or JSON")
                .with_hint("drop --lines: each row or JSON value is a record already"));
        }
        Ok(())
    }

    /// Whether an option is set that only a table can use.
    pub(super) fn describes_table(&self) -> bool {
        self.delimiter.is_some() || self.column_names.is_some()
    }

    pub(super) fn separator(&self) -> Result<Option<char>> {
        let Some(delimiter) = &self.delimiter else { return Ok(None) };
        match delimiter.to_lowercase().as_str() {
            "tab" | "\\t" => Ok(Some('\t')),
            "comma" => Ok(Some(',')),
            "semicolon" => Ok(Some(';')),
            "pipe" => Ok(Some('|')),
            "space" => Ok(Some(' ')),
            _ => match delimiter.parse() {
                Ok('"' | '\r' | '\n') | Err(_) => {
                    Err(Error::usage(format!("--delimiter {delimiter:?} cannot separate cells"))
                        .with_hint("give one character other than a quote or a line break, or the word tab"))
                }
                Ok(separator) => Ok(Some(separator)),
            },
        }
    }

    pub(super) fn named_encoding(&self) -> Result<Option<&'static Encoding>> {
        let Some(label) = &self.encoding else { return Ok(None) };
        // People also write `latin-1` and `utf_8`, which the standard spells otherwise.
        [label.clone(), label.replace('_', "-"), label.replace(['-', '_'], "")]
            .iter()
            .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))
            .map(Some)
            .ok_or_else(|| {
                Error::usage(format!("--encoding {label:?} is not a known encoding"))
                    .with_hint("use a name such as utf-8, utf-16le, windows-1252, shift_jis or gbk")
            })
    }

    fn check_column_names(&self) -> Result<()> {
        let Some(names) = &self.column_names else { return Ok(()) };
        let mut keys = HashSet::new();
        let is_usable = |key: String| !key.is_empty() && keys.insert(key);
        if !names.is_empty() && names.iter().map(|name| column_key(name)).all(is_usable) {
            return Ok(());
        }
        Err(Error::usage(format!("--column-names {:?} has an empty or repeated name", names.join(",")))
            .with_hint("give each column a name of its own, as in --column-names text,label"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelt_format_gets_a_suggestion() {
        assert_eq!("TSV".parse(), Ok(InputFormat::Tsv));
        assert!("jsonlines".parse::<InputFormat>().unwrap_err().contains("did you mean jsonl?"));
    }

    #[test]
    fn options_take_their_usual_spellings() {
        for tab in ["tab", "\\t", "\t"] {
            let options = ReadOptions { delimiter: Some(tab.into()), ..Default::default() };
            assert_eq!(options.separator().unwrap(), Some('\t'));
        }
        let options = ReadOptions { encoding: Some("latin-1".into()), ..Default::default() };
        assert_eq!(options.named_encoding().unwrap(), Some(encoding_rs::WINDOWS_1252));
    }

    #[test]
    fn a_meaningless_option_is_named() {
        let none = ReadOptions::default;
        for (options, name) in [
            (ReadOptions { delimiter: Some("::".into()), ..none() }, "--delimiter"),
            (ReadOptions { encoding: Some("runes".into()), ..none() }, "--encoding"),
            (ReadOptions { column_names: Some(vec!["a".into(), " A".into()]), ..none() }, "--column-names"),
            (ReadOptions { lines: true, format: Some(InputFormat::Csv), ..none() }, "--lines"),
        ] {
            assert!(options.check().unwrap_err().to_string().starts_with(name), "{name}");
        }
    }
}
