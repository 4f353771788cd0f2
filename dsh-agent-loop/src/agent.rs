//! The host's handle on an agent.

use std::fmt;
use std::sync::Arc;

use dsh_core::{Context, Error, Scope};
use dsh_llm::{ApiKey, CallConfig, Message};
use dsh_session::{CancelCause, EndReason, Session};
use tokio_util::sync::CancellationToken;

use crate::inbox::Target;
use crate::live::{Live, Local, Own, Work, disposed};
use crate::runner::{PATIENCE, within};
use crate::step::logged_config;
use crate::{AgentBuilder, Reply, RunError, TurnStream, code};

/// A session with an inbox and a loop. Every method works from any task.
///
/// The handle that creation gives, and its clones, own the agent: when the last is dropped, the
/// agent finishes its work and unloads. Handles from events and lookups do not own it.
#[derive(Clone)]
pub struct Agent {
    pub(crate) live: Arc<Live>,
    pub(crate) lease: Option<Arc<Lease>>,
}

pub(crate) struct Lease(pub(crate) Arc<Live>);

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.update(|state| state.owners -= 1);
    }
}

impl Agent {
    /// Begins an agent that ends with `cx` at the latest. Await the builder to create it, but not
    /// inside a plugin's `apply`: creation waits for the plugin tree to settle.
    ///
    /// One that is created through another agent's context is that agent's child. It lives inside
    /// the parent's scope, so it has the parent's tools, restrictions, listeners and prompt, and
    /// spends the parent's budget. It also starts with its owner, folder, state, model and key.
    pub fn builder(cx: &Context) -> AgentBuilder {
        AgentBuilder::new(cx)
    }

    /// The agent whose scope a context is in, such as a tool call's.
    pub fn of(cx: &Context) -> Option<Self> {
        Some(cx.value::<Own>()?.0.upgrade()?.handle())
    }

    /// The agent through whose context it was created or resumed. The handle does not own it.
    pub fn parent(&self) -> Option<Self> {
        Some(self.live.parent.upgrade()?.handle())
    }

