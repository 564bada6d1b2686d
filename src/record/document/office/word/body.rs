//! Walks the paragraphs and tables of one part of a Word file.

use std::collections::HashMap;
use std::mem::{replace, take};

use super::fields::{self, Field};
use super::numbering::Numbering;
use super::styles::{RunStyle, Styles, heading_level};
use crate::record::document::markup::{Cell, Element, LeftOut, Look, Tables, Tally, Text, math};
use crate::record::document::office::package::{alternative, drawn};

pub(super) struct Writer<'a> {
    pub tally: Tally,
    pub has_words: bool,
    /// For each kind of note, the id and the mark of those that the text has referred to.
    pub references: HashMap<String, Vec<(String, String)>>,
    styles: Styles<'a>,
    numbering: Numbering<'a>,
    tables: Tables,
    story: Story<'a>,
}

/// One flow of text: the body, a cell, a text box or a note.
#[derive(Default)]
struct Story<'a> {
    text: Text,
    /// The styles of the current paragraph.
    paragraph: Vec<&'a Element>,
    fields: Vec<Field>,
    /// Text boxes wait for the end of the paragraph, so as not to split a sentence.
    boxes: Vec<String>,
    /// The end of the last paragraph is deleted or hidden, so the next one continues it.
    runs_on: bool,
}

impl<'a> Writer<'a> {
    pub fn new(styles: Styles<'a>, numbering: Numbering<'a>) -> Self {
        let (tally, has_words, references, tables, story) = Default::default();
        Self { tally, has_words, references, styles, numbering, tables, story }
    }

    pub fn capture(&mut self, parent: &Element) -> String {
        let outer = take(&mut self.story);
        self.children(parent, RunStyle::default());
        self.write_boxes();
        replace(&mut self.story, outer).text.finish()
    }

    fn children(&mut self, parent: &Element, style: RunStyle) {
        for child in parent.elements() {
            self.element(child, style);
        }
    }

    fn element(&mut self, element: &Element, style: RunStyle) {
        match &*element.name {
            "p" => self.paragraph(element),
            "tbl" => self.table(element),
            "r" => self.children(element, self.styles.of_run(element, &self.story.paragraph)),
            "sdt" => self.control(element, style),
            "AlternateContent" => alternative(element).into_iter().for_each(|it| self.children(it, style)),
            "del" | "moveFrom" => self.tally.add(LeftOut::TrackedChange),
            "ins" | "moveTo" => {
                self.tally.add(LeftOut::TrackedChange);
                self.children(element, style);
            }
            "fldChar" => self.field(element, style),
            "fldSimple" if element.find("t").is_none() => {
                let field =
                    Field { code: element.get("instr").unwrap_or_default().into(), ..Field::default() };
                self.end_field(field, style);
            }
            "instrText" => {
                self.story.fields.last_mut().into_iter().for_each(|it| it.code.push_str(&element.text))
            }
            "pPr" | "rPr" | "tcPr" | "sdtPr" | "sectPr" => {}
            "t" => {
                let text = style.font.decode(&element.text, &mut self.tally);
                self.write(&text, style);
            }
            "sym" => {
                let code = element.get("char").and_then(|code| u32::from_str_radix(code, 16).ok());
                let text = fields::symbol(element.get("font").unwrap_or_default(), code, &mut self.tally);
                self.write(&text, style);
            }
            "tab" | "ptab" => self.write("\t", style),
            "noBreakHyphen" => self.write("-", style),
            "oMath" | "oMathPara" => {
                self.has_words = true;
                self.story.text.equation(&math::from_office(element), style.look);
            }
            "ruby" => {
                let [base, reading] = ["rubyBase", "rt"].map(|name| element.at(name).map(Element::all_text));
                self.write(&format!("{}({})", base.unwrap_or_default(), reading.unwrap_or_default()), style);
            }
            "commentReference" => self.refer(element),
            _ if style.is_hidden => {
                if element.find("t").is_some() {
                    self.tally.add(LeftOut::HiddenText);
                }
            }
            "br" | "cr" => self.story.text.end_line(),
            "footnoteReference" | "endnoteReference" => self.refer(element),
            "txbxContent" => {
                let text = self.capture(element);
                self.story.boxes.push(text);
            }
            // A watermark, or decorative lettering.
            "textpath" => self.story.boxes.extend(element.get("string").map(String::from)),
            _ => match drawn(element) {
                Some(what) => {
                    self.tally.add(what);
                    self.story.text.apart(what.mark(), Look::default());
                }
                None => self.children(element, style),
            },
        }
    }

