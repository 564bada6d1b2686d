//! From a spec to its run: a new one, or the unfinished run of the same spec.

use serde::Serialize;
use sha2::{Digest, Sha256};

use super::event::Opening;
use super::kinds::{Checked, Tracking};
use super::session::Session;
use super::setup::Setup;
use super::{Launched, Observer, Runner, Spec, batches};
use crate::blocking;
use crate::error::{Error, Result};
use crate::graph::RunStatus;
use crate::journal::{Claim, Journal, NewRun, OwnedRun, Run};
use crate::text::one_line;
use crate::tool::Grants;

const TITLE_BYTES: usize = 200;
const NAME_BYTES: usize = 100;
/// A store in memory forgets older runs, so that a server does not grow for ever.
const RUNS_IN_MEMORY: u32 = 1000;

impl Runner {
    /// Checks the spec and stores its run. Nothing is sent or downloaded yet.
    pub async fn launch(&self, spec: Spec) -> Result<Launched> {
        let runner = self.clone();
        blocking::run(move || runner.claim(spec)).await
    }

    fn claim(&self, Spec { work, settings, name, is_dry_run, is_unattended }: Spec) -> Result<Launched> {
        name.as_deref().map(check_name).transpose()?;
        settings.folder.path()?;
        let Checked { title, pattern, mut setup, import, identity, tracking } = work.check(settings, self)?;
        if self.program.is_some() {
            setup.program.get_or_insert_default().is_unattended = is_unattended;
        }
        let mut session = Session::new(self, setup, pattern)?;
        let journal = self.store_for(&session, tracking)?;
        if session.pattern.branching().is_some() && journal.is_in_memory() && !is_dry_run {
            return Err(Error::usage(
                "work on a branch is kept in the store until it is merged, but the store is in memory",
            )
            .with_hint("name a folder with `GangBuilder::store`"));
        }
        let folder = session.setup.settings.folder.path()?.to_string_lossy().into_owned();
        let (pattern, allowance) = (session.pattern.to_stored()?, session.setup.settings.allowance()?);
        // Each call to an MCP server means a run of its own. So does each of a program's, which may make the same
        // request twice at once, unless the work would then be merged twice.
        let is_separate =
            allowance.is_some() || self.program.is_some() && session.pattern.branching().is_none();
        let fingerprint = (identity.filter(|_| !is_dry_run && !is_separate))
            .map(|input| fingerprint(&session, &journal, &(&folder, &pattern, input)))
            .transpose()?;
        let settings = serde_json::to_value(&session.setup)?;
        let new =
            NewRun { title: &title, folder: &folder, fingerprint: fingerprint.as_deref(), pattern, settings };
        session.sync_commits(&journal, false)?;
        // Without its branch, nothing that an earlier run merged is there any more.
        if let (Some(branching), Some(fingerprint)) = (session.pattern.branching(), &fingerprint)
            && branching.branch.find_tip()?.is_none()
        {
            journal.release(fingerprint)?;
        }
        let mut replaced = None;
        let run = loop {
            // Under another name, the same work on the same branch would be merged twice.
            let own_name = name.as_deref().filter(|_| session.pattern.branching().is_none());
            let run = match journal.claim_as(&new, own_name)? {
                Claim::New(run) => break run,
                Claim::Continued(run) => run,
            };
            let record = run.record()?;
            // A run that has succeeded is still open only if its result is owed.
            let has_failures = record.status.is_finished() && record.status != RunStatus::Succeeded;
            if (!has_failures || session.is_worth_continuing(&run, record.status)?)
                && session.has_same_files(&run)?
            {
                session = session.with_caps_of(Setup::of(&record)?.settings)?.with_assignees_of(&run)?;
                run.write(|tx| name.iter().try_for_each(|name| tx.set_name(name)))?;
                return go_on(session, run, record.status);
            }
            run.write(|tx| tx.mark_delivered())?;
            replaced = Some(Run::clone(&run));
        };
        if fingerprint.is_some()
            && let Some(earlier) =
                replaced.map_or_else(|| journal.latest_like(&folder, &title), |run| Ok(Some(run)))?
        {
            session = session.in_place_of(&earlier)?;
        }

        let fill = || {
            session.equip_early(&run, is_dry_run)?;
            import(&run, is_dry_run)?.iter().for_each(|note| self.observer.note(note));
            if is_dry_run {
                return session.dry_run(&run, false).map(Some);
            }
            session.check(&run, false)?;
            batches::check_no_rival(&run, &session.engine)?;
            publish(&session, &run, name.as_deref()).map(|()| None)
        };
        let Some(unstarted) = fill().transpose() else {
            return session.ready(run, Opening::New).map(Launched::Ready);
        };
        run.delete()?;
        scrub(&journal, &*self.observer).and(unstarted)
    }

