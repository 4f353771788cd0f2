use std::sync::{Arc, OnceLock};

use dsh_core::FiberState::{Active, Pending};
use dsh_core::{Context, Optional, Provided, Service, code, plugin};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_second_provider_fails_and_names_the_first() {
    let (_kernel, cx, log) = start();
    cx.mount(simple("original", |cx| cx.provide(db("first"))), ()).unwrap().wait().await.unwrap();
    let second = cx.mount(db_provider(&log), "second".into()).unwrap();
    assert_error(&second.wait().await.unwrap_err(), code::DUPLICATE_SERVICE, &["`original`"]);
    assert_eq!(db_seen_by(&cx).unwrap(), "first");
}

#[tokio::test(start_paused = true)]
async fn a_successor_takes_over_from_a_plugin_that_is_still_stopping() {
    let (kernel, cx, log) = start();
    let latch = Latch::new(false);
    let version = |label: &'static str| {
        let latch = latch.clone();
        simple(label, move |cx| {
            cx.provide(db(label))?;
            cx.register("tool", label)?;
            cx.defer_async(latch.pass())
        })
    };
    let old = cx.mount(version("old"), ()).unwrap();
    cx.mount(db_user(&log), ()).unwrap();
    kernel.settle().await;
    old.dispose();
    assert_eq!(cx.mount(version("new"), ()).unwrap().wait().await.unwrap(), Active);
    latch.set(true);
    kernel.settle().await;
    assert_eq!(log.take(), ["use old", "leave old", "use new"]);
    assert_eq!(db_seen_by(&cx).unwrap(), "new");
    assert_eq!(cx.registered::<&str>().all().collect::<Vec<_>>(), [(0, "tool", &"new")]);
}

#[tokio::test(start_paused = true)]
async fn a_service_is_seen_by_others_only_once_its_provider_is_active() {
    let (kernel, cx, log) = start();
    let latch = Latch::new(false);
    let held = latch.clone();
    let slow = plugin("slow", move |cx: Context, (): (), (): ()| {
        let passed = held.pass();
        async move {
            cx.provide(db("main"))?;
            cx.require::<Db>()?;
            passed.await
        }
    });
    cx.mount(slow, ()).unwrap();
    let user = cx.mount(db_user(&log), ()).unwrap();
    idle().await;
    assert_eq!(user.state(), Pending);
    assert_error(&cx.require::<Db>().unwrap_err(), code::MISSING_SERVICE, &["`db`"]);
    latch.set(true);
    kernel.settle().await;
    assert_eq!(log.take(), ["use main"]);
}

#[tokio::test]
async fn a_service_that_is_not_ready_counts_as_absent() {
    let (_kernel, cx, log) = start();
    let provided = cx.provide(db("main")).unwrap();
    let user = cx.mount(db_user(&log), ()).unwrap();
    user.wait().await.unwrap();
    provided.set_ready(false);
    assert_eq!((user.wait().await.unwrap(), db_seen_by(&cx)), (Pending, None));
    provided.set_ready(true);
    user.wait().await.unwrap();
    assert_eq!(log.take(), ["use main", "leave main", "use main"]);
}

#[tokio::test]
async fn a_cycle_stays_pending() {
    let (kernel, cx, _) = start();
    let a = plugin("a", async |cx: Context, (): (), _: Arc<Cache>| cx.provide(db("a")).map(drop));
    let b =
        plugin("b", async |cx: Context, (): (), _: Arc<Db>| cx.provide(Arc::new(Cache)).map(drop));
    let (a, b) = (cx.mount(a, ()).unwrap(), cx.mount(b, ()).unwrap());
    kernel.settle().await;
    assert_eq!((a.state(), b.state()), (Pending, Pending));
}

