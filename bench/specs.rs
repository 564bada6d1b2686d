//! Whether ten specs take as long as one.

use std::time::Duration;

use crate::measure::{measure, seconds};
use crate::planner::{Asked, Planner, asked};
use crate::sandbox::Sandbox;
use crate::table::Table;

const SPEC_TIME: Duration = Duration::from_secs(2);

pub fn run() {
    println!("A whole plan at `-j 10`, in which a spec takes 2 s and every other reply is instant.\n");
    let [one, ten] = [1, 10].map(|subtasks| {
        let planner = Planner::of(subtasks);
        let sandbox = Sandbox::new(move |call| match asked(call) {
            Some(Asked::Specs(_)) => planner.answer(call).after(SPEC_TIME),
            _ => planner.answer(call),
        });
        let sandbox = sandbox.with_repository(&[("src/lib.rs", "")]);
        measure(&mut sandbox.command(&["plan", "Add it", "--yes", "-j", "10"])).wall
    });
    Table::start(["One spec", "Ten specs", "Ratio"]).row([
        seconds(one),
        seconds(ten),
        format!("{:.2}", ten.div_duration_f64(one)),
    ]);
}
