//! From the answers to a record's parts to one answer. Code joins their lists, and a model combines the rest.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::RecordPart;
use super::lists::{self, List};
use crate::engine::{Context, Prepared};
use crate::error::{Error, Result};
use crate::graph::{Settlement, Task};
use crate::journal::{Item, RunTx};
use crate::model::{Schema, confidence};
use crate::pattern::map::answers::set_output;
use crate::pattern::map::{Map, PART, quote};
use crate::pattern::merge::{Merge, MergePrompt};
use crate::prompts::Prompts;
use crate::text::{counted, plain};
use crate::worker::{Ask, ModelId};

struct Combine<'a> {
    prompts: &'a Prompts,
    task_of_parts: &'a str,
    lists: Vec<List>,
    /// Without the lists.
    schema: Option<Schema>,
}

pub(in crate::pattern::map) fn prepare(
    map: &Map,
    cx: Context<'_>,
    merge: &Merge,
    task_of_parts: &str,
) -> Result<Prepared> {
    let (lists, schema) = match map.asked_schema(false).map(lists::split) {
        Some((_, None)) => return Ok(Prepared::Settled(Settlement::Succeeded(json!({})))),
        Some((lists, Some(rest))) => (lists, Some(Schema::try_from(rest).map_err(Error::system)?)),
        None => (Vec::new(), None),
    };
    merge.prepare(cx, cx.worker(), &Combine { prompts: &cx.registry.prompts, task_of_parts, lists, schema })
}

impl MergePrompt for Combine<'_> {
    fn excerpt(&self, source: &Task, _: i64) -> Result<String> {
        let mut answer = source.result.clone().unwrap_or_default();
        confidence::take(&mut answer);
        self.lists.iter().for_each(|list| list.remove(&mut answer));
        Ok(format!("<answer>\n{}\n</answer>", plain(&answer)))
    }

    fn ask(&self, excerpts: &[String], is_final: bool) -> Result<Ask> {
        let values = json!({"task": self.task_of_parts, "excerpts": excerpts, "is_final": is_final});
        let prompt = self.prompts.render("combine", &values)?;
        Ok(Ask { schema: self.schema.clone(), ..Ask::new(ModelId::Worker, prompt) })
    }
}

/// The quotes in the answers that a merge combines, which are all that it may quote.
pub(super) fn quotes_beneath(map: &Map, cx: Context<'_>) -> Result<Vec<String>> {
    let mut quotes = Vec::new();
    for need in cx.tx.needs(cx.task.id) {
        if let (Some(schema), Some(mut answer)) = (map.quoting_schema(), need?.1.result) {
            quote::each(schema, &mut answer, &mut |quote| quotes.push(plain(quote).into_owned()));
        }
    }
    Ok(quotes)
}

/// The row's answer, or why it has none.
pub(in crate::pattern::map) fn join(
    map: &Map,
    tx: &RunTx<'_>,
    item: &Item,
    combined: Task,
) -> Result<Result<Value, String>> {
    let mut parts = answers_beneath(tx, &combined)?;
    let rating =
        parts.values_mut().filter_map(confidence::take).min_by(|one, other| one.0.total_cmp(&other.0));
    let Some(mut answer) = combined.result else { return Ok(Err(combined.error.unwrap_or_default())) };
    let count = counted(parts.len() as u64, "part");
    tx.add_note(item.position, &format!("it was too long for one request, and was split into {count}"))?;
    let Some(schema) = &map.schema else { return Ok(Ok(answer)) };
    let (lists, _) = lists::split(schema);
    lists.iter().for_each(|list| list.remove(&mut answer));
    let output = map.with_source(item, |source| {
        let mut output = map.locate(source, &answer, 0)?;
        for (start, part) in &parts {
            let located = map.locate(source, part, *start)?;
            for list in &lists {
                list.extend(&mut answer, part);
                list.extend(&mut output, &located);
            }
        }
        schema.check(&answer).map(|()| output)
    });
    match output {
        Ok(output) => set_output(tx, item.position, &output, rating).map(|()| Ok(answer)),
        Err(fault) => Ok(Err(format!("the answers to its parts do not make one answer: {fault}"))),
    }
}

/// Each part's answer, by where the part starts.
fn answers_beneath(tx: &RunTx<'_>, combined: &Task) -> Result<BTreeMap<usize, Value>> {
    let (mut answers, mut merges) = (BTreeMap::new(), vec![combined.id]);
    while let Some(merge) = merges.pop() {
        for need in tx.needs(merge) {
            match need?.1 {
                part if part.kind == PART => {
                    answers.insert(part.read_spec::<RecordPart>()?.start, part.result.unwrap_or_default());
                }
                other => merges.push(other.id),
            }
        }
    }
    Ok(answers)
}
