//! Answers to calls that an approver parked, in this process or another.

use dsh_core::Error;
use dsh_session::Session;
use dsh_tools::{Approval, PendingApproval};
use tokio::sync::Mutex;

use crate::asks::{AskedApproval, Decision, late};
use crate::facts::Digest;
use crate::{WebHost, code};

/// Who the log says answered, since the host knows no users.
const ANSWERER: &str = "web";

/// One answer at a time, so that the loser is told that it came late.
#[derive(Default)]
struct Answering(Mutex<()>);

impl WebHost {
    /// Returns once the answer is stored. The turn that it starts goes on.
    pub(crate) async fn answer_parked(
        &self,
        session: &str,
        id: &str,
        decision: Decision,
    ) -> Result<(), Error> {
        // An answer to nothing loads no agent.
        AskedApproval::parked(&find(&self.read(session).await?, id).await?).check(&decision)?;
        let agent = self.agent(session).await?;
        let (session, answering) = (agent.session(), agent.local::<Answering>());
        let _one_at_a_time = answering.0.lock().await;
        let approval = match (decision, find(session, id).await?.is_expired()) {
            (Decision::Reject, true) => Approval::Cancelled,
            (Decision::Reject, false) => Approval::Rejected,
            (_, true) => return Err(Error::new(code::CONFLICT, "that call has expired")),
            (_, false) => Approval::AllowedOnce,
        };
        agent.stream_answer(id, approval, ANSWERER).await.map(drop)
    }
}

async fn find(session: &Session, id: &str) -> Result<PendingApproval, Error> {
    let Digest { parked, .. } = session.project().await?;
    let found = parked.waiting(session.header()).find(|call| call.id == id).cloned();
    found.ok_or_else(late)
}
