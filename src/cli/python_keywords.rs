//! Writes the Python package's keywords from the commands' definitions, so that the two cannot differ.

use clap::{Arg, ArgAction, Args, Command, CommandFactory};

use super::args::Cli;
use super::reference::{arguments, check_committed};
use super::start::StartArgs;

const HEAD: &str = r#""""The commands' options as keywords. `GANGER_REWRITE=1 cargo test --lib cli::` writes this file."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TypedDict

Path = str | PathLike[str]
"#;
/// The package sets these itself, or has a parameter of its own for them.
const OWN: [&str; 5] = ["json", "events", "verbose", "detach", "schema"];

fn module() -> String {
    let (ganger, shared) = (Cli::command(), StartArgs::augment_args(Command::new("work")));
    let mut module = HEAD.to_owned() + &class("Shared", "TypedDict", &shared, None);
    for name in ["Map", "Run", "Score", "Diff"] {
        let command = ganger.find_subcommand(name.to_lowercase()).unwrap();
        let base = ["Map", "Run"].contains(&name).then_some(&shared);
        module += &class(name, if base.is_some() { "SharedOptions" } else { "TypedDict" }, command, base);
    }
    module
}

fn class(name: &str, base: &str, command: &Command, inherited: Option<&Command>) -> String {
    let mut class = format!("\n\nclass {name}Options({base}, total=False):\n");
    for argument in arguments(command) {
        let is_inherited =
            inherited.is_some_and(|base| arguments(base).any(|other| other.get_id() == argument.get_id()));
        let Some(long) = argument.get_long().filter(|long| !OWN.contains(long) && !is_inherited) else {
            continue;
        };
        let help = argument.get_help().unwrap().to_string().replace('"', "\\\"");
        class +=
            &format!("    {}: {}\n    \"\"\"{help}.\"\"\"\n", long.replace('-', "_"), annotation(argument));
    }
    class
}

fn annotation(argument: &Arg) -> &'static str {
    let value = argument.get_value_names().map_or("", |names| &names[0]);
    match (argument.get_action(), value) {
        (ArgAction::SetTrue, _) => "bool",
        (_, "NAME=VALUE" | "FIELD=COLUMN" | "NAME: VALUE") => "Mapping[str, object] | Sequence[str] | None",
        (ArgAction::Append, _) => "Sequence[str] | None",
        (_, "N") => "int | str | None",
        (_, "USD" | "NUMBER" | "SHARE" | "AMOUNT" | "DURATION") => "float | str | None",
        (_, "IN,OUT") => "tuple[float, ...] | str | None",
        (_, "FILE" | "DIR" | "JOB.toml") => "Path | None",
        _ => "str | None",
    }
}

#[test]
fn the_committed_module_is_current() {
    check_committed("python/ganger/_options.py", &module());
}
