//! Inputs and results that are too large for Temporal.

use std::fs;
use std::net::TcpStream;

use crate::jobs::diligent;
use crate::process::{Launch, free_port, wait_until};
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;
use crate::temporal::{Temporal, installed};

const JOB: &str = r#"
    [[task]]
    id = "writes"
    command = "yes | head -c 3000000"
    [[task]]
    id = "counts"
    command = "cat $GANGER_RESULTS/writes | grep -c y"
    needs = ["writes"]
"#;

#[test]
#[ignore = "needs a Temporal server"]
fn with_no_storage_the_error_names_the_limit_and_the_setting() {
    let (temporal, sandbox) = (Temporal::start(), Sandbox::new(diligent).with_job(JOB));
    let _worker = sandbox.worker(&temporal, "a", &["--allow-commands"]);
    let run = sandbox.owner(&temporal, &["run", "-f", "job.toml"]).finish().exits(1);
    run.says("its output takes 4.5 MB, and the limit through Temporal is 1.9 MB").says("--storage");

    sandbox.write("request.txt", "long ".repeat(500_000));
    let run = sandbox.owner(&temporal, &["spawn", "codex", "-p", "@request.txt"]).finish().exits(1);
    run.says("its input takes 2.5 MB").says("--storage");
}

#[test]
#[ignore = "needs a Temporal server"]
fn they_pass_through_a_folder_or_a_bucket_which_is_left_empty() {
    let (temporal, sandbox) = (Temporal::start(), Sandbox::new(diligent).with_job(JOB));
    let (folder, address) = (sandbox.path("../s3/bucket"), format!("127.0.0.1:{}", free_port()));
    fs::create_dir_all(&folder).unwrap();
    let mut s3 = installed("rclone");
    s3.args(["serve", "s3", "--addr", &address, "--auth-key", "dummy-id,dummy-secret", "--config", ""]);
    let _s3 = s3.arg(sandbox.path("../s3")).env("HOME", sandbox.path("..")).start();
    wait_until("the S3 server listens", || TcpStream::connect(&address).is_ok());
    let endpoint = format!("http://{address}");
    let variables = [
        ("AWS_ENDPOINT", &*endpoint),
        ("AWS_ALLOW_HTTP", "true"),
        ("AWS_ACCESS_KEY_ID", "dummy-id"),
        ("AWS_SECRET_ACCESS_KEY", "dummy-secret"),
    ];

    for storage in [folder.to_str().unwrap(), "s3://bucket/jobs"] {
        let mut worker = sandbox.worker_command(&temporal, "a", &["--allow-commands", "--storage", storage]);
        let _worker = worker.envs(variables).start();
        let mut run = sandbox.owner(&temporal, &["run", "-f", "job.toml", "--storage", storage]);
        run.envs(variables).finish().exits(0).prints("1500000");
        let files = std::process::Command::new("find").arg(&folder).args(["-type", "f"]).finish();
        assert_eq!(files.exits(0).stdout, "");
    }
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_reply_that_cannot_be_stored_stays_with_its_worker_until_it_can() {
    let (temporal, sandbox) =
        (Temporal::start(), Sandbox::new(|_| Answer::text("y".repeat(2_000_000))).with_rows(1));
    let (folder, link) = (sandbox.path("../storage"), sandbox.path("../mount"));
    let _worker = sandbox.worker(&temporal, "a", &["--storage", link.to_str().unwrap()]);
    fs::remove_dir(&link).unwrap();
    fs::write(&link, "").unwrap();
    let mut map = sandbox.fleet_map(&temporal, &["--storage", folder.to_str().unwrap()]);
    map.finish().exits(4).says("the worker a cannot report: cannot write to --storage");
    fs::remove_file(&link).unwrap();
    std::os::unix::fs::symlink(&folder, &link).unwrap();
    assert_eq!(map.finish().exits(0).column("output"), ["y".repeat(2_000_000)]);
    assert_eq!(sandbox.calls().len(), 1);
}
