//! The runs that are open on a script's thread.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;

use super::meter::Meter;
use super::{ErrorKind, HostCall, Limits, ScriptError};

/// A stopped script that is interrupted this often without returning is catching the interrupts.
const MAX_INTERRUPTS: u32 = 200;

#[derive(Default)]
pub(super) struct Report {
    pub(super) calls: Vec<(u32, HostCall)>,
    pub(super) ended: Option<Result<Option<Value>, ScriptError>>,
}

pub(super) struct OpenRun {
    pub(super) meter: Arc<Meter>,
    pub(super) unanswered: HashSet<u32>,
    pub(super) report: Report,
    pub(super) reports: UnboundedSender<Report>,
}

/// What the thread shares with the functions that the script calls.
pub(super) struct State {
    pub(super) limits: Limits,
    pub(super) runs: RefCell<HashMap<u32, OpenRun>>,
    /// The meter of the run whose order is being carried out.
    pub(super) meter: RefCell<Arc<Meter>>,
    pub(super) interrupts: Cell<u32>,
    pub(super) alive: Arc<AtomicBool>,
}

impl State {
    /// Whether to interrupt the script now.
    pub(super) fn must_interrupt(&self) -> bool {
        let Some(reason) = self.meter.borrow().stopped() else { return false };
        self.interrupts.set(self.interrupts.get() + 1);
        if self.interrupts.get() > MAX_INTERRUPTS {
            // A few built-ins turn an interrupt into a rejection. A loop around one cannot be
            // unwound, so the last resort is never to run it again.
            self.give_up(&reason);
            loop {
                std::thread::park();
            }
        }
        true
    }

    /// The script has given control back.
    pub(super) fn forgive_interrupts(&self) {
        self.interrupts.set(0);
    }

    pub(super) fn end(&self, run: u32, result: Result<Option<Value>, ScriptError>) {
        if let Some(run) = self.runs.borrow_mut().get_mut(&run) {
            run.report.ended.get_or_insert(result);
        }
    }

    /// Ends the instance. The run that is to blame learns why.
    pub(super) fn give_up(&self, reason: &ScriptError) {
        self.alive.store(false, Ordering::Release);
        for (_, mut run) in self.runs.borrow_mut().drain() {
            let to_blame = Arc::ptr_eq(&run.meter, &self.meter.borrow());
            run.report.ended =
                Some(Err(if to_blame { reason.clone() } else { ScriptError::gone() }));
            run.reports.send(run.report).ok();
        }
    }

    pub(super) fn is_stalled(&self) -> bool {
        let runs = self.runs.borrow();
        runs.values().all(|run| run.unanswered.is_empty())
            && runs.values().any(|run| run.report.ended.is_none())
    }

    pub(super) fn report(&self) {
        let stalled = self.is_stalled();
        self.runs.borrow_mut().retain(|_, run| {
            if stalled {
                let message = "the script waits for a promise that nothing can settle";
                let error = || Err(ScriptError::new(ErrorKind::Stalled, message));
                run.report.ended.get_or_insert_with(error);
            }
            let ended = run.report.ended.is_some();
            if ended || !run.report.calls.is_empty() {
                run.reports.send(std::mem::take(&mut run.report)).ok();
            }
            // Its unanswered calls are still to be rejected, which may let another run go on.
            !ended || !run.unanswered.is_empty()
        });
    }
}
