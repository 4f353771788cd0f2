use dsh_llm::{Chunk, Failure, FinishReason, ScriptedModel, ScriptedReply, Usage};
use serde_json::json;

use crate::support::{Host, calls, failure, text};

#[tokio::test]
async fn a_script_is_followed_in_order_until_it_runs_out() {
    let model = ScriptedModel::new([
        ScriptedReply::call("a", json!({})).and_call("b", json!({"n": 1})).with_usage(3, 4),
        ScriptedReply::text("cut short").then_truncate(),
    ]);
    model.push(ScriptedReply::failure(Failure::new("SERVER", "down")));
    let host = Host::with(model.clone()).await;

    let reply = host.ask().await;
    assert_eq!(calls(&reply), [("a", "{}"), ("b", r#"{"n":1}"#)]);
    assert_eq!((reply.reason, reply.usage), (FinishReason::ToolCalls, Some(Usage::new(3, 4))));
    let reply = host.ask().await;
    assert_eq!((&*text(&reply), reply.reason), ("cut short", FinishReason::MaxTokens));
    assert_eq!(failure(&host.ask().await).code, "SERVER");
    assert_eq!(failure(&host.ask().await).code, "SCRIPT_EXHAUSTED");
    assert_eq!((model.remaining(), model.requests().len()), (0, 4));
}

#[tokio::test]
async fn a_function_answers_from_the_request() {
    let echo = ScriptedModel::from_fn(|it| ScriptedReply::text(it.messages.last().unwrap().text()));
    assert_eq!(text(&Host::with(echo).await.ask().await), "Hello");
}

#[tokio::test]
async fn an_added_call_never_merges_with_one_given_as_chunks() {
    let reply =
        ScriptedReply::chunks([Chunk::tool_call(1, "c", "a", "{}")]).and_call("b", json!({}));
    let reply = Host::with(ScriptedModel::new([reply])).await.ask().await;
    assert_eq!(calls(&reply), [("a", "{}"), ("b", "{}")]);
}
