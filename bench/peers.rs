//! ganger and its peers on the same rows, one after another, each with a fresh folder and a fresh stand-in.
//!
//! Each peer is installed from PyPI into a virtual environment of its own, in `~/.cache/ganger-bench`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::bare_client;
use crate::measure::{Measured, measure, seconds};
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;
use crate::table::Table;

const REPLY: &str = "A short summary.";
/// The limit on open files that most shells start with.
const USUAL_FILES: usize = 1024;
const STARTS: usize = 9;
/// Of these, the one with the median time is shown.
const RUNS: usize = 3;
const INSTANT_RUNS: usize = 9;

struct Peer {
    name: &'static str,
    script: &'static str,
    packages: &'static [&'static str],
    is_durable: bool,
}

const BARE_LOOP: Peer = Peer {
    name: "A bare asyncio loop",
    script: "bare_loop",
    packages: &["aiohttp==3.14.5"],
    is_durable: false,
};
const PEERS: [Peer; 4] = [
    BARE_LOOP,
    Peer {
        name: "OpenAI Agents SDK",
        script: "with_agents_sdk",
        packages: &["openai-agents==0.28.0"],
        is_durable: false,
    },
    Peer {
        name: "LangGraph",
        script: "with_langgraph",
        packages: &["langgraph==1.3.6", "langgraph-checkpoint-sqlite==3.1.2", "langchain-openai==1.8.11"],
        is_durable: true,
    },
    Peer {
        name: "Curator",
        script: "with_curator",
        packages: &["bespokelabs-curator==0.1.31"],
        is_durable: true,
    },
];

struct Work {
    rows: usize,
    latency: Duration,
    workers: usize,
}

#[derive(Clone, Copy)]
enum Contender<'a> {
    Ganger,
    BareClient,
    Python(&'a Peer),
}

impl Contender<'_> {
    fn name(self) -> String {
        match self {
            Self::Ganger => "ganger".into(),
            Self::BareClient => "A bare Rust client".into(),
            Self::Python(peer) => peer.name.into(),
        }
    }

    fn is_durable(self) -> bool {
        !matches!(self, Self::Python(peer) if !peer.is_durable)
    }

    /// The frameworks take minutes, and are far behind.
    fn is_quick(self) -> bool {
        !matches!(self, Self::Python(peer) if peer.script != BARE_LOOP.script)
    }
}

pub fn all() {
    compare(&PEERS);
}

/// The quick comparison, for tuning.
pub fn bare_loop() {
    compare(&[BARE_LOOP]);
}

fn compare(peers: &[Peer]) {
    peers.iter().for_each(Peer::install);
    let contenders =
        [Contender::Ganger, Contender::BareClient].into_iter().chain(peers.iter().map(Contender::Python));
    let contenders = Vec::from_iter(contenders);
    rlimit::increase_nofile_limit(40_000).unwrap();

    println!("One row, from start to exit: the median of {STARTS}.\n");
    let table = Table::start(["", "Durable", "Time"]);
    for contender in &contenders {
        let one = Work { rows: 1, latency: Duration::ZERO, workers: 1 };
        let time = median_time(|| {
            let (run, lost) = one.done_by(*contender);
            assert_eq!(lost, 0, "{} failed", contender.name());
            run.wall
        });
        table.row([contender.name(), if contender.is_durable() { "yes" } else { "no" }.into(), time]);
    }
    Work { rows: 10_000, latency: Duration::ZERO, workers: 64 }.show(&contenders);
    Work { rows: 2_000, latency: Duration::from_secs(1), workers: 500 }.show(&contenders);
    let quick = Vec::from_iter(contenders.into_iter().filter(|contender| contender.is_quick()));
    for workers in [5_000, 10_000] {
        Work { rows: 4 * workers, latency: Duration::from_secs(5), workers }.show(&quick);
    }
}

/// A user makes a store once, and some names are priced by a far larger table than ganger's own.
pub fn start_up() {
    println!("One row in a store that exists, from start to exit: the median of {STARTS}.\n");
    let table = Table::start(["Model", "Time"]);
    for model in ["openai:gpt-4o-mini", "openai:my-own-model", "openai:gpt-3.5-turbo-0301"] {
        let sandbox = Sandbox::new(|_| Answer::text(REPLY)).with_rows(1);
        let time = || {
            let run = measure(&mut sandbox.map_command(&["-m", model, "--fresh"]));
            assert_eq!(run.lost(1, REPLY), 0);
            run.wall
        };
        time();
        table.row([model.into(), median_time(time)]);
    }
}

fn median_time(time: impl Fn() -> Duration) -> String {
    let mut times = [(); STARTS].map(|()| time());
    times.sort();
    format!("{} ms", times[STARTS / 2].as_millis())
}

/// The stand-in needs more, but ganger has to raise its own.
fn with_usual_files(ganger: &Command) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &format!("ulimit -Sn {USUAL_FILES} && exec \"$@\""), "sh"]).arg(ganger.get_program());
    shell.args(ganger.get_args()).current_dir(ganger.get_current_dir().unwrap()).env_clear();
    shell.envs(ganger.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell
}

