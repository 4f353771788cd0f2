//! The relations between a log's events.

use std::collections::{HashSet, VecDeque};

use dsh_core::Error;
use dsh_session::{Header, Payload, Session, SessionEvent, SurfaceOp};
use serde_json::Value;

use super::grammar::Grammar;
use super::inbox::{Inbox, Splice};
use super::rule::{Checked, require};
use crate::code::INVARIANT;

/// Checks the log of an idle agent, and names the first event that breaks a rule.
///
/// Turns and steps count from 1, nest and are closed. Each event names the open step. Every call
/// that a reply asks for has exactly one result, in order, before anything else enters history.
/// Every request for approval has its decision. Input is taken in the order in which it was
/// queued, and each reply's chunks are well formed.
pub async fn check_log(session: &Session) -> Result<(), Error> {
    let mut rules = Rules::new(session.header());
    session.events().await?.iter().try_for_each(|event| rules.check(event))?;
    require(!rules.nesting.in_turn, "nesting: the last turn is still open")
        .map_err(|rule| Error::new(INVARIANT, rule))
}

/// Every rule, one event at a time. An event that breaks one is still taken in, so that a breach
/// does not make the events after it look wrong.
#[derive(Default)]
pub(super) struct Rules {
    next_seq: u64,
    /// A fork has none of its parent's pending input.
    inbox_from: u64,
    nesting: Nesting,
    calls: Calls,
    approvals: Approvals,
    inbox: Inbox,
    grammar: Grammar,
}

impl Rules {
    pub(super) fn new(header: &Header) -> Self {
        Self { inbox_from: header.seed_length.unwrap_or(0), ..Self::default() }
    }

    pub(super) fn next_seq(&self) -> u64 {
        self.next_seq
    }

    pub(super) fn check(&mut self, event: &SessionEvent) -> Result<(), Error> {
        let (seq, payload) = (event.seq, &event.payload);
        let in_sequence = std::mem::replace(&mut self.next_seq, seq + 1) == seq;
        let broken = |rule, problem| {
            Error::new(INVARIANT, format!("event {seq}, `{}`: {rule}: {problem}", event.kind()))
        };
        if !in_sequence {
            return Err(broken("sequence", "its seq leaves a gap"));
        }
        if matches!(event.surface_op, Some(SurfaceOp::Replace { .. })) {
            return Ok(());
        }
        let Nesting { in_turn, step, .. } = self.nesting;
        let inbox = Splice::of(event)
            .filter(|_| seq >= self.inbox_from)
            .map_or(Ok(()), |splice| self.inbox.check(splice?, in_turn.then_some(step)));
        let verdicts = [
            ("nesting", self.nesting.check(payload)),
            ("call pairing", self.calls.check(event)),
            ("approval pairing", self.approvals.check(payload)),
            ("inbox order", inbox),
            ("stream grammar", self.grammar.check(payload)),
        ];
        verdicts.into_iter().try_for_each(|(rule, verdict)| verdict.map_err(|e| broken(rule, e)))
    }
}

#[derive(Clone, Copy, Default)]
struct Nesting {
    turn: u32,
    step: u32,
    in_turn: bool,
    in_step: bool,
}

impl Nesting {
    fn check(&mut self, payload: &Payload) -> Checked {
        let was = *self;
        let between_steps = |turn| was.in_turn && !was.in_step && turn == was.turn;
        match *payload {
            Payload::TurnStart { turn, .. } => {
                *self = Self { turn, step: 0, in_turn: true, in_step: false };
                let is_next = !was.in_turn && was.turn.checked_add(1) == Some(turn);
                require(is_next, "it is not the next turn")
            }
            Payload::TurnEnd { turn, .. } => {
                (self.in_turn, self.in_step) = (false, false);
                require(between_steps(turn), "its turn cannot end here")
            }
            Payload::StepStart { turn, step, .. } => {
                (self.step, self.in_step) = (step, true);
                let is_next = between_steps(turn) && was.step.checked_add(1) == Some(step);
                require(is_next, "it is not the next step")
            }
            Payload::StepEnd { turn, step, .. }
            | Payload::AssistantChunk { turn, step, .. }
            | Payload::AssistantMessage { turn, step, .. }
            | Payload::ToolCall { turn, step, .. }
            | Payload::ToolResult { turn, step, .. } => {
                self.in_step &= !matches!(payload, Payload::StepEnd { .. });
                let is_open = was.in_step && (turn, step) == (was.turn, was.step);
                require(is_open, "it does not name the open step")
            }
            Payload::RequestHeader { .. } | Payload::RequestContext { .. } => {
                require(was.in_turn, "it is outside a turn")
            }
            _ => Ok(()),
        }
    }
}

#[derive(Default)]
struct Calls {
    unanswered: VecDeque<String>,
    /// Those of the unanswered that have their `tool/call`.
    begun: HashSet<String>,
}

impl Calls {
    fn check(&mut self, event: &SessionEvent) -> Checked {
        let all_answered = require(self.unanswered.is_empty(), "a call has no result");
        match &event.payload {
            Payload::StepEnd { .. } => {
                *self = Self::default();
                all_answered
            }
            Payload::UserMessage(_) => all_answered,
            Payload::AssistantMessage { message, .. } => {
                self.unanswered.extend(message.tool_calls().map(|call| call.id.clone()));
                all_answered
            }
            Payload::ToolCall { call_id, .. } => {
                require(self.unanswered.contains(call_id), "no reply is waiting for this call")?;
                require(self.begun.insert(call_id.clone()), "the call was logged before")
            }
            Payload::ToolResult { error, .. } => {
                let id = event.tool_result().map(|result| &result.tool_call_id);
                let place = self.unanswered.iter().position(|waiting| Some(waiting) == id);
                let answered = place.and_then(|place| self.unanswered.remove(place));
                let began = answered.is_some_and(|id| self.begun.remove(&id));
                let never_began =
                    error.as_ref().is_some_and(|e| e.code == dsh_session::code::TOOL_NOT_STARTED);
                require(place == Some(0), "it does not answer the next call")?;
                require(began != never_began, "it disagrees with the log on whether its call began")
            }
            _ => Ok(()),
        }
    }
}

#[derive(Default)]
struct Approvals {
    undecided: HashSet<String>,
    parked: HashSet<String>,
}

impl Approvals {
    fn check(&mut self, payload: &Payload) -> Checked {
        match payload {
            Payload::TurnEnd { reason, .. } => {
                // A crash is the one way to leave a question open.
                let settled = std::mem::take(&mut self.undecided).is_empty();
                require(settled || reason.kind() == "interrupted", "an approval is undecided")
            }
            Payload::Plugin { kind, data, .. } => {
                let id = || data.get("id").map(Value::to_string).unwrap_or_default();
                match &**kind {
                    "approval/asked" => require(self.undecided.insert(id()), "it was asked before"),
                    "approval/parked" => {
                        let asked = self.undecided.remove(&id()) && self.parked.insert(id());
                        require(asked, "nobody asked")
                    }
                    "approval/decided" => {
                        let open = self.parked.remove(&id()) || self.undecided.remove(&id());
                        require(open, "nobody asked, or it was decided before")
                    }
                    _ => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }
}
