//! `start_run`, `start_map` and `start_plan`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::Server;
use super::coding::{BranchOptions, plan_path};
use super::policy::{Grant, Policy, RunOptions};
use super::reading::ReadArgs;
use crate::config;
use crate::error::{Error, Result};
use crate::pattern::{Selection, parse_fields};
use crate::run::{Kind, MapSpec, PlanSpec, RUN_PREFIX, RequestSpec, RowOptions};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RunCall {
    /// What you want done, with all the context that it needs.
    request: String,
    /// The files and folders that workers may read.
    #[serde(default)]
    paths: Vec<String>,
    /// Split into exactly this many tasks. 1 gives the whole request to one worker.
    tasks: Option<usize>,
    #[serde(flatten)]
    branching: BranchOptions,
    #[serde(flatten)]
    choices: RunOptions,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct MapCall {
    /// The question, with {{column}} where a row's value goes. A document has {{path}} and {{text}}.
    prompt: String,
    /// Tables (CSV, JSON, Excel, Parquet, SQLite), documents, images, folders, patterns such as src/**/*.rs, or
    /// run:ID for an earlier map's rows.
    inputs: Vec<String>,
    /// The form of each answer, as in `sentiment: positive|negative, topics: [str], stars: int`.
    fields: Option<String>,
    /// A question about all the answers together. Its answer is then the result.
    reduce: Option<String>,
    /// With `reduce`: one answer for each value of this column or field. Those are then the rows.
    group_by: Option<String>,
    /// SQL that picks the records, as in `stars <= 2 and team = 'billing'`.
    r#where: Option<String>,
    /// Make one call for all the records whose filled-in prompt is the same.
    #[serde(default)]
    dedupe: bool,
    /// Give a row for each member of this list in the output.
    explode: Option<String>,
    /// The input columns to carry into the rows.
    keep: Option<Vec<String>>,
    /// Pairs of the form FIELD=COLUMN: score that field against the right answers in that column, which workers never see.
    #[serde(default)]
    gold: Vec<String>,
    /// Give each row a confidence from 0 to 1.
    #[serde(default)]
    confidence: bool,
    /// A stronger model that the server offers, for the rows where the first cannot be relied on.
    escalate: Option<String>,
    /// With `escalate`: the share of rows that must equal what that model would have said. The default is 0.95.
    agreement: Option<f64>,
    /// Send the rows through the provider's batch API: half the price, but it may take a day.
    #[serde(default)]
    batch_api: bool,
    /// Give each record to a specialist with tools, such as general or code_analysis.
    role: Option<String>,
    /// Take only the first records, to try the prompt out.
    limit: Option<u64>,
    /// Also write the rows to this .jsonl, .csv, .xlsx or .parquet file, if the server allows `write`.
    output: Option<String>,
    #[serde(flatten)]
    reading: ReadArgs,
    #[serde(flatten)]
    choices: RunOptions,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PlanCall {
    /// The feature that you want.
    request: String,
    /// A new folder for the plan's files, if the server allows `write`. Otherwise they go in ganger's store.
    output: Option<String>,
    /// A finished plan.json or its folder, to be changed as `request` says.
    revise: Option<String>,
    #[serde(flatten)]
    choices: RunOptions,
}

pub(super) async fn run(server: &Server, call: RunCall) -> Result<Value> {
    let policy = &server.policy;
    let most = policy.settings.max_tasks()?;
    if let Some(tasks) = call.tasks.filter(|tasks| !(1..=most).contains(tasks)) {
        return Err(Error::usage(format!(
            "this server splits a request into 1 to {most} tasks, not {tasks}"
        ))
        .with_hint("leave `tasks` out, and the supervisor decides"));
    }
    let flags = policy.flags(&call.choices, false)?;
    let paths = policy.folder.confine_all(&call.paths)?;
    let spec = RequestSpec {
        request: call.request,
        paths,
        tasks: call.tasks,
        role: None,
        branch: call.branching.check(policy)?,
    };
    server.start(Kind::Request(spec), flags, &call.choices).await
}

pub(super) async fn map(server: &Server, call: MapCall) -> Result<Value> {
    let policy = &server.policy;
    if call.inputs.is_empty() {
        return Err(Error::usage("`inputs` is empty").with_hint("name a file, a folder or a pattern"));
    }
    let mut flags = policy.flags(&call.choices, true)?;
    flags.extend(call.batch_api.then(|| ("batch_api".into(), true.to_string())));
    call.escalate.iter().try_for_each(|model| policy.key_of_override(model, &call.choices).map(drop))?;
    let spec = MapSpec {
        prompt: call.prompt,
        output: call.output.map(|name| writable(policy, &name)).transpose()?,
        inputs: call.inputs.iter().map(|name| input(server, name)).collect::<Result<_>>()?,
        read: call.reading.options()?,
        selection: call.limit.map(Selection::First).unwrap_or_default(),
        schema: call
            .fields
            .as_deref()
            .map(|fields| parse_fields(fields, &|name| policy.folder.confine(name)))
            .transpose()?,
        reduce: call.reduce,
        group_by: call.group_by,
        filter: call.r#where,
        dedupes: call.dedupe,
        rows: RowOptions { explode: call.explode, keep: call.keep, ..RowOptions::default() },
        gold: call.gold,
        is_rated: call.confidence,
        escalate: call.escalate,
        agreement: call.agreement,
        role: call.role,
        ..MapSpec::default()
    };
    server.start(Kind::Map(spec), flags, &call.choices).await
}

/// A run must be one of this server's, as a file must be in its folder.
fn input(server: &Server, name: &str) -> Result<PathBuf> {
    let confined = server.policy.folder.confine(name)?;
    match confined.to_str().and_then(|name| name.strip_prefix(RUN_PREFIX)).filter(|_| !confined.exists()) {
        Some(run) => Ok(format!("{RUN_PREFIX}{}", server.find(run)?.id).into()),
        None => Ok(confined),
    }
}

pub(super) async fn plan(server: &Server, call: PlanCall) -> Result<Value> {
    let policy = &server.policy;
    policy.repository()?;
    let is_revision = call.revise.is_some();
    let output = match (call.output, call.revise) {
        (Some(_), Some(_)) => {
            return Err(Error::usage("a plan is revised in its own folder").with_hint("leave `output` out"));
        }
        (None, Some(name)) => match plan_path(policy, &name)? {
            path if path.starts_with(plans_in_store()?) => path,
            _ => writable(policy, &name)?,
        },
        (Some(name), None) => writable(policy, &name)?,
        (None, None) => plans_in_store()?.join(format!("{:016x}", fastrand::u64(..))),
    };
    // One that exists might hold links, through which the plan's files would be written.
    if output.exists() && !is_revision {
        return Err(Error::usage(format!("{} is already there", output.display()))
            .with_hint("name a new folder as `output`"));
    }
    let spec = PlanSpec { request: call.request, output, until: None, is_revision };
    server.start(Kind::Plan(spec), policy.flags(&call.choices, false)?, &call.choices).await
}

pub(super) fn plans_in_store() -> Result<PathBuf> {
    Ok(config::home()?.join("plans"))
}

fn writable(policy: &Policy, name: &str) -> Result<PathBuf> {
    policy.check_grant(Grant::Write).map_err(|error| error.at("`output`"))?;
    let path = policy.folder.confine(name)?;
    if path.iter().any(|part| part.eq_ignore_ascii_case(".git")) {
        return Err(Error::usage(format!("{name} belongs to git")).with_hint("give `output` another name"));
    }
    Ok(path)
}
