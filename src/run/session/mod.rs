//! One process's work on a run: the engine and the tools that it is set up with.

mod checks;
mod snapshot;
mod watched;
mod work;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

#[cfg(feature = "temporal")]
pub(crate) use self::checks::allow_connections;
pub(crate) use self::work::ActiveRun;
use super::event::Opening;
use super::fleet::FleetHandle;
use super::setup::Setup;
use super::steer::{self, Opener};
use super::{Observer, Runner};
use crate::blocking;
use crate::config::{self, OpenTools, RegistryOptions, Settings, ToolConfig};
use crate::engine::{Answering, Engine};
use crate::error::{Error, Result};
use crate::graph::{RunStatus, trace};
use crate::journal::{Journal, OwnedRun, Parent, Run, RunTx};
use crate::pattern::{Pattern, Role};
use crate::worker::ParentContext;

pub(crate) struct Session {
    runner: Runner,
    pub(super) setup: Setup,
    pub pattern: Pattern,
    pub engine: Engine,
    pub tool_config: ToolConfig,
    pub(super) parent: Parent,
    fleet: Option<FleetHandle>,
    /// Tools that were opened for the checks, and are kept for the work.
    open_tools: Mutex<Option<OpenTools>>,
    /// Why no more work may be done on the run, although it can be read.
    pub(super) refusal: Option<Error>,
}

impl Session {
    /// Checks every setting. Nothing is sent or downloaded yet.
    pub(super) fn new(runner: &Runner, mut setup: Setup, pattern: Pattern) -> Result<Self> {
        let mut engine = engine(runner, &setup, &pattern)?;
        let fleet = FleetHandle::for_run(&setup, &pattern, &mut engine, &*runner.observer)?;
        if engine.uses_batch_api {
            super::batches::refusal(&engine, &pattern).map_or(Ok(()), Err)?;
        }
        let mut tool_config = setup.settings.tool_config(&setup.paths)?;
        match (&runner.program, &mut setup.program) {
            (Some(program), Some(stored)) => program.add_to(
                stored,
                &mut tool_config,
                (&engine, pattern.needs().tools && !pattern.needs().is_one_task),
            )?,
            (_, Some(stored)) => {
                stored
                    .roles
                    .iter()
                    .try_for_each(|role| tool_config.add_role(Role::from_stored(role.clone())))?;
            }
            (_, None) => {}
        }
        tool_config.grants = pattern.grants(tool_config.grants);
        if pattern.branching().is_some() {
            tool_config.passed.extend(setup.settings.build().pass_env.clone());
        }
        let is_embedded = engine.registry.worker.name().split(':').next() == Some("local");
        tool_config.has_memory = !is_embedded || tool_config.pool.is_some();
        tool_config.has_user =
            !is_embedded && !setup.program.as_ref().is_some_and(|stored| stored.is_unattended);
        tool_config.is_for_fleet = fleet.is_some();
        tool_config.is_for_agents = engine.registry.members().all(|member| member.model().is_none());
        if setup.settings.has_callers_tools()?
            && (tool_config.is_for_agents || fleet.is_some() || !pattern.needs().tools)
        {
            return Err(Error::usage("these workers could not call your functions")
                .with_hint("tools are for a model on this machine that takes one record at a time, not an agent CLI or a fleet"));
        }
        pattern.needs().role.map(|name| Role::find(&tool_config.roles, name)).transpose()?;
        let models = engine.registry.members().filter(|member| member.model().is_some() && fleet.is_none());
        for note in setup.settings.keep_addresses(models.map(|member| member.name())) {
            runner.observer.note(&note);
        }
        // A program's environment was not made for it by a ganger above.
        let parent = if runner.program.is_some() { Parent::default() } else { config::parent() };
        let (runner, open_tools, refusal) = (runner.clone(), Mutex::default(), None);
        let session =
            Self { runner, setup, pattern, engine, tool_config, parent, fleet, open_tools, refusal };
        session.check_processes().map(|()| session)
    }

    /// For a spec that continues an earlier run, whose caps hold unless this one sets others.
    pub(super) fn with_caps_of(self, earlier: Settings) -> Result<Self> {
        let settings = match &self.runner.program {
            Some(program) => {
                Some(self.setup.settings.clone().under_commands_caps(earlier, &program.settings)?)
            }
            None => self.setup.settings.with_caps_of(earlier),
        };
        let Some(settings) = settings else { return Ok(self) };
        Self::new(&self.runner, Setup { settings, ..self.setup }, self.pattern)
    }

    pub(super) fn with_assignees_of(self, run: &Run) -> Result<Self> {
        match steer::assignees(run)? {
            assignees if assignees.is_empty() => Ok(self),
            assignees => Self::new(&self.runner, Setup { assignees, ..self.setup }, self.pattern),
        }
    }

