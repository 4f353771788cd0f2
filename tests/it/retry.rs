//! Repeating failed attempts.

use std::time::Duration;

use dsh_prelude::agents::{Remedy, RequestFailed};
use dsh_prelude::llm::{RetryMode, RetryPolicy};
use dsh_prelude::*;

use crate::support::*;

/// The default policy in this mode, without jitter.
struct Steady(ScriptedModel, RetryMode);

#[async_trait]
impl LlmAdapter for Steady {
    async fn stream(&self, request: Request) -> Result<ChunkStream, Failure> {
        self.0.stream(request).await
    }

    fn retry_policy(&self) -> RetryPolicy {
        let mut policy = RetryPolicy::default();
        (policy.mode, policy.backoff.jitter_ratio) = (self.1, 0.0);
        policy
    }
}

async fn steady(mode: RetryMode, replies: Vec<ScriptedReply>) -> (Harness, Agent) {
    let builder =
        testing::harness(&oks(0)).adapter("steady", Steady(ScriptedModel::new(replies), mode));
    let harness = builder.model("steady/x").build().await.unwrap();
    let agent = harness.agent().await.unwrap();
    (harness, agent)
}

async fn retries(agent: &Agent, field: &str) -> Vec<f64> {
    logged(agent, "llm/retry").await.iter().map(|data| data[field].as_f64().unwrap()).collect()
}

fn remedy(agent: &Agent, answer: Remedy) -> Heard {
    let heard = Heard::default();
    let told = heard.clone();
    let listener = move |failed: RequestFailed, _| {
        told.push(failed.failure.code);
        async move { Ok(answer) }
    };
    agent.context().wrap(listener).unwrap();
    heard
}

#[tokio::test(start_paused = true)]
async fn six_attempts_are_made_with_doubling_waits_and_then_the_next_listener_is_asked() {
    let replies = [vec![fail(code::SERVER); 6], vec![fail(code::AUTH)]].concat();
    let (_harness, agent) = steady(RetryMode::Normal, replies).await;
    let (heard, began) = (remedy(&agent, Remedy::GiveUp), tokio::time::Instant::now());
    assert_eq!(agent.run("one").await.unwrap_err().code(), code::SERVER);
    assert_eq!(began.elapsed(), Duration::from_millis(15_500));
    assert_eq!(agent.run("two").await.unwrap_err().code(), code::AUTH);
    assert_eq!(retries(&agent, "delayMs").await, [500.0, 1000.0, 2000.0, 4000.0, 8000.0]);
    assert_eq!(logged(&agent, "llm/retry-started").await.len(), 5);
    assert_eq!(heard.all(), [code::SERVER, code::AUTH]);
}

#[tokio::test]
async fn a_retry_stays_in_its_step_claims_nothing_and_each_step_counts_afresh() {
    let lost = || say("lost").then_fail(Failure::new(code::TRANSPORT, "cut"));
    let model = ScriptedModel::new([lost(), lost(), call("ping"), lost(), say("ok")]);
    let (_harness, agent) = start(&model).await;
    let turn = agent.stream("hi");
    agent.steer("steered").unwrap();
    assert_eq!(turn.reply().await.unwrap().steps, 2);
    assert_eq!(history(&agent), ["hi", "", "ping", "steered", "ok"]);
    assert_eq!(retries(&agent, "retry").await, [1.0, 2.0, 1.0]);
    let sizes: Vec<_> = model.requests().iter().map(|request| request.messages.len()).collect();
    assert_eq!(sizes, [1, 1, 1, 4, 4]);
}

#[tokio::test(start_paused = true)]
async fn always_asks_the_next_listener_first_and_then_retries_anything() {
    let replies = [vec![fail(code::AUTH); 8], vec![say("ok")]].concat();
    for (answer, waits) in [(Remedy::GiveUp, 8), (Remedy::Retry, 0)] {
        let (_harness, agent) = steady(RetryMode::Always, replies.clone()).await;
        let heard = remedy(&agent, answer);
        agent.run("hi").await.unwrap();
        assert_eq!((heard.all().len(), retries(&agent, "retry").await.len()), (8, waits));
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancel_or_unloading_the_plugin_ends_the_wait() {
    let (harness, agent) = steady(RetryMode::Normal, vec![fail(code::SERVER); 2]).await;
    let waiting = async || {
        let mut turn = agent.stream("hi");
        while turn.try_next().await.unwrap().unwrap().kind() != "llm/retry" {}
        turn
    };
    drop(waiting().await);
    let turn = waiting().await;
    harness.apply(Patch::new("test").disable("llm-retry")).await.unwrap();
    assert_eq!(turn.reply().await.unwrap_err().code(), code::SERVER);
    assert_eq!(endings(&agent).await, ["aborted", "error"]);
    assert!(logged(&agent, "llm/retry-started").await.is_empty());
}

#[tokio::test]
async fn a_listeners_error_is_not_retried_whatever_its_code() {
    let (_harness, agent) = start(&oks(0)).await;
    let broken = |_: llm::LlmStream, _| async { Err(Error::new(code::SERVER, "a wrapper broke")) };
    agent.context().wrap(broken).unwrap();
    let heard = remedy(&agent, Remedy::Retry);
    assert_eq!(agent.run("hi").await.unwrap_err().code(), code::SERVER);
    assert!(heard.all().is_empty() && retries(&agent, "retry").await.is_empty());
}
