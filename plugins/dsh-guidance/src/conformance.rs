//! A check that any provider must pass.

use dsh_core::{Context, Error};

use crate::{Skill, SkillProvider};

/// Checks the promises of [`SkillProvider`] on one that has at least one skill for `cx`. The error,
/// `NOT_CONFORMANT`, names the first that is broken.
pub async fn check_skill_provider(provider: &dyn SkillProvider, cx: &Context) -> Result<(), Error> {
    let keeps = |is_kept: bool, promise: &str| match is_kept {
        true => Ok(()),
        false => {
            Err(Error::new(dsh_core::code::NOT_CONFORMANT, format!("a skill provider {promise}")))
        }
    };
    let list = provider.list(cx).await?;
    keeps(!list.skills.is_empty(), "needs a skill to be checked on")?;
    keeps(list == provider.list(cx).await?, "gives the same list while nothing changes")?;
    for skill in &list.skills {
        keeps(skill.check().is_ok(), "lists only skills with a valid name and a description")?;
        keeps(provider.body(cx, skill).await.is_ok(), "gives the body of each skill it lists")?;
    }
    let unlisted = Skill::new(uuid::Uuid::new_v4().to_string(), "It was never listed.");
    keeps(provider.body(cx, &unlisted).await.is_err(), "fails for a skill that it does not have")
}
