//! Counts what a reader passes over, for the notes.

use std::collections::BTreeMap;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LeftOut {
    Picture,
    Chart,
    Diagram,
    Object,
    HiddenSlide,
    OffSlide,
    Symbol,
    HiddenText,
    TrackedChange,
    Numerals,
    StyleRules,
    Spans,
}

#[derive(Default)]
pub(crate) struct Tally(BTreeMap<LeftOut, usize>);

impl Tally {
    pub fn add(&mut self, what: LeftOut) {
        *self.0.entry(what).or_default() += 1;
    }

    pub fn notes(&self) -> Vec<String> {
        self.0.iter().map(|(what, count)| what.note(*count)).collect()
    }
}

impl LeftOut {
    /// What stands in its place in the text.
    pub fn mark(self) -> &'static str {
        match self {
            Self::Picture => "[picture]",
            Self::Chart => "[chart]",
            Self::Diagram => "[diagram]",
            _ => "[embedded object]",
        }
    }

    fn note(self, count: usize) -> String {
        let counted = |noun, fate| match count {
            1 => format!("1 {noun} is {fate}"),
            _ => format!("{count} {noun}s are {fate}"),
        };
        match self {
            Self::Picture => counted("picture", "left out"),
            Self::Chart => counted("chart", "left out"),
            Self::Diagram => counted("diagram", "left out"),
            Self::Object => counted("embedded object", "left out"),
            Self::HiddenSlide => counted("hidden slide", "left out"),
            Self::OffSlide => counted("shape", "off the slide and left out"),
            Self::Symbol => counted("unknown symbol", "written as \u{fffd}"),
            Self::HiddenText => "hidden text is left out".into(),
            Self::TrackedChange => "tracked changes are read as if accepted".into(),
            Self::Numerals => "list numbers in words or in other scripts are written as digits".into(),
            Self::StyleRules => {
                "there are too many style rules to apply, so hidden text may be included".into()
            }
            Self::Spans => {
                "merged cells cover too much to lay out, so values may be in the wrong column".into()
            }
        }
    }
}
