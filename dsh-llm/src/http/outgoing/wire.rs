//! What each protocol must say about itself.

use std::borrow::Cow;

use reqwest::header::{AUTHORIZATION, HeaderName};
use serde_json::{Result as Json, Value};

use super::{Body, Encoded, Outgoing, Parts, Turn};
use crate::http::config::Quirks;
use crate::http::transport::Decoder;
use crate::{Chunk, ToolSpec};

/// One protocol. The results of `system`, `tools` and `turn` are kept, so they may depend on
/// nothing but their arguments.
pub(in crate::http) trait Wire: Sync {
    fn key_header(&self) -> HeaderName {
        AUTHORIZATION
    }

    /// What every request carries, unless the provider says otherwise.
    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// What follows the base URL.
    fn route(&self, model: &str) -> Cow<'static, str>;

    /// The body's fields for an effort that the provider does not spell out.
    fn effort(&self, name: &str) -> Value;

    /// The body's small fields. Those that are null are left out.
    fn settings(&self, outgoing: &Outgoing<'_>) -> Value;

    /// Has the last word on the small fields, once the effort's and the provider's are among them.
    fn reconcile(&self, _settings: &mut Value, _outgoing: &Outgoing<'_>, _parts: &Parts) {}

    fn system(&self, text: &str, quirks: &Quirks) -> Value;

    /// The tools have safe names and portable schemas.
    fn tools(&self, tools: &[ToolSpec], quirks: &Quirks) -> Value;

    fn turn(&self, turn: Turn<'_>, quirks: &Quirks, into: &mut Encoded) -> Json<()>;

    /// Adds the large fields, which are JSON already.
    fn write(&self, outgoing: &Outgoing<'_>, parts: &Parts, body: &mut Body);

    fn decoder(&self, outgoing: &Outgoing<'_>) -> Box<dyn Decoder<Chunk>>;
}
