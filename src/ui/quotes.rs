//! A record's text in pieces, each with the fields that quote it.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::Serialize;
use serde_json::Value;

use crate::quality::Field;
use crate::text::grouped;

/// Of a piece that is longer than twice this many bytes, only the two ends are shown.
const END_BYTES: usize = 200_000;

#[derive(Serialize)]
pub(super) struct Piece<'a> {
    text: String,
    quoted_by: Vec<&'a str>,
}

pub(super) fn pieces<'a>(
    text: &str,
    column: &str,
    fields: &'a [Field],
    output: Option<&Value>,
) -> Vec<Piece<'a>> {
    let mut quotes = Vec::new();
    for (field, output) in fields.iter().flat_map(|field| Some((field, output?))) {
        each_place(field.of(output), text, column, &mut |range| quotes.push((range, field.name.as_str())));
    }
    let edges = quotes.iter().flat_map(|(range, _)| [range.start, range.end]).chain([0, text.len()]);
    let edges = Vec::from_iter(BTreeSet::from_iter(edges));
    let piece = |edges: &[usize]| {
        let over = quotes.iter().filter(|(range, _)| range.contains(&edges[0]));
        let mut quoted_by = Vec::from_iter(over.map(|(_, name)| *name));
        quoted_by.dedup();
        Piece { text: shortened(&text[edges[0]..edges[1]]), quoted_by }
    };
    edges.windows(2).map(piece).collect()
}

/// Visits the bytes of each quote in `value` that is from this text.
fn each_place(value: &Value, text: &str, column: &str, visit: &mut impl FnMut(Range<usize>)) {
    if let (Some(words), Some(characters)) = (value["text"].as_str(), value["start"].as_u64()) {
        let start = text.char_indices().nth(characters as usize).map(|(byte, _)| byte);
        let is_own = value.get("column").is_none_or(|named| named == column);
        let start = start.filter(|start| is_own && text[*start..].starts_with(words));
        return start.into_iter().for_each(|start| visit(start..start + words.len()));
    }
    let members = value.as_array().into_iter().flatten();
    let inner = members.chain(value.as_object().into_iter().flat_map(|fields| fields.values()));
    inner.for_each(|inner| each_place(inner, text, column, visit));
}

fn shortened(text: &str) -> String {
    if text.len() <= 2 * END_BYTES {
        return text.into();
    }
    let (head, tail) =
        (text.floor_char_boundary(END_BYTES), text.floor_char_boundary(text.len() - END_BYTES));
    format!("{}\n[{} bytes are not shown]\n{}", &text[..head], grouped((tail - head) as u64), &text[tail..])
}
