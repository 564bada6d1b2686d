//! What a form's controls show.

use crate::record::document::markup::{BLANK, Element, one_line, tick_box};

/// `None` if the element is not a control.
pub(super) fn shown(element: &Element) -> Option<String> {
    let value = match &*element.name {
        "input" => match element.get("type").unwrap_or_default().to_ascii_lowercase().as_str() {
            "checkbox" | "radio" => tick_box(element.get("checked").is_some()).into(),
            "hidden" | "image" => return Some(String::new()),
            "submit" | "reset" | "button" => return Some(element.get("value").unwrap_or_default().into()),
            "password" if element.get("value").is_some_and(|value| !value.is_empty()) => "••••".into(),
            _ => element.get("value").unwrap_or_default().into(),
        },
        "textarea" => element.all_text(),
        "select" => chosen(element),
        "progress" | "meter" => format!("{} of {}", element.get("value")?, element.get("max").unwrap_or("1")),
        _ => return None,
    };
    Some(if value.trim().is_empty() { BLANK.into() } else { one_line(&value) })
}

fn chosen(menu: &Element) -> String {
    let options = || menu.descendants().filter(|element| element.is("option"));
    let mut chosen: Vec<_> = options().filter(|option| option.get("selected").is_some()).collect();
    if menu.get("multiple").is_none() {
        // A closed menu shows its first entry until another is chosen. An open list shows none.
        let is_closed = menu.number("size").unwrap_or(1) <= 1;
        let first = options().find(|option| is_closed && option.get("disabled").is_none());
        chosen = Vec::from_iter(chosen.pop().or(first));
    }
    // An entry with an empty value is a prompt such as "Choose one".
    chosen.retain(|option| option.get("value") != Some(""));
    let label = |option: &&Element| option.get("label").map_or_else(|| option.all_text(), String::from);
    chosen.iter().map(|option| one_line(&label(option))).collect::<Vec<_>>().join(", ")
}
