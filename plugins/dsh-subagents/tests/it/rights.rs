//! A child has no right that its parent lacks.

use dsh_interaction::{PlanMode, PlanModePlugin};
use dsh_prelude::tools::{ApprovalPolicy, Approvals};
use dsh_prelude::*;
use dsh_subagents::{Delegation, Delivery};

use crate::support::*;

fn with_tools(model: &ScriptedModel) -> HarnessBuilder {
    let does = |name| tool(name, "Change something", |(): ()| async { Ok("ran") });
    let builder = builder(model).tool(does("a")).tool(does("b")).tool(does("c"));
    builder.tool(does("risky").approve_if(|()| true))
}

/// What a new child of each provider, and a grandchild, read when they call the tool.
async fn attempts(agent: &Agent, name: &str) -> Vec<String> {
    let direct = call(name, json!({}));
    let nested = call("subagent", wait_for(&direct));
    let mut results = Vec::new();
    for (tool, prompt) in [("subagent", &direct), ("subagent_fork", &direct), ("subagent", &nested)]
    {
        results.push(soon(agent.run(call(tool, wait_for(prompt)))).await.unwrap().text);
    }
    results
}

fn all_have_a_key(model: &Recorded) {
    let requests = model.requests();
    assert!(requests.len() > 3 && requests.iter().all(|request| request.api_key.is_some()));
}

fn all_say(results: Vec<String>, part: &str) {
    assert!(
        !results.is_empty() && results.iter().all(|result| result.contains(part)),
        "{results:?}"
    );
}

#[tokio::test]
async fn restrictions_and_guards_bind_descendants() {
    let harness = with_tools(&puppet()).build().await.unwrap();
    let agent = harness.agent().restrict(Restriction::deny(["a"])).await.unwrap();
    agent.context().on(|call: &Guard| (call.name() == "b").then(|| "guarded".into())).unwrap();
    all_say(attempts(&agent, "a").await, "unknown tool");
    all_say(attempts(&agent, "b").await, "guarded");
    assert_eq!(attempts(&agent, "c").await, ["ran"; 3]);
    let allowed = spawn(&call("a", json!({}))).tool_filter(Restriction::allow(["a"]));
    all_say(vec![service(&harness).run(&agent, allowed).await.unwrap().output], "unknown tool");
}

#[tokio::test]
async fn children_ask_for_approval_only_if_configured_and_while_the_parent_may() {
    let harness = with_tools(&puppet()).build().await.unwrap();
    let agent = harness.agent().approver(|_| async { true }).await.unwrap();
    all_say(attempts(&agent, "risky").await, "Error");

    let ask = Patch::new("test").configure("subagent", json!({ "approval": "ask" }));
    let harness = with_tools(&puppet()).patch(ask).build().await.unwrap();
    let parking = harness.agent().approver(|_| async { Approval::Parked }).await.unwrap();
    let asked = spawn(&call("risky", json!({})));
    let result = service(&harness).run(&parking, asked).await.unwrap();
    assert!(result.is_completed() && result.output.starts_with("Error"), "{result:?}");

    let agent = harness.agent().approver(|_| async { true }).await.unwrap();
    assert_eq!(attempts(&agent, "risky").await, ["ran"; 3]);
    let subagents = service(&harness);
    subagents.start_continuable(&agent, spawn("hello").id("kid")).await.unwrap();
    settle(&agent).await;
    let approvals = harness.context().require::<Approvals>().unwrap();
    approvals.set_policy(agent.session(), ApprovalPolicy::Never).unwrap();
    let risky = call("risky", json!({})).into();
    subagents.deliver(&agent, "kid", risky, Delivery::FollowUp).await.unwrap();
    settle(&agent).await;
    all_say(heard(agent.session(), "subagent-settled").split_off(1), "Error");
}

#[tokio::test]
async fn a_child_uses_its_parents_key_and_cannot_reach_the_harnesss() {
    let (model, other) = (puppet(), puppet());
    let harness = builder(&model).adapter("other", other.clone()).build().await.unwrap();
    let agent = harness.agent().api_key("tenant").await.unwrap();
    attempts(&agent, "list_agents").await;
    all_have_a_key(&model);
    let moved = service(&harness).run(&agent, spawn("x").model_provider("other")).await;
    assert_eq!((moved.unwrap_err().code(), other.requests().len()), ("INVALID_AGENT", 0));
}

