//! A job: a graph of prompts and commands that the user wrote.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Checked;
use crate::config::{JobFile, Settings};
use crate::error::Result;
use crate::pattern::job::{JobInput, JobSpec};
use crate::pattern::{Pattern, Role};
use crate::run::Runner;
use crate::run::deliver::OwnOutput;
use crate::run::setup::Setup;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct JobFileSpec {
    pub job: JobSource,
    /// What workers may read, besides the job's own paths.
    pub paths: Vec<PathBuf>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum JobSource {
    /// Each of `vars` is `NAME=VALUE`.
    File { path: PathBuf, vars: Vec<String> },
    /// From a front end that has read the job itself, to show its faults in its own way.
    Read(JobSpec),
}

impl JobFileSpec {
    pub(super) fn check(self, settings: Settings, runner: &Runner) -> Result<Checked> {
        let mut job = match self.job {
            JobSource::Read(job) => job,
            JobSource::File { path, vars } => {
                let roles = runner.program.as_ref().map_or(&[][..], |program| &program.roles);
                settings.for_reading_jobs(roles, |known| JobFile::read(&path, &vars, known))??.into_job()?
            }
        };
        let (mut paths, grants) = ([self.paths, job.paths.clone()].concat(), settings.grants()?);
        if let Some(role) = Role::suited_to(grants)
            .or((!paths.is_empty() || settings.has_callers_tools()?).then_some(Role::GENERAL))
        {
            job.default_to(role);
        }
        if paths.is_empty() && job.roles().next().is_some() {
            paths.push(".".into());
        }
        // An MCP server's caller wrote it, not the user.
        if settings.allowance()?.is_some() {
            job.most_tasks = Some(settings.max_tasks()?);
        }
        let own = OwnOutput::of_spec(runner, &job.title, None)?;
        let input = JobInput::open(job, &settings.folder, &|file| own.holds(file))?;
        // Files that workers may change are known by their names alone.
        let digests = (!grants.write).then(|| input.digests()).transpose()?;
        let (job, setup) = (Arc::clone(&input.job), Setup { paths, ..Setup::new(settings) });
        Checked::new(&job.title.clone(), Pattern::Job(job), setup, move |run, _| input.import(run))
            .identified_by(&digests)
    }
}
