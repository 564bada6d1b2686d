//! Deleting runs from the store.

use super::launch::scrub;
use super::{Observer, batches, find, fleet};
use crate::error::{Error, Result};
use crate::folder::WorkDir;
use crate::git::{Repository, Worktree};
use crate::graph::RunStatus;
use crate::journal::{Journal, Run};
use crate::pattern::Pattern;
use crate::text::counted;
use crate::worker::Branching;

/// Deletes the runs with these names, and those nested in them. A wrong name or a running run deletes nothing.
pub(crate) async fn remove(
    journal: &Journal,
    names: &[String],
    is_forced: bool,
    observer: &dyn Observer,
) -> Result<()> {
    let mut runs = Vec::new();
    for name in names {
        let run = find(journal, name)?;
        if let Some(top) = run.read(|tx| tx.lineage())?.split('/').next().filter(|top| *top != run.id)
            && journal
                .find(top)
                .and_then(|top| top.record())
                .is_ok_and(|top| top.status == RunStatus::Running)
        {
            return Err(Error::usage(format!("run {} counts against the limits of run {top}", run.id))
                .with_hint("remove it once that has ended"));
        }
        runs.extend(run.nested()?.into_iter().chain([run]));
    }
    runs.sort_by(|a, b| a.id.cmp(&b.id));
    runs.dedup_by(|a, b| a.id == b.id);
    let ids = Vec::from_iter(runs.iter().map(|run| run.id.as_str()));
    for run in &runs {
        match batches::check_none_out(run) {
            Err(error) if is_forced => observer.warn(&error.to_string()),
            checked => checked?,
        }
        let lost @ 1.. = run.read(|tx| tx.corrections_lost_with(&ids))? else { continue };
        let held = format!("run {} holds the only copy of {}", run.id, counted(lost, "correction"));
        if !is_forced {
            let hint =
                format!("keep them with `ganger result {} -o FILE.xlsx`, and then pass --force", run.id);
            return Err(Error::usage(held).with_hint(hint));
        }
        observer.warn(&held);
    }
    for run in runs.into_iter().map(Run::own).collect::<Result<Vec<_>>>()? {
        let removed = format!("removed run {}", run.id);
        fleet::recall(&run, observer).await;
        remove_worktrees(&run, observer)?;
        run.delete()?;
        observer.info(&removed);
    }
    scrub(journal, observer)
}

/// The ids of the runs that have succeeded in this repository, and whose commits are all in its current branch.
pub(crate) fn merged_runs(journal: &Journal) -> Result<Vec<String>> {
    let (repository, mut merged) = (Repository::around(&WorkDir::default().path()?)?, Vec::new());
    for run in journal.succeeded_on_branches()? {
        let pattern = Pattern::from_stored(&run.record()?.pattern)?;
        let is_here = pattern
            .branching()
            .is_some_and(|it| it.branch.repository.git_folder() == repository.git_folder());
        // What it began from counts too, since a build keeps the subtasks of earlier ones.
        let (start, changes) = run.read(|tx| Ok((Branching::start(tx)?, Branching::changes(tx)?)))?;
        let mut commits = changes.into_values().filter_map(|changes| changes.commit).chain([start]);
        if is_here && commits.all(|commit| repository.is_ancestor(&commit, "HEAD").unwrap_or(false)) {
            merged.push(run.id.clone());
        }
    }
    Ok(merged)
}

/// Whatever they hold that was never merged stays on a branch.
fn remove_worktrees(run: &Run, observer: &dyn Observer) -> Result<()> {
    let home = run.real_worktrees();
    if !home.exists() {
        return Ok(());
    }
    let pattern = Pattern::from_stored(&run.record()?.pattern)?;
    let Some(Branching { branch, .. }) = pattern.branching() else { return Ok(()) };
    for worktree in Worktree::all(branch, &run.read(Branching::start)?, &home, &run.id) {
        let places = worktree.retire().map_err(|error| {
            let place = worktree.folder.display();
            error
                .at(format_args!("cannot save the work in {place}"))
                .with_hint("take what you need from that folder, and delete it")
        })?;
        places.iter().for_each(|place| observer.note(place));
    }
    if std::fs::remove_dir(&home).is_err() && home.exists() {
        observer.note(&format!("workers' files that git ignores stay in {}", home.display()));
    }
    Ok(())
}