#[tokio::test]
async fn a_budget_covers_the_whole_tree() {
    let model = puppet();
    let harness = builder(&model).build().await.unwrap();
    let agent = harness.agent().budget(Budget::new().tokens_per_session(30)).await.unwrap();
    let nest = |prompt: String, _| call("subagent", wait_for(&prompt));
    let ended = agent.run((0..3).fold("deep".into(), nest)).await;
    assert_eq!((ended.unwrap_err().code(), model.requests().len()), ("BUDGET", 3));
    service(&harness).start_continuable(&agent, spawn("more")).await.unwrap();
    settle(&agent).await;
    assert_eq!(model.requests().len(), 3);
}

#[tokio::test]
async fn a_planning_agent_delegates_but_only_to_children_that_plan_mode_binds() {
    let harness = with_tools(&puppet()).plugin(PlanModePlugin, Default::default());
    let harness = harness.build().await.unwrap();
    let (agent, subagents) = (harness.agent().await.unwrap(), service(&harness));
    harness.context().require::<PlanMode>().unwrap().set(agent.session(), true).await.unwrap();
    let inner = call("a", json!({}));
    for tool in ["subagent", "subagent_fork"] {
        let result = agent.run(call(tool, wait_for(&inner))).await.unwrap().text;
        all_say(vec![result], "plan mode is on, and `a`");
    }
    let report = spawn(&call("report", json!({ "output": "seen" })));
    subagents.start_continuable(&agent, report).await.unwrap();
    settle(&agent).await;
    assert_eq!(heard(agent.session(), "subagent-report").len(), 1);

    subagents.register_provider(agent.context(), "far", crate::one_shot::Elsewhere).unwrap();
    let far = subagents.run(&agent, Delegation::new("far", "x")).await;
    assert_eq!(far.unwrap_err().code(), "TOOL_DENIED");
}

#[tokio::test]
async fn a_child_resumed_in_another_harness_keeps_its_limits_setup_and_depth() {
    let (folder, model) = (tempfile::tempdir().unwrap(), puppet());
    let start = async || {
        let shallow = Patch::new("test").configure("subagent", json!({ "maxDepth": 1 }));
        let harness = with_tools(&model).store_sessions_in(folder.path()).patch(shallow);
        let harness = harness.build().await.unwrap();
        let name = |child: AgentBuilder, name: &Value| Ok(child.prompt(format!("You are {name}.")));
        service(&harness).register_setup(harness.context(), "name", name).unwrap();
        let agent = harness.agent().open("root").restrict(Restriction::deny(["a"]));
        (agent.api_key("tenant").approver(|_| async { true }).await.unwrap(), harness)
    };
    let (agent, harness) = start().await;
    let asked =
        spawn("hello").id("kid").tool_filter(Restriction::deny(["b"])).setup("name", json!(7));
    service(&harness).start_continuable(&agent, asked).await.unwrap();
    settle(&agent).await;
    harness.shutdown().await.unwrap();

    let (agent, harness) = start().await;
    let all = json!([["a", {}], ["b", {}], ["c", {}], ["risky", {}], ["subagent", wait_for("x")]]);
    let all = all.to_string().into();
    service(&harness).deliver(&agent, "kid", all, Delivery::FollowUp).await.unwrap();
    settle(&agent).await;
    let child = log_of(&harness, "kid").await;
    let uses = testing::tool_uses(&child).await.unwrap();
    let codes: Vec<_> = uses.iter().map(|it| it.error.as_deref().unwrap_or("ok")).collect();
    assert_eq!(codes, ["UNKNOWN_TOOL", "UNKNOWN_TOOL", "ok", "TOOL_DENIED", "DEPTH_EXCEEDED"]);
    assert!(child.request().unwrap().system.unwrap().contains("You are 7."));
    all_have_a_key(&model);
}
