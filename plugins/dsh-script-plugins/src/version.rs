//! One version of a script: what it declared, and the engine that runs its functions.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use dsh_core::Error;
use dsh_llm::Message;
use dsh_script::{ErrorKind, HostCall, HostError, Instance, ScriptOutcome};
use dsh_session::Session;
use dsh_tools::code::ABORTED;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::ScriptPluginsConfig;
use crate::calls::{Caller, Judged};
use crate::code::SCRIPT_PLUGIN_FAILED;
use crate::declared::{Declared, invalid};
use crate::problem::Problem;
use crate::program::{Program, trace_logs};

/// How long a listener may wait, as for its turn on the script's thread.
const LISTENER_PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Version {
    pub(crate) origin: Origin,
    pub(crate) declared: Declared,
    pub(crate) judged: Judged,
    id: Arc<str>,
    program: Program,
    started: tokio::sync::Mutex<Arc<Instance>>,
    listener_deadline: Duration,
}

impl Version {
    pub(crate) async fn load(
        id: &str,
        origin: Origin,
        source: &str,
        config: &Value,
        limits: ScriptPluginsConfig,
    ) -> Result<Self, Problem> {
        let program = Program::new(source, config, limits);
        let (started, declared) = program.start(id).await?;
        let compute = Duration::from_millis(limits.compute_ms.get());
        let listener_deadline = LISTENER_PATIENCE.saturating_add(compute);
        let (started, judged) = (Arc::new(started).into(), Judged::default());
        Ok(Self { origin, declared, judged, id: id.into(), program, started, listener_deadline })
    }

    /// The prefix keeps an agent's plugin from passing for one of the host's.
    pub(crate) fn message(&self, text: String) -> Message {
        let prefix = if self.origin.is_hosts() { "" } else { "cordis:" };
        Message::from_plugin(format!("{prefix}{}", self.id), text)
    }

    /// Places an error at the line that registered a tool.
    pub(crate) fn blame(&self, tool: &str, error: Error) -> Problem {
        Problem { line: self.declared.lines.get(tool).copied(), ..error.into() }
    }

    pub(crate) async fn run_tool(
        &self,
        name: &str,
        args: Value,
        caller: Caller,
    ) -> Result<Value, Error> {
        let (caller, cancel) = (&caller, caller.cx.cancel_token());
        let host = |call: HostCall| async move {
            let mut args = call.args.into_iter();
            let (Some(Value::String(name)), Some(args)) = (args.next(), args.next()) else {
                return Err(HostError::new("call.tool takes a tool's name and its arguments"));
            };
            let outcome = caller.call(&name, args).await;
            outcome.map_err(|error| HostError::new(error.message()).code(error.code()))
        };
        let args = vec![name.into(), args, event_in(caller.cx.session(), json!({}))];
        self.answer(self.started().await?.call("tool", args, host, &cancel).await)
    }

    pub(crate) async fn run_listener(&self, index: usize, event: Value) -> Result<Value, Error> {
        let (started, never) = (self.started().await?, CancellationToken::new());
        let no_host = |_| std::future::ready(Err(HostError::new("a listener can call nothing")));
        let calling = started.call("listener", vec![index.into(), event], no_host, &never);
        match tokio::time::timeout(self.listener_deadline, calling).await {
            Ok(outcome) => self.answer(outcome),
            Err(_) => Err(self.failure(invalid("a listener did not answer").into())),
        }
    }

    /// An engine that has run out of memory is started afresh.
    async fn started(&self) -> Result<Arc<Instance>, Error> {
        let mut started = self.started.lock().await;
        if !started.is_alive() {
            let (again, declared) =
                self.program.start(&self.id).await.map_err(|problem| self.failure(problem))?;
            if declared != self.declared {
                let problem = invalid("it registered other things when it was started again");
                return Err(self.failure(problem.into()));
            }
            *started = Arc::new(again);
        }
        Ok(started.clone())
    }

    fn answer(&self, outcome: ScriptOutcome) -> Result<Value, Error> {
        trace_logs(&self.id, &outcome.logs);
        outcome.result.map(Option::unwrap_or_default).map_err(|error| match error.kind {
            ErrorKind::Cancelled => Error::new(ABORTED, error.message),
            _ => self.failure(error.into()),
        })
    }

    pub(crate) fn failure(&self, problem: Problem) -> Error {
        problem.refusal(&self.origin).with_code(SCRIPT_PLUGIN_FAILED)
    }
}

/// The fields of an event, with whose it is.
pub(crate) fn event_in(session: Option<&Session>, mut fields: Value) -> Value {
    if let (Some(session), Some(fields)) = (session, fields.as_object_mut()) {
        fields.insert("session".into(), session.id().into());
        fields.insert("owner".into(), json!(session.header().owner));
    }
    fields
}

/// The version of a plugin that new calls reach.
#[derive(Clone)]
pub(crate) struct Current(Arc<str>, Arc<Mutex<Arc<Version>>>);

impl Current {
    pub(crate) fn new(version: Version) -> Self {
        Self(version.id.clone(), Arc::new(Arc::new(version).into()))
    }

    pub(crate) fn id(&self) -> &str {
        &self.0
    }

    pub(crate) fn get(&self) -> Arc<Version> {
        self.1.lock().clone()
    }

    pub(crate) fn set(&self, version: Arc<Version>) {
        *self.1.lock() = version;
    }
}

/// Whose script it is. It displays without the host's folders, since the model reads it.
pub(crate) enum Origin {
    File(PathBuf),
    Agent(String),
}

impl Origin {
    pub(crate) fn is_hosts(&self) -> bool {
        matches!(self, Self::File(_))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.file_name().unwrap_or_default().display().fmt(f),
            Self::Agent(id) => id.fmt(f),
        }
    }
}
