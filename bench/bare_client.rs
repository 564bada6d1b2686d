//! The least that a durable client does, as the limit for ganger: one call a row through the same HTTP client, and
//! each answer synced to SQLite before its worker goes on. It has no retries, budget, or record of requests.
//!
//! The benchmark runs its own binary as this client: `bench bare-client ROWS.jsonl BASE_URL WORKERS`.

use std::io::Write;
use std::sync::{Arc, Mutex, mpsc};

use futures_util::future::join_all;
use rusqlite::Connection;
use serde_json::{Value, json};
use tokio::sync::oneshot;

pub const COMMAND: &str = "bare-client";

struct Answer {
    row: usize,
    text: String,
    stored: oneshot::Sender<()>,
}

pub fn run(args: &[String]) {
    let [rows, base_url, workers] = args else { panic!("give ROWS.jsonl BASE_URL WORKERS") };
    let rows = Vec::from_iter(std::fs::read_to_string(rows).unwrap().lines().map(str::to_owned));
    let rows = Arc::new(Mutex::new(rows.into_iter().enumerate()));
    let (journal, answers) = mpsc::channel();
    let writer = std::thread::spawn(move || write_journal(&answers));

    let client = http();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let workers = (0..workers.parse().unwrap()).map(move |_: usize| {
        let (rows, journal, client) = (Arc::clone(&rows), journal.clone(), client.clone());
        let (url, next_row) = (format!("{base_url}/chat/completions"), move || rows.lock().unwrap().next());
        tokio::spawn(async move {
            while let Some((row, line)) = next_row() {
                let (text, (stored, is_stored)) = (ask(&client, &url, &line).await, oneshot::channel());
                journal.send(Answer { row, text, stored }).unwrap();
                is_stored.await.unwrap();
            }
        })
    });
    runtime.block_on(async { join_all(workers).await }).into_iter().for_each(Result::unwrap);
    export(&writer.join().unwrap());
}

/// For plain HTTP, so it loads no root certificates.
pub fn http() -> reqwest::Client {
    #[allow(deprecated, reason = "ganger uses ring too")]
    rustls::crypto::ring::default_provider().install_default().unwrap();
    reqwest::Client::builder().tls_certs_only([]).no_proxy().build().unwrap()
}

async fn ask(client: &reqwest::Client, url: &str, line: &str) -> String {
    let row: Value = serde_json::from_str(line).unwrap();
    let prompt = format!("Summarize: {}", row["text"].as_str().unwrap());
    let body = json!({"model": "gpt-4o-mini", "messages": [{"role": "user", "content": prompt}]});
    let response = client.post(url).bearer_auth("dummy").json(&body).send().await.unwrap();
    let reply: Value = response.json().await.unwrap();
    reply["choices"][0]["message"]["content"].as_str().unwrap().into()
}

/// The answers that have piled up share a commit.
fn write_journal(answers: &mpsc::Receiver<Answer>) -> Connection {
    let mut journal = Connection::open("journal.db").unwrap();
    let schema = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
        CREATE TABLE answers (row INTEGER PRIMARY KEY, text TEXT)";
    journal.execute_batch(schema).unwrap();
    while let Ok(first) = answers.recv() {
        let group = Vec::from_iter([first].into_iter().chain(answers.try_iter()));
        let transaction = journal.transaction().unwrap();
        for Answer { row, text, .. } in &group {
            transaction
                .prepare_cached("INSERT INTO answers VALUES (?, ?)")
                .unwrap()
                .execute((row, text))
                .unwrap();
        }
        transaction.commit().unwrap();
        group.into_iter().for_each(|answer| answer.stored.send(()).unwrap());
    }
    journal
}

fn export(journal: &Connection) {
    let mut out = std::io::BufWriter::new(std::fs::File::create("out.jsonl").unwrap());
    let mut texts = journal.prepare("SELECT text FROM answers ORDER BY row").unwrap();
    for text in texts.query_map([], |row| row.get::<_, String>(0)).unwrap() {
        writeln!(out, "{}", json!({"output": text.unwrap()})).unwrap();
    }
    out.flush().unwrap();
}
