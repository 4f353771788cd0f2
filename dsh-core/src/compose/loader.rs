//! Mounts a composition's entries and keeps them in step with it.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use schemars::SchemaGenerator;
use serde_json::Value;

use super::host::Host;
use super::patch::Contents;
use super::plan::{Isolation, Plan, Spec};
use super::{Bundle, Composition};
use crate::gate::shut_down;
use crate::graph::Graph;
use crate::service::Realm;
use crate::{Context, Error, Event, Fiber, FiberState, Service, code, mode};

/// A running composition. Its entries can inject it as the service `loader`.
///
/// Reloads are queued and all or nothing. While one is under way, events that carry policy wait
/// (see [`Context::settled`]), so a plugin must not await a reload while it starts or stops.
pub struct Loader {
    /// The entries are this context's children.
    cx: Context,
    /// The layers in force. Its lock is the queue of reloads.
    composition: tokio::sync::Mutex<Composition>,
    view: Mutex<View>,
}

#[derive(Default)]
struct View {
    mounted: Vec<Mounted>,
    warnings: Vec<String>,
    /// What the patches held at the last attempt, good or bad.
    contents: Vec<Contents>,
    /// The entries that a rollback could not bring back, until one of the reloads after it does.
    lost: HashSet<Arc<str>>,
}

#[derive(Clone)]
struct Mounted {
    spec: Arc<Spec>,
    fiber: Fiber,
}

#[diagnostic::do_not_recommend]
impl Service for Loader {
    const NAME: &'static str = "loader";
}

impl Loader {
    /// Mounts every enabled entry below `cx` and waits for them to start.
    ///
    /// If a patch is wrong, or an entry is unknown, misconfigured, fails or still lacks a
    /// service, whatever had started is disposed and the error lists every such problem.
    ///
    /// # Cancel safety
    /// Dropping the future disposes whatever had started.
    pub async fn start(cx: &Context, composition: Composition) -> Result<Arc<Self>, Error> {
        let contents = composition.read(cx.environment()).await?;
        let mut plan = composition.plan(&contents, cx.environment());
        if !plan.may_start() {
            plan.verdict()?;
        }
        let _booting = cx.shared().gate.hold();
        let (cx, host) = Host::open(cx).await?;
        let (gate, id) = (cx.shared().gate.clone(), cx.node().id);
        cx.defer(move || gate.set_fault(id, None))?;
        composition.files().try_for_each(|file| cx.guard_path(file).map(drop))?;
        let view = View { contents, warnings: plan.warnings.clone(), ..View::default() };
        let loader = Arc::new(Self { cx, composition: composition.into(), view: view.into() });
        loader.cx.provide(loader.clone())?;
        let specs: Vec<_> = plan.specs.drain(..).map(Arc::new).collect();
        plan.problems
            .extend(loader.reconcile(&specs).await.into_iter().map(|problem| problem.text));
        if let Err(error) = plan.verdict() {
            host.fiber.dispose().await;
            return Err(error);
        }
        host.keep();
        plan.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(loader)
    }

    /// Reads the patch files again and applies what changed.
    ///
    /// On any failure the old entries run on, and [`ReloadFailed`] is sent.
    ///
    /// # Cancel safety
    /// The reload runs to its end even if this future is dropped.
    pub async fn reload(self: &Arc<Self>) -> Result<(), Error> {
        self.change(None, None).await
    }

    /// Adds a [`Bundle`] or [`Patch`](super::Patch) on top and [reloads](Self::reload). A layer
    /// that fails is not kept.
    pub async fn apply(self: &Arc<Self>, layer: impl Into<Bundle>) -> Result<(), Error> {
        self.change(Some(layer.into()), None).await
    }

    /// [Reloads](Self::reload) as if the [settings file](Composition::settings_file) held
    /// `contents`, so that a writer stores only what works. The next reload reads the file again.
    pub async fn try_settings(self: &Arc<Self>, contents: Vec<u8>) -> Result<(), Error> {
        let composition = self.composition().await;
        let mut all = composition.read(self.cx.environment()).await?;
        let slot = composition.settings_layer().and_then(|layer| all.get_mut(layer));
        *slot.ok_or_else(|| Error::new(code::INVALID_PATCH, "no layer is a settings file"))? =
            Ok(contents);
        self.change(None, Some(all)).await
    }

