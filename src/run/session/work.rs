//! Doing a run's work: prepare the models, run the engine, deliver the result.

use std::collections::HashSet;
use std::sync::{Arc, PoisonError};

use tokio_util::sync::CancellationToken;

use super::Session;
use crate::blocking;
use crate::config::OpenTools;
use crate::engine::{self, command_arrives};
use crate::error::Result;
use crate::graph::{Ending, Progress, RunStatus};
use crate::journal::{Command, OwnedRun, Run};
use crate::pattern::{Role, Stage};
use crate::run::deliver::{self, RowStream};
use crate::run::event::{Opening, Standing, Started};
use crate::run::signals::Signaller;
use crate::run::{Event, Summary};
use crate::worker::WorkerEnv;

/// A run that this process owns, with all that it needs to work on it.
pub(crate) struct ActiveRun {
    pub session: Session,
    pub run: Arc<OwnedRun>,
    pub(super) opening: Opening,
}

/// What the engine is run with.
pub(in crate::run) struct Begun {
    env: WorkerEnv,
    pub tools: Option<OpenTools>,
    signaller: Option<Signaller>,
    has_work: bool,
}

impl ActiveRun {
    /// Works until the run ends, pauses, reaches the end of `stage`, or `stop` is cancelled.
    pub async fn work(self: &Arc<Self>, stage: Stage, stop: &CancellationToken) -> Result<Summary> {
        let outcome = self.see_through(stage, stop).await;
        if outcome.is_err() {
            // The first error is the one to report.
            _ = self.blocking(Self::rest_if_in_steps).await;
        }
        outcome
    }

    async fn see_through(self: &Arc<Self>, stage: Stage, stop: &CancellationToken) -> Result<Summary> {
        let Self { session, run, .. } = &**self;
        let Begun { env, tools, signaller, has_work } = self.blocking(Self::begin).await?;
        let observer = &session.runner.observer;
        let rows = deliver::are_rows_wanted(&session.setup, &session.pattern, &**observer).then(|| {
            // A run with a file or an answer to deliver does not depend on the reader of its rows.
            let stop = deliver::are_rows_the_output(&session.setup, &session.pattern).then(|| stop.clone());
            RowStream::start(Run::clone(run), Arc::clone(observer), stop.unwrap_or_default())
        });
        session.sync_commits(&run.journal, true)?;
        let ending = async {
            if has_work {
                self.prepare_models(stop).await?;
            }
            let mut relay = Relay { active: self, signaller, asked: HashSet::new() };
            let expander = session.pattern.up_to(stage);
            session.engine.run(Arc::clone(run), expander, env, stop, &mut |event| relay.pass_on(event)).await
        };
        let ending = ending.await;
        session.sync_commits(&run.journal, false)?;
        if let Some(tools) = tools {
            tools.servers.stop().await;
        }
        let ending = ending?;
        if matches!(ending, Ending::Cancelled) {
            // Whoever cancelled it is waiting, so the front end must not wait for a stalled reader.
            stop.cancel();
        }
        self.blocking(move |active| active.deliver(&ending, rows)).await
    }

