//! Changes stored together with their cleanup.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Weak};

use futures_util::FutureExt;
use futures_util::future::{AbortHandle, Abortable, BoxFuture};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{Notify, oneshot};

use crate::gate::wait_until;
use crate::{Context, Error, code, contain, contain_async};

type Cleanup = BoxFuture<'static, Result<(), Error>>;

impl Context {
    /// Runs `cleanup` when this context's plugin or scope ends.
    ///
    /// Cleanups run once, one at a time, newest first. Like every registration, this fails with
    /// [`code::INACTIVE_EFFECT`] once unloading has begun, and `cleanup` is then dropped unrun.
    pub fn defer(&self, cleanup: impl FnOnce() + Send + 'static) -> Result<Effect, Error> {
        self.defer_async(async move {
            cleanup();
            Ok(())
        })
    }

    /// [`defer`](Self::defer) for a cleanup that waits. Its failure is traced and stops nothing.
    pub fn defer_async(
        &self,
        cleanup: impl Future<Output = Result<(), Error>> + Send + 'static,
    ) -> Result<Effect, Error> {
        self.owner().add(cleanup.boxed()).ok_or_else(|| self.inactive())
    }

    /// Makes one effect of everything that `setup` registers. If it fails, that is undone.
    pub fn effect(&self, setup: impl FnOnce(&Self) -> Result<(), Error>) -> Result<Effect, Error> {
        let (cx, effect) = self.nested()?;
        let setting_up = SettingUp::begin(&cx, &effect);
        contain(|| setup(&cx))??;
        setting_up.keep();
        Ok(effect)
    }

    /// [`effect`](Self::effect) for a setup that waits. Unloading waits for the setup to return.
    ///
    /// # Cancel safety
    /// Dropping the future undoes what the setup had registered.
    pub async fn effect_async<F>(&self, setup: impl FnOnce(Self) -> F) -> Result<Effect, Error>
    where
        F: Future<Output = Result<(), Error>>,
    {
        let (cx, effect) = self.nested()?;
        let setting_up = SettingUp::begin(&cx, &effect);
        if let Err(error) = contain_async(async { setup(cx).await }).await.flatten() {
            drop(setting_up);
            effect.dispose().await;
            return Err(error);
        }
        setting_up.keep();
        Ok(effect)
    }

    /// Runs a task until it ends or this context does. Unloading drops the task and waits for that.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> Result<Effect, Error> {
        self.spawn_boxed(task.boxed())
    }

    fn spawn_boxed(&self, task: BoxFuture<'static, ()>) -> Result<Effect, Error> {
        let (abort, registration) = AbortHandle::new_pair();
        let (running, stopped) = oneshot::channel::<()>();
        let effect = self.defer_async(async move {
            abort.abort();
            let _ = stopped.await;
            Ok(())
        })?;
        let (own, plugin) = (effect.clone(), self.node().name.clone());
        self.shared().runtime.spawn(async move {
            if let Err(error) = contain_async(Abortable::new(task, registration)).await {
                tracing::error!(%plugin, %error, "a task failed");
            }
            drop(own.forget());
            drop(running);
        });
        Ok(effect)
    }

    /// A context with an effect stack of its own, which is one effect of this context.
    pub(crate) fn nested(&self) -> Result<(Self, Effect), Error> {
        let owner = Owner::new(self.shared().runtime.clone());
        let closing = owner.clone();
        let effect = self.defer_async(async move {
            closing.close().await;
            Ok(())
        })?;
        Ok((self.with_owner(owner), effect))
    }

    pub(crate) fn inactive(&self) -> Error {
        let plugin = &self.node().name;
        let message = format!("cannot register anything: this context of `{plugin}` has ended");
        Error::new(code::INACTIVE_EFFECT, message)
    }
}

/// A registration that can be undone early. Dropping the handle undoes nothing.
#[derive(Clone)]
pub struct Effect {
    owner: Weak<Owner>,
    id: u64,
}

impl Effect {
    /// Undoes the registration, once. A cleanup that need not wait is done when this returns;
    /// await the result to wait for one that does.
    pub fn dispose(&self) -> Disposal {
        let (Some(owner), id) = (self.owner.upgrade(), self.id) else {
            return Disposal(None);
        };
        if let Some(cleanup) = owner.take(id) {
            let _entered = owner.runtime.enter();
            let mut running = owner.clone().run(id, cleanup).boxed();
            if (&mut running).now_or_never().is_some() {
                return Disposal(None);
            }
            owner.runtime.spawn(running);
        }
        Disposal::new(async move {
            wait_until(&owner.changed, || !owner.stack.lock().running.contains(&id)).await;
        })
    }

