//! The error codes of this crate.

/// A memory's text is empty or too long, or a query or a page is past its limit.
pub const MEMORY_INVALID: &str = "MEMORY_INVALID";
/// No memory within reach has that id, or the one to replace has been replaced already.
pub const MEMORY_NOT_FOUND: &str = "MEMORY_NOT_FOUND";
/// A transient session may not change memories.
pub const MEMORY_READ_ONLY: &str = "MEMORY_READ_ONLY";
/// The store could not be read or written.
pub const MEMORY_STORE_FAILED: &str = "MEMORY_STORE_FAILED";
/// The database has a later schema, or is another program's.
pub const MEMORY_UNSUPPORTED: &str = "MEMORY_UNSUPPORTED";
