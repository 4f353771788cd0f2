//! What the providers have in common: one process for one task.

use std::sync::Arc;

use async_trait::async_trait;
use dsh_agent_loop::Agent;
use dsh_core::{Context, Error};
use dsh_peer::Peer;
use dsh_subagents::{Delegation, StopReason, SubagentProvider, SubagentResult, Subagents};
use dsh_workspace::Subprocess;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::config::Program;
use crate::launch::Launch;
use crate::protocol::Protocol;
use crate::run::run;
use crate::task::Task;

pub(crate) type Services = (Arc<Subagents>, Arc<dyn Subprocess>);

pub(crate) fn register(
    cx: &Context,
    program: Program,
    protocol: impl Protocol,
    (subagents, subprocess): Services,
) -> Result<(), Error> {
    let name = program.provider_name.clone();
    let provider = External { program: program.into(), protocol: Arc::new(protocol), subprocess };
    let registered = subagents.register_provider(cx, &name, provider).map(drop);
    registered.map_err(|error| match error.code() {
        dsh_core::code::DUPLICATE_NAME => Error::new(
            dsh_core::code::DUPLICATE_NAME,
            format!("there is already a provider `{name}`; give this entry another `providerName`"),
        ),
        _ => error,
    })
}

struct External {
    program: Arc<Program>,
    protocol: Arc<dyn Protocol>,
    subprocess: Arc<dyn Subprocess>,
}

#[async_trait]
impl SubagentProvider for External {
    async fn start(
        &self,
        parent: &Agent,
        asked: Delegation,
    ) -> Result<BoxFuture<'static, SubagentResult>, Error> {
        let (program, protocol) = (self.program.clone(), self.protocol.clone());
        let (mut launch, preparing) = (Launch::new(&program, parent).await?, protocol.clone());
        let task = Task::new(parent, &asked, &launch.request.options)?;
        let prepare = move || preparing.prepare(&mut launch).map(|()| launch);
        let Launch { request, scratch, .. } = dsh_core::blocking(prepare).await?;
        let (peer, pipes) = Peer::start(&*self.subprocess, request).await?;

        // A task of its own, so that a run which is dropped still ends in order.
        let cancel_on_drop = task.cancel.clone().drop_guard();
        let running = tokio::spawn(async move {
            let result = run(&program, &*protocol, peer, pipes, task.into()).await;
            let _left_behind = dsh_core::blocking(move || Ok(scratch.close()?)).await;
            result
        });
        let result = async move {
            let _cancel_on_drop = cancel_on_drop;
            let lost =
                |_| SubagentResult::new(StopReason::Error, "").with_diagnostic("it was lost");
            running.await.unwrap_or_else(lost)
        };
        Ok(result.boxed())
    }
}
