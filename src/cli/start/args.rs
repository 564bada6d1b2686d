//! The arguments of the commands that start or resume a run.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use crate::cli::options::WorkArgs;
use crate::cli::quality::GoldArgs;
use crate::pattern::job::ModelOverride;
use crate::pattern::planning::Phase;
use crate::record::{Attach, InputFormat, ReadOptions};
use crate::run::{BranchSpec, RowOptions};

/// What all of them take.
#[derive(Args)]
pub(in crate::cli) struct StartArgs {
    #[command(flatten)]
    pub(super) settings: WorkArgs,
    /// Call the run this; the name then works wherever RUN does
    #[arg(long, help_heading = "Options")]
    pub(super) name: Option<String>,
    /// Print what happens as JSON Lines, in place of the result and the progress
    #[arg(long, help_heading = "Options")]
    pub(super) events: bool,
    /// Stop once this process is no longer the parent
    #[arg(long, value_name = "PID", hide = true)]
    pub(super) parent_pid: Option<u32>,
}

#[derive(Args)]
pub(in crate::cli) struct RunArgs {
    /// What you want done, or @FILE to read it from a file
    #[arg(required_unless_present = "file")]
    pub(super) request: Option<String>,
    /// Files and folders that workers may read
    #[arg(value_name = "PATH")]
    pub(super) paths: Vec<PathBuf>,
    /// Run the tasks of a job file, in place of a request
    #[arg(short, long, value_name = "JOB.toml", conflicts_with_all = ["tasks", "single", "role", "branch", "base", "setup", "copy", "verify", "max_fixes"])]
    pub(super) file: Option<PathBuf>,
    /// Set one of the job file's variables
    #[arg(long = "var", value_name = "NAME=VALUE", requires = "file")]
    pub(super) vars: Vec<String>,
    /// Split into exactly this many tasks
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub(super) tasks: Option<u16>,
    /// Do not split: give the request to one worker
    #[arg(long, conflicts_with = "tasks")]
    pub(super) single: bool,
    /// With --single, the specialist: general, research, code_analysis, data_processing, coder or your own
    #[arg(long, value_name = "NAME", requires = "single")]
    pub(super) role: Option<String>,
    #[command(flatten)]
    pub(super) branching: BranchArgs,
    #[command(flatten)]
    pub(super) work: StartArgs,
}

#[derive(Args)]
pub(in crate::cli) struct MapArgs {
    /// The question, with {{column}} where a record's value goes, or @FILE to read it from a file
    pub(super) prompt: String,
    /// Tables, JSON, documents or images; run:RUN for a run's rows; - for stdin
    #[arg(value_name = "INPUT", required = true)]
    pub(super) inputs: Vec<PathBuf>,
    #[command(flatten)]
    pub(super) answer: AnswerArgs,
    /// A question about all the answers together; its answer is the result
    #[arg(long, value_name = "PROMPT")]
    pub(super) reduce: Option<String>,
    /// With --reduce: one answer for each value of this column or field
    #[arg(long, value_name = "COLUMN")]
    pub(super) group_by: Option<String>,
    /// Take only the records for which this SQL holds, as in "stars <= 2 and team = 'billing'"
    #[arg(long = "where", value_name = "EXPRESSION", allow_hyphen_values = true)]
    pub(super) filter: Option<String>,
    /// Make one call for all the records whose filled-in prompt is the same
    #[arg(long)]
    pub(super) dedupe: bool,
    #[command(flatten)]
    pub(super) shape: ShapeArgs,
    #[command(flatten)]
    pub(super) gold: GoldArgs,
    /// Give each row a confidence from 0 to 1
    #[arg(long)]
    pub(super) confidence: bool,
    /// Have this stronger model answer the rows where the model of -m cannot be relied on
    #[arg(long, value_name = "MODEL")]
    pub(super) escalate: Option<String>,
    /// With --escalate: the share of rows that must equal what that model would have said [default: 0.95]
    #[arg(long, value_name = "SHARE")]
    pub(super) agreement: Option<f64>,
    /// Write the rows to a .jsonl, .csv, .xlsx or .parquet file
    #[arg(short, long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,
    /// Put no ' before a cell of a .csv file, even if a spreadsheet would run it
    #[arg(long)]
    pub(super) csv_exact: bool,
    /// Give each record to a specialist with tools [default: none, or the one that --allow suits]
    #[arg(long, value_name = "NAME", conflicts_with = "batch_size")]
    pub(super) role: Option<String>,
    /// Put this many records in each call
    #[arg(long, value_name = "N", default_value_t = 1, conflicts_with = "branch", value_parser = clap::value_parser!(u16).range(1..=1000))]
    pub(super) batch_size: u16,
    /// Take only the first N records
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub(super) limit: Option<u64>,
    /// Take N records at random, the same ones each time
    #[arg(long, value_name = "N", conflicts_with = "limit", value_parser = clap::value_parser!(u64).range(1..))]
    pub(super) sample: Option<u64>,
    #[command(flatten)]
    pub(super) read: ReadArgs,
    #[command(flatten)]
    pub(super) branching: BranchArgs,
    #[command(flatten)]
    pub(super) work: StartArgs,
}

