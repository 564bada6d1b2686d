//! Each `[[task]]`, and the `[merge]`.

use std::collections::HashSet;

use serde_json::Value;
use toml::de::DeValue;

use super::JobReader;
use super::keys::{self, Node, Section};
use super::placeholders::PromptOwner;
use crate::config::parse;
use crate::pattern::job::{Action, MergeSpec, ModelOverride, TaskSpec};
use crate::text::plain;

impl JobReader<'_> {
    pub(super) fn task_sections<'a>(&mut self, top: &Section<'a>) -> Vec<Section<'a>> {
        const HINT: &str = "start each task with [[task]]";
        let list = top.get("task");
        let nodes = match list.map(|list| (list, list.get_ref())) {
            Some((_, DeValue::Array(nodes))) => &nodes[..],
            Some((lone, DeValue::Table(table))) => {
                self.faults.add(lone.span(), "a task's heading needs double brackets", HINT);
                // `[task.a]` and `[task.b]` are tasks, not keys of one.
                let are_named = table.values().all(|value| value.get_ref().is_table());
                if are_named { &[] } else { std::slice::from_ref(lone) }
            }
            Some((other, _)) => std::slice::from_ref(other),
            None => &[],
        };
        let is_empty = |list: &Node<'_>| list.get_ref().as_array().is_some_and(|nodes| nodes.is_empty());
        if list.map_or(top.lacks("task", &self.faults), is_empty) {
            self.faults.add(list.map_or(0..0, Node::span), "the job has no task", HINT);
        }
        let section = |node: &'a Node<'a>| {
            let table = node.get_ref().as_table();
            if table.is_none() {
                self.faults.add(node.span(), "a task must be a table", HINT);
            }
            Some(Section::read(table?, node.span(), &keys::TASK, &mut self.faults))
        };
        nodes.iter().filter_map(section).collect()
    }

    pub(super) fn task(&mut self, position: usize, task: &Section<'_>) -> Option<TaskSpec> {
        Some(TaskSpec {
            id: self.graph.ids[position].clone(),
            analysis_type: task.text("type", &mut self.faults).map(|(text, _)| text.into()),
            needs: self.graph.needs[position].clone(),
            for_each: task.get("for_each").and_then(|each| self.each(each, position)),
            timeout: self.limit(task, "timeout", parse::duration),
            retries: self.limit(task, "retries", parse::whole),
            schema: self.answer(task),
            // Last, so that a fault in it hides none of the others.
            action: self.action(position, task)?,
        })
    }

    fn action(&mut self, position: usize, task: &Section<'_>) -> Option<Action> {
        if task.lacks("command", &self.faults) && task.lacks("prompt", &self.faults) {
            let hint = "give it a `command` for the shell, or a `prompt` for a model";
            self.faults.add(task.span.clone(), "this task has nothing to do", hint);
        }
        if let (Some(_), Some(prompt)) = (task.get("command"), task.get("prompt")) {
            let hint = "make them two tasks, of which one needs the other";
            self.faults.add(prompt.span(), "a task cannot have both `command` and `prompt`", hint);
        }
        let command = self.command(task);
        if task.has("command") && !task.has("prompt") {
            for (key, node) in
                ["role", "model", "agent"].into_iter().filter_map(|key| Some((key, task.get(key)?)))
            {
                self.faults.add(
                    node.span(),
                    format!("`{key}` is only for a task with a `prompt`"),
                    "remove it",
                );
            }
            return command;
        }
        let role = self.one_of(task, "role", self.env.roles);
        let model = task.text("model", &mut self.faults).map(|(model, _)| model.trim().into());
        let agent = self.one_of(task, "agent", self.env.agents);
        let model_override = (model.is_some() || agent.is_some()).then_some(ModelOverride { agent, model });
        let (prompt, span) = task.text("prompt", &mut self.faults)?;
        let owner = PromptOwner::Task { position, has_items: !task.lacks("for_each", &self.faults) };
        Some(Action::Prompt { prompt: self.prompt(prompt, &span, owner), role, model_override })
    }

    fn command(&mut self, task: &Section<'_>) -> Option<Action> {
        let (command, span) = task.text("command", &mut self.faults)?;
        if command.contains('\0') {
            let hint = r"put the command in 'single quotes', and let printf make one from \0";
            self.faults.add(span.clone(), "`command` holds a NUL character", hint);
        }
        self.refuse_placeholders(command, &span);
        Some(Action::Command(command.into()))
    }

    fn one_of(&mut self, task: &Section<'_>, key: &str, known: &[&str]) -> Option<String> {
        let (name, span) = task.text(key, &mut self.faults)?;
        if !known.contains(&name) {
            let hint = self.faults.choices(name, &format!("{key}s"), known.iter().copied());
            self.faults.add(span, format!("there is no {key} `{name}`"), hint);
        }
        Some(name.into())
    }

    /// A value that is read as the setting of the same kind is.
    fn limit<T>(&mut self, task: &Section<'_>, key: &str, parse: parse::Parser<T>) -> Option<T> {
        let node = task.get(key)?;
        let value = Some(keys::json(node, &mut self.faults)).filter(|value| *value != Value::Null)?;
        let text = plain(&value);
        let refuse = |wanted| {
            self.faults.add(node.span(), format!("`{key}` cannot be `{text}`"), format!("give {wanted}"))
        };
        parse(text.trim()).map_err(refuse).ok()
    }

    pub(super) fn merge(&mut self, node: &Node<'_>) -> Option<MergeSpec> {
        let Some(table) = node.get_ref().as_table() else {
            keys::mistyped("merge", node, "one table, under the heading [merge]", &mut self.faults);
            return None;
        };
        let merge = Section::read(table, node.span(), &keys::MERGE, &mut self.faults);
        if merge.lacks("prompt", &self.faults) {
            let hint = "say what to make of the results, or remove [merge]";
            self.faults.add(node.span(), "the merge has no `prompt`", hint);
        }
        let (mut needs, is_whole) = match merge.get("needs") {
            Some(list) => self.needs(list),
            None => (Vec::from_iter(0..self.graph.ids.len()), false),
        };
        let schema = self.answer(&merge);
        let (prompt, span) = merge.text("prompt", &mut self.faults)?;
        let names_results = prompt.contains("results.");
        let prompt = self.prompt(prompt, &span, PromptOwner::Merge);
        let mut needed = HashSet::<usize>::from_iter(needs.iter().copied());
        let named = prompt.paths().filter_map(|path| match path {
            [results, id, ..] if results == "results" => self.graph.positions.get(id).copied(),
            _ => None,
        });
        needs.extend(named.filter(|task| needed.insert(*task)));
        if needs.is_empty() && is_whole && !names_results {
            let hint = "name some tasks, or remove `needs` to merge them all";
            self.faults.add(merge.get("needs").map(Node::span), "the merge has nothing to merge", hint);
        }
        Some(MergeSpec { prompt, needs, schema })
    }
}
