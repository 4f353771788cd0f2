//! The fetch provider that makes the request itself.

use std::num::NonZeroUsize;
use std::sync::Arc;

use async_trait::async_trait;
use dsh_core::{Context, Error, Plugin};
use dsh_llm::http::Clients;
use reqwest::Response;
use reqwest::header::{ACCEPT, ACCEPT_ENCODING};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::content::Format;
use super::guard::Guard;
use super::target;
use crate::code::{WEB_FETCH_TOO_LARGE, WEB_REDIRECT_BLOCKED, WEB_UNSUPPORTED_CONTENT_TYPE};
use crate::transport::{builder_for, failure, read_body};
use crate::{Caller, FetchProvider, Page, WebAccess};

const ACCEPTED: &str = "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5";

/// The plugin `web-fetch-http`: the fetch provider `http`.
///
/// It connects only to addresses that are [public](crate::is_public) or
/// [allowed](HttpFetchConfig::allow), through no proxy, and sends no cookies or credentials.
#[derive(Clone, Copy, Debug, Default)]
pub struct HttpFetchPlugin;

/// The config of [`HttpFetchPlugin`].
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct HttpFetchConfig {
    /// Exact host names, addresses and CIDR ranges that may be fetched without being public.
    pub allow: Vec<String>,
    /// A longer body is refused.
    pub max_response_bytes: NonZeroUsize,
    /// Longer text is cut. For HTML, the Markdown counts.
    pub max_body_chars: NonZeroUsize,
    /// How many redirects within the origin are followed.
    pub max_redirects: u8,
}

impl Default for HttpFetchConfig {
    fn default() -> Self {
        Self {
            allow: Vec::new(),
            max_response_bytes: const { NonZeroUsize::new(5_000_000).unwrap() },
            max_body_chars: const { NonZeroUsize::new(100_000).unwrap() },
            max_redirects: 5,
        }
    }
}

impl Plugin for HttpFetchPlugin {
    const NAME: &'static str = "web-fetch-http";
    type Config = HttpFetchConfig;
    type Inject = Arc<WebAccess>;

    async fn apply(
        &self,
        cx: &Context,
        config: Self::Config,
        web: Arc<WebAccess>,
    ) -> Result<(), Error> {
        let guard = Guard::allowing(&config.allow)?;
        let provider = HttpFetch { guard, config, clients: Clients::default() };
        web.register_fetch(cx, "http", provider).map(drop)
    }

    fn check(&self, config: &Self::Config) -> Result<(), Error> {
        Guard::allowing(&config.allow).map(drop)
    }
}

struct HttpFetch {
    guard: Guard,
    config: HttpFetchConfig,
    clients: Clients,
}

#[async_trait]
impl FetchProvider for HttpFetch {
    async fn fetch(&self, caller: &Caller, url: &str) -> Result<Page, Error> {
        let (mut url, max_redirects) = (target::parse(url)?, self.config.max_redirects);
        for _ in 0..=max_redirects {
            let response = self.get(&caller.context, &url).await?;
            match target::redirect(&url, &response)? {
                Some(next) => url = next,
                None => return self.read(url, response).await,
            }
        }
        Err(Error::new(WEB_REDIRECT_BLOCKED, format!("more than {max_redirects} redirects")))
    }
}

impl HttpFetch {
    /// Each request has a client of its own, so no pooled connection outlives its check.
    async fn get(&self, cx: &Context, url: &Url) -> Result<Response, Error> {
        let admitted = self.guard.admit(cx, url).await?;
        // A proxy would look the name up again.
        let client = builder_for(&self.clients, url).await?.no_proxy().dns_resolver(admitted);
        let request = client.build().map_err(failure)?.get(url.clone());
        let request = request.header(ACCEPT, ACCEPTED).header(ACCEPT_ENCODING, "identity");
        request.send().await.map_err(failure)
    }

    async fn read(&self, url: Url, response: Response) -> Result<Page, Error> {
        let status = response.status();
        let is_status_enough = !status.is_success() || response.content_length() == Some(0);
        let mut page = Page::new(url.as_str(), status.as_u16(), "");
        match self.text(url, response).await {
            Ok(text) => (page.text, page.truncated) = text,
            Err(error) if is_status_enough && error.code() == WEB_UNSUPPORTED_CONTENT_TYPE => {}
            Err(error) => return Err(error),
        }
        Ok(page)
    }

    async fn text(&self, url: Url, response: Response) -> Result<(String, bool), Error> {
        let format = Format::of(response.headers())?;
        let max_bytes = self.config.max_response_bytes.get();
        let body = read_body(response, max_bytes).await?.ok_or_else(|| {
            Error::new(WEB_FETCH_TOO_LARGE, format!("the body is over {max_bytes} bytes"))
        })?;
        let max_chars = self.config.max_body_chars.get();
        let convert = move || format.text(&body, url, max_chars);
        tokio::task::spawn_blocking(convert).await.map_err(failure)?
    }
}
