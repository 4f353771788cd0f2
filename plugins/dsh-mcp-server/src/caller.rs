//! The agent that makes a client's calls. It never asks a model.

use dsh_agent_loop::{Agent, PreStep, StepDecision};
use dsh_core::{Context, Error, Next};
use dsh_llm::{Message, ToolCall};
use dsh_session::EndReason;
use dsh_tools::code::ABORTED_BEFORE_DISPATCH;
use dsh_tools::{AnyTool, Batch, Outcome, Tools};
use tokio::sync::{Mutex, Semaphore, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::approval;
use crate::approval::Client;
use crate::journal::Journal;

pub(crate) struct Caller {
    agent: Agent,
    journal: Journal,
    /// Held by the one call that may be changing something.
    changing: Mutex<()>,
    /// Room for calls that change nothing.
    looking: Semaphore,
    calls: TaskTracker,
    keeper: Mutex<oneshot::Receiver<Result<(), Error>>>,
}

impl Caller {
    /// The agent unloads once `closing` is cancelled, and cancels it if it is stopped first.
    pub(crate) async fn start(
        cx: &Context,
        client: Client,
        closing: CancellationToken,
    ) -> Result<Self, Error> {
        let name = client.peer_info().map(|info| info.client_info.name.clone()).unwrap_or_default();
        let setup = move |cx: Context| async move {
            refuse_steps(&cx)?;
            approval::elicit_from(&cx, client)
        };
        let agent = Agent::builder(cx).setup(setup).await?;
        let (calls, (has_it, held), (report, keeper)) =
            (TaskTracker::new(), oneshot::channel(), oneshot::channel());
        let keeping = keep(agent.clone(), calls.clone(), closing, has_it);
        tokio::spawn(async move { report.send(keeping.await) });
        held.await.map_err(|_| closed())?;

        let opening = format!("The MCP client `{name:.100}` makes the calls of this session.");
        Ok(Self {
            journal: Journal::new(agent.session().clone(), opening),
            agent,
            changing: Mutex::new(()),
            looking: Semaphore::new(Batch::DEFAULT_MAX_PARALLEL.get()),
            calls,
            keeper: Mutex::new(keeper),
        })
    }

    pub(crate) fn agent(&self) -> &Agent {
        &self.agent
    }

    /// An error is the log's, or says that the call was cancelled while it waited.
    pub(crate) async fn run(
        &self,
        call: &ToolCall,
        cancel: &CancellationToken,
    ) -> Result<Outcome, Error> {
        let _running = self.calls.token();
        let (cx, session) = (self.agent.context(), self.agent.session().clone());
        let tools = cx.settled(|| cx.require::<Tools>()).await??;
        let batch = Batch::new([call.clone()]).cancel(cancel.clone());
        let only = |mut outcomes: Vec<Outcome>| outcomes.pop().ok_or_else(closed);

        if tools.view(cx).get(&call.name).is_some_and(AnyTool::is_side_effect_free) {
            let _room = unless_cancelled(cancel, self.looking.acquire()).await?;
            let running = async { only(tools.run(cx, batch.beside(session)).await?) };
            return self.journal.log_after(call, running).await;
        }
        let _alone = unless_cancelled(cancel, self.changing.lock()).await?;
        let running = async { only(tools.run(cx, batch.session(session)).await?) };
        self.journal.in_step(call, running).await
    }

    /// What plugins have sent the agent since the last look, such as that a job has ended.
    pub(crate) fn take_notices(&self) -> Vec<Message> {
        let mut notices = self.agent.inbox();
        notices.retain(|notice| self.agent.withdraw(notice.id()).unwrap_or(false));
        notices
    }

    /// Waits until the agent is gone, and gives the outcome of storing its log.
    pub(crate) async fn unloaded(&self) -> Result<(), Error> {
        (&mut *self.keeper.lock().await).await.map_err(Error::other)?
    }
}

/// For a turn that starts before [`keep`] has the agent, or after. A child's turns go on.
fn refuse_steps(cx: &Context) -> Result<(), Error> {
    let own = cx.scope().cloned();
    let refuse = move |step: PreStep, next: Next<PreStep>| {
        let is_own = step.agent.context().scope() == own.as_ref();
        async move {
            if is_own { Ok(StepDecision::Reject(EndReason::Blocked)) } else { next.run(step).await }
        }
    };
    cx.listen().prepend().wrap(refuse).map(drop)
}

/// Keeps turns from starting while the connection lasts, and then unloads the agent.
async fn keep(
    agent: Agent,
    calls: TaskTracker,
    closing: CancellationToken,
    has_it: oneshot::Sender<()>,
) -> Result<(), Error> {
    agent.idle().await;
    let holding = agent.maintain(|stopped| async {
        let _caller_left = has_it.send(());
        stopped.run_until_cancelled_owned(closing.cancelled()).await;
        closing.cancel();
        calls.close();
        calls.wait().await;
        // Notices that nobody will read.
        agent.cancel();
    });
    let _reported_by_dispose = holding.await;
    agent.dispose().await
}

async fn unless_cancelled<F: Future>(
    cancel: &CancellationToken,
    waiting: F,
) -> Result<F::Output, Error> {
    let cancelled =
        || Error::new(ABORTED_BEFORE_DISPATCH, "the call was cancelled before it began");
    cancel.run_until_cancelled(waiting).await.ok_or_else(cancelled)
}

fn closed() -> Error {
    Error::new(dsh_agent_loop::code::AGENT_DISPOSED, "the connection's agent has been stopped")
}
