//! OpenAI's and Anthropic's batch APIs. A batch's calls are answered, and so billed, when it is created.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::connection::HttpRequest;
use super::format::{Format, list};
use super::{Answer, Shared};

/// The header that a batch's calls are recorded with.
pub const MARK: &str = "stand-in-batch";

type Response = (u16, String);

#[derive(Default)]
pub struct Batches {
    /// No batch ends unless it is cancelled.
    pub are_held: bool,
    /// A batch ends once it is this old.
    pub duration: Duration,
    /// The next batch answers only this many calls, and then expires or is cancelled.
    pub answers_only: Option<usize>,
    /// The most calls in the batches that have not ended.
    pub queue: Option<usize>,
    /// This many creates succeed without a reply.
    pub lost_replies: usize,
    /// What a gateway answers in place of those, unless the connection just ends.
    pub status_of_lost: Option<u16>,
    /// This many downloads have only the first 20 results, and a broken line.
    pub short_downloads: usize,
    /// This many listings lack the newest batch.
    pub stale_listings: usize,
    /// The batches that did not fit the queue.
    pub refused: usize,
    pub all: Vec<Batch>,
    /// Each one's name and content, by its id.
    pub files: BTreeMap<String, (String, String)>,
    files_made: usize,
}

pub struct Batch {
    pub calls: usize,
    pub is_cancelled: bool,
    id: String,
    /// What OpenAI's create said. Null at Anthropic.
    creation: Value,
    created: SystemTime,
    /// The lines of the calls that succeeded, and of the rest.
    results: [String; 2],
    has_expired: bool,
    is_refused: bool,
    has_ended: bool,
}

pub fn is_route(path: &str) -> bool {
    ["/v1/files", "/v1/batches", "/v1/messages/batches"].iter().any(|start| path.starts_with(start))
}

impl Batches {
    /// None if the connection is to end with no reply.
    pub(super) fn serve(&mut self, shared: &Shared, request: &HttpRequest) -> Option<Response> {
        self.end_due();
        let is_anthropic = request.path.starts_with("/v1/messages/");
        let path = Vec::from_iter(request.path.split('/').skip(if is_anthropic { 3 } else { 2 }));
        let place = path.get(1).and_then(|id| self.all.iter().position(|batch| batch.id == *id));
        let body = match (&*request.method, &path[..], place) {
            ("POST", ["files"], _) => self.upload(request),
            ("GET", ["files"], _) => page(self.files.keys().map(|id| self.file(id)).collect(), false),
            ("GET", ["files", id, "content"], _) if self.files.contains_key(*id) => {
                return Some(self.download(self.files[*id].1.clone()));
            }
            ("DELETE", ["files", id], _) if self.files.remove(*id).is_some() => {
                json!({"id": id, "object": "file", "deleted": true})
            }
            ("POST", ["batches"], _) => return self.create(shared, request, is_anthropic),
            ("GET", ["batches"], _) => self.list(request, is_anthropic),
            ("GET", ["batches", _], Some(place)) => self.all[place].json(request),
            ("GET", ["batches", _, "results"], Some(place)) if self.all[place].has_ended => {
                return Some(self.download(self.all[place].results.concat()));
            }
            ("POST", ["batches", _, "cancel"], Some(place)) => {
                self.all[place].is_cancelled |= !self.all[place].has_ended;
                self.all[place].json(request)
            }
            _ => return Some(error(is_anthropic, 404, "no such thing")),
        };
        Some((200, body.to_string()))
    }

    fn download(&mut self, lines: String) -> Response {
        let Some(left) = self.short_downloads.checked_sub(1) else { return (200, lines) };
        self.short_downloads = left;
        (200, "{\"cust\n".to_owned() + &String::from_iter(lines.split_inclusive('\n').take(20)))
    }

    fn end_due(&mut self) {
        for batch in self.all.iter_mut().filter(|batch| !batch.has_ended) {
            batch.has_ended =
                batch.is_cancelled || !self.are_held && batch.created.elapsed().unwrap() >= self.duration;
            for (id, lines) in batch.files().into_iter().zip(&batch.results) {
                self.files.extend(id.map(|id| (id, ("results.jsonl".into(), lines.clone()))));
            }
        }
    }

