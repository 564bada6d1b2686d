//! Phase 2: the user answers the open questions, and the answers become decisions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{DRAFT, Kind, Planning, add, need};
use crate::engine::{Context, Prepared, Verdict};
use crate::error::Result;
use crate::graph::{Question, Settlement, Task};
use crate::journal::RunTx;
use crate::plan::{Draft, Plan};
use crate::text::plain;
use crate::worker::Work;

/// Rounds of questions, the first included.
const MOST_ROUNDS: u32 = 3;
const MOST_IN_FOLLOW_UP: usize = 3;

#[derive(Deserialize, JsonSchema)]
pub(super) struct DecisionsReply {
    decisions: Vec<String>,
    additional_constraints: Vec<String>,
    #[serde(default)]
    questions: Vec<Question>,
}

/// The spec of the task that ends the phase.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Dialogue {
    has_asked: bool,
    follow_ups: u32,
    /// The questions of earlier rounds, whose answers are decisions already.
    settled: usize,
}

impl Dialogue {
    fn may_go_on(&self) -> bool {
        self.follow_ups + 1 < MOST_ROUNDS
    }
}

/// The task is prepared first to add a task for each question, and again whenever a round of them is answered.
pub(super) fn prepare(planning: &Planning, cx: Context<'_>, mut draft: Draft) -> Result<Prepared> {
    let Context { tx, task, .. } = cx;
    let state: Dialogue = task.read_spec()?;
    if !state.has_asked {
        for (number, question) in
            (1..).zip(draft.plan.discovery["questions"].as_array().into_iter().flatten())
        {
            // The user may have written one in as plain text.
            let bare = || Question { question: plain(question).into_owned(), ..Question::default() };
            let question = Question::deserialize(question).unwrap_or_else(|_| bare());
            need(tx, task.id, add(tx, Kind::Question, Some(&format!("{number}")), &question)?)?;
        }
        return tx.set_spec(task.id, &Dialogue { has_asked: true, ..state }).map(|()| Prepared::Expanded);
    }

    let (mut dialogue, mut decisions, mut assumptions, mut differs_from_suggestions) =
        (Vec::new(), Vec::new(), Vec::new(), false);
    for (position, asked) in tx.questions()?.into_iter().enumerate() {
        let (Question { question, suggested_answer, .. }, Some(answer)) = (asked.question, asked.answer)
        else {
            continue;
        };
        dialogue
            .push(format!("Q: {question}\nA{}: {answer}", if asked.is_assumed { " (assumed)" } else { "" }));
        differs_from_suggestions |=
            position >= state.settled && answer != suggested_answer && !asked.is_assumed;
        decisions.push(format!("{}{question} {answer}", if asked.is_assumed { "Assumption: " } else { "" }));
        assumptions.extend(asked.is_assumed.then(|| format!("{question} {answer}")));
    }
    let dialogue = dialogue.join("\n\n");
    // Before the plan holds the dialogue, which it would otherwise show twice.
    let context = Plan { clarification: Value::Null, ..draft.plan.clone() };
    let ask = planning.ask::<DecisionsReply>(
        cx,
        &context,
        "plan/clarify",
        &json!({"dialogue": dialogue, "may_ask": state.may_go_on()}),
    )?;

    extend(
        &mut draft.plan,
        [("decisions", decisions), ("assumptions", assumptions), ("additional_constraints", Vec::new())],
    );
    draft.plan.clarification["clarification_dialogue"] = dialogue.into();
    tx.set_fact(DRAFT, &draft)?;
    // If every suggested answer was accepted, no model call is needed.
    Ok(match differs_from_suggestions {
        true => Prepared::Work(Work::Ask(ask)),
        false => Prepared::Settled(Settlement::Succeeded(draft.plan.clarification)),
    })
}

pub(super) fn put(tx: &RunTx<'_>, task: &Task) -> Result<Prepared> {
    let question: Question = task.read_spec()?;
    Ok(match tx.answer_to(task.id, &question)? {
        Some(answer) => Prepared::Settled(Settlement::Succeeded(answer.into())),
        None => Prepared::Asking(question),
    })
}

/// Takes in the decisions, and begins another round if there are new questions.
pub(super) fn apply(tx: &RunTx<'_>, mut draft: Draft, task: &Task, reply: DecisionsReply) -> Result<Verdict> {
    let DecisionsReply { decisions, additional_constraints, mut questions } = reply;
    extend(&mut draft.plan, [("decisions", decisions), ("additional_constraints", additional_constraints)]);
    tx.set_fact(DRAFT, &draft)?;

    let (state, asked) = (task.read_spec::<Dialogue>()?, tx.questions()?);
    questions.retain(|Question { question, .. }| {
        !question.trim().is_empty() && asked.iter().all(|asked| asked.question.question != *question)
    });
    if questions.is_empty() || !state.may_go_on() {
        return Ok(Verdict::Accept);
    }
    for (number, question) in (asked.len() + 1..).zip(&questions).take(MOST_IN_FOLLOW_UP) {
        need(tx, task.id, add(tx, Kind::Question, Some(&number.to_string()), question)?)?;
    }
    tx.set_spec(task.id, &Dialogue { follow_ups: state.follow_ups + 1, settled: asked.len(), ..state })?;
    Ok(Verdict::Redo)
}

/// Adds to the lists, keeping whatever the user has put there.
pub(super) fn extend<const LISTS: usize>(plan: &mut Plan, lists: [(&str, Vec<String>); LISTS]) {
    if !plan.clarification.is_object() {
        let notes = plan.clarification.take();
        plan.clarification = if notes.is_null() { json!({}) } else { json!({"notes": notes}) };
    }
    for (key, entries) in lists {
        let mut list = match plan.clarification[key].take() {
            Value::Array(list) => list,
            Value::Null => Vec::new(),
            lone => vec![lone],
        };
        for entry in entries.into_iter().map(Value::String) {
            list.extend((!list.contains(&entry)).then_some(entry));
        }
        plan.clarification[key] = list.into();
    }
}
