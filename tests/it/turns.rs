//! The steps of a turn, and how it ends.

use std::sync::Arc;

use dsh_prelude::agents::{AgentFailed, TurnStopping};
use dsh_prelude::*;

use crate::support::*;

#[tokio::test]
async fn a_turn_logs_its_events_in_order_and_each_reply_cites_its_own_chunks() {
    let (_harness, agent) = start(&ScriptedModel::new([call("ping"), say("it is up")])).await;
    agent.run("hi").await.unwrap();
    let expected = "agent/inbox/spliced turn/start agent/inbox/spliced \
        step/start user/message request/header request/context assistant/message \
        tool/call tool/result step/end step/start assistant/message step/end turn/end";
    assert_eq!(testing::outline(agent.session()).await.unwrap().join(" "), expected);
    let mut chunks = Vec::new();
    for event in agent.session().events().await.unwrap() {
        match event.kind() {
            "assistant/chunk" => chunks.push(event.seq),
            "assistant/message" => assert_eq!(event.sources, Some(std::mem::take(&mut chunks))),
            _ => {}
        }
    }
}

#[tokio::test]
async fn only_what_pre_step_returns_enters_and_queued_input_follows_any_ending() {
    let model = ScriptedModel::new([call("ping"), say("ok")]);
    let ((_harness, agent), heard) = (start(&model).await, Heard::default());
    heard.on(agent.context(), |e: &AgentFailed| format!("{} {}", e.turn, e.error.code()));
    let decide = |step: PreStep, _| async move {
        Ok(match texts(&step.messages).concat().as_str() {
            "block" | "" => StepDecision::Reject(EndReason::Blocked),
            "own" => StepDecision::Reject(EndReason::other("curfew", "it is late")),
            "skip" => StepDecision::Enter(Vec::new()),
            "fail" => return Err(boom()),
            text => StepDecision::Enter(vec![text.to_uppercase().into()]),
        })
    };
    agent.context().wrap(decide).unwrap();
    for text in ["block", "own", "skip", "fail", "a", "b"] {
        agent.send(text).unwrap();
    }
    let expected = ["blocked", "curfew", "completed", "error", "blocked", "completed"];
    assert_eq!(endings(&agent).await, expected);
    assert_eq!(history(&agent), ["A", "", "ping", "B", "ok"]);
    assert_eq!(logged(&agent, "step/start").await.len(), 2);
    assert_eq!(heard.all(), ["4 BOOM"]);
}

#[tokio::test]
async fn a_stopping_listener_can_continue_the_turn_and_is_skipped_after_a_failure() {
    let model = ScriptedModel::new([fail(code::AUTH), say("draft"), say("final")]);
    let (_harness, agent) = start(&model).await;
    let once = agent.context().listen().once();
    once.on_async(
        |stop: Arc<TurnStopping>| async move { stop.agent.inject("check").map(|()| None) },
    )
    .unwrap();
    assert_eq!(agent.run("one").await.unwrap_err().code(), code::AUTH);
    assert_eq!(agent.run("two").await.unwrap().steps, 2);
    assert_eq!(history(&agent), ["one", "two", "draft", "check", "final"]);
}

#[tokio::test]
async fn a_cut_off_reply_runs_no_tool_and_marks_only_its_own_turn() {
    let cut = say("cut").and_call("ping", json!({})).then_truncate();
    let model = ScriptedModel::new([cut, call("ping"), say("answered"), say("ok")]);
    let (_harness, agent) = start(&model).await;
    agent.send("one").unwrap();
    agent.steer("go on").unwrap();
    agent.send("two").unwrap();
    assert_eq!(endings(&agent).await, ["max-tokens", "completed"]);
    assert_eq!(history(&agent), ["one", "cut", "go on", "", "ping", "answered", "two", "ok"]);
}

#[tokio::test]
async fn a_tool_can_add_context_or_conclude_the_turn() {
    let model = ScriptedModel::new([call("note").and_call("note", json!({})), call("finish")]);
    let reminder = Message::from_plugin("notes", "remember");
    let note = tool_with_context("note", "Notes", move |(): (), call| {
        call.add_context(reminder.clone());
        async { Ok("noted") }
    });
    let finish = tool_with_context("finish", "Ends", |(): (), call| async move {
        call.conclude_turn();
        Ok("done")
    });
    let harness = testing::harness(&model).tool(note).tool(finish).build().await.unwrap();
    let agent = harness.agent().await.unwrap();
    assert_eq!(agent.run("hi").await.unwrap().steps, 2);
    assert_eq!(history(&agent), ["hi", "", "noted", "noted", "remember", "remember", "", "done"]);
    let seen = agent.session().history();
    assert_ne!(seen.get(4).unwrap().id(), seen.get(5).unwrap().id());
}

