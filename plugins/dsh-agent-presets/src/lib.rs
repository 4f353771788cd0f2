//! Different sets of plugins for different agents of one harness.
//!
//! A preset is a list of entries, like those of a patch, whose tools, prompt sections and listeners
//! reach only the agents that use it.
//!
//! | Plugin | Provides | Does |
//! |---|---|---|
//! | [`AgentPresetsPlugin`] | [`AgentPresets`] | Finds presets, and mounts each once for all of its agents |
//! | [`DefaultPresetPlugin`] | | Names the preset of new agents |
//! | [`PersonaPlugin`] | | In a preset: says who the agent is |
//! | [`RestrictionPlugin`] | | In a preset: hides some of the harness's tools |
//!
//! Choose one with [`WithPreset::preset`].

pub mod code;

mod choice;
mod library;
mod mount;
mod rows;
mod service;

pub use choice::{DefaultPresetPlugin, SelectedPreset, WithPreset};
pub use library::Preset;
pub use rows::{PersonaConfig, PersonaPlugin, RestrictionPlugin};
pub use service::{AgentPresets, AgentPresetsConfig, AgentPresetsPlugin};

/// Mounts `presets` and the default's entry, and offers the plugins that presets use.
pub fn bundle(presets: AgentPresetsPlugin) -> dsh_core::compose::Bundle {
    dsh_core::compose::Bundle::new("presets")
        .mount(presets, AgentPresetsConfig::default())
        .mount(DefaultPresetPlugin, None)
        .offer(PersonaPlugin)
        .offer(RestrictionPlugin)
}
