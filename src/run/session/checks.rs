//! What is checked before anything is downloaded or spent.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::Session;
use crate::agent::Agent;
use crate::engine::{Estimate, Member};
use crate::error::{Error, Result};
use crate::graph::Counts;
use crate::journal::OwnedRun;
use crate::model::table;
use crate::pattern::{Pattern, Survey};
use crate::run::signals::Signaller;
use crate::run::{DryRun, Launched, batches};
use crate::subprocess;
use crate::text::span;
use crate::tool::Grants;
use crate::worker::WritingTurn;

/// Files that the process needs open besides a connection for each worker.
const SPARE_FILES: u64 = 64;
const LONG_WAIT: Duration = Duration::from_secs(60 * 60);
/// The fact that the user agreed to a long wait.
const AGREED_TO_WAIT: &str = "agreed to wait";

impl Session {
    /// Whether this process can start the programs and hold the connections that the run needs.
    pub(super) fn check_processes(&self) -> Result<()> {
        let allowed = allow_connections(self.engine.limits.workers as u64);
        // A program's own model may need no connections.
        if self.runner.program.is_none() {
            allowed?;
        }
        if self.fleet.is_some() {
            return Ok(());
        }
        if self.pattern.needs().commands || self.pattern.has_checks() || self.agents().next().is_some() {
            subprocess::check_available()?;
        }
        self.agents().try_for_each(|agent| agent.locate().map(drop))
    }

    pub(in crate::run) fn check(&self, run: &OwnedRun, retries_failures: bool) -> Result<()> {
        Signaller::for_run(&self.setup.settings, run)?;
        batches::check_settings(run, &self.engine)?;
        if self.fleet.is_none() {
            self.check_sandbox()?;
            let notes =
                self.agents().filter_map(|agent| Some((agent.billing_note()?, agent.has_claude_key())));
            for (note, may_surprise) in BTreeSet::from_iter(notes) {
                if may_surprise { self.observer().note(&note) } else { self.observer().info(&note) }
            }
        }
        run.journal.network_warning().iter().for_each(|warning| self.observer().warn(warning));
        self.give_cautions(run)?;
        self.check_budget(run)?;
        self.check_wait(run, retries_failures)
    }

    /// What the run would do.
    pub(in crate::run) fn dry_run(&self, run: &OwnedRun, retries_failures: bool) -> Result<Launched> {
        self.give_cautions(run)?;
        for out in [batches::check_none_out(run), batches::check_no_rival(run, &self.engine)] {
            out.err().iter().for_each(|out| self.observer().note(&out.to_string()));
        }
        let (tasks, estimate) = self.estimate(run, retries_failures)?;
        let model = self.engine.registry.worker.name().to_owned();
        let survey = match &self.pattern {
            Pattern::Map(map) => run.read(|tx| map.survey(tx))?,
            _ => Survey::default(),
        };
        Ok(Launched::DryRun(Box::new(DryRun {
            pattern: self.pattern.clone(),
            model,
            tasks,
            estimate,
            survey,
        })))
    }

    fn give_cautions(&self, run: &OwnedRun) -> Result<()> {
        let cautions = run.read(|tx| self.pattern.cautions(tx, &self.engine.registry))?;
        cautions.iter().for_each(|caution| self.observer().warn(caution));
        Ok(())
    }

