//! Writes docs/reference/options.md from the commands' definitions, so that a changed option shows in review.

use std::path::Path;
use std::{env, fs};

use clap::{Arg, ArgAction, Args, Command, CommandFactory};

use super::args::Cli;
use super::start::StartArgs;

const INTRODUCTION: &str = "\
# Command reference

This page is generated from the code, by `GANGER_REWRITE=1 cargo test --lib cli::reference`.
[Settings](settings.md) has the variables and config keys that stand for options.
Every command takes `-h, --help`, and `ganger` itself `-V, --version`. What is required is in
`<>`, and a value followed by `...` may be given more than once.
";
const TABLE_HEAD: &str = "| Argument | Default | Meaning |\n|---|---|---|\n";

/// The options of the commands that start work, which the page shows once: a title, and its rows.
type Group = (String, Vec<String>);

fn page() -> String {
    let mut ganger = Cli::command();
    ganger.build();
    let (commands, groups) = (commands_under(&ganger), shared_groups());
    let mut page = format!("{INTRODUCTION}\n| Command | Does |\n|---|---|\n");
    for command in &commands {
        let name = command.get_bin_name().unwrap();
        page += &format!("| [`{name}`](#{}) | {} |\n", anchor(name), about(command));
    }
    for command in commands {
        page += &section(command, &groups);
    }
    page += "\n## Shared options\n";
    for (title, rows) in groups {
        page += &format!("\n### {title}\n\n{TABLE_HEAD}{}", rows.concat());
    }
    page
}

fn commands_under(command: &Command) -> Vec<&Command> {
    let shown = command.get_subcommands().filter(|inner| !inner.is_hide_set() && inner.get_name() != "help");
    shown.flat_map(|inner| [vec![inner], commands_under(inner)].concat()).collect()
}

fn shared_groups() -> Vec<Group> {
    let mut command = StartArgs::augment_args(Command::new("work"));
    command.build();
    let mut groups: Vec<Group> = Vec::new();
    for argument in arguments(&command) {
        let title = argument.get_help_heading().filter(|heading| *heading != "Options").unwrap_or("General");
        let row = row(&command, argument);
        match groups.iter_mut().find(|(known, _)| known == title) {
            Some((_, rows)) => rows.push(row),
            None => groups.push((title.into(), vec![row])),
        }
    }
    groups
}

fn section(command: &Command, groups: &[Group]) -> String {
    let mut rows = Vec::from_iter(arguments(command).map(|argument| row(command, argument)));
    let mut links = Vec::new();
    for (title, shared) in groups {
        if shared.iter().all(|row| rows.contains(row)) {
            rows.retain(|row| !shared.contains(row));
            links.push(format!("[{}](#{})", title.to_lowercase(), anchor(title)));
        }
    }
    let usage = command.clone().render_usage().to_string();
    let usage = Vec::from_iter(usage.trim_start_matches("Usage:").lines().map(str::trim)).join("\n");
    let name = command.get_bin_name().unwrap();
    let mut section = format!("\n## `{name}`\n\n{}.\n\n```text\n{usage}\n```\n", about(command));
    for alias in command.get_all_aliases() {
        section += &format!("\nAlso called `{alias}`.\n");
    }
    if !rows.is_empty() {
        section += &format!("\n{TABLE_HEAD}{}", rows.concat());
    }
    if !links.is_empty() {
        section += &format!("\nShared options: {}.\n", links.join(", "));
    }
    section
}

pub(super) fn arguments(command: &Command) -> impl Iterator<Item = &Arg> {
    let shown = || command.get_arguments().filter(|arg| !arg.is_hide_set() && arg.get_id() != "help");
    shown().filter(|arg| arg.is_positional()).chain(shown().filter(|arg| !arg.is_positional()))
}

