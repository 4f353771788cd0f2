//! Passes events to a script's listeners.
//!
//! Each wraps all other listeners and runs them first. So a script sees only what they have let
//! through, and can tighten their answer but never skip or loosen it.

use std::sync::Arc;

use dsh_agent_loop::{PreStep, StepDecision, TurnEnded};
use dsh_core::{Context, Error, Next};
use dsh_llm::{Block, Message};
use dsh_session::EndReason;
use dsh_tools::{Call, Decision, Outcome, PostExecute, PreExecute, ToolFinished};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::declared::{Hook, parse};
use crate::names;
use crate::problem::Problem;
use crate::version::{Current, Version, event_in};

pub(crate) fn register(cx: &Context, current: &Current) -> Result<(), Error> {
    let [before, after, finished, step, ended] = std::array::from_fn(|_| current.clone());
    cx.listen().prepend().wrap(move |call, next| pre_execute(before.clone(), call, next))?;
    cx.listen().prepend().wrap(move |call, next| post_execute(after.clone(), call, next))?;
    cx.on(move |call: &ToolFinished| _ = finished.get().judged.take(call))?;
    cx.listen().prepend().wrap(move |event, next| pre_step(step.clone(), event, next))?;
    cx.on_async(move |event| turn_ended(ended.get(), event)).map(drop)
}

/// What a listener may return.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "nothing, or an object such as { deny: \"why\" }")]
struct Answer {
    deny: Option<String>,
    ask: Option<String>,
    text: Option<String>,
    context: Option<String>,
}

/// The keys that a listener's answer may have. An agent's plugin can only deny or add, and cannot
/// end the turns in which it might be removed.
fn permitted(hook: Hook, is_hosts: bool) -> &'static [&'static str] {
    match (hook, is_hosts) {
        (Hook::PreExecute, true) => &["deny", "ask"],
        (Hook::PreExecute, false) => &["deny"],
        (Hook::PostExecute, true) => &["deny", "text", "context"],
        (Hook::PostExecute, false) | (Hook::PreStep, true) => &["deny", "context"],
        (Hook::PreStep, false) => &["context"],
        (Hook::TurnEnded, _) => &[],
    }
}

fn listeners(version: &Version, hook: Hook) -> Vec<usize> {
    let all = version.declared.listeners.iter().enumerate();
    all.filter(|(_, own)| **own == hook).map(|(index, _)| index).collect()
}

/// An agent's plugin has no say in the calls that mount and remove it.
fn call_listeners(version: &Version, hook: Hook, call: &Call) -> Vec<usize> {
    let is_exempt = names::TOOLS.contains(&call.name());
    if is_exempt && !version.origin.is_hosts() { Vec::new() } else { listeners(version, hook) }
}

async fn ask(version: &Version, hook: Hook, index: usize, event: Value) -> Result<Answer, Error> {
    let answer = version.run_listener(index, event).await?;
    let permitted = permitted(hook, version.origin.is_hosts());
    let mut keys = answer.as_object().into_iter().flat_map(|fields| fields.keys());
    let read = match keys.find(|key| !permitted.contains(&key.as_str())) {
        Some(key) => Err(format!("it cannot return `{key}`, but only {}", json!(permitted))),
        None if answer.is_array() => Err("it cannot return a list".into()),
        None => parse::<Option<Answer>>(answer).map_err(|error| error.to_string()),
    };
    read.map(Option::unwrap_or_default).map_err(|problem| {
        let message = format!("the listener of {}: {problem}", json!(hook));
        version.failure(Problem { line: None, message })
    })
}

async fn pre_execute(
    current: Current,
    call: PreExecute,
    next: Next<PreExecute>,
) -> Result<Decision, Error> {
    let decision = next.run(call.clone()).await?;
    let version = current.get();
    let decision = judge(&version, &call, decision).await?;
    if version.declared.tool(call.name()).is_some() {
        version.judged.note(&call);
    }
    Ok(decision)
}

