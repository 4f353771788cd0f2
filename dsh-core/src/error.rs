//! The error that crosses plugin boundaries, and panic containment.

use std::any::Any;
use std::borrow::Cow;
use std::error::Error as StdError;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures_util::FutureExt;
use serde::{Serialize, Serializer};

/// The [`Error::code`] values of the kernel.
pub mod code {
    /// An error that has no code of its own.
    pub const UNKNOWN: &str = "UNKNOWN";
    /// A plugin, listener, tool or adapter panicked.
    pub const PANIC: &str = "PANIC";
    /// The kernel was created outside a tokio runtime.
    pub const NO_RUNTIME: &str = "NO_RUNTIME";
    /// Something was registered through a context whose plugin or scope has ended.
    pub const INACTIVE_EFFECT: &str = "INACTIVE_EFFECT";
    /// A plugin's config does not fit its type.
    pub const INVALID_CONFIG: &str = "INVALID_CONFIG";
    /// A service already has a provider in this realm.
    pub const DUPLICATE_SERVICE: &str = "DUPLICATE_SERVICE";
    /// A service that the operation needs has no provider.
    pub const MISSING_SERVICE: &str = "MISSING_SERVICE";
    /// A name is already registered in this scope.
    pub const DUPLICATE_NAME: &str = "DUPLICATE_NAME";
    /// A scope would become its own ancestor.
    pub const SCOPE_CYCLE: &str = "SCOPE_CYCLE";
    /// A plugin took longer to start than it allows itself.
    pub const START_TIMEOUT: &str = "START_TIMEOUT";
    /// Several listeners of a parallel event failed.
    pub const LISTENERS_FAILED: &str = "LISTENERS_FAILED";
    /// A patch cannot be read, parsed or applied.
    pub const INVALID_PATCH: &str = "INVALID_PATCH";
    /// A file that a person wrote is not text, or not the YAML that was expected.
    pub const INVALID_FILE: &str = "INVALID_FILE";
    /// A plugin provided a service to all, where it may only provide one in a realm of its own.
    pub const SERVICE_NOT_ISOLATED: &str = "SERVICE_NOT_ISOLATED";
    /// A profile is missing, misnamed or malformed.
    pub const INVALID_PROFILE: &str = "INVALID_PROFILE";
    /// Entries of a composition are unknown, misconfigured, failed or still waiting.
    pub const COMPOSITION_FAILED: &str = "COMPOSITION_FAILED";
    /// A reload would stop a plugin that cannot be reloaded.
    pub const RESTART_REQUIRED: &str = "RESTART_REQUIRED";
    /// The plugin tree is shutting down, or a failed reload could not be undone.
    pub const TREE_UNAVAILABLE: &str = "TREE_UNAVAILABLE";
    /// A provider failed the conformance suite of its trait.
    pub const NOT_CONFORMANT: &str = "NOT_CONFORMANT";
}

/// A failure with a stable code and a message for people.
///
/// Decide by [`code`](Self::code), never by the text. Any plugin may add codes, so they are
/// strings; each crate lists its own in a `code` module. A typed cause is reached with
/// [`downcast_ref`](Self::downcast_ref).
#[derive(Clone)]
pub struct Error(Arc<Inner>);

#[derive(Clone)]
struct Inner {
    code: Cow<'static, str>,
    message: String,
    cause: Option<Arc<dyn StdError + Send + Sync>>,
}

impl Error {
    /// An error with this code and message.
    pub fn new(code: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        Self(Arc::new(Inner { code: code.into(), message: message.into(), cause: None }))
    }

    /// Wraps any error or text. The message holds its whole chain of causes, and the code is
    /// [`UNKNOWN`](code::UNKNOWN) unless it already is an `Error`.
    pub fn other(error: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        let error = match error.into().downcast::<Self>() {
            Ok(own) => return *own,
            Err(foreign) => foreign,
        };
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
            let cause = cause.to_string();
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        Self(Arc::new(Inner { code: code::UNKNOWN.into(), message, cause: Some(error.into()) }))
    }

    /// The same error under another code.
    #[must_use]
    pub fn with_code(mut self, code: impl Into<Cow<'static, str>>) -> Self {
        Arc::make_mut(&mut self.0).code = code.into();
        self
    }

    /// Puts what was being done in front of the message.
    #[must_use]
    pub fn context(self, doing: impl fmt::Display) -> Self {
        self.map_message(|message| format!("{doing}: {message}"))
    }

    /// The stable code, such as `INVALID_CONFIG`.
    pub fn code(&self) -> &str {
        &self.0.code
    }

    /// What went wrong, causes included.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The error that this one wraps, if it is a `T`.
    pub fn downcast_ref<T: StdError + 'static>(&self) -> Option<&T> {
        self.0.cause.as_deref()?.downcast_ref()
    }

    pub(crate) fn map_message(mut self, rewrite: impl FnOnce(&str) -> String) -> Self {
        let inner = Arc::make_mut(&mut self.0);
        inner.message = rewrite(&inner.message);
        self
    }

    /// One error that lists several problems, one to a line.
    pub(crate) fn list(code: &'static str, heading: &str, problems: &[impl fmt::Display]) -> Self {
        if let [only] = problems {
            return Self::new(code, only.to_string());
        }
        let lines = problems.iter().map(|problem| format!("\n  - {problem}"));
        Self::new(code, format!("{heading}:{}", lines.collect::<String>()))
    }

    fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let text = payload.downcast_ref::<&str>().copied();
        let text = text.or_else(|| payload.downcast_ref::<String>().map(String::as_str));
        Self::new(code::PANIC, format!("panicked: {}", text.unwrap_or("no message")))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

// `main` and `unwrap` print this form, so it is made for reading.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code(), self.message())
    }
}

impl StdError for Error {}

/// As its `code` and its `message`.
impl Serialize for Error {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([("code", self.code()), ("message", self.message())])
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::other(error)
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::other(error)
    }
}

/// Calls someone else's code, and turns a panic into an error with the code [`code::PANIC`].
pub fn contain<T>(call: impl FnOnce() -> T) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(call)).map_err(|payload| Error::from_panic(&*payload))
}

/// [`contain`] for a future.
pub fn contain_async<F: Future>(future: F) -> impl Future<Output = Result<F::Output, Error>> {
    AssertUnwindSafe(future)
        .catch_unwind()
        .map(|outcome| outcome.map_err(|payload| Error::from_panic(&*payload)))
}

/// Runs work that blocks, such as reading a file, off the runtime's threads. A panic is an error.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let done = spawn_erased(Box::new(|| Ok(Box::new(work()?)))).await.map_err(Error::other)??;
    done.downcast().map(|done| *done).map_err(|_| Error::other("a result changed its type"))
}

type Worked = Result<Box<dyn Any + Send>, Error>;

/// Not generic, or every caller would get its own copy of tokio's task machinery.
fn spawn_erased(work: Box<dyn FnOnce() -> Worked + Send>) -> tokio::task::JoinHandle<Worked> {
    tokio::task::spawn_blocking(work)
}
