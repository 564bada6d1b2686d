//! Users' own roles: `[roles.NAME]` in the config, and Markdown files in the form of coding agents' sub-agents.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::pattern::Role;

/// What coding agents call our tools.
const OTHER_NAMES: [(&str, &str); 10] = [
    ("Read", "read_file"),
    ("Glob", "list_files"),
    ("LS", "list_files"),
    ("Grep", "search_files"),
    ("Write", "write_file"),
    ("Edit", "edit_file"),
    ("MultiEdit", "edit_file"),
    ("Bash", "shell"),
    ("WebSearch", "web_search"),
    ("WebFetch", "web_fetch"),
];

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RoleConfig {
    description: String,
    prompt: String,
    #[serde(default)]
    tools: Vec<String>,
}

impl RoleConfig {
    pub fn role(&self, name: &str) -> Role {
        Role::new(name, &self.description, &self.prompt).tools(&self.tools)
    }
}

/// The role in a file, or those in the `.md` files of a folder.
pub(super) fn read(path: &Path) -> Result<Vec<Role>> {
    let mut files = vec![path.to_owned()];
    if path.is_dir() {
        let entries = path.read_dir().map_err(|cause| Error::unreadable(path, &cause))?;
        let is_markdown = |file: &PathBuf| file.extension().is_some_and(|extension| extension == "md");
        files = entries.flatten().map(|entry| entry.path()).filter(is_markdown).collect();
        files.sort();
    }
    let read_one = |file: &PathBuf| {
        let text = std::fs::read_to_string(file).map_err(|cause| Error::unreadable(file, &cause))?;
        parse(&text, &file.file_stem().unwrap_or_default().to_string_lossy()).ok_or_else(|| {
            Error::usage(format!(
                "{} is not a role: it has no front matter with a description",
                file.display()
            ))
            .with_hint("start it with name, description and tools between two lines of ---")
        })
    };
    files.iter().map(read_one).collect()
}

fn parse(text: &str, file_stem: &str) -> Option<Role> {
    let mut lines = text.trim_start_matches('\u{feff}').trim_start().lines();
    lines.next().filter(|line| line.trim() == "---")?;
    let front = front_matter(lines.by_ref().take_while(|line| line.trim() != "---"));
    let name = front.get("name").map_or(file_stem, String::as_str);
    let mut role = Role::new(name, front.get("description")?, lines.collect::<Vec<_>>().join("\n").trim());
    role.barred_tools = front.get("disallowedtools").map(|list| tool_names(list)).unwrap_or_default();
    match front.get("tools") {
        Some(list) => role.tools = tool_names(list),
        // As in those agents, a file that names no tools gets them all.
        None => role.extra_tools.push(Role::ALL_TOOLS.into()),
    }
    Some(role)
}

fn tool_names(list: &str) -> Vec<String> {
    let words = list.split([',', ' ', '[', ']', '"', '\'']).filter(|word| !matches!(*word, "" | "-"));
    let name = |word: &str| {
        let ours = OTHER_NAMES.iter().find(|(theirs, _)| *theirs == word);
        ours.map_or(word.trim_start_matches("mcp__"), |(_, ours)| ours).to_owned()
    };
    words.map(name).collect()
}

/// Not a YAML parser: these files often hold descriptions with bare colons, which YAML forbids.
fn front_matter<'a>(lines: impl Iterator<Item = &'a str>) -> BTreeMap<String, String> {
    let mut entries: Vec<(String, String)> = Vec::new();
    for line in lines.filter(|line| !line.starts_with('#')) {
        match (line.split_once(':').filter(|_| !line.starts_with([' ', '\t', '-'])), entries.last_mut()) {
            (Some((key, value)), _) => entries
                .push((key.trim().to_lowercase(), value.trim().trim_start_matches(['>', '|', '-']).into())),
            (None, Some((_, value))) => *value = format!("{value} {}", line.trim()),
            (None, None) => {}
        }
    }
    entries.into_iter().map(|(key, value)| (key, value.trim().trim_matches(['"', '\'']).to_owned())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_forms_that_sub_agent_files_take() {
        for front in [
            "name: critic\ndescription: Use it when: in doubt\ntools: Read, Bash, mcp__fs__stat\nmodel: inherit",
            "description: >-\n  Use it when:\n  in doubt\ntools:\n  - read_file\n  - shell\n  - fs__stat",
            "name: \"critic\"\ndescription: 'Use it when: in doubt'\ntools: [\"Read\", \"Bash\", \"fs__stat\"]",
        ] {
            let text = format!("\u{feff}---\n{front}\n---\n\nBe harsh.\n").replace('\n', "\r\n");
            let expected = Role::new("critic", "Use it when: in doubt", "Be harsh.").tools([
                "read_file",
                "shell",
                "fs__stat",
            ]);
            assert_eq!(parse(&text, "critic"), Some(expected), "{front}");
        }
        assert!(parse("Just notes.", "notes").is_none());
    }
}
