//! What a run's workers are equipped with: paths, grants, roles and tools.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{JobEnv, Settings, file, parse, roles};
use crate::error::{Error, Result, closest};
use crate::folder::WorkDir;
use crate::journal::OwnedRun;
use crate::pattern::{Pattern, Role};
use crate::secret;
use crate::text::abridged;
use crate::tool::files::corpus::Corpus;
use crate::tool::mcp::{McpConfig, Servers};
use crate::tool::web::WebConfig;
use crate::tool::{
    ASK_USER, COMMON_TOOLS, Grants, Tool, Toolbox, Workspace, data, files, memory, question, shell, web,
};
use crate::worker::relay_command;

/// The MCP server with the functions of a Python caller.
const CALLERS_TOOLS: &str = "python";
const MOST_SECRETS_NAMED: usize = 10;

#[derive(Clone, Default)]
pub(crate) struct ToolConfig {
    pub folder: WorkDir,
    /// What workers may read.
    pub paths: Vec<PathBuf>,
    pub grants: Grants,
    /// The names of the variables that sandboxed commands see besides the usual ones.
    pub passed: Vec<String>,
    pub roles: Vec<Role>,
    /// The user's own tools, which every role gets.
    pub tools: Vec<Arc<dyn Tool>>,
    /// The shared memory's name, unless the run has its own.
    pub pool: Option<String>,
    /// A small model is only distracted by the memory.
    pub has_memory: bool,
    /// Whether there is a user to ask.
    pub has_user: bool,
    /// Agent CLIs bring their own tools and sandboxes. Ours then only show which roles are of use.
    pub is_for_agents: bool,
    /// The same holds for the workers of a fleet.
    pub is_for_fleet: bool,
    pub web: WebConfig,
    pub mcp: BTreeMap<String, McpConfig>,
}

/// A run's tools, and whatever has to live for as long as they do.
pub(crate) struct OpenTools {
    pub toolbox: Toolbox,
    pub servers: Servers,
    /// Notes for the user about the files.
    pub notes: Vec<String>,
}

impl Settings {
    pub fn grants(&self) -> Result<Grants> {
        let allowed = self.get("allow", parse::grants)?.unwrap_or_default();
        Ok(Grants { unsandboxed: self.is_on("no_sandbox")?, ..allowed })
    }

    pub fn has_callers_tools(&self) -> Result<bool> {
        Ok(self.text("tool_socket")?.is_some())
    }

