//! A log, cut into what a replay feeds and what it expects.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use dsh_core::Error;
use dsh_llm::{Chunk, FinishReason, History, Message, ToolCall, ToolResult};
use dsh_session::code::{SESSION_CORRUPT, TOOL_NOT_STARTED, TOOL_OUTCOME_UNKNOWN};
use dsh_session::{EndReason, Payload, RequestHeader, Session, SessionEvent, SurfaceOp};
use dsh_tools::code::{ABORTED, ABORTED_BEFORE_DISPATCH};
use dsh_tools::{Approval, ApprovalAsked, ApprovalDecided, PendingApproval};

use crate::code::NO_RECORDING;
use crate::testing::inbox::{Inbox, Splice, Target};
use crate::testing::requests::Derived;

#[derive(Default)]
pub(super) struct Recording {
    pub(super) cwd: Option<PathBuf>,
    /// What a fork inherited, or the host gave as history.
    pub(super) opening: History,
    pub(super) turns: Vec<Turn>,
    /// The history at the end.
    pub(super) closing: History,
}

pub(super) struct Turn {
    pub(super) number: u32,
    /// Answers to parked calls that came before it.
    pub(super) answers: Vec<ApprovalDecided>,
    /// What was taken from the inbox for each step, also for one that never opened.
    pub(super) inputs: Vec<Vec<Input>>,
    pub(super) steps: Vec<Step>,
    pub(super) reason: EndReason,
}

pub(super) struct Input {
    pub(super) message: Message,
    pub(super) is_prompt: bool,
    pub(super) origin: Origin,
}

/// The log does not say who queued a message, but when it was queued does.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Origin {
    #[default]
    Host,
    /// Between a step's last result and its end.
    Tool,
    /// Between the steps of a turn.
    Plugin,
    /// It tells of the answer to a parked call.
    Notice,
}

#[derive(Default)]
pub(super) struct Step {
    /// What entered history with it.
    pub(super) entered: Vec<Message>,
    pub(super) attempts: Vec<Attempt>,
    pub(super) calls: Vec<Call>,
    has_reply: bool,
}

pub(super) struct Attempt {
    pub(super) header: Option<Arc<RequestHeader>>,
    pub(super) messages: History,
    /// Without a finish if it was cut off.
    pub(super) chunks: Vec<Chunk>,
}

impl Attempt {
    fn has_failed(&self) -> bool {
        matches!(self.chunks.last(), Some(Chunk::Finish { reason, .. }) if reason.failure().is_some())
    }
}

pub(super) struct Call {
    pub(super) call: ToolCall,
    pub(super) result: Option<ToolResult>,
    pub(super) code: Option<String>,
    /// The id of its approval, and the first answer.
    pub(super) approval: Option<(String, Approval)>,
    /// Whether another call was under way at the same time.
    pub(super) overlaps: bool,
    /// Whether the turn was stopped before it had its own result.
    pub(super) is_cut_off: bool,
    began: bool,
}

impl Turn {
    /// Whether something outside the loop ended it.
    pub(super) fn was_stopped(&self) -> bool {
        matches!(self.reason, EndReason::Aborted { .. } | EndReason::Interrupted)
    }

    fn close(&mut self, reason: &EndReason) {
        self.reason = reason.clone();
        let Some(last) = self.steps.last_mut().filter(|_| *reason != EndReason::Completed) else {
            return;
        };
        if *reason == EndReason::Interrupted && !last.has_reply {
            // After a crash, unlike a cancel, the text so far is not part of history.
            last.attempts.pop_if(|attempt| !attempt.has_failed());
        }
        let cuts = [ABORTED, ABORTED_BEFORE_DISPATCH, TOOL_NOT_STARTED, TOOL_OUTCOME_UNKNOWN];
        let is_whole = |call: &&mut Call| !call.code.as_deref().is_some_and(|c| cuts.contains(&c));
        last.calls.iter_mut().skip_while(is_whole).for_each(|call| call.is_cut_off = true);
    }
}