    /// Takes the cleanup out unrun, because what it would undo has ended by itself.
    pub(crate) fn forget(&self) -> Option<Cleanup> {
        self.owner.upgrade()?.stack.lock().cleanups.remove(&self.id)
    }
}

impl fmt::Debug for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Effect").finish_non_exhaustive()
    }
}

/// A disposal that has begun. Await it to wait for its end; it goes on either way.
pub struct Disposal(Option<BoxFuture<'static, ()>>);

impl Disposal {
    pub(crate) fn new(ended: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(Some(ended.boxed()))
    }
}

impl IntoFuture for Disposal {
    type Output = ();
    type IntoFuture = BoxFuture<'static, ()>;

    fn into_future(self) -> Self::IntoFuture {
        self.0.unwrap_or_else(|| async {}.boxed())
    }
}

impl fmt::Debug for Disposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Disposal").finish_non_exhaustive()
    }
}

/// The effect stack of one run of a plugin, one scope or one compound effect.
pub(crate) struct Owner {
    stack: Mutex<Stack>,
    changed: Notify,
    runtime: Handle,
}

#[derive(Default)]
struct Stack {
    closed: bool,
    next_id: u64,
    cleanups: BTreeMap<u64, Cleanup>,
    /// Cleanups and setups in progress, which closing waits for.
    running: Vec<u64>,
}

impl Owner {
    pub(crate) fn new(runtime: Handle) -> Arc<Self> {
        Arc::new(Self { stack: Mutex::default(), changed: Notify::new(), runtime })
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.stack.lock().closed
    }

    pub(crate) fn len(&self) -> usize {
        self.stack.lock().cleanups.len()
    }

    /// Refuses new effects from now on.
    pub(crate) fn seal(&self) {
        self.stack.lock().closed = true;
    }

    pub(crate) async fn close(self: Arc<Self>) {
        // A setup must still be able to register the cleanup of what it is acquiring.
        wait_until(&self.changed, || !self.stack.lock().running.contains(&SettingUp::ID)).await;
        self.seal();
        loop {
            wait_until(&self.changed, || self.stack.lock().running.is_empty()).await;
            let newest = {
                let mut stack = self.stack.lock();
                if !stack.running.is_empty() {
                    continue;
                }
                let newest = stack.cleanups.pop_last();
                stack.running.extend(newest.as_ref().map(|(id, _)| *id));
                newest
            };
            let Some((id, cleanup)) = newest else { return };
            self.clone().run(id, cleanup).await;
        }
    }

    fn add(self: &Arc<Self>, cleanup: Cleanup) -> Option<Effect> {
        let mut stack = self.stack.lock();
        if stack.closed {
            return None;
        }
        stack.next_id += 1;
        let id = stack.next_id;
        stack.cleanups.insert(id, cleanup);
        Some(Effect { owner: Arc::downgrade(self), id })
    }

    fn take(&self, id: u64) -> Option<Cleanup> {
        let mut stack = self.stack.lock();
        let cleanup = stack.cleanups.remove(&id)?;
        stack.running.push(id);
        Some(cleanup)
    }

    async fn run(self: Arc<Self>, id: u64, cleanup: Cleanup) {
        if let Err(error) = contain_async(cleanup).await.flatten() {
            tracing::error!(%error, "a cleanup failed");
        }
        self.finish(id);
    }

    fn finish(&self, id: u64) {
        self.stack.lock().running.retain(|running| *running != id);
        self.changed.notify_waiters();
    }
}

/// Marks a compound effect's setup as running, and undoes the effect unless it is kept.
struct SettingUp {
    owner: Arc<Owner>,
    undo: Option<Effect>,
}

impl SettingUp {
    /// No cleanup has this id.
    const ID: u64 = 0;

    fn begin(cx: &Context, effect: &Effect) -> Self {
        cx.owner().stack.lock().running.push(Self::ID);
        Self { owner: cx.owner().clone(), undo: Some(effect.clone()) }
    }

    fn keep(mut self) {
        self.undo = None;
    }
}

impl Drop for SettingUp {
    fn drop(&mut self) {
        self.owner.finish(Self::ID);
        if let Some(effect) = &self.undo {
            effect.dispose();
        }
    }
}
