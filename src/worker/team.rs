//! The tools that an agent CLI shares with the run's other workers: the memory, and questions for the user.
//!
//! The worker serves them over MCP on a private socket. The CLI starts a copy of this program, which joins its own
//! stdin and stdout to that socket, so the agent needs no access to the store.

use std::convert::Infallible;
use std::ffi::OsString;
use std::fs::Permissions;
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tempfile::TempDir;
use tokio::net::UnixListener;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use super::{Activity, Ask, Host, ModelId, WorkerEnv};
use crate::model::ToolCall;
use crate::secret::mask;
use crate::tool::{COMMON_TOOLS, Caller, Tool, question};

const RELAY_COMMAND: &str = "__team";
const SOCKET: &str = "team";
const END_YOUR_TURN: &str = "The user will answer later. End your turn now, and do no more work: \
    you will be started again with the answer.";

type ToolOutput = Result<String, String>;

/// The server for one turn of an agent.
pub(super) struct Team {
    tools: Vec<Arc<dyn Tool>>,
    listener: UnixListener,
    /// Not the task's scratch folder, whose path may be too long for a socket.
    folder: TempDir,
    /// The agent has been told to wait for an answer.
    pub is_waiting: AtomicBool,
}

impl Team {
    /// None if the task has none of these tools.
    pub fn for_task(ask: &Ask, env: &WorkerEnv) -> io::Result<Option<Self>> {
        let is_given = |name: &&str| env.shares_tools_with_all || ask.tools.iter().any(|tool| tool == name);
        let names = COMMON_TOOLS.into_iter().filter(is_given).filter(|_| ask.model != ModelId::Supervisor);
        let tools = Vec::from_iter(names.filter_map(|name| env.tools.get(name).cloned()));
        if tools.is_empty() {
            return Ok(None);
        }
        let folder = tempfile::Builder::new()
            .prefix("ganger-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        let listener = UnixListener::bind(folder.path().join(SOCKET))?;
        Ok(Some(Self { tools, listener, folder, is_waiting: AtomicBool::new(false) }))
    }

    /// What the agent starts as its MCP server.
    pub fn command(&self) -> io::Result<Vec<String>> {
        relay_command(&self.folder.path().join(SOCKET))
    }

    /// Serves until it is dropped.
    pub async fn serve(&self, caller: &Caller, host: &dyn Host) -> Infallible {
        let (calls, mut requests) = mpsc::unbounded_channel();
        let server = Server { tools: self.tools.iter().map(|tool| describe(&**tool)).collect(), calls };
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                Ok((stream, _)) = self.listener.accept() => {
                    let server = server.clone();
                    connections.spawn(async move { server.serve(stream).await.ok()?.waiting().await.ok() });
                }
                // The agent may have stopped waiting for the reply.
                Some((call, reply)) = requests.recv() => drop(reply.send(self.run(call, caller, host).await)),
            }
        }
    }

    async fn run(&self, call: ToolCall, caller: &Caller, host: &dyn Host) -> ToolOutput {
        let tool = self.tools.iter().find(|tool| tool.spec().name == call.name);
        let tool = tool.ok_or_else(|| format!("there is no tool `{}`", call.name))?;
        let Some(question) = question::in_call(&call) else {
            return tool.call(call.arguments, caller).await.map(|text| mask(&text).into_owned());
        };
        host.track(Activity::Asked(question.clone()));
        host.ask(question).await.or_else(|_| {
            self.is_waiting.store(true, Ordering::Relaxed);
            Ok(END_YOUR_TURN.into())
        })
    }
}

fn describe(tool: &dyn Tool) -> rmcp::model::Tool {
    let spec = tool.spec();
    let annotations =
        ToolAnnotations::new().read_only(tool.only_reads()).destructive(false).open_world(false);
    let schema = spec.parameters.as_object().cloned().unwrap_or_default();
    rmcp::model::Tool::new(spec.name, spec.description, schema).with_annotations(annotations)
}

/// Passes each call to the worker, which alone has the tools and the host.
#[derive(Clone)]
struct Server {
    tools: Vec<rmcp::model::Tool>,
    calls: mpsc::UnboundedSender<(ToolCall, oneshot::Sender<ToolOutput>)>,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.clone()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (reply, output) = oneshot::channel();
        let call = ToolCall::new("", request.name, request.arguments.unwrap_or_default().into());
        // If the turn has ended, the reply is dropped with the call.
        _ = self.calls.send((call, reply));
        let result = match output.await.unwrap_or_else(|_| Err("the turn has ended".into())) {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(fault) => CallToolResult::error(vec![ContentBlock::text(fault)]),
        };
        Ok(result.into())
    }
}

/// A command whose stdin and stdout are joined to a socket.
pub(crate) fn relay_command(socket: &Path) -> io::Result<Vec<String>> {
    let words: [OsString; 3] = [std::env::current_exe()?.into(), RELAY_COMMAND.into(), socket.into()];
    Ok(words.iter().map(|word| word.to_string_lossy().into_owned()).collect())
}

/// In the copy that an agent starts, relays until either side closes.
pub(crate) fn relay_if_asked() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|first| first == RELAY_COMMAND)?;
    let relay = |socket| {
        let stream = UnixStream::connect(socket)?;
        let requests = stream.try_clone()?;
        std::thread::spawn(move || {
            pump(io::stdin(), &requests).and_then(|()| requests.shutdown(std::net::Shutdown::Both))
        });
        pump(&stream, io::stdout())
    };
    Some(relay(arguments.next()?).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

/// `io::copy` would splice, which keeps a pipe locked against its reader while it waits for more.
fn pump(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = [0; 8192];
    while let read @ 1.. = from.read(&mut buffer)? {
        to.write_all(&buffer[..read])?;
    }
    to.flush()
}
