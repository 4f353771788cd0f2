//! Values that one plugin provides and others use.

use std::any::Any;
use std::collections::HashMap;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use parking_lot::RwLock;
use tokio::sync::Notify;

use crate::gate::wait_until;
use crate::kernel::Shared;
use crate::{Context, Disposal, Effect, Error, code};

/// A type that plugins provide and inject, usually a trait object.
///
/// ```
/// trait Clock: Send + Sync {
///     fn now(&self) -> u64;
/// }
/// impl dsh_core::Service for dyn Clock {
///     const NAME: &str = "clock";
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a service",
    note = "declare it with `impl Service for {Self} {{ const NAME: &str = \"...\"; }}`"
)]
pub trait Service: Send + Sync + 'static {
    /// The name that patches use in `inject`, `isolate` and `intercept`. No two types share one.
    const NAME: &'static str;
}

impl Context {
    /// Provides `S` until this context ends. Others see it once this plugin is active.
    ///
    /// A second provider in one realm fails with [`code::DUPLICATE_SERVICE`], unless the first
    /// has been told to stop.
    pub fn provide<S: Service + ?Sized>(&self, service: Arc<S>) -> Result<Provided<S>, Error> {
        let (provision, effect) = self.provide_erased(S::NAME, Box::new(service))?;
        Ok(Provided { shared: self.shared().clone(), provision, effect, kind: PhantomData })
    }

    fn provide_erased(
        &self,
        name: &'static str,
        service: Box<dyn Any + Send + Sync>,
    ) -> Result<(Arc<Provision>, Effect), Error> {
        if self.realm(name) == Realm::Root && self.value::<IsolatedOnly>().is_some() {
            let message = format!(
                "the service `{name}` would be provided to all; put its provider and users in a group \
                 with `isolate: {{ {name}: true }}`"
            );
            return Err(Error::new(code::SERVICE_NOT_ISOLATED, message));
        }
        let shared = self.shared().clone();
        let provision = Arc::new(Provision {
            id: shared.next_id(),
            key: Key { name: name.into(), realm: self.realm(name) },
            provider: self.node().id,
            provider_name: self.node().name.clone(),
            value: RwLock::new(Some(service)),
            published: AtomicBool::new(false),
            ready: AtomicBool::new(true),
            users: AtomicUsize::new(0),
            released: Notify::new(),
        });
        if self.owner().is_closed() {
            return Err(self.inactive());
        }
        shared.with_graph(|graph| graph.add_provision(&shared.services, &provision))?;
        let remove = {
            let (shared, provision) = (shared.clone(), provision.clone());
            move || shared.with_graph(|graph| graph.remove_provision(&shared.services, &provision))
        };
        let (withdraw, leaving) = (remove.clone(), provision.clone());
        let effect = self.defer_async(async move {
            withdraw();
            leaving.unused().await;
            let value = leaving.value.write().take();
            drop(value);
            Ok(())
        });
        Ok((provision, effect.inspect_err(|_| remove())?))
    }

    /// A child context whose plugins may provide only [isolated](Self::isolate) services, so that
    /// nothing outside comes to depend on them. Any other is [`code::SERVICE_NOT_ISOLATED`].
    #[must_use]
    pub fn providing_only_isolated(&self) -> Self {
        self.extend(IsolatedOnly)
    }

    /// The current provider of `S`, if there is one.
    pub fn get<S: Service + ?Sized>(&self) -> Option<Arc<S>> {
        let provision = self.shared().services.get(S::NAME, &self.realm(S::NAME))?;
        let is_own = provision.provider == self.node().id && provision.ready.load(SeqCst);
        let seen = provision.is_visible() || is_own;
        seen.then(|| provision.value()).flatten()
    }

    /// [`get`](Self::get), with absence as a [`code::MISSING_SERVICE`] error.
    pub fn require<S: Service + ?Sized>(&self) -> Result<Arc<S>, Error> {
        self.get().ok_or_else(|| {
            let message = format!("no plugin provides the service `{}`; enable one", S::NAME);
            Error::new(code::MISSING_SERVICE, message)
        })
    }
}

struct IsolatedOnly;

/// A provider's handle on its service. Dropping it changes nothing.
pub struct Provided<S: ?Sized> {
    shared: Arc<Shared>,
    provision: Arc<Provision>,
    effect: Effect,
    kind: PhantomData<fn(&S)>,
}

