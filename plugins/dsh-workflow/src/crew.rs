//! The agents of one run: their limits, their events, and the one way to stop them.

use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use dsh_agent_loop::Agent;
use dsh_core::Error;
use dsh_tools::CallContext;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::{Update, WorkflowConfig, WorkflowProgress, code};

pub(crate) struct Crew {
    pub(crate) run_id: Arc<str>,
    pub(crate) parent: Agent,
    pub(crate) config: WorkflowConfig,
    /// Stops the script and every agent.
    pub(crate) stopping: CancellationToken,
    /// The tool call that the run is for, unless the host started it.
    call: Option<CallContext>,
    pub(crate) seats: Arc<Semaphore>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    assigned: usize,
    started: usize,
    failed: usize,
    first_failure: String,
    /// Why the run was stopped.
    reason: Option<Error>,
    working: JoinSet<()>,
}

pub(crate) fn cancelled() -> Error {
    Error::new(code::CANCELLED, "the workflow was cancelled")
}

impl Crew {
    pub(crate) fn new(
        parent: &Agent,
        config: WorkflowConfig,
        call: Option<CallContext>,
    ) -> Arc<Self> {
        Arc::new(Self {
            run_id: uuid::Uuid::new_v4().to_string().into(),
            parent: parent.clone(),
            seats: Arc::new(Semaphore::new(
                config.max_concurrent_agents.min(Semaphore::MAX_PERMITS),
            )),
            config,
            stopping: call
                .as_ref()
                .map(|call| call.cancel_token().child_token())
                .unwrap_or_default(),
            call,
            state: Mutex::default(),
        })
    }

    /// Takes one of the run's agents, and gives its number.
    pub(crate) fn enlist(&self) -> Result<usize, Error> {
        let (mut state, most) = (self.state.lock(), self.config.max_total_agents);
        if state.assigned >= most {
            let message = format!("a workflow may have at most {most} agents in all");
            return Err(Error::new(code::AGENT_CAP, message));
        }
        state.assigned += 1;
        Ok(state.assigned)
    }

    pub(crate) fn employ(&self, work: impl Future<Output = ()> + Send + 'static) {
        let mut state = self.state.lock();
        if !self.stopping.is_cancelled() {
            state.working.spawn(work);
        }
    }

    /// Ends the run. The first reason stands.
    pub(crate) fn stop(&self, reason: Error) {
        if !self.stopping.is_cancelled() {
            self.state.lock().reason.get_or_insert(reason);
        }
        self.stopping.cancel();
    }

    pub(crate) fn stop_at(&self, line: Option<usize>, reason: Error) {
        self.stop(match line {
            Some(line) if reason.code() != code::CANCELLED => {
                reason.context(format!("line {line}"))
            }
            _ => reason,
        });
    }

    /// A parent that unloads ends its children before it stops their run, and takes no new effect.
    pub(crate) fn is_ending(&self) -> bool {
        let is_unloading = || self.parent.context().defer(|| {}).map(|it| it.dispose()).is_err();
        self.stopping.is_cancelled() || is_unloading()
    }

    /// Aborts the agents that are left and waits for them. Fails if the run had been stopped.
    pub(crate) async fn disband(&self) -> Result<(), Error> {
        let stopped = self.stopping.is_cancelled();
        let reason = stopped.then(|| self.state.lock().reason.take().unwrap_or_else(cancelled));
        self.stopping.cancel();
        let mut working = take(&mut self.state.lock().working);
        let grace = Duration::from_millis(self.config.dispose_grace_ms);
        let ended = async { while working.join_next().await.is_some() {} };
        if tokio::time::timeout(grace, ended).await.is_err() {
            working.shutdown().await;
        }
        reason.map_or(Ok(()), Err)
    }

    /// Logs the update if it is one that lasts, and tells those who watch.
    pub(crate) fn tell(&self, update: Update) {
        let session = self.parent.session();
        let logged = match &update {
            // A nested call is not in the log, so neither is its run.
            _ if self.call.as_ref().is_some_and(|call| call.parent().is_some()) => Ok(()),
            Update::RunStart(event) => session.append(event).map(drop),
            Update::AgentStart(event) => session.append(event).map(drop),
            Update::AgentEnd(event) => session.append(event).map(drop),
            Update::RunEnd(event) => session.append(event).map(drop),
            Update::Phase(_) | Update::Log(_) => Ok(()),
        };
        logged.unwrap_or_else(|error| self.stop(error));
        if let Some(call) = &self.call {
            call.progress(json!(update));
        }
        // Like any event's, this handle must not own the agent.
        let (cx, run_id) = (self.parent.context(), self.run_id.clone());
        if let Some(parent) = Agent::of(cx) {
            let _contained = cx.emit(&WorkflowProgress { parent, run_id, update });
        }
    }

    pub(crate) fn count_start(&self) {
        self.state.lock().started += 1;
    }

    pub(crate) fn count_failure(&self, why: &str) {
        let mut state = self.state.lock();
        state.failed += 1;
        if state.failed == 1 {
            state.first_failure = why.into();
        }
    }

    pub(crate) fn started(&self) -> usize {
        self.state.lock().started
    }

    /// A script sees only `null`, so this is how the model learns of failures.
    pub(crate) fn failures(&self) -> Option<String> {
        let State { failed, first_failure, .. } = &*self.state.lock();
        (*failed > 0).then(|| format!("{failed} failed and gave null. The first: {first_failure}."))
    }
}
