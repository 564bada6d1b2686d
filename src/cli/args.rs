//! The commands and their options.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use super::options::WorkArgs;
use super::serve::{McpArgs, UiArgs};
use super::start::{BuildArgs, MapArgs, PlanArgs, ResumeArgs, RunArgs, ShapeArgs, SpawnArgs};
use crate::config::parse_duration;

const EXAMPLES: &str = concat!("\
Examples:
  ganger map 'Classify this review: {{text}}' reviews.csv --fields 'sentiment: positive|negative' -o out.csv
  ganger run 'Compare Postgres, SQLite and DuckDB for a small analytics product' -m ", crate::model::example_model!(), "

Exit codes: 0 succeeded, 1 failed, 2 wrong usage or input, 3 partial, 4 paused, 124 timed out, 130 interrupted.");

/// Hands a big job to a gang of short-lived AI workers and brings back one answer
#[derive(Parser)]
#[command(name = "ganger", version, after_help = EXAMPLES, max_term_width = 110)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Split a request among workers, and merge their results
    Run(Box<RunArgs>),
    /// Put the same question to every row or file
    Map(Box<MapArgs>),
    /// Hand one prompt to a coding-agent CLI, and record what it does
    Spawn(Box<SpawnArgs>),
    /// Turn a feature request into a checked plan: discovery, questions, contracts, specs, validation
    Plan(Box<PlanArgs>),
    /// Carry a plan out in git worktrees, and merge the work onto a branch
    Build(Box<BuildArgs>),
    /// Continue a run, and try its failed tasks again
    Resume(Box<ResumeArgs>),
    /// Report every fault in a job file or a plan, without running it
    Check(super::check::CheckArgs),
    /// List runs, the newest first
    Runs(RunsArgs),
    /// Show how a run stands
    Status(StatusArgs),
    /// Wait for a run to end, print its result, and exit as it did
    Wait(WaitArgs),
    /// Answer a question that a run is waiting on
    Answer(super::questions::AnswerArgs),
    /// Stop a run, or one of its tasks, keeping what has finished
    Cancel(super::steer::CancelArgs),
    /// Give a task a message: now if it is running, and otherwise as a follow-up to its work
    Tell(super::steer::TellArgs),
    /// Give a task that has not succeeded to another model or agent CLI
    Reassign(super::steer::ReassignArgs),
    /// Open an agent CLI's own conversation about a task, or print the command that does
    Attach(super::steer::AttachArgs),
    /// Show what each worker of a run did, as a tree with times, tokens and cost
    Trace(super::trace::TraceArgs),
    /// Break down time, tokens, cost and errors by agent, model, phase and tool
    Stats(super::stats::StatsArgs),
    /// Watch and steer runs in a browser
    Ui(UiArgs),
    /// Check that a recorded run's workers were launched, monitored and tracked as they should be
    Audit(RunArg),
    /// Print or export what a run has produced so far
    Result(ResultArgs),
    /// Say how right a map's rows are, against a column of right answers or your corrections
    Score(super::quality::ScoreArgs),
    /// Compare two maps: what changed, what was fixed and broken, and whether that could be chance
    Diff(super::quality::DiffArgs),
    /// Take the edited cells of an exported table as corrections
    Correct(super::quality::CorrectArgs),
    /// Delete runs from the store
    Rm(RmArgs),
    /// List or clear what a run's workers share
    Memory(super::memory::MemoryArgs),
    /// Wait for workers' signals in a folder, and sum up their findings
    Monitor(super::monitor::MonitorArgs),
    /// Tell a monitor that a worker has finished
    Signal(super::monitor::SignalArgs),
    /// Serve MCP on stdio, so that a coding agent can start and steer runs within these options
    Mcp(Box<McpArgs>),
    /// Serve tasks that other machines send through Temporal, with these models and within these limits
    Worker(Box<super::fleet::WorkerArgs>),
    /// List the prompts that ganger writes, or print one to start your own from
    Prompts(super::prompts::PromptsArgs),
    /// Show the settings in force, and try the store and the model with one short call
    Doctor(Box<WorkArgs>),
    /// Print a script with which a shell completes commands and options
    Completions(super::completions::CompletionsArgs),
    /// Do the work of a run that was started with --detach
    #[command(name = crate::run::DETACHED_COMMAND, hide = true)]
    Work { run: String },
}

#[derive(Args)]
pub(super) struct RunsArgs {
    /// How many to list
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub limit: u32,
    /// Print a JSON array of their summaries
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub(super) struct StatusArgs {
    #[command(flatten)]
    pub run: RunArg,
    /// Follow it until it ends
    #[arg(short, long)]
    pub watch: bool,
}

#[derive(Args)]
pub(super) struct WaitArgs {
    #[command(flatten)]
    pub run: RunArg,
    /// Give up after this long, with exit code 124. The run goes on
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub timeout: Option<std::time::Duration>,
    /// Leave out the closing line, unless something went wrong
    #[arg(short, long)]
    pub quiet: bool,
    /// Print its progress, questions, rows and end as JSON Lines
    #[arg(long)]
    pub events: bool,
}

#[derive(Args)]
pub(super) struct RunArg {
    /// A run's id or name, the start of an id, or `last`
    #[arg(default_value = "last")]
    pub run: String,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub(super) struct ResultArgs {
    /// A run's id or name, the start of an id, or `last`
    #[arg(default_value = "last")]
    pub run: String,
    /// Write a map's rows to a .jsonl, .csv, .xlsx or .parquet file
    #[arg(short, long, value_name = "FILE", conflicts_with = "other")]
    pub output: Option<PathBuf>,
    /// Put no ' before a cell of a .csv file, even if a spreadsheet would run it
    #[arg(long)]
    pub csv_exact: bool,
    /// Give only the rows for which this SQL holds, as in "urgent and team = 'billing'"
    #[arg(long = "where", value_name = "EXPRESSION", allow_hyphen_values = true)]
    pub filter: Option<String>,
    #[command(flatten)]
    pub shape: ShapeArgs,
    /// Give a row for each of a map's records, even if it has a final answer or groups
    #[arg(long, conflicts_with = "other")]
    pub rows: bool,
    /// Print a JSON line for each task, with its worker, role, status, and result or error
    #[arg(long, group = "other", conflicts_with_all = ["filter", "explode", "keep"])]
    pub tasks: bool,
    /// Print the monitor's summary: each worker's findings, and the combined metrics
    #[arg(long, group = "other", conflicts_with_all = ["filter", "explode", "keep"])]
    pub monitor: bool,
    /// Print a JSON line for each call to a model, with its tokens and cost
    #[arg(long, group = "other", conflicts_with_all = ["filter", "explode", "keep"])]
    pub calls: bool,
    /// Print the run's summary as JSON
    #[arg(long, group = "other", conflicts_with_all = ["filter", "explode", "keep"])]
    pub json: bool,
}

#[derive(Args)]
pub(super) struct RmArgs {
    /// Runs' ids or names, the starts of ids, or `last`
    #[arg(value_name = "RUN", required_unless_present = "merged")]
    pub runs: Vec<String>,
    /// Delete the runs that have succeeded, and whose commits are all in the current branch
    #[arg(long, conflicts_with = "runs")]
    pub merged: bool,
    /// Delete a run even if it holds the only copy of a correction, or has batches to collect
    #[arg(long)]
    pub force: bool,
}
