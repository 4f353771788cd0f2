use std::sync::Arc;

use dsh_prelude::workspace::{ApprovalRules, Permissions, Rule, RuleDecision, SandboxMode};
use dsh_prelude::*;
use parking_lot::Mutex;

use crate::site::{Asked, Site, World, bash, contains, edit, read, with, write};

fn escalated(call: Asked) -> Asked {
    with(with(call, "sandbox_permissions", "danger-full-access"), "justification", "it is needed")
}

/// Answers every request so, and keeps them.
fn answering(site: &Site, answer: Approval) -> Arc<Mutex<Vec<ApprovalRequest>>> {
    let asked = Arc::<Mutex<Vec<_>>>::default();
    let kept = asked.clone();
    let listener = move |request: ApprovalRequest, _| {
        kept.lock().push(request);
        async move { Ok(answer) }
    };
    site.agent.context().listen().prepend().wrap(listener).unwrap();
    asked
}

async fn with_rules(rules: Value) -> Site {
    Site::with(
        World::Landlock,
        json!({}),
        json!([{ "id": "approval-rules", "config": { "rules": rules } }]),
    )
    .await
}

#[tokio::test]
async fn an_escalation_covers_one_approved_call() {
    let (site, outside) = (Site::new(World::Landlock).await, bash("echo x >>../outside/f"));
    contains(
        &site.fails(escalated(outside.clone()), code::TOOL_DENIED).await,
        "nobody can give it",
    );
    answering(&site, Approval::Rejected);
    site.fails(escalated(outside.clone()), code::TOOL_DENIED).await;
    assert_eq!(site.get("../outside/f"), None);

    let asked = answering(&site, Approval::AllowedOnce);
    assert_eq!(site.ok(escalated(outside.clone())).await, "[no output]");
    contains(&site.ok(outside).await, "Permission denied");
    assert_eq!(site.get("../outside/f").unwrap(), "x\n");
    let [request] = &asked.lock().clone()[..] else { panic!("it was not asked once") };
    assert_eq!(request.arguments()["command"], "echo x >>../outside/f");
    contains(
        request.reason.as_ref().unwrap(),
        "danger-full-access in place of workspace-write: it is needed",
    );
}

#[tokio::test]
async fn a_malformed_escalation_asks_nobody_and_runs_nothing() {
    let site = Site::new(World::Landlock).await;
    let (asked, call) = (answering(&site, Approval::AllowedOnce), bash(": >made"));
    for malformed in [
        with(escalated(call.clone()), "sandbox_permissions", "workspace-write"),
        with(escalated(call.clone()), "sandbox_permissions", "everything"),
        with(escalated(call.clone()), "justification", " "),
        with(call, "justification", "why not"),
    ] {
        site.fails(malformed, code::INVALID_ARGS).await;
    }
    assert_eq!((asked.lock().len(), site.get("made")), (0, None));
}

#[tokio::test]
async fn neither_a_listeners_allow_nor_a_plain_approval_lifts_the_sandbox() {
    let site = with_rules(json!([{ "decision": "ask", "tool": "write" }])).await;
    let asked = answering(&site, Approval::AllowedOnce);
    site.fails(write("../outside/f", ""), code::FS_SANDBOX_DENIED).await;
    let lenient = plugin("lenient", async |cx: Context, (): (), (): ()| {
        cx.listen().prepend().wrap(async |_: PreExecute, _| Ok(Decision::Allow)).map(drop)
    });
    site.harness.apply(Bundle::new("outermost").mount(lenient, ())).await.unwrap();
    contains(
        &site.fails(escalated(bash(": >../outside/f")), code::TOOL_DENIED).await,
        "nobody approved",
    );
    assert_eq!((asked.lock().len(), site.get("../outside/f")), (1, None));
}

#[tokio::test]
async fn the_request_for_an_edit_carries_its_diff() {
    let site = with_rules(json!([{ "decision": "ask", "tool": "edit" }])).await;
    let asked = answering(&site, Approval::AllowedOnce);
    let ((_, first), (_, second)) = (write("f", "one\ntwo\n"), edit("f", "two", "2"));
    site.model.push(ScriptedReply::call("write", first).and_call("edit", second));
    site.model.push(ScriptedReply::text("Done."));
    site.agent.run("Go on.").await.unwrap();
    let path = site.path("f").display().to_string();
    assert_eq!(
        asked.lock()[0].preview,
        Some(format!("--- {path}\n+++ {path}\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n"))
    );
    assert_eq!(site.get("f").unwrap(), "one\n2\n");
}

