//! A task fails, and is given to another worker. `GANGER_MODEL` names the model.
//!
//! One worker is allowed too few tokens to finish a reply, so its tasks really fail.
#![allow(clippy::print_stdout)]

use ganger::{Event, Gang, ModelSettings, Reassignment};

#[tokio::main]
async fn main() -> ganger::Result<()> {
    let gang = Gang::builder()
        .user_config()
        .named_worker("thorough", ModelSettings::default())
        .named_worker("terse", ModelSettings::default().max_tokens(16))
        .build()
        .await?;
    let job = gang.delegate("Explain, in a paragraph each, how four kinds of bridge carry load", 4).await?;
    job.round_robin().await?;

    let mut events = job.subscribe();
    let watcher = tokio::spawn(async move {
        while let Ok(event) = events.recv().await {
            if let Event::TaskFailed { task, error, .. } = event {
                println!("{task} failed: {error}");
            }
        }
    });

    let progress = job.execute().await?;
    println!("first pass: {} succeeded, {} failed", progress.succeeded, progress.failed);

    for failure in job.failures().await? {
        job.reassign(&failure.task, Reassignment::new().worker("thorough")).await?;
    }
    // Only what failed is done again.
    let progress = job.execute().await?;
    println!("second pass: {} succeeded, {} failed", progress.succeeded, progress.failed);
    println!("{}", job.aggregate().await?);

    // The events end with the job.
    drop(job);
    watcher.await.ok();
    Ok(())
}
