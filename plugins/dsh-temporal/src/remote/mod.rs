//! A client's handle on an agent that some worker runs.

mod stream;
mod turn;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use dsh_agent_loop::{Reply, RunError};
use dsh_core::Error;
use dsh_llm::{CallConfig, Message};
use dsh_session::code::SESSION_NOT_FOUND;
use dsh_session::{Cursor, Header, Session, Subscription};
use dsh_tools::{Approval, ParkedCalls, PendingApproval};
use futures_util::{StreamExt, TryFutureExt};
use serde_json::Value;
use temporalio_client::{
    WorkflowIdConflictPolicy, WorkflowStartOptions, WorkflowUpdateWithStartOptions,
};

pub use self::stream::RemoteStream;
use self::turn::Turn;
use crate::config::failed;
use crate::wire::{Action, Input, MAX_INPUT_BYTES, Options, Receipt, Start};
use crate::worker::not_found;
use crate::workflow::SessionWorkflow;
use crate::{Cluster, code};

const UNSENT: &str = "Temporal did not confirm the input";
const BIRTH_POLL: Duration = Duration::from_millis(200);

/// An agent on whichever worker is free, with the input methods of a local
/// [`Agent`](dsh_agent_loop::Agent). It holds nothing, so make one for each request.
///
/// A message is taken once for each id, so after any failure it is safe to send it again. Its
/// tools, prompt and key come from the worker's harness and that one's `on_open` hook.
#[derive(Clone, Debug)]
pub struct RemoteAgent {
    cluster: Arc<Cluster>,
    id: String,
    options: Options,
}

impl RemoteAgent {
    pub(crate) fn new(cluster: Arc<Cluster>, id: String) -> Self {
        Self { cluster, id, options: Options::default() }
    }

    /// Labels a new session. On another owner's, every call fails with `SESSION_NOT_FOUND`. Without
    /// it, the handle reaches any owner's.
    #[must_use]
    pub fn owner(mut self, owner: impl Into<String>) -> Self {
        self.options.owner = Some(owner.into());
        self
    }

    /// The working directory of a new session: an absolute path, as the workers see it.
    #[must_use]
    pub fn cwd(mut self, cwd: impl Into<PathBuf>) -> Self {
        self.options.cwd = Some(cwd.into());
        self
    }

    /// The `provider/model` to use from its next message on.
    #[must_use]
    pub fn model(mut self, model: impl Into<String>) -> Self {
        self.options.model = Some(model.into());
        self
    }

    /// Its id, which is its session's.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Sends a message and waits for the turn that takes it, on however many workers that takes.
    /// Any ending but `completed` is an error. With an id that was sent before, it gives that
    /// message's reply.
    ///
    /// # Cancel safety
    /// Once the message is accepted, its turn goes on even if this future is dropped.
    pub async fn run(&self, message: impl Into<Message>) -> Result<Reply, RunError> {
        self.turn_of(message.into()).await?.completed().await
    }

    /// [`run`](Self::run) as the turn's events, each once it is stored. A turn that another worker
    /// carries on is followed by that one's. Unless the last completed, a [`RunError`] ends the
    /// stream.
    pub fn stream(&self, message: impl Into<Message>) -> RemoteStream {
        let (agent, message) = (self.clone(), message.into());
        let events = async move { Ok(agent.turn_of(message).await?.events()) };
        RemoteStream(events.try_flatten_stream().fuse().boxed())
    }

    /// Queues a message for a turn of its own. It returns once Temporal has stored it, even if no
    /// worker runs.
    pub async fn send(&self, message: impl Into<Message>) -> Result<(), Error> {
        self.post(Action::Send { message: message.into() }).await
    }

    /// Adds a message to the next step, and wakes the agent.
    pub async fn steer(&self, message: impl Into<Message>) -> Result<(), Error> {
        self.post(Action::Steer { message: message.into() }).await
    }

    /// Adds a message to the next step without waking the agent.
    pub async fn inject(&self, message: impl Into<Message>) -> Result<(), Error> {
        self.post(Action::Inject { message: message.into() }).await
    }

    /// Cancels the running turn, and whatever was sent before this and still waits.
    pub async fn cancel(&self) -> Result<(), Error> {
        self.post(Action::Cancel { id: uuid::Uuid::new_v4().to_string() }).await
    }

    /// Has a worker take up what the log leaves to do: pending messages, an unfinished turn and
    /// reminders. Use it on a session that was copied in.
    pub async fn wake(&self) -> Result<(), Error> {
        self.post(Action::Wake).await
    }

    /// Its calls that were parked and have no answer yet, oldest first.
    pub async fn approvals(&self) -> Result<Vec<PendingApproval>, Error> {
        let Some(header) = self.header().await? else { return Ok(Vec::new()) };
        let calls = self.cluster.sessions.project::<ParkedCalls>(&self.id).await?;
        Ok(calls.waiting(&header).cloned().collect())
    }

