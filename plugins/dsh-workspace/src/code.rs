//! The error codes of this crate.

/// The file does not exist.
pub const FS_NOT_FOUND: &str = "FS_NOT_FOUND";
/// A part of the path that must be a folder is not one.
pub const FS_NOT_DIRECTORY: &str = "FS_NOT_DIRECTORY";
/// The file is binary, or is not UTF-8.
pub const FS_NOT_TEXT: &str = "FS_NOT_TEXT";
/// The path names a folder, a FIFO, a socket or a device.
pub const FS_NOT_REGULAR_FILE: &str = "FS_NOT_REGULAR_FILE";
/// The file is, or would become, too large to change.
pub const FS_TOO_LARGE: &str = "FS_TOO_LARGE";
/// The system denied access.
pub const FS_PERMISSION_DENIED: &str = "FS_PERMISSION_DENIED";
/// Any other failure of the file system.
pub const FS_IO_ERROR: &str = "FS_IO_ERROR";
/// The file is no longer at the expected version.
pub const FS_STALE_VERSION: &str = "FS_STALE_VERSION";
/// The file was expected to be absent, and exists.
pub const FS_NOT_OBSERVED: &str = "FS_NOT_OBSERVED";
/// The text to replace occurs more than once.
pub const FS_AMBIGUOUS_EDIT: &str = "FS_AMBIGUOUS_EDIT";
/// The text to replace does not occur.
pub const FS_EDIT_NOT_FOUND: &str = "FS_EDIT_NOT_FOUND";
/// The operation was given up before it changed the file.
pub const FS_ABORTED: &str = "FS_ABORTED";
/// The sandbox does not allow this file to be read or changed.
pub const FS_SANDBOX_DENIED: &str = "FS_SANDBOX_DENIED";
/// A regular expression or a glob is malformed.
pub const SEARCH_INVALID_PATTERN: &str = "SEARCH_INVALID_PATTERN";
/// The place to search is missing or cannot be read.
pub const SEARCH_FAILED: &str = "SEARCH_FAILED";
/// A search found more than 20,000,000 bytes.
pub const SEARCH_RAW_OUTPUT_OVERFLOW: &str = "SEARCH_RAW_OUTPUT_OVERFLOW";
/// A search was given up.
pub const SEARCH_ABORTED: &str = "SEARCH_ABORTED";
/// Nothing here can enforce the sandbox, so nothing was done.
pub const SANDBOX_UNAVAILABLE: &str = "SANDBOX_UNAVAILABLE";
/// The sandbox mode cannot change now, as while a terminal is open.
pub const SANDBOX_MODE_LOCKED: &str = "SANDBOX_MODE_LOCKED";
/// The process has no terminal, or its terminal has no foreground process any more.
pub const NO_FOREGROUND: &str = "NO_FOREGROUND";
/// The caller has no job with this id.
pub const JOB_NOT_FOUND: &str = "JOB_NOT_FOUND";
/// The caller has too many running jobs, or no tools to follow one with.
pub const JOB_REFUSED: &str = "JOB_REFUSED";
/// Long output could not be saved.
pub const SPILL_FAILED: &str = "SPILL_FAILED";
/// A file's earlier content could not be saved, or is no longer there.
pub const CHECKPOINT_FAILED: &str = "CHECKPOINT_FAILED";
/// A rewind would undo somebody else's change. Nothing was restored.
pub const REWIND_CONFLICT: &str = "REWIND_CONFLICT";
/// The other machine cannot be reached, or the connection broke. A change may have been made.
pub const REMOTE_FAILED: &str = "REMOTE_FAILED";
/// The session began on another machine than the one that the tools now reach.
pub const WRONG_WORLD: &str = "WRONG_WORLD";
/// A process could not be started. Nothing ran.
pub const SPAWN_FAILED: &str = "SPAWN_FAILED";
