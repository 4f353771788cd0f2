//! A provider, as a patch or a program states it.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use dsh_core::{Environment, Error};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::models::{Efforts, Model};
use super::quirks::Thinking;
use super::{Quirks, Settings};
use crate::http::Protocol;
use crate::http::adapter::HttpAdapter;
use crate::http::transport::Endpoint;
use crate::{Extra, LlmAdapter, Modality, RetryPolicy, StructuredOutput};

/// A route to a model server: the config of [`ProviderPlugin`](crate::http::ProviderPlugin).
///
/// What it states is laid over the preset of the same name, if there is one. The methods cover the
/// common keys; for the others, deserialise it.
///
/// ```
/// use dsh_llm::http::{Protocol, Provider};
///
/// let local = Provider::new("local").base_url("http://127.0.0.1:8080/v1");
/// let gateway = Provider::new("gateway")
///     .protocol(Protocol::Messages)
///     .base_url("https://llm.example.com/v1")
///     .api_key_env("GATEWAY_KEY")
///     .header("x-team", "search");
/// let tuned = Provider::new("openai").body_field("service_tier", "flex");
/// ```
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[must_use]
pub struct Provider {
    /// The route: the `provider` of `provider/model`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) provider: Option<String>,
    /// The preset to start from. If unset, the one named like the route.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) preset: Option<String>,
    /// The API that the server speaks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) protocol: Option<Protocol>,
    /// The URL in front of the protocol's own path. It usually ends in `/v1`.
    #[serde(rename = "baseURL", alias = "baseUrl", skip_serializing_if = "Option::is_none")]
    pub(super) base_url: Option<String>,
    /// A variable that, if set, replaces `baseURL`.
    #[serde(rename = "baseURLEnv", alias = "baseUrlEnv", skip_serializing_if = "Option::is_none")]
    pub(super) base_url_env: Option<String>,
    /// The name under which the key is stored. If unset, only an agent's own key is sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) api_key_env: Option<String>,
    /// Whether a request goes out without that key if it is not set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) api_key_optional: Option<bool>,
    /// The header that carries the key, if it is not the protocol's usual one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) api_key_header: Option<String>,
    /// Further headers.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) headers: BTreeMap<String, String>,
    /// Fields that are merged into each request's body. `null` removes one.
    #[serde(skip_serializing_if = "Extra::is_empty")]
    pub(super) body: Extra,
    /// The context window of a model whose entry gives none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) default_context_window: Option<u64>,
    /// The output limit when neither the caller nor the model's entry sets one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) max_tokens: Option<u64>,
    /// The kinds of input that its models take. If unset, text alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) input_modalities: Option<Vec<Modality>>,
    /// When the server can hold a reply to a JSON Schema.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) structured_output: Option<StructuredOutput>,
    /// `disabled` permits only the effort `off`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) thinking: Option<Thinking>,
    /// The effort when the caller sets none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) reasoning_effort: Option<String>,
    /// The efforts that its models take, each with the body fields that it sends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) efforts: Option<Efforts>,
    /// The models that the route lists, with their own facts. Others are sent too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) models: Vec<Model>,
    /// Where the server departs from its protocol.
    #[serde(skip_serializing_if = "Quirks::is_empty")]
    pub(super) quirks: Quirks,
    /// The limit of each wait for the server. If unset, five minutes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) stream_idle_timeout_ms: Option<u64>,
    /// The limit of time with keep-alives and no output. If unset, three times the idle timeout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) stream_output_timeout_ms: Option<u64>,
    /// Which failures are retried, and when.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) retry_policy: Option<RetryPolicy>,
}

impl Provider {
    /// The route of this name. Unless that is a preset's, it needs a [base URL](Self::base_url).
    pub fn new(name: impl Into<String>) -> Self {
        Self { provider: Some(name.into()), ..Self::default() }
    }

    /// The names of the presets.
    pub fn presets() -> impl Iterator<Item = &'static str> {
        super::PRESETS.iter().map(|(name, _)| *name)
    }

    /// The route's name, or else its preset's.
    pub fn name(&self) -> &str {
        self.provider.as_deref().or(self.preset.as_deref()).unwrap_or_default()
    }

    /// Starts from this preset.
    pub fn preset(self, name: impl Into<String>) -> Self {
        Self { preset: Some(name.into()), ..self }
    }

    /// Speaks this API.
    pub fn protocol(self, protocol: Protocol) -> Self {
        Self { protocol: Some(protocol), ..self }
    }

    /// The URL in front of the protocol's own path. It usually ends in `/v1`.
    pub fn base_url(self, url: impl Into<String>) -> Self {
        Self { base_url: Some(url.into()), ..self }
    }

    /// Sends the key stored under this name, unless a request has its own. It is looked up for each
    /// request: see [`Request::key`](crate::Request::key).
    pub fn api_key_env(self, name: impl Into<String>) -> Self {
        Self { api_key_env: Some(name.into()), ..self }
    }

    /// Adds a header. It is config, which a dump shows, so it is no place for a key.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    /// Merges a field into each request's body. `null` removes one.
    pub fn body_field(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.body.insert(name.into(), value.into());
        self
    }

    /// The context window of its models.
    pub fn context_window(self, tokens: u64) -> Self {
        Self { default_context_window: Some(tokens), ..self }
    }

    /// The output limit when the caller sets none.
    pub fn max_tokens(self, tokens: u64) -> Self {
        Self { max_tokens: Some(tokens), ..self }
    }

    /// The kinds of input that its models take.
    pub fn input_modalities(self, kinds: impl IntoIterator<Item = Modality>) -> Self {
        Self { input_modalities: Some(kinds.into_iter().collect()), ..self }
    }

    /// When the server can hold a reply to a JSON Schema.
    pub fn structured_output(self, when: StructuredOutput) -> Self {
        Self { structured_output: Some(when), ..self }
    }

    /// Which failures are worth another attempt, and when.
    pub fn retry_policy(self, policy: RetryPolicy) -> Self {
        Self { retry_policy: Some(policy), ..self }
    }

    /// Limits each wait for the server. The default is five minutes.
    pub fn idle_timeout(self, limit: Duration) -> Self {
        Self { stream_idle_timeout_ms: Some(millis(limit)), ..self }
    }

    /// Limits the time in which the server sends keep-alives and no output. The default is three
    /// times the idle timeout.
    pub fn output_timeout(self, limit: Duration) -> Self {
        Self { stream_output_timeout_ms: Some(millis(limit)), ..self }
    }

    /// The adapter itself, to wrap or to register. It opens no connection yet.
    ///
    /// Fails with `INVALID_CONFIG`. A variable that is missing or malformed fails each request.
    pub fn adapter(&self, environment: &Environment) -> Result<impl LlmAdapter + use<>, Error> {
        Ok(HttpAdapter::new(Settings::resolve(self, environment)?))
    }

    /// Gives it this name and preset where it states none.
    pub(crate) fn defaulting_to(mut self, preset: &str) -> Self {
        self.preset.get_or_insert_with(|| preset.into());
        self
    }
}

fn millis(time: Duration) -> u64 {
    time.as_millis().try_into().unwrap_or(u64::MAX)
}

// The URL and the headers may hold secrets.
impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let endpoint = self.base_url.as_ref().and_then(|url| Endpoint::parse(url, "").ok());
        f.debug_struct("Provider")
            .field("name", &self.name())
            .field("endpoint", &endpoint.as_ref().map(Endpoint::name))
            .finish_non_exhaustive()
    }
}
