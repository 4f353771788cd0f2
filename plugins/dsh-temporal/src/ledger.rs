//! What workers note in a session's log, so that another can take over and a client can follow.

use std::collections::{HashMap, HashSet};

use dsh_session::{EndReason, LogEvent, Payload, Projection, SessionEvent};
use serde::{Deserialize, Serialize};

use crate::wire::Receipt;

/// What became of an input or a message.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(crate) enum Note {
    /// The message is about to enter the inbox.
    Accepted {
        id: String,
        wakes: bool,
    },
    /// The inbox did not take it after all.
    Refused {
        id: String,
    },
    Claimed {
        id: String,
    },
    /// No turn will take the message.
    Withdrawn {
        id: String,
    },
    Cancelled {
        id: String,
    },
    Answered {
        id: String,
        receipt: Receipt,
    },
}

impl LogEvent for Note {
    const TYPE: &'static str = "cluster/input";
}

/// The id of the message that carries on a turn which was cut short.
pub(crate) fn sequel_id(turn: u32) -> String {
    format!("carry-on-{turn}")
}

#[derive(Clone, Default)]
pub(crate) struct Ledger {
    pub(crate) receipts: HashMap<String, Receipt>,
    /// Messages that entered history without passing through the cluster.
    pub(crate) foreign: HashSet<String>,
    /// Accepted messages that should start a turn, and that none has finished with.
    pub(crate) waking: HashSet<String>,
    /// The seq of the latest cancel.
    pub(crate) cancelled_at: Option<u64>,
    /// The last turn, if it was cut short and no worker has seen to that.
    pub(crate) cut: Option<Cut>,
    /// How many turns in a row a crash has ended.
    pub(crate) crashes: u32,
    turn: Cut,
    claimed: Vec<String>,
}

#[derive(Clone, Default)]
pub(crate) struct Cut {
    pub(crate) turn: u32,
    /// Whether its input entered history. If not, that is back in the inbox.
    pub(crate) began: bool,
    pub(crate) cancelled: bool,
}

impl Ledger {
    pub(crate) fn has_work_left(&self) -> bool {
        self.cut.is_some() || !self.waking.is_empty()
    }

    pub(crate) fn note(&mut self, seq: u64, note: Note) {
        match note {
            Note::Accepted { id, wakes } => {
                self.settle(&id);
                self.waking.extend(wakes.then(|| id.clone()));
                self.receipts.insert(id.clone(), Receipt { from: seq, message: Some(id) });
            }
            Note::Refused { id } => {
                self.waking.remove(&id);
                self.receipts.remove(&id);
            }
            Note::Claimed { id } => self.claimed.push(id),
            Note::Withdrawn { id } => {
                self.settle(&id);
                self.waking.remove(&id);
            }
            Note::Cancelled { id } => {
                (self.cancelled_at, self.turn.cancelled) = (Some(seq), true);
                self.receipts.insert(id, Receipt { from: seq, message: None });
            }
            Note::Answered { id, receipt } => drop(self.receipts.insert(id, receipt)),
        }
    }

    fn settle(&mut self, id: &str) {
        self.cut.take_if(|cut| sequel_id(cut.turn) == id);
    }
}

impl Projection for Ledger {
    fn apply(&mut self, event: &SessionEvent) {
        match &event.payload {
            Payload::TurnStart { turn, .. } => {
                (self.turn, self.cut) = (Cut { turn: *turn, ..Cut::default() }, None);
            }
            Payload::UserMessage(message) => {
                self.turn.began = true;
                self.waking.remove(message.id());
                if message.is_human() && !self.receipts.contains_key(message.id()) {
                    self.foreign.insert(message.id().into());
                }
            }
            Payload::TurnEnd { reason, .. } => {
                let claimed = std::mem::take(&mut self.claimed);
                self.crashes = if *reason == EndReason::Interrupted { self.crashes + 1 } else { 0 };
                match reason.is_cut_short() {
                    true => self.cut = Some(self.turn.clone()),
                    false => self.waking.retain(|id| !claimed.contains(id)),
                }
            }
            _ => event.get().into_iter().for_each(|note| self.note(event.seq, note)),
        }
    }
}
