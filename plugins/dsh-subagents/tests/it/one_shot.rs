//! Children that give one result.

use std::sync::Arc;

use dsh_prelude::*;
use dsh_subagents::{Delegation, OutputSchema, StopReason, SubagentEnded, SubagentProvider};
use dsh_subagents::{SubagentResult, SubagentStarted};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::support::*;

#[tokio::test]
async fn a_fork_knows_finished_turns_and_a_spawn_nothing() {
    let model = puppet();
    let harness = builder(&model).build().await.unwrap();
    let agent = harness.agent().await.unwrap();
    agent.run("plum").await.unwrap();
    for (tool, length) in [("subagent_fork", 3), ("subagent", 1)] {
        assert_eq!(
            agent.run(call(tool, wait_for(tool))).await.unwrap().text,
            format!("heard {tool}")
        );
        let asked = model.requests().into_iter().rev().nth(1).unwrap();
        assert_eq!(asked.messages.len(), length);
    }
    assert_eq!(live(&harness).len(), 1);
}

#[tokio::test]
async fn sibling_calls_overlap() {
    let barrier = Arc::new(tokio::sync::Barrier::new(3));
    let meet = tool("meet", "Meet", move |(): ()| {
        let barrier = barrier.clone();
        async move { Ok(barrier.wait().await.is_leader()) }
    });
    let harness = builder(&puppet()).tool(meet).build().await.unwrap();
    let agent = harness.agent().await.unwrap();
    let one = json!(["subagent", wait_for(&call("meet", json!({})))]);
    soon(agent.run(json!([one, one, one]).to_string())).await.unwrap();
    let uses = testing::tool_uses(agent.session()).await.unwrap();
    assert_eq!(uses.iter().filter(|it| it.result == "false").count(), 2);
}

#[tokio::test]
async fn a_failure_is_an_error_with_the_partial_text_and_no_secret() {
    let harness = builder(&puppet()).build().await.unwrap();
    let agent = harness.agent().await.unwrap();
    agent.run("inherited").await.unwrap();
    for (prompt, why) in [("truncate", "output limit"), ("fail", "AUTH")] {
        agent.run(call("subagent_fork", wait_for(prompt))).await.unwrap();
        let used = testing::tool_uses(agent.session()).await.unwrap().pop().unwrap();
        assert_eq!(used.error.as_deref(), Some("SUBAGENT_FAILED"));
        assert!(used.result.contains(why) && used.result.ends_with("half"), "{}", used.result);
        assert!(!used.result.contains("sk-secret"));
    }
}

#[tokio::test]
async fn cancelled_and_dropped_runs_end_once_and_leave_nothing() {
    let model = puppet();
    let harness = builder(&model).build().await.unwrap();
    let (agent, subagents) = (harness.agent().await.unwrap(), service(&harness));
    let (starts, ends) = (Arc::new(Mutex::new(vec![])), Arc::new(Mutex::new(vec![])));
    let (started, ended, cx) = (starts.clone(), ends.clone(), agent.context());
    cx.on(move |it: &SubagentStarted| started.lock().push(it.run_id.clone())).unwrap();
    cx.on(move |it: &SubagentEnded| ended.lock().push(it.start.run_id.clone())).unwrap();

    let cancel = CancellationToken::new();
    let run = subagents.start(&agent, spawn("stall").cancel(cancel.clone())).await.unwrap();
    cancel.cancel();
    assert_eq!(soon(run).await.stop_reason, StopReason::Aborted);
    drop(subagents.start(&agent, spawn("stall")).await.unwrap());
    until(|| live(&harness).len() == 1).await;
    assert_eq!(starts.lock().len(), 2);
    assert_eq!(*ends.lock(), *starts.lock());
}

#[tokio::test]
async fn a_one_shot_child_waits_for_its_own_children() {
    let harness = builder(&puppet()).build().await.unwrap();
    let agent = harness.agent().await.unwrap();
    let prompt = call("subagent", json!({ "description": "task", "prompt": "deep" }));
    let result = soon(service(&harness).run(&agent, spawn(&prompt))).await.unwrap();
    assert!(result.is_completed() && result.output.ends_with("heard deep"), "{result:?}");
    assert_eq!(live(&harness).len(), 1);
}

fn schema() -> OutputSchema {
    let count = json!({ "type": "array", "items": { "type": "integer" } });
    let form = json!({ "oneOf": [{ "const": 1 }, { "enum": ["a", null] }] });
    let properties = json!({ "counts": count, "form": form });
    let (required, kind) = (["counts"], "object");
    OutputSchema::new(json!({
        "type": kind, "properties": properties, "required": required, "additionalProperties": false
    }))
    .unwrap()
}

