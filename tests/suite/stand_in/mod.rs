//! A stand-in provider on a loopback socket, which records every call and answers as a test tells it to.
//!
//! It speaks five formats, each only on its own path: `/v1/chat/completions`, `/v1/responses`,
//! `/v1/messages`, `/v1beta/models/MODEL:generateContent` and `/api/chat`. It streams when asked to.
//!
//! It has OpenAI's and Anthropic's batch APIs too: see `batches`.
//!
//! A call that names a real model meets that model's rules first: see `settings`, `thinking` and `cache`.

// Two test binaries include this, and neither uses all of it. A panic here is a failed test.
#![allow(dead_code, clippy::unwrap_used)]

mod answer;
mod batches;
mod cache;
mod connection;
mod format;
mod names;
mod settings;
mod stream;
mod thinking;
mod tools;

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub use answer::Answer;
pub use batches::Batches;

use self::cache::{Cache, CacheUse};
use self::connection::{Connection, HttpRequest};
use self::format::Format;
use self::thinking::Bindings;

const PATIENCE: Duration = Duration::from_secs(60);

/// One request for a model's answer.
#[derive(Debug, Clone)]
pub struct Call {
    /// Its place in the order of arrival, from 0.
    pub number: usize,
    pub path: String,
    /// The names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
    /// All the system and message text, tool calls and tool results, joined by newlines.
    pub prompt: String,
    /// Each picture, in base64.
    pub pictures: Vec<String>,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
    pub is_streamed: bool,
    /// What was sent in the format's schema mode.
    pub schema: Option<Value>,
    pub max_tokens: Option<u64>,
    pub model: String,
    pub at: Instant,
    /// The rule of the real model that it broke. It then gets a 400, and the test is not asked for an answer.
    pub refusal: Option<String>,
    pub cache: CacheUse,
}

impl Call {
    pub fn is_batched(&self) -> bool {
        self.headers.contains_key(batches::MARK)
    }

    /// With those that were read from the cache or written to it.
    pub fn input_tokens(&self) -> usize {
        self.prompt.len().div_ceil(4)
    }
}

/// The server. Dropping it closes every connection.
pub struct StandIn {
    address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    answer: Box<dyn Fn(&Call) -> Answer + Send + Sync>,
    books: Mutex<Books>,
    batches: Mutex<Batches>,
    call_arrived: Condvar,
}

#[derive(Default)]
struct Books {
    calls: Vec<Call>,
    strays: Vec<String>,
    cache: Cache,
    bindings: Bindings,
    in_flight: usize,
    peak_in_flight: usize,
    connections: Vec<Weak<TcpStream>>,
    forgets_calls: bool,
    is_closed: bool,
}

impl StandIn {
    /// `answer` runs on the connection's own thread, so it may sleep or block.
    pub fn start(answer: impl Fn(&Call) -> Answer + Send + Sync + 'static) -> Self {
        let listener = listen();
        let shared = Shared {
            answer: Box::new(answer),
            books: Mutex::default(),
            batches: Mutex::default(),
            call_arrived: Condvar::new(),
        };
        let stand_in = Self { address: listener.local_addr().unwrap(), shared: Arc::new(shared) };
        let shared = Arc::clone(&stand_in.shared);
        thread::spawn(move || accept(&listener, &shared));
        stand_in
    }

    /// `http://127.0.0.1:PORT`, with no path.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Makes a call as a client would, and gives the reply's status and body.
    pub fn post(&self, path: &str, headers: &[(&str, &str)], body: &Value) -> (u16, String) {
        let (mut stream, mut response) = (TcpStream::connect(self.address).unwrap(), String::new());
        let headers = String::from_iter(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        let body = body.to_string();
        write!(stream, "POST {path} HTTP/1.1\r\n{headers}content-length: {}\r\n\r\n{body}", body.len())
            .unwrap();
        stream.shutdown(Shutdown::Write).unwrap();
        stream.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
    }

    /// Every call so far, answered or not. A request for an unknown path is not a call.
    pub fn calls(&self) -> Vec<Call> {
        self.shared.books().calls.clone()
    }

    /// The batch API's rules and records.
    pub fn batches(&self) -> MutexGuard<'_, Batches> {
        self.shared.batches.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// From now on calls are answered and forgotten, so that a million of them fit in memory.
    pub fn keep_no_calls(&self) {
        self.shared.books().forgets_calls = true;
    }

    /// The paths of the requests that were not calls, since this was last asked.
    pub fn take_strays(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.books().strays)
    }

    /// The most calls that have waited for their answers at once.
    pub fn peak_in_flight(&self) -> usize {
        self.shared.books().peak_in_flight
    }