    fn check_sandbox(&self) -> Result<()> {
        let Grants { write, shell, unsandboxed, .. } = self.tool_config.grants;
        #[cfg(unix)]
        if self.pattern.has_checks() && !unsandboxed {
            crate::tool::shell::try_confining()?;
        }
        let agents = BTreeMap::from_iter(self.agents().map(|agent| (&agent.name, agent)));
        for (name, agent) in agents.iter().filter(|_| shell && !unsandboxed) {
            if let Some(programs) = agent.lacks_for_sandbox() {
                let programs = programs.join(", ");
                self.observer().warn(&format!(
                    "{name} runs commands without its sandbox, which needs user namespaces and these programs: {programs}"
                ));
            }
        }
        let may_write = |agent: &&Agent| write || shell || unsandboxed || !agent.is_confined();
        if agents.values().any(may_write) && self.pattern.branching().is_none() {
            let has_siblings = self.engine.limits.workers > 1 && !self.pattern.needs().is_one_task;
            if has_siblings || WritingTurn::try_take(&[self.tool_config.folder.join(".")]).is_none() {
                self.observer()
                    .note("agents that may write take turns in this folder; with --branch, each has its own");
            }
        }
        Ok(())
    }

    fn check_budget(&self, run: &OwnedRun) -> Result<()> {
        let budget = self.engine.limits.budget;
        if let Some(agent) = self.agents().find(|agent| budget.is_set() && !agent.reports_usage()) {
            let name = &agent.name;
            self.observer()
                .warn(&format!("{name} may report no usage; the budget holds only for what is reported"));
        }
        let is_listed = |member: &Arc<Member>| member.price.as_ref().is_some_and(|price| price.is_listed);
        if budget.cost.is_some() && self.engine.registry.members().any(is_listed) {
            self.observer().info(&format!(
                "the budget rests on prices as of {}; --price gives your own",
                table::as_of()
            ));
        }
        // An agent that reports nothing has an unknown cost, but those that it starts can still be capped.
        if budget.cost.is_some()
            && self.agents().next().is_none()
            && run.read(|tx| tx.spending())?.cost().is_none()
        {
            return Err(Error::usage(
                "--budget covers the whole run, but the cost of its earlier calls is not known",
            )
            .with_hint("cap it with --token-budget instead"));
        }
        Ok(())
    }

    /// A person is asked before the embedded model works for hours. A program has chosen that already.
    fn check_wait(&self, run: &OwnedRun, retries_failures: bool) -> Result<()> {
        let computes_here = self.engine.registry.members().any(|member| member.profile().speed.is_some());
        if !computes_here
            || self.runner.program.is_some()
            || run.read(|tx| tx.fact::<bool>(AGREED_TO_WAIT))?.is_some()
        {
            return Ok(());
        }
        let time = self.estimate(run, retries_failures)?.1.local_time();
        if time < LONG_WAIT {
            return Ok(());
        }
        let warning = format!("this would take the embedded model about {} on this machine", span(time));
        if self.setup.settings.is_on("yes")? {
            self.observer().note(&warning);
        } else if !self.observer().confirm(&warning) {
            return Err(Error::usage(warning).with_hint(
                "name a provider's model with -m, try a part with --sample 50, or pass --yes to go ahead",
            ));
        }
        run.write(|tx| tx.set_fact(AGREED_TO_WAIT, &true))
    }

    fn estimate(&self, run: &OwnedRun, retries_failures: bool) -> Result<(Counts, Estimate)> {
        run.write(|tx| {
            tx.with_rollback(|| {
                tx.begin()?;
                if retries_failures {
                    tx.reopen_failed()?;
                }
                Ok((tx.progress()?.tasks, self.engine.estimate(tx, &*self.pattern)?))
            })
        })
    }

    fn agents(&self) -> impl Iterator<Item = &Agent> {
        self.engine.registry.members().filter_map(|member| Some(&member.delegate()?.agent))
    }
}

pub(crate) fn allow_connections(workers: u64) -> Result<()> {
    // Idle connections and name look-ups need files too, so ask for more than the least.
    match rlimit::increase_nofile_limit(4 * workers + SPARE_FILES) {
        Ok(allowed) if allowed < workers + SPARE_FILES => Err(Error::usage(format!(
            "{workers} workers need more open files than the {allowed} that are allowed"
        ))
        .with_hint("lower -j, or raise the limit with `ulimit -Hn`")),
        _ => Ok(()),
    }
}
