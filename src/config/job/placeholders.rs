//! What `{{name}}` means in a prompt and in a path, and its refusal in a command.

use std::convert::Infallible;
use std::path::PathBuf;

use serde_json::Value;

use super::{JobReader, Span, keys};
use crate::pattern::placeholder::{Piece, Template, descend, is_code};
use crate::text::plain;

/// Whose prompt it is.
#[derive(Clone, Copy)]
pub(super) enum PromptOwner {
    Task { position: usize, has_items: bool },
    Merge,
}

impl JobReader<'_> {
    pub(super) fn prompt(&mut self, prompt: &str, span: &Span, owner: PromptOwner) -> Template {
        self.template(prompt, span, |reader, name, span| reader.placeholder(name, span, owner))
    }

    /// A path with its variables filled in.
    pub(super) fn filled_path(&mut self, text: &str, span: &Span) -> Option<PathBuf> {
        let mut is_valid = true;
        let template = self.template(text, span, |reader, name, span| {
            let path = if matches!(split(name)[0], "item" | "index" | "results") {
                let message = format!("a path cannot hold `{{{{{name}}}}}`");
                reader.faults.add(
                    span,
                    message,
                    "paths are settled before any task runs, so use only variables",
                );
                None
            } else {
                reader.variable(name, span, &[])
            };
            is_valid &= path.is_some();
            path
        });
        let filled = template.0.iter().map(|piece| match piece {
            Piece::Text(text) => Some(text.into()),
            Piece::Value(path) => self.value_at(path).filter(|value| !value.is_null()).map(plain),
            Piece::Record => None,
        });
        filled.collect::<Option<String>>().filter(|_| is_valid).map(PathBuf::from)
    }

    /// A value that became part of a command's text could be run by the shell.
    pub(super) fn refuse_placeholders(&mut self, command: &str, span: &Span) {
        self.template(command, span, |reader, name, span| {
            let way = match split(name)[..] {
                ["item", ..] => r#""$GANGER_ITEM""#.to_owned(),
                ["results"] => r#"the files in "$GANGER_RESULTS""#.to_owned(),
                ["results", id, ..] => {
                    format!(
                        r#""$GANGER_RESULT_{}", or the file "$GANGER_RESULTS/{id}""#,
                        keys::in_environment(id)
                    )
                }
                ["vars", variable, ..] => format!(r#""$GANGER_VAR_{}""#, keys::in_environment(variable)),
                [variable, ..] if reader.vars.contains_key(variable) => {
                    format!(r#""$GANGER_VAR_{}""#, keys::in_environment(variable))
                }
                _ => return None,
            };
            let message =
                format!("`{{{{{name}}}}}` is not filled in within a command, where the shell could run it");
            reader.faults.add(span, message, format!("use {way}"));
            None
        });
        self.refuse_unknown_variables(command, span);
    }

    /// The shell would silently expand an unknown variable to nothing.
    fn refuse_unknown_variables(&mut self, command: &str, span: &Span) {
        const PREFIX: &str = "GANGER_VAR_";
        let known =
            Vec::from_iter(self.vars.keys().map(|name| format!("{PREFIX}{}", keys::in_environment(name))));
        let starts = command.match_indices(PREFIX).map(|(start, _)| start);
        for start in starts.filter(|start| command[..*start].ends_with('$')) {
            let is_end = |letter: char| !letter.is_ascii_alphanumeric() && letter != '_';
            let name = command[start..].split(is_end).next().unwrap_or_default();
            if !known.iter().any(|known| known == name)
                && !self.faults.may_hide("vars")
                && !self.faults.may_hide(&name[PREFIX.len()..].to_lowercase())
            {
                let hint = self.faults.choices(name, "variables", known.iter().map(String::as_str));
                self.faults.add(span.clone(), format!("no variable sets `${name}`"), hint);
            }
        }
    }

    /// Parses `text`, which is written at `span`. `resolve` is told where in the file each name stands.
    fn template(
        &mut self,
        text: &str,
        span: &Span,
        mut resolve: impl FnMut(&mut Self, &str, Span) -> Option<Vec<String>>,
    ) -> Template {
        let mut rest = span.clone();
        let Ok(template) = Template::parse::<Infallible>(text, |name, braces| {
            // Escapes shift the offsets, so the braces are sought in the text as it was written.
            let found = self.text.get(rest.clone()).and_then(|written| written.find(&text[braces.clone()]));
            let place = found.map(|offset| rest.start + offset..rest.start + offset + braces.len());
            rest.start = place.as_ref().map_or(rest.start, |place| place.end);
            Ok(if is_code(name) { None } else { resolve(self, name, place.unwrap_or(span.clone())) })
        });
        template
    }

    fn placeholder(&mut self, name: &str, span: Span, owner: PromptOwner) -> Option<Vec<String>> {
        let path = split(name);
        match (&path[..], owner) {
            (["item" | "index" | "results", ..], _) if path.contains(&"") => {
                self.faults.add(span, format!("`{name}` has an empty key"), "remove the extra dot");
            }
            (["index", _, ..], _) => {
                self.faults.add(span, "`index` is a number, and has no keys", "write {{index}}")
            }
            (["item" | "index", ..], PromptOwner::Task { has_items: true, .. }) => {}
            ([word @ ("item" | "index"), ..], PromptOwner::Task { .. }) => {
                self.faults.add(
                    span,
                    format!("there is no `{word}` in a task without `for_each`"),
                    "add `for_each`",
                );
            }
            ([word @ ("item" | "index"), ..], PromptOwner::Merge) => {
                let hint = "use {{results.ID}} for a task's results";
                self.faults.add(span, format!("there is no `{word}` in the merge"), hint);
            }
            (["results"], _) => self.faults.add(span, "`results` names no task", "write {{results.ID}}"),
            (["results", id, ..], PromptOwner::Task { position, .. }) => {
                _ = self.ancestor(id, position, span)?
            }
            (["results", id, ..], PromptOwner::Merge) => _ = self.position(id, span)?,
            _ => return self.variable(name, span, &["item", "index", "results"]),
        }
        Some(path.into_iter().map(str::to_owned).collect())
    }

    /// The path to a variable, or into one. `others` are the other names that could have been meant.
    fn variable(&mut self, name: &str, span: Span, others: &[&str]) -> Option<Vec<String>> {
        let path = variable_path(name);
        let variable = path[0].as_str();
        match self.vars.get(variable) {
            Some(value) if value.is_null() || self.value_at(&path).is_some() => return Some(path),
            Some(_) => {
                let hint = "a list's items are numbered from 0, and other values have no parts";
                self.faults.add(
                    span,
                    format!("the variable `{variable}` has no `{}`", path[1..].join(".")),
                    hint,
                );
            }
            None if self.faults.may_hide(variable) => {}
            None => {
                let known = self.vars.keys().map(String::as_str).chain(others.iter().copied());
                let hint = match self.faults.meant(variable, known) {
                    _ if !others.is_empty() && self.graph.positions.contains_key(variable) => {
                        format!("did you mean `results.{name}`?")
                    }
                    Some(meant) => format!("did you mean `{meant}`?"),
                    None => "declare it under [vars]".into(),
                };
                self.faults.add(span, format!("there is no variable `{variable}`"), hint);
            }
        }
        None
    }

    pub(super) fn value_at(&self, path: &[String]) -> Option<&Value> {
        let (variable, keys) = path.split_first()?;
        descend(self.vars.get(variable)?, keys)
    }
}

/// Never empty.
pub(super) fn split(name: &str) -> Vec<&str> {
    name.split('.').map(str::trim).collect()
}

/// Never empty.
pub(super) fn variable_path(name: &str) -> Vec<String> {
    split(name.strip_prefix("vars.").unwrap_or(name)).into_iter().map(str::to_owned).collect()
}
