//! Input that waits for a step. Every change is logged before it is made.

use std::collections::{HashSet, VecDeque};
use std::ops::Range;

use dsh_core::Error;
use dsh_llm::Message;
use dsh_session::{LogEvent, Payload, Session};
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Target {
    NextTurn,
    NextStep,
}

/// Messages joined or left the inbox.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spliced {
    target: Target,
    start: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    removed_count: Option<usize>,
    inserted: Vec<Message>,
    /// Absent where a turn took the messages.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    outcome: Option<Removal>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Removal {
    Canceled,
}

impl LogEvent for Spliced {
    const TYPE: &'static str = "agent/inbox/spliced";
}

struct Waiting {
    message: Message,
    /// Whether it is reason enough to start a turn.
    wakes: bool,
}

#[derive(Default)]
pub(crate) struct Inbox {
    next_turn: VecDeque<Waiting>,
    next_step: VecDeque<Waiting>,
    /// Every id that was ever queued, which makes sending idempotent.
    seen: HashSet<Box<str>>,
}

impl Inbox {
    /// Rebuilds the inbox of a reopened session. Its messages wait for a new wake.
    pub(crate) async fn restore(session: &Session) -> Result<Self, Error> {
        let mut inbox = Self::default();
        let mut events = session.scan(session.header().seed_length.unwrap_or(0));
        // Claimed, but not yet in history; and those of them that a crash or a shutdown left so.
        let (mut claimed, mut stranded) = (Vec::new(), Vec::<(Target, Message)>::new());
        while let Some(event) = events.try_next().await? {
            match &event.payload {
                Payload::UserMessage(entered) => {
                    claimed.retain(|(_, m): &(_, Message)| m.id() != entered.id())
                }
                Payload::TurnEnd { reason, .. } if reason.is_cut_short() => {
                    stranded.append(&mut claimed)
                }
                Payload::Plugin { .. } if event.kind() == Spliced::TYPE => {
                    let applied = event.get::<Spliced>().and_then(|change| {
                        stranded.retain(|(_, old)| {
                            change.inserted.iter().all(|new| new.id() != old.id())
                        });
                        let (target, is_claim) = (change.target, change.outcome.is_none());
                        let removed = inbox.apply(change, false)?.into_iter().filter(|_| is_claim);
                        claimed.extend(removed.map(|message| (target, message)));
                        Some(())
                    });
                    applied.ok_or_else(|| {
                        let message =
                            format!("event {} is not a possible change of the inbox", event.seq);
                        Error::new(dsh_session::code::SESSION_CORRUPT, message)
                    })?;
                }
                // A step that got this far, or a turn that ended, left out what it meant to.
                Payload::AssistantChunk { .. }
                | Payload::AssistantMessage { .. }
                | Payload::TurnEnd { .. } => claimed.clear(),
                _ => {}
            }
        }
        for (target, message) in stranded.into_iter().rev() {
            inbox.splice(session, target, 0..0, vec![message], None, false)?;
        }
        Ok(inbox)
    }

    pub(crate) fn len(&self) -> usize {
        self.next_turn.len() + self.next_step.len()
    }

    pub(crate) fn has_seen(&self, id: &str) -> bool {
        self.seen.contains(id)
    }

    pub(crate) fn has_step_input(&self) -> bool {
        !self.next_step.is_empty()
    }

    pub(crate) fn wakes(&self) -> bool {
        self.next_turn.iter().chain(&self.next_step).any(|waiting| waiting.wakes)
    }

    /// In the order in which turns will take them.
    pub(crate) fn messages(&self) -> Vec<Message> {
        self.next_step.iter().chain(&self.next_turn).map(|w| w.message.clone()).collect()
    }

    pub(crate) fn rouse(&mut self) {
        self.next_turn.iter_mut().chain(&mut self.next_step).for_each(|w| w.wakes = true);
    }

