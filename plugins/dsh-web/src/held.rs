//! Messages that are kept out of the inbox while the user edits one. They wait in the log, so they
//! outlast the page and the process.

use dsh_llm::Message;
use dsh_session::{Header, LogEvent, Projection, SessionEvent};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// `queue` waits for a turn of its own, and `steer` for the next step.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Delivery {
    #[default]
    Queue,
    Steer,
}

/// A message is held, or one that is held has changed.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Held {
    pub(crate) message: Message,
    pub(crate) mode: Delivery,
}

impl LogEvent for Held {
    const TYPE: &'static str = "web/message-held";
}

/// A held message was sent or withdrawn.
#[derive(Serialize, Deserialize)]
pub(crate) struct Released {
    pub(crate) id: String,
}

impl LogEvent for Released {
    const TYPE: &'static str = "web/message-released";
}

/// In the order in which they will be sent, each with the seq at which it was held.
#[derive(Clone, Default)]
pub(crate) struct HeldMessages(Vec<(u64, Held)>);

impl HeldMessages {
    /// Without those that a fork inherited.
    pub(crate) fn of(&self, session: &Header) -> impl Iterator<Item = &Held> {
        let own_from = session.seed_length.unwrap_or(0);
        self.0.iter().filter(move |(seq, _)| *seq >= own_from).map(|(_, held)| held)
    }
}

impl Projection for HeldMessages {
    fn apply(&mut self, event: &SessionEvent) {
        if let Some(held) = event.get::<Held>() {
            match self.0.iter_mut().find(|(_, old)| old.message.id() == held.message.id()) {
                Some(old) => *old = (event.seq, held),
                None => self.0.push((event.seq, held)),
            }
        } else if let Some(Released { id }) = event.get() {
            self.0.retain(|(_, held)| held.message.id() != id);
        }
    }
}