impl<S: Service + ?Sized> Provided<S> {
    /// Replaces the value for later lookups. Nobody restarts, so a plugin that injected the old
    /// value keeps it.
    pub fn swap(&self, service: Arc<S>) {
        // The value that ends up here is dropped after the lock.
        let mut other: Box<dyn Any + Send + Sync> = Box::new(service);
        if let Some(value) = self.provision.value.write().as_mut() {
            std::mem::swap(value, &mut other);
        }
    }

    /// A service that is not ready counts as absent: its dependents unload and wait.
    pub fn set_ready(&self, ready: bool) {
        self.shared.with_graph(|graph| {
            self.provision.ready.store(ready, SeqCst);
            graph.wake_consumers(&self.provision.key);
        });
    }

    /// Withdraws the service. The disposal ends when its dependents have unloaded.
    pub fn dispose(&self) -> Disposal {
        self.effect.dispose()
    }
}

impl<S: ?Sized> fmt::Debug for Provided<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Provided").field(&self.provision.key.name).finish()
    }
}

/// A namespace for one service name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Realm {
    Root,
    Private(u64),
    /// Private to one entry of one loader, and the same across its reloads.
    Entry(u64, Arc<str>),
    Labelled(Arc<str>),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub(crate) name: Arc<str>,
    pub(crate) realm: Realm,
}

/// One provider's offer of one service. Its flags change only under the graph's lock.
pub(crate) struct Provision {
    pub(crate) id: u64,
    pub(crate) key: Key,
    pub(crate) provider: u64,
    provider_name: Arc<str>,
    /// Taken out at the end, because a service may keep its own [`Provided`].
    value: RwLock<Option<Box<dyn Any + Send + Sync>>>,
    pub(crate) published: AtomicBool,
    ready: AtomicBool,
    users: AtomicUsize,
    released: Notify,
}

impl Provision {
    pub(crate) fn is_visible(&self) -> bool {
        self.published.load(SeqCst) && self.ready.load(SeqCst)
    }

    pub(crate) fn value<S: Service + ?Sized>(&self) -> Option<Arc<S>> {
        self.value.read().as_ref()?.downcast_ref().cloned()
    }

    pub(crate) fn bind(&self) {
        self.users.fetch_add(1, SeqCst);
    }

    pub(crate) fn release(&self) {
        self.users.fetch_sub(1, SeqCst);
        self.released.notify_waiters();
    }

    /// Waits until every fiber that started against this offer has unloaded.
    pub(crate) async fn unused(&self) {
        wait_until(&self.released, || self.users.load(SeqCst) == 0).await;
    }
}

type Realms = HashMap<Realm, Arc<Provision>>;

/// Every offer by name and realm, apart from the graph so that lookups do not contend.
#[derive(Default)]
pub(crate) struct Services(RwLock<HashMap<Arc<str>, Realms>>);

impl Services {
    pub(crate) fn get(&self, name: &str, realm: &Realm) -> Option<Arc<Provision>> {
        self.0.read().get(name)?.get(realm).cloned()
    }

    pub(crate) fn visible(&self, key: &Key) -> Option<Arc<Provision>> {
        self.get(&key.name, &key.realm).filter(|provision| provision.is_visible())
    }

    pub(crate) fn len(&self) -> usize {
        self.0.read().values().map(HashMap::len).sum()
    }

    pub(crate) fn insert(
        &self,
        provision: &Arc<Provision>,
        is_leaving: impl Fn(&Provision) -> bool,
    ) -> Result<(), Error> {
        let Key { name, realm } = &provision.key;
        let mut all = self.0.write();
        let realms = all.entry(name.clone()).or_default();
        if let Some(first) = realms.get(realm).filter(|first| !is_leaving(first)) {
            let first = &first.provider_name;
            let message = format!(
                "the service `{name}` is already provided by `{first}`; disable or isolate one"
            );
            return Err(Error::new(code::DUPLICATE_SERVICE, message));
        }
        if let Some(superseded) = realms.insert(realm.clone(), provision.clone()) {
            superseded.published.store(false, SeqCst);
        }
        Ok(())
    }

    pub(crate) fn remove(&self, provision: &Provision) {
        let Key { name, realm } = &provision.key;
        if let Some(realms) = self.0.write().get_mut(name)
            && realms.get(realm).is_some_and(|current| current.id == provision.id)
        {
            realms.remove(realm);
        }
    }
}
