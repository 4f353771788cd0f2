//! Goals and reminders across resumes, crashes and a store that fails.

use std::path::{Path, PathBuf};
use std::time::Duration;

use dsh_goals::{GoalPhase, SchedulePlugin, When, code::*};
use dsh_prelude::*;
use tempfile::TempDir;

use crate::support::*;

/// The session `s` in this store, on a clock that stands at `now`.
async fn open(store: &Path, now: u64) -> Rig {
    let (harness, model) = start(store, now).await;
    Rig { agent: harness.agent().open("s").await.unwrap(), harness, model }
}

async fn start(store: &Path, now: u64) -> (Harness, ScriptedModel) {
    let model = talker();
    let clock = SchedulePlugin::with_clock(move || time(now));
    let builder = testing::harness(&model)
        .plugin(dsh_goals::GoalPlugin, Default::default())
        .plugin(dsh_goals::GoalDriverPlugin, ())
        .plugin(clock, ());
    (builder.store_sessions_in(store).build().await.unwrap(), model)
}

/// A store for each place where a crash could have cut the log, after its first `keep` lines.
async fn crashes(rig: Rig, store: &Path, keep: usize) -> impl Iterator<Item = TempDir> {
    let file = rig.agent.session().file().unwrap().to_owned();
    rig.harness.shutdown().await.unwrap();
    let log = std::fs::read_to_string(&file).unwrap();
    let place: PathBuf = file.strip_prefix(store).unwrap().into();
    (keep..=log.lines().count()).map(move |lines| {
        let copy = TempDir::new().unwrap();
        let file = copy.path().join(&place);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, String::from_iter(log.split_inclusive('\n').take(lines))).unwrap();
        copy
    })
}

#[tokio::test]
async fn wherever_a_crash_comes_each_reminder_is_delivered_once() {
    let store = TempDir::new().unwrap();
    let rig = open(store.path(), 0).await;
    let every = When::Every(Duration::from_secs(300));
    for (prompt, when) in [("once", When::At(time(400))), ("first", every), ("second", every)] {
        rig.schedule().create(&rig.agent, prompt, when).await.unwrap();
    }
    rig.harness.shutdown().await.unwrap();
    let rig = open(store.path(), 500).await;
    soon(rig.agent.idle()).await;

    let mut cuts = 0;
    for store in crashes(rig, store.path(), 4).await {
        let (harness, model) = start(store.path(), 510).await;
        let schedule = harness.context().require::<dsh_goals::Schedule>().unwrap();
        let due = schedule.next_due("s").await.unwrap().unwrap();
        assert!(harness.sessions().unwrap().get("s").is_none());

        let agent = harness.agent().resume("s").await.unwrap();
        soon(agent.idle()).await;
        let all = delivered(&agent).await.concat();
        let counts = ["once", "first", "second"].map(|prompt| all.matches(prompt).count());
        assert_eq!(counts, [1, 1, 1], "cut {cuts}: {all}");
        assert_eq!(due <= time(510), !model.requests().is_empty(), "cut {cuts}");
        assert_eq!(schedule.next_due("s").await.unwrap(), Some(time(600)));
        harness.shutdown().await.unwrap();
        cuts += 1;
    }
    assert!(cuts > 20);
}

#[tokio::test]
async fn wherever_a_crash_comes_the_goal_waits_and_then_has_each_round_once() {
    let store = TempDir::new().unwrap();
    let rig = open(store.path(), 0).await;
    rig.pursue(2).await;
    for store in crashes(rig, store.path(), 2).await {
        let rig = open(store.path(), 0).await;
        rig.agent.run("Hello").await.unwrap();
        let goal = rig.outcome().await;
        assert_eq!(rig.model.requests().len(), 1);
        if goal.rounds_started < 2 {
            rig.goals().resume(&rig.agent, &goal.reference()).await.unwrap();
            rig.outcome().await;
        }
        let messages = logged(rig.agent.session(), "user/message").await;
        let rounds = messages.iter().filter_map(|message| message["source"]["round"].as_u64());
        assert_eq!(Vec::from_iter(rounds), [1, 2]);
        rig.harness.shutdown().await.unwrap();
    }
}

#[tokio::test]
async fn a_fork_and_a_shutdown_leave_the_goal_active_and_disarmed() {
    let store = TempDir::new().unwrap();
    let model = ScriptedModel::new([ScriptedReply::text("Wor").then_stall()]);
    let rig = Rig::new(&model, with_goals(&model).store_sessions_in(store.path())).await;
    rig.start(9).await;
    rig.hears_the_model().await;
    let fork = rig.harness.agent().fork(rig.agent.session(), None).await.unwrap();
    rig.agent.dispose().await.unwrap();
    let resumed = rig.harness.agent().resume(rig.agent.id()).await.unwrap();
    for agent in [fork, resumed] {
        assert_eq!(rig.goals().get(&agent).await.unwrap().unwrap().phase, GoalPhase::Active);
        assert!(!rig.goals().is_armed(&agent).await && agent.inbox().is_empty());
    }
}

#[tokio::test]
async fn a_failed_flush_disarms_a_goal_and_leaves_a_reminder_uncertain() {
    let store = TempDir::new().unwrap();
    let rig = open(&store.path().join("sessions"), 0).await;
    // Nothing is stored yet, and now a file stands where the folder must go.
    let _absent = std::fs::remove_dir_all(store.path().join("sessions"));
    std::fs::write(store.path().join("sessions"), "").unwrap();

    let failure = rig.goals().create(&rig.agent, "Ship it", None).await.unwrap_err();
    assert!(failure.message().contains("may not be stored"), "{failure}");
    assert_eq!(rig.outcome().await.rounds_started, 0);
    assert!(!rig.goals().is_armed(&rig.agent).await && rig.model.requests().is_empty());

    let created = rig.schedule().create(&rig.agent, "Tea", When::At(time(9))).await;
    assert_eq!(created.unwrap_err().code(), PERSISTENCE_UNCERTAIN);
    assert_eq!(rig.schedule().list(&rig.agent).await.unwrap_err().code(), PERSISTENCE_UNCERTAIN);
}