#[tokio::test]
async fn a_parked_escalation_runs_in_a_later_process() {
    let site = Site::new(World::Landlock).await;
    answering(&site, Approval::Parked);
    site.model.push(ScriptedReply::call("write", escalated(write("../outside/f", "new\n")).1));
    site.agent.run("Go on.").await.unwrap_err();
    let id = site.agent.id().to_owned();
    let site = site.restart(&id).await;
    let parked = site.agent.approvals().await.unwrap().remove(0);
    contains(&parked.preview.unwrap(), "+new\n");
    site.model.push(ScriptedReply::text("Done."));
    site.agent.answer(&parked.id, true, "host").await.unwrap();
    assert_eq!(site.get("../outside/f").unwrap(), "new\n");
}

#[tokio::test]
async fn a_remembered_grant_covers_the_same_call_after_a_resume_until_it_is_forgotten() {
    let (site, call) = (Site::new(World::Landlock).await, escalated(bash("echo * >>../outside/f")));
    let (rule, id) = (Rule::same_call(call.0, &call.1), site.agent.id().to_owned());
    site.service::<ApprovalRules>().remember(site.agent.session(), rule.clone()).unwrap();
    let site = site.restart(&id).await;
    site.ok(with(call.clone(), "justification", "other words")).await;
    assert_eq!(site.logged("approval/decided").await[0]["by"], "rule");
    for other in [
        with(call.clone(), "command", "echo x >>../outside/f"),
        with(call.clone(), "workdir", ".."),
    ] {
        site.fails(other, code::TOOL_DENIED).await;
    }
    let stranger = site.harness.agent().await.unwrap();
    assert_eq!(site.call_as(&stranger, call.clone()).await.error.unwrap(), code::TOOL_DENIED);

    let (rules, session) = (site.service::<ApprovalRules>(), site.agent.session());
    rules.remember(session, Rule::new(RuleDecision::Deny, "bash")).unwrap_err();
    rules.forget(session, rule).unwrap();
    site.fails(call, code::TOOL_DENIED).await;
    assert_eq!(site.get("../outside/f").unwrap(), "*\n");
}

#[tokio::test]
async fn a_wildcard_in_a_grant_covers_no_second_command_and_no_unnamed_escalation() {
    let site = with_rules(json!([
        { "decision": "allow", "tool": "bash", "arguments": { "command": "touch *", "sandbox_permissions": "*" } },
        { "decision": "ask", "tool": "ba*" },
        { "decision": "allow", "tool": "bash", "arguments": { "command": "echo *" } },
    ]))
    .await;
    site.ok(escalated(bash("touch ../outside/f"))).await;
    assert!(site.get("../outside/f").is_some());
    assert_eq!(site.ok(bash("echo hi")).await, "hi\n");
    site.fails(escalated(bash("echo hi")), code::TOOL_DENIED).await;
    for tail in ["; id", " && id", " | id", "\nid", " $(id)", " `id`", " >f"] {
        site.fails(bash(&format!("echo hi{tail}")), code::TOOL_DENIED).await;
    }
}

#[tokio::test]
async fn a_denial_holds_by_any_route_and_over_any_grant() {
    let site = with_rules(json!([
        { "decision": "allow", "tool": "*" },
        { "decision": "deny", "tool": "*", "arguments": { "file_path": "private/**" } },
        { "decision": "deny", "tool": "bash", "arguments": { "command": "git push*" } },
    ]))
    .await;
    site.put("private/deep/f", "");
    site.put("public", "");
    site.link("link", "private");
    for path in
        ["private/deep/f", "./private/../link/deep/f", site.path("private/new").to_str().unwrap()]
    {
        contains(&site.fails(read(path), code::TOOL_DENIED).await, "a rule forbids");
    }
    let view = json!({ "command": "view", "path": site.path("private/deep/f") });
    site.fails(("str_replace_editor", view), code::TOOL_DENIED).await;
    site.fails(bash("true && git  push origin"), code::TOOL_DENIED).await;
    site.ok(read("private/../public")).await;

    let malformed = "- { id: approval-rules, config: { rules: [{ decision: deny, tool: read, arguments: { path: '[' } }] } }";
    contains(
        site.harness.apply(Patch::yaml("bad", malformed)).await.unwrap_err().message(),
        "glob",
    );
}

#[tokio::test]
async fn an_argument_that_the_tool_ignores_is_no_decoy() {
    let site = with_rules(json!([
        { "decision": "deny", "tool": "*", "arguments": { "file_path": "private/**" } },
        { "decision": "ask", "tool": "*" },
        { "decision": "allow", "tool": "*", "arguments": { "path": "docs/**" } },
    ]))
    .await;
    site.put("private/f", "secret");
    for decoy in [json!("public"), json!(1), Value::Null] {
        let view = json!({ "command": "view", "path": site.path("private/f"), "file_path": decoy });
        contains(
            &site.fails(("str_replace_editor", view), code::TOOL_DENIED).await,
            "a rule forbids",
        );
    }
    for call in [write("made", "x"), bash(": >made")] {
        site.fails(with(call, "path", "docs/f"), code::TOOL_DENIED).await;
    }
    assert_eq!(site.get("made"), None);
    site.ok(write("docs/f", "x")).await;
}

