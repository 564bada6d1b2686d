//! Sending a run's tasks to a fleet: what is said first, and what is cleared up after.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::config::Settings;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::fleet::Fleet;
use crate::journal::{Lease, Run};
use crate::pattern::Pattern;
use crate::run::Observer;
use crate::run::setup::Setup;

pub(crate) struct FleetHandle(Arc<Fleet>);

impl FleetHandle {
    /// Makes the fleet the engine's executor, if the settings name one.
    pub fn for_run(
        setup: &Setup,
        pattern: &Pattern,
        engine: &mut Engine,
        observer: &dyn Observer,
    ) -> Result<Option<Self>> {
        let Some(settings) = setup.settings.fleet()? else { return Ok(None) };
        if !setup.agent_args.is_empty() {
            return Err(Error::usage("a worker passes an agent CLI no arguments but its own")
                .with_hint("set them as `args` under [agents.NAME] in the workers' config"));
        }
        if matches!(pattern, Pattern::Build(build) if build.reviewer.is_some()) {
            return Err(Error::usage(
                "a reviewer reads the builder's worktree, which a fleet's workers do not share",
            )
            .with_hint("build on this machine, or leave the reviewer out"));
        }
        let fleet = Arc::new(Fleet::new(&settings, &setup.paths)?);
        let files = match pattern.branching() {
            Some(branching) => fleet.check(branching).map(|()| None)?,
            None => local_files(setup, pattern, engine)?,
        };
        for warning in files.into_iter().chain(doubts(&setup.settings, engine)?) {
            observer.warn(&warning);
        }
        engine.executor = fleet.clone();
        Ok(Some(Self(fleet)))
    }

    /// For a run that has no attempt out.
    pub async fn tidy(&self, run: &Run, pattern: &Pattern, observer: &dyn Observer) {
        let repository = pattern.branching().map(|branching| &branching.branch.repository);
        if let Err(error) = self.0.tidy(&run.id, repository).await {
            observer.warn(&format!("the run's files in transit are left: {error}"));
        }
    }
}

/// Where the server is, once it has answered. Nothing if the settings name none.
pub(crate) async fn check_fleet(settings: &Settings) -> Result<Option<String>> {
    let Some(settings) = settings.fleet()? else { return Ok(None) };
    Fleet::new(&settings, &[])?.reach().await?;
    Ok(Some(format!("Temporal answers at {}", settings.address)))
}

/// For a run that leaves its fleet while no owner is at work: ends its processes there, and clears up.
pub(crate) async fn recall(run: &Run, observer: &dyn Observer) {
    if let Err(error) = try_recall(run, observer).await {
        observer.warn(&format!(
            "the fleet was not told, so its workers finish the steps that they are in: {error}"
        ));
    }
}

async fn try_recall(run: &Run, observer: &dyn Observer) -> Result<()> {
    let leases = run.read(|tx| tx.leases())?;
    let record = run.record()?;
    let Some(settings) = Setup::of(&record)?.settings.fleet()? else { return Ok(()) };
    let fleet = FleetHandle(Arc::new(Fleet::new(&settings, &[])?));
    fleet.0.recall(leases.iter().map(Lease::cursor)).await?;
    fleet.tidy(run, &Pattern::from_stored(&record.pattern)?, observer).await;
    Ok(())
}

fn doubts(settings: &Settings, engine: &Engine) -> Result<BTreeSet<String>> {
    let slips = engine.registry.members().filter_map(|member| {
        let meant = settings.likely_meant(member.name())?;
        Some(format!(
            "{} is not known here, though a worker may have it; did you mean `{meant}`?",
            member.name()
        ))
    });
    let address =
        settings.text("base_url")?.map(|_| "--base-url is not used: each worker has its own".into());
    Ok(slips.chain(address).collect())
}

/// What the run needs of this machine that its workers will not have.
fn local_files(setup: &Setup, pattern: &Pattern, engine: &Engine) -> Result<Option<String>> {
    if !setup.paths.is_empty() {
        let paths = Vec::from_iter(setup.paths.iter().map(|path| path.display().to_string())).join(" ");
        let files = if paths == "." { "copy of this folder" } else { &paths };
        return Ok(Some(format!(
            "workers are sent only the text that their tasks start with: to read on, each needs its own {files}, and to be started as `ganger worker ... {paths}`"
        )));
    }
    let grants = setup.settings.grants()?;
    let has_commands = pattern.needs().commands;
    let has_agents = engine.registry.members().any(|member| member.delegate().is_some());
    Ok((has_commands || has_agents || grants.write || grants.shell).then(|| {
        "tasks work in each worker's own folder: they do not see this one's files, and what they write stays there".into()
    }))
}
