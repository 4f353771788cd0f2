//! Reminders, their event, and how they are folded from the log.

use std::time::{Duration, SystemTime};

use dsh_core::Error;
use dsh_session::{Cache, EndReason, Header, LogEvent, Payload, Projection, SessionEvent};
use serde::{Deserialize, Serialize};

use super::rule::{Moment, Rule};
use crate::code;

const ID_PREFIX: &str = "schedule-";
const VERSION: u32 = 1;

/// A text that comes back to its session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reminder {
    /// Never used again in its session, such as `schedule-1`.
    pub id: String,
    /// The text.
    pub prompt: String,
    #[serde(flatten)]
    pub(super) rule: Rule,
    pub(super) scheduled_at: Moment,
}

impl Reminder {
    /// When it is next due, which may have passed.
    pub fn due(&self) -> SystemTime {
        self.scheduled_at.time()
    }

    /// How often it repeats, if it does.
    pub fn period(&self) -> Option<Duration> {
        match self.rule {
            Rule::Every { every_seconds } => Some(Duration::from_secs(every_seconds)),
            Rule::After { .. } | Rule::At => None,
        }
    }

    /// The last time that it was due by `now`.
    fn latest(&self, now: Moment) -> Option<Moment> {
        let (late, period) = (now.since(self.scheduled_at).as_secs(), self.period()?.as_secs());
        self.scheduled_at.plus(Duration::from_secs(late - late.checked_rem(period)?))
    }
}

/// A reminder was created, dispatched or deleted.
#[derive(Serialize, Deserialize)]
pub(super) struct Logged {
    version: u32,
    #[serde(flatten)]
    change: Change,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "operation", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub(super) enum Change {
    Create {
        schedule: Reminder,
    },
    Delete {
        id: String,
    },
    Dispatch {
        id: String,
        /// For a reminder that repeats: the time, up to which its occurrences are settled.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        accepted_at: Option<Moment>,
        /// The message that is about to be sent. DeepSeek Harness sends first, and names none.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        message_id: Option<String>,
    },
}

impl LogEvent for Logged {
    const TYPE: &'static str = "schedule/change";
}

impl From<Change> for Logged {
    fn from(change: Change) -> Self {
        Self { version: VERSION, change }
    }
}

/// Reminders that were dispatched together, each with the time for which it came.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Delivery {
    pub(super) message_id: String,
    pub(super) reminders: Vec<Reminder>,
}

/// A session's reminders, to project or watch. Reading them needs no plugin.
///
/// The methods take the session's header, which says what a fork inherited: none of that counts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reminders {
    /// Each with the seq of its creation.
    waiting: Vec<(u64, Reminder)>,
    /// What is dispatched and has not reached history, with its seq.
    under_way: Option<(u64, Delivery)>,
    last_number: u64,
    /// The seq of the last change that made no sense.
    corrupt_at: Option<u64>,
}

impl Reminders {
    /// Those that are yet to come, oldest first. Fails with `corrupt_schedule_log`.
    pub fn waiting(&self, header: &Header) -> Result<Vec<Reminder>, Error> {
        if let Some(seq) = self.corrupt_at.filter(|seq| is_own(*seq, header)) {
            let message = format!("event {seq} of the log is not a possible change of reminders");
            return Err(Error::new(code::CORRUPT_SCHEDULE_LOG, message));
        }
        let own = self.waiting.iter().filter(|(seq, _)| is_own(*seq, header));
        Ok(own.map(|(_, reminder)| reminder.clone()).collect())
    }

    /// When the session must next be loaded. That has passed if a reminder is overdue, or if a
    /// crash cut its delivery short.
    pub fn next_due(&self, header: &Header) -> Result<Option<SystemTime>, Error> {
        let under_way = self.under_way(header).into_iter().flat_map(|it| &it.reminders);
        Ok(self.waiting(header)?.iter().chain(under_way).map(Reminder::due).min())
    }

    pub(super) fn under_way(&self, header: &Header) -> Option<&Delivery> {
        self.under_way.as_ref().filter(|(seq, _)| is_own(*seq, header)).map(|(_, it)| it)
    }

    pub(super) fn next_id(&self) -> String {
        format!("{ID_PREFIX}{}", self.last_number.saturating_add(1))
    }

    pub(super) fn take_in(&mut self, seq: u64, change: Change) -> Option<()> {
        match change {
            Change::Create { schedule } => {
                let number = schedule.id.strip_prefix(ID_PREFIX).and_then(|it| it.parse().ok());
                self.last_number = self.last_number.max(number.unwrap_or(0));
                // DeepSeek Harness counts anew in a fork.
                self.remove(&schedule.id);
                self.waiting.push((seq, schedule));
            }
            Change::Delete { id } => drop(self.remove(&id)?),
            Change::Dispatch { id, accepted_at, message_id } => {
                let (created, mut reminder) = self.remove(&id)?;
                if let Some(period) = reminder.period() {
                    reminder.scheduled_at = reminder.latest(accepted_at?)?;
                    if let Some(scheduled_at) = reminder.scheduled_at.plus(period) {
                        let place = self.waiting.partition_point(|(seq, _)| *seq < created);
                        let next = Reminder { scheduled_at, ..reminder.clone() };
                        self.waiting.insert(place, (created, next));
                    }
                }
                self.under_way = message_id.map(|message_id| {
                    let begun = self.under_way.take().filter(|(_, it)| it.message_id == message_id);
                    let mut reminders = begun.map(|(_, it)| it.reminders).unwrap_or_default();
                    reminders.push(reminder);
                    (seq, Delivery { message_id, reminders })
                });
            }
        }
        Some(())
    }

    fn remove(&mut self, id: &str) -> Option<(u64, Reminder)> {
        let place = self.waiting.iter().position(|(_, reminder)| reminder.id == id)?;
        Some(self.waiting.remove(place))
    }
}

fn is_own(seq: u64, header: &Header) -> bool {
    seq >= header.seed_length.unwrap_or(0)
}

impl Projection for Reminders {
    const CACHE: Option<Cache<Self>> = Some(Cache::new("schedule", 1));

    fn apply(&mut self, event: &SessionEvent) {
        match &event.payload {
            Payload::UserMessage(message) => {
                self.under_way.take_if(|(_, delivery)| delivery.message_id == message.id());
            }
            // The message was sent by now, even if a cancel or a budget kept it from history.
            Payload::TurnEnd { reason, .. } if *reason != EndReason::Interrupted => {
                self.under_way = None;
            }
            _ if event.kind() == Logged::TYPE => {
                let logged = event.get::<Logged>().filter(|logged| logged.version == VERSION);
                if logged.and_then(|logged| self.take_in(event.seq, logged.change)).is_none() {
                    self.corrupt_at = Some(event.seq);
                }
            }
            _ => {}
        }
    }
}
