//! Makes a new input out of samples, by changing bytes, tokens, lines or JSON values.

use std::ops::Range;

use fastrand::Rng;
use serde_json::{Value, json};

const MOST_BYTES: usize = 32 << 10;
const NUMBERS: &str = "0 -1 -0 0.5 255 65536 4294967296 9223372036854775807 9223372036854775808 \
    -9223372036854775808 18446744073709551615 18446744073709551616 1e308 -1e308 1e-320 1e999 NaN";
const TOKENS: &[&str] = &[
    "{", "}", "[", "]", "(", ")", "\"", "'", "\\", ",", ";", ":", "|", "?", "..", " ", "\t", "\n", "\r",
    "\r\n", "\0", "\x1b[", "```", "null", "\\ud800", "é", "İ", "ß", "語", "🦀", "\u{301}", "\u{85}",
    "\u{a0}", "\u{2028}", "\u{feff}",
];

pub(super) fn mutation(samples: &[Vec<u8>], random: &mut Rng) -> Vec<u8> {
    let mut input = pick(samples, random).clone();
    // Half of the inputs keep their syntax, to get past the first check.
    let keeps_syntax = random.bool();
    for _ in 0..1 << random.u32(..4) {
        let other = pick(samples, random);
        if !((keeps_syntax || random.bool()) && change_json(&mut input, other, random)) {
            change_bytes(&mut input, other, random);
        }
        input.truncate(MOST_BYTES);
    }
    input
}

fn change_bytes(input: &mut Vec<u8>, other: &[u8], random: &mut Rng) {
    let span = span(input, random);
    let here = span.start..span.start;
    let (replaced, new): (_, Vec<u8>) = match random.u32(..11) {
        0 => (span.start..input.len().min(span.start + 1), vec![random.u8(..)]),
        1 => (span, Vec::new()),
        2 => (span.start..input.len(), Vec::new()),
        3 => (here, input[span].repeat(*pick(&[1, 2, 300], random))),
        4 => (span.start..input.len(), other[random.usize(..=other.len())..].into()),
        5 => (here, piece(other, |byte| !byte.is_ascii_alphanumeric(), random).1.into()),
        6 => (piece(input, |byte| !byte.is_ascii_alphanumeric(), random).0, number(random).into()),
        7 => (here, pick(&["[", "{\"a\":", "(", "\""], random).repeat(*pick(&[3, 127, 2000], random)).into()),
        8 => (line(input, random).0, line(other, random).1.repeat(random.usize(..2))),
        _ => (here, pick(TOKENS, random).as_bytes().into()),
    };
    input.splice(replaced, new);
}

/// Says whether the line that it chose was JSON.
fn change_json(input: &mut Vec<u8>, other: &[u8], random: &mut Rng) -> bool {
    let (range, text) = line(input, random);
    let Ok(mut root) = serde_json::from_slice::<Value>(text) else { return false };
    let mut donor = serde_json::from_slice(line(other, random).1).unwrap_or_default();
    let value = within(&mut root, random);
    match (random.u32(..7), value) {
        (0..4, value @ Value::Number(_)) | (0, value) => {
            *value = serde_json::from_str(number(random)).unwrap_or_default()
        }
        (1..4, Value::String(text)) => {
            let mut bytes = std::mem::take(text).into_bytes();
            change_bytes(&mut bytes, other, random);
            *text = String::from_utf8_lossy(&bytes).into();
        }
        (1..4, Value::Array(items)) => items.extend(items.clone()),
        (1..4, Value::Object(fields)) => fields.retain(|_, _| random.u32(..4) > 0),
        (4, value) => *value = within(&mut donor, random).take(),
        (5, value) => (0..*pick(&[1, random.u32(118..128)], random))
            .for_each(|_| *value = Value::Array(vec![value.take()])),
        (_, value) => {
            *value = pick(&[json!(null), json!(true), json!(""), json!([]), json!({})], random).clone()
        }
    }
    input.splice(range, root.to_string().into_bytes());
    true
}

fn within<'a>(value: &'a mut Value, random: &mut Rng) -> &'a mut Value {
    let size = value.as_array().map(Vec::len).or(value.as_object().map(|fields| fields.len())).unwrap_or(0);
    if size == 0 || random.u32(..6) == 0 {
        return value;
    }
    let place = random.usize(..size);
    match value {
        Value::Array(items) => within(&mut items[place], random),
        Value::Object(fields) => within(fields.values_mut().nth(place).unwrap(), random),
        other => other,
    }
}

fn span(bytes: &[u8], random: &mut Rng) -> Range<usize> {
    let start = random.usize(..=bytes.len());
    start..bytes.len().min(start + random.usize(..24))
}

fn line<'a>(bytes: &'a [u8], random: &mut Rng) -> (Range<usize>, &'a [u8]) {
    piece(bytes, |byte| *byte == b'\n', random)
}

/// What lies between two bounds, around a random place.
fn piece<'a>(bytes: &'a [u8], is_bound: fn(&u8) -> bool, random: &mut Rng) -> (Range<usize>, &'a [u8]) {
    let at = random.usize(..=bytes.len());
    let start = bytes[..at].iter().rposition(is_bound).map_or(0, |bound| bound + 1);
    let end = bytes[at..].iter().position(is_bound).map_or(bytes.len(), |length| at + length);
    (start..end, &bytes[start..end])
}

fn number(random: &mut Rng) -> &'static str {
    random.choice(Vec::from_iter(NUMBERS.split_whitespace())).unwrap()
}

fn pick<'a, T>(choices: &'a [T], random: &mut Rng) -> &'a T {
    &choices[random.usize(..choices.len())]
}
