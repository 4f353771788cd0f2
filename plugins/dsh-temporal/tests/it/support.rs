use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use dsh_prelude::agents::Agents;
use dsh_prelude::sessions::{SqliteConfig, SqlitePlugin};
use dsh_prelude::temporal::{Cluster, RemoteAgent, TemporalConfig, TemporalPlugin};
use dsh_prelude::*;
use parking_lot::Mutex;
use tempfile::TempDir;
use temporalio_client::{ClientOptions, Connection, ConnectionOptions, UntypedWorkflow, Url};
use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinHandle;

pub(crate) async fn ends<T>(work: impl IntoFuture<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(120), work).await.unwrap()
}

pub(crate) async fn until(mut holds: impl AsyncFnMut() -> bool) {
    ends(async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
}

pub(crate) struct Site {
    server: Child,
    pub(crate) config: TemporalConfig,
    folder: TempDir,
    pub(crate) model: ScriptedModel,
    /// The tools that have begun, each with its worker.
    ran: Arc<Mutex<Vec<String>>>,
    gate: Arc<Semaphore>,
}

impl Site {
    pub(crate) async fn start(replies: impl IntoIterator<Item = ScriptedReply>) -> Self {
        Self::start_with(ScriptedModel::new(replies), &[]).await
    }

    pub(crate) async fn start_with(model: ScriptedModel, flags: &[&str]) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let folder = TempDir::new().unwrap();
        let server = Command::new("temporal")
            .args(["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port"])
            .arg(port.to_string())
            .args(flags)
            .env("HOME", folder.path())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let config = TemporalConfig::at(format!("127.0.0.1:{port}"));
        let (ran, gate) = (Arc::default(), Arc::new(Semaphore::new(0)));
        let site = Self { server, config, folder, model, ran, gate };
        until(async || {
            site.ask(&["operator", "namespace", "describe", "-n", "default"]).await.is_some()
        })
        .await;
        site
    }

    async fn command(&self, arguments: &[&str]) -> std::process::Output {
        let mut command = tokio::process::Command::new("temporal");
        command.args(arguments).env("HOME", self.folder.path());
        command.args(["--output", "json", "--address", self.config.address.as_deref().unwrap()]);
        command.output().await.unwrap()
    }

    /// What Temporal's own command line says.
    pub(crate) async fn ask(&self, arguments: &[&str]) -> Option<Value> {
        let output = self.command(arguments).await;
        output.status.success().then(|| serde_json::from_slice(&output.stdout).unwrap())
    }

    pub(crate) async fn tell(&self, arguments: &[&str]) {
        let output = self.command(arguments).await;
        assert!(output.status.success(), "{output:?}");
    }

    pub(crate) async fn workflow(&self) -> Value {
        self.ask(&["workflow", "describe", "--workflow-id", "dsh/chat"]).await.unwrap()
    }

    /// With `DSH_PIN` set, keeps the history so far for the workflow's replay test.
    pub(crate) async fn pin_history(&self, name: &str) {
        let release =
            concat!(env!("CARGO_PKG_VERSION_MAJOR"), ".", env!("CARGO_PKG_VERSION_MINOR"));
        let file = format!("{}/tests/histories/{release}-{name}.json", env!("CARGO_MANIFEST_DIR"));
        if std::env::var_os("DSH_PIN").is_some() && !std::fs::exists(&file).unwrap() {
            let address = format!("http://{}", self.config.address.as_deref().unwrap());
            let options = ConnectionOptions::new(address.parse::<Url>().unwrap()).build();
            let connection = Connection::connect(options).await.unwrap();
            let client =
                temporalio_client::Client::new(connection, ClientOptions::new("default").build())
                    .unwrap();
            let workflow = client.get_workflow_handle::<UntypedWorkflow>("dsh/chat");
            let history = workflow.fetch_history(Default::default()).to_json().await.unwrap();
            let history = String::from_utf8(history).unwrap();
            let host = String::from_utf8(Command::new("uname").arg("-n").output().unwrap().stdout);
            let host = format!("@{}", host.unwrap().trim());
            std::fs::write(file, history.replace(&host, "@worker")).unwrap();
        }
    }

    pub(crate) async fn until_workflow_ends(&self) {
        let status = async || self.workflow().await["workflowExecutionInfo"]["status"].clone();
        until(async || status().await == "WORKFLOW_EXECUTION_STATUS_COMPLETED").await;
    }

    /// With the tools `wait`, which returns once the gate opens, and `pay`, which needs approval.
    pub(crate) fn builder(&self, name: &'static str) -> HarnessBuilder {
        let (waited, paid, gate) = (self.ran.clone(), self.ran.clone(), self.gate.clone());
        let wait = tool("wait", "Wait", move |(): ()| {
            waited.lock().push(format!("wait on {name}"));
            let gate = gate.clone();
            async move {
                gate.acquire().await.unwrap().forget();
                Ok("waited")
            }
        });
        let pay = tool("pay", "Pay", move |(): ()| {
            paid.lock().push(format!("pay on {name}"));
            async { Ok("paid") }
        });
        testing::harness(&self.model)
            .tool(wait)
            .tool(pay.approve_if(|()| true))
            .approver(|_| async { Approval::Parked })
            .plugin(SqlitePlugin, SqliteConfig::at(self.folder.path().join("sessions.db")))
            .plugin(TemporalPlugin, self.config.clone())
    }

    pub(crate) async fn client(&self) -> Client {
        let harness = self.builder("client").build().await.unwrap();
        let cluster = harness.context().require::<Cluster>().unwrap();
        Client { chat: cluster.agent("chat"), cluster, harness }
    }

    pub(crate) async fn worker(&self, name: &'static str) -> Worker {
        Worker::start(self.builder(name)).await
    }

    pub(crate) fn ran(&self) -> Vec<String> {
        self.ran.lock().clone()
    }

    pub(crate) async fn until_ran(&self, count: usize) {
        until(async || self.ran().len() >= count).await;
    }

    pub(crate) fn open_gate(&self) {
        self.gate.add_permits(1);
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let _already_gone = self.server.kill().and_then(|()| self.server.wait());
    }
}

