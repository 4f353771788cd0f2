//! One agent's goal under its lock: every change is logged here, and every round queued.

use dsh_agent_loop::{Agent, Agents, Status};
use dsh_core::Error;
use jiff::Timestamp;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio_util::sync::CancellationToken;

use super::change::{Change, checked_cap, checked_objective};
use super::round::Round;
use super::state::Logged;
use super::{BlockReason, CurrentGoal, Goal, GoalPhase, GoalRef};
use crate::code;

/// One run of the driver, cancelled when that stops. A goal is armed by holding it.
#[derive(Clone, Default)]
pub(super) struct Driving(pub(super) CancellationToken);

/// What is never logged, so that no resume or fork starts work by itself.
#[derive(Default)]
struct Control {
    armed_by: Option<Driving>,
    /// The latest round that was sent: the only one that may enter a step.
    sent: Option<Sent>,
}

impl Control {
    fn is_armed(&self) -> bool {
        self.armed_by.as_ref().is_some_and(|driving| !driving.0.is_cancelled())
    }
}

struct Sent {
    message_id: String,
    round: u32,
}

pub(super) struct Ledger {
    agent: Agent,
    control: OwnedMutexGuard<Control>,
    current: CurrentGoal,
}

impl Ledger {
    pub(super) async fn open(agent: &Agent) -> Result<Self, Error> {
        let control = agent.local::<Mutex<Control>>().lock_owned().await;
        Ok(Self { agent: agent.clone(), control, current: agent.session().project().await? })
    }

    /// This reads no log, so an agent without a goal pays next to nothing.
    pub(super) async fn is_armed(agent: &Agent) -> bool {
        agent.local::<Mutex<Control>>().lock().await.is_armed()
    }

    /// The goal, if it is at that revision.
    pub(super) fn expected(&self, expected: &GoalRef) -> Result<Goal, Error> {
        let goal = self.goal()?;
        if goal.reference() != *expected {
            let message = format!(
                "the goal is now `{}` at revision {}; read it again before you change it",
                goal.id, goal.revision
            );
            return Err(Error::new(code::GOAL_STALE_REVISION, message));
        }
        Ok(goal)
    }

    pub(super) fn create(&mut self, objective: &str, max_rounds: u32) -> Result<Goal, Error> {
        let goal = Goal {
            id: format!("goal-{}", self.current.created + 1),
            revision: 1,
            objective: checked_objective(objective)?,
            phase: GoalPhase::Active,
            rounds_started: 0,
            max_goal_rounds: checked_cap(max_rounds)?,
            blocked_reason: None,
        };
        if let Some(old) = self.current.goal.as_ref().filter(|it| it.phase != GoalPhase::Complete) {
            let message = format!("the goal `{}` is {}; edit or clear it", old.id, old.phase);
            return Err(Error::new(code::GOAL_ALREADY_EXISTS, message));
        }
        self.current.created_at = now();
        self.log("create", goal)
    }

    pub(super) fn change(&mut self, change: Change<'_>) -> Result<Goal, Error> {
        self.log(change.operation(), change.applied_to(self.goal()?)?)
    }

    pub(super) fn clear(&mut self) -> Result<(), Error> {
        self.agent.session().append(&Logged::clear(&self.goal()?, now()))?;
        self.current.goal = None;
        self.disarm()
    }

    /// With no driver, the goal stays disarmed.
    pub(super) fn arm(&mut self, driving: Option<Driving>) {
        self.control.armed_by = driving;
    }

    pub(super) fn disarm(&mut self) -> Result<(), Error> {
        self.control.armed_by = None;
        self.recall_round()
    }

    /// A goal that a crash might undo gets no rounds.
    pub(super) async fn flush(&mut self) -> Result<(), Error> {
        match self.agent.session().flush().await {
            Ok(()) => Ok(()),
            Err(error) => self.disarm().and(Err(error.context("the goal may not be stored"))),
        }
    }

    /// Whether this message is the round that is due.
    pub(super) fn awaits(&self, message_id: &str) -> bool {
        self.control.is_armed()
            && self.control.sent.as_ref().is_some_and(|sent| sent.message_id == message_id)
    }

    /// Takes back the latest round, so that a new one can be sent in its place.
    pub(super) fn recall_round(&mut self) -> Result<(), Error> {
        let sent = self.control.sent.take();
        sent.map_or(Ok(()), |sent| self.agent.withdraw(&sent.message_id).map(drop))
    }

    /// Ends the rounds of an armed goal with this change.
    pub(super) async fn stop(&mut self, change: Change<'_>) -> Result<(), Error> {
        if !self.control.is_armed() {
            return Ok(());
        }
        self.disarm()?;
        self.change(change)?;
        self.flush().await
    }

    /// Between turns, queues the next round or blocks the goal at its cap. An open turn does this
    /// when it ends.
    pub(super) async fn advance(&mut self) -> Result<(), Error> {
        let Some(goal) = self.pursued().filter(|_| self.agent.session().open_turn().is_none())
        else {
            return Ok(());
        };
        if goal.rounds_started < goal.max_goal_rounds {
            return self.queue_round().await;
        }
        let message = format!("it is not complete after {} rounds", goal.rounds_started);
        self.stop(Change::Block(BlockReason::new("round-limit", message))).await
    }

    /// Leaves the next round, if there is one, last in the inbox.
    pub(super) async fn queue_round(&mut self) -> Result<(), Error> {
        let Some(goal) = self.pursued().filter(|goal| goal.rounds_started < goal.max_goal_rounds)
        else {
            return Ok(());
        };
        let round = goal.rounds_started + 1;
        let message = Round::message(goal, round);
        if let Some(sent) = self.control.sent.as_ref().filter(|sent| sent.round == round) {
            let pending = self.agent.inbox();
            match pending.iter().rev().position(|waiting| waiting.id() == sent.message_id) {
                Some(0) => return Ok(()),
                Some(_) => self.recall_round()?,
                // A cancel or a listener removed it, and would remove the next one too.
                None => return self.stop(Change::Pause).await,
            }
        }
        self.control.sent = Some(Sent { message_id: message.id().into(), round });
        self.agent.send(message).inspect_err(|_| self.control.armed_by = None)
    }

    fn pursued(&self) -> Option<&Goal> {
        let goal = self.current.goal.as_ref();
        let is_on = |goal: &&Goal| goal.phase == GoalPhase::Active && self.control.is_armed();
        goal.filter(is_on).filter(|_| !self.waits_for_children())
    }

    /// Rounds would be spent on waiting. A subagent's end starts a turn, after which they go on.
    fn waits_for_children(&self) -> bool {
        let all = self.agent.context().get::<Agents>().map(|all| all.list()).unwrap_or_default();
        let mut running = all.iter().filter(|other| other.status() == Status::Running);
        running.any(|other| other.ancestors().any(|above| above.id() == self.agent.id()))
    }

    fn goal(&self) -> Result<Goal, Error> {
        self.current.goal.clone().ok_or_else(no_goal)
    }

    fn log(&mut self, operation: &str, goal: Goal) -> Result<Goal, Error> {
        let created_at = self.current.created_at;
        let updated_at = now().max(created_at);
        self.agent.session().append(&Logged::change(operation, &goal, created_at, updated_at))?;
        self.current.goal = Some(goal.clone());
        match goal.phase {
            GoalPhase::Active => self.recall_round()?,
            _ => self.disarm()?,
        }
        Ok(goal)
    }
}

pub(super) fn no_goal() -> Error {
    Error::new(code::GOAL_NOT_FOUND, "there is no goal")
}

fn now() -> i64 {
    Timestamp::now().as_millisecond()
}
