//! `UserPromptSubmit`, and what else a step needs of hooks before it opens.

use std::sync::Arc;

use dsh_agent_loop::{Agent, PreStep, StepDecision};
use dsh_core::{Context, Error, Next};
use dsh_session::{CancelCause, EndReason};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::starts::Opening;
use crate::NoticeKind;
use crate::dialect::Point;
use crate::occasion::Occasion;
use crate::run::{Hooks, joined};

/// An agent's latest turn with its cancel signal, which the events of a call do not carry.
#[derive(Default)]
struct LatestTurn(Mutex<(u32, CancellationToken)>);

pub(super) fn cancel_signal(agent: &Agent, turn: u32) -> Option<CancellationToken> {
    let (latest, cancel) = agent.local::<LatestTurn>().0.lock().clone();
    (latest == turn).then_some(cancel)
}

pub(super) fn listen(cx: &Context, hooks: &Arc<Hooks>) -> Result<(), Error> {
    let hooks = hooks.clone();
    // Early, so that no other plugin sends a refused prompt anywhere.
    cx.listen().prepend().wrap(move |step, next| before_step(hooks.clone(), step, next)).map(drop)
}

async fn before_step(
    hooks: Arc<Hooks>,
    step: PreStep,
    next: Next<PreStep>,
) -> Result<StepDecision, Error> {
    let (agent, opening) = (step.agent.clone(), step.agent.local::<Opening>());
    *agent.local::<LatestTurn>().0.lock() = (step.turn, step.cancel.clone());
    let opened = step.cancel.run_until_cancelled(opening.finished()).await;
    if let Some(reason) = opened.unwrap_or(Some(CancelCause::User.into())) {
        return Ok(StepDecision::Reject(reason));
    }

    let mut context = Vec::new();
    // A child's prompt is its parent's work.
    for prompt in step.messages.iter().filter(|it| it.is_human() && agent.parent().is_none()) {
        let occasion = Occasion::of_agent(Point::UserPromptSubmit, &agent, "");
        let occasion = occasion.in_turn(step.turn, &step.cancel).with("prompt", prompt.text());
        let verdict = hooks.run(&occasion).await?;
        if let Some(reason) = verdict.ending() {
            return Ok(StepDecision::Reject(reason));
        } else if let Some(reason) = joined(&verdict.blocks) {
            NoticeKind::Stopped.tell(&occasion.cx, format!("a hook refused the prompt: {reason}"));
            return Ok(StepDecision::Reject(EndReason::Blocked));
        }
        context.extend(verdict.context);
    }

    // Context alone must not make a step of a turn that has nothing to say.
    let has_cause = step.step > 1 || !step.messages.is_empty();
    let mut decision = next.run(step).await?;
    if let StepDecision::Enter(messages) | StepDecision::Answer { messages, .. } = &mut decision
        && has_cause
    {
        messages.extend(opening.take_context().into_iter().chain(context));
    }
    Ok(decision)
}