    pub(in crate::run) async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        body: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let active = Arc::clone(self);
        blocking::run(move || body(&active)).await
    }

    /// A program holds its job between steps, when it must not look as if it were running.
    pub(super) fn rest_if_in_steps(&self) -> Result<()> {
        if self.session.runner.program.is_none()
            || self.run.read(|tx| tx.record())?.status != RunStatus::Running
        {
            return Ok(());
        }
        self.run.write(|tx| tx.begin().and_then(|()| tx.end(&Ending::Interrupted)))
    }

    /// Marks the run as running, and says so.
    pub(in crate::run) fn begin(&self) -> Result<Begun> {
        let Self { session, run, .. } = self;
        let Session { setup, pattern, tool_config, .. } = session;
        session.refusal.clone().map_or(Ok(()), Err)?;
        let kept = session.open_tools.lock().unwrap_or_else(PoisonError::into_inner).take();
        let tools = if kept.is_some() { kept } else { session.equip(run)? };
        pattern.begin(run, &tool_config.folder, setup.until)?;
        let (record, parent_context) = run.write(|tx| {
            tx.set_settings(setup)?;
            tx.begin()?;
            Ok((tx.record()?, session.parent_context(run, tx)?))
        })?;
        let mut signaller = Signaller::for_run(&setup.settings, run)?;
        signaller.iter_mut().try_for_each(|signaller| signaller.catch_up(run, session.observer()))?;
        session.record_files(run, true)?;
        self.announce(record.name.as_deref(), record.progress);

        let folder = tool_config.folder.path()?;
        let env = WorkerEnv {
            tools: tools.as_ref().map(|tools| tools.toolbox.clone()).unwrap_or_default(),
            prompts: session.engine.registry.prompts.clone(),
            paths: setup
                .paths
                .iter()
                .filter_map(|path| std::path::absolute(folder.join(path)).ok())
                .collect(),
            folder,
            grants: tool_config.grants,
            passed: tool_config.passed.clone(),
            parent_context,
            scratch: run.scratch(),
            worktrees: run.worktrees(),
            // A question needs a run that can be resumed.
            shares_tools_with_all: pattern.needs().is_one_task && run.is_shared(),
            ..WorkerEnv::default()
        };
        let has_work = record.progress.tasks.unsettled() > 0 && !pattern.needs().skips_all_models;
        Ok(Begun { env, tools, signaller, has_work })
    }

    fn announce(&self, name: Option<&str>, Progress { tasks, items, .. }: Progress) {
        let Session { engine, pattern, .. } = &self.session;
        let [model, supervisor] = [&engine.registry.worker, &engine.registry.supervisor]
            .map(|member| (!member.is_idle()).then(|| member.name()));
        self.session.observer().observe(Event::Started(Started {
            run: &self.run.id,
            name,
            opening: self.opening,
            records: items.total,
            tasks: tasks.total,
            tasks_done: tasks.settled(),
            workers: (!pattern.needs().is_one_task).then_some(engine.limits.workers),
            model,
            supervisor: supervisor.filter(|_| supervisor != model),
        }));
    }

    /// Downloads or loads whatever runs on this machine.
    async fn prepare_models(&self, stop: &CancellationToken) -> Result<()> {
        let report = |preparing| self.session.observer().observe(Event::Preparing(preparing));
        for member in self.session.engine.registry.members() {
            // A program outlives an outage or a spent quota, so each of its steps gives the provider another chance.
            member.gate.reopen();
            let Some(model) = member.model() else { continue };
            tokio::select! {
                biased;
                prepared = model.profile().prepare(&report) => prepared?,
                () = stop.cancelled() => break,
                // Whoever cancels it finishes the job once we have gone.
                () = command_arrives(&self.run, Some(Command::Cancel)) => stop.cancel(),
            }
        }
        Ok(())
    }

    fn deliver(&self, ending: &Ending, rows: Option<RowStream>) -> Result<Summary> {
        let Self { session, run, .. } = self;
        let (pattern, observer) = (&session.pattern, session.observer());
        let was_stopped = matches!(ending, Ending::Interrupted | Ending::Cancelled);
        pattern.sync_files(run)?;
        // An earlier file is not replaced by the incomplete rows of a run that was stopped.
        let lacks_only_merges =
            matches!(ending, Ending::Interrupted) && run.read(|tx| tx.progress())?.items.unsettled() == 0;
        let mut exported = Ok(());
        if !was_stopped || lacks_only_merges {
            exported = session.setup.destination.export(run, observer);
        }
        if let (Some(fleet), Ending::Finished { .. } | Ending::Cancelled) = (&session.fleet, ending) {
            blocking::wait_for(fleet.tidy(run, pattern, observer));
        }
        // It goes only if no worktree is left in it.
        _ = std::fs::remove_dir(run.worktrees());
        // This may wait for the reader, so it comes after all that does not need one.
        rows.map(|rows| rows.finish(was_stopped)).transpose()?;
        exported?;
        run.read(|tx| pattern.closing_note(tx))?.iter().for_each(|note| observer.info(note));

        let summary = Summary::of(run)?;
        observer.observe(Event::Ended { summary: &summary });
        // The same spec is to take the run up again if that would pay for less than a new run.
        let tasks = summary.record.progress.tasks;
        let has_work_left = tasks.failed > 0
            && tasks.succeeded > 0
            && pattern.own_folder().is_none()
            && session.is_worth_continuing(run, RunStatus::Partial)?;
        let is_owed = !observer.flush()? && session.is_worth_continuing(run, summary.record.status)?;
        let stays_open = is_owed || has_work_left || pattern.branching().is_some();
        match ending {
            Ending::Finished { .. } if !stays_open => run.write(|tx| tx.mark_delivered())?,
            _ => session.record_files(run, false)?,
        }
        Ok(summary)
    }
}

/// Acts on the engine's events, and turns them into the run's.
struct Relay<'a> {
    active: &'a ActiveRun,
    signaller: Option<Signaller>,
    /// The questions that the observer has been sent.
    asked: HashSet<String>,
}

impl Relay<'_> {
    fn pass_on(&mut self, event: engine::Event) {
        let ActiveRun { session, run, .. } = self.active;
        let observer = session.observer();
        match event {
            engine::Event::TaskEnded(task) => {
                self.signaller.iter_mut().for_each(|signaller| signaller.signal(&task, observer));
                if task.role == Role::SUPERVISOR {
                    // A file may be half edited. If it is still unreadable when the run ends, that is said then.
                    _ = session.pattern.sync_files(run);
                }
            }
            // If the store has failed, the engine's next transaction says so.
            engine::Event::QuestionsOpen => {
                _ = crate::run::event::send_questions(run, &mut self.asked, observer)
            }
            engine::Event::Notice(text) => observer.note(&text),
            engine::Event::Progress { progress, hold } => {
                observer.observe(Event::Progress(Standing { progress, hold }))
            }
            event => observer.observe(Event::Worker(event)),
        }
    }
}
