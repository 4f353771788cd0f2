//! What a parent asks of a child.

use dsh_llm::Message;
use dsh_tools::Restriction;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::OutputSchema;

/// A task for a child, with its options. One that the provider cannot honour is refused.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use]
pub struct Delegation {
    /// The provider's name, such as `spawn` or `fork`.
    pub provider: String,
    /// The child's first message.
    pub prompt: Message,
    /// The child's id.
    pub id: String,
    /// A few words for people.
    pub label: Option<String>,
    /// The greatest depth that the child may have, in place of the service's.
    pub max_depth: Option<u32>,
    /// Who the child is, in place of its parent's persona.
    pub persona: Option<String>,
    /// Hides some of the parent's tools.
    pub tool_filter: Option<Restriction>,
    /// Where its model differs from the parent's.
    pub agent_options: AgentOptions,
    /// The shape of a one-shot child's answer.
    pub schema: Option<OutputSchema>,
    /// Stops a one-shot child.
    pub cancel: CancellationToken,
    pub(crate) setup: Option<NamedSetup>,
}

impl Delegation {
    /// This prompt, for a child of this provider with a new id.
    pub fn new(provider: impl Into<String>, prompt: impl Into<Message>) -> Self {
        Self {
            provider: provider.into(),
            prompt: prompt.into(),
            id: uuid::Uuid::now_v7().to_string(),
            label: None,
            max_depth: None,
            persona: None,
            tool_filter: None,
            agent_options: AgentOptions::default(),
            schema: None,
            cancel: CancellationToken::new(),
            setup: None,
        }
    }

    /// Sets the child's id, which no session may have yet.
    pub fn id(self, id: impl Into<String>) -> Self {
        Self { id: id.into(), ..self }
    }

    /// Sets the label.
    pub fn label(self, label: impl Into<String>) -> Self {
        Self { label: Some(label.into()), ..self }
    }

    /// Sets the greatest depth. A root's children have depth 1.
    pub fn max_depth(self, depth: u32) -> Self {
        Self { max_depth: Some(depth), ..self }
    }

    /// Sets the persona.
    pub fn persona(self, persona: impl Into<String>) -> Self {
        Self { persona: Some(persona.into()), ..self }
    }

    /// Sets the tool filter.
    pub fn tool_filter(self, filter: Restriction) -> Self {
        Self { tool_filter: Some(filter), ..self }
    }

    /// Sets the model's provider, such as `deepseek-official`.
    pub fn model_provider(mut self, provider: impl Into<String>) -> Self {
        self.agent_options.provider = Some(provider.into());
        self
    }

    /// Sets the model's id, without its provider.
    pub fn model(mut self, model: impl Into<String>) -> Self {
        self.agent_options.model = Some(model.into());
        self
    }

    /// Sets the shape of the answer.
    pub fn schema(self, schema: OutputSchema) -> Self {
        Self { schema: Some(schema), ..self }
    }

    /// Sets the cancel signal.
    pub fn cancel(self, cancel: CancellationToken) -> Self {
        Self { cancel, ..self }
    }

    /// Applies a [registered setup](crate::Subagents::register_setup) whenever the child is loaded.
    /// The name and `data` are logged.
    pub fn setup(self, name: impl Into<String>, data: Value) -> Self {
        Self { setup: Some(NamedSetup { name: name.into(), data }), ..self }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NamedSetup {
    pub(crate) name: String,
    pub(crate) data: Value,
}

/// Where a child's model differs from its parent's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct AgentOptions {
    /// The model's provider.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// The model's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The most tokens in one reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u64>,
}
