//! What a model is asked to answer with, and the way from its answer to a record's output.

use serde_json::{Value, json};

use super::quote::{self, Source};
use super::{ESCALATED, Map};
use crate::error::Result;
use crate::graph::Task;
use crate::journal::{Item, RunTx};
use crate::model::{Schema, confidence};
use crate::picture::Picture;
use crate::text::plain;
use crate::worker::{Ask, ModelId};

const UNCHECKED: &str = "a quote that may come from a picture is not checked";
/// The facts that some confidence came from log probabilities, and from a model's own word.
pub(super) const MEASURED: &str = "confidence from log probabilities";
pub(super) const STATED: &str = "confidence from the model's own word";

/// The user's schema as models get it.
pub(super) struct AskedSchemas {
    /// Set if it has quotes.
    unmarked: Option<Schema>,
    rated: Option<Schema>,
}

impl Map {
    fn asked_schemas(&self) -> &AskedSchemas {
        self.asked_schemas.get_or_init(|| {
            let unmarked = self.schema.as_ref().and_then(quote::unmarked);
            let rated = unmarked.as_ref().or(self.schema.as_ref()).filter(|_| self.is_rated);
            AskedSchemas {
                rated: rated.and_then(|schema| confidence::with_field(schema.json()).try_into().ok()),
                unmarked,
            }
        })
    }

    pub(super) fn asked_schema(&self, is_rated: bool) -> Option<&Schema> {
        let AskedSchemas { unmarked, rated } = self.asked_schemas();
        rated.as_ref().filter(|_| is_rated).or(unmarked.as_ref()).or(self.schema.as_ref())
    }

    /// The schema, if it has quotes.
    pub(super) fn quoting_schema(&self) -> Option<&Schema> {
        self.schema.as_ref().filter(|_| self.asked_schemas().unmarked.is_some())
    }

    /// The strong model of a cascade is asked as it would be alone, so that those answers are reused.
    pub(super) fn rates(&self, task: &Task) -> bool {
        self.is_rated && task.role != ESCALATED
    }

    /// The question that a filled-in prompt puts to this task's worker.
    pub(super) fn ask(&self, task: &Task, prompt: String, pictures: Vec<Picture>) -> Ask {
        let (shared_bytes, is_rated) = (Some(self.prompt.shared_bytes()), self.rates(task));
        let schema = self.asked_schema(is_rated).cloned();
        Ask { shared_bytes, pictures, schema, is_rated, ..Ask::new(ModelId::Worker, prompt) }
    }

    /// Makes an answer the item's output, or says what is wrong with it, in words for the model.
    pub(super) fn accept(
        &self,
        tx: &RunTx<'_>,
        task: &Task,
        item: &Item,
        answer: &Value,
    ) -> Result<Result<(), String>> {
        let mut answer = answer.clone();
        let rating = self.is_rated.then(|| confidence::take(&mut answer)).flatten();
        let checked = match &self.schema {
            _ if self.rates(task) && rating.is_none() => {
                Err(format!("it needs `{}`, from 0 to 1", confidence::FIELD))
            }
            Some(schema) => schema.check(&answer),
            None if answer.as_str().is_some_and(|text| !text.trim().is_empty()) => Ok(()),
            None => Err("its answer must be text that is not empty".into()),
        };
        match checked.and_then(|()| self.with_source(item, |source| self.locate(source, &answer, 0))) {
            Ok(output) => set_output(tx, item.position, &output, rating).map(Ok),
            Err(fault) => Ok(Err(fault)),
        }
    }

    /// Calls `search` with what the prompt shows of a record. A document's path is not part of it.
    pub(super) fn with_source<T>(&self, item: &Item, search: impl FnOnce(&mut Source<'_>) -> T) -> T {
        let mut used = self.quoting_schema().map(|_| self.prompt.used(&item.input)).unwrap_or_default();
        used.retain(|name, value| name != "path" || *value != item.origin);
        let texts = Vec::from_iter(used.iter().map(|(name, value)| (name.as_str(), plain(value))));
        search(&mut Source::new(texts.iter().map(|(name, text)| (*name, &**text)), &item.pictures))
    }

    /// The answer with the places of its quotes, or what is wrong with them.
    pub(super) fn locate(
        &self,
        source: &mut Source<'_>,
        answer: &Value,
        from: usize,
    ) -> Result<Value, String> {
        self.quoting_schema().map_or_else(|| Ok(answer.clone()), |schema| source.locate(schema, answer, from))
    }
}

/// `rating` is a confidence, and whether it was measured.
pub(super) fn set_output(
    tx: &RunTx<'_>,
    item: u64,
    output: &Value,
    rating: Option<(f64, bool)>,
) -> Result<()> {
    if quote::has_unchecked(output) {
        tx.add_note(item, UNCHECKED)?;
    }
    if let Some((confidence, is_measured)) = rating {
        tx.set_extras(item, &json!({"confidence": (confidence * 1e6).round() / 1e6}))?;
        tx.set_fact(if is_measured { MEASURED } else { STATED }, &true)?;
    }
    tx.set_output(item, output)
}
