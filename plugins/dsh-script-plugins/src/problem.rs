//! What is wrong with a script, and where.

use std::fmt;

use dsh_core::Error;
use dsh_script::ScriptError;

use crate::declared::invalid;

#[derive(Clone, PartialEq)]
pub(crate) struct Problem {
    pub(crate) line: Option<usize>,
    pub(crate) message: String,
}

impl Problem {
    pub(crate) fn refusal(self, script: impl fmt::Display) -> Error {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        invalid(format!("{script}{line}: {}", self.message))
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self { line: None, message: error.to_string() }
    }
}

impl From<ScriptError> for Problem {
    fn from(error: ScriptError) -> Self {
        let message = error.message.strip_prefix("Error: ").unwrap_or(&error.message);
        Self { line: error.line, message: message.into() }
    }
}