    fn write(&mut self, text: &str, style: RunStyle) {
        let is_blank = text.trim().is_empty();
        // The result of a field within another's code is not shown.
        if let Some((last, outer)) = self.story.fields.split_last()
            && (last.replaces(text) || outer.iter().any(|field| field.is_in_code))
        {
            return;
        }
        self.story.fields.iter_mut().for_each(|field| field.has_result |= !is_blank);
        if !style.is_hidden {
            self.has_words |= !is_blank;
            self.story.text.write(&text.replace(['\n', '\r'], " "), style.look);
        } else if !is_blank {
            self.tally.add(LeftOut::HiddenText);
        }
    }

    fn paragraph(&mut self, paragraph: &Element) {
        self.story.paragraph = self.styles.of_paragraph(paragraph);
        let end = paragraph.at("pPr").unwrap_or(paragraph);
        let is_deleted = end.at("rPr/del").or(end.at("rPr/moveFrom")).is_some();
        let runs_on = is_deleted || self.styles.of_run(end, &self.story.paragraph).is_hidden;
        let is_shown = |run: &Element| !self.styles.of_run(run, &self.story.paragraph).is_hidden;
        let mut kept = paragraph.elements().filter(|it| !it.is("moveFrom")).flat_map(Element::descendants);
        let is_gone = runs_on && !kept.any(|run| run.at("t").is_some() && is_shown(run));
        let mut is_item = false;
        if !is_gone && !self.story.runs_on {
            let label = self.numbering.count(paragraph, &self.styles, &mut self.tally);
            let label = label.filter(|label| !label.text.trim().is_empty());
            let heading =
                heading_level(paragraph, &self.story.paragraph).map(|level| "#".repeat(level) + " ");
            is_item = label.is_some() && heading.is_none();
            if !is_item {
                self.story.text.end_paragraph();
            }
            let indent = label.as_ref().map(|label| "  ".repeat(label.level));
            self.story.text.mark_next(&heading.or(indent).unwrap_or_default());
            self.story.text.mark_next(&label.map(|label| label.text + " ").unwrap_or_default());
        }
        self.children(paragraph, RunStyle::default());
        // A tick box or a menu that lacks its end must not swallow the rest of the text.
        while let Some(field) = self.story.fields.pop_if(|field| field.state.is_some()) {
            self.end_field(field, RunStyle::default());
        }
        // A number can be all there is, as in the first column of a table.
        let marker = self.story.text.unmark();
        if is_item && marker.contains(char::is_alphanumeric) {
            self.story.text.plain(&marker);
        }
        self.story.runs_on = runs_on && (self.story.runs_on || !is_gone);
        if !runs_on {
            if is_item {
                self.story.text.end_line()
            } else {
                self.story.text.end_paragraph()
            }
            self.write_boxes();
        }
    }

    fn write_boxes(&mut self) {
        for text in take(&mut self.story.boxes) {
            self.story.text.block(&text);
        }
    }

    fn control(&mut self, control: &Element, style: RunStyle) {
        match fields::control(control).filter(|_| control.find("tbl").is_none()) {
            Some(state) => {
                let run = control.find("r").map(|run| self.styles.of_run(run, &self.story.paragraph));
                let is_block = control.at("sdtContent/p").is_some();
                self.write(state, run.unwrap_or(style));
                if is_block {
                    self.story.text.end_paragraph();
                }
            }
            None => self.children(control, style),
        }
    }

