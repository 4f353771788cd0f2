//! A tree of 100 subagents, cancelled or killed: ten leads with nine workers each.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use dsh_prelude::*;
use dsh_subagents::{ChildStatus, cancel_tree};

use crate::support::*;

/// A lead starts the children that its list lacks, and follows one up. A worker reports once.
fn act(request: &Request, workers_stall: bool) -> ScriptedReply {
    let (new, done) = (unanswered(request), ScriptedReply::text("done"));
    let (role, count) = match request.messages.get(0).unwrap().text().as_str() {
        "root" => ("lead", 10),
        "lead" => ("worker", 9),
        _ if request.messages.iter().all(|message| message.tool_result().is_none()) => {
            return ScriptedReply::call("report", json!({ "output": "found" }));
        }
        _ => return if workers_stall { done.then_stall() } else { done },
    };
    let results: Vec<_> = new.iter().copied().filter_map(result_text).collect();
    if let Some(listed) = results.iter().find_map(|it| serde_json::from_str::<Vec<Value>>(it).ok())
    {
        let task = |_| ("subagent".into(), json!({ "description": role, "prompt": role }));
        calls((listed.len()..count).map(task)).unwrap_or(done)
    } else if new.iter().any(|message| matches!(message.source().kind(), "user" | "plugin")) {
        ScriptedReply::call("list_agents", json!({}))
    } else if let Some(id) = results.iter().find_map(|it| it.strip_prefix("started subagent ")) {
        ScriptedReply::call("send_message", json!({ "subagent_id": id, "message": "more" }))
    } else {
        done
    }
}

async fn start(folder: &Path, model: &ScriptedModel) -> Harness {
    builder(model).store_sessions_in(folder).build().await.unwrap()
}

fn tasks() -> usize {
    tokio::runtime::Handle::current().metrics().num_alive_tasks()
}

/// The messages in an agent's history, and then those still in its inbox.
async fn received(session: &Session) -> Vec<Value> {
    let mut inboxes = [Vec::new(), Vec::new()];
    for change in data(session, "agent/inbox/spliced").await {
        let start = change["start"].as_u64().unwrap() as usize;
        let end = start + change["removedCount"].as_u64().unwrap_or(0) as usize;
        let inbox: &mut Vec<Value> = &mut inboxes[usize::from(change["target"] == "next-turn")];
        inbox.splice(start..end, change["inserted"].as_array().unwrap().clone());
    }
    let mut messages = [data(session, "user/message").await, inboxes.concat()].concat();
    for message in &mut messages {
        // One that was put back after a cancel is still the same message.
        message["id"] = message["id"].as_str().unwrap().replace(":again", "").into();
    }
    messages
}