/// Tightens `decision` as the script's listeners say.
pub(crate) async fn judge(
    version: &Version,
    call: &Call,
    mut decision: Decision,
) -> Result<Decision, Error> {
    for index in call_listeners(version, Hook::PreExecute, call) {
        let event = json!({ "name": call.name(), "arguments": call.arguments() });
        let answer = ask(version, Hook::PreExecute, index, event_in(call.session(), event)).await?;
        decision = match (decision, answer) {
            (denied @ Decision::Deny(_), _) => denied,
            (_, Answer { deny: Some(reason), .. }) => Decision::Deny(reason),
            (Decision::Allow | Decision::Ask(None), Answer { ask: why @ Some(_), .. }) => {
                Decision::Ask(why)
            }
            (unchanged, _) => unchanged,
        };
    }
    Ok(decision)
}

async fn post_execute(
    current: Current,
    call: PostExecute,
    next: Next<PostExecute>,
) -> Result<Outcome, Error> {
    let mut outcome = next.run(call.clone()).await?;
    let version = current.get();
    for index in call_listeners(&version, Hook::PostExecute, &call) {
        let (name, arguments, text) = (call.name(), call.arguments(), outcome.text());
        let error = outcome.result().err().map(Error::code);
        let event = json!({ "name": name, "arguments": arguments, "text": text, "error": error });
        let event = event_in(call.session(), event);
        let answer = ask(&version, Hook::PostExecute, index, event).await?;
        if let Some(reason) = answer.deny {
            outcome = keeping_context(&outcome, Outcome::blocked(reason));
        } else if let Some(new) = answer.text.filter(|new| *new != text) {
            outcome = with_text(&call, outcome, new);
        }
        if let Some(context) = answer.context {
            outcome = outcome.with_context(version.message(context));
        }
    }
    Ok(outcome)
}

/// A tool that made this call reads its value and not its text, so that is replaced too.
fn with_text(call: &Call, old: Outcome, text: String) -> Outcome {
    let new = match old.result() {
        _ if call.parent().is_none() => return old.with_content(vec![Block::text(text)]),
        Ok(_) => Some(call.success(&text)).filter(|new| new.result().is_ok()),
        Err(error) => Some(Outcome::failure(Error::new(error.code().to_owned(), &text))),
    };
    let new = new.unwrap_or_else(|| Outcome::blocked(&text)).with_content(vec![Block::text(text)]);
    keeping_context(&old, new)
}

/// What other listeners have added is not the script's to drop.
fn keeping_context(old: &Outcome, new: Outcome) -> Outcome {
    old.context().iter().cloned().fold(new, Outcome::with_context)
}

async fn pre_step(
    current: Current,
    event: PreStep,
    next: Next<PreStep>,
) -> Result<StepDecision, Error> {
    let (agent, turn, step) = (event.agent.clone(), event.turn, event.step);
    let mut decision = next.run(event).await?;
    let (StepDecision::Enter(messages) | StepDecision::Answer { messages, .. }) = &mut decision
    else {
        return Ok(decision);
    };
    let version = current.get();
    for index in listeners(&version, Hook::PreStep) {
        let prompts: Vec<_> =
            messages.iter().filter(|it| it.is_human()).map(Message::text).collect();
        let event = json!({ "turn": turn, "step": step, "prompts": prompts });
        let event = event_in(Some(agent.session()), event);
        let answer = match ask(&version, Hook::PreStep, index, event).await {
            Err(error) if !version.origin.is_hosts() => Answer {
                context: Some(format!("Your plugin failed: {error}")),
                ..Answer::default()
            },
            answer => answer?,
        };
        if let Some(reason) = answer.deny {
            return Ok(StepDecision::Reject(EndReason::other("denied", reason)));
        }
        messages.extend(answer.context.map(|text| version.message(text)));
    }
    Ok(decision)
}

/// These listeners only observe, so their failure does not cost the host its reply.
async fn turn_ended(version: Arc<Version>, ended: Arc<TurnEnded>) {
    for index in listeners(&version, Hook::TurnEnded) {
        let event = json!({ "turn": ended.turn, "reason": ended.reason.kind() });
        let event = event_in(Some(ended.agent.session()), event);
        if let Err(error) = version.run_listener(index, event).await {
            tracing::warn!(%error, "a script's listener failed");
        }
    }
}