    fn field(&mut self, mark: &Element, style: RunStyle) {
        let fields = &mut self.story.fields;
        match mark.get("fldCharType") {
            Some("begin") => fields.push(Field::begin(mark)),
            Some("separate") => fields.last_mut().into_iter().for_each(|field| field.is_in_code = false),
            _ => fields.pop().into_iter().for_each(|field| self.end_field(field, style)),
        }
    }

    fn end_field(&mut self, field: Field, style: RunStyle) {
        let is_in_code = self.story.fields.iter().any(|outer| outer.is_in_code);
        if let Some(text) = field.end(&mut self.tally).filter(|_| !is_in_code) {
            self.write(&text, style);
        }
    }

    /// Notes are numbered in the order of the text, as on the page. Their ids are in the order of writing.
    fn refer(&mut self, reference: &Element) {
        let kind = reference.name.trim_end_matches("Reference");
        let earlier = self.references.entry(kind.into()).or_default();
        let mark = format!("[^{}{}]", if kind == "footnote" { "" } else { kind }, earlier.len() + 1);
        self.story.text.plain(&mark);
        earlier.push((reference.get("id").unwrap_or_default().into(), mark));
    }

    fn table(&mut self, table: &Element) {
        let mut rows: Vec<Vec<Cell>> = Vec::new();
        // The row and the index of the cell that starts at each column of the last row.
        let mut above = HashMap::<usize, (usize, usize)>::new();
        for (row, _) in within(table, "tr") {
            if row.at("trPr/del").is_some() {
                self.tally.add(LeftOut::TrackedChange);
                continue;
            }
            let skipped = row.at("trPr/gridBefore").and_then(|it| it.number("val")).filter(|it| *it > 0);
            let mut cells = Vec::from_iter(skipped.map(|_| Cell::new(String::new(), skipped, None)));
            let (mut column, last_row) = (cells.first().map_or(0, |cell| cell.columns), take(&mut above));
            for (cell, state) in within(row, "tc") {
                let text = state.map_or_else(|| self.capture(cell), String::from);
                let new = Cell::new(text, cell.at("tcPr/gridSpan").and_then(|it| it.number("val")), None);
                let width = new.columns;
                let continues = |path| {
                    new.text.is_empty() && cell.at(path).is_some_and(|it| it.get("val") != Some("restart"))
                };
                match (last_row.get(&column), cells.last_mut()) {
                    (Some(&(top, index)), _)
                        if continues("tcPr/vMerge") && rows[top][index].columns == width =>
                    {
                        rows[top][index].rows += 1;
                        above.insert(column, (top, index));
                    }
                    (_, Some(left)) if continues("tcPr/hMerge") && cell.at("tcPr/vMerge").is_none() => {
                        left.columns += width;
                    }
                    _ => {
                        above.insert(column, (rows.len(), cells.len()));
                        cells.push(new);
                    }
                }
                column += width;
            }
            cells.iter_mut().for_each(|cell| cell.is_heading = row.has_on("trPr/tblHeader"));
            rows.push(cells);
        }
        self.story.text.block(&self.tables.write(rows, &mut self.tally));
    }
}

/// The rows of a table or the cells of a row, each with the state of any content control that is wrapped round it.
fn within<'e>(parent: &'e Element, name: &str) -> Vec<(&'e Element, Option<&'static str>)> {
    let found = |child: &'e Element| match fields::control(child) {
        _ if child.is(name) => vec![(child, None)],
        Some(state) => within(child, name).into_iter().map(|(inner, _)| (inner, Some(state))).collect(),
        None => within(child, name),
    };
    parent.elements().flat_map(found).collect()
}