    /// For a new run in place of one that was left unfinished. Its input may differ, but the user's caps stand.
    pub(super) fn in_place_of(self, earlier: &Run) -> Result<Self> {
        let record = earlier.record()?;
        if matches!(record.status, RunStatus::Succeeded | RunStatus::Running) {
            return Ok(self);
        }
        let (settings, id) = (Setup::of(&record)?.settings, &earlier.id);
        let caps = |session: &Self| (session.engine.limits.budget.cost, session.engine.limits.budget.tokens);
        let own_caps = caps(&self);
        // The price that a cap rests on is that of its model.
        if settings.text("price")?.is_some()
            && self.setup.settings.text("price")?.is_none()
            && settings.text("model")? != self.setup.settings.text("model")?
        {
            if own_caps == (None, None) && self.setup.settings.with_caps_of(settings).is_some() {
                self.observer()
                    .warn(&format!("this is a new run on another model, without the cap of run {id}"));
            }
            return Ok(self);
        }
        let session = self.with_caps_of(settings)?;
        if caps(&session) != own_caps {
            session.observer().note(&format!(
                "this is a new run, with the same cap as run {id}; `--budget none` or `--token-budget none` lifts it"
            ));
        }
        Ok(session)
    }

    /// Whether the same spec takes up a run that has finished in this way. Commands and changes to files are wanted
    /// for their effects, so they are done again, unless the run is partial and its answers would be paid for twice.
    /// Work on a branch is never done again, since nothing may be merged twice.
    pub(super) fn is_worth_continuing(&self, run: &Run, status: RunStatus) -> Result<bool> {
        let has_effects = self.tool_config.grants.write || self.tool_config.grants.shell;
        Ok(match (self.pattern.needs().commands, status) {
            _ if self.pattern.branching().is_some() => true,
            (has_commands, RunStatus::Succeeded) => !has_commands && !has_effects,
            (has_commands, _) => !has_commands || self.has_answers_to_lose(run)?,
        })
    }

    fn has_answers_to_lose(&self, run: &Run) -> Result<bool> {
        run.read(|tx| tx.has_answers_to_lose(self.engine.registry.reuses_answers))
    }

    pub(super) fn ready(self, run: OwnedRun, opening: Opening) -> Result<Arc<ActiveRun>> {
        let active = ActiveRun { session: self, run: Arc::new(run), opening };
        active.rest_if_in_steps()?;
        Ok(Arc::new(active))
    }

    /// What the run's processes are told of where they stand.
    pub(super) fn parent_context(&self, run: &Run, tx: &RunTx<'_>) -> Result<ParentContext> {
        let (above, traceparent) = (tx.caps_above()?, tx.traceparent()?);
        Ok(ParentContext {
            depth: self.parent.depth.max(above.len() as u32),
            max_depth: above.iter().fold(self.engine.limits.max_depth, |most, (_, cap)| most.min(cap.depth)),
            store: run.is_shared().then(|| run.store_folder().into()),
            trace_id: trace::trace_id(&run.id, traceparent.as_deref()),
            is_sampled: trace::is_sampled(traceparent.as_deref()),
        })
    }

    /// Opens the tools before the run starts, so that a fault in them leaves no run behind. A program's job may
    /// wait long for its next step, and opens them for each step instead.
    pub(super) fn equip_early(&mut self, run: &OwnedRun, is_dry_run: bool) -> Result<()> {
        if is_dry_run || self.runner.program.is_none() {
            self.open_tools = Mutex::new(self.equip(run)?);
        }
        Ok(())
    }

    /// Opens the run's tools, if its workers have any.
    fn equip(&self, run: &OwnedRun) -> Result<Option<OpenTools>> {
        let needs = self.pattern.needs();
        if !needs.tools {
            return Ok(None);
        }
        self.record_streams(run, BTreeSet::new())?;
        let tools = blocking::wait_for(self.tool_config.open(run, &self.pattern))?;
        tools.notes.iter().for_each(|note| self.observer().note(note));
        if let Some(name) = needs.role
            && !Role::find(&run.read(Role::of)?, name)?.is_usable
        {
            self.observer().note(&format!(
                "the role {name} has none of its tools; name the paths, or give the --allow, that it needs"
            ));
        }
        Ok(Some(tools))
    }

    /// Commits need not be synced while nothing is paid for. A program's are, since its other jobs are at work on
    /// the same connection.
    pub(super) fn sync_commits(&self, journal: &Journal, is_on: bool) -> Result<()> {
        if self.runner.program.is_some() { Ok(()) } else { journal.sync_commits(is_on) }
    }

    pub fn settings(&self) -> &Settings {
        &self.setup.settings
    }

    pub(super) fn observer(&self) -> &dyn Observer {
        &*self.runner.observer
    }
}

fn engine(runner: &Runner, setup: &Setup, pattern: &Pattern) -> Result<Engine> {
    let (settings, mut needs) = (&setup.settings, pattern.needs());
    needs.model_overrides.extend(setup.assignees.clone());
    let mut engine = match &runner.program {
        Some(program) => program.engine_for(setup, needs)?,
        None => {
            let mut options = RegistryOptions::default();
            for name in setup.program.iter().flat_map(|stored| &stored.named_workers) {
                options.name_worker(name)?;
            }
            settings.engine(needs.is_light, &options.for_run(needs, &setup.agent_args, settings)?)?
        }
    };
    engine.emits_task_ended = settings.text("signals")?.is_some() || pattern.own_folder().is_some();
    engine.assignees = Some(Arc::new(Opener {
        settings: settings.clone(),
        in_use: engine.registry.members().cloned().collect(),
    }));
    engine.uses_batch_api = settings.is_on("batch_api")?;
    engine.answering = match (settings.is_on("yes")?, runner.observer.can_ask()) {
        (true, _) => Answering::Assumed,
        (false, true) => Answering::Now,
        (false, false) => Answering::Later,
    };
    Ok(engine)
}
