//! Puts a plan's text into Markdown and Mermaid, where it can be no image, link or HTML.

use serde_json::Value;

use super::signature::fence;

/// Text on one line, fit for a heading or a table's cell.
pub(super) fn inline(text: &str) -> String {
    escaped(&Vec::from_iter(text.split_whitespace()).join(" "))
}

/// Text that keeps its lines, lists and code.
pub(super) fn prose(text: &str) -> String {
    let (mut lines, mut kept) = (text.trim().lines(), Vec::new());
    while let Some(line) = lines.next() {
        kept.push(match fence(line.trim()) {
            Some(marks) => code(
                &Vec::from_iter(lines.by_ref().take_while(|line| !line.trim().starts_with(marks))).join("\n"),
            ),
            None => escaped(line),
        });
    }
    kept.join("\n")
}

pub(super) fn code(text: &str) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!(
        "{fence}\n{}\n{fence}",
        text.trim_end().replace(|letter: char| letter.is_control() && !letter.is_whitespace(), "")
    )
}

/// One line. A span of code is kept only where every renderer would take it for one.
fn escaped(line: &str) -> String {
    let (mut text, mut rest) = (String::new(), line);
    while let Some(letter) = rest.chars().next() {
        rest = &rest[letter.len_utf8()..];
        if letter == '`'
            && let Some((code, after)) = rest.split_once('`')
            && !code.is_empty()
            && !code.contains(|letter: char| letter == '|' || letter.is_control())
            && !after.starts_with('`')
            && (text.is_empty() || text.ends_with(' ') || !code.contains(['<', '[', ' ', '\\']))
        {
            text.extend(["`", code, "`"]);
            rest = after;
            continue;
        }
        match letter {
            '<' => text.push_str("&lt;"),
            '&' => text.push_str("&amp;"),
            '\\' | '`' | '[' | ']' | '|' | '~' => text.extend(['\\', letter]),
            _ if letter.is_control() => text.push(' '),
            _ => text.push(letter),
        }
    }
    text
}

/// The inside of a quoted label.
pub(super) fn mermaid(text: &str) -> String {
    let letters = text.chars().map(|letter| match letter {
        _ if letter.is_whitespace() || letter.is_control() => " ".into(),
        _ if letter.is_alphanumeric() || "-.,".contains(letter) => letter.to_string(),
        _ => format!("#{};", u32::from(letter)),
    });
    letters.collect()
}

pub(super) fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.iter().all(is_blank),
        Value::Object(entries) => entries.values().all(is_blank),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// `files_to_modify` as `Files to modify`.
pub(super) fn label(key: &str) -> String {
    let words = key.replace('_', " ");
    let mut letters = words.chars();
    inline(&letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect::<String>())
}

/// Any JSON, as prose or as nested lists.
pub(super) fn value(json: &Value) -> String {
    match json {
        Value::String(text) => prose(text),
        Value::Array(_) | Value::Object(_) => bullets(json).join("\n"),
        other => other.to_string(),
    }
}

fn bullets(json: &Value) -> Vec<String> {
    let items: Vec<_> = match json {
        Value::Array(items) => items.iter().map(|item| (None, item)).collect(),
        Value::Object(entries) => entries.iter().map(|(key, item)| (Some(label(key)), item)).collect(),
        _ => Vec::new(),
    };
    let mut lines = Vec::new();
    for (label, item) in items.into_iter().filter(|(_, item)| !is_blank(item)) {
        let mut inner = bullets(item);
        let text = match item {
            Value::String(text) => inline(text),
            // The first entry of an object in a list, such as a question, stands for it.
            Value::Object(_) if label.is_none() => inner.remove(0).split_off("- ".len()),
            Value::Array(_) | Value::Object(_) => String::new(),
            other => other.to_string(),
        };
        let label = label.map(|label| format!("**{label}:** ")).unwrap_or_default();
        lines.push(format!("- {label}{text}"));
        lines.extend(inner.iter().map(|line| format!("  {line}")));
    }
    lines
}
