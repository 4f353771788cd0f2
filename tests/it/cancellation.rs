//! A cancel at each point of a turn.

use std::future::pending;
use std::sync::Arc;

use dsh_prelude::agents::{AgentFailed, AssemblePrompt, Cancel, ConfigureRequest};
use dsh_prelude::agents::{Remedy, RequestFailed, TurnEnded, TurnStopping};
use dsh_prelude::sessions::CancelCause;
use dsh_prelude::*;

use crate::support::*;

#[tokio::test]
async fn a_cancel_straight_after_a_wake_aborts_a_turn_with_no_step_and_the_first_cause_wins() {
    let (_harness, agent) = start(&oks(1)).await;
    let (turn, queued) = (agent.stream("one"), agent.stream("two"));
    agent.cancel_with(Cancel::new(CancelCause::Parent));
    agent.cancel();
    let error = turn.reply().await.unwrap_err();
    let partial = error.partial().unwrap();
    assert_eq!((&partial.reason, partial.steps), (&CancelCause::Parent.into(), 0));
    assert_eq!(queued.reply().await.unwrap_err().code(), code::WITHDRAWN);
    agent.cancel();
    agent.end_turn(1, EndReason::Blocked);
    agent.run("three").await.unwrap();
    assert_eq!(history(&agent), ["three", "ok"]);
}

#[tokio::test]
async fn a_cancel_inside_a_listener_stops_what_would_follow_and_outranks_its_answer() {
    fn cancelling<E: Event<Mode: mode::IsWaterfall>>(agent: &Agent) {
        let cx = agent.context().clone();
        let listener = move |event: E, next: Next<E>| {
            Agent::of(&cx).unwrap().cancel();
            next.run(event)
        };
        agent.context().wrap(listener).unwrap();
    }
    let retrying = |agent: &Agent| {
        let listener = |failed: RequestFailed, _| async move {
            failed.agent.cancel();
            Ok(Remedy::Retry)
        };
        agent.context().wrap(listener).unwrap();
    };
    let failing = |agent: &Agent| {
        let listener = |stop: Arc<TurnStopping>| async move {
            stop.agent.cancel();
            Err::<Option<()>, _>(boom())
        };
        agent.context().on_async(listener).unwrap();
    };
    let lost = say("lost").then_fail(Failure::new(code::AUTH, "no"));
    let cases = [
        (cancelling::<AssemblePrompt> as fn(&Agent), None, &[][..]),
        (cancelling::<PreStep>, None, &[]),
        (cancelling::<ConfigureRequest>, None, &["hi"]),
        (cancelling::<llm::LlmStream>, None, &["hi"]),
        (retrying, Some(lost), &["hi"]),
        (failing, Some(say("ok")), &["hi", "ok"]),
    ];
    for (listen, reply, expected) in cases {
        let (model, heard) = (ScriptedModel::new(reply.clone()), Heard::default());
        let (_harness, agent) = start(&model).await;
        heard.name_of::<AgentFailed>(agent.context());
        listen(&agent);
        agent.send("hi").unwrap();
        assert_eq!(endings(&agent).await, ["aborted"]);
        assert_eq!(history(&agent), expected);
        assert_eq!(logged(&agent, "step/start").await.len(), expected.len().min(1));
        assert_eq!((model.requests().len(), heard.all().len()), (reply.iter().len(), 0));
    }
}

#[tokio::test]
async fn a_cancel_in_mid_stream_keeps_the_text_and_drops_the_calls() {
    let replies = [say("so far").and_call("ping", json!({})), say(" ").and_call("ping", json!({}))];
    let model = ScriptedModel::new(replies.map(ScriptedReply::then_stall));
    let (_harness, agent) = start(&model).await;
    for (remaining, partial) in [(1, "so far"), (0, "")] {
        let turn = agent.stream("hi");
        until(|| model.remaining() == remaining).await;
        agent.cancel();
        assert_eq!(turn.reply().await.unwrap_err().partial().unwrap().text, partial);
    }
    assert_eq!(history(&agent), ["hi", "so far", "hi"]);
    assert_eq!(logged(&agent, "assistant/message").await[0]["interrupted"], true);
    assert_eq!(call_codes(&agent).await, [""; 0]);
}

