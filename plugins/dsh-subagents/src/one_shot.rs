//! Children that give one result.

use std::fmt;

use dsh_agent_loop::Agent;
use dsh_core::Error;
use dsh_session::CancelCause;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use crate::child::{Descriptor, Mode};
use crate::events::Announced;
use crate::family::{Busy, Held, stop_tree};
use crate::ledger::Activity;
use crate::provider::Provider;
use crate::tools::StructuredOutput;
use crate::{Delegation, Delivery, StopReason, SubagentResult, Subagents, tree_idle};

/// A one-shot child that has started. Await it for the result, by when the child and its own
/// children are gone. Dropping it stops them.
#[must_use = "dropping a run stops its child"]
pub struct Run {
    id: String,
    result: BoxFuture<'static, SubagentResult>,
}

impl Run {
    /// The child's id.
    pub fn id(&self) -> &str {
        &self.id
    }
}

impl IntoFuture for Run {
    type Output = SubagentResult;
    type IntoFuture = BoxFuture<'static, SubagentResult>;

    fn into_future(self) -> Self::IntoFuture {
        self.result
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("id", &self.id).finish_non_exhaustive()
    }
}

impl Subagents {
    /// [Starts](Self::start) a one-shot child and waits for its result.
    pub async fn run(&self, parent: &Agent, asked: Delegation) -> Result<SubagentResult, Error> {
        Ok(self.start(parent, asked).await?.await)
    }

    /// Starts a one-shot child. An error means that none was left behind; whatever goes wrong later
    /// is in the result.
    pub async fn start(&self, parent: &Agent, asked: Delegation) -> Result<Run, Error> {
        let busy = Busy::new(parent);
        let provider = self.admit(parent, &asked).await?;
        if asked.cancel.is_cancelled() {
            return Err(Error::new(dsh_llm::code::ABORTED, "the delegation was cancelled"));
        }
        let (id, name, label) = (asked.id.clone(), asked.provider.clone(), asked.label.clone());
        let schema = asked.schema.clone();
        let work = match provider {
            Provider::InProcess => self.start_here(parent, asked).await?,
            Provider::External(provider) => provider.start(parent, asked).await?,
        };
        let announced = Announced::start(parent, &id, &name, label);
        let result = async move {
            let mut result = work.await;
            let answer = result.structured.take().filter(|_| result.is_completed());
            result.structured = answer
                .filter(|it| schema.as_ref().is_some_and(|schema| schema.validate(it).is_ok()));
            if schema.is_some() && result.is_completed() && result.structured.is_none() {
                result = SubagentResult::new(StopReason::Error, result.output)
                    .with_diagnostic("it gave no answer that fits the schema");
            }
            announced.end(&result);
            drop(busy);
            result
        };
        Ok(Run { id, result: result.boxed() })
    }

    async fn start_here(
        &self,
        parent: &Agent,
        asked: Delegation,
    ) -> Result<BoxFuture<'static, SubagentResult>, Error> {
        dsh_session::Session::check_input(&asked.prompt)?;
        let descriptor = Descriptor::new(parent, &asked, Mode::OneShot);
        let child = descriptor.create(parent, &asked.id);
        let mut child = descriptor.equip(child, parent, self.config.approval).await?;
        let answer = asked.schema.map(StructuredOutput::new);
        if let Some(answer) = &answer {
            child = answer.offer(child);
        }
        let child = Held::new(child.await?);
        Delivery::FollowUp.hand(&child.agent, asked.prompt)?;
        let result = async move {
            let result = finish(&child.agent, asked.cancel).await;
            drop(child);
            let result = result.unwrap_or_else(|it| SubagentResult::failed(it, "".into()));
            SubagentResult { structured: answer.and_then(|answer| answer.given()), ..result }
        };
        Ok(result.boxed())
    }
}

async fn finish(child: &Agent, cancel: CancellationToken) -> Result<SubagentResult, Error> {
    let was_cancelled = cancel.run_until_cancelled(tree_idle(child)).await.is_none();
    if was_cancelled {
        stop_tree(child, CancelCause::Parent).await;
    }
    let session = child.session();
    let mut result = session.project::<Activity>().await?.result(session, 0).await?;
    // Its last turn may have completed only to wait for children of its own.
    if was_cancelled || child.inbox().iter().any(crate::messages::is_notice) {
        result.stop_reason = StopReason::Aborted;
    }
    child.dispose().await?;
    Ok(result)
}
