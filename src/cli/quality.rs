//! `score`, `diff` and `correct`.

use std::path::PathBuf;

use clap::Args;

use super::args::RunArg;
use super::terminal::{self, inert};
use super::{Exit, find_run};
use crate::error::Result;
use crate::quality::{Score, Tolerance};
use crate::run::{self, Diff, GoldOptions};

#[derive(Args)]
pub(super) struct GoldArgs {
    /// Score a field against the right answers in this input column, which the model never sees; may be repeated
    #[arg(long, value_name = "FIELD=COLUMN")]
    pub gold: Vec<String>,
    /// How far a number may be from the right one, as in 0.01 or 2% [default: a millionth of it]
    #[arg(long, value_name = "AMOUNT")]
    pub tolerance: Option<Tolerance>,
}

#[derive(Args)]
pub(super) struct ScoreArgs {
    #[command(flatten)]
    run: RunArg,
    #[command(flatten)]
    gold: GoldArgs,
}

#[derive(Args)]
pub(super) struct DiffArgs {
    /// The earlier run
    a: String,
    /// The run to hold against it
    b: String,
    #[command(flatten)]
    gold: GoldArgs,
    /// Write the changed rows to a .jsonl, .csv, .xlsx or .parquet file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub(super) struct CorrectArgs {
    /// A run's id or name, the start of an id, or `last`
    run: String,
    /// A table that the run wrote, with some output cells edited
    file: PathBuf,
    /// The list that the table has a row for each member of [default: the run's own]
    #[arg(long, value_name = "FIELD")]
    explode: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl From<GoldArgs> for GoldOptions {
    fn from(GoldArgs { gold, tolerance }: GoldArgs) -> Self {
        Self { pairs: gold, tolerance }
    }
}

pub(super) fn score(args: ScoreArgs) -> Result<Exit> {
    let scores = run::score(&find_run(&args.run.run)?, &args.gold.into())?;
    scores.notes.iter().for_each(|note| terminal::say(&terminal::note(note)));
    show(&scores, &Vec::from_iter(scores.scores.iter().map(Score::in_full)).join("\n\n"), args.run.json)
}

pub(super) fn diff(args: DiffArgs) -> Result<Exit> {
    let diff =
        Diff::of([&find_run(&args.a)?, &find_run(&args.b)?], &args.gold.into(), args.output.as_deref())?;
    show(&diff, &diff.to_string(), args.json)
}

pub(super) fn correct(args: &CorrectArgs) -> Result<Exit> {
    let corrected =
        run::correct(&find_run(&args.run)?.own()?, &args.run, &args.file, args.explode.as_deref())?;
    show(&corrected, &corrected.to_string(), args.json)
}

fn show(value: &impl serde::Serialize, words: &str, as_json: bool) -> Result<Exit> {
    if as_json { terminal::print_json(value) } else { terminal::print(&inert(words)) }
        .map(|()| Exit::Succeeded)
}
