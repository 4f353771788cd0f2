//! Confines a throwaway thread, and so whatever it starts. That needs no fork and no helper program.

mod rules;
mod syscalls;

use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::mpsc;
use std::thread;

use dsh_core::Error;
use landlock::RulesetCreated;
use rustix::process::{DumpableBehavior, Pid, set_dumpable_behavior, test_kill_process};
use rustix::thread::{CapabilitySet, CapabilitySets};
use seccompiler::BpfProgram;

pub(crate) use self::rules::has_landlock;
use super::places::Places;
use super::{Confinement, unavailable};

/// What the thread that starts a program takes upon itself.
#[derive(Debug)]
pub(crate) struct Restraints {
    files: Option<RulesetCreated>,
    filter: BpfProgram,
}

impl Restraints {
    /// All of the confinement.
    pub(super) fn full(confinement: &Confinement, places: &Places) -> Result<Self, Error> {
        let files = Some(rules::for_processes(places).map_err(unavailable)?);
        Ok(Self { files, filter: syscalls::filter(confinement, false).map_err(unavailable)? })
    }

    /// What namespaces leave open.
    pub(super) fn beside_namespaces(confinement: &Confinement) -> Result<Self, Error> {
        Ok(Self { files: None, filter: syscalls::filter(confinement, true).map_err(unavailable)? })
    }

    /// Lets the program open its terminal again, as `/dev/stdout` does.
    pub(crate) fn allow_terminal(self, terminal: impl AsFd) -> Result<Self, Error> {
        let files = self.files.map(|files| rules::with_device(files, terminal));
        Ok(Self { files: files.transpose().map_err(unavailable)?, ..self })
    }

    /// Runs `spawn` restrained. The witness, where the kernel allows one, knows what it started.
    pub(crate) fn start<T: Send + 'static>(
        self,
        spawn: impl FnOnce() -> T + Send + 'static,
    ) -> Result<(T, Option<Witness>), Error> {
        // Landlock lets a child inspect the thread that started it, for as long as that lives.
        set_dumpable_behavior(DumpableBehavior::NotDumpable).map_err(unavailable)?;
        let Some(outer) = self.files.as_ref().and_then(|_| rules::for_witness()) else {
            return Ok((on_own_thread(|| self.apply().map(|()| spawn()))?, None));
        };
        let ((report, started), (questions, asked)) = (mpsc::channel(), mpsc::channel());
        let witness = move || {
            let inner = || self.apply().map(|()| spawn());
            let _ = report.send(rules::enforce(outer).and_then(|()| on_own_thread(inner)));
            asked.into_iter().for_each(Witness::answer);
        };
        thread::Builder::new().name("dsh-sandbox".into()).spawn(witness).map_err(unavailable)?;
        Ok((started.recv().map_err(unavailable)??, Some(Witness(questions))))
    }

    fn apply(self) -> Result<(), Error> {
        rustix::thread::set_no_new_privs(true).map_err(unavailable)?;
        // Bubblewrap needs the capabilities for its namespaces, and drops them itself.
        if let Some(files) = self.files {
            rules::enforce(files)?;
            drop_capabilities().map_err(unavailable)?;
        }
        seccompiler::apply_filter(&self.filter).map_err(unavailable)
    }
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
