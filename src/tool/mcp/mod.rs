//! The MCP client: starts a run's servers, and offers their tools as our own.
//!
//! `config` says where a server is. A local one runs as a `process`, and each tool of either kind is a `remote`.

mod config;
mod process;
mod remote;
#[cfg(test)]
#[cfg(unix)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::RunningService;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport};
use rmcp::{RoleClient, ServiceExt};

pub(crate) use self::config::McpConfig;
use self::config::{Environment, Launch, Transport};
use self::process::Process;
use self::remote::RemoteTool;
use super::Tool;
use crate::error::{Error, Result};
use crate::model::http;
use crate::text::one_line;

/// Long enough for `npx` to download a server first.
const START_LIMIT: Duration = Duration::from_secs(60);
const CLOSE_LIMIT: Duration = Duration::from_secs(2);
/// An HTTP server's complaint may be a whole page.
const CAUSE_BYTES: usize = 500;

type Client = RunningService<RoleClient, ClientConfig>;

/// The servers of one run. Dropping this ends them too, but does not wait for it.
#[derive(Default)]
pub(crate) struct Servers {
    running: Vec<Server>,
    tools: BTreeMap<String, Vec<Arc<dyn Tool>>>,
}

struct Server {
    client: Client,
    listed: Vec<rmcp::model::Tool>,
    process: Option<Process>,
}

impl Servers {
    /// Starts all the servers or none. Local ones run in `folder`.
    pub async fn start(configs: &BTreeMap<String, McpConfig>, folder: &Path) -> Result<Self> {
        Self::start_within(START_LIMIT, configs, folder, |name| std::env::var_os(name)).await
    }

    async fn start_within(
        limit: Duration,
        configs: &BTreeMap<String, McpConfig>,
        folder: &Path,
        environment: Environment,
    ) -> Result<Self> {
        let launches = configs.iter().map(|(name, config)| config.launch(name, environment));
        let launches: Vec<Launch> = launches.collect::<Result<_>>()?;
        let running =
            try_join_all(launches.iter().map(|launch| Server::start(launch, folder, limit))).await?;

        let (mut tools, mut taken) = (BTreeMap::new(), BTreeSet::new());
        for (launch, server) in launches.iter().zip(&running) {
            let offer = |listed| RemoteTool::offer(launch, server.client.peer(), listed, &mut taken);
            tools.insert(launch.name.clone(), server.listed.iter().map(offer).collect());
        }
        Ok(Self { running, tools })
    }

    /// Every server's tools, named `SERVER__TOOL`.
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        self.tools.values().flatten().cloned().collect()
    }

    /// One server's tools. Their names do not always tell, since they are changed to suit providers.
    pub fn tools_of(&self, server: &str) -> &[Arc<dyn Tool>] {
        self.tools.get(server).map_or(&[], Vec::as_slice)
    }

    /// Ends every session and every process. Tools that are still held give errors from then on.
    pub async fn stop(self) {
        join_all(self.running.into_iter().map(Server::stop)).await;
    }
}

impl Server {
    async fn start(launch: &Launch, folder: &Path, limit: Duration) -> Result<Self> {
        match &launch.transport {
            Transport::Stdio(program) => {
                let (process, pipes) = Process::spawn(program, folder).map_err(|cause| {
                    failed(launch, &format!("cannot run `{}`: {cause}", program.name), "")
                })?;
                match Self::connect(pipes, limit).await {
                    Ok(server) => Ok(Self { process: Some(process), ..server }),
                    Err(cause) => Err(failed(launch, &cause, &process.stop().await)),
                }
            }
            Transport::Http(url) => {
                let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
                config.auth_header.clone_from(&launch.key);
                let transport =
                    StreamableHttpClientTransport::with_client(http::client_without_redirects()?, config);
                Self::connect(transport, limit).await.map_err(|cause| failed(launch, &cause, ""))
            }
        }
    }

    async fn connect<E, A>(
        transport: impl IntoTransport<RoleClient, E, A>,
        limit: Duration,
    ) -> Result<Self, String>
    where
        E: std::error::Error + Send + Sync + 'static,
    {
        let ganger = Implementation::new("ganger", env!("CARGO_PKG_VERSION"));
        let greeting = ClientConfig::new(ClientCapabilities::default(), ganger)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let handshake = async {
            let client = greeting.serve(transport).await.map_err(|cause| remote::not_greeted(&cause))?;
            let listed = client.list_all_tools().await.map_err(|cause| remote::not_served(&cause))?;
            Ok(Self { client, listed, process: None })
        };
        let late = |_| format!("it did not answer within {}", humantime::format_duration(limit));
        tokio::time::timeout(limit, handshake).await.map_err(late)?
    }

    async fn stop(mut self) {
        // However the session ends, there is nothing more to ask of it.
        let _ = self.client.close_with_timeout(CLOSE_LIMIT).await;
        if let Some(process) = self.process {
            process.stop().await;
        }
    }
}

fn failed(launch: &Launch, cause: &str, stderr: &str) -> Error {
    let name = &launch.name;
    let cause = one_line(&launch.without_secrets(cause), CAUSE_BYTES);
    let mut message = format!("the MCP server `{name}` did not start: {cause}");
    if !stderr.trim().is_empty() {
        message += &format!("\nits stderr ends:\n{}", launch.without_secrets(stderr.trim()));
    }
    let advice = match launch.transport {
        Transport::Stdio(_) => "check `command`, and name the variables that it needs in `pass_env`",
        Transport::Http(_) => "check `url` and `key_env`, and that the server speaks streamable HTTP",
    };
    Error::usage(message).with_hint(format!("under [mcp.{name}], {advice}"))
}
