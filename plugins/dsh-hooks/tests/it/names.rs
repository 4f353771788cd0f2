//! What a hook is told, and which tools a matcher covers.

use dsh_hooks::ClaudeCodeHooksPlugin;
use dsh_prelude::script::{CodeModePlugin, Presentation};
use dsh_prelude::terminal::*;
use dsh_prelude::*;

use crate::support::*;

const STAND_INS: [&str; 8] = [
    "pwsh",
    "web_fetch",
    "web_search",
    "todo_write",
    "subagent",
    "subagent_codex",
    "read_image",
    "mcp__shop__order",
];

async fn with_stand_ins() -> Place {
    Place::with(|builder| STAND_INS.map(mirror).into_iter().fold(builder, HarnessBuilder::tool))
        .await
}

fn recording(matcher: &str) -> Value {
    json!({ "PreToolUse": group(matcher, &[&format!("{RECORD}; exit 2")]) })
}

/// Each row is a tool, its arguments, and the name and input that a hook gets. `@` is the folder.
async fn check(place: &Place, agent: &Agent, rows: Value) {
    let rows = rows.to_string().replace('@', place.root.to_str().unwrap());
    for (tool, arguments, name, input) in
        serde_json::from_str::<Vec<(String, Value, Value, Value)>>(&rows).unwrap()
    {
        call(agent, &tool, arguments).await;
        let seen = place.seen().remove(0);
        assert_eq!((&seen["tool_name"], &seen["tool_input"]), (&name, &input), "{tool}");
    }
}

#[tokio::test]
async fn claude_code_hooks_see_their_own_tools() {
    let place = with_stand_ins().await;
    let rows = json!([
        ["bash", { "command": "ls", "timeoutMs": 5 }, "Bash", { "command": "ls", "timeout": 5 }],
        ["pwsh", { "command": "ls" }, "Bash", { "command": "ls" }],
        ["read", { "file_path": "x/../.env" }, "Read", { "file_path": "@/.env" }],
        ["read_image", { "file_path": "./a.png" }, "Read", { "file_path": "@/a.png" }],
        ["write", { "file_path": "a", "content": "A" }, "Write", { "file_path": "@/a", "content": "A" }],
        ["edit", { "file_path": "a", "old_string": "A", "new_string": "B" },
            "Edit", { "file_path": "@/a", "old_string": "A", "new_string": "B" }],
        ["str_replace_editor", { "command": "view", "path": "@/a" }, "Read", { "file_path": "@/a" }],
        ["str_replace_editor", { "command": "create", "path": "@/a", "file_text": "A", "file_path": "@/unused" },
            "Write", { "file_path": "@/a", "content": "A" }],
        ["str_replace_editor", { "command": "str_replace", "path": "@/a", "old_str": "A", "new_string": "unused" },
            "Edit", { "file_path": "@/a", "old_string": "A", "new_string": "" }],
        ["str_replace_editor", { "command": "insert", "path": "@/a", "insert_line": 0, "new_str": "B" },
            "Edit", { "file_path": "@/a", "insert_line": 0, "old_string": "", "new_string": "B" }],
        ["glob", { "pattern": "*", "path": "src" }, "Glob", { "pattern": "*", "path": "@/src" }],
        ["grep", { "pattern": "a", "include": "*.c" }, "Grep", { "pattern": "a", "glob": "*.c" }],
        ["web_fetch", { "url": "u" }, "WebFetch", { "url": "u" }],
        ["web_search", { "queries": ["a", "b"] }, "WebSearch", { "query": "a\nb" }],
        ["todo_write", { "todos": [] }, "TodoWrite", { "todos": [] }],
        ["subagent", { "prompt": "p" }, "Agent", { "prompt": "p", "subagent_type": "general-purpose" }],
        ["mcp__shop__order", { "path": "a" }, "mcp__shop__order", { "path": "a" }],
    ]);
    check(&place, &place.claude(recording("*")).await, rows).await;
}

#[tokio::test]
async fn codex_hooks_see_commands_and_patches() {
    let place = with_stand_ins().await;
    let patch = |change: &str| json!({ "command": format!("*** Begin Patch\n*** {change}\n*** End Patch\n"), "file_path": "@/a" });
    let rows = json!([
        ["bash", { "command": "ls", "description": "List" }, "Bash", { "command": "ls" }],
        ["write", { "file_path": "a", "content": "A\nB\n" }, "apply_patch", patch("Add File: a\n+A\n+B")],
        ["mcp__shop__order", { "id": 1 }, "mcp__shop__order", { "id": 1 }],
    ]);
    let agent = place.codex(recording("^Bash$|Edit|mcp__")).await;
    check(&place, &agent, rows).await;
    call(&agent, "edit", json!({ "file_path": "a", "old_string": "A", "new_string": "B" })).await;
    let update = patch("Update File: a\n@@\n-A\n+B");
    assert_eq!(place.seen()[0]["tool_input"]["command"], update["command"]);
}