pub(crate) struct Client {
    pub(crate) harness: Harness,
    pub(crate) cluster: Arc<Cluster>,
    pub(crate) chat: RemoteAgent,
}

impl Client {
    /// `run`, in the background.
    pub(crate) fn begin(&self, text: &'static str) -> JoinHandle<Result<Reply, RunError>> {
        let chat = self.chat.clone();
        tokio::spawn(async move { chat.run(text).await })
    }

    pub(crate) async fn session(&self) -> Session {
        let session = self.harness.sessions().unwrap().inspect("chat").await.unwrap();
        testing::check_log(&session).await.unwrap();
        session
    }

    pub(crate) async fn history(&self) -> Vec<String> {
        let text = |message: &Message| match (message.tool_result(), message.is_human()) {
            (Some(result), _) => result.text(),
            (None, false) if message.id().starts_with("carry-on") => "(carry on)".into(),
            (None, _) => message.text(),
        };
        self.session().await.history().iter().map(text).filter(|text| !text.is_empty()).collect()
    }

    /// Waits until this many inputs are stored in the inbox.
    pub(crate) async fn until_accepted(&self, count: usize) {
        let events = ends(self.chat.subscribe(Cursor::START)).await.unwrap();
        let is_accepted = |event: &SessionEvent| json!(event)["data"]["kind"] == "accepted";
        let accepted = events.try_filter(|event| std::future::ready(is_accepted(event)));
        ends(accepted.take(count).try_collect::<Vec<_>>()).await.unwrap();
    }
}

pub(crate) struct Worker {
    pub(crate) harness: Harness,
    stop: Option<oneshot::Sender<()>>,
    working: JoinHandle<Result<(), Error>>,
}

impl Worker {
    pub(crate) async fn start(builder: HarnessBuilder) -> Self {
        let harness = builder.build().await.unwrap();
        let (cluster, (stop, stopped)) =
            (harness.context().require::<Cluster>().unwrap(), oneshot::channel());
        let working =
            tokio::spawn(async move { cluster.work(async { stopped.await.unwrap_or(()) }).await });
        Self { harness, stop: Some(stop), working }
    }

    pub(crate) fn holds_an_agent(&self) -> bool {
        !self.harness.context().require::<Agents>().unwrap().list().is_empty()
    }

    pub(crate) fn begin_stopping(&mut self) {
        self.stop = None;
    }

    pub(crate) async fn stop(mut self) {
        self.begin_stopping();
        ends(self.working).await.unwrap().unwrap();
    }
}

pub(crate) fn say(text: &str) -> ScriptedReply {
    ScriptedReply::text(text).with_usage(10, 1)
}

pub(crate) fn call(tool: &str) -> ScriptedReply {
    ScriptedReply::call(tool, json!({})).with_usage(10, 1)
}
