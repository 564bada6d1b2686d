//! The commands and their options.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use serde::Serialize;
use serde_json::Value;

use crate::record::{InputFormat, ReadOptions};

const EXAMPLES: &str = "\
Examples:
  ganger map 'Classify this review: {{text}}' reviews.csv --fields 'sentiment: positive|negative' -o out.csv
  ganger run 'Compare Postgres, SQLite and DuckDB for a small analytics product' -m openai:gpt-5-mini

Exit codes: 0 succeeded, 1 failed, 2 wrong usage or input, 3 partial, 4 paused, 124 timed out, 130 interrupted.";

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
    Spawn(Box<super::spawn::SpawnArgs>),
    /// Turn a feature request into a checked plan: discovery, questions, contracts, specs, validation
    Plan(Box<super::plan::PlanArgs>),
    /// Carry a plan out in git worktrees, and merge the work onto a branch
    Build(Box<super::build::BuildArgs>),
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
    /// Stop a run and its workers, keeping what has finished
    Cancel(RunArg),
    /// Show what each worker of a run did, as a tree with times, tokens and cost
    Trace(super::trace::TraceArgs),
    /// Break down time, tokens, cost and errors by agent, model, phase and tool
    Stats(super::stats::StatsArgs),
    /// Watch and steer runs in a browser
    Ui(super::ui::UiArgs),
    /// Check that a recorded run's workers were launched, monitored and tracked as they should be
    Audit(RunArg),
    /// Print or export what a run has produced so far
    Result(ResultArgs),
    /// Delete runs from the store
    Rm(RmArgs),
    /// List or clear what a run's workers share
    Memory(super::memory::MemoryArgs),
    /// Wait for workers' signals in a folder, and sum up their findings
    Monitor(super::monitor::MonitorArgs),
    /// Tell a monitor that a worker has finished
    Signal(super::monitor::SignalArgs),
    /// Serve MCP on stdio, so that a coding agent can start and steer runs within these options
    Mcp(Box<super::mcp::McpArgs>),
    /// List the prompts that ganger writes, or print one to start your own from
    Prompts(super::prompts::PromptsArgs),
    /// Show the settings in force, and try the store and the model with one short call
    Doctor(Box<WorkArgs>),
    /// Do the work of a run that was started with --detach
    #[command(name = super::background::COMMAND, hide = true)]
    Work { run: String },
    /// Parse one document for a parent process
    #[command(name = crate::record::EXTRACT_COMMAND, hide = true)]
    Extract { parser: String, report: PathBuf },
}

/// A value parser. A bare number is seconds.
pub(super) fn duration(text: &str) -> Result<Duration, &'static str> {
    crate::config::parse_duration(text)
}

#[derive(Args)]
pub(super) struct RunArgs {
    /// What you want done, or @FILE to read it from a file
    #[arg(required_unless_present = "file")]
    pub request: Option<String>,
    /// Files and folders that workers may read
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Run the tasks of a job file, in place of a request
    #[arg(short, long, value_name = "JOB.toml", conflicts_with_all = ["tasks", "single", "role"])]
    pub file: Option<PathBuf>,
    /// Set one of the job file's variables
    #[arg(long = "var", value_name = "NAME=VALUE", requires = "file")]
    pub vars: Vec<String>,
    /// Split into exactly this many tasks
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub tasks: Option<u16>,
    /// Do not split: give the request to one worker
    #[arg(long, conflicts_with = "tasks")]
    pub single: bool,
    /// With --single, the specialist: general, research, code_analysis, data_processing, coder or your own
    #[arg(long, value_name = "NAME", requires = "single")]
    pub role: Option<String>,
    #[command(flatten)]
    pub work: WorkArgs,
}

#[derive(Args)]
pub(super) struct MapArgs {
    /// The question, with {{column}} where a record's value goes, or @FILE to read it from a file
    pub prompt: String,
    /// Tables, JSON or documents; - for stdin
    #[arg(value_name = "INPUT", required = true)]
    pub inputs: Vec<PathBuf>,
    #[command(flatten)]
    pub answer: AnswerArgs,
    /// A question about all the answers together; its answer is the result
    #[arg(long, value_name = "PROMPT")]
    pub reduce: Option<String>,
    /// Write the rows to a .jsonl, .csv or .xlsx file
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Give each record to a specialist with tools [default: none, or the one that --allow suits]
    #[arg(long, value_name = "NAME", conflicts_with = "batch_size")]
    pub role: Option<String>,
    /// Put this many records in each call
    #[arg(long, value_name = "N", default_value_t = 1, conflicts_with = "branch", value_parser = clap::value_parser!(u16).range(1..=1000))]
    pub batch_size: u16,
    /// Take only the first N records
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub limit: Option<u64>,
    /// Take N records at random, the same ones each time
    #[arg(long, value_name = "N", conflicts_with = "limit", value_parser = clap::value_parser!(u64).range(1..))]
    pub sample: Option<u64>,
    #[command(flatten)]
    pub read: ReadArgs,
    #[command(flatten)]
    pub branching: super::branch::BranchArgs,
    #[command(flatten)]
    pub work: WorkArgs,
}

