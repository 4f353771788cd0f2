//! The service `web` as tools.

mod fetch;
mod search;

use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use dsh_core::{Context, Error, Plugin};
use dsh_tools::Tools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::fetch::WebFetch;
use self::search::WebSearch;
use crate::WebAccess;

/// The plugin `tool-web`: the tools `web_search` and `web_fetch`.
///
/// They are listed whether or not a provider is usable, so the model's prompt stays the same.
#[derive(Clone, Copy, Debug, Default)]
pub struct WebToolsPlugin;

/// The config of [`WebToolsPlugin`].
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct WebToolsConfig {
    /// Whether to offer `web_search`.
    pub search: bool,
    /// Whether to offer `web_fetch`.
    pub fetch: bool,
    /// The deadline of a search, for all of its queries.
    pub search_timeout_ms: NonZeroU64,
    /// The deadline of a fetch, with its redirects.
    pub fetch_timeout_ms: NonZeroU64,
}

impl Default for WebToolsConfig {
    fn default() -> Self {
        let timeout = const { NonZeroU64::new(30_000).unwrap() };
        Self { search: true, fetch: true, search_timeout_ms: timeout, fetch_timeout_ms: timeout }
    }
}

impl Plugin for WebToolsPlugin {
    const NAME: &'static str = "tool-web";
    type Config = WebToolsConfig;
    type Inject = (Arc<Tools>, Arc<WebAccess>);

    async fn apply(
        &self,
        cx: &Context,
        config: WebToolsConfig,
        (tools, web): Self::Inject,
    ) -> Result<(), Error> {
        if config.search {
            let timeout = Duration::from_millis(config.search_timeout_ms.get());
            tools.register(cx, WebSearch { web: web.clone(), timeout })?;
        }
        if config.fetch {
            let timeout = Duration::from_millis(config.fetch_timeout_ms.get());
            tools.register(cx, WebFetch { web, timeout })?;
        }
        Ok(())
    }
}
