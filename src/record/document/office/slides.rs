//! Reads a PowerPoint file: each slide in the order of the show, with its speaker notes and comments.

use std::collections::HashSet;

use super::package::{Package, alternative, drawn};
use super::places::{self, Area, Row};
use crate::record::document::content::{Content, Unreadable};
use crate::record::document::markup::numerals::Numerals;
use crate::record::document::markup::{Cell, Element, Font, LeftOut, Look, Shift, Tables, Tally, Text, math};

const LEVELS: usize = 9;
/// A wider row of shapes is part of a drawing.
const MAX_COLUMNS: usize = 32;

pub(super) fn read(package: &mut Package, path: &str, show: &Element) -> Result<Content, Unreadable> {
    let slides = package.links(path)?;
    let (mut writer, mut text) = (Writer::default(), Text::default());
    let size = show.at("sldSz").and_then(|it| it.number("cx").zip(it.number("cy")));
    let (mut templates, mut seen) = (HashSet::new(), HashSet::new());
    for (index, entry) in show.at("sldIdLst").into_iter().flat_map(|list| list.all("sldId")).enumerate() {
        let path = slides.from(entry)?;
        let (slide, links) = (package.part(path)?, package.links(path)?);
        if matches!(slide.get("show"), Some("0" | "false")) {
            writer.tally.add(LeftOut::HiddenSlide);
            continue;
        }
        let layout = package.linked(&links, "slideLayout")?;
        text.block(&format!("[Slide {}]", index + 1));
        if let Some(shapes) = slide.at("cSld/spTree") {
            text.block(&writer.shapes(shapes, &layout, size));
        }
        if slide.at("cSld/bg/bgPr/blipFill").is_some() {
            writer.tally.add(LeftOut::Picture);
        }
        // Fixed text of the layout and the master is on many slides, and is given at the first.
        let mut template = links.of_kind("slideLayout").filter(|_| shows_template(&slide)).map(String::from);
        while let Some(path) = template.take().filter(|path| templates.insert(path.clone())) {
            let part = package.part(&path)?;
            for shape in part.descendants().filter(|it| it.is("sp") && role(it).is_none() && !is_hidden(it)) {
                let words = Writer::default().paragraphs(shape, None);
                if seen.insert(words.clone()) {
                    text.labelled("[Slide template]", &words);
                }
            }
            let links = package.links(&path)?;
            template = links.of_kind("slideMaster").filter(|_| shows_template(&part)).map(String::from);
        }
        let notes = package.linked(&links, "notesSlide")?;
        // The page of notes also holds the slide's picture and number.
        for shape in notes.descendants().filter(|it| it.is("sp") && matches!(role(it), None | Some("body"))) {
            text.labelled("[Speaker notes]", &writer.paragraphs(shape, None));
        }
        for comment in package.linked(&links, "comments")?.descendants() {
            if comment.is("text") {
                text.labelled("[Comment]", &comment.text);
            } else if comment.is("cm") || comment.is("reply") {
                text.labelled("[Comment]", &writer.paragraphs(comment, None));
            }
        }
    }
    // Marks alone would pass for the text of a file that holds only pictures.
    Ok(Content {
        text: if writer.has_words { text.finish() } else { String::new() },
        notes: writer.tally.notes(),
    })
}

#[derive(Default)]
struct Writer {
    tally: Tally,
    tables: Tables,
    has_words: bool,
}

