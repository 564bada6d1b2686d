//! Taking a stored run up again, with any new settings.

use std::collections::BTreeMap;
#[cfg(feature = "cli")]
use std::path::Path;
use std::path::PathBuf;

use super::deliver::has_no_rows;
use super::event::Opening;
use super::launch::check_name;
use super::session::Session;
use super::setup::Setup;
use super::{BranchSpec, Launched, Program, Runner, Steering, branch, fleet, steer};
use crate::blocking;
#[cfg(feature = "cli")]
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::folder::WorkDir;
use crate::graph::{PauseReason, RunStatus};
use crate::journal::{OwnedRun, Run, RunRecord};
use crate::pattern::planning::Phase;
use crate::pattern::{Pattern, Revision};
use crate::text::counted;
use crate::tool::Grants;

/// A run that this process now owns, and what is to change as it goes on.
pub(crate) struct Resume {
    run: OwnedRun,
    record: RunRecord,
    /// As it was stored, but with the settings that are now in force.
    pub setup: Setup,
    /// The settings that were given for this resume, by their keys.
    given: BTreeMap<String, String>,
    leaves_fleet: bool,
    pub output: Option<PathBuf>,
    pub csv_exact: bool,
    pub until: Option<Phase>,
    pub name: Option<String>,
    pub is_dry_run: bool,
    pub branch: BranchSpec,
    /// What the run is taken up for. Its other failures then stand.
    pub steering: Option<Steering>,
}

impl Resume {
    /// The run goes on with its own settings, except for those that are `given`.
    #[cfg(feature = "cli")]
    pub fn new(run: Run, given: BTreeMap<String, String>, config: Option<&Path>) -> Result<Self> {
        Self::of_owned(run.own()?, given, config)
    }

    #[cfg(feature = "cli")]
    fn of_owned(run: OwnedRun, given: BTreeMap<String, String>, config: Option<&Path>) -> Result<Self> {
        let mut resume = Self::as_stored(run)?;
        let Self { run, setup, .. } = &mut resume;
        if setup.program.as_ref().is_some_and(|program| program.needs_code) {
            return Err(Error::usage(format!(
                "run {} needs its program's own models, tools or functions",
                run.id
            ))
            .with_hint("have the program call `Gang::resume`"));
        }
        if given.contains_key("agent") {
            setup.agent_args.clear();
        }
        let earlier = std::mem::take(&mut setup.settings);
        let config = config.or(earlier.config.as_deref().filter(|path| path.exists()));
        let (fleet, folder) = (earlier.text("temporal")?, earlier.folder.clone());
        setup.settings = Settings::load(given.clone(), config)?.continuing(earlier);
        setup.settings.folder = folder;
        Ok(Self { leaves_fleet: setup.settings.text("temporal")? != fleet, given, ..resume })
    }

    /// A program's job goes on with the program's settings of today, and any other run with its own. Only the
    /// command raises a cap that it set. `paths` are for a job of format 1, which did not store its own.
    pub fn by_program(run: Run, program: &Program, paths: &[PathBuf]) -> Result<Self> {
        let mut resume = Self::as_stored(run.own()?)?;
        let Self { setup, record, .. } = &mut resume;
        if record.settings.is_null() {
            (setup.settings.folder, setup.paths) = (WorkDir::default(), paths.into());
        }
        let stored = std::mem::take(&mut setup.settings);
        setup.settings = match setup.program {
            Some(_) => program.settings.for_stored_job(stored)?,
            None => program.settings.for_commands_run(stored)?,
        };
        Ok(resume)
    }

    fn as_stored(run: OwnedRun) -> Result<Self> {
        let record = run.record()?;
        let (given, leaves_fleet, output, csv_exact, until, name, is_dry_run, branch, steering) =
            Default::default();
        let setup = Setup { assignees: steer::assignees(&run)?, ..Setup::of(&record)? };
        Ok(Self {
            run,
            record,
            setup,
            given,
            leaves_fleet,
            output,
            csv_exact,
            until,
            name,
            is_dry_run,
            branch,
            steering,
        })
    }
}

impl Runner {
    /// Checks that the run can go on. Its failed tasks are tried again, except for a program, which reassigns them.
    pub async fn resume(&self, resume: Resume) -> Result<Launched> {
        let runner = self.clone();
        blocking::run(move || runner.take_up(resume)).await
    }

