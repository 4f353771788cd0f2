//! The `sessions` service: which sessions are live.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use dsh_core::{Context, Effect, Error, Plugin, Service};
use parking_lot::Mutex;
use tokio::runtime::Handle;

use crate::flush::Storage;
use crate::log::Log;
use crate::retell::retell;
use crate::seed::EndSeed;
use crate::{Header, Listing, LogEvent, OpenSession, Projection, Session, SessionStore};
use crate::{StoredLog, Summary, code, load, restore};

/// The plugin `session`, which provides [`Sessions`]. No reload can stop it.
#[derive(Clone, Copy, Debug, Default)]
pub struct SessionPlugin;

impl Plugin for SessionPlugin {
    const NAME: &'static str = "session";
    const RELOADABLE: bool = false;
    type Config = ();
    type Inject = ();

    async fn apply(&self, cx: &Context, (): (), (): ()) -> Result<(), Error> {
        let runtime = Handle::current();
        let sessions = Arc::new(Sessions { cx: cx.clone(), live: Mutex::default(), runtime });
        let closing = sessions.clone();
        cx.defer_async(async move {
            let mut outcome = Ok(());
            for session in closing.live() {
                outcome = outcome.and(session.close(true).await);
            }
            outcome
        })?;
        cx.provide(sessions).map(drop)
    }
}

/// The service `sessions`: creates, reopens and finds sessions, in the [`SessionStore`] if there
/// is one.
pub struct Sessions {
    pub(crate) cx: Context,
    /// `None` holds an id whose session is not yet published.
    pub(crate) live: Mutex<BTreeMap<String, Option<Session>>>,
    pub(crate) runtime: Handle,
}

impl Service for Sessions {
    const NAME: &'static str = "sessions";
}

/// An event type that a plugin has declared.
struct Declared;

pub(crate) fn is_declared(cx: &Context, kind: &str) -> bool {
    cx.registered::<Declared>().get(kind).is_some()
}

impl Sessions {
    /// Makes an event type that is not ignorable known until `cx`, which must be outside any
    /// agent's scope, ends.
    pub fn declare<E: LogEvent>(&self, cx: &Context) -> Result<Effect, Error> {
        cx.register(E::TYPE, Declared)
    }

    /// Begins a session. Fails with `SESSION_EXISTS` if the id is live or stored.
    pub async fn create(self: &Arc<Self>, header: Header) -> Result<OpenSession, Error> {
        self.begin(header, Log::default()).await
    }

    /// Begins a session with a copy of the parent's events up to seq `through`, or of all but an
    /// unfinished turn. It has the parent's working directory and owner, and no pending input.
    ///
    /// Fails with `INVALID_FORK` if that event is inside a turn or does not exist.
    pub async fn fork(
        self: &Arc<Self>,
        parent: &Session,
        through: Option<u64>,
        mut header: Header,
    ) -> Result<OpenSession, Error> {
        let len = match through {
            None => parent.finished_len().await?,
            Some(seq) => seq.saturating_add(1),
        };
        let log = parent.copy_prefix(len).await?;
        header.descend_from(parent.header());
        header.seed_length = Some(log.len);
        let open = self.begin(header, log).await?;
        mark_seed(open.session())?;
        Ok(open)
    }

    /// Reopens a stored session. A turn that a crash left open is closed as `interrupted`, and its
    /// unanswered calls get results that say so; none is run again. [`Session::recovery`] reports
    /// what was found.
    ///
    /// A log in a format that is only read goes on as its child `<id>-resumed`, which begins with
    /// its history.
    ///
    /// Fails with `SESSION_NOT_FOUND`, `SESSION_BUSY`, `SESSION_CORRUPT` or `SESSION_UNSUPPORTED`.
    pub async fn open(self: &Arc<Self>, id: &str) -> Result<OpenSession, Error> {
        match self.reopen(id).await {
            Err(error) if error.code() == code::SESSION_READ_ONLY => self.carry_on(id).await,
            opened => opened,
        }
    }

    /// A session for reading: the live one, or else the stored one as it would open, which takes no
    /// lock and writes nothing. So a turn that another process is running shows as `interrupted`.
    pub async fn inspect(&self, id: &str) -> Result<Session, Error> {
        if let Some(live) = self.get(id) {
            return Ok(live);
        }
        let (header, stored) = self.stored(id).await?;
        let declared = self.cx.settled(|| self.cx.registered::<Declared>()).await?;
        load::read_only(header, stored, &|kind| declared.get(kind).is_some()).await
    }

    /// A session's header, without reading its events.
    pub async fn header(&self, id: &str) -> Result<Header, Error> {
        match self.get(id) {
            Some(live) => Ok(live.header().clone()),
            None => Ok(self.stored(id).await?.0),
        }
    }

    /// The state of `P` in any session. A stored one is not loaded or repaired: its cache is used,
    /// and the events after that.
    pub async fn project<P: Projection>(&self, id: &str) -> Result<P, Error> {
        if let Some(live) = self.get(id) {
            return live.project().await;
        }
        let (header, stored) = self.stored(id).await?;
        restore::project_stored(&header, &*stored).await
    }

