//! Search through Perplexity's Search API.

use std::sync::Arc;

use async_trait::async_trait;
use dsh_core::{Context, Error, Plugin};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::api::{Api, Vendor};
use crate::{Caller, Query, SearchProvider, SearchResult, Source, WebAccess};

const PERPLEXITY: Vendor =
    Vendor { name: "Perplexity", route: "search", key_header: "authorization", headers: &[] };

/// The most that the API accepts.
const MAX_RESULTS: usize = 20;

/// About as much as a snippet keeps.
const TOKENS_PER_PAGE: usize = 256;

/// The plugin `web-search-perplexity`: the search provider `perplexity`.
#[derive(Clone, Copy, Debug, Default)]
pub struct PerplexitySearchPlugin;

/// The config of [`PerplexitySearchPlugin`].
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PerplexitySearchConfig {
    /// The URL in front of `/search`.
    #[serde(rename = "baseURL")]
    pub base_url: String,
    /// The name of the key.
    pub api_key_env: String,
}

impl Default for PerplexitySearchConfig {
    fn default() -> Self {
        Self {
            base_url: "https://api.perplexity.ai".into(),
            api_key_env: "PERPLEXITY_API_KEY".into(),
        }
    }
}

impl Plugin for PerplexitySearchPlugin {
    const NAME: &'static str = "web-search-perplexity";
    type Config = PerplexitySearchConfig;
    type Inject = Arc<WebAccess>;

    async fn apply(
        &self,
        cx: &Context,
        config: Self::Config,
        web: Arc<WebAccess>,
    ) -> Result<(), Error> {
        let api = Api::new(&PERPLEXITY, &config.base_url, &config.api_key_env)?;
        web.register_search(cx, "perplexity", Perplexity { api }).map(drop)
    }

    fn check(&self, config: &Self::Config) -> Result<(), Error> {
        Api::new(&PERPLEXITY, &config.base_url, &config.api_key_env).map(drop)
    }
}

struct Perplexity {
    api: Api,
}

#[async_trait]
impl SearchProvider for Perplexity {
    async fn check(&self, caller: &Caller) -> Result<(), Error> {
        self.api.key(caller).await.map(drop)
    }

    async fn search(&self, caller: &Caller, query: &Query) -> Result<SearchResult, Error> {
        let body = json!({
            "query": query.text,
            "max_results": query.max_sources.clamp(1, MAX_RESULTS),
            "max_tokens_per_page": TOKENS_PER_PAGE,
        });
        let Reply { results } = self.api.post(&self.api.key(caller).await?, &body).await?;
        let source =
            |Hit { url, title, snippet, date }| Source { url, title, snippet, published_at: date };
        Ok(results.into_iter().map(source).collect())
    }
}

#[derive(Deserialize)]
struct Reply {
    results: Vec<Hit>,
}

#[derive(Deserialize)]
struct Hit {
    url: String,
    title: Option<String>,
    snippet: Option<String>,
    date: Option<String>,
}