#[tokio::test]
async fn an_optional_service_comes_and_goes_without_a_restart() {
    let (kernel, cx, log) = start();
    let seen = log.clone();
    let host = plugin("host", move |cx: Context, (): (), db: Optional<Db>| {
        let log = seen.clone();
        async move {
            log.push("host starts");
            cx.on(move |call: &RollCall| call.0.push(format!("{:?}", db.get())))?;
            cx.mount(db_user(&log), ()).map(drop)
        }
    });
    cx.mount(host, ()).unwrap().wait().await.unwrap();
    assert_eq!(roll_call(&cx), ["None"]);
    let provided = cx.provide(db("main")).unwrap();
    kernel.settle().await;
    assert_eq!(roll_call(&cx), [r#"Some(Db("main"))"#]);
    provided.dispose().await;
    assert_eq!(roll_call(&cx), ["None"]);
    assert_eq!(log.take(), ["host starts", "use main", "leave main"]);
}

#[tokio::test]
async fn dependents_stop_before_any_cleanup_of_their_provider_and_start_afresh() {
    let (kernel, cx, log) = start();
    let (middle_log, top_log) = (log.clone(), log.clone());
    let middle = plugin("middle", move |cx: Context, (): (), db: Arc<Db>| {
        let cleanup = middle_log.on_cleanup(&cx, format!("middle leaves {}", db.0));
        std::future::ready(cleanup.and(cx.provide(Arc::new(Cache))).map(drop))
    });
    let top = plugin("top", move |cx: Context, (): (), _: (Arc<Cache>, Optional<Db>)| {
        std::future::ready(top_log.on_cleanup(&cx, "top leaves").map(drop))
    });
    cx.mount(top, ()).unwrap();
    cx.mount(middle, ()).unwrap();
    let provider = cx.mount(db_provider(&log), "one".into()).unwrap();
    kernel.settle().await;
    provider.update("two".into()).unwrap();
    kernel.settle().await;
    assert_eq!(log.take(), ["top leaves", "middle leaves one", "close one"]);
    provider.dispose().await;
    assert_eq!(log.take(), ["top leaves", "middle leaves two", "close two"]);
}

#[tokio::test]
async fn swapping_a_value_restarts_nobody() {
    let (kernel, cx, log) = start();
    let provided = cx.provide(db("old")).unwrap();
    cx.mount(db_user(&log), ()).unwrap().wait().await.unwrap();
    provided.swap(db("new"));
    kernel.settle().await;
    assert_eq!(log.take(), ["use old"]);
    assert_eq!(db_seen_by(&cx).unwrap(), "new");
}

#[tokio::test]
async fn a_service_that_keeps_its_own_handle_is_freed() {
    struct Link(OnceLock<Provided<Link>>);
    impl Service for Link {
        const NAME: &str = "link";
    }
    let (_kernel, cx, _) = start();
    let link = Arc::new(Link(OnceLock::new()));
    let provided = link.0.get_or_init(|| cx.provide(link.clone()).unwrap());
    provided.dispose().await;
    assert_eq!(Arc::strong_count(&link), 1);
    provided.swap(link.clone());
    assert_eq!(Arc::strong_count(&link), 1);
}

#[tokio::test]
async fn two_types_with_one_name_fail_the_dependent_and_say_why() {
    struct Impostor;
    impl Service for Impostor {
        const NAME: &str = "db";
    }
    let (_kernel, cx, log) = start();
    cx.provide(Arc::new(Impostor)).unwrap();
    let error = cx.mount(db_user(&log), ()).unwrap().wait().await.unwrap_err();
    assert_error(&error, code::MISSING_SERVICE, &["share a name"]);
}

#[tokio::test]
async fn isolation_separates_one_service_with_no_fallback() {
    let (_kernel, cx, log) = start();
    cx.provide(db("outer")).unwrap();
    cx.provide(Arc::new(Cache)).unwrap();
    let inside = cx.isolate::<Db>();
    let user = inside.mount(db_user(&log), ()).unwrap();
    assert_eq!(user.wait().await.unwrap(), Pending);
    assert!(inside.get::<Cache>().is_some());

    inside.provide(db("inner")).unwrap();
    user.wait().await.unwrap();
    assert_eq!(log.take(), ["use inner"]);
    assert_eq!(db_seen_by(&cx).unwrap(), "outer");
    assert_eq!(db_seen_by(&cx.isolate::<Db>()), None);
}

#[tokio::test]
async fn contexts_with_one_label_share_a_realm() {
    let (_kernel, cx, _) = start();
    cx.isolate_as::<Db>("blue").provide(db("blue")).unwrap();
    assert_eq!(db_seen_by(&cx.isolate_as::<Db>("blue")).unwrap(), "blue");
    assert_eq!(db_seen_by(&cx.isolate_as::<Db>("green")), None);
    assert_eq!(db_seen_by(&cx), None);
}

#[tokio::test]
async fn an_extended_context_carries_the_nearest_value_down_to_its_plugins() {
    let (_kernel, cx, _) = start();
    let outer = cx.extend(1_u8).extend("text");
    let reader = simple("reader", |cx| {
        cx.on(answer_as(&format!("{:?} {:?}", cx.value::<u8>(), cx.value::<&str>())))
    });
    outer.extend(2_u8).mount(reader, ()).unwrap().wait().await.unwrap();
    assert_eq!(roll_call(&cx), [r#"Some(2) Some("text")"#]);
    assert_eq!((outer.value::<u8>(), cx.value::<u8>()), (Some(Arc::new(1)), None));
}

#[tokio::test]
async fn intercepts_overlay_the_defaults_key_by_key_with_the_nearest_last() {
    let (_kernel, cx, _) = start();
    let outer = cx.intercept::<Db>(json!({ "a": 1, "b": 1 })).unwrap();
    let inner = outer.intercept::<Db>(json!({ "b": 2 })).unwrap();
    let inner = inner.intercept::<Cache>(json!({ "c": 9 })).unwrap();
    let defaults = json!({ "a": 0, "b": 0, "c": 0 });
    assert_eq!(inner.intercepted::<Db, _>(&defaults).unwrap(), json!({ "a": 1, "b": 2, "c": 0 }));
    assert_eq!(cx.intercepted::<Db, _>(&defaults).unwrap(), defaults);
    assert_eq!(cx.intercept::<Db>(5).unwrap_err().code(), code::INVALID_CONFIG);
}

#[tokio::test]
async fn withdrawing_one_service_leaves_the_others_of_its_provider() {
    let (kernel, cx, _) = start();
    let both = plugin("both", async |cx: Context, (): (), (): ()| {
        cx.provide(db("kept"))?;
        cx.provide(Arc::new(Cache))?.dispose().await;
        Ok(())
    });
    cx.mount(both, ()).unwrap();
    kernel.settle().await;
    assert_eq!((db_seen_by(&cx).as_deref(), cx.get::<Cache>().is_some()), (Some("kept"), false));
}

#[tokio::test]
async fn a_context_that_provides_only_isolated_services_refuses_any_other() {
    let (_kernel, root, _) = start();
    let cx = root.providing_only_isolated();
    let refusal = cx.provide(db("for all")).map(drop).unwrap_err();
    assert_error(&refusal, code::SERVICE_NOT_ISOLATED, &["isolate"]);
    let realm = cx.isolate::<Db>();
    realm.provide(db("private")).unwrap();
    assert_eq!((db_seen_by(&realm), db_seen_by(&root)), (Some("private".into()), None));
}