#[tokio::test]
async fn a_path_in_a_denial_means_what_people_expect() {
    for (pattern, denied, allowed) in [
        ("*.rs", "c/src/main.rs", "c/notes"),
        ("c/", "c/src/main.rs", "cc"),
        ("c/src", "c/src/main.rs", "d/c/src"),
        ("**/.ssh/**", "../outside/.ssh/key", "../outside/key"),
        ("work", "c/work/f", "f"),
        (
            "~/dsh-test-folder/**",
            &format!("{}/dsh-test-folder/f", std::env::var("HOME").unwrap()),
            "f",
        ),
    ] {
        let site = with_rules(
            json!([{ "decision": "deny", "tool": "Read", "arguments": { "file_path": pattern } }]),
        )
        .await;
        site.fails(read(denied), code::TOOL_DENIED).await;
        site.fails(read(allowed), code::FS_NOT_FOUND).await;
    }
}

#[tokio::test]
async fn config_that_would_protect_nothing_is_refused() {
    let site = Site::new(World::Landlock).await;
    for (id, config, reason) in [
        (
            "approval-rules",
            json!({ "rules": [{ "decision": "deny", "tool": "bash", "arguments": { "command": ["rm*"] } }] }),
            "one text",
        ),
        ("sandbox-policy", json!({ "unreadable": ["$HOME/.ssh"] }), "only a leading `~`"),
        ("sandbox-policy", json!({ "unwritable": ["*.lock"] }), "name a file or folder"),
    ] {
        contains(
            site.harness
                .apply(Patch::new("bad").configure(id, config))
                .await
                .unwrap_err()
                .message(),
            reason,
        );
    }
}

#[tokio::test]
async fn the_policy_never_does_not_blame_the_user() {
    let site = with_rules(json!([{ "decision": "ask", "tool": "bash" }])).await;
    site.service::<Permissions>()
        .switch(site.agent.session(), SandboxMode::DangerFullAccess)
        .await
        .unwrap();
    contains(&site.fails(bash("true"), code::TOOL_DENIED).await, "rejects without asking");
}

#[tokio::test]
async fn a_session_keeps_its_preset_and_the_model_hears_of_each_change_once() {
    let site = Site::new(World::Landlock).await;
    let (permissions, session) = (site.service::<Permissions>(), site.agent.session());
    site.harness
        .apply(Patch::new("later").configure("permission", json!({ "defaultPreset": "read-only" })))
        .await
        .unwrap();
    site.ok(write("f", "")).await;
    let newer = site.harness.agent().await.unwrap();
    assert_eq!(site.call_as(&newer, write("g", "")).await.error.unwrap(), code::FS_SANDBOX_DENIED);

    permissions.switch(session, SandboxMode::DangerFullAccess).await.unwrap();
    let id = site.agent.id().to_owned();
    let site = site.restart(&id).await;
    site.ok(write("../outside/f", "")).await;
    site.ok(read("f")).await;
    let (permissions, session) = (site.service::<Permissions>(), site.agent.session());
    assert_eq!(permissions.preset(session).await.unwrap(), Some(SandboxMode::DangerFullAccess));
    assert_eq!(
        site.logged("approval/policy").await,
        [json!({ "policy": "ask" }), json!({ "policy": "never" })]
    );
    let outline = testing::outline(session).await.unwrap();
    assert_eq!(outline[..3], ["permission/preset", "sandbox/mode", "approval/policy"]);
    let told = session
        .history()
        .iter()
        .map(Message::text)
        .filter(|text| text.contains("Sandbox mode: "))
        .collect::<Vec<_>>();
    let [before, after] = &told[..] else { panic!("{told:?}") };
    contains(
        before,
        &format!("workspace-write. Tools can change files only in: {}.", site.path("").display()),
    );
    contains(after, "danger-full-access");

    site.service::<tools::Approvals>().set_policy(session, tools::ApprovalPolicy::Ask).unwrap();
    assert_eq!(permissions.preset(session).await.unwrap(), None);
}

#[tokio::test]
async fn no_child_or_fork_is_wider_than_where_it_came_from() {
    let site = Site::new(World::Landlock).await;
    let (permissions, session) = (site.service::<Permissions>(), site.agent.session());
    let earlier = Agent::builder(site.agent.context()).await.unwrap();
    assert_eq!(site.call_as(&earlier, write("a", "x")).await.error, None);

    permissions.switch(session, SandboxMode::ReadOnly).await.unwrap();

    let later = Agent::builder(site.agent.context()).await.unwrap();
    let fork = site.harness.agent().fork(session, None).await.unwrap();
    for agent in [&earlier, &later, &fork] {
        let refused = site.call_as(agent, write("b", "x")).await.error;
        assert_eq!(refused.as_deref(), Some(code::FS_SANDBOX_DENIED));
    }
    assert_eq!(permissions.preset(later.session()).await.unwrap(), Some(SandboxMode::ReadOnly));
}
