//! The session log, through its public API.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::indexing_slicing,
    reason = "tests fail by panicking"
)]

mod catalog;
mod corpus;
mod files;
mod flushing;
mod following;
mod format;
mod index;
mod lifecycle;
mod plugins;
mod properties;
mod recovery;
mod repair;
mod stores;
mod support;
mod surface;
mod survival;
mod writing;
