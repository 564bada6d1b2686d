//! Writes Markdown with only the marks that change meaning. Nothing is escaped or emphasised, so a sentence of the
//! document is the same sentence here.

use std::mem::take;

/// Stands for a form field that was not filled in.
pub(crate) const BLANK: &str = "[blank]";

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Look {
    pub shift: Option<Shift>,
    pub is_struck: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shift {
    Up,
    Down,
}

#[derive(Default)]
pub(crate) struct Text {
    done: String,
    /// The latest text, all of one look. Editors split it at arbitrary places, so it is marked only when whole.
    run: String,
    look: Look,
    /// Line breaks that are owed if more text comes.
    breaks: usize,
    /// What goes before the next text, such as `## `.
    marker: String,
    /// Where the last struck text ends.
    struck_end: Option<usize>,
}

impl Text {
    pub fn write(&mut self, text: &str, look: Look) {
        let starts_line = self.starts_line();
        let text = if starts_line { text.trim_start() } else { text };
        if text.is_empty() {
            return;
        }
        if starts_line {
            self.start_line();
        } else if look != self.look {
            self.end_run();
        }
        self.look = look;
        self.run.push_str(text);
    }

    pub fn plain(&mut self, text: &str) {
        self.write(text, Look::default());
    }

    /// Keeps what comes next apart from the last word.
    pub fn space(&mut self) {
        let last = if self.run.is_empty() { &self.done } else { &self.run };
        if !last.ends_with(' ') {
            self.write(" ", self.look);
        }
    }

    /// Writes something that is not part of the words on either side, such as the value of a field.
    pub fn apart(&mut self, text: &str, look: Look) {
        self.space();
        self.write(text, look);
        self.space();
    }

    /// Writes an equation, which must not join a number before it: 2 and 1/2 are not 21/2.
    pub fn equation(&mut self, text: &str, look: Look) {
        if self.run.ends_with(char::is_alphanumeric) {
            self.space();
        }
        self.write(text, look);
    }

    pub fn mark_next(&mut self, marker: &str) {
        self.marker.push_str(marker);
    }

    /// Returns the marker if no text came for it.
    pub fn unmark(&mut self) -> String {
        take(&mut self.marker)
    }

    pub fn end_line(&mut self) {
        self.breaks = self.breaks.max(1);
    }

    pub fn end_paragraph(&mut self) {
        self.breaks = 2;
    }

    /// Writes finished Markdown as a paragraph of its own.
    pub fn block(&mut self, markdown: &str) {
        if markdown.is_empty() {
            return;
        }
        self.end_paragraph();
        if !self.marker.is_empty() && markdown.starts_with(['|', '`']) {
            self.start_line();
            self.end_paragraph();
        }
        self.plain(markdown);
        self.end_paragraph();
    }

    /// Writes finished Markdown under a label such as `[Page header]`, unless there is none.
    pub fn labelled(&mut self, label: &str, markdown: &str) {
        if !markdown.is_empty() {
            let gap = if markdown.starts_with(['|', '#', '-']) { "\n\n" } else { " " };
            self.block(&[label, gap, markdown].concat());
        }
    }

    pub fn finish(mut self) -> String {
        self.end_run();
        self.done.truncate(self.done.trim_end().len());
        self.done
    }

    fn starts_line(&self) -> bool {
        self.breaks > 0 || (self.done.is_empty() && self.run.is_empty())
    }

    fn start_line(&mut self) {
        self.end_run();
        self.done.truncate(self.done.trim_end().len());
        let breaks = take(&mut self.breaks);
        if !self.done.is_empty() {
            self.done.push_str(&"\n".repeat(breaks));
        }
        self.done.push_str(&take(&mut self.marker));
    }

    fn end_run(&mut self) {
        let run = take(&mut self.run);
        let words = run.trim();
        if words.is_empty() || self.look == Look::default() {
            return self.done.push_str(&run);
        }
        self.done.push_str(&run[..run.len() - run.trim_start().len()]);
        let continues_strike = self.look.is_struck && self.struck_end == Some(self.done.len());
        if continues_strike {
            self.done.truncate(self.done.len() - "~~".len());
        }
        let follows_digit = self.done.ends_with(|last: char| last.is_ascii_digit());
        let is_ordinal = follows_digit && ["st", "nd", "rd", "th"].contains(&words);
        if self.look.is_struck && !continues_strike {
            self.done.push_str("~~");
        }
        match self.look.shift {
            Some(shift) if !is_ordinal => self.done.push_str(&shift.apply(words)),
            _ => self.done.push_str(words),
        }
        if self.look.is_struck {
            self.done.push_str("~~");
            self.struck_end = Some(self.done.len());
        }
        self.done.push_str(&run[run.trim_end().len()..]);
    }
}

impl Shift {
    /// Uses raised or lowered digits where they exist, and `^(…)` or `_(…)` otherwise.
    pub fn apply(self, text: &str) -> String {
        let (sign, shifted) = match self {
            Self::Up => ('^', "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾"),
            Self::Down => ('_', "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎"),
        };
        let shift = |plain| "0123456789+-−–=()".chars().zip(shifted.chars()).find(|pair| pair.0 == plain);
        match text.chars().map(|plain| Some(shift(plain)?.1)).collect() {
            Some(shifted) => shifted,
            // A sign such as ® and a reference such as [1] cannot be taken for part of a number.
            None if !text.contains(char::is_alphanumeric) || text.starts_with('[') => text.into(),
            None => format!("{sign}({text})"),
        }
    }
}

/// Joins lines with spaces, or with a semicolon where two numbers would otherwise look like one.
pub(crate) fn one_line(text: &str) -> String {
    let mut joined = String::new();
    for line in text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty()) {
        if joined.ends_with(char::is_numeric) && line.starts_with(char::is_numeric) {
            joined.push(';');
        }
        if !joined.is_empty() {
            joined.push(' ');
        }
        joined.push_str(line);
    }
    joined
}
