//! The work that an agent has below it, and waiting for or cancelling all of it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use dsh_agent_loop::{Agent, Agents, Cancel, Status};
use dsh_core::Error;
use dsh_llm::Message;
use dsh_session::CancelCause;
use futures_util::FutureExt;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot, watch};

/// Waits until `agent` and all its subagents are idle, with no message on its way between them.
/// After a resume, that includes the children which are being recovered.
///
/// The turns that their messages start count too, so read the agent's last answer afterwards.
pub async fn tree_idle(agent: &Agent) {
    let mut busy = agent.local::<Family>().busy.subscribe();
    loop {
        // A child wakes its parent before it stops counting, and only a turn starts one.
        let has_unloaded = busy.wait_for(|count| *count == 0).await.is_err();
        agent.idle().await;
        if has_unloaded || !busy.has_changed().unwrap_or(false) {
            return;
        }
    }
}

/// Cancels the turns of `agent` and of all its descendants, from the top, and waits until they are
/// [idle](tree_idle). Waiting messages stay, and notices reach each parent without waking it.
///
/// A tool of an agent in the tree must not await this.
pub async fn cancel_tree(agent: &Agent) {
    stop_tree(agent, CancelCause::User).await;
}

pub(crate) async fn stop_tree(agent: &Agent, cause: CancelCause) {
    struct Stopping(Arc<Family>);
    impl Drop for Stopping {
        fn drop(&mut self) {
            self.0.stopping.fetch_sub(1, SeqCst);
        }
    }
    let stopping = Stopping(agent.local());
    stopping.0.stopping.fetch_add(1, SeqCst);
    agent.cancel_with(Cancel::new(cause).keep_inbox());
    let mut below = agent.context().get::<Agents>().map(|all| all.list()).unwrap_or_default();
    below.retain(|other| other.ancestors().any(|ancestor| ancestor == *agent));
    below.sort_by_key(|other| other.session().header().delegation_depth);
    below.iter().for_each(halt);
    tree_idle(agent).await;
}

fn halt(agent: &Agent) {
    agent.cancel_with(Cancel::new(CancelCause::Parent).keep_inbox());
}

pub(crate) fn is_stopping(agent: &Agent) -> bool {
    let mut line = std::iter::once(agent.clone()).chain(agent.ancestors());
    line.any(|agent| agent.local::<Family>().stopping.load(SeqCst) > 0)
}

/// When an agent takes a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Delivery {
    /// In a turn of its own. It wakes the agent.
    FollowUp,
    /// At the next step. It wakes the agent.
    Steer,
    /// At the next step, whenever that comes.
    Inject,
}

impl Delivery {
    /// Puts the message in the inbox, unless its id ever was. Nothing wakes a tree that is stopping.
    pub(crate) fn hand(self, agent: &Agent, message: Message) -> Result<(), Error> {
        let id = message.id().to_owned();
        match self {
            Self::FollowUp if !is_stopping(agent) => agent.send(message)?,
            Self::Steer if !is_stopping(agent) => agent.steer(message)?,
            _ => return agent.inject(message),
        }
        // It was in the inbox before a resume, so it has not woken the agent.
        if agent.status() == Status::Idle && agent.inbox().iter().any(|it| it.id() == id) {
            agent.wake();
        }
        // A cancel may have passed this agent meanwhile.
        if is_stopping(agent) {
            halt(agent);
        }
        Ok(())
    }
}

pub(crate) fn wake(agent: &Agent) {
    agent.wake();
    if is_stopping(agent) {
        halt(agent);
    }
}

/// Where a supervisor is told of new mail.
type Desk = mpsc::UnboundedSender<Sender>;

/// Someone who waits for a message to be delivered.
pub(crate) struct Sender {
    pub(crate) message_id: String,
    pub(crate) receipt: oneshot::Sender<Result<(), Error>>,
}

/// Kept with each parent, so that it outlasts a reload.
#[derive(Default)]
pub(crate) struct Family {
    busy: watch::Sender<usize>,
    stopping: AtomicUsize,
    /// The children that have a supervisor now. The ledger changes only under this lock.
    pub(crate) desks: Mutex<HashMap<String, Desk>>,
    /// Settled children that stay loaded, because no store would give them back.
    pub(crate) resting: Mutex<HashMap<String, Agent>>,
    /// Held from the check that an id is free until it is logged.
    pub(crate) naming: tokio::sync::Mutex<()>,
}

/// Keeps a parent's tree from counting as idle.
pub(crate) struct Busy(watch::Sender<usize>);

impl Busy {
    pub(crate) fn new(parent: &Agent) -> Self {
        let busy = parent.local::<Family>().busy.clone();
        busy.send_modify(|count| *count += 1);
        Self(busy)
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

/// A child that unloads when this is dropped, even in mid-turn.
pub(crate) struct Held {
    pub(crate) agent: Agent,
    is_kept: bool,
}

impl Held {
    pub(crate) fn new(agent: Agent) -> Self {
        Self { agent, is_kept: false }
    }

    pub(crate) fn keep(mut self) -> Agent {
        self.is_kept = true;
        self.agent.clone()
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if !self.is_kept {
            let _goes_on_by_itself = self.agent.dispose().now_or_never();
        }
    }
}