    /// The JSON Schema of an enabled entry's config.
    pub fn schema_of(&self, id: &str) -> Option<Value> {
        let entry = self.mounted().into_iter().find(|entry| &*entry.spec.id == id)?;
        let mut generator = SchemaGenerator::default();
        let mut schema = entry.spec.plugin.schema(&mut generator);
        schema.insert("$defs".into(), generator.take_definitions(true).into());
        Some(schema.to_value())
    }

    /// The layers in force.
    pub async fn composition(&self) -> Composition {
        self.composition.lock().await.clone()
    }

    /// The enabled entries, in tree order.
    pub fn entries(&self) -> Vec<EntryInfo> {
        let describe = |Mounted { spec, fiber }: Mounted| EntryInfo {
            id: spec.id.to_string(),
            plugin: spec.plugin.label().into(),
            config: spec.stated.clone(),
            state: fiber.state(),
            missing: fiber.missing(),
            layers: spec.layers.iter().map(ToString::to_string).collect(),
        };
        self.mounted().into_iter().map(describe).collect()
    }

    /// The patch items that the layers in force skipped, each with its place and reason.
    pub fn warnings(&self) -> Vec<String> {
        self.view.lock().warnings.clone()
    }

    /// What the patches hold now, if that differs from the last attempt.
    pub(super) async fn edited_contents(&self) -> Option<Vec<Contents>> {
        let contents = self.composition().await.read(self.cx.environment()).await.ok()?;
        (self.view.lock().contents != contents).then_some(contents)
    }

    /// Runs in a task of its own: the caller may be a plugin that this very reload stops.
    pub(super) async fn change(
        self: &Arc<Self>,
        layer: Option<Bundle>,
        contents: Option<Vec<Contents>>,
    ) -> Result<(), Error> {
        let loader = self.clone();
        let task = self.cx.shared().runtime.spawn(async move {
            let outcome = loader.change_in_turn(layer, contents).await;
            let _contained = match &outcome {
                Ok(()) => loader.cx.parallel(Reloaded).await,
                Err(error) => loader.cx.parallel(ReloadFailed { error: error.clone() }).await,
            };
            outcome
        });
        task.await.map_err(Error::other)?
    }

    async fn change_in_turn(
        &self,
        layer: Option<Bundle>,
        contents: Option<Vec<Contents>>,
    ) -> Result<(), Error> {
        let mut current = self.composition.lock().await;
        if self.cx.shared().is_stopping() || self.cx.owner().is_closed() {
            return Err(shut_down());
        }
        let old_layers = self.view.lock().contents.len();
        let next = layer.into_iter().fold(current.clone(), Composition::layer);
        // Contents that were read before another layer was added are of no use.
        let contents = match contents.filter(|read| read.len() == old_layers) {
            Some(contents) => contents,
            None => next.read(self.cx.environment()).await?,
        };
        let mut plan = next.plan(&contents, self.cx.environment());
        let added = next.files().skip(current.files().count());
        let guards = added.map(|file| self.cx.guard_path(file)).collect::<Result<Vec<_>, _>>()?;
        let outcome = self.switch_to(&mut plan).await;
        if outcome.is_err() {
            guards.iter().for_each(|guard| drop(guard.dispose()));
        }
        let mut view = self.view.lock();
        if outcome.is_ok() {
            *current = next;
            view.warnings = plan.warnings;
        }
        // If a new layer failed, an edit that was read along with it has not had its own try.
        if outcome.is_ok() || contents.len() == old_layers {
            view.contents = contents;
        }
        outcome
    }