/// Checks that whatever either side logged as sent reached the other once. Gives the last notices.
async fn audit(harness: &Harness, root: &Agent) -> Vec<String> {
    let children = service(harness).descendants(root).await.unwrap();
    assert_eq!(children.len(), 100);
    let mut notices = Vec::new();
    for parent in children.iter().map(|child| &child.parent).collect::<BTreeSet<_>>() {
        let log = log_of(harness, parent).await;
        let (above, ledger) = (received(&log).await, data(&log, "subagent/ledger").await);
        let ids: BTreeSet<_> = above.iter().map(|it| it["id"].to_string()).collect();
        assert_eq!(ids.len(), above.len(), "a message to {parent} is doubled");
        for child in children.iter().filter(|child| child.parent == *parent) {
            assert_eq!(child.status, ChildStatus::Ready);
            let log = log_of(harness, &child.id).await;
            testing::check_log(&log).await.unwrap();
            let of_kind = |messages: &[Value], kinds: &[&str]| -> Vec<Value> {
                let is_kind = |it: &&Value| kinds.iter().any(|kind| it["source"]["kind"] == *kind);
                messages.iter().filter(is_kind).cloned().collect()
            };
            let mail = ledger.iter().filter(|it| it["childId"] == child.id);
            let mail: Vec<_> = mail.filter_map(|it| it["mail"].get("message").cloned()).collect();
            assert_eq!(of_kind(&received(&log).await, &["user", "coordinator"]), mail);

            let mut from_child = above.clone();
            from_child.retain(|it| it["source"]["senderSessionId"] == child.id);
            let reports = data(&log, "subagent/report").await;
            let reports: Vec<_> = reports.iter().map(|it| it["message"].clone()).collect();
            assert_eq!(of_kind(&from_child, &["subagent-report"]), reports);
            let turns = data(&log, "turn/end").await.len();
            let last = format!("{}:settled:{turns}", child.id);
            let notice = from_child.iter().find(|it| it["id"] == last);
            notices.push(
                notice.unwrap_or_else(|| panic!("{last} is lost"))["source"]["summary"].to_string(),
            );
        }
    }
    notices
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn cancelling_loses_no_message_and_leaks_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let model = ScriptedModel::from_fn(|request| act(request, true));
    let harness = start(folder.path(), &model).await;
    let (census, tasks_before) = (harness.kernel().census(), tasks());
    let root = harness.agent().await.unwrap();
    soon(root.run("root")).await.unwrap();
    let is_at_rest = |agent: &Agent| match agent.session().header().delegation_depth {
        2 => agent.session().open_step() == Some(2),
        _ => agent.status() == agents::Status::Idle,
    };
    until(|| {
        Some(live(&harness)).is_some_and(|all| all.len() == 101 && all.iter().all(is_at_rest))
    })
    .await;

    soon(cancel_tree(&root)).await;
    assert_eq!(live(&harness).len(), 1);
    assert!(audit(&harness, &root).await.iter().all(|notice| notice.contains("was stopped")));
    assert_eq!(root.inbox().len(), 10);
    root.dispose().await.unwrap();
    until(|| tasks() <= tasks_before).await;
    assert_eq!(harness.kernel().census(), census);
}

const FOLDER: &str = "SUBAGENTS_TEST_FOLDER";
const REQUEST: &str = "SUBAGENTS_TEST_REQUEST";
const SIGNAL: &str = "kill me now";

/// Runs the tree in this process, and asks to be killed at one of its requests.
#[allow(clippy::print_stdout, reason = "the other process reads it")]
async fn be_the_victim(folder: &Path) {
    let fatal: usize = std::env::var(REQUEST).unwrap().parse().unwrap();
    let count = AtomicUsize::new(0);
    let model = ScriptedModel::from_fn(move |request| {
        let number = count.fetch_add(1, SeqCst);
        if number == fatal {
            println!("{SIGNAL}");
        }
        // However late the kill comes, work is left.
        if number > fatal + 30 { ScriptedReply::text("").then_stall() } else { act(request, false) }
    });
    let harness = start(folder, &model).await;
    let root = harness.agent().open("root").await.unwrap();
    root.send("root").unwrap();
    soon(std::future::pending::<()>()).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn killing_loses_and_doubles_no_message_and_leaks_nothing() {
    if let Some(folder) = std::env::var_os(FOLDER) {
        return be_the_victim(folder.as_ref()).await;
    }
    // Each further number kills the process that is recovering from the last.
    for requests in [&[25, 70][..], &[150]] {
        let folder = tempfile::tempdir().unwrap();
        for request in requests {
            let mut victim = Command::new(std::env::current_exe().unwrap())
                .args(["tree::killing", "--nocapture"])
                .env(FOLDER, folder.path())
                .env(REQUEST, request.to_string())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            let mut lines = BufReader::new(victim.stdout.take().unwrap()).lines();
            let was_asked = lines.any(|line| line.unwrap().contains(SIGNAL));
            victim.kill().unwrap();
            assert!(victim.wait().unwrap().code().is_none() && was_asked);
        }

        let harness = start(folder.path(), &ScriptedModel::from_fn(|it| act(it, false))).await;
        let (census, tasks_before) = (harness.kernel().census(), tasks());
        let root = harness.agent().resume("root").await.unwrap();
        root.send("go on").unwrap();
        settle(&root).await;
        assert_eq!((live(&harness).len(), root.inbox().len()), (1, 0));
        let notices = audit(&harness, &root).await;
        assert!(notices.iter().all(|notice| notice.contains("has finished")), "{notices:?}");
        root.dispose().await.unwrap();
        until(|| tasks() <= tasks_before).await;
        assert_eq!(harness.kernel().census(), census);
        harness.shutdown().await.unwrap();
    }
}
