//! Log files that are cut, damaged, oversized, out of room or in format 3.

use std::path::Path;

use dsh_core::Error;
use dsh_llm::{Block, Message, Role, Source};
use dsh_session::{Compression, JsonlStore, Listing, Session, SessionStore, code};
use serde_json::json;

use crate::support::*;

pub(crate) async fn inspect_file(path: &Path) -> Result<Session, Error> {
    let (header, log) = JsonlStore::inspect_file(path).await?;
    Session::inspect(header, log).await
}

fn stores(disk: &Disk) -> impl Iterator<Item = JsonlStore> {
    let all = [Compression::None, Compression::Zstd].into_iter();
    all.take(1 + usize::from(cfg!(feature = "zstd")))
        .map(|way| JsonlStore::new(disk.root().join(format!("{way:?}"))).with_compression(way))
        .map(Result::unwrap)
}

#[tokio::test]
async fn a_log_cut_at_any_byte_keeps_its_whole_records_and_takes_another_turn() {
    let disk = Disk::new();
    for store in stores(&disk) {
        let (host, path) = (Host::new(store.clone()).await, store.path(&header("s")));
        let log = store.create(&header("s")).await.unwrap();
        log.append(Vec::new()).await.unwrap();
        log.close().await.unwrap();
        let (open, mut ends) = (host.sessions.open("s").await.unwrap(), Vec::new());
        let start = path.metadata().unwrap().len() as usize;
        open.session().start_turn().unwrap();
        for text in ["é", "b"] {
            open.session().log_input(Message::user(text)).unwrap();
            open.session().flush().await.unwrap();
            ends.push(path.metadata().unwrap().len() as usize);
        }
        open.close().await.unwrap();
        let whole = std::fs::read(&path).unwrap();
        // A frame's lines are whole before its four bytes of checksum.
        let checksum = if path.ends_with("session.jsonl") { 0 } else { 4 };
        for cut in start..=whole.len() {
            put(&path, &whole[..cut]);
            let open = host.sessions.open("s").await.unwrap();
            let kept = ends.iter().filter(|end| **end - checksum <= cut).count();
            assert_eq!(texts(open.session()), ["é", "b"][..kept], "cut at {cut}");
            tool_turn(open.session(), "a");
            let session = open.session().clone();
            open.close().await.unwrap();
            assert_eq!(dump(&inspect_file(&path).await.unwrap()).await, dump(&session).await);
            if let Some(torn) = session.recovery().torn_tail {
                let saved = std::fs::read(torn.saved_to.unwrap()).unwrap();
                assert_eq!(saved, whole[torn.offset as usize..cut]);
            }
        }
    }
}