    /// Blocks until this many calls have arrived.
    #[track_caller]
    pub fn wait_for_calls(&self, count: usize) {
        let too_few = |books: &mut Books| books.calls.len() < count;
        let waited = self.shared.call_arrived.wait_timeout_while(self.shared.books(), PATIENCE, too_few);
        let arrived = waited.unwrap().0.calls.len();
        assert!(arrived >= count, "{arrived} of {count} calls arrived in {PATIENCE:?}");
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        let mut books = self.shared.books();
        books.is_closed = true;
        for stream in books.connections.iter().filter_map(Weak::upgrade) {
            let _ = stream.shutdown(Shutdown::Both);
        }
        drop(books);
        // Wakes the listener, so that it sees that it is closed.
        let _ = TcpStream::connect(self.address);
    }
}

/// The standard library's backlog is short, and a connection that does not fit in it waits a second.
fn listen() -> TcpListener {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
    let (within, socket) = (runtime.enter(), tokio::net::TcpSocket::new_v4().unwrap());
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let listener = socket.listen(4096).unwrap().into_std().unwrap();
    listener.set_nonblocking(false).unwrap();
    drop(within);
    runtime.shutdown_background();
    listener
}

fn accept(listener: &TcpListener, shared: &Arc<Shared>) {
    for stream in listener.incoming() {
        let mut books = shared.books();
        if books.is_closed {
            return;
        }
        let Ok(stream) = stream.map(Arc::new) else { continue };
        books.connections.push(Arc::downgrade(&stream));
        drop(books);
        let shared = Arc::clone(shared);
        thread::spawn(move || shared.serve(Connection::new(stream)));
    }
}

impl Shared {
    fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Answers requests until either side ends the connection.
    fn serve(&self, mut connection: Connection) -> Option<()> {
        loop {
            let request = connection.read_request()?;
            if request.path == "/v1/models" {
                connection.respond(200, &[], r#"{"object": "list", "data": []}"#)?;
                continue;
            }
            if request.path == "/api/show" {
                let can_see = !String::from_utf8_lossy(&request.body).contains("blind");
                let capabilities = ["completion", if can_see { "vision" } else { "tools" }];
                connection.respond(200, &[], &json!({ "capabilities": capabilities }).to_string())?;
                continue;
            }
            if batches::is_route(&request.path) {
                let (status, body) = self.batches.lock().unwrap().serve(self, &request)?;
                connection.respond(status, &[], &body)?;
                continue;
            }
            let format = Format::at(&request.path).filter(|_| request.method == "POST");
            let (Some(format), Ok(body)) = (format, serde_json::from_slice(&request.body)) else {
                self.books().strays.push(request.path);
                let (status, message) =
                    if format.is_some() { (400, "not JSON") } else { (404, "no such route") };
                let body = Format::ChatCompletions.error(status, message, None).to_string();
                connection.respond(status, &[], &body)?;
                continue;
            };
            let call = self.record(format, request, body);
            let answer =
                call.refusal.as_ref().map_or_else(|| (self.answer)(&call), |why| Answer::error(400, why));
            answer.wait(&mut connection);
            // Before the reply, or the client's next call could be counted alongside this one.
            self.books().in_flight -= 1;
            if answer.is_reply() {
                self.books().cache.store(&call.cache);
            }
            answer.send(format, &call, &mut connection)?;
        }
    }

    fn record(&self, format: Format, request: HttpRequest, body: Value) -> Call {
        let mut books = self.books();
        let mut call = Call {
            number: books.calls.len(),
            prompt: format::prompt(&body),
            pictures: format::pictures(&body),
            tools: tools::offered(&body),
            is_streamed: body["stream"] == true || request.path.ends_with(":streamGenerateContent"),
            schema: format.schema(&body),
            max_tokens: format.max_tokens(&body),
            model: format::model(&request.path, &body),
            path: request.path,
            headers: request.headers,
            body,
            at: Instant::now(),
            refusal: None,
            cache: CacheUse::default(),
        };
        call.refusal = settings::refusal(format, &call);
        match format {
            _ if call.refusal.is_some() => {}
            Format::Anthropic => call.refusal = books.bindings.refusal(&call),
            Format::ChatCompletions | Format::Responses => call.cache = books.cache.look_up(&call),
            Format::Gemini | Format::Ollama => {}
        }
        if !books.forgets_calls {
            books.calls.push(call.clone());
        }
        books.in_flight += 1;
        books.peak_in_flight = books.peak_in_flight.max(books.in_flight);
        self.call_arrived.notify_all();
        call
    }
}
