//! An MCP server on stdio through which a coding agent starts and steers runs.
//!
//! It does no work itself. Each run is detached to a process of its own, so that it outlives the client.

mod coding;
mod detach;
mod folder;
mod group;
mod policy;
mod quality;
mod reading;
mod results;
mod start;
mod status;
mod steer;
mod tools;

use std::collections::BTreeMap;
use std::path::PathBuf;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde::de::IgnoredAny;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};

use self::policy::Policy;
use crate::error::{Error, Result};
use crate::journal::{AllowanceId, Journal, Run};
use crate::run::users_store;
use crate::text::clip;

/// The most JSON in a reply. Clients cut or refuse long ones, and the caller pays for every byte.
const REPLY_BYTES: usize = 20_000;
const PIPE_BYTES: usize = 64 << 10;

/// What the user started the server with.
pub(crate) struct Options {
    /// Settings by their keys.
    pub flags: BTreeMap<String, String>,
    pub config: Option<PathBuf>,
    /// Other models and agent CLIs that a caller may choose.
    pub offers: Vec<String>,
    pub allows_commands: bool,
}

struct Server {
    policy: Policy,
    journal: Journal,
}

/// Serves one client until it leaves.
pub(crate) async fn serve(options: Options, warn: fn(&str)) -> Result<()> {
    let policy = Policy::new(options)?;
    let journal = users_store()?;
    let (requests, relay) = tokio::io::duplex(PIPE_BYTES);
    tokio::spawn(relay_stdin(relay, warn));
    match (Server { policy, journal }).serve((requests, tokio::io::stdout())).await {
        Ok(service) => _ = service.waiting().await,
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        Err(cause) => {
            return Err(Error::usage(format!("the client did not open an MCP session: {cause}"))
                .with_hint("let an MCP client start this command; docs/guides/mcp.md says how"));
        }
    }
    Ok(())
}

/// A line that is not JSON has no id to answer to, and the SDK would drop it without a word.
async fn relay_stdin(mut relay: DuplexStream, warn: fn(&str)) -> std::io::Result<()> {
    let mut lines = BufReader::new(tokio::io::stdin()).split(b'\n');
    while let Some(mut line) = lines.next_segment().await? {
        match serde_json::from_slice::<IgnoredAny>(&line) {
            Ok(_) => {
                line.push(b'\n');
                relay.write_all(&line).await?;
            }
            Err(_) if line.trim_ascii().is_empty() => {}
            Err(cause) => warn(&format!(
                "passed over a line that is not JSON ({cause}); send one JSON-RPC message on each line"
            )),
        }
    }
    Ok(())
}

impl Server {
    fn allowance(&self) -> Result<AllowanceId> {
        self.journal.todays_allowance(&self.policy.folder.name(), &self.policy.cap)
    }

    /// Finds a run that was started over MCP in this folder. Other runs are reported as not found.
    fn find(&self, id: &str) -> Result<Run> {
        self.journal.served_in(&self.policy.folder.name(), Some(id), 1)?.pop().ok_or_else(|| {
            Error::usage(format!("there is no run `{id}` among those started over MCP in this folder"))
                .with_hint("call `status` with no run to list them")
        })
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("ganger", env!("CARGO_PKG_VERSION")))
            .with_instructions(format!("{}\n\n{}", tools::INSTRUCTIONS, self.policy.describe()))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::list(&self.policy)))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = request.arguments.unwrap_or_default().into();
        let result = match tools::call(self, &request.name, arguments, &context).await {
            Ok(reply) => CallToolResult::success(vec![ContentBlock::text(reply.to_string())]),
            Err(error) => {
                let error = error.respelt(reading::spell);
                let hint = error.hint().map(|hint| format!("\nhint: {}", clip(hint, REPLY_BYTES / 4)));
                let message =
                    format!("{}{}", clip(&error.to_string(), REPLY_BYTES / 2), hint.unwrap_or_default());
                CallToolResult::error(vec![ContentBlock::text(message)])
            }
        };
        Ok(result.into())
    }
}