#[tokio::test]
async fn after_a_cancel_every_call_has_a_result_and_their_context_waits() {
    let calls = call("note").and_call("wait", json!({})).and_call("note", json!({}));
    let note = tool_with_context("note", "Notes", |(): (), call| async move {
        call.add_context("context".into());
        Ok("noted")
    });
    let ((harness, _), gate) = (start(&ScriptedModel::new([calls])).await, Gate::new());
    let agent = harness.agent().tool(note).tool(gate.tool()).await.unwrap();
    agent.send("hi").unwrap();
    gate.reached().await;
    agent.cancel();
    assert_eq!(endings(&agent).await, ["aborted"]);
    assert_eq!(call_codes(&agent).await, ["ok", code::ABORTED, code::ABORTED_BEFORE_DISPATCH]);
    assert_eq!(texts(&agent.inbox()), ["context"]);
}

#[tokio::test]
async fn a_steer_after_a_cancel_gets_a_turn_of_its_own_also_while_the_end_is_announced() {
    let (_harness, agent, _gate, _turn) = busy(&waits_then_oks(2)).await;
    let once = agent.context().listen().once();
    once.on_async(|ended: Arc<TurnEnded>| async move { ended.agent.steer("later") }).unwrap();
    agent.cancel();
    agent.steer("sooner").unwrap();
    assert_eq!(endings(&agent).await, ["aborted", "completed", "completed"]);
    assert_eq!(history(&agent)[3..], ["sooner", "ok", "later", "ok"]);
}

#[tokio::test]
async fn kept_input_waits_for_the_next_wake() {
    let (_harness, agent, _gate, _turn) = busy(&waits_then_oks(2)).await;
    agent.send("kept").unwrap();
    agent.cancel_with(Cancel::new(CancelCause::User).keep_inbox());
    assert_eq!(endings(&agent).await, ["aborted"]);
    assert_eq!(agent.run("wake").await.unwrap().turn, 3);
    assert_eq!(history(&agent)[3..], ["kept", "ok", "wake", "ok"]);
}

#[tokio::test(start_paused = true)]
async fn a_listener_or_tool_that_ignores_the_cancel_is_dropped() {
    let model = ScriptedModel::new([call("deaf"), say("ok")]);
    let ((harness, _), gate) = (start(&model).await, Gate::new());
    let (in_tool, in_listener) = (gate.clone(), gate.clone());
    let deaf = tool_with_context("deaf", "Ignores", move |(): (), _| {
        let held = in_tool.setup();
        async move { Ok(held.await?) }
    });
    let agent = harness.agent().tool(deaf).await.unwrap();
    let hold = move |_: PreStep, _| {
        let held = in_listener.setup();
        async move { held.await.and(Err(boom())) }
    };
    agent.context().listen().once().wrap(hold).unwrap();
    for _ in 0..2 {
        agent.send("hi").unwrap();
        gate.reached().await;
        agent.cancel();
        ends(agent.idle()).await;
    }
    agent.run("hi").await.unwrap();
    assert_eq!(endings(&agent).await, ["aborted", "aborted", "completed"]);
    assert_eq!(call_codes(&agent).await, [code::ABORTED]);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_frees_an_agent_from_an_end_listener_that_hangs_and_no_success_is_claimed() {
    let (_harness, agent) = start(&oks(2)).await;
    let hang = |ended: Arc<TurnEnded>| async move {
        ended.agent.cancel();
        pending::<()>().await;
    };
    agent.context().listen().once().on_async(hang).unwrap();
    let error = ends(agent.run("one")).await.unwrap_err();
    assert!(error.code() == code::ABORTED && error.to_string().contains("stored"), "{error}");
    agent.run("two").await.unwrap();
}
