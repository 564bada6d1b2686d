//! Structured replies: finding the JSON in what a model wrote, and validating it against its schema.

use std::fmt;
use std::sync::Arc;

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::long_number;

const MOST_FAULTS_SHOWN: usize = 5;
const REASONING_TAGS: [&str; 3] = ["think", "thinking", "reasoning"];

/// A JSON Schema that is known to be valid. Cheap to clone.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub(crate) struct Schema {
    json: Arc<Value>,
    validator: Arc<jsonschema::Validator>,
}

impl TryFrom<Value> for Schema {
    type Error = String;

    fn try_from(json: Value) -> Result<Self, String> {
        if !json.is_object() {
            return Err("a schema must be a JSON object".into());
        }
        let validator = jsonschema::options()
            .should_validate_formats(true)
            .build(&json)
            .map_err(|fault| describe(&fault))?;
        Ok(Self { json: Arc::new(json), validator: Arc::new(validator) })
    }
}

impl From<Schema> for Value {
    fn from(schema: Schema) -> Self {
        Arc::unwrap_or_clone(schema.json)
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.json.fmt(f)
    }
}

impl Schema {
    pub fn json(&self) -> &Arc<Value> {
        &self.json
    }

    /// The value that a reply holds, or what is wrong with it, in words that the model can act on.
    pub fn read(&self, reply: &str) -> Result<Value, String> {
        let value = self.find(reply)?;
        self.check(&value)?;
        Ok(value)
    }

    /// The value that a reply holds, unchecked.
    pub fn find(&self, reply: &str) -> Result<Value, String> {
        long_number::parse(reply)
            .or_else(|_| self.find_in(without_reasoning(reply, "")))
            .map(|value| self.respelt(value))
    }

    /// Puts each choice that differs from exactly one allowed choice only in its capitals as the schema has it.
    /// Claude may change those even in its schema mode.
    fn respelt(&self, mut value: Value) -> Value {
        fn collect(fault: &ValidationError<'_>, found: &mut Vec<(String, Value)>) {
            match (fault.kind(), fault.instance().as_str()) {
                (ValidationErrorKind::Enum { options }, Some(written)) => {
                    let is_alike = |option: &&Value| {
                        option.as_str().is_some_and(|text| text.to_lowercase() == written.to_lowercase())
                    };
                    if let [only] =
                        Vec::from_iter(options.as_array().into_iter().flatten().filter(is_alike))[..]
                    {
                        found.push((fault.instance_path().to_string(), only.clone()));
                    }
                }
                (ValidationErrorKind::AnyOf { context }, _) => {
                    context.iter().flatten().for_each(|inner| collect(inner, found))
                }
                _ => {}
            }
        }
        let mut found = Vec::new();
        self.validator.iter_errors(&value).for_each(|fault| collect(&fault, &mut found));
        for (path, choice) in found {
            value.pointer_mut(&path).into_iter().for_each(|written| written.clone_from(&choice));
        }
        value
    }

    /// A number that was too long for 64 bits, and so is stored as a string, counts as a number.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        if self.validator.is_valid(value) {
            return Ok(());
        }
        let mut rounded = value.clone();
        for fault in self.validator.iter_errors(value) {
            rounded
                .pointer_mut(&fault.instance_path().to_string())
                .into_iter()
                .for_each(long_number::round_all);
        }
        let value = &rounded;
        let faults: Vec<_> =
            self.validator.iter_errors(value).take(MOST_FAULTS_SHOWN).map(|fault| describe(&fault)).collect();
        if faults.is_empty() { Ok(()) } else { Err(faults.join("; ")) }
    }

    /// The last JSON value of the right kind among prose and code fences, since a model's drafts come before
    /// its answer.
    fn find_in(&self, text: &str) -> Result<Value, String> {
        let openers: &[char] = match self.json["type"].as_str() {
            Some("object") => &['{'],
            Some("array") => &['['],
            _ => &['{', '['],
        };
        let unfenced = text.trim().trim_matches('`').trim_start_matches("json");
        let mut found = long_number::parse(unfenced).map_err(|_| "the reply holds no JSON".to_owned());
        if found.is_ok() {
            return found;
        }
        let (mut rest, mut has_candidate) = (text, false);
        while let Some(start) = rest.find(['{', '[']) {
            rest = &rest[start..];
            if !opens_json(rest) {
                rest = &rest[1..];
                continue;
            }
            // What lies inside an unfinished value is a fragment, however well it fits the schema.
            let length = balanced_length(rest).ok_or("the JSON stops before its end")?;
            if rest.starts_with(openers) {
                let value = long_number::parse(&rest[..length])
                    .map_err(|cause| format!("the JSON is malformed: {cause}"));
                let before = &text[..text.len() - rest.len()];
                if !(has_candidate && may_be_citation(before, &rest[..length])) {
                    found = value;
                } else if value.is_ok_and(|value| self.validator.is_valid(&value)) {
                    found = Err("the reply holds more than one list; give only the answer".into());
                }
                has_candidate = true;
            }
            rest = &rest[length..];
        }
        found
    }
}

