//! What the logs record of delegation, and the state that is folded from it.
//!
//! A parent's log holds its continuable children and its mail to them; a child's holds its reports.
//! Mail stays open until the child has settled, so open mail is all that a resume must look for.

use dsh_core::Error;
use dsh_llm::Message;
use dsh_session::{Cache, EndReason, LogEvent, Payload};
use dsh_session::{Projection, Session, SessionEvent};
use serde::{Deserialize, Serialize};

use crate::child::Descriptor;
use crate::{Delivery, SubagentResult, code};

/// A change of a parent's [`Ledger`].
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    /// Tells a fork that the children in its inherited history are not its own.
    parent_id: String,
    child_id: String,
    #[serde(flatten)]
    change: Change,
}

impl LogEvent for Entry {
    const TYPE: &'static str = "subagent/ledger";
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "change", rename_all = "lowercase")]
pub(crate) enum Change {
    Started {
        descriptor: Box<Descriptor>,
        mail: Mail,
    },
    Queued {
        mail: Mail,
    },
    /// The sender was told that this message failed.
    Refused {
        id: String,
    },
    /// The parent has heard of all up to this turn of the child.
    Settled {
        turn: u32,
    },
}

impl Change {
    pub(crate) fn log(self, parent: &Session, child: &str) -> Result<(), Error> {
        let entry = Entry { parent_id: parent.id().into(), child_id: child.into(), change: self };
        parent.append(&entry).map(drop)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Mail {
    pub(crate) message: Message,
    pub(crate) delivery: Delivery,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Ledger {
    parent_id: String,
    children: Vec<Account>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Account {
    pub(crate) id: String,
    pub(crate) descriptor: Descriptor,
    pub(crate) open: Vec<Mail>,
    pub(crate) settled_turn: Option<u32>,
}

impl Ledger {
    /// The continuable children of `parent`, oldest first.
    pub(crate) async fn of(parent: &Session) -> Result<Vec<Account>, Error> {
        Ok(parent.project::<Self>().await?.children_of(parent.id()))
    }

    pub(crate) async fn account(parent: &Session, child: &str) -> Result<Option<Account>, Error> {
        Ok(Self::of(parent).await?.into_iter().find(|account| account.id == child))
    }

    pub(crate) fn children_of(self, parent: &str) -> Vec<Account> {
        if self.parent_id == parent { self.children } else { Vec::new() }
    }
}

impl Projection for Ledger {
    const CACHE: Option<Cache<Self>> = Some(Cache::new("subagentLedger", 1));

    fn apply(&mut self, event: &SessionEvent) {
        let Some(Entry { parent_id, child_id: id, change }) = event.get() else { return };
        if parent_id != self.parent_id {
            *self = Self { parent_id, children: Vec::new() };
        }
        match (change, self.children.iter_mut().find(|account| account.id == id)) {
            (Change::Started { descriptor, mail }, None) => {
                let (descriptor, open) = (*descriptor, vec![mail]);
                self.children.push(Account { id, descriptor, open, settled_turn: None });
            }
            (Change::Queued { mail }, Some(account)) => account.open.push(mail),
            (Change::Refused { id: refused }, Some(account)) => {
                account.open.retain(|mail| mail.message.id() != refused);
                // A child whose start was refused never was.
                self.children.retain(|it| it.settled_turn.is_some() || !it.open.is_empty());
            }
            (Change::Settled { turn }, Some(account)) => {
                (account.open, account.settled_turn) = (Vec::new(), Some(turn));
            }
            _ => {}
        }
    }
}

/// In a child's log: a report that its parent is to get.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Reported(pub(crate) Mail);

impl LogEvent for Reported {
    const TYPE: &'static str = "subagent/report";
}

/// What an agent did in its own turns, which begin after any forked history.
#[derive(Clone, Default)]
pub(crate) struct Activity {
    pub(crate) turn: u32,
    /// The seq at which the last turn began.
    pub(crate) turn_start: u64,
    pub(crate) reason: Option<EndReason>,
    /// Whether the last turn's input entered history, from where no resume puts it back.
    pub(crate) took_input: bool,
    said: Option<(u32, Message)>,
    pub(crate) reports: Vec<(u32, Mail)>,
}

impl Projection for Activity {
    fn apply(&mut self, event: &SessionEvent) {
        match &event.payload {
            Payload::TurnStart { turn, .. } => {
                (self.turn, self.reason, self.took_input) = (*turn, None, false);
                self.turn_start = event.seq;
            }
            Payload::TurnEnd { reason, .. } => self.reason = Some(reason.clone()),
            Payload::UserMessage(_) => self.took_input = true,
            Payload::AssistantMessage { message, .. } if !message.text().trim().is_empty() => {
                self.said = Some((self.turn, message.clone()));
            }
            _ if event.kind() == Descriptor::TYPE => *self = Self::default(),
            _ => self.reports.extend(event.get().map(|Reported(mail)| (self.turn, mail))),
        }
    }
}

impl Activity {
    /// Whether the last turn ended because the agent or its process did.
    pub(crate) fn was_cut_off(&self) -> bool {
        self.reason.as_ref().is_some_and(EndReason::is_cut_short)
    }

    /// What the turns after `since` came to.
    pub(crate) async fn result(
        &self,
        child: &Session,
        since: u32,
    ) -> Result<SubagentResult, Error> {
        let output = match &self.said {
            Some((turn, said)) if *turn > since => said.text(),
            _ if matches!(self.reason, Some(EndReason::Error { .. })) => {
                last_streamed(child, self.turn).await?
            }
            _ => String::new(),
        };
        Ok(SubagentResult::of_turn(self.reason.as_ref(), output))
    }
}

/// The text of the turn's last attempt that streamed any. A failed attempt leaves no message.
async fn last_streamed(session: &Session, of_turn: u32) -> Result<String, Error> {
    let (mut last, mut attempt) = (String::new(), String::new());
    for event in session.events().await? {
        match &event.payload {
            Payload::AssistantChunk { turn, chunk, .. } if *turn == of_turn => {
                attempt += chunk.as_text().unwrap_or_default();
            }
            _ if !attempt.is_empty() => last = std::mem::take(&mut attempt),
            _ => {}
        }
    }
    Ok(last)
}

pub(crate) fn not_resumable(child: &str) -> Error {
    let message = format!("`{child}` is not a subagent of yours that takes messages");
    Error::new(code::NOT_RESUMABLE, message)
}
