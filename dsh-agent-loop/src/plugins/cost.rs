//! The prices of models.

use std::collections::BTreeMap;
use std::sync::Arc;

use dsh_core::{Context, Error, Next, Plugin, code};
use dsh_llm::Usage;
use dsh_session::{LogEvent, RequestHeader};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ShapeRequest, Spending};

/// The plugin `llm-cost`: logs the price of each model that an agent uses, from which
/// [`Spending`], [`Reply::cost`](crate::Reply::cost) and a [`Budget`](crate::Budget) count.
///
/// A later change of a price does not change what was spent.
#[derive(Clone, Copy, Debug, Default)]
pub struct CostPlugin;

/// The config of [`CostPlugin`].
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[must_use]
pub struct Prices {
    /// By `provider/model`. With a final `*`, a name stands for all that start so; the longest wins.
    prices: BTreeMap<String, Price>,
}

impl Prices {
    /// None yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the price of `provider/model`. With a final `*`, it is for all names that start so.
    pub fn with(mut self, model: impl Into<String>, price: Price) -> Self {
        self.prices.insert(model.into(), price);
        self
    }

    fn of(&self, model: &str) -> Option<Price> {
        let families = self.prices.iter().filter_map(|(name, price)| {
            name.strip_suffix('*').filter(|start| model.starts_with(start)).zip(Some(price))
        });
        let nearest = || Some(families.max_by_key(|(start, _)| start.len())?.1);
        self.prices.get(model).or_else(nearest).copied()
    }
}

/// What a million tokens cost, in the one currency that you use throughout.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct Price {
    /// Input that is not cached.
    input: f64,
    /// Output, reasoning included.
    output: f64,
    /// Input read from the cache. If unset, as `input`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cache_read: Option<f64>,
    /// Input written to the cache. If unset, as `input`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cache_write: Option<f64>,
}

impl Price {
    /// For a million tokens of input and of output.
    pub fn new(input: f64, output: f64) -> Self {
        Self { input, output, cache_read: None, cache_write: None }
    }

    /// For input read from the cache, which otherwise costs as much as any.
    pub fn cache_read(self, price: f64) -> Self {
        Self { cache_read: Some(price), ..self }
    }

    /// For input written to the cache, which otherwise costs as much as any.
    pub fn cache_write(self, price: f64) -> Self {
        Self { cache_write: Some(price), ..self }
    }

    /// What this usage costs.
    pub fn of(&self, usage: &Usage) -> f64 {
        let (read, written) = (usage.cache_read_tokens, usage.cache_write_tokens);
        let counts = [Some(usage.input_tokens), Some(usage.output_tokens), read, written];
        let costs =
            counts.into_iter().zip(self.rates()).map(|(n, rate)| n.unwrap_or(0) as f64 * rate);
        costs.sum::<f64>() / 1e6
    }

    fn rates(&self) -> [f64; 4] {
        let [read, write] = [self.cache_read, self.cache_write].map(|it| it.unwrap_or(self.input));
        [self.input, self.output, read, write]
    }
}

impl Plugin for CostPlugin {
    const NAME: &'static str = "llm-cost";
    type Config = Prices;
    type Inject = ();

    fn check(&self, Prices { prices }: &Prices) -> Result<(), Error> {
        for (name, price) in prices {
            let problem = if !name.contains('/') && !name.ends_with('*') {
                "must be named `provider/model`"
            } else if price.rates().iter().any(|rate| !rate.is_finite() || *rate < 0.0) {
                "must not be negative"
            } else {
                continue;
            };
            return Err(Error::new(code::INVALID_CONFIG, format!("the price `{name}` {problem}")));
        }
        Ok(())
    }

    async fn apply(&self, cx: &Context, prices: Prices, (): ()) -> Result<(), Error> {
        let prices = Arc::new(prices);
        cx.wrap(move |event, next| log_price(prices.clone(), event, next)).map(drop)
    }
}

async fn log_price(
    prices: Arc<Prices>,
    event: ShapeRequest,
    next: Next<ShapeRequest>,
) -> Result<RequestHeader, Error> {
    let (model, session) = (event.header.config.to_string(), event.agent.session());
    if let Some(priced) = prices.of(&model).map(|price| Priced { model, price })
        && session.project::<Spending>().await?.priced.as_ref() != Some(&priced)
    {
        session.append(&priced)?;
    }
    next.run(event).await
}

/// The price of the model in use from here on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Priced {
    pub(crate) model: String,
    pub(crate) price: Price,
}

impl LogEvent for Priced {
    const TYPE: &'static str = "llm/price";
}
