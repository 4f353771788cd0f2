//! Copying what can be saved of a damaged log.

use dsh_session::{SessionStore, code};
use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn repair_copies_the_prefix_that_loads_and_says_what_was_lost() {
    let whole = lines([prompt("a"), prompt("b"), turn_end(json!({ "kind": "completed" }))]);
    let written: Value = serde_json::from_str(whole.lines().next().unwrap()).unwrap();
    let whole = whole.replacen(&written["createdAt"].to_string(), "1", 1);
    let [head, _, b, end] = Vec::from_iter(whole.split_inclusive('\n').map(str::len))[..] else {
        panic!("{whole}")
    };
    let cases = [
        (whole.clone(), &["a", "b"][..], 3, 0, ""),
        (whole.replace("\"seq\":1", "\"seq\":\0"), &["a"], 1, b + end, "session.jsonl, byte"),
        (whole.replacen("session", "sessio\0", 1), &["a", "b"], 3, head, "session.jsonl, byte 0"),
        (whole.split_at(head).1.into(), &["a", "b"], 3, 0, "session.jsonl, byte 0"),
        (whole.split_at(whole.len() - 5).0.into(), &["a", "b"], 2, end - 5, "torn tail"),
    ];
    for (damaged, kept, events, lost, cause) in cases {
        let disk = Disk::new();
        disk.put(&damaged);
        let repaired = disk.store().repair_file(disk.path(), "copy").await.unwrap();
        assert_eq!((repaired.kept_events, repaired.lost_bytes), (events, lost as u64), "{damaged}");
        let told = repaired.cause.map(|error| error.to_string()).unwrap_or_default();
        assert!(told.contains(cause) && told.is_empty() == cause.is_empty(), "{told}");
        assert!(repaired.header.created_at > 1);
        let host = disk.host().await;
        assert_eq!(texts(host.sessions.open("copy").await.unwrap().session()), kept);
        assert_eq!(disk.text(), damaged);
    }
}

#[tokio::test]
async fn a_newer_format_is_not_repaired_as_if_it_were_damaged() {
    let disk = Disk::new();
    disk.put(lines([prompt("a")]).replace("\"version\":0", "\"version\":99"));
    fails(disk.store().repair_file(disk.path(), "copy").await, code::SESSION_UNSUPPORTED);
    assert!(disk.store().inspect("copy").await.is_err());
}
