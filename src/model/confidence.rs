//! How sure a model is of a structured answer, from the probabilities of its tokens.
//!
//! An answer that is to be rated has the field [`FIELD`], in which the model states a number. Log probabilities
//! take the place of that where a server gives them, so no call is wasted on finding out whether it does.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::alternatives;

pub(crate) const FIELD: &str = "ganger_confidence";
/// How many of the likeliest tokens are asked for at each place.
pub(super) const ALTERNATIVES: u8 = 10;

/// A token of a reply, as OpenAI and Ollama list it.
#[derive(Debug, Clone, Default, Deserialize)]
pub(super) struct Token {
    pub token: String,
    pub logprob: f64,
    /// Set where a token is only part of a character.
    pub bytes: Option<Vec<u8>>,
    pub top_logprobs: Option<Vec<Token>>,
}

/// The confidence in each rated object of a reply, by its JSON pointer.
pub(crate) type Confidences = BTreeMap<String, f64>;

/// The schema of an object, with the field for the model's own word as its last.
pub(crate) fn with_field(schema: &Value) -> Value {
    let description = "The probability, from 0 to 1, that the other fields are all right";
    let mut schema = schema.clone();
    schema["properties"][FIELD] =
        json!({"type": "number", "minimum": 0, "maximum": 1, "description": description});
    let required = schema["required"].as_array().into_iter().flatten().cloned();
    schema["required"] = required.chain([FIELD.into()]).collect();
    schema
}

/// Takes that field out again, for a model that is known to give log probabilities.
#[cfg(feature = "local")]
pub(super) fn remove_field(schema: &mut Value) {
    match schema {
        Value::Object(keywords) => {
            keywords.shift_remove(FIELD);
            keywords.values_mut().for_each(remove_field);
        }
        Value::Array(members) => members.retain(|member| member != FIELD),
        _ => {}
    }
}

/// Takes the confidence out of an answer, and says whether it comes from log probabilities.
pub(crate) fn take(answer: &mut Value) -> Option<(f64, bool)> {
    let rating = answer.as_object_mut()?.shift_remove(FIELD)?;
    let stated = rating.as_f64().filter(|number| (0.0..=1.0).contains(number));
    stated.map(|number| (number, false)).or(rating["probability"].as_f64().map(|number| (number, true)))
}

/// Puts in what `write` makes of each measured confidence.
pub(crate) fn put(answer: &mut Value, confidences: &Confidences, write: impl Fn(f64) -> Value) {
    for (pointer, probability) in confidences {
        if let Some(Value::Object(fields)) = answer.pointer_mut(pointer) {
            fields.insert(FIELD.into(), write(*probability));
        }
    }
}

/// A measured confidence, as [`take`] tells it from a stated one.
pub(crate) fn measured(probability: f64) -> Value {
    json!({ "probability": probability })
}

/// Rates the reply that these tokens spell. A batch has a rated object under each of its keys.
pub(super) fn of(tokens: &[Token], schema: &Value) -> Confidences {
    let (mut bytes, mut spans) = (Vec::new(), Vec::new());
    for token in tokens {
        let start = bytes.len();
        bytes.extend(token.bytes.as_deref().unwrap_or(token.token.as_bytes()));
        spans.push((start..bytes.len(), token));
    }
    let Ok(text) = str::from_utf8(&bytes) else { return Confidences::new() };
    let reply = Spelt { text, spans, root: schema };
    let Some(fields) = last_object(text) else { return Confidences::new() };
    if !schema["properties"][FIELD].is_null() {
        return Confidences::from_iter(reply.rate(&fields, schema).map(|rating| (String::new(), rating)));
    }
    let rate = |(key, answer): (&String, &&RawValue)| {
        let own = alternatives(schema, &schema["properties"][key]).next()?;
        Some((format!("/{key}"), reply.rate(&serde_json::from_str(answer.get()).ok()?, own)?))
    };
    fields.iter().filter_map(rate).collect()
}

type Fields<'a> = BTreeMap<String, &'a RawValue>;

/// Reasoning and drafts come before the answer.
fn last_object(text: &str) -> Option<Fields<'_>> {
    let (mut found, mut from) = (None, 0);
    while let Some(start) = text[from..].find('{').map(|offset| from + offset) {
        let mut objects = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Fields<'_>>();
        match objects.next() {
            Some(Ok(object)) => (found, from) = (Some(object), start + objects.byte_offset()),
            _ => from = start + 1,
        }
    }
    found
}

struct Spelt<'a> {
    text: &'a str,
    spans: Vec<(Range<usize>, &'a Token)>,
    root: &'a Value,
}

