//! What `spawn` adds to an agent that does nothing.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::sandbox::Sandbox;
use crate::stand_in::Answer;
use crate::table::Table;

const TRIALS: usize = 101;

pub fn run() {
    println!("An agent that is `echo`, run {TRIALS} times.\n");
    let sandbox = Sandbox::new(|_| Answer::hang());
    sandbox.write_user_config("agents.echo.command = ['/bin/echo', 'done']");
    let alone = median(Command::new("/bin/echo").arg("done"));
    let table = Table::start(["Run", "Median", "Added"]);
    for (name, options) in [("`spawn`", &[][..]), ("`spawn --no-track`", &["--no-track"])] {
        let time = median(sandbox.bare(&["spawn", "echo", "-p", "Hello"]).args(options));
        table.row([name.into(), milliseconds(time), milliseconds(time - alone)]);
    }
}

fn median(command: &mut Command) -> Duration {
    let mut times = [(); TRIALS].map(|()| {
        let started = Instant::now();
        assert_eq!(command.output().unwrap().stdout, b"done\n");
        started.elapsed()
    });
    times.sort();
    times[TRIALS / 2]
}

fn milliseconds(time: Duration) -> String {
    format!("{:.1} ms", time.as_secs_f64() * 1000.0)
}
