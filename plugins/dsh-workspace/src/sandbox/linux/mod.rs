//! Confines a throwaway thread, and so whatever it starts. That needs no fork and no helper program.

mod rules;
mod syscalls;

use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::sync::mpsc;
use std::thread;

use dsh_core::Error;
use rustix::process::{DumpableBehavior, Pid, set_dumpable_behavior, test_kill_process};
use rustix::thread::{CapabilitySet, CapabilitySets};
use seccompiler::BpfProgram;

pub(crate) use self::rules::has_landlock;
use super::places::Places;
use super::{Confinement, unavailable};

/// What the thread that starts a program takes upon itself.
#[derive(Debug)]
pub(crate) struct Restraints {
    /// `None` where namespaces limit the files.
    places: Option<Places>,
    terminal: Option<OwnedFd>,
    filter: BpfProgram,
}

impl Restraints {
    /// All of the confinement.
    pub(super) fn full(confinement: &Confinement, places: &Places) -> Result<Self, Error> {
        let filter = syscalls::filter(confinement, false).map_err(unavailable)?;
        Ok(Self { places: Some(places.clone()), terminal: None, filter })
    }

    /// What namespaces leave open.
    pub(super) fn beside_namespaces(confinement: &Confinement) -> Result<Self, Error> {
        let filter = syscalls::filter(confinement, true).map_err(unavailable)?;
        Ok(Self { places: None, terminal: None, filter })
    }

    /// Lets the program open its terminal again, as `/dev/stdout` does.
    pub(crate) fn allow_terminal(self, terminal: impl AsFd) -> Result<Self, Error> {
        let terminal = Some(terminal.as_fd().try_clone_to_owned().map_err(unavailable)?);
        Ok(Self { terminal, ..self })
    }

    /// Runs `spawn` restrained. The witness, where the kernel allows one, knows what it started.
    pub(crate) fn start<T: Send + 'static>(
        self,
        spawn: impl FnOnce() -> T + Send + 'static,
    ) -> Result<(T, Option<Witness>), Error> {
        // Landlock lets a child inspect the thread that started it, for as long as that lives.
        set_dumpable_behavior(DumpableBehavior::NotDumpable).map_err(unavailable)?;
        let Self { places, terminal, filter } = self;
        let Some(places) = places else {
            // Bubblewrap needs the capabilities for its namespaces, and drops them itself.
            return Ok((on_own_thread(|| apply(&filter).map(|()| spawn()))?, None));
        };
        // The threads start while the rules are made. Without rules, `spawn` is never reached.
        let (hand_over, files) = mpsc::channel();
        let inner = move || {
            apply(&filter)?;
            drop_capabilities().map_err(unavailable)?;
            rules::enforce(files.recv().map_err(unavailable)?).map(|()| spawn())
        };
        let ((report, started), (questions, asked)) = (mpsc::channel(), mpsc::channel());
        let outer = move || {
            let witnessing = rules::for_witness().map(rules::enforce).transpose();
            let _ = report.send(witnessing.and_then(|scope| Ok((on_own_thread(inner)?, scope))));
            asked.into_iter().for_each(Witness::answer);
        };
        thread::Builder::new().name("dsh-sandbox".into()).spawn(outer).map_err(unavailable)?;
        let made = rules::for_processes(&places)
            .and_then(|made| terminal.into_iter().try_fold(made, rules::with_device));
        let _any_failure_is_reported = hand_over.send(made.map_err(unavailable)?);
        let (spawned, scope) = started.recv().map_err(unavailable)??;
        Ok((spawned, scope.map(|()| Witness(questions))))
    }
}

fn apply(filter: &BpfProgram) -> Result<(), Error> {
    rustix::thread::set_no_new_privs(true).map_err(unavailable)?;
    seccompiler::apply_filter(filter).map_err(unavailable)
}

/// With `no_new_privs`, no exec gives them back, not even to root.
fn drop_capabilities() -> rustix::io::Result<()> {
    let none = CapabilitySet::empty();
    let sets = CapabilitySets { effective: none, permitted: none, inheritable: none };
    rustix::thread::set_capabilities(None, sets)
}

/// A parked thread that may signal one command's descendants and nothing else. So it can tell them
/// from other processes, whatever they do to their session, parent or environment.
pub(crate) struct Witness(mpsc::Sender<Question>);

type Question = (Vec<u32>, mpsc::Sender<Vec<u32>>);

impl Witness {
    /// Those of `candidates` that the command started. It blocks.
    pub(crate) fn confined(&self, candidates: Vec<u32>) -> Vec<u32> {
        let (reply, answer) = mpsc::channel();
        let _ = self.0.send((candidates, reply));
        answer.recv().unwrap_or_default()
    }

    fn answer((mut candidates, reply): Question) {
        let reachable = |id: u32| test_kill_process(Pid::from_raw(id.try_into().ok()?)?).ok();
        let own = std::process::id();
        candidates.retain(|id| *id != own && reachable(*id).is_some());
        let _ = reply.send(candidates);
    }
}

/// Runs `work` where the kernel refuses changes outside `trees`, if it has Landlock.
pub(crate) fn writing_only_in<T: Send>(
    trees: Vec<PathBuf>,
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> Result<T, Error> {
    if !has_landlock() {
        return work();
    }
    let rules = rules::for_writes(trees).map_err(unavailable)?;
    on_own_thread(|| rules::enforce(rules).and_then(|()| work()))
}

fn on_own_thread<T: Send>(work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    thread::scope(|scope| {
        let working = thread::Builder::new().spawn_scoped(scope, work).map_err(unavailable)?;
        working.join().map_err(|_| Error::other("a confined thread panicked"))?
    })
}
