//! The first line of a log.

use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use dsh_core::Error;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::code;
use crate::decode::{self, Format};

const FORMAT: u64 = 0;
const MAX_ID_BYTES: usize = 200;

/// What is fixed about a session when it is created.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Header {
    /// Its id: any text of 1 to 200 bytes.
    pub id: String,
    /// When it was created, in Unix milliseconds.
    pub created_at: i64,
    /// The absolute folder that its relative paths start at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
    /// The host's label for whoever it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// The session that it was forked or delegated from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_session: Option<String>,
    /// How many events it inherited.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed_length: Option<u64>,
    /// `subagent` for a delegated session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    /// How many delegations lie above it.
    pub delegation_depth: u32,
    /// The preset that it began with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent_preset: Option<String>,
    /// Whether it is kept out of the store and of listings, and so ends when it closes.
    #[serde(skip)]
    pub transient: bool,
}

impl Header {
    /// A header with a new id, `session-<uuid>`, that sorts by time.
    pub fn new() -> Self {
        Self {
            id: format!("session-{}", uuid::Uuid::now_v7()),
            created_at: now(),
            cwd: None,
            owner: None,
            parent_session: None,
            seed_length: None,
            origin: None,
            delegation_depth: 0,
            agent_preset: None,
            transient: false,
        }
    }

    /// For stores: appends the header's line, with its newline.
    pub fn encode(&self, line: &mut Vec<u8>) -> Result<(), Error> {
        #[derive(Serialize)]
        struct Line<'a> {
            r#type: &'a str,
            version: u64,
            #[serde(flatten)]
            header: &'a Header,
        }
        serde_json::to_writer(
            &mut *line,
            &Line { r#type: "session", version: FORMAT, header: self },
        )?;
        line.push(b'\n');
        Ok(())
    }

    /// For stores: reads a header's line in format 0. Fails with `SESSION_UNSUPPORTED` or
    /// `SESSION_CORRUPT`.
    pub fn decode(line: &[u8]) -> Result<Self, Error> {
        match Self::decode_any(line)? {
            (header, Format::Zero, _) => Ok(header),
            _ => Err(Error::new(code::SESSION_UNSUPPORTED, "only the JSONL store reads format 3")),
        }
    }

    /// Also gives the format, and `isSeeded` of format 3.
    pub(crate) fn decode_any(line: &[u8]) -> Result<(Self, Format, bool), Error> {
        let mut fields = decode::object(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line))?;
        let version = fields.get("version").and_then(Value::as_f64);
        let format = version.map(Format::numbered).transpose()?;
        let seeded = match (format, fields.remove("isSeeded")) {
            (Some(Format::Zero), _) => Some(false),
            (_, Some(Value::Bool(seeded))) if !fields.contains_key("seedLength") => Some(seeded),
            _ => None,
        };
        let not_a_header = || code::corrupt("the first line is not a session header");
        let (format, seeded) = format.zip(seeded).ok_or_else(not_a_header)?;
        if fields.get("type").is_none_or(|kind| kind != "session")
            || fields.contains_key("sandboxMode")
            || fields.contains_key("approvalPolicy")
        {
            return Err(not_a_header());
        }
        let header = Self::deserialize(fields).map_err(code::corrupt)?;
        header.check().map_err(code::corrupt)?;
        Ok((header, format, seeded))
    }

    pub(crate) fn descend_from(&mut self, parent: &Self) {
        self.parent_session = Some(parent.id.clone());
        (self.cwd, self.owner) = (parent.cwd.clone(), parent.owner.clone());
        self.agent_preset = self.agent_preset.take().or_else(|| parent.agent_preset.clone());
        self.delegation_depth = self.delegation_depth.max(parent.delegation_depth);
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        // A log may come from another platform, so either platform's absolute paths pass.
        let absolute = |cwd: &str| cwd.starts_with(['/', '\\']) || cwd.get(1..2) == Some(":");
        let problem = if !(1..=MAX_ID_BYTES).contains(&self.id.len()) {
            "a session's id must have 1 to 200 bytes"
        } else if self.cwd.as_ref().is_some_and(|cwd| !cwd.to_str().is_some_and(absolute)) {
            "a session's working directory must be an absolute path in Unicode"
        } else if self.created_at < 0 {
            "a session cannot have been created before 1970"
        } else if self.origin.as_ref().is_some_and(|origin| origin != "subagent") {
            "a session's origin can only be `subagent`"
        } else {
            return crate::limits::check(self).map_err(|e| Error::new(code::INVALID_SESSION, e));
        };
        Err(Error::new(code::INVALID_SESSION, problem))
    }
}

impl Default for Header {
    fn default() -> Self {
        Self::new()
    }
}

/// Unix milliseconds.
pub(crate) fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}
