//! Search through Exa's `/search`.

use std::sync::Arc;

use async_trait::async_trait;
use dsh_core::{Context, Error, Plugin};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::api::{Api, Vendor};
use super::merge::MAX_SNIPPET_CHARS;
use crate::{Caller, Query, SearchProvider, SearchResult, Source, WebAccess};

const EXA: Vendor = Vendor { name: "Exa", route: "search", key_header: "x-api-key", headers: &[] };

/// The most that the API accepts.
const MAX_RESULTS: usize = 100;

/// The plugin `web-search-exa`: the search provider `exa`.
#[derive(Clone, Copy, Debug, Default)]
pub struct ExaSearchPlugin;

/// The config of [`ExaSearchPlugin`].
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ExaSearchConfig {
    /// The URL in front of `/search`.
    #[serde(rename = "baseURL")]
    pub base_url: String,
    /// The name of the key.
    pub api_key_env: String,
    /// Exa's `type`, such as `auto` or `fast`.
    pub search_type: String,
}

impl Default for ExaSearchConfig {
    fn default() -> Self {
        Self {
            base_url: "https://api.exa.ai".into(),
            api_key_env: "EXA_API_KEY".into(),
            search_type: "auto".into(),
        }
    }
}

impl Plugin for ExaSearchPlugin {
    const NAME: &'static str = "web-search-exa";
    type Config = ExaSearchConfig;
    type Inject = Arc<WebAccess>;

    async fn apply(
        &self,
        cx: &Context,
        config: Self::Config,
        web: Arc<WebAccess>,
    ) -> Result<(), Error> {
        let api = Api::new(&EXA, &config.base_url, &config.api_key_env)?;
        web.register_search(cx, "exa", Exa { api, search_type: config.search_type }).map(drop)
    }

    fn check(&self, config: &Self::Config) -> Result<(), Error> {
        Api::new(&EXA, &config.base_url, &config.api_key_env).map(drop)
    }
}

struct Exa {
    api: Api,
    search_type: String,
}

#[async_trait]
impl SearchProvider for Exa {
    async fn check(&self, caller: &Caller) -> Result<(), Error> {
        self.api.key(caller).await.map(drop)
    }

    async fn search(&self, caller: &Caller, query: &Query) -> Result<SearchResult, Error> {
        let body = json!({
            "query": query.text,
            "type": self.search_type,
            "numResults": query.max_sources.clamp(1, MAX_RESULTS),
            "contents": { "highlights": { "maxCharacters": MAX_SNIPPET_CHARS } },
        });
        let Reply { results } = self.api.post(&self.api.key(caller).await?, &body).await?;
        let sources = results.into_iter().map(|hit| Source {
            url: hit.url,
            title: hit.title,
            snippet: hit.highlights.map(|passages| passages.join(" … ")),
            published_at: hit.published_date,
        });
        Ok(sources.collect())
    }
}

#[derive(Deserialize)]
struct Reply {
    results: Vec<Hit>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Hit {
    url: String,
    title: Option<String>,
    highlights: Option<Vec<String>>,
    published_date: Option<String>,
}