impl Recording {
    pub(super) async fn read(session: &Session) -> Result<Self, Error> {
        let (header, mut reader) = (session.header(), Reader::default());
        for event in session.events().await? {
            if matches!(event.payload, Payload::SystemMessage { .. }) {
                return Err(Error::new(NO_RECORDING, "a log of format 3 cannot be replayed"));
            } else if event.seq < header.seed_length.unwrap_or(0) {
                reader.derived.apply(&event);
                reader.recording.opening = reader.derived.messages.clone();
            } else if let Some(splice) = Splice::of(&event) {
                splice.and_then(|splice| reader.splice(splice)).map_err(|problem| {
                    Error::new(SESSION_CORRUPT, format!("event {}: {problem}", event.seq))
                })?;
            } else {
                reader.derived.apply(&event);
                reader.take(&event);
            }
        }
        Ok(Self { cwd: header.cwd.clone(), closing: reader.derived.messages, ..reader.recording })
    }

    /// The messages with which the host began turns.
    pub(super) fn prompts(&self) -> impl Iterator<Item = &Message> {
        let inputs = self.turns.iter().filter_map(|turn| turn.inputs.first()).flatten();
        inputs.filter(|input| input.is_prompt && input.origin == Origin::Host).map(|i| &i.message)
    }

    pub(super) fn steps(&self) -> impl Iterator<Item = &Step> {
        self.turns.iter().flat_map(|turn| &turn.steps)
    }
}

#[derive(Default)]
struct Reader {
    recording: Recording,
    derived: Derived,
    inbox: Inbox,
    /// Of a message that is queued now, and of those that were, by id.
    origin: Origin,
    origins: HashMap<String, Origin>,
    parked: HashSet<String>,
    answers: Vec<ApprovalDecided>,
    /// Older logs have a prompt or steering before the step that takes it.
    early: Vec<Message>,
    awaits_reply: bool,
    in_attempt: bool,
}

