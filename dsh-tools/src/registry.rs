//! The `tools` service: which tools each scope sees.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use dsh_core::{Context, Effect, Error, FiberState, Plugin, Registered, Service};
use dsh_llm::ToolSpec;
use futures_util::FutureExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AnyTool, ToolsChanged, code};

/// How many names an error lists.
const MAX_LISTED: usize = 40;

/// The plugin `tools`, which provides [`Tools`].
#[derive(Clone, Copy, Debug, Default)]
pub struct ToolsPlugin;

/// The config of [`ToolsPlugin`].
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ToolsConfig {
    /// How long a cancelled body or listener may take to end by itself before it is dropped.
    pub cancel_grace_ms: u64,
    /// The original's patches name it. The plugin `code-mode` has the other modes.
    mode: Mode,
}

/// How tools are offered to the model.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    /// Each is listed in the request.
    Native,
}

impl Default for ToolsConfig {
    fn default() -> Self {
        Self { cancel_grace_ms: 4000, mode: Mode::Native }
    }
}

impl Plugin for ToolsPlugin {
    const NAME: &'static str = "tools";
    type Config = ToolsConfig;
    type Inject = ();

    async fn apply(&self, cx: &Context, config: ToolsConfig, (): ()) -> Result<(), Error> {
        cx.provide(Arc::new(Tools { grace: Duration::from_millis(config.cancel_grace_ms) }))
            .map(drop)
    }
}

/// The service `tools`: registers tools and [runs](Self::run) calls.
///
/// A scope sees its own tools and those that it inherits, and the nearest of a name wins. One view
/// serves the prompt and execution, so a hidden tool is exactly like one that does not exist.
#[derive(Debug)]
pub struct Tools {
    grace: Duration,
}

impl Service for Tools {
    const NAME: &'static str = "tools";
}

struct Offered {
    tool: AnyTool,
    is_inherited: bool,
}
struct Restricted {
    allow: Option<BTreeSet<String>>,
    deny: BTreeSet<String>,
}

impl Restricted {
    fn new(Restriction { allow, deny }: Restriction) -> Self {
        Self { allow: allow.map(BTreeSet::from_iter), deny: BTreeSet::from_iter(deny) }
    }

    fn passes(&self, name: &str) -> bool {
        !self.deny.contains(name) && self.allow.as_ref().is_none_or(|only| only.contains(name))
    }
}

impl Tools {
    /// Offers a tool in the scope of `cx` until that ends.
    ///
    /// Fails with `DUPLICATE_NAME` if the scope has one of that name, or with `INVALID_TOOL`.
    pub fn register(&self, cx: &Context, tool: impl Into<AnyTool>) -> Result<Effect, Error> {
        Self::offer(cx, tool.into(), true)
    }

    /// Like [`register`](Self::register), but the scopes below, such as an agent's children, do not
    /// inherit it.
    pub fn register_private(
        &self,
        cx: &Context,
        tool: impl Into<AnyTool>,
    ) -> Result<Effect, Error> {
        Self::offer(cx, tool.into(), false)
    }

    fn offer(cx: &Context, tool: AnyTool, is_inherited: bool) -> Result<Effect, Error> {
        let ToolSpec { name, parameters, .. } = tool.spec().clone();
        let problem = if name.trim().is_empty() {
            "its name is empty"
        } else if parameters.get("type").is_none_or(|kind| kind != "object") {
            "its arguments must be a struct with named fields, or `()`"
        } else if tool.0.timeout.is_some_and(|timeout| timeout.is_zero()) {
            "its timeout is zero"
        } else {
            return cx
                .register_announced(&name, Offered { tool, is_inherited }, ToolsChanged)
                .map_err(|error| error.context("tool"));
        };
        Err(Error::new(code::INVALID_TOOL, format!("cannot register the tool `{name}`: {problem}")))
    }

