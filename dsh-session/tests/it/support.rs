//! Hosts, stores and logs that the tests share.

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use dsh_core::{Context, Error, Kernel};
use dsh_llm::{Block, Chunk, Message, ToolCall, ToolResult};
use dsh_session::{
    EndReason, Header, JsonlStore, LogEvent, OpenSession, Record, Session, SessionPlugin,
    SessionStore, Sessions, StoredLog, code,
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::Notify;

/// One program with the session plugin and a store.
pub(crate) struct Host {
    pub(crate) kernel: Kernel,
    pub(crate) sessions: Arc<Sessions>,
}

impl Host {
    pub(crate) async fn new(store: impl SessionStore) -> Self {
        let kernel = Kernel::new().unwrap();
        kernel.context().provide::<dyn SessionStore>(Arc::new(store)).unwrap();
        kernel.context().mount(SessionPlugin, ()).unwrap().wait().await.unwrap();
        Self { sessions: kernel.context().require().unwrap(), kernel }
    }

    pub(crate) fn cx(&self) -> &Context {
        self.kernel.context()
    }

    /// The unpublished session `s`, which writes only when asked.
    pub(crate) async fn create(&self) -> (OpenSession, Session) {
        let open = self.sessions.create(header("s")).await.unwrap();
        let session = open.session().clone();
        (open, session)
    }

    /// What `s` is when opened. Nothing is written.
    pub(crate) async fn inspect(&self) -> Result<Session, Error> {
        let open = self.sessions.open("s").await?;
        let session = open.session().clone();
        open.discard().await.map(|()| session)
    }
}

/// A JSONL store in a temporary folder.
pub(crate) struct Disk(TempDir);

impl Disk {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With a log for `s` that holds these events, numbered from 0.
    pub(crate) fn holding(events: impl IntoIterator<Item = Value>) -> Self {
        let disk = Self::new();
        disk.put(lines(events));
        disk
    }

    pub(crate) fn root(&self) -> PathBuf {
        self.0.path().join("root")
    }

    pub(crate) fn store(&self) -> JsonlStore {
        JsonlStore::new(self.root())
    }

    pub(crate) async fn host(&self) -> Host {
        Host::new(self.store()).await
    }

    pub(crate) async fn inspect(&self) -> Result<Session, Error> {
        self.host().await.inspect().await
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.store().path(&header("s"))
    }

    pub(crate) fn put(&self, bytes: impl AsRef<[u8]>) {
        put(&self.path(), bytes);
    }

    pub(crate) fn text(&self) -> String {
        std::fs::read_to_string(self.path()).unwrap()
    }
}

pub(crate) fn put(path: &Path, bytes: impl AsRef<[u8]>) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, bytes).unwrap();
}

pub(crate) fn lines(events: impl IntoIterator<Item = Value>) -> String {
    let mut head = Vec::new();
    header("s").encode(&mut head).unwrap();
    let body = events.into_iter().enumerate().map(|(seq, mut event)| {
        (event["seq"], event["time"]) = (seq.into(), 7.into());
        format!("{event}\n")
    });
    String::from_utf8(head).unwrap() + &body.collect::<String>()
}

pub(crate) fn event(kind: &str, data: Value) -> Value {
    json!({ "type": kind, "data": data })
}

pub(crate) fn appended(kind: &str, data: Value) -> Value {
    json!({ "type": kind, "data": data, "surfaceOp": "append" })
}

pub(crate) fn prompt(text: &str) -> Value {
    appended("user/message", json!(Message::user(text)))
}

pub(crate) fn turn_end(reason: Value) -> Value {
    event("turn/end", json!({ "turn": 1, "reason": reason }))
}

/// A store of one log in memory, whose appends can be held up or made to fail.
#[derive(Clone, Default)]
pub(crate) struct Probe {
    pub(crate) state: Arc<Mutex<ProbeState>>,
    pub(crate) entered: Arc<Notify>,
    pub(crate) gate: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
pub(crate) struct ProbeState {
    records: Vec<Record>,
    pub(crate) calls: Vec<&'static str>,
    pub(crate) failing: bool,
    pub(crate) panicking: bool,
    pub(crate) batch_delay: Option<Duration>,
}

impl Probe {
    pub(crate) fn seqs(&self) -> Vec<u64> {
        self.state.lock().records.iter().flat_map(Record::seqs).collect()
    }

    pub(crate) fn calls(&self) -> Vec<&'static str> {
        self.state.lock().calls.clone()
    }

    fn enter(&self, call: &'static str) -> Result<(), Error> {
        let mut state = self.state.lock();
        state.calls.push(call);
        assert!(!state.panicking, "the store has a bug");
        if state.failing { Err(Error::new(code::STORE_FAILED, "no space")) } else { Ok(()) }
    }
}