impl Writer {
    /// `slide` is its size. The shapes within a group have none, since they are placed by the group's own measure.
    fn shapes(&mut self, group: &Element, layout: &Element, slide: Option<(i64, i64)>) -> String {
        let (mut text, mut placed, mut footers) = (Text::default(), Vec::new(), Vec::new());
        let mut shapes: Vec<_> = group.elements().collect();
        shapes.sort_by_key(|shape| !is_title(shape));
        for shape in shapes {
            let shown = if shape.is("AlternateContent") {
                alternative(shape).and_then(|it| it.elements().next())
            } else {
                None
            };
            let area = Area::of(shown.unwrap_or(shape)).or_else(|| Area::of(in_layout(shape, layout)?));
            if area.as_ref().zip(slide).is_some_and(|(area, slide)| area.is_off(slide)) {
                if !Self::default().shape(shape, layout).is_empty() {
                    self.tally.add(LeftOut::OffSlide);
                }
                continue;
            }
            let words = self.shape(shape, layout);
            match area {
                _ if matches!(role(shape), Some("dt" | "ftr" | "sldNum")) => footers.push(words),
                Some(area) if !is_title(shape) && !words.is_empty() => placed.push((area, words)),
                _ => text.block(&words),
            }
        }
        self.arrange(&places::rows(placed), &mut text);
        footers.iter().for_each(|words| text.block(words));
        text.finish()
    }

    fn shape(&mut self, shape: &Element, layout: &Element) -> String {
        if is_hidden(shape) {
            if shape.find("t").is_some() {
                self.tally.add(LeftOut::HiddenText);
            }
            String::new()
        } else if let Some(what) = drawn(shape) {
            self.tally.add(what);
            what.mark().into()
        } else if shape.is("sp") {
            let words = self.paragraphs(shape, in_layout(shape, layout));
            if is_title(shape) && !words.is_empty() { format!("# {words}") } else { words }
        } else if shape.is("tbl") {
            self.table(shape)
        } else if shape.is("AlternateContent") {
            alternative(shape).map(|it| self.shapes(it, layout, None)).unwrap_or_default()
        } else {
            self.shapes(shape, layout, None)
        }
    }

    /// Rows whose shapes stand under each other become a table, so that each stays with its heading.
    fn arrange(&mut self, mut rows: &[Row<String>], text: &mut Text) {
        while let [first, ..] = rows {
            let is_grid = (2..=MAX_COLUMNS).contains(&first.len());
            let cells = |row: &Row<String>| {
                let mut cells = vec![String::new(); first.len()];
                for (at, (_, words)) in places::columns(first, row)?.into_iter().zip(row) {
                    cells[at].clone_from(words);
                }
                Some(cells.into_iter().map(|words| Cell::new(words, None, None)).collect())
            };
            let grid: Vec<_> = rows.iter().take_while(|_| is_grid).map_while(cells).collect();
            rows = &rows[grid.len().max(1)..];
            if grid.len() > 1 {
                text.block(&self.tables.write(grid, &mut self.tally));
            } else {
                first.iter().for_each(|(_, words)| text.block(words));
            }
        }
    }

    fn table(&mut self, table: &Element) -> String {
        let is_covered =
            |it: &Element| ["hMerge", "vMerge"].iter().any(|way| matches!(it.get(way), Some("1" | "true")));
        let mut cell =
            |it: &Element| Cell::new(self.paragraphs(it, None), it.number("gridSpan"), it.number("rowSpan"));
        let row = |row: &Element| row.all("tc").filter(|it| !is_covered(it)).map(&mut cell).collect();
        let rows = table.all("tr").map(row).collect();
        self.tables.write(rows, &mut self.tally)
    }

    /// `model` is the shape of the layout from which this one takes its style.
    fn paragraphs(&mut self, shape: &Element, model: Option<&Element>) -> String {
        let (mut text, mut counts) = (Text::default(), [0; LEVELS]);
        for paragraph in shape.at("txBody").into_iter().flat_map(|body| body.all("p")) {
            if paragraph.all_text().trim().is_empty() {
                continue;
            }
            let own = paragraph.at("pPr");
            let level = own.and_then(|it| it.number("lvl")).unwrap_or(0).clamp(0, LEVELS as i64 - 1) as usize;
            let path = format!("txBody/lstStyle/lvl{}pPr", level + 1);
            let mut settings =
                [own, shape.at(&path), model.and_then(|it| it.at(&path))].into_iter().flatten();
            let bullet = settings.find_map(|it| it.at("buAutoNum").or(it.at("buChar")).or(it.at("buNone")));
            counts[level + 1..].fill(0);
            counts[level] = if bullet.is_some_and(|it| it.is("buAutoNum")) { counts[level] + 1 } else { 0 };
            let label = match bullet {
                Some(rule) if rule.is("buAutoNum") => number(rule, counts[level]),
                Some(rule) if rule.is("buNone") => String::new(),
                Some(rule) => {
                    let font = own.and_then(|it| it.at("buFont")?.get("typeface")).map(Font::named);
                    font.unwrap_or_default().bullet(rule.get("char").unwrap_or_default()) + " "
                }
                None if !matches!(role(shape), Some("obj")) && level == 0 => String::new(),
                None => "- ".into(),
            };
            text.mark_next(&("  ".repeat(level) + &label));
            self.runs(paragraph, &mut text);
            text.unmark();
            text.end_line();
        }
        let text = text.finish();
        self.has_words |= !text.is_empty();
        text
    }

