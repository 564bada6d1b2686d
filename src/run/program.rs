//! What a program that uses the library brings to all of its runs.

use std::sync::Arc;

use super::setup::{FromProgram, Setup};
use crate::config::{RegistryOptions, Settings, ToolConfig};
use crate::engine::{Engine, SharedLimits};
use crate::error::{Error, Result};
use crate::journal::Journal;
use crate::pattern::{Needs, Role};
use crate::tool::Tool;

/// As many as every provider takes.
const LONGEST_TOOL_NAME: usize = 64;

pub(crate) struct Program {
    pub settings: Settings,
    pub journal: Journal,
    /// Its runs share this engine's limits, and its models' pacing and weights.
    pub engine: Engine,
    options: RegistryOptions,
    pub(super) roles: Vec<Role>,
    tools: Vec<Arc<dyn Tool>>,
}

impl Program {
    /// Checks the whole set-up before it opens the store.
    pub fn new(
        settings: Settings,
        mut options: RegistryOptions,
        (roles, tools): (Vec<Role>, Vec<Arc<dyn Tool>>),
        open_store: impl FnOnce() -> Result<Journal>,
    ) -> Result<Self> {
        let mut engine = settings.engine(false, &options)?;
        engine.shared_limits = Some(Arc::new(SharedLimits::new(&engine.limits)));
        options.in_use = engine.registry.members().cloned().collect();
        add_own_parts(&mut settings.tool_config(&[])?, &roles, &tools)?;
        Ok(Self { settings, journal: open_store()?, engine, options, roles, tools })
    }

    /// The engine for one run: the program's own, unless the run needs other models or settings.
    pub(super) fn engine_for(&self, setup: &Setup, needs: Needs<'_>) -> Result<Engine> {
        let Setup { settings, agent_args, program, .. } = setup;
        let needs_others = needs.skips_workers_model
            || needs.skips_supervisor
            || !needs.model_overrides.is_empty()
            || needs.strong_model.is_some();
        if program.is_some() && settings.are_the_gangs() && !needs_others {
            return Ok(self.engine.clone());
        }
        let mut options = self.options.clone();
        if program.is_none() {
            options = RegistryOptions::default();
            options.in_use.clone_from(&self.options.in_use);
        }
        let engine = settings.engine(false, &options.for_run(needs, agent_args, settings)?)?;
        Ok(Engine { shared_limits: self.engine.shared_limits.clone(), ..engine })
    }

    /// Gives one of the program's runs its roles and tools, and records what the command could not give it.
    pub(super) fn add_to(
        &self,
        stored: &mut FromProgram,
        tool_config: &mut ToolConfig,
        (engine, uses_tools): (&Engine, bool),
    ) -> Result<()> {
        stored.named_workers = engine.registry.names().map(str::to_owned).collect();
        stored.roles = self.roles.iter().map(Role::to_stored).collect();
        stored.needs_code |= uses_tools && !self.tools.is_empty()
            || engine.registry.members().any(|member| self.options.has_own_model(member.name()));
        add_own_parts(tool_config, &self.roles, &self.tools)
    }
}

fn add_own_parts(tool_config: &mut ToolConfig, roles: &[Role], tools: &[Arc<dyn Tool>]) -> Result<()> {
    for tool in tools {
        let name = tool.spec().name;
        let is_plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
        let is_taken = tool_config.tools.iter().any(|other| other.spec().name == name);
        if !is_plain || is_taken || !(1..=LONGEST_TOOL_NAME).contains(&name.len()) {
            return Err(Error::usage(format!("a tool cannot be called `{name}`")).with_hint(format!(
                "give each a name of its own, of up to {LONGEST_TOOL_NAME} letters, digits, _ and -"
            )));
        }
        tool_config.tools.push(Arc::clone(tool));
    }
    for role in roles {
        tool_config.check_tools(role)?;
        tool_config.add_role(role.clone())?;
    }
    Ok(())
}
