//! The protocols.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::outgoing::Wire;
use super::{chat, gemini, messages, responses};

/// The API that a server speaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Protocol {
    /// OpenAI's chat completions, which most servers offer.
    #[default]
    ChatCompletions,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Messages,
    /// Google's `streamGenerateContent`.
    Gemini,
}

impl Protocol {
    pub(super) fn wire(self) -> &'static dyn Wire {
        match self {
            Self::ChatCompletions => &chat::Chat,
            Self::Responses => &responses::Responses,
            Self::Messages => &messages::Messages,
            Self::Gemini => &gemini::Gemini,
        }
    }
}
