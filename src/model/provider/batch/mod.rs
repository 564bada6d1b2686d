//! A provider's batch API, which answers many calls within a day at half the price.
//!
//! Each call's body and reply are those of an ordinary call. Nothing here retries, since no provider's create is
//! idempotent.

mod anthropic;
mod openai;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{fmt, io};

use reqwest::{Method, RequestBuilder, StatusCode, Url};
use serde_json::Value;

use super::Route;
use super::api::Api;
use super::draft::Draft;
use super::failure::Fault;
use super::settings::{Adjustment, Adjustments, Settings};
use super::transport::{Lines, Transport};
use crate::graph::{Failure, FailureKind, Timestamp};
use crate::model::{Reply, Request};

/// How far back a lost batch is looked for, beyond the time of its create. The provider's clock may differ from ours.
const CLOCK_MARGIN: Timestamp = 25 * 60 * 60 * 1000;
const PAGE: &str = "100";

/// The batch API of one model.
pub(crate) struct BatchApi {
    pub(super) route: Arc<Route>,
    pub(super) responses: Option<Arc<Route>>,
    pub(super) transport: Transport,
    /// What the model's ordinary calls have taught.
    pub(super) adjustments: Arc<Mutex<Adjustments>>,
    pub(super) window: Option<u64>,
}

/// A batch's calls, as they will be sent.
pub(crate) struct Contents {
    label: String,
    route: Arc<Route>,
    adjustments: Adjustments,
    body: Vec<u8>,
}

/// The request that creates a batch.
pub(crate) struct Creation(Vec<u8>);

/// What came of looking for a batch whose create was not answered.
pub(crate) enum Search {
    Found(String),
    /// A batch may be the one, but that cannot be told until it ends.
    Undecided,
    Absent,
}

#[derive(Default)]
pub(crate) struct Status {
    pub phase: Phase,
    /// The calls that the provider is done with.
    pub done: u64,
    /// Those of them that it has answered, and so billed.
    pub answered: u64,
    /// Where its results are.
    pub results: Vec<Url>,
    /// The files that it has left with the provider.
    pub files: Vec<String>,
}

#[derive(Default)]
pub(crate) enum Phase {
    #[default]
    Running,
    /// Unless it was cut short, every call should have a result.
    Ended { is_cut_short: bool },
    /// None of its calls was made.
    Rejected(Failure),
    /// The provider knows no such batch.
    Gone,
}

/// One call's result, which can be read once its request is known.
pub(crate) struct CallResult {
    pub number: i64,
    form: Form,
    body: Result<Value, Fault>,
}

impl CallResult {
    pub fn is_answer(&self) -> bool {
        self.body.is_ok()
    }
}

/// How a call was asked, which decides how its reply is read. It is part of the call's id, since the process that
/// collects a batch may not be the one that sent it.
#[derive(Clone, Copy)]
struct Form {
    is_responses: bool,
    has_schema_mode: bool,
}

impl Form {
    fn id(self, label: &str, number: i64) -> String {
        format!("{label}-{number}-{}", 2 * u8::from(self.is_responses) + u8::from(self.has_schema_mode))
    }

    fn of_id(id: &str, label: &str) -> Option<(i64, Self)> {
        let (number, form) = id.strip_prefix(label)?.strip_prefix('-')?.split_once('-')?;
        let form: u8 = form.parse().ok()?;
        Some((number.parse().ok()?, Self { is_responses: form & 2 != 0, has_schema_mode: form & 1 != 0 }))
    }
}

impl BatchApi {
    pub(super) fn serves(api: Api) -> bool {
        matches!(api, Api::ChatCompletions | Api::Responses | Api::Anthropic)
    }

    pub fn contents(&self, label: &str) -> Contents {
        let adjustments = self.adjustments.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let route = Arc::clone(self.route_for(adjustments.contains(&Adjustment::UseResponses)));
        Contents { label: label.into(), route, adjustments, body: Vec::new() }
    }

