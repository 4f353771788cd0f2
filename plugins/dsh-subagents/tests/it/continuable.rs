//! Children that work in the background.

use dsh_prelude::*;
use dsh_subagents::{ChildStatus, Delivery, cancel_tree};

use crate::support::*;

#[tokio::test]
async fn a_child_reports_settles_and_takes_more_with_or_without_a_store() {
    let folder = tempfile::tempdir().unwrap();
    let model = puppet();
    let stored = builder(&model).store_sessions_in(folder.path());
    for (builder, loaded) in [(builder(&model), 2), (stored, 1)] {
        let harness = builder.build().await.unwrap();
        let (agent, subagents) = (harness.agent().await.unwrap(), service(&harness));
        let asked = spawn(&call("report", json!({ "output": "early" }))).id("kid");
        let asked = asked.tool_filter(Restriction::allow([""; 0]));
        subagents.start_continuable(&agent, asked).await.unwrap();
        settle(&agent).await;
        assert_eq!(live(&harness).len(), loaded);
        agent
            .run(call("send_message", json!({ "subagent_id": "kid", "message": "more" })))
            .await
            .unwrap();
        settle(&agent).await;

        let history = agent.session().history();
        let kinds = history.iter().map(|message| message.source().kind());
        let kinds: Vec<_> = kinds.filter(|kind| kind.starts_with("subagent")).collect();
        assert_eq!(kinds, ["subagent-report", "subagent-settled", "subagent-settled"]);
        assert!(heard(agent.session(), "subagent-settled")[1].ends_with("heard more"));
        let child = log_of(&harness, "kid").await;
        assert_eq!((heard(&child, "user").len(), heard(&child, "coordinator").len()), (1, 1));
        let listed = agent.run(call("list_agents", json!({}))).await.unwrap().text;
        assert!(listed.contains(r#""status":"ready""#), "{listed}");
    }
}

#[tokio::test]
async fn quiet_mail_wakes_nobody_and_an_id_is_taken_once() {
    let (folder, model) = (tempfile::tempdir().unwrap(), puppet());
    let harness = builder(&model).store_sessions_in(folder.path()).build().await.unwrap();
    let (agent, subagents) = (harness.agent().await.unwrap(), service(&harness));
    subagents.start_continuable(&agent, spawn("hello").id("kid")).await.unwrap();
    settle(&agent).await;
    let before = model.requests().len();
    for delivery in [Delivery::Inject, Delivery::FollowUp] {
        for _ in 0..2 {
            let message = Message::user(format!("{delivery:?}")).with_id(format!("{delivery:?}"));
            subagents.deliver(&agent, "kid", message, delivery).await.unwrap();
            settle(&agent).await;
        }
        assert_eq!(
            model.requests().len() - before,
            if delivery == Delivery::Inject { 0 } else { 2 }
        );
    }
    assert_eq!(heard(&log_of(&harness, "kid").await, "user"), ["hello", "Inject", "FollowUp"]);
}

#[tokio::test]
async fn an_interrupt_stops_one_turn_and_only_from_above() {
    let model = puppet();
    let harness = builder(&model).build().await.unwrap();
    let (agent, subagents) = (harness.agent().await.unwrap(), service(&harness));
    for id in ["a", "b"] {
        subagents.start_continuable(&agent, spawn("stall").id(id)).await.unwrap();
    }
    subagents.deliver(&agent, "a", "queued".into(), Delivery::FollowUp).await.unwrap();
    assert_eq!(subagents.status(&agent, "a").await.unwrap(), Some(ChildStatus::Running));

    let sibling = live(&harness).into_iter().find(|it| it.id() == "b").unwrap();
    for target in ["a", "b", agent.id()] {
        assert_eq!(subagents.interrupt(&sibling, target).unwrap_err().code(), "UNAUTHORIZED");
    }
    let stranger = harness.agent().await.unwrap();
    assert!(!subagents.interrupt(&stranger, "a").unwrap());
    for sender in [&sibling, &stranger] {
        let sent = subagents.deliver(sender, "a", "x".into(), Delivery::FollowUp).await;
        assert_eq!(sent.unwrap_err().code(), "NOT_RESUMABLE");
    }

    let both = ["a", "b"].map(|id| json!(["interrupt_agent", { "agent_id": id }]));
    agent.run(json!(both).to_string()).await.unwrap();
    settle(&agent).await;
    let mut notices = heard(agent.session(), "subagent-settled");
    notices.sort();
    assert!(
        notices[0].ends_with("heard queued") && notices[1].contains("was stopped"),
        "{notices:?}"
    );
}

#[tokio::test]
async fn a_failed_start_leaves_no_child_and_a_fork_inherits_none() {
    let harness = builder(&puppet()).build().await.unwrap();
    let (agent, subagents) = (harness.agent().await.unwrap(), service(&harness));
    let asked = || spawn("hello").id("kid");
    let failed = subagents.start_continuable(&agent, asked().setup("absent", json!(0))).await;
    assert_eq!(failed.unwrap_err().code(), "NOT_RESUMABLE");
    assert_eq!(subagents.children(&agent).await.unwrap(), []);

    subagents.start_continuable(&agent, asked()).await.unwrap();
    let again = subagents.start_continuable(&agent, asked()).await;
    assert_eq!(again.unwrap_err().code(), "DUPLICATE_CHILD");
    settle(&agent).await;
    let fork = harness.agent().fork(agent.session(), None).await.unwrap();
    assert_eq!(subagents.children(&fork).await.unwrap(), []);
}

#[tokio::test]
async fn a_child_works_on_through_a_dropped_handle_and_a_shutdown() {
    let (folder, model) = (tempfile::tempdir().unwrap(), puppet());
    let harness = builder(&model).store_sessions_in(folder.path()).build().await.unwrap();
    let agent = harness.agent().id("root").await.unwrap();
    service(&harness).start_continuable(&agent, spawn("stall").id("kid")).await.unwrap();
    drop(agent);
    until(|| model.requests().len() == 1).await;
    assert_eq!(live(&harness).len(), 2);
    soon(harness.shutdown()).await.unwrap();

    let harness = builder(&model).store_sessions_in(folder.path()).build().await.unwrap();
    let agent = harness.agent().resume("root").await.unwrap();
    settle(&agent).await;
    let notices = heard(agent.session(), "subagent-settled");
    assert!(notices.len() == 1 && notices[0].contains("has finished"), "{notices:?}");
    assert_eq!(heard(&log_of(&harness, "kid").await, "user"), ["stall"]);
}

#[tokio::test]
async fn a_notice_that_a_cancelled_turn_had_taken_is_not_lost() {
    let harness = builder(&puppet()).build().await.unwrap();
    let agent = harness.agent().await.unwrap();
    let hold = |step: PreStep, next: Next<PreStep>| async move {
        if step.agent.parent().is_none() && step.turn == 1 {
            step.cancel.cancelled().await;
        }
        next.run(step).await
    };
    agent.context().wrap(hold).unwrap();
    service(&harness).start_continuable(&agent, spawn("hello")).await.unwrap();
    until(|| agent.session().open_turn().is_some()).await;
    soon(cancel_tree(&agent)).await;
    agent.run("next").await.unwrap();
    assert_eq!(heard(agent.session(), "subagent-settled").len(), 1);
}