    async fn switch_to(&self, plan: &mut Plan) -> Result<(), Error> {
        plan.verdict()?;
        let specs: Vec<_> = plan.specs.drain(..).map(Arc::new).collect();
        let (shared, before) = (self.cx.shared(), self.mounted());
        let leaving = partition(before.clone(), &specs).1;
        let leaving = leaving.iter().map(|old| old.fiber.node.id).collect();
        let pinned = shared.with_graph(|graph| graph.pinned_by(leaving, &shared.services));
        if let Some(name) = pinned.first() {
            let message = format!("this change would stop `{name}`, which needs a restart");
            return Err(Error::new(code::RESTART_REQUIRED, message));
        }

        let _reloading = shared.gate.hold();
        // An entry that was down already is not one that this reload could lose.
        let down = self.problems(&before).await.into_iter().map(|problem| problem.id);
        let down = &down.collect::<HashSet<_>>() - &self.view.lock().lost;
        plan.problems =
            self.reconcile(&specs).await.into_iter().map(|problem| problem.text).collect();
        let Err(error) = plan.verdict() else {
            self.set_lost(HashSet::new(), None);
            return Ok(());
        };
        let old: Vec<_> = before.into_iter().map(|old| old.spec).collect();
        let unrestored = self.reconcile(&old).await.into_iter().filter(|p| !down.contains(&p.id));
        let (lost, causes): (HashSet<_>, Vec<_>) = unrestored.map(|p| (p.id, p.text)).unzip();
        // Some policy may now be missing, so nothing is admitted until a reload succeeds.
        let fault = (!lost.is_empty()).then(|| {
            let causes = causes.join("; ");
            let message = format!("{error}\nand the old entries could not be restored: {causes}");
            Error::new(code::TREE_UNAVAILABLE, message)
        });
        self.set_lost(lost, fault.clone());
        Err(fault.unwrap_or(error))
    }

    fn set_lost(&self, lost: HashSet<Arc<str>>, fault: Option<Error>) {
        let (gate, id) = (&self.cx.shared().gate, self.cx.node().id);
        self.view.lock().lost = lost;
        gate.set_fault(id, fault);
        // The cleanup that lifts the fault may have run already.
        if self.cx.owner().is_closed() {
            gate.set_fault(id, None);
        }
    }

    /// Makes `specs` the mounted entries, and lists those that did not become active.
    async fn reconcile(&self, specs: &[Arc<Spec>]) -> Vec<Problem> {
        let (mut kept, leaving) = partition(self.mounted(), specs);
        // Stopped first, so that a service can move to a new entry; and in one step, so that none
        // restarts in between.
        self.cx.shared().with_graph(|graph| {
            leaving.iter().rev().for_each(|old| graph.dispose(old.fiber.node.id));
        });
        self.when_settled(|_| ()).await;

        for (position, spec) in (0..).zip(specs) {
            kept.get(&spec.id).inspect(|fiber| fiber.set_position(position));
        }
        self.cx.tables().for_each(|table| table.sort());

        let (mut mounted, mut problems) = (Vec::new(), Vec::new());
        for (position, spec) in (0..).zip(specs) {
            match kept.remove(&spec.id).map_or_else(|| self.mount(spec, position), Ok) {
                Ok(fiber) => mounted.push(Mounted { spec: spec.clone(), fiber }),
                Err(error) => problems.push(Problem::new(spec, error)),
            }
        }
        let old = std::mem::replace(&mut self.view.lock().mounted, mounted.clone());
        drop(old);
        problems.extend(self.problems(&mounted).await);
        problems
    }

    fn mount(&self, spec: &Spec, position: u64) -> Result<Fiber, Error> {
        let mut cx = self.cx.extend(spec.secrets.clone());
        for (service, isolation) in &spec.wiring.realms {
            let realm = match isolation {
                Isolation::Labelled(label) => Realm::Labelled(label.as_str().into()),
                Isolation::Private(id) => Realm::Entry(self.cx.node().id, id.as_str().into()),
            };
            cx = cx.with_realm(service, realm);
        }
        for (service, config) in &spec.wiring.intercepts {
            cx = cx.with_config(service, config.clone());
        }
        let (plugin, config) = (spec.plugin.clone(), spec.config.clone());
        cx.mount_erased(spec.id.clone(), plugin, config, &spec.wiring.inject, position)
    }

