//! What a provider answers.

use std::path::PathBuf;

use crate::Range;

/// The answer to a [`Query`](crate::Query).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Answer {
    /// What was found, which may be nothing.
    pub findings: Findings,
    /// What the server was still doing, such as indexing. The findings may then be incomplete.
    pub busy_with: Option<String>,
    /// What the server says is wrong with itself, such as a project that it cannot load.
    pub trouble: Option<String>,
}

impl From<Findings> for Answer {
    fn from(findings: Findings) -> Self {
        Self { findings, busy_with: None, trouble: None }
    }
}

/// What was found, by the kind of [`Operation`](crate::Operation).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Findings {
    /// Definitions, references or implementations.
    Locations(Vec<Location>),
    /// Markdown or plain text, which is empty if there is nothing to say.
    Hover(String),
    /// The file's problems. With none, the server has said that the file is clean.
    Diagnostics(Vec<Diagnostic>),
    /// The server reported no diagnostics in time, so it is unknown whether the file is clean.
    Unreported,
    /// Symbols. In an outline, each comes before those that it holds.
    Symbols(Vec<Symbol>),
}

/// A stretch of some document, which may be outside the workspace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Location {
    /// The absolute path, unless the document is not a file.
    pub path: Option<PathBuf>,
    /// The server's name for the document.
    pub uri: String,
    /// Where in it.
    pub range: Range,
}

impl Location {
    /// For providers.
    pub fn new(path: Option<PathBuf>, uri: impl Into<String>, range: Range) -> Self {
        Self { path, uri: uri.into(), range }
    }
}

/// A problem in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Where it is.
    pub location: Location,
    /// How grave it is.
    pub severity: Severity,
    /// What is wrong.
    pub message: String,
    /// The server's code for it.
    pub code: Option<String>,
}

impl Diagnostic {
    /// For providers: one without a code.
    pub fn new(location: Location, severity: Severity, message: impl Into<String>) -> Self {
        Self { location, severity, message: message.into(), code: None }
    }
}

/// How grave a [`Diagnostic`] is. The gravest sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "the names say it")]
#[non_exhaustive]
pub enum Severity {
    Error,
    Warning,
    Information,
    Hint,
}

/// Something that the code declares.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Symbol {
    /// Where its name is, or else its declaration.
    pub location: Location,
    /// What it is, such as `function` or `enum member`.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// More about it, such as its signature.
    pub detail: Option<String>,
    /// The name of what holds it, in a list that is flat.
    pub container: Option<String>,
    /// How many symbols of an outline are around it.
    pub depth: usize,
}

impl Symbol {
    /// For providers: one at the top level, without detail.
    pub fn new(location: Location, kind: impl Into<String>, name: impl Into<String>) -> Self {
        let (kind, name) = (kind.into(), name.into());
        Self { location, kind, name, detail: None, container: None, depth: 0 }
    }
}
