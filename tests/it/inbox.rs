//! Where input waits, and which step takes it.

use dsh_prelude::agents::{InputClaimed, InputDiscarded, InputQueued, Status, StatusChanged};
use dsh_prelude::*;

use crate::support::*;

#[tokio::test]
async fn three_sends_make_three_turns_in_one_running_stretch() {
    let ((_harness, agent), heard) = (start(&oks(3)).await, Heard::default());
    heard.on(agent.context(), |changed: &StatusChanged| format!("{:?}", changed.status));
    ["a", "b", "c"].into_iter().try_for_each(|text| agent.send(text)).unwrap();
    assert_eq!((agent.status(), agent.session().open_turn()), (Status::Running, Some(1)));
    assert_eq!(endings(&agent).await, ["completed"; 3]);
    assert_eq!(history(&agent), ["a", "ok", "b", "ok", "c", "ok"]);
    assert_eq!(heard.all(), ["Running", "Idle"]);
}

#[tokio::test]
async fn injected_input_waits_for_a_wake_and_a_steer_is_one() {
    let (_harness, agent) = start(&oks(2)).await;
    agent.inject("note").unwrap();
    assert_eq!(endings(&agent).await, [""; 0]);
    agent.steer("go").unwrap();
    agent.inject("late").unwrap();
    assert_eq!(endings(&agent).await, ["completed"]);
    assert_eq!(history(&agent), ["note", "go", "ok", "late", "ok"]);
}

#[tokio::test]
async fn input_sent_while_tools_run_follows_their_results() {
    let (_harness, agent, gate, _turn) = busy(&waits_then_oks(2)).await;
    agent.send("next turn").unwrap();
    agent.steer("steered").unwrap();
    agent.inject("injected").unwrap();
    assert_eq!(texts(&agent.inbox()), ["steered", "injected", "next turn"]);
    gate.open();
    assert_eq!(endings(&agent).await, ["completed"; 2]);
    let expected = ["first", "", "waited", "steered", "injected", "ok", "next turn", "ok"];
    assert_eq!(history(&agent), expected);
}

#[tokio::test]
async fn a_message_is_taken_once_however_often_it_is_sent() {
    let (_harness, agent) = start(&oks(1)).await;
    let message = Message::user("once");
    for _ in 0..2 {
        agent.send(message.clone()).unwrap();
        agent.steer(message.clone()).unwrap();
        agent.inject(message.clone()).unwrap();
        assert_eq!(endings(&agent).await, ["completed"]);
    }
    assert_eq!(agent.run(message).await.unwrap_err().code(), code::DUPLICATE_MESSAGE);
    assert_eq!(history(&agent), ["once", "ok"]);
}

#[tokio::test]
async fn amending_withdrawing_and_claiming_are_logged_and_announced() {
    let ((_harness, agent), heard) = (start(&oks(1)).await, Heard::default());
    heard.on(agent.context(), |e: &InputQueued| format!("+{}", e.message.text()));
    heard.on(agent.context(), |e: &InputDiscarded| format!("-{}", e.message.text()));
    heard.on(agent.context(), |e: &InputClaimed| format!("{}:{}", e.turn, e.message.text()));
    agent.cancel();
    agent.inject(Message::user("a").with_id("a")).unwrap();
    agent.inject(Message::user("b").with_id("b")).unwrap();
    assert!(agent.amend("b", "B").unwrap() && agent.withdraw("a").unwrap());
    agent.run("c").await.unwrap();
    assert!(!agent.withdraw("a").unwrap() && !agent.amend("b", "too late").unwrap());
    assert_eq!(heard.all(), ["+a", "+b", "-b", "+B", "-a", "+c", "1:B", "1:c"]);
    let changes = logged(&agent, "agent/inbox/spliced").await;
    let shape = |c: &Value| json!([c["target"], c["start"], c["removedCount"], c["outcome"]]);
    let expected = json!([
        ["next-step", 0, null, null],
        ["next-step", 1, null, null],
        ["next-step", 1, 1, "canceled"],
        ["next-step", 0, 1, "canceled"],
        ["next-turn", 0, null, null],
        ["next-step", 0, 1, null],
        ["next-turn", 0, 1, null],
    ]);
    assert_eq!(changes.iter().map(shape).collect::<Value>(), expected);
}

#[tokio::test]
async fn what_cannot_be_input_or_does_not_fit_is_refused_and_changes_nothing() {
    let (_harness, agent) = start(&oks(0)).await;
    let reply = Message::assistant(vec![Block::text("mine")]);
    assert_eq!(agent.send(reply).unwrap_err().code(), code::INVALID_EVENT);
    assert_eq!(agent.session().next_seq(), 0);

    let fill = async |_| {
        (0..10_000).try_for_each(|_| agent.send("x")).unwrap();
        assert_eq!(agent.send("x").unwrap_err().code(), code::INBOX_FULL);
        assert_eq!(agent.inbox().len(), 10_000);
        agent.cancel();
    };
    agent.maintain(fill).await.unwrap();
    assert_eq!(endings(&agent).await, [""; 0]);
}

#[tokio::test]
async fn maintenance_runs_alone_and_input_starts_after_it() {
    let (_harness, agent, gate, turn) = busy(&waits_then_oks(2)).await;
    assert_eq!(agent.maintain(async |_| ()).await.unwrap_err().code(), code::AGENT_BUSY);
    gate.open();
    turn.reply().await.unwrap();
    let job = async |cancel: llm::CancellationToken| {
        assert_eq!(agent.maintain(async |_| ()).await.unwrap_err().code(), code::AGENT_BUSY);
        agent.cancel();
        assert!(cancel.is_cancelled());
        agent.send("after").unwrap();
        tokio::select! {
            () = agent.idle() => panic!("the job is still running"),
            () = yields(20) => {}
        }
        assert_eq!((agent.status(), agent.inbox().len()), (Status::Idle, 1));
    };
    agent.maintain(job).await.unwrap();
    assert_eq!(endings(&agent).await, ["completed"; 2]);
}

#[tokio::test(start_paused = true)]
async fn maintenance_that_ignores_its_signal_does_not_hold_up_disposal() {
    let (_harness, agent) = start(&oks(0)).await;
    let job = agent.maintain(|_| std::future::pending::<()>());
    let (job, disposed) = ends(async { tokio::join!(biased; job, agent.dispose()) }).await;
    disposed.unwrap();
    assert_eq!(job.unwrap_err().code(), code::AGENT_DISPOSED);
}

#[tokio::test]
async fn a_message_that_is_sent_first_overtakes_those_that_wait_and_is_taken_once() {
    let (_harness, agent, gate, _turn) = busy(&waits_then_oks(3)).await;
    agent.send("patient").unwrap();
    let urgent = Message::user("urgent");
    agent.send_first(urgent.clone()).unwrap();
    agent.send_first(urgent).unwrap();
    gate.open();
    assert_eq!(endings(&agent).await, ["completed"; 3]);
    assert_eq!(history(&agent), ["first", "", "waited", "ok", "urgent", "ok", "patient", "ok"]);
}
