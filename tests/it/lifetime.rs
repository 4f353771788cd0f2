//! Handles, unloading and children.

use std::sync::Arc;

use dsh_prelude::agents::{AgentDisposed, Status, StatusChanged};
use dsh_prelude::*;

use crate::support::*;

#[tokio::test]
async fn dropping_the_last_handle_lets_the_work_finish_and_then_frees_everything() {
    let harness = testing::harness(&oks(2)).build().await.unwrap();
    let (census, state) = (harness.kernel().census(), Arc::new(()));
    let agent = harness.agent().id("a").state(state.clone()).await.unwrap();
    drop(agent.clone());
    let watcher = agents(&harness).get("a").unwrap();
    agent.send("one").unwrap();
    agent.send("two").unwrap();
    drop(agent);
    until(|| agents(&harness).list().is_empty()).await;
    assert_eq!(history(&watcher), ["one", "ok", "two", "ok"]);
    assert_eq!(watcher.send("three").unwrap_err().code(), code::AGENT_DISPOSED);
    drop(watcher);
    until(|| Arc::strong_count(&state) == 1 && harness.kernel().census() == census).await;
}

#[tokio::test]
async fn work_that_a_listener_adds_as_an_ownerless_agent_goes_idle_is_done() {
    let (harness, agent) = start(&oks(2)).await;
    let more = Message::user("two");
    let go_on = move |changed: &StatusChanged| match changed.status {
        Status::Idle => changed.agent.send(more.clone()),
        _ => Ok(()),
    };
    agent.context().on(go_on).unwrap();
    let watcher = agents(&harness).get(agent.id()).unwrap();
    agent.send("one").unwrap();
    drop(agent);
    until(|| agents(&harness).list().is_empty()).await;
    assert_eq!(history(&watcher), ["one", "ok", "two", "ok"]);
}

#[tokio::test]
async fn a_handle_from_a_lookup_cannot_dispose() {
    let (harness, agent) = start(&oks(1)).await;
    let found = agents(&harness).get(agent.id()).unwrap();
    assert_eq!(found.dispose().await.unwrap_err().code(), code::NOT_OWNER);
    found.run("hi").await.unwrap();
}

#[tokio::test]
async fn disposal_closes_the_turn_then_the_scope_then_announces_and_starts_nothing_queued() {
    let (harness, agent, _gate, turn) = busy(&waits_then_oks(0)).await;
    let (heard, queued) = (Heard::default(), agent.stream("second"));
    let (cleanup, session) = (heard.clone(), agent.session().clone());
    agent.context().defer(move || cleanup.push(format!("{:?}", session.open_turn()))).unwrap();
    heard.name_of::<AgentDisposed>(harness.context());
    let (first, second) = tokio::join!(agent.dispose(), agent.dispose());
    first.and(second).unwrap();
    assert_eq!(heard.all(), ["None", "agent/disposed"]);
    assert!(turn.reply().await.unwrap_err().to_string().contains("agent was disposed"));
    assert_eq!(queued.reply().await.unwrap_err().code(), code::AGENT_DISPOSED);
    assert_eq!(endings(&agent).await, ["aborted"]);
    assert_eq!(texts(&agent.inbox()), ["second"]);
}

#[tokio::test]
async fn an_agent_ends_with_the_context_that_created_it() {
    let harness = testing::harness(&oks(0)).build().await.unwrap();
    let creator = harness.context().open_scope().unwrap();
    let agent = Agent::builder(creator.context()).await.unwrap();
    creator.dispose().await;
    assert!(agents(&harness).list().is_empty());
    assert_eq!(agent.run("hi").await.unwrap_err().code(), code::AGENT_DISPOSED);
}

#[tokio::test]
async fn a_child_inherits_owner_folder_state_and_tools_and_ends_with_its_parent() {
    let model = ScriptedModel::new([say("ok").then_stall()]);
    let harness = testing::harness(&model).tool(named("ping")).build().await.unwrap();
    let folder = std::env::temp_dir();
    let parent = harness.agent().owner("acme").cwd(&folder).state(7_u8).tool(named("own"));
    let parent = parent.await.unwrap();
    let child = Agent::builder(parent.context()).cwd("sub").await.unwrap();
    let header = child.session().header();
    assert_eq!((header.owner.as_deref(), header.delegation_depth), (Some("acme"), 1));
    assert_eq!(header.parent_session.as_deref(), Some(parent.id()));
    assert_eq!(header.cwd, Some(folder.join("sub")));
    assert_eq!(child.context().value::<u8>().as_deref(), Some(&7));
    assert_eq!(Agent::of(child.context()).unwrap().id(), child.id());

    child.send("hi").unwrap();
    until(|| model.remaining() == 0).await;
    assert_eq!(tool_names(&model.requests()[0]), ["own", "ping"]);
    parent.dispose().await.unwrap();
    assert!(agents(&harness).list().is_empty());
    assert_eq!(endings(&child).await, ["aborted"]);
}

#[tokio::test]
async fn cancelling_a_parent_cancels_and_unloads_the_child_that_its_tool_awaits() {
    let model = ScriptedModel::new([call("delegate"), say("working").then_stall()]);
    let delegate = tool_with_context("delegate", "Asks a child", |(): (), call| async move {
        let child = Agent::builder(call.context()).id("child").await?;
        let reply = call.cancel_token().run_until_cancelled(child.run("task")).await;
        Ok(reply.transpose()?.map(|reply| reply.text))
    });
    let harness = testing::harness(&model).tool(delegate).build().await.unwrap();
    let parent = harness.agent().await.unwrap();
    parent.send("hi").unwrap();
    until(|| model.remaining() == 0).await;
    let child = agents(&harness).get("child").unwrap();
    parent.cancel();
    assert_eq!([endings(&parent).await, endings(&child).await], [["aborted"]; 2]);
    until(|| agents(&harness).get("child").is_none()).await;
}