#[tokio::test]
async fn only_a_valid_structured_answer_counts_and_nothing_runs_after_it() {
    let late = tool("late", "Too late", |(): ()| async { Ok("ran") });
    let folder = tempfile::tempdir().unwrap();
    let harness = builder(&puppet()).tool(late).store_sessions_in(folder.path());
    let harness = harness.build().await.unwrap();
    let (agent, subagents) = (harness.agent().await.unwrap(), service(&harness));
    let answer = |counts| json!(["structured_output", { "counts": counts }]);
    let prompt = json!([answer(json!("x")), answer(json!([1])), ["late", {}], answer(json!([2]))]);
    let asked = spawn(&prompt.to_string()).id("child").schema(schema());
    let result = subagents.run(&agent, asked).await.unwrap();
    assert_eq!(result.structured, Some(json!({ "counts": [1] })));
    let uses = testing::tool_uses(&log_of(&harness, "child").await).await.unwrap();
    let codes: Vec<_> = uses.iter().map(|it| it.error.as_deref()).collect();
    assert_eq!(codes, [Some("INVALID_ARGS"), None, Some("TOOL_DENIED"), Some("TOOL_DENIED")]);

    let prose = subagents.run(&agent, spawn("prose").schema(schema())).await.unwrap();
    assert_eq!((prose.stop_reason, prose.structured), (StopReason::Error, None));
}

#[test]
fn values_are_held_to_the_schema() {
    assert_eq!(schema().validate(&json!({ "counts": [1.0], "form": 1.0 })), Ok(()));
    for (value, problem) in [
        (json!([]), "$ must have the type"),
        (json!({}), "$.counts is required"),
        (json!({ "counts": [1, 1.5] }), "$.counts[1] must"),
        (json!({ "counts": [], "more": 1 }), "$.more is not allowed"),
        (json!({ "counts": [], "form": "b" }), "$.form must fit exactly one"),
    ] {
        assert!(schema().validate(&value).unwrap_err().starts_with(problem), "{value}");
    }
}

#[test]
fn a_schema_outside_the_subset_is_refused() {
    let deep = (0..40).fold(json!({}), |inner, _| json!({ "type": "object", "items": inner }));
    for (schema, place) in [
        (json!({ "type": "array" }), "root"),
        (json!({ "type": "object", "properties": { "a": { "minimum": 1 } } }), "a.minimum"),
        (json!({ "type": "object", "required": "a" }), "schema.required"),
        (deep, "deep"),
    ] {
        let error = OutputSchema::new(schema).unwrap_err();
        assert!(error.code() == "UNSUPPORTED_SCHEMA" && error.message().contains(place), "{error}");
    }
}

pub(crate) struct Elsewhere;

#[async_trait]
impl SubagentProvider for Elsewhere {
    async fn start(
        &self,
        _: &Agent,
        asked: Delegation,
    ) -> Result<BoxFuture<'static, SubagentResult>, Error> {
        Ok(Box::pin(async move { SubagentResult::new(StopReason::Completed, asked.prompt.text()) }))
    }
}

#[tokio::test]
async fn what_a_provider_cannot_do_is_refused() {
    let harness = builder(&puppet()).build().await.unwrap();
    let (agent, subagents) = (harness.agent().await.unwrap(), service(&harness));
    subagents.register_provider(harness.context(), "far", Elsewhere).unwrap();
    let far = || Delegation::new("far", "echo");
    assert_eq!(subagents.run(&agent, far()).await.unwrap().output, "echo");
    let filtered = far().tool_filter(Restriction::deny(["x"]));
    for asked in
        [far().max_depth(2), far().persona("x"), far().model("x"), far().schema(schema()), filtered]
    {
        assert_eq!(
            subagents.run(&agent, asked).await.unwrap_err().code(),
            "UNSUPPORTED_CAPABILITY"
        );
    }
    let continued = subagents.start_continuable(&agent, far()).await;
    assert_eq!(continued.unwrap_err().code(), "UNSUPPORTED_CAPABILITY");
    let unknown = subagents.run(&agent, Delegation::new("nowhere", "x")).await;
    assert_eq!(unknown.unwrap_err().code(), "UNKNOWN_SUBAGENT_PROVIDER");
}

#[cfg(feature = "jobs")]
#[tokio::test]
async fn in_the_background_it_is_a_job() {
    use dsh_workspace::{JobToolsPlugin, Jobs, JobsPlugin};

    let harness = builder(&puppet()).plugin(JobsPlugin, ());
    let harness = harness.plugin(JobToolsPlugin, Default::default()).build().await.unwrap();
    let agent = harness.agent().await.unwrap();
    let task = json!({ "description": "task", "prompt": "later", "run_in_background": true });
    agent.run(call("subagent_fork", task)).await.unwrap();
    let job = harness.context().require::<Jobs>().unwrap().get(Some(agent.id()), "subagent-1");
    soon(job.unwrap().ended()).await;
    settle(&agent).await;
    let read = agent.run(call("job_output", json!({ "job_id": "subagent-1" }))).await.unwrap();
    assert!(read.text.contains("heard later"), "{read}");
}
