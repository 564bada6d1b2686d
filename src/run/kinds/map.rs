//! A map: the same question for every record of some files, or for every value that a program holds.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Checked, not_empty};
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::model::Schema;
use crate::pattern::{Behavior, Cascade, Map, MapInput, MapJob, Pattern, Role, Selection};
use crate::quality::Tolerance;
use crate::record::{Inputs, ReadOptions};
use crate::run::deliver::{Destination, Form, OwnOutput, RowOptions, Shape, has_no_rows, rows_as_input};
use crate::run::setup::Setup;
use crate::run::{BranchSpec, Runner};

const DEFAULT_AGREEMENT: f64 = 0.95;
const MOST_IN_BATCH: usize = 1000;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct MapSpec {
    pub prompt: String,
    pub inputs: Vec<PathBuf>,
    pub read: ReadOptions,
    /// SQL that picks the records.
    pub filter: Option<String>,
    pub selection: Selection,
    pub dedupes: bool,
    pub schema: Option<Schema>,
    pub reduce: Option<String>,
    pub group_by: Option<String>,
    pub role: Option<String>,
    /// The records in each call. The default is 1.
    pub batch_size: Option<usize>,
    pub output: Option<PathBuf>,
    pub csv_exact: bool,
    pub rows: RowOptions,
    /// Pairs of the form `FIELD=COLUMN`.
    pub gold: Vec<String>,
    pub tolerance: Option<Tolerance>,
    pub is_rated: bool,
    /// The strong model of a cascade.
    pub escalate: Option<String>,
    pub agreement: Option<f64>,
    pub branch: BranchSpec,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ValuesSpec {
    pub prompt: String,
    pub schema: Option<Schema>,
    pub values: Vec<Value>,
}

impl MapSpec {
    pub(super) fn check(self, settings: Settings, runner: &Runner) -> Result<Checked> {
        let (batch_size, most_records) = self.check_counts()?;
        self.check_pairs()?;
        let Self { schema, selection, filter, group_by, dedupes, gold, tolerance, is_rated, .. } = self;
        let cascade = self
            .escalate
            .map(|model| Cascade { model, agreement: self.agreement.unwrap_or(DEFAULT_AGREEMENT) });
        let prompt = not_empty(&self.prompt, "prompt")?;
        let reduce = self.reduce.map(|reduce| not_empty(&reduce, "--reduce prompt")).transpose()?;
        let (folder, grants) = (&settings.folder, settings.grants()?);
        let start = self.branch.check_if_named(&settings)?;
        let named =
            self.inputs.iter().map(|path| start.as_ref().map_or(path.clone(), |start| start.relative(path)));
        let output = self.output.map(|file| folder.join(file));
        let own = OwnOutput::of_spec(runner, &prompt, output.as_deref())?;
        let (is_output, provide) =
            (|file: &Path| own.holds(file), |name: &Path| rows_as_input(runner, name, &gold));
        let inputs = Inputs::open_with(folder, &Vec::from_iter(named), self.read, &is_output, &provide)?;
        let mut destination = Destination::new(folder, &inputs, output.as_deref(), self.csv_exact)?;

        let branching = start.as_ref().map(|start| start.branching.clone());
        let suited = if branching.is_some() { Some(Role::CODER) } else { Role::suited_to(grants) };
        let suited = suited.or(settings.has_callers_tools()?.then_some(Role::GENERAL));
        let role = self.role.or(suited.filter(|_| batch_size == 1).map(str::to_owned));
        // Workers that could read the input would find the right answers in it.
        let may_read = gold.is_empty() && role.is_some();
        // A fleet's workers get each record in their prompt, and need the files only to change them.
        let reads_inputs = may_read && branching.is_none() && (grants.write || settings.fleet()?.is_none());
        let paths: Vec<_> = inputs.paths().filter(|_| reads_inputs).map(PathBuf::from).collect();
        // Files that workers may change are known by their names alone.
        let digest = (!grants.write || paths.is_empty()).then(|| inputs.digest()).transpose()?;
        let job = MapJob {
            prompt: prompt.clone(),
            schema,
            reduce,
            group_by,
            role,
            filter: filter.clone(),
            gold,
            tolerance,
            takes_any_gold: settings.is_on("yes")?,
            is_rated,
            cascade,
            dedupes,
            selection,
            batch_size,
            branching,
        };
        let input = MapInput::check(job, inputs)?;
        let rows = input.map.rows().ok_or_else(has_no_rows)?;
        Shape::new(&rows, &RowOptions { wants_records: true, ..self.rows.clone() }, Form::Table)?;
        destination.check_room(if rows.group_by.is_some() { 0 } else { input.records.min(most_records) })?;
        destination.rows = self.rows;

        let setup = Setup {
            destination,
            paths,
            branch: start.as_ref().map(|_| self.branch.clone()),
            ..Setup::new(settings)
        };
        let checked =
            Checked::new(&prompt, Pattern::Map(Arc::clone(&input.map)), setup, move |run, is_dry_run| {
                let inherited = input.import(run)?;
                let notes = start.map(|start| start.begin(run, is_dry_run)).transpose()?;
                Ok([input.notes(), inherited, notes.unwrap_or_default()].concat())
            });
        let last = self.branch.base.map_or(batch_size.into(), Value::from);
        let identity = [json!(digest), json!(selection), last].into_iter().chain(filter.map(Value::from));
        checked.identified_by(&Vec::from_iter(identity))
    }

    fn check_pairs(&self) -> Result<()> {
        let (message, hint) = if self.group_by.is_some() && self.reduce.is_none() {
            ("--group-by needs --reduce", "say with --reduce what you want to know of each group")
        } else if (self.dedupes || self.is_rated || self.escalate.is_some()) && self.branch.name.is_some() {
            (
                "--dedupe, --confidence and --escalate cannot be used with --branch",
                "each record makes its own change",
            )
        } else if self.agreement.is_some() && self.escalate.is_none() {
            ("--agreement needs --escalate", "name the strong model with --escalate MODEL")
        } else if self.agreement.is_some_and(|share| !(share > 0.0 && share < 1.0)) {
            ("--agreement must be above 0 and below 1", "give a share such as 0.95")
        } else {
            return Ok(());
        };
        Err(Error::usage(message).with_hint(hint))
    }

    /// The size of a batch, and the most records that are selected.
    fn check_counts(&self) -> Result<(usize, u64)> {
        let batch_size = self.batch_size.unwrap_or(1);
        if !(1..=MOST_IN_BATCH).contains(&batch_size) {
            return Err(Error::usage(format!("--batch-size cannot be {batch_size}"))
                .with_hint(format!("give a number from 1 to {MOST_IN_BATCH}")));
        }
        if batch_size > 1 && (self.role.is_some() || self.branch.name.is_some()) {
            return Err(Error::usage("--batch-size cannot be used with --role or --branch")
                .with_hint("leave it out: a worker with tools takes one record at a time"));
        }
        match self.selection {
            Selection::First(0) => Err(selects_nothing("--limit")),
            Selection::Sample(0) => Err(selects_nothing("--sample")),
            Selection::First(count) | Selection::Sample(count) => Ok((batch_size, count)),
            Selection::All => Ok((batch_size, u64::MAX)),
        }
    }
}

impl ValuesSpec {
    pub(super) fn check(self, settings: Settings) -> Result<Checked> {
        let prompt = not_empty(&self.prompt, "prompt")?;
        let (map, records) = Map::of_values(&prompt, self.schema, self.values)?;
        Ok(Checked::new(&prompt, Pattern::Map(Arc::new(map)), Setup::new(settings), |run, _| {
            Map::import_records(run, records).map(|()| Vec::new())
        }))
    }
}

fn selects_nothing(option: &str) -> Error {
    Error::usage("no record is selected").with_hint(format!("give {option} 1 or more"))
}
