//! The three stages of one call: admission, execution and commit.

use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use dsh_core::Error;
use dsh_llm::{ToolCall, ToolResult};
use dsh_session::{ErrorInfo, Session};

use crate::amending;
use crate::batch::Shared;
use crate::registry::unknown_tool;
use crate::stop::within_grace;
use crate::tool::{Declared, invalid_output};
use crate::{
    Access, AnyTool, Approval, Approvals, Call, CallContext, Decision, Execute, Guard, Outcome,
};
use crate::{ApprovalPolicy, PostExecute, PreExecute, ToolFinished, ToolView, WidenAccess, code};

/// A call that is logged and has passed, or failed, its policies.
pub(crate) struct Admitted {
    pub(crate) call: Call,
    pub(crate) access: Access,
    /// Whether a listener touches more on its behalf, up to the commit.
    pub(crate) widened: bool,
    /// Set if the body is not to run.
    pub(crate) ended: Option<Ended>,
}

/// An outcome that is not yet final.
pub(crate) struct Ended {
    outcome: Outcome,
    review: Review,
}

/// Which of the last stages an outcome passes.
#[derive(PartialEq)]
enum Review {
    Full,
    /// A listener itself failed, so no other is asked.
    ToolOnly,
    /// The call was cancelled before it entered the pipeline.
    None,
}

impl Ended {
    fn refused(error: Error) -> Self {
        Self { outcome: Outcome::failure(error), review: Review::Full }
    }

    pub(crate) fn broken(error: Error) -> Self {
        Self { outcome: Outcome::failure(error), review: Review::ToolOnly }
    }

    pub(crate) fn cancelled(call: &Call) -> Self {
        Self::refused(aborted(call))
    }
}

/// Classifies, logs and judges a call. `None` means that it must wait until every earlier call is
/// committed, which `first_in_line` says. An error is the log's.
pub(crate) async fn admit(
    batch: Arc<Shared>,
    raw: ToolCall,
    first_in_line: bool,
) -> Result<Option<Admitted>, Error> {
    let cx = &batch.cx;
    let finding = cx.settled(|| ToolView::of(cx).get(&raw.name).cloned());
    let found = batch.cancel.run_until_cancelled(finding).await.unwrap_or(Ok(None));
    let mut call = Call::new(raw, found.clone().ok().flatten(), batch.clone());
    let declaring = async {
        let tool = found?.ok_or_else(|| unknown_tool(cx, call.name()))?;
        tool.0.tool.declare(&call).await
    };
    // Cancelled, it counts as exclusive, so its events follow those of the calls that did start.
    let declared =
        batch.cancel.run_until_cancelled(declaring).await.unwrap_or(Ok(Declared::default()));
    let mut access = declared.as_ref().map_or(Access::exclusive(), |own| own.access.clone());
    let mut widened = false;
    if batch.pool == 1 {
        access = Access::exclusive();
    } else if !access.is_exclusive() {
        let more = cx.waterfall(WidenAccess { call: call.clone() }, |_| ready(Ok(Access::none())));
        let more = batch.cancel.run_until_cancelled(more).await;
        let more = more.and_then(Result::ok).unwrap_or_default();
        widened = more != Access::none();
        access = access.and(more);
    }
    if access.is_exclusive() && !first_in_line {
        return Ok(None);
    }

    batch.log().map(|session| session.log_call(&call.0.raw)).transpose()?;
    call.0.state.lock().declared = declared.as_ref().ok().map(|own| own.access.clone());
    let ended = if batch.cancel.is_cancelled() {
        Some(Ended { review: Review::None, ..Ended::cancelled(&call) })
    } else if batch.suspended.load(Relaxed) {
        let message = "not started, because an earlier call waits for approval; repeat it if it is still needed";
        Some(Ended {
            review: Review::None,
            ..Ended::refused(Error::new(code::TOOL_SUSPENDED, message))
        })
    } else {
        let judging = amend_and_judge(&mut call, declared, access.is_exclusive());
        match within_grace(&batch.cancel, batch.grace, judging).await {
            Some(Ok(refusal)) => refusal.map(Ended::refused),
            Some(Err(error)) => Some(Ended::broken(error)),
            None => Some(Ended::broken(aborted(&call))),
        }
    };
    call.0.state.lock().admitted_at = call.session().map_or(0, Session::next_seq);
    Ok(Some(Admitted { call, access, widened, ended }))
}

