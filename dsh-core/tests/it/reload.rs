use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use dsh_core::compose::{Bundle, Loader, Patch, ReloadFailed, Reloaded};
use dsh_core::{Census, Context, Error, code, plugin};
use serde_json::json;

use crate::catalogue::*;
use crate::support::*;

const A: &str = "id: a, name: probe";
const B: &str = "id: b, name: probe";

async fn running(entries: &[&str]) -> (Rig, Arc<Loader>) {
    let rig = Rig::new();
    let loader = rig.boot_file(insert(entries)).await.unwrap();
    rig.log.take();
    (rig, loader)
}

async fn edit(rig: &Rig, loader: &Arc<Loader>, entries: &[&str]) -> Result<(), Error> {
    rig.write(insert(entries));
    finishes(loader.reload()).await
}

/// Logs the outcome of each reload.
pub(crate) fn outcomes(cx: &Context) -> Log {
    let log = Log::default();
    let (good, bad) = (log.clone(), log.clone());
    cx.on_async(move |_: Arc<Reloaded>| {
        good.push("reloaded");
        async {}
    })
    .unwrap();
    cx.on_async(move |failed: Arc<ReloadFailed>| {
        bad.push(failed.error.code());
        async {}
    })
    .unwrap();
    log
}

#[tokio::test]
async fn a_reload_touches_only_what_changed() {
    let (rig, loader) = running(&[A, B, "name: probe", "name: db, config: main"]).await;
    let cases: [(&str, &[&str]); 5] = [
        (B, &[]),
        ("id: b, name: probe, config: 1", &["stop b", "start b"]),
        ("id: b, name: probe, config: 1, inject: [db]", &["stop b", "start b"]),
        ("id: b, name: db-user", &["stop b", "use main"]),
        ("id: c, name: probe", &["leave main", "start c"]),
    ];
    for (entry, expected) in cases {
        edit(&rig, &loader, &[A, entry, "name: probe", "name: db, config: main"]).await.unwrap();
        assert_eq!(rig.log.take(), expected);
    }
}

#[tokio::test]
async fn reordering_entries_reorders_their_listeners_without_a_restart() {
    let (rig, loader) = running(&[A, B]).await;
    let child = simple("child", |cx| cx.on(answer_as("a's child")));
    rig.context_of("a").mount(child, ()).unwrap().wait().await.unwrap();
    edit(&rig, &loader, &[B, "id: new, name: probe", A]).await.unwrap();
    assert_eq!(roll_call(&rig.cx), ["b", "new", "a", "a's child"]);
    assert_eq!(rig.log.take(), ["start new"]);

    edit(&rig, &loader, &[A, B, "name: broken"]).await.unwrap_err();
    assert_eq!(roll_call(&rig.cx), ["b", "new", "a", "a's child"]);
}

#[tokio::test]
async fn a_service_can_move_to_a_new_entry() {
    let (rig, loader) = running(&["name: db-user", "id: old, name: db, config: old"]).await;
    edit(&rig, &loader, &["name: db-user", "id: new, name: db, config: new"]).await.unwrap();
    assert_eq!(rig.log.take(), ["leave old", "close old", "use new"]);
}

#[tokio::test]
async fn a_private_realm_outlasts_a_reload_of_its_provider() {
    let group = |label: &str| {
        let entries = format!("[{{ name: db-user }}, {{ name: db, config: {label} }}]");
        format!("id: g, group: true, isolate: {{ db: true }}, config: {entries}")
    };
    let (rig, loader) = running(&[&group("old")]).await;
    edit(&rig, &loader, &[&group("new")]).await.unwrap();
    assert_eq!(rig.log.take(), ["leave old", "close old", "use new"]);
    assert_eq!(db_seen_by(&rig.cx), None);
}

#[tokio::test]
async fn a_mistake_that_shows_without_starting_stops_nothing() {
    let (rig, loader) = running(&[A]).await;
    let outcomes = outcomes(&rig.cx);
    for entry in ["id: a, name: unknown", "id: a, name: server, config: 1", "id: a, nmae: x", "["] {
        edit(&rig, &loader, &[entry]).await.unwrap_err();
    }
    std::fs::remove_file(rig.file()).unwrap();
    loader.reload().await.unwrap_err();
    assert_eq!(rig.log.take(), NOTHING);
    let (entry, patch) = (code::COMPOSITION_FAILED, code::INVALID_PATCH);
    assert_eq!(outcomes.take(), [entry, entry, patch, patch, patch]);
}

