//! Torn tails and turns that a crash left open.

use dsh_session::code;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_torn_tail_is_untouched_by_reading_and_set_aside_by_writing() {
    let whole = lines([prompt("a"), prompt("b")]);
    let (good, last) = whole.trim_end().rsplit_once('\n').unwrap();
    for tail in [last, "{\"seq\":1,\"ty", "\0\0\0\0", &format!("damage\n{last}\n")] {
        let (disk, torn) = (Disk::new(), format!("{good}\n{tail}"));
        disk.put(&torn);
        let host = disk.host().await;
        assert_eq!(texts(&host.inspect().await.unwrap()), ["a"]);
        assert_eq!(disk.text(), torn);

        host.sessions.open("s").await.unwrap().close().await.unwrap();
        assert_eq!(disk.text().lines().count(), 3);
        let beside = std::fs::read_dir(disk.path().parent().unwrap()).unwrap();
        let beside = beside.map(|file| file.unwrap().path()).filter(|path| *path != disk.path());
        let kept: Vec<_> = beside.map(|path| std::fs::read_to_string(path).unwrap()).collect();
        assert_eq!(kept, [tail]);
    }
}

#[tokio::test]
async fn damage_before_the_end_of_a_turn_is_corrupt_and_names_its_place() {
    let (disk, whole) =
        (Disk::new(), lines([prompt("a"), turn_end(json!({ "kind": "completed" }))]));
    let place = format!("byte {}", whole.find('\n').unwrap() + 1);
    for damaged in [whole.replacen('\n', "\n\0\0", 1), whole.replace("\"seq\":0", "\"seq\":5")] {
        disk.put(&damaged);
        assert!(fails(disk.inspect().await, code::SESSION_CORRUPT).contains(&place));
        assert_eq!(disk.text(), damaged);
    }
}

#[tokio::test]
async fn a_missing_or_unterminated_header_is_corrupt() {
    let disk = Disk::new();
    for text in ["", lines([]).trim_end()] {
        disk.put(text);
        fails(disk.inspect().await, code::SESSION_CORRUPT);
    }
}

#[tokio::test]
async fn an_open_turn_is_closed_once_at_the_time_of_its_last_event() {
    let disk = Disk::holding([
        event("turn/start", json!({ "turn": 1 })),
        event("step/start", json!({ "turn": 1, "step": 1 })),
        appended("assistant/message", json!({ "turn": 1, "step": 1, "message": calling(&["a"]) })),
    ]);
    let host = disk.host().await;
    for _ in 0..2 {
        host.sessions.open("s").await.unwrap().close().await.unwrap();
    }
    let session = host.inspect().await.unwrap();
    assert_eq!(
        kinds(&session).await[3..],
        ["tool/result", "step/end", "turn/end", "session/end-seed"]
    );
    let events = dump(&session).await;
    assert_eq!(events[3]["data"]["message"]["id"], "interrupted-tool-result-a-3");
    assert_eq!(events[5]["data"]["reason"], json!({ "kind": "interrupted" }));
    assert!(events[3..6].iter().all(|event| event["time"] == 7));
}

#[tokio::test]
async fn an_opened_session_says_what_was_left_over() {
    let whole = lines([
        event("turn/start", json!({ "turn": 1 })),
        event("step/start", json!({ "turn": 1, "step": 1 })),
        appended("assistant/message", json!({ "turn": 1, "step": 1, "message": calling(&["a"]) })),
    ]);
    let disk = Disk::new();
    disk.put(format!("{whole}{{\"seq"));
    let session = disk.inspect().await.unwrap();
    let found = session.recovery();
    assert_eq!((session.opened_at(), found.interrupted_turn), (3, Some(1)));
    assert_eq!(found.closed_calls, [("a".into(), code::TOOL_NOT_STARTED.into())]);
    assert_eq!(found.torn_tail, Some(dsh_session::TornTail::new(whole.len() as u64, 5)));
}

/// A Zstandard frame of one raw block, which claims `missing` more bytes than it has.
#[cfg(feature = "zstd")]
fn frame(text: &str, missing: usize) -> Vec<u8> {
    let block = ((text.len() + missing) << 3 | 1).to_le_bytes();
    [&[0x28, 0xB5, 0x2F, 0xFD, 0, 0x38], &block[..3], text.as_bytes()].concat()
}

#[cfg(feature = "zstd")]
#[tokio::test]
async fn only_a_last_frame_that_is_cut_off_and_ends_no_turn_is_a_torn_tail() {
    let whole = lines([prompt("a"), prompt("b"), turn_end(json!({ "kind": "completed" }))]);
    let [head, a, b, end] = Vec::from_iter(whole.split_inclusive('\n'))[..] else { panic!() };
    let (start, disk) = ([frame(head, 0), frame(a, 0)].concat(), Disk::new());
    let then = |frames: &[Vec<u8>]| [start.clone(), frames.concat()].concat();
    for (damaged, problem) in [
        (frame(&format!("{head}{a}"), 0), "exactly the header"),
        (frame(head.trim_end(), 0), "exactly the header"),
        (then(&[frame("damage\n", 0)]), "byte"),
        (then(&[frame(b.trim_end(), 0)]), "inside a line"),
        (then(&[frame(&format!("damage\n{end}"), 9)]), "byte"),
        (then(&[frame(b, 9999), frame(end, 0)]), "byte"),
    ] {
        disk.put(&damaged);
        let message = fails(disk.inspect().await, code::SESSION_CORRUPT);
        assert!(message.contains(problem), "{message}");
    }
    for tail in [frame(&format!("damage\n{b}"), 9), frame(b.trim_end(), 9)] {
        disk.put(then(&[tail]));
        let session = disk.inspect().await.unwrap();
        assert_eq!(texts(&session), ["a"]);
        assert_eq!(session.recovery().torn_tail.unwrap().offset, start.len() as u64);
    }
}
