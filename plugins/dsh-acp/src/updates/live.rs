//! What a session's log does not hold: files' texts, progress, and the calls of subagents and tools.

use std::sync::Arc;

use agent_client_protocol::v1::schema as acp;
use dsh_core::{Context, Error, Next, blocking};
use dsh_tools::{Call, ToolFinished, ToolProgress};
use dsh_workspace::files::FileChanging;

use super::calls;
use super::diffs::Change;
use crate::link::{Link, Order, is_logged, shown_id};

/// None of these listeners waits for the client.
pub(crate) fn watch_calls(cx: &Context, link: &Arc<Link>) -> Result<(), Error> {
    let keeper = link.clone();
    cx.wrap(move |changing: FileChanging, next: Next<FileChanging>| {
        let link = keeper.clone();
        async move {
            let stored = next.run(changing.clone()).await?;
            let FileChanging { call, path, before, after, .. } = changing;
            let comparing = blocking(move || Ok(Change::new(path, before.as_deref(), &after)));
            if let Ok(change) = comparing.await {
                link.keep_change(shown_id(&call), change);
            }
            Ok(stored)
        }
    })?;
    let teller = link.clone();
    cx.on(move |progress: &ToolProgress| {
        let text = progress.update.get("message").unwrap_or(&progress.update).as_str();
        if let Some(text) = text.filter(|_| is_logged(progress)) {
            teller.offer(Order::Progress { call_id: progress.id().into(), text: text.into() });
        }
    })?;
    let link = link.clone();
    cx.on(move |finished: &ToolFinished| {
        if !is_logged(finished) {
            let (call, outcome) = (describe_live(finished), &finished.outcome);
            let change = link.take_change(&call.tool_call_id.0);
            let end = calls::ending(&call, &outcome.text(), outcome.result().is_err(), change);
            link.conclude(call, end);
        }
    })?;
    Ok(())
}

pub(crate) fn describe_live(call: &Call) -> acp::ToolCall {
    let cwd = call.cwd().unwrap_or_default();
    let mut described = calls::describe(shown_id(call), call.name(), call.arguments(), &cwd);
    if call.is_delegated() {
        described.title.insert_str(0, "Subagent: ");
    }
    described
}
