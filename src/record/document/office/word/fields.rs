//! What the fields and form controls of a Word file show, where that is not stored as their text.

use crate::record::document::markup::{BLANK, Element, Font, Tally, tick_box};

/// A field that has begun. Its code comes first, and then the result that was last shown, if there is one.
#[derive(Default)]
pub(super) struct Field {
    pub code: String,
    pub is_in_code: bool,
    pub has_result: bool,
    /// The state of a tick box or a menu, which takes the place of any result.
    pub state: Option<String>,
}

impl Field {
    pub fn begin(mark: &Element) -> Self {
        let tick = mark.at("ffData/checkBox").map(|it| it.at("checked").or(it.at("default")));
        let tick = tick.map(|state| tick_box(state.is_some_and(Element::is_on)));
        let entry = mark.at("ffData/ddList").map(|menu| {
            let index = menu.value("result").or(menu.value("default")).and_then(|it| it.parse().ok());
            let entry = menu.all("listEntry").nth(index.unwrap_or(0)).and_then(|it| it.get("val"));
            entry.filter(|it| !it.trim().is_empty()).unwrap_or(BLANK)
        });
        Self { is_in_code: true, state: tick.or(entry).map(String::from), ..Self::default() }
    }

    /// Whether this text of the result gives way to what `end` returns. An empty text field is filled with spaces.
    pub fn replaces(&self, text: &str) -> bool {
        self.state.is_some() || (!self.has_result && text.trim().is_empty() && self.code.contains("FORMTEXT"))
    }

    /// What to write where the field ends.
    pub fn end(self, tally: &mut Tally) -> Option<String> {
        if self.state.is_some() || self.has_result {
            return self.state;
        }
        let (kind, rest) = self.code.trim().split_once(' ').unwrap_or((self.code.trim(), ""));
        let rest = rest.trim();
        match kind.to_ascii_uppercase().as_str() {
            "FORMTEXT" => Some(BLANK.into()),
            "MACROBUTTON" => rest.split_once(' ').map(|(_, label)| label.trim().into()),
            // An equation in the old notation, such as `\f(1,2)`.
            "EQ" => Some(format!("[equation: {rest}]")),
            "SYMBOL" => {
                let code = rest.split(' ').next()?;
                let code = code.strip_prefix("0x").map_or(code.parse(), |hex| u32::from_str_radix(hex, 16));
                let font = rest.split_once("\\f").and_then(|(_, font)| font.split('\\').next());
                Some(symbol(font.unwrap_or_default().trim().trim_matches('"'), code.ok(), tally))
            }
            _ => None,
        }
    }
}

pub(super) fn symbol(font: &str, code: Option<u32>, tally: &mut Tally) -> String {
    let stored = code.and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER);
    Font::named(font).decode(&stored.to_string(), tally)
}

/// What a content control shows, or `None` if its content says it.
pub(super) fn control(control: &Element) -> Option<&'static str> {
    match control.at("sdtPr/checkbox") {
        Some(tick) => Some(tick_box(tick.has_on("checked"))),
        None => control.has_on("sdtPr/showingPlcHdr").then_some(BLANK),
    }
}
