//! Prompts on the spine alone: what streams, and how they end.

use dsh_prelude::llm::{Chunk, Failure, ModelInfo};
use dsh_prelude::*;

use crate::support::{Editor, Place, spine};

pub(crate) const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

#[tokio::test]
async fn text_thought_and_usage_are_sent_before_the_answer() {
    let chunks = [Chunk::reasoning("Easy."), Chunk::text("It is "), Chunk::text("four.")];
    let mut info = ModelInfo::default();
    info.context_window = Some(1000);
    let model =
        ScriptedModel::new([ScriptedReply::chunks(chunks).with_usage(30, 5)]).with_info(info);
    let (_harness, mut editor) = Editor::of(spine(&model)).await;

    assert_eq!(editor.prompt("/two plus two?").await, "end_turn");
    assert_eq!(editor.said(), "It is four.");
    assert_eq!(editor.text("agent_thought_chunk"), "Easy.");
    let usage = json!({ "sessionUpdate": "usage_update", "used": 35, "size": 1000 });
    assert_eq!(editor.all("usage_update"), [&usage]);
}

#[tokio::test]
async fn the_spine_offers_only_what_it_has() {
    let harness = spine(&ScriptedModel::new([])).build().await.unwrap();
    let mut editor = Editor::connect(&harness);
    let hello = editor.call("initialize", json!({ "protocolVersion": 7 })).await.unwrap();
    assert_eq!((&hello["protocolVersion"], &hello["authMethods"]), (&json!(1), &json!([])));
    assert_eq!(hello["agentCapabilities"]["loadSession"], false);
    assert_eq!(hello["agentCapabilities"]["sessionCapabilities"], json!({ "close": {} }));
    assert_eq!(editor.new_session(std::env::temp_dir()).await.get("modes"), None);
}

#[tokio::test]
async fn a_retry_marks_the_text_that_it_discards() {
    let broken = ScriptedReply::text("It is five").then_fail(Failure::new("TRANSPORT", "reset"));
    let model = ScriptedModel::new([broken, ScriptedReply::text("It is four.")]);
    let (_harness, mut editor) = Editor::of(spine(&model)).await;

    assert_eq!(editor.prompt("Two plus two?").await, "end_turn");
    let chunks = editor.all("agent_message_chunk");
    let marker = chunks.iter().find(|chunk| chunk["_meta"].is_object()).unwrap();
    assert_eq!(marker["_meta"]["dsh"]["retracts"], chunks[0]["messageId"]);
    assert_ne!(chunks.last().unwrap()["messageId"], chunks[0]["messageId"]);
    let said = editor.said();
    assert!(said.starts_with("It is five\n\n> dsh: The reply above broke off"), "{said}");
    assert!(said.ends_with("It is four."), "{said}");
    assert!(editor.text("agent_thought_chunk").contains("reset"));
}

#[tokio::test]
async fn each_ending_has_its_stop_reason() {
    let model = ScriptedModel::new([
        ScriptedReply::text("Once upon").then_truncate(),
        ScriptedReply::failure(Failure::new("CONTENT_FILTER", "blocked by the vendor")),
        ScriptedReply::call("missing", json!({})),
        ScriptedReply::failure(Failure::new("QUOTA", "the balance is used up")),
    ]);
    let (_harness, mut editor) =
        Editor::of(spine(&model).budget(Budget::new().steps_per_turn(1))).await;

    assert_eq!(editor.prompt("A story").await, "max_tokens");
    assert_eq!(editor.prompt("Another").await, "refusal");
    assert!(editor.said().contains("blocked by the vendor"));
    assert_eq!(editor.prompt("Use a tool").await, "max_turn_requests");
    let id = editor.begin_prompt("More").await;
    let error =
        json!({ "code": -32603, "message": "the balance is used up", "data": { "code": "QUOTA" } });
    assert_eq!(editor.result(id).await, Err(error));
}

#[tokio::test]
async fn a_missing_key_is_named() {
    let builder = spine(&ScriptedModel::new([])).model("deepseek-official/deepseek-flash");
    let (_harness, mut editor) = Editor::of(builder).await;
    let id = editor.begin_prompt("Hello").await;
    let error = editor.result(id).await.unwrap_err();
    assert_eq!(error["data"]["code"], "MISSING_CREDENTIAL");
    assert!(error["message"].as_str().unwrap().contains("DEEPSEEK_API_KEY"), "{error}");
}