async fn amend_and_judge(
    call: &mut Call,
    mut declared: Result<Declared, Error>,
    is_exclusive: bool,
) -> Result<Option<Error>, Error> {
    if is_exclusive
        && let Some(tool) = call.0.tool.clone()
        && let Some(amended) = amending::amended(call).await?
    {
        *call = amended;
        declared = tool.0.tool.declare(call).await;
        call.0.state.lock().declared = declared.as_ref().ok().map(|own| own.access.clone());
    }
    judge(call, declared).await
}

/// Why the call may not run, if it may not. An error is a listener's.
async fn judge(call: &Call, declared: Result<Declared, Error>) -> Result<Option<Error>, Error> {
    let cx = call.context();
    let asks = declared.as_ref().is_ok_and(|own| own.needs_approval);
    let default = move |_| ready(Ok(if asks { Decision::Ask(None) } else { Decision::Allow }));
    match cx.waterfall(PreExecute { call: call.clone() }, default).await? {
        Decision::Allow => {}
        Decision::Deny(reason) => return Ok(Some(denied(reason))),
        // Nobody is asked about a call that could not run anyway.
        Decision::Ask(_) if declared.is_err() => return Ok(declared.err()),
        Decision::Ask(reason) => {
            if let Some(refusal) = Box::pin(ask(call, reason)).await? {
                return Ok(Some(refusal));
            }
        }
    }
    let guard = Guard { call: call.clone() };
    Ok(cx.settled(|| cx.bail(&guard)).await??.map(denied))
}

async fn ask(call: &Call, reason: Option<String>) -> Result<Option<Error>, Error> {
    let cx = call.context();
    let (answer, asks) = match cx.settled(|| cx.get::<Approvals>()).await?.zip(call.session()) {
        Some((approvals, session)) => {
            let policy = approvals.policy(session).await?;
            (approvals.request(call, policy, reason).await?, policy == ApprovalPolicy::Ask)
        }
        None => (Approval::Unavailable, false),
    };
    let name = call.name();
    Ok(match answer {
        Approval::AllowedOnce => {
            call.0.state.lock().approved = true;
            None
        }
        Approval::Cancelled if call.0.batch.cancel.is_cancelled() => Some(aborted(call)),
        Approval::Rejected if !asks => Some(denied(format!(
            "`{name}` needs approval, which this session rejects without asking"
        ))),
        Approval::Rejected => Some(denied(format!("the user rejected this call of `{name}`"))),
        Approval::Cancelled => Some(denied(format!("approval of `{name}` was cancelled"))),
        Approval::Parked => {
            call.0.batch.suspended.store(true, Relaxed);
            call.0.state.lock().parked = true;
            let message = "this call waits for approval and has not run. Do not repeat it: you will be told the answer";
            Some(Error::new(code::TOOL_PARKED, message))
        }
        Approval::Unavailable => {
            Some(denied(format!("`{name}` needs approval, and nobody can give it")))
        }
    })
}

pub(crate) async fn execute(call: Call) -> Ended {
    let event = Execute { call: call.clone(), cancel: call.0.batch.cancel.clone() };
    let body = |event| async { Ok(run_body(event).await.unwrap_or_else(Outcome::failure)) };
    let (batch, running) = (&call.0.batch, call.context().waterfall(event, body));
    let ended = within_grace(&batch.cancel, batch.execute_grace(), running).await;
    match ended.unwrap_or_else(|| Err(aborted(&call))) {
        Ok(outcome) => Ended { outcome, review: Review::Full },
        Err(error) => Ended::broken(error),
    }
}

async fn run_body(Execute { call, cancel }: Execute) -> Result<Outcome, Error> {
    // Looked up again: the tool may have been removed or replaced while the call waited.
    let cx = call.context();
    let tool = cx.settled(|| ToolView::of(cx).get(call.name()).cloned()).await?;
    let tool = tool.ok_or_else(|| unknown_tool(cx, call.name()))?;
    if !is_judged(&call, &tool).await? {
        return Err(denied(format!(
            "`{}` changed while this call waited; call it again",
            call.name()
        )));
    }
    if cancel.is_cancelled() {
        return Err(aborted(&call));
    }
    let body = tool.0.tool.start(CallContext { call: call.clone(), cancel: cancel.clone() })?;
    call.0.state.lock().started = true;
    let grace = if tool.0.heeds_cancel { call.0.batch.grace } else { Duration::ZERO };
    within_grace(&cancel, grace, body).await.ok_or_else(|| aborted(&call))
}