    fn mounted(&self) -> Vec<Mounted> {
        self.view.lock().mounted.clone()
    }

    async fn problems(&self, mounted: &[Mounted]) -> Vec<Problem> {
        self.when_settled(|graph| mounted.iter().filter_map(|entry| entry.problem(graph)).collect())
            .await
    }

    /// Reads the graph at a moment when no entry, nor anything that needs one, is in transition.
    async fn when_settled<T>(&self, read: impl Fn(&Graph) -> T) -> T {
        let (shared, id) = (self.cx.shared(), self.cx.node().id);
        loop {
            let attempt = shared.with_graph(|graph| {
                graph.busy_downstream(id, &shared.services).map_or_else(|| Ok(read(graph)), Err)
            });
            match attempt {
                Ok(value) => return value,
                Err(busy) => shared.settle(&busy).await,
            }
        }
    }
}

impl fmt::Debug for Loader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader").field("entries", &self.entries()).finish_non_exhaustive()
    }
}

impl Mounted {
    fn problem(&self, graph: &Graph) -> Option<Problem> {
        if let Some(error) = graph.error(self.fiber.node.id) {
            return Some(Problem::new(&self.spec, format_args!("failed to start: {error}")));
        }
        let missing = self.fiber.missing().join("`, `");
        let waits = format_args!("needs `{missing}`, which no active entry provides");
        (!missing.is_empty()).then(|| Problem::new(&self.spec, waits))
    }
}

/// Why an entry is not active.
struct Problem {
    id: Arc<str>,
    text: String,
}

impl Problem {
    fn new(spec: &Spec, cause: impl fmt::Display) -> Self {
        Self { id: spec.id.clone(), text: spec.describe(cause) }
    }
}

/// Splits the mounted entries into those that keep running under `specs`, and the rest.
fn partition(
    mounted: Vec<Mounted>,
    specs: &[Arc<Spec>],
) -> (HashMap<Arc<str>, Fiber>, Vec<Mounted>) {
    let wanted: HashMap<_, _> = specs.iter().map(|spec| (&spec.id, spec)).collect();
    let stays = |old: &&Mounted| {
        wanted.get(&old.spec.id).is_some_and(|new| new.runs_like(&old.spec))
            && !matches!(old.fiber.state(), FiberState::Failed | FiberState::Disposed)
    };
    let staying: HashSet<_> = mounted.iter().filter(stays).map(|old| old.spec.id.clone()).collect();
    let (kept, leaving): (Vec<_>, _) =
        mounted.into_iter().partition(|old| staying.contains(&old.spec.id));
    (kept.into_iter().map(|old| (old.spec.id.clone(), old.fiber)).collect(), leaving)
}

/// One enabled entry of a running composition.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EntryInfo {
    /// The id that patches use.
    pub id: String,
    /// Its plugin's name in the catalogue.
    pub plugin: String,
    /// Its config as the layers state it. A tag stands as text, such as `!env NAME`, so this shows
    /// no variable's value.
    pub config: Value,
    /// The state of its fiber.
    pub state: FiberState,
    /// The required services that have no provider.
    pub missing: Vec<String>,
    /// The layer that added it, then those that changed it.
    pub layers: Vec<String>,
}

/// A reload took effect.
#[derive(Debug)]
#[non_exhaustive]
pub struct Reloaded;

#[diagnostic::do_not_recommend]
impl Event for Reloaded {
    const NAME: &'static str = "hmr/config-updated";
    const SCOPED: bool = false;
    const CONTAINED: bool = true;
    type Mode = mode::Parallel;
}

/// A reload was refused or rolled back.
#[derive(Debug)]
#[non_exhaustive]
pub struct ReloadFailed {
    /// Why.
    pub error: Error,
}

#[diagnostic::do_not_recommend]
impl Event for ReloadFailed {
    const NAME: &'static str = "hmr/config-update-failed";
    const SCOPED: bool = false;
    const CONTAINED: bool = true;
    type Mode = mode::Parallel;
}