/// The other schemas that speak of the same value: those that this one refers to or branches into.
pub(crate) fn alternatives<'a>(root: &'a Value, schema: &'a Value) -> impl Iterator<Item = &'a Value> {
    let referred = schema["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
    ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten().chain(referred)
}

/// What follows the reasoning that some models write ahead of their answer.
///
/// Some chat templates put the opening tag in the prompt, so that the reply holds only the closing one. That is
/// content instead if it is quoted, or if it seems to be copied from the `prompt`.
pub(crate) fn without_reasoning<'a>(reply: &'a str, prompt: &str) -> &'a str {
    let reply = reply.trim();
    for tag in REASONING_TAGS {
        let (open, close) = (format!("<{tag}>"), format!("</{tag}>"));
        if reply.starts_with(&open) {
            return reply.split_once(&close).map_or("", |(_, answer)| answer.trim());
        }
        let Some((before, after)) = reply.split_once(&close) else { continue };
        let is_alone = before.ends_with('\n') && after.starts_with("\n\n");
        let line = before.rsplit('\n').next().unwrap_or_default();
        let line_before = before.lines().next_back().unwrap_or_default();
        let is_open = |text: &str, mark| text.matches(mark).count() % 2 == 1;
        let is_in_sentence = before.ends_with(' ') && after.starts_with([' ', ',', '.']);
        let is_quoted = is_open(before, "```")
            || !after.starts_with(['\r', '\n'])
                && (is_in_sentence
                    || is_open(line, "`")
                    || is_open(&line.replace("\\\\", "").replace("\\\"", ""), "\""));
        // An opening tag within a sentence is only spoken of. A template's closing tag has a blank line after it.
        let is_opened = before.lines().any(|line| line.trim_start().starts_with(&open))
            || !is_alone && before.contains(&open);
        let is_copied =
            prompt.contains(&close) && (!is_alone || prompt.contains(&format!("{line_before}\n{close}")));
        if !is_quoted && !is_opened && !is_copied {
            return after.trim();
        }
    }
    reply
}

/// Tells a bracket that starts JSON from one in prose.
fn opens_json(text: &str) -> bool {
    let next = text[1..].trim_start().chars().next();
    match text.as_bytes()[0] {
        b'{' => matches!(next, Some('"' | '}') | None),
        _ => matches!(next, Some('"' | '{' | '[' | ']' | '-' | '0'..='9') | None),
    }
}

/// One number in brackets within a line of prose, as in "see [1]".
fn may_be_citation(before: &str, value: &str) -> bool {
    let line_so_far = before.rsplit('\n').next().unwrap_or_default();
    !line_so_far.trim().is_empty() && value[1..value.len() - 1].parse::<u32>().is_ok()
}

/// The length up to the bracket that closes the first one.
fn balanced_length(text: &str) -> Option<usize> {
    let (mut depth, mut in_string, mut escaped) = (0, false, false);
    for (offset, byte) in text.bytes().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' if in_string => escaped = true,
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string && depth == 1 => return Some(offset + 1),
            b'}' | b']' if !in_string => depth -= 1,
            _ => {}
        }
    }
    None
}

