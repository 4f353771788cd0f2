//! What can go wrong in work on the database, as this crate's errors.

use std::io::{self};

use dsh_core::Error;
use rusqlite::ErrorCode;

use crate::code;

/// An error with one of this crate's codes.
pub(super) struct Fault(pub(super) Error);

pub(super) type Outcome<T> = Result<T, Fault>;

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self(Error::from(error).with_code(code::STORE_FAILED))
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        let code = match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => code::SESSION_CORRUPT,
            _ => code::STORE_FAILED,
        };
        Self(Error::new(code, error.to_string()))
    }
}
