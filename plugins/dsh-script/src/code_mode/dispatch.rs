//! Takes a program's calls through the pipeline, a batch at a time, and logs them.

use dsh_core::Error;
use dsh_llm::{Block, Message, Role, Source};
use dsh_session::LogEvent;
use dsh_tools::{Call, CallContext, Outcome};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::{HostCall, HostError};

const SOURCE: &str = "tools-code-mode";
/// No model reads a logged text, and a program can make calls by the thousand.
const MAX_LOGGED_TEXT_BYTES: usize = 64 << 10;

type Answer = Result<Value, HostError>;
type Submitted = (HostCall, oneshot::Sender<Answer>);

/// A program of Code Mode called a tool.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct DispatchStart {
    root_call_id: String,
    parent_call_id: String,
    sub_call_id: String,
    name: String,
    arguments: Value,
}

impl LogEvent for DispatchStart {
    const TYPE: &'static str = "tool/code-dispatch-start";
}

/// A call that a program of Code Mode made has its result.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Dispatch {
    #[serde(flatten)]
    call: DispatchStart,
    is_error: bool,
    content: Vec<Block>,
}

impl LogEvent for Dispatch {
    const TYPE: &'static str = "tool/code-dispatch";
}

/// The program's host, and the work behind it. That ends once the host is dropped and every call
/// has its outcome, with the number of outcomes that came too late.
pub(super) fn start(
    cx: &CallContext,
) -> (impl FnMut(HostCall) -> BoxFuture<'static, Answer>, impl Future<Output = Result<usize, Error>>)
{
    let (queue, queued) = mpsc::unbounded_channel();
    let submit = move |call| {
        let (reply, answer) = oneshot::channel();
        queue.send((call, reply)).ok();
        let broken = |_| Err(HostError::fatal(crate::code::CODE_RUN_FAILED, "calls have stopped"));
        answer.map(move |answer| answer.unwrap_or_else(broken)).boxed()
    };
    (submit, dispatch(cx, queued))
}

/// Batches never overlap, so the scheduler's promise holds for the whole program.
async fn dispatch(
    cx: &CallContext,
    mut queued: mpsc::UnboundedReceiver<Submitted>,
) -> Result<usize, Error> {
    let (mut batch, mut count, mut too_late) = (Vec::new(), 0, 0);
    while queued.recv_many(&mut batch, usize::MAX).await > 0 {
        let mut started = Vec::new();
        for (call, reply) in batch.drain(..) {
            count += 1;
            let start = start_event(cx, count, call);
            log(cx, &start)?;
            started.push((start, reply));
        }
        let calls = started.iter().map(|(call, _)| (call.name.clone(), call.arguments.clone()));
        let outcomes = cx.call_tools(calls.collect::<Vec<_>>()).await?;
        for ((call, reply), outcome) in started.into_iter().zip(outcomes) {
            let content = outcome.content().iter().map(shortened).collect();
            log(cx, &Dispatch { call, is_error: outcome.result().is_err(), content })?;
            if outcome.result().is_ok() && outcome.content().iter().any(|it| it.as_text().is_none())
            {
                let content = outcome.content().to_vec();
                cx.add_context(Message::new(Role::User, content, Source::plugin(SOURCE)));
            }
            too_late += usize::from(reply.send(answer(&outcome)).is_err());
        }
    }
    Ok(too_late)
}

fn start_event(parent: &Call, number: usize, call: HostCall) -> DispatchStart {
    let root = std::iter::successors(Some(parent), |call| call.parent()).last().unwrap_or(parent);
    DispatchStart {
        root_call_id: root.id().into(),
        parent_call_id: parent.id().into(),
        sub_call_id: format!("{}:code:{number}", parent.id()),
        name: call.name,
        arguments: call.args.into_iter().next().unwrap_or_default(),
    }
}

/// A failure is told as a model would read it, since a policy may have reworded that.
fn answer(outcome: &Outcome) -> Answer {
    outcome.result().cloned().map_err(|_| {
        let text = outcome.text();
        HostError::new(text.strip_prefix("Error: ").unwrap_or(&text))
    })
}

fn shortened(block: &Block) -> Block {
    match block.as_text() {
        Some(text) if text.len() > MAX_LOGGED_TEXT_BYTES => {
            let (kept, rest) = text.split_at(text.floor_char_boundary(MAX_LOGGED_TEXT_BYTES));
            Block::text(format!("{kept}\n[... {} bytes left out ...]", rest.len()))
        }
        _ => block.clone(),
    }
}

fn log(cx: &CallContext, event: &impl LogEvent) -> Result<(), Error> {
    cx.session().map_or(Ok(()), |session| session.append(event).map(drop))
}