#[tokio::test]
async fn a_driver_that_leaves_its_step_open_leaves_a_valid_log() {
    struct Careless;
    #[async_trait]
    impl Driver for Careless {
        async fn step(&self, turn: &mut Turn) -> Result<Flow, EndReason> {
            let is_first = turn.steps() == 0;
            turn.open_step().await?.request().await?;
            Ok(if is_first { Flow::Continue } else { Flow::Done })
        }
    }
    let (harness, agent) = start(&ScriptedModel::new([call("ping"), call("ping")])).await;
    harness.apply(Patch::new("no loop").disable("agent-loop")).await.unwrap();
    let error = agent.run("one").await.unwrap_err();
    assert!(error.code() == code::MISSING_SERVICE && error.to_string().contains("agentLoop"));
    harness.context().provide::<dyn Driver>(Arc::new(Careless)).unwrap();
    agent.send("two").unwrap();
    agent.steer("more").unwrap();
    assert_eq!(endings(&agent).await, ["error", "completed"]);
    assert_eq!(logged(&agent, "tool/result").await.len(), 2);
}

#[tokio::test]
async fn a_driver_shapes_its_own_step_and_goes_on_when_it_says_so() {
    struct PlanThenAct;
    #[async_trait]
    impl Driver for PlanThenAct {
        async fn step(&self, turn: &mut Turn) -> Result<Flow, EndReason> {
            let is_first = turn.steps() == 0;
            let mut step = turn.open_step().await?;
            if is_first {
                step.add_input("Plan first.")?;
                step.request_with(|header| header.tool_choice = ToolChoice::None).await?;
                assert_eq!(step.close().await?, Flow::Done);
                return Ok(Flow::Continue);
            }
            step.request().await?;
            step.close().await
        }
    }
    let model = ScriptedModel::new([say("1. Act."), say("Acted.")]);
    let harness = testing::harness(&model).driver(PlanThenAct).build().await.unwrap();
    let reply = harness.agent().await.unwrap().run("Go.").await.unwrap();
    assert_eq!((&*reply.text, reply.steps), ("Acted.", 2));
    let asked = model.requests().into_iter();
    let asked = asked.map(|request| (request.messages.last().unwrap().text(), request.tool_choice));
    assert_eq!(
        Vec::from_iter(asked),
        [("Plan first.".into(), ToolChoice::None), ("1. Act.".into(), ToolChoice::Auto)]
    );
}

#[tokio::test]
async fn replies_text_and_failures_can_be_passed_on() {
    let model =
        ScriptedModel::new([say("Hello"), ScriptedReply::failure(Failure::new("AUTH", "no"))]);
    let (_harness, agent) = start(&model).await;
    let updates: Vec<_> = agent.stream("hi").updates().try_collect().await.unwrap();
    assert_eq!(json!(updates), json!([{ "type": "text", "text": "Hello" }]));

    let error = agent.run("again").await.unwrap_err();
    assert_eq!(error.failure(), Some(&Failure::new("AUTH", "no")));
    assert_eq!(json!(error), json!({ "code": "AUTH", "message": "no" }));
    let sent = json!(error.partial());
    assert_eq!((&sent["turn"], &sent["reason"]["error"]["code"]), (&json!(2), &json!("AUTH")));
    assert_eq!(&serde_json::from_value::<Reply>(sent).unwrap(), error.partial().unwrap());
}

#[tokio::test(start_paused = true)]
async fn the_limit_on_parallel_calls_holds_for_any_driver() {
    struct OneShot;
    #[async_trait]
    impl Driver for OneShot {
        async fn step(&self, turn: &mut Turn) -> Result<Flow, EndReason> {
            let mut step = turn.open_step().await?;
            let reply = step.request().await?;
            step.run_tools(&reply).await?;
            Ok(Flow::Done)
        }
    }
    for (limit, seconds) in [(1, 2), (usize::MAX, 1)] {
        let nap = tool("nap", "Sleep", |(): ()| async {
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            Ok(())
        });
        let config = json!({ "maxParallelToolCalls": limit });
        let model = ScriptedModel::new([call("nap").and_call("nap", json!({}))]);
        let builder = testing::harness(&model).tool(nap.access(|()| Access::none()));
        let builder = builder.patch(Patch::new("pool").configure("agent-loop", config));
        let harness = builder.driver(OneShot).build().await.unwrap();
        let (agent, start) = (harness.agent().await.unwrap(), tokio::time::Instant::now());
        agent.run("Rest.").await.unwrap();
        assert_eq!(start.elapsed().as_secs(), seconds);
    }
}

#[tokio::test]
async fn the_text_of_two_replies_is_parted_once() {
    let first = say("Looking.").and_call("ping", json!({}));
    let (_harness, agent) = start(&ScriptedModel::new([first, call("ping"), say("Found.")])).await;
    let text: String = agent.stream("Where?").updates().try_collect().await.unwrap();
    assert_eq!(text, "Looking.\n\nFound.");
}
