//! Where a server departs from its protocol.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! quirks {
    ($($(#[$doc:meta])* $name:ident: $kind:ty,)*) => {
        /// Where a server departs from its protocol.
        #[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(default, rename_all = "camelCase")]
        pub(crate) struct Quirks {$(
            $(#[$doc])*
            #[serde(skip_serializing_if = "Option::is_none")]
            pub(crate) $name: Option<$kind>,
        )*}

        impl Quirks {
            pub(super) fn or(self, base: Self) -> Self {
                Self { $($name: self.$name.or(base.$name),)* }
            }
        }
    };
}

quirks! {
    /// Chat completions: the field of the output limit. If unset, `max_tokens`.
    max_tokens_field: String,
    /// Chat completions: the field in which earlier reasoning goes back. If unset, it does not.
    reasoning_field: ReasoningField,
    /// Chat completions: what that field holds for a reply without reasoning, when thinking with
    /// tools. If unset, the field is left out.
    reasoning_filler: String,
    /// Chat completions: whether a user's message may not follow a tool's.
    assistant_after_tools: bool,
    /// The form that call ids must have. If unset, the server's own go back as they came.
    call_ids: IdForm,
    /// When the server takes a tool choice that forces a call.
    forced_tool_choice: Forcing,
    /// The keywords that it refuses in a tool's schema.
    dropped_keywords: Vec<String>,
    /// Messages: whether to mark the prefix for caching. If unset, it is marked.
    cache_control: bool,
    /// Messages and Responses: whether earlier thinking goes back even without a signature.
    unsigned_thinking: bool,
    /// Messages: whether results need a message of their own, with their files in the next.
    separate_results: bool,
    /// The body field that gets the session's id, by which the server finds its cache.
    cache_key_field: String,
    /// The header that gets the session's id.
    session_header: String,
    /// The header that marks a request for a summary.
    compaction_header: String,
}

impl Quirks {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ReasoningField {
    None,
    ReasoningContent,
    Reasoning,
    /// The server's own list of signed or encrypted items.
    ReasoningDetails,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Forcing {
    #[default]
    Always,
    WithoutThinking,
    Never,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum IdForm {
    /// Up to 40 letters, digits, `_` and `-`.
    Plain,
    /// Nine letters and digits.
    Short,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Thinking {
    Enabled,
    Disabled,
}
