//! Policy is never missed because its plugin is restarting.

use std::sync::Arc;

use dsh_core::compose::{Bundle, Composition, Loader, Patch};
use dsh_core::{Context, Fiber, Kernel, Plugin, code, plugin};

use crate::support::*;

/// Denies while it runs. It needs a [`Cache`], and is slow to start.
fn policy(latch: &Latch) -> impl Plugin<Config = u32> + use<> {
    let latch = latch.clone();
    plugin("policy", move |cx: Context, _: u32, _: Arc<Cache>| {
        let passed = latch.pass();
        async move {
            tokio::task::yield_now().await;
            passed.await?;
            cx.register("policy", cx.fiber())?;
            deny(&cx)
        }
    })
}

/// Provides a [`Cache`] on top of a [`Db`], a little later than other dependents start.
fn cache() -> impl Plugin<Config = ()> {
    plugin("cache", async |cx: Context, (): (), _: Arc<Db>| {
        for _ in 0..5 {
            tokio::task::yield_now().await;
        }
        cx.provide(Arc::new(Cache)).map(drop)
    })
}

/// Mounts the policy anew at each start, so that it has no past of its own.
fn policy_parent(latch: &Latch) -> impl Plugin<Config = ()> + use<> {
    let latch = latch.clone();
    plugin("parent", move |cx: Context, (): (), _: Arc<Db>| {
        std::future::ready(cx.mount(policy(&latch), 0).map(drop))
    })
}

async fn assert_held_back(cx: &Context, latch: &Latch, disturb: impl FnOnce()) {
    latch.set(false);
    disturb();
    let sender = cx.clone();
    let admitted = tokio::spawn(async move { sender.serial(Admit).await });
    idle().await;
    assert!(!admitted.is_finished(), "it went ahead: {:?}", admitted.await);
    latch.set(true);
    assert_eq!(finishes(admitted).await.unwrap().unwrap(), Some("denied"));
}

#[tokio::test(start_paused = true)]
async fn an_event_waits_for_a_restart_an_update_or_a_restart_of_a_dependency() {
    let (kernel, cx, log) = start();
    let latch = Latch::new(true);
    let db = cx.mount(db_provider(&log), "main".into()).unwrap();
    cx.mount(cache(), ()).unwrap();
    let policy = cx.mount(policy(&latch), 0).unwrap();
    kernel.settle().await;
    assert_held_back(&cx, &latch, || policy.restart()).await;
    assert_held_back(&cx, &latch, || policy.update(1).unwrap()).await;
    assert_held_back(&cx, &latch, || db.restart()).await;
}

#[tokio::test(start_paused = true)]
async fn an_event_waits_for_a_new_child_that_a_restart_left_pending() {
    let (kernel, cx, log) = start();
    let latch = Latch::new(true);
    let db = cx.mount(db_provider(&log), "main".into()).unwrap();
    cx.mount(policy_parent(&latch), ()).unwrap();
    cx.mount(cache(), ()).unwrap();
    kernel.settle().await;
    assert_held_back(&cx, &latch, || db.restart()).await;
}

