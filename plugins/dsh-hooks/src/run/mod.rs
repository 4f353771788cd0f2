//! Runs the hooks that an occasion concerns, and adds up what they say.

mod answer;
mod command;
mod log;
mod process;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use dsh_agent_loop::Agent;
use dsh_core::Error;
use dsh_llm::Message;
use dsh_session::{CancelCause, EndReason};
use serde_json::Value;

use self::answer::{Answer, Stance, cut};
use self::log::Entry;
use crate::NoticeKind;
use crate::dialect::Point;
use crate::hook::Hook;
use crate::occasion::Occasion;

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) default_timeout: Duration,
    pub(crate) stderr_summary_chars: usize,
    pub(crate) stop_blocks: u32,
}

/// The hooks of one plugin, or of one project folder, in the order of their files.
pub(crate) struct Hooks {
    pub(crate) all: Vec<Arc<Hook>>,
    pub(crate) limits: Limits,
    runs: AtomicU64,
}

/// What the hooks of one occasion come to.
#[derive(Clone, Default)]
pub(crate) struct Verdict {
    /// The reason of each hook that blocks.
    pub(crate) blocks: Vec<Message>,
    pub(crate) asks: Vec<Message>,
    pub(crate) context: Vec<Message>,
    /// The last rewrite of a call.
    pub(crate) arguments: Option<Value>,
    /// Why a hook said `continue: false`.
    pub(crate) halt: Option<String>,
}

impl Verdict {
    pub(crate) fn ending(&self) -> Option<EndReason> {
        Some(CancelCause::Hook { reason: self.halt.clone()? }.into())
    }
}

pub(crate) fn joined(reasons: &[Message]) -> Option<String> {
    (!reasons.is_empty()).then(|| Vec::from_iter(reasons.iter().map(Message::text)).join("\n\n"))
}

impl Hooks {
    pub(crate) fn new(all: Vec<Hook>, limits: Limits) -> Self {
        Self { all: all.into_iter().map(Arc::new).collect(), limits, runs: AtomicU64::new(0) }
    }

    pub(crate) fn any_for(&self, occasion: &Occasion) -> bool {
        self.all.iter().any(|hook| occasion.concerns(hook))
    }

    /// A hook's failure is told, and is no error. An error means that the occasion was not judged:
    /// a hook was cut short, or the log failed.
    pub(crate) async fn run(&self, occasion: &Occasion) -> Result<Verdict, Error> {
        let (mut verdict, mut done) = (Verdict::default(), Vec::<&Hook>::new());
        for hook in self.all.iter().filter(|hook| occasion.concerns(hook)) {
            if done.iter().any(|earlier| is_repeat(earlier, hook)) {
                continue;
            }
            done.push(hook);
            if hook.in_background {
                self.detach(hook.clone(), occasion)?;
                continue;
            }
            let entry = Entry::open(occasion, hook, self.runs.fetch_add(1, Relaxed) + 1).await?;
            let answer = answer_of(hook, occasion, self.limits).await?;
            entry.close(&answer)?;
            add(&mut verdict, hook, occasion, answer);
        }
        if let Some(reason) = &verdict.halt {
            NoticeKind::Stopped.tell(&occasion.cx, format!("a hook stopped the agent: {reason}"));
        }
        Ok(verdict)
    }

    /// It outlasts its turn, so it is not logged and decides nothing.
    fn detach(&self, hook: Arc<Hook>, occasion: &Occasion) -> Result<(), Error> {
        let (mut own, limits) = (occasion.clone(), self.limits);
        own.cancel = Default::default();
        let run = async move { _ = answer_of(&hook, &own, limits).await };
        // A child may be gone in a moment.
        occasion.top_ancestor().as_ref().map_or(&occasion.cx, Agent::context).spawn(run).map(drop)
    }
}

/// As when two files, or two matchers, name one script.
fn is_repeat(earlier: &Hook, hook: &Hook) -> bool {
    earlier.source.dialect == hook.source.dialect
        && (&earlier.command, &earlier.args) == (&hook.command, &hook.args)
        && (earlier.in_background, earlier.failure_blocks)
            == (hook.in_background, hook.failure_blocks)
}

/// Runs one hook, and tells the user what is meant for them.
async fn answer_of(hook: &Hook, occasion: &Occasion, limits: Limits) -> Result<Answer, Error> {
    let timeout = hook.timeout.unwrap_or(limits.default_timeout);
    let mut answer = match process::run(hook, occasion, timeout).await {
        Ok(output) if output.cancelled => {
            let message = format!("a {} hook was cancelled", hook.point);
            return Err(Error::new(dsh_llm::code::ABORTED, message));
        }
        Ok(output) => Answer::read(hook, &output, limits.stderr_summary_chars),
        Err(error) => Answer::failed(format!("could not start: {error}")),
    };
    if let Some(failure) = &answer.failure {
        NoticeKind::Failed.tell(&occasion.cx, format!("{hook} {failure}"));
        if hook.failure_blocks {
            answer.stance = Stance::Block;
            answer.reason = Some(format!("a {} hook that must pass {failure}", hook.point));
        }
    }
    if let Some(message) = answer.system_message.take() {
        NoticeKind::Message.tell(&occasion.cx, cut(&message, answer::MAX_TEXT_CHARS));
    }
    Ok(answer)
}

fn add(verdict: &mut Verdict, hook: &Hook, occasion: &Occasion, answer: Answer) {
    let said = |text: &str| {
        Message::from_plugin(hook.source.dialect.plugin(), cut(text, answer::MAX_TEXT_CHARS))
    };
    let reason = |verb: &str| {
        said(&answer.reason.clone().unwrap_or_else(|| format!("a {} hook {verb}", hook.point)))
    };
    match answer.stance {
        Stance::Block | Stance::Deny => verdict.blocks.push(reason("blocked this")),
        Stance::Ask => verdict.asks.push(reason("asks for approval")),
        Stance::Pass | Stance::Allow => {}
    }
    verdict.context.extend(answer.context.as_deref().map(said));
    if let Some(reason) = answer.halt {
        verdict.halt.get_or_insert_with(|| cut(&reason, answer::MAX_TEXT_CHARS));
    }
    if let (Point::PreToolUse, Some(updated), Some((call, likeness))) =
        (hook.point, answer.updated_input, occasion.tool_for(hook))
    {
        match likeness.arguments(call, updated) {
            Some(arguments) => verdict.arguments = Some(arguments),
            // The hook may have rewritten it to make it safe.
            None => {
                let problem =
                    format!("rewrote the call in a way that `{}` cannot take", call.name());
                NoticeKind::Failed.tell(&occasion.cx, format!("{hook} {problem}, so it is denied"));
                verdict.blocks.push(said(&format!("a hook {problem}")));
            }
        }
    }
}
