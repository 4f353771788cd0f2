//! Subscriptions and cursors.

use std::sync::Arc;

use dsh_llm::{Chunk, Message};
use dsh_session::{Cursor, Session, SessionEvent, code};
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use serde_json::json;

use crate::support::*;

async fn follow(session: Session, cursor: Cursor) -> Vec<Arc<SessionEvent>> {
    session.subscribe(cursor).try_collect().await.unwrap()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn followers_see_every_event_once_among_writers_and_flushes() {
    let disk = Disk::new();
    let host = disk.host().await;
    let (mut open, session) = host.create().await;
    open.publish(host.cx()).unwrap();
    begin_step(&session);
    let mut followers = vec![tokio::spawn(follow(session.clone(), Cursor::START))];
    let writers = [0, 1, 2, 3].map(|writer| {
        let session = session.clone();
        tokio::spawn(async move {
            for round in 0..10 {
                (0..50).for_each(|n| session.log_chunk(&Chunk::text(n.to_string())).unwrap());
                notes(&session, 50);
                if round % 2 == writer % 2 {
                    session.flush().await.unwrap();
                }
            }
        })
    });
    for writer in writers {
        writer.await.unwrap();
        followers.push(tokio::spawn(follow(session.clone(), Cursor::START)));
    }
    open.close().await.unwrap();
    let stored = host.inspect().await.unwrap().events().await.unwrap();
    for follower in followers {
        let seen = follower.await.unwrap();
        assert!(seen.iter().map(|event| event.seq).eq(0..4002));
        assert!(seen == stored[..4002]);
    }
}

#[tokio::test]
async fn a_cursor_resumes_anywhere_in_memory_or_in_the_file() {
    let disk = Disk::new();
    let host = disk.host().await;
    let (open, session) = host.create().await;
    for n in 0..40 {
        session.log_input(Message::user("x".repeat(20_000))).unwrap();
        tool_turn(&session, &n.to_string());
    }
    let events = session.events().await.unwrap();
    open.close().await.unwrap();
    for session in [session, host.inspect().await.unwrap()] {
        // A turn has 16 events, so this stride lands on each place in it, packed runs included.
        for event in events.iter().step_by(33) {
            let cursor = event.cursor().to_string().parse().unwrap();
            let rest = &events[event.seq as usize + 1..];
            assert!(follow(session.clone(), cursor).await.starts_with(rest), "after {cursor}");
        }
    }
}

#[tokio::test]
async fn a_follower_gets_each_delta_as_it_comes_and_ends_on_close() {
    let host = Host::new(Probe::default()).await;
    let (open, session) = host.create().await;
    begin_step(&session);
    let mut events = session.subscribe(Cursor::at(2));
    for text in ["a", "b", "c"] {
        assert!(events.next().now_or_never().is_none());
        session.log_chunk(&Chunk::text(text)).unwrap();
        assert_eq!(events.try_next().await.unwrap().unwrap().text_delta(), Some(text));
    }
    (0..5000).for_each(|_| session.log_chunk(&Chunk::text("d")).unwrap());
    let rest = tokio::spawn(events.map(|event| event.unwrap().seq).collect::<Vec<_>>());
    open.close().await.unwrap();
    assert_eq!(rest.await.unwrap(), Vec::from_iter(5..5005));
}

#[tokio::test]
async fn a_store_that_cannot_be_read_ends_the_stream_with_its_error() {
    let store = Probe::default();
    let host = Host::new(store.clone()).await;
    let (_open, session) = host.create().await;
    notes(&session, 400);
    session.flush().await.unwrap();
    store.state.lock().failing = true;
    let mut events = session.subscribe(Cursor::START);
    fails(events.try_next().await, code::STORE_FAILED);
    assert!(events.next().await.is_none());
}

#[tokio::test]
async fn a_cursor_into_lost_events_is_refused_even_where_repair_took_their_place() {
    let message = Message::from_tool(result("a", "done"));
    let whole = [
        event("turn/start", json!({ "turn": 1 })),
        appended("assistant/message", json!({ "turn": 1, "step": 1, "message": calling(&["a"]) })),
        appended("tool/result", json!({ "turn": 1, "step": 1, "message": message })),
        turn_end(json!({ "kind": "completed" })),
    ];
    let seen = Disk::holding(whole.clone()).inspect().await.unwrap().events().await.unwrap();
    let crashed = Disk::holding(whole.into_iter().take(2));
    let session = crashed.inspect().await.unwrap();
    assert_eq!(follow(session.clone(), seen[1].cursor()).await.len(), 3);
    for cursor in [seen[2].cursor(), seen[3].cursor(), Cursor::at(6), Cursor::at(u64::MAX)] {
        fails(session.subscribe(cursor).try_next().await, code::CURSOR_LOST);
    }
}

#[tokio::test]
async fn a_cursor_survives_as_text() {
    let disk = Disk::holding([event("plan/mode", json!({}))]);
    let after = disk.inspect().await.unwrap().events().await.unwrap()[0].cursor();
    for cursor in [Cursor::START, Cursor::at(u64::MAX), after] {
        assert_eq!(cursor.to_string().parse::<Cursor>().unwrap(), cursor);
        assert_eq!(serde_json::from_value::<Cursor>(json!(cursor)).unwrap(), cursor);
    }
    for text in ["", "x", "-1", "1-", "1-xyz", "0-00000001", "1-123456789"] {
        fails(text.parse::<Cursor>(), code::INVALID_CURSOR);
    }
}
