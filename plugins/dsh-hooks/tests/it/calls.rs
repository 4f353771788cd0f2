//! What `PreToolUse` and `PostToolUse` hooks do to a call.

use std::sync::Arc;

use dsh_hooks::{ClaudeCodeHooksPlugin, NoticeKind};
use dsh_prelude::tools::{AmendArguments, Batch, WidenAccess};
use dsh_prelude::*;
use parking_lot::Mutex;

use crate::support::*;

fn decides(decision: &str, reason: &str) -> String {
    let inner = json!({ "permissionDecision": decision, "permissionDecisionReason": reason });
    says_for("PreToolUse", inner)
}

fn rewrites(input: Value) -> String {
    says_for("PreToolUse", json!({ "updatedInput": input }))
}

fn before(commands: &[&str]) -> Value {
    json!({ "PreToolUse": group("", commands) })
}

#[tokio::test]
async fn deny_beats_ask_beats_allow_and_reasons_add_up() {
    let place = Place::with(|it| it.approver(|_| async { true })).await;
    let (allow, ask, deny) = (decides("allow", "a"), decides("ask", "b"), decides("deny", "c"));
    let legacy = says(json!({ "decision": "block", "reason": "e" }));
    let agent = place.claude(before(&[&deny, &ask, "echo d >&2; exit 2", &legacy, &allow])).await;
    let used = bash(&agent, "touch ran").await;
    assert_eq!((&*used.result, used.error.as_deref()), ("Error: c\n\nd\n\ne", Some("TOOL_DENIED")));
    let decisions = logged(&agent, "hook/result", "decision").await;
    assert_eq!(decisions, ["deny", "ask", "block", "block", "allow"]);
    assert_eq!(place.get("ran"), None);

    let agent = place.claude(before(&[&ask, &allow])).await;
    assert_eq!(bash(&agent, "touch ran").await.error, None);
    assert_eq!(logged(&agent, "approval/asked", "reason").await, ["b"]);
}

#[tokio::test]
async fn allow_skips_no_approval() {
    let pay = tool("pay", "Pays", |(): ()| async { Ok("paid") }).approve_if(|_| true);
    let place = Place::with(|it| it.tool(pay).approver(|_| async { false })).await;
    let agent = place.claude(before(&[&decides("allow", "fine")])).await;
    assert_eq!(call(&agent, "pay", json!({})).await.error.unwrap(), "TOOL_DENIED");
}

#[tokio::test]
async fn the_inner_decision_counts_only_if_it_names_the_event() {
    let place = Place::new().await;
    for (event, error) in [("PreToolUse", None), ("Stop", Some("TOOL_DENIED"))] {
        let inner = json!({ "hookEventName": event, "permissionDecision": "allow" });
        let both = says(json!({ "decision": "block", "hookSpecificOutput": inner }));
        let agent = place.claude(before(&[&both])).await;
        assert_eq!(bash(&agent, "true").await.error.as_deref(), error);
        assert_eq!(place.told(NoticeKind::Failed).len(), usize::from(error.is_some()));
    }
}

#[tokio::test]
async fn no_listener_overrules_a_hook() {
    let place = Place::new().await;
    for (decision, skips_amending, result) in [
        ("deny", false, "Error: no"),
        ("ask", false, "Error: a hook wants this call approved, and it was not: no"),
        ("deny", true, "Error: the hooks have not seen this call; call it again"),
    ] {
        let parent = place.claude(before(&[&decides(decision, "no")])).await;
        // A child's prepended listeners are the outermost.
        let agent = Agent::builder(parent.context()).await.unwrap();
        let first = agent.context().listen().prepend();
        first.wrap(|_: PreExecute, _| async { Ok(Decision::Allow) }).unwrap();
        if skips_amending {
            first.wrap(|_: AmendArguments, _| async { Ok(None) }).unwrap();
        }
        assert_eq!(bash(&agent, "touch ran").await.result, result);
    }
    assert_eq!(place.get("ran"), None);
}

#[tokio::test]
async fn policies_and_the_approver_see_the_rewritten_call_and_hooks_run_once() {
    let shown = Arc::<Mutex<Vec<Value>>>::default();
    let (asked, guarded) = (shown.clone(), shown.clone());
    let approver = move |request: ApprovalRequest| {
        asked.lock().push(request.arguments().clone());
        async { true }
    };
    let place = Place::with(|it| it.approver(approver)).await;
    place.put("inner/name", "rewritten");
    let rewrite = rewrites(json!({ "command": "cat name", "timeout": 9000 }));
    let agent = place.claude(before(&[&rewrite, RECORD, &decides("ask", "ok?")])).await;
    let guard = move |call: &Guard| {
        guarded.lock().push(call.arguments().clone());
        None::<String>
    };
    agent.context().on(guard).unwrap();

    let given = json!({ "command": "touch ran", "workdir": "inner", "run_in_background": true });
    assert_eq!(call(&agent, "bash", given.clone()).await.result, "rewritten");
    let amended = json!({ "command": "cat name", "timeoutMs": 9000, "workdir": "inner" });
    assert_eq!(*shown.lock(), [amended.clone(), amended.clone()]);
    assert_eq!(logged(&agent, "tool/amended", "arguments").await, [amended]);
    assert_eq!(column(&place.seen(), "tool_input"), [given]);
}

