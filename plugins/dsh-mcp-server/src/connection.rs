//! What one client's requests do.

use std::borrow::Cow;
use std::convert::Infallible;
use std::future::pending;

use dsh_core::{Context, Error};
use dsh_llm::ToolCall;
use dsh_tools::{ToolView, Tools};
use rmcp::model::{CallToolRequestParams, CallToolResponse, ErrorData, Implementation};
use rmcp::model::{ListToolsResult, PaginatedRequestParams, ProtocolVersion};
use rmcp::model::{ServerCapabilities, ServerConfig, Tool};
use rmcp::service::RequestContext;
use rmcp::{RoleServer, ServerHandler};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::McpServerConfig;
use crate::approval::Client;
use crate::caller::Caller;
use crate::{progress, results};

#[derive(Clone)]
pub(crate) struct McpServer {
    pub(crate) cx: Context,
    pub(crate) config: McpServerConfig,
    pub(crate) tools_changed: watch::Sender<()>,
    pub(crate) stopped: CancellationToken,
}

/// Later revisions do not let a server ask its client during a call.
const NEWEST: ProtocolVersion = ProtocolVersion::V_2025_11_25;

pub(crate) struct Connection {
    server: McpServer,
    closing: CancellationToken,
    /// Made at the first call, so that a client which only looks leaves no session.
    caller: OnceCell<Caller>,
}

impl Connection {
    pub(crate) fn new(server: McpServer, closing: CancellationToken) -> Self {
        Self { server, closing, caller: OnceCell::new() }
    }

    pub(crate) async fn first_list(&self) -> Result<Vec<Tool>, Error> {
        self.server.config.warn_of_idle_names(&self.view().await?);
        self.list().await
    }

    async fn list(&self) -> Result<Vec<Tool>, Error> {
        Ok(self.server.config.list(&self.view().await?))
    }

    /// Tells the client whenever its tools are no longer those that it was `offered`.
    pub(crate) async fn announce_changes(
        &self,
        client: &Client,
        mut offered: Vec<Tool>,
    ) -> Infallible {
        let mut changes = self.server.tools_changed.subscribe();
        changes.mark_changed();
        while changes.changed().await.is_ok() {
            if let Some(now) = self.list().await.ok().filter(|now| *now != offered) {
                offered = now;
                let _client_left = client.notify_tool_list_changed().await;
            }
        }
        pending().await
    }

    /// Cancels the calls, and waits until the agent has unloaded.
    pub(crate) async fn close(&self) -> Result<(), Error> {
        self.closing.cancel();
        match self.caller.get() {
            Some(caller) => caller.unloaded().await,
            None => Ok(()),
        }
    }

    async fn view(&self) -> Result<ToolView, Error> {
        let cx = self.caller.get().map_or(&self.server.cx, |caller| caller.agent().context());
        cx.settled(|| Ok(cx.require::<Tools>()?.view(cx))).await?
    }

    async fn caller(&self, client: &Client) -> Result<&Caller, Error> {
        let is_first = !self.caller.initialized();
        let start = || Caller::start(&self.server.cx, client.clone(), self.closing.clone());
        let caller = self.caller.get_or_try_init(start).await?;
        if is_first {
            // An agent can have other tools than the harness, as from a preset.
            self.server.tools_changed.send_replace(());
        }
        Ok(caller)
    }
}

impl ServerHandler for Connection {
    fn get_info(&self) -> ServerConfig {
        let offers = ServerCapabilities::builder().enable_tools().enable_tool_list_changed();
        ServerConfig::new(offers.build())
            .with_protocol_version(NEWEST)
            .with_server_info(Implementation::new("dsh", env!("CARGO_PKG_VERSION")))
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        ProtocolVersion::known_up_to(&NEWEST).into()
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        self.list().await.map(ListToolsResult::with_all_items).map_err(internal)
    }

    async fn call_tool(
        &self,
        CallToolRequestParams { name, arguments, .. }: CallToolRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if self.server.config.get(&self.view().await.map_err(internal)?, &name).is_none() {
            return Err(ErrorData::invalid_params(
                format!("no tool `{name:.200}` is offered"),
                None,
            ));
        }
        let caller = self.caller(&request.peer).await.map_err(internal)?;
        let arguments = Value::Object(arguments.unwrap_or_default()).to_string();
        let call = ToolCall::new(format!("mcp-{}", uuid::Uuid::new_v4().simple()), name, arguments);

        let running = caller.run(&call, &request.ct);
        let outcome = progress::report(caller.agent(), &call.id, &request, running).await;
        let outcome = outcome.map_err(internal)?;
        // Nobody reads the result of a cancelled call, so notices wait for the next.
        let notices = if request.ct.is_cancelled() { Vec::new() } else { caller.take_notices() };
        Ok(results::of(caller.agent(), &outcome, &notices).await.into())
    }
}

fn internal(error: Error) -> ErrorData {
    ErrorData::internal_error(error.message().to_owned(), Some(json!({ "code": error.code() })))
}
