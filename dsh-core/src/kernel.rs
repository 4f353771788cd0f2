//! The root of a plugin tree.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use parking_lot::{Mutex, MutexGuard};
use tokio::runtime::Handle;
use tokio::sync::Notify;

use crate::effect::Owner;
use crate::gate::{Gate, wait_until};
use crate::graph::Graph;
use crate::node::Node;
use crate::service::Services;
use crate::table::Table;
use crate::{Context, Disposal, Environment, Error, Event, code, contain, lifecycle, mode};

/// Owns a plugin tree. Two kernels share nothing. Dropping one starts its shutdown.
#[derive(Debug)]
pub struct Kernel {
    root: Context,
}

impl Kernel {
    /// An empty tree that sees the process's environment.
    ///
    /// It runs on the current tokio runtime, of either flavour, which must have timers enabled.
    /// Outside a runtime this fails with [`code::NO_RUNTIME`].
    pub fn new() -> Result<Self, Error> {
        Self::with_environment(Environment::process())
    }

    /// An empty tree that sees `environment`.
    pub fn with_environment(environment: Environment) -> Result<Self, Error> {
        let runtime = Handle::try_current()
            .map_err(|_| Error::new(code::NO_RUNTIME, "dsh must start inside a tokio runtime"))?;
        let node = Node::new(0, "root".into(), 0, None);
        let (owner, gate) = (Owner::new(runtime.clone()), Arc::default());
        let shared = Arc::new(Shared {
            graph: Mutex::new(Graph::new(node.clone(), Arc::clone(&gate))),
            services: Services::default(),
            table: Arc::default(),
            ids: AtomicU64::new(1),
            stopping: AtomicBool::new(false),
            stopped: AtomicBool::new(false),
            changed: Notify::new(),
            gate,
            runtime,
            environment,
        });
        Ok(Self { root: Context::root(shared, node, owner) })
    }

    /// The root context. What is registered through it lasts until shutdown.
    pub fn context(&self) -> &Context {
        &self.root
    }

    /// Waits until no plugin is starting or stopping.
    pub async fn settle(&self) {
        self.root.shared().settle(self.root.node()).await;
    }

    /// Counts what is live, so that a test can show that nothing leaked.
    pub fn census(&self) -> Census {
        let shared = self.root.shared();
        Census {
            fibers: shared.with_graph(|graph| graph.len()) - 1,
            services: shared.services.len(),
            registrations: shared.table.len(),
            root_effects: self.root.owner().len(),
        }
    }

    /// Sends [`Stopping`], then unloads every plugin, newest first.
    pub fn shutdown(&self) -> Disposal {
        let (root, shared) = (self.root.clone(), self.root.shared().clone());
        if !shared.stopping.swap(true, SeqCst) {
            shared.runtime.spawn(async move {
                let shared = root.shared();
                let _contained = root.parallel(Stopping).await;
                shared.gate.close();
                root.owner().clone().close().await;
                shared.stopped.store(true, SeqCst);
                shared.changed.notify_waiters();
            });
        }
        Disposal::new(async move {
            wait_until(&shared.changed, || shared.stopped.load(SeqCst)).await;
        })
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        self.shutdown();
    }
}

/// What a kernel holds at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Census {
    /// Mounted plugins, in any state.
    pub fibers: usize,
    /// Provided services.
    pub services: usize,
    /// Listeners and registry entries outside any scope.
    pub registrations: usize,
    /// Effects that the root context owns directly.
    pub root_effects: usize,
}

/// Sent as shutdown begins, while every plugin still runs: the moment to finish work that
/// depends on others.
#[derive(Debug)]
#[non_exhaustive]
pub struct Stopping;

#[diagnostic::do_not_recommend]
impl Event for Stopping {
    const NAME: &'static str = "internal/stopping";
    const SCOPED: bool = false;
    const CONTAINED: bool = true;
    type Mode = mode::Parallel;
}

pub(crate) struct Shared {
    graph: Mutex<Graph>,
    pub(crate) services: Services,
    pub(crate) table: Arc<Table>,
    pub(crate) gate: Arc<Gate>,
    pub(crate) runtime: Handle,
    pub(crate) environment: Environment,
    ids: AtomicU64,
    stopping: AtomicBool,
    stopped: AtomicBool,
    changed: Notify,
}

impl Shared {
    pub(crate) fn next_id(&self) -> u64 {
        self.ids.fetch_add(1, SeqCst)
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.stopping.load(SeqCst)
    }

    /// Changes the graph, then starts a task for each fiber that the change gave work to.
    pub(crate) fn with_graph<T>(self: &Arc<Self>, change: impl FnOnce(&mut Graph) -> T) -> T {
        let mut graph = self.graph.lock();
        let outcome = change(&mut graph);
        self.release(graph);
        outcome
    }

    fn release(self: &Arc<Self>, mut graph: MutexGuard<'_, Graph>) {
        let due = graph.take_due(&self.services);
        let garbage = graph.take_garbage();
        drop(graph);
        for value in garbage {
            if let Err(error) = contain(|| drop(value)) {
                tracing::error!(%error, "a destructor failed");
            }
        }
        for node in due {
            self.runtime.spawn(lifecycle::drive(self.clone(), node));
        }
    }

    /// Waits until neither `node` nor any fiber below it is in transition.
    pub(crate) async fn settle(&self, node: &Node) {
        wait_until(&node.changed, || self.graph.lock().is_settled(node.id)).await;
    }
}