    /// Hides inherited tools from the scope of `cx` and those below, until `cx` ends. It never
    /// hides the tools of that scope or of one below.
    ///
    /// Fails with `INVALID_RESTRICTION` outside a scope, or for a name that is not inherited.
    /// Names go unchecked for a plugin that starts during a boot, restart or reload: the tool may
    /// not be back yet, and failing would leave it unrestricted.
    pub fn restrict(&self, cx: &Context, restriction: Restriction) -> Result<Effect, Error> {
        let settled = cx.settled(|| cx.registered::<Offered>()).now_or_never();
        let checks_names = settled.is_some() || cx.fiber().state() != FiberState::Loading;
        let tools = settled.and_then(Result::ok).unwrap_or_else(|| cx.registered());
        let inherited = tools.all().filter(|(distance, _, it)| *distance > 0 && it.is_inherited);
        let inherited: BTreeSet<_> = inherited.map(|(_, name, _)| name).collect();
        let unknown = restriction.names().find(|name| checks_names && !inherited.contains(name));
        let problem = if cx.scope().is_none() {
            "only a scope, such as an agent's, can be restricted".into()
        } else if let Some(name) = unknown {
            format!("there is no tool `{name}` to restrict; {}", listing(inherited.into_iter()))
        } else {
            return cx.register_announced(
                &uuid::Uuid::new_v4().to_string(),
                Restricted::new(restriction),
                ToolsChanged,
            );
        };
        Err(Error::new(code::INVALID_RESTRICTION, problem))
    }

    /// The tools that `cx` sees now.
    pub fn view(&self, cx: &Context) -> ToolView {
        ToolView::of(cx)
    }

    /// How long a cancelled body may take to end by itself.
    pub fn cancel_grace(&self) -> Duration {
        self.grace
    }
}

fn listing<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let listed: Vec<_> = names.by_ref().take(MAX_LISTED).collect();
    match (listed.join(", "), names.count()) {
        (none, _) if none.is_empty() => "there are no tools".into(),
        (listed, 0) => format!("the tools are: {listed}"),
        (listed, more) => format!("the tools are: {listed} and {more} more"),
    }
}

pub(crate) fn unknown_tool(cx: &Context, name: &str) -> Error {
    let view = ToolView::of(cx);
    let known = listing(view.specs().map(|spec| spec.name.as_str()));
    Error::new(code::UNKNOWN_TOOL, format!("unknown tool `{name}`; {known}"))
}

/// A filter on the tools that a scope inherits. A tool must pass both lists of every one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Restriction {
    /// If given, the only tools to keep.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow: Option<Vec<String>>,
    /// Tools to hide.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deny: Vec<String>,
}

impl Restriction {
    /// Hides all but these, and so also any that is registered later.
    pub fn allow(names: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { allow: Some(names.into_iter().map(Into::into).collect()), deny: Vec::new() }
    }

    /// Hides these.
    pub fn deny(names: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { allow: None, deny: names.into_iter().map(Into::into).collect() }
    }

    /// The tools on either list.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.allow.iter().flatten().chain(&self.deny).map(String::as_str)
    }
}

/// The tools that a scope saw at one moment. Two views are equal if nothing changed between them.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolView {
    tools: Registered<Offered>,
    restrictions: Registered<Restricted>,
}

impl ToolView {
    pub(crate) fn of(cx: &Context) -> Self {
        Self { tools: cx.registered(), restrictions: cx.registered() }
    }

    /// The visible tool of this name.
    pub fn get(&self, name: &str) -> Option<&AnyTool> {
        let mut reaching =
            self.tools.all().filter(|(distance, _, it)| *distance == 0 || it.is_inherited);
        let (distance, _, offered) = reaching.find(|(_, found, _)| *found == name)?;
        let mut nearer = self.restrictions.all().filter(|(own, ..)| *own < distance);
        let passes = nearer.all(|(.., it)| it.passes(name));
        passes.then_some(&offered.tool)
    }

    /// Whether a tool of this name is registered, although it may be hidden.
    pub fn is_registered(&self, name: &str) -> bool {
        self.tools.get(name).is_some()
    }

    /// What the model is told of the visible tools, sorted by name.
    pub fn specs(&self) -> impl Iterator<Item = &ToolSpec> {
        self.tools.visible().filter_map(|(name, _)| self.get(name)).map(AnyTool::spec)
    }
}
