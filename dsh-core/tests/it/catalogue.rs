//! A kernel with a catalogue of plugins that show what a composition did.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use dsh_core::compose::{Bundle, Composition, Loader, Patch, WatchPlugin};
use dsh_core::{Context, Environment, Error, Kernel, Plugin, plugin};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Server {
    #[serde(default = "default_port")]
    pub(crate) port: u16,
    pub(crate) tls: Option<Tls>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Tls {
    pub(crate) verify: bool,
}

fn default_port() -> u16 {
    80
}

pub(crate) struct Pinned;

impl Plugin for Pinned {
    const NAME: &str = "pinned";
    const RELOADABLE: bool = false;
    type Config = Value;
    type Inject = ();

    async fn apply(&self, _: &Context, _: Value, (): ()) -> Result<(), Error> {
        Ok(())
    }
}

/// What a running `probe` was given.
struct Given(Value, Context);

pub(crate) struct Rig {
    pub(crate) kernel: Kernel,
    pub(crate) cx: Context,
    pub(crate) log: Log,
    /// While set, the plugin `policy` fails to start.
    pub(crate) outage: Arc<AtomicBool>,
    pub(crate) folder: TempDir,
}

impl Rig {
    pub(crate) fn new() -> Self {
        Self::with(Environment::empty())
    }

    pub(crate) fn with(environment: Environment) -> Self {
        let kernel = Kernel::with_environment(environment).unwrap();
        let (cx, folder) = (kernel.context().clone(), tempfile::tempdir().unwrap());
        Self { kernel, cx, log: Log::default(), outage: Arc::default(), folder }
    }

    pub(crate) fn catalogue(&self) -> Bundle {
        let (log, outage) = (self.log.clone(), self.outage.clone());
        let probe = plugin("probe", move |cx: Context, config: Value, (): ()| {
            let (log, id) = (log.clone(), cx.fiber().name().to_owned());
            async move {
                log.push(format!("start {id}"));
                cx.on(answer_as(&id))?;
                cx.register(&id, Given(config, cx.clone()))?;
                log.on_cleanup(&cx, format!("stop {id}")).map(drop)
            }
        });
        let server = plugin("server", |cx: Context, server: Server, (): ()| async move {
            cx.register(cx.fiber().name(), Given(server.port.into(), cx.clone())).map(drop)
        });
        let broken = plugin("broken", |_: Context, why: Option<String>, (): ()| async move {
            Err(why.map_or_else(boom, Error::other))
        });
        let policy =
            simple("policy", move |cx| if outage.load(SeqCst) { Err(boom()) } else { deny(cx) });
        Bundle::new("catalogue")
            .offer(probe)
            .offer(server)
            .offer(broken)
            .offer(policy)
            .offer(Pinned)
            .offer(WatchPlugin)
            .offer(db_provider(&self.log))
            .offer(db_user(&self.log))
    }

    /// The catalogue with these layers, labelled `1.yml`, `2.yml` and so on.
    pub(crate) fn layers(&self, layers: &[&str]) -> Composition {
        (1..).zip(layers).fold(Composition::new().layer(self.catalogue()), |below, (n, text)| {
            below.layer(Patch::yaml(&format!("{n}.yml"), text))
        })
    }

    pub(crate) async fn boot(&self, layers: &[&str]) -> Result<Arc<Loader>, Error> {
        Loader::start(&self.cx, self.layers(layers)).await
    }

    pub(crate) fn file(&self) -> PathBuf {
        self.folder.path().join("user.yml")
    }

    pub(crate) fn write(&self, contents: impl AsRef<[u8]>) {
        std::fs::write(self.file(), contents).unwrap();
    }

    pub(crate) async fn boot_file(&self, contents: impl AsRef<[u8]>) -> Result<Arc<Loader>, Error> {
        self.write(contents);
        Loader::start(&self.cx, self.layers(&[]).layer(Patch::file(self.file()))).await
    }

    /// The config of each running `probe` and the port of each `server`, by id.
    pub(crate) fn configs(&self) -> Value {
        let given = self.cx.registered::<Given>();
        let configs: BTreeMap<_, _> = given.visible().map(|(id, given)| (id, &given.0)).collect();
        serde_json::to_value(configs).unwrap()
    }

    pub(crate) fn context_of(&self, id: &str) -> Context {
        self.cx.registered::<Given>().get(id).unwrap().1.clone()
    }
}

/// A patch that inserts these entries, written in flow style.
pub(crate) fn insert(entries: &[&str]) -> String {
    let lines: String = entries.iter().map(|entry| format!("    - {{ {entry} }}\n")).collect();
    format!("- insert:\n{lines}")
}

pub(crate) fn ids(loader: &Loader) -> Vec<String> {
    loader.entries().into_iter().map(|entry| entry.id).collect()
}
