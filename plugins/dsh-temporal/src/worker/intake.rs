//! Putting input into the log once, however often Temporal delivers it.

use dsh_agent_loop::{Agent, InputClaimed, InputDiscarded};
use dsh_core::Error;
use dsh_llm::{CallConfig, Message};
use dsh_session::Header;
use dsh_session::code::{SESSION_CLOSED, SESSION_NOT_FOUND, STORE_FAILED};
use serde::Deserialize;
use serde_json::Value;

use crate::code::INVALID_INPUT;
use crate::ledger::{Ledger, Note};
use crate::wire::{Action, Batch, Input, Options, Receipt, Verdict};

pub(super) fn parse(input: &Value) -> Result<Input, Error> {
    // Serde's own message could quote the user's text.
    let unknown = "a worker does not know this kind of input; upgrade workers before clients";
    Input::deserialize(input).map_err(|_| Error::new(INVALID_INPUT, unknown))
}

impl Options {
    pub(crate) fn may_use(&self, session: &Header) -> bool {
        (self.owner.is_none() || self.owner == session.owner)
            && self.created_at.is_none_or(|time| time == session.created_at)
    }
}

pub(crate) fn not_found(id: &str) -> Error {
    Error::new(SESSION_NOT_FOUND, format!("no session `{id}` is stored for this owner"))
}

/// Applies the inputs in order, and gives their verdicts once those are durable.
pub(super) async fn take(agent: &Agent, inputs: Batch<Value>) -> Result<Batch<Verdict>, Error> {
    let mut ledger: Ledger = agent.session().project().await?;
    let pending = agent.inbox().into_iter().map(|message| message.id().to_owned());
    ledger.foreign.extend(pending.filter(|id| !ledger.receipts.contains_key(id)));
    let mut intake = Intake { agent, ledger };
    let mut items = Vec::new();
    for input in &inputs.items {
        let verdict = async { intake.apply(parse(input)?).await }.await;
        if let Err(error) = &verdict {
            if [dsh_agent_loop::code::AGENT_DISPOSED, SESSION_CLOSED, STORE_FAILED]
                .contains(&error.code())
            {
                return Err(error.clone());
            }
            tracing::warn!(%error, session = agent.id(), "an input was refused");
        }
        items.push(verdict.map_err(Into::into));
    }
    agent.session().flush().await?;
    Ok(Batch { first: inputs.first, items })
}

/// Logs which turn takes each message, for a client that waits on one.
pub(super) fn note_claims(agent: &Agent) -> Result<(), Error> {
    let (claimer, discarder) = (agent.id().to_owned(), agent.id().to_owned());
    agent.context().on(move |InputClaimed { agent, message, .. }: &InputClaimed| {
        match agent.id() == claimer {
            true => agent.session().append(&Note::Claimed { id: message.id().into() }).map(drop),
            false => Ok(()),
        }
    })?;
    agent.context().on(move |InputDiscarded { agent, message, .. }: &InputDiscarded| {
        // An amended message is discarded, and queued again under its id.
        match agent.id() == discarder && !is_pending(agent, message.id()) {
            true => agent.session().append(&Note::Withdrawn { id: message.id().into() }).map(drop),
            false => Ok(()),
        }
    })?;
    Ok(())
}

fn is_pending(agent: &Agent, id: &str) -> bool {
    agent.inbox().iter().any(|waiting| waiting.id() == id)
}

struct Intake<'a> {
    agent: &'a Agent,
    ledger: Ledger,
}

impl Intake<'_> {
    async fn apply(&mut self, Input { action, options }: Input) -> Result<Receipt, Error> {
        let (agent, from) = (self.agent, self.agent.session().next_seq());
        if !options.may_use(agent.session().header()) {
            return Err(not_found(agent.id()));
        }
        if let (Some(model), Some(_)) = (&options.model, action.message()) {
            let (wanted, current): (CallConfig, _) = (model.parse()?, agent.model());
            if (&wanted.provider, &wanted.model) != (&current.provider, &current.model) {
                agent.set_model(wanted);
            }
        }
        match action {
            Action::Send { message } => self.queue(message, true, Agent::send),
            Action::Steer { message } => self.queue(message, true, Agent::steer),
            Action::Inject { message } => self.queue(message, false, Agent::inject),
            Action::Cancel { id } | Action::Answer { id, .. }
                if let Some(receipt) = self.ledger.receipts.get(&id) =>
            {
                Ok(receipt.clone())
            }
            Action::Cancel { id } => {
                agent.cancel();
                self.note(Note::Cancelled { id })?;
                Ok(Receipt { from, message: None })
            }
            Action::Answer { id, call, approval, by } => {
                let turn = agent.stream_answer(&call, approval, &by).await?;
                let receipt = Receipt { from, message: turn.map(|it| it.message().id().into()) };
                self.note(Note::Answered { id, receipt: receipt.clone() })?;
                Ok(receipt)
            }
            Action::Wake => {
                agent.wake();
                Ok(Receipt { from, message: None })
            }
        }
    }

    /// The note comes first, so that the message's turn follows it. If a crash comes between the
    /// two, the input is delivered again, and an inbox takes an id only once.
    fn queue(
        &mut self,
        message: Message,
        wakes: bool,
        send: fn(&Agent, Message) -> Result<(), Error>,
    ) -> Result<Receipt, Error> {
        let id = message.id().to_owned();
        if !self.ledger.receipts.contains_key(&id) {
            if self.ledger.foreign.contains(&id) {
                let message = "a message with this id was sent before, outside the cluster";
                return Err(Error::new(dsh_agent_loop::code::DUPLICATE_MESSAGE, message));
            }
            self.note(Note::Accepted { id: id.clone(), wakes })?;
        }
        if let Err(error) = send(self.agent, message) {
            self.note(Note::Refused { id })?;
            return Err(error);
        }
        Ok(self.ledger.receipts.get(&id).cloned().unwrap_or_default())
    }

    fn note(&mut self, note: Note) -> Result<(), Error> {
        let seq = self.agent.session().append(&note)?;
        self.ledger.note(seq, note);
        Ok(())
    }
}
