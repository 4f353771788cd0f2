//! The flat list of plugins to mount: groups folded in, expressions evaluated, configs checked.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::entry::short_name;
use super::entry::suggest;
use super::expression::Evaluator;
use super::tree::{Entry, Tree};
use super::yaml::Node;
use crate::plugin::AnyPlugin;
use crate::secrets::Secrets;
use crate::{Environment, Error, code};

/// One enabled entry.
#[derive(Clone)]
pub(super) struct Spec {
    pub(super) id: Arc<str>,
    pub(super) plugin: AnyPlugin,
    pub(super) config: Value,
    /// The config before its expressions were evaluated.
    pub(super) stated: Value,
    pub(super) wiring: Wiring,
    pub(super) layers: Vec<Arc<str>>,
    place: String,
    pub(super) secrets: Secrets,
}

/// What an entry states about services, with what its groups state.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Wiring {
    pub(super) inject: Vec<String>,
    pub(super) realms: BTreeMap<String, Isolation>,
    /// Outermost first.
    pub(super) intercepts: Vec<(String, Map<String, Value>)>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Isolation {
    /// Private to the entry or group with this id.
    Private(String),
    Labelled(String),
}

impl Spec {
    pub(super) fn runs_like(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.plugin, &other.plugin)
            && self.config == other.config
            && self.wiring == other.wiring
    }

    pub(super) fn describe(&self, problem: impl std::fmt::Display) -> String {
        format!("{}: entry `{}`: {problem}", self.place, self.id)
    }
}

#[derive(Default)]
pub(super) struct Plan {
    pub(super) specs: Vec<Spec>,
    pub(super) warnings: Vec<String>,
    pub(super) problems: Vec<String>,
    patches_are_broken: bool,
}

impl Plan {
    pub(super) fn new(
        catalogue: &BTreeMap<String, AnyPlugin>,
        mut tree: Tree,
        problems: Vec<String>,
        env: &Environment,
    ) -> Self {
        let mut plan = Self {
            warnings: std::mem::take(&mut tree.warnings),
            patches_are_broken: !problems.is_empty(),
            problems,
            specs: Vec::new(),
        };
        let planner = Planner { catalogue, tree: &tree, environment: env };
        for entry in tree.children(None) {
            planner.add(&mut plan, entry, &Wiring::default());
        }
        plan
    }

    /// A broken patch may have been meant to disable or confine something, so nothing may start.
    pub(super) fn may_start(&self) -> bool {
        !self.patches_are_broken
    }

    pub(super) fn verdict(&self) -> Result<(), Error> {
        let code = if self.may_start() { code::COMPOSITION_FAILED } else { code::INVALID_PATCH };
        match self.problems.as_slice() {
            [] => Ok(()),
            problems => Err(Error::list(code, "the configuration has problems", problems)),
        }
    }
}

struct Planner<'a> {
    catalogue: &'a BTreeMap<String, AnyPlugin>,
    tree: &'a Tree,
    environment: &'a Environment,
}

impl Planner<'_> {
    fn add(&self, plan: &mut Plan, entry: &Entry, outer: &Wiring) {
        if let Err(problem) = self.try_add(plan, entry, outer) {
            plan.problems.push(format!("{}: entry `{}`: {problem}", entry.place, entry.id));
        }
    }

    fn try_add(&self, plan: &mut Plan, entry: &Entry, outer: &Wiring) -> Result<(), String> {
        let mut evaluator = Evaluator::new(self.environment);
        let mut evaluate = |node: &Option<_>| match node {
            Some(node) => evaluator.evaluate(node),
            None => Ok(Value::Null),
        };
        match evaluate(&entry.fields.disabled)? {
            Value::Bool(true) => return Ok(()),
            Value::Bool(false) | Value::Null => {}
            _ => {
                return Err("`disabled` must give true or false; write `!env [NAME, false]`".into());
            }
        }
        let wiring = wire(entry, outer.clone());
        if entry.children.is_some() {
            let children = self.tree.children(Some(entry));
            children.for_each(|child| self.add(plan, child, &wiring));
            return Ok(());
        }
        let (catalogue, name) = (self.catalogue, short_name(&entry.name));
        let named = catalogue.get(name);
        let plugin = named.or_else(|| catalogue.values().find(|it| it.runs_file(name)));
        let plugin = plugin.ok_or_else(|| {
            let hint = suggest(name, catalogue.keys().map(String::as_str));
            let hint = hint.as_deref().unwrap_or("; add the bundle that offers it");
            format!("no plugin is named `{name}`{hint}")
        })?;
        let mut config = evaluate(&entry.fields.config)?;
        if named.is_none() {
            let base =
                self.environment.cwd().map_err(|error| error.to_string())?.join(&entry.folder);
            let file =
                PathBuf::from_iter(self.environment.anchor(&base, name.as_ref()).components());
            config = json!({ "file": file.to_string_lossy(), "config": config });
        }
        let spec = Spec {
            id: entry.id.as_str().into(),
            plugin: plugin.clone(),
            config,
            stated: entry.fields.config.as_ref().map(Node::unevaluated).unwrap_or_default(),
            wiring,
            layers: entry.layers.clone(),
            place: entry.place.clone(),
            secrets: evaluator.secrets,
        };
        match plugin.validate(&spec.config) {
            Ok(()) => plan.specs.push(spec),
            Err(error) => plan.problems.push(spec.describe(spec.secrets.redact(error.message()))),
        }
        Ok(())
    }
}

fn wire(entry: &Entry, mut wiring: Wiring) -> Wiring {
    let fields = &entry.fields;
    wiring.inject.extend(fields.inject.iter().flatten().cloned());
    wiring.intercepts.extend(fields.intercept.clone().into_iter().flatten());
    for (service, realm) in fields.isolate.iter().flatten() {
        let isolation = match realm {
            Value::String(label) => Isolation::Labelled(label.clone()),
            Value::Bool(true) => Isolation::Private(entry.id.clone()),
            _ => continue,
        };
        wiring.realms.insert(service.clone(), isolation);
    }
    wiring
}
