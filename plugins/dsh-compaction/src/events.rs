//! What compaction writes to the log.

use dsh_llm::{Block, Usage};
use dsh_session::LogEvent;
use serde::{Deserialize, Serialize};

/// A summary of old history is being written.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CompactionStarted {
    pub(crate) compaction_id: String,
    pub(crate) turn: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) source_command_id: Option<String>,
}

impl LogEvent for CompactionStarted {
    const TYPE: &'static str = "compaction/start";
}

/// The log event `compaction/summary`. The message that takes the range's place follows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Compacted {
    /// The same in the compaction's start and end.
    pub compaction_id: String,
    /// What the model wrote.
    pub summary: Vec<Block>,
    pub(crate) shadowed_range: Range,
    /// The messages that left the history.
    pub shadowed_seqs: Vec<u64>,
    /// Their estimated tokens.
    pub shadowed_token_count: u64,
    /// The route of the model that wrote it.
    pub provider: String,
    /// That model.
    pub model: String,
    /// What all requests for it cost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

impl LogEvent for Compacted {
    const TYPE: &'static str = "compaction/summary";
}

/// The log event `compaction/end`. Only a crash leaves a start without one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CompactionEnded {
    /// The same in the compaction's start and summary.
    pub compaction_id: String,
    /// The turn, unless the agent was idle.
    pub turn: Option<u32>,
    /// Why the history stayed as it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl LogEvent for CompactionEnded {
    const TYPE: &'static str = "compaction/end";
}

/// The next event replaces one message by a shorter copy.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Pruned {
    pub(crate) shadowed_range: Range,
    pub(crate) shadowed_seqs: Vec<u64>,
    pub(crate) shadowed_token_count: u64,
}

impl LogEvent for Pruned {
    const TYPE: &'static str = "compaction/prune";
}

/// From one message of the surface to another. The first may have the higher seq.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Range {
    pub(crate) start: u64,
    pub(crate) end: u64,
}
