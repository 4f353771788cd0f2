//! Search as a DeepSeek model call with a tool that runs on the server.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use async_trait::async_trait;
use dsh_core::{Context, Error, Plugin};
use dsh_llm::ApiKey;
use dsh_session::LogEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::{Api, Vendor};
use crate::{Caller, Query, SearchProvider, SearchResult, Source, WebAccess};

const API_VERSION: &str = "2023-06-01";

const DEEPSEEK: Vendor = Vendor {
    name: "DeepSeek",
    route: "messages",
    key_header: "x-api-key",
    headers: &[("anthropic-version", API_VERSION)],
};

/// The plugin `web-search-deepseek`: the search provider `deepseek-official`.
///
/// Each query is a model call, logged as `web/deepseek-search-llm-request` before it is sent.
#[derive(Clone, Copy, Debug, Default)]
pub struct DeepSeekSearchPlugin;

/// The config of [`DeepSeekSearchPlugin`].
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct DeepSeekSearchConfig {
    /// The URL in front of `/messages`.
    #[serde(rename = "baseURL")]
    pub base_url: String,
    /// The name of the key.
    pub api_key_env: String,
    /// The model that searches.
    pub model: String,
    /// The most that the model may write for one query.
    pub max_tokens: NonZeroU32,
    /// How often the model may search for one query.
    pub max_uses: NonZeroU32,
}

impl Default for DeepSeekSearchConfig {
    fn default() -> Self {
        Self {
            base_url: "https://api.deepseek.com/anthropic/v1".into(),
            api_key_env: "DEEPSEEK_API_KEY".into(),
            model: "deepseek-flash".into(),
            max_tokens: const { NonZeroU32::new(4096).unwrap() },
            max_uses: const { NonZeroU32::new(5).unwrap() },
        }
    }
}

impl Plugin for DeepSeekSearchPlugin {
    const NAME: &'static str = "web-search-deepseek";
    type Config = DeepSeekSearchConfig;
    type Inject = Arc<WebAccess>;

    async fn apply(
        &self,
        cx: &Context,
        config: Self::Config,
        web: Arc<WebAccess>,
    ) -> Result<(), Error> {
        let api = Api::new(&DEEPSEEK, &config.base_url, &config.api_key_env)?;
        web.register_search(cx, "deepseek-official", DeepSeek { api, config }).map(drop)
    }

    fn check(&self, config: &Self::Config) -> Result<(), Error> {
        Api::new(&DEEPSEEK, &config.base_url, &config.api_key_env).map(drop)
    }
}

struct DeepSeek {
    api: Api,
    config: DeepSeekSearchConfig,
}

#[async_trait]
impl SearchProvider for DeepSeek {
    async fn check(&self, caller: &Caller) -> Result<(), Error> {
        self.api.key(caller).await.map(drop)
    }

    async fn search(&self, caller: &Caller, query: &Query) -> Result<SearchResult, Error> {
        let key = self.api.key(caller).await?;
        let DeepSeekSearchConfig { model, max_tokens, max_uses, .. } = &self.config;
        let prompt = format!("Use web_search to look this up: {}", query.text);
        let request = Requested {
            endpoint: self.api.endpoint().into(),
            api_version: API_VERSION.into(),
            body: json!({
                "model": model,
                "max_tokens": max_tokens,
                "messages": [{ "role": "user", "content": [{ "type": "text", "text": prompt }] }],
                "tools": [
                    { "type": "web_search_20250305", "name": "web_search", "max_uses": max_uses }
                ],
            }),
        };
        if let Some(session) = &caller.session {
            session.append(&request)?;
        }
        self.sources_in(self.api.post(&key, &request.body).await?, &key)
    }
}

impl DeepSeek {
    /// Only what the server tool returned is a source: the model's prose may invent URLs.
    fn sources_in(&self, reply: Reply, key: &ApiKey) -> Result<SearchResult, Error> {
        let (mut hits, mut refusal, mut has_searched) = (Vec::new(), None, false);
        let mut passages = HashMap::new();
        for block in reply.content {
            match block {
                Block::WebSearchToolResult { content: Outcome::Hits(found) } => {
                    has_searched = true;
                    hits.extend(found);
                }
                Block::WebSearchToolResult { content: Outcome::Failed { error_code } } => {
                    refusal = Some(error_code);
                }
                Block::Text { citations } => {
                    let cited = citations.into_iter().flatten();
                    for (url, text) in cited.filter_map(|cited| cited.url.zip(cited.cited_text)) {
                        passages.entry(url).or_insert(text);
                    }
                }
                Block::Other => {}
            }
        }
        // A search beyond `maxUses` fails too, which must not cost the sources of the others.
        let listed = || hits.iter().find_map(|hit| hit.error_code.clone());
        if let Some(code) = refusal.or_else(listed)
            && hits.iter().all(|hit| hit.url.is_none())
        {
            return Err(self.api.problem(key, "the server tool failed", &code));
        }
        if !has_searched {
            return Err(self.api.problem(key, "the model answered without searching", ""));
        }
        let sources = hits.into_iter().filter_map(|hit| {
            let url = hit.url?;
            let snippet = passages.remove(&url);
            Some(Source { url, title: hit.title, snippet, published_at: hit.page_age })
        });
        Ok(sources.collect())
    }
}

/// A web search was sent to DeepSeek's model.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Requested {
    endpoint: String,
    api_version: String,
    body: Value,
}

impl LogEvent for Requested {
    const TYPE: &'static str = "web/deepseek-search-llm-request";
}

#[derive(Deserialize)]
struct Reply {
    content: Vec<Block>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
    WebSearchToolResult {
        content: Outcome,
    },
    Text {
        citations: Option<Vec<Citation>>,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Outcome {
    Hits(Vec<Hit>),
    Failed { error_code: String },
}

/// A page, or an error in the place of one.
#[derive(Deserialize)]
struct Hit {
    url: Option<String>,
    title: Option<String>,
    page_age: Option<String>,
    error_code: Option<String>,
}

#[derive(Deserialize)]
struct Citation {
    url: Option<String>,
    cited_text: Option<String>,
}