impl Work {
    fn show(&self, contenders: &[Contender<'_>]) {
        let Self { rows, latency, workers } = *self;
        let ideal = latency * rows.div_ceil(workers) as u32;
        println!("\n{rows} rows whose replies take {latency:?}, {workers} at once.\n");
        let table = Table::start(["", "Time", "Share of ideal", "CPU", "Peak memory", "Lost"]);
        // They take turns, since the machine's speed drifts.
        let mut all_runs = Vec::from_iter(contenders.iter().map(|contender| (contender, Vec::new())));
        for round in 0..if latency.is_zero() { INSTANT_RUNS } else { RUNS } {
            let due = all_runs.iter_mut().filter(|(contender, _)| round == 0 || contender.is_quick());
            due.for_each(|(contender, runs)| runs.push(self.done_by(**contender)));
        }
        for (contender, mut runs) in all_runs {
            runs.sort_by_key(|(run, _)| run.wall);
            let (run, lost) = (&runs[runs.len() / 2].0, runs.iter().map(|(_, lost)| lost).sum::<usize>());
            let share = format!("{:.1}%", 100.0 * ideal.div_duration_f64(run.wall));
            let share = if ideal.is_zero() { "-".into() } else { share };
            table.row([
                contender.name(),
                seconds(run.wall),
                share,
                run.cpu_cell(),
                run.memory_cell(),
                lost.to_string(),
            ]);
        }
    }

    /// Also counts the rows that did not come out.
    fn done_by(&self, contender: Contender<'_>) -> (Measured, usize) {
        let latency = self.latency;
        let sandbox = Sandbox::new(move |_| Answer::text(REPLY).after(latency));
        sandbox.provider.keep_no_calls();
        let row = |n| json!({"text": format!("Review {n}: it arrived a day late, but it works well and the battery lasts.")});
        sandbox.write("rows.jsonl", String::from_iter((0..self.rows).map(|n| format!("{}\n", row(n)))));
        let (url, workers) = (sandbox.base_url(), self.workers.to_string());
        let mut command = match contender {
            Contender::Python(peer) => peer.command(&sandbox, &["rows.jsonl", &url, &workers]),
            Contender::BareClient => {
                let mut client = Command::new(std::env::current_exe().unwrap());
                client.args([bare_client::COMMAND, "rows.jsonl", &url, &workers]);
                client.current_dir(sandbox.path(".")).env_clear();
                client
            }
            Contender::Ganger => {
                let mut map = sandbox.bare(&["map", "Summarize: {{text}}", "rows.jsonl", "-o", "out.jsonl"]);
                map.args(["-m", "openai:gpt-4o-mini", "--base-url", &url, "-j", &workers]);
                if self.workers > USUAL_FILES { with_usual_files(&map) } else { map }
            }
        };
        let run = measure(command.env("OPENAI_API_KEY", "dummy"));
        // What a peer asks of the internet is turned away, and is no fault of ganger's.
        if matches!(contender, Contender::Python(_)) {
            sandbox.provider.take_strays();
        }
        let output = std::fs::read_to_string(sandbox.path("out.jsonl")).unwrap_or_default();
        let is_right = |line: &&str| serde_json::from_str::<Value>(line).unwrap()["output"] == REPLY;
        (run, self.rows - output.lines().filter(is_right).count())
    }
}

impl Peer {
    /// With uv, since pip takes many minutes to choose Curator's dependencies.
    fn install(&self) {
        let succeed =
            |command: &mut Command| assert!(command.status().unwrap().success(), "{command:?} failed");
        let tools = cache().join("uv");
        if !tools.join("bin/uv").exists() {
            succeed(Command::new("python3").args(["-m", "venv"]).arg(&tools));
            succeed(Command::new(tools.join("bin/pip")).args(["install", "--quiet", "uv"]));
        }
        let uv = || Command::new(tools.join("bin/uv"));
        succeed(uv().args(["venv", "--quiet", "--allow-existing", "--python", "python3"]).arg(self.home()));
        succeed(uv().args(["pip", "install", "--quiet", "--python"]).arg(self.home()).args(self.packages));
    }

    fn command(&self, sandbox: &Sandbox, args: &[&str]) -> Command {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("bench/peers/{}.py", self.script));
        let mut command = Command::new(self.home().join("bin/python"));
        command
            .arg(script)
            .args(args)
            .current_dir(sandbox.path("."))
            .env_clear()
            .env("HOME", sandbox.path(".."));
        // No telemetry and no downloads. Whatever ignores that meets the stand-in as its proxy.
        let offline = [
            ("TELEMETRY_ENABLED", "false"),
            ("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
            ("HF_HUB_OFFLINE", "1"),
        ];
        command.envs(offline).env("HTTPS_PROXY", sandbox.provider.url()).env("NO_PROXY", "127.0.0.1");
        // Its first start compiles its modules, which the median leaves out.
        command
            .env("CURATOR_DISABLE_RICH_DISPLAY", "1")
            .env("PYTHONPYCACHEPREFIX", self.home().join("compiled"));
        command
    }

    fn home(&self) -> PathBuf {
        cache().join(self.script)
    }
}

fn cache() -> PathBuf {
    let usual = || std::env::home_dir().unwrap().join(".cache");
    std::env::var_os("XDG_CACHE_HOME").map_or_else(usual, PathBuf::from).join("ganger-bench")
}
