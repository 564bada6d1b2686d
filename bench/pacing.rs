//! How near ganger comes to a rate limit that it is not told, and how many 429s it takes to find it.

use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use crate::measure::{measure, seconds};
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;
use crate::table::Table;

const ROWS: usize = 600;
const WORKERS: &str = "200";
const LATENCY: Duration = Duration::from_millis(100);
const REPLY: &str = "done";

#[derive(Clone, Copy)]
enum Limit {
    /// A token bucket that holds one second's worth, and starts full.
    PerSecond(f64),
    AtOnce(usize),
}

struct Provider {
    limit: Limit,
    sends_headers: bool,
    load: Mutex<Load>,
}

struct Load {
    /// How far the bucket is from full.
    drawn: f64,
    refilled_at: Instant,
    in_flight: usize,
}

pub fn run() {
    println!("{ROWS} rows at `-j {WORKERS}`, with replies that take {LATENCY:?}.\n");
    let table =
        Table::start(["Limit", "Lost", "Time", "Ideal", "Share of the ideal rate", "429s", "CPU", "Memory"]);
    for (name, limit, sends_headers) in [
        ("50 a second", Limit::PerSecond(50.0), true),
        ("50 a second, bare 429s", Limit::PerSecond(50.0), false),
        ("3 at once", Limit::AtOnce(3), true),
        ("3 at once, bare 429s", Limit::AtOnce(3), false),
    ] {
        let load = Mutex::new(Load { drawn: 0.0, refilled_at: Instant::now(), in_flight: 0 });
        let provider = Provider { limit, sends_headers, load };
        let sandbox = Sandbox::new(move |_| provider.answer()).with_rows(ROWS);
        let run = measure(&mut sandbox.map_command(&["-j", WORKERS]));
        let lost = run.lost(ROWS, REPLY);
        table.row([
            name.into(),
            lost.to_string(),
            seconds(run.wall),
            seconds(limit.ideal_time()),
            format!("{:.0}%", 100.0 * limit.ideal_time().div_duration_f64(run.wall)),
            (sandbox.calls().len() - (ROWS - lost)).to_string(),
            run.cpu_cell(),
            run.memory_cell(),
        ]);
    }
}

impl Limit {
    fn ideal_time(self) -> Duration {
        match self {
            Self::PerSecond(rate) => Duration::from_secs_f64((ROWS as f64 - rate) / rate) + LATENCY,
            Self::AtOnce(calls) => LATENCY * ROWS.div_ceil(calls) as u32,
        }
    }
}

impl Provider {
    fn answer(&self) -> Answer {
        let (is_admitted, mut headers) = self.admit();
        let answer = if is_admitted {
            thread::sleep(LATENCY);
            self.load.lock().unwrap().in_flight -= 1;
            Answer::text(REPLY)
        } else {
            headers.push(("retry-after", "1".into()));
            Answer::error(429, "too many requests").code("rate_limit_exceeded")
        };
        let headers = headers.into_iter().filter(|_| self.sends_headers);
        headers.fold(answer, |answer, (name, value)| answer.header(name, value))
    }

    /// Whether a call may come in, and the headers that describe the limit.
    fn admit(&self) -> (bool, Vec<(&'static str, String)>) {
        let mut load = self.load.lock().unwrap();
        let (is_admitted, headers) = match self.limit {
            Limit::AtOnce(calls) => (load.in_flight < calls, Vec::new()),
            Limit::PerSecond(rate) => (load.draw(rate), load.headers(rate)),
        };
        load.in_flight += usize::from(is_admitted);
        (is_admitted, headers)
    }
}

impl Load {
    fn draw(&mut self, rate: f64) -> bool {
        let now = Instant::now();
        self.drawn = (self.drawn - (now - self.refilled_at).as_secs_f64() * rate).max(0.0);
        self.refilled_at = now;
        let has_token = self.drawn + 1.0 <= rate;
        self.drawn += f64::from(has_token);
        has_token
    }

    fn headers(&self, rate: f64) -> Vec<(&'static str, String)> {
        vec![
            ("x-ratelimit-limit-requests", (rate * 60.0).to_string()),
            ("x-ratelimit-remaining-requests", (rate - self.drawn).floor().to_string()),
            ("x-ratelimit-reset-requests", format!("{}ms", (1000.0 * self.drawn / rate).ceil())),
        ]
    }
}