#[async_trait]
impl SessionStore for Probe {
    async fn create(&self, _: &Header) -> Result<Box<dyn StoredLog>, Error> {
        Ok(Box::new(self.clone()))
    }

    async fn open(&self, id: &str) -> Result<(Header, Box<dyn StoredLog>), Error> {
        Ok((header(id), Box::new(self.clone())))
    }

    async fn inspect(&self, id: &str) -> Result<(Header, Box<dyn StoredLog>), Error> {
        self.open(id).await
    }

    async fn list(&self, _: &dsh_session::Listing) -> Result<Vec<dsh_session::Summary>, Error> {
        Ok(Vec::new())
    }

    async fn erase(&self, _: &str) -> Result<(), Error> {
        self.state.lock().records.clear();
        Ok(())
    }
}

#[async_trait]
impl StoredLog for Probe {
    async fn append(&self, records: Vec<Record>) -> Result<(), Error> {
        self.enter("append")?;
        self.entered.notify_one();
        let _passed = self.gate.lock().await;
        self.state.lock().records.extend(records);
        Ok(())
    }

    async fn read(&self, from: u64) -> Result<Vec<Record>, Error> {
        self.enter("read")?;
        let state = self.state.lock();
        let start = state.records.partition_point(|record| record.seqs().end <= from);
        Ok(state.records[start..].iter().take(10).cloned().collect())
    }

    async fn close(&self) -> Result<(), Error> {
        self.state.lock().calls.push("close");
        Ok(())
    }

    fn batch_delay(&self) -> Duration {
        self.state.lock().batch_delay.unwrap_or(Duration::from_millis(200))
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Note(pub(crate) Value);

impl LogEvent for Note {
    const TYPE: &'static str = "test/note";
}

pub(crate) fn notes(session: &Session, count: u64) {
    for n in 0..count {
        session.append(&Note(n.into())).unwrap();
    }
}

pub(crate) fn header(id: &str) -> Header {
    let mut header = Header::new();
    header.id = id.into();
    header
}

pub(crate) fn in_memory() -> Session {
    Session::in_memory(header("s")).unwrap()
}

pub(crate) fn begin_step(session: &Session) {
    session.start_turn().unwrap();
    session.start_step().unwrap();
}

pub(crate) fn call(id: &str) -> ToolCall {
    ToolCall::new(id, "look", "{}")
}

pub(crate) fn calling(ids: &[&str]) -> Message {
    Message::assistant(ids.iter().map(|id| Block::ToolCall(call(id))).collect())
}

pub(crate) fn saying(text: &str) -> Message {
    Message::assistant(vec![Block::text(text)])
}

pub(crate) fn result(id: &str, text: &str) -> ToolResult {
    ToolResult::new(id, vec![Block::text(text)], false)
}

/// A whole turn of four messages: a prompt, the call `id`, its result and a streamed answer.
pub(crate) fn tool_turn(session: &Session, id: &str) {
    begin_step(session);
    session.log_input(Message::user("où?")).unwrap();
    session.log_reply(calling(&[id]), None, false).unwrap();
    session.log_call(&call(id)).unwrap();
    session.log_result(result(id, "found"), None, None).unwrap();
    session.end_step().unwrap();
    session.start_step().unwrap();
    for chunk in [Chunk::text("h"), Chunk::text("er"), Chunk::text("e"), Chunk::stop()] {
        session.log_chunk(&chunk).unwrap();
    }
    session.log_reply(saying("here"), None, false).unwrap();
    session.end_turn(EndReason::Completed).unwrap();
}

/// The events as JSON.
pub(crate) async fn dump(session: &Session) -> Vec<Value> {
    session.events().await.unwrap().iter().map(|event| json!(event)).collect()
}

pub(crate) async fn kinds(session: &Session) -> Vec<String> {
    session.events().await.unwrap().iter().map(|event| event.kind().into()).collect()
}

pub(crate) fn texts(session: &Session) -> Vec<String> {
    let text = |message: &Message| message.tool_result().map_or(message.text(), ToolResult::text);
    session.history().iter().map(text).collect()
}

#[track_caller]
pub(crate) fn fails<T: Debug>(outcome: Result<T, Error>, code: &str) -> String {
    let error = outcome.unwrap_err();
    assert_eq!(error.code(), code, "{error}");
    error.to_string()
}

#[track_caller]
pub(crate) fn refused<T: Debug>(outcome: Result<T, Error>) -> String {
    fails(outcome, code::INVALID_EVENT)
}
