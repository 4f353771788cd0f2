//! One server's process, from its start to its end.

use std::path::PathBuf;
use std::sync::Arc;

use dsh_core::Error;
use dsh_workspace::Subprocess;
use dsh_workspace::sandbox::Confinement;
use dsh_workspace::subprocess::{Input, ProcessOptions, ProcessRequest, ProcessTree};
use serde_json::Value;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::{Mutex, SetOnce};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::activity::Activity;
use super::config::millis;
use super::connection::{Connection, Outgoing};
use super::diagnostics::Published;
use super::{ServerConfig, disposed, malformed, transport};

/// What queries must have in common to share a server.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Identity {
    pub(super) provider: String,
    pub(super) workspace: PathBuf,
    pub(super) sandbox: Option<Arc<Confinement>>,
}

pub(super) struct Server {
    pub(super) identity: Identity,
    pub(super) config: Arc<ServerConfig>,
    pub(super) connection: Connection,
    /// Set once the handshake is done.
    pub(super) capabilities: SetOnce<Value>,
    pub(super) activity: Activity,
    pub(super) published: Published,
    /// Held for a whole query. It counts the openings, so that each has a version of its own.
    pub(super) turn: Mutex<u32>,
    /// Cancelling it shuts the server down in good order.
    pub(super) retired: CancellationToken,
}

impl Server {
    /// The server, and the future that is its life. Once that has ended, no process is left.
    pub(super) fn new(
        identity: Identity,
        config: Arc<ServerConfig>,
        subprocess: Arc<dyn Subprocess>,
        retired: CancellationToken,
    ) -> (Arc<Self>, impl Future<Output = ()> + Send) {
        let (connection, outgoing) = Connection::new();
        let (capabilities, activity, published, turn) = Default::default();
        let server = Arc::new(Self {
            identity,
            config,
            connection,
            capabilities,
            activity,
            published,
            turn,
            retired,
        });
        (server.clone(), async move { server.live(&*subprocess, outgoing).await })
    }

    pub(super) fn is_ending(&self) -> bool {
        self.retired.is_cancelled() || self.connection.is_closed()
    }

    /// Takes one message from the server.
    async fn receive(&self, message: Value) -> Result<(), Error> {
        let Value::Object(mut message) = message else {
            return Err(malformed("a message is not an object"));
        };
        let params = message.remove("params").unwrap_or_default();
        match (message.remove("id"), message.get("method").and_then(Value::as_str)) {
            (Some(id), Some(method)) => {
                self.connection.reply(id, self.serve(method, &params)).await
            }
            (Some(id), None) => self.connection.settle(&id, message),
            (None, Some("$/progress")) => self.activity.progress(&params),
            (None, Some("experimental/serverStatus")) => self.activity.status(&params),
            (None, Some("textDocument/publishDiagnostics")) => self.published.record(params),
            (None, Some(_)) => {}
            (None, None) => return Err(malformed("a message has neither an id nor a method")),
        }
        Ok(())
    }

    async fn live(&self, subprocess: &dyn Subprocess, outgoing: UnboundedReceiver<Outgoing>) {
        let started = tokio::select! {
            biased;
            () = self.retired.cancelled() => Err(disposed()),
            error = self.connection.closed() => Err(error),
            started = subprocess.spawn(self.command()) => started,
        };
        let process = match started {
            Ok(process) => process,
            Err(error) => return self.connection.close(error),
        };
        let (tree, max_bytes) = (process.tree.clone(), self.config.max_message_bytes);
        self.connection.close(tokio::select! {
            error = transport::pump(process, outgoing, max_bytes, |it| self.receive(it)) => error,
            error = self.work_until_retired(&*tree) => error,
            error = self.connection.closed() => error,
        });
        tree.terminate().await;
    }

    fn command(&self) -> ProcessRequest {
        let Identity { workspace, sandbox, .. } = &self.identity;
        let mut options = ProcessOptions::new(workspace, sandbox.clone());
        options.env.clone_from(&self.config.env);
        ProcessRequest::new(&self.config.command, &self.config.args, options).input(Input::Piped)
    }

    /// The handshake is made here and not by a query, so that a cancel cannot interrupt it.
    async fn work_until_retired(&self, tree: &dyn ProcessTree) -> Error {
        match self.retired.run_until_cancelled(self.initialize()).await {
            Some(Ok(capabilities)) => drop(self.capabilities.set(capabilities)),
            Some(Err(error)) => return error,
            None => return disposed(),
        }
        self.retired.cancelled().await;
        let goodbye = async {
            let _ = self.connection.request("shutdown", Value::Null).await;
            self.connection.notify("exit", Value::Null);
            self.connection.end_input();
            tree.exited().await
        };
        let _ = timeout(millis(self.config.shutdown_timeout_ms), goodbye).await;
        disposed()
    }
}
