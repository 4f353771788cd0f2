//! What is known of a route's models.

use std::collections::{BTreeMap, HashSet};

use dsh_core::Error;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::quirks::Thinking;
use super::{Forcing, Provider, invalid};
use crate::{Extra, Modality, ModelInfo, StructuredOutput};

/// The effort that means no thinking.
pub(crate) const OFF: &str = "off";

/// The fields without which no conversation can be held, and which config may not replace.
const RESERVED: [&str; 8] = [
    "contents",
    "input",
    "instructions",
    "messages",
    "stream",
    "system",
    "systemInstruction",
    "tools",
];

pub(super) type Efforts = BTreeMap<String, Extra>;

/// A model that a route lists.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Model {
    /// The vendor's id of the model. With a final `*`, it stands for all ids that start so.
    id: String,
    /// A label for people who read the config.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    /// The most tokens of a request and its reply together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    context_window: Option<u64>,
    /// The output limit when the caller sets none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u64>,
    /// The kinds of input that it takes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    input_modalities: Option<Vec<Modality>>,
    /// When the server can hold its reply to a JSON Schema.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    structured_output: Option<StructuredOutput>,
    /// When it takes a tool choice that forces a call, if not as the route's quirk says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    forced_tool_choice: Option<Forcing>,
    /// The effort when the caller sets none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<String>,
    /// The efforts that it takes, each with the body fields that it sends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    efforts: Option<Efforts>,
    /// Fields that are merged into each request's body. `null` removes one.
    #[serde(default, skip_serializing_if = "Extra::is_empty")]
    body: Extra,
}

impl Model {
    fn matches(&self, id: &str) -> bool {
        let fits =
            |id: &str| self.id.strip_suffix('*').map_or(self.id == id, |it| id.starts_with(it));
        // Google names each model in both ways.
        fits(id) || id.strip_prefix("models/").is_some_and(fits)
    }

    fn check(&self, window_key: &str) -> Result<(), Error> {
        let numbers = [(window_key, self.context_window), ("maxTokens", self.max_tokens)];
        if let Some((key, _)) = numbers.iter().find(|(_, value)| *value == Some(0)) {
            return Err(invalid(format!("`{key}` must be at least 1")));
        }
        let mut bodies = self.efforts.iter().flat_map(Efforts::values).chain([&self.body]);
        match bodies.find_map(|body| RESERVED.into_iter().find(|key| body.contains_key(*key))) {
            Some(key) => Err(invalid(format!("`body` and `efforts` may not set `{key}`"))),
            None => Ok(()),
        }
    }
}

/// What one source says: its entries, and then what holds for any model.
struct Layer {
    entries: Vec<Model>,
    any: Model,
}

impl From<&Provider> for Layer {
    fn from(provider: &Provider) -> Self {
        let any = Model {
            context_window: provider.default_context_window,
            max_tokens: provider.max_tokens,
            input_modalities: provider.input_modalities.clone(),
            structured_output: provider.structured_output,
            forced_tool_choice: provider.quirks.forced_tool_choice,
            reasoning_effort: provider.reasoning_effort.clone(),
            efforts: provider.efforts.clone(),
            body: provider.body.clone(),
            ..Model::default()
        };
        Self { entries: provider.models.clone(), any }
    }
}

/// The user's word on the models, and behind it the preset's.
pub(crate) struct Catalog {
    layers: [Layer; 2],
    may_think: bool,
}

impl Catalog {
    pub(super) fn new(own: &Provider, preset: &Provider) -> Result<Self, Error> {
        let may_think = own.thinking != Some(Thinking::Disabled);
        let catalog = Self { layers: [own.into(), preset.into()], may_think };
        let ([Layer { entries, any }, _], mut ids) = (&catalog.layers, HashSet::new());
        any.check("defaultContextWindow")?;
        if entries.is_empty() {
            catalog.check_effort(any)?;
        }
        for entry in entries {
            let unique = match entry.id.trim().is_empty() || !ids.insert(&entry.id) {
                true => Err(invalid("it needs an id of its own")),
                false => entry.check("contextWindow").and_then(|()| catalog.check_effort(entry)),
            };
            unique.map_err(|error| error.context(format_args!("`models`: `{}`", entry.id)))?;
        }
        Ok(catalog)
    }

    /// The user's list, or else the preset's.
    pub(crate) fn ids(&self) -> Vec<String> {
        let listed = self.layers.iter().map(|layer| {
            let ids = layer.entries.iter().map(|entry| entry.id.clone());
            ids.filter(|id| !id.ends_with('*')).collect::<Vec<_>>()
        });
        { listed }.find(|ids| !ids.is_empty()).unwrap_or_default()
    }

    pub(crate) fn facts(&self, id: &str) -> Facts<'_> {
        let [own, preset] = self
            .layers
            .each_ref()
            .map(|layer| [layer.entries.iter().find(|entry| entry.matches(id)), Some(&layer.any)]);
        Facts { sources: [own[0], own[1], preset[0], preset[1]], may_think: self.may_think }
    }

    fn check_effort(&self, model: &Model) -> Result<(), Error> {
        let [Layer { any, .. }, _] = &self.layers;
        let stated = model.reasoning_effort.as_ref().or(any.reasoning_effort.as_ref());
        match (stated, self.facts(&model.id).info().reasoning_efforts) {
            (Some(effort), Some(known)) if !known.contains(effort) => {
                Err(invalid(format!("`reasoningEffort` takes: {}", known.join(", "))))
            }
            _ => Ok(()),
        }
    }
}

/// What is known of one model.
#[derive(Clone, Copy)]
pub(crate) struct Facts<'a> {
    /// The first that states a fact wins.
    sources: [Option<&'a Model>; 4],
    may_think: bool,
}

impl<'a> Facts<'a> {
    pub(crate) fn info(self) -> ModelInfo {
        let (reasoning_efforts, default_reasoning_effort) = match self.may_think {
            true => (
                self.efforts().map(|efforts| efforts.keys().cloned().collect()),
                self.first(|model| model.reasoning_effort.clone()),
            ),
            false => (Some(vec![OFF.into()]), Some(OFF.into())),
        };
        let modalities = self.first(|model| model.input_modalities.clone());
        ModelInfo {
            context_window: self.first(|model| model.context_window),
            default_max_tokens: self.first(|model| model.max_tokens),
            reasoning_efforts,
            default_reasoning_effort,
            input_modalities: modalities.or_else(|| Some(vec![Modality::Text])),
            structured_output: self.first(|model| model.structured_output).unwrap_or_default(),
        }
    }

    pub(crate) fn takes(self, kind: Modality) -> bool {
        self.first(|model| model.input_modalities.as_ref()).is_some_and(|all| all.contains(&kind))
    }

    pub(crate) fn forcing(self) -> Forcing {
        self.first(|model| model.forced_tool_choice).unwrap_or_default()
    }

    /// `None` if any name passes.
    pub(crate) fn efforts(self) -> Option<&'a Efforts> {
        self.first(|model| model.efforts.as_ref())
    }

    /// In the order in which they are merged.
    pub(crate) fn bodies(self) -> impl Iterator<Item = &'a Extra> {
        self.sources.into_iter().rev().flatten().map(|model| &model.body)
    }

    fn first<T>(self, fact: impl Fn(&'a Model) -> Option<T>) -> Option<T> {
        self.sources.into_iter().flatten().find_map(fact)
    }
}
