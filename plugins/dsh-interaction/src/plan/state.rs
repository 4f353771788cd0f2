//! Which sessions are in plan mode.

use dsh_agent_loop::Agent;
use dsh_core::{Context, Error, Service};
use dsh_session::{Cache, LogEvent, Projection, Session, SessionEvent, Sessions};
use serde::{Deserialize, Serialize};

/// Plan mode was switched on or off.
#[derive(Serialize, Deserialize)]
struct ModeSet {
    active: bool,
}

impl LogEvent for ModeSet {
    const TYPE: &'static str = "plan/mode";
}

/// What a session's own log says of plan mode, to project or watch. Reading it needs no plugin.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Planning {
    /// The last `plan/mode`. One that cannot be read counts as on.
    pub active: bool,
    /// The seq and the time of that event.
    since: Option<(u64, i64)>,
}

impl Projection for Planning {
    const CACHE: Option<Cache<Self>> = Some(Cache::new("plan", 1));

    fn apply(&mut self, event: &SessionEvent) {
        if event.kind() == ModeSet::TYPE {
            let active = event.get().is_none_or(|ModeSet { active }| active);
            *self = Self { active, since: Some((event.seq, event.time)) };
        }
    }
}

/// The service `planMode`.
#[derive(Debug)]
#[non_exhaustive]
pub struct PlanMode;

impl Service for PlanMode {
    const NAME: &'static str = "planMode";
}

impl PlanMode {
    /// The id of the question by which `exit_plan_mode` asks. Its `detail` is the plan.
    pub const REVIEW: &'static str = "plan-review";

    /// The choice that accepts a plan, if it comes with no text.
    pub const APPROVE: &'static str = "Approve";

    /// Whether the session itself is in plan mode.
    pub async fn get(&self, session: &Session) -> Result<bool, Error> {
        Ok(session.project::<Planning>().await?.active)
    }

    /// Enters or leaves plan mode for every call that has not begun, even in mid-turn, and flushes
    /// the log. Gives whether that was a change.
    pub async fn set(&self, session: &Session, active: bool) -> Result<bool, Error> {
        let changes = self.get(session).await? != active;
        if changes {
            session.append(&ModeSet { active })?;
        }
        session.flush().await.map(|()| changes)
    }

    /// Whether the session must change nothing, because it or a live agent above it is in plan
    /// mode. This reads only logs, so a sandbox that asks it holds without the plugin too.
    pub async fn binds(cx: &Context, session: &Session) -> Result<bool, Error> {
        if Self.get(session).await? {
            return Ok(true);
        }
        for superior in Agent::of(cx).iter().flat_map(Agent::ancestors) {
            if Self.get(superior.session()).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// A fork lacks a plan mode that its source entered after the cut, as in a turn that was running.
pub(super) async fn inherit(sessions: &Sessions, fork: &Session) -> Result<(), Error> {
    let header = fork.header();
    let (Some(source), Some(seed)) = (&header.parent_session, header.seed_length) else {
        return Ok(());
    };
    let own = fork.project::<Planning>().await?;
    if own.active || own.since.is_some_and(|(seq, _)| seq >= seed) {
        return Ok(());
    }
    let source = match sessions.project::<Planning>(source).await {
        // A source that is erased or damaged must not keep its forks from resuming.
        Err(_) if sessions.get(source).is_none() => return Ok(()),
        source => source?,
    };
    let before_the_fork = |(_, time): (u64, i64)| time <= header.created_at;
    if source.active && source.since.is_some_and(before_the_fork) {
        fork.append(&ModeSet { active: true })?;
    }
    Ok(())
}
