//! The question and its answer, as listeners hear them and as the log keeps them.

use std::ops::Deref;

use dsh_core::{Event, mode};
use dsh_session::LogEvent;
use serde::{Deserialize, Serialize};

use crate::Call;

/// Asks the host about one call, which it derefs to. With no answerer, or one that fails, the
/// answer is [`Approval::Unavailable`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ApprovalRequest {
    pub(super) call: Call,
    /// The id in the `approval/asked` and `approval/decided` events.
    pub id: String,
    /// Why a policy asks.
    pub reason: Option<String>,
    /// What the tool [says](crate::Tool::preview) that the call would do: for an edit, its diff.
    pub preview: Option<String>,
}

impl Event for ApprovalRequest {
    const NAME: &'static str = "approval/request";
    const SETTLED: bool = true;
    type Mode = mode::Waterfall<Approval>;
}

impl Deref for ApprovalRequest {
    type Target = Call;

    fn deref(&self) -> &Call {
        &self.call
    }
}

/// Asks, before the host is, whether an earlier consent covers this call, which it derefs to. An
/// answer approves the call, and is logged as who did.
#[derive(Clone, Debug)]
pub struct StandingGrant {
    pub(super) call: Call,
}

impl Event for StandingGrant {
    const NAME: &'static str = "approval/standing-grant";
    const SETTLED: bool = true;
    type Mode = mode::Serial<String>;
}

impl Deref for StandingGrant {
    type Target = Call;

    fn deref(&self) -> &Call {
        &self.call
    }
}

/// The answer to an [`ApprovalRequest`]. Only the first lets the call run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Approval {
    /// This call, and no other, may run.
    AllowedOnce,
    /// It may not.
    Rejected,
    /// The question was withdrawn.
    Cancelled,
    /// Nobody could be asked.
    Unavailable,
    /// Somebody will answer later. The turn ends as `suspended`, and the call waits in the log. A
    /// call that another tool made cannot be parked, and is denied.
    Parked,
}

/// Yes or no.
impl From<bool> for Approval {
    fn from(allowed: bool) -> Self {
        if allowed { Self::AllowedOnce } else { Self::Rejected }
    }
}

/// A call needs approval.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ApprovalAsked {
    /// The approval's id, by which it is answered.
    pub id: String,
    /// The tool.
    pub tool_name: String,
    /// The call.
    pub call_id: String,
    /// Why a policy asks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl LogEvent for ApprovalAsked {
    const TYPE: &'static str = "approval/asked";
}

/// An approval has its answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ApprovalDecided {
    /// The approval's id.
    pub id: String,
    /// The answer.
    pub outcome: Approval,
    /// Who answered by id, or which standing grant answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

impl LogEvent for ApprovalDecided {
    const TYPE: &'static str = "approval/decided";
}