#[tokio::test(start_paused = true)]
async fn an_event_waits_for_a_reload_and_for_its_rollback() {
    let (_kernel, cx, _) = start();
    let latch = Latch::new(true);
    cx.provide(Arc::new(Cache)).unwrap();
    let plugins = Bundle::new("base")
        .mount(policy(&latch), 0)
        .offer(simple("broken", |_| Err::<(), _>(boom())));
    let loader = Loader::start(&cx, Composition::new().layer(plugins)).await.unwrap();
    let failing = Patch::new("bad").disable("policy").insert("broken", "broken", ());
    for patch in [Patch::new("good").configure("policy", 1), failing] {
        latch.set(false);
        tokio::select! { _ = loader.apply(patch) => panic!("too early"), () = idle() => {} }
        assert_held_back(&cx, &latch, || ()).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_first_start_holds_nothing_back() {
    let (_kernel, cx, _) = start();
    let latch = Latch::new(false);
    cx.provide(Arc::new(Cache)).unwrap();
    cx.mount(policy(&latch), 0).unwrap();
    idle().await;
    assert_eq!(finishes(cx.serial(Admit)).await.unwrap(), None);
}

#[tokio::test(start_paused = true)]
async fn shutdown_fails_an_event_that_is_waiting() {
    let (kernel, cx, _) = start();
    let latch = Latch::new(true);
    cx.provide(Arc::new(Cache)).unwrap();
    let policy = cx.mount(policy(&latch), 0).unwrap();
    kernel.settle().await;
    latch.set(false);
    policy.restart();
    let stop = async {
        idle().await;
        kernel.shutdown();
    };
    let (admitted, ()) = finishes(async { tokio::join!(cx.serial(Admit), stop) }).await;
    assert_eq!(admitted.unwrap_err().code(), code::TREE_UNAVAILABLE);
}

/// Asks from two tasks for as long as `disturb` runs.
async fn assert_never_missed(kernel: &Kernel, disturb: impl Future<Output = ()>) {
    let done = Arc::new(std::sync::OnceLock::new());
    let readers = [(); 2].map(|()| {
        let (cx, done) = (kernel.context().clone(), done.clone());
        tokio::spawn(async move {
            loop {
                assert_eq!(cx.serial(Admit).await.unwrap(), Some("denied"));
                let found = cx.settled(|| cx.registered::<Fiber>().get("policy").is_some()).await;
                assert!(found.unwrap());
                if done.get().is_some() {
                    break;
                }
                tokio::task::yield_now().await;
            }
        })
    });
    finishes(disturb).await;
    done.set(()).unwrap();
    for reader in readers {
        finishes(reader).await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn policy_is_never_missed_under_restarts() {
    let (kernel, cx, log) = start();
    let db = cx.mount(db_provider(&log), "main".into()).unwrap();
    let others = [cx.mount(policy_parent(&Latch::new(true)), ()), cx.mount(cache(), ())];
    let others = others.map(Result::unwrap);
    kernel.settle().await;
    let restarts = async {
        for round in 0..600 {
            match round % 4 {
                0 => db.restart(),
                1 | 2 => others[round % 2].restart(),
                _ => cx.registered::<Fiber>().get("policy").map_or((), Fiber::restart),
            }
            if round % 3 != 0 {
                kernel.settle().await;
            }
        }
    };
    assert_never_missed(&kernel, restarts).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn policy_is_never_missed_under_reloads_that_race_with_restarts() {
    let (kernel, cx, log) = start();
    let latch = Latch::new(true);
    let plugins = Bundle::new("base")
        .mount(policy(&latch), 0)
        .mount(cache(), ())
        .mount(db_provider(&log), "main".into())
        .mount(simple("restarter", |cx| cx.provide(Arc::new(Flag(cx.fiber())))), ())
        .patch(Patch::yaml("wiring", "- { id: cache, inject: [flag] }"))
        .offer(simple("broken", |_| Err::<(), _>(boom())));
    let loader = Loader::start(&cx, Composition::new().layer(plugins)).await.unwrap();
    let dependency = cx.require::<Flag>().unwrap();
    let reloads = async {
        for round in 1..90_u32 {
            let patch = match round % 3 {
                0 => Patch::new("p").configure("db", round.to_string()),
                1 => Patch::new("p").configure("policy", round),
                _ => Patch::new("p").disable("policy").insert("broken", "broken", ()),
            };
            let restart = async {
                for _ in 0..round % 7 {
                    tokio::task::yield_now().await;
                }
                dependency.0.restart();
            };
            let (outcome, ()) = tokio::join!(loader.apply(patch), restart);
            let expected = (round % 3 == 2).then_some(code::COMPOSITION_FAILED);
            assert_eq!(outcome.as_ref().err().map(|error| error.code()), expected, "{outcome:?}");
        }
    };
    assert_never_missed(&kernel, reloads).await;
}

/// Hands out its provider's fiber.
struct Flag(Fiber);

impl dsh_core::Service for Flag {
    const NAME: &str = "flag";
}

#[tokio::test]
async fn a_read_cannot_fall_inside_an_atomic_change() {
    let (_kernel, cx, _) = start();
    let mut read = Box::pin(cx.settled(|| cx.get::<Db>().is_some() == cx.get::<Cache>().is_some()));
    cx.atomically(|| {
        cx.provide(db("main")).unwrap();
        assert!(futures_util::FutureExt::now_or_never(&mut read).is_none());
        cx.provide(Arc::new(Cache)).unwrap();
    });
    assert!(finishes(read).await.unwrap());
}
