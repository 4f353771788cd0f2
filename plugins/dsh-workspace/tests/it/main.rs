//! The workspace tools, run through the tools service against real files and a real bash.

#![cfg(unix)]
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::indexing_slicing,
    reason = "tests fail by panicking"
)]

mod bash;
mod change;
mod conformance;
mod environment;
mod overlap;
mod paths;
mod planning;
mod read;
mod support;
mod termination;
