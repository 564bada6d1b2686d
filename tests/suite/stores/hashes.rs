//! The stored hashes of commands and of work. If one changed, an upgrade would start runs anew and buy answers again.

use std::fs::File;

use crate::jobs::diligent;
use crate::process::Launch;
use crate::sandbox::Sandbox;

#[test]
fn the_same_command_and_the_same_work_keep_their_hashes() {
    let job = "[[task]]\nid = 'a'\ncommand = 'echo item-1.'\n[[task]]\nid = 'b'\nprompt = 'Label item-2.'";
    let sandbox = Sandbox::new(diligent).with_rows(1).with_job(job);
    let job = sandbox.path("job.toml");
    let map = ["map", "Label {{text}}", "-", "--input-format", "csv", "--temperature", "0"];
    for args in [&map[..], &["run", "-f", job.to_str().unwrap(), "-j", "1"]] {
        // The folder and the provider's address count, so both must be the same each time.
        let mut command = sandbox.command(args);
        command.current_dir("/").env("GANGER_BASE_URL", "http://provider.invalid/v1");
        command
            .env("HTTP_PROXY", sandbox.provider.url())
            .stdin(File::open(sandbox.path("rows.csv")).unwrap());
        command.finish().exits(0);
    }
    assert_eq!(
        [
            sandbox.query("SELECT coalesce(hex(substr(fingerprint, 1, 8)), '') FROM runs ORDER BY key"),
            sandbox.query("SELECT hex(substr(work, 1, 8)) FROM attempts ORDER BY id"),
        ]
        .concat(),
        ["F53740C60868E3B5", "B30CB8812634463F", "DC41C85DC6114DE9", "737F8F2B6D405158", "0DEC57B46FEA85E0"]
    );
}
