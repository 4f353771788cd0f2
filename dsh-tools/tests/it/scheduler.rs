use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use dsh_llm::ToolCall;
use dsh_tools::*;
use serde_json::json;

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn an_exclusive_call_parts_the_log_into_groups() {
    let rig = Rig::new().await;
    rig.add(rig.slow("long", 9, "l"));
    rig.add(rig.slow("short", 1, "s"));
    rig.add(rig.slow("alone", 1, "").access(|()| explode()));
    let (session, batch) = step(calls(&["long", "short", "alone", "short"]));
    rig.run(batch).await;
    assert_eq!(rig.trace.take(), "long< short< short> long> alone< alone> short< short>");
    let log = logged(&session, "tool/").await;
    let order = log.iter().map(|line| line["data"]["callId"].as_str().unwrap_or("result"));
    assert_eq!(order.collect::<Vec<_>>().join(" "), "c0 c1 result result c2 result c3 result");
}

#[tokio::test(start_paused = true)]
async fn a_free_place_is_refilled_at_once_past_a_call_that_waits() {
    let rig = Rig::new().await;
    for (name, ms, key) in [("a", 9, "k"), ("b", 1, "k/x"), ("c", 1, "c"), ("d", 1, "kk")] {
        rig.add(rig.slow(name, ms, key));
    }
    let pool = NonZeroUsize::new(2).unwrap();
    rig.run(Batch::new(calls(&["a", "b", "c", "d"])).max_parallel(pool)).await;
    assert_eq!(rig.trace.take(), "a< c< c> d< d> a> b< b>");
}

#[tokio::test(start_paused = true)]
async fn file_keys_nest_by_whole_names() {
    for (other, order) in [("/a/./b/c", "a< a> b< b>"), ("/a/bc", "a< b< b> a>")] {
        let rig = Rig::new().await;
        rig.add(rig.slow("a", 9, "").access(|()| Access::none().read(Key::file("/a/b/"))));
        rig.add(rig.slow("b", 1, "").access(move |()| Access::none().write(Key::file(other))));
        rig.run(Batch::new(calls(&["a", "b"]))).await;
        assert_eq!(rig.trace.take(), order);
    }
}

#[tokio::test]
async fn an_exclusive_call_changes_the_tools_of_those_after_it() {
    let rig = Rig::new().await;
    let (old, new) = (rig.add(rig.traced("old")), AnyTool::from(rig.traced("new")));
    let tools = rig.tools.clone();
    rig.add(tool_with_context("swap", "", move |(): (), cx: CallContext| {
        old.dispose();
        tools.register(cx.context(), new.clone()).unwrap();
        async { Ok(()) }
    }));
    let outcomes = rig.run(Batch::new(calls(&["new", "swap", "old", "new"]))).await;
    assert_eq!(codes(&outcomes), [code::UNKNOWN_TOOL, "ok", code::UNKNOWN_TOOL, "ok"]);
}

#[tokio::test(start_paused = true)]
async fn a_replacement_runs_a_waiting_call_only_if_the_same_judgement_holds() {
    type Change = fn(FnTool<()>) -> Option<FnTool<()>>;
    let changes: [(Change, &str); 6] = [
        (|tool| Some(tool.side_effect_free()), "ok"),
        (|_| None, code::UNKNOWN_TOOL),
        (|tool| Some(tool.side_effect_free().approve_if(|()| true)), code::TOOL_DENIED),
        (Some, code::TOOL_DENIED),
        (|tool| Some(tool.side_effect_free().access(|()| Access::exclusive())), code::TOOL_DENIED),
        (|tool| Some(tool.side_effect_free().timeout(Duration::from_secs(1))), code::TOOL_DENIED),
    ];
    for (case, (change, code)) in changes.into_iter().enumerate() {
        let rig = Rig::new().await;
        rig.add(rig.slow("first", 10, "k"));
        let old = rig.add(rig.slow("second", 1, "k").side_effect_free());
        let (outcomes, ()) = tokio::join!(rig.run(step(calls(&["first", "second"])).1), async {
            sleep(5).await;
            old.dispose().await;
            change(rig.slow("second", 1, "k")).map(|new| rig.add(new));
        });
        assert_eq!(codes(&outcomes), ["ok", code], "case {case}");
    }
}

#[tokio::test(start_paused = true)]
async fn when_the_log_refuses_a_call_running_bodies_end_and_nothing_more_starts() {
    let rig = Rig::new().await;
    rig.add(rig.slow("a", 9, "a"));
    rig.add(rig.slow("b", 1, "b"));
    let hold_up_b = |call: WidenAccess, next: dsh_core::Next<WidenAccess>| async move {
        sleep(u64::from(call.name() == "b")).await;
        next.run(call).await
    };
    rig.cx.wrap(hold_up_b).unwrap();
    let (session, _) = step(calls(&["a", "a"]));
    let batch = Batch::new(calls(&["a", "a", "b"])).session(session.clone());
    assert_eq!(rig.tools.run(&rig.cx, batch).await.unwrap_err().code(), "INVALID_EVENT");
    assert_eq!(rig.trace.take(), "a< a>");
    session.end_step().unwrap();
    let results = logged(&session, "tool/result").await;
    let closed: Vec<_> = results.iter().map(|line| &line["data"]["error"]["code"]).collect();
    assert_eq!(closed, ["TOOL_OUTCOME_UNKNOWN"; 2]);
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Numbered {
    n: usize,
}

/// Runs 10,000 calls. If they are `chained`, each conflicts with the one before.
async fn ten_thousand(access: fn(usize) -> Access, chained: bool) {
    let (rig, next) = (Rig::new().await, Arc::new(AtomicUsize::new(0)));
    let body = move |Numbered { n }| {
        let place = next.fetch_add(1, SeqCst);
        async move { Ok(if chained { place } else { n }) }
    };
    rig.add(tool("t", "", body).access(move |args| access(args.n)));
    let call = |n| ToolCall::new(format!("c{n}"), "t", json!({ "n": n }).to_string());
    let (session, batch) = step((0..10_000).map(call).collect());
    let outcomes = rig.run(batch).await;
    assert!(outcomes.iter().map(Outcome::text).eq((0..10_000).map(|n| n.to_string())));
    assert_eq!(session.history().len(), 10_001);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn ten_thousand_independent_calls_finish() {
    ten_thousand(|n| Access::none().write(format!("dir/{n}")), false).await;
}

#[tokio::test]
async fn ten_thousand_exclusive_calls_finish_in_order() {
    ten_thousand(|_| Access::exclusive(), true).await;
}

#[tokio::test]
async fn ten_thousand_alternating_folder_reads_and_writes_inside_finish_in_order() {
    let access = |n| match n % 2 {
        0 => Access::none().read("dir"),
        _ => Access::none().write(format!("dir/{n}")),
    };
    ten_thousand(access, true).await;
}

#[tokio::test]
async fn a_batch_beside_a_session_has_that_session_and_logs_nothing() {
    let rig = Rig::new().await;
    rig.add(tool_with_context("whose", "", |(): (), cx: CallContext| async move {
        Ok(cx.session().map(|session| session.id().to_owned()))
    }));
    let ((first, batch), (second, _)) = (step(calls(&["whose"])), step(calls(&["whose"])));
    let outcomes = rig.run(batch.beside(second.clone())).await;
    assert_eq!(outcomes[0].result().unwrap(), &json!(second.id()));
    assert_eq!([logged(&first, "tool/").await.len(), logged(&second, "tool/").await.len()], [0, 0]);
}
