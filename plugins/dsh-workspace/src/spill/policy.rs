//! Replaces a long result by its two ends and a path to all of it.

use dsh_core::{Context, Error, Next, Plugin, code};
use dsh_llm::Block;
use dsh_tools::code::TOOL_BLOCKED;
use dsh_tools::{Outcome, PostExecute};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Spill;
use crate::text::{head, tail};

/// Room for the notice, with some text around it.
const MIN_INLINE_BYTES: usize = 1000;

/// The plugin `spill-policy`, which saves a long result whole and shows the model a part. It acts
/// last, so what it saves has passed any redaction.
#[derive(Clone, Copy, Debug, Default)]
pub struct SpillPolicyPlugin;

/// The config of [`SpillPolicyPlugin`].
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct SpillPolicyConfig {
    /// The most bytes of a text result that a model sees, from 1000. Unset, nothing is spilled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_inline_bytes: Option<usize>,
}

impl Plugin for SpillPolicyPlugin {
    const NAME: &'static str = "spill-policy";
    type Config = SpillPolicyConfig;
    type Inject = ();

    fn check(&self, config: &SpillPolicyConfig) -> Result<(), Error> {
        if config.max_inline_bytes.is_some_and(|bytes| bytes < MIN_INLINE_BYTES) {
            return Err(Error::new(code::INVALID_CONFIG, "maxInlineBytes must be at least 1000"));
        }
        Ok(())
    }

    async fn apply(&self, cx: &Context, config: SpillPolicyConfig, (): ()) -> Result<(), Error> {
        let Some(max_bytes) = config.max_inline_bytes else { return Ok(()) };
        cx.listen().prepend().wrap(move |event, next| shorten(event, next, max_bytes)).map(drop)
    }
}

async fn shorten(
    event: PostExecute,
    next: Next<PostExecute>,
    max_bytes: usize,
) -> Result<Outcome, Error> {
    let call = (*event).clone();
    let outcome = next.run(event).await?;
    let bytes: Option<usize> =
        outcome.content().iter().map(|block| Some(block.as_text()?.len())).sum();
    // Reading the saved text would spill again, and no model reads a nested call's result.
    let is_exempt = call.name() == "read"
        || call.parent().is_some()
        || outcome.result().is_err_and(|error| error.code() == TOOL_BLOCKED);
    let is_long = bytes.is_some_and(|bytes| bytes > max_bytes) && !is_exempt;
    let Some(spill) = is_long.then(|| Spill::of(&call)).flatten() else { return Ok(outcome) };
    let text = outcome.text();
    let Some(path) = spill.save(&text).await else { return Ok(outcome) };
    let notice = |left_out: usize| {
        format!(
            "\n[... {left_out} bytes left out; read or grep all of this result in {path} ...]\n"
        )
    };
    let Some(room) = max_bytes.checked_sub(notice(text.len()).len()) else { return Ok(outcome) };
    let (start, end) = (head(&text, room / 2), tail(&text, room - room / 2));
    let shortened = [start, &notice(text.len() - start.len() - end.len()), end].concat();
    Ok(outcome.with_content(vec![Block::text(shortened)]))
}
