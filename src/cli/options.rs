//! The options that every command which starts work has.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use serde_json::Value;

use crate::config::{self, Settings};
use crate::error::Result;
use crate::model::example_model;

/// Each is a setting, which `config` parses and checks.
#[derive(Args, Serialize)]
pub(super) struct WorkArgs {
    #[command(flatten)]
    #[serde(flatten)]
    pub models: ModelArgs,

    /// Send a map's rows through the provider's batch API: half the price, within a day
    #[arg(long, help_heading = "Models")]
    batch_api: bool,
    /// The most workers at once [default: 5, or 32 for map on a hosted model]
    #[arg(short = 'j', long, value_name = "N", help_heading = "Limits")]
    workers: Option<String>,
    /// A hard cap on the run's whole cost; `none` lifts it
    #[arg(long, value_name = "USD", help_heading = "Limits")]
    budget: Option<String>,
    /// A hard cap on the run's tokens, in and out; `none` lifts it
    #[arg(long, value_name = "N", help_heading = "Limits")]
    token_budget: Option<String>,
    /// The provider's limit on requests a minute [default: found by trying]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    rpm: Option<String>,
    /// The provider's limit on tokens a minute [default: found by trying]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    tpm: Option<String>,
    /// The time for one attempt [default: 30m on a provider, and otherwise 1h]
    #[arg(long, value_name = "DURATION", help_heading = "Limits")]
    task_timeout: Option<String>,
    /// Further attempts after a transient error [default: 8 for a model, 2 for an agent CLI, 0 for a command]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    retries: Option<String>,
    /// How long a provider may serve nothing before the run pauses [default: 90s if rate-limited, 10s if down]
    #[arg(long, value_name = "DURATION", help_heading = "Limits")]
    patience: Option<String>,
    /// The most tasks that a supervisor may split a request into, or that agents may start [default: 100]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_tasks: Option<String>,
    /// How deep gangers may start gangers [default: 3]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_depth: Option<String>,
    /// How long an agent CLI may write nothing [default: 10m]
    #[arg(long, value_name = "DURATION", help_heading = "Limits")]
    idle_timeout: Option<String>,
    /// The most rounds of tool calls for one task [default: 50]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_steps: Option<String>,

    /// What workers may do beyond reading: some of write, shell and web
    #[arg(long, value_name = "GRANTS", help_heading = "Tools", value_delimiter = ',')]
    pub allow: Vec<String>,
    /// Run workers' commands, --setup and --verify with all your own rights
    #[arg(long, help_heading = "Tools")]
    no_sandbox: bool,
    /// Let --setup, --verify and sandboxed commands see this variable; may be repeated
    #[arg(long, value_name = "VARIABLE", help_heading = "Tools", value_delimiter = ',')]
    pass_env: Vec<String>,
    /// Markdown files that define roles, or folders of them
    #[arg(long, value_name = "PATHS", help_heading = "Tools", value_delimiter = ',')]
    role_files: Vec<String>,
    /// A folder of templates that replace ganger's own prompts; see `ganger prompts`
    #[arg(long, value_name = "DIR", help_heading = "Tools")]
    prompts: Option<String>,
    /// Share memory with the other runs that name this pool
    #[arg(long, value_name = "NAME", help_heading = "Tools")]
    pool: Option<String>,
    /// Where the Python package serves its caller's functions over MCP
    #[arg(long, value_name = "PATH", hide = true)]
    tool_socket: Option<String>,

    #[command(flatten)]
    #[serde(flatten)]
    fleet: FleetArgs,

    /// Run in the background, and print only the run's id
    #[arg(long, help_heading = "Options")]
    detach: bool,
    /// Write a .done or .fail file in DIR/.signals for each task
    #[arg(long, value_name = "DIR", help_heading = "Options")]
    signals: Option<String>,
    /// Show the tasks, the first prompt and the likely cost; spend nothing
    #[arg(long, help_heading = "Options")]
    dry_run: bool,
    /// Reuse no answers from other runs
    #[arg(long, help_heading = "Options")]
    fresh: bool,
    /// Ask nothing: take the suggested answers, and go ahead with a job that takes the embedded model hours
    #[arg(short, long, help_heading = "Options")]
    yes: bool,
    /// Print the run's summary as JSON, in place of its result
    #[arg(long, help_heading = "Options")]
    json: bool,
    /// Show no progress, only what went wrong
    #[arg(short, long, help_heading = "Options")]
    quiet: bool,
    /// Log each worker's start and end
    #[arg(short, long, help_heading = "Options", conflicts_with = "quiet")]
    verbose: bool,
    /// Read settings from this file too
    #[arg(long, value_name = "FILE", help_heading = "Options")]
    #[serde(skip)]
    pub config: Option<PathBuf>,
}

