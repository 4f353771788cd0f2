//! Plugins for dsh that are written in JavaScript or TypeScript.
//!
//! | Plugin | Does |
//! |---|---|
//! | [`ScriptPluginsPlugin`] | Provides [`ScriptPlugins`], and restores what agents have mounted |
//! | [`ScriptFilePlugin`] | Runs the file that an entry names, and reloads it when it is saved |
//! | [`ProjectScriptsPlugin`] | Runs the scripts of a trusted project folder |
//! | [`CordisToolsPlugin`] | Offers `cordis_inspect`, `cordis_mount` and `cordis_unmount` |
//!
//! A script exports a function that registers tools, prompt sections and listeners. An edit is
//! loaded beside the running version, and takes its place only if all of it works.

pub mod code;

mod arguments;
mod calls;
mod config;
mod cordis;
mod declared;
mod events;
mod file;
mod listeners;
mod mounted;
mod names;
mod problem;
mod program;
mod project;
mod service;
mod swap;
mod tool;
mod version;

use dsh_core::compose::Bundle;

pub use config::ScriptPluginsConfig;
pub use cordis::CordisToolsPlugin;
pub use events::{ScriptFailed, ScriptReloaded};
pub use file::{ScriptFileConfig, ScriptFilePlugin};
pub use project::ProjectScriptsPlugin;
pub use service::{ScriptPlugins, ScriptPluginsPlugin};

/// Mounts `script-plugins`, so that an entry can name a script, and offers `tool-cordis`.
pub fn bundle() -> Bundle {
    Bundle::new("script-plugins")
        .mount(ScriptPluginsPlugin, ScriptPluginsConfig::default())
        .offer(ScriptFilePlugin)
        .offer(CordisToolsPlugin)
}
