use std::future::ready;
use std::sync::Arc;

use dsh_interaction::register_confined_tool;
use dsh_prelude::code::{TOOL_DENIED, UNKNOWN_TOOL};
use dsh_prelude::*;
use tokio::sync::Barrier;

use crate::support::*;

async fn planning(builder: HarnessBuilder) -> (Harness, Agent) {
    let (harness, agent) = start(builder).await;
    typed(&agent, "/plan").await;
    (harness, agent)
}

async fn can_deploy(agent: &Agent) -> bool {
    let used = call(agent, "deploy", json!({})).await;
    assert!(used.error.is_none() || used.result.contains("plan mode is on"), "{used:?}");
    used.error.is_none()
}

#[tokio::test]
async fn only_what_is_known_to_change_nothing_runs() {
    let runs = Count::default();
    let patch = Patch::new("more").configure("plan-mode", json!({ "allowedTools": ["notes"] }));
    let tools = builder().tool(runs.tool("deploy")).tool(runs.tool("notes")).patch(patch);
    let (harness, agent) = planning(tools.tool(runs.tool("look").side_effect_free())).await;

    assert!(!can_deploy(&agent).await);
    fails(&agent, "dploy", json!({}), UNKNOWN_TOOL).await;
    assert_eq!(runs.get(), 0);
    for name in ["look", "notes", "todo_write"] {
        assert_eq!(call(&agent, name, json!({ "todos": [] })).await.error, None);
    }
    assert!(can_deploy(&harness.agent().await.unwrap()).await);
}

#[tokio::test]
async fn a_confined_tool_passes_but_not_its_namesake() {
    let runs = Count::default();
    let (harness, agent) = planning(builder()).await;
    let tools = harness.context().require::<Tools>().unwrap();
    register_confined_tool(&tools, harness.context(), runs.tool("deploy")).unwrap();
    assert!(can_deploy(&agent).await);
    tools.register(agent.context(), runs.tool("deploy")).unwrap();
    assert!(!can_deploy(&agent).await);
}

#[tokio::test]
async fn nobody_is_asked_and_no_listener_gets_a_call_past_the_guard() {
    let (runs, asked) = (Count::default(), Count::default());
    let asking = asked.clone();
    let builder = builder().tool(runs.tool("deploy").approve_if(|()| true));
    let (harness, agent) = planning(builder.approver(move |_| ready(asking.add() < 9))).await;
    assert!(!can_deploy(&agent).await);

    let (first, ran) = (|| harness.context().listen().prepend(), runs.clone());
    first().wrap(|_: PreExecute, _| ready(Ok(Decision::Allow))).unwrap();
    first().wrap(move |call: Execute, _| ready(Ok(call.success(ran.add())))).unwrap();
    assert!(!can_deploy(&agent).await);
    assert_eq!((runs.get(), asked.get()), (0, 0));
}

#[tokio::test]
async fn a_nested_call_is_denied_too() {
    let runs = Count::default();
    let outer = tool_with_context("outer", "Pass on", |(): (), cx: CallContext| async move {
        cx.call_tool("deploy", json!({})).await
    });
    let builder = builder().tool(runs.tool("deploy")).tool(outer.side_effect_free());
    let (_harness, agent) = planning(builder).await;
    fails(&agent, "outer", json!({}), TOOL_DENIED).await;
    assert_eq!(runs.get(), 0);
}

#[tokio::test]
async fn live_descendants_are_bound_for_as_long_as_the_mode_lasts() {
    let (harness, parent) = start(builder().tool(Count::default().tool("deploy"))).await;
    let child = Agent::builder(parent.context()).await.unwrap();
    let grandchild = Agent::builder(child.context()).await.unwrap();
    let forked = Agent::builder(parent.context()).fork(child.session(), None).await.unwrap();
    let stranger = harness.agent().await.unwrap();
    let adopted = Agent::builder(parent.context()).fork(stranger.session(), None).await.unwrap();
    for (line, may) in [("/plan", false), ("/plan off", true)] {
        typed(&parent, line).await;
        for agent in [&child, &grandchild, &forked, &adopted] {
            assert_eq!(can_deploy(agent).await, may);
        }
    }
    typed(&child, "/plan").await;
    assert!(can_deploy(&parent).await && !can_deploy(&grandchild).await);
}

#[tokio::test]
async fn a_call_that_waits_for_its_turn_is_stopped_when_the_mode_begins() {
    let (runs, meeting) = (Count::default(), Arc::new(Barrier::new(2)));
    let (access, held) = (|(): &()| Access::none().write("site"), meeting.clone());
    let slow = tool("slow", "Wait", move |(): ()| {
        let held = held.clone();
        async move { Ok([held.wait().await, held.wait().await].len()) }
    });
    let builder = builder().tool(slow.access(access)).tool(runs.tool("deploy").access(access));
    let (_harness, agent) = start(builder).await;
    let admitted = Arc::new(tokio::sync::Notify::new());
    let notify = admitted.clone();
    let note = move |call: &Guard| {
        (call.name() == "deploy").then(|| notify.notify_one());
        None::<String>
    };
    agent.context().on(note).unwrap();

    agent.send(json!([["slow", {}], ["deploy", {}]]).to_string()).unwrap();
    tokio::join!(meeting.wait(), admitted.notified());
    typed(&agent, "/plan").await;
    meeting.wait().await;
    agent.idle().await;
    assert_eq!((last_use(&agent).await.error.as_deref(), runs.get()), (Some(TOOL_DENIED), 0));
}

#[tokio::test]
async fn a_parked_call_that_is_granted_in_plan_mode_does_not_run() {
    let runs = Count::default();
    let builder = builder().tool(runs.tool("deploy").approve_if(|()| true));
    let (_harness, agent) = start(builder.approver(|_| ready(Approval::Parked))).await;
    agent.run(prompt("deploy", json!({}))).await.unwrap_err();
    typed(&agent, "/plan").await;
    agent.answer(&agent.approvals().await.unwrap()[0].id, true, "owner").await.unwrap();
    assert_eq!((last_use(&agent).await.error.as_deref(), runs.get()), (Some(TOOL_DENIED), 0));
}
