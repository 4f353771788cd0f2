//! Web search and page fetching for dsh, for hosts and as tools.
//!
//! | Plugin | Provides | Does |
//! |---|---|---|
//! | [`WebAccessPlugin`] | [`WebAccess`] | Picks a [`SearchProvider`] or a [`FetchProvider`] for each call |
//! | [`DeepSeekSearchPlugin`], [`ExaSearchPlugin`], [`PerplexitySearchPlugin`] | | Search through a vendor |
//! | [`HttpFetchPlugin`] | | Fetches [public](is_public) addresses, and turns HTML into Markdown |
//! | [`WebToolsPlugin`] | | Offers `web_search` and `web_fetch` to a model |
//!
//! Starting them does no I/O: clients and TLS roots wait for the first request.

pub mod code;

mod fetch;
mod search;
mod service;
mod text;
mod tools;
mod transport;

pub use fetch::{FetchProvider, HttpFetchConfig, HttpFetchPlugin, Page, Resolver, is_public};
pub use search::{DeepSeekSearchConfig, DeepSeekSearchPlugin, ExaSearchConfig, ExaSearchPlugin};
pub use search::{PerplexitySearchConfig, PerplexitySearchPlugin};
pub use search::{Query, SearchProvider, SearchResult, Source};
pub use service::{Caller, WebAccess, WebAccessConfig, WebAccessPlugin};
pub use tools::{WebToolsConfig, WebToolsPlugin};
