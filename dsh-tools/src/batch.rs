//! What the calls of a batch have in common.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use dsh_core::Context;
use dsh_session::Session;
use tokio_util::sync::CancellationToken;

use crate::Call;

#[derive(Clone)]
pub(crate) struct Shared {
    pub(crate) cx: Context,
    pub(crate) session: Option<Session>,
    pub(crate) is_logged: bool,
    pub(crate) turn_and_step: Option<(u32, u32)>,
    pub(crate) cancel: CancellationToken,
    pub(crate) pool: usize,
    pub(crate) grace: Duration,
    pub(crate) parent: Option<Call>,
    /// Set once a review has used up its grace, so that the calls behind it do not each wait too.
    pub(crate) review_is_stuck: Arc<AtomicBool>,
    /// Whether a call was parked, after which no other is admitted.
    pub(crate) suspended: Arc<AtomicBool>,
}

impl Shared {
    /// The grace of [`Execute`](crate::Execute) listeners: the body's, and then their own.
    pub(crate) fn execute_grace(&self) -> Duration {
        self.grace.saturating_mul(2)
    }

    /// Where calls and results are logged. Nested ones are not: the model did not ask for them.
    pub(crate) fn log(&self) -> Option<&Session> {
        self.session.as_ref().filter(|_| self.is_logged && self.parent.is_none())
    }
}
