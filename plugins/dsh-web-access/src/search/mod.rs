//! Searching: the provider trait, what it returns, and three vendors.

mod api;
mod deepseek;
mod exa;
mod merge;
mod perplexity;
mod redact;

use async_trait::async_trait;
use dsh_core::Error;
use serde::{Deserialize, Serialize};

pub use self::deepseek::{DeepSeekSearchConfig, DeepSeekSearchPlugin};
pub use self::exa::{ExaSearchConfig, ExaSearchPlugin};
pub(crate) use self::merge::merge;
pub use self::perplexity::{PerplexitySearchConfig, PerplexitySearchPlugin};
use crate::Caller;

/// A way to search the web. Give it to [`WebAccess::register_search`](crate::WebAccess::register_search).
///
/// ```
/// use dsh_core::Error;
/// use dsh_web_access::{Caller, Query, SearchProvider, SearchResult, Source};
///
/// struct Handbook;
///
/// #[dsh_llm::async_trait]
/// impl SearchProvider for Handbook {
///     async fn search(&self, _: &Caller, query: &Query) -> Result<SearchResult, Error> {
///         let leave = Source::new("https://handbook.example/leave");
///         Ok(query.text.contains("holiday").then_some(leave).into_iter().collect())
///     }
/// }
/// ```
#[async_trait]
pub trait SearchProvider: Send + Sync + 'static {
    /// Says why it cannot be used now, such as for a missing key. It is asked before every call,
    /// so it should be cheap.
    async fn check(&self, _caller: &Caller) -> Result<(), Error> {
        Ok(())
    }

    /// Runs one query. The future is dropped if the call is cancelled or another query fails.
    async fn search(&self, caller: &Caller, query: &Query) -> Result<SearchResult, Error>;
}

/// One thing to search for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Query {
    /// The words.
    pub text: String,
    /// How many sources are wanted. The service drops any more.
    pub max_sources: usize,
}

/// What a search found. Collect [`Source`]s to make one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SearchResult {
    /// An answer that the provider wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    /// The pages, best first.
    pub sources: Vec<Source>,
    /// Whether sources were left out.
    pub truncated: bool,
}

impl FromIterator<Source> for SearchResult {
    fn from_iter<I: IntoIterator<Item = Source>>(sources: I) -> Self {
        Self { sources: sources.into_iter().collect(), ..Self::default() }
    }
}

/// A page that a search found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Source {
    /// Where it is.
    pub url: String,
    /// Its title.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// A passage of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snippet: Option<String>,
    /// Its date, as the provider wrote it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub published_at: Option<String>,
}

impl Source {
    /// A source of which only the URL is known.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), title: None, snippet: None, published_at: None }
    }
}
