//! One server through all its connections, and what a host sees of it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use dsh_agent_loop::Agent;
use dsh_core::{Context, Error, Event, mode};
use dsh_llm::Message;
use dsh_llm::http::Clients;
use dsh_tools::{CallContext, Tools};
use dsh_workspace::Subprocess;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;

use crate::link::{Connection, Deadline};
use crate::secrets::Secrets;
use crate::{McpConfig, McpPrompt, code, offer};

pub(crate) type Services = (Arc<Tools>, Arc<dyn Subprocess>);

/// A server that a plugin has started. The handle does not keep it running.
#[derive(Clone)]
pub struct McpServer(pub(crate) Arc<Server>);

/// How a server's connection stands.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum McpStatus {
    /// The first attempt is under way.
    Starting,
    /// Its tools are listed and can be called.
    Connected,
    /// The connection failed for this reason, and will be tried again. Its tools stay listed.
    Reconnecting(Error),
    /// It failed for this reason and will not be tried again, or it was unloaded. It has no tools.
    Stopped(Error),
}

/// A server connected, or an attempt or a connection failed. It follows the server's scope.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct McpStatusChanged {
    /// The server.
    pub server: McpServer,
    /// The new status.
    pub status: McpStatus,
}

impl Event for McpStatusChanged {
    const NAME: &'static str = "mcp/status";
    const CONTAINED: bool = true;
    type Mode = mode::Emit;
}

impl McpServer {
    /// The servers that `cx` sees, sorted by name.
    pub fn all(cx: &Context) -> Vec<Self> {
        cx.registered::<Arc<Server>>().visible().map(|(_, server)| Self(server.clone())).collect()
    }

    /// The nearest server with this name, which is made to fit as in [`McpConfig::stdio`].
    pub fn named(cx: &Context, name: &str) -> Option<Self> {
        cx.registered::<Arc<Server>>().get(&crate::names::server(name)).cloned().map(Self)
    }

    /// Its name, as its tools' names have it.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// How its connection stands now.
    pub fn status(&self) -> McpStatus {
        self.0.status.lock().clone()
    }

    /// Its prompts, as it last listed them.
    pub fn prompts(&self) -> Vec<McpPrompt> {
        self.0.prompts.borrow().clone()
    }

    /// Has the server fill in a prompt, and gives it as one message that `agent` can be sent.
    ///
    /// # Cancel safety
    /// Dropping the future cancels the request.
    pub async fn prompt(
        &self,
        agent: &Agent,
        name: &str,
        arguments: &[(&str, &str)],
    ) -> Result<Message, Error> {
        offer::get_prompt(&self.0, agent, name, arguments).await
    }
}

impl fmt::Debug for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("McpServer").field(&self.name()).finish()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Entry,
    /// It gives way to an entry of its name.
    File,
}

pub(crate) struct Server {
    pub(crate) cx: Context,
    pub(crate) config: McpConfig,
    pub(crate) origin: Origin,
    pub(crate) tools: Arc<Tools>,
    pub(crate) subprocess: Arc<dyn Subprocess>,
    pub(crate) clients: Clients,
    /// Set from before its handshake until it is closed, so that unloading finds its process.
    pub(crate) connection: Mutex<Option<Arc<Connection>>>,
    pub(crate) offered: Mutex<offer::Offered>,
    pub(crate) prompts: watch::Sender<Vec<McpPrompt>>,
    status: Mutex<McpStatus>,
    secrets: Secrets,
}

impl Server {
    pub(crate) fn new(
        cx: &Context,
        config: McpConfig,
        secrets: Secrets,
        origin: Origin,
        (tools, subprocess): Services,
    ) -> Arc<Self> {
        Arc::new(Self {
            cx: cx.clone(),
            secrets: secrets.with(&config),
            config,
            origin,
            tools,
            subprocess,
            clients: Clients::default(),
            connection: Mutex::default(),
            offered: Mutex::default(),
            prompts: watch::Sender::default(),
            status: Mutex::new(McpStatus::Starting),
        })
    }

    pub(crate) fn name(&self) -> &str {
        &self.config.server_name
    }

    pub(crate) fn call_timeout(&self) -> Duration {
        Duration::from_millis(self.config.tool_call_timeout_ms)
    }

    pub(crate) fn set_status(self: &Arc<Self>, status: McpStatus) {
        *self.status.lock() = status.clone();
        let _contained =
            self.cx.emit(&McpStatusChanged { server: McpServer(self.clone()), status });
    }

    /// Names the server in an error, and takes its secrets out.
    pub(crate) fn blame(&self, error: &Error) -> Error {
        self.secrets.hide(error).context(format_args!("the MCP server `{}`", self.name()))
    }

    /// One request on the present connection. Its progress goes to `call`.
    pub(crate) async fn request(
        &self,
        method: &str,
        params: Value,
        call: Option<&CallContext>,
    ) -> Result<Value, Error> {
        let connection = self.connected()?;
        let deadline = Deadline::after(self.call_timeout());
        let answer = connection.request(method, params, deadline, call).await;
        let answer = answer.map_err(|error| self.blame(&error))?;
        // The next step should see the tools that this request made the server add.
        connection.signals.caught_up(deadline).await;
        Ok(answer)
    }

    fn connected(&self) -> Result<Arc<Connection>, Error> {
        let status = self.status.lock().clone();
        let message = match (status, self.connection.lock().clone()) {
            (McpStatus::Connected, Some(connection)) => return Ok(connection),
            (McpStatus::Reconnecting(why), _) => format!("try again later; {why}"),
            (McpStatus::Stopped(why), _) => why.to_string(),
            _ => format!("try again later; the MCP server `{}` is starting", self.name()),
        };
        Err(Error::new(code::MCP_UNAVAILABLE, format!("nothing was sent: {message}")))
    }
}