/// Whether what policies and the scheduler were told at admission is true of `tool`.
async fn is_judged(call: &Call, tool: &AnyTool) -> Result<bool, Error> {
    let declared = call.0.state.lock().declared.clone();
    let is_same = call.0.tool.as_ref().is_some_and(|admitted| Arc::ptr_eq(&admitted.0, &tool.0));
    if is_same && declared.is_some() {
        return Ok(true);
    }
    let now = tool.0.tool.declare(call).await?;
    Ok(!now.needs_approval
        && declared.is_none_or(|held| held.is_exclusive() || held == now.access)
        && (tool.0.side_effect_free || !call.is_side_effect_free())
        && tool.0.timeout == call.timeout())
}

/// Makes the outcome final, logs it and announces it. An error is the log's.
pub(crate) async fn commit(
    call: Call,
    Ended { mut outcome, review }: Ended,
) -> Result<Outcome, Error> {
    let (cx, batch) = (call.context(), &call.0.batch);
    set_context_aside(&call, &mut outcome);
    if review == Review::Full {
        outcome = reviewed(&call, outcome).await;
        set_context_aside(&call, &mut outcome);
    }
    let mut own = std::mem::take(&mut call.0.state.lock().context);
    if let Some(refusal) = own.iter().find_map(|message| Session::check_input(message).err()) {
        own.retain(|message| Session::check_input(message).is_ok());
        outcome = invalid_output(refusal);
    }
    outcome.context = own;
    if outcome.result.is_ok() && batch.cancel.is_cancelled() {
        outcome = outcome.fail(aborted(&call));
    }
    if let Some(tool) = call.0.tool.as_ref().filter(|_| review != Review::None) {
        outcome = tool.0.tool.last_word(outcome);
    }
    if let Some(session) = batch.log()
        && let Err(refusal) = log_result(session, &call, &outcome)
    {
        outcome = Outcome { context: outcome.context, ..invalid_output(refusal) };
        log_result(session, &call, &outcome)?;
    }
    outcome.concludes_turn = call.0.state.lock().concludes_turn && outcome.result.is_ok();
    outcome.parked = call.0.state.lock().parked;
    let finished = ToolFinished { call: call.clone(), outcome };
    if review != Review::None {
        let _contained = cx.emit(&finished);
    }
    Ok(finished.outcome)
}

/// Moves a stage's context to the call, where it outlives the outcome. A block drops the earlier.
fn set_context_aside(call: &Call, outcome: &mut Outcome) {
    let context = &mut call.0.state.lock().context;
    if std::mem::take(&mut outcome.withholds) {
        context.clear();
    }
    context.append(&mut outcome.context);
}

/// An outcome whose review fails or is abandoned is not shown: it may have been due for redaction.
async fn reviewed(call: &Call, outcome: Outcome) -> Outcome {
    let (batch, failure) = (&call.0.batch, outcome.result.as_ref().err().cloned());
    let event = PostExecute { call: call.clone(), outcome };
    let reviewing = call.context().waterfall(event, |event| ready(Ok(event.outcome)));
    let grace = if batch.review_is_stuck.load(Relaxed) { Duration::ZERO } else { batch.grace };
    let Some(answer) = within_grace(&batch.cancel, grace, reviewing).await else {
        batch.review_is_stuck.store(true, Relaxed);
        return Outcome::failure(aborted(call));
    };
    let outcome = answer.unwrap_or_else(Outcome::failure);
    match failure {
        Some(failure) if outcome.result.is_ok() => outcome.fail(failure),
        _ => outcome,
    }
}

fn log_result(session: &Session, call: &Call, outcome: &Outcome) -> Result<u64, Error> {
    let error = outcome.result.as_ref().err();
    let result = ToolResult::new(call.id(), outcome.content.clone(), error.is_some());
    let coded = error.filter(|error| error.code() != dsh_core::code::UNKNOWN);
    session.log_result(
        result,
        coded.map(|e| ErrorInfo::new("ToolError", e.code())),
        outcome.meta.clone(),
    )
}

fn denied(reason: String) -> Error {
    Error::new(code::TOOL_DENIED, reason)
}

fn aborted(call: &Call) -> Error {
    match call.0.state.lock().started {
        true => Error::new(
            code::ABORTED,
            "the call was cancelled while it ran; it may have taken effect",
        ),
        false => {
            Error::new(code::ABORTED_BEFORE_DISPATCH, "the call was cancelled before it began")
        }
    }
}