    fn runs(&mut self, parent: &Element, text: &mut Text) {
        for child in parent.elements() {
            match &*child.name {
                "r" | "fld" => self.run(child, text),
                "br" => text.end_line(),
                "oMath" | "oMathPara" => text.equation(&math::from_office(child), Look::default()),
                "AlternateContent" => alternative(child).into_iter().for_each(|it| self.runs(it, text)),
                _ => self.runs(child, text),
            }
        }
    }

    fn run(&mut self, run: &Element, text: &mut Text) {
        let setting = |name| run.at("rPr").and_then(|it| it.get(name));
        let rise = setting("baseline").and_then(|it| it.trim_end_matches('%').parse::<f64>().ok());
        let look = Look {
            shift: rise.filter(|it| *it != 0.0).map(|it| if it > 0.0 { Shift::Up } else { Shift::Down }),
            is_struck: setting("strike").is_some_and(|it| it != "noStrike"),
        };
        let font = |path| run.at(path).and_then(|it| it.get("typeface")).map(Font::named);
        // The font for symbols applies only to characters in their private range.
        let is_symbol = |it: char| ('\u{f020}'..='\u{f0ff}').contains(&it);
        for piece in run.all_text().split_inclusive(|_| true) {
            let font = font("rPr/sym").filter(|_| piece.starts_with(is_symbol)).or(font("rPr/latin"));
            text.write(&font.unwrap_or_default().decode(piece, &mut self.tally), look);
        }
    }
}

fn shows_template(slide: &Element) -> bool {
    !matches!(slide.get("showMasterSp"), Some("0" | "false"))
}

fn is_title(shape: &Element) -> bool {
    matches!(role(shape), Some("title" | "ctrTitle"))
}

fn is_hidden(shape: &Element) -> bool {
    matches!(shape.elements().next().and_then(|it| it.at("cNvPr")?.get("hidden")), Some("1" | "true"))
}

/// What the layout has the shape for, such as `title`.
fn role(shape: &Element) -> Option<&str> {
    Some(shape.at("nvSpPr/nvPr/ph")?.get("type").unwrap_or("obj"))
}

fn in_layout<'a>(shape: &Element, layout: &'a Element) -> Option<&'a Element> {
    let index = |shape: &Element| shape.at("nvSpPr/nvPr/ph")?.number("idx");
    let wanted = index(shape)?;
    layout.at("cSld/spTree")?.all("sp").find(|it| index(it) == Some(wanted))
}

/// The rule's type is a name such as `romanUcParenBoth`.
fn number(rule: &Element, count: i64) -> String {
    let kind = rule.get("type").unwrap_or_default();
    let named = [("alpha", Numerals::RepeatedLetters), ("roman", Numerals::Roman)];
    let numerals = named.iter().find(|it| kind.starts_with(it.0)).map_or(Numerals::Digits, |it| it.1);
    let number =
        numerals.write(rule.number("startAt").unwrap_or(1).saturating_add(count - 1), kind.contains("Uc"));
    match kind {
        _ if kind.ends_with("ParenBoth") => format!("({number}) "),
        _ if kind.ends_with("ParenR") => format!("{number}) "),
        _ => format!("{number}. "),
    }
}
