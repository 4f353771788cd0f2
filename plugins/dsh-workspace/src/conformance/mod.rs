//! Checks that a provider keeps the promises of its trait.
//!
//! Each suite takes an empty folder in the provider's own world, by its absolute path, and leaves
//! files there. It stops at the first broken promise, which the `NOT_CONFORMANT` error names.
//!
//! `sandbox` goes with every operation. Give `None`, or limits that allow changes in that folder.

mod files;
mod processes;

use std::fmt::Debug;
use std::sync::Arc;

use dsh_core::Error;

pub use self::files::check_fs;
pub use self::processes::{check_shell, check_subprocess};
use crate::sandbox::Confinement;

type Limits = Option<Arc<Confinement>>;

/// Limits that allow no change at all.
fn read_only() -> Limits {
    Some(Arc::default())
}

fn works<T>(promise: &str, got: Result<T, Error>) -> Result<T, Error> {
    got.map_err(|error| broken(promise, error))
}

fn gives<T, W>(promise: &str, got: Result<T, Error>, wanted: W) -> Result<(), Error>
where
    T: Debug + PartialEq<W>,
    W: Debug,
{
    match got {
        Ok(got) if got == wanted => Ok(()),
        got => Err(broken(promise, format!("expected {wanted:?}, got {got:?}"))),
    }
}

fn fails(promise: &str, got: Result<impl Debug, Error>, code: &str) -> Result<(), Error> {
    match got {
        Err(error) if error.code() == code => Ok(()),
        got => Err(broken(promise, format!("expected the error {code}, got {got:?}"))),
    }
}

fn broken(promise: &str, how: impl std::fmt::Display) -> Error {
    Error::new(
        dsh_core::code::NOT_CONFORMANT,
        format!("the provider breaks the promise \"{promise}\": {how}"),
    )
}
