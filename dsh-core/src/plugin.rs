//! The plugin trait, functions as plugins, and the one place where their types are erased.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::inject::Bound;
use crate::{Context, Error, Inject, code, config, contain};

/// A unit of behaviour: a name, a config, the services it needs and a start function.
///
/// Config is data, kept as JSON so that it can be compared, dumped and applied again. Closures
/// and clients belong in the plugin value. For a plugin that needs no type, see [`plugin`].
///
/// ```
/// use dsh_core::{Context, Error, FiberStatus, Plugin};
///
/// struct Trace;
///
/// impl Plugin for Trace {
///     const NAME: &str = "trace";
///     type Config = ();
///     type Inject = ();
///
///     async fn apply(&self, cx: &Context, _config: (), _services: ()) -> Result<(), Error> {
///         cx.on(|status: &FiberStatus| println!("{} is {}", status.name, status.to))?;
///         Ok(())
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a plugin",
    note = "implement `Plugin` for it, or wrap a closure as `plugin(\"name\", |cx: Context, config: C, services: I| async move {{ .. }})`"
)]
pub trait Plugin: Send + Sync + 'static {
    /// The name by which a patch entry picks this plugin.
    const NAME: &'static str;

    /// Whether a reload may stop this plugin. One that holds state which users would lose, such
    /// as running agents, says `false`, and a reload that would stop it is refused.
    const RELOADABLE: bool = true;

    /// The endings, such as `.js`, of files that it runs. An entry whose `name` is such a file
    /// mounts this plugin with the config `{ file, config }`: the absolute path, which starts at the
    /// patch file's folder, and what the entry states.
    const FILE_ENDINGS: &'static [&'static str] = &[];

    /// How long [`apply`](Self::apply) may take before the start counts as failed.
    const START_TIMEOUT: Duration = Duration::from_secs(60);

    /// The settings; `()` for none. A key that the type does not know is an error.
    type Config: Serialize + DeserializeOwned + JsonSchema + Send + 'static;

    /// The services: the plugin waits for the required ones, and unloads when one leaves.
    type Inject: Inject;

    /// Registers the plugin's effects and returns. Lasting work goes in [`Context::spawn`].
    ///
    /// An error or a panic undoes what was registered and fails this plugin alone.
    fn apply(
        &self,
        cx: &Context,
        config: Self::Config,
        services: Self::Inject,
    ) -> impl Future<Output = Result<(), Error>> + Send;

    /// Checks what the config's type cannot. It runs before a reload stops anything.
    fn check(&self, _config: &Self::Config) -> Result<(), Error> {
        Ok(())
    }

    /// The name of this value, for types whose values differ.
    fn name(&self) -> &str {
        Self::NAME
    }
}

/// Makes a plugin of a function. Its parameter types are the config and the services.
pub fn plugin<C, I, F, Fut>(name: impl Into<String>, apply: F) -> FnPlugin<C, I, F>
where
    C: Serialize + DeserializeOwned + JsonSchema + Send + 'static,
    I: Inject,
    F: Fn(Context, C, I) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<(), Error>> + Send,
{
    FnPlugin { name: name.into(), apply, types: PhantomData }
}

/// The plugin that [`plugin`] makes.
pub struct FnPlugin<C, I, F> {
    name: String,
    apply: F,
    types: PhantomData<fn(C, I)>,
}

#[diagnostic::do_not_recommend]
impl<C, I, F, Fut> Plugin for FnPlugin<C, I, F>
where
    C: Serialize + DeserializeOwned + JsonSchema + Send + 'static,
    I: Inject,
    F: Fn(Context, C, I) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<(), Error>> + Send,
{
    const NAME: &'static str = "function";
    type Config = C;
    type Inject = I;

    async fn apply(&self, cx: &Context, config: C, services: I) -> Result<(), Error> {
        (self.apply)(cx.clone(), config, services).await
    }

    fn name(&self) -> &str {
        &self.name
    }
}

impl<C, I, F> fmt::Debug for FnPlugin<C, I, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FnPlugin").field(&self.name).finish()
    }
}

pub(crate) type AnyPlugin = Arc<dyn Erased>;

pub(crate) trait Erased: Send + Sync {
    fn label(&self) -> &str;
    fn reloadable(&self) -> bool;
    fn start_timeout(&self) -> Duration;
    fn file_endings(&self) -> &'static [&'static str];
    fn required(&self) -> Vec<&'static str>;
    fn schema(&self, generator: &mut SchemaGenerator) -> Schema;
    fn validate(&self, config: &Value) -> Result<(), Error>;
    fn start<'a>(&'a self, config: &'a Value, bound: Bound) -> BoxFuture<'a, Result<(), Error>>;
}

// Apart from the trait, whose methods are compiled again for each plugin.
impl dyn Erased {
    pub(crate) fn runs_file(&self, name: &str) -> bool {
        self.file_endings().iter().any(|ending| name.to_ascii_lowercase().ends_with(ending))
    }

    pub(crate) async fn start_in_time(&self, config: &Value, bound: Bound) -> Result<(), Error> {
        let limit = self.start_timeout();
        tokio::time::timeout(limit, self.start(config, bound)).await.unwrap_or_else(|_| {
            let message = format!("still starting after {limit:?}; spawn lasting work instead");
            Err(Error::new(code::START_TIMEOUT, message))
        })
    }
}

fn checked<P: Plugin>(plugin: &P, config: &Value) -> Result<P::Config, Error> {
    let config = config::parse(config)?;
    let invalid = |error: Error| error.context("invalid config").with_code(code::INVALID_CONFIG);
    plugin.check(&config).map_err(invalid)?;
    Ok(config)
}

impl<P: Plugin> Erased for P {
    fn label(&self) -> &str {
        self.name()
    }

    fn reloadable(&self) -> bool {
        P::RELOADABLE
    }

    fn start_timeout(&self) -> Duration {
        P::START_TIMEOUT
    }

    fn file_endings(&self) -> &'static [&'static str] {
        P::FILE_ENDINGS
    }

    fn required(&self) -> Vec<&'static str> {
        let mut names = Vec::new();
        P::Inject::required(&mut names);
        names
    }

    fn schema(&self, generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<P::Config>()
    }

    fn validate(&self, config: &Value) -> Result<(), Error> {
        contain(|| checked(self, config))?.map(drop)
    }

    fn start<'a>(&'a self, config: &'a Value, bound: Bound) -> BoxFuture<'a, Result<(), Error>> {
        async move {
            let (config, services) = (checked(self, config)?, P::Inject::resolve(&bound)?);
            self.apply(&bound.cx, config, services).await
        }
        .boxed()
    }
}
