//! However a configuration was reached, it runs like a fresh start of it and leaks nothing.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering::SeqCst};

use dsh_core::compose::{Bundle, Composition, Loader, Patch};
use dsh_core::{Census, Context, Error, Fiber, Inject, Kernel, Plugin, Service, plugin};
use parking_lot::Mutex;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc;

use crate::support::*;

pub(crate) fn seeded(cases: u32) -> TestRunner {
    let rng_seed = RngSeed::Fixed(1);
    TestRunner::new(Config { cases, rng_seed, failure_persistence: None, ..Config::default() })
}

/// A service whose text tells which runs it was built on.
struct Link<const N: usize>(String, #[expect(dead_code, reason = "kept to be dropped")] Tracker);

impl<const N: usize> Service for Link<N> {
    const NAME: &str = ["zero", "one", "two"][N];
}

/// A config that makes a start fail after it has registered everything.
const FAILS: u8 = 3;
const PLUGINS: usize = 6;

/// Every plugin, listener, service and task holds one. The channel closes when all are freed.
#[derive(Clone)]
struct Tracker {
    _alive: mpsc::Sender<()>,
    open_cleanups: Arc<AtomicIsize>,
    /// Makes each plugin a reference cycle, unless the kernel breaks it.
    last_context: Arc<Mutex<Option<Context>>>,
}

impl Tracker {
    async fn run(self, cx: Context, label: String, config: u8) -> Result<(), Error> {
        self.open_cleanups.fetch_add(1, SeqCst);
        let open = self.open_cleanups.clone();
        cx.defer_async(async move {
            pause(config).await;
            open.fetch_sub(1, SeqCst);
            Ok(())
        })?;
        pause(config).await;
        *self.last_context.lock() = Some(cx.clone());
        cx.listen().prepend().on(answer_as(&format!("early {label}")))?;
        cx.on(answer_as(&label))?;
        cx.register(cx.fiber().name(), (cx.fiber(), self.clone()))?;
        cx.spawn(async move {
            let _held = self;
            std::future::pending::<()>().await;
        })?;
        if config == FAILS { Err(boom()) } else { Ok(()) }
    }

    /// A plugin that lets `wire` provide or mount, and add to its label.
    fn plugin<I: Inject>(
        &self,
        name: &str,
        wire: fn(&Context, &Self, String, I) -> Result<String, Error>,
    ) -> impl Plugin<Config = u8> + use<I> {
        let tracker = Self { last_context: Arc::default(), ..self.clone() };
        plugin(name, move |cx: Context, config: u8, services: I| {
            let label = wire(&cx, &tracker, format!("{}:{config}", cx.fiber().name()), services);
            let tracker = tracker.clone();
            async move { tracker.run(cx, label?, config).await }
        })
    }

    fn provide<const N: usize>(&self, cx: &Context, label: String) -> Result<String, Error> {
        cx.provide(Arc::new(Link::<N>(label.clone(), self.clone()))).map(|_| label)
    }
}

async fn pause(turns: u8) {
    for _ in 0..turns {
        tokio::task::yield_now().await;
    }
}

/// Applies `$use` to one of the plugins: a chain, a diamond, a parent and a loner.
macro_rules! with_plugin {
    ($tracker:expr, $index:expr, $use:expr) => {
        match $index {
            0 => $use($tracker.plugin("p0", |cx, t, me, (): ()| t.provide::<0>(cx, me))),
            1 => $use($tracker.plugin("p1", |cx, t, me, zero: Arc<Link<0>>| {
                t.provide::<1>(cx, format!("{me}({})", zero.0))
            })),
            2 => $use($tracker.plugin("p2", |_, _, me, (a, b): (Arc<Link<0>>, Arc<Link<1>>)| {
                Ok(format!("{me}({} {})", a.0, b.0))
            })),
            3 => $use($tracker.plugin("p3", |cx, t, me, (): ()| {
                let child = t.plugin("child", |cx, t, me, one: Arc<Link<1>>| {
                    t.provide::<2>(cx, format!("{me}({})", one.0))
                });
                cx.mount(child, 1).map(|_| me)
            })),
            4 => $use(
                $tracker.plugin("p4", |_, _, me, two: Arc<Link<2>>| Ok(format!("{me}({})", two.0))),
            ),
            _ => $use($tracker.plugin("p5", |_, _, me, (): ()| Ok(me))),
        }
    };
}

/// Plugins with their configs, in tree order.
type Entries = Vec<(usize, u8)>;

/// What can be seen of a settled kernel.
#[derive(Debug, PartialEq)]
struct Snapshot {
    listeners: Vec<String>,
    services: [Option<String>; 3],
    states: Vec<String>,
    census: Census,
}

struct World {
    kernel: Kernel,
    tracker: Tracker,
    freed: mpsc::Receiver<()>,
}

impl World {
    fn new() -> Self {
        let (alive, freed) = mpsc::channel(1);
        let tracker =
            Tracker { _alive: alive, open_cleanups: Arc::default(), last_context: Arc::default() };
        Self { kernel: Kernel::new().unwrap(), tracker, freed }
    }

    fn mount(&self, index: usize, config: u8) -> Fiber<u8> {
        with_plugin!(self.tracker, index, |p| self.kernel.context().mount(p, config)).unwrap()
    }

    async fn load(&self, patch: Patch) -> Result<Arc<Loader>, Error> {
        let catalogue = (0..PLUGINS).fold(Bundle::new("all"), |bundle, index| {
            with_plugin!(self.tracker, index, |plugin| bundle.offer(plugin))
        });
        let group = Patch::yaml("base", "- insert: [{ id: all, group: true }]");
        let layers = Composition::new().layer(catalogue).layer(group).layer(patch);
        Loader::start(self.kernel.context(), layers).await
    }

    fn restart(&self, index: usize) {
        let running = self.kernel.context().registered::<(Fiber, Tracker)>();
        running.get(&format!("p{index}")).inspect(|(fiber, _)| fiber.restart());
    }

    async fn pause(&self, turns: u8) {
        if turns == 4 { self.kernel.settle().await } else { pause(turns).await }
    }

    /// Takes the snapshot, then shuts down and checks that everything was undone and freed.
    async fn finish(self, states: impl FnOnce() -> Vec<String>) -> Snapshot {
        let Self { kernel, tracker, mut freed } = self;
        kernel.settle().await;
        let cx = kernel.context();
        let services = [
            cx.get::<Link<0>>().map(|link| link.0.clone()),
            cx.get::<Link<1>>().map(|link| link.0.clone()),
            cx.get::<Link<2>>().map(|link| link.0.clone()),
        ];
        let census = kernel.census();
        let snapshot = Snapshot { listeners: roll_call(cx), services, states: states(), census };
        cx.settled(|| ()).await.unwrap();

        kernel.shutdown().await;
        assert_eq!(kernel.census(), Census::default());
        assert_eq!(tracker.open_cleanups.load(SeqCst), 0);
        drop(tracker);
        assert_eq!(freed.recv().await, None);
        snapshot
    }

    async fn finish_fibers(self, fibers: Vec<Fiber<u8>>) -> Snapshot {
        self.finish(|| fibers.iter().map(|fiber| format!("{fiber:?}")).collect()).await
    }

    async fn finish_loader(self, loader: Arc<Loader>) -> Snapshot {
        let describe =
            |entry: dsh_core::compose::EntryInfo| format!("{} {}", entry.id, entry.state);
        self.finish(move || loader.entries().into_iter().map(describe).collect()).await
    }
}

#[derive(Clone, Debug)]
enum Step {
    /// Disposes the plugin if it is mounted, and mounts it last.
    Mount(u8),
    Unmount,
    Restart,
    Update(u8),
}

async fn check_steps(steps: Vec<(usize, Step, u8)>) {
    let world = World::new();
    let mut mounted: Vec<(usize, u8, Fiber<u8>)> = Vec::new();
    for (index, step, turns) in steps {
        let place = mounted.iter().position(|(found, ..)| *found == index);
        match (step, place) {
            (Step::Mount(config), _) => {
                place.map(|place| mounted.remove(place).2.dispose());
                mounted.push((index, config, world.mount(index, config)));
            }
            (Step::Unmount, Some(place)) => drop(mounted.remove(place).2.dispose()),
            (Step::Restart, Some(place)) => mounted[place].2.restart(),
            (Step::Update(config), Some(place)) => {
                mounted[place].1 = config;
                mounted[place].2.update(config).unwrap();
            }
            (_, None) => {}
        }
        world.pause(turns).await;
    }
    let fresh = World::new();
    let fresh_fibers =
        mounted.iter().map(|(index, config, _)| fresh.mount(*index, *config)).collect();
    let fibers = mounted.into_iter().map(|(.., fiber)| fiber).collect();
    assert_eq!(world.finish_fibers(fibers).await, fresh.finish_fibers(fresh_fibers).await);
}

fn as_patch(entries: &Entries) -> Patch {
    let entries = entries.iter().map(|(n, c)| format!("{{ id: p{n}, name: p{n}, config: {c} }}"));
    let entries = entries.collect::<Vec<_>>().join(", ");
    Patch::yaml("edit", format!("- {{ id: all, config: [{entries}] }}"))
}

/// Whether these entries can all become active, judged without the kernel.
fn is_sound(entries: &Entries) -> bool {
    let present: BTreeMap<_, _> = entries.iter().copied().collect();
    let needs: [&[usize]; PLUGINS] = [&[], &[0], &[0, 1], &[], &[0, 1, 3], &[]];
    let is_met = |index: usize| needs[index].iter().all(|need| present.contains_key(need));
    entries.iter().all(|(index, config)| *config != FAILS && is_met(*index))
}

async fn check_reloads(edits: Vec<(Entries, usize, u8)>) {
    let world = World::new();
    let (loader, mut in_force) = (world.load(Patch::new("none")).await.unwrap(), Entries::new());
    for (entries, restarted, turns) in edits {
        let restart = async {
            world.pause(turns).await;
            world.restart(restarted);
        };
        let (outcome, ()) = tokio::join!(loader.apply(as_patch(&entries)), restart);
        assert_eq!(outcome.is_ok(), is_sound(&entries), "{outcome:?}");
        if outcome.is_ok() {
            in_force = entries;
        }
    }
    let fresh = World::new();
    let fresh_loader = fresh.load(as_patch(&in_force)).await.unwrap();
    assert_eq!(world.finish_loader(loader).await, fresh.finish_loader(fresh_loader).await);
}

fn config() -> impl Strategy<Value = u8> {
    prop_oneof![12 => 0..FAILS, 1 => Just(FAILS)]
}

fn runtimes() -> [Runtime; 2] {
    let single = Builder::new_current_thread().enable_time().start_paused(true).build();
    [single, Builder::new_multi_thread().worker_threads(3).enable_time().build()]
        .map(Result::unwrap)
}

fn check<S, F>(cases: u32, inputs: S, check: fn(S::Value) -> F)
where
    S: Strategy,
    F: Future<Output = ()>,
{
    for runtime in runtimes() {
        let outcome = seeded(cases).run(&inputs, |input| {
            runtime.block_on(finishes(check(input)));
            Ok(())
        });
        outcome.unwrap();
    }
}

#[test]
fn any_order_of_mounts_unmounts_restarts_and_updates_ends_like_a_fresh_start() {
    let step = prop_oneof![
        4 => config().prop_map(Step::Mount),
        1 => Just(Step::Unmount),
        2 => Just(Step::Restart),
        2 => config().prop_map(Step::Update),
    ];
    check(200, prop::collection::vec((0..PLUGINS, step, 0..=4_u8), 0..40), check_steps);
}

#[test]
fn any_series_of_good_and_failing_reloads_ends_like_a_fresh_start() {
    let plugins = prop::sample::subsequence((0..PLUGINS).collect::<Vec<_>>(), 2..=PLUGINS);
    let entries = (plugins.prop_shuffle(), prop::collection::vec(config(), PLUGINS))
        .prop_map(|(plugins, configs)| plugins.into_iter().zip(configs).collect::<Entries>());
    check(80, prop::collection::vec((entries, 0..PLUGINS, 0..=4_u8), 1..8), check_reloads);
}
