//! `run`, `map`, `spawn`, `plan`, `build` and `resume`: from arguments to a spec.

mod args;

use std::io::Read;
use std::path::PathBuf;

use self::args::{AnswerArgs, Sandbox};
pub(super) use self::args::{
    BuildArgs, MapArgs, PlanArgs, ResumeArgs, RunArgs, ShapeArgs, SpawnArgs, StartArgs,
};
use super::drive::Driver;
use super::interrupts::Interrupts;
use super::{Exit, check, events, find_run};
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::folder::WorkDir;
use crate::model::Schema;
use crate::pattern::{Selection, parse_fields};
use crate::run::{
    BuildSpec, JobFileSpec, JobSource, Kind, MapSpec, PlanSpec, RequestSpec, Resume, SpawnSpec, Spec,
};
use crate::text::read_text;

pub(super) async fn run(args: RunArgs) -> Result<Exit> {
    let RunArgs { request, paths, file, vars, tasks, single, role, branching, work } = args;
    let shows_faults = !work.events;
    launch(work, |settings| {
        let Some(path) = file else {
            let tasks = if single { Some(1) } else { tasks.map(usize::from) };
            return Ok(Kind::Request(RequestSpec {
                request: prompt(&request.unwrap_or_default())?,
                paths,
                tasks,
                role,
                branch: branching.into(),
            }));
        };
        let job = match shows_faults {
            true => JobSource::Read(check::read_job(&path, &vars, settings)?),
            false => JobSource::File { path, vars },
        };
        // With no request, the first word is a path too.
        Ok(Kind::Job(JobFileSpec {
            job,
            paths: request.into_iter().map(PathBuf::from).chain(paths).collect(),
        }))
    })
    .await
}

pub(super) async fn map(args: MapArgs) -> Result<Exit> {
    launch(args.work, |_| {
        Ok(Kind::Map(MapSpec {
            prompt: prompt(&args.prompt)?,
            inputs: args.inputs,
            read: args.read.into(),
            selection: args
                .limit
                .map(Selection::First)
                .or(args.sample.map(Selection::Sample))
                .unwrap_or_default(),
            schema: args.answer.schema()?,
            reduce: args.reduce.as_deref().map(prompt).transpose()?,
            group_by: args.group_by,
            filter: args.filter,
            dedupes: args.dedupe,
            rows: args.shape.options(),
            gold: args.gold.gold,
            tolerance: args.gold.tolerance,
            is_rated: args.confidence,
            escalate: args.escalate,
            agreement: args.agreement,
            role: args.role,
            batch_size: Some(args.batch_size.into()),
            output: args.output,
            csv_exact: args.csv_exact,
            branch: args.branching.into(),
        }))
    })
    .await
}

pub(super) async fn spawn(mut args: SpawnArgs) -> Result<Exit> {
    let grants = match (args.sandbox, args.allow_all_tools) {
        (_, true) => Some("write,shell,web"),
        (Some(Sandbox::WorkspaceWrite), _) => Some("write,shell"),
        (Some(Sandbox::ReadOnly), _) => Some("none"),
        (None, _) => None,
    };
    args.work.settings.models.agent = Some(args.agent_name);
    args.work.settings.allow.extend(grants.map(String::from));
    launch(args.work, |settings| {
        settings.folder = args.dir.map(WorkDir::new).unwrap_or_default();
        Ok(Kind::Spawn(SpawnSpec {
            prompt: if args.prompt == "-" { read_stdin()? } else { prompt(&args.prompt)? },
            schema: args.answer.schema()?,
            agent_args: args.agent_args,
            is_untracked: args.no_track,
            branch: args.branching.into(),
        }))
    })
    .await
}

pub(super) async fn plan(PlanArgs { request, output, revise, until, work }: PlanArgs) -> Result<Exit> {
    let (is_revision, output) = (revise.is_some(), revise.unwrap_or(output));
    launch(work, |_| Ok(Kind::Plan(PlanSpec { request: prompt(&request)?, output, until, is_revision })))
        .await
}

pub(super) async fn build(BuildArgs { plan, branching, review, work }: BuildArgs) -> Result<Exit> {
    launch(work, |_| Ok(Kind::Build(BuildSpec { plan, branch: review.with(branching) }))).await
}

pub(super) async fn resume(args: ResumeArgs) -> Result<Exit> {
    let ResumeArgs { run, output, csv_exact, until, checks, review, work } = args;
    let interrupts = work.begin();
    let mut resume = Resume::new(find_run(&run)?, work.settings.flags(), work.settings.config.as_deref())?;
    let driver = Driver::new(&resume.setup.settings, interrupts)?;
    resume.is_dry_run = resume.setup.settings.is_on("dry_run")?;
    (resume.output, resume.csv_exact, resume.until, resume.name) = (output, csv_exact, until, work.name);
    resume.branch = review.with(checks);
    driver.drive(driver.runner.resume(resume).await?).await
}

async fn launch(args: StartArgs, work: impl FnOnce(&mut Settings) -> Result<Kind>) -> Result<Exit> {
    let interrupts = args.begin();
    let mut settings = args.settings.settings()?;
    let (work, is_dry_run) = (work(&mut settings)?, settings.is_on("dry_run")?);
    let driver = Driver::new(&settings, interrupts)?;
    let spec = Spec { name: args.name, is_dry_run, ..Spec::new(work, settings) };
    driver.drive(driver.runner.launch(spec).await?).await
}

impl StartArgs {
    /// Comes before anything that can fail or take time.
    fn begin(&self) -> Interrupts {
        if self.events {
            events::open();
        }
        self.parent_pid.into_iter().for_each(Interrupts::stop_without_parent);
        Interrupts::listen()
    }
}

impl AnswerArgs {
    fn schema(&self) -> Result<Option<Schema>> {
        let Some(path) = &self.schema else {
            return self
                .fields
                .as_deref()
                .map(|fields| parse_fields(fields, &|name| Ok(name.into())))
                .transpose();
        };
        let json =
            serde_json::from_str::<serde_json::Value>(&read_text(path)?).map_err(|cause| cause.to_string());
        json.and_then(Schema::try_from).map(Some).map_err(|fault| {
            Error::usage(format!("{} is not a usable JSON Schema: {fault}", path.display()))
                .with_hint("mend it, or describe the answer with --fields")
        })
    }
}

/// A prompt as it was typed, or the file that `@FILE` names.
pub(super) fn prompt(argument: &str) -> Result<String> {
    let text = match argument.strip_prefix('@').map(PathBuf::from) {
        // `@alice said so` is a sentence.
        Some(path) if path.exists() || !argument.contains(char::is_whitespace) => read_text(&path)?,
        _ => argument.to_owned(),
    };
    Ok(text.trim().to_owned())
}

fn read_stdin() -> Result<String> {
    let mut text = String::new();
    std::io::stdin().read_to_string(&mut text).map_err(|cause| {
        Error::usage(format!("cannot read the prompt from stdin: {cause}")).with_hint("send UTF-8 text")
    })?;
    Ok(text)
}
