//! Another model, when the chosen one fails.

use std::sync::Arc;

use dsh_core::{Context, Error, Next, Plugin};
use dsh_llm::{CallConfig, Failure, RetryPolicy, code};
use dsh_session::{LogEvent, Projection, RequestHeader, SessionEvent};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Agent, ConfigureRequest, Remedy, RequestFailed, ShapeRequest};

/// The plugin `llm-fallback`: once a model's retries are spent, goes on with the next of a list
/// for the rest of the turn. The next turn starts with the chosen model again.
#[derive(Clone, Copy, Debug, Default)]
pub struct FallbackPlugin;

/// The config of [`FallbackPlugin`].
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Fallback {
    /// The models to try, in order, each as `provider/model`.
    pub models: Vec<String>,
    /// The failure codes that lead to the next: by default `QUOTA` and those that are retried.
    #[serde(default = "default_codes")]
    pub codes: Vec<String>,
    /// Whether an agent with a key of its own may go to another provider, on the harness's key.
    #[serde(default)]
    pub use_harness_key: bool,
}

impl Fallback {
    /// To these models, in order, each as `provider/model`.
    pub fn to(models: impl IntoIterator<Item: Into<String>>) -> Self {
        let models = models.into_iter().map(Into::into).collect();
        Self { models, codes: default_codes(), use_harness_key: false }
    }
}

fn default_codes() -> Vec<String> {
    [vec![code::QUOTA.into()], RetryPolicy::default().retryable_codes].concat()
}

impl Plugin for FallbackPlugin {
    const NAME: &'static str = "llm-fallback";
    type Config = Fallback;
    type Inject = ();

    fn check(&self, config: &Fallback) -> Result<(), Error> {
        if config.models.is_empty() || config.codes.is_empty() {
            let message = "`models` and `codes` must each list at least one";
            return Err(Error::new(dsh_core::code::INVALID_CONFIG, message));
        }
        config.models.iter().try_for_each(|model| model.parse::<CallConfig>().map(drop))
    }

    async fn apply(&self, cx: &Context, config: Fallback, (): ()) -> Result<(), Error> {
        let config = Arc::new(config);
        cx.wrap(move |failed, next| recover(config.clone(), failed, next))?;
        cx.listen().prepend().wrap(substitute)?;
        cx.wrap(note_the_choice).map(drop)
    }
}

async fn recover(
    config: Arc<Fallback>,
    failed: RequestFailed,
    next: Next<RequestFailed>,
) -> Result<Remedy, Error> {
    let RequestFailed { agent, turn, step, failure, cancel, .. } = failed.clone();
    let recovery = next.run(failed).await?;
    if recovery != Remedy::GiveUp || cancel.is_cancelled() {
        return Ok(recovery);
    }
    // A stand-in is passed over however it fails, so that one without a key ends no chain.
    let earlier = so_far(&agent, turn).await?;
    let is_due = !earlier.is_empty() || config.codes.contains(&failure.code);
    let Some(header) = agent.session().request_header().filter(|_| is_due) else {
        return Ok(recovery);
    };
    let (from, chosen) = (header.config.to_string(), header.chosen_config());
    let is_open = |model: &CallConfig| {
        let name = model.to_string();
        let is_paid_for = agent.own_key().is_none_or(|(own, _)| own == model.provider);
        name != from
            && earlier.iter().all(|switch| switch.from != name && switch.to != name)
            && (is_paid_for || config.use_harness_key)
    };
    let Some(to) = config.models.iter().filter_map(|model| model.parse().ok()).find(is_open) else {
        return earlier.first().map_or(Ok(recovery), |first| Err(beside(failure, first)));
    };
    agent.session().append(&FellBack { turn, step, from, to: to.to_string(), failure, chosen })?;
    Ok(Remedy::Retry)
}

/// The last model's failure, which alone would not say why that model was asked.
fn beside(mut failure: Failure, FellBack { from, failure: first, .. }: &FellBack) -> Error {
    failure.message += &format!("; it stood in for {from}, which failed with {}", first.code);
    failure.into()
}

/// An effort or an output limit is one model's, so only the sampling settings carry over.
async fn substitute(
    event: ConfigureRequest,
    next: Next<ConfigureRequest>,
) -> Result<CallConfig, Error> {
    let latest = so_far(&event.agent, event.turn).await?.pop();
    let wanted = next.run(event).await?;
    match latest.filter(|switch| switch.chosen.to_string() == wanted.to_string()) {
        None => Ok(wanted),
        Some(switch) => {
            let mut model: CallConfig = switch.to.parse()?;
            (model.temperature, model.stop) = (wanted.temperature, wanted.stop);
            Ok(model)
        }
    }
}

async fn note_the_choice(
    mut event: ShapeRequest,
    next: Next<ShapeRequest>,
) -> Result<RequestHeader, Error> {
    if let Some(switch) = so_far(&event.agent, event.turn).await?.pop()
        && switch.to == event.header.config.to_string()
    {
        event.header.stands_in_for = Some(switch.chosen);
    }
    next.run(event).await
}

async fn so_far(agent: &Agent, turn: u32) -> Result<Vec<FellBack>, Error> {
    let Switches(mut switches) = agent.session().project().await?;
    switches.retain(|switch| switch.turn == turn);
    Ok(switches)
}

/// The log event `llm/fallback`: a model failed, and the next attempt goes to another.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FellBack {
    /// The turn.
    pub turn: u32,
    /// The step.
    pub step: u32,
    /// The model that failed, as `provider/model`.
    pub from: String,
    /// The one that takes over.
    pub to: String,
    /// What went wrong.
    pub failure: Failure,
    chosen: CallConfig,
}

impl LogEvent for FellBack {
    const TYPE: &'static str = "llm/fallback";
}

/// Those of the last turn that had any.
#[derive(Clone, Default)]
struct Switches(Vec<FellBack>);

impl Projection for Switches {
    fn apply(&mut self, event: &SessionEvent) {
        if let Some(new) = event.get::<FellBack>() {
            self.0.retain(|old| old.turn == new.turn);
            self.0.push(new);
        }
    }
}
