//! What goes through Temporal. Workflows outlive releases, so a field may be added but not changed.

use std::path::PathBuf;

use dsh_llm::{Failure, Message};
use dsh_tools::Approval;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Temporal refuses a payload over 2 MB, and one holds at most [`MAX_BATCH_BYTES`] of inputs.
pub(crate) const MAX_INPUT_BYTES: usize = 512 * 1024;
pub(crate) const MAX_BATCH_BYTES: usize = 1024 * 1024;

/// One thing that a client asks of a session. The workflow sees only its JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Input {
    pub(crate) action: Action,
    pub(crate) options: Options,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(crate) enum Action {
    Send { message: Message },
    Steer { message: Message },
    Inject { message: Message },
    Cancel { id: String },
    Answer { id: String, call: String, approval: Approval, by: String },
    Wake,
}

impl Action {
    pub(crate) fn message(&self) -> Option<&Message> {
        match self {
            Self::Send { message } | Self::Steer { message } | Self::Inject { message } => {
                Some(message)
            }
            Self::Cancel { .. } | Self::Answer { .. } | Self::Wake => None,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Options {
    /// Of the session that the client saw. Input for one that was erased must not begin another.
    pub(crate) created_at: Option<i64>,
    pub(crate) owner: Option<String>,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) model: Option<String>,
}

/// Says that an input is in the log.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Receipt {
    /// Whatever the input led to is logged at this seq or later.
    pub(crate) from: u64,
    /// The message whose turn answers it.
    pub(crate) message: Option<String>,
}

pub(crate) type Verdict = Result<Receipt, Failure>;

/// Consecutive inputs of a workflow, or their verdicts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Batch<T> {
    /// The number of the first.
    pub(crate) first: u64,
    pub(crate) items: Vec<T>,
}

/// What a workflow starts with.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Start {
    pub(crate) session: String,
    pub(crate) heartbeat_timeout_ms: u64,
    /// These two are carried over from a workflow whose history grew too long.
    pub(crate) waiting: Vec<Value>,
    pub(crate) wake_in_ms: Option<u64>,
}

/// Asks a worker to load a session, and to keep it until it has nothing to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Job {
    pub(crate) session: String,
    pub(crate) number: u64,
    pub(crate) inputs: Batch<Value>,
    /// Whether the last job asked for this one.
    pub(crate) has_work_due: bool,
}

/// How a job ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Rest {
    pub(crate) verdicts: Batch<Verdict>,
    /// When the session needs a worker again even without input.
    pub(crate) wake_in_ms: Option<u64>,
}

/// Where a running job takes further input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Address {
    /// The task queue that only its worker polls.
    pub(crate) queue: String,
    pub(crate) key: String,
}

/// From a job that has loaded its session and stored its inputs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Attached {
    pub(crate) job: u64,
    pub(crate) attempt: u32,
    pub(crate) address: Address,
    pub(crate) verdicts: Batch<Verdict>,
    /// Whether it takes no step until it has had all that waits, which may be a cancel.
    pub(crate) is_late: bool,
}

/// Input for a running job.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Delivery {
    pub(crate) key: String,
    pub(crate) inputs: Batch<Value>,
    /// Whether nothing waits behind these.
    pub(crate) is_complete: bool,
    /// Asks it to end after its step, so that the workflow can start afresh.
    pub(crate) hand_over: bool,
}
