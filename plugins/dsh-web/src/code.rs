//! The codes of this crate's errors, with the HTTP status that each gets.

/// 400: a path, query or body does not fit its route.
pub use dsh_llm::code::INVALID_REQUEST;
/// 401: the token is missing or wrong.
pub const UNAUTHENTICATED: &str = "UNAUTHENTICATED";
/// 403: the request is for another host, or comes from another site.
pub const FORBIDDEN: &str = "FORBIDDEN";
/// 404: there is no such route, file or workspace.
pub const NOT_FOUND: &str = "NOT_FOUND";
/// 405: the path has no route with this method.
pub const METHOD_NOT_ALLOWED: &str = "METHOD_NOT_ALLOWED";
/// 409: the request does not fit the present state.
pub const CONFLICT: &str = "CONFLICT";
/// 409: the approval, question or message no longer waits.
pub const NOT_PENDING: &str = "NOT_PENDING";
/// 413: the body is past its route's limit.
pub const BODY_TOO_LARGE: &str = "BODY_TOO_LARGE";
/// 415: the body is not `application/json`.
pub const NOT_JSON: &str = "NOT_JSON";
/// A route that a plugin adds has an unusable path.
pub const INVALID_ROUTE: &str = "INVALID_ROUTE";
