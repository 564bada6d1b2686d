//! Works out the list numbers of a Word file, which stores only the rules for them.

use std::collections::{HashMap, HashSet};

use super::styles::Styles;
use crate::record::document::markup::numerals::Numerals;
use crate::record::document::markup::{Element, Font, LeftOut, Tally};

const LEVELS: usize = 9;
const MAX_PATTERN_CHARS: usize = 100;

pub(super) struct Numbering<'a> {
    lists: HashMap<&'a str, &'a Element>,
    definitions: HashMap<&'a str, &'a Element>,
    /// Lists with the same definition share their counts.
    counts: HashMap<&'a str, [Option<i64>; LEVELS]>,
    /// The levels of each list that have had an item.
    begun: HashSet<(&'a str, usize)>,
}

pub(super) struct Label {
    pub text: String,
    pub level: usize,
}

impl<'a> Numbering<'a> {
    pub fn new(part: &'a Element) -> Self {
        let by_id = |name, id| part.all(name).filter_map(|it| Some((it.get(id)?, it))).collect();
        let (lists, definitions) = (by_id("num", "numId"), by_id("abstractNum", "abstractNumId"));
        Self { lists, definitions, counts: HashMap::new(), begun: HashSet::new() }
    }

    /// Counts the paragraph, if it is in a list.
    pub fn count(&mut self, paragraph: &Element, styles: &Styles<'_>, tally: &mut Tally) -> Option<Label> {
        let chain = styles.of_paragraph(paragraph);
        let setting =
            |path| [paragraph].into_iter().chain(chain.iter().copied()).find_map(|it| it.value(path));
        let (&id, &list) = self.lists.get_key_value(setting("pPr/numPr/numId")?)?;
        let mut definition = self.definition(list)?;
        if let Some(style) = styles.chain(definition.value("numStyleLink")).next() {
            definition = self.definition(self.lists.get(style.value("pPr/numPr/numId")?)?)?;
        }
        let at_level = |parent: &'a Element, name, level| {
            parent.all(name).find(|it| it.number("ilvl") == Some(level as i64))
        };
        let own = |level: usize| at_level(list, "lvlOverride", level);
        let rule =
            |level| own(level).and_then(|it| it.at("lvl")).or_else(|| at_level(definition, "lvl", level));
        let restart = |level| own(level)?.at("startOverride")?.number("val");
        let start = |level| restart(level).or_else(|| rule(level)?.at("start")?.number("val")).unwrap_or(0);
        let names = |style: &&Element| {
            (0..LEVELS).find(|&it| rule(it).and_then(|it| it.value("pStyle")) == style.get("styleId"))
        };
        let level = setting("pPr/numPr/ilvl").and_then(|it| it.parse().ok());
        let level = level.or_else(|| chain.iter().find_map(names)).unwrap_or(0).min(LEVELS - 1);

        let counts = self.counts.entry(definition.get("abstractNumId")?).or_default();
        if self.begun.insert((id, level)) && restart(level).is_some() {
            counts[level] = None;
        }
        for (other, count) in counts.iter_mut().enumerate() {
            let restarts_within = rule(other).and_then(|it| it.at("lvlRestart")?.number("val"));
            if other == level {
                *count = Some(count.map_or_else(|| start(level), |last| last.saturating_add(1)));
            } else if other < level {
                count.get_or_insert_with(|| start(other));
            } else if restarts_within.is_none_or(|within| (level as i64) < within) {
                *count = None;
            }
        }

        let current = rule(level)?;
        let pattern: String =
            current.value("lvlText").unwrap_or_default().chars().take(MAX_PATTERN_CHARS).collect();
        if format(current) == "bullet" {
            let font =
                current.at("rPr/rFonts").and_then(|it| it.get("ascii")).map(Font::named).unwrap_or_default();
            return Some(Label { text: font.bullet(&pattern), level });
        }
        let mut text = pattern;
        for (index, count) in counts.iter().enumerate() {
            let place = format!("%{}", index + 1);
            if text.contains(&place) {
                let format = rule(index).map_or("decimal", format);
                let format =
                    if current.has_on("isLgl") && format != "decimalZero" { "decimal" } else { format };
                text = text.replace(&place, &numeral(count.unwrap_or_else(|| start(index)), format, tally));
            }
        }
        Some(Label { text, level })
    }

    fn definition(&self, list: &Element) -> Option<&'a Element> {
        self.definitions.get(list.value("abstractNumId")?).copied()
    }
}

fn format(rule: &Element) -> &str {
    rule.find("numFmt").and_then(|it| it.get("val")).unwrap_or("decimal")
}

fn numeral(number: i64, format: &str, tally: &mut Tally) -> String {
    let numerals = match format {
        "none" | "bullet" => return String::new(),
        "decimalZero" => return format!("{number:02}"),
        "lowerLetter" | "upperLetter" => Numerals::RepeatedLetters,
        "lowerRoman" | "upperRoman" => Numerals::Roman,
        _ => Numerals::Digits,
    };
    if matches!(numerals, Numerals::Digits) && !format.starts_with("decimal") {
        tally.add(LeftOut::Numerals);
    }
    numerals.write(number, format.starts_with("upper"))
}