impl Reader {
    fn splice(&mut self, splice: Splice) -> Result<(), &'static str> {
        let (is_claim, is_prompt) = (splice.is_claim(), splice.target == Target::NextTurn);
        for message in &splice.inserted {
            let origin = if is_prompt { Origin::Host } else { self.origin };
            self.origins.entry(message.id().into()).or_insert(origin);
        }
        let removed = self.inbox.apply(splice)?;
        let Some(turn) = self.recording.turns.last_mut().filter(|_| is_claim) else {
            return Ok(());
        };
        turn.inputs.resize_with(turn.steps.len() + 1, Vec::new);
        let inputs = removed.into_iter().map(|message| {
            let origin = self.origins.get(message.id()).copied().unwrap_or_default();
            Input { message, is_prompt, origin }
        });
        turn.inputs.last_mut().map(|claimed| claimed.extend(inputs)).ok_or("no step takes it")
    }

    fn take(&mut self, event: &SessionEvent) {
        let turns = &mut self.recording.turns;
        match &event.payload {
            _ if matches!(event.surface_op, Some(SurfaceOp::Replace { .. })) => {}
            Payload::TurnStart { turn, .. } => turns.push(Turn {
                number: *turn,
                answers: std::mem::take(&mut self.answers),
                inputs: Vec::new(),
                steps: Vec::new(),
                reason: EndReason::Interrupted,
            }),
            Payload::TurnEnd { reason, .. } => self.end_turn(reason),
            Payload::StepStart { .. } => {
                let step = Step { entered: std::mem::take(&mut self.early), ..Step::default() };
                if let Some(turn) = turns.last_mut() {
                    turn.steps.push(step);
                }
                (self.awaits_reply, self.in_attempt, self.origin) = (true, false, Origin::Host);
            }
            Payload::StepEnd { .. } => (self.awaits_reply, self.origin) = (false, Origin::Plugin),
            Payload::UserMessage(message) if !self.awaits_reply => self.early.push(message.clone()),
            Payload::Plugin { .. } => self.take_approval(event),
            _ => self.take_in_step(event),
        }
    }

    fn take_in_step(&mut self, event: &SessionEvent) {
        let Some(step) = self.recording.turns.last_mut().and_then(|turn| turn.steps.last_mut())
        else {
            return;
        };
        match &event.payload {
            Payload::UserMessage(message) => step.entered.push(message.clone()),
            Payload::AssistantChunk { chunk, .. } => {
                let goes_on = !matches!(chunk, Chunk::Finish { .. });
                if !std::mem::replace(&mut self.in_attempt, goes_on) {
                    let Derived { header, messages, .. } = &self.derived;
                    let (header, messages) = (header.clone(), messages.clone());
                    step.attempts.push(Attempt { header, messages, chunks: Vec::new() });
                }
                let is_cancel =
                    matches!(chunk, Chunk::Finish { reason: FinishReason::Aborted { .. }, .. });
                if let Some(attempt) = step.attempts.last_mut().filter(|_| !is_cancel) {
                    attempt.chunks.push(chunk.clone());
                }
            }
            Payload::AssistantMessage { message, .. } => {
                (self.awaits_reply, step.has_reply) = (false, true);
                step.calls.extend(message.tool_calls().map(|call| Call {
                    call: call.clone(),
                    result: None,
                    code: None,
                    approval: None,
                    overlaps: false,
                    is_cut_off: false,
                    began: false,
                }));
            }
            Payload::ToolCall { call_id, .. } => {
                step.calls.iter_mut().for_each(|call| call.began |= call.call.id == *call_id);
                let running = step.calls.iter_mut().filter(|c| c.began && c.result.is_none());
                if let running @ [_, _, ..] = &mut running.collect::<Vec<_>>()[..] {
                    running.iter_mut().for_each(|call| call.overlaps = true);
                }
            }
            Payload::ToolResult { error, .. } => {
                let Some(result) = event.tool_result() else { return };
                for call in step.calls.iter_mut().filter(|c| c.call.id == result.tool_call_id) {
                    call.result = Some(result.clone());
                    call.code = error.as_ref().map(|error| error.code.clone());
                }
                if step.calls.iter().all(|call| call.result.is_some()) {
                    self.origin = Origin::Tool;
                }
            }
            _ => {}
        }
    }

    fn take_approval(&mut self, event: &SessionEvent) {
        if let Some(ApprovalAsked { id, call_id, .. }) = event.get() {
            for call in self.last_calls().filter(|call| call.call.id == call_id) {
                call.approval = Some((id.clone(), Approval::Cancelled));
            }
        } else if let Some(PendingApproval { id, .. }) = event.get() {
            self.settle(&id, Approval::Parked);
            self.parked.insert(id);
        } else if let Some(decided) = event.get::<ApprovalDecided>() {
            if !self.parked.remove(&decided.id) {
                return self.settle(&decided.id, decided.outcome);
            }
            self.origins.insert(format!("approval-{}", decided.id), Origin::Notice);
            self.answers.push(decided);
        }
    }

    fn last_calls(&mut self) -> impl Iterator<Item = &mut Call> {
        let step = self.recording.turns.last_mut().and_then(|turn| turn.steps.last_mut());
        step.into_iter().flat_map(|step| &mut step.calls)
    }

    fn settle(&mut self, id: &str, answer: Approval) {
        let asked = self.last_calls().filter_map(|call| call.approval.as_mut());
        asked.filter(|(asked, _)| asked == id).for_each(|(_, open)| *open = answer);
    }

    fn end_turn(&mut self, reason: &EndReason) {
        self.origin = Origin::Host;
        self.early.clear();
        let Some(mut turn) = self.recording.turns.pop() else { return };
        turn.close(reason);
        if turn.inputs.is_empty() {
            if self.recording.turns.is_empty() && turn.steps.iter().all(|s| s.attempts.is_empty()) {
                self.recording.opening = self.derived.messages.clone();
                return;
            }
            // Older logs have no inbox, so what a person said shows only in history.
            for (index, step) in turn.steps.iter().enumerate() {
                let said = step.entered.iter().filter(|message| message.source().kind() == "user");
                let input = |(place, message): (usize, &Message)| Input {
                    message: message.clone(),
                    is_prompt: (index, place) == (0, 0),
                    origin: Origin::Host,
                };
                turn.inputs.push(said.enumerate().map(input).collect());
            }
        }
        self.recording.turns.push(turn);
    }
}
