//! Fetching: the provider trait, what it returns, and the guarded HTTP provider.

mod content;
mod guard;
mod http;
mod markdown;
mod ranges;
mod target;

use async_trait::async_trait;
use dsh_core::Error;
use serde::{Deserialize, Serialize};

pub use self::guard::Resolver;
pub use self::http::{HttpFetchConfig, HttpFetchPlugin};
pub use self::ranges::is_public;
pub(crate) use self::target::MAX_URL_CHARS;
use crate::Caller;

/// A way to read a URL. Give it to [`WebAccess::register_fetch`](crate::WebAccess::register_fetch).
#[async_trait]
pub trait FetchProvider: Send + Sync + 'static {
    /// Says why it cannot be used now. It is asked before every call, so it should be cheap.
    async fn check(&self, _caller: &Caller) -> Result<(), Error> {
        Ok(())
    }

    /// Reads `url`, which is as the model wrote it: checking where it leads is the provider's job.
    /// The future is dropped if the call is cancelled.
    async fn fetch(&self, caller: &Caller, url: &str) -> Result<Page, Error>;
}

/// What a URL held.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Page {
    /// Where it was found, after redirects.
    pub url: String,
    /// The HTTP status.
    pub status_code: u16,
    /// The content: Markdown for HTML, and other text as it is.
    pub text: String,
    /// Whether the end of the text was left out.
    pub truncated: bool,
}

impl Page {
    /// A page that is whole.
    pub fn new(url: impl Into<String>, status_code: u16, text: impl Into<String>) -> Self {
        Self { url: url.into(), status_code, text: text.into(), truncated: false }
    }
}