#[tokio::test]
async fn a_cancel_ends_one_prompt_and_spares_the_next() {
    let model =
        ScriptedModel::new([ScriptedReply::text("Well").then_stall(), ScriptedReply::text("Done")]);
    let (_harness, mut editor) = Editor::of(spine(&model)).await;
    let first = editor.begin_prompt("One").await;
    editor.until(|editor| editor.said() == "Well").await;
    let meanwhile = editor.begin_prompt("Two").await;
    assert_eq!(editor.result(meanwhile).await.unwrap_err()["data"]["code"], "PROMPT_RUNNING");

    editor.cancel().await;
    let next = editor.begin_prompt("Three").await;
    assert_eq!(editor.stop_reason(first).await, "cancelled");
    assert_eq!(
        (editor.stop_reason(next).await, editor.said()),
        ("end_turn".into(), "WellDone".into())
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancel_right_behind_its_prompt_is_not_lost() {
    let model = ScriptedModel::from_fn(|_| ScriptedReply::text("Well").then_stall());
    let (harness, mut editor) = Editor::of(spine(&model)).await;
    for _ in 0..100 {
        let id = editor.begin_prompt("Go").await;
        editor.cancel().await;
        assert_eq!(editor.stop_reason(id).await, "cancelled");
        let agent = editor.agent(&harness).unwrap();
        assert_eq!((agent.status(), agent.inbox().len()), (agents::Status::Idle, 0));
    }
}

#[tokio::test]
async fn a_turn_that_starts_by_itself_is_shown_explained_and_cancelled() {
    let failing = ScriptedReply::failure(Failure::new("QUOTA", "the balance is used up"));
    let model = ScriptedModel::new([failing, ScriptedReply::text("Built").then_stall()]);
    let (harness, mut editor) = Editor::of(spine(&model)).await;
    let agent = editor.agent(&harness).unwrap();
    for notice in ["A job failed.", "A job ended."] {
        agent.send(Message::from_plugin("jobs", notice)).unwrap();
    }
    editor.until(|editor| editor.said().ends_with("Built")).await;
    assert!(editor.said().contains("the balance is used up"));
    editor.cancel().await;
    crate::support::soon(agent.idle()).await;
}

#[tokio::test]
async fn mentions_stay_in_their_sentence_and_files_follow() {
    let model = ScriptedModel::new([ScriptedReply::text("Fine")]);
    let (_harness, mut editor) = Editor::of(spine(&model)).await;
    let prompt = json!([
        { "type": "text", "text": "Compare " },
        { "type": "resource", "resource": { "uri": "file:///p/a.rs#L1:2", "text": "fn a() {}" } },
        { "type": "text", "text": " with " },
        { "type": "resource_link", "name": "b c.rs", "uri": "file:///p/b%20c.rs" },
        { "type": "image", "mimeType": "image/png", "data": PNG },
    ]);
    editor.call("session/prompt", json!({ "prompt": prompt })).await.unwrap();

    let request = model.requests().remove(0);
    let blocks = request.messages.iter().find(|message| message.is_human()).unwrap().content();
    assert_eq!(
        blocks[0].as_text(),
        Some("Compare [a.rs#L1:2](/p/a.rs#L1:2) with [b c.rs](/p/b c.rs)")
    );
    assert!(matches!(&blocks[1], Block::Media(image) if image.base64() == PNG));
    assert_eq!(
        blocks[2].as_text(),
        Some("<resource location=\"/p/a.rs#L1:2\">\nfn a() {}\n</resource>")
    );
}

#[tokio::test]
async fn a_prompt_that_cannot_be_sent_is_refused_whole() {
    let (place, model) = (Place::new(), ScriptedModel::new([]));
    let (_harness, mut editor) = place.editor(&model).await;
    let image = json!({ "type": "image", "mimeType": "image/png", "data": PNG });
    for prompt in [
        json!([]),
        json!([{ "type": "text", "text": " \n" }]),
        json!([{ "type": "text", "text": "Hear" }, { "type": "audio", "mimeType": "audio/wav", "data": "AA==" }]),
        json!([{ "type": "image", "mimeType": "image/png", "data": "not base64" }]),
        json!([{ "type": "resource", "resource": { "uri": "file:///a.zip", "blob": "UEsDBA==" } }]),
        json!([{ "type": "text", "text": "/plan this" }, image]),
        json!([{ "type": "text", "text": "/halp" }]),
        json!("text"),
    ] {
        let error = editor.call("session/prompt", json!({ "prompt": prompt })).await.unwrap_err();
        assert_eq!(error["code"], -32602, "{prompt}: {error}");
    }
    assert!(model.requests().is_empty());
}
