//! A record too long for the model's window. Its longest value is cut at natural boundaries, the prompt is
//! put to each part, and the parts' answers are combined. The row succeeds only if every part does.

mod combine;
mod cutting;
mod lists;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(super) use self::combine::{join, prepare as prepare_combine};
use self::cutting::{Piece, pieces};
use super::quote::Source;
use super::{Map, PART, row};
use crate::engine::{Context, Prepared, Verdict};
use crate::error::Result;
use crate::graph::{Need, NewTask, Settlement, TaskId};
use crate::journal::{Edge, Item, RunTx};
use crate::pattern::merge::{self, Merge};
use crate::pattern::window;
use crate::picture::Picture;
use crate::prompts::Prompts;
use crate::text::plain;
use crate::worker::{Ask, Work};

/// Stands for the long value where the task is shown without it.
const ELISION: &str = "[the text]";

/// The spec of the task for one part. It holds its own text, so that no part has to read the whole.
#[derive(Clone, Serialize, Deserialize)]
struct RecordPart {
    /// The name of the row's task.
    row: String,
    /// The record, with null in place of its long value.
    record: Value,
    /// Where in the record that value is, as a JSON pointer.
    pointer: String,
    /// The headings of the table that `text` starts in the middle of.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    headings: String,
    text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pictures: Vec<Picture>,
    /// Where `text` starts in the whole value, and the length of the whole.
    start: usize,
    whole: usize,
}

/// Makes a row wait for the combined answers to its parts. `ask` is what did not fit.
pub(super) fn begin(map: &Map, cx: Context<'_>, item: Item, ask: Ask) -> Result<Prepared> {
    let Context { tx, task, .. } = cx;
    let Item { input, pictures, .. } = item;
    let pointer = if pictures.is_empty() { map.prompt.longest(&input) } else { "/text".into() };
    let mut record = Value::Object(input);
    let text =
        record.pointer_mut(&pointer).map(|value| plain(&value.take()).into_owned()).unwrap_or_default();
    let (row, headings) = (task.name.clone(), String::new());
    let whole = RecordPart { row, record, pointer, start: 0, whole: text.len(), headings, text, pictures };
    let parts = whole.room(map, cx)?.map(|room| whole.cut(room)).unwrap_or_default();
    if parts.len() < 2 {
        return try_anyway(cx, ask);
    }
    let name = format!("{}-combine", task.name);
    let combine = Merge::of_parts(whole.fill(map, ELISION), &task.role).add(tx, name, row::PRIORITY + 1)?;
    merge::add_source(tx, task.id, combine, 0)?;
    parts.iter().try_for_each(|part| part.add(tx, &task.role, &[combine]))?;
    Ok(Prepared::Expanded)
}

pub(super) fn prepare(map: &Map, cx: Context<'_>) -> Result<Prepared> {
    let Context { tx, registry, task } = cx;
    let part: RecordPart = task.read_spec()?;
    let Some(room) = part.room(map, cx)? else { return Ok(no_room()) };
    let prompt = part.prompt(map, &registry.prompts, &part.shown())?;
    let ask = map.ask(task, prompt, part.pictures.clone());
    // The window may have turned out smaller since the part was cut.
    let [first, rest @ ..] = &part.cut(room)[..] else { return try_anyway(cx, ask) };
    if rest.is_empty() {
        return try_anyway(cx, ask);
    }
    tx.set_spec(task.id, first)?;
    let combines: Vec<_> = tx.dependents(task.id)?.into_iter().map(|(combine, _)| combine).collect();
    rest.iter().try_for_each(|part| part.add(tx, &task.role, &combines))?;
    Ok(Prepared::Expanded)
}

