//! `run`, `map` and `resume`: from arguments to a run that this process owns.
//!
//! Whatever can be checked is checked before the store is touched, and so before any call or download.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use sha2::{Digest, Sha256};

use super::args::{MapArgs, ResumeArgs, RunArgs, WorkArgs};
use super::deliver::Destination;
use super::interrupts::Interrupts;
use super::session::{Session, Setup};
use super::{Exit, check, journal, terminal};
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::journal::{Claim, NewRun, OwnedRun};
use crate::model::Schema;
use crate::pattern::job::{JobInput, JobSpec};
use crate::pattern::{
    Listing, MapInput, MapJob, Pattern, Role, Selection, Splitting, Supervise, parse_fields,
};
use crate::record::Inputs;
use crate::text::one_line;
use crate::tool::Grants;

const DEFAULT_MAX_TASKS: usize = 100;
const TITLE_BYTES: usize = 200;

pub(super) async fn run(args: RunArgs) -> Result<Exit> {
    let interrupts = Interrupts::listen();
    let settings = settings(&args.work)?;
    if let Some(file) = &args.file {
        let job = check::read_job(file, &args.vars, &settings)?;
        // With no request, the first word is a path too.
        let paths = args.request.iter().map(PathBuf::from).chain(args.paths).collect();
        return run_job(job, paths, settings, interrupts).await;
    }
    let splitting = match (args.single, args.tasks) {
        (true, _) | (_, Some(1)) => {
            let suited = Role::suited_to(settings.grants()?).unwrap_or(Role::GENERAL);
            Splitting::Never(args.role.unwrap_or_else(|| suited.into()))
        }
        (_, Some(count)) => Splitting::Exactly(count.into()),
        (_, None) => Splitting::AtMost(settings.count("max_tasks")?.unwrap_or(DEFAULT_MAX_TASKS)),
    };
    let supervise =
        Arc::new(Supervise { request: prompt(&args.request.unwrap_or_default(), "request")?, splitting });
    let listing = Listing::of(&args.paths);
    let setup = Setup { settings, destination: Destination::default(), paths: args.paths };
    let session = Session::new(setup, Pattern::Supervise(Arc::clone(&supervise)), interrupts)?;
    // Files that workers may change cannot say whether this is the same command.
    let input = (!session.kit.grants.write).then_some(&listing);
    start(session, &supervise.request, &input, |run| supervise.import(run, &listing).map(|()| Vec::new()))
        .await
}

async fn run_job(
    mut job: JobSpec,
    mut paths: Vec<PathBuf>,
    settings: Settings,
    interrupts: Interrupts,
) -> Result<Exit> {
    paths.extend(job.paths.iter().cloned());
    if let Some(role) = Role::suited_to(settings.grants()?).or((!paths.is_empty()).then_some(Role::GENERAL)) {
        job.default_to(role);
    }
    if paths.is_empty() && job.roles().next().is_some() {
        paths.push(".".into());
    }
    let input = JobInput::open(job)?;
    // As for a request, files that workers may change are known by their names alone.
    let digests = (!settings.grants()?.write).then(|| input.digests()).transpose()?;
    let setup = Setup { settings, destination: Destination::default(), paths };
    let session = Session::new(setup, Pattern::Job(Arc::clone(&input.job)), interrupts)?;
    start(session, &input.job.title, &digests, |run| input.import(run)).await
}

pub(super) async fn map(args: MapArgs) -> Result<Exit> {
    let interrupts = Interrupts::listen();
    let settings = settings(&args.work)?;
    let question = prompt(&args.prompt, "prompt")?;
    let reduce = args.reduce.as_deref().map(|reduce| prompt(reduce, "--reduce prompt")).transpose()?;
    let schema =
        args.fields.as_deref().map(parse_fields).or(args.schema.as_deref().map(read_schema)).transpose()?;
    let selection =
        args.limit.map(Selection::First).or(args.sample.map(Selection::Sample)).unwrap_or(Selection::All);
    let inputs = Inputs::open(&args.inputs, args.read.into())?;
    if let Some(output) = args.output.as_ref().filter(|output| inputs.contains(output)) {
        return Err(Destination::is_an_input(output));
    }
    let destination = Destination::reading(&inputs).writing(args.output.as_deref())?;
    let batch_size = args.batch_size.into();
    let grants = settings.grants()?;
    let role = args.role.or(Role::suited_to(grants).filter(|_| batch_size == 1).map(str::to_owned));
    let paths: Vec<_> = inputs.paths().filter(|_| role.is_some()).map(PathBuf::from).collect();
    // As for `run`, files that workers may change are known by their names alone.
    let digest = (!grants.write || paths.is_empty()).then(|| inputs.digest()).transpose()?;
    let input = MapInput::check(
        MapJob { prompt: question.clone(), schema, reduce, role, selection, batch_size },
        inputs,
    )?;
    destination.check_room(input.map.layout.records.min(args.limit.or(args.sample).unwrap_or(u64::MAX)))?;
    let session = Session::new(
        Setup { settings, destination, paths },
        Pattern::Map(Arc::clone(&input.map)),
        interrupts,
    )?;
    start(session, &question, &(digest, selection, batch_size), |run| {
        input.import(run).map(|()| input.notes())
    })
    .await
}

