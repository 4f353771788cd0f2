//! The plugin, and a connection from its first frame to its last.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use dsh_agent_loop::Agents;
use dsh_core::{Context, Error, Plugin};
use dsh_peer::{Pipes, Server};
use dsh_tools::ToolsChanged;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::McpServerConfig;
use crate::connection::{Connection, McpServer};
use crate::wire::Wire;

/// How long calls may go on after the client's last frame, so that piped requests get answers.
const PARTING: Duration = Duration::from_secs(1);

/// The plugin `mcp-server`, which provides [`Server`]. It serves any number of connections.
#[derive(Clone, Copy, Debug, Default)]
pub struct McpServerPlugin;

impl Plugin for McpServerPlugin {
    const NAME: &'static str = "mcp-server";
    // A restart would end its clients' connections.
    const RELOADABLE: bool = false;
    type Config = McpServerConfig;
    type Inject = Arc<Agents>;

    fn check(&self, config: &McpServerConfig) -> Result<(), Error> {
        config.check()
    }

    async fn apply(
        &self,
        cx: &Context,
        config: McpServerConfig,
        _: Arc<Agents>,
    ) -> Result<(), Error> {
        let (tools_changed, stopped) = (watch::Sender::new(()), CancellationToken::new());
        let (changes, stopping) = (tools_changed.clone(), stopped.clone());
        cx.on(move |_: &ToolsChanged| changes.send_replace(()))?;
        cx.defer(move || stopping.cancel())?;
        let server = McpServer { cx: cx.clone(), config, tools_changed, stopped };
        cx.provide::<dyn Server>(Arc::new(server)).map(drop)
    }
}

#[async_trait]
impl Server for McpServer {
    async fn serve(&self, pipes: Pipes) -> Result<(), Error> {
        let (closing, left) = (self.stopped.child_token(), CancellationToken::new());
        let _close_if_dropped = closing.clone().drop_guard();
        let connection = Arc::new(Connection::new(self.clone(), closing.clone()));
        let (wire, writing) = Wire::new(pipes, left.clone());
        let parting = async {
            left.cancelled().await;
            tokio::time::sleep(PARTING).await;
            closing.cancel();
            pending().await
        };
        let serving = async {
            let served = tokio::select! {
                served = converse(connection.clone(), wire, closing.clone()) => served,
                never = parting => never,
            };
            served.and(connection.close().await)
        };
        let (served, written) = tokio::join!(serving, writing);
        written.and(served)
    }
}

async fn converse(
    connection: Arc<Connection>,
    wire: Wire,
    closing: CancellationToken,
) -> Result<(), Error> {
    let offered = connection.first_list().await?;
    let running = match connection.clone().serve_with_ct(wire, closing).await {
        Ok(running) => running,
        Err(ServerInitializeError::InitializeFailed(error)) => return Err(Error::other(error)),
        // The client left before the handshake ended. The writer reports a stall.
        Err(_) => return Ok(()),
    };
    let client = running.peer().clone();
    tokio::select! {
        ended = running.waiting() => ended.map(drop).map_err(Error::other),
        never = connection.announce_changes(&client, offered) => match never {},
    }
}
