//! Making events durable.

use std::time::Duration;

use dsh_session::code;
use futures_util::FutureExt;
use futures_util::future::try_join_all;

use crate::support::*;

#[tokio::test]
async fn a_failed_flush_keeps_its_events_for_the_next() {
    let store = Probe::default();
    let host = Host::new(store.clone()).await;
    let (_open, session) = host.create().await;
    notes(&session, 2);
    session.flush().await.unwrap();
    notes(&session, 600);
    store.state.lock().failing = true;
    fails(session.flush().await, code::STORE_FAILED);
    store.state.lock().panicking = true;
    assert!(session.flush().await.unwrap_err().to_string().contains("has a bug"));
    session.flush_before(2).await.unwrap();
    assert_eq!(session.events().await.unwrap().len(), 602);
    store.state.lock().failing = false;
    store.state.lock().panicking = false;
    notes(&session, 1);
    session.flush().await.unwrap();
    assert_eq!(store.seqs(), Vec::from_iter(0..603));
}

#[tokio::test]
async fn flushes_that_wait_share_one_write_and_outlive_their_callers() {
    let store = Probe::default();
    let host = Host::new(store.clone()).await;
    let (_open, session) = host.create().await;
    let gate = store.gate.lock().await;
    notes(&session, 1);
    assert!(session.flush().now_or_never().is_none());
    store.entered.notified().await;
    let waiting = [(); 8].map(|()| {
        notes(&session, 1);
        let mut flush = session.flush().boxed();
        assert!((&mut flush).now_or_never().is_none());
        flush
    });
    drop(gate);
    try_join_all(waiting).await.unwrap();
    session.flush_before(u64::MAX).await.unwrap();
    assert_eq!((store.calls(), store.seqs()), (vec!["append"; 2], Vec::from_iter(0..9)));
}

#[tokio::test(start_paused = true)]
async fn a_session_writes_by_itself_only_once_published() {
    let store = Probe::default();
    let host = Host::new(store.clone()).await;
    let (mut open, session) = host.create().await;
    notes(&session, 2);
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert!(store.calls().is_empty());
    open.publish(host.cx()).unwrap();
    for len in [4, 6] {
        notes(&session, 2);
        tokio::time::sleep(Duration::from_millis(210)).await;
        assert_eq!(store.seqs().len(), len);
    }
    assert_eq!(store.calls(), ["append"; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_store_says_how_long_events_wait_but_a_flush_does_not() {
    let store = Probe::default();
    store.state.lock().batch_delay = Some(Duration::from_secs(3));
    let host = Host::new(store.clone()).await;
    let (mut open, session) = host.create().await;
    open.publish(host.cx()).unwrap();
    notes(&session, 2);
    for (millis, stored) in [(2990, 0), (20, 2)] {
        tokio::time::sleep(Duration::from_millis(millis)).await;
        assert_eq!(store.seqs().len(), stored);
    }
    let start = tokio::time::Instant::now();
    notes(&session, 1);
    session.flush().await.unwrap();
    assert_eq!((store.seqs().len(), start.elapsed()), (3, Duration::ZERO));
}

#[tokio::test]
async fn a_store_that_names_no_delay_has_200_ms() {
    use dsh_session::{Header, JsonlStore, SessionStore};
    let folder = tempfile::tempdir().unwrap();
    let log = JsonlStore::new(folder.path()).create(&Header::new()).await.unwrap();
    assert_eq!(log.batch_delay(), Duration::from_millis(200));
}