#[derive(Args)]
pub(super) struct AnswerArgs {
    /// The form of each answer, as in 'sentiment: positive|negative, topics: [str], stars: int'
    #[arg(long)]
    pub fields: Option<String>,
    /// The form of each answer, as a JSON Schema
    #[arg(long, value_name = "FILE", conflicts_with = "fields")]
    pub schema: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Reading the input (detected unless given)")]
pub(super) struct ReadArgs {
    /// Take each line of a text file as a record
    #[arg(long)]
    lines: bool,
    /// csv, tsv, jsonl, json or text
    #[arg(long, value_name = "FORMAT")]
    input_format: Option<InputFormat>,
    /// What separates a table's cells, such as ';' or tab
    #[arg(long, value_name = "CHARACTER")]
    delimiter: Option<String>,
    /// The text's encoding, such as utf-16 or windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The names of the columns, for a table with no header row
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    column_names: Option<Vec<String>>,
    /// Pass over this many rows above the table
    #[arg(long, value_name = "N")]
    skip_rows: Option<usize>,
    /// The sheet of a workbook, by name or by number from 1
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
}

impl From<ReadArgs> for ReadOptions {
    fn from(
        ReadArgs { lines, input_format, delimiter, encoding, column_names, skip_rows, sheet }: ReadArgs,
    ) -> Self {
        Self { format: input_format, delimiter, encoding, column_names, skip_rows, sheet, lines }
    }
}

#[derive(Args)]
pub(super) struct ResumeArgs {
    /// A run's id, the start of one, or `last`
    pub run: String,
    /// Write a map's rows here instead of where they were going
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Pause a plan again, after this phase
    #[arg(long, value_name = "PHASE")]
    pub until: Option<crate::pattern::planning::Phase>,
    #[command(flatten)]
    pub work: WorkArgs,
}

/// The options of every command that starts work. Each is a setting, which `config` parses and checks.
#[derive(Args, Serialize)]
pub(super) struct WorkArgs {
    /// PROVIDER:NAME, as in openai:gpt-5-mini or ollama:qwen3; or local:REPO_OR_PATH [default: local]
    #[arg(short, long, help_heading = "Models")]
    model: Option<String>,
    /// Where the provider of -m is, as its own SDK would take it
    #[arg(long, value_name = "URL", help_heading = "Models")]
    base_url: Option<String>,
    /// A coding-agent CLI does the work; -m is then that CLI's own name for a model
    #[arg(long, value_name = "NAME", help_heading = "Models")]
    agent: Option<String>,
    /// The agent CLI that splits and merges [default: the workers']
    #[arg(long, value_name = "NAME", help_heading = "Models")]
    #[serde(rename = "supervisor.agent")]
    supervisor_agent: Option<String>,
    /// The agent CLI that takes over when a quota is spent, or a task keeps failing
    #[arg(long, value_name = "NAME", help_heading = "Models")]
    #[serde(rename = "fallback.agent")]
    fallback_agent: Option<String>,
    /// Who splits and merges [default: the workers' model]
    #[arg(long, value_name = "MODEL", help_heading = "Models")]
    #[serde(rename = "supervisor.model")]
    supervisor_model: Option<String>,
    /// Who gets the tasks that keep failing
    #[arg(long, value_name = "MODEL", help_heading = "Models")]
    #[serde(rename = "fallback.model")]
    fallback_model: Option<String>,
    /// How much each reply may vary, from 0 to 2
    #[arg(long, value_name = "NUMBER", help_heading = "Models")]
    temperature: Option<String>,
    /// The most tokens in each reply
    #[arg(long, value_name = "N", help_heading = "Models")]
    max_tokens: Option<String>,
    /// none, minimal, low, medium, high, xhigh or max
    #[arg(long, value_name = "EFFORT", help_heading = "Models")]
    reasoning_effort: Option<String>,
    /// The model's window, where it is not known
    #[arg(long, value_name = "N", help_heading = "Models")]
    context_tokens: Option<String>,
    /// Dollars for a million tokens in and out, for a model with no known price. Rates for
    /// cached input and for cache writes may follow
    #[arg(long, value_name = "IN,OUT", help_heading = "Models")]
    price: Option<String>,