pub(super) async fn resume(args: ResumeArgs) -> Result<Exit> {
    let interrupts = Interrupts::listen();
    let run = journal()?.find(&args.run)?.own()?;
    let record = run.record()?;
    let pattern = Pattern::from_stored(&record.pattern)?;
    let earlier: Setup = serde_json::from_value(record.settings)?;
    if args.output.is_some() && !matches!(pattern, Pattern::Map(_)) {
        return Err(Destination::has_no_rows());
    }
    let destination = earlier.destination.writing(args.output.as_deref())?;
    let config = args.work.config.clone().or(earlier.settings.config.clone().filter(|path| path.exists()));
    let settings = Settings::load(args.work.flags(), config.as_deref())?;
    // The run's paths start from there.
    let is_in_folder = std::env::set_current_dir(&record.folder).is_ok();
    let settings = settings.continuing(earlier.settings);
    let Grants { write, shell, .. } = settings.grants()?;
    if !is_in_folder && (write || shell || !earlier.paths.is_empty() || matches!(pattern, Pattern::Job(_))) {
        return Err(Error::usage(format!("the run's workers work in {}, which is gone", record.folder))
            .with_hint("put that folder back, or start the job again where it is now"));
    }
    let mut session =
        Session::new(Setup { settings, destination, paths: earlier.paths }, pattern, interrupts)?;
    session.equip(&run).await?;
    if session.is_dry_run {
        return session.rehearse(&run, true);
    }
    session.check(&run, true)?;
    // A command that no owner was left to hear is not meant for this one.
    run.write(|tx| tx.take_commands().and_then(|_| tx.reopen_failed()))?;
    session.work(run, "resuming run").await
}

/// Continues the unfinished run of the same command, or else makes one with `import`.
async fn start(
    mut session: Session,
    title: &str,
    input: &impl Serialize,
    import: impl FnOnce(&OwnedRun) -> Result<Vec<String>>,
) -> Result<Exit> {
    let folder = std::env::current_dir().unwrap_or_default().to_string_lossy().into_owned();
    let pattern = session.pattern.to_stored()?;
    let models = [&session.engine.crew.worker, &session.engine.crew.supervisor].map(|member| {
        let profile = member.model.profile();
        (&profile.name, &profile.endpoint)
    });
    let Grants { write, shell, web, .. } = session.kit.grants;
    let fingerprint = Sha256::digest(serde_json::to_vec(&(
        &folder,
        &pattern,
        models,
        session.engine.crew.reuses_answers,
        (&session.setup.paths, [write, shell, web], &session.kit.pool),
        input,
    ))?);
    let new = NewRun {
        title: &one_line(title, TITLE_BYTES),
        folder: &folder,
        fingerprint: (!session.is_dry_run).then_some(&fingerprint),
        pattern,
        settings: serde_json::to_value(&session.setup)?,
    };
    let run = match journal()?.claim(&new)? {
        Claim::New(run) => run,
        Claim::Continued(run) => {
            session.equip(&run).await?;
            session.check(&run, false)?;
            return session.work(run, "continuing unfinished run").await;
        }
    };

    let equipped = session.equip(&run).await;
    let imported = equipped.and_then(|()| import(&run)).and_then(|notes| {
        // Even under --quiet: a guess about the input that nobody hears of is a silent misread.
        notes.iter().for_each(|note| terminal::say(&terminal::note(note)));
        if session.is_dry_run {
            session.rehearse(&run, false).map(Some)
        } else {
            session.check(&run, false).map(|()| None)
        }
    });
    if let Some(exit) = imported.transpose() {
        run.delete()?;
        return exit;
    }
    run.write(|tx| tx.publish())?;
    session.work(run, "run").await
}

fn settings(args: &WorkArgs) -> Result<Settings> {
    let settings = Settings::load(args.flags(), args.config.as_deref())?;
    // The engine checks the other settings, but only a split reads this one.
    settings.count("max_tasks")?;
    Ok(settings)
}

/// A prompt as it was typed, or the file that `@FILE` names.
fn prompt(argument: &str, what: &str) -> Result<String> {
    let text = match argument.strip_prefix('@').map(PathBuf::from) {
        // `@alice said so` is a sentence.
        Some(path) if path.exists() || !argument.contains(char::is_whitespace) => read_text(&path)?,
        _ => argument.to_owned(),
    };
    if text.trim().is_empty() {
        return Err(Error::usage(format!("the {what} is empty")).with_hint("say what you want done"));
    }
    Ok(text.trim().to_owned())
}

fn read_schema(path: &Path) -> Result<Schema> {
    let json =
        serde_json::from_str::<serde_json::Value>(&read_text(path)?).map_err(|cause| cause.to_string());
    json.and_then(Schema::try_from).map_err(|fault| {
        Error::usage(format!("{} is not a usable JSON Schema: {fault}", path.display()))
            .with_hint("mend it, or describe the answer with --fields")
    })
}

fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).map_err(|cause| Error::unreadable(path, &cause))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(Error::usage(format!("{} is not UTF-8 text", path.display())).with_hint("save it as UTF-8")),
    }
}
