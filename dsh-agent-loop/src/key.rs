//! An agent's own key, and the one provider that may be sent it.

use dsh_core::Error;
use dsh_llm::ApiKey;
use dsh_session::{Cache, LogEvent, Projection, Session, SessionEvent};
use serde::{Deserialize, Serialize};

use crate::code;

pub(crate) struct OwnKey {
    pub(crate) provider: String,
    pub(crate) key: ApiKey,
}

impl OwnKey {
    /// Ties `key` to the provider that the agent starts with, which the host may have `named`.
    ///
    /// A resumed agent starts with its last model. That may be a fallback at another provider, so
    /// the log remembers whose key the agent had.
    pub(crate) async fn bind(
        session: &Session,
        key: ApiKey,
        provider: &str,
        named: bool,
    ) -> Result<Self, Error> {
        match session.project::<KeyRoute>().await?.provider {
            Some(earlier) if earlier == provider => {}
            Some(earlier) if !named => {
                let message = format!(
                    "this agent's key was for `{earlier}`, but it would resume with `{provider}`; \
                     name a model of the provider that the key is for"
                );
                return Err(Error::new(code::INVALID_AGENT, message));
            }
            _ => drop(session.append(&KeyRoute { provider: Some(provider.into()) })?),
        }
        Ok(Self { provider: provider.into(), key })
    }

    /// Refuses to put a tenant's work on the harness's key unless the host has `allowed` that.
    pub(crate) async fn check_absent(session: &Session, allowed: bool) -> Result<(), Error> {
        if allowed || session.project::<KeyRoute>().await?.provider.is_none() {
            return Ok(());
        }
        let message =
            "this session had a key of its own; give `api_key` again, or choose `harness_key`";
        Err(Error::new(code::INVALID_AGENT, message))
    }

    pub(crate) fn for_provider(&self, provider: &str) -> Option<ApiKey> {
        (self.provider == provider).then(|| self.key.clone())
    }
}

/// The provider that the agent's own key is for, if it has one. The key is never logged.
#[derive(Clone, Default, Serialize, Deserialize)]
struct KeyRoute {
    provider: Option<String>,
}

impl LogEvent for KeyRoute {
    const TYPE: &'static str = "agent/key-route";
}

impl Projection for KeyRoute {
    const CACHE: Option<Cache<Self>> = Some(Cache::new("keyRoute", 1));

    fn apply(&mut self, event: &SessionEvent) {
        if let Some(newer) = event.get() {
            *self = newer;
        }
    }
}
