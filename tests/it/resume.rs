//! Reopening an agent from the JSONL store.

use dsh_prelude::agents::{SessionStarted, Status};
use dsh_prelude::sessions::{Header, JsonlStore, Sessions};
use dsh_prelude::*;

use crate::support::*;

#[tokio::test]
async fn another_harness_carries_on_with_history_pending_input_numbers_and_model() {
    let (folder, model) = (tempfile::tempdir().unwrap(), oks(3));
    let harness = stored(&model, &folder).await;
    let agent = harness.agent().id("a").model("scripted/other").temperature(0.5).await.unwrap();
    let first = Message::user("one");
    agent.run(first.clone()).await.unwrap();
    agent.inject("note").unwrap();
    let queue_and_stop = async |_| {
        agent.send("two").unwrap();
        let _started = tokio::spawn(async move { harness.shutdown().await });
        yields(5).await;
    };
    agent.maintain(queue_and_stop).await.unwrap();
    agent.dispose().await.unwrap();

    let (harness, heard) = (stored(&model, &folder).await, Heard::default());
    heard.on(harness.context(), |started: &SessionStarted| started.resumed.to_string());
    let agent = harness.agent().resume("a").await.unwrap();
    assert_eq!(heard.all(), ["true"]);
    agent.send(first).unwrap();
    assert_eq!(agent.status(), Status::Idle);
    assert_eq!(texts(&agent.inbox()), ["note", "two"]);
    assert_eq!(agent.run("three").await.unwrap().turn, 3);
    assert_eq!(history(&agent), ["one", "ok", "note", "two", "ok", "three", "ok"]);
    let requests = model.requests();
    assert_eq!(requests[2].config, requests[0].config);
    let headers = logged(&agent, "request/header").await;
    assert_eq!(headers.iter().map(|h| &h["reason"]).collect::<Vec<_>>(), ["initial", "resume"]);
    assert_eq!(endings(&agent).await, ["completed"; 3]);
}

#[tokio::test]
async fn an_agent_whose_handle_was_just_dropped_can_be_resumed() {
    let folder = tempfile::tempdir().unwrap();
    let harness = stored(&oks(4), &folder).await;
    harness.agent().id("a").await.unwrap().run("hi").await.unwrap();
    for turn in 2..=4 {
        let agent = harness.agent().resume("a").await.unwrap();
        assert_eq!(agent.run("again").await.unwrap().turn, turn);
    }
}

#[tokio::test]
async fn resuming_is_refused_for_a_live_id_another_owner_or_nothing_stored() {
    let folder = tempfile::tempdir().unwrap();
    let harness = stored(&oks(1), &folder).await;
    let agent = harness.agent().id("a").owner("acme").await.unwrap();
    agent.run("hi").await.unwrap();
    let resume = || harness.agent().resume("a");
    assert_eq!(resume().await.unwrap_err().code(), code::SESSION_BUSY);
    agent.dispose().await.unwrap();

    let file = JsonlStore::new(folder.path()).path(agent.session().header());
    let bytes = std::fs::read(&file).unwrap();
    let (storeless, _) = start(&oks(0)).await;
    for (builder, code) in [
        (resume().owner("rival"), code::SESSION_NOT_FOUND),
        (resume().model("no slash"), code::INVALID_MODEL),
        (resume().setup(|_| async { Err(boom()) }), "BOOM"),
        (resume().cwd("elsewhere"), code::INVALID_AGENT),
        (harness.agent().id("a"), code::SESSION_EXISTS),
        (harness.agent().resume("b"), code::SESSION_NOT_FOUND),
        (storeless.agent().resume("a"), code::SESSION_NOT_FOUND),
    ] {
        assert_eq!(builder.await.unwrap_err().code(), code);
    }
    assert_eq!(std::fs::read(&file).unwrap(), bytes);
    assert_eq!(history(&resume().owner("acme").await.unwrap()), ["hi", "ok"]);
}

#[tokio::test]
async fn a_log_that_a_crash_cut_inside_a_tool_resumes_with_its_queue_and_runs_nothing_again() {
    let (folder, copy) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (model, gate) = (waits_then_oks(2), Gate::new());
    let harness = stored(&model, &folder).await;
    let agent = harness.agent().id("a").tool(gate.tool()).await.unwrap();
    agent.send("one").unwrap();
    agent.send("two").unwrap();
    gate.reached().await;
    let [from, to] =
        [&folder, &copy].map(|f| JsonlStore::new(f.path()).path(agent.session().header()));
    std::fs::create_dir_all(to.parent().unwrap()).unwrap();
    std::fs::copy(from, to).unwrap();

    let survivor = stored(&model, &copy).await;
    let agent = survivor.agent().resume("a").await.unwrap();
    assert_eq!(texts(&agent.inbox()), ["two"]);
    agent.run("three").await.unwrap();
    assert_eq!(endings(&agent).await, ["interrupted", "completed", "completed"]);
    assert_eq!(call_codes(&agent).await, [code::TOOL_OUTCOME_UNKNOWN]);
}

#[tokio::test]
async fn an_impossible_change_of_the_inbox_fails_every_resume() {
    #[derive(serde::Serialize, serde::Deserialize)]
    struct Spliced(Value);
    impl LogEvent for Spliced {
        const TYPE: &str = "agent/inbox/spliced";
    }
    let folder = tempfile::tempdir().unwrap();
    let harness = stored(&oks(0), &folder).await;
    let sessions = harness.context().require::<Sessions>().unwrap();
    let open = sessions.create(Header::new()).await.unwrap();
    let change = json!({ "target": "next-turn", "start": 0, "removedCount": 1, "inserted": [] });
    open.session().append(&Spliced(change)).unwrap();
    let id = open.session().id().to_owned();
    open.close().await.unwrap();
    for _ in 0..2 {
        assert_eq!(harness.agent().resume(&id).await.unwrap_err().code(), code::SESSION_CORRUPT);
    }
}

#[tokio::test]
async fn a_shutdown_before_the_step_opens_loses_no_message() {
    let (folder, model, gate) = (tempfile::tempdir().unwrap(), oks(1), Gate::new());
    let harness = stored(&model, &folder).await;
    let (agent, held) = (harness.agent().id("a").await.unwrap(), gate.clone());
    let slow = move |step: PreStep, next: Next<PreStep>| {
        let passed = held.pass();
        async move {
            step.cancel.run_until_cancelled(passed).await;
            next.run(step).await
        }
    };
    harness.context().wrap(slow).unwrap();
    agent.send("keep me").unwrap();
    gate.reached().await;
    harness.shutdown().await.unwrap();

    let harness = stored(&model, &folder).await;
    let agent = harness.agent().resume("a").await.unwrap();
    agent.wake();
    agent.idle().await;

    assert_eq!(history(&agent), ["keep me", "ok"]);
    testing::check_log(agent.session()).await.unwrap();
}
