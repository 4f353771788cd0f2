//! Reloads, good and failing, while agents run.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use proptest::prelude::*;

use dsh_prelude::*;

use crate::support::*;

const ENTRIES: [&str; 11] = [
    "agent-loop",
    "tools",
    "system-prompt",
    "llm",
    "adapter:scripted",
    "session-persistence-jsonl",
    "policy",
    "tool:hidden",
    "session-checkpoint-policy",
    "agent-default-model",
    "budget",
];

/// A service for entries to wait for, so that any of them can be given a reason to restart.
struct Tick;

impl Service for Tick {
    const NAME: &str = "tick";
}

#[derive(Clone, Copy, Debug)]
enum Outcome {
    Good,
    FailsToStart,
    BadConfig,
    StopsTheRegistry(&'static str),
}

#[derive(Clone, Debug)]
struct Reload {
    entries: Vec<&'static str>,
    outcome: Outcome,
    pause: u8,
}

fn reload() -> impl Strategy<Value = Reload> {
    let outcomes = prop_oneof![
        4 => Just(Outcome::Good),
        2 => Just(Outcome::FailsToStart),
        1 => Just(Outcome::BadConfig),
        1 => prop::sample::select(&["agent", "session"]).prop_map(Outcome::StopsTheRegistry),
    ];
    (prop::sample::subsequence(&ENTRIES, 1..4), outcomes, 0..20_u8)
        .prop_map(|(entries, outcome, pause)| Reload { entries, outcome, pause })
}

/// Denies `forbidden`. It is slow to start, so that a call would have time to slip past.
fn policy(starts: Arc<AtomicUsize>) -> impl Plugin<Config = ()> {
    plugin("policy", move |cx: Context, (): (), _: Arc<Tools>| {
        starts.fetch_add(1, SeqCst);
        async move {
            yields(10).await;
            let deny = |call: PreExecute, next: Next<PreExecute>| async move {
                yields(1).await;
                match call.name() {
                    "forbidden" => Ok(Decision::Deny("never".into())),
                    _ => next.run(call).await,
                }
            };
            cx.wrap(deny).map(drop)
        }
    })
}

/// Calls one tool of each kind, and then repeats what it was given.
fn model() -> ScriptedModel {
    ScriptedModel::from_fn(|request| match request.messages.last().unwrap().tool_result() {
        None => ["mounted", "hidden", "forbidden"]
            .into_iter()
            .fold(call("own"), |reply, name| reply.and_call(name, json!({}))),
        Some(_) => {
            let persona = request.system.as_ref().unwrap().split_once("\n\n").unwrap().1;
            say(&format!("{persona}: {}", tool_names(request).join(" ")))
        }
    })
}

async fn create(harness: &Harness, state: &Arc<()>) -> Agent {
    let mounted = plugin("mounted", |cx: Context, (): (), tools: Arc<Tools>| async move {
        yields(3).await;
        tools.register(&cx, named("mounted")).map(drop)
    });
    let agent = harness.agent().state(state.clone()).prompt("Mine").tool(named("own"));
    agent.restrict(Restriction::deny(["hidden"])).plugin(mounted, ()).await.unwrap()
}

/// Runs turns until told to stop. With `fresh`, each has a new agent.
async fn work(harness: Harness, state: Arc<()>, stop: Arc<AtomicBool>, fresh: bool) {
    let mut stopped = false;
    while !stopped {
        let (agent, mut turns) = (create(&harness, &state).await, 0);
        while !(stopped || fresh && turns > 0) {
            stopped = stop.load(SeqCst);
            assert_eq!(agent.run("go").await.unwrap().text, "Mine: forbidden mounted own");
            turns += 1;
            yields(1).await;
        }
        assert_eq!(endings(&agent).await, vec!["completed"; turns]);
        let codes = ["ok", "ok", code::UNKNOWN_TOOL, code::TOOL_DENIED];
        assert_eq!(call_codes(&agent).await, codes.repeat(turns));
        agent.dispose().await.unwrap();
        let resumed = harness.agent().resume(agent.id()).await.unwrap();
        assert_eq!(history(&resumed), history(&agent));
        resumed.dispose().await.unwrap();
    }
}

#[test]
fn no_sequence_of_reloads_ends_an_agent_fails_a_turn_or_lets_a_call_past_a_policy() {
    property(16, 3, prop::collection::vec(reload(), 4..10), async |reloads| {
        let (folder, starts) = (tempfile::tempdir().unwrap(), Arc::new(AtomicUsize::new(0)));
        let tick = plugin("tick", |cx: Context, (): (), (): ()| async move {
            cx.provide(Arc::new(Tick)).map(drop)
        });
        let broken = plugin("broken", |_: Context, (): (), (): ()| async {
            yields(5).await;
            Err(boom())
        });
        let harness = testing::harness(&model())
            .store_sessions_in(folder.path())
            .tool(named("hidden"))
            .tool(named("forbidden"))
            .plugin(policy(starts.clone()), ())
            .bundle(Bundle::new("test").mount(tick, ()).offer(broken));
        let harness = harness.build().await.unwrap();
        let (census, state, stop) = (harness.kernel().census(), Arc::new(()), Arc::default());
        let workers = [false, false, true].map(|fresh| {
            tokio::spawn(work(harness.clone(), state.clone(), Arc::clone(&stop), fresh))
        });

        let mut ticking = Vec::new();
        for Reload { mut entries, outcome, pause } in reloads {
            // This orders nothing. It only scatters the reloads over the workers' turns.
            tokio::time::sleep(std::time::Duration::from_millis(u64::from(pause) / 4)).await;
            yields(pause).await;
            if let Outcome::StopsTheRegistry(entry) = outcome {
                entries.push(entry);
            }
            let toggle = |id: &&str| json!({ "id": id, "inject": if ticking.contains(id) { vec![] } else { vec!["tick"] } });
            let patch =
                Patch::yaml("reload", entries.iter().map(toggle).collect::<Value>().to_string());
            let (patch, refusal) = match outcome {
                Outcome::Good => (Bundle::from(patch), None),
                Outcome::FailsToStart => (
                    Bundle::from(patch).patch(Patch::new("reload").insert("broken", "broken", ())),
                    Some(code::COMPOSITION_FAILED),
                ),
                Outcome::BadConfig => (
                    Bundle::from(patch)
                        .patch(Patch::new("reload").configure("tools", json!({ "x": 1 }))),
                    Some(code::COMPOSITION_FAILED),
                ),
                Outcome::StopsTheRegistry(_) => (patch.into(), Some(code::RESTART_REQUIRED)),
            };
            let before = starts.load(SeqCst);
            let applied = harness.apply(patch).await;
            assert_eq!(applied.as_ref().err().map(Error::code), refusal, "{applied:?}");
            let restarts = matches!(outcome, Outcome::Good | Outcome::FailsToStart)
                && entries.iter().any(|id| ["policy", "tools"].contains(id));
            assert_eq!(starts.load(SeqCst) > before, restarts);
            for id in entries.into_iter().filter(|_| applied.is_ok()) {
                match ticking.iter().position(|known| *known == id) {
                    Some(at) => drop(ticking.remove(at)),
                    None => ticking.push(id),
                }
            }
        }
        stop.store(true, SeqCst);
        for worker in workers {
            worker.await.unwrap();
        }
        assert_eq!(harness.kernel().census(), census);
        until(|| Arc::strong_count(&state) == 1).await;
        harness.shutdown().await.unwrap();
    });
}

#[tokio::test]
async fn a_reload_that_would_stop_the_registry_or_the_sessions_is_refused() {
    let (harness, _agent, gate, turn) = busy(&waits_then_oks(1)).await;
    for entry in ["agent", "session"] {
        let error = harness.apply(Patch::new("test").disable(entry)).await.unwrap_err();
        assert!(
            error.code() == code::RESTART_REQUIRED && error.message().contains("restart"),
            "{error}"
        );
    }
    gate.open();
    turn.reply().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_agents_own_plugin_waits_out_a_reload_that_begins_as_it_starts() {
    let (harness, gate) = (testing::harness(&oks(0)).build().await.unwrap(), Gate::new());
    let held = gate.clone();
    let slow = plugin("slow", move |cx: Context, generation: u8, (): ()| {
        let passed = held.pass();
        async move {
            if generation > 0 {
                passed.await;
            }
            cx.provide(Arc::new(Tick)).map(drop)
        }
    });
    harness.apply(Bundle::new("test").mount(slow, 0)).await.unwrap();
    let starting = Gate::new();
    let held = starting.clone();
    let needy = plugin("needy", move |_: Context, (): (), _: Arc<Tick>| held.setup());
    let creating = tokio::spawn(harness.agent().plugin(needy, ()).into_future());
    starting.reached().await;
    let host = async {
        // The clock is paused, so this returns once the reload can get no further.
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        starting.open();
        gate.reached().await;
        yields(20).await;
        gate.open();
    };
    tokio::join!(harness.apply(Patch::new("test").configure("slow", 1)), host).0.unwrap();
    creating.await.unwrap().unwrap();
}
