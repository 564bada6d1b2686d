//! The real agent CLIs, pointed at the stand-in by their own settings, and the calls that make each use its tools.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call};

const KEY: &str = "dummy-key-for-the-stand-in";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cli {
    Codex,
    Gemini,
    Copilot,
    Claude,
    Opencode,
}

impl Cli {
    const ALL: [Self; 5] = [Self::Codex, Self::Gemini, Self::Copilot, Self::Claude, Self::Opencode];

    pub fn name(self) -> &'static str {
        match self {
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Copilot => "copilot",
            Self::Claude => "claude",
            Self::Opencode => "opencode",
        }
    }

    /// Its default here. Codex offers its patch tool only to a model that it knows.
    pub fn model(self) -> &'static str {
        match self {
            Self::Codex => "gpt-5.5",
            Self::Gemini => "gemini-2.5-pro",
            Self::Copilot => "copilot-stand-in",
            Self::Claude => "claude-sonnet-4-6",
            Self::Opencode => "opencode-stand-in",
        }
    }

    /// The one that made this call.
    pub fn calling(call: &Call) -> Self {
        let caller = Self::ALL.into_iter().find(|cli| cli.model() == call.model);
        caller.unwrap_or_else(|| panic!("no CLI was given the model {}", call.model))
    }

    /// A reply that has it run a command.
    pub fn shell(self, command: &str) -> Answer {
        Answer::tools(&[match self {
            Self::Codex => ("exec_command", json!({ "cmd": command })),
            Self::Gemini => ("run_shell_command", json!({ "command": command })),
            Self::Claude => ("Bash", json!({ "command": command })),
            Self::Copilot | Self::Opencode => {
                ("bash", json!({ "command": command, "description": "Run it" }))
            }
        }])
    }

    /// A reply that has it call one of the run's own tools, by whatever name it has offered that.
    pub fn team(self, call: &Call, tool: &str, arguments: Value) -> Answer {
        let offered = call.tools.iter().find(|name| name.contains("gang") && name.ends_with(tool));
        let name = offered.unwrap_or_else(|| panic!("{self:?} has no {tool} among {:?}", call.tools));
        Answer::tools(&[(name, arguments)])
    }

    /// A reply that has it create a file of one line with its own tool. The path is absolute.
    pub fn write(self, path: &str, line: &str) -> Answer {
        let content = format!("{line}\n");
        Answer::tools(&[match self {
            Self::Codex => (
                "apply_patch",
                json!(format!("*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch\n")),
            ),
            Self::Gemini => ("write_file", json!({ "file_path": path, "content": content })),
            Self::Copilot => ("create", json!({ "path": path, "file_text": content })),
            Self::Claude => ("Write", json!({ "file_path": path, "content": content })),
            Self::Opencode => ("write", json!({ "filePath": path, "content": content })),
        }])
    }
}

/// How many tool results the conversation holds, in any of the wire formats.
pub fn tool_results(call: &Call) -> usize {
    let marks = [r#"_call_output""#, r#""type":"tool_result""#, r#""functionResponse":"#, r#""role":"tool""#];
    let body = call.body.to_string();
    marks.iter().map(|mark| body.matches(mark).count()).sum()
}

impl Sandbox {
    /// ganger with no model of its own, where every CLI on `PATH` reaches only the stand-in.
    #[track_caller]
    pub fn with_clis(&self, args: &[&str]) -> Command {
        let path = env::var_os("PATH").unwrap();
        for name in Cli::ALL.map(Cli::name) {
            let is_installed = env::split_paths(&path).any(|folder| folder.join(name).is_file());
            assert!(is_installed, "{name} is not on PATH; .ci/agents installs it and runs these tests");
        }
        let mut command = self.bare(args);
        // Copilot unpacks itself into the cache, which is too slow to repeat for each test.
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("agent-cache");
        command.env("PATH", path).env("XDG_CACHE_HOME", cache).env("STAND_IN_KEY", KEY);
        self.point_codex();
        self.point_gemini(&mut command);
        self.point_copilot(&mut command);
        self.point_claude(&mut command);
        self.point_opencode(&mut command);
        command
    }

    fn point_codex(&self) {
        let (model, url) = (Cli::Codex.model(), self.base_url());
        let settings = format!(
            r#"model = "{model}"
            model_provider = "stand_in"
            check_for_update_on_startup = false
            analytics.enabled = false
            features = {{ plugins = false, apps = false }}
            [model_providers.stand_in]
            name = "stand-in"
            base_url = "{url}"
            env_key = "STAND_IN_KEY"
            wire_api = "responses""#
        );
        self.write_at_home(".codex/config.toml", &settings);
    }

    fn point_gemini(&self, command: &mut Command) {
        let settings = json!({
            "model": { "name": Cli::Gemini.model() },
            "security": { "auth": { "selectedType": "gemini-api-key" } },
            "privacy": { "usageStatisticsEnabled": false },
            "telemetry": { "enabled": false },
            "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
        });
        self.write_at_home(".gemini/settings.json", &settings.to_string());
        command.env("GEMINI_API_KEY", KEY).env("GOOGLE_GEMINI_BASE_URL", self.provider.url());
    }

    fn point_copilot(&self, command: &mut Command) {
        command.envs([
            ("COPILOT_OFFLINE", "true"),
            ("COPILOT_AUTO_UPDATE", "false"),
            ("COPILOT_MODEL", Cli::Copilot.model()),
            ("COPILOT_PROVIDER_BASE_URL", &self.base_url()),
            ("COPILOT_PROVIDER_API_KEY", KEY),
        ]);
    }

    fn point_claude(&self, command: &mut Command) {
        command.envs([
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("DISABLE_AUTOUPDATER", "1"),
            ("ANTHROPIC_MODEL", Cli::Claude.model()),
            ("ANTHROPIC_BASE_URL", &self.provider.url()),
            ("ANTHROPIC_API_KEY", KEY),
        ]);
    }

    fn point_opencode(&self, command: &mut Command) {
        let model = Cli::Opencode.model();
        let settings = json!({
            "autoupdate": false,
            "share": "disabled",
            "model": format!("stand-in/{model}"),
            "enabled_providers": ["stand-in"],
            "provider": { "stand-in": {
                "npm": "@ai-sdk/openai-compatible",
                "options": { "baseURL": self.base_url(), "apiKey": "{env:STAND_IN_KEY}" },
                "models": { model: { "cost": { "input": 1, "output": 2 } } },
            } },
        });
        self.write_at_home(".config/opencode/opencode.json", &settings.to_string());
        for feature in ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"] {
            command.env(format!("OPENCODE_DISABLE_{feature}"), "1");
        }
        command.env("npm_config_offline", "true");
    }

    fn write_at_home(&self, name: &str, contents: &str) {
        let path = self.store().with_file_name("home").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
}
