//! A goal, its event, and how it is folded from the log.

use std::fmt;

use dsh_session::{Cache, LogEvent, Payload, Projection, SessionEvent};
use serde::{Deserialize, Serialize};

use super::round::Round;

/// An objective, and how far it has come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Goal {
    /// Unique in its session, such as `goal-1`.
    pub id: String,
    /// 1 at first, and one more with each change. A round is no change.
    pub revision: u64,
    /// What is to be achieved.
    pub objective: String,
    /// Where it stands.
    pub phase: GoalPhase,
    /// How many rounds have entered a step.
    #[serde(default)]
    pub rounds_started: u32,
    /// How many may.
    pub max_goal_rounds: u32,
    /// Why it is blocked, if it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocked_reason: Option<BlockReason>,
}

impl Goal {
    /// What a change of this revision must name.
    pub fn reference(&self) -> GoalRef {
        GoalRef { id: self.id.clone(), revision: self.revision }
    }
}

/// One revision of one goal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GoalRef {
    /// The goal.
    pub id: String,
    /// Its revision.
    pub revision: u64,
}

/// Where a [`Goal`] stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum GoalPhase {
    /// It gets rounds while it is [armed](crate::Goals::is_armed).
    Active,
    /// Somebody paused or cancelled it.
    Paused,
    /// It cannot go on without help.
    Blocked,
    /// It is achieved.
    Complete,
}

impl fmt::Display for GoalPhase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Active => "active",
            Self::Paused => "paused",
            Self::Blocked => "blocked",
            Self::Complete => "complete",
        })
    }
}

/// Why a [`Goal`] is blocked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BlockReason {
    /// `model-reported`, `round-limit`, the kind of ending of a turn, or the host's own.
    pub code: String,
    /// For people.
    pub message: String,
}

impl BlockReason {
    /// A reason with this code and message.
    pub fn new(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into() }
    }
}

/// A session's goal, to project or watch. Reading it needs no plugin.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CurrentGoal {
    /// The latest goal, unless it was cleared or its last change cannot be read.
    pub goal: Option<Goal>,
    /// When it was created, in Unix milliseconds.
    pub created_at: i64,
    /// When it last changed, in Unix milliseconds.
    pub updated_at: i64,
    /// How many goals the log has held.
    pub(super) created: u64,
}

impl Projection for CurrentGoal {
    const CACHE: Option<Cache<Self>> = Some(Cache::new("goal", 1));

    fn apply(&mut self, event: &SessionEvent) {
        if event.kind() == Logged::TYPE {
            let logged = event.get::<Logged>().filter(|logged| logged.version == Logged::VERSION);
            self.take_in(logged);
        } else if let Payload::UserMessage(message) = &event.payload
            && let Some(round) = Round::of(message)
            && let Some(goal) = self.goal.as_mut().filter(|goal| goal.id == round.goal_id)
        {
            goal.rounds_started = goal.rounds_started.max(round.round);
        }
    }
}

impl CurrentGoal {
    fn take_in(&mut self, logged: Option<Logged>) {
        self.goal = None;
        if let Some(Logged { operation, body: Body::Changed(changed), .. }) = logged {
            let Changed { goal, rounds_started, created_at, updated_at } = changed;
            self.created += u64::from(operation == "create");
            self.goal = Goal::deserialize(goal).ok().map(|goal| Goal { rounds_started, ..goal });
            (self.created_at, self.updated_at) = (created_at, updated_at);
        }
    }
}

/// The goal was created, changed or cleared.
#[derive(Serialize, Deserialize)]
pub(super) struct Logged {
    kind: String,
    version: u32,
    operation: String,
    #[serde(flatten)]
    body: Body,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Body {
    Changed(Changed),
    Cleared { cleared: GoalRef, cleared_at: i64 },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Changed {
    /// A [`Goal`] without its count of rounds.
    goal: serde_json::Value,
    rounds_started: u32,
    created_at: i64,
    updated_at: i64,
}

impl LogEvent for Logged {
    const TYPE: &'static str = "goal/change";
}

impl Logged {
    const VERSION: u32 = 1;

    pub(super) fn change(operation: &str, goal: &Goal, created_at: i64, updated_at: i64) -> Self {
        let (mut fields, rounds_started) = (serde_json::json!(goal), goal.rounds_started);
        fields.as_object_mut().map(|fields| fields.remove("roundsStarted"));
        let changed = Changed { goal: fields, rounds_started, created_at, updated_at };
        Self::new(operation, Body::Changed(changed))
    }

    pub(super) fn clear(goal: &Goal, cleared_at: i64) -> Self {
        let cleared = GoalRef { revision: goal.revision.saturating_add(1), ..goal.reference() };
        Self::new("clear", Body::Cleared { cleared, cleared_at })
    }

    fn new(operation: &str, body: Body) -> Self {
        Self { kind: Self::TYPE.into(), version: Self::VERSION, operation: operation.into(), body }
    }
}