#[tokio::test]
async fn a_whole_turn_cut_at_any_byte_keeps_its_whole_records() {
    let disk = Disk::new();
    let source = disk.host().await;
    let (open, session) = source.create().await;
    tool_turn(&session, "a");
    open.close().await.unwrap();
    let records = disk.store().inspect("s").await.unwrap().1.read(0).await.unwrap();
    for store in stores(&disk) {
        let (host, path) = (Host::new(store.clone()).await, store.path(&header("s")));
        store.create(&header("s")).await.unwrap().append(Vec::new()).await.unwrap();
        let start = path.metadata().unwrap().len() as usize;
        let ((_, log), mut ends) = (store.open("s").await.unwrap(), Vec::new());
        log.read(0).await.unwrap();
        for record in records.iter().cloned() {
            let seq = record.seqs().end as usize;
            log.append(vec![record]).await.unwrap();
            ends.push((path.metadata().unwrap().len() as usize, seq));
        }
        log.close().await.unwrap();
        let (whole, events) =
            (std::fs::read(&path).unwrap(), dump(&host.inspect().await.unwrap()).await);
        let checksum = if path.ends_with("session.jsonl") { 0 } else { 4 };
        for cut in start..=whole.len() {
            put(&path, &whole[..cut]);
            let kept = ends.iter().rfind(|(end, _)| end - checksum <= cut).map_or(0, |it| it.1);
            // Not flushed, which keeps thousands of cuts quick.
            let open = host.sessions.open("s").await.unwrap();
            assert_eq!(dump(open.session()).await[..kept], events[..kept], "cut at {cut}");
            tool_turn(open.session(), "b");
            open.discard().await.unwrap();
        }
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_write_past_the_size_limit_fails_the_flush_and_leaves_a_log_that_loads() {
    // The limit applies to a whole process, so the test runs again in a child.
    if std::env::var_os("DSH_TEST_LIMITED").is_none() {
        let name = "survival::a_write_past_the_size_limit";
        let child = std::process::Command::new("sh")
            .args(["-c", r#"trap '' XFSZ; ulimit -f 8; exec "$0" "$1""#])
            .args([std::env::current_exe().unwrap().as_os_str(), name.as_ref()])
            .env("DSH_TEST_LIMITED", "1")
            .output();
        let output = String::from_utf8(child.unwrap().stdout).unwrap();
        return assert!(output.contains("ok. 1 passed"), "{output}");
    }
    let disk = Disk::new();
    for store in stores(&disk) {
        let host = Host::new(store).await;
        let (open, session) = host.create().await;
        session.log_input(Message::user("kept")).unwrap();
        session.flush().await.unwrap();
        for _ in 0..2000 {
            session.log_input(Message::user("lost")).unwrap();
        }
        fails(session.flush().await, code::STORE_FAILED);
        fails(open.close().await, code::STORE_FAILED);
        assert_eq!(texts(&host.inspect().await.unwrap()), ["kept"]);

        // A first batch that fails leaves no log, and the id is still free.
        let open = host.sessions.create(header("new")).await.unwrap();
        for _ in 0..2000 {
            open.session().log_input(Message::user("lost")).unwrap();
        }
        fails(open.close().await, code::STORE_FAILED);
        fails(host.sessions.open("new").await, code::SESSION_NOT_FOUND);
        // The index soon has no room either, which fails nothing.
        for number in 0..40 {
            let open = host.sessions.create(header(&format!("small-{number}"))).await.unwrap();
            notes(open.session(), 1);
            open.close().await.unwrap();
        }
        assert_eq!(host.sessions.list(&Listing::new().limit(50)).await.unwrap().len(), 41);
        host.sessions.erase("s").await.unwrap();
    }
}

#[tokio::test]
async fn a_log_past_a_limit_is_refused() {
    let disk = Disk::new();
    disk.put(
        lines([event("plan/mode", json!("X"))])
            .replace("\"X\"", &format!("{}{}", "[".repeat(9999), "]".repeat(9999))),
    );
    assert!(fails(disk.inspect().await, code::SESSION_CORRUPT).contains("recursion"));
    disk.put(lines([]));
    std::fs::File::options().write(true).open(disk.path()).unwrap().set_len(1 << 30).unwrap();
    assert!(fails(disk.inspect().await, code::SESSION_CORRUPT).contains("128 MiB"));
    // A frame of blocks that each repeat one byte 128 Ki times.
    disk.put([&[0x28, 0xB5, 0x2F, 0xFD, 0, 0x38][..], &[2, 0, 0x10, b' '].repeat(99_999)].concat());
    let message = disk.inspect().await.unwrap_err().to_string();
    assert!(message.contains(if cfg!(feature = "zstd") { "256 MiB" } else { "feature `zstd`" }));
}

#[tokio::test]
async fn a_line_is_read_up_to_127_levels_deep() {
    // The event itself is the first level.
    for (levels, is_read) in [(127, true), (128, false)] {
        let data = format!("{}{}", "[".repeat(levels - 1), "]".repeat(levels - 1));
        let disk = Disk::new();
        disk.put(lines([event("plan/mode", json!("X"))]).replace("\"X\"", &data));
        assert_eq!(disk.inspect().await.is_ok(), is_read, "{levels} levels");
    }
}

#[cfg(feature = "zstd")]
#[tokio::test]
async fn a_frame_of_events_past_a_limit_is_refused_and_not_taken_for_a_torn_tail() {
    let disk = Disk::new();
    let store = disk.store().with_compression(Compression::Zstd).unwrap();
    store.create(&header("s")).await.unwrap().append(Vec::new()).await.unwrap();
    let path = store.path(&header("s"));
    let start = [&std::fs::read(&path).unwrap()[..], &[0x28, 0xB5, 0x2F, 0xFD, 0, 0x38]].concat();
    // Blocks of 128 Ki spaces, and a last one of a newline. The larger would come to 12 GiB.
    for (blocks, limit) in [(1025, "128 MiB"), (99_999, "256 MiB")] {
        put(&path, [&start[..], &[2, 0, 0x10, b' '].repeat(blocks), &[9, 0, 0, b'\n']].concat());
        let message = fails(disk.inspect().await, code::SESSION_CORRUPT);
        assert!(message.contains(limit), "{message}");
    }
}

#[tokio::test]
async fn a_seeded_log_of_format_3_goes_on_as_a_child() {
    let system = Message::new(Role::System, vec![Block::text("rules")], Source::plugin("p"));
    let mut summary = prompt("both");
    summary["surfaceOp"] = json!({ "op": "replace", "startSeq": 1, "endSeq": 2 });
    summary["sourceEventSeqs"] = json!([[1, 2]]);
    let text = lines([
        appended("system/message", json!({ "turn": 1, "step": 1, "message": system })),
        prompt("a"),
        prompt("b"),
        event("session/end-seed", json!({ "inherited": true })),
        summary,
    ]);
    let text = text.replace("\"version\":0", "\"version\":3,\"isSeeded\":true");
    let disk = Disk::new();
    let (host, path) = (disk.host().await, disk.path().with_file_name("session.v3.jsonl"));
    put(&path, &text);
    let old = host.sessions.inspect("s").await.unwrap();
    assert_eq!(texts(&old), ["rules", "both"]);
    assert_eq!(old.header().seed_length, Some(3));
    let open = host.sessions.open("s").await.unwrap();
    tool_turn(open.session(), "a");
    open.close().await.unwrap();
    let child = host.sessions.inspect("s-resumed").await.unwrap();
    assert_eq!(texts(&child), ["both", "où?", "", "found", "here"]);
    assert_eq!(std::fs::read_to_string(path).unwrap(), text);
}

#[tokio::test]
async fn format_3_goes_on_however_its_calls_and_results_pair() {
    let said = |kind, message| appended(kind, json!({ "turn": 1, "step": 1, "message": message }));
    let reply = |ids| said("assistant/message", calling(ids));
    let answer = |id, text| said("tool/result", Message::from_tool(result(id, text)));
    let text = lines([
        reply(&["call-0"]),
        prompt("meanwhile"),
        answer("call-0", "first"),
        reply(&["call-0", "", "unanswered"]),
        answer("call-0", "second"),
        answer("", "third"),
        answer("unasked", "stray"),
    ]);
    let disk = Disk::new();
    let (host, path) = (disk.host().await, disk.path().with_file_name("session.v3.jsonl"));
    put(&path, text.replace("\"version\":0", "\"version\":3,\"isSeeded\":false"));
    disk.store().repair_file(&path, "copy").await.unwrap();
    for id in ["s", "copy"] {
        let open = host.sessions.open(id).await.unwrap();
        let mut texts = texts(open.session());
        assert!(texts.remove(6).contains("result is lost"));
        assert_eq!(texts, ["", "first", "meanwhile", "", "second", "third", "stray"]);
        tool_turn(open.session(), "a");
    }
}

#[tokio::test]
async fn a_fresh_reader_skips_to_any_event_and_finds_the_cache() {
    let disk = Disk::new();
    for store in stores(&disk) {
        let host = Host::new(store.clone()).await;
        let (open, session) = host.create().await;
        tool_turn(&session, "a");
        notes(&session, 8000);
        open.close().await.unwrap();
        store.open("s").await.unwrap().1.save_cache(b"rows".into()).await.unwrap();
        for from in [0, 9, 12, 7000] {
            let log = store.inspect("s").await.unwrap().1;
            assert!(log.read(from).await.unwrap()[0].seqs().contains(&from));
            assert_eq!(log.load_cache().await.unwrap().unwrap(), b"rows");
        }
    }
}
