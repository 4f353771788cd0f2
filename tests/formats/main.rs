//! What each release stored still opens whole. The folders beside this file are never edited.
//!
//! `DSH_PIN=1 cargo test --all-features --test formats -- --include-ignored` writes what this
//! version's folder lacks.

#![cfg(unix)]
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::indexing_slicing,
    reason = "tests fail by panicking"
)]

mod configuration;
mod memories;
mod pins;
#[cfg(feature = "cluster")]
mod postgres;
#[cfg(target_os = "linux")]
mod project;
mod sessions;
