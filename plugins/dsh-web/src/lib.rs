//! A web interface and an HTTP API for dsh agents.
//!
//! [`WebPlugin`] provides [`WebHost`], which serves both on a listener or as an axum `Router`, to
//! those whom an [`Access`] lets in. It needs only the spine, and offers each feature where its
//! plugin is mounted. Other plugins add a [`Route`] or a renderer to it. [`bundle`] is the profile
//! `web`.

pub mod code;

mod agents;
mod api;
mod asks;
mod facts;
mod hash;
mod held;
mod host;
mod http;
mod logs;
mod news;
mod parked;
mod plugin;
mod state;
mod summary;
mod workspaces;

use dsh_core::compose::{Bundle, Patch};

pub use self::host::WebHost;
pub use self::http::{Access, Nothing, Request, Route};
pub use self::plugin::{WebConfig, WebPlugin};

/// An agent for a browser, on top of `base`: the plugin `web-host`, the inspector's plugins, a
/// persona for working with a person, and subagents that may ask for permission.
pub fn bundle() -> Bundle {
    Bundle::new("web")
        .mount(WebPlugin, WebConfig::default())
        .include(dsh_inspect::bundle())
        .patch(Patch::yaml("web", include_str!("web.yml")))
}
