use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use dsh_core::FiberState::{Active, Disposed, Failed, Loading, Pending, Unloading};
use dsh_core::{Census, Context, Error, FiberStatus, Plugin, code, plugin};
use serde_json::{Value, json};

use crate::support::*;

fn watch_states(cx: &Context) -> Log {
    let log = Log::default();
    let seen = log.clone();
    cx.on(move |status: &FiberStatus| seen.push(format!("{}>{}", status.from, status.to))).unwrap();
    log
}

/// Logs its starts and stops with its config, which must not be zero.
struct Counter(Log, Latch);

impl Plugin for Counter {
    const NAME: &str = "counter";
    const START_TIMEOUT: Duration = Duration::from_secs(5);
    type Config = u32;
    type Inject = ();

    fn check(&self, count: &u32) -> Result<(), Error> {
        if *count == 0 { Err(Error::other("must be positive")) } else { Ok(()) }
    }

    async fn apply(&self, cx: &Context, count: u32, (): ()) -> Result<(), Error> {
        self.0.push(format!("start {count}"));
        self.0.on_cleanup(cx, format!("stop {count}"))?;
        self.1.pass().await
    }
}

#[tokio::test]
async fn each_change_of_state_is_announced_with_the_previous_state() {
    let (_kernel, cx, log) = start();
    let states = watch_states(&cx);
    let fiber = cx.mount(db_user(&log), ()).unwrap();
    assert_eq!(fiber.wait().await.unwrap(), Pending);
    assert_eq!(fiber.missing(), ["db"]);

    let provided = cx.provide(db("main")).unwrap();
    assert_eq!(fiber.wait().await.unwrap(), Active);
    assert_eq!(states.take(), ["pending>loading", "loading>active"]);
    fiber.restart();
    fiber.wait().await.unwrap();
    assert_eq!(states.take(), ["active>unloading", "unloading>loading", "loading>active"]);
    provided.dispose().await;
    fiber.dispose().await;
    assert_eq!(states.take(), ["active>unloading", "unloading>pending", "pending>disposed"]);

    fiber.restart();
    assert_eq!(fiber.wait().await.unwrap(), Disposed);
}

#[tokio::test]
async fn a_fiber_disposed_before_it_starts_never_runs() {
    let (_kernel, cx, log) = start();
    cx.mount(Counter(log.clone(), Latch::new(true)), 1).unwrap().dispose().await;
    assert_eq!(log.take(), NOTHING);
}

#[tokio::test(start_paused = true)]
async fn changes_that_arrive_mid_load_are_acted_on_afterwards_with_the_latest_facts() {
    let (_kernel, cx, log) = start();
    let latch = Latch::new(false);
    let fiber = cx.mount(Counter(log.clone(), latch.clone()), 1).unwrap();
    idle().await;
    fiber.update(2).unwrap();
    fiber.update(3).unwrap();
    idle().await;
    assert_eq!(fiber.state(), Loading);
    latch.set(true);
    assert_eq!(fiber.wait().await.unwrap(), Active);
    assert_eq!(log.take(), ["start 1", "stop 1", "start 3"]);
}

#[tokio::test]
async fn an_invalid_update_leaves_the_plugin_running() {
    let (_kernel, cx, log) = start();
    let fiber = cx.mount(Counter(log.clone(), Latch::new(true)), 1).unwrap();
    fiber.wait().await.unwrap();
    assert_error(&fiber.update(0).unwrap_err(), code::INVALID_CONFIG, &["must be positive"]);
    assert_eq!(fiber.wait().await.unwrap(), Active);
    assert_eq!(log.take(), ["start 1"]);
}

#[tokio::test]
async fn invalid_config_fails_the_start_until_it_is_updated() {
    let (_kernel, cx, log) = start();
    let fiber = cx.mount(Counter(log.clone(), Latch::new(true)), 0).unwrap();
    assert_eq!(fiber.wait().await.unwrap_err().code(), code::INVALID_CONFIG);
    fiber.update(1).unwrap();
    assert_eq!(fiber.wait().await.unwrap(), Active);
    assert_eq!(log.take(), ["start 1"]);
}

