//! The service `web`: named providers, and the choice between them.

use std::sync::Arc;

use dsh_core::{Context, Effect, Error, Plugin, Service, contain_async};
use dsh_session::Session;
use dsh_tools::Call;
use futures_util::future::{BoxFuture, try_join_all};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{FetchProvider, Page, Query, SearchProvider, SearchResult, code, search};

/// The service `web`: searches and fetches through the provider that is chosen at each call.
///
/// That is the one which the [config](WebAccessConfig) names, or else the only usable one. A call has no
/// deadline of its own, and dropping its future cancels it.
#[derive(Debug)]
pub struct WebAccess {
    config: WebAccessConfig,
}

impl Service for WebAccess {
    const NAME: &'static str = "web";
}

impl WebAccess {
    /// Adds a search provider to the scope of `cx`, until `cx` ends.
    ///
    /// An id that the scope already has is `DUPLICATE_NAME`.
    pub fn register_search(
        &self,
        cx: &Context,
        id: &str,
        provider: impl SearchProvider,
    ) -> Result<Effect, Error> {
        cx.register(id, Entry::<dyn SearchProvider>(Arc::new(provider)))
    }

    /// [`register_search`](Self::register_search) for a fetch provider.
    pub fn register_fetch(
        &self,
        cx: &Context,
        id: &str,
        provider: impl FetchProvider,
    ) -> Result<Effect, Error> {
        cx.register(id, Entry::<dyn FetchProvider>(Arc::new(provider)))
    }

    /// Runs the distinct queries together, and merges their sources rank by rank, each URL once.
    ///
    /// The first failure cancels the other queries and is the result.
    pub async fn search(
        &self,
        caller: &Caller,
        queries: &[impl AsRef<str>],
        max_sources: usize,
    ) -> Result<SearchResult, Error> {
        let configured = self.config.search_provider.as_deref();
        let provider = choose::<dyn SearchProvider>(caller, configured).await?;
        let mut distinct = Vec::new();
        for text in queries {
            let query = Query { text: text.as_ref().trim().into(), max_sources };
            if !distinct.contains(&query) {
                distinct.push(query);
            }
        }
        let searches = distinct.iter().map(|query| provider.search(caller, query));
        let results = contain_async(async { try_join_all(searches).await }).await??;
        Ok(search::merge(results, max_sources))
    }

    /// Reads one URL as text. A status other than 2xx is a page too, not an error.
    pub async fn fetch(&self, caller: &Caller, url: &str) -> Result<Page, Error> {
        let configured = self.config.fetch_provider.as_deref();
        let provider = choose::<dyn FetchProvider>(caller, configured).await?;
        contain_async(async { provider.fetch(caller, url).await }).await?
    }
}

/// On whose behalf a search or a fetch is made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Caller {
    /// Decides which providers, keys and resolver are seen.
    pub context: Context,
    /// Where a provider logs what it asks of a model.
    pub session: Option<Session>,
}

impl From<&Context> for Caller {
    fn from(cx: &Context) -> Self {
        Self { context: cx.clone(), session: None }
    }
}

impl From<&Call> for Caller {
    fn from(call: &Call) -> Self {
        Self { context: call.context().clone(), session: call.session().cloned() }
    }
}

struct Entry<P: ?Sized>(Arc<P>);

/// What choosing needs to know of either kind of provider.
trait Candidate: Send + Sync + 'static {
    const KIND: &'static str;

    fn usable<'a>(&'a self, caller: &'a Caller) -> BoxFuture<'a, Result<(), Error>>;
}

impl Candidate for dyn SearchProvider {
    const KIND: &'static str = "search";

    fn usable<'a>(&'a self, caller: &'a Caller) -> BoxFuture<'a, Result<(), Error>> {
        self.check(caller)
    }
}

impl Candidate for dyn FetchProvider {
    const KIND: &'static str = "fetch";

    fn usable<'a>(&'a self, caller: &'a Caller) -> BoxFuture<'a, Result<(), Error>> {
        self.check(caller)
    }
}

async fn choose<P: Candidate + ?Sized>(
    caller: &Caller,
    configured: Option<&str>,
) -> Result<Arc<P>, Error> {
    let (cx, kind) = (&caller.context, P::KIND);
    // Or a query could go to another vendor while its own provider restarts.
    let registered = cx.settled(|| cx.registered::<Entry<P>>()).await?;
    let (mut usable, mut reasons) = (Vec::new(), String::new());
    for (id, Entry(provider)) in registered.visible() {
        if configured.is_none_or(|configured| configured == id) {
            match contain_async(async { provider.usable(caller).await }).await.flatten() {
                Ok(()) => usable.push((id, provider)),
                Err(reason) => reasons += &format!("; `{id}`: {reason}"),
            }
        }
    }
    let (code, message) = match (usable.as_slice(), configured) {
        ([(_, only)], _) => return Ok(Arc::clone(only)),
        (_, Some(id)) if reasons.is_empty() => (
            code::WEB_PROVIDER_CONFIGURED_MISSING,
            format!("the configured {kind} provider `{id}` is not registered"),
        ),
        (_, Some(_)) => (
            code::WEB_PROVIDER_CONFIGURED_UNAVAILABLE,
            format!("the configured {kind} provider cannot be used{reasons}"),
        ),
        ([], None) => {
            (code::WEB_PROVIDER_UNAVAILABLE, format!("no {kind} provider can be used{reasons}"))
        }
        (several, None) => {
            let ids = several.iter().map(|(id, _)| *id).collect::<Vec<_>>().join(", ");
            let message = format!("set `{kind}Provider` of the plugin `web` to one of: {ids}");
            (code::WEB_PROVIDER_AMBIGUOUS, message)
        }
    };
    Err(Error::new(code, message))
}

/// The config of [`WebAccessPlugin`].
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct WebAccessConfig {
    /// The id of the search provider. Without it, exactly one must be usable.
    pub search_provider: Option<String>,
    /// The id of the fetch provider. Without it, exactly one must be usable.
    pub fetch_provider: Option<String>,
}

/// The plugin `web`: provides [`WebAccess`].
#[derive(Clone, Copy, Debug, Default)]
pub struct WebAccessPlugin;

impl Plugin for WebAccessPlugin {
    const NAME: &'static str = "web";
    type Config = WebAccessConfig;
    type Inject = ();

    async fn apply(&self, cx: &Context, config: WebAccessConfig, (): ()) -> Result<(), Error> {
        cx.provide(Arc::new(WebAccess { config })).map(drop)
    }
}
