//! The hooks of a session's start, a prompt and a turn's end.

use dsh_hooks::{ClaudeCodeHooksPlugin, NoticeKind};
use dsh_prelude::*;

use crate::support::*;

#[tokio::test]
async fn start_context_reaches_the_first_request_however_late_it_comes() {
    let place = Place::new().await;
    let slow = says_for("SessionStart", json!({ "additionalContext": "late" }));
    let hooks = ["echo plain", &format!("sleep 0.2; {slow}")];
    let agent = place.claude(json!({ "SessionStart": group("startup", &hooks) })).await;
    agent.run("hi").await.unwrap();
    agent.run("again").await.unwrap();
    assert_eq!(place.input_of(0), ["hi", "plain", "late"]);
    assert_eq!(place.input_of(1), ["hi", "plain", "late", "again"]);
    let source = json!({ "kind": "plugin", "plugin": "hooks-claude-code" });
    assert_eq!(logged(&agent, "user/message", "source").await[1], source);
    assert_eq!(logged(&agent, "hook/invoked", "point").await, NONE);
}

#[tokio::test]
async fn a_resume_is_told_apart_and_the_transcript_is_current() {
    let place = Place::with(|it| it.store_sessions_in("sessions")).await;
    let copy = r#"cat "$(sed 's/.*"transcript_path":"\([^"]*\)".*/\1/')" > copy"#;
    let config = place
        .config(json!({ "SessionStart": group("resume", &[RECORD]), "Stop": group("", &[copy]) }));
    let agent = place.agent(config.clone()).await;
    agent.run("hi").await.unwrap();
    assert!(place.get("copy").unwrap().contains("assistant/message"));
    agent.dispose().await.unwrap();
    let resumed = place.harness.agent().resume(agent.id()).plugin(ClaudeCodeHooksPlugin, config);
    resumed.await.unwrap().run("again").await.unwrap();
    assert_eq!(column(&place.seen(), "source"), ["resume"]);
}

#[tokio::test]
async fn the_prompt_hook_hears_only_the_user() {
    let place = Place::new().await;
    let agent = place.codex(json!({ "UserPromptSubmit": group("", &[RECORD, "echo note"]) })).await;
    agent.inject(Message::from_plugin("shop", "It rains.")).unwrap();
    bash(&agent, "true").await;
    agent.run(Message::from_plugin("shop", "Wake up.")).await.unwrap();
    assert_eq!(column(&place.seen(), "prompt"), [r#"[["bash",{"command":"true"}]]"#]);
    assert_eq!(place.input_of(0).last().unwrap(), "note");
}

#[tokio::test]
async fn a_refused_prompt_reaches_no_model_and_costs_no_start_context() {
    let place = Place::new().await;
    let refuse = "if grep -q hunter2; then echo 'It holds a password.' >&2; exit 2; fi";
    let events = json!({
        "SessionStart": group("", &["echo welcome"]), "UserPromptSubmit": group("", &[refuse]),
    });
    let agent = place.claude(events).await;
    assert_eq!(agent.run("use hunter2").await.unwrap_err().code(), code::BLOCKED);
    assert_eq!(
        place.told(NoticeKind::Stopped),
        ["a hook refused the prompt: It holds a password."]
    );
    agent.run("hi").await.unwrap();
    assert_eq!(place.input_of(0), ["hi", "welcome"]);
}

#[tokio::test]
async fn continue_false_stops_a_turn_before_its_request() {
    let place = Place::new().await;
    let halt = says(json!({ "continue": false, "stopReason": "closed" }));
    for point in ["SessionStart", "UserPromptSubmit"] {
        let agent = place.claude(json!({ point: group("", &[&halt]) })).await;
        agent.run("hi").await.unwrap_err();
        let reason = json!({ "kind": "aborted", "reason": { "kind": "hook", "reason": "closed" } });
        assert_eq!(logged(&agent, "turn/end", "reason").await, [reason]);
    }
    assert!(place.requests.lock().is_empty());
}

#[tokio::test]
async fn a_stop_hook_knows_that_it_has_blocked_and_is_capped() {
    let place = Place::new().await;
    let mut config = place.config(json!({ "Stop": group("", &[RECORD, "echo more >&2; exit 2"]) }));
    config.max_stop_blocks = 2;
    let agent = place.agent(config).await;
    for _ in 0..2 {
        assert_eq!(agent.run("hi").await.unwrap().steps, 3);
        assert_eq!(column(&place.seen(), "stop_hook_active"), [false, true, true]);
        assert!(place.told(NoticeKind::Failed)[0].contains("overruled after 2 blocks"));
    }
    assert_eq!(place.input_of(2), ["hi", "more", "more"]);
}

#[tokio::test]
async fn continue_false_outranks_a_block_and_a_system_message_is_for_the_user() {
    let place = Place::new().await;
    let halt = says(json!({ "continue": false, "systemMessage": "Time is up." }));
    let agent = place.claude(json!({ "Stop": group("", &["exit 2", &halt]) })).await;
    assert_eq!(agent.run("hi").await.unwrap().steps, 1);
    assert_eq!(place.told(NoticeKind::Message), ["Time is up."]);
    assert_eq!(agent.session().history().len(), 2);
}
