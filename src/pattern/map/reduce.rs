//! `--reduce`: one answer from the results of all the rows, or of one group.

use serde_json::{Value, json};

use super::batch::rows_of;
use super::groups::{self, Counted};
use super::row::Row;
use super::{Coverage, Map};
use crate::engine::{Context, Prepared};
use crate::error::{Error, Result};
use crate::graph::{Task, TaskId};
use crate::journal::{Item, RunTx};
use crate::pattern::merge::{self, Merge, MergePrompt};
use crate::pattern::placeholder::{Piece, Template, is_code};
use crate::record::{TableLayout, column_key, find_column, unknown_column};
use crate::text::{one_line, plain};
use crate::tool::files::corpus::words;
use crate::worker::{Ask, ModelId};

const REDUCE_TASK: &str = "reduce task";
/// A longer value would make the reduce read the input again, so it is shown only if a prompt names its column.
const MOST_UNNAMED_BYTES: usize = 1000;
const LEFT_OUT: &str = "(too long to show, unless the question names this column)";

/// Refuses a placeholder that names nothing.
pub(super) fn check_question(map: &Map) -> Result<()> {
    let mut names = TableLayout::of_values(&map.layout, map.fields());
    names.extend(map.group_by.as_ref().map(|group_by| group_by.name.clone()));
    let check = |name: &str, _| match find_column(name, &names)
        .or(find_column(name.split('.').next().unwrap_or(name), &names))
    {
        None if !is_code(name) => Err(unknown_column(name, &names).at("--reduce")),
        _ => Ok(None),
    };
    Template::parse(map.reduce.as_deref().unwrap_or_default(), check).map(drop)
}

/// Adds the task that needs every row.
pub(super) fn add(map: &Map, tx: &RunTx<'_>) -> Result<TaskId> {
    if map.is_gathered() {
        return groups::add(tx);
    }
    let task = merge::add(tx, "reduce")?;
    tx.set_fact(REDUCE_TASK, &task.0)?;
    Ok(task)
}

pub(super) fn prepare(map: &Map, cx: Context<'_>, merge: &Merge) -> Result<Prepared> {
    let (tx, group) = (cx.tx, merge.group.map(TaskId));
    let (tallies, count) = match group {
        _ if !merge.is_final => (Vec::new(), 0),
        Some(group) => {
            map.count_group(tx, group).map(|Counted { tallies, results, .. }| (tallies, results))?
        }
        None => (map.count(tx)?, tx.progress()?.items.succeeded),
    };
    let reduce = Reduce {
        map,
        cx,
        group,
        question: question(map, tx, group)?,
        asked_about: asked_about(map),
        tallies: tallies.iter().map(ToString::to_string).collect(),
        count,
        is_condensed: merge.level > 0,
    };
    merge.prepare(cx, &cx.registry.supervisor, &reduce)
}

/// The user's question. For a group, the placeholder of what it shares is filled in.
fn question(map: &Map, tx: &RunTx<'_>, group: Option<TaskId>) -> Result<String> {
    let question = map.reduce.as_deref().unwrap_or_default();
    let Some((group_by, group)) = map.group_by.as_ref().zip(group) else { return Ok(question.into()) };
    let value = tx.value_of_group(group)?;
    let value = if value.is_null() { "(blank)".into() } else { plain(&value) };
    let is_shared =
        |name: &str, _| Ok::<_, Error>((column_key(name) == column_key(&group_by.name)).then(Vec::new));
    let Template(pieces) = Template::parse(question, is_shared)?;
    let filled =
        pieces.iter().map(|piece| if let Piece::Text(text) = piece { text.as_str() } else { &value });
    Ok(format!("These are the records whose {} is {value}.\n\n{}", group_by.name, String::from_iter(filled)))
}

/// Returns the run's one answer, if it has one, and records what its answers cover.
pub(super) fn conclude(map: &Map, tx: &RunTx<'_>) -> Result<Option<Value>> {
    if map.group_by.is_some() {
        return Coverage::record(tx, None, true).map(|()| None);
    }
    let reduce = tx.fact(REDUCE_TASK)?.map(TaskId);
    let Some(task) = reduce.or(tx.group_with(&Value::Null)?) else { return Ok(None) };
    let answer = tx.task(task)?.result;
    Coverage::record(tx, reduce, answer.is_some()).map(|()| answer)
}

