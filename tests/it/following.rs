//! `run` and `stream` follow their own message.

use dsh_prelude::*;

use crate::support::*;

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn concurrent_runs_each_get_the_reply_to_their_own_message() {
    let echo = ScriptedModel::from_fn(|request| say(&request.messages.last().unwrap().text()));
    let (_harness, agent) = start(&echo).await;
    let runs: Vec<_> = (0..40).map(|n| (n, tokio::spawn(agent.run(n.to_string())))).collect();
    for (n, run) in runs {
        assert_eq!(run.await.unwrap().unwrap().text, n.to_string());
    }
    assert_eq!(endings(&agent).await, ["completed"; 40]);
}

#[tokio::test]
async fn a_reply_has_the_last_text_and_the_usage_of_its_own_turn() {
    let model = ScriptedModel::new([
        say("earlier").with_usage(100, 100),
        say("looking").and_call("ping", json!({})).with_usage(1, 2),
        say("lost").with_usage(4, 8).then_fail(Failure::new(code::SERVER, "down")),
        say("found it").with_usage(16, 32),
    ]);
    let (_harness, agent) = start(&model).await;
    agent.run("one").await.unwrap();
    let reply = agent.run("two").await.unwrap();
    assert_eq!((&*reply.text, reply.turn, reply.steps), ("found it", 2, 2));
    assert_eq!(reply.usage, Usage::new(21, 42));
}

#[tokio::test]
async fn a_stream_is_exactly_its_turn_even_if_read_late_and_ends_with_any_failure() {
    let model = ScriptedModel::new([say("one"), say("two and cut").then_truncate(), say("three")]);
    let (_harness, agent) = start(&model).await;
    let [first, second, third] = ["a", "b", "c"].map(|text| agent.stream(text));
    agent.idle().await;
    assert_eq!(third.updates().try_collect::<String>().await.unwrap(), "three");

    let events: Vec<_> = first.try_collect().await.unwrap();
    let from = events[0].seq as usize;
    assert_eq!(events, agent.session().events().await.unwrap()[from..from + events.len()]);
    let bounds = events.iter().map(|event| event.kind()).filter(|kind| kind.starts_with("turn/"));
    assert_eq!(bounds.collect::<Vec<_>>(), [events[0].kind(), events.last().unwrap().kind()]);

    let mut pieces: Vec<_> = second.updates().collect().await;
    let error = pieces.pop().unwrap().unwrap_err();
    assert_eq!((error.code(), &*error.partial().unwrap().text), ("MAX_TOKENS", "two and cut"));
    assert_eq!(Error::from(error).code(), code::MAX_TOKENS);
    assert_eq!(
        pieces.into_iter().map(|piece| piece.unwrap().to_string()).collect::<String>(),
        "two and cut"
    );
}

#[tokio::test]
async fn dropping_a_waiting_run_withdraws_only_its_message() {
    let (_harness, agent, gate, turn) = busy(&waits_then_oks(2)).await;
    let (dropped, kept) = (agent.stream("dropped"), agent.stream("kept"));
    drop((dropped, agent.run("never polled")));
    gate.open();
    assert_eq!((turn.reply().await.unwrap().turn, kept.reply().await.unwrap().turn), (1, 2));
    assert_eq!(history(&agent), ["first", "", "waited", "ok", "kept", "ok"]);
}

#[tokio::test]
async fn dropping_a_claimed_run_cancels_its_turn_and_other_input_carries_on() {
    let (_harness, agent, _gate, turn) = busy(&waits_then_oks(1)).await;
    let kept = agent.stream("kept");
    agent.steer("steered").unwrap();
    drop(turn);
    kept.reply().await.unwrap();
    assert_eq!(endings(&agent).await, ["aborted", "completed"]);
    assert_eq!(history(&agent)[3..], ["steered", "kept", "ok"]);
}

#[tokio::test]
async fn a_run_follows_its_message_through_an_amendment_and_hears_of_a_withdrawal() {
    let (_harness, agent, gate, _turn) = busy(&waits_then_oks(2)).await;
    let [amended, withdrawn] = ["a", "b"].map(|id| agent.stream(Message::user(id).with_id(id)));
    drop(agent.stream(Message::user("repeat").with_id("a")));
    assert!(agent.amend("a", "better").unwrap() && agent.withdraw("b").unwrap());
    let items: Vec<_> = withdrawn.map(|item| item.unwrap_err().code().to_owned()).collect().await;
    assert_eq!(items, [code::WITHDRAWN]);
    gate.open();
    assert_eq!(amended.reply().await.unwrap().turn, 2);
    assert_eq!(history(&agent)[4..], ["better", "ok"]);
}

#[tokio::test]
async fn another_harness_follows_a_stored_session_across_its_writers() {
    let (model, folder) = (oks(2), tempfile::tempdir().unwrap());
    let (writer, reader) = (stored(&model, &folder).await, stored(&model, &folder).await);
    let sessions = reader.sessions().unwrap();
    let unknown = sessions.follow("chat", Cursor::START).await.unwrap_err();
    assert_eq!(unknown.code(), code::SESSION_NOT_FOUND);

    let (mut seen, mut events) = (Vec::new(), None);
    for text in ["one", "two"] {
        let agent = writer.agent().open("chat").await.unwrap();
        agent.run(text).await.unwrap();
        agent.dispose().await.unwrap();
        if events.is_none() {
            events = Some(sessions.follow("chat", Cursor::START).await.unwrap());
        }
        let all = agent.session().events().await.unwrap();
        while seen.len() < all.len() {
            seen.push(ends(events.as_mut().unwrap().try_next()).await.unwrap().unwrap());
        }
        assert_eq!(seen, all);
    }

    let mut resumed = sessions.follow("chat", seen[2].cursor()).await.unwrap();
    assert_eq!(ends(resumed.try_next()).await.unwrap().unwrap(), seen[3]);
    for lost in [Cursor::at(seen.len() as u64 + 1), "3-00000000".parse().unwrap()] {
        assert_eq!(sessions.follow("chat", lost).await.unwrap_err().code(), code::CURSOR_LOST);
    }
    writer.sessions().unwrap().erase("chat").await.unwrap();
    let erased = ends(events.unwrap().try_next()).await.unwrap_err();
    assert_eq!(erased.code(), code::SESSION_NOT_FOUND);
}

#[tokio::test]
async fn text_that_a_crash_cut_off_is_taken_back() {
    let session = Session::in_memory(sessions::Header::new()).unwrap();
    for reason in [EndReason::Interrupted, sessions::CancelCause::User.into()] {
        session.start_turn().and_then(|_| session.start_step()).unwrap();
        session.log_chunk(&Chunk::text(reason.kind())).unwrap();
        session.end_turn(reason).unwrap();
    }
    let events = stream::iter(session.events().await.unwrap()).map(Ok::<_, Error>);
    assert_eq!(Update::of(events).try_collect::<String>().await.unwrap(), "aborted");
}
