//! Following one message through the stored log, across the workers that run its turn.

use std::collections::VecDeque;
use std::sync::Arc;

use dsh_agent_loop::{Reply, RunError, Spending};
use dsh_core::Error;
use dsh_session::code::SESSION_NOT_FOUND;
use dsh_session::{Cursor, EndReason, Payload, Projection, SessionEvent, Sessions, Subscription};
use futures_util::{Stream, TryStreamExt, stream};

use crate::ledger::{Note, sequel_id};

pub(super) struct Turn {
    log: Subscription,
    /// The message, and then whichever carries on its turn.
    awaited: String,
    /// Whether the open turn has taken it, and whether it has then entered history.
    is_inside: bool,
    has_begun: bool,
    /// The events to give, or those of a turn that may yet take the message.
    held: VecDeque<Arc<SessionEvent>>,
    spending: Spending,
    reply: Option<Reply>,
    is_over: bool,
}

enum Next {
    Event(Arc<SessionEvent>),
    End(Box<Reply>),
}

impl Turn {
    pub(super) async fn find(
        sessions: &Sessions,
        session: &str,
        from: u64,
        message: String,
    ) -> Result<Self, Error> {
        // For the price, which may have been logged long before.
        let spending = sessions.project(session).await.map_err(|error| match error.code() {
            SESSION_NOT_FOUND => error.context("a worker took the input; has it another store?"),
            _ => error,
        })?;
        let log = sessions.follow(session, Cursor::at(from)).await?;
        let (is_inside, has_begun, held, reply, is_over) = Default::default();
        Ok(Self { log, awaited: message, is_inside, has_begun, held, spending, reply, is_over })
    }

    pub(super) async fn completed(mut self) -> Result<Reply, RunError> {
        loop {
            if let Next::End(reply) = self.next().await? {
                return reply.completed();
            }
        }
    }

    pub(super) fn events(self) -> impl Stream<Item = Result<Arc<SessionEvent>, RunError>> {
        stream::try_unfold(self, |mut turn| async move {
            match turn.next().await? {
                Next::Event(event) => Ok(Some((event, turn))),
                Next::End(reply) => reply.completed().map(|_| None),
            }
        })
    }

    async fn next(&mut self) -> Result<Next, Error> {
        loop {
            if let Some(event) =
                self.held.pop_front_if(|event| self.is_inside || self.is_over || is_end(event))
            {
                return Ok(Next::Event(event));
            }
            if self.is_over {
                let withdrawn = "the message was withdrawn before a turn took it";
                let withdrawn = || Error::new(dsh_agent_loop::code::WITHDRAWN, withdrawn);
                return self
                    .reply
                    .take()
                    .map(|reply| Next::End(reply.into()))
                    .ok_or_else(withdrawn);
            }
            let event = self.log.try_next().await?.ok_or_else(|| Error::other("the log ended"))?;
            self.read(event);
        }
    }

    fn read(&mut self, event: Arc<SessionEvent>) {
        self.spending.apply(&event);
        match (&event.payload, event.get()) {
            (Payload::TurnStart { .. }, _) => {
                self.held.clear();
                return self.held.push_back(event);
            }
            (_, Some(Note::Claimed { id })) if id == self.awaited => self.is_inside = true,
            (_, Some(Note::Withdrawn { id })) if id == self.awaited => {
                self.held.clear();
                self.is_over = true;
            }
            (Payload::UserMessage(message), _) if message.id() == self.awaited => {
                (self.is_inside, self.has_begun) = (true, true);
            }
            (Payload::TurnEnd { turn, reason, .. }, _) if self.is_inside => {
                self.end_turn(*turn, reason);
                return self.held.push_back(event);
            }
            // Another message's turn.
            (Payload::AssistantChunk { .. } | Payload::TurnEnd { .. }, _) if !self.is_inside => {
                self.held.clear();
            }
            _ => {}
        }
        if self.is_inside || !self.held.is_empty() {
            self.held.push_back(event);
        }
    }

    fn end_turn(&mut self, turn: u32, reason: &EndReason) {
        let mut reply = self.spending.reply(turn, reason.clone());
        if let Some(before) = self.reply.take() {
            reply.usage += before.usage;
            reply.steps += before.steps;
            reply.cost = reply.cost.into_iter().chain(before.cost).reduce(|a, b| a + b);
            if reply.text.is_empty() {
                reply.text = before.text;
            }
        }
        (self.reply, self.is_inside, self.is_over) = (Some(reply), false, !reason.is_cut_short());
        // A message that had not entered history is back in the inbox, and is claimed again.
        if std::mem::take(&mut self.has_begun) {
            self.awaited = sequel_id(turn);
        }
    }
}

fn is_end(event: &SessionEvent) -> bool {
    matches!(event.payload, Payload::TurnEnd { .. })
}
