//! The settings that both plugins take.

use std::fmt;

use dsh_core::code::INVALID_CONFIG;
use dsh_core::{Environment, Error};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::address::Address;

const MAX_SCHEMA_BYTES: usize = 63;
const MAX_POOL_SIZE: usize = 1000;
const MIN_MS: u64 = 100;
const MAX_MS: u64 = 86_400_000;

/// Where the database is, and how it is used.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PostgresConfig {
    /// The variable that holds the URL. The default is `DSH_POSTGRES_URL`.
    pub url_env: String,
    /// The URL itself, which outranks the variable. A plugin refuses one that has a password,
    /// because a config dump would show it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The schema that holds the tables. The default is `dsh`.
    pub schema: String,
    /// The most connections for statements. The default is 10.
    pub pool_size: usize,
    /// How long the sessions of a process that has stopped stay its own. The default is 10,000.
    pub lease_ms: u64,
    /// How long a statement may take, with its retries. The default is 30,000.
    pub timeout_ms: u64,
    /// How often a reply is stored while it streams, and so how late other processes see it. The
    /// default is 200.
    pub flush_ms: u64,
}

impl PostgresConfig {
    /// Uses the database at this URL.
    pub fn at(url: impl Into<String>) -> Self {
        Self { url: Some(url.into()), ..Self::default() }
    }

    /// Keeps the tables in this schema.
    #[must_use]
    pub fn with_schema(self, schema: impl Into<String>) -> Self {
        Self { schema: schema.into(), ..self }
    }

    /// Checks every setting, and reads the URL.
    pub(crate) fn address(&self, environment: &Environment) -> Result<Address, Error> {
        self.check().map_err(|problem| Error::new(INVALID_CONFIG, problem))?;
        if let Some(url) = &self.url {
            return Address::parse(url, environment).map_err(|error| error.context("`url`"));
        }
        // A project's `.env` may be a stranger's, and must not choose where sessions are sent.
        let url = environment.without_project().var(&self.url_env).ok_or_else(|| {
            let message = format!("set {} to a URL such as postgres://user@host/db", self.url_env);
            Error::new(INVALID_CONFIG, message)
        })?;
        Address::parse(url.trim(), environment).map_err(|error| error.context(&self.url_env))
    }

    fn check(&self) -> Result<(), &'static str> {
        if !is_name(&self.url_env) {
            Err("`urlEnv` must be the name of a variable, not its value")
        } else if !is_name(&self.schema)
            || self.schema.len() > MAX_SCHEMA_BYTES
            || self.schema.contains(char::is_uppercase)
        {
            Err("`schema` must have 1 to 63 lower-case letters, digits and underscores")
        } else if !(1..=MAX_POOL_SIZE).contains(&self.pool_size) {
            Err("`poolSize` must be from 1 to 1000")
        } else if [self.lease_ms, self.timeout_ms, self.flush_ms]
            .iter()
            .any(|ms| !(MIN_MS..=MAX_MS).contains(ms))
        {
            Err("`leaseMs`, `timeoutMs` and `flushMs` must be from 100 to 86400000")
        } else {
            Ok(())
        }
    }
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

impl Default for PostgresConfig {
    fn default() -> Self {
        Self {
            url_env: "DSH_POSTGRES_URL".into(),
            url: None,
            schema: "dsh".into(),
            pool_size: 10,
            lease_ms: 10_000,
            timeout_ms: 30_000,
            flush_ms: 200,
        }
    }
}

// The URL may hold a password.
impl fmt::Debug for PostgresConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresConfig")
            .field("schema", &self.schema)
            .field("pool_size", &self.pool_size)
            .field("lease_ms", &self.lease_ms)
            .field("timeout_ms", &self.timeout_ms)
            .field("flush_ms", &self.flush_ms)
            .finish_non_exhaustive()
    }
}