    /// Runs `read` with the roles, agents and folder that a job may refer to.
    pub fn for_reading_jobs<T>(&self, more_roles: &[Role], read: impl FnOnce(JobEnv<'_>) -> T) -> Result<T> {
        let roles = self.tool_config(&[])?.roles;
        let roles = Vec::from_iter(roles.iter().chain(more_roles).map(|role| role.name.as_str()));
        Ok(read(JobEnv { roles: &roles, agents: &self.agent_names(), folder: &self.folder }))
    }

    pub fn tool_config(&self, paths: &[PathBuf]) -> Result<ToolConfig> {
        let grants = self.grants()?;
        let pool = self.get("pool", parse::text)?;
        let mut tool_config = ToolConfig {
            folder: self.folder.clone(),
            paths: paths.into(),
            grants,
            passed: self.get("pass_env", parse::variable_names)?.unwrap_or_default(),
            roles: Role::built_in(&self.prompts()?)?,
            has_memory: true,
            has_user: false,
            is_for_agents: false,
            is_for_fleet: false,
            pool,
            web: self.tables.web.clone().unwrap_or_default(),
            mcp: self.tables.mcp.clone(),
            tools: Vec::new(),
        };
        if let Some(socket) = self.text("tool_socket")? {
            let command = relay_command(socket.as_ref())
                .map_err(|cause| Error::system(format!("cannot find ganger itself: {cause}")))?;
            tool_config.mcp.insert(
                CALLERS_TOOLS.into(),
                McpConfig { command: Some(command), is_caller: true, ..McpConfig::default() },
            );
        }
        for path in paths {
            self.folder.join(path).metadata().map_err(|cause| Error::unreadable(path, &cause))?;
        }

        let own_folder = file::user_path()
            .map(|config| config.with_file_name("roles"))
            .filter(|folder| self.is_users && folder.is_dir());
        let named = self.get("role_files", parse::text)?.unwrap_or_default();
        for path in own_folder
            .into_iter()
            .chain(named.split(',').filter(|path| !path.is_empty()).map(|path| self.folder.join(path)))
        {
            roles::read(&path)?.into_iter().try_for_each(|role| tool_config.add_role(role))?;
        }
        for (name, config) in &self.tables.roles {
            let role = config.role(name);
            tool_config.check_tools(&role)?;
            tool_config.add_role(role)?;
        }
        for role in self.roles_with_settings() {
            Role::find(&tool_config.roles, role)?;
        }
        for (server, config) in &tool_config.mcp {
            for role in &config.roles {
                Role::find(&tool_config.roles, role)
                    .map_err(|error| error.at(format_args!("[mcp.{server}]")))?;
            }
        }
        Ok(tool_config)
    }
}

impl ToolConfig {
    /// Adds a role, in place of any other of its name.
    pub fn add_role(&mut self, role: Role) -> Result<()> {
        if role.name.trim().is_empty() || role.name == Role::SUPERVISOR {
            return Err(Error::usage(format!("a role cannot be called `{}`", role.name))
                .with_hint("give it another name"));
        }
        self.roles.retain(|other| other.name != role.name);
        self.roles.push(role);
        Ok(())
    }

    /// Rejects a misspelt tool name, which would otherwise be silently ignored.
    pub fn check_tools(&self, role: &Role) -> Result<()> {
        let own: Vec<_> = self.tools.iter().map(|tool| tool.spec().name).collect();
        let is_known = |name: &&String| {
            *name == Role::ALL_TOOLS
                || Role::is_built_in_tool(name)
                || own.contains(name)
                || self.mcp.contains_key(name.split("__").next().unwrap_or(name))
        };
        let Some(unknown) = role.tools.iter().find(|name| !is_known(name)) else { return Ok(()) };
        let known = self.roles.iter().flat_map(|role| &role.tools).chain(&own).map(String::as_str);
        let hint = closest(unknown, known)
            .map_or("name a built-in tool or an MCP server".into(), |tool| format!("did you mean `{tool}`?"));
        Err(Error::usage(format!("the role `{}` names the unknown tool `{unknown}`", role.name))
            .with_hint(hint))
    }

    /// Makes the run's tools, and records its roles with them.
    pub async fn open(&self, run: &OwnedRun, pattern: &Pattern) -> Result<OpenTools> {
        let mut workspace =
            self.workspace(run.store_folder(), run.artifacts(), pattern.branching().is_none())?;
        Arc::make_mut(&mut workspace).outputs = run.read(|tx| tx.stream_files())?;
        let (mut toolbox, corpus) = self.built_in_tools(&workspace)?;
        let mut notes = match pattern.sources().zip(corpus) {
            Some((sources, corpus)) => sources.attach(run, &corpus)?,
            None => Vec::new(),
        };
        notes.extend(note_on_secrets(&workspace));
        if let Some(name) = &self.pool {
            run.write(|tx| tx.set_pool(name))?;
        }
        if self.has_memory {
            toolbox.extend(memory::tools(run.pool()?));
        }
        toolbox.extend(self.has_user.then(question::ask_user));
        let servers = self.start_servers().await?;
        toolbox.extend(servers.tools().into_iter().chain(self.tools.iter().cloned()));

        let roles: Vec<_> =
            self.roles.iter().map(|role| self.with_outside_tools(role.clone(), &servers)).collect();
        let common = self.common_tools(pattern.sources().is_some() && !self.paths.is_empty());
        run.write(|tx| Role::equip(tx, &roles, &toolbox, &common))?;
        Ok(OpenTools { toolbox, servers, notes })
    }

