//! The dashboard's server. The page is in `page/`, and asks for one JSON document for each view.

mod access;
mod actions;
mod activity;
mod api_error;
mod assets;
mod axis;
mod critical;
mod detail;
mod faithful;
mod files;
mod graph;
mod markdown;
mod options;
mod plan;
mod quality;
mod quotes;
mod rows;
mod runs;
mod store;
mod timeline;

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router, middleware};
use serde_json::Value;
use tokio::net::TcpListener;

use self::access::Access;
use self::api_error::{QueryArgs, Reply, RunName};
use self::options::Options;
use self::store::Store;
use crate::error::{Error, Result};
use crate::journal::{Digest, Run};
use crate::run::users_store;

const USUAL_PORT: u16 = 7426;

/// A server that has its port, and has yet to answer.
pub(crate) struct Dashboard {
    store: Store,
    listener: TcpListener,
    access: Access,
}

impl Dashboard {
    /// With no `port`, takes the usual one, or a free one if that is taken.
    pub async fn listen(port: Option<u16>) -> Result<Self> {
        let (store, listener) = (Store::new(users_store()?), bind(port).await?);
        let access = Access::new(listener.local_addr().map_err(broken)?.port())?;
        Ok(Self { store, listener, access })
    }

    /// It holds the token that lets a browser in.
    pub fn address(&self) -> String {
        self.access.address()
    }

    pub async fn serve(self) -> Result<()> {
        let guard = middleware::from_fn_with_state(Arc::new(self.access), access::guard);
        axum::serve(self.listener, routes().with_state(self.store).layer(guard)).await.map_err(broken)
    }
}

fn broken(cause: io::Error) -> Error {
    Error::system(format!("the dashboard's socket failed: {cause}"))
}

fn routes() -> Router<Store> {
    Router::new()
        .route("/", get(assets::page))
        .route("/runs/{*view}", get(assets::page))
        .route("/assets/{*name}", get(assets::asset))
        .route("/api/runs", get(list_runs))
        .route("/api/runs/{run}", view(runs::heading))
        .route("/api/runs/{run}/overview", view(runs::overview))
        .route("/api/runs/{run}/rows", view(rows::rows))
        .route("/api/runs/{run}/scores", view(quality::scores))
        .route("/api/runs/{run}/compare", view(quality::compare))
        .route("/api/runs/{run}/plan", view(plan::plan))
        .route("/api/runs/{run}/graph", view(graph::graph))
        .route("/api/runs/{run}/tasks", view(graph::tasks))
        .route("/api/runs/{run}/timeline", digested(timeline::timeline))
        .route("/api/runs/{run}/activity", digested(activity::feed))
        .route("/api/runs/{run}/analytics", digested(runs::analytics))
        .route("/api/runs/{run}/detail", of_run(|run, options| detail::detail(run, options).map(Json)))
        .route("/api/runs/{run}/export", of_run(files::export))
        .route("/api/runs/{run}/picture", of_run(files::picture))
        .route("/api/runs/{run}/artifact", of_run(files::artifact))
        .route("/api/runs/{run}/cancel", post(actions::cancel))
        .route("/api/runs/{run}/resume", post(actions::resume))
        .route("/api/runs/{run}/answer", post(actions::answer))
        .route("/api/runs/{run}/correct", post(actions::correct))
        .route("/api/runs/{run}/steer", post(actions::steer))
        .fallback(api_error::no_such_address)
        .method_not_allowed_fallback(api_error::wrong_method)
}

async fn list_runs(State(store): State<Store>, options: QueryArgs<Options>) -> Reply {
    let options = options?.0;
    store.with_journal(move |journal| Ok(Json(runs::list(journal, &options)?))).await
}

fn of_run<T: IntoResponse + Send + 'static>(
    serve: impl Fn(&Run, &Options) -> Reply<T> + Copy + Send + Sync + 'static,
) -> MethodRouter<Store> {
    get(move |State(store): State<Store>, name: RunName, options: QueryArgs<Options>| async move {
        let options = options?.0;
        store.with_run(name, move |run| serve(run, &options)).await
    })
}

fn view(read: fn(&Run, &Options) -> Result<Value>) -> MethodRouter<Store> {
    of_run(move |run, options| Ok(Json(read(run, options)?)))
}

/// The route of a view that needs all of a run's attempts.
fn digested(read: fn(&Run, &Digest, &Options) -> Result<Value>) -> MethodRouter<Store> {
    get(move |State(store): State<Store>, name: RunName, options: QueryArgs<Options>| async move {
        let options = options?.0;
        store.with_digest(name, move |run, digest| read(run, digest, &options).map(Json)).await
    })
}

async fn bind(port: Option<u16>) -> Result<TcpListener> {
    let number = port.unwrap_or(USUAL_PORT);
    let mut bound = TcpListener::bind((Ipv4Addr::LOCALHOST, number)).await;
    if bound.is_err() && port.is_none() {
        bound = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
    }
    bound.map_err(|cause| {
        let message = match cause.kind() {
            io::ErrorKind::AddrInUse => format!("port {number} is in use"),
            _ => format!("cannot listen on port {number}: {cause}"),
        };
        Error::usage(message).with_hint("name another with --port N, or take any free one with --port 0")
    })
}
