//! A `<template shadowrootmode>` is shown, but the parser keeps the content of every template to itself.

pub(super) const ROOT: &str = "shadow-root";
const TEMPLATE: &str = "template";

/// The page with each such template renamed to [`ROOT`].
pub(super) fn exposed(html: &str) -> String {
    let lower = html.to_ascii_lowercase();
    let (mut page, mut copied, mut open) = (String::new(), 0, Vec::new());
    for (at, _) in lower.match_indices(TEMPLATE) {
        let (before, after) = (&lower[..at], &lower[at + TEMPLATE.len()..]);
        if !after.starts_with(|next: char| next == '>' || next.is_ascii_whitespace()) {
            continue;
        }
        let is_shown = if before.ends_with('<') {
            let is_shown = after.split(['<', '>']).next().is_some_and(|tag| tag.contains("shadowrootmode"));
            open.push(is_shown);
            is_shown
        } else {
            before.ends_with("</") && open.pop() == Some(true)
        };
        if is_shown {
            page.extend([&html[copied..at], ROOT]);
            copied = at + TEMPLATE.len();
        }
    }
    page + &html[copied..]
}