    /// Answers a parked call and waits for the turn that acts on it, as
    /// [`Agent::answer`](dsh_agent_loop::Agent::answer) does.
    pub async fn answer(
        &self,
        id: &str,
        approval: impl Into<Approval>,
        by: &str,
    ) -> Result<Option<Reply>, RunError> {
        match self.turn_of_answer(id, approval.into(), by).await? {
            Some(turn) => turn.completed().await.map(Some),
            None => Ok(None),
        }
    }

    /// [`answer`](Self::answer), with the events of the turn that it starts.
    pub async fn stream_answer(
        &self,
        id: &str,
        approval: impl Into<Approval>,
        by: &str,
    ) -> Result<Option<RemoteStream>, Error> {
        let turn = self.turn_of_answer(id, approval.into(), by).await?;
        Ok(turn.map(|turn| RemoteStream(turn.events().fuse().boxed())))
    }

    /// Every stored event from `cursor` on, for ever. It waits until the session exists.
    pub async fn subscribe(&self, cursor: Cursor) -> Result<Subscription, Error> {
        while self.header().await?.is_none() {
            tokio::time::sleep(BIRTH_POLL).await;
        }
        self.cluster.sessions.follow(&self.id, cursor).await
    }

    async fn turn_of(&self, message: Message) -> Result<Turn, Error> {
        let id = message.id().into();
        let receipt = self.submit(Action::Send { message }).await?;
        Turn::find(&self.cluster.sessions, &self.id, receipt.from, id).await
    }

    async fn turn_of_answer(
        &self,
        id: &str,
        approval: Approval,
        by: &str,
    ) -> Result<Option<Turn>, Error> {
        let (call, id) = (id.into(), uuid::Uuid::new_v4().to_string());
        let answer = Action::Answer { id, call, approval, by: by.into() };
        let Receipt { from, message } = self.submit(answer).await?;
        let Some(message) = message else { return Ok(None) };
        Turn::find(&self.cluster.sessions, &self.id, from, message).await.map(Some)
    }

    async fn post(&self, action: Action) -> Result<(), Error> {
        let input = self.check(action).await?;
        let options =
            WorkflowStartOptions::new(&self.cluster.config.task_queue, self.workflow_id());
        let (workflow, signal) = (SessionWorkflow::run, SessionWorkflow::post);
        let client = self.cluster.client().await?;
        let posted = client.signal_with_start_workflow(
            workflow,
            self.start(),
            signal,
            input,
            options.build(),
        );
        posted.await.map(drop).map_err(failed(UNSENT))
    }

    async fn submit(&self, action: Action) -> Result<Receipt, Error> {
        let input = self.check(action).await?;
        let client = self.cluster.client().await?;
        loop {
            let options = WorkflowUpdateWithStartOptions::new(
                &self.cluster.config.task_queue,
                self.workflow_id(),
                WorkflowIdConflictPolicy::UseExisting,
            );
            let (workflow, update) = (SessionWorkflow::run, SessionWorkflow::submit);
            let submitted = client.execute_update_with_start_workflow(
                workflow,
                self.start(),
                update,
                input.clone(),
                options.build(),
            );
            if let Some(verdict) = submitted.await.map_err(failed(UNSENT))? {
                return Ok(verdict?);
            }
        }
    }

    /// Refuses here what a worker would, since nobody waits for the verdict on a posted input.
    async fn check(&self, action: Action) -> Result<Value, Error> {
        action.message().map(Session::check_input).transpose()?;
        self.options.model.as_deref().map(str::parse::<CallConfig>).transpose()?;
        let invalid = |problem| Err(Error::new(code::INVALID_INPUT, problem));
        if self.options.cwd.as_ref().is_some_and(|cwd| !cwd.has_root()) {
            return invalid("the working directory must be an absolute path on the workers");
        }
        let created_at = self.header().await?.map(|header| header.created_at);
        let options = Options { created_at, ..self.options.clone() };
        let input = serde_json::to_value(Input { action, options })?;
        if input.to_string().len() > MAX_INPUT_BYTES {
            return invalid("a message may have 512 KiB as JSON; use a file or an attachment");
        }
        Ok(input)
    }

    /// `None` if the session is not stored yet.
    async fn header(&self) -> Result<Option<Header>, Error> {
        self.cluster.require_store().await?;
        let mut trial = Header::new();
        trial.id.clone_from(&self.id);
        let _id_is_valid = Session::in_memory(trial)?;
        match self.cluster.sessions.header(&self.id).await {
            Ok(header) if self.options.may_use(&header) => Ok(Some(header)),
            Ok(_) => Err(not_found(&self.id)),
            Err(error) if error.code() == SESSION_NOT_FOUND => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// With the queue in it, since two clusters may share a namespace and not a store.
    fn workflow_id(&self) -> String {
        format!("{}/{}", self.cluster.config.task_queue, self.id)
    }

    fn start(&self) -> Start {
        let (session, heartbeat_timeout_ms) =
            (self.id.clone(), self.cluster.config.heartbeat_timeout_ms);
        Start { session, heartbeat_timeout_ms, waiting: Vec::new(), wake_in_ms: None }
    }
}
