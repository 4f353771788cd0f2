//! Limits on steps, tokens and time.

use std::time::Duration;

use dsh_prelude::*;

use crate::support::*;

/// Never stops calling `ping`, for ten tokens a request.
fn runaway() -> ScriptedModel {
    ScriptedModel::from_fn(|_| call("ping").with_usage(7, 3))
}

/// Which limit of which scope ended the next turn, and after how many steps.
async fn stop(agent: &Agent) -> Value {
    let error = ends(agent.run("go")).await.unwrap_err();
    assert_eq!(error.code(), code::BUDGET, "{error}");
    testing::check_log(agent.session()).await.unwrap();
    let reply = error.partial().unwrap();
    let reason = serde_json::to_value(&reply.reason).unwrap();
    json!([reason["scope"], reason["limit"], reply.steps])
}

#[tokio::test]
async fn a_turns_budget_starts_afresh_and_a_sessions_lasts_across_a_restart() {
    let steps = Budget::new().steps_per_turn(3).steps_per_session(7);
    let tokens = Budget::new().tokens_per_turn(25).tokens_per_session(70);
    for (budget, limit) in [(steps, "steps"), (tokens, "tokens")] {
        let folder = tempfile::tempdir().unwrap();
        let harness = stored(&runaway(), &folder).await;
        let agent = harness.agent().id("a").budget(budget).await.unwrap();
        assert_eq!(stop(&agent).await, json!(["turn", limit, 3]));
        assert_eq!(stop(&agent).await, json!(["turn", limit, 3]));
        harness.shutdown().await.unwrap();
        let harness = stored(&runaway(), &folder).await;
        let agent = harness.agent().resume("a").budget(budget).await.unwrap();
        assert_eq!(stop(&agent).await, json!(["session", limit, 1]));
        assert_eq!(stop(&agent).await, json!(["session", limit, 0]));
    }
}

#[tokio::test]
async fn the_tighter_of_the_harnesss_and_the_agents_budget_holds() {
    let steps = |most| Budget::new().steps_per_turn(most);
    let harness = testing::harness(&runaway()).budget(steps(4)).build().await.unwrap();
    for (own, taken) in [(2, 2), (9, 4)] {
        let agent = harness.agent().budget(steps(own)).await.unwrap();
        assert_eq!(stop(&agent).await, json!(["turn", "steps", taken]));
    }
}

#[tokio::test]
async fn a_turn_that_ends_on_its_last_allowed_step_completes() {
    let (harness, _) =
        start(&ScriptedModel::new([call("ping").with_usage(1, 1), say("ok").with_usage(50, 50)]))
            .await;
    let budget = Budget::new().steps_per_turn(2).tokens_per_turn(10);
    assert_eq!(harness.agent().budget(budget).await.unwrap().run("hi").await.unwrap().steps, 2);
}

#[tokio::test]
async fn failed_attempts_spend_tokens() {
    let lost = say("lost").with_usage(5, 5).then_fail(Failure::new(code::SERVER, "down"));
    let model = ScriptedModel::new(vec![lost; 6]);
    let (harness, _) = start(&model).await;
    let agent = harness.agent().budget(Budget::new().tokens_per_turn(20)).await.unwrap();
    assert_eq!(stop(&agent).await, json!(["turn", "tokens", 1]));
    assert_eq!(model.requests().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn time_cuts_a_stream_or_a_tool_short_and_spares_the_next_turn() {
    let hour = Duration::from_secs(3600);
    let turn = Budget::new().time_per_turn(hour);
    for (budget, scope) in [(turn, "turn"), (Budget::new().time_per_session(hour), "session")] {
        let model = ScriptedModel::new([say("ok"), say("so far").then_stall(), call("wait")]);
        let builder = testing::harness(&model).tool(Gate::new().tool()).budget(budget);
        let harness = builder.build().await.unwrap();
        let agent = harness.agent().await.unwrap();
        agent.run("quick").await.unwrap();
        tokio::time::sleep(hour / 2).await;
        for _ in 0..2 {
            let began = tokio::time::Instant::now();
            assert_eq!(agent.run("slow").await.unwrap_err().code(), code::BUDGET);
            assert!(began.elapsed() > hour * 3 / 4 && began.elapsed() <= hour);
            let reason = &logged(&agent, "turn/end").await.pop().unwrap()["reason"];
            assert_eq!([&reason["scope"], &reason["limit"]], [scope, "time"]);
        }
        assert_eq!(history(&agent)[3], "so far");
    }
}

#[tokio::test]
async fn time_spent_before_a_resume_counts() {
    let (folder, spent) = (tempfile::tempdir().unwrap(), Duration::from_millis(20));
    let harness = stored(&ScriptedModel::new([call("nap"), say("ok")]), &folder).await;
    let nap = tool("nap", "Sleeps", move |(): ()| async move {
        tokio::time::sleep(2 * spent).await;
        Ok(())
    });
    harness.agent().id("a").tool(nap).await.unwrap().run("hi").await.unwrap();
    let agent = harness.agent().resume("a").budget(Budget::new().time_per_session(spent));
    assert_eq!(stop(&agent.await.unwrap()).await, json!(["session", "time", 0]));
}

#[tokio::test(start_paused = true)]
async fn a_time_limit_outlasts_a_reload_in_mid_step() {
    let limit = |seconds| Budget::new().time_per_turn(Duration::from_secs(seconds));
    let gate = Gate::new();
    let builder = testing::harness(&waits_then_oks(0)).tool(gate.tool()).budget(limit(50));
    let harness = builder.build().await.unwrap();
    let turn = harness.agent().await.unwrap().stream("hi");
    gate.reached().await;
    harness.apply(Patch::new("test").configure("budget", limit(60))).await.unwrap();
    assert_eq!(ends(turn.reply()).await.unwrap_err().code(), code::BUDGET);
}
