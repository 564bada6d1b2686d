//! Finds how a run of a Word file looks, through the styles that it inherits from.

use std::collections::HashMap;
use std::iter::successors;

use crate::record::document::markup::{Element, Font, Look, Shift};

/// Styles can be based on each other in a circle.
const MAX_ANCESTORS: usize = 32;
/// In half points. Text that is moved less, or is longer, is only being aligned.
const MIN_SCRIPT_RISE: i64 = 4;
const MAX_SCRIPT_CHARS: usize = 6;

pub(super) struct Styles<'a> {
    by_id: HashMap<&'a str, &'a Element>,
    default_paragraph: Option<&'a str>,
    defaults: Option<&'a Element>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct RunStyle {
    pub look: Look,
    pub font: Font,
    pub is_hidden: bool,
}

impl<'a> Styles<'a> {
    pub fn new(part: &'a Element) -> Self {
        let is_default = |it: &&Element| {
            it.get("type") == Some("paragraph") && matches!(it.get("default"), Some("1" | "true"))
        };
        Self {
            by_id: part.all("style").filter_map(|style| Some((style.get("styleId")?, style))).collect(),
            default_paragraph: part.all("style").find(is_default).and_then(|style| style.get("styleId")),
            defaults: part.at("docDefaults/rPrDefault"),
        }
    }

    /// The style and those that it is based on, nearest first.
    pub fn chain(&self, id: Option<&str>) -> impl Iterator<Item = &'a Element> + use<'a, '_> {
        let find = |id: Option<&str>| self.by_id.get(id?).copied();
        successors(find(id), move |style| find(style.value("basedOn"))).take(MAX_ANCESTORS)
    }

    pub fn of_paragraph(&self, paragraph: &Element) -> Vec<&'a Element> {
        self.chain(paragraph.value("pPr/pStyle").or(self.default_paragraph)).collect()
    }

    /// `run` is anything with an `rPr` in it.
    pub fn of_run(&self, run: &Element, paragraph: &[&Element]) -> RunStyle {
        let character: Vec<_> = self.chain(run.value("rPr/rStyle")).collect();
        let all = || [run].into_iter().chain(character.iter().chain(paragraph).copied()).chain(self.defaults);
        // A switch that is on in both the character style and the paragraph style is off.
        let switch = |path| {
            let of =
                |styles: &[&Element]| styles.iter().find_map(|it| it.at(path)).is_some_and(Element::is_on);
            run.at(path).map_or_else(|| of(&character) != of(paragraph), Element::is_on)
        };
        let is_short = || run.at("t").is_some_and(|it| it.text.trim().chars().count() <= MAX_SCRIPT_CHARS);
        let rise = run.at("rPr/position").and_then(|it| it.number("val")).filter(|_| is_short()).unwrap_or(0);
        let shift = match all().find_map(|it| it.value("rPr/vertAlign")) {
            Some("superscript") => Some(Shift::Up),
            Some("subscript") => Some(Shift::Down),
            _ if rise >= MIN_SCRIPT_RISE => Some(Shift::Up),
            _ if rise <= -MIN_SCRIPT_RISE => Some(Shift::Down),
            _ => None,
        };
        let font = all()
            .filter_map(|it| it.at("rPr/rFonts"))
            .find_map(|it| it.get("asciiTheme").or(it.get("ascii")));
        let is_doubly_struck = all().find_map(|it| it.at("rPr/dstrike")).is_some_and(Element::is_on);
        RunStyle {
            look: Look { shift, is_struck: switch("rPr/strike") || is_doubly_struck },
            font: font.map(Font::named).unwrap_or_default(),
            is_hidden: switch("rPr/vanish"),
        }
    }
}

pub(super) fn heading_level(paragraph: &Element, styles: &[&Element]) -> Option<usize> {
    let outline = [paragraph].iter().chain(styles).find_map(|it| it.at("pPr/outlineLvl")?.number("val"));
    // A style's id is in the author's language, but the name of a built-in one is always English.
    let name = styles.first().and_then(|it| it.value("name")).or(paragraph.value("pPr/pStyle"));
    let level = match name.unwrap_or_default().to_ascii_lowercase().as_str() {
        "title" => 1,
        name => name
            .strip_prefix("heading")
            .and_then(|it| it.trim().parse().ok())
            .or_else(|| outline?.checked_add(1))?,
    };
    (1..=9).contains(&level).then_some(level.min(6) as usize)
}
