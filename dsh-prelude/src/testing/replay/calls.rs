//! Stands in for the approver, and for tool bodies that are not to run.

use std::collections::{BTreeMap, HashSet};
use std::future::ready;
use std::sync::Arc;

use dsh_core::{Environment, Error, Next};
use dsh_llm::{ToolCall, ToolSpec};
use dsh_session::Cursor;
use dsh_session::code::TOOL_NOT_STARTED;
use dsh_tools::code::ABORTED_BEFORE_DISPATCH;
use dsh_tools::{Access, Approval, ApprovalRequest, Batch, Call, CallContext, Decision, Execute};
use dsh_tools::{
    ApprovalAsked, Outcome, PostExecute, PreExecute, Tool, ToolError, ToolFinished, Tools, tool,
};
use futures_util::TryStreamExt;
use serde_json::Value;

use super::compare::mismatch;
use super::player::Player;
use super::recording;
use crate::Harness;

impl Player {
    pub(super) async fn listen_to_calls(self: &Arc<Self>) -> Result<(), Error> {
        let (cx, blank) = (self.agent.context(), blank_success().await?);
        let player = self.clone();
        cx.listen().prepend().wrap(move |asked, next| player.clone().approve(asked, next))?;
        let (player, success) = (self.clone(), blank.clone());
        cx.wrap(move |call, next| player.clone().execute(call, next, success.clone()))?;
        let player = self.clone();
        cx.on(move |finished: &ToolFinished| {
            let last = player.step().and_then(|step| step.calls.last());
            match last.zip(player.recorded(finished)) {
                Some((last, this)) if last.call.id == this.call.id => player.feed_next_step(),
                _ => Ok(()),
            }
        })?;
        if !self.options.recorded_tools {
            return Ok(());
        }
        // A recorded result has passed the policies already.
        let player = self.clone();
        cx.listen().prepend().wrap(move |call: PreExecute, _| {
            let asks = player.recorded(&call).is_some_and(|call| call.approval.is_some());
            ready(Ok(if asks { Decision::Ask(None) } else { Decision::Allow }))
        })?;
        let player = self.clone();
        cx.listen()
            .prepend()
            .wrap(move |call: PostExecute, _| ready(player.outcome(&call, &blank)))?;
        self.offer_missing_tools()
    }

    /// A gate that is gone changes no request, as long as the recorded answer was yes.
    pub(super) async fn check_approvals(&self) -> Result<(), Error> {
        if self.options.recorded_tools {
            return Ok(());
        }
        let events = self.agent.session().scan(0);
        let asked = events.try_filter_map(|event| ready(Ok(event.get::<ApprovalAsked>())));
        let asked: HashSet<_> = asked.map_ok(|asked| asked.call_id).try_collect().await?;
        let mut calls = self.recording.steps().flat_map(|step| &step.calls);
        match calls.find(|it| it.approval.is_some() && !asked.contains(&it.call.id)) {
            Some(recording::Call { call: ToolCall { id, name, .. }, .. }) => {
                Err(mismatch(format!(
                    "the call {id} of `{name}` needed approval in the recording, and now it does not"
                )))
            }
            None => Ok(()),
        }
    }

    fn offer_missing_tools(&self) -> Result<(), Error> {
        let (cx, steps) = (self.agent.context(), || self.recording.steps());
        let (tools, calls) = (cx.require::<Tools>()?, steps().flat_map(|step| &step.calls));
        let overlapping: Arc<HashSet<_>> =
            Arc::new(calls.filter(|call| call.overlaps).map(|call| call.call.id.clone()).collect());
        let headers = steps().flat_map(|step| &step.attempts).filter_map(|a| a.header.as_ref());
        let specs: BTreeMap<_, _> =
            headers.flat_map(|header| header.tools.iter()).map(|spec| (&spec.name, spec)).collect();
        let live = tools.view(cx);
        for spec in specs.into_values().filter(|spec| !live.is_registered(&spec.name)) {
            tools.register(cx, StandIn { spec: spec.clone(), overlapping: overlapping.clone() })?;
        }
        Ok(())
    }