    /// Adds a call, whose result will have this number.
    pub fn add(&self, contents: &mut Contents, number: i64, request: &Request) -> Result<(), Failure> {
        let Contents { label, route, adjustments, body } = contents;
        let Route { endpoint, schemas } = &**route;
        let mut write = || {
            let settings =
                Settings { is_flex: false, ..Settings::fit(request, endpoint, self.window, adjustments)? };
            let plan = request.schema.as_ref().map(|schema| schemas.plan(schema));
            let native = plan.as_ref().and_then(|plan| schemas.native(plan));
            let asking = native.or(plan.as_ref().map(|plan| &plan.prompted));
            let call = endpoint.api.encode(&Draft::new(endpoint, request, settings, asking))?;
            let form =
                Form { is_responses: endpoint.api == Api::Responses, has_schema_mode: native.is_some() };
            let id = form.id(label, number);
            let written: io::Result<()> = match endpoint.api {
                Api::Anthropic => anthropic::add(body, &id, &call),
                api => openai::add(body, api, &id, &call),
            };
            written.map_err(|cause| Fault::Unsendable(cause.to_string()))
        };
        write().map_err(|fault| fault.into_failure(endpoint, request))
    }

    /// Does all that must come before the create. Nothing is billed yet.
    pub async fn upload(&self, contents: Contents) -> Result<Creation, Failure> {
        match contents.route.endpoint.api {
            Api::Anthropic => Ok(anthropic::creation(contents.body)),
            api => openai::upload(self, api, &contents.label, contents.body).await,
        }
    }

    /// Returns the provider's id for the batch. After a failure that is unconfirmed, the batch may exist.
    pub async fn create(&self, creation: Creation) -> Result<String, Failure> {
        let url = self.batch_url(&[]);
        let sent =
            self.transport.fetch(self.transport.post(url.clone(), &self.route.endpoint.headers, creation.0));
        sent.await.and_then(|answer| text(&answer.body["id"])).map_err(|fault| {
            // A timeout or a conflict may come after the create has taken effect.
            let is_refused = matches!(&fault, Fault::Status { status, .. } if matches!(status.as_u16(), 400..=407 | 410..=429));
            let failure = self.failure(fault, url);
            Failure { unconfirmed: !is_refused && failure.kind != FailureKind::Unreachable, ..failure }
        })
    }

    /// Looks for a batch of this many calls that may have been created at `sent_at`. `others` are known not to be it.
    pub async fn find(
        &self,
        label: &str,
        (calls, sent_at): (u64, Timestamp),
        others: &[String],
    ) -> Result<Search, Failure> {
        let (mut search, mut last) = (Search::Absent, None::<String>);
        loop {
            let mut url = self.batch_url(&[]);
            let cursor = last.as_ref().map(|id| (if self.is_anthropic() { "after_id" } else { "after" }, id));
            url.query_pairs_mut().append_pair("limit", PAGE).extend_pairs(cursor);
            let page = self.ask(Method::GET, url.clone()).await?;
            // Taking a strange answer for an empty list would have the batch paid for twice.
            let batches = page["data"].as_array().ok_or_else(|| self.failure(Fault::Junk, url))?;
            for batch in batches {
                let id = batch["id"].as_str().unwrap_or_default().to_owned();
                let is_ours = match self.is_anthropic() {
                    _ if others.contains(&id) => Some(false),
                    _ if created_at(batch).is_some_and(|at| at < sent_at - CLOCK_MARGIN) => {
                        return Ok(search);
                    }
                    true => anthropic::is_labelled(self, batch, label, calls).await?,
                    false => Some(openai::is_labelled(batch, label)),
                };
                match is_ours {
                    Some(true) => return Ok(Search::Found(id)),
                    Some(false) => {}
                    None => search = Search::Undecided,
                }
                last = Some(id);
            }
            if page["has_more"] != true || batches.is_empty() {
                return Ok(search);
            }
        }
    }

    pub async fn status(&self, id: &str) -> Result<Status, Failure> {
        let url = self.batch_url(&[id]);
        match self.transport.fetch(self.request(Method::GET, url.clone())).await {
            Ok(answer) if self.is_anthropic() => Ok(anthropic::status(self, &answer.body)),
            Ok(answer) => Ok(openai::status(self, &answer.body)),
            Err(Fault::Status { status: StatusCode::NOT_FOUND, .. }) => {
                Ok(Status { phase: Phase::Gone, ..Status::default() })
            }
            Err(fault) => Err(self.failure(fault, url)),
        }
    }

    pub async fn cancel(&self, id: &str) -> Result<(), Failure> {
        self.ask(Method::POST, self.batch_url(&[id, "cancel"])).await.map(drop)
    }