#[tokio::test]
async fn a_matcher_covers_what_it_names_and_no_more() {
    let place = with_stand_ins().await;
    let tools =
        ["bash", "pwsh", "write", "edit", "todo_write", "subagent_codex", "mcp__shop__order"];
    let calls = json!(tools.map(|name| json!([name, {}]))).to_string();
    for (is_codex, matcher, names) in [
        (false, "Bash", &["Bash", "Bash"][..]),
        (false, "bash", &["bash"]),
        (false, "PowerShell", &["PowerShell"]),
        (false, "Write", &["Write"]),
        (false, "Edit|Write|MultiEdit", &["Write", "Edit"]),
        (false, "MultiEdit, TodoWrite", &["MultiEdit", "TodoWrite"]),
        (false, "^(Task|Ed.t)$", &["Edit", "Task"]),
        (false, "Agent", &["Agent"]),
        (false, "mcp__shop", &[]),
        (false, "mcp__shop__.*", &["mcp__shop__order"]),
        (true, "mcp__shop", &["mcp__shop__order"]),
        (true, "Write", &["apply_patch", "apply_patch"]),
        (true, "^apply_patch$", &["apply_patch", "apply_patch"]),
    ] {
        let agent = match is_codex {
            true => place.codex(recording(matcher)).await,
            false => place.claude(recording(matcher)).await,
        };
        agent.run(&*calls).await.unwrap();
        assert_eq!(column(&place.seen(), "tool_name"), names, "{matcher}");
    }
}

#[tokio::test]
async fn a_condition_narrows_a_hook() {
    let place = Place::new().await;
    let when = |rule| json!({ "type": "command", "if": rule, "command": "exit 2" });
    let hooks = ["Bash(touch no *)", "Edit(**/*.lock)"].map(when);
    let agent = place.claude(json!({ "PreToolUse": [{ "hooks": hooks }] })).await;
    for (command, is_denied) in
        [("touch no", true), ("true && A=1 touch  no x", true), ("touch note", false)]
    {
        assert_eq!(bash(&agent, command).await.error.is_some(), is_denied, "{command}");
    }
    for (file, is_denied) in [("deep/a.lock", true), ("a.locked", false)] {
        let used = call(&agent, "write", json!({ "file_path": file, "content": "" })).await;
        assert_eq!(used.error.is_some(), is_denied, "{file}");
    }
}

#[tokio::test]
async fn a_guard_for_bash_covers_code_mode_terminals_and_the_persistent_shell() {
    let place = Place::with(|builder| {
        builder
            .plugin(TerminalPlugin, Default::default())
            .plugin(ShellTerminalPlugin, Default::default())
            .plugin(TerminalToolsPlugin, ())
    })
    .await;
    let agent =
        place.harness.agent().plugin(ClaudeCodeHooksPlugin, place.config(recording("Bash")));
    let agent = agent.plugin(PersistentBashPlugin, Default::default());
    let agent = agent.plugin(CodeModePlugin, Presentation::Both.into()).await.unwrap();
    let code = "await tools.bash({ command: 'touch ran' })";
    call(&agent, "run_code", json!({ "code": code, "description": "Touch" })).await;
    assert_eq!(bash(&agent, "touch ran").await.error.unwrap(), "TOOL_DENIED");
    let typed = call(&agent, "terminal_send", json!({ "sessionId": "pty-1", "text": "touch ran" }));
    assert_eq!(typed.await.error.unwrap(), "TOOL_DENIED");
    assert_eq!(column(&column(&place.seen(), "tool_input"), "command"), ["touch ran"; 3]);
    assert_eq!(place.get("ran"), None);
}

#[tokio::test]
async fn each_dialect_has_its_own_envelope() {
    let place = Place::new().await;
    let events = json!({ "Stop": group("ignored(", &["cat > seen"]) });
    let common = |agent: &Agent| {
        json!({
            "session_id": agent.id(), "cwd": place.root, "hook_event_name": "Stop",
            "permission_mode": "default", "stop_hook_active": false, "last_assistant_message": "done",
        })
    };
    let agent = place.claude(events.clone()).await;
    agent.run("hi").await.unwrap();
    assert!(place.get("seen").unwrap().ends_with("}\n"));
    let mut expected = common(&agent);
    expected["transcript_path"] = "".into();
    assert_eq!(place.seen(), [expected]);

    let agent = place.codex(events).await;
    agent.run("hi").await.unwrap();
    assert!(place.get("seen").unwrap().ends_with('}'));
    let mut expected = common(&agent);
    (expected["transcript_path"], expected["model"]) = (Value::Null, "model".into());
    expected["turn_id"] = "1".into();
    assert_eq!(place.seen(), [expected]);
}
