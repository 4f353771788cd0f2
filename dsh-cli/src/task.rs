//! What the user typed: a command, or a message for the agent.

use std::sync::Arc;

use dsh_prelude::goals::{CurrentGoal, GoalPhase};
use dsh_prelude::guidance::Skills;
use dsh_prelude::interaction::{Planning, run_command};
use dsh_prelude::{Agent, Error, Harness, SessionEvent, TryStreamExt, code, json};

use crate::terminal;

/// Runs a command and gives what it said, or sends a message.
pub(crate) async fn submit(agent: &Agent, typed: &str) -> Result<Option<String>, Error> {
    match run_command(agent, typed).await {
        Ok(Some(output)) => return Ok(Some(output.text)),
        Ok(None) => {}
        Err(error)
            if error.code() == code::UNKNOWN_COMMAND && names_skill(agent, typed).await? => {}
        Err(error) => return Err(error),
    }
    agent.send(typed).map(|()| None)
}

/// Begins to follow what [`conclude`] asks for, which spares it a second reading of the log.
pub(crate) async fn prepare(agent: &Agent) -> Result<(), Error> {
    agent.session().project::<Planning>().await?;
    agent.session().project::<CurrentGoal>().await.map(drop)
}

/// Says what the answer does not show, and fails if the run's goal was not reached. `begun` is the
/// log's length before the task.
pub(crate) async fn conclude(
    harness: &Harness,
    agent: &Agent,
    begun: u64,
    is_new: bool,
) -> Result<(), Error> {
    let session = agent.session();
    if session.project::<Planning>().await?.active {
        terminal::warn("the session is in plan mode; --continue \"/plan off\" leaves it");
    }
    let has_talked = session.surface().last().is_some_and(|(seq, _)| *seq >= begun);
    let is_command = async |event: Arc<SessionEvent>| event.kind().starts_with("command/");
    if !has_talked && session.scan(begun).try_all(is_command).await? {
        // A command only printed something, and `--continue` must not pick the empty session.
        return if is_new { harness.sessions()?.erase(agent.id()).await.map(drop) } else { Ok(()) };
    }
    let Some(goal) = session.project::<CurrentGoal>().await?.goal else { return Ok(()) };
    let is_block = |event: &SessionEvent| {
        event.kind() == "goal/change"
            && json!(event).pointer("/data/operation") == Some(&json!("block"))
    };
    let was_blocked = session.scan(begun).try_any(|event| std::future::ready(is_block(&event)));
    match goal.blocked_reason {
        Some(reason) if was_blocked.await? => Err(Error::new("GOAL_BLOCKED", reason.message)),
        _ if goal.phase == GoalPhase::Complete => Ok(()),
        _ => {
            terminal::warn("the goal is not complete; --continue \"/goal resume\" goes on with it");
            Ok(())
        }
    }
}

pub(crate) async fn names_skill(agent: &Agent, typed: &str) -> Result<bool, Error> {
    let name = typed.split_whitespace().next().unwrap_or_default().trim_start_matches('/');
    match agent.context().get::<Skills>() {
        Some(skills) => skills.is_user_invocable(agent.context(), name).await,
        None => Ok(false),
    }
}
