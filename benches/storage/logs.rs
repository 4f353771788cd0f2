//! Opening one long log: time for each event, and memory beside the history and the file.

use std::path::Path;
use std::time::Instant;

use dsh_prelude::sessions::Header;
use dsh_prelude::*;
use tempfile::TempDir;

use crate::bench::Bench;
use crate::host::Host;
use crate::memory::ID;
use crate::{memory, scaled};

const TURNS_BETWEEN_SUMMARIES: u32 = 100;

/// Gives a line about the memory of each log.
pub(crate) fn run(bench: &mut Bench) -> Vec<String> {
    let mut peaks = Vec::new();
    let cases = [("jsonl", true), ("zstd", true), ("sqlite", true), ("jsonl", false)];
    for (kind, compacts) in cases {
        let case = format!("{kind}, {}", if compacts { "compacted" } else { "never compacted" });
        let [short, long] = [100_000, 1_000_000].map(scaled).map(|events| {
            // Written on first use, so that a filter skips it.
            let mut written = None;
            let name = format!("open/{case}, {events} events");
            let median = bench.timed(&name, events as usize, async || {
                let log = match &written {
                    Some(log) => log,
                    None => written.insert(Written::new(kind, events, compacts).await),
                };
                let start = Instant::now();
                let open = log.host.sessions.open(ID).await.unwrap();
                assert_eq!(open.session().history().len(), log.messages);
                let time = start.elapsed();
                open.discard().await.unwrap();
                time
            });
            let peak = written.and_then(|log| log.describe_peak(kind));
            peaks.extend(peak.map(|peak| format!("{peak}: {case}, {events} events")));
            median
        });
        bench.ratio(
            format!("opening, for each event, at 1,000,000 / at 100,000: {case}"),
            long,
            short,
        );
    }
    peaks
}

struct Written {
    host: Host,
    folder: TempDir,
    messages: usize,
    /// As JSON.
    history_bytes: u64,
}

impl Written {
    async fn new(kind: &str, events: u64, compacts: bool) -> Self {
        let (folder, mut header) = (TempDir::new().unwrap(), Header::new());
        let host = Host::new(kind, folder.path()).await;
        header.id = ID.into();
        let open = host.sessions.create(header).await.unwrap();
        let session = open.session();
        while session.next_seq() < events {
            if turn(session).unwrap().is_multiple_of(TURNS_BETWEEN_SUMMARIES) {
                if compacts {
                    let surface = session.surface();
                    let (first, last) = (surface[0].0, surface[surface.len() - 201].0);
                    session.replace(first, last, Message::user("A summary. ".repeat(99))).unwrap();
                }
                session.flush().await.unwrap();
            }
        }
        let history = session.history();
        let history_bytes = serde_json::to_vec(&history).unwrap().len() as u64;
        open.close().await.unwrap();
        Self { host, folder, messages: history.len(), history_bytes }
    }

    fn describe_peak(&self, kind: &str) -> Option<String> {
        let peak = memory::peak_of_opening(kind, self.folder.path())?;
        let [peak, history, disk] =
            [peak, self.history_bytes, size(self.folder.path())].map(|bytes| bytes as f64 / 1e6);
        Some(format!(
            "{peak:>7.1} MB to open, {history:>5.1} MB of history, {disk:>5.1} MB on disk"
        ))
    }
}

/// A prompt, a tool call and a streamed answer. Every fifth result is then trimmed.
fn turn(session: &Session) -> Result<u32, Error> {
    let number = session.start_turn()?;
    session.start_step()?;
    session.log_input(Message::user("A question of ordinary length, with some detail in it?"))?;
    let call = ToolCall::new(format!("call-{number}"), "read", r#"{"path":"src/lib.rs"}"#);
    session.log_reply(Message::assistant(vec![Block::ToolCall(call.clone())]), None, false)?;
    session.log_call(&call)?;
    let output = vec![Block::text("A line of a file that a tool has read.\n".repeat(25))];
    let result = session.log_result(ToolResult::new(&*call.id, output, false), None, None)?;
    session.end_step()?;
    session.start_step()?;
    for _ in 0..12 {
        session.log_chunk(&Chunk::text("word "))?;
    }
    session.log_chunk(&Chunk::stop())?;
    session.log_reply(Message::assistant(vec![Block::text("word ".repeat(12))]), None, false)?;
    if number.is_multiple_of(5) {
        session.replace_result(result, vec![Block::text("Trimmed.")])?;
    }
    session.end_turn(EndReason::Completed).map(|()| number)
}

fn size(path: &Path) -> u64 {
    match path.read_dir() {
        Ok(files) => files.map(|file| size(&file.unwrap().path())).sum(),
        Err(_) => path.metadata().unwrap().len(),
    }
}
