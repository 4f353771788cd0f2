//! The service `goals`.

use std::num::NonZeroU32;
use std::sync::Arc;

use dsh_agent_loop::{Agent, PreStep, SessionStarted, StepDecision};
use dsh_core::{Context, Error, Next, Plugin, Service};
use dsh_llm::Message;
use dsh_session::EndReason;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::change::Change;
use super::ledger::{Driving, Ledger};
use super::round::Round;
use super::{BlockReason, CurrentGoal, Goal, GoalRef};
use crate::code;
use crate::shared::checked_text;

/// The plugin `goal`, which provides [`Goals`].
#[derive(Clone, Copy, Debug, Default)]
pub struct GoalPlugin;

/// The config of [`GoalPlugin`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct GoalConfig {
    /// The cap on the rounds of a goal that names none.
    pub default_max_goal_rounds: NonZeroU32,
}

impl Default for GoalConfig {
    fn default() -> Self {
        Self { default_max_goal_rounds: NonZeroU32::MIN.saturating_add(255) }
    }
}

impl Plugin for GoalPlugin {
    const NAME: &'static str = "goal";
    type Config = GoalConfig;
    type Inject = ();

    async fn apply(&self, cx: &Context, config: GoalConfig, (): ()) -> Result<(), Error> {
        // Here and not in the driver, since a round may outlast the driver that sent it.
        cx.wrap(admit_round)?;
        cx.on(|SessionStarted { agent, .. }: &SessionStarted| {
            let mut left = agent.inbox().into_iter().filter(|it| Round::of(it).is_some());
            left.try_for_each(|round| agent.withdraw(round.id()).map(drop))
        })?;
        cx.provide(Arc::new(Goals { config })).map(drop)
    }
}

/// The last look at a round before it counts.
async fn admit_round(mut step: PreStep, next: Next<PreStep>) -> Result<StepDecision, Error> {
    if let Some(at) = step.messages.iter().position(|message| Round::of(message).is_some()) {
        let mut ledger = Ledger::open(&step.agent).await?;
        let round = step.messages.remove(at);
        if ledger.awaits(round.id()) {
            ledger.flush().await?;
            match step.agent.inbox().iter().any(Message::is_human) {
                true => ledger.recall_round()?,
                false => step.messages.insert(at, round),
            }
        }
        if step.messages.is_empty() {
            return Ok(StepDecision::Reject(EndReason::Completed));
        }
    }
    next.run(step).await
}

/// The service `goals`. It acts for the host, so no check and no rule on turns binds it.
///
/// Each change names the revision that it expects, or fails with `GOAL_STALE_REVISION`. It is
/// flushed before it returns; if that fails, the change stands and the goal is disarmed. No change
/// interrupts a round that has begun.
#[derive(Debug)]
pub struct Goals {
    config: GoalConfig,
}

impl Service for Goals {
    const NAME: &'static str = "goals";
}

impl Goals {
    /// The agent's goal.
    pub async fn get(&self, agent: &Agent) -> Result<Option<Goal>, Error> {
        Ok(agent.session().project::<CurrentGoal>().await?.goal)
    }

    /// Whether its goal gets rounds. This is kept in memory only: after a resume, a fork or a
    /// restart of the driver, an active goal waits to be [resumed](Self::resume).
    pub async fn is_armed(&self, agent: &Agent) -> bool {
        Ledger::is_armed(agent).await
    }

    /// Sets and arms a goal. An idle agent has its first round by the time that this returns, so
    /// [`Agent::idle`] then waits for all of them.
    ///
    /// Fails with `GOAL_ALREADY_EXISTS` while another is unfinished.
    pub async fn create(
        &self,
        agent: &Agent,
        objective: &str,
        max_rounds: Option<u32>,
    ) -> Result<Goal, Error> {
        let max_rounds = max_rounds.unwrap_or(self.config.default_max_goal_rounds.get());
        let driving = driver_of(agent).await?;
        let mut ledger = Ledger::open(agent).await?;
        let goal = ledger.create(objective, max_rounds)?;
        ledger.arm(driving);
        settle(ledger).await.map(|()| goal)
    }

    /// Changes the objective, the cap on rounds or both. The phase stays.
    pub async fn edit(
        &self,
        agent: &Agent,
        goal: &GoalRef,
        objective: Option<&str>,
        max_rounds: Option<u32>,
    ) -> Result<Goal, Error> {
        change(agent, goal, Change::Edit { objective, max_rounds }).await
    }

    /// Pauses an active goal.
    pub async fn pause(&self, agent: &Agent, goal: &GoalRef) -> Result<Goal, Error> {
        change(agent, goal, Change::Pause).await
    }

    /// Makes an unfinished goal that has rounds left active, and arms it.
    pub async fn resume(&self, agent: &Agent, goal: &GoalRef) -> Result<Goal, Error> {
        change(agent, goal, Change::Resume).await
    }

    /// Marks an unfinished goal as achieved.
    pub async fn complete(&self, agent: &Agent, goal: &GoalRef) -> Result<Goal, Error> {
        change(agent, goal, Change::Complete).await
    }

    /// Marks an active goal as unable to go on.
    pub async fn block(
        &self,
        agent: &Agent,
        goal: &GoalRef,
        reason: BlockReason,
    ) -> Result<Goal, Error> {
        let checked = |text, what| checked_text(text, what, code::GOAL_INVALID_BLOCK_REASON);
        let reason =
            BlockReason::new(checked(&reason.code, "code")?, checked(&reason.message, "reason")?);
        change(agent, goal, Change::Block(reason)).await
    }

    /// Removes the goal, in any phase.
    pub async fn clear(&self, agent: &Agent, goal: &GoalRef) -> Result<(), Error> {
        let mut ledger = Ledger::open(agent).await?;
        ledger.expected(goal)?;
        ledger.clear()?;
        ledger.flush().await
    }

    /// Stops the rounds and leaves the goal as it is.
    pub async fn disarm(&self, agent: &Agent) -> Result<(), Error> {
        Ledger::open(agent).await?.disarm()
    }
}

async fn change(agent: &Agent, expected: &GoalRef, change: Change<'_>) -> Result<Goal, Error> {
    let (driving, arms) = (driver_of(agent).await?, matches!(change, Change::Resume));
    let mut ledger = Ledger::open(agent).await?;
    ledger.expected(expected)?;
    let goal = ledger.change(change)?;
    if arms {
        ledger.arm(driving);
    }
    settle(ledger).await.map(|()| goal)
}

/// The round is queued before the wait, so that a caller who gives up leaves no armed goal idle.
async fn settle(mut ledger: Ledger) -> Result<(), Error> {
    ledger.advance().await?;
    ledger.flush().await
}

async fn driver_of(agent: &Agent) -> Result<Option<Driving>, Error> {
    let cx = agent.context();
    cx.settled(|| cx.registered::<Driving>().all().next().map(|(.., it)| it.clone())).await
}