#[derive(Args)]
pub(in crate::cli) struct ShapeArgs {
    /// Give a row for each member of this list in the output
    #[arg(long, value_name = "FIELD")]
    explode: Option<String>,
    /// Carry only these input columns into the output
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    keep: Option<Vec<String>>,
}

impl ShapeArgs {
    pub fn options(&self) -> RowOptions {
        RowOptions { explode: self.explode.clone(), keep: self.keep.clone(), ..RowOptions::default() }
    }
}

#[derive(Args)]
pub(in crate::cli) struct AnswerArgs {
    /// The form of each answer, as in 'sentiment: positive|negative, topics: [str], stars: int'; or @FILE
    #[arg(long)]
    pub(super) fields: Option<String>,
    /// The form of each answer, as a JSON Schema
    #[arg(long, value_name = "FILE", conflicts_with = "fields")]
    pub(super) schema: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Reading the input (detected unless given)")]
pub(in crate::cli) struct ReadArgs {
    /// Take each line of a text file as a record
    #[arg(long)]
    pub(super) lines: bool,
    /// csv, tsv, jsonl, json or text
    #[arg(long, value_name = "FORMAT")]
    pub(super) input_format: Option<InputFormat>,
    /// What separates a table's cells, such as ';' or tab
    #[arg(long, value_name = "CHARACTER")]
    pub(super) delimiter: Option<String>,
    /// The text's encoding, such as utf-16 or windows-1252
    #[arg(long, value_name = "NAME")]
    pub(super) encoding: Option<String>,
    /// The names of the columns, for a table with no header row
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub(super) column_names: Option<Vec<String>>,
    /// Pass over this many rows above the table
    #[arg(long, value_name = "N")]
    pub(super) skip_rows: Option<usize>,
    /// The sheet of a workbook, by name or by number from 1; or all
    #[arg(long, value_name = "NAME")]
    pub(super) sheet: Option<String>,
    /// The SELECT that gives the records of a SQLite file [default: its only table]
    #[arg(long, value_name = "SQL")]
    pub(super) query: Option<String>,
    /// Which pages of a PDF go as pictures: auto (those with no real text), always or never [default: auto]
    #[arg(long, value_name = "WHEN")]
    pub(super) attach: Option<Attach>,
}

impl From<ReadArgs> for ReadOptions {
    fn from(
        ReadArgs { lines, input_format, delimiter, encoding, column_names, skip_rows, sheet, query, attach }: ReadArgs,
    ) -> Self {
        Self {
            format: input_format,
            delimiter,
            encoding,
            column_names,
            skip_rows,
            sheet,
            lines,
            query,
            attach,
        }
    }
}

#[derive(Args)]
pub(in crate::cli) struct ResumeArgs {
    /// A run's id or name, the start of an id, or `last`
    pub(super) run: String,
    /// Write a map's rows here instead of where they were going
    #[arg(short, long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,
    /// Put no ' before a cell of a .csv file, even if a spreadsheet would run it
    #[arg(long)]
    pub(super) csv_exact: bool,
    /// Pause a plan again, after this phase
    #[arg(long, value_name = "PHASE")]
    pub(super) until: Option<Phase>,
    #[command(flatten)]
    pub(super) checks: CheckArgs,
    #[command(flatten)]
    pub(super) review: ReviewArgs,
    #[command(flatten)]
    pub(super) work: StartArgs,
}

#[derive(Args)]
pub(in crate::cli) struct SpawnArgs {
    /// codex, gemini, copilot, claude, opencode, or one from your config
    #[arg(value_name = "AGENT")]
    pub(super) agent_name: String,
    /// What you want done; @FILE to read it from a file, or - for stdin
    #[arg(short, long, allow_hyphen_values = true)]
    pub(super) prompt: String,
    /// Work in this folder
    #[arg(short = 'C', long, visible_alias = "cd", value_name = "DIR")]
    pub(super) dir: Option<PathBuf>,
    /// What it may change [default: read-only]
    #[arg(long, value_name = "LEVEL", conflicts_with_all = ["allow", "allow_all_tools", "branch"])]
    pub(super) sandbox: Option<Sandbox>,
    /// The same as --allow write,shell,web
    #[arg(long, conflicts_with = "allow")]
    pub(super) allow_all_tools: bool,
    /// Record nothing in the store
    #[arg(long, conflicts_with_all = ["detach", "branch"])]
    pub(super) no_track: bool,
    #[command(flatten)]
    pub(super) answer: AnswerArgs,
    #[command(flatten)]
    pub(super) branching: BranchArgs,
    #[command(flatten)]
    pub(super) work: StartArgs,
    /// Passed on to the agent as they are
    #[arg(last = true, value_name = "AGENT_ARGS")]
    pub(super) agent_args: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Sandbox {
    /// The same as --allow none
    ReadOnly,
    /// The same as --allow write,shell
    WorkspaceWrite,
}

#[derive(Args)]
pub(in crate::cli) struct PlanArgs {
    /// The feature that you want, or @FILE to read it from a file
    pub(super) request: String,
    /// The folder for plan.json, PLAN.md and the specs
    #[arg(short, long, value_name = "DIR", default_value = "plan")]
    pub(super) output: PathBuf,
    /// Change the finished plan in this folder as the request says
    #[arg(long, value_name = "DIR", conflicts_with_all = ["output", "until"])]
    pub(super) revise: Option<PathBuf>,
    /// Pause after this phase, so that you can edit the files; `ganger resume` goes on
    #[arg(long, value_name = "PHASE")]
    pub(super) until: Option<Phase>,
    #[command(flatten)]
    pub(super) work: StartArgs,
}

#[derive(Args)]
pub(in crate::cli) struct BuildArgs {
    /// A plan.json, or its folder
    pub(super) plan: PathBuf,
    #[command(flatten)]
    pub(super) branching: BranchArgs,
    #[command(flatten)]
    pub(super) review: ReviewArgs,
    #[command(flatten)]
    pub(super) work: StartArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Working on a git branch")]
pub(in crate::cli) struct BranchArgs {
    /// Give each worker a worktree, and merge their work onto this branch [default for build: ganger/TITLE]
    #[arg(long, value_name = "NAME")]
    pub(super) branch: Option<String>,
    /// Where a new branch starts [default: HEAD]
    #[arg(long, value_name = "REF")]
    pub(super) base: Option<String>,
    #[command(flatten)]
    checks: CheckArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Working on a git branch")]
pub(in crate::cli) struct CheckArgs {
    /// Makes each worktree usable, as in 'npm ci'
    #[arg(long, value_name = "COMMAND")]
    pub(super) setup: Option<String>,
    /// Copy these ignored or untracked files into each worktree, as in .env; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub(super) copy: Vec<String>,
    /// Must pass on each merged state before the branch moves to it
    #[arg(long, value_name = "COMMAND")]
    pub(super) verify: Option<String>,
    /// How often a failed check or a conflict goes back to a worker [default: 2]
    #[arg(long, value_name = "N")]
    pub(super) max_fixes: Option<u32>,
}

#[derive(Args)]
#[command(next_help_heading = "Working on a git branch")]
pub(in crate::cli) struct ReviewArgs {
    /// This agent CLI reads each subtask's diff against its spec before the merge
    #[arg(long, value_name = "NAME")]
    review_agent: Option<String>,
    /// This model does; with --review-agent, it is one of that CLI's
    #[arg(long, value_name = "MODEL")]
    review_model: Option<String>,
}

impl ReviewArgs {
    pub(super) fn with(self, branch: impl Into<BranchSpec>) -> BranchSpec {
        BranchSpec { reviewer: ModelOverride::of(self.review_agent, self.review_model), ..branch.into() }
    }
}

impl From<BranchArgs> for BranchSpec {
    fn from(BranchArgs { branch, base, checks }: BranchArgs) -> Self {
        Self { name: branch, base, ..checks.into() }
    }
}

impl From<CheckArgs> for BranchSpec {
    fn from(CheckArgs { setup, copy, verify, max_fixes }: CheckArgs) -> Self {
        Self { setup, copy, verify, max_fixes, ..Self::default() }
    }
}
