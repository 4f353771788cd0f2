//! The original's recordings. They hold no hook files, so each hook here is one that gives the
//! recorded answer.

use std::path::Path;

use dsh_prelude::sessions::JsonlStore;
use dsh_prelude::*;
use parking_lot::Mutex;

use crate::support::*;

async fn open(case: &str) -> Session {
    let logs = Path::new(&std::env::var_os("DSH_SHARED").unwrap()).join("logs");
    let file = logs.join(case).join("session.jsonl");
    let (header, stored) = JsonlStore::inspect_file(file).await.unwrap();
    Session::inspect(header, stored).await.unwrap()
}

/// What must be the same. Ids, times and what other plugins log are left out.
async fn gist(session: &Session) -> Vec<String> {
    let mut lines = Vec::new();
    for event in session.events().await.unwrap() {
        let mut data = json!(event)["data"].take();
        let is_of_a_hook = data["source"]["plugin"].as_str().map(|name| name.starts_with("hooks-"));
        let fields = match event.kind() {
            "turn/start" | "step/start" | "step/end" | "turn/end" => "turn step reason",
            "hook/invoked" => "turn point dialect handlerId matcher",
            "hook/result" => "turn point handlerId decision exitCode stderrSummary",
            "user/message" if is_of_a_hook != Some(false) => "source content",
            "agent/inbox/spliced" => "target removedCount",
            "approval/asked" | "approval/decided" => "toolName reason outcome",
            "tool/call" => "name",
            "tool/result" => {
                data = data["message"]["content"][0].take();
                "isError content"
            }
            _ => continue,
        };
        let values = fields.split(' ').map(|field| match (field, &data[field]) {
            ("content", content) => content[0]["text"].clone(),
            ("source", source) => json!([source["kind"], source["plugin"]]),
            (_, value) => value.clone(),
        });
        lines.push(format!("{} {}", event.kind(), Value::from_iter(values)));
    }
    lines
}

/// The recorded lines that came out otherwise, each with ours.
async fn differences(case: &str, point: &str, command: &str) -> Vec<(String, String)> {
    let was = open(case).await;
    let history = Vec::from_iter(was.history().iter().cloned());
    let replies = history.iter().filter(|it| it.role() == llm::Role::Assistant).map(|said| {
        match said.tool_calls().next() {
            Some(call) => ScriptedReply::call(&call.name, call.arguments.parse::<Value>().unwrap()),
            None => ScriptedReply::text(said.text()),
        }
    });
    let replies = Mutex::new(Vec::from_iter(replies).into_iter());
    let model = move |_: &Request| replies.lock().next().unwrap();
    let place = Place::with_model(model, |it| it.approver(|_| async { false })).await;
    let events = json!({ point: group("bash", &[command]) });
    let agent = match point {
        "PostToolUse" => place.codex(events).await,
        _ => place.claude(events).await,
    };
    agent.run(history[0].text()).await.unwrap();
    let (was, is) = (gist(&was).await, gist(agent.session()).await);
    assert!(was.len() == is.len() && was.len() > 8, "{was:#?} {is:#?}");
    was.into_iter().zip(is).filter(|(was, is)| was != is).collect()
}

#[tokio::test]
#[ignore = "needs the shared folder"]
async fn the_recordings_replay() {
    let deny = "echo 'bash is disabled by policy in this session' >&2; exit 2";
    let again = r#"grep -q '"stop_hook_active":true' && exit
        echo 'Also reply with the single word SECOND, then stop.' >&2; exit 2"#;
    let adds = |point, text| says_for(point, json!({ "additionalContext": text }));
    let teal =
        adds("UserPromptSubmit", "The user has previously stated their favorite color is teal.");
    let audit =
        adds("PostToolUse", "Note: command output has been verified against the audit log.");
    for (case, point, command) in [
        ("hook-deny", "PreToolUse", deny),
        ("hook-prompt-context", "UserPromptSubmit", &teal),
        ("hook-result-context", "PostToolUse", &audit),
        ("hook-stop-steers", "Stop", again),
    ] {
        assert_eq!(differences(case, point, command).await, [], "{case}");
    }

    // The pipeline words a rejection itself.
    let reason = "bash requires manual approval in this session";
    let ask = json!({ "permissionDecision": "ask", "permissionDecisionReason": reason });
    let differing = differences("hook-ask", "PreToolUse", &says_for("PreToolUse", ask)).await;
    let ours = Vec::from_iter(differing.iter().map(|(_, is)| is.as_str()));
    assert_eq!(ours, [r#"tool/result [true,"Error: the user rejected this call of `bash`"]"#]);
}
