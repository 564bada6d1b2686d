//! `ganger completions`: a script with which a shell completes commands and options.

use std::sync::LazyLock;

use clap::{Args, Command, CommandFactory};
use clap_complete::Shell;

use super::args::Cli;
use super::{Exit, terminal};
use crate::error::Result;

/// Static, because a command's name must be.
static GANGER: LazyLock<Command> = LazyLock::new(Cli::command);

#[derive(Args)]
pub(super) struct CompletionsArgs {
    /// The shell that will read the script
    shell: Shell,
}

pub(super) fn completions(args: &CompletionsArgs) -> Result<Exit> {
    // Not straight to stdout, since the generator panics if its reader has left.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut without_hidden(&GANGER), GANGER.get_name(), &mut script);
    terminal::print(String::from_utf8_lossy(&script).trim_end()).map(|()| Exit::Succeeded)
}

/// The generators offer what is hidden too, and clap can remove nothing from a command.
fn without_hidden(command: &'static Command) -> Command {
    let mut copy = Command::new(command.get_name())
        .visible_aliases(command.get_visible_aliases())
        .args(command.get_arguments().filter(|argument| !argument.is_hide_set()))
        .subcommands(command.get_subcommands().filter(|inner| !inner.is_hide_set()).map(without_hidden));
    if let Some(about) = command.get_about() {
        copy = copy.about(about.clone());
    }
    if let Some(version) = command.get_version() {
        copy = copy.version(version);
    }
    copy
}