#[tokio::test]
async fn a_failed_start_is_rolled_back_and_the_next_good_edit_applies() {
    let (rig, loader) = running(&["id: a, name: probe, config: 1", "name: policy"]).await;
    let (outcomes, before) = (outcomes(&rig.cx), loader.entries());
    let changed = "id: a, name: probe, config: 2";
    for (bad, problem) in [("name: broken", "boom"), ("name: db-user", "needs `db`")] {
        let error = edit(&rig, &loader, &[changed, B, bad]).await.unwrap_err();
        assert_error(&error, code::COMPOSITION_FAILED, &["user.yml:4", problem]);
        assert_eq!((rig.configs(), &loader.entries()), (json!({ "a": 1 }), &before));
        assert_eq!(rig.cx.serial(Admit).await.unwrap(), Some("denied"));
    }
    edit(&rig, &loader, &[changed]).await.unwrap();
    assert_eq!(rig.configs(), json!({ "a": 2 }));
    assert_eq!(outcomes.take(), [code::COMPOSITION_FAILED, code::COMPOSITION_FAILED, "reloaded"]);
}

#[tokio::test]
async fn a_layer_is_kept_only_if_it_applies() {
    let (rig, loader) = running(&[A]).await;
    loader.apply(Patch::new("good").configure("a", 1)).await.unwrap();
    loader.apply(Patch::new("bad").configure("a", 2).insert("x", "broken", ())).await.unwrap_err();
    loader.reload().await.unwrap();
    assert_eq!(rig.configs(), json!({ "a": 1 }));
    let dump = loader.composition().await.dump(rig.cx.environment()).await.unwrap();
    assert!(dump.yaml.contains("changed by good") && !dump.yaml.contains("broken"));
}

#[tokio::test]
async fn after_a_failed_restore_policy_fails_closed_until_a_good_reload() {
    let (rig, loader) = running(&["name: policy"]).await;
    rig.outage.store(true, SeqCst);
    let error = edit(&rig, &loader, &["name: broken, config: first"]).await.unwrap_err();
    assert_error(&error, code::TREE_UNAVAILABLE, &["first", "could not be restored", "boom"]);
    for still_bad in ["[", "name: broken", "name: policy"] {
        edit(&rig, &loader, &[still_bad]).await.unwrap_err();
        assert_eq!(rig.cx.serial(Admit).await.unwrap_err().code(), code::TREE_UNAVAILABLE);
        assert_eq!(rig.cx.settled(|| ()).await.unwrap_err().code(), code::TREE_UNAVAILABLE);
    }
    rig.outage.store(false, SeqCst);
    loader.reload().await.unwrap();
    assert_eq!(rig.cx.serial(Admit).await.unwrap(), Some("denied"));
}

#[tokio::test]
async fn a_failed_restore_belongs_to_its_own_loader() {
    let rig = Rig::new();
    let scope = rig.cx.open_scope().unwrap();
    let layers = rig.layers(&[&insert(&["id: p, name: policy"])]);
    let damaged = Loader::start(scope.context(), layers).await.unwrap();
    let healthy = rig.boot(&[]).await.unwrap();
    rig.outage.store(true, SeqCst);
    damaged.apply(Patch::new("bad").disable("p").insert("x", "broken", ())).await.unwrap_err();

    healthy.reload().await.unwrap();
    assert_eq!(rig.cx.settled(|| ()).await.unwrap_err().code(), code::TREE_UNAVAILABLE);
    scope.dispose().await;
    rig.cx.settled(|| ()).await.unwrap();
}