fn describe(fault: &jsonschema::ValidationError<'_>) -> String {
    // Quoting a long value would bury what is wrong with it.
    let words = Some(fault.to_string()).filter(|words| words.len() < 300);
    let words = words.unwrap_or_else(|| fault.masked_with("the value").to_string());
    let place = fault.instance_path().to_string();
    if place.is_empty() { words } else { format!("at {place}: {words}") }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn schema() -> Schema {
        Schema::try_from(
            json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}),
        )
        .unwrap()
    }

    #[test]
    fn finds_the_answer_whatever_surrounds_it() {
        for reply in [
            r#"{"n": 2}"#,
            "```json\n{\"n\": 2}\n```",
            "Sure {friend}! Here [as asked]:\n{\"n\": 2}\nSee [1].",
            "<think>Perhaps {\"n\": 1}, or {\"n\": </think>\n{\"n\": 2}",
            "Begin with {\"n\": \n</think>\n{\"n\": 2}",
            "A first guess is {\"n\": 1}, but on reflection {\"n\": 2}",
        ] {
            assert_eq!(schema().read(reply), Ok(json!({"n": 2})), "{reply}");
        }
    }

    #[test]
    fn never_takes_a_fragment_or_a_draft_for_the_answer() {
        for reply in [
            r#"{"rows": [{"n": 1}, {"n": 2}, {"n"#,
            r#"{"rows": [{"n": 1},], "n": 2}"#,
            r#"<think>{"n": 1}"#,
            r#"Draft: {"n": 1}. Final: {"n": "two"}"#,
            "Perhaps {\"n\": 1}\n</think>\nI cannot tell.",
            "no idea",
        ] {
            assert!(schema().read(reply).is_err(), "{reply}");
        }
    }

    #[test]
    fn a_citation_after_a_list_is_not_taken_for_the_answer() {
        let list_of = |kind| Schema::try_from(json!({"type": "array", "items": {"type": kind}})).unwrap();
        assert_eq!(list_of("string").read("[\"a\"]\nSee [1]."), Ok(json!(["a"])));
        assert!(list_of("integer").read("[3, 4]\nSee [1] and [2].").is_err());
        assert_eq!(list_of("integer").read("By [1]:\n[3]"), Ok(json!([3])));
        assert_eq!(list_of("integer").read("It is [3]."), Ok(json!([3])));
    }

    #[test]
    fn a_lone_closing_tag_ends_reasoning_unless_it_is_content() {
        for reply in ["Hm.\n</think>\n\nYes", "Hm.</think>Yes", "A \"quote\r\n</think>\r\nYes"] {
            assert_eq!(without_reasoning(reply, ""), "Yes", "{reply}");
        }
        for reply in [
            "End it with `</think>`.",
            "The </think> tag ends it.",
            "Write\n```\n</think>\n```",
            "As in <think>a</think>b",
        ] {
            assert_eq!(without_reasoning(reply, ""), reply);
        }
        assert_eq!(without_reasoning("No <think> tags here.\n</think>\n\nYes", ""), "Yes");
        assert_eq!(without_reasoning("A complaint.\n</think>\n\nYes", "It printed </think> twice"), "Yes");
        assert_eq!(without_reasoning("a\n</think>\nb", "Copy: a\n</think>\nb"), "a\n</think>\nb");
    }

    #[test]
    fn a_long_number_keeps_its_digits_and_is_still_checked() {
        let long = "123456789012345678901234567890";
        assert_eq!(schema().read(&format!("It is {{\"n\": {long}}}.")), Ok(json!({"n": long})));
        assert!(schema().read(r#"{"n": 0.1234567890123456789012}"#).is_err());
    }

    #[test]
    fn a_reference_is_never_fetched() {
        assert!(Schema::try_from(json!({"$ref": "file:///no/such/schema.json"})).is_err());
    }

    #[test]
    fn fuzz_replies() {
        let samples = [
            r#"{"n": 2, "rows": [{"text": "a \"} b"}, 1.5]}"#,
            "<think>{\"n\": 1}</think>\n```json\n{\"n\": 2}\n```",
            "A draft {of sorts}:\n[1, 2]\n</reasoning>\n[3]\nSee [1].",
        ];
        let schemas = [schema(), Schema::try_from(json!({"type": "array"})).unwrap()];
        crate::seeded::fuzz_text(&samples, move |reply| {
            for schema in &schemas {
                assert!(schema.read(reply).err().is_none_or(|fault| !fault.is_empty()));
            }
            // Whatever an answer's strings hold, prose around it changes nothing.
            let answer = json!({"n": 2, "text": reply});
            assert_eq!(schemas[0].read(&format!("Here it is: {answer} Enjoy.")), Ok(answer));
        });
    }
}