    pub async fn results<'a>(&'a self, url: &Url, label: &'a str) -> Result<Results<'a>, Failure> {
        let lines = self.transport.lines(self.request(Method::GET, url.clone())).await;
        let lines = lines.map_err(|fault| self.failure(fault, url.clone()))?;
        Ok(Results { api: self, url: url.clone(), label, lines })
    }

    /// The reply to `request`, read as that to an ordinary call would be.
    pub fn reply(
        &self,
        CallResult { form, body, .. }: CallResult,
        request: &Request,
    ) -> Result<Reply, Failure> {
        let Route { endpoint, schemas } = &**self.route_for(form.is_responses);
        let decoded = body.and_then(|body| endpoint.api.decode(&body));
        let decoded = decoded.map_err(|fault| fault.into_failure(endpoint, request))?;
        let plan =
            request.schema.as_ref().filter(|_| form.has_schema_mode).map(|schema| schemas.plan(schema));
        let reply = Reply { is_half_price: true, ..decoded.into_reply(request, |turn| endpoint.keep(turn)) };
        Ok(super::restored(reply, plan.as_ref().and_then(|plan| plan.native.as_ref())))
    }

    /// Deletes these files. If none is known, it deletes any that was uploaded under the label.
    pub async fn delete_files(&self, label: &str, files: &[String]) -> Result<(), Failure> {
        if self.is_anthropic() { Ok(()) } else { openai::delete_files(self, label, files).await }
    }

    fn is_anthropic(&self) -> bool {
        self.route.endpoint.api == Api::Anthropic
    }

    fn route_for(&self, is_responses: bool) -> &Arc<Route> {
        self.responses.as_ref().filter(|_| is_responses).unwrap_or(&self.route)
    }

    fn batch_url(&self, rest: &[&str]) -> Url {
        let start: &[&str] = if self.is_anthropic() { &["v1", "messages", "batches"] } else { &["batches"] };
        self.route.endpoint.url_of(&[start, rest].concat())
    }

    fn request(&self, method: Method, url: Url) -> RequestBuilder {
        self.transport.request(method, url, &self.route.endpoint.headers)
    }

    async fn ask(&self, method: Method, url: Url) -> Result<Value, Failure> {
        let answer = self.transport.fetch(self.request(method, url.clone())).await;
        answer.map(|answer| answer.body).map_err(|fault| self.failure(fault, url))
    }

    fn failure(&self, fault: Fault, url: Url) -> Failure {
        let mut endpoint = self.route.endpoint.clone();
        endpoint.url = url;
        fault.into_failure(&endpoint, &Request::default())
    }
}

impl fmt::Debug for BatchApi {
    /// Its endpoint holds the key.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BatchApi").finish_non_exhaustive()
    }
}

/// A file of results, as it is downloaded.
pub(crate) struct Results<'a> {
    api: &'a BatchApi,
    url: Url,
    label: &'a str,
    lines: Lines,
}

impl Results<'_> {
    /// The next result that has the label.
    pub async fn next(&mut self) -> Result<Option<CallResult>, Failure> {
        while let Some(line) = self.next_line().await? {
            let Some((number, form)) = line["custom_id"].as_str().and_then(|id| Form::of_id(id, self.label))
            else {
                continue;
            };
            let body = if self.api.is_anthropic() { anthropic::body(line) } else { openai::body(line) };
            return Ok(Some(CallResult { number, form, body }));
        }
        Ok(None)
    }

    async fn next_line(&mut self) -> Result<Option<Value>, Failure> {
        self.lines.next().await.map_err(|fault| self.api.failure(fault, self.url.clone()))
    }
}

fn text(value: &Value) -> Result<String, Fault> {
    value.as_str().map(str::to_owned).ok_or(Fault::Junk)
}

/// OpenAI gives seconds, and Anthropic a date.
fn created_at(batch: &Value) -> Option<Timestamp> {
    let since_epoch = match &batch["created_at"] {
        Value::String(date) => {
            humantime::parse_rfc3339_weak(date).ok()?.duration_since(std::time::UNIX_EPOCH).ok()?
        }
        seconds => Duration::from_secs(seconds.as_u64()?),
    };
    since_epoch.as_millis().try_into().ok()
}

/// One call's error, as if an ordinary call had met it.
fn error(status: u64, body: &Value) -> Fault {
    let status = status.try_into().ok().and_then(|status| StatusCode::from_u16(status).ok());
    let status = status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    Fault::Status { status, headers: Box::default(), body: body.to_string() }
}