#[tokio::test]
async fn an_entry_that_was_already_waiting_is_no_failed_restore() {
    let rig = Rig::new();
    let provided = rig.cx.provide(db("main")).unwrap();
    let loader = rig.boot(&[&insert(&["name: db-user", A])]).await.unwrap();
    provided.set_ready(false);
    let error = loader.apply(Patch::new("p").configure("a", 1)).await.unwrap_err();
    assert_error(&error, code::COMPOSITION_FAILED, &["needs `db`"]);
    rig.cx.settled(|| ()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_plugin_mounted_by_hand_can_stand_between_two_entries() {
    let rig = Rig::new();
    let between = plugin("between", async |cx: Context, (): (), _: Arc<Db>| {
        idle().await;
        cx.provide(Arc::new(Cache)).map(drop)
    });
    rig.cx.mount(between, ()).unwrap();
    let entries = insert(&["id: db, name: db, config: old", "id: a, name: probe, inject: [cache]"]);
    let loader = rig.boot(&[&entries]).await.unwrap();
    loader.apply(Patch::new("p").configure("db", "new")).await.unwrap();
    assert_eq!(rig.log.take(), ["start a", "stop a", "close old", "start a"]);
}

#[tokio::test]
async fn a_reload_that_would_stop_a_pinned_plugin_is_refused() {
    let (pinned, db) = ("id: agents, name: pinned, inject: [db]", "name: db, config: main");
    let (rig, loader) = running(&[pinned, db]).await;
    let reconfigured = format!("{pinned}, config: 1");
    for entries in [[A, db], [&reconfigured, db], [pinned, "name: db, config: other"]] {
        let error = edit(&rig, &loader, &entries).await.unwrap_err();
        assert_error(&error, code::RESTART_REQUIRED, &["`agents`"]);
    }
    assert_eq!(rig.log.take(), NOTHING);
    edit(&rig, &loader, &[A, db, pinned]).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn reloads_are_queued_and_outlive_their_callers() {
    let (rig, loader) = running(&[A]).await;
    let latch = Latch::new(false);
    let held = latch.clone();
    let slow = Bundle::new("slow").mount(plugin("slow", move |_, (): (), (): ()| held.pass()), ());
    for layer in [slow, Patch::new("next").disable("slow").configure("a", 1).into()] {
        tokio::select! { _ = loader.apply(layer) => panic!("too early"), () = idle() => {} }
    }
    assert_eq!(rig.log.take(), NOTHING);
    latch.set(true);
    loader.reload().await.unwrap();
    assert_eq!((ids(&loader), rig.configs()), (vec!["a".into()], json!({ "a": 1 })));
}

#[tokio::test(start_paused = true)]
async fn shutdown_during_a_reload_ends_both() {
    let (rig, loader) = running(&[A]).await;
    let slow = plugin("slow", async |_, (): (), (): ()| {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        Ok(())
    });
    let stop = async {
        idle().await;
        rig.kernel.shutdown().await;
    };
    let reload = loader.apply(Bundle::new("slow").mount(slow, ()));
    let (_either, ()) = finishes(async { tokio::join!(reload, stop) }).await;
    assert_eq!(rig.kernel.census(), Census::default());
    assert_eq!(loader.reload().await.unwrap_err().code(), code::TREE_UNAVAILABLE);
}

#[tokio::test]
async fn a_pinned_child_holds_its_parent_too() {
    let (rig, loader) = running(&[A, B]).await;
    rig.context_of("a").mount(Pinned, json!({})).unwrap().wait().await.unwrap();
    let error = edit(&rig, &loader, &[B]).await.unwrap_err();
    assert_error(&error, code::RESTART_REQUIRED, &["`pinned`"]);
    edit(&rig, &loader, &[A]).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn no_reload_begins_once_a_shutdown_has() {
    let (rig, loader) = running(&[A]).await;
    let latch = Latch::new(false);
    let held = latch.clone();
    rig.cx.on_async(move |_: Arc<dsh_core::Stopping>| held.pass()).unwrap();
    rig.kernel.shutdown();
    idle().await;
    let error = edit(&rig, &loader, &[A, B]).await.unwrap_err();
    assert_eq!((error.code(), rig.log.take().len()), (code::TREE_UNAVAILABLE, 0));
    latch.set(true);
}

#[tokio::test]
async fn an_entry_that_names_a_file_mounts_the_plugin_for_its_ending() {
    struct Lua(Log);
    impl dsh_core::Plugin for Lua {
        const NAME: &str = "lua";
        const FILE_ENDINGS: &[&str] = &[".lua"];
        type Config = serde_json::Value;
        type Inject = ();

        async fn apply(&self, _: &Context, config: Self::Config, (): ()) -> Result<(), Error> {
            self.0.push(config.to_string());
            Ok(())
        }
    }
    let (rig, loader) = running(&[A]).await;
    loader.apply(Bundle::new("lua").offer(Lua(rig.log.clone()))).await.unwrap();
    edit(&rig, &loader, &[A, "name: ./Rules.LUA, config: 1"]).await.unwrap();
    let given = json!({ "file": rig.folder.path().join("Rules.LUA"), "config": 1 });
    assert_eq!(rig.log.take(), [given.to_string()]);
    let error = edit(&rig, &loader, &[A, "name: ./rules.py"]).await.unwrap_err();
    assert!(error.message().contains("no plugin is named"), "{error}");
}