struct Reduce<'a> {
    map: &'a Map,
    cx: Context<'a>,
    /// With one, each edge stands for the item at its position.
    group: Option<TaskId>,
    question: String,
    asked_about: Vec<&'a String>,
    tallies: Vec<String>,
    count: u64,
    is_condensed: bool,
}

/// The columns that the question of the reduce names.
fn asked_about(map: &Map) -> Vec<&String> {
    let singular = |word: &String| match word.strip_suffix("ie").or(word.strip_suffix("ies")) {
        Some(stem) => format!("{stem}y"),
        None => word.trim_end_matches('s').trim_end_matches('e').trim_end_matches('s').to_owned(),
    };
    let phrase = |text: &str| Vec::from_iter(words(&text.replace('_', " ")).iter().map(singular));
    let question = phrase(map.reduce.as_deref().unwrap_or_default());
    // "Which customer" asks about `customer_name` too.
    let is_named = |column: &&String| {
        let mut name = phrase(column);
        name.retain(|word| !["id", "nam"].contains(&word.as_str()));
        let name = if name.is_empty() { phrase(column) } else { name };
        !name.is_empty()
            && (name.iter().any(|word| question.contains(word))
                || question.windows(2).any(|pair| pair.concat() == name[0]))
    };
    map.layout.columns.iter().filter(is_named).collect()
}

impl Reduce<'_> {
    /// A label such as `negative` means little without its row. A document has been read once, and is only named.
    fn context(&self, item: &Item, is_document: bool) -> String {
        let wants_text = self.map.reduce.as_ref().is_some_and(|question| question.contains("{{text}}"));
        if is_document && !wants_text {
            return item.origin.clone();
        }
        let mut values = self.map.prompt.used(&item.input);
        // A question can ask about a column in any words, so all are shown.
        for column in &self.map.layout.columns {
            let Some(value) = item.input.get(column) else { continue };
            let is_shown = plain(value).len() <= MOST_UNNAMED_BYTES || self.asked_about.contains(&column);
            values.entry(column).or_insert_with(|| if is_shown { value.clone() } else { LEFT_OUT.into() });
        }
        let shown =
            values.iter().map(|(name, value)| match (values.len(), one_line(&plain(value), usize::MAX)) {
                (1, text) => text,
                (_, text) => format!("{name}: {text}"),
            });
        Vec::from_iter(shown).join(" | ")
    }
}

impl MergePrompt for Reduce<'_> {
    fn excerpt(&self, source: &Task, position: i64) -> Result<String> {
        let mut rows = rows_of(source)?;
        if let Some(group) = self.group {
            // The item may be a copy, which no task lists.
            let own = rows.iter().position(|row| row.item == position as u64).unwrap_or(0);
            let row = Row { item: position as u64, ..rows.swap_remove(own) };
            rows = Vec::from_iter(self.cx.tx.is_in_group(group, row.item)?.then_some(row));
        }
        let excerpts = rows.into_iter().map(|row| {
            let item = self.cx.tx.item(row.item)?;
            let context = self.context(&item, row.is_document);
            Ok(format!("{context}\n=> {}", plain(&item.output.unwrap_or_default())))
        });
        Ok(excerpts.collect::<Result<Vec<_>>>()?.join("\n\n"))
    }

    fn ask(&self, excerpts: &[String], is_final: bool) -> Result<Ask> {
        let values = json!({
            "task": self.map.prompt.outline().trim(),
            "question": self.question,
            "excerpts": excerpts,
            "tallies": if is_final { self.tallies.as_slice() } else { &[] },
            "count": self.count,
            "is_final": is_final,
            "is_condensed": self.is_condensed,
        });
        Ok(Ask::new(ModelId::Supervisor, self.cx.render("reduce", &values)?))
    }
}
