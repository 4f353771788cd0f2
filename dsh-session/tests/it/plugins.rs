//! Plugins' events and projections.

use dsh_llm::Chunk;
use dsh_session::{LogEvent, Projection, SessionEvent, code};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::support::*;

macro_rules! events {
    ($($name:ident $kind:literal $ignorable:literal)*) => {$(
        #[derive(Serialize, Deserialize)]
        struct $name;

        impl LogEvent for $name {
            const TYPE: &'static str = $kind;
            const IGNORABLE: bool = $ignorable;
        }
    )*};
}

events! {
    Vital "test/vital" false
    Title "session/title" true
    Core "turn/start" true
    Packed "text-chunks" true
    Old "steering/message" true
}

#[tokio::test]
async fn an_ignorable_event_loads_anywhere_and_stays_out_of_history() {
    let disk = Disk::new();
    let host = disk.host().await;
    let (open, session) = host.create().await;
    session.append(&Note(json!("kept"))).unwrap();
    session.append(&Title).unwrap();
    open.close().await.unwrap();
    let session = disk.inspect().await.unwrap();
    let events = session.events().await.unwrap();
    assert_eq!((events[0].get(), events[1].get::<Note>()), (Some(Note(json!("kept"))), None));
    assert_eq!((events[0].ignorable, events[1].ignorable), (true, false));
    assert!(session.history().is_empty());
}

#[tokio::test]
async fn an_event_that_is_not_ignorable_needs_its_declaration() {
    let disk = Disk::new();
    let host = disk.host().await;
    let (open, session) = host.create().await;
    assert!(refused(session.append(&Vital)).contains("test/vital"));
    let declaration = host.sessions.declare::<Vital>(host.cx()).unwrap();
    session.append(&Vital).unwrap();
    open.close().await.unwrap();
    assert_eq!(kinds(&host.inspect().await.unwrap()).await[0], "test/vital");
    declaration.dispose().await;
    assert!(fails(host.inspect().await, code::SESSION_UNSUPPORTED).contains("test/vital"));
}

#[test]
fn a_plugin_cannot_write_the_types_of_the_log() {
    let session = in_memory();
    refused(session.append(&Core));
    refused(session.append(&Packed));
    refused(session.append(&Old));
}

#[derive(Clone, Debug, Default)]
struct Seen(Vec<u64>);

impl Projection for Seen {
    fn apply(&mut self, event: &SessionEvent) {
        self.0.push(event.seq);
    }
}

#[derive(Clone, Debug, Default)]
struct Broken;

impl Projection for Broken {
    fn apply(&mut self, _: &SessionEvent) {
        panic!("the projection has a bug");
    }
}

#[tokio::test]
async fn a_projection_sees_each_event_once_and_no_deltas() {
    let store = Probe::default();
    let host = Host::new(store.clone()).await;
    let (_open, session) = host.create().await;
    (0..40).for_each(|n| tool_turn(&session, &n.to_string()));
    begin_step(&session);
    session.log_chunk(&Chunk::text("a")).unwrap();
    session.flush().await.unwrap();
    session.project::<Seen>().await.unwrap();
    let reads = store.calls().len();
    assert!(store.calls().contains(&"read"));

    session.log_chunk(&Chunk::text("b")).unwrap();
    session.project::<Seen>().await.unwrap();
    session.log_chunk(&Chunk::stop()).unwrap();
    let Seen(seen) = session.project().await.unwrap();
    assert_eq!(store.calls().len(), reads);
    let events = session.events().await.unwrap();
    let whole = events.iter().filter(|event| event.text_delta().is_none());
    assert_eq!(seen, whole.map(|event| event.seq).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_projection_in_use_never_reads_back_what_a_flush_has_stored() {
    let store = Probe::default();
    let host = Host::new(store.clone()).await;
    let (_open, session) = host.create().await;
    session.project::<Seen>().await.unwrap();
    session.project::<Broken>().await.unwrap();
    for count in [3, 2000, 300, 70, 1] {
        notes(&session, count);
        session.flush().await.unwrap();
    }
    assert_eq!(session.project::<Seen>().await.unwrap().0, Vec::from_iter(0..2374));
    assert!(!store.calls().contains(&"read"));
    assert!(session.project::<Broken>().await.unwrap_err().to_string().contains("has a bug"));
    assert!(store.calls().contains(&"read"));
}

#[tokio::test]
async fn a_projection_that_panics_harms_no_other() {
    let session = in_memory();
    notes(&session, 2);
    assert!(session.project::<Broken>().await.unwrap_err().to_string().contains("has a bug"));
    assert_eq!(session.project::<Seen>().await.unwrap().0, [0, 1]);
}

#[tokio::test]
async fn data_that_no_longer_fits_its_type_is_reported_on_request() {
    #[derive(Debug, serde::Serialize, serde::Deserialize)]
    struct Newer {
        author: String,
    }
    impl LogEvent for Newer {
        const TYPE: &str = Note::TYPE;
    }
    let session = dsh_session::Session::in_memory(dsh_session::Header::new()).unwrap();
    session.append(&Note(json!({}))).unwrap();
    session.start_turn().unwrap();
    let events = session.events().await.unwrap();
    let error = events[0].try_get::<Newer>().unwrap_err();
    assert_eq!(error.code(), code::INVALID_EVENT);
    assert!(error.message().contains("missing field `author`"), "{error}");
    assert!(events[0].get::<Newer>().is_none() && events[1].try_get::<Newer>().unwrap().is_none());
}
