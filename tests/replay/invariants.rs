//! Each check fails a running turn.

use dsh_prelude::llm::LlmStream;
use dsh_prelude::*;

#[derive(serde::Serialize, serde::Deserialize)]
struct Decided(Value);

impl LogEvent for Decided {
    const TYPE: &str = "approval/decided";
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Spliced(Value);

impl LogEvent for Spliced {
    const TYPE: &str = "agent/inbox/spliced";
}

async fn breaks(rule: &str, write: fn(&Session) -> Result<u64, Error>) {
    let model = ScriptedModel::from_fn(|_| ScriptedReply::text("ok"));
    let harness = testing::harness(&model).build().await.unwrap();
    let agent = harness.agent().await.unwrap();
    let session = agent.session().clone();
    let listener = move |call, next: Next<LlmStream>| {
        write(&session).unwrap();
        next.run(call)
    };
    agent.context().listen().once().wrap(listener).unwrap();
    let error = agent.run("hi").await.unwrap_err();
    assert!(error.code() == code::INVARIANT && error.to_string().contains(rule), "{error}");
    assert_eq!(agent.run("again").await.unwrap().text, "ok");
}

#[tokio::test]
async fn a_breach_fails_its_own_turn_and_names_the_rule() {
    breaks("request from the log", |s| s.log_input("unseen".into())).await;
    breaks("approval pairing", |s| s.append(&Decided(json!({ "id": "a" })))).await;
    breaks("stream grammar", |s| s.log_chunk(&Chunk::text("stray")).map(|()| 0)).await;
    breaks("inbox order", |s| {
        let claim = json!({ "target": "next-turn", "start": 0, "removedCount": 1, "inserted": [] });
        s.append(&Spliced(claim))
    })
    .await;
    breaks("call pairing", |s| {
        let calls = ["a", "b"].map(|id| ToolCall::new(id, "ping", "{}"));
        s.log_reply(Message::assistant(calls.clone().map(Block::ToolCall).into()), None, false)?;
        s.log_call(&calls[1])?;
        s.log_result(ToolResult::new("b", Vec::new(), false), None, None)
    })
    .await;
}
