//! What one of a job's workers is given: a prompt with its values filled in, or a command with its inputs.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::values::{self, Lookup, Values};
use super::{Action, Each, FanItem, JobSpec, NodeSpec, TaskSpec};
use crate::engine::{Context, Prepared};
use crate::error::Result;
use crate::graph::Settlement;
use crate::pattern::Role;
use crate::pattern::placeholder::{Piece, Template};
use crate::prompts::Prompts;
use crate::text::plain;
use crate::worker::{Ask, ModelId, Script, Work};

/// Systems limit the size of each variable, and of all together. Longer values are only in files.
const MOST_VARIABLE_BYTES: usize = 100_000;
const MOST_ENVIRONMENT_BYTES: usize = 500_000;

pub(super) fn prepare(job: &JobSpec, cx: Context<'_>) -> Result<Prepared> {
    let Context { tx, registry, task } = cx;
    let node: NodeSpec = task.read_spec()?;
    let (spec, item) = (job.spec_of(&node)?, node.item.as_ref());
    let builder = WorkBuilder { job, spec, item, values: Values::for_task(job, tx, item)? };
    let work = match (item.and_then(|item| item.problem.clone()), &spec.action) {
        (Some(problem), _) => Err(problem),
        // A blank item succeeds with null, so that results keep their positions.
        (None, Action::Prompt { prompt, .. })
            if item.is_some_and(|item| item.pictures.is_empty() && values::is_blank_in(prompt, item)) =>
        {
            return Ok(Prepared::Settled(Settlement::Succeeded(Value::Null)));
        }
        (None, Action::Command(command)) => builder.script(command)?.map(Work::Run),
        (None, Action::Prompt { prompt, role, model_override }) => {
            let model = model_override
                .as_ref()
                .and_then(|model_override| registry.route_named(&model_override.name()))
                .unwrap_or(ModelId::Worker);
            match (builder.ask(&registry.prompts, prompt, model)?, role) {
                (Ok(ask), Some(role)) => Ok(Work::Ask(Role::assign(tx, role, ask)?)),
                (ask, _) => ask.map(Work::Ask),
            }
        }
    };
    Ok(work.map_or_else(|fault| Prepared::Settled(Settlement::Failed(fault)), Prepared::Work))
}

struct WorkBuilder<'a> {
    job: &'a JobSpec,
    spec: &'a TaskSpec,
    item: Option<&'a FanItem>,
    values: Values<'a>,
}

impl WorkBuilder<'_> {
    /// What the prompt does not place itself goes around it: results before, and the item after.
    fn ask(&self, prompts: &Prompts, template: &Template, model: ModelId) -> Result<Lookup<Ask>> {
        let mut brief = match self.values.fill(template)? {
            Ok(brief) => brief,
            Err(fault) => return Ok(Err(fault)),
        };
        if let Some(item) = self.item.filter(|_| !template.paths().any(values::is_item)) {
            brief = format!("{}\n\n{}", brief.trim_end(), plain(&item.value));
        }
        let shows_needs = self.item.is_none() && !template.paths().any(values::is_result);
        let needs = if shows_needs { self.results(|_| true)? } else { Vec::new() };
        let needs: Vec<_> =
            needs.into_iter().map(|(id, result)| json!({"id": id, "result": result})).collect();
        let prompt = prompts.render("subtask", &json!({"brief": brief, "needs": needs, "paths": []}))?;
        let shared_bytes = match (self.item, template.0.first()) {
            (Some(_), Some(Piece::Text(start))) if prompt.starts_with(start) => Some(start.len()),
            _ => None,
        };
        let pictures = self.item.map(|item| item.pictures.clone()).unwrap_or_default();
        Ok(Ok(Ask { shared_bytes, pictures, schema: self.spec.schema.clone(), ..Ask::new(model, prompt) }))
    }

    fn script(&self, command: &str) -> Result<Lookup<Script>> {
        // Writing a long list out for each of its own items would take quadratic time.
        let source = if let Some(Each::Result { task, .. }) = self.spec.for_each { Some(task) } else { None };
        let results = self.results(|need| Some(need) != source || command.contains("GANGER_RESULT"))?;
        let text = |value: &Value| plain(value).into_owned();

        let mut variables: Vec<_> =
            self.job.vars.iter().map(|(name, value)| (variable("VAR", name), text(value))).collect();
        let mut inputs = Vec::new();
        if let Some(FanItem { index, value, .. }) = self.item {
            variables.push(("GANGER_INDEX".into(), index.to_string()));
            // Keys whose variable names would collide get no variable.
            let mut fields = BTreeMap::new();
            for (name, value) in value.as_object().into_iter().flatten() {
                fields.entry(variable("ITEM", name)).and_modify(|field| *field = None).or_insert(Some(value));
            }
            variables.extend(fields.into_iter().filter_map(|(name, value)| Some((name, text(value?)))));
            variables.push(("GANGER_ITEM".into(), text(value)));
            inputs.push(("item".to_owned(), text(value)));
        }
        for (id, result) in results {
            variables.push((variable("RESULT", id), result.clone()));
            inputs.push((format!("results/{id}"), result));
        }
        // Line-based tools miss a last line that does not end.
        inputs.iter_mut().filter(|(_, text)| !text.is_empty()).for_each(|(_, text)| text.push('\n'));
        Ok(fitting(variables, command).map(|variables| Script {
            command: command.to_owned(),
            variables,
            inputs,
            schema: self.spec.schema.clone(),
        }))
    }

    /// The results of the task's needs, by their ids.
    fn results(&self, is_wanted: impl Fn(usize) -> bool) -> Result<Vec<(&str, String)>> {
        let result = |need: usize| {
            let result = self.values.result(need)?.unwrap_or_default();
            Ok((self.job.tasks[need].id.as_str(), plain(&result).into_owned()))
        };
        self.spec.needs.iter().copied().filter(|need| is_wanted(*need)).map(result).collect()
    }
}

fn variable(kind: &str, name: &str) -> String {
    let letter =
        |letter: char| if letter.is_ascii_alphanumeric() { letter.to_ascii_uppercase() } else { '_' };
    format!("GANGER_{kind}_{}", String::from_iter(name.trim().chars().map(letter)))
}

/// Leaves out what an environment cannot hold. A command that asks for such a value would get nothing, and fails.
fn fitting(mut variables: Vec<(String, String)>, command: &str) -> Lookup<Vec<(String, String)>> {
    let is_named = |name: &str| {
        let goes_on = |rest: &str| rest.starts_with(|letter: char| letter.is_alphanumeric() || letter == '_');
        command.split(name).skip(1).any(|rest| !goes_on(rest))
    };
    variables.sort_by_key(|(name, value)| (!is_named(name), value.len()));
    let (mut kept, mut bytes) = (Vec::new(), 0);
    for (name, value) in variables {
        if value.len() <= MOST_VARIABLE_BYTES && bytes <= MOST_ENVIRONMENT_BYTES && !value.contains('\0') {
            bytes += name.len() + value.len();
            kept.push((name, value));
        } else if is_named(&name) {
            return Err(format!(
                "${name} is too long for the environment, or holds a NUL; \
                 read the file \"$GANGER_RESULTS/ID\" or \"$GANGER_INPUTS/item\" instead"
            ));
        }
    }
    Ok(kept)
}