    /// The most workers at once [default: 5, or 32 for map on a provider's model]
    #[arg(short = 'j', long, value_name = "N", help_heading = "Limits")]
    workers: Option<String>,
    /// A hard cap on the run's whole cost
    #[arg(long, value_name = "USD", help_heading = "Limits")]
    budget: Option<String>,
    /// A hard cap on the run's tokens, in and out
    #[arg(long, value_name = "N", help_heading = "Limits")]
    token_budget: Option<String>,
    /// The provider's limit on requests a minute [default: found by trying]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    rpm: Option<String>,
    /// The provider's limit on tokens a minute [default: found by trying]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    tpm: Option<String>,
    /// The time for one attempt [default: 30m on a provider, and otherwise 1h]
    #[arg(long, value_name = "DURATION", help_heading = "Limits")]
    task_timeout: Option<String>,
    /// Further attempts after a passing fault [default: 8 for a model, 2 for an agent CLI, 0 for a command]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    retries: Option<String>,
    /// How long a provider may serve nothing before the run pauses [default: 90s if rate-limited, 10s if down]
    #[arg(long, value_name = "DURATION", help_heading = "Limits")]
    patience: Option<String>,
    /// The most tasks that a supervisor may split a request into, or that agents may start [default: 100]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_tasks: Option<String>,
    /// How deep gangers may start gangers [default: 3]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_depth: Option<String>,
    /// How long an agent CLI may write nothing [default: 10m]
    #[arg(long, value_name = "DURATION", help_heading = "Limits")]
    idle_timeout: Option<String>,
    /// The most rounds of tool calls for one task [default: 50]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_steps: Option<String>,

    /// What workers may do beyond reading: some of write, shell and web
    #[arg(long, value_name = "GRANTS", help_heading = "Tools", value_delimiter = ',')]
    allow: Vec<String>,
    /// Run workers' commands with all your own rights
    #[arg(long, help_heading = "Tools")]
    no_sandbox: bool,
    /// Markdown files that define roles, or folders of them
    #[arg(long, value_name = "PATHS", help_heading = "Tools", value_delimiter = ',')]
    role_files: Vec<String>,
    /// A folder of templates that replace ganger's own prompts; see `ganger prompts`
    #[arg(long, value_name = "DIR", help_heading = "Tools")]
    prompts: Option<String>,
    /// Share memory with the other runs that name this pool
    #[arg(long, value_name = "NAME", help_heading = "Tools")]
    pool: Option<String>,

    /// Run in the background, and print only the run's id
    #[arg(long, help_heading = "Options")]
    detach: bool,
    /// Write a .done or .fail file in DIR/.signals for each task
    #[arg(long, value_name = "DIR", help_heading = "Options")]
    signals: Option<String>,
    /// Show the tasks, the first prompt and the likely cost; spend nothing
    #[arg(long, help_heading = "Options")]
    dry_run: bool,
    /// Reuse no answers from other runs
    #[arg(long, help_heading = "Options")]
    fresh: bool,
    /// Ask nothing: take the suggested answers, and go ahead with a job that takes the embedded model hours
    #[arg(short, long, help_heading = "Options")]
    yes: bool,
    /// Print the run's summary as JSON, in place of its result
    #[arg(long, help_heading = "Options")]
    json: bool,
    /// Show no progress, only what went wrong
    #[arg(short, long, help_heading = "Options")]
    quiet: bool,
    /// Log each worker's start and end
    #[arg(short, long, help_heading = "Options", conflicts_with = "quiet")]
    verbose: bool,
    /// The budget of the MCP server that gives this command
    #[arg(long, hide = true)]
    allowance: Option<String>,
    /// Read settings from this file too
    #[arg(long, value_name = "FILE", help_heading = "Options")]
    #[serde(skip)]
    pub config: Option<PathBuf>,
}

impl WorkArgs {
    /// The options that were given, by the keys of their settings.
    pub fn flags(&self) -> BTreeMap<String, String> {
        let Ok(Value::Object(options)) = serde_json::to_value(self) else { return BTreeMap::new() };
        let given = options.into_iter().filter_map(|(key, value)| match value {
            Value::String(text) => Some((key, text)),
            Value::Array(items) if !items.is_empty() => {
                Some((key, Vec::from_iter(items.iter().filter_map(Value::as_str)).join(",")))
            }
            Value::Bool(true) => Some((key, true.to_string())),
            _ => None,
        });
        given.collect()
    }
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
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub timeout: Option<std::time::Duration>,
}

#[derive(Args)]
pub(super) struct RunArg {
    /// A run's id, the start of one, or `last`
    #[arg(default_value = "last")]
    pub run: String,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub(super) struct ResultArgs {
    /// A run's id, the start of one, or `last`
    #[arg(default_value = "last")]
    pub run: String,
    /// Write a map's rows to a .jsonl, .csv or .xlsx file
    #[arg(short, long, value_name = "FILE", group = "form")]
    pub output: Option<PathBuf>,
    /// Print a map's rows, even if it has one final answer
    #[arg(long, group = "form")]
    pub rows: bool,
    /// Print a JSON line for each task, with its worker, role, status, and result or error
    #[arg(long, group = "form")]
    pub tasks: bool,
    /// Print the monitor's summary: each worker's findings, and the combined metrics
    #[arg(long, group = "form")]
    pub monitor: bool,
    /// Print a JSON line for each call to a model, with its tokens and cost
    #[arg(long, group = "form")]
    pub calls: bool,
    /// Print the run's summary as JSON
    #[arg(long, group = "form")]
    pub json: bool,
}

#[derive(Args)]
pub(super) struct RmArgs {
    /// Runs' ids, the starts of some, or `last`
    #[arg(value_name = "RUN", required = true)]
    pub runs: Vec<String>,
}