    /// The tools that every role gets. They draw a model away from its files, so a run that has files gets only
    /// those that it has a use for: the memory if it shares one, and a question if a wrong guess could do harm.
    fn common_tools(&self, works_from_files: bool) -> Vec<&'static str> {
        let is_of_use = |tool: &&str| match *tool {
            ASK_USER => self.grants.write || self.grants.shell,
            _ => self.pool.is_some(),
        };
        COMMON_TOOLS.into_iter().filter(|tool| !works_from_files || is_of_use(tool)).collect()
    }

    /// Those for files, data, commands and the web, as far as they are granted.
    pub fn built_in_tools(&self, workspace: &Arc<Workspace>) -> Result<(Toolbox, Option<Corpus>)> {
        let mut toolbox = Toolbox::default();
        let (file_tools, corpus) = files::tools(workspace);
        toolbox.extend([file_tools, data::tools(workspace), shell::tools(workspace)?].concat());
        if self.grants.web {
            toolbox.extend(web::tools(&self.web)?);
        }
        Ok((toolbox, corpus))
    }

    pub async fn start_servers(&self) -> Result<Servers> {
        let mcp = if self.is_for_agents { &BTreeMap::new() } else { &self.mcp };
        Servers::start(mcp, &self.folder.path()?).await
    }

    /// Adds the user's own tools, and those of the MCP servers that are meant for this role.
    fn with_outside_tools(&self, mut role: Role, servers: &Servers) -> Role {
        role.extra_tools.extend(self.tools.iter().map(|tool| tool.spec().name));
        for (server, config) in &self.mcp {
            let names = servers.tools_of(server).iter().map(|tool| tool.spec().name);
            let is_of_server = |name: &String| name.split("__").next() == Some(server);
            let is_for_all =
                config.roles.is_empty() && !self.roles.iter().flat_map(|role| &role.tools).any(is_of_server);
            if role.tools.contains(server) || config.roles.contains(&role.name) {
                role.tools.extend(names);
            } else if is_for_all {
                role.extra_tools.extend(names);
            }
        }
        role
    }

    /// `store` is hidden from the tools. Unless workers work here, and not in worktrees, no secret is looked for.
    pub fn workspace(&self, store: &Path, artifacts: PathBuf, is_used: bool) -> Result<Arc<Workspace>> {
        let folder = self.folder.path()?;
        let mut paths: Vec<_> =
            self.paths.iter().map(|path| self.folder.real(path)).collect::<Result<_>>()?;
        // With permission to write but no paths, workers get the working folder.
        if paths.is_empty() && (self.grants.write || self.grants.shell) {
            paths.push(folder.clone());
        }
        let hidden = store.canonicalize().into_iter().chain(shell::credentials()).collect();
        let grants = Grants {
            unsandboxed: self.grants.unsandboxed || self.is_for_agents || self.is_for_fleet,
            ..self.grants
        };
        let passed = self.passed.clone();
        let workspace =
            Workspace { folder, paths, hidden, passed, artifacts, grants, ..Workspace::default() };
        Ok(Arc::new(if is_used && !self.is_for_agents { workspace.find_secrets() } else { workspace }))
    }
}

/// Every repository has a config, which is not worth a note.
fn note_on_secrets(workspace: &Workspace) -> Option<String> {
    let secrets = workspace.secrets.iter().filter(|file| !secret::is_git_config(file));
    let names = Vec::from_iter(
        secrets.map(|file| file.strip_prefix(&workspace.folder).unwrap_or(file).display().to_string()),
    );
    (!names.is_empty()).then(|| format!("{}: {}", abridged(&names, MOST_SECRETS_NAMED), secret::WITHHELD))
}
