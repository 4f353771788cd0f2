//! One QuickJS heap, with the driver that stands between it and the host.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rquickjs::context::{EvalOptions, intrinsic as has};
use rquickjs::function::IntoArgs;
use rquickjs::{
    Context, Ctx, FromJs, Function, Module, Object, Persistent, Promise, Runtime, Value,
};

use super::natives::{self, SCRIPT_FILE};
use super::state::State;
use super::{ErrorKind, Script, ScriptError};
use crate::typescript::{self, Form};

const DRIVER: &str = include_str!("driver.js");
/// Freed for an interrupt, which in a full heap could not be made and so could be caught.
const RESERVE_BYTES: usize = 64 << 10;
/// How long a stopped run's promise jobs may go on before its instance is given up.
const WIND_DOWN: Duration = Duration::from_secs(2);

type Language = (
    has::Date,
    has::Eval,
    has::RegExpCompiler,
    has::RegExp,
    has::Json,
    has::Proxy,
    has::MapSet,
    has::TypedArrays,
    has::Promise,
    has::WeakRef,
);
type Reserve = Rc<RefCell<Option<Persistent<rquickjs::String<'static>>>>>;

pub(super) enum Task {
    Check,
    Run,
    Load,
    Call { method: String, args: String },
}

/// Values are declared before the heap that holds them, and so are dropped first.
pub(super) struct Realm {
    driver: Persistent<Object<'static>>,
    reserve: Reserve,
    state: Rc<State>,
    context: Context,
    runtime: Runtime,
}

impl Realm {
    pub(super) fn new(state: &Rc<State>) -> rquickjs::Result<Self> {
        let runtime = Runtime::new()?;
        runtime.set_max_stack_size(state.limits.stack_bytes);
        let context = Context::custom::<Language>(&runtime)?;
        let driver = context.with(|ctx| {
            let make: Function = evaluate(&ctx, "<driver>", DRIVER.into())?;
            let driver: Object = make.call((natives::object(&ctx, state)?,))?;
            rquickjs::Result::Ok(Persistent::save(&ctx, driver))
        })?;
        let reserve = Reserve::default();
        let (watched, to_free) = (state.clone(), Rc::downgrade(&reserve));
        runtime.set_interrupt_handler(Some(Box::new(move || {
            let interrupt = watched.must_interrupt();
            if interrupt && let Some(reserve) = to_free.upgrade() {
                reserve.take();
            }
            interrupt
        })));
        runtime.set_memory_limit(state.limits.memory_bytes + RESERVE_BYTES);
        let mut realm = Self { driver, reserve, state: state.clone(), context, runtime };
        realm.recover();
        Ok(realm)
    }

    /// Makes ready for the next order after a failure, if that can be done.
    pub(super) fn recover(&mut self) -> bool {
        self.reserve.take();
        self.reserve.replace(self.context.with(|ctx| {
            let text = rquickjs::String::from_str(ctx.clone(), &" ".repeat(RESERVE_BYTES));
            text.ok().map(|text| Persistent::save(&ctx, text))
        }));
        self.reserve.borrow().is_some() && !self.runtime.is_job_pending()
    }

    pub(super) fn start(&self, run: u32, task: Task, script: &Script) -> Result<(), ScriptError> {
        let form = match task {
            Task::Call { method, args } => {
                return self.enter(|ctx| self.drive(ctx, "call", (run, method, args)));
            }
            Task::Load => Form::Module,
            Task::Check | Task::Run => Form::Body,
        };
        let source = typescript::erase(&script.source, form)?;
        self.context.with(|ctx| {
            let failed = |error| natives::caught(&ctx, error);
            let not_compiled = |error| match failed(error) {
                error if error.kind == ErrorKind::Memory => error,
                error => ScriptError { kind: ErrorKind::Syntax, ..error },
            };
            let prepare = || {
                let prelude = format!("(function (host) {{{}\n}})", script.prelude);
                let prelude: Function = evaluate(&ctx, "<prelude>", prelude)?;
                self.drive::<()>(&ctx, "prepare", (run, prelude, script.input.to_string()))
            };
            if form == Form::Module {
                let module =
                    Module::declare(ctx.clone(), SCRIPT_FILE, source).map_err(not_compiled)?;
                let (module, evaluated) = prepare().and_then(|()| module.eval()).map_err(failed)?;
                let exports = module.namespace().map_err(failed)?;
                return self.drive(&ctx, "load", (run, evaluated, exports)).map_err(failed);
            }
            // The wrapper adds no line. Comments are gone, so none can hide its end.
            let body = format!("(async function () {{{source}}})");
            let body: Function = evaluate(&ctx, SCRIPT_FILE, body).map_err(not_compiled)?;
            if matches!(task, Task::Check) {
                self.state.end(run, Ok(None));
                return Ok(());
            }
            prepare().and_then(|()| self.drive(&ctx, "run", (run, body))).map_err(failed)
        })
    }

