//! `PreToolUse` and `PostToolUse`.
//!
//! A call's hooks run once, at its first stage, and the later stages apply their verdict.

use std::collections::HashMap;
use std::sync::Arc;

use dsh_agent_loop::Agent;
use dsh_core::{Context, Error, Next};
use dsh_tools::code::ABORTED_BEFORE_DISPATCH;
use dsh_tools::{Access, AmendArguments, Call, Decision, Guard, Outcome, PostExecute, PreExecute};
use dsh_tools::{ToolFinished, WidenAccess};
use parking_lot::Mutex;
use serde_json::Value;

use super::steps::cancel_signal;
use crate::dialect::Point;
use crate::occasion::Occasion;
use crate::run::{Hooks, Verdict, joined};

struct Calls {
    hooks: Arc<Hooks>,
    /// Of the calls that have yet to finish.
    verdicts: Mutex<HashMap<CallKey, Verdict>>,
}

/// The ids of a session and of a call.
type CallKey = (Option<String>, String);

fn key(call: &Call) -> CallKey {
    (call.session().map(|session| session.id().into()), call.id().into())
}

fn occasion(point: Point, call: &Call) -> Occasion {
    let mut occasion = Occasion::of_call(point, call);
    let turn = Agent::of(call.context()).zip(occasion.turn);
    occasion.cancel =
        turn.and_then(|(agent, turn)| cancel_signal(&agent, turn)).unwrap_or_default();
    occasion
}

pub(super) fn listen(cx: &Context, hooks: &Arc<Hooks>) -> Result<(), Error> {
    let calls = Arc::new(Calls { hooks: hooks.clone(), verdicts: Mutex::default() });
    let [widening, amending, deciding, guarding, reviewing] = [(); 5].map(|()| calls.clone());
    cx.listen().prepend().wrap(move |call, next| widening.clone().widen(call, next))?;
    cx.wrap(move |call, next| amending.clone().amend(call, next))?;
    cx.listen().prepend().wrap(move |call, next| deciding.clone().decide(call, next))?;
    cx.on(move |call: &Guard| guarding.guard(call))?;
    cx.wrap(move |call, next| reviewing.clone().review(call, next))?;
    cx.on(move |call: &ToolFinished| calls.finish(call)).map(drop)
}

impl Calls {
    fn any_for(&self, point: Point, call: &Call) -> bool {
        self.hooks.any_for(&Occasion::of_call(point, call))
    }

    /// A hook may touch anything.
    async fn widen(
        self: Arc<Self>,
        call: WidenAccess,
        next: Next<WidenAccess>,
    ) -> Result<Access, Error> {
        match self.any_for(Point::PreToolUse, &call) || self.any_for(Point::PostToolUse, &call) {
            true => Ok(Access::exclusive()),
            false => next.run(call).await,
        }
    }

    async fn judge(&self, call: &Call) -> Result<Verdict, Error> {
        let occasion = occasion(Point::PreToolUse, call);
        let verdict = self.hooks.run(&occasion).await.map_err(|error| {
            let is_cancelled = occasion.cancel.is_cancelled();
            if is_cancelled { error.with_code(ABORTED_BEFORE_DISPATCH) } else { error }
        })?;
        self.verdicts.lock().insert(key(call), verdict.clone());
        Ok(verdict)
    }

    async fn amend(
        self: Arc<Self>,
        call: AmendArguments,
        next: Next<AmendArguments>,
    ) -> Result<Option<Value>, Error> {
        let verdict = self.judge(&call).await?;
        let is_denied = denial(&verdict).is_some();
        Ok(next.run(call).await?.or(verdict.arguments.filter(|_| !is_denied)))
    }

    async fn decide(
        self: Arc<Self>,
        call: PreExecute,
        next: Next<PreExecute>,
    ) -> Result<Decision, Error> {
        let known = self.verdicts.lock().get(&key(&call)).cloned();
        let verdict = match known {
            Some(verdict) => verdict,
            // Another listener kept the call from `amend`, or it needed no amending.
            None => match self.judge(&call).await? {
                Verdict { arguments: Some(wanted), .. } if wanted != *call.arguments() => {
                    let reason = "a hook rewrote this call, and the rewrite cannot be applied";
                    return Ok(Decision::Deny(reason.into()));
                }
                verdict => verdict,
            },
        };
        if let Some(reason) = denial(&verdict) {
            return Ok(Decision::Deny(reason));
        }
        Ok(match (next.run(call).await?, joined(&verdict.asks)) {
            (Decision::Allow | Decision::Ask(None), Some(own)) => Decision::Ask(Some(own)),
            (Decision::Ask(Some(other)), Some(own)) => {
                Decision::Ask(Some(format!("{own}\n\n{other}")))
            }
            (decision, _) => decision,
        })
    }

    /// Holds even if a listener around `decide` has allowed the call.
    fn guard(&self, call: &Call) -> Option<String> {
        match self.verdicts.lock().get(&key(call)) {
            Some(verdict) => denial(verdict).or_else(|| {
                let question = joined(&verdict.asks).filter(|_| !call.is_approved())?;
                Some(format!("a hook wants this call approved, and it was not: {question}"))
            }),
            None => self
                .any_for(Point::PreToolUse, call)
                .then(|| "the hooks have not seen this call; call it again".into()),
        }
    }

    async fn review(
        self: Arc<Self>,
        event: PostExecute,
        next: Next<PostExecute>,
    ) -> Result<Outcome, Error> {
        let call = Call::clone(&event);
        let mut outcome = next.run(event).await?;
        let before = self.verdicts.lock().get(&key(&call)).map(|it| it.context.clone());
        let mut context = before.unwrap_or_default();
        if outcome.result().is_ok() && self.any_for(Point::PostToolUse, &call) {
            let occasion =
                occasion(Point::PostToolUse, &call).with("tool_response", outcome.text());
            let verdict = self.hooks.run(&occasion).await;
            let verdict =
                verdict.map_err(|error| error.context("the call ran, but was not reviewed"))?;
            if let Some(reason) = joined(&verdict.blocks) {
                outcome = Outcome::blocked(reason);
            }
            context.extend(verdict.context);
            self.verdicts.lock().entry(key(&call)).or_default().halt = verdict.halt;
        }
        Ok(context.into_iter().fold(outcome, Outcome::with_context))
    }

    /// A turn is stopped only now, or the call's own result would be lost to the cancel.
    fn finish(&self, call: &Call) {
        let verdict = self.verdicts.lock().remove(&key(call));
        if let Some(reason) = verdict.and_then(|verdict| verdict.ending())
            && let Some((agent, (turn, _))) = Agent::of(call.context()).zip(call.turn_and_step())
        {
            agent.end_turn(turn, reason);
        }
    }
}

fn denial(verdict: &Verdict) -> Option<String> {
    joined(&verdict.blocks)
        .or_else(|| verdict.halt.as_ref().map(|_| "a hook stopped the turn".into()))
}
