//! Any job that the command can do, described by a program.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Shared;
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::folder::WorkDir;
use crate::model::Schema;
use crate::pattern::planning::Phase;
use crate::pattern::{Selection, parse_fields};
use crate::record::READ_OPTIONS;
use crate::run::{
    self, BranchSpec, BuildSpec, JobFileSpec, JobSource, Kind, MapSpec, PlanSpec, RequestSpec, SpawnSpec,
};

/// The options that are not settings, and that some kind of job takes.
const OPTIONS: &[&str] = &[
    "name",
    "output",
    "tasks",
    "single",
    "role",
    "var",
    "fields",
    "schema",
    "reduce",
    "limit",
    "sample",
    "batch_size",
    "csv_exact",
    "where",
    "group_by",
    "explode",
    "keep",
    "dedupe",
    "gold",
    "tolerance",
    "confidence",
    "escalate",
    "agreement",
    "until",
    "branch",
    "base",
    "setup",
    "copy",
    "verify",
    "max_fixes",
    "review_agent",
    "review_model",
    "revise",
];

const EXCLUSIVE: [[&str; 2]; 3] = [["limit", "sample"], ["fields", "schema"], ["single", "tasks"]];

/// A job for [`Gang::start`](super::Gang::start). Each constructor stands for one of the command's verbs, and
/// nothing is checked until the job is started.
///
/// ```no_run
/// # async fn example(gang: ganger::Gang) -> ganger::Result<()> {
/// let spec = ganger::Spec::map("Classify this review: {{text}}", ["reviews.csv"])
///     .fields("sentiment: positive|negative")
///     .output("labelled.xlsx")
///     .set("sample", 200);
/// gang.start(spec).await?.execute().await?;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, Serialize, Deserialize)]
#[must_use]
pub struct Spec {
    work: Kind,
    folder: Option<PathBuf>,
    paths: Vec<PathBuf>,
    output: Option<PathBuf>,
    options: Vec<(String, String)>,
}

impl Spec {
    /// As `ganger run`: a supervisor splits the request among workers, and merges their results.
    pub fn request(request: impl Into<String>) -> Self {
        Self::new(Kind::Request(RequestSpec { request: request.into(), ..RequestSpec::default() }))
    }

    /// As `ganger map`: the same question for every row or file of some tables, documents, folders or patterns.
    pub fn map(prompt: impl Into<String>, inputs: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        let inputs = inputs.into_iter().map(Into::into).collect();
        Self::new(Kind::Map(MapSpec { prompt: prompt.into(), inputs, ..MapSpec::default() }))
    }

    /// As `ganger run -f`: the tasks of a job file.
    pub fn job_file(file: impl Into<PathBuf>) -> Self {
        let job = JobSource::File { path: file.into(), vars: Vec::new() };
        Self::new(Kind::Job(JobFileSpec { job, paths: Vec::new() }))
    }

    /// As `ganger spawn`: one prompt for a coding-agent CLI.
    pub fn spawn(agent: &str, prompt: impl Into<String>) -> Self {
        Self::new(Kind::Spawn(SpawnSpec { prompt: prompt.into(), ..SpawnSpec::default() }))
            .set("agent", agent)
    }

    /// As `ganger plan`: a checked plan for a feature, in the folder `plan` unless [`output`](Self::output) names
    /// another.
    pub fn plan(request: impl Into<String>) -> Self {
        Self::new(Kind::Plan(PlanSpec {
            request: request.into(),
            output: "plan".into(),
            until: None,
            is_revision: false,
        }))
    }

    /// As `ganger build`: carries out the plan in this file or folder, and merges the work onto a branch.
    pub fn build(plan: impl Into<PathBuf>) -> Self {
        Self::new(Kind::Build(BuildSpec { plan: plan.into(), branch: BranchSpec::default() }))
    }

    /// Where the job works, and its relative paths start. The default is the process's working folder.
    pub fn folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// Adds a file or a folder that the workers of a request or a job file may read, besides the gang's.
    pub fn path(mut self, path: impl Into<PathBuf>) -> Self {
        self.paths.push(path.into());
        self
    }

    /// The `.jsonl`, `.csv`, `.xlsx` or `.parquet` file for a map's rows, or the folder for a plan.
    pub fn output(self, path: impl Into<PathBuf>) -> Self {
        Self { output: Some(path.into()), ..self }
    }