    pub(super) fn answer(
        &self,
        answers: impl IntoIterator<Item = (u32, bool, String)>,
    ) -> Result<(), ScriptError> {
        self.enter(|ctx| {
            answers.into_iter().try_for_each(|answer| self.drive(ctx, "answer", answer))
        })
    }

    pub(super) fn forget(&self, run: u32) {
        self.enter(|ctx| self.drive(ctx, "forget", (run,))).ok();
    }

    /// Runs promise jobs until none is left, and gives the first failure that the script could
    /// not catch. After one, jobs go on only to `wind_down`, under constant interrupts.
    pub(super) fn run_jobs(
        &self,
        mut failure: Option<ScriptError>,
        wind_down: bool,
    ) -> Option<ScriptError> {
        let meter = self.state.meter.borrow().clone();
        let mut stopped_at = None;
        loop {
            if let Some(error) = &failure {
                meter.stop(error.clone());
            }
            let stopped = meter.stopped();
            let out_of_patience = stopped.as_ref().is_some_and(|error| {
                let since = stopped_at.get_or_insert_with(Instant::now);
                !wind_down || error.kind == ErrorKind::Memory || since.elapsed() > WIND_DOWN
            });
            if out_of_patience || !self.runtime.is_job_pending() {
                return stopped.map(|error| error.at(failure.and_then(|error| error.line)));
            }
            self.state.forgive_interrupts();
            // `tick` settles after the jobs that are queued now, which gives control back even
            // if each of them queues another.
            let round = self.enter(|ctx| self.drive::<Promise>(ctx, "tick", ())?.finish());
            failure = failure.or(round.err());
        }
    }

    /// With no memory left, QuickJS drops the job that would pass a failure on, which looks like
    /// a promise that never settles.
    pub(super) fn explain_stall(&self) -> Option<ScriptError> {
        let (used, limit) =
            (self.runtime.memory_usage().malloc_size, self.state.limits.memory_bytes);
        if usize::try_from(used).is_ok_and(|used| used > limit - limit / 16) {
            return Some(natives::out_of_memory());
        }
        self.run_jobs(self.enter(|ctx| self.drive(ctx, "awaitAgain", ())).err(), true)
    }

    fn enter(
        &self,
        work: impl for<'js> FnOnce(&Ctx<'js>) -> rquickjs::Result<()>,
    ) -> Result<(), ScriptError> {
        self.context.with(|ctx| work(&ctx).map_err(|error| natives::caught(&ctx, error)))
    }

    fn drive<'js, T: FromJs<'js>>(
        &self,
        ctx: &Ctx<'js>,
        method: &str,
        args: impl IntoArgs<'js>,
    ) -> rquickjs::Result<T> {
        self.driver.clone().restore(ctx)?.get::<_, Function>(method)?.call(args)
    }
}

fn evaluate<'js, T: FromJs<'js>>(
    ctx: &Ctx<'js>,
    file: &str,
    source: String,
) -> rquickjs::Result<T> {
    let mut options = EvalOptions::default();
    options.strict = true;
    options.filename = Some(file.into());
    ctx.eval_with_options::<Value, _>(source, options)?.get()
}
