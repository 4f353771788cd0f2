//! A script's globals, and the host behind them.

use std::sync::Arc;

use dsh_core::Error;
use dsh_script::{ErrorKind, HostCall, HostError, Script, ScriptError};
use serde_json::{Value, json};

use crate::assignment::Assignment;
use crate::crew::{Crew, cancelled};
use crate::{Meta, Update, Workflow, WorkflowRun, code, options};

/// `parallel` and `pipeline` call the host only to be refused, which gives the error its line.
const PRELUDE: &str = "
const lost = e => host.fail(e instanceof RangeError ? 'ITEM_CAP' : 'INVALID_ARGUMENT', e.message);
const call = (...args) => host.call(...args).catch(lost);
const threw = error => call('threw', String(error));
const runnable = list => Array.isArray(list) && list.every(it => typeof it === 'function');
const each = (name, valid, items, work) => valid && items.length <= host.input.maxItems
  ? Promise.all(Array.from(items, (item, index) => work(item, index).catch(threw)))
  : call(name, valid ? items.length : null);
Object.assign(globalThis, {
  args: host.input.args,
  agent: (prompt, options) => call('agent', typeof prompt === 'string' ? prompt : null, options),
  phase: title => call('phase', title),
  log: text => call('log', text instanceof Error ? String(text) : text),
  parallel: tasks => each('parallel', runnable(tasks), tasks, async task => task()),
  pipeline: (items, ...stages) => each('pipeline',
    Array.isArray(items) && stages.length > 0 && runnable(stages), items, async (item, index) => {
      let value = item;
      for (const stage of stages) value = await stage(value, item, index);
      return value;
    }),
});";

pub(crate) async fn start(crew: Arc<Crew>, workflow: Workflow) -> Result<WorkflowRun, Error> {
    let Workflow { meta, script, args } = workflow;
    meta.check()?;
    let input = json!({ "args": args, "maxItems": crew.config.max_items_per_call });
    let script = Script::new(script).limits(crew.config.script_limits());
    script.check().await.map_err(failure)?;
    let (script, name) = (script.prelude(PRELUDE).input(input), meta.name.clone());
    WorkflowRun::spawn(crew.clone(), name, run(script, Host { crew, meta, phase: None }))
}

async fn run(script: Script, mut host: Host) -> Result<Value, Error> {
    let crew = host.crew.clone();
    let outcome = script.run(|call| host.answer(call), &crew.stopping).await;
    for line in outcome.logs {
        crew.tell(Update::Log(line));
    }
    outcome.result.map(Option::unwrap_or_default).map_err(failure)
}

fn failure(error: ScriptError) -> Error {
    let code = match (error.kind, &error.code) {
        (ErrorKind::Cancelled, _) => return cancelled(),
        (ErrorKind::Fatal, Some(code)) => code,
        (ErrorKind::Syntax, _) => code::SCRIPT_PARSE,
        (ErrorKind::InvalidOutput, _) => code::RESULT_UNSERIALIZABLE,
        _ => code::WORKFLOW_FAILED,
    };
    Error::new(code.to_owned(), error.to_string())
}

struct Host {
    crew: Arc<Crew>,
    meta: Meta,
    phase: Option<String>,
}

impl Host {
    /// An error stops the whole crew, and the script with it, so no `catch` can hide one.
    fn answer(&mut self, call: HostCall) -> impl Future<Output = Result<Value, HostError>> + use<> {
        let asked = self.take(&call).map_err(|error| self.crew.stop_at(call.line, error));
        let crew = self.crew.clone();
        async move {
            let answer = match asked {
                Ok(Some(assignment)) => assignment.ask(crew.clone()).await.ok(),
                Ok(None) | Err(()) => None,
            };
            if crew.stopping.is_cancelled() {
                std::future::pending::<()>().await;
            }
            Ok(answer.unwrap_or_default())
        }
    }

    fn take(&mut self, call: &HostCall) -> Result<Option<Assignment>, Error> {
        let argument = |index: usize| call.args.get(index).unwrap_or(&Value::Null);
        let usage = match (call.name.as_str(), argument(0)) {
            ("agent", Value::String(prompt)) if !prompt.trim().is_empty() => {
                let mut assignment = Assignment::new(&self.crew, prompt)?;
                (assignment.line, assignment.phase) = (call.line, self.phase.clone());
                options::apply(argument(1), &self.meta, &mut assignment)?;
                return Ok(Some(assignment));
            }
            ("phase", Value::String(title)) if !title.trim().is_empty() => {
                self.phase = Some(title.clone());
                self.crew.tell(Update::Phase(title.clone()));
                return Ok(None);
            }
            ("threw", Value::String(error)) => {
                self.crew.count_failure(&format!("a function threw {error:.500}"));
                return Ok(None);
            }
            ("log", value) => {
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                self.crew.tell(Update::Log(text));
                return Ok(None);
            }
            (name @ ("parallel" | "pipeline"), Value::Number(items)) => {
                let most = self.crew.config.max_items_per_call;
                let message = format!("{name}() got {items} items and takes at most {most}");
                return Err(Error::new(code::ITEM_CAP, message));
            }
            ("agent", _) => "agent() needs a prompt: a string that is not blank",
            ("phase", _) => "phase() needs a title: a string that is not blank",
            ("parallel", _) => "parallel() needs an array of functions, such as () => agent(..)",
            _ => "pipeline() needs an array of items, then one function for each stage",
        };
        Err(Error::new(code::INVALID_ARGUMENT, usage))
    }
}
