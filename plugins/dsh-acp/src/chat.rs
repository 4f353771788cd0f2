//! An open session: its prompts, one at a time, and its end.

use std::sync::Arc;

use agent_client_protocol::v1::schema as acp;
use dsh_agent_loop::{Agent, Cancel};
use dsh_core::{Effect, Error};
use dsh_llm::code::CONTENT_FILTER;
use dsh_session::{CancelCause, EndReason};
use dsh_subagents::{cancel_tree, tree_idle};
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::link::{Link, Order};
use crate::{code, commands, prompt, settings};

/// Dropping it unloads the agent.
pub(crate) struct Chat {
    pub(crate) agent: Agent,
    link: Arc<Link>,
    /// The latest prompt's, which is also cancelled once that has its answer.
    latest: Mutex<CancellationToken>,
    /// Held by a prompt or a cancel, so that neither runs into the other.
    floor: Arc<tokio::sync::Mutex<()>>,
    _untrusted: Listening,
}

impl Chat {
    pub(crate) fn new(agent: Agent, link: Arc<Link>, _untrusted: Listening) -> Self {
        let none = CancellationToken::new();
        none.cancel();
        Self { agent, link, latest: none.into(), floor: Arc::default(), _untrusted }
    }

    /// Takes a prompt at once, and gives the work of answering it. One that follows a cancel waits
    /// for the cancelled one.
    pub(crate) fn prompt(
        self: Arc<Self>,
        blocks: Vec<acp::ContentBlock>,
    ) -> Result<impl Future<Output = Result<acp::StopReason, Error>>, Error> {
        let cancel = CancellationToken::new();
        match &mut *self.latest.lock() {
            latest if latest.is_cancelled() => *latest = cancel.clone(),
            _ => {
                let message = "the session is answering another prompt; wait for it, or cancel it";
                return Err(Error::new(code::PROMPT_RUNNING, message));
            }
        }
        let answered = cancel.clone().drop_guard();
        Ok(async move {
            let _answered = answered;
            let Some(_floor) = cancel.run_until_cancelled(self.floor.lock()).await else {
                return Ok(acp::StopReason::Cancelled);
            };
            self.link.order(Order::BeginPrompt).await?;
            let worked = self.work(blocks, &cancel).await;
            if cancel.is_cancelled() {
                stop(&self.agent).await;
            }
            let ending = self.link.order(Order::EndPrompt).await?;
            if cancel.is_cancelled() {
                return Ok(acp::StopReason::Cancelled);
            }
            worked?;
            self.agent.session().flush().await?;
            ending.map_or(Ok(acp::StopReason::EndTurn), stop_reason)
        })
    }

    /// The rounds of a goal, and the turns that subagents start, belong to the prompt.
    async fn work(
        &self,
        blocks: Vec<acp::ContentBlock>,
        cancel: &CancellationToken,
    ) -> Result<(), Error> {
        let message = prompt::message(&self.agent, blocks).await?;
        if cancel.is_cancelled() {
            return Ok(());
        }
        if !commands::run(&self.agent, &message, cancel).await? {
            self.agent.send(message)?;
        }
        cancel.run_until_cancelled(tree_idle(&self.agent)).await;
        Ok(())
    }

    /// Stops the prompt, or else whatever has started by itself.
    pub(crate) fn cancel(&self) {
        self.latest.lock().cancel();
        self.agent.cancel_with(Cancel::new(CancelCause::User).keep_inbox());
        if let Ok(floor) = self.floor.clone().try_lock_owned() {
            let agent = self.agent.clone();
            let _already_unloaded = self.agent.context().spawn(async move {
                stop(&agent).await;
                drop(floor);
            });
        }
    }

    pub(crate) async fn set(&self, option: &str, value: &str) -> Result<(), Error> {
        settings::set(&self.agent, option, value).await?;
        self.link.order(Order::Confirm).await
    }

    pub(crate) async fn answered(&self) {
        drop(self.floor.lock().await);
    }

    pub(crate) async fn close(&self) -> Result<(), Error> {
        self.agent.dispose().await
    }
}

impl Drop for Chat {
    fn drop(&mut self) {
        let _goes_on_by_itself = self.agent.dispose().now_or_never();
    }
}

/// What subagents have reported stays for the next turn; what the user took back does not.
async fn stop(agent: &Agent) {
    for typed in agent.inbox().iter().filter(|message| message.is_human()) {
        let _already_taken = agent.withdraw(typed.id());
    }
    cancel_tree(agent).await;
}

fn stop_reason(ending: EndReason) -> Result<acp::StopReason, Error> {
    Ok(match (ending.kind(), &ending) {
        (_, EndReason::Error { error }) if error.code == CONTENT_FILTER => acp::StopReason::Refusal,
        (_, EndReason::Error { error }) => return Err(error.clone().into()),
        ("max-tokens", _) => acp::StopReason::MaxTokens,
        ("budget", _) => acp::StopReason::MaxTurnRequests,
        ("blocked", _) => acp::StopReason::Refusal,
        ("aborted", _) => acp::StopReason::Cancelled,
        _ => acp::StopReason::EndTurn,
    })
}

/// A listener that ends when this is dropped.
pub(crate) struct Listening(pub(crate) Effect);

impl Drop for Listening {
    fn drop(&mut self) {
        self.0.dispose();
    }
}
