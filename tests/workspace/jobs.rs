use dsh_prelude::workspace::Jobs;
use dsh_prelude::workspace::jobs::{JobEnd, JobStatus};
use dsh_prelude::*;

use crate::site::{Asked, Site, World, bash, contains, eventually, is_locked, with};

in_worlds! {
    a_job_gives_only_what_is_new_and_sends_no_notice_once_it_was_read: landlock piped ssh;
    a_job_dies_when_it_is_killed_or_its_owner_unloads: landlock piped;
}

fn background(command: &str) -> Asked {
    with(bash(command), "run_in_background", true)
}

fn job(tool: &'static str, id: &str) -> Asked {
    (tool, json!({ "job_id": id }))
}

fn notices(agent: &Agent) -> Vec<String> {
    let history = agent.session().history();
    let all = history.iter().cloned().chain(agent.inbox()).map(|message| message.text());
    all.filter(|text| text.contains("job has ended")).collect()
}

async fn a_job_gives_only_what_is_new_and_sends_no_notice_once_it_was_read(world: World) {
    let site = Site::new(world).await;
    let command = with(
        background("echo one; until [ -e go ]; do sleep 0.01; done; echo two >&2; exit 3"),
        "description",
        "Count",
    );
    contains(&site.ok(command).await, "bash-1");
    site.harness.apply(Patch::new("reload").disable("tool-bash")).await.unwrap();
    let (waiting, mut text) = (with(job("job_output", "bash-1"), "wait", true), String::new());
    while !text.starts_with("one") {
        text = site.ok(with(waiting.clone(), "timeout_ms", 20)).await;
    }
    assert_eq!(text, "one\n[bash-1 (Count): running]");

    // Only once the call is under way, so that the job ends within the turn.
    let go = site.path("go");
    site.agent
        .context()
        .on(move |_: &Guard| std::fs::write(&go, "").map(|()| None::<String>).map_err(Error::from))
        .unwrap();
    assert_eq!(site.ok(waiting).await, "two\n[bash-1 (Count): failed, exit code 3]");
    assert_eq!(site.ok(("job_list", json!({}))).await, "bash-1 (Count): failed, exit code 3");
    assert_eq!(notices(&site.agent), [""; 0]);
}

async fn a_job_dies_when_it_is_killed_or_its_owner_unloads(world: World) {
    let site = Site::new(world).await;
    for name in ["one", "two"] {
        site.ok(background(&format!("exec 9>{name}; flock 9; sleep 600 & : >{name}-up; wait")))
            .await;
        eventually(|| site.path(&format!("{name}-up")).exists()).await;
    }
    let stranger = site.harness.agent().await.unwrap();
    assert_eq!(
        site.call_as(&stranger, job("job_kill", "bash-1")).await.error.unwrap(),
        code::JOB_NOT_FOUND
    );
    contains(
        &site.ok(with(job("job_kill", "bash-1"), "reason", "enough")).await,
        "killed, enough]",
    );
    assert_eq!([is_locked(&site.path("one")), is_locked(&site.path("two"))], [false, true]);
    site.agent.dispose().await.unwrap();
    assert!(!is_locked(&site.path("two")));
    assert_eq!(notices(&site.agent), [""; 0]);
}

/// Runs a job to its end while the agent is idle, and gives whether that started a turn.
async fn wakes(site: &Site) -> bool {
    let (jobs, requests) = (site.service::<Jobs>(), site.model.requests().len());
    if site.model.remaining() == 0 {
        site.model.push(ScriptedReply::text("Noted."));
    }
    let id = jobs
        .reserve(Agent::of(site.agent.context()), "test", "A label")
        .unwrap()
        .run(async |_| JobEnd::completed("fine"));
    jobs.get(Some(site.agent.id()), &id).unwrap().ended().await;
    site.agent.idle().await;
    site.model.requests().len() > requests
}

#[tokio::test]
async fn notices_wake_an_idle_agent_three_times_until_a_person_speaks() {
    let site = Site::new(World::Landlock).await;
    assert_eq!(
        [wakes(&site).await, wakes(&site).await, wakes(&site).await, wakes(&site).await],
        [true, true, true, false]
    );
    site.agent.run("Go on.").await.unwrap();
    assert!(wakes(&site).await);
    assert_eq!(notices(&site.agent).len(), 5);
    contains(&notices(&site.agent)[0], "test-1 (A label): completed, fine");

    let quiet = json!([{ "id": "tool-jobs", "config": { "completionDelivery": "quiet" } }]);
    let site = Site::with(World::Landlock, json!({}), quiet).await;
    assert!(!wakes(&site).await);
    assert_eq!(notices(&site.agent).len(), 1);
}

#[tokio::test]
async fn a_job_is_refused_before_it_starts_and_is_confined_when_it_does() {
    let site = Site::new(World::Landlock).await;
    site.fails(with(background("true"), "workdir", "missing"), code::SPAWN_FAILED).await;
    site.ok(background(": >../outside/f; : >tried; sleep 600")).await;
    for _ in 1..10 {
        site.ok(background("sleep 600")).await;
    }
    site.fails(background(": >made"), code::JOB_REFUSED).await;
    let blind = site.harness.agent().restrict(Restriction::deny(["job_output"])).await.unwrap();
    assert_eq!(site.call_as(&blind, background(": >made")).await.error.unwrap(), code::JOB_REFUSED);
    eventually(|| site.path("tried").exists()).await;
    site.harness.shutdown().await.unwrap();
    assert_eq!((site.get("made"), site.get("../outside/f")), (None, None));
}

#[tokio::test]
async fn unread_output_is_bounded_and_a_panic_fails_the_job() {
    let site = Site::new(World::Landlock).await;
    let jobs = site.service::<Jobs>();
    let id = jobs.reserve(None, "test", "").unwrap().run(async |output| {
        (0..1000).for_each(|_| output.write(&"x".repeat(1000)));
        panic!("on purpose")
    });
    let job = jobs.get(Some("anyone"), &id).unwrap();
    job.ended().await;
    assert_eq!(
        (job.info().status, job.read().omitted_bytes),
        (JobStatus::Failed, 1_000_000 - (256 << 10))
    );
}
