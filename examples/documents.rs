//! A pipeline over the text files named as arguments: functions load them, workers label them, and the
//! throughput is reported. `GANGER_MODEL` names the model.
#![allow(clippy::print_stdout)]

use std::time::Instant;

use ganger::{Failure, FailureKind, Gang, Task};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Document {
    path: String,
    text: String,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Label {
    /// What the document is about, in a few words.
    topic: String,
    /// Whether it asks its reader to do something.
    needs_action: bool,
}

async fn load(path: String) -> Result<Document, Failure> {
    match tokio::fs::read_to_string(&path).await {
        Ok(text) => Ok(Document { path, text }),
        // Trying again would not help.
        Err(cause) => Err(Failure::new(FailureKind::Refused, cause.to_string())),
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let paths: Vec<_> = std::env::args().skip(1).collect();
    if paths.is_empty() {
        return Err("name some text files".into());
    }
    let gang = Gang::builder().user_config().workers(8).function("load", load).build().await?;
    let started = Instant::now();

    let loading = gang.submit(paths.iter().map(|path| Task::function(path, "load", path.as_str()))).await?;
    loading.execute().await?;
    for failure in loading.failures().await? {
        println!("{failure}");
    }
    let loaded = loading.tasks().await?.into_iter().filter_map(|task| task.output);
    let documents: Vec<Document> = loaded.map(serde_json::from_value).collect::<Result<_, _>>()?;

    let labelling = gang.delegate_map::<Label>("Label this document.\n\n{{text}}", &documents).await?;
    let progress = labelling.execute().await?;
    let seconds = started.elapsed().as_secs_f64();
    let labels = labelling.outputs::<Label>().await?;
    for (Document { path, .. }, label) in documents.iter().zip(&labels) {
        match label {
            Ok(Label { topic, needs_action: true }) => println!("{path}: {topic} (needs action)"),
            Ok(Label { topic, .. }) => println!("{path}: {topic}"),
            Err(failure) => println!("{path}: {}", failure.error),
        }
    }

    let labelled = labels.iter().flatten().count();
    let tokens = progress.spent.input_tokens + progress.spent.output_tokens;
    println!("{labelled} of {} documents in {seconds:.2} s", paths.len());
    println!("{:.1} documents and {:.0} tokens a second", labelled as f64 / seconds, tokens as f64 / seconds);
    Ok(())
}
