//! `spawn` and `start_build`, and what a caller may ask of a git branch.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::Server;
use super::policy::{Grant, Policy, RunOptions};
use super::start::plans_in_store;
use crate::error::{Error, Result};
use crate::git::Repository;
use crate::pattern::job::ModelOverride;
use crate::pattern::parse_fields;
use crate::plan::Draft;
use crate::run::{BranchSpec, BuildSpec, Kind, SpawnSpec};

/// A caller may add to these branches, and to no other that exists.
const OWN_BRANCHES: &str = "ganger/";
const GITS_OWN: [&str; 5] = ["refs/", "heads/", "tags/", "remotes/", "origin/"];

#[derive(Deserialize, JsonSchema)]
pub(super) struct BranchOptions {
    /// Give each worker a git worktree, and merge their work onto this branch: a new one, or one under ganger/. The
    /// server must allow `write` and `shell`.
    branch: Option<String>,
    /// Where a new branch starts. The default is HEAD.
    base: Option<String>,
    /// A command that makes each worktree usable, if the server allows `web` too.
    setup: Option<String>,
    /// A command that must pass before each merge, if the server allows `web` too.
    verify: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SpawnCall {
    /// The coding-agent CLI: the server's own, or one that it offers.
    agent: String,
    /// What you want done, with all the context that it needs.
    prompt: String,
    /// The form of its answer, as in `summary: str, risky: bool`.
    fields: Option<String>,
    /// What it may do beyond reading, if the server allows it. The default is nothing.
    #[serde(default)]
    allow: Vec<Grant>,
    /// A name for the run, which other tools then take in place of its id.
    name: Option<String>,
    #[serde(flatten)]
    branching: BranchOptions,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct BuildCall {
    /// A plan.json or its folder, as in the result of start_plan.
    plan: String,
    /// A model or an agent CLI on offer, which reads each subtask's diff against its spec before the merge.
    reviewer: Option<String>,
    #[serde(flatten)]
    branching: BranchOptions,
    #[serde(flatten)]
    choices: RunOptions,
}

pub(super) async fn spawn(server: &Server, call: SpawnCall) -> Result<Value> {
    let policy = &server.policy;
    policy.settings.agent(&call.agent)?;
    let is_own = policy.settings.text("agent")?.as_ref() == Some(&call.agent);
    let choices = RunOptions {
        model: (!is_own).then_some(call.agent),
        workers: None,
        allow: call.allow,
        name: call.name,
    };
    let schema =
        call.fields.map(|fields| parse_fields(&fields, &|name| policy.folder.confine(name))).transpose()?;
    let spec = SpawnSpec {
        prompt: call.prompt,
        schema,
        branch: call.branching.check(policy)?,
        ..SpawnSpec::default()
    };
    server.start(Kind::Spawn(spec), policy.flags(&choices, false)?, &choices).await
}

pub(super) async fn build(server: &Server, call: BuildCall) -> Result<Value> {
    let policy = &server.policy;
    let mut branch = call.branching.check(policy)?;
    policy.check_branching([&None, &None])?;
    let users = policy.settings.build();
    keep_users("reviewer", &call.reviewer, users.review_agent.as_ref().or(users.review_model.as_ref()))?;
    branch.reviewer = call.reviewer.map(|name| policy.settings.override_named(&name));
    branch.reviewer.iter().try_for_each(|reviewer| policy.check_override(reviewer))?;
    let plan = plan_path(policy, &call.plan)?;
    policy.check_plan(&plan)?;
    server
        .start(Kind::Build(BuildSpec { plan, branch }), policy.flags(&call.choices, false)?, &call.choices)
        .await
}

/// A plan in the server's folder, or one that `start_plan` left in the store.
pub(super) fn plan_path(policy: &Policy, name: &str) -> Result<PathBuf> {
    match (Path::new(name).canonicalize(), plans_in_store()?.canonicalize()) {
        (Ok(path), Ok(plans)) if path.starts_with(&plans) => {
            Ok(plans_in_store()?.join(path.strip_prefix(plans).unwrap_or(&path)))
        }
        _ => policy.folder.confine(name),
    }
}

impl BranchOptions {
    pub fn check(self, policy: &Policy) -> Result<BranchSpec> {
        let Self { branch: name, base, setup, verify } = self;
        if setup.is_some() || verify.is_some() || name.is_some() {
            policy.check_branching([&setup, &verify])?;
        }
        if let Some(name) = name.as_ref().filter(|name| !name.starts_with(OWN_BRANCHES))
            && (GITS_OWN.iter().any(|start| name.starts_with(start))
                || policy.repository()?.commit(name)?.is_some())
        {
            return Err(Error::usage(format!("the name {name} is taken, and may be the user's own"))
                .with_hint(format!("name a new one, or one under {OWN_BRANCHES}")));
        }
        keep_users("setup", &setup, policy.settings.build().setup.as_ref())?;
        keep_users("verify", &verify, policy.settings.build().verify.as_ref())?;
        Ok(BranchSpec { name, base, setup, verify, ..BranchSpec::default() })
    }
}

/// The user's own checks bind every caller.
fn keep_users(key: &str, given: &Option<String>, users: Option<&String>) -> Result<()> {
    match given.as_ref().zip(users) {
        Some((given, users)) if given != users => {
            Err(Error::usage(format!("the user's config sets the {key}"))
                .with_hint(format!("leave `{key}` out")))
        }
        _ => Ok(()),
    }
}

impl Policy {
    /// The repository, if all of it is within bounds.
    pub fn repository(&self) -> Result<Repository> {
        let repository = Repository::around(Path::new("."))?;
        let top = repository.top();
        if !top.canonicalize().is_ok_and(|top| self.folder.holds(&top)) {
            let message =
                format!("this reads all of the repository {}, which is out of bounds", top.display());
            return Err(Error::usage(message).with_hint("ask the user to start the server at its top"));
        }
        Ok(repository)
    }

    /// Workers in worktrees write and run commands, and `setup` and `verify` reach the network.
    pub fn check_branching(&self, [setup, verify]: [&Option<String>; 2]) -> Result<()> {
        self.repository()?;
        let users = self.settings.build();
        let has_own_commands =
            setup.is_some() && *setup != users.setup || verify.is_some() && *verify != users.verify;
        let grants = [Grant::Write, Grant::Shell].into_iter().chain(has_own_commands.then_some(Grant::Web));
        grants.into_iter().try_for_each(|grant| self.check_grant(grant))
    }

    /// Whoever wrote the plan may not choose more than a caller may.
    pub fn check_plan(&self, plan: &Path) -> Result<()> {
        let subtasks = Draft::read(plan)?.plan.subtasks;
        subtasks
            .iter()
            .filter_map(ModelOverride::in_subtask)
            .try_for_each(|builder| self.check_override(&builder))
    }
}
