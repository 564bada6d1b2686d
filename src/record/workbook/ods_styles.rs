//! The number formats of an OpenDocument spreadsheet, respelt as Excel's codes.

use std::collections::HashMap;
use std::io;

use quick_xml::events::{BytesStart, Event};

use super::book::check_held;
use super::format::NumberFormat;
use super::xml::{self, attribute, is_set, parsed};

/// More digits or letters than any real format has.
const MOST: usize = 60;
/// What a style takes in memory besides its name, at most.
const STYLE_OVERHEAD: u64 = 2048;

#[derive(Default)]
pub(super) struct OdsStyles {
    /// The format and the parent of each cell style.
    cell_styles: HashMap<String, (Option<String>, Option<String>)>,
    codes: HashMap<String, String>,
    formats: HashMap<String, NumberFormat>,
    pub(super) hidden_sheet_styles: Vec<String>,
    /// The style that is being read.
    name: String,
    draft: Option<Draft>,
    held: u64,
}

#[derive(Default)]
struct Draft {
    /// The sections with conditions, which come first.
    earlier: String,
    code: String,
    /// The digits, from the right, each with the text after it.
    digits: Vec<(char, String)>,
    /// The digit that the coming text follows.
    embedded_at: Option<usize>,
    in_text: bool,
}

impl OdsStyles {
    pub(super) fn format(&self, cell_style: &str) -> Option<&NumberFormat> {
        let parent = |style: &&(_, Option<String>)| self.cell_styles.get(style.1.as_ref()?);
        let mut line = std::iter::successors(self.cell_styles.get(cell_style), parent).take(MOST);
        self.formats.get(line.find_map(|(format, _)| format.as_ref())?)
    }

    /// Takes each event of the parts that define styles.
    pub(super) fn add(&mut self, event: &Event<'_>) -> io::Result<()> {
        match (event, &mut self.draft) {
            (Event::Start(tag), None) => self.open(tag),
            (Event::Start(tag), Some(draft)) => draft.open(tag, &self.codes),
            (Event::End(tag), Some(draft)) if tag.local_name().as_ref().ends_with("-style") => {
                let code = std::mem::take(&mut draft.code);
                self.formats
                    .insert(self.name.clone(), NumberFormat::parse(&format!("{}{code}", draft.earlier)));
                self.held += 32 * (draft.earlier.len() + code.len()) as u64;
                self.codes.insert(self.name.clone(), code);
                self.draft = None;
            }
            (Event::End(tag), Some(draft)) => draft.close(tag.local_name().as_ref()),
            (_, Some(draft)) if draft.in_text => draft.add_text(&xml::text(event)?),
            _ => {}
        }
        let unfinished = self.draft.as_ref().map_or(0, |draft| 32 * (draft.earlier.len() + draft.code.len()));
        check_held(self.held + unfinished as u64)
    }

    fn open(&mut self, tag: &BytesStart<'_>) {
        let owned = |name| attribute(tag, name).map(String::from);
        match tag.local_name().as_ref() {
            "style" => {
                self.name = owned("name").unwrap_or_default();
                if attribute(tag, "family").is_some_and(|family| family == "table-cell") {
                    self.cell_styles
                        .insert(self.name.clone(), (owned("data-style-name"), owned("parent-style-name")));
                }
            }
            "number-style" | "currency-style" | "percentage-style" => {
                (self.name, self.draft) = (owned("name").unwrap_or_default(), Some(Draft::default()));
            }
            "table-properties" if attribute(tag, "display").is_some_and(|shown| shown == "false") => {
                self.hidden_sheet_styles.push(std::mem::take(&mut self.name));
            }
            _ => return,
        }
        self.held += STYLE_OVERHEAD + 2 * tag.len() as u64;
    }
}

impl Draft {
    fn open(&mut self, tag: &BytesStart<'_>, codes: &HashMap<String, String>) {
        let count = |name| parsed(tag, name).unwrap_or(0_usize).min(MOST);
        match tag.local_name().as_ref() {
            "number" => {
                let is_scaled = attribute(tag, "display-factor").is_some();
                if count("decimal-places") > 0 || is_set(tag, "grouping") || is_scaled {
                    self.code.push('.');
                }
                self.digits = vec![('0', String::new()); count("min-integer-digits")];
                self.reach(0);
            }
            "embedded-text" => {
                self.reach(count("position"));
                (self.embedded_at, self.in_text) = (Some(count("position")), true);
            }
            "text" => self.in_text = true,
            "currency-symbol" => {
                self.code.push('.');
                self.in_text = true;
            }
            "scientific-number" | "fraction" => self.code.push_str(".0"),
            "map" => {
                let code = attribute(tag, "apply-style-name").and_then(|name| codes.get(&*name));
                if let (Some(condition), Some(code)) = (attribute(tag, "condition"), code) {
                    self.earlier += &format!("[{}]{code};", condition.trim_start_matches("value()"));
                }
            }
            _ => {}
        }
    }

    fn reach(&mut self, digit: usize) {
        self.digits.resize(self.digits.len().max(digit + 1), ('#', String::new()));
    }

    fn add_text(&mut self, text: &str) {
        let embedded = self.embedded_at.and_then(|at| self.digits.get_mut(at));
        let code = embedded.map_or(&mut self.code, |(_, after)| after);
        for letter in text.chars().take(MOST) {
            code.extend((letter != '%').then_some('\\').into_iter().chain([letter]));
        }
    }

    fn close(&mut self, name: &str) {
        (self.embedded_at, self.in_text) = (None, false);
        if name == "number" {
            self.code.extend(self.digits.drain(..).rev().map(|(digit, after)| format!("{digit}{after}")));
        }
    }
}
