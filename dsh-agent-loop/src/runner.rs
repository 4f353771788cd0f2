//! The task that takes one turn from its start to its end, whatever the driver does.

use std::time::Duration;

use dsh_core::{Error, contain_async};
use dsh_session::EndReason;
use dsh_tools::Tools;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::live::Work;
use crate::{Agent, AgentFailed, Driver, Flow, Reply, RunError, Spending, Turn, TurnEnded};

/// How long listeners and drivers may ignore a cancel, beyond the grace that tools get.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);

pub(crate) async fn run(mut turn: Turn) {
    let (agent, number) = (turn.agent().clone(), turn.number());
    let span = tracing::info_span!(
        "invoke_agent",
        gen_ai.operation.name = "invoke_agent",
        gen_ai.conversation.id = agent.id(),
        dsh.turn = number,
    );
    let grace = agent.context().get::<Tools>().map_or(Duration::ZERO, |tools| tools.cancel_grace());
    let cancel = turn.cancel_token().clone();
    let driven = within(&cancel, grace.saturating_add(PATIENCE), take_steps(&mut turn))
        .instrument(span)
        .await;

    // The turn's own signal may be spent, so listeners of its end get a new one.
    let overtime = agent.live.closing.child_token();
    // Under the lock, so that a cancel either decides the reason or comes too late.
    let (reason, logged) = agent.live.update(|state| {
        let stopped = match &mut state.work {
            Work::Turn(running) => {
                running.cancel = overtime.clone();
                running.stopped.clone()
            }
            _ => None,
        };
        let reason = stopped.or(driven).unwrap_or(EndReason::Interrupted);
        log_end(&agent, reason)
    });
    if let EndReason::Error { error } = &reason {
        let (step, error) = (turn.steps(), error.clone().into());
        let _contained =
            agent.context().emit(&AgentFailed { agent: agent.clone(), turn: number, step, error });
    }
    let ended = TurnEnded { agent: agent.clone(), turn: number, reason: reason.clone() };
    let heard = within(&overtime, PATIENCE, agent.context().parallel(ended)).await;
    let stored = logged.and(heard.unwrap_or_else(|| {
        let message = "a listener of the turn's end did not return, so that end may not be stored";
        Err(Error::new(dsh_llm::code::ABORTED, message))
    }));
    if let Err(error) = &stored {
        // After a `send`, nobody waits to be told.
        tracing::warn!(agent = agent.id(), turn = number, %error, "a turn's end failed");
    }
    let outcome = report(&agent, number, reason, stored).await;

    agent.live.update(|state| {
        let Work::Turn(running) = std::mem::take(&mut state.work) else { return };
        for (_, follower) in running.followers {
            follower.send_modify(|progress| progress.end = Some(outcome.clone()));
        }
    });
}

async fn take_steps(turn: &mut Turn) -> EndReason {
    loop {
        // Looked up for each step, so that a driver which was restarted or replaced takes over.
        let stepped = match turn.service::<dyn Driver>().await {
            Ok(driver) => contain_async(async { driver.step(turn).await }).await,
            Err(reason) => return reason,
        };
        match stepped.map_err(|panic| panic.context("the driver").into()).flatten() {
            // A step that the driver asks for by itself is taken even with no input.
            Ok(Flow::Continue) => turn.owes_reply |= !std::mem::take(&mut turn.has_more),
            Ok(Flow::Done) | Err(EndReason::Completed) => return turn.natural_end(),
            Err(reason) => return reason,
        }
        let session = turn.agent().session();
        if let Some(Err(error)) = session.open_step().map(|_| session.end_step()) {
            return error.into();
        }
        // A scripted model never waits, and must not starve a cancel or the other agents.
        tokio::task::coop::consume_budget().await;
    }
}

/// Runs `work` until `patience` after the signal, and then drops it.
pub(crate) async fn within<T>(
    signal: &CancellationToken,
    patience: Duration,
    work: impl Future<Output = T>,
) -> Option<T> {
    let overdue = async {
        signal.cancelled().await;
        tokio::time::sleep(patience).await;
    };
    tokio::select! {
        biased;
        done = work => Some(done),
        () = overdue => {
            tracing::warn!("a listener, driver or job ignored the cancel and was dropped");
            None
        }
    }
}

/// A plugin's own reason may be one that the log refuses, and the turn must end all the same.
fn log_end(agent: &Agent, reason: EndReason) -> (EndReason, Result<(), Error>) {
    match agent.session().end_turn(reason.clone()) {
        Ok(()) => (reason, Ok(())),
        Err(refusal) => {
            let reason = EndReason::from(refusal);
            (reason.clone(), agent.session().end_turn(reason))
        }
    }
}

async fn report(
    agent: &Agent,
    turn: u32,
    reason: EndReason,
    stored: Result<(), Error>,
) -> Result<Reply, RunError> {
    crate::spending::pass_up(agent).await?;
    let reply = agent.session().project::<Spending>().await?.reply(turn, reason);
    match stored {
        // The turn's own failure says more than the same one met again at its end.
        Err(error) if !matches!(reply.reason, EndReason::Error { .. }) => Err(error.into()),
        _ => reply.completed(),
    }
}
