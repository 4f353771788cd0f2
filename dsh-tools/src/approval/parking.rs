//! Approvals that wait in the log, for a person to answer later and in any process.

use std::time::{SystemTime, UNIX_EPOCH};

use dsh_core::Error;
use dsh_llm::{Message, ToolCall};
use dsh_session::{Cache, Header, LogEvent, Projection, Session, SessionEvent};
use serde::{Deserialize, Serialize};

use super::events::{Approval, ApprovalDecided};
use crate::Call;

/// A call that waits for approval: in its turn, or in the log once it is [parked](Approval::Parked).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PendingApproval {
    /// The approval's id, by which it is answered.
    pub id: String,
    /// The session that asked. A fork has a copy of the question, and cannot answer it.
    pub session: String,
    /// The call that asked. A late grant runs as [another](Self::granted_call_id).
    pub call_id: String,
    /// The tool.
    pub tool_name: String,
    /// The model's own text, which is exactly what a grant runs.
    pub arguments: String,
    /// Why a policy asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What the tool said that the call would do, when it was asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview: Option<String>,
    /// When it was parked, in Unix milliseconds. `None` while its turn still waits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parked_at: Option<i64>,
    /// From when it can no longer be granted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<i64>,
}

impl LogEvent for PendingApproval {
    const TYPE: &'static str = "approval/parked";
}

impl PendingApproval {
    pub(super) fn new(call: &Call, session: &Session, reason: Option<String>) -> Self {
        Self {
            id: uuid::Uuid::new_v4().to_string(),
            session: session.id().into(),
            call_id: call.id().into(),
            tool_name: call.name().into(),
            arguments: call.0.raw.arguments.clone(),
            reason,
            preview: None,
            parked_at: None,
            expires_at: None,
        }
    }

    pub(super) fn parked_for(&self, ttl_ms: Option<u64>) -> Self {
        let at = now();
        let expires_at = ttl_ms.map(|ttl| at.saturating_add_unsigned(ttl));
        Self { parked_at: Some(at), expires_at, ..self.clone() }
    }

    /// The id under which the call runs if it is parked and then granted.
    pub fn granted_call_id(&self) -> String {
        format!("granted_{}", self.id.replace('-', ""))
    }

    /// Whether its time has run out.
    pub fn is_expired(&self) -> bool {
        self.expires_at.is_some_and(|at| at <= now())
    }
}

fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}

/// A parked call with its answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AnsweredCall {
    /// The question.
    pub parked: PendingApproval,
    /// The answer.
    pub approval: Approval,
}

impl AnsweredCall {
    /// Tells the model of the answer. Its id is fixed, so sending it again does nothing.
    pub fn notice(&self) -> Message {
        let PendingApproval { tool_name, arguments, .. } = &self.parked;
        let verdict = match self.approval {
            Approval::AllowedOnce => "was approved, and runs now",
            Approval::Rejected => "was rejected, and has not run",
            _ => "got no answer in time, and has not run",
        };
        let text = format!(
            "Your call of `{tool_name}` that waited for approval {verdict}. Its arguments: {arguments}"
        );
        Message::from_plugin("approval", text).with_id(self.notice_id())
    }

    /// The call to run, if it was granted. Its id is fixed, and a log takes each id only once.
    pub fn granted_call(&self) -> Option<ToolCall> {
        let PendingApproval { tool_name, arguments, .. } = &self.parked;
        Some(ToolCall::new(self.call_id()?, tool_name, arguments))
    }

    fn notice_id(&self) -> String {
        format!("approval-{}", self.parked.id)
    }

    fn call_id(&self) -> Option<String> {
        (self.approval == Approval::AllowedOnce).then(|| self.parked.granted_call_id())
    }
}

/// A session's parked calls, as a projection.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ParkedCalls {
    waiting: Vec<PendingApproval>,
    answered: Vec<AnsweredCall>,
}

impl ParkedCalls {
    /// Those of this session that have no answer yet, oldest first, expired ones included.
    pub fn waiting<'a>(&'a self, session: &'a Header) -> impl Iterator<Item = &'a PendingApproval> {
        self.waiting.iter().filter(|parked| parked.session == session.id)
    }

    /// Those of this session whose answer has not yet taken effect in history.
    pub fn answered<'a>(&'a self, session: &'a Header) -> impl Iterator<Item = &'a AnsweredCall> {
        self.answered.iter().filter(|answered| answered.parked.session == session.id)
    }
}

impl Projection for ParkedCalls {
    const CACHE: Option<Cache<Self>> = Some(Cache::new("parkedCalls", 3));

    fn apply(&mut self, event: &SessionEvent) {
        if let Some(parked) = event.get::<PendingApproval>() {
            self.waiting.push(parked);
        } else if let Some(ApprovalDecided { id, outcome, .. }) = event.get() {
            let decided = self.waiting.extract_if(.., |parked| parked.id == id);
            self.answered.extend(decided.map(|parked| AnsweredCall { parked, approval: outcome }));
        } else if let Some(message) = event.message() {
            self.answered.retain(|answered| match answered.call_id() {
                Some(id) => message.tool_result().is_none_or(|result| result.tool_call_id != id),
                None => message.id() != answered.notice_id(),
            });
        }
    }
}

/// Whether this very call is the one that a late grant allows.
pub(crate) async fn is_granted(session: &Session, call: &Call) -> Result<bool, Error> {
    let calls = session.project::<ParkedCalls>().await?;
    let mut granted = calls.answered(session.header()).filter_map(AnsweredCall::granted_call);
    Ok(granted.any(|granted| granted == call.0.raw))
}
