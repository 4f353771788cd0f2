//! A script's thread: it takes orders, runs the script until it has to wait, and reports.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;

use super::meter::Meter;
use super::realm::{Realm, Task};
use super::state::{OpenRun, Report, State};
use super::{ErrorKind, Limits, Script};

/// Room for the frames that QuickJS does not count.
const STACK_MARGIN: usize = 2 << 20;
/// How long the `catch` and `finally` blocks of an ended run may compute.
const CLEAN_UP: Duration = Duration::from_secs(1);
pub(super) enum Order {
    Start {
        run: u32,
        task: Task,
        meter: Arc<Meter>,
        reports: UnboundedSender<Report>,
    },
    /// For each request: whether it succeeded, and its value or error as JSON.
    Answer {
        run: u32,
        answers: Vec<(u32, bool, String)>,
    },
    End {
        run: u32,
    },
}

/// If the thread cannot start, every order fails to send.
pub(super) fn spawn(script: Script) -> (mpsc::Sender<Order>, Arc<AtomicBool>) {
    let (orders, inbox) = mpsc::channel();
    let alive = Arc::new(AtomicBool::new(true));
    let flag = alive.clone();
    let stack = script.limits.stack_bytes + STACK_MARGIN;
    let thread = std::thread::Builder::new().name("dsh-script".into()).stack_size(stack);
    thread.spawn(move || work(&script, &inbox, flag)).ok();
    (orders, alive)
}

fn work(script: &Script, inbox: &mpsc::Receiver<Order>, alive: Arc<AtomicBool>) {
    let limits = script.limits;
    let meter = RefCell::new(Arc::new(Meter::new(limits)));
    let (runs, interrupts) = Default::default();
    let state = Rc::new(State { limits, runs, meter, interrupts, alive });
    let Ok(mut realm) = Realm::new(&state) else { return };
    let mut is_module = false;
    while let Ok(order) = inbox.recv() {
        let (run, meter) = match &order {
            Order::Start { run, meter, reports, task } => {
                is_module |= matches!(task, Task::Load);
                let (unanswered, report) = Default::default();
                let (meter, reports) = (meter.clone(), reports.clone());
                let open = OpenRun { meter: meter.clone(), unanswered, report, reports };
                state.runs.borrow_mut().insert(*run, open);
                (*run, meter)
            }
            Order::Answer { run, answers } => {
                let mut runs = state.runs.borrow_mut();
                let Some(open) = runs.get_mut(run) else { continue };
                if open.meter.stopped().is_some() {
                    continue;
                }
                for (request, ..) in answers {
                    open.unanswered.remove(request);
                }
                (*run, open.meter.clone())
            }
            Order::End { .. } if !is_module => return,
            Order::End { run } => {
                (*run, Arc::new(Meter::new(Limits { compute: CLEAN_UP, ..limits })))
            }
        };
        state.meter.replace(meter.clone());
        state.forgive_interrupts();
        meter.resume();
        let began = match order {
            Order::Start { .. } if meter.stopped().is_some() => Ok(()),
            Order::Start { task, .. } => realm.start(run, task, script),
            Order::Answer { answers, .. } => realm.answer(answers),
            Order::End { .. } => {
                let open = state.runs.borrow_mut().remove(&run);
                realm.forget(run);
                realm.answer(open.into_iter().flat_map(|open| open.unanswered).map(rejection))
            }
        };
        let failure = realm.run_jobs(began.err(), is_module);
        let failure = failure.or_else(|| state.is_stalled().then(|| realm.explain_stall())?);
        meter.pause();
        if let Some(error) = failure {
            if error.kind == ErrorKind::Memory || !realm.recover() {
                return state.give_up(&error);
            }
            if let Some(open) = state.runs.borrow_mut().get_mut(&run) {
                open.report.ended = Some(Err(error));
            }
        }
        state.report();
    }
}

fn rejection(request: u32) -> (u32, bool, String) {
    (request, false, r#"{"message":"the call has ended"}"#.into())
}