    fn upload(&mut self, request: &HttpRequest) -> Value {
        let boundary =
            format!("\r\n--{}", request.headers["content-type"].split_once("boundary=").unwrap().1);
        let body = std::str::from_utf8(&request.body).unwrap();
        let parts = Vec::from_iter(body.split(&boundary).filter_map(|part| part.split_once("\r\n\r\n")));
        let part =
            |name: &str| parts.iter().find(|(head, _)| head.contains(&format!(" name=\"{name}\""))).unwrap();
        assert_eq!(part("purpose").1, "batch");
        let name = part("file").0.split_once("filename=\"").unwrap().1.split('"').next().unwrap();
        self.files_made += 1;
        let id = format!("file-{}", self.files_made);
        self.files.insert(id.clone(), (name.into(), part("file").1.into()));
        self.file(&id)
    }

    fn file(&self, id: &str) -> Value {
        let (name, content) = &self.files[id];
        json!({
            "id": id, "object": "file", "bytes": content.len(), "created_at": 1, "filename": name, "purpose": "batch",
            "status": "processed",
        })
    }

    fn create(&mut self, shared: &Shared, request: &HttpRequest, is_anthropic: bool) -> Option<Response> {
        let mut creation: Value = serde_json::from_slice(&request.body).unwrap();
        let lines = match creation["input_file_id"].as_str() {
            Some(file) => {
                Vec::from_iter(self.files[file].1.lines().map(|line| serde_json::from_str(line).unwrap()))
            }
            None => Vec::from_iter(list(&creation.take()["requests"]).cloned()),
        };
        let ids = BTreeSet::from_iter(lines.iter().map(|line: &Value| line["custom_id"].as_str().unwrap()));
        let is_plain = |id: &&str| {
            id.len() <= 64 && id.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it))
        };
        if ids.len() < lines.len() || !ids.iter().all(is_plain) || !(1..=50_000).contains(&lines.len()) {
            return Some(error(is_anthropic, 400, "bad ids, or too many"));
        }
        let queued: usize = self.all.iter().filter(|batch| !batch.has_ended).map(|batch| batch.calls).sum();
        let is_refused = self.queue.is_some_and(|queue| queued + lines.len() > queue);
        self.refused += usize::from(is_refused);
        if is_refused && is_anthropic {
            return Some(error(true, 429, "too many requests are queued"));
        }
        let answered = if is_refused { 0 } else { self.answers_only.take().unwrap_or(lines.len()) };
        let mut batch = Batch {
            calls: lines.len(),
            is_cancelled: false,
            id: format!("{}batch_{}", if is_anthropic { "msg" } else { "" }, self.all.len()),
            creation,
            created: SystemTime::now(),
            results: Default::default(),
            has_expired: answered < lines.len(),
            is_refused,
            has_ended: is_refused,
        };
        // Results come in any order.
        for (place, line) in lines.into_iter().enumerate().rev().filter(|_| !is_refused) {
            batch.answer(shared, line, place < answered);
        }
        let reply = batch.json(request).to_string();
        self.all.push(batch);
        let is_lost = self.lost_replies > 0;
        self.lost_replies -= usize::from(is_lost);
        if is_lost {
            self.status_of_lost.map(|status| error(is_anthropic, status, "too slow"))
        } else {
            Some((200, reply))
        }
    }

    /// Pages are short, so that a client has to turn them.
    fn list(&mut self, request: &HttpRequest, is_anthropic: bool) -> Value {
        let is_stale = self.stale_listings > 0;
        self.stale_listings -= usize::from(is_stale);
        let cursor = if is_anthropic { "after_id=" } else { "after=" };
        let after = request.query.split('&').find_map(|pair| pair.strip_prefix(cursor));
        let mut batches =
            Vec::from_iter(self.all.iter().rev().filter(|batch| batch.creation.is_null() == is_anthropic));
        let start =
            after.map_or(usize::from(is_stale), |id| batches.iter().position(|it| it.id == id).unwrap() + 1);
        batches.drain(..start.min(batches.len()));
        page(batches.iter().take(2).map(|batch| batch.json(request)).collect(), batches.len() > 2)
    }
}

