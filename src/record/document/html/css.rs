//! Finds the few style properties that change what a page says, from its `<style>` elements and attributes.

use std::cell::Cell;
use std::collections::HashMap;

use simplecss::{AttributeOperator, Declaration, DeclarationTokenizer, PseudoClass, Rule, Selector};

use super::{generated, shadow};
use crate::record::document::markup::Element;

#[rustfmt::skip]
const PROPERTIES: [&str; 12] = [
    "display", "visibility", "vertical-align", "text-decoration", "text-decoration-line", "font-family",
    "list-style", "list-style-type", "white-space", "position", "top", "font-size",
];
/// Bounds the matching of selectors, which can take exponential time.
const MAX_STEPS: usize = 20_000_000;
/// What holding one rule counts as, which bounds their memory.
const RULE_STEPS: usize = 200;
/// Matching recurses once for each part of a selector.
const MAX_SELECTOR_BYTES: usize = 256;

/// An element with the way to it, which selectors need.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub element: &'a Element,
    pub parent: Option<&'a Place<'a>>,
    /// Among the parent's children.
    index: usize,
    steps: &'a Cell<usize>,
}

impl<'a> Place<'a> {
    pub fn root(element: &'a Element, steps: &'a Cell<usize>) -> Self {
        Self { element, parent: None, index: 0, steps }
    }

    pub fn children(&'a self) -> impl Iterator<Item = Place<'a>> {
        let place = move |(index, element)| Place { element, parent: Some(self), index, steps: self.steps };
        self.element.children.iter().enumerate().map(place)
    }

    pub fn is_out_of_steps(&self) -> bool {
        self.steps.get() > MAX_STEPS
    }

    fn step(&self, cost: usize) -> bool {
        self.steps.set(self.steps.get().saturating_add(cost));
        !self.is_out_of_steps()
    }
}

impl simplecss::Element for Place<'_> {
    fn parent_element(&self) -> Option<Self> {
        self.parent.filter(|parent| self.step(1) && parent.parent.is_some()).copied()
    }

    fn prev_sibling_element(&self) -> Option<Self> {
        let before = self.parent?.element.children[..self.index].iter().enumerate();
        let (index, element) =
            before.rev().take_while(|_| self.step(1)).find(|(_, it)| !it.name.is_empty())?;
        Some(Self { element, index, ..*self })
    }

    fn has_local_name(&self, name: &str) -> bool {
        self.element.name.eq_ignore_ascii_case(name)
    }

    fn attribute_matches(&self, name: &str, operator: AttributeOperator<'_>) -> bool {
        self.step(1 + self.element.attributes.len() / 8)
            && self
                .element
                .get(name)
                .is_some_and(|value| self.step(value.len() / 64) && operator.matches(value))
    }

    fn pseudo_class_matches(&self, class: PseudoClass<'_>) -> bool {
        class == PseudoClass::FirstChild && self.prev_sibling_element().is_none()
    }
}

/// The page's style sheets, as the rules that always apply, those for some sizes of screen, and those that add text.
pub(super) fn sources(root: &Element) -> [String; 3] {
    let (mut sheets, mut waiting) = (Default::default(), vec![root]);
    while let Some(element) = waiting.pop() {
        if element.is("style") {
            sort_rules(&element.all_text(), element.get("media").unwrap_or_default(), &mut sheets);
        }
        // A component's rules do not apply to the page around it.
        waiting.extend(element.children.iter().rev().filter(|child| !child.is(shadow::ROOT)));
    }
    sheets
}

fn sort_rules(css: &str, media: &str, [always, sometimes, adding]: &mut [String; 3]) {
    // Old pages, and Word's, wrap the sheet in an HTML comment.
    let css = css.replace("<!--", "").replace("-->", "");
    let mut pieces = css.split("/*");
    let first = pieces.next().unwrap_or_default();
    let css: String =
        [first].into_iter().chain(pieces.filter_map(|it| Some(it.split_once("*/")?.1))).collect();
    let condition = |media: &str| match media.trim().to_ascii_lowercase().as_str() {
        "" | "all" | "screen" | "only screen" => 0,
        "print" | "only print" => 2,
        _ => 1,
    };
    let mut open = vec![condition(media)];
    let (mut start, mut selector) = (0, "");
    for (at, brace) in css.match_indices(['{', '}']) {
        let (before, within) = (&css[start..at], open.last().copied().unwrap_or(0));
        start = at + 1;
        if brace == "{" {
            selector = before.rsplit(';').next().unwrap_or_default().trim();
            let own = selector.strip_prefix("@media").map(condition);
            open.push(within.max(own.unwrap_or(u8::from(selector.starts_with('@')))));
            continue;
        }
        // Each rule is passed on alone and without the other properties, which the parser may stumble over.
        let kept = declarations(before).join(";");
        if !kept.is_empty() && !selector.is_empty() && !selector.starts_with('@') && within < 2 {
            let sheet = if within == 0 { &mut *always } else { &mut *sometimes };
            sheet.extend([selector, "{", &kept, "}\n"]);
        }
        if within == 0 {
            adding.push_str(&generated::rules(selectors(selector), before));
        }
        selector = "";
        open.truncate(open.len().max(2) - 1);
    }
}

