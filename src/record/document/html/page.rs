//! Walks a page's elements and writes what they show.

use std::mem::{replace, take};

use super::css::{self, Place, Sheets, Style};
use super::forms;
use super::inherited::{Inherited, List};
use crate::record::document::content::Content;
use crate::record::document::markup::{Cell, Element, LeftOut, Look, Tables, Tally, Text, math, one_line};

const NEVER_SHOWN: [&str; 7] = ["script", "style", "template", "datalist", "noembed", "meta", "link"];
#[rustfmt::skip]
const BLOCKS: [&str; 26] = [
    "address", "article", "aside", "blockquote", "body", "caption", "center", "details", "dialog", "div", "dl",
    "fieldset", "figcaption", "figure", "footer", "form", "header", "hgroup", "hr", "legend", "main", "nav", "p",
    "section", "summary", "title",
];
const MAX_INDENT: usize = 8;
const MAX_ADDRESS_BYTES: usize = 2000;

pub(super) fn read(root: &Element) -> Content {
    let (sources, steps) = (css::sources(root), Default::default());
    let place = Place::root(root, &steps);
    let sheets = Sheets::new(&sources, &place);
    let (text, tally, tables) = Default::default();
    let mut page = Page { sheets, text, tally, tables, lists: Vec::new(), words: 0 };
    page.children(&place, Inherited::default());
    if place.is_out_of_steps() {
        page.tally.add(LeftOut::StyleRules);
    }
    Content {
        text: if page.words > 0 { page.text.finish() } else { String::new() },
        notes: page.tally.notes(),
    }
}

struct Page<'a> {
    sheets: Sheets<'a>,
    text: Text,
    tally: Tally,
    tables: Tables,
    /// The lists that enclose this place.
    lists: Vec<List>,
    /// How many pieces of text have been written.
    words: usize,
}