    /// Takes a run up as it stands, with its failures, for the sake of its batches.
    #[cfg(feature = "cli")]
    pub async fn take_up_batches(&self, run: OwnedRun) -> Result<std::sync::Arc<super::ActiveRun>> {
        let runner = self.clone();
        blocking::run(move || {
            let Resume { run, record, mut setup, .. } = Resume::of_owned(run, BTreeMap::new(), None)?;
            let pattern = Pattern::from_stored(&record.pattern)?;
            check_folder(&mut setup, &pattern, &record.folder)?;
            let session = Session::new(&runner, setup, pattern)?;
            super::batches::check_settings(&run, &session.engine)?;
            run.write(|tx| tx.take_commands())?;
            session.ready(run, Opening::Resumed)
        })
        .await
    }

    fn take_up(&self, resume: Resume) -> Result<Launched> {
        let Resume { run, record, mut setup, given, name, .. } = resume;
        name.as_deref().map(check_name).transpose()?;
        let mut pattern = Pattern::from_stored(&record.pattern)?;
        if resume.output.is_some() && pattern.rows().is_none() {
            return Err(has_no_rows());
        }
        setup.destination = setup.destination.writing(resume.output.as_deref())?;
        setup.destination.is_exact |= resume.csv_exact;
        let has_stopped_there = record.pause.is_some_and(|pause| pause.reason == PauseReason::Until);
        setup.until = resume.until.or(setup.until.filter(|_| !has_stopped_there));
        check_folder(&mut setup, &pattern, &record.folder)?;
        let stored_branching = pattern.branching().cloned();
        let (branch, notes) = resume.branch.revise(&mut setup, &mut pattern)?;
        notes.iter().for_each(|note| self.observer.note(note));
        setup.assignees.extend(resume.steering.iter().filter_map(Steering::assignee).cloned());
        let revision = Revision {
            reviewer: branch.reviewer,
            routes: setup.branch.as_ref().map(|_| setup.settings.routes()).unwrap_or_default(),
            sets_timeout: given.contains_key("task_timeout"),
            sets_retries: given.contains_key("retries"),
            max_tasks: given.contains_key("max_tasks").then(|| setup.settings.max_tasks()).transpose()?,
            is_unsandboxed: setup.settings.grants()?.unsandboxed,
        };
        let notes = pattern.get_mut().map(|pattern| pattern.revise(&revision)).transpose()?;
        notes.iter().flatten().for_each(|note| self.observer.note(note));

        let mut session = Session::new(self, setup, pattern)?;
        let retries_failures = self.program.is_none() && resume.steering.is_none();
        if record.status != RunStatus::Succeeded {
            match session.check_files(&run) {
                // A program may only want to read what is done.
                Err(error) if self.program.is_some() => session.refusal = Some(error),
                checked => checked?,
            }
        }
        session.equip_early(&run, resume.is_dry_run)?;
        if resume.is_dry_run {
            return session.dry_run(&run, retries_failures);
        }
        session.check(&run, retries_failures)?;
        if resume.leaves_fleet
            && let out @ 1.. = run.read(|tx| tx.leases())?.len()
        {
            let tasks = counted(out as u64, "task");
            self.observer.warn(&format!("the fleet still has {tasks}, whose results are given up"));
            blocking::wait_for(fleet::recall(&run, &*self.observer));
        }
        if let Some((before, now)) = stored_branching.as_ref().zip(session.pattern.branching()) {
            branch::retire_outdated(&run, before, now)?;
        }
        run.write(|tx| {
            tx.set_pattern(&session.pattern.to_stored()?)?;
            name.iter().try_for_each(|name| tx.set_name(name))?;
            // A new budget replaces the MCP server's, and only that server gives its own again.
            if ["allowance", "budget", "token_budget"].iter().any(|key| given.contains_key(*key)) {
                tx.draw_on(session.setup.settings.allowance()?.filter(|_| given.contains_key("allowance")))?;
            }
            // A command that no owner was left to hear is not meant for this one.
            tx.take_commands()?;
            resume.steering.iter().try_for_each(|steering| steering.apply(tx, &session.pattern, false))?;
            if retries_failures { tx.reopen_failed() } else { Ok(()) }
        })?;
        session.ready(run, Opening::Resumed).map(Launched::Ready)
    }
}

/// A run that has no use for its folder can go on without it.
pub(super) fn check_folder(setup: &mut Setup, pattern: &Pattern, folder: &str) -> Result<()> {
    if setup.settings.folder.path().is_ok() {
        return Ok(());
    }
    let Grants { write, shell, .. } = setup.settings.grants()?;
    if write || shell || pattern.needs().folder || !setup.paths.is_empty() {
        return Err(Error::usage(format!("the run's workers work in {folder}, which is gone"))
            .with_hint("put that folder back, or start the job again where it is now"));
    }
    setup.settings.folder = WorkDir::default();
    Ok(())
}
