//! Reads JSON Lines and JSON arrays, a value at a time.

mod mend;
mod parse;
mod split;

use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::decode::TextFile;
use super::sink::Sink;
use crate::error::Result;

/// One JSON value, in which a number that is too long to hold has become a string.
pub(crate) fn exact_json(text: &str) -> Result<Value> {
    parse::exactly(text, "").map(|parsed| parsed.value).map_err(|problem| problem.error)
}

/// Whether `start`, the beginning of an input, is JSON rather than prose or a log.
pub(super) fn starts_like_json(start: &str) -> bool {
    let start = &*mend::mended(start).json;
    let first_value = serde_json::Deserializer::from_str(start).into_iter::<IgnoredAny>().next();
    let mut marks = start.chars().filter(|c| !c.is_whitespace());
    match (marks.next(), marks.next()) {
        // These are JSON even if they are broken, and deserve JSON's errors.
        (Some('{'), Some('"')) | (Some('['), Some('{' | '"')) => true,
        (Some('['), _) => {
            serde_json::from_str::<IgnoredAny>(start).map_or_else(|error| error.is_eof(), |_| true)
        }
        (Some('{'), _) => first_value.is_some_and(|value| value.is_ok()),
        _ => false,
    }
}

/// A record for each line that is not blank.
pub(super) fn read_lines(file: &TextFile<'_>, sink: &mut Sink<'_>) -> Result<()> {
    let mut records = Records::new(file, sink);
    records.syntax_hint =
        "fix the line, or pass --input-format json if the file is an array or its values span lines";
    // Concatenated files have byte-order marks in the middle.
    file.each_line(|line, number| records.add(line.trim_start_matches('\u{feff}'), number))?;
    records.finish()
}

/// A record for each element of an array, or else for each value in the file.
pub(super) fn read_values(file: &TextFile<'_>, sink: &mut Sink<'_>) -> Result<()> {
    let mut records = Records::new(file, sink);
    split::each_value(file.open()?, &mut |json, line| records.add(json, line))?;
    records.finish()
}

/// Turns one file's JSON values into records.
struct Records<'a, 'each> {
    file: &'a TextFile<'a>,
    sink: &'a mut Sink<'each>,
    syntax_hint: &'static str,
    /// Each is given once for a file.
    notes_given: Vec<&'static str>,
    count: u64,
    /// The key under which the first record holds a list of objects.
    inner_list: Option<String>,
}

impl<'a, 'each> Records<'a, 'each> {
    fn new(file: &'a TextFile<'a>, sink: &'a mut Sink<'each>) -> Self {
        let syntax_hint = "fix the JSON there, or pass --input-format text to read it as a document";
        Self { file, sink, syntax_hint, notes_given: Vec::new(), count: 0, inner_list: None }
    }

    fn add(&mut self, json: &str, line: usize) -> Result<()> {
        let mended = mend::mended(json);
        let parsed = parse::exactly(&mended.json, self.syntax_hint)
            .map_err(|problem| problem.error.at(self.file.place(line + problem.lines_in)))?;
        let origin = self.file.place(line);
        for (applies, note) in [
            (
                parsed.quoted_a_number,
                "numbers too long for 64 bits are kept as strings, with all their digits",
            ),
            (
                mended.had_non_number,
                "JSON has no NaN or Infinity, so NaN is read as null and Infinity as a string",
            ),
            (
                mended.had_half_pair,
                "half a surrogate pair, as is left of an emoji that was cut, is read as U+FFFD",
            ),
        ] {
            if applies && !self.notes_given.contains(&note) {
                self.notes_given.push(note);
                self.sink.note(&origin, note);
            }
        }
        let object = match parsed.value {
            Value::Object(object) => object,
            text @ Value::String(_) => Map::from_iter([("text".into(), text)]),
            other => Map::from_iter([("value".into(), other)]),
        };
        if self.count == 0 {
            let lists_objects = |value: &Value| value.get(1).is_some_and(Value::is_object);
            self.inner_list =
                object.iter().find(|(_, value)| lists_objects(value)).map(|(key, _)| key.clone());
        }
        self.count += 1;
        let object =
            object.into_iter().map(|(key, value)| (self.sink.masked_name(&origin, &key), value)).collect();
        let fields = self.sink.columns.share_keys(object).map_err(|error| error.at(&origin))?;
        self.sink.row(origin, fields)
    }