#[tokio::test]
async fn a_plugin_gets_the_config_that_it_was_mounted_with() {
    let (_kernel, cx, log) = start();
    for config in [json!(null), json!({}), json!([]), json!({ "a": {} })] {
        let seen = log.clone();
        let echo = plugin("echo", move |_: Context, config: Value, (): ()| {
            seen.push(config.to_string());
            async { Ok(()) }
        });
        cx.mount(echo, config.clone()).unwrap().wait().await.unwrap();
        assert_eq!(log.take(), [config.to_string()]);
    }
}

#[tokio::test]
async fn a_start_that_fails_or_panics_is_undone_and_harms_no_other_plugin() {
    let (_kernel, cx, log) = start();
    let sibling = cx.mount(simple("sibling", |cx| cx.on(answer_as("sibling"))), ()).unwrap();
    let user = cx.mount(db_user(&log), ()).unwrap();
    for expected in ["BOOM", code::PANIC] {
        let failing = simple("failing", move |cx| {
            cx.on(answer_as("failing"))?;
            cx.provide(db("half"))?;
            assert_eq!(expected, "BOOM");
            Err::<(), _>(boom())
        });
        let fiber = cx.mount(failing, ()).unwrap();
        assert_eq!(fiber.wait().await.unwrap_err().code(), expected);
        assert_eq!((fiber.state(), fiber.error().unwrap().code()), (Failed, expected));
    }
    assert_eq!((sibling.state(), user.state()), (Active, Pending));
    assert_eq!(roll_call(&cx), ["sibling"]);
    assert_eq!(log.take(), NOTHING);
}

#[tokio::test]
async fn a_failed_fiber_tries_again_only_on_a_restart_or_a_new_provider() {
    let (kernel, cx, log) = start();
    let (works, tries) = (Arc::new(AtomicBool::new(false)), log.clone());
    let switch = works.clone();
    let fragile = plugin("fragile", move |_: Context, (): (), db: Arc<Db>| {
        tries.push(&db.0);
        std::future::ready(if switch.load(SeqCst) { Ok(()) } else { Err(boom()) })
    });
    let first = cx.provide(db("first")).unwrap();
    let fiber = cx.mount(fragile, ()).unwrap();
    fiber.wait().await.unwrap_err();
    cx.provide(Arc::new(Cache)).unwrap();
    first.swap(db("swapped"));
    kernel.settle().await;
    assert_eq!(log.take(), ["first"]);

    first.dispose().await;
    cx.provide(db("second")).unwrap();
    fiber.wait().await.unwrap_err();
    works.store(true, SeqCst);
    fiber.restart();
    assert_eq!(fiber.wait().await.unwrap(), Active);
    assert_eq!(log.take(), ["second", "second"]);
}

#[tokio::test(start_paused = true)]
async fn a_start_that_takes_too_long_fails_and_is_undone() {
    let (_kernel, cx, log) = start();
    let latch = Latch::new(false);
    let fiber = cx.mount(Counter(log.clone(), latch.clone()), 1).unwrap();
    assert_error(&fiber.wait().await.unwrap_err(), code::START_TIMEOUT, &["5s"]);
    assert_eq!(log.take(), ["start 1", "stop 1"]);
}

#[tokio::test(start_paused = true)]
async fn a_disposal_ends_only_when_the_children_have_stopped() {
    let (_kernel, cx, _) = start();
    let latch = Latch::new(false);
    let held = latch.clone();
    let parent = simple("parent", move |cx| {
        let held = held.clone();
        cx.mount(simple("child", move |cx| cx.defer_async(held.pass())), ())
    });
    let fiber = cx.mount(parent, ()).unwrap();
    fiber.wait().await.unwrap();
    let disposal = tokio::spawn(fiber.dispose().into_future());
    idle().await;
    assert_eq!((fiber.state(), disposal.is_finished()), (Unloading, false));
    latch.set(true);
    finishes(disposal).await.unwrap();
    assert_eq!(fiber.state(), Disposed);
}