    /// A name that [`Gang::resume`](super::Gang::resume) and the command take in place of the job's id.
    pub fn name(self, name: &str) -> Self {
        self.set("name", name)
    }

    /// The form of each answer, as in `sentiment: positive|negative, topics: [str]`.
    pub fn fields(self, fields: &str) -> Self {
        self.set("fields", fields)
    }

    /// A question about all of a map's answers together, for [`Job::aggregate`](super::Job::aggregate).
    pub fn reduce(self, prompt: &str) -> Self {
        self.set("reduce", prompt)
    }

    /// Another option of the command, by its long name, as in `set("batch-size", 20)` or
    /// `set("var", "target=src")`. A switch takes `true`, and `schema` takes the JSON Schema itself. A setting
    /// holds for this job alone, within the gang's worker limit and budget.
    ///
    /// It does not take `config`, `spawn`'s own options, or those for the command's output, such as `json`.
    pub fn set(mut self, option: &str, value: impl fmt::Display) -> Self {
        self.options.push((option.replace('-', "_"), value.to_string()));
        self
    }

    fn new(work: Kind) -> Self {
        Self { work, folder: None, paths: Vec::new(), output: None, options: Vec::new() }
    }

    pub(super) fn for_gang(self, gang: &Shared) -> Result<run::Spec> {
        let Self { mut work, folder, paths, output, options } = self;
        // The gang's paths start from the process's folder, whatever the job's is.
        let anchor =
            |path: &PathBuf| if folder.is_some() { WorkDir::default().absolute(path) } else { path.clone() };
        match &mut work {
            Kind::Request(RequestSpec { paths: all, .. }) | Kind::Job(JobFileSpec { paths: all, .. }) => {
                all.extend(gang.paths.iter().map(anchor).chain(paths));
            }
            _ if !paths.is_empty() => return Err(unsuited("path")),
            _ => {}
        }
        match (&mut work, output) {
            (Kind::Map(map), output) => map.output = output,
            (Kind::Plan(plan), Some(output)) => plan.output = output,
            (_, Some(_)) => return Err(unsuited("output")),
            (_, None) => {}
        }
        let is_given = |option: &&str| options.iter().any(|(given, _)| given == option);
        if let Some([one, other]) = EXCLUSIVE.into_iter().find(|pair| pair.iter().all(is_given)) {
            return Err(
                Error::usage(format!("`{one}` cannot be used with `{other}`")).with_hint("leave one out")
            );
        }
        let (mut name, mut settings) = (None, BTreeMap::new());
        let folder = folder.map(WorkDir::new).unwrap_or_default();
        for (option, text) in options {
            match option.as_str() {
                "name" => name = Some(text),
                _ if is_option(&option) => apply(&mut work, &option, text, &folder)?,
                _ => _ = settings.insert(Settings::key_of_program(&option)?, text),
            }
        }
        let settings = gang.program.settings.for_job(folder, settings);
        Ok(run::Spec { name, ..run::Spec::new(work, settings) })
    }
}

