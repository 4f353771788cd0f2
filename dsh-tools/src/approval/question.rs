//! A question whose call still waits, and which can be answered by id while it does.

use std::sync::Arc;

use dsh_core::{Context, Effect, Error};
use dsh_session::Session;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::events::{Approval, ApprovalAsked, ApprovalDecided};
use super::parking::PendingApproval;
use crate::Call;

/// An answer, and who gave it.
pub(super) type Verdict = (Approval, Option<String>);

/// Kept in the caller's scope, so that it outlasts a restart of the service.
struct Waiting {
    pending: PendingApproval,
    /// Whoever takes it has answered.
    answer: Mutex<Option<oneshot::Sender<Verdict>>>,
}

/// A logged question. It gets its logged answer even if the call is dropped while it waits.
pub(super) struct Question<'a> {
    call: &'a Call,
    session: &'a Session,
    waiting: Arc<Waiting>,
    answered: oneshot::Receiver<Verdict>,
    offer: Option<Effect>,
    is_open: bool,
}

impl<'a> Question<'a> {
    /// An answerable one is listed before it is logged, so whoever reads the log finds it.
    pub(super) fn ask(
        call: &'a Call,
        session: &'a Session,
        pending: PendingApproval,
        is_answerable: bool,
    ) -> Result<Self, Error> {
        let PendingApproval { id, tool_name, call_id, reason, .. } = pending.clone();
        let (answer, answered) = oneshot::channel();
        let waiting = Arc::new(Waiting { pending, answer: Mutex::new(Some(answer)) });
        // It fails only in a scope that has ended, which cancels the call.
        let offer = is_answerable.then(|| call.context().register(&id, waiting.clone()).ok());
        let mut question =
            Self { call, session, waiting, answered, offer: offer.flatten(), is_open: false };
        session.append(&ApprovalAsked { id, tool_name, call_id, reason })?;
        question.is_open = true;
        Ok(question)
    }

    /// Logs the first answer: one by id, or `approver`'s.
    pub(super) async fn settle(
        mut self,
        approver: impl Future<Output = Verdict>,
        parked_ttl_ms: Option<u64>,
    ) -> Result<Approval, Error> {
        let first = tokio::select! {
            biased;
            Ok(by_id) = &mut self.answered => by_id,
            own = approver => own,
        };
        // Held until the log has it, so that a call which parks can be answered at every moment.
        let mut answer = self.waiting.answer.lock();
        answer.take();
        let (mut outcome, by) = self.answered.try_recv().unwrap_or(first);
        if outcome == Approval::Parked && self.call.parent().is_some() {
            // The body that made this call could not be taken up again.
            outcome = Approval::Unavailable;
        }
        let pending = &self.waiting.pending;
        match outcome {
            Approval::Parked => self.session.append(&pending.parked_for(parked_ttl_ms))?,
            _ => self.session.append(&ApprovalDecided { id: pending.id.clone(), outcome, by })?,
        };
        self.is_open = false;
        Ok(outcome)
    }
}

impl Drop for Question<'_> {
    fn drop(&mut self) {
        self.waiting.answer.lock().take();
        self.offer.take().map(|offer| offer.dispose());
        let (id, outcome) = (self.waiting.pending.id.clone(), Approval::Cancelled);
        if self.is_open
            && let Err(error) = self.session.append(&ApprovalDecided { id, outcome, by: None })
        {
            tracing::warn!(%error, "a withdrawn approval could not be logged");
        }
    }
}

/// The open questions of `session`, whose calls were made in the scope of `cx`.
pub(super) fn waiting(cx: &Context, session: &Session) -> Vec<PendingApproval> {
    let all = cx.registered::<Arc<Waiting>>();
    let open = all.all().filter(|(.., it)| it.answer.lock().is_some());
    open.map(|(.., it)| it.pending.clone()).filter(|it| it.session == session.id()).collect()
}

/// Whether such a question took the answer.
pub(super) fn answer(cx: &Context, session: &Session, id: &str, verdict: Verdict) -> bool {
    let all = cx.registered::<Arc<Waiting>>();
    let Some(waiting) = all.get(id).filter(|it| it.pending.session == session.id()) else {
        return false;
    };
    // Sent under the lock, so that the question cannot settle in between.
    let mut answer = waiting.answer.lock();
    answer.take().is_some_and(|answer| answer.send(verdict).is_ok())
}