    /// A page of the sessions that are live or stored, newest first. A page over
    /// [`Listing::MAX_LIMIT`] is `INVALID_LISTING`.
    pub async fn list(&self, listing: &Listing) -> Result<Vec<Summary>, Error> {
        if listing.limit > Listing::MAX_LIMIT {
            return Err(Error::new(code::INVALID_LISTING, "a page holds at most 1000 sessions"));
        }
        // Taken first: a session that closes meanwhile is in the store by then.
        let mut live = self.live();
        live.retain(|session| !session.header().transient && listing.matches(session.header()));
        let mut page = match self.store().await? {
            Some(store) => store.list(listing).await?,
            None => Vec::new(),
        };
        live.sort_by(|a, b| Listing::order(a.header(), b.header()));
        for header in live.iter().take(listing.limit).map(Session::header) {
            let at = page.binary_search_by(|stored| Listing::order(&stored.header, header));
            let at = at.unwrap_or_else(|at| {
                page.insert(at, Summary::new(header.clone(), header.created_at, 0));
                at
            });
            page.get_mut(at).into_iter().for_each(|summary| summary.live = true);
        }
        page.truncate(listing.limit);
        Ok(page)
    }

    /// The live session with this id.
    pub fn get(&self, id: &str) -> Option<Session> {
        self.live.lock().get(id)?.clone()
    }

    /// The live sessions, by id.
    pub fn live(&self) -> Vec<Session> {
        self.live.lock().values().flatten().cloned().collect()
    }

    async fn begin(self: &Arc<Self>, header: Header, log: Log) -> Result<OpenSession, Error> {
        header.check()?;
        let reservation = self.reserve(&header.id, code::SESSION_EXISTS)?;
        let stored = match self.store().await?.filter(|_| !header.transient) {
            Some(store) => Some(store.create(&header).await?),
            None => None,
        };
        let storage = stored.map(|log| Storage::new(log, self.runtime.clone()));
        Ok(self.hold(reservation, header, log, storage))
    }

    async fn reopen(self: &Arc<Self>, id: &str) -> Result<OpenSession, Error> {
        let reservation = self.reserve(id, code::SESSION_BUSY)?;
        let (header, stored) = self.store_of(id).await?.open(id).await?;
        let declared = self.cx.settled(|| self.cx.registered::<Declared>()).await?;
        let log = load::load(id, &*stored, &|kind| declared.get(kind).is_some()).await?;
        let open =
            self.hold(reservation, header, log, Some(Storage::new(stored, self.runtime.clone())));
        mark_seed(open.session())?;
        Ok(open)
    }

    /// The child's id is fixed, so that opening the old id again finds the same conversation.
    async fn carry_on(self: &Arc<Self>, id: &str) -> Result<OpenSession, Error> {
        let mut header = Header { id: format!("{id}-resumed"), ..Header::new() };
        match self.reopen(&header.id).await {
            Err(error) if error.code() == code::SESSION_NOT_FOUND => {}
            reopened => return reopened,
        }
        let old = self.inspect(id).await?;
        header.descend_from(old.header());
        let open = self.create(header).await?;
        open.session().import(retell(&old.history()))?;
        Ok(open)
    }

    pub(crate) async fn stored(&self, id: &str) -> Result<(Header, Box<dyn StoredLog>), Error> {
        self.store_of(id).await?.inspect(id).await
    }

    async fn store_of(&self, id: &str) -> Result<Arc<dyn SessionStore>, Error> {
        self.store().await?.ok_or_else(|| {
            let message = format!("cannot open `{id}`: no session store is mounted");
            Error::new(code::SESSION_NOT_FOUND, message)
        })
    }

    /// A store that is restarting must not be taken for none: the session would be lost.
    pub(crate) async fn store(&self) -> Result<Option<Arc<dyn SessionStore>>, Error> {
        self.cx.settled(|| self.cx.get()).await
    }

    pub(crate) fn reserve(
        self: &Arc<Self>,
        id: &str,
        code: &'static str,
    ) -> Result<Reservation, Error> {
        let mut live = self.live.lock();
        if live.contains_key(id) {
            return Err(Error::new(code, format!("the session `{id}` is already live")));
        }
        live.insert(id.into(), None);
        Ok(Reservation { sessions: self.clone(), id: id.into() })
    }

    fn hold(
        &self,
        id: Reservation,
        header: Header,
        mut log: Log,
        storage: Option<Storage>,
    ) -> OpenSession {
        // Nothing is written by itself until the session is published.
        log.flush_scheduled = true;
        let session = Session::new(header, log, storage, Some(self.cx.clone()));
        OpenSession::new(session, id)
    }
}

fn mark_seed(session: &Session) -> Result<(), Error> {
    let last = session.0.log.lock().last();
    match last.filter(|last| last.kind() != EndSeed::TYPE) {
        Some(_) => session.append(&EndSeed {}).map(drop),
        None => Ok(()),
    }
}

impl fmt::Debug for Sessions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sessions").field("live", &self.live.lock().len()).finish_non_exhaustive()
    }
}

/// Holds an id until dropped.
pub(crate) struct Reservation {
    pub(crate) sessions: Arc<Sessions>,
    pub(crate) id: String,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let session = self.sessions.live.lock().remove(&self.id);
        drop(session);
    }
}