impl Batch {
    fn answer(&mut self, shared: &Shared, mut line: Value, is_reached: bool) {
        let (id, is_anthropic) = (line["custom_id"].take(), self.creation.is_null());
        assert!(
            is_anthropic || line["method"] == "POST" && line["url"] == self.creation["endpoint"],
            "{line}"
        );
        let path = line["url"].as_str().unwrap_or("/v1/messages").to_owned();
        let outcome = is_reached.then(|| {
            let (format, headers) =
                (Format::at(&path).unwrap(), BTreeMap::from([(MARK.into(), self.id.clone())]));
            let request =
                HttpRequest { method: "POST".into(), path, query: String::new(), headers, body: Vec::new() };
            let call =
                shared.record(format, request, line[if is_anthropic { "params" } else { "body" }].take());
            shared.books().in_flight -= 1;
            let refusal = call.refusal.clone().or(call.is_streamed.then(|| "a batch cannot stream".into()));
            refusal
                .map_or_else(|| (shared.answer)(&call), |why| Answer::error(400, why))
                .in_batch(format, &call)
        });
        let has_failed = !matches!(outcome, Some((200, _)));
        let line = match outcome {
            Some((200, message)) if is_anthropic => {
                json!({"custom_id": id, "result": {"type": "succeeded", "message": message}})
            }
            Some((_, error)) if is_anthropic => {
                json!({"custom_id": id, "result": {"type": "errored", "error": error}})
            }
            None if is_anthropic => json!({"custom_id": id, "result": {"type": "expired"}}),
            Some((status, body)) => json!({
                "id": "batch_req", "custom_id": id, "error": null,
                "response": {"status_code": status, "request_id": "req", "body": body},
            }),
            None => json!({
                "id": "batch_req", "custom_id": id, "response": null,
                "error": {"code": "batch_expired", "message": "The window ended first."},
            }),
        };
        self.results[usize::from(has_failed)] += &format!("{line}\n");
    }

    /// The ids of OpenAI's output file and error file.
    fn files(&self) -> [Option<String>; 2] {
        let has_files = self.has_ended && !self.creation.is_null();
        [0, 1].map(|file| {
            (has_files && !self.results[file].is_empty()).then(|| format!("file-{}-{file}", self.id))
        })
    }

    fn json(&self, request: &HttpRequest) -> Value {
        let [succeeded, failed] = self.results.each_ref().map(|lines| lines.lines().count());
        let Self { id, calls, created, creation, has_ended, .. } = self;
        let status = match (self.has_ended, self.is_cancelled) {
            _ if self.is_refused => ["failed", ""],
            (false, false) => ["in_progress"; 2],
            (false, true) => ["cancelling", "canceling"],
            (true, true) => ["cancelled", "ended"],
            (true, false) => [if self.has_expired { "expired" } else { "completed" }, "ended"],
        };
        if creation.is_null() {
            let [done, rest, processing] = if *has_ended { [succeeded, failed, 0] } else { [0, 0, *calls] };
            let [errored, expired] = if self.has_expired { [0, rest] } else { [rest, 0] };
            let date = humantime::format_rfc3339_micros(*created).to_string();
            return json!({
                "id": id, "type": "message_batch", "processing_status": status[1], "created_at": date, "expires_at": date,
                "archived_at": null, "cancel_initiated_at": null, "ended_at": has_ended.then_some(&date),
                "request_counts":
                    {"processing": processing, "succeeded": done, "errored": errored, "canceled": 0, "expired": expired},
                "results_url": has_ended.then(|| format!("http://{}/v1/messages/batches/{id}/results", request.headers["host"])),
            });
        }
        let [output, errors] = self.files();
        let full = json!({"object": "list", "data": [{"code": "token_limit_exceeded", "message": "The queue is full."}]});
        json!({
            "id": id, "object": "batch", "status": status[0], "endpoint": creation["endpoint"],
            "input_file_id": creation["input_file_id"], "completion_window": creation["completion_window"],
            "metadata": creation["metadata"], "created_at": created.duration_since(UNIX_EPOCH).unwrap().as_secs(),
            "output_file_id": output, "error_file_id": errors, "errors": self.is_refused.then_some(full),
            "request_counts": {"total": calls, "completed": succeeded, "failed": if *has_ended { failed } else { 0 }},
        })
    }
}

fn page(data: Vec<Value>, has_more: bool) -> Value {
    let [first, last] = [data.first(), data.last()].map(|entry| entry.map(|entry| entry["id"].clone()));
    json!({"object": "list", "data": data, "has_more": has_more, "first_id": first, "last_id": last})
}

fn error(is_anthropic: bool, status: u16, message: &str) -> Response {
    let format = if is_anthropic { Format::Anthropic } else { Format::ChatCompletions };
    (status, format.error(status, message, None).to_string())
}
