//! The checks of the test kit can fail.

use dsh_prelude::sessions::{Header, Session};
use dsh_prelude::*;

use crate::support::*;

#[derive(serde::Serialize, serde::Deserialize)]
struct Asked {
    id: u8,
}

impl LogEvent for Asked {
    const TYPE: &str = "approval/asked";
}

#[tokio::test]
async fn check_log_names_an_open_turn_results_out_of_order_and_an_undecided_approval() {
    let broken = async |write: fn(&Session) -> Result<(), Error>, rule: &str| {
        let session = Session::in_memory(Header::new()).unwrap();
        session.start_turn().and_then(|_| write(&session)).unwrap();
        let error = testing::check_log(&session).await.unwrap_err();
        assert!(error.code() == code::INVARIANT && error.message().contains(rule), "{error}");
    };
    broken(|_| Ok(()), "still open").await;
    let undecided = |session: &Session| {
        session.append(&Asked { id: 1 })?;
        session.end_turn(EndReason::Completed)
    };
    broken(undecided, "undecided").await;
    let swapped = |session: &Session| {
        let calls = ["a", "b"].map(|id| ToolCall::new(id, "ping", "{}"));
        session.start_step()?;
        session.log_reply(
            Message::assistant(calls.clone().map(Block::ToolCall).into()),
            None,
            false,
        )?;
        session.log_call(&calls[1])?;
        session.log_result(ToolResult::new("b", Vec::new(), false), None, None)?;
        session.end_turn(EndReason::Completed)
    };
    broken(swapped, "the next call").await;
}

#[tokio::test]
async fn check_requests_notices_any_difference_from_the_log() {
    let model = ScriptedModel::new([call("ping"), say("ok")]);
    let (_harness, agent) = start(&model).await;
    agent.run("hi").await.unwrap();
    testing::check_requests(agent.session(), &model.requests()).await.unwrap();
    let changes: [fn(&mut Vec<Request>); 6] = [
        |sent| sent[1].system = None,
        |sent| sent[1].tools = [].into(),
        |sent| sent[1].config.temperature = Some(1.0),
        |sent| sent[1].messages.push("unlogged".into()),
        |sent| sent.swap(0, 1),
        |sent| sent.push(sent[1].clone()),
    ];
    for change in changes {
        let mut sent = model.requests();
        change(&mut sent);
        let error = testing::check_requests(agent.session(), &sent).await.unwrap_err();
        assert_eq!(error.code(), code::INVARIANT);
    }
}

#[tokio::test]
async fn check_requests_does_not_pass_for_want_of_requests() {
    let model = ScriptedModel::from_fn(|_| say("ok"));
    let (_harness, agent) = start(&model).await;
    testing::check_requests(agent.session(), &[]).await.unwrap();
    agent.run("hi").await.unwrap();
    let error = testing::check_requests(agent.session(), &model.requests()).await.unwrap_err();
    assert_eq!(error.code(), code::INVARIANT);
}
