//! What an element passes down to the text within it, and a list to its items.

use super::css::Style;
use crate::record::document::markup::numerals::Numerals;
use crate::record::document::markup::{Element, Font, Look, Shift};

/// Longer text that is moved up or down is being laid out, and is no exponent or index.
const MAX_SCRIPT_CHARS: usize = 6;

#[derive(Clone, Copy, Default)]
pub(super) struct Inherited {
    pub look: Look,
    pub font: Font,
    pub keeps_lines: bool,
    pub is_invisible: bool,
    /// The items of a flexible box or a grid stand apart, though the markup has no space between them.
    pub parts_children: bool,
}

impl Inherited {
    pub fn under(mut self, element: &Element, style: &Style) -> Self {
        let decoration = style.get("text-decoration-line").or(style.get("text-decoration"));
        self.look.is_struck |= ["s", "del", "strike"].contains(&&*element.name)
            || decoration.is_some_and(|lines| lines.contains("line-through"));
        self.look.shift = shift(element, style).or(self.look.shift);
        if let Some(family) = style.get("font-family").or(element.get("face")) {
            self.font = Font::named(family.split(',').next().unwrap_or_default());
        }
        let keeps_lines = style.get("white-space").map(|it| it.starts_with("pre") || it == "break-spaces");
        self.keeps_lines = keeps_lines.unwrap_or(self.keeps_lines || element.is("pre"));
        self.parts_children =
            style.get("display").is_some_and(|it| it.contains("flex") || it.contains("grid"));
        match style.get("visibility") {
            Some("hidden" | "collapse") => self.is_invisible = true,
            Some("visible") => self.is_invisible = false,
            _ => {}
        }
        self
    }
}

fn shift(element: &Element, style: &Style) -> Option<Shift> {
    let length =
        |name| style.get(name)?.trim_end_matches(|it: char| !it.is_ascii_digit()).parse::<f32>().ok();
    let fits = |only: &Element| (1..=MAX_SCRIPT_CHARS).contains(&only.text.chars().count());
    let is_short = || matches!(&element.children[..], [only] if fits(only));
    let is_inline = ["span", "font", "small"].contains(&&*element.name) && style.get("display").is_none();
    let is_in_flow = is_inline && matches!(style.get("position"), None | Some("relative"));
    let top = length("top").filter(|_| style.get("position").is_some());
    match (&*element.name, style.get("vertical-align")) {
        ("td" | "th" | "tr", _) => None,
        ("sup", _) | (_, Some("super")) => Some(Shift::Up),
        ("sub", _) | (_, Some("sub")) => Some(Shift::Down),
        _ if !is_in_flow || !is_short() => None,
        (_, Some("top" | "text-top")) if style.get("font-size").is_some() => Some(Shift::Up),
        _ => match length("vertical-align").or(top.map(|top| -top))? {
            0.0 => None,
            rise => Some(if rise > 0.0 { Shift::Up } else { Shift::Down }),
        },
    }
}

pub(super) struct List {
    /// With whether they are capitals. Bullets have none.
    numerals: Option<(Numerals, bool)>,
    next: i64,
    step: i64,
}

impl List {
    pub fn new(list: &Element, style: &Style) -> Self {
        let kind = style.get("list-style-type").or(style.get("list-style")).or(list.get("type"));
        let named = kind.unwrap_or_default().split(' ').find_map(|word| match word {
            "a" | "lower-alpha" | "lower-latin" => Some(Some((Numerals::Letters, false))),
            "A" | "upper-alpha" | "upper-latin" => Some(Some((Numerals::Letters, true))),
            "i" | "lower-roman" => Some(Some((Numerals::Roman, false))),
            "I" | "upper-roman" => Some(Some((Numerals::Roman, true))),
            "decimal" => Some(Some((Numerals::Digits, false))),
            "disc" | "circle" | "square" => Some(None),
            _ => None,
        });
        let (first, step) =
            if list.get("reversed").is_some() { (list.all("li").count() as i64, -1) } else { (1, 1) };
        let numerals = named.unwrap_or(list.is("ol").then_some((Numerals::Digits, false)));
        Self { numerals, next: list.number("start").unwrap_or(first), step }
    }

    /// The next item's number, which the item may set.
    pub fn count(&mut self, own: Option<i64>) -> Option<String> {
        let number = own.unwrap_or(self.next);
        self.next = number.saturating_add(self.step);
        self.numerals.map(|(numerals, capitals)| numerals.write(number, capitals) + ".")
    }
}
