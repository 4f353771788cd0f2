//! The order of a reply's chunks.

use std::collections::HashMap;

use dsh_llm::Chunk;
use dsh_session::Payload;

use super::rule::{Checked, require};

/// One attempt so far.
#[derive(Default)]
pub(super) struct Grammar {
    /// The type of each block that is open, and `None` for one that has ended.
    blocks: HashMap<u32, Option<String>>,
    has_usage: bool,
    /// Set at a finish: whether the attempt succeeded.
    succeeded: Option<bool>,
}

impl Grammar {
    pub(super) fn check(&mut self, payload: &Payload) -> Checked {
        match payload {
            Payload::AssistantChunk { chunk, .. } => {
                let follows_success = self.succeeded.take() == Some(true);
                let verdict = self.chunk(chunk);
                require(!follows_success, "it follows the reply's finish").and(verdict)
            }
            Payload::AssistantMessage { interrupted, .. } => {
                let attempt = std::mem::take(self);
                let is_whole = attempt.blocks.is_empty();
                require(is_whole || *interrupted, "the reply's chunks have no finish")
            }
            Payload::StepEnd { .. } => {
                *self = Self::default();
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn chunk(&mut self, chunk: &Chunk) -> Checked {
        match chunk {
            Chunk::BlockStart { index, block_type } => {
                let is_new = self.blocks.insert(*index, Some(block_type.clone())).is_none();
                require(is_new, "its block was started before")
            }
            Chunk::TextDelta { index, .. } => self.is_open(*index, "text"),
            Chunk::ReasoningDelta { index, .. } => self.is_open(*index, "reasoning"),
            Chunk::ToolCallDelta { index, .. } => self.is_open(*index, "tool-call"),
            Chunk::BlockEnd { index, block } => {
                let verdict = self.is_open(*index, block.type_name());
                self.blocks.insert(*index, None);
                verdict
            }
            Chunk::Usage { .. } => {
                require(!std::mem::replace(&mut self.has_usage, true), "usage came before")
            }
            Chunk::Finish { reason, .. } => {
                let (attempt, failed) = (std::mem::take(self), reason.failure().is_some());
                self.succeeded = Some(!failed);
                let all_ended = attempt.blocks.values().all(Option::is_none);
                require(failed || all_ended, "a block is still open")
            }
            _ => Ok(()),
        }
    }

    fn is_open(&self, index: u32, block_type: &str) -> Checked {
        let open = self.blocks.get(&index).and_then(Option::as_deref);
        require(open == Some(block_type), "no block of its type is open at its index")
    }
}
