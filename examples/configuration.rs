//! Separate settings for the supervisor and the workers, a role and a tool, and a job taken step by step.
//! `GANGER_MODEL` names the model.
#![allow(clippy::print_stdout)]

use std::time::Duration;

use ganger::{Gang, ModelSettings, Role, tool};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Count {
    /// The text whose words are counted.
    text: String,
}

#[tokio::main]
async fn main() -> ganger::Result<()> {
    let count_words =
        tool("count_words", "Count the words in a text.", |Count { text }, _caller| async move {
            Ok(text.split_whitespace().count().to_string())
        });
    let gang = Gang::builder()
        .user_config()
        .workers(3)
        .token_budget(200_000)
        .task_timeout(Duration::from_secs(600))
        .supervisor(ModelSettings::default().temperature(0.2).max_tokens(2000))
        .worker(ModelSettings::default().max_tokens(500))
        .named_worker("careful", ModelSettings::default().temperature(0.1))
        .named_worker("bold", ModelSettings::default().temperature(0.9))
        .role(Role::new("copywriter", "writes slogans", "Write slogans of at most eight words."))
        .tool(count_words.reading_only())
        .build()
        .await?;

    let job = gang.delegate("Write a slogan for each season's menu at a bakery", 4).await?;
    job.round_robin().await?;
    for worker in job.workers().await? {
        let tasks: Vec<_> = worker.tasks.iter().map(|task| task.name.as_str()).collect();
        println!("{} has {}", worker.name, tasks.join(", "));
    }

    let progress = job.execute().await?;
    println!("{} succeeded, {} failed", progress.succeeded, progress.failed);
    println!("{}", job.aggregate().await?);
    Ok(())
}
