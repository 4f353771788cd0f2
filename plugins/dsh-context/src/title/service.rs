//! The service that writes titles to the log.

use std::sync::Arc;

use dsh_agent_loop::{ConfigureRequest, TurnEnded};
use dsh_core::{Context, Error, Next, Plugin, Service};
use dsh_session::code::SESSION_NOT_FOUND;
use dsh_session::{LogEvent, Session, SessionCreated, Sessions};
use parking_lot::Mutex;

use super::model::Writer;
use super::state::{Naming, Titled};
use super::{Title, TitleSource, text, warn_if_failed};
use crate::code;

/// The plugin `session-title`, which provides [`Titles`] and names each agent's session after its
/// first human text, before the model is asked anything.
#[derive(Clone, Copy, Debug, Default)]
pub struct TitlePlugin;

impl Plugin for TitlePlugin {
    const NAME: &'static str = "session-title";
    type Config = ();
    type Inject = Arc<Sessions>;

    async fn apply(&self, cx: &Context, (): (), sessions: Arc<Sessions>) -> Result<(), Error> {
        let service = Arc::new(Titles { cx: cx.clone(), sessions, writes: Mutex::default() });
        let titles = service.clone();
        cx.wrap(move |request: ConfigureRequest, next: Next<ConfigureRequest>| {
            let titles = titles.clone();
            async move {
                titles.keep_up(request.agent.session()).await;
                next.run(request).await
            }
        })?;
        // For a turn that asked no model.
        let titles = service.clone();
        cx.on_async(move |ended: Arc<TurnEnded>| {
            let titles = titles.clone();
            async move {
                titles.keep_up(ended.agent.session()).await;
                Ok(())
            }
        })?;
        let titles = service.clone();
        cx.on(move |created: &SessionCreated| {
            if created.session.header().seed_length.is_some() {
                let (cx, titles, fork) = (&titles.cx, titles.clone(), created.session.clone());
                // This fails only while the plugin stops, which must not undo the session.
                let _ = cx.spawn(async move { warn_if_failed(&fork, titles.inherit(&fork).await) });
            }
        })?;
        cx.provide(service).map(drop)
    }
}

/// The service `sessionTitle`: reads and changes the titles of open sessions.
///
/// A change is appended to the log, and is durable with the next [flush](Session::flush). It fails
/// as [`Session::append`] does if the session is closed or only inspected.
#[derive(Debug)]
pub struct Titles {
    cx: Context,
    sessions: Arc<Sessions>,
    /// Counts writes, so that none is decided on a state that another has outdated.
    writes: Mutex<u64>,
}

impl Service for Titles {
    const NAME: &'static str = "sessionTitle";
}

impl Titles {
    /// The title. A session that has human text and no title yet is given the fallback first. To
    /// read without writing, project [`Title`].
    pub async fn get(&self, session: &Session) -> Result<Title, Error> {
        self.inherit(session).await?;
        self.ensure(session).await
    }

    /// Sets a title that holds until [`refresh`](Self::refresh), and gives it as it was stored: one
    /// clean line, cut to 80 bytes. Fails with `INVALID_TITLE` if nothing is left of it.
    pub async fn rename(&self, session: &Session, title: &str) -> Result<Title, Error> {
        let title = text::title(title).ok_or_else(|| {
            Error::new(code::INVALID_TITLE, "a title needs at least one visible character")
        })?;
        self.write(session, |_| Some(Titled::new(title, TitleSource::User, None))).await?;
        session.project().await
    }

    /// Makes the title anew from the first human text, even after a rename.
    ///
    /// With [`TitleLlmPlugin`](crate::TitleLlmPlugin) this waits for the model, and a failure keeps
    /// the old title. If there is no agent or request to follow, it gives the fallback, and the
    /// model is asked along with the agent's next request.
    ///
    /// # Cancel safety
    /// Dropping the future ends the request and keeps the old title.
    pub async fn refresh(&self, session: &Session) -> Result<Title, Error> {
        if let Some(writer) = self.cx.settled(|| self.cx.get::<Writer>()).await?
            && let Some(route) = writer.route_of(session)
        {
            writer.write(session, route, |_| true).await?;
        } else {
            self.write(session, Naming::fallback).await?;
        }
        session.project().await
    }

    /// Appends what `decide` makes of the log, with no other write of this service in between.
    pub(super) async fn write<E: LogEvent>(
        &self,
        session: &Session,
        decide: impl FnOnce(&Naming) -> Option<E>,
    ) -> Result<Option<u64>, Error> {
        loop {
            let seen = *self.writes.lock();
            let naming = session.project::<Naming>().await?;
            let mut writes = self.writes.lock();
            if *writes == seen {
                let Some(event) = decide(&naming) else { return Ok(None) };
                *writes += 1;
                return session.append(&event).map(Some);
            }
        }
    }

    async fn keep_up(&self, session: &Session) {
        if session.header().transient {
            return;
        }
        warn_if_failed(session, self.ensure(session).await.map(drop));
    }

    /// Projecting [`Title`] is also what keeps its cache up to date for listings.
    async fn ensure(&self, session: &Session) -> Result<Title, Error> {
        self.write(session, |naming| naming.latest.is_none().then(|| naming.fallback())?).await?;
        session.project().await
    }

    /// A fork is cut at a turn's end, so it lacks a title that its parent was given after that.
    async fn inherit(&self, fork: &Session) -> Result<(), Error> {
        let header = fork.header();
        let (Some(parent), Some(seed)) = (&header.parent_session, header.seed_length) else {
            return Ok(());
        };
        let has_own = |naming: &Naming| naming.latest.as_ref().is_some_and(|own| own.seq >= seed);
        if has_own(&fork.project().await?) {
            return Ok(());
        }
        let latest = match self.sessions.project::<Naming>(parent).await {
            Err(error) if error.code() == SESSION_NOT_FOUND => None,
            naming => naming?.latest,
        };
        let missed = latest.filter(|latest| {
            latest.seq >= seed
                && latest.time <= header.created_at
                && latest.titled.message_seqs.iter().all(|seq| *seq < seed)
        });
        self.write(fork, |naming| Some(missed.filter(|_| !has_own(naming))?.titled)).await.map(drop)
    }
}