    /// Its parent, that one's parent, and so on.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(self.parent(), Self::parent)
    }

    /// Its id, which is its session's.
    pub fn id(&self) -> &str {
        self.live.session.id()
    }

    /// Its log. [`Session::subscribe`] follows everything that the agent does.
    pub fn session(&self) -> &Session {
        &self.live.session
    }

    /// Its scoped context. What is registered there applies to it and its children, and ends with it.
    pub fn context(&self) -> &Context {
        &self.live.cx
    }

    /// Puts `scope`, or nothing, between its own scope and the root. A child cannot: it would leave
    /// its parent's limits behind.
    pub fn inherit_from(&self, scope: Option<&Scope>) -> Result<(), Error> {
        if self.parent().is_some() {
            return Err(Error::new(code::INVALID_AGENT, "a child inherits from its parent alone"));
        }
        self.live.state.lock().holdings.as_ref().ok_or_else(disposed)?.scope.set_parent(scope)
    }

    /// The model and settings that its next request starts from, before listeners have their say.
    pub fn model(&self) -> CallConfig {
        let chosen = self.live.next_config.lock().clone();
        chosen.or_else(|| logged_config(self.session())).unwrap_or_default()
    }

    /// Sends a message and waits for the turn that takes it. Any ending but `completed` is an
    /// error, which carries the partial reply.
    ///
    /// # Cancel safety
    /// Dropping the future withdraws the message, or cancels the turn that took it. Other input
    /// carries on.
    pub fn run(
        &self,
        message: impl Into<Message>,
    ) -> impl Future<Output = Result<Reply, RunError>> + Send + 'static {
        let (agent, message) = (self.clone(), message.into());
        async move { agent.stream(message).reply().await }
    }

    /// Sends a message and gives the events of the turn that takes it. Dropping the stream early
    /// withdraws the message or cancels that turn, unless it was [detached](TurnStream::detach).
    pub fn stream(&self, message: impl Into<Message>) -> TurnStream {
        TurnStream::new(self.clone(), message.into())
    }

    /// Queues a message for a turn of its own, wakes the agent and returns at once.
    ///
    /// A message whose id was sent before is ignored, here and in [`steer`](Self::steer) and
    /// [`inject`](Self::inject). All three fail with `INBOX_FULL` or `AGENT_DISPOSED`.
    pub fn send(&self, message: impl Into<Message>) -> Result<(), Error> {
        self.live.enqueue(Target::NextTurn, message.into(), true, None).map(drop)
    }

    /// [`send`](Self::send), but ahead of the messages that wait for turns of their own.
    pub fn send_first(&self, message: impl Into<Message>) -> Result<(), Error> {
        self.live.enqueue_first(message.into())
    }

    /// Adds a message to the next step, and wakes the agent. No request is interrupted.
    pub fn steer(&self, message: impl Into<Message>) -> Result<(), Error> {
        self.live.enqueue(Target::NextStep, message.into(), true, None).map(drop)
    }

    /// Adds a message to the next step without waking the agent.
    pub fn inject(&self, message: impl Into<Message>) -> Result<(), Error> {
        self.live.enqueue(Target::NextStep, message.into(), false, None).map(drop)
    }

    /// Starts on the pending messages, as after a resume or a cancel that kept them.
    pub fn wake(&self) {
        self.live.update(|state| state.inbox.rouse());
    }

    /// The messages that no turn has taken yet, in the order in which they will be.
    pub fn inbox(&self) -> Vec<Message> {
        self.live.state.lock().inbox.messages()
    }

    /// Removes a pending message. Returns whether it was still pending.
    pub fn withdraw(&self, id: &str) -> Result<bool, Error> {
        self.live.update(|state| self.live.replace(state, id, None))
    }

    /// Gives a pending message other content. Returns whether it was still pending.
    pub fn amend(&self, id: &str, message: impl Into<Message>) -> Result<bool, Error> {
        let message = message.into().with_id(id);
        Session::check_input(&message)?;
        self.live.update(|state| self.live.replace(state, id, Some(message)))
    }

    /// Cancels the running turn for the user and clears the inbox. Later input is unaffected.
    pub fn cancel(&self) {
        self.cancel_with(Cancel::new(CancelCause::User));
    }

    /// [`cancel`](Self::cancel), with a cause and the choice to keep the inbox.
    pub fn cancel_with(&self, cancel: Cancel) {
        self.live.update(|state| {
            state.stop(cancel.cause.into());
            match cancel.keep_inbox || state.is_closing() {
                true => state.inbox.lull(),
                false => self.live.clear_inbox(state),
            }
        });
    }

    /// Cuts one turn short, if it is still running, with a reason of the caller's own. Queued
    /// input carries on.
    pub fn end_turn(&self, turn: u32, reason: EndReason) {
        self.live.update(|state| {
            if matches!(&state.work, Work::Turn(running) if running.number == turn) {
                state.stop(reason);
            }
        });
    }

    /// Uses this model and these settings from the next request on. A name parses into a config:
    /// `agent.set_model("provider/model".parse()?)`.
    pub fn set_model(&self, config: CallConfig) {
        *self.live.next_config.lock() = Some(config);
    }

    /// Its [own key](AgentBuilder::api_key), after the provider that this is for. Any other
    /// provider gets the harness's.
    pub fn own_key(&self) -> Option<(&str, &ApiKey)> {
        self.live.api_key.as_ref().map(|own| (&*own.provider, &own.key))
    }

    /// This agent's one `T`, made at the first call: a place for what a plugin keeps in memory. It
    /// outlasts a reload, ends when the agent unloads, and is not shared with children.
    pub fn local<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let kept = |locals: &[Local]| locals.iter().find_map(|it| it.clone().downcast().ok());
        if let Some(kept) = self.live.locals.lock().as_deref().and_then(kept) {
            return kept;
        }
        // Made outside the lock, since `default` is not ours.
        let fresh = Arc::<T>::default();
        let Some(locals) = &mut *self.live.locals.lock() else { return fresh };
        kept(locals).unwrap_or_else(|| {
            locals.push(fresh.clone());
            fresh
        })
    }

    /// Whether a turn is running.
    pub fn status(&self) -> Status {
        match self.live.state.lock().work {
            Work::Turn(_) => Status::Running,
            _ => Status::Idle,
        }
    }

    /// Waits until nothing runs. This says nothing about any one message.
    pub async fn idle(&self) {
        self.live.wait(|state| matches!(state.work, Work::None).then_some(())).await;
    }

    /// Runs a job that is not a turn, such as rewriting history, while no turn can start. A cancel
    /// reaches it through the token. Fails with `AGENT_BUSY` unless nothing runs.
    ///
    /// A job that still runs five seconds after the agent began to unload is dropped, and this
    /// fails with `AGENT_DISPOSED`.
    pub async fn maintain<F: Future>(
        &self,
        job: impl FnOnce(CancellationToken) -> F,
    ) -> Result<F::Output, Error> {
        struct Release<'a>(&'a Arc<Live>);
        impl Drop for Release<'_> {
            fn drop(&mut self) {
                self.0.update(|state| state.work = Work::None);
            }
        }
        let cancel = CancellationToken::new();
        self.live.update(|state| match state.work {
            _ if state.is_closing() => Err(disposed()),
            Work::None => {
                state.work = Work::Maintenance(cancel.clone());
                Ok(())
            }
            _ => Err(Error::new(code::AGENT_BUSY, "the agent is working; wait until it is idle")),
        })?;
        let _release = Release(&self.live);
        within(&self.live.closing, PATIENCE, job(cancel)).await.ok_or_else(disposed)
    }

    /// Unloads the agent now: cancels its turn, undoes its scope, and flushes and closes its
    /// session. Pending input stays in the log. It goes on if this future is dropped.
    ///
    /// Fails with `NOT_OWNER` on a handle that does not own the agent.
    pub async fn dispose(&self) -> Result<(), Error> {
        if self.lease.is_none() {
            return Err(Error::new(code::NOT_OWNER, "only the agent's creator may dispose it"));
        }
        self.live.start_unloading();
        self.live.unloaded().await
    }
}

/// Whether two handles are of the same opening of one session.
impl PartialEq for Agent {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.live, &other.live)
    }
}

impl Eq for Agent {}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent").field("id", &self.id()).finish_non_exhaustive()
    }
}

/// Whether an agent is in a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// It is not.
    Idle,
    /// It is.
    Running,
}

/// How to [cancel](Agent::cancel_with).
#[derive(Clone, Debug)]
#[must_use]
pub struct Cancel {
    cause: CancelCause,
    keep_inbox: bool,
}

impl Cancel {
    /// For this cause, clearing the inbox.
    pub fn new(cause: CancelCause) -> Self {
        Self { cause, keep_inbox: false }
    }

    /// Leaves pending input to wait for the next wake.
    pub fn keep_inbox(self) -> Self {
        Self { keep_inbox: true, ..self }
    }
}