#[tokio::test(start_paused = true)]
async fn a_plugin_can_dispose_itself_from_its_start_its_task_or_its_listener() {
    let (kernel, cx, _) = start();
    cx.mount(simple("start", |cx| Ok(cx.fiber().dispose())), ()).unwrap();
    let in_task = simple("task", |cx| {
        let own = cx.fiber();
        cx.spawn(async move { own.dispose().await })
    });
    let in_listener = simple("listener", |cx| {
        let own = cx.fiber();
        cx.on_async(move |_: Arc<Admit>| {
            let own = own.clone();
            async move {
                own.dispose().await;
                Some("gone")
            }
        })
    });
    cx.mount(in_task, ()).unwrap();
    cx.mount(in_listener, ()).unwrap();
    idle().await;
    assert_eq!(finishes(cx.serial(Admit)).await.unwrap(), Some("gone"));
    assert_eq!(kernel.census(), Census::default());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_parent_and_its_child_can_be_disposed_together() {
    let (kernel, cx, _) = start();
    for _ in 0..3000 {
        let (send, mut children) = tokio::sync::mpsc::unbounded_channel();
        let parent = simple("parent", move |cx| {
            send.send(cx.mount(simple("child", |_| Ok(())), ())?).map_err(|_| boom())
        });
        let parent = cx.mount(parent, ()).unwrap();
        parent.wait().await.unwrap();
        children.recv().await.unwrap().dispose();
        finishes(parent.dispose()).await;
        assert_eq!(kernel.census(), Census::default());
    }
}

#[tokio::test(start_paused = true)]
async fn a_destructor_that_panics_stalls_nothing() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("oops");
        }
    }
    impl dsh_core::Service for Bomb {
        const NAME: &str = "bomb";
    }
    let (kernel, cx, _) = start();
    let in_plugin = Bomb;
    let armed = simple("armed", move |cx| {
        let (_owned, in_listener) = (&in_plugin, Bomb);
        cx.on(move |_: &RollCall| {
            let _owned = &in_listener;
        })?;
        cx.provide(Arc::new(Bomb))
    });
    cx.mount(armed, ()).unwrap().wait().await.unwrap();
    finishes(kernel.shutdown()).await;
    assert_eq!(kernel.census(), Census::default());
}

#[tokio::test(start_paused = true)]
async fn a_long_start_hears_that_it_is_being_disposed_and_no_sooner() {
    let (_kernel, cx, log) = start();
    let heard = log.clone();
    let patient = plugin("patient", move |cx: Context, (): (), (): ()| {
        let heard = heard.clone();
        async move {
            cx.leaving().await;
            heard.push("leaving");
            Ok(())
        }
    });
    let fiber = cx.mount(patient, ()).unwrap();
    idle().await;
    assert_eq!((fiber.name(), log.take().len()), ("patient", 0));
    finishes(fiber.dispose()).await;
    assert_eq!(log.take(), ["leaving"]);
}

#[tokio::test(start_paused = true)]
async fn a_waiting_child_does_not_start_while_its_parent_stops() {
    let (kernel, cx, log) = start();
    let latch = Latch::new(false);
    let (held, used) = (latch.clone(), log.clone());
    let parent = simple("parent", move |cx| {
        cx.mount(db_user(&used), ())?;
        cx.defer_async(held.pass())
    });
    let parent = cx.mount(parent, ()).unwrap();
    kernel.settle().await;
    parent.dispose();
    idle().await;
    cx.provide(db("late")).unwrap();
    idle().await;
    latch.set(true);
    kernel.settle().await;
    assert_eq!(log.take(), NOTHING);
}
