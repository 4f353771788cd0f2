//! One-time consent from the host.

mod events;
mod parking;
mod question;

use std::future::ready;
use std::sync::Arc;

use dsh_core::{Context, Error, Plugin, Service};
use dsh_session::{Cache, LogEvent, Projection, Session, SessionEvent};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::events::{Approval, ApprovalAsked, ApprovalDecided, ApprovalRequest, StandingGrant};
pub(crate) use self::parking::is_granted;
pub use self::parking::{AnsweredCall, ParkedCalls, PendingApproval};
use self::question::{Question, Verdict};
use crate::{Call, code};

/// The plugin `approval`, which provides [`Approvals`].
#[derive(Clone, Copy, Debug, Default)]
pub struct ApprovalPlugin;

/// The config of [`ApprovalPlugin`].
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ApprovalConfig {
    /// The policy of sessions that have not logged one of their own.
    pub policy: ApprovalPolicy,
    /// For how many milliseconds a parked call can be granted. By default there is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parked_ttl_ms: Option<u64>,
}

/// Whether anybody is asked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ApprovalPolicy {
    /// Ask the host.
    #[default]
    Ask,
    /// Reject without asking.
    Never,
}

impl Plugin for ApprovalPlugin {
    const NAME: &'static str = "approval";
    type Config = ApprovalConfig;
    type Inject = ();

    async fn apply(&self, cx: &Context, config: ApprovalConfig, (): ()) -> Result<(), Error> {
        cx.provide(Arc::new(Approvals { config, deciding: tokio::sync::Mutex::new(()) })).map(drop)
    }
}

/// The service `approval`: asks the host about a call, and logs the question and the answer.
#[derive(Debug)]
pub struct Approvals {
    config: ApprovalConfig,
    deciding: tokio::sync::Mutex<()>,
}

impl Service for Approvals {
    const NAME: &'static str = "approval";
}

impl Approvals {
    /// The session's last logged policy, else the configured one.
    pub async fn policy(&self, session: &Session) -> Result<ApprovalPolicy, Error> {
        Ok(session.project::<LoggedPolicy>().await?.0.unwrap_or(self.config.policy))
    }

    /// The policy of sessions that have logged none.
    pub fn default_policy(&self) -> ApprovalPolicy {
        self.config.policy
    }

    /// Logs a policy for this session.
    pub fn set_policy(&self, session: &Session, policy: ApprovalPolicy) -> Result<(), Error> {
        session.append(&PolicySet { policy }).map(drop)
    }

    /// The session's calls that wait for an answer, the parked ones first. `cx` is its agent's.
    pub async fn pending(
        &self,
        cx: &Context,
        session: &Session,
    ) -> Result<Vec<PendingApproval>, Error> {
        // In this order, so that one which parks meanwhile is not missed.
        let mut waiting = question::waiting(cx, session);
        let calls = session.project::<ParkedCalls>().await?;
        let parked = Vec::from_iter(calls.waiting(session.header()).cloned());
        waiting.retain(|live| parked.iter().all(|it| it.id != live.id));
        Ok([parked, waiting].concat())
    }

    /// Answers a [pending](Self::pending) call. One whose turn still waits acts on the answer, and
    /// gives `None`. For a parked one this only logs who answered, and how: an agent's own `answer`
    /// also runs it. A grant that comes too late is logged and returned as [`Approval::Cancelled`].
    ///
    /// Fails with `APPROVAL_NOT_FOUND` unless the call is pending, so it is answered only once.
    pub async fn decide(
        &self,
        cx: &Context,
        session: &Session,
        id: &str,
        approval: Approval,
        by: &str,
    ) -> Result<Option<AnsweredCall>, Error> {
        if question::answer(cx, session, id, (approval, Some(by.into()))) {
            return Ok(None);
        }
        let _one_at_a_time = self.deciding.lock().await;
        let calls = session.project::<ParkedCalls>().await?;
        let parked = calls.waiting(session.header()).find(|parked| parked.id == id).cloned();
        let parked = parked.ok_or_else(|| {
            let message =
                format!("no call waits for the approval `{id}`; it may be answered already");
            Error::new(code::APPROVAL_NOT_FOUND, message)
        })?;
        let approval = match approval {
            Approval::AllowedOnce if parked.is_expired() => Approval::Cancelled,
            Approval::Parked => {
                return Err(Error::new(code::INVALID_APPROVAL, "the call is parked already"));
            }
            given => given,
        };
        session.append(&ApprovalDecided {
            id: id.into(),
            outcome: approval,
            by: Some(by.into()),
        })?;
        Ok(Some(AnsweredCall { parked, approval }))
    }

    /// A cancel answers at once, and drops the answerer's future.
    pub(crate) async fn request(
        &self,
        call: &Call,
        policy: ApprovalPolicy,
        reason: Option<String>,
    ) -> Result<Approval, Error> {
        let Some(session) = call.session().filter(|session| session.open_turn().is_some()) else {
            return Ok(Approval::Unavailable);
        };
        if policy == ApprovalPolicy::Ask && is_granted(session, call).await? {
            return Ok(Approval::AllowedOnce);
        }
        let (cancel, cancelled) = (&call.0.batch.cancel, (Approval::Cancelled, None));
        let mut pending = PendingApproval::new(call, session, reason);
        let foregone = match policy {
            ApprovalPolicy::Never => Some((Approval::Rejected, None)),
            ApprovalPolicy::Ask => {
                let preparing = cancel.run_until_cancelled(prepare(call, &mut pending));
                preparing.await.unwrap_or(Some(cancelled.clone()))
            }
        };
        let PendingApproval { id, reason, preview, .. } = pending.clone();
        let request = ApprovalRequest { call: call.clone(), id, reason, preview };
        let question = Question::ask(call, session, pending, foregone.is_none())?;
        let approver = async {
            match foregone {
                Some(verdict) => verdict,
                None => cancel.run_until_cancelled(ask_host(request)).await.unwrap_or(cancelled),
            }
        };
        question.settle(approver, self.config.parked_ttl_ms).await
    }
}

/// The answer of a standing grant. Without one, the host is to be asked, so this adds the preview.
async fn prepare(call: &Call, pending: &mut PendingApproval) -> Option<Verdict> {
    match call.context().serial(StandingGrant { call: call.clone() }).await {
        Ok(None) => {}
        Ok(by) => return Some((Approval::AllowedOnce, by)),
        Err(error) => return Some((unanswered(error), None)),
    }
    if let Some(tool) = &call.0.tool {
        pending.preview = tool.0.tool.describe(call).await;
    }
    None
}

async fn ask_host(request: ApprovalRequest) -> Verdict {
    let (call, nobody) = (request.call.clone(), |_| ready(Ok(Approval::Unavailable)));
    (call.context().waterfall(request, nobody).await.unwrap_or_else(unanswered), None)
}

fn unanswered(error: Error) -> Approval {
    tracing::warn!(%error, "an approval's answerer failed");
    Approval::Unavailable
}

/// The session has an approval policy of its own.
#[derive(Serialize, Deserialize)]
struct PolicySet {
    policy: ApprovalPolicy,
}

impl LogEvent for PolicySet {
    const TYPE: &'static str = "approval/policy";
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct LoggedPolicy(Option<ApprovalPolicy>);

impl Projection for LoggedPolicy {
    const CACHE: Option<Cache<Self>> = Some(Cache::new("approvalPolicy", 1));

    fn apply(&mut self, event: &SessionEvent) {
        self.0 = event.get::<PolicySet>().map(|set| set.policy).or(self.0);
    }
}
