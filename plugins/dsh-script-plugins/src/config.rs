//! The limits that all scripts share.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The config of [`ScriptPluginsPlugin`](crate::ScriptPluginsPlugin).
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ScriptPluginsConfig {
    /// Milliseconds between two looks at each file. With 0, only the host reloads them.
    pub interval_ms: u64,
    /// For how many milliseconds a script may compute while it loads or answers.
    pub compute_ms: NonZeroU64,
    /// How many bytes each script may allocate.
    pub max_memory_bytes: usize,
}

impl Default for ScriptPluginsConfig {
    fn default() -> Self {
        let compute_ms = NonZeroU64::new(5000).unwrap_or(NonZeroU64::MIN);
        Self { interval_ms: 500, compute_ms, max_memory_bytes: 64 << 20 }
    }
}
