//! Recording a session and playing it again.

use dsh_prelude::{testing::Replay, *};

fn script() -> ScriptedModel {
    ScriptedModel::new([
        ScriptedReply::failure(Failure::new(code::RATE_LIMIT, "slow down")),
        ScriptedReply::call("ping", json!({})),
        ScriptedReply::text("It is up."),
    ])
}

fn silent() -> ScriptedModel {
    ScriptedModel::new([])
}

fn app(model: &ScriptedModel, says: &'static str) -> HarnessBuilder {
    testing::harness(model).tool(tool("ping", "Check", move |(): ()| async move { Ok(says) }))
}

#[tokio::test]
async fn a_recording_is_made_replayed_and_compared() {
    let folder = tempfile::tempdir().unwrap();
    let replay = || Replay::file(folder.path().join("new/ping.jsonl")).record(false);
    let missing = replay().run(app(&silent(), "")).await.unwrap_err();
    assert!(missing.message().contains("DSH_RECORD=1"), "{missing}");

    let first = app(&script(), "up in /old/a, /tmp/.x1/f on 2026-01-02T03:04:05Z, 12 ms");
    replay().record(true).prompt("Up?").agent(|a| a.cwd("/old")).run(first).await.unwrap();
    let later = "up in /new/a, /tmp/.y2/f on 2027-11-12T13:14:15Z, 1.5s";
    let live = replay().agent(|a| a.cwd("/new")).run(app(&silent(), later)).await.unwrap();
    assert_eq!(testing::tool_uses(live.session()).await.unwrap()[0].result, later);
    replay().recorded_tools().run(testing::harness(&silent())).await.unwrap();
    replay().recorded_tools().run(app(&silent(), "down")).await.unwrap();

    let fails = async |builder, part: &str| {
        let error = replay().run(builder).await.unwrap_err();
        assert!(error.code() == code::REPLAY_MISMATCH && error.message().contains(part), "{error}");
    };
    fails(app(&silent(), "down"), "turn 1, step 2: message 3 differs").await;
    fails(app(&silent(), "down"), "\n+down\n").await;
    fails(app(&silent(), "").prompt("New."), "the system text").await;
    fails(app(&silent(), "").model("scripted/other"), "the config").await;
    fails(testing::harness(&silent()), "the list of tools").await;
    fails(app(&silent(), "").budget(Budget::new().steps_per_turn(1)), "was not made").await;
    let error = replay().prompt("Other.").run(app(&silent(), later)).await.unwrap_err();
    assert!(error.message().contains(r#""Other.", but [""#), "{error}");

    replay().record(true).run(app(&silent(), "down")).await.unwrap_err();
    replay().record(true).run(app(&script(), "down")).await.unwrap();
    let rule = |text: &str| text.replace("off", "down");
    replay().normalise(rule).run(app(&silent(), "off")).await.unwrap();
}

#[tokio::test]
async fn times_count_only_if_they_are_to_be_exact() {
    let harness = app(&script(), "due 2026-01-05, hold 30s").build().await.unwrap();
    let agent = harness.agent().await.unwrap();
    agent.run("Up?").await.unwrap();
    let replay = || Replay::session(agent.session());
    replay().exact_times().run(app(&silent(), "due 2026-01-05, hold 30s")).await.unwrap();
    for changed in ["due 1999-12-31, hold 30s", "due 2026-01-05, hold 900s"] {
        replay().run(app(&silent(), changed)).await.unwrap();
        let error = replay().exact_times().run(app(&silent(), changed)).await.unwrap_err();
        assert_eq!(error.code(), code::REPLAY_MISMATCH);
    }
}

#[tokio::test]
async fn a_mismatch_shows_only_the_first_difference() {
    let harness = app(&script(), "web: up\ndb: up").build().await.unwrap();
    let agent = harness.agent().await.unwrap();
    agent.run("Up?").await.unwrap();
    let replay = Replay::session(agent.session()).run(app(&silent(), "web: up\ndb: down"));
    assert_eq!(
        replay.await.unwrap_err().message().lines().collect::<Vec<_>>(),
        [
            "turn 1, step 2: message 3 differs from the recording",
            "--- recorded",
            "+++ now",
            "@@ -1,4 +1,4 @@",
            " [user]",
            " [result of call_<id>]",
            " web: up",
            "-db: up",
            "+db: down",
        ]
    );
}

#[tokio::test]
async fn a_live_tool_gets_a_path_in_the_new_folder_however_it_was_streamed() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct File {
        path: String,
    }
    let open = || tool("open", "Open", |file: File| async move { Ok(file.path) });
    let pieces = [r#"{"path":"/ol"#, r#"d/a"}"#].map(|text| Chunk::tool_call(0, "a", "open", text));
    let model = ScriptedModel::new([ScriptedReply::chunks(pieces), ScriptedReply::text("Done.")]);
    let harness = testing::harness(&model).tool(open()).build().await.unwrap();
    let agent = harness.agent().cwd("/old").await.unwrap();
    agent.run("Open /old/a").await.unwrap();

    let replay = Replay::session(agent.session()).agent(|agent| agent.cwd("/new"));
    let live = replay.run(testing::harness(&silent()).tool(open())).await.unwrap();
    assert_eq!(testing::tool_uses(live.session()).await.unwrap()[0].result, "/new/a");
}

/// The switch is in the environment, so this test runs itself in other processes.
#[tokio::test]
async fn the_switch_records_again() {
    if let (Ok(file), Ok(says)) = (std::env::var("RECORDING"), std::env::var("PING_SAYS")) {
        Replay::file(file).prompt("Up?").run(app(&script(), says.leak())).await.unwrap();
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let passes = |switch, says| {
        let mut test = std::process::Command::new(std::env::current_exe().unwrap());
        test.args(["--exact", "recordings::the_switch_records_again"]);
        test.env("RECORDING", folder.path().join("ping.jsonl")).env("PING_SAYS", says);
        test.env("DSH_RECORD", switch).output().unwrap().status.success()
    };
    assert!(!passes("", "up") && passes("1", "up") && passes("", "up"));
    assert!(["", "0", "false"].into_iter().all(|off| !passes(off, "down")));
    assert!(passes("1", "down") && passes("", "down") && !passes("", "up"));
}

#[tokio::test]
async fn steering_and_a_cancel_come_where_they_did() {
    let model = ScriptedModel::new([
        ScriptedReply::text("One").then_stall(),
        ScriptedReply::text("Two"),
        ScriptedReply::text("Three"),
    ]);
    let harness = app(&model, "").build().await.unwrap();
    let agent = harness.agent().await.unwrap();
    let mut text = agent.stream("first").updates();
    text.next().await.unwrap().unwrap();
    agent.cancel();
    agent.idle().await;
    let steers = |call: llm::LlmStream, next: Next<llm::LlmStream>| {
        Agent::of(call.context()).unwrap().steer("also").unwrap();
        next.run(call)
    };
    agent.context().listen().once().wrap(steers).unwrap();
    agent.inject("context").unwrap();
    agent.run("second").await.unwrap();

    let live = Replay::session(agent.session()).run(app(&silent(), "")).await.unwrap();
    let said: Vec<_> = live.session().history().iter().map(Message::text).collect();
    assert_eq!(said, ["first", "One", "context", "second", "Two", "also", "Three"]);
}

#[tokio::test]
async fn a_log_cut_after_any_event_replays() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("ping.jsonl");
    let replay = || Replay::file(&file).record(false);
    let calls = ScriptedReply::call("ping", json!({})).and_call("ping", json!({}));
    let model = ScriptedModel::new([calls, ScriptedReply::text("It is up.")]);
    replay().record(true).prompt("Up?").run(app(&model, "up")).await.unwrap();
    let whole = std::fs::read_to_string(&file).unwrap();
    let first_reply = whole.find("assistant/message").unwrap();
    for (end, _) in whole.match_indices('\n').filter(|(end, _)| *end > first_reply) {
        let (cut, _) = whole.split_at(end + 1);
        std::fs::write(&file, cut).unwrap();
        for replay in [replay(), replay().recorded_tools()] {
            let error = replay.run(app(&silent(), "up")).await.err();
            assert!(error.is_none(), "{error:?} after {:?}", cut.lines().last());
        }
    }
}

#[tokio::test]
async fn a_parked_call_is_answered_again() {
    let pay = || tool("pay", "Pay", |(): ()| async { Ok("paid") }).approve_if(|()| true);
    let model =
        ScriptedModel::new([ScriptedReply::call("pay", json!({})), ScriptedReply::text("Done.")]);
    let builder = testing::harness(&model).tool(pay()).approver(async |_| Approval::Parked);
    let harness = builder.build().await.unwrap();
    let agent = harness.agent().await.unwrap();
    agent.run("pay").await.unwrap_err();
    agent.answer(&agent.approvals().await.unwrap()[0].id, true, "host").await.unwrap();
    agent.idle().await;

    let replay = || Replay::session(agent.session());
    let live = replay().run(testing::harness(&silent()).tool(pay())).await.unwrap();
    assert_eq!(testing::tool_uses(live.session()).await.unwrap()[1].result, "paid");
    replay().recorded_tools().run(testing::harness(&silent())).await.unwrap();
}

#[tokio::test]
async fn an_approval_that_was_answered_by_id_is_given_again_and_must_be_asked_for() {
    let pay = || tool("pay", "Pay", |(): ()| async { Ok("paid") });
    let model =
        ScriptedModel::new([ScriptedReply::call("pay", json!({})), ScriptedReply::text("Done.")]);
    let builder = testing::harness(&model).tool(pay().approve_if(|()| true));
    let harness = builder.approver(|_| std::future::pending::<bool>()).build().await.unwrap();
    let agent = harness.agent().await.unwrap();
    let mut updates = agent.stream("pay").updates();
    while let Some(update) = updates.try_next().await.unwrap() {
        if let Update::ApprovalAsked { id, .. } = update {
            agent.answer(&id, true, "host").await.unwrap();
        }
    }

    let replay = |pay| Replay::session(agent.session()).run(testing::harness(&silent()).tool(pay));
    replay(pay().approve_if(|()| true)).await.unwrap();
    let error = replay(pay()).await.unwrap_err();
    assert!(error.message().contains("`pay` needed approval"), "{error}");
}

#[tokio::test]
async fn a_request_too_many_fails() {
    let harness = app(&script(), "up").budget(Budget::new().steps_per_turn(1)).build();
    let harness = harness.await.unwrap();
    let agent = harness.agent().await.unwrap();
    agent.run("Up?").await.unwrap_err();
    let error = Replay::session(agent.session()).run(app(&silent(), "up")).await.unwrap_err();
    assert!(error.message().contains("step 2: the agent made a request"), "{error}");
}

#[tokio::test]
async fn a_replay_has_the_recorded_owner_unless_it_is_given_another() {
    let app = || testing::harness(&ScriptedModel::new([ScriptedReply::text("Hello.")]));
    let harness = app().build().await.unwrap();
    let agent = harness.agent().owner("acme").await.unwrap();
    agent.run("Hi.").await.unwrap();
    let replay = || Replay::session(agent.session());
    for (replay, owner) in [(replay(), "acme"), (replay().agent(|it| it.owner("zeta")), "zeta")] {
        let replayed = replay.run(app()).await.unwrap();
        assert_eq!(replayed.session().header().owner.as_deref(), Some(owner));
    }
}
