//! The host's side of a script's thread.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use serde_json::{Value, json};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::meter::Meter;
use super::realm::Task;
use super::state::Report;
use super::worker::{self, Order};
use super::{ErrorKind, HostCall, HostError, Limits, Script, ScriptError};

/// How long a script that is out of time has to say where it was.
const GRACE: Duration = Duration::from_millis(500);

/// How a run, or a call of an instance, ended.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ScriptOutcome {
    /// What it returned, with `None` for `undefined`.
    pub result: Result<Option<Value>, ScriptError>,
    /// What it printed with `console`, even if it then failed.
    pub logs: Vec<String>,
}

/// A loaded module, which keeps its state between calls. Dropping it ends its thread.
#[derive(Debug)]
pub struct Instance {
    orders: mpsc::Sender<Order>,
    alive: Arc<AtomicBool>,
    limits: Limits,
    next_run: AtomicU32,
    pub(super) load_logs: Vec<String>,
}

impl Instance {
    pub(super) fn start(script: &Script) -> Self {
        let (orders, alive) = worker::spawn(script.clone());
        let (next_run, load_logs) = Default::default();
        Self { orders, alive, limits: script.limits, next_run, load_logs }
    }

    /// Calls `method(host, ...args)` and awaits what it returns. Its first argument has `call`
    /// and `fail`, as the prelude's does, and reaches the `host` of this call alone, which is
    /// used as in [`Script::run`].
    ///
    /// Calls take turns wherever they await. One that throws, spins or is cancelled fails alone,
    /// and its unanswered host calls are rejected. If no call is waiting for its host, those that
    /// have not ended are [`ErrorKind::Stalled`]. If one call resumes another through a promise
    /// that they share, the time, prints and `fail` of that stretch count as the first's.
    ///
    /// # Cancel safety
    /// Dropping the future stops the call, as `cancel` does.
    pub async fn call<F>(
        &self,
        method: &str,
        args: Vec<Value>,
        host: impl FnMut(HostCall) -> F,
        cancel: &CancellationToken,
    ) -> ScriptOutcome
    where
        F: Future<Output = Result<Value, HostError>>,
    {
        match self.crossing(&Value::Array(args)) {
            Ok(args) => {
                self.perform(Task::Call { method: method.into(), args }, host, cancel).await
            }
            Err(message) => ScriptOutcome {
                result: Err(ScriptError::new(ErrorKind::OutputLimit, message)),
                logs: Vec::new(),
            },
        }
    }

    /// False once it has run out of memory or could not be interrupted. Every call then gives
    /// [`ErrorKind::Gone`]; load the script again.
    pub fn is_alive(&self) -> bool {
        self.alive.load(Ordering::Acquire)
    }

    /// What the module printed while it loaded.
    pub fn load_logs(&self) -> &[String] {
        &self.load_logs
    }

    pub(super) async fn perform<F>(
        &self,
        task: Task,
        host: impl FnMut(HostCall) -> F,
        cancel: &CancellationToken,
    ) -> ScriptOutcome
    where
        F: Future<Output = Result<Value, HostError>>,
    {
        let id = self.next_run.fetch_add(1, Ordering::Relaxed);
        let run = Run { instance: self, id, meter: Arc::new(Meter::new(self.limits)) };
        let result = tokio::select! {
            biased;
            () = cancel.cancelled() => Err(ScriptError::cancelled()),
            result = run.serve(task, host) => result,
            error = run.out_of_time() => Err(error),
        };
        ScriptOutcome { result, logs: run.meter.take_logs() }
    }

    fn crossing(&self, value: &Value) -> Result<String, String> {
        let (json, limit) = (value.to_string(), self.limits.value_bytes);
        if json.len() > limit {
            return Err(format!("a value of {} bytes is over the limit of {limit}", json.len()));
        }
        Ok(json)
    }
}

struct Run<'a> {
    instance: &'a Instance,
    id: u32,
    meter: Arc<Meter>,
}

impl Run<'_> {
    async fn serve<F>(
        &self,
        task: Task,
        mut host: impl FnMut(HostCall) -> F,
    ) -> Result<Option<Value>, ScriptError>
    where
        F: Future<Output = Result<Value, HostError>>,
    {
        let (reports, mut inbox) = tokio::sync::mpsc::unbounded_channel();
        self.send(Order::Start { run: self.id, task, meter: self.meter.clone(), reports })?;
        let mut working = FuturesUnordered::new();
        loop {
            let mut ready = Vec::new();
            let mut result = None;
            tokio::select! {
                biased;
                report = inbox.recv() => {
                    let Report { calls, ended } = report.ok_or_else(ScriptError::gone)?;
                    for (request, call) in calls {
                        let line = call.line;
                        working.push(host(call).map(move |answer| (request, line, answer)));
                    }
                    result = ended;
                }
                Some(answer) = working.next() => ready.push(answer),
            }
            // Answers that are ready together arrive together, and so do the calls they lead to.
            ready.extend(std::iter::from_fn(|| working.next().now_or_never().flatten()));
            let answers = ready.into_iter().map(|(request, line, answer)| {
                self.encode(request, answer).map_err(|error| error.at(line))
            });
            let answers = answers.collect::<Result<Vec<_>, _>>()?;
            if let Some(result) = result {
                return result;
            }
            if !answers.is_empty() {
                // If the thread has ended, its last report says why.
                self.send(Order::Answer { run: self.id, answers }).ok();
            }
        }
    }

    fn encode(
        &self,
        request: u32,
        answer: Result<Value, HostError>,
    ) -> Result<(u32, bool, String), ScriptError> {
        match answer.and_then(|value| self.instance.crossing(&value).map_err(HostError::new)) {
            Ok(json) => Ok((request, true, json)),
            Err(HostError { fatal: true, code, message }) => {
                Err(ScriptError::fatal(code.unwrap_or_default(), message))
            }
            Err(HostError { code, message, .. }) => {
                Ok((request, false, json!({ "message": message, "code": code }).to_string()))
            }
        }
    }

    /// The thread watches its own time, but not inside a long built-in such as `sort`.
    async fn out_of_time(&self) -> ScriptError {
        let total = self.instance.limits.total;
        let mut deadline = pin!(sleep(total));
        loop {
            tokio::select! {
                () = &mut deadline => {
                    let message = format!("the script took more than {total:?}");
                    return ScriptError::new(ErrorKind::Timeout, message);
                }
                () = sleep(self.meter.compute_left().saturating_add(GRACE)) => {}
            }
            if let Some(error) = self.meter.stopped() {
                sleep(GRACE).await;
                return error;
            }
        }
    }

    fn send(&self, order: Order) -> Result<(), ScriptError> {
        let sent = self.instance.is_alive() && self.instance.orders.send(order).is_ok();
        sent.then_some(()).ok_or_else(ScriptError::gone)
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        self.meter.stop(ScriptError::cancelled());
        self.send(Order::End { run: self.id }).ok();
    }
}
