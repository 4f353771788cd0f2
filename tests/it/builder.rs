//! Builder calls that look additive are, and failures that a host must hear of reach it.

use dsh_prelude::*;

#[tokio::test]
async fn the_prompt_outlasts_a_patch_to_the_system_prompt_and_an_agent_can_add_to_it() {
    let model =
        ScriptedModel::from_fn(|request| ScriptedReply::text(request.system.as_deref().unwrap()));
    let patch =
        Patch::new("user").configure("system-prompt", json!({ "includeHarnessIdentity": false }));
    let harness = testing::harness(&model).prompt("Rules.").patch(patch).build().await.unwrap();
    let plain = harness.agent().await.unwrap();
    let adding = harness.agent().section(Section::new("tenant", 10, "More.")).await.unwrap();
    let own = harness.agent().prompt("Own.").await.unwrap();
    for (agent, system) in [(plain, "Rules."), (adding, "Rules.\n\nMore."), (own, "Own.")] {
        assert_eq!(agent.run("hello").await.unwrap().text, system);
    }
}

#[tokio::test]
async fn a_second_budget_keeps_the_limits_of_the_first() {
    let builder = testing::harness(&ScriptedModel::from_fn(|_| ScriptedReply::text("Yes.")))
        .budget(Budget::new().steps_per_session(1))
        .budget(Budget::new().steps_per_turn(9));
    let harness = builder.build().await.unwrap();
    let agent = harness.agent().await.unwrap();
    agent.run("one").await.unwrap();
    let ended = agent.run("two").await.unwrap_err();
    assert_eq!(format!("{ended:?}"), "BUDGET: the session's budget of 1 step is used up");
}

#[tokio::test]
async fn the_text_of_a_failed_attempt_is_taken_back() {
    let cut_off = ScriptedReply::text("It h").then_fail(Failure::new(code::TRANSPORT, "reset"));
    let model = ScriptedModel::new([cut_off, ScriptedReply::text("Shipped.")]);
    let harness = testing::harness(&model).build().await.unwrap();
    let updates: Vec<_> =
        harness.agent().await.unwrap().stream("Where?").updates().try_collect().await.unwrap();
    let update = |kind: &str, text: &str| json!({ "type": kind, "text": text });
    assert_eq!(
        json!(updates),
        json!([
            update("text", "It "),
            update("text", "h"),
            update("retract", "It h"),
            update("text", "Shipped.")
        ])
    );
    let mut shown = String::new();
    shown.extend(updates);
    assert_eq!(shown, "Shipped.");
}

#[tokio::test]
async fn a_bad_edit_of_a_watched_file_is_reported() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (report, mut reports) = tokio::sync::mpsc::unbounded_channel();
    let builder = Harness::builder()
        .watch_patch_files(move |error| report.send(error.to_string()).unwrap())
        .patch(Patch::new("quick").configure("hmr", json!({ "intervalMs": 5 })))
        .patch_file(file.path());
    let _harness = builder.build().await.unwrap();
    std::fs::write(file.path(), "- { id: budgte, disabled: true }").unwrap();
    assert!(
        reports
            .recv()
            .await
            .unwrap()
            .ends_with(":1: no entry has the id `budgte`; did you mean `budget`?")
    );
}

#[tokio::test]
async fn a_later_approver_replaces_the_first() {
    let model =
        ScriptedModel::new([ScriptedReply::call("pay", json!({})), ScriptedReply::text("Done.")]);
    let pay = tool("pay", "Pay", |(): ()| async { Ok("paid") }).approve_if(|()| true);
    let app = testing::harness(&model).tool(pay).approver(|_| async { Approval::Parked });
    let harness = app.approver(|_| async { true }).build().await.unwrap();
    let agent = harness.agent().await.unwrap();
    agent.run("Pay.").await.unwrap();
    assert_eq!(testing::tool_uses(agent.session()).await.unwrap()[0].result, "paid");
}
