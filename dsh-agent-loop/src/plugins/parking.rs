//! Answers by id, and running a parked call that was granted.

use dsh_core::{Context, Error, Next, Plugin, Service};
use dsh_llm::Block;
use dsh_tools::{AnsweredCall, Approval, Approvals, ParkedCalls, PendingApproval};

use crate::{Agent, PreStep, Reply, RunError, SessionStarted, StepDecision, TurnStream};

/// The plugin `approval-parking`: when the notice of a late grant enters a step, that step makes
/// the granted call in place of asking the model. The call passes every policy again.
#[derive(Clone, Copy, Debug, Default)]
pub struct ParkingPlugin;

/// Shows that a grant will be acted on.
struct Parking;

impl Service for Parking {
    const NAME: &'static str = "approvalParking";
}

impl Plugin for ParkingPlugin {
    const NAME: &'static str = "approval-parking";
    type Config = ();
    type Inject = ();

    async fn apply(&self, cx: &Context, (): (), (): ()) -> Result<(), Error> {
        cx.wrap(run_granted)?;
        cx.on(|started: &SessionStarted| match started.resumed {
            true => started.agent.context().spawn(notify_again(started.agent.clone())).map(drop),
            false => Ok(()),
        })?;
        cx.provide(std::sync::Arc::new(Parking)).map(drop)
    }
}

async fn run_granted(event: PreStep, next: Next<PreStep>) -> Result<StepDecision, Error> {
    let session = event.agent.session().clone();
    let messages = match next.run(event).await? {
        StepDecision::Enter(messages) if !messages.is_empty() => messages,
        other => return Ok(other),
    };
    let calls = session.project::<ParkedCalls>().await?;
    let entering = |answered: &&AnsweredCall| {
        let notice = answered.notice();
        messages.iter().any(|message| message.id() == notice.id())
    };
    let granted =
        calls.answered(session.header()).filter(entering).filter_map(AnsweredCall::granted_call);
    let reply: Vec<_> =
        granted.filter(|call| !session.has_call(&call.id)).map(Block::ToolCall).collect();
    Ok(if reply.is_empty() {
        StepDecision::Enter(messages)
    } else {
        StepDecision::Answer { messages, reply }
    })
}

/// A crash may have come between an answer and its notice. One that was sent is ignored.
async fn notify_again(agent: Agent) {
    let notified = agent.session().project::<ParkedCalls>().await.and_then(|calls| {
        calls.answered(agent.session().header()).try_for_each(|answered| notify(&agent, answered))
    });
    if let Err(error) = notified {
        tracing::warn!(agent = agent.id(), %error, "the answer to a parked call was not delivered");
    }
}

fn notify(agent: &Agent, answered: &AnsweredCall) -> Result<(), Error> {
    match starts_a_turn(answered) {
        true => agent.send(answered.notice()),
        false => agent.inject(answered.notice()),
    }
}

fn starts_a_turn(answered: &AnsweredCall) -> bool {
    matches!(answered.approval, Approval::AllowedOnce | Approval::Rejected)
}

impl Agent {
    /// Its calls that wait for approval: those that were [parked](Approval::Parked), oldest first,
    /// and then any for which its running turn waits.
    pub async fn approvals(&self) -> Result<Vec<PendingApproval>, Error> {
        let cx = self.context();
        let approvals = cx.settled(|| cx.require::<Approvals>()).await??;
        approvals.pending(cx, self.session()).await
    }

    /// Answers one of its [`approvals`](Self::approvals) with an [`Approval`] or a `bool`, and logs
    /// that `by` did.
    ///
    /// If a turn still waits for it, that turn goes on, the approver's future is dropped, and this
    /// gives `None` at once.
    ///
    /// If it was parked, a grant or a rejection starts a turn, in which a granted call runs, once,
    /// and the model hears the outcome. This waits for that turn as [`run`](Self::run) does.
    /// [`Approval::Cancelled`] expires the call and gives `None`; the model is told at its next step.
    ///
    /// Fails with `APPROVAL_NOT_FOUND` unless the call is waiting. A grant that comes after the
    /// call's time has run out expires it, and fails with `INVALID_APPROVAL`.
    ///
    /// # Cancel safety
    /// Once the answer is logged, its turn goes on even if this future is dropped.
    pub async fn answer(
        &self,
        id: &str,
        approval: impl Into<Approval>,
        by: &str,
    ) -> Result<Option<Reply>, RunError> {
        match self.stream_answer(id, approval, by).await? {
            Some(turn) => turn.reply().await.map(Some),
            None => Ok(None),
        }
    }

    /// [`answer`](Self::answer), with the events of the turn that it starts. That turn goes on even
    /// if the stream is dropped.
    pub async fn stream_answer(
        &self,
        id: &str,
        approval: impl Into<Approval>,
        by: &str,
    ) -> Result<Option<TurnStream>, Error> {
        let (cx, session, approval) = (self.context(), self.session(), approval.into());
        let approvals =
            cx.settled(|| cx.require::<Parking>().and(cx.require::<Approvals>())).await??;
        let Some(answered) = approvals.decide(cx, session, id, approval, by).await? else {
            return Ok(None);
        };
        let turn = match starts_a_turn(&answered) {
            true => TurnStream::detached(self.clone(), answered.notice())?,
            false => self.inject(answered.notice()).map(|()| None)?,
        };
        session.flush().await?;
        if answered.approval != approval {
            let message = format!("the approval `{id}` has expired, so the call does not run");
            return Err(Error::new(dsh_tools::code::INVALID_APPROVAL, message));
        }
        if turn.is_none() && starts_a_turn(&answered) {
            // A resume that was still catching up has sent the notice.
            self.idle().await;
        }
        Ok(turn)
    }
}
