//! Skills: instructions that are loaded on demand.

mod catalogue;
pub(crate) mod folders;
mod front_matter;
mod scan;
pub(crate) mod service;
pub(crate) mod tool;

use std::path::PathBuf;

use async_trait::async_trait;
use dsh_core::{Context, Error};
use serde_json::Value;

use crate::{Problem, code};

const MAX_NAME_BYTES: usize = 64;

/// A skill, without its body.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Skill {
    /// Lower-case letters and digits, in words joined by `-`; at most 64 in all.
    pub name: String,
    /// What it is for. The model chooses by this.
    pub description: String,
    /// More on when to choose it.
    pub when_to_use: Option<String>,
    /// Data for hosts. The model never sees it.
    pub metadata: Value,
    /// Whether the model is told of it and may load it.
    pub model_invocable: bool,
    /// Whether a person may call for it with `/name`.
    pub user_invocable: bool,
    /// Among skills of one name and scope, the lowest wins.
    pub rank: u32,
    /// Its file. The paths in its body start at that file's folder.
    pub file: Option<PathBuf>,
}

impl Skill {
    /// A skill for both the model and people, of rank 250.
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            when_to_use: None,
            metadata: Value::Null,
            model_invocable: true,
            user_invocable: true,
            rank: 250,
            file: None,
        }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        check_name(&self.name)?;
        match self.description.trim() {
            "" => Err(invalid(format!("the skill `{}` needs a description", self.name))),
            _ => Ok(()),
        }
    }
}

fn is_name(name: &str) -> bool {
    let is_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit())
    };
    name.len() <= MAX_NAME_BYTES && name.split('-').all(is_word)
}

fn check_name(name: &str) -> Result<(), Error> {
    is_name(name).then_some(()).ok_or_else(|| {
        invalid(format!(
            "`{}` cannot name a skill; use up to {MAX_NAME_BYTES} of a-z, 0-9 and single hyphens, \
             as in `code-review`",
            crate::telling::shortened(name, MAX_NAME_BYTES + 1)
        ))
    })
}

fn check_body(body: &str, max_bytes: usize) -> Result<(), Error> {
    (body.len() <= max_bytes).then_some(()).ok_or_else(|| {
        invalid(format!(
            "the body has {} bytes, and maxBodyBytes is {max_bytes}; move detail to files beside it",
            body.len()
        ))
    })
}

fn invalid(message: String) -> Error {
    Error::new(code::INVALID_SKILL, message)
}

/// The skills that were found, and those that cannot be used.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct SkillList {
    /// The skills. [`Skills`](crate::Skills) gives one of each name, sorted by name.
    pub skills: Vec<Skill>,
    /// What is wrong with the others.
    pub broken: Vec<Problem>,
    /// Whether some place could not be read, so that a skill which is missing here may still exist.
    pub is_partial: bool,
}

/// A source of skills. Check yours with [`conformance`](crate::conformance::check_skill_provider).
///
/// `cx` is the context of whoever asks. [`Agent::of`](dsh_agent_loop::Agent::of) gives the agent,
/// if there is one, and so its owner and working directory.
#[async_trait]
pub trait SkillProvider: Send + Sync + 'static {
    /// Its skills now: the same list while nothing changes. It is asked once a turn, whenever a
    /// skill is loaded, and after [`Skills::invalidate`](crate::Skills::invalidate).
    async fn list(&self, cx: &Context) -> Result<SkillList, Error>;

    /// The instructions of a skill that it listed, as they are now. It fails for any other.
    async fn body(&self, cx: &Context, skill: &Skill) -> Result<String, Error>;
}
