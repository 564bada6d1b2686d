//! How long the embedded model takes to label short rows.
//!
//! It uses the default model in your Hugging Face cache, and downloads that if need be. If `LLAMA_SERVER` names
//! llama.cpp's server, that serves `LLAMA_MODEL` to a bare client. `tests/llama/to_gguf.py` makes such a file of the
//! same weights.

use std::process::Command;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use crate::bare_client;
use crate::measure::{measure, seconds};
use crate::process::{Launch, free_port};
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;
use crate::table::Table;

const PRODUCTS: [&str; 10] =
    ["phone", "headset", "charger", "case", "speaker", "keyboard", "watch", "camera", "cable", "lamp"];
const VERDICTS: [&str; 10] = [
    "stopped working after a week.",
    "is the best that I have owned.",
    "feels cheap, and it rattles.",
    "arrived early and works perfectly.",
    "was a waste of money.",
    "is sturdy and easy to use.",
    "broke the first time I dropped it.",
    "does all that I hoped for.",
    "gets far too hot to touch.",
    "is great value, and I would buy it again.",
];
const PROMPT: &str = "Classify the sentiment of this review: ";
const WORKERS: usize = 8;

struct Labelled {
    time: Duration,
    tokens: [u64; 3],
    labels: Vec<Value>,
}

pub fn run() {
    println!("100 one-sentence reviews labelled {WORKERS} at a time, with the time to load the model.\n");
    let reviews =
        VERDICTS.iter().flat_map(|verdict| PRODUCTS.map(|product| format!("The {product} {verdict}")));
    let reviews = Vec::from_iter(reviews);
    let table = Table::start(["", "Time", "Tokens in", "Of those, cached", "Tokens out", "Right"]);
    let show = |name: &str, Labelled { time, tokens, labels }| {
        // The verdicts alternate.
        let meant = ["negative", "positive"].into_iter().flat_map(|label| [label; PRODUCTS.len()]).cycle();
        let right = labels.iter().zip(meant).filter(|(label, meant)| label["sentiment"] == *meant).count();
        let [input, cached, output] = tokens.map(|count| count.to_string());
        table.row([name.into(), seconds(time), input, cached, output, right.to_string()]);
    };
    show("The embedded model", embedded(&reviews));
    if let Some(program) = std::env::var_os("LLAMA_SERVER") {
        show("llama-server", served(Command::new(program), &reviews));
    }
}

fn embedded(reviews: &[String]) -> Labelled {
    let sandbox = Sandbox::new(|_| Answer::hang());
    sandbox.write(
        "reviews.csv",
        reviews.iter().fold("text\n".to_owned(), |rows, review| format!("{rows}\"{review}\"\n")),
    );
    let map = || {
        let mut map =
            sandbox.bare(&["map", &format!("{PROMPT}{{{{text}}}}"), "reviews.csv", "--fresh", "--yes"]);
        map.args(["-j", &WORKERS.to_string(), "--fields", "sentiment: positive|negative"])
            .env_remove("HF_ENDPOINT");
        let kept = ["HOME", "HF_HOME", "HF_ENDPOINT"].map(|name| Some((name, std::env::var_os(name)?)));
        map.envs(kept.into_iter().flatten());
        map.env("XDG_CONFIG_HOME", sandbox.path("..")).env("GANGER_HOME", sandbox.store());
        map
    };
    assert!(map().args(["--limit", "1"]).output().unwrap().status.success());
    let (time, usage) = (measure(&mut map()).wall, sandbox.status()["usage"].take());
    let tokens =
        ["input_tokens", "cached_tokens", "output_tokens"].map(|count| usage[count].as_u64().unwrap());
    Labelled { time, tokens, labels: sandbox.ganger(&["result"]).column("output") }
}

/// The bare prompt, with a grammar, is the least that the server can read and write.
fn served(mut server: Command, reviews: &[String]) -> Labelled {
    // The embedded model's file is in the page cache too.
    let model = std::env::var_os("LLAMA_MODEL").unwrap();
    std::io::copy(&mut std::fs::File::open(&model).unwrap(), &mut std::io::sink()).unwrap();
    let (port, started) = (free_port().to_string(), Instant::now());
    server.env_clear().args(["--host", "127.0.0.1", "--port", &port, "--ctx-size", "8192"]);
    server.args(["--parallel", &WORKERS.to_string(), "--model"]).arg(model);
    let server = server.start();
    server.wait_until_it_says("listening on");

    let (client, url) = (bare_client::http(), format!("http://127.0.0.1:{port}/v1/chat/completions"));
    // Under a schema it writes twice as many tokens, with white space.
    let grammar = r#"root ::= "{\"sentiment\": \"" ("positive" | "negative") "\"}""#;
    let calls = reviews.iter().map(async |review| {
        let messages = json!([{"role": "user", "content": format!("{PROMPT}{review}")}]);
        let body = json!({"messages": messages, "temperature": 0, "grammar": grammar});
        client.post(&url).json(&body).send().await.unwrap().json::<Value>().await.unwrap()
    });
    let replies = tokio::runtime::Runtime::new()
        .unwrap()
        .block_on(stream::iter(calls).buffered(WORKERS).collect::<Vec<_>>());
    let total =
        |count| replies.iter().map(|reply| reply["usage"].pointer(count).unwrap().as_u64().unwrap()).sum();
    let label =
        |reply: &Value| serde_json::from_str(reply["choices"][0]["message"]["content"].as_str()?).ok();
    Labelled {
        time: started.elapsed(),
        tokens: ["/prompt_tokens", "/prompt_tokens_details/cached_tokens", "/completion_tokens"].map(total),
        labels: replies.iter().map(|reply| label(reply).unwrap_or_default()).collect(),
    }
}