    fn finish(self) -> Result<()> {
        if let (1, Some(key)) = (self.count, self.inner_list) {
            let note = format!(
                "is one record; for one for each item of {key:?}, give that list alone as a .json file"
            );
            self.sink.note(self.file.name(), note);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::record::testing::{read, refusal};

    #[test]
    fn arrays_lines_and_sequences_read_alike() {
        let expected = json!([{"a": "]\",}"}, {"text": "b"}, {"value": 3}, {"value": [4]}]);
        let values = [r#"{"a": "]\",}"}"#, r#""b""#, "3", "[4]"];
        assert_eq!(read("a.jsonl", values.join("\r\n\r\n")).fields(), expected);
        assert_eq!(read("a.json", values.join("\n")).fields(), expected);
        assert_eq!(read("a.json", format!("[{}]", values.join(","))).fields(), expected);

        let spread = read("a.json", format!("\u{feff}[\r\n{}\r\n]\r\n", values.join(" ,\r\n")));
        assert_eq!(spread.fields(), expected);
        assert!(spread.records[2].origin.ends_with("a.json line 4"));
    }

    #[test]
    fn long_numbers_keep_their_digits() {
        let read =
            read("a.jsonl", r#"{"a": 18446744073709551615, "b": [-123456789012345678901234], "c": 0.5}"#);
        assert_eq!(read.fields(), json!([{"a": u64::MAX, "b": ["-123456789012345678901234"], "c": 0.5}]));
        assert!(read.notes("kept as strings"));
    }

    #[test]
    fn what_python_writes_is_read_and_noted() {
        let line = r#"{"a": [NaN, Infinity, -Infinity, -1], "NaN": "é\\\" NaN", "b": "\ud83d\ud83d\ude00 \ude00\\ud83d"}"#;
        let expected = json!([{"a": [null, "Infinity", "-Infinity", -1], "NaN": "é\\\" NaN", "b": "\u{fffd}😀 \u{fffd}\\ud83d"}]);
        for (name, content) in [("a.jsonl", line.to_owned()), ("a.json", format!("[{line}]"))] {
            let read = read(name, content);
            assert_eq!(read.fields(), expected);
            assert!(read.notes("NaN is read as null") && read.notes("half a surrogate pair"));
        }
        assert_eq!(read("a.jsonl", r#"{"a": "NaN \ud83d\ude00"}"#).layout.notes, [""; 0]);
        assert!(refusal("a.jsonl", r#"{"a": NaNa}"#).contains("not valid JSON"));
        assert!(super::exact_json("[NaN]").is_err());
    }

    #[test]
    fn a_record_of_too_many_values_is_refused_before_it_is_parsed() {
        for (item, count) in [("0,", 1_300_000), ("[0],", 400_000), ("{\"a\":0},", 300_000)] {
            let refusal = refusal("a.jsonl", format!("{{\"v\": [{}0]}}", item.repeat(count)));
            assert!(refusal.contains("line 1: this value would take more than 150 MB"), "{refusal}");
        }
        assert_eq!(read("a.jsonl", format!("\"{}\"", "[0],".repeat(400_000))).records.len(), 1);
    }

    #[test]
    fn a_list_inside_one_object_is_pointed_out() {
        assert!(read("a.json", r#"{"data": [{"a": 1}, {"a": 2}]}"#).notes("each item of \"data\""));
    }

    #[test]
    fn malformed_json_is_refused_at_its_line() {
        let deep = format!("{}{}", "[".repeat(101), "]".repeat(101));
        for (name, content, expected) in [
            ("a.jsonl", "{\"a\": 1}\n{\"a\": \n{}", "line 2: this is not valid JSON"),
            ("a.jsonl", "[\n{\"a\": 1}\n]", "--input-format json"),
            ("a.jsonl", "{\"a\": 1, \"a\": 2}", "line 1: an object has the same key twice"),
            ("a.jsonl", &deep, "nested more than 100"),
            ("a.json", "[\n{\"a\":\n oops}]", "line 3: this is not valid JSON"),
            ("a.json", "[{},\n{}", "line 2: the array is never closed"),
            ("a.json", "[{}\n{}]", "line 2: a comma or ] is missing"),
            ("a.json", "[1]\n[2]", "--input-format jsonl"),
            ("a.json", "{} }", "not valid JSON"),
        ] {
            let refusal = refusal(name, content);
            assert!(refusal.contains(expected), "{refusal}");
        }
    }
}