fn apply(work: &mut Kind, option: &str, text: String, folder: &WorkDir) -> Result<()> {
    match (work, option) {
        (Kind::Request(request), "tasks") => request.tasks = Some(parse(option, &text)?),
        (Kind::Request(request), "single") => request.tasks = parse::<bool>(option, &text)?.then_some(1),
        (Kind::Request(RequestSpec { role, .. }) | Kind::Map(MapSpec { role, .. }), "role") => {
            *role = Some(text)
        }
        (Kind::Job(JobFileSpec { job: JobSource::File { vars, .. }, .. }), "var") => vars.push(text),
        (Kind::Map(MapSpec { schema, .. }) | Kind::Spawn(SpawnSpec { schema, .. }), "fields" | "schema") => {
            *schema = Some(if option == "fields" {
                parse_fields(&text, &|name| Ok(folder.join(name)))?
            } else {
                parse_schema(&text)?
            });
        }
        (Kind::Map(map), "output") => map.output = Some(text.into()),
        (Kind::Map(map), "reduce") => map.reduce = Some(text),
        (Kind::Map(map), "limit") => map.selection = Selection::First(parse(option, &text)?),
        (Kind::Map(map), "sample") => map.selection = Selection::Sample(parse(option, &text)?),
        (Kind::Map(map), "batch_size") => map.batch_size = Some(parse(option, &text)?),
        (Kind::Map(map), "csv_exact") => map.csv_exact = parse(option, &text)?,
        (Kind::Map(map), "lines") => map.read.lines = parse(option, &text)?,
        (Kind::Map(map), "input_format") => map.read.format = Some(parse(option, &text)?),
        (Kind::Map(map), "delimiter") => map.read.delimiter = Some(text),
        (Kind::Map(map), "encoding") => map.read.encoding = Some(text),
        (Kind::Map(map), "column_names") => {
            map.read.column_names = Some(text.split(',').map(String::from).collect())
        }
        (Kind::Map(map), "skip_rows") => map.read.skip_rows = Some(parse(option, &text)?),
        (Kind::Map(map), "sheet") => map.read.sheet = Some(text),
        (Kind::Map(map), "attach") => map.read.attach = Some(parse(option, &text)?),
        (Kind::Map(map), "query") => map.read.query = Some(text),
        (Kind::Map(map), "where") => map.filter = Some(text),
        (Kind::Map(map), "group_by") => map.group_by = Some(text),
        (Kind::Map(map), "explode") => map.rows.explode = Some(text),
        (Kind::Map(map), "keep") => map.rows.keep = Some(text.split(',').map(String::from).collect()),
        (Kind::Map(map), "dedupe") => map.dedupes = parse(option, &text)?,
        (Kind::Map(map), "gold") => map.gold.push(text),
        (Kind::Map(map), "tolerance") => map.tolerance = Some(parse(option, &text)?),
        (Kind::Map(map), "confidence") => map.is_rated = parse(option, &text)?,
        (Kind::Map(map), "escalate") => map.escalate = Some(text),
        (Kind::Map(map), "agreement") => map.agreement = Some(parse(option, &text)?),
        (Kind::Plan(plan), "output") => plan.output = text.into(),
        (Kind::Plan(plan), "revise") => (plan.output, plan.is_revision) = (text.into(), true),
        (Kind::Plan(plan), "until") => {
            plan.until =
                Some(Phase::deserialize(Value::from(&*text)).map_err(|cause| wrong(option, &text, cause))?);
        }
        (
            Kind::Map(MapSpec { branch, .. })
            | Kind::Build(BuildSpec { branch, .. })
            | Kind::Request(RequestSpec { branch, .. })
            | Kind::Spawn(SpawnSpec { branch, .. }),
            _,
        ) => match option {
            "branch" => branch.name = Some(text),
            "base" => branch.base = Some(text),
            "setup" => branch.setup = Some(text),
            "copy" => branch.copy.push(text),
            "verify" => branch.verify = Some(text),
            "max_fixes" => branch.max_fixes = Some(parse(option, &text)?),
            "review_agent" => branch.reviewer.get_or_insert_default().agent = Some(text),
            "review_model" => branch.reviewer.get_or_insert_default().model = Some(text),
            _ => return Err(unsuited(option)),
        },
        _ => return Err(unsuited(option)),
    }
    Ok(())
}

fn parse<T: FromStr<Err: fmt::Display>>(option: &str, text: &str) -> Result<T> {
    text.trim().parse().map_err(|cause| wrong(option, text, cause))
}

fn parse_schema(text: &str) -> Result<Schema> {
    let json = serde_json::from_str::<Value>(text).map_err(|cause| cause.to_string());
    json.and_then(Schema::try_from).map_err(|fault| {
        Error::usage(format!("`schema` is not a usable JSON Schema: {fault}"))
            .with_hint("mend it, or describe the answer with `fields`")
    })
}

fn wrong(option: &str, text: &str, cause: impl fmt::Display) -> Error {
    Error::usage(format!("`{option}` cannot be `{text}`: {cause}"))
        .with_hint("give what the command's option takes")
}

pub(super) fn is_option(name: &str) -> bool {
    OPTIONS.contains(&name) || READ_OPTIONS.contains(&name)
}

fn unsuited(option: &str) -> Error {
    Error::usage(format!("this kind of job takes no `{option}`")).with_hint("leave it out")
}