    /// The work matters more than its record, unless limits depend on that.
    fn store_for(&self, session: &Session, tracking: Tracking) -> Result<Journal> {
        let limits = session.engine.limits;
        let has_limits =
            session.parent.session.is_some() || limits.budget.is_set() || limits.max_tasks.is_some();
        match tracking {
            Tracking::Unwanted if !has_limits => return Journal::in_memory(),
            Tracking::Unwanted => {
                self.observer.note("this is tracked all the same, since its limits are kept in the store")
            }
            Tracking::Required | Tracking::Preferred => {}
        }
        let is_needed = has_limits || self.program.is_some() || session.setup.settings.is_on("detach")?;
        let journal = self.journal().and_then(|journal| match tracking {
            Tracking::Required => Ok(journal),
            _ => journal.check_writable().map(|()| journal),
        });
        match journal {
            Err(error) if tracking != Tracking::Required && !is_needed => {
                self.observer.warn(&format!("{error}; this goes on, but is not recorded"));
                Journal::in_memory()
            }
            Ok(journal) if journal.is_in_memory() => journal.keep_newest(RUNS_IN_MEMORY - 1).map(|_| journal),
            journal => journal,
        }
    }
}

pub(super) fn title(text: &str) -> String {
    one_line(text, TITLE_BYTES)
}

pub(super) fn check_name(name: &str) -> Result<()> {
    let is_plain = !name.contains(char::is_control) && name.trim() == name && !name.starts_with('-');
    if is_plain && (1..=NAME_BYTES).contains(&name.len()) && name != "last" {
        return Ok(());
    }
    Err(Error::usage(format!("a run cannot be called {name:?}")).with_hint(format!(
        "give --name up to {NAME_BYTES} bytes on one line, with no dash at the start; `last` is taken"
    )))
}

/// Clears the store's files of the runs that have been deleted.
pub(super) fn scrub(journal: &Journal, observer: &dyn Observer) -> Result<()> {
    if !journal.scrub()? {
        observer.note("another process is reading the store, so deleted text stays in its write-ahead log until that one ends");
    }
    Ok(())
}

fn go_on(mut session: Session, run: OwnedRun, status: RunStatus) -> Result<Launched> {
    session.equip_early(&run, false)?;
    let retries_failures =
        session.pattern.branching().is_some() || matches!(status, RunStatus::Partial | RunStatus::Failed);
    session.check(&run, retries_failures)?;
    if status.is_finished() && session.pattern.needs().commands {
        let id = &run.id;
        session.observer().note(&format!(
            "finished commands are not run again; after `ganger cancel {id}`, the job starts anew"
        ));
    }
    if retries_failures {
        run.write(|tx| tx.reopen_failed())?;
    }
    let opening = if status == RunStatus::Succeeded { Opening::Finished } else { Opening::Continued };
    session.ready(run, opening).map(Launched::Ready)
}

/// Checks the limits of the runs above in the transaction that makes this one count against them.
fn publish(session: &Session, run: &OwnedRun, name: Option<&str>) -> Result<()> {
    run.write(|tx| {
        tx.adopt(&session.parent)?;
        tx.draw_on(session.setup.settings.allowance()?)?;
        let context = session.parent_context(run, tx)?;
        if context.depth >= context.max_depth {
            let message = format!("this ganger is nested {} deep, which is the --max-depth", context.depth);
            return Err(Error::usage(message).with_hint("do this work yourself, without delegating it"));
        }
        if let Some(excess) = tx.excess_of_tasks()? {
            return Err(Error::usage(excess).with_hint("do this work yourself, without delegating it"));
        }
        name.map(|name| tx.set_name(name)).transpose()?;
        session.tool_config.pool.iter().try_for_each(|pool| tx.set_pool(pool))?;
        tx.publish()
    })
}

/// What makes two specs the same. It is stored, so a part may be added only for specs that did not exist before.
fn fingerprint(session: &Session, journal: &Journal, spec: &impl Serialize) -> Result<Vec<u8>> {
    let registry = &session.engine.registry;
    let models =
        [&registry.worker, &registry.supervisor].map(|member| (member.name(), &member.profile().endpoint));
    let Grants { write, shell, web, .. } = session.tool_config.grants;
    // Two workers that type the same command each mean their own.
    let parent = journal.task_of(&session.parent)?.map(|task| (&session.parent.session, task));
    let tools = (&session.setup.paths, [write, shell, web], &session.tool_config.pool);
    let mut parts = serde_json::to_vec(&(spec, models, registry.reuses_answers, tools, parent))?;
    for template in registry.prompts.overridden() {
        serde_json::to_writer(&mut parts, &template)?;
    }
    Ok(Sha256::digest(parts).to_vec())
}
