//! An agent that waits holds no worker.

use dsh_prelude::*;

use crate::support::*;

#[tokio::test]
#[ignore = "needs `temporal` on PATH"]
async fn a_parked_call_holds_nothing_and_runs_once_on_another_worker() {
    let site = Site::start([call("pay"), say("Paid.")]).await;
    let (client, first) = (site.client().await, site.worker("one").await);
    assert_eq!(ends(client.chat.run("Pay.")).await.unwrap_err().code(), code::SUSPENDED);
    site.until_workflow_ends().await;
    assert!(!first.holds_an_agent());
    first.stop().await;

    let _second = site.worker("two").await;
    let id = client.chat.approvals().await.unwrap().remove(0).id;
    let reply = ends(client.chat.answer(&id, true, "reviewer")).await.unwrap().unwrap();
    assert_eq!((reply.text, reply.reason), ("Paid.".into(), EndReason::Completed));
    let again = ends(client.chat.answer(&id, true, "reviewer")).await.unwrap_err();
    assert_eq!(again.code(), code::APPROVAL_NOT_FOUND);
    assert_eq!(site.ran(), ["pay on two"]);
    assert_eq!(client.chat.approvals().await.unwrap(), []);
}

#[tokio::test]
#[ignore = "needs `temporal` on PATH"]
async fn the_turn_that_an_answer_starts_can_be_streamed() {
    let site = Site::start([call("pay"), say("Paid in full.")]).await;
    let (client, _worker) = (site.client().await, site.worker("one").await);
    assert_eq!(ends(client.chat.run("Pay.")).await.unwrap_err().code(), code::SUSPENDED);
    let id = client.chat.approvals().await.unwrap().remove(0).id;
    let turn = ends(client.chat.stream_answer(&id, true, "reviewer")).await.unwrap().unwrap();
    let text: String = ends(turn.updates().try_collect()).await.unwrap();
    assert_eq!((&*text, site.ran()), ("Paid in full.", vec!["pay on one".into()]));
}

#[tokio::test]
#[ignore = "needs `temporal` on PATH"]
async fn a_reminder_holds_nothing_and_wakes_a_worker() {
    let remind = |seconds: u32| {
        ScriptedReply::call("schedule_create", json!({ "prompt": "Tea", "after_seconds": seconds }))
    };
    let site =
        Site::start([remind(3600), say("Set."), remind(2), say("Set."), say("Tea time.")]).await;
    let schedule = Patch::yaml("test", "- { id: schedule, disabled: false }");
    let worker = Worker::start(site.builder("one").bundle(goals::bundle()).patch(schedule)).await;
    let client = site.client().await;
    let until_resting = async || {
        until(async || site.workflow().await.get("pendingActivities").is_none()).await;
        assert!(!worker.holds_an_agent());
        let status = &site.workflow().await["workflowExecutionInfo"]["status"];
        assert_eq!(status, "WORKFLOW_EXECUTION_STATUS_RUNNING");
    };
    ends(client.chat.run("Remind me later.")).await.unwrap();
    until_resting().await;

    ends(client.chat.run("And soon.")).await.unwrap();
    until(async || client.history().await.last().unwrap() == "Tea time.").await;
    until_resting().await;
    assert_eq!(site.model.requests().len(), 5);
    site.pin_history("reminders").await;
}

#[tokio::test]
#[ignore = "needs `temporal` on PATH"]
async fn a_workflow_with_a_long_history_starts_afresh_in_mid_turn_and_loses_nothing() {
    let model = ScriptedModel::from_fn(|request| {
        match request.messages.iter().any(|it| it.text() == "stop") {
            true => say("Stopped."),
            false => call("wait"),
        }
    });
    let limit = ["--dynamic-config-value", "limit.historyCount.suggestContinueAsNew=40"];
    let site = Site::start_with(model, &limit).await;
    let (client, _worker) = (site.client().await, site.worker("one").await);
    let running = client.begin("go");
    let mut steers: Vec<_> = (0..12).map(|number| format!("steer {number}")).collect();
    steers.push("stop".into());
    let mut runs = Vec::new();
    for (done, steer) in steers.iter().enumerate() {
        site.until_ran(done + 1).await;
        client.chat.steer(steer.clone()).await.unwrap();
        let session = async || json!(client.session().await.events().await.unwrap()).to_string();
        until(async || session().await.contains(&format!("\"{steer}\""))).await;
        runs.push(site.workflow().await["workflowExecutionInfo"]["execution"]["runId"].clone());
        site.open_gate();
    }

    let reply = ends(running).await.unwrap().unwrap();
    assert_eq!((&*reply.text, reply.steps), ("Stopped.", 14));
    runs.dedup();
    assert!(runs.len() > 1, "{runs:?}");
    let mut history = client.history().await;
    assert_eq!(history.iter().filter(|text| *text == "waited").count(), 13);
    history.retain(|text| text.starts_with("st"));
    assert_eq!(history, steers);
}

#[tokio::test]
#[ignore = "needs `temporal` on PATH"]
async fn a_subagent_in_the_background_keeps_its_worker_until_its_parent_has_heard() {
    let model = ScriptedModel::from_fn(|request| {
        let is_parent = request.messages.iter().any(|it| it.text() == "Delegate.");
        let task = json!({ "description": "Wait", "prompt": "Wait for it." });
        match (
            is_parent,
            request.messages.iter().filter(|it| it.role() == llm::Role::Assistant).count(),
        ) {
            (true, 0) => ScriptedReply::call("subagent", task),
            (true, 1) => say("Delegated."),
            (true, _) => say("Heard."),
            (false, 0) => call("wait"),
            (false, _) => say("It came."),
        }
    });
    let site = Site::start_with(model, &[]).await;
    let worker = Worker::start(site.builder("one").bundle(subagents::bundle())).await;
    let client = site.client().await;
    assert_eq!(ends(client.chat.run("Delegate.")).await.unwrap().text, "Delegated.");
    site.until_ran(1).await;
    assert!(site.workflow().await.get("pendingActivities").is_some());

    site.open_gate();
    site.until_workflow_ends().await;
    assert_eq!(client.history().await.last().unwrap(), "Heard.");
    assert!(!worker.holds_an_agent());
}