/// The last declaration of each property that matters here.
fn declarations(block: &str) -> Vec<String> {
    let mut kept = vec![String::new(); PROPERTIES.len()];
    for (name, value) in block.split(';').filter_map(|declaration| declaration.split_once(':')) {
        if let Some(index) = PROPERTIES.iter().position(|known| name.trim().eq_ignore_ascii_case(known)) {
            let value = value.trim().to_ascii_lowercase();
            let first = value.split(',').next().unwrap_or_default().replace(['"', '\''], "");
            kept[index] = format!("{}:{}", PROPERTIES[index], &first[..first.floor_char_boundary(64)]);
        }
    }
    kept.retain(|declaration| !declaration.is_empty());
    kept
}

/// Splits a list at the commas that are not within brackets.
fn selectors(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let is_gap = move |sign| {
        depth += isize::from(matches!(sign, '(' | '[')) - isize::from(matches!(sign, ')' | ']'));
        sign == ',' && depth == 0
    };
    list.split(is_gap).map(str::trim).filter(|selector| selector.len() <= MAX_SELECTOR_BYTES)
}

pub(super) struct Sheets<'a> {
    always: Sheet<'a>,
    sometimes: Sheet<'a>,
    adding: Sheet<'a>,
}

/// Rules with their rank, under a class that they require of the element, or under "".
struct Sheet<'a>(HashMap<String, Vec<(usize, Rule<'a>)>>);

impl<'a> Sheet<'a> {
    fn new(css: &'a str, root: &Place<'_>) -> Self {
        let mut by_class: HashMap<_, Vec<_>> = HashMap::new();
        // Each selector is parsed alone, since the parser gives up on a list at the first that it does not know.
        let mut rules = Vec::new();
        for (list, block) in css.split('}').filter_map(|rule| rule.split_once('{')) {
            let declarations: Vec<_> = DeclarationTokenizer::from(block).collect();
            let selectors = selectors(list).take_while(|_| root.step(RULE_STEPS)).filter_map(Selector::parse);
            rules.extend(selectors.map(|selector| Rule { selector, declarations: declarations.clone() }));
        }
        rules.sort_by_cached_key(|rule| rule.selector.specificity());
        for (rank, rule) in rules.into_iter().enumerate() {
            let selector = rule.selector.to_string();
            let last = selector.rsplit(' ').next().unwrap_or_default();
            let class = last.split_once("[class~='").and_then(|(_, rest)| rest.split('\'').next());
            by_class.entry(class.unwrap_or_default().to_owned()).or_default().push((rank, rule));
        }
        Self(by_class)
    }

    /// From weakest to strongest.
    fn matching(&self, place: &Place<'_>) -> impl Iterator<Item = Declaration<'a>> {
        let classes = place.element.get("class").unwrap_or_default().split_ascii_whitespace().chain([""]);
        let rules = classes.filter_map(|class| self.0.get(class)).flatten().take_while(|_| place.step(1));
        let mut rules: Vec<_> = rules.filter(|(_, rule)| rule.selector.matches(place)).collect();
        rules.sort_by_key(|(rank, _)| *rank);
        rules.into_iter().flat_map(|(_, rule)| rule.declarations.iter().copied())
    }
}

/// An element's own properties, in lower case.
pub(super) struct Style(Vec<(String, String)>);

impl Style {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

impl<'a> Sheets<'a> {
    pub fn new([always, sometimes, adding]: &'a [String; 3], root: &Place<'_>) -> Self {
        Self {
            always: Sheet::new(always, root),
            sometimes: Sheet::new(sometimes, root),
            adding: Sheet::new(adding, root),
        }
    }

    /// The text that rules put before and after the element's own.
    pub fn generated(&self, place: &Place<'_>) -> [String; 2] {
        let all: Vec<_> = self.adding.matching(place).collect();
        generated::SIDES.map(|side| {
            let last = all.iter().rfind(|it| it.name == side).filter(|it| place.step(it.value.len()));
            last.map(|it| generated::text(it.value)).unwrap_or_default()
        })
    }

    pub fn style(&self, place: &Place<'_>) -> Style {
        let inline = declarations(place.element.get("style").unwrap_or_default()).join(";");
        // What shows on some screens is kept.
        let shows = |it: &Declaration<'_>| {
            (it.name == "display" && it.value != "none") || (it.name == "visibility" && it.value == "visible")
        };
        let mut all: Vec<_> = self.always.matching(place).collect();
        all.extend(self.sometimes.matching(place).filter(shows));
        all.extend(DeclarationTokenizer::from(inline.as_str()));
        all.sort_by_key(|declaration| declaration.important);
        Style(all.iter().map(|it| (it.name.into(), it.value.trim().into())).collect())
    }
}
