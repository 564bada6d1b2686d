//! `cancel`, `tell`, `reassign` and `attach`: what can be done with one task.

use std::io::IsTerminal;
use std::process::Command;

use clap::{ArgGroup, Args};
use serde::Serialize;
use serde_json::json;

use super::args::RunArg;
use super::drive::Driver;
use super::interrupts::Interrupts;
use super::{Exit, find_run, follow, options, start, terminal};
use crate::error::{Error, Result};
use crate::graph::{Task, TaskState};
use crate::journal::Run;
use crate::pattern::job::ModelOverride;
use crate::run::{self, Action, Attachment, Resume, Setup, Steered, Steering, Summary};

#[derive(Args)]
pub(super) struct CancelArgs {
    #[command(flatten)]
    run: RunArg,
    /// Stop only this task, and keep its work. The others go on
    #[arg(long, value_name = "ID")]
    task: Option<String>,
}

#[derive(Args)]
struct TaskArgs {
    /// A run's id or name, the start of an id, or `last`
    run: String,
    /// The task, as `ganger trace` names it
    #[arg(value_name = "ID")]
    task: String,
}

/// Settings for the work that is done if the run had ended.
#[derive(Args, Serialize)]
struct FollowUpArgs {
    /// If the run has ended, do this in the background
    #[arg(long)]
    detach: bool,
    /// Print the run's summary as JSON
    #[arg(long)]
    json: bool,
    /// Show no progress, only what went wrong
    #[arg(short, long)]
    quiet: bool,
}

#[derive(Args)]
pub(super) struct TellArgs {
    #[command(flatten)]
    task: TaskArgs,
    /// The message, or @FILE to read it from a file
    text: String,
    #[command(flatten)]
    follow_up: FollowUpArgs,
}

#[derive(Args)]
#[command(group = ArgGroup::new("assignee").required(true).multiple(true))]
pub(super) struct ReassignArgs {
    #[command(flatten)]
    task: TaskArgs,
    /// PROVIDER:NAME, or an agent CLI's own name for a model
    #[arg(short, long, group = "assignee")]
    model: Option<String>,
    /// A coding-agent CLI
    #[arg(long, value_name = "NAME", group = "assignee")]
    agent: Option<String>,
    #[command(flatten)]
    follow_up: FollowUpArgs,
}

#[derive(Args)]
pub(super) struct AttachArgs {
    #[command(flatten)]
    task: TaskArgs,
    /// Print the command, as is done off a terminal
    #[arg(long)]
    print: bool,
    /// Print its folder and its words as JSON
    #[arg(long)]
    json: bool,
}

pub(super) async fn cancel(CancelArgs { run: args, task }: CancelArgs) -> Result<Exit> {
    let Some(task) = task else { return follow::cancel(&args).await };
    let (run, steering) = (find_run(&args.run)?, Steering { task, action: Action::Cancel });
    run::steer(&run, &steering)?;
    let (id, Task { name, error, .. }) = (&run.id, run.read(|tx| run::find_task(tx, &steering.task))?);
    if error.as_deref() == Some(Task::CANCELLED) {
        say(&format!("{name} is cancelled, and its work is kept"));
        let hint =
            format!("`ganger tell {id} {name} TEXT`, `ganger reassign` or `ganger resume` takes it up again");
        terminal::say(&terminal::hint(&hint));
    } else {
        terminal::say(&terminal::note(&format!("{name} had ended before it could be stopped")));
    }
    print_summary_if(args.json, &run)
}

pub(super) async fn tell(TellArgs { task, text, follow_up }: TellArgs) -> Result<Exit> {
    steer(task, Action::Tell(start::prompt(&text)?), "has your message", &follow_up).await
}

pub(super) async fn reassign(ReassignArgs { task, model, agent, follow_up }: ReassignArgs) -> Result<Exit> {
    let assignee = ModelOverride { agent, model };
    let outcome = format!("goes to {}", assignee.label());
    steer(task, Action::Reassign(assignee), &outcome, &follow_up).await
}

async fn steer(
    TaskArgs { run, task }: TaskArgs,
    action: Action,
    outcome: &str,
    args: &FollowUpArgs,
) -> Result<Exit> {
    let (run, steering) = (find_run(&run)?, Steering { task, action });
    let steered = run::steer(&run, &steering)?;
    if let Steered::NeedsFollowUp = steered {
        let mut resume = Resume::new(run, options::flags(args), None)?;
        let driver = Driver::new(&resume.setup.settings, Interrupts::listen())?;
        resume.steering = Some(steering);
        return driver.drive(driver.runner.resume(resume).await?).await;
    }
    let (id, task) = (&run.id, run.read(|tx| run::find_task(tx, &steering.task))?);
    if !args.quiet {
        say(&format!("{} {outcome}", task.name));
    }
    if task.state == TaskState::Waiting {
        terminal::say(&terminal::hint(&format!(
            "it waits for an answer first, which `ganger status {id}` shows"
        )));
    } else if let Steered::Stored = steered {
        terminal::say(&terminal::hint(&format!("the run has stopped; continue with `ganger resume {id}`")));
    }
    print_summary_if(args.json, &run)
}

pub(super) fn attach(AttachArgs { task, print, json }: &AttachArgs) -> Result<Exit> {
    let run = find_run(&task.run)?;
    let attachment = Attachment::find(&run, &Setup::of(&run.record()?)?.settings.reloaded()?, &task.task)?;
    let Attachment { folder, command, notes } = &attachment;
    notes.iter().for_each(|note| terminal::say(&terminal::note(note)));
    let opens = !print && !json && std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    match command.split_first().filter(|_| opens) {
        Some((program, arguments)) => {
            let cause = std::os::unix::process::CommandExt::exec(
                Command::new(program).args(arguments).current_dir(folder),
            );
            return Err(Error::system(format!("cannot start {program}: {cause}"))
                .with_hint("--print shows the command"));
        }
        None if *json => {
            terminal::print_json(&json!({"folder": folder.to_string_lossy(), "command": command}))?
        }
        None => terminal::print(&terminal::inert(&attachment.shell_line()))?,
    }
    Ok(Exit::Succeeded)
}

fn say(line: &str) {
    terminal::say(&terminal::inert(line));
}

fn print_summary_if(is_wanted: bool, run: &Run) -> Result<Exit> {
    if is_wanted {
        terminal::print_json(&Summary::of(run)?)?;
    }
    Ok(Exit::Succeeded)
}
