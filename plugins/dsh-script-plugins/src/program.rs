//! Starts a script in the engine, and collects what it registers.

use std::future::ready;
use std::time::Duration;

use dsh_script::{HostCall, HostError, Instance, Limits, Script};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::ScriptPluginsConfig;
use crate::code::INVALID_SCRIPT_PLUGIN;
use crate::declared::Declared;
use crate::problem::Problem;

/// Keeps the functions, and sends the host all else. It enforces no right: a script can change the
/// built-ins that it uses.
const PRELUDE: &str = r#"
const tools = new Map(), listeners = [];
const callable = (it, what) => {
  if (typeof it !== "function") throw new TypeError(`${what} must be a function`);
  return it;
};
return (exports) => ({
  async start(host, config) {
    let sent = [];
    const send = (method, data) => {
      if (!sent) throw new Error(`cx.${method} works only while the plugin starts`);
      sent.push(host.call(method, data));
    };
    await callable(exports.default, "`export default`")({
      tool({ run, ...rest }) { send("tool", rest); tools.set(rest.name, callable(run, "`run`")); },
      section(section) { send("section", section); },
      on(event, listener) { send("on", event); listeners.push(callable(listener, "a listener")); },
    }, config);
    const all = Promise.all(sent);
    sent = null;
    await all;
  },
  tool: (host, name, args, call) =>
    tools.get(name)(args, { ...call, tool: (name, args = {}) => host.call("tool", name, args) }),
  listener: (_, index, event) => listeners[index](event),
});"#;

/// A script with its config.
pub(crate) struct Program {
    script: Script,
    config: Value,
}

impl Program {
    pub(crate) fn new(source: &str, config: &Value, settings: ScriptPluginsConfig) -> Self {
        let mut limits = Limits::default();
        limits.compute = Duration::from_millis(settings.compute_ms.get());
        // A tool may wait for an approval. The pipeline enforces its deadline.
        limits.total = Duration::MAX;
        limits.memory_bytes = settings.max_memory_bytes;
        limits.output_bytes = limits.value_bytes;
        let config = if config.is_null() { serde_json::json!({}) } else { config.clone() };
        Self { script: Script::new(source).prelude(PRELUDE).limits(limits), config }
    }

    pub(crate) async fn start(&self, id: &str) -> Result<(Instance, Declared), Problem> {
        let (mut declared, never) = (Declared::default(), CancellationToken::new());
        let instance = self.script.load(&never).await?;
        trace_logs(id, instance.load_logs());
        let register = |call: HostCall| {
            let argument = call.args.into_iter().next().unwrap_or_default();
            let added = declared.add(&call.name, argument, call.line).map(|()| Value::Null);
            ready(added.map_err(|error| HostError::fatal(INVALID_SCRIPT_PLUGIN, error.message())))
        };
        let outcome = instance.call("start", vec![self.config.clone()], register, &never).await;
        trace_logs(id, &outcome.logs);
        outcome.result?;
        Ok((instance, declared))
    }
}

pub(crate) fn trace_logs(plugin: &str, logs: &[String]) {
    logs.iter().for_each(|line| tracing::info!(plugin, "{line}"));
}