#[derive(Args, Serialize)]
pub(super) struct ModelArgs {
    #[arg(short, long, help_heading = "Models", help = concat!(
        "PROVIDER:NAME, as in ", example_model!(), " or ollama:qwen3; or local:REPO_OR_PATH [default: local]"
    ))]
    model: Option<String>,
    /// Where the provider of -m is, as its own SDK would take it
    #[arg(long, value_name = "URL", help_heading = "Models")]
    base_url: Option<String>,
    /// The variable with the key to send to --base-url. Without it, none is sent there
    #[arg(long, value_name = "VARIABLE", help_heading = "Models")]
    key_env: Option<String>,
    /// An HTTP header for the provider of -m. A value's last word may be $VARIABLE
    #[arg(long, value_name = "NAME: VALUE", help_heading = "Models")]
    header: Vec<String>,
    /// A coding-agent CLI does the work; -m is then that CLI's own name for a model
    #[arg(long, value_name = "NAME", help_heading = "Models")]
    pub agent: Option<String>,
    /// The agent CLI that splits and merges [default: the workers']
    #[arg(long, value_name = "NAME", help_heading = "Models")]
    #[serde(rename = "supervisor.agent")]
    supervisor_agent: Option<String>,
    /// The agent CLI that takes over when a quota is spent, or a task keeps failing
    #[arg(long, value_name = "NAME", help_heading = "Models")]
    #[serde(rename = "fallback.agent")]
    fallback_agent: Option<String>,
    /// Who splits and merges [default: the workers' model]
    #[arg(long, value_name = "MODEL", help_heading = "Models")]
    #[serde(rename = "supervisor.model")]
    supervisor_model: Option<String>,
    /// Who gets the tasks that keep failing
    #[arg(long, value_name = "MODEL", help_heading = "Models")]
    #[serde(rename = "fallback.model")]
    fallback_model: Option<String>,
    /// How much each reply may vary, from 0 to 2
    #[arg(long, value_name = "NUMBER", help_heading = "Models")]
    temperature: Option<String>,
    /// The most tokens in each reply
    #[arg(long, value_name = "N", help_heading = "Models")]
    max_tokens: Option<String>,
    /// none, minimal, low, medium, high, xhigh or max
    #[arg(long, value_name = "EFFORT", help_heading = "Models")]
    reasoning_effort: Option<String>,
    /// `flex` has OpenAI or Gemini answer more slowly, at half the price
    #[arg(long, value_name = "TIER", help_heading = "Models")]
    service_tier: Option<String>,
    /// The model's window, where it is not known
    #[arg(long, value_name = "N", help_heading = "Models")]
    context_tokens: Option<String>,
    /// Dollars for a million tokens in and out, for a model with no known price. Rates for
    /// cached input and for cache writes may follow
    #[arg(long, value_name = "IN,OUT", help_heading = "Models")]
    price: Option<String>,
}

#[derive(Args, Serialize)]
pub(super) struct FleetArgs {
    /// The Temporal server through which tasks reach `ganger worker`s
    #[arg(long, value_name = "HOST:PORT", help_heading = "Fleet")]
    temporal: Option<String>,
    /// The name that the fleet's task queues start with [default: $TEMPORAL_TASK_QUEUE, or ganger]
    #[arg(long, value_name = "NAME", help_heading = "Fleet")]
    task_queue: Option<String>,
    /// A shared folder or s3://BUCKET/PREFIX, for large inputs and results, and for commits
    #[arg(long, value_name = "PLACE", help_heading = "Fleet")]
    storage: Option<String>,
    /// Exchange commits through this git remote, in place of the storage
    #[arg(long, value_name = "NAME_OR_URL", help_heading = "Fleet")]
    git_remote: Option<String>,
}

impl WorkArgs {
    pub fn settings(&self) -> Result<Settings> {
        Settings::load(self.flags(), self.config.as_deref())
    }

    pub fn flags(&self) -> BTreeMap<String, String> {
        flags(self)
    }
}

/// The options that were given, by the keys of their settings.
pub(super) fn flags(args: &impl Serialize) -> BTreeMap<String, String> {
    let Ok(Value::Object(options)) = serde_json::to_value(args) else { return BTreeMap::new() };
    let given = options.into_iter().filter_map(|(key, value)| match value {
        Value::String(text) => Some((key, text)),
        Value::Array(items) if !items.is_empty() => {
            let text =
                Vec::from_iter(items.iter().filter_map(Value::as_str)).join(config::list_separator(&key));
            Some((key, text))
        }
        Value::Bool(true) => Some((key, true.to_string())),
        _ => None,
    });
    given.collect()
}
