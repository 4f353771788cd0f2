//! The service `schedule`.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use dsh_agent_loop::{Agent, Agents};
use dsh_core::{Context, Error, Plugin, Service};
use dsh_session::Sessions;
use dsh_tools::Tools;

use super::delivery::{Clock, Courier, PLUGIN};
use super::state::{Change, Logged};
use super::{Reminder, Reminders, When, tools};
use crate::code;
use crate::shared::{checked_text, is_root};

const MAX_WAITING: usize = 100;

/// The plugin `schedule`, which provides [`Schedule`], offers its tools and delivers reminders.
/// Mount it on the harness.
#[derive(Clone)]
pub struct SchedulePlugin(Clock);

impl SchedulePlugin {
    /// With another clock than the system's, as for a test.
    pub fn with_clock(clock: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self(Arc::new(clock))
    }
}

impl Default for SchedulePlugin {
    fn default() -> Self {
        Self::with_clock(SystemTime::now)
    }
}

impl fmt::Debug for SchedulePlugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SchedulePlugin").finish_non_exhaustive()
    }
}

impl Plugin for SchedulePlugin {
    const NAME: &'static str = PLUGIN;
    type Config = ();
    type Inject = (Arc<Agents>, Arc<Sessions>, Arc<Tools>);

    async fn apply(
        &self,
        cx: &Context,
        (): (),
        (agents, sessions, tools): Self::Inject,
    ) -> Result<(), Error> {
        let courier = Courier::start(cx, self.0.clone(), agents)?;
        let schedule = Arc::new(Schedule { courier, sessions });
        tools::register(cx, &tools, &schedule)?;
        cx.provide(schedule).map(drop)
    }
}

/// The service `schedule`.
///
/// The log is flushed before each read and after each change. If that fails, the error is
/// `persistence_uncertain`: a change then holds for now, and may not survive a crash.
pub struct Schedule {
    pub(super) courier: Courier,
    sessions: Arc<Sessions>,
}

impl Service for Schedule {
    const NAME: &'static str = "schedule";
}

impl Schedule {
    /// Adds a reminder. A child agent can have none, and any other 100 at once.
    pub async fn create(&self, agent: &Agent, prompt: &str, when: When) -> Result<Reminder, Error> {
        let prompt = checked_text(prompt, "prompt", code::INVALID_REMINDER_TEXT)?;
        if !is_root(agent) {
            return Err(Error::new(code::INVALID_RULE, "a child agent cannot have reminders"));
        }
        let (rule, scheduled_at) = when.resolve(self.courier.now()?)?;
        self.change(agent, |reminders| {
            if reminders.waiting(agent.session().header())?.len() >= MAX_WAITING {
                let message = format!("{MAX_WAITING} reminders are waiting; delete one first");
                return Err(Error::new(code::INVALID_RULE, message));
            }
            let reminder = Reminder { id: reminders.next_id(), prompt, rule, scheduled_at };
            Ok((Change::Create { schedule: reminder.clone() }, reminder))
        })
        .await
    }

    /// Removes a waiting reminder, or fails with `schedule_not_found`.
    pub async fn delete(&self, agent: &Agent, id: &str) -> Result<(), Error> {
        self.change(agent, |reminders| {
            let waiting = reminders.waiting(agent.session().header())?;
            if waiting.iter().all(|reminder| reminder.id != id) {
                return Err(Error::new(
                    code::SCHEDULE_NOT_FOUND,
                    "no waiting reminder has that id",
                ));
            }
            Ok((Change::Delete { id: id.into() }, ()))
        })
        .await
    }

    /// The waiting reminders, oldest first.
    pub async fn list(&self, agent: &Agent) -> Result<Vec<Reminder>, Error> {
        stored(agent).await?.waiting(agent.session().header())
    }

    /// When any session, live or stored, must next be loaded for a reminder. This does not load it.
    pub async fn next_due(&self, session_id: &str) -> Result<Option<SystemTime>, Error> {
        let header = self.sessions.header(session_id).await?;
        self.sessions.project::<Reminders>(session_id).await?.next_due(&header)
    }

    async fn change<T>(
        &self,
        agent: &Agent,
        decide: impl FnOnce(&Reminders) -> Result<(Change, T), Error>,
    ) -> Result<T, Error> {
        let mut timer = Courier::lock(agent).await;
        let (change, outcome) = decide(&stored(agent).await?)?;
        agent.session().append(&Logged::from(change)).map_err(internal)?;
        self.courier.serve(agent, &mut timer).await.map_err(internal)?;
        flush(agent).await.map(|()| outcome)
    }
}

async fn stored(agent: &Agent) -> Result<Reminders, Error> {
    flush(agent).await?;
    agent.session().project().await.map_err(internal)
}

async fn flush(agent: &Agent) -> Result<(), Error> {
    agent.session().flush().await.map_err(|error| {
        let doing = "the reminders may not be stored, so list them before you rely on this";
        error.context(doing).with_code(code::PERSISTENCE_UNCERTAIN)
    })
}

fn internal(error: Error) -> Error {
    error.with_code(code::INTERNAL_ERROR)
}

impl fmt::Debug for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schedule").finish_non_exhaustive()
    }
}
