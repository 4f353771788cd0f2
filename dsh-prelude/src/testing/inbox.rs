//! The inbox as the log tells it, read without the loop's own code.

use std::collections::VecDeque;

use dsh_llm::Message;
use dsh_session::{Payload, SessionEvent};
use serde::Deserialize;

use super::rule::{Checked, require};

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Target {
    NextTurn,
    NextStep,
}

/// One change of the inbox.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Splice {
    pub(super) target: Target,
    start: usize,
    #[serde(default)]
    removed_count: usize,
    pub(super) inserted: Vec<Message>,
    outcome: Option<String>,
}

impl Splice {
    pub(super) fn of(event: &SessionEvent) -> Option<Result<Self, &'static str>> {
        match &event.payload {
            Payload::Plugin { kind, data, .. } if kind == "agent/inbox/spliced" => {
                Some(Self::deserialize(data).map_err(|_| "it is not a change of the inbox"))
            }
            _ => None,
        }
    }

    /// Whether a turn took the removed messages.
    pub(super) fn is_claim(&self) -> bool {
        self.removed_count > 0 && self.outcome.is_none()
    }
}

#[derive(Default)]
pub(super) struct Inbox {
    next_turn: VecDeque<Message>,
    next_step: VecDeque<Message>,
}

impl Inbox {
    /// Gives the removed messages.
    pub(super) fn apply(&mut self, splice: Splice) -> Result<Vec<Message>, &'static str> {
        let list = match splice.target {
            Target::NextTurn => &mut self.next_turn,
            Target::NextStep => &mut self.next_step,
        };
        let end = splice.start.saturating_add(splice.removed_count);
        require(end <= list.len(), "it changes messages that are not waiting")?;
        let removed = list.drain(splice.start..end).collect();
        for (at, message) in (splice.start..).zip(splice.inserted) {
            list.insert(at, message);
        }
        Ok(removed)
    }

    /// `steps` is how many the open turn has begun.
    pub(super) fn check(&mut self, splice: Splice, steps: Option<u32>) -> Checked {
        let (is_claim, target, start) = (splice.is_claim(), splice.target, splice.start);
        let removed = self.apply(splice)?;
        if !is_claim {
            return Ok(());
        }
        require(steps.is_some(), "input is taken outside a turn")?;
        require(start == 0, "input is taken ahead of older input")?;
        require(self.next_step.is_empty(), "steering is left waiting")?;
        let is_one_prompt = steps == Some(0) && removed.len() == 1;
        require(
            target == Target::NextStep || is_one_prompt,
            "a turn takes one prompt, at its start",
        )
    }
}
