//! `ganger ui`: the dashboard's server. The page is in `page/`, and asks for one JSON document for each view.

mod access;
mod actions;
mod activity;
mod assets;
mod critical;
mod files;
mod graph;
mod markdown;
mod plan;
mod refusal;
mod rows;
mod runs;
mod store;
mod timeline;

use std::io;
use std::net::Ipv4Addr;
use std::process::{Command, Stdio};
use std::sync::Arc;

use axum::routing::{get, post};
use axum::{Router, middleware};
use clap::Args;
use tokio::net::TcpListener;

use super::{Exit, journal, terminal};
use crate::error::{Error, Result};
use access::Access;
use store::Store;

const USUAL_PORT: u16 = 7426;

#[derive(Args)]
pub(super) struct UiArgs {
    /// The port on 127.0.0.1; 0 picks a free one [default: 7426, or a free one if that is taken]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Only print the address, and open no browser
    #[arg(long)]
    no_open: bool,
}

pub(super) async fn ui(args: UiArgs) -> Result<Exit> {
    let store = Store::new(journal()?);
    let listener = listen(args.port).await?;
    let broken = |cause: io::Error| Error::system(format!("the dashboard's socket failed: {cause}"));
    let access = Access::new(listener.local_addr().map_err(broken)?.port())?;
    terminal::print(&access.address())?;
    terminal::say("The dashboard is at that address. Ctrl-C stops it, and runs carry on.");
    if !args.no_open {
        open_browser(&access.address());
    }
    let guard = middleware::from_fn_with_state(Arc::new(access), access::guard);
    axum::serve(listener, routes().with_state(store).layer(guard)).await.map_err(broken)?;
    Ok(Exit::Succeeded)
}

fn routes() -> Router<Store> {
    Router::new()
        .route("/", get(assets::page))
        .route("/runs/{*view}", get(assets::page))
        .route("/assets/{*name}", get(assets::asset))
        .route("/api/runs", get(runs::list))
        .route("/api/runs/{run}", get(runs::heading))
        .route("/api/runs/{run}/overview", get(runs::overview))
        .route("/api/runs/{run}/analytics", get(runs::analytics))
        .route("/api/runs/{run}/timeline", get(timeline::timeline))
        .route("/api/runs/{run}/graph", get(graph::graph))
        .route("/api/runs/{run}/activity", get(activity::feed))
        .route("/api/runs/{run}/detail", get(activity::detail))
        .route("/api/runs/{run}/rows", get(rows::rows))
        .route("/api/runs/{run}/plan", get(plan::plan))
        .route("/api/runs/{run}/export", get(files::export))
        .route("/api/runs/{run}/artifact", get(files::artifact))
        .route("/api/runs/{run}/cancel", post(actions::cancel))
        .route("/api/runs/{run}/resume", post(actions::resume))
        .route("/api/runs/{run}/answer", post(actions::answer))
        .fallback(refusal::no_such_address)
        .method_not_allowed_fallback(refusal::wrong_method)
}

async fn listen(port: Option<u16>) -> Result<TcpListener> {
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

fn open_browser(address: &str) {
    let opener = match std::env::consts::OS {
        "macos" => "open",
        "windows" => "explorer",
        _ => "xdg-open",
    };
    let mut command = Command::new(opener);
    match command.arg(address).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn() {
        Ok(mut child) => drop(std::thread::spawn(move || child.wait())),
        Err(cause) => {
            terminal::say(&terminal::note(&format!("cannot open a browser with {opener}: {cause}")))
        }
    }
}