    /// Leaves everything waiting for a new wake.
    pub(crate) fn lull(&mut self) {
        self.next_turn.iter_mut().chain(&mut self.next_step).for_each(|w| w.wakes = false);
    }

    pub(crate) fn push(
        &mut self,
        session: &Session,
        target: Target,
        message: Message,
        wakes: bool,
    ) -> Result<(), Error> {
        let end = self.list(target).len();
        self.splice(session, target, end..end, vec![message], None, wakes)?;
        if wakes {
            // A wake also rouses the prompts that were left waiting, which are at the front.
            self.next_turn.iter_mut().take_while(|w| !w.wakes).for_each(|w| w.wakes = true);
        }
        Ok(())
    }

    /// Puts a message before all others of `next-turn`, and rouses them.
    pub(crate) fn push_first(&mut self, session: &Session, message: Message) -> Result<(), Error> {
        self.splice(session, Target::NextTurn, 0..0, vec![message], None, true)?;
        self.next_turn.iter_mut().for_each(|waiting| waiting.wakes = true);
        Ok(())
    }

    /// Takes all of `next-step` and, for a turn's first step, one message of `next-turn`.
    pub(crate) fn claim(
        &mut self,
        session: &Session,
        first_step: bool,
    ) -> Result<Vec<Message>, Error> {
        let (steps, turns) = (self.next_step.len(), self.next_turn.len().min(first_step.into()));
        let mut claimed = self.splice(session, Target::NextStep, 0..steps, vec![], None, false)?;
        claimed.extend(self.splice(session, Target::NextTurn, 0..turns, vec![], None, false)?);
        Ok(claimed)
    }

    /// Removes or replaces a waiting message, and gives it.
    pub(crate) fn replace(
        &mut self,
        session: &Session,
        id: &str,
        new: Option<Message>,
    ) -> Result<Option<Message>, Error> {
        for target in [Target::NextStep, Target::NextTurn] {
            let mut list = self.list(target).iter().enumerate();
            if let Some((at, &Waiting { wakes, .. })) = list.find(|(_, w)| w.message.id() == id) {
                let (new, canceled) = (Vec::from_iter(new), Some(Removal::Canceled));
                return Ok(self.splice(session, target, at..at + 1, new, canceled, wakes)?.pop());
            }
        }
        Ok(None)
    }

    pub(crate) fn clear(
        &mut self,
        session: &Session,
        target: Target,
    ) -> Result<Vec<Message>, Error> {
        let all = 0..self.list(target).len();
        self.splice(session, target, all, vec![], Some(Removal::Canceled), false)
    }

    fn splice(
        &mut self,
        session: &Session,
        target: Target,
        range: Range<usize>,
        inserted: Vec<Message>,
        outcome: Option<Removal>,
        wakes: bool,
    ) -> Result<Vec<Message>, Error> {
        if range.is_empty() && inserted.is_empty() {
            return Ok(Vec::new());
        }
        let removed_count = Some(range.len()).filter(|count| *count > 0);
        let change = Spliced { target, start: range.start, removed_count, inserted, outcome };
        session.append(&change)?;
        Ok(self.apply(change, wakes).unwrap_or_default())
    }

    /// Gives the removed messages, or `None` if the range does not exist.
    fn apply(&mut self, change: Spliced, wakes: bool) -> Option<Vec<Message>> {
        let Spliced { target, start, removed_count, inserted, .. } = change;
        self.seen.extend(inserted.iter().map(|message| message.id().into()));
        let list = self.list(target);
        let end = start.checked_add(removed_count.unwrap_or(0)).filter(|end| *end <= list.len())?;
        let removed = list.drain(start..end).map(|waiting| waiting.message).collect();
        for (at, message) in (start..).zip(inserted) {
            list.insert(at, Waiting { message, wakes });
        }
        Some(removed)
    }

    fn list(&mut self, target: Target) -> &mut VecDeque<Waiting> {
        match target {
            Target::NextTurn => &mut self.next_turn,
            Target::NextStep => &mut self.next_step,
        }
    }
}
