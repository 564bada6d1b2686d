//! A stand-in for an OpenTelemetry collector, over HTTP/1.1 on a loopback socket.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;
use serde_json::{Map, Value};

#[derive(Clone)]
pub struct Export {
    pub path: String,
    /// The names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub resource: Value,
    /// As in OTLP's JSON, but with each attribute as a field.
    pub spans: Vec<Value>,
}

#[derive(Clone)]
pub struct Receiver {
    pub url: String,
    taken: Arc<Mutex<Vec<Export>>>,
}

impl Receiver {
    pub fn start() -> Self {
        Self::answering(|_| Some(200))
    }

    /// `status` says how each request is answered, if it ever is.
    pub fn answering(status: impl Fn(&Export) -> Option<u16> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let receiver =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), taken: Arc::default() };
        let (taken, status) = (Arc::clone(&receiver.taken), Arc::new(status));
        thread::spawn(move || {
            for stream in listener.incoming() {
                let (taken, status) = (Arc::clone(&taken), Arc::clone(&status));
                thread::spawn(move || {
                    let mut stream = BufReader::new(stream.unwrap());
                    while let Some(export) = read(&mut stream) {
                        let Some(status) = status(&export) else { continue };
                        taken.lock().unwrap().extend((status == 200).then_some(export));
                        let answer = format!("HTTP/1.1 {status} \r\ncontent-length: 0\r\n\r\n");
                        _ = stream.get_mut().write_all(answer.as_bytes());
                    }
                });
            }
        });
        receiver
    }

    pub fn has_answered(&self) -> bool {
        !self.taken.lock().unwrap().is_empty()
    }

    /// The requests that it took.
    pub fn exports(&self) -> Vec<Export> {
        self.taken.lock().unwrap().clone()
    }

    pub fn spans(&self) -> Vec<Value> {
        self.exports().into_iter().flat_map(|export| export.spans).collect()
    }

    pub fn named(&self, name: &str) -> Vec<Value> {
        self.spans().into_iter().filter(|span| span["name"] == name).collect()
    }

    /// For each span, sorted, the names from the top of its trace down to it.
    pub fn paths(&self) -> Vec<String> {
        paths(&self.spans(), "/spanId", "parentSpanId")
    }
}

pub fn paths(spans: &[Value], id: &str, parent: &str) -> Vec<String> {
    let by_id = BTreeMap::from_iter(spans.iter().map(|span| (span.pointer(id).unwrap().as_str(), span)));
    assert_eq!(by_id.len(), spans.len(), "a span came twice");
    let path = |span| {
        let upwards =
            std::iter::successors(Some(span), |span: &&Value| by_id.get(&span[parent].as_str()).copied());
        let mut names = Vec::from_iter(upwards.map(|span| span["name"].as_str().unwrap()));
        names.reverse();
        names.join(" > ")
    };
    let mut paths = Vec::from_iter(spans.iter().map(path));
    paths.sort();
    paths
}

fn read(stream: &mut BufReader<TcpStream>) -> Option<Export> {
    let mut lines = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let path = lines.next()?.split(' ').nth(1)?.to_owned();
    let header =
        |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
    let headers = BTreeMap::from_iter(lines.filter_map(header));
    let mut body = vec![0; headers.get("content-length")?.parse().unwrap()];
    stream.read_exact(&mut body).ok()?;
    let request: Value = match &*headers["content-type"] {
        "application/json" => serde_json::from_slice(&body).unwrap(),
        _ => serde_json::to_value(ExportTraceServiceRequest::decode(&*body).unwrap()).unwrap(),
    };
    let batch = &request["resourceSpans"][0];
    let spans = batch["scopeSpans"][0]["spans"].as_array().unwrap().iter().map(flatten).collect();
    Some(Export { path, headers, resource: flatten(&batch["resource"]), spans })
}

fn flatten(holder: &Value) -> Value {
    let mut fields: Map<_, _> = holder.as_object().unwrap().clone();
    for attribute in fields.remove("attributes").unwrap().as_array().unwrap() {
        let (kind, value) = attribute["value"].as_object().unwrap().iter().next().unwrap();
        let value = if kind == "intValue" {
            value.as_str().unwrap().parse::<i64>().unwrap().into()
        } else {
            value.clone()
        };
        fields.insert(attribute["key"].as_str().unwrap().into(), value);
    }
    fields.into()
}