impl Spelt<'_> {
    /// That of its least likely field. Free text can be worded in many ways, so it counts only if it is all there is.
    fn rate(&self, fields: &Fields<'_>, schema: &Value) -> Option<f64> {
        let rated = fields.iter().filter(|(name, _)| *name != FIELD).map(|(name, value)| {
            let own = &schema["properties"][name];
            let forms = Vec::from_iter([own].into_iter().chain(alternatives(self.root, own)));
            let choices = match (forms.iter().find_map(|form| form["enum"].as_array()), value.get()) {
                (Some(choices), _) => choices.iter().map(Value::to_string).collect(),
                (_, "true" | "false") => ["true", "false", "null"].map(String::from).into(),
                _ => Vec::new(),
            };
            let is_closed = !choices.is_empty() || own["items"]["enum"].is_array() || own["format"] == "date";
            (!is_closed && value.get().contains('"'), self.probability(value.get(), &choices))
        });
        let rated = Vec::from_iter(rated);
        let lowest =
            |is_text| rated.iter().filter(|field| field.0 == is_text).map(|field| field.1).reduce(f64::min);
        lowest(false).or(lowest(true)).filter(|probability| probability.is_finite())
    }

    /// That of `value`, which is a slice of the text. With `choices`, it is its share among those.
    fn probability(&self, value: &str, choices: &[String]) -> f64 {
        let start = value.as_ptr() as usize - self.text.as_ptr() as usize;
        let own = self.spans.iter().filter(|(span, _)| span.start < start + value.len() && start < span.end);
        let each = own.map(|(span, token)| {
            // What the value would start with, had another token been chosen here.
            let begun = |other: &Token| {
                let text = [&self.text.as_bytes()[span.start.min(start)..span.start], other.token.as_bytes()]
                    .concat();
                let lead = &self.text.as_bytes()[span.start.min(start)..start];
                let rest = text
                    .trim_ascii_start()
                    .strip_prefix(lead.trim_ascii())
                    .map(|rest| rest.trim_ascii_start().to_vec());
                rest.filter(|rest| !rest.is_empty())
            };
            let others = token.top_logprobs.iter().flatten().filter(|other| other.token != token.token);
            let (mut same, mut rival) = (token.logprob.exp(), 0.0);
            for (begun, chance) in others.filter_map(|other| Some((begun(other)?, other.logprob.exp()))) {
                let leads_to = |choice: &str| {
                    choice.as_bytes().starts_with(&begun) || begun.starts_with(choice.as_bytes())
                };
                if leads_to(value) {
                    same += chance;
                } else if choices.iter().any(|choice| leads_to(choice)) {
                    rival += chance;
                }
            }
            let has_rivals_listed =
                !choices.is_empty() && token.top_logprobs.as_ref().is_some_and(|top| top.len() > 1);
            if has_rivals_listed { same / (same + rival) } else { same.min(1.0) }
        });
        each.product()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each token is its text and probability, and then those of its alternatives.
    fn tokens(listed: &[&[(&str, f64)]]) -> Vec<Token> {
        let token = |&(text, chance): &(&str, f64)| Token {
            token: text.into(),
            logprob: chance.ln(),
            ..Token::default()
        };
        listed
            .iter()
            .map(|all| Token { top_logprobs: Some(all.iter().map(token).collect()), ..token(&all[0]) })
            .collect()
    }

    #[test]
    fn a_choice_has_its_share_among_the_permitted_ones_and_the_lowest_field_counts() {
        let schema = with_field(
            &json!({"properties": {"mood": {"enum": ["good", "bad"]}, "ok": {"type": "boolean"}}}),
        );
        let reply = |mood, ok| {
            let opening: &[_] = &[("{\"n\": 1} {\"why\":\"", 1.0)];
            tokens(&[
                opening,
                &[("so", 0.01)],
                &[("\",\"mood\":", 1.0)],
                &[(" \"", 0.5)],
                mood,
                &[("\",\"ok\":", 1.0)],
                ok,
                &[("}", 1.0)],
            ])
        };
        let mood: &[_] = &[("good", 0.4), ("go", 0.2), ("bad", 0.2), ("Sure", 0.2)];
        let rating = |ok| of(&reply(mood, ok), &schema)[""];
        // The opening quote has no alternatives listed, so its own probability counts.
        assert!((rating(&[(" true", 0.99), (" false", 0.01)]) - 0.375).abs() < 1e-9);
        assert!((rating(&[("true", 0.1), (" false", 0.3)]) - 0.25).abs() < 1e-9);
    }

    #[test]
    fn each_answer_of_a_batch_has_its_own() {
        let one = with_field(&json!({"properties": {"n": {"type": "integer"}}}));
        let schema = json!({"properties": {"r1": {"$ref": "#/$defs/a"}, "r2": {"$ref": "#/$defs/a"}}, "$defs": {"a": one}});
        let reply = tokens(&[
            &[("{\"r1\":{\"n\":", 1.0)],
            &[("4", 0.5)],
            &[("},\"r2\":{\"n\":", 1.0)],
            &[("7", 1.0)],
            &[("}}", 1.0)],
        ]);
        assert_eq!(of(&reply, &schema), Confidences::from([("/r1".into(), 0.5), ("/r2".into(), 1.0)]));
    }
}
