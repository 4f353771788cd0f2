//! Repeats failed attempts as their route's policy says.

use dsh_core::{Context, Error, Next, Plugin};
use dsh_llm::{Failure, RetryMode, RetryPolicy};
use dsh_session::{LogEvent, Projection, SessionEvent};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::{Remedy, RequestFailed};

/// The plugin `llm-retry`: applies each route's [`RetryPolicy`] to the loop's requests.
///
/// It logs [`RetryScheduled`] before each wait. A cancel, or unloading the plugin, ends the wait.
#[derive(Clone, Copy, Debug, Default)]
pub struct RetryPlugin;

impl Plugin for RetryPlugin {
    const NAME: &'static str = "llm-retry";
    type Config = ();
    type Inject = ();

    async fn apply(&self, cx: &Context, (): (), (): ()) -> Result<(), Error> {
        let unloaded = CancellationToken::new();
        let guard = unloaded.clone().drop_guard();
        cx.defer(|| drop(guard))?;
        cx.wrap(move |failed, next| recover(failed, next, unloaded.clone())).map(drop)
    }
}

async fn recover(
    failed: RequestFailed,
    next: Next<RequestFailed>,
    unloaded: CancellationToken,
) -> Result<Remedy, Error> {
    let Some(policy) = failed.retry_policy.clone() else { return next.run(failed).await };
    let limited = policy.mode == RetryMode::Normal;
    // Without a limit this plugin would never pass, so a real remedy gets the first try.
    if !limited && next.clone().run(failed.clone()).await? == Remedy::Retry {
        return Ok(Remedy::Retry);
    }
    let (session, turn, step) = (failed.agent.session(), failed.turn, failed.step);
    let policy_key = key_of(&policy);
    let earlier = session.project::<StepRetries>().await?.0.into_iter().find(|earlier| {
        (earlier.turn, earlier.step, &earlier.provider, &earlier.policy_key)
            == (turn, step, &failed.provider, &policy_key)
    });
    let retry = earlier.as_ref().map_or(1, |earlier| earlier.retry.saturating_add(1));
    let Some(delay) = policy.delay(retry, &failed.failure) else {
        return if limited { next.run(failed).await } else { Ok(Remedy::GiveUp) };
    };
    let retry_id =
        earlier.map_or_else(|| uuid::Uuid::new_v4().to_string(), |earlier| earlier.retry_id);
    session.append(&RetryScheduled {
        retry_id: retry_id.clone(),
        turn,
        step,
        provider: failed.provider.clone(),
        mode: policy.mode,
        policy_key,
        retry,
        max_retries: limited.then_some(policy.max_retries),
        delay_ms: delay.as_millis() as f64,
        failure: failed.failure.clone(),
    })?;
    let waiting = unloaded.run_until_cancelled(tokio::time::sleep(delay));
    if failed.cancel.run_until_cancelled(waiting).await.flatten().is_none() {
        return Ok(Remedy::GiveUp);
    }
    session.append(&RetryStarted { retry_id, turn, step, retry })?;
    Ok(Remedy::Retry)
}

/// A changed policy starts its count afresh.
fn key_of(policy: &RetryPolicy) -> String {
    let RetryPolicy { mode, max_retries, retryable_codes, backoff, .. } = policy;
    let delays = (backoff.initial_delay_ms, backoff.max_delay_ms, backoff.jitter_ratio);
    serde_json::json!([mode, max_retries, retryable_codes, delays.0, delays.1, delays.2])
        .to_string()
}

/// The log event `llm/retry`: an attempt failed, and another follows after a wait.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RetryScheduled {
    retry_id: String,
    /// The turn.
    pub turn: u32,
    /// The step.
    pub step: u32,
    /// The route that failed.
    pub provider: String,
    mode: RetryMode,
    policy_key: String,
    /// Which retry of the step this is, from 1.
    pub retry: u32,
    /// How many there may be, if that is limited.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_retries: Option<u32>,
    /// The wait.
    pub delay_ms: f64,
    /// What went wrong.
    pub failure: Failure,
}

impl LogEvent for RetryScheduled {
    const TYPE: &'static str = "llm/retry";
}

/// The wait before a retry is over.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RetryStarted {
    retry_id: String,
    turn: u32,
    step: u32,
    retry: u32,
}

impl LogEvent for RetryStarted {
    const TYPE: &'static str = "llm/retry-started";
}

/// The latest retry of each provider and policy, in the last step that had any.
#[derive(Clone, Default)]
struct StepRetries(Vec<RetryScheduled>);

impl Projection for StepRetries {
    fn apply(&mut self, event: &SessionEvent) {
        let Some(new) = event.get::<RetryScheduled>() else { return };
        self.0.retain(|old| {
            (old.turn, old.step) == (new.turn, new.step) && old.retry_id != new.retry_id
        });
        self.0.push(new);
    }
}