fn row(command: &Command, argument: &Arg) -> String {
    let help = argument.get_help().map(ToString::to_string).unwrap_or_default();
    assert!(!help.is_empty(), "`{argument}` of `{command}` has no help text");
    // A default that depends on other settings is known only to the help text.
    let (meaning, default) = match help.strip_suffix(']').and_then(|help| help.split_once(" [default: ")) {
        Some((meaning, default)) => (meaning, escaped(default)),
        None if !argument.get_action().takes_values() => (help.as_str(), String::new()),
        None => (help.as_str(), listed(argument.get_default_values().iter().map(|value| value.display()))),
    };
    let meaning =
        [vec![escaped(meaning)], values(argument), conflicts(command, argument)].concat().join(". ");
    format!("| {} | {default} | {meaning} |\n", spelling(argument))
}

fn spelling(argument: &Arg) -> String {
    let shorts = argument.get_short().into_iter().chain(argument.get_all_short_aliases().unwrap_or_default());
    let longs = argument.get_long().into_iter().chain(argument.get_all_aliases().unwrap_or_default());
    let names = shorts.map(|short| format!("-{short}")).chain(longs.map(|long| format!("--{long}")));
    let mut spelling = Vec::from_iter(names).join(", ");
    if argument.get_action().takes_values() {
        let id = argument.get_id().as_str();
        let value = argument.get_value_names().map_or_else(|| id.to_owned(), |names| names.join(" "));
        let repeats = matches!(argument.get_action(), ArgAction::Append);
        spelling += &format!(" {value}{}", if repeats { "..." } else { "" });
    }
    format!("`{}`", spelling.trim_start())
}

fn values(argument: &Arg) -> Vec<String> {
    let choices = Vec::from_iter(argument.get_possible_values().iter().map(|value| {
        let aliases = listed(value.get_name_and_aliases().skip(1));
        let aliases = if aliases.is_empty() { aliases } else { format!(" (or {aliases})") };
        format!("`{}`{aliases}", value.get_name())
    }));
    let choices = (!choices.is_empty()).then(|| format!("One of {}", choices.join(", ")));
    let delimiter = argument.get_value_delimiter().map(|delimiter| format!("Separated by `{delimiter}`"));
    choices.into_iter().chain(delimiter).collect()
}

fn conflicts(command: &Command, argument: &Arg) -> Vec<String> {
    let shares_group = |other: &Arg| {
        let mut exclusive = command.get_groups().filter(|group| !(*group).clone().is_multiple());
        exclusive
            .any(|group| [argument, other].iter().all(|arg| group.get_args().any(|id| id == arg.get_id())))
    };
    let declared = command.get_arg_conflicts_with(argument);
    let others = arguments(command)
        .filter(|other| *other != argument && (declared.contains(other) || shares_group(other)));
    let names = listed(others.map(|other| match other.get_long() {
        Some(long) => format!("--{long}"),
        None => match other.get_value_names() {
            Some([name, ..]) => name.to_string(),
            _ => other.get_id().as_str().to_uppercase(),
        },
    }));
    if names.is_empty() { Vec::new() } else { vec![format!("Not with {names}")] }
}

fn about(command: &Command) -> String {
    escaped(&command.get_about().unwrap_or_else(|| panic!("`{command}` has no help text")).to_string())
}

fn listed(items: impl Iterator<Item = impl std::fmt::Display>) -> String {
    Vec::from_iter(items.map(|item| format!("`{item}`"))).join(", ")
}

fn escaped(text: &str) -> String {
    text.replace('|', "\\|").replace('<', "\\<")
}

fn anchor(title: &str) -> String {
    title.to_lowercase().replace(' ', "-")
}

#[test]
fn the_committed_page_is_current() {
    check_committed("docs/reference/options.md", &page());
}

pub(super) fn check_committed(name: &str, page: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
    if env::var_os("GANGER_REWRITE").is_some() {
        fs::write(&path, page).unwrap();
    }
    let committed = fs::read_to_string(path).unwrap();
    let difference = committed.lines().zip(page.lines()).find(|(old, new)| old != new);
    assert!(
        committed == page,
        "{name} is stale: {difference:#?}\nIf that is meant, run `GANGER_REWRITE=1 cargo test --lib cli::`."
    );
}
