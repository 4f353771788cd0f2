//! Clients that err, stall or leave.

use dsh_peer::MAX_FRAME_BYTES;
use dsh_prelude::agents::{AgentDisposed, TurnEnded};
use dsh_prelude::*;
use tokio::sync::mpsc;

use crate::support::{Editor, column, soon, spine};

#[tokio::test]
async fn a_bad_frame_or_request_costs_one_error() {
    let (_harness, mut editor) =
        Editor::of(spine(&ScriptedModel::new([ScriptedReply::text("Hi")]))).await;
    editor.responses.clear();
    for frame in ["{ not json".into(), "[]".into(), "x".repeat(MAX_FRAME_BYTES + 1)] {
        editor.writer.write(frame).await.unwrap();
    }
    for (method, params) in [
        ("session/teleport", json!({})),
        ("session/new", json!({ "cwd": "relative", "mcpServers": [] })),
        (
            "session/new",
            json!({ "cwd": std::env::temp_dir(), "mcpServers": [], "additionalDirectories": ["/"] }),
        ),
        ("session/new", json!({ "cwd": std::env::temp_dir(), "mcpServers": "secret" })),
        ("session/set_mode", json!({ "sessionId": "none", "modeId": "plan" })),
    ] {
        assert!(!editor.call(method, params).await.unwrap_err().to_string().contains("secret"));
    }
    let errors = column(&json!(editor.responses), "error");
    assert_eq!(
        column(&errors, "code"),
        json!([-32700, -32700, -32600, -32601, -32602, -32602, -32602, -32002])
    );
    assert_eq!(editor.prompt("Still there?").await, "end_turn");
}

#[tokio::test]
async fn leaving_or_a_dropped_server_ends_that_connection_s_agents_alone() {
    let model = ScriptedModel::from_fn(|_| ScriptedReply::text("Well").then_stall());
    let (harness, mut leaving) = Editor::of(spine(&model)).await;
    let (mut dropped, mut staying) = (Editor::connect(&harness), Editor::connect(&harness));
    dropped.new_session(std::env::temp_dir()).await;
    staying.new_session(std::env::temp_dir()).await;
    for editor in [&mut leaving, &mut dropped, &mut staying] {
        editor.begin_prompt("Go").await;
        editor.until(|editor| editor.said() == "Well").await;
    }
    let (sender, mut disposed) = mpsc::unbounded_channel();
    harness
        .context()
        .on(move |it: &AgentDisposed| sender.send(it.agent.id().to_owned()).unwrap_or(()))
        .unwrap();

    let left = leaving.session.clone();
    leaving.leave().await;
    assert_eq!(disposed.try_recv(), Ok(left));
    dropped.serving.abort();
    assert_eq!(soon(disposed.recv()).await, Some(dropped.session));
    assert_eq!(staying.agent(&harness).unwrap().status(), agents::Status::Running);
}

fn long_text() -> String {
    ("long".repeat(50) + " ").repeat(5000)
}

/// Starts a reply of far more than any buffer holds, and waits for its turn's end without reading.
async fn unread_turn() -> (Harness, Editor, u64) {
    let model = ScriptedModel::new([ScriptedReply::text(long_text())]);
    let (harness, mut editor) = Editor::of(spine(&model)).await;
    let (sender, mut ended) = mpsc::unbounded_channel();
    let tell = move |_: std::sync::Arc<TurnEnded>| {
        std::future::ready(sender.send(()).map_err(Error::other))
    };
    harness.context().on_async(tell).unwrap();
    let id = editor.begin_prompt("Go").await;
    soon(ended.recv()).await;
    (harness, editor, id)
}

#[tokio::test]
async fn a_client_that_does_not_read_holds_up_no_turn_and_misses_nothing() {
    let (_harness, mut editor, id) = unread_turn().await;
    assert_eq!(editor.stop_reason(id).await, "end_turn");
    assert!(editor.said() == long_text());
    assert!(editor.updates.len() < 1000, "deltas that waited were not joined");
}

#[tokio::test(start_paused = true)]
async fn a_client_that_never_reads_is_dropped() {
    let (harness, mut editor, _) = unread_turn().await;
    assert_eq!(soon(&mut editor.serving).await.unwrap().unwrap_err().code(), "PEER_TIMEOUT");
    assert_eq!(editor.agent(&harness), None);
}

#[tokio::test]
async fn unanswered_requests_are_limited() {
    let (_harness, mut editor, _) = unread_turn().await;
    let mut last = 0;
    for _ in 0..256 {
        last = editor.begin("authenticate", json!({})).await;
    }
    assert_eq!(editor.result(last).await.unwrap_err()["data"]["code"], "TOO_MANY_REQUESTS");
}
