//! What is said and asked before the embedded model is downloaded. Its inference is tested in the library.

use crate::jobs::*;
use crate::process::Launch;
use crate::sandbox::Sandbox;

const LONG_JOB: [&str; 4] = ["map", "Sum up {{text}}", "long.txt", "--lines"];

fn with_long_job() -> Sandbox {
    let sandbox = Sandbox::new(diligent);
    sandbox.write("long.txt", String::from_iter((0..600).map(|n| format!("{n}{}\n", " word".repeat(1500)))));
    sandbox
}

#[test]
fn an_hours_long_job_is_refused_before_the_download_when_nobody_can_be_asked() {
    let sandbox = with_long_job();
    sandbox.bare(&LONG_JOB).finish().exits(2).says("would take the embedded model about").says("--yes");
    assert!(sandbox.runs().is_empty());
}

#[test]
fn yes_lets_an_hours_long_job_go_on_to_the_download() {
    let sandbox = with_long_job();
    sandbox.bare(&LONG_JOB).arg("--yes").finish().says("would take the embedded model about");
    assert!(!sandbox.provider.take_strays().is_empty());
}

#[test]
fn a_key_in_the_environment_does_not_displace_the_embedded_model() {
    let sandbox = Sandbox::new(diligent);
    let mut command = sandbox.bare(&["run", REQUEST]);
    command.env("OPENAI_API_KEY", "dummy").env("OPENAI_BASE_URL", sandbox.base_url());
    command.finish().says("the embedded model is small").says("-m openai:");
    assert!(sandbox.calls().is_empty() && !sandbox.provider.take_strays().is_empty());
}