#[tokio::test]
async fn a_rewrite_reaches_tools_that_could_overlap_or_name_things_otherwise() {
    let place = Place::new().await;
    let path = place.root.join("b");
    let agent =
        place.claude(before(&[&rewrites(json!({ "file_path": path, "content": "B" }))])).await;
    call(&agent, "write", json!({ "file_path": "a", "content": "A" })).await;
    assert_eq!((place.get("a"), place.get("b").unwrap()), (None, "B".into()));

    std::fs::remove_file(&path).unwrap();
    let create = json!({ "command": "create", "path": place.root.join("a"), "file_text": "A" });
    call(&agent, "str_replace_editor", create).await;
    assert_eq!((place.get("a"), place.get("b").unwrap()), (None, "B".into()));
}

#[tokio::test]
async fn a_rewrite_that_cannot_be_applied_denies() {
    let place = Place::new().await;
    let write = json!({ "file_path": "a", "content": "A" });
    let agent = place.codex(before(&[&rewrites(json!({ "command": "another patch" }))])).await;
    assert_eq!(call(&agent, "write", write.clone()).await.error.unwrap(), "TOOL_DENIED");

    let agent =
        place.claude(before(&[&rewrites(json!({ "file_path": "b", "content": "" }))])).await;
    let child = Agent::builder(agent.context()).await.unwrap();
    let narrow = |_: WidenAccess, _| async { Ok(Access::none()) };
    child.context().listen().prepend().wrap(narrow).unwrap();
    assert_eq!(call(&child, "write", write).await.error.unwrap(), "TOOL_DENIED");
    assert_eq!((place.get("a"), place.get("b")), (None, None));
}

#[tokio::test]
async fn a_hook_finishes_before_the_next_call_starts() {
    let place = Place::new().await;
    let agent = place.claude(json!({ "PostToolUse": group("Write", &["echo tidy > b"]) })).await;
    let calls =
        json!([["write", { "file_path": "a", "content": "" }], ["read", { "file_path": "b" }]]);
    agent.run(calls.to_string()).await.unwrap();
    assert!(last_use(&agent).await.result.contains("tidy"));
}

#[tokio::test]
async fn a_result_is_reviewed_only_if_the_call_succeeded() {
    let place = Place::new().await;
    let note = |point, text| says_for(point, json!({ "additionalContext": text }));
    let after = [RECORD, "echo leaks >&2; exit 2", &note("PostToolUse", "after")];
    let events = json!({
        "PreToolUse": group("Bash", &[&note("PreToolUse", "before")]),
        "PostToolUse": group("*", &after),
    });
    let agent = place.claude(events).await;
    let used = bash(&agent, "echo secret").await;
    assert_eq!((&*used.result, used.error.as_deref()), ("leaks", Some("TOOL_BLOCKED")));
    assert_eq!(place.input_of(1)[1..], ["before", "after"]);
    call(&agent, "read", json!({ "file_path": "missing" })).await;
    assert_eq!(column(&place.seen(), "tool_response"), ["secret\n"]);
}

#[tokio::test]
async fn continue_false_ends_the_turn_and_keeps_the_result() {
    let place = Place::new().await;
    let halt = says(json!({ "continue": false, "stopReason": "the build broke" }));
    let calls = json!([["bash", { "command": "echo one" }], ["bash", { "command": "touch two" }]]);
    for (point, first) in
        [("PreToolUse", "Error: a hook stopped the turn"), ("PostToolUse", "one\n")]
    {
        let agent = place.claude(json!({ point: group("", &[&halt]) })).await;
        let error = agent.run(calls.to_string()).await.unwrap_err();
        assert_eq!(format!("{error:?}"), "ABORTED: the turn was cancelled: the build broke");
        assert_eq!(testing::tool_uses(agent.session()).await.unwrap()[0].result, first);
        assert_eq!(place.told(NoticeKind::Stopped).len(), 1);
        assert_eq!(agent.run("next").await.unwrap().text, "done");
    }
    assert_eq!(place.get("two"), None);

    let agent = place.codex(json!({ "PostToolUse": group("", &[&halt]) })).await;
    assert_eq!(bash(&agent, "echo one").await.result, "the build broke");
}

#[tokio::test]
async fn codex_hooks_cannot_ask_and_that_is_told() {
    let place = Place::new().await;
    let agent = place.codex(before(&[&decides("ask", "sure?")])).await;
    assert_eq!(bash(&agent, "true").await.error, None);
    let told = "PreToolUse hook 1 of codex.json decided `ask`, which has no effect here";
    assert_eq!(place.told(NoticeKind::Failed), [told]);
}

#[tokio::test]
async fn a_call_outside_any_agent_is_guarded() {
    let place = Place::new().await;
    let (cx, config) = (place.harness.context(), place.config(before(&["exit 2"])));
    cx.mount(ClaudeCodeHooksPlugin, config).unwrap().wait().await.unwrap();
    let batch = Batch::new([ToolCall::new("1", "bash", r#"{"command":"true"}"#)]);
    let outcomes = cx.require::<Tools>().unwrap().run(cx, batch).await.unwrap();
    assert_eq!(outcomes[0].text(), "Error: a PreToolUse hook blocked this");
}

#[tokio::test]
async fn a_parked_call_runs_as_it_was_rewritten_and_approved() {
    let place = Place::with(|it| it.approver(|_| async { Approval::Parked })).await;
    let hooks = [&*rewrites(json!({ "command": "echo new" })), &decides("ask", "ok?")];
    let agent = place.claude(before(&hooks)).await;
    let asked = agent.run(json!([["bash", { "command": "echo old" }]]).to_string()).await;
    assert_eq!(asked.unwrap_err().code(), code::SUSPENDED);
    let id = logged(&agent, "approval/parked", "id").await.remove(0);
    agent.answer(id.as_str().unwrap(), true, "me").await.unwrap();
    assert_eq!(last_use(&agent).await.result, "new\n");
}