/// Checks the quotes in the answer of a part, or of a merge of parts, against what that task was shown.
pub(super) fn review(map: &Map, cx: Context<'_>, work: &Work, answer: &Value) -> Result<Verdict> {
    let Some(ask) = work.ask().filter(|ask| ask.schema.is_some() && map.quoting_schema().is_some()) else {
        return Ok(Verdict::Accept);
    };
    let texts = match cx.task.kind.as_str() {
        PART => {
            let part: RecordPart = cx.task.read_spec()?;
            let others = part.record.as_object().map(|record| map.prompt.used(record)).unwrap_or_default();
            Vec::from_iter(others.values().map(|value| plain(value).into_owned()).chain([part.shown()]))
        }
        _ => combine::quotes_beneath(map, cx)?,
    };
    let mut source = Source::new(texts.iter().map(|text| ("", text.as_str())), &ask.pictures);
    Ok(map.locate(&mut source, answer, 0).map_or_else(Verdict::Revise, |_| Verdict::Accept))
}

/// For what cannot be cut further. The window is only a guess, until the provider has refused as much.
fn try_anyway(cx: Context<'_>, ask: Ask) -> Result<Prepared> {
    let is_hopeless = window::is_known_too_long(cx.tx, cx.worker(), ask.bytes())?;
    Ok(if is_hopeless { no_room() } else { Prepared::Work(Work::Ask(ask)) })
}

fn no_room() -> Prepared {
    let error = "too long for the model's window, even with its longest value cut into parts; use less \
        of the record or a shorter prompt, or name a model with a larger window";
    Prepared::Settled(Settlement::Failed(error.into()))
}

impl RecordPart {
    /// How much text fits in one part, unless that is too little to be of use.
    fn room(&self, map: &Map, cx: Context<'_>) -> Result<Option<usize>> {
        /// The percentages in a part's prompt vary by this much in length.
        const SLACK: usize = 4;
        let around = self.prompt(map, &cx.registry.prompts, "")?.len() + SLACK;
        let uses = self.fill(map, "xx").len() - self.fill(map, "x").len();
        let room = window::request_bytes(cx.tx, cx.worker())?.saturating_sub(around).checked_div(uses);
        // All that is around the text is paid for again with each part.
        Ok(room.filter(|room| *room >= window::LEAST_ROOM.max(around / 4)))
    }

    fn fill(&self, map: &Map, text: &str) -> String {
        let mut record = self.record.clone();
        if let Some(value) = record.pointer_mut(&self.pointer) {
            *value = text.into();
        }
        record.as_object().and_then(|record| map.prompt.fill(record).ok()).unwrap_or_default()
    }

    fn prompt(&self, map: &Map, prompts: &Prompts, text: &str) -> Result<String> {
        let [from, to] = [self.start, self.start + text.len().saturating_sub(self.headings.len())]
            .map(|offset| 100 * offset / self.whole.max(1));
        prompts.render("part", &json!({"prompt": self.fill(map, text), "from": from, "to": to}))
    }

    fn shown(&self) -> String {
        format!("{}{}", self.headings, self.text)
    }

    fn cut(&self, room: usize) -> Vec<Self> {
        let part = |Piece { headings, range, pictures }| Self {
            row: self.row.clone(),
            record: self.record.clone(),
            pointer: self.pointer.clone(),
            headings,
            start: self.start + range.start,
            text: self.text[range].to_owned(),
            pictures,
            whole: self.whole,
        };
        pieces(&self.headings, &self.text, &self.pictures, room).into_iter().map(part).collect()
    }

    fn add(&self, tx: &RunTx<'_>, role: &str, combines: &[TaskId]) -> Result<()> {
        let (name, spec) = (format!("{}-from-byte-{}", self.row, self.start), serde_json::to_value(self)?);
        let priority = row::PRIORITY + 2;
        let source = tx.add_task(&NewTask { name, role, kind: PART, spec, priority })?;
        let edge = Edge { source, position: self.start as i64, need: Need::Succeeded };
        combines.iter().try_for_each(|combine| tx.add_edge(*combine, edge))
    }
}