impl Page<'_> {
    fn children(&mut self, place: &Place<'_>, inherited: Inherited) {
        let [before, after] = self.sheets.generated(place);
        self.generated(&before, inherited);
        for child in place.children() {
            if child.element.name.is_empty() {
                self.words(&child.element.text, inherited);
            } else if let Some((style, inherited)) = self.shown(&child, inherited) {
                self.element(&child, &style, inherited);
            }
            if inherited.parts_children {
                self.text.space();
            }
        }
        self.generated(&after, inherited);
    }

    fn generated(&mut self, text: &str, inherited: Inherited) {
        // Fonts of icons keep them in the private range.
        if text.contains(|sign| ('\u{e000}'..='\u{f8ff}').contains(&sign)) {
            self.tally.add(LeftOut::Picture);
        } else if !text.is_empty() {
            self.words(text, inherited);
        }
    }

    /// `None` if the element is hidden.
    fn shown(&mut self, place: &Place<'_>, inherited: Inherited) -> Option<(Style, Inherited)> {
        let element = place.element;
        if NEVER_SHOWN.contains(&&*element.name) {
            return None;
        }
        let style = self.sheets.style(place);
        let is_closed = element.is("dialog") && element.get("open").is_none();
        let is_marked = is_closed || element.get("hidden").is_some_and(|how| how != "until-found");
        let is_hidden = style.get("display").map_or(is_marked, |display| display == "none");
        // A page that is hidden as a whole is waiting for its scripts. A hidden tick box is drawn by its label.
        let is_whole_page = element.is("html") || element.is("body");
        let is_box = element.is("input") && matches!(element.get("type"), Some("checkbox" | "radio"));
        if is_hidden && !is_whole_page && !is_box {
            if element.descendants().any(|it| !it.text.trim().is_empty() || it.is("input")) {
                self.tally.add(LeftOut::HiddenText);
            }
            return None;
        }
        let mut inherited = inherited.under(element, &style);
        inherited.is_invisible &= !is_whole_page;
        Some((style, inherited))
    }

    fn words(&mut self, text: &str, inherited: Inherited) {
        let is_blank = text.trim().is_empty();
        if inherited.is_invisible && !is_blank {
            return self.tally.add(LeftOut::HiddenText);
        }
        self.words += usize::from(!is_blank);
        let text = inherited.font.decode(text, &mut self.tally);
        if inherited.keeps_lines {
            return self.text.write(&text, inherited.look);
        }
        for (index, word) in text.split([' ', '\t', '\n', '\r', '\x0c', '\u{a0}']).enumerate() {
            if index > 0 {
                self.text.space();
            }
            self.text.write(word, inherited.look);
        }
    }

    fn element(&mut self, place: &Place<'_>, style: &Style, inherited: Inherited) {
        let element = place.element;
        match &*element.name {
            "table" => self.table(place, inherited),
            "ul" | "ol" | "menu" => self.list(place, style, inherited),
            "li" => self.item(place, inherited),
            "a" => self.link(place, inherited),
            "pre" => {
                let code = self.capture(place, inherited);
                if !code.is_empty() {
                    self.text.block(&format!("```\n{code}\n```"));
                }
            }
            _ if self.leaf(element, inherited) => {}
            name => {
                let heading =
                    name.strip_prefix('h').and_then(|it| it.parse().ok()).filter(|it| (1..=6).contains(it));
                let is_block = heading.is_some() || BLOCKS.contains(&name);
                let gap: fn(&mut Text) = match style.get("display") {
                    _ if name == "dt" || name == "dd" => Text::end_line,
                    Some("inline") if heading.is_none() => |_| {},
                    Some("inline-block") if !is_block && inherited.look.shift.is_some() => |_| {},
                    Some("inline-block" | "table-cell") if heading.is_none() => Text::space,
                    _ if is_block => Text::end_paragraph,
                    Some("block" | "flex" | "grid" | "list-item" | "table" | "table-row") => Text::end_line,
                    _ if ["button", "label", "rt"].contains(&name) => Text::space,
                    _ => |_| {},
                };
                gap(&mut self.text);
                if let Some(level) = heading {
                    self.text.mark_next(&("#".repeat(level) + " "));
                }
                self.children(place, inherited);
                if heading.is_some() {
                    self.text.unmark();
                }
                gap(&mut self.text);
            }
        }
    }

    /// Writes an element whose children are not walked, and says whether it is one.
    fn leaf(&mut self, element: &Element, inherited: Inherited) -> bool {
        match &*element.name {
            "br" => self.text.end_line(),
            "img" | "svg" | "canvas" => {
                let title = || element.at("title").map(Element::all_text);
                let label = element.get("alt").or(element.get("aria-label")).map(String::from).or_else(title);
                // An empty description declares a decoration.
                if label.as_deref() != Some("") {
                    self.tally.add(LeftOut::Picture);
                }
                if let Some(label) = label.filter(|it| !it.trim().is_empty() && !it.starts_with("data:")) {
                    self.text.apart(&format!("[picture: {}]", one_line(&label)), Look::default());
                }
            }
            "iframe" | "frame" | "embed" | "object" | "video" | "audio" => self.tally.add(LeftOut::Object),
            "math" => {
                self.words += 1;
                self.text.equation(&one_line(&math::from_mathml(element)), inherited.look);
            }
            _ => match forms::shown(element) {
                None => return false,
                Some(value) if value.is_empty() => {}
                Some(value) => {
                    self.text.space();
                    self.words(&value, inherited);
                    self.text.space();
                }
            },
        }
        true
    }

    fn capture(&mut self, place: &Place<'_>, inherited: Inherited) -> String {
        let outer = take(&mut self.text);
        self.children(place, inherited);
        replace(&mut self.text, outer).finish()
    }

    fn link(&mut self, place: &Place<'_>, inherited: Inherited) {
        let address = place.element.get("href").unwrap_or_default().trim();
        let is_useful = !["#", "data:", "javascript:"].iter().any(|start| address.starts_with(start));
        let is_plain = inherited.look.shift.is_none() && !inherited.keeps_lines;
        let has_blocks = place.element.descendants().any(|it| it.is("table") || BLOCKS.contains(&&*it.name));
        if !is_useful || !is_plain || !(1..MAX_ADDRESS_BYTES).contains(&address.len()) {
            return self.children(place, inherited);
        }
        let address = address.replace(char::is_whitespace, "%20");
        if has_blocks {
            self.children(place, inherited);
            return self.text.plain(&format!("<{address}>"));
        }
        let (label, source) = (one_line(&self.capture(place, inherited)), place.element.all_text());
        if source.starts_with(char::is_whitespace) {
            self.text.space();
        }
        if label == address {
            self.text.plain(&label);
        } else if !label.is_empty() {
            self.text.plain(&format!("[{label}]({address})"));
        }
        if source.ends_with(char::is_whitespace) {
            self.text.space();
        }
    }

    fn list(&mut self, place: &Place<'_>, style: &Style, inherited: Inherited) {
        let gap = if self.lists.is_empty() { Text::end_paragraph } else { Text::end_line };
        gap(&mut self.text);
        self.lists.push(List::new(place.element, style));
        self.children(place, inherited);
        self.lists.pop();
        gap(&mut self.text);
    }

    fn item(&mut self, place: &Place<'_>, inherited: Inherited) {
        let indent = "  ".repeat(self.lists.len().saturating_sub(1).min(MAX_INDENT));
        let marker = self.lists.last_mut().and_then(|list| list.count(place.element.number("value")));
        self.text.end_line();
        self.text.mark_next(&format!("{indent}{} ", marker.as_deref().unwrap_or("-")));
        self.children(place, inherited);
        self.text.unmark();
        self.text.end_line();
    }

    fn table(&mut self, place: &Place<'_>, inherited: Inherited) {
        let (mut rows, lists) = (Vec::new(), take(&mut self.lists));
        for part in ["caption", "thead", "tbody", "tfoot"] {
            for group in place.children().filter(|child| child.element.is(part)) {
                match self.shown(&group, inherited) {
                    Some((style, inherited)) if part == "caption" => self.element(&group, &style, inherited),
                    Some((_, inherited)) => rows.extend(self.rows(&group, inherited)),
                    None => {}
                }
            }
        }
        self.lists = lists;
        self.text.block(&self.tables.write(rows, &mut self.tally));
    }

    fn rows(&mut self, group: &Place<'_>, inherited: Inherited) -> Vec<Vec<Cell>> {
        let mut rows = Vec::new();
        let mut remaining = group.element.all("tr").count() as i64;
        for row in group.children().filter(|child| child.element.is("tr")) {
            // A hidden row stays as an empty one, since spans from above count it.
            let (mut cells, shown) = (Vec::new(), self.shown(&row, inherited));
            for cell in row.children().filter(|child| child.element.is("td") || child.element.is("th")) {
                let Some((_, inherited)) = shown.as_ref().and_then(|it| self.shown(&cell, it.1)) else {
                    continue;
                };
                // A span ends with its group of rows, and 0 means all of them.
                let height = cell
                    .element
                    .number("rowspan")
                    .map(|it| if it == 0 { remaining } else { it.min(remaining) });
                let new = Cell::new(self.capture(&cell, inherited), cell.element.number("colspan"), height);
                cells.push(Cell { is_heading: group.element.is("thead") || cell.element.is("th"), ..new });
            }
            rows.push(cells);
            remaining -= 1;
        }
        rows
    }
}