    /// A call that follows a late grant has a new id in each run.
    fn recorded(&self, live: &Call) -> Option<&recording::Call> {
        let mut calls = self.step().filter(|_| live.parent().is_none())?.calls.iter();
        let same_id = calls.clone().find(|recorded| recorded.call.id == live.id());
        same_id.or_else(|| calls.find(|recorded| recorded.call.name == live.name()))
    }

    async fn approve(
        self: Arc<Self>,
        asked: ApprovalRequest,
        next: Next<ApprovalRequest>,
    ) -> Result<Approval, Error> {
        let recorded = self.recorded(&asked);
        let Some((id, answer)) = recorded.and_then(|call| call.approval.clone()) else {
            return next.run(asked).await;
        };
        self.progress.lock().approvals.insert(id, asked.id.clone());
        if answer == Approval::Cancelled && recorded.is_some_and(|call| call.is_cut_off) {
            self.cut_off().await?;
        }
        Ok(answer)
    }

    async fn execute(
        self: Arc<Self>,
        call: Execute,
        next: Next<Execute>,
        blank: Outcome,
    ) -> Result<Outcome, Error> {
        // No run could stop a body at the very same point, so it does not begin.
        if self.recorded(&call).is_some_and(|call| call.is_cut_off) {
            self.cut_off().await?;
        } else if !self.options.recorded_tools {
            return next.run(call).await;
        }
        self.outcome(&call, &blank)
    }

    /// Stops the turn, once the calls that had their own results have them again.
    async fn cut_off(&self) -> Result<(), Error> {
        let session = self.agent.session();
        let calls = self.step().into_iter().flat_map(|step| &step.calls);
        let whole = calls.take_while(|call| !call.is_cut_off).count();
        let answered =
            || session.history().iter().rev().take_while(|m| m.tool_result().is_some()).count();
        let mut events = session.subscribe(Cursor::at(session.next_seq()));
        while answered() < whole && events.try_next().await?.is_some() {}
        self.stop();
        Ok(())
    }

    fn outcome(&self, live: &Call, blank: &Outcome) -> Result<Outcome, Error> {
        let found = self.recorded(live).and_then(|call| Some((call.result.as_ref()?, &call.code)));
        let (result, code) =
            found.ok_or_else(|| mismatch("the recording has no result for this call".into()))?;
        let code = match code.as_deref() {
            // That code says that there is no `tool/call`, and this run has logged one.
            Some(TOOL_NOT_STARTED) => ABORTED_BEFORE_DISPATCH,
            other => other.unwrap_or(dsh_core::code::UNKNOWN),
        };
        let outcome = match result.is_error() {
            true => Outcome::failure(Error::new(code.to_owned(), result.text())),
            false => blank.clone(),
        };
        Ok(outcome.with_content(self.comparer.normaliser.relocate(&result.content)?))
    }
}

/// Only a tool can make a success, and the log does not hold the value that a live one would need.
async fn blank_success() -> Result<Outcome, Error> {
    let blank = tool("blank", "Do nothing", |(): ()| async { Ok(()) });
    let harness = Harness::builder().environment(Environment::empty()).tool(blank).build().await?;
    let (cx, batch) = (harness.context(), Batch::new([ToolCall::new("blank", "blank", "{}")]));
    let outcome = cx.require::<Tools>()?.run(cx, batch).await?.pop();
    harness.shutdown().await?;
    outcome.ok_or_else(|| Error::other("a call gave no outcome"))
}

/// Offers a recorded tool that the builder lacks. Its results come from a listener.
struct StandIn {
    spec: ToolSpec,
    overlapping: Arc<HashSet<String>>,
}

impl Tool for StandIn {
    type Args = Value;
    type Output = ();

    fn name(&self) -> &str {
        &self.spec.name
    }

    fn description(&self) -> &str {
        &self.spec.description
    }

    fn parameters(&self) -> Value {
        Value::clone(&self.spec.parameters)
    }

    async fn access(&self, _: &Value, call: &Call) -> Result<Access, ToolError> {
        Ok(if self.overlapping.contains(call.id()) { Access::none() } else { Access::exclusive() })
    }

    async fn call(&self, _: Value, _: CallContext) -> Result<(), ToolError> {
        Err("this tool exists only in the recording".into())
    }
}
