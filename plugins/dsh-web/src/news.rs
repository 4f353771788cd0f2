//! What changes outside a session's log, for the streams that show it.

use std::collections::VecDeque;
use std::future::ready;
use std::mem::replace;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use dsh_agent_loop::{Agent, AgentCreated, AgentDisposed, StatusChanged};
use dsh_context::Title;
use dsh_core::{Error, Event, mode};
use dsh_guidance::ProblemFound;
use dsh_hooks::HookNotice;
use dsh_session::{Header, SessionCreated, SessionDisposed, SessionErasing};
use dsh_trust::Untrusted;
use dsh_workspace::jobs::JobChanged;
use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::WebHost;
use crate::asks::root_id;
use crate::facts::Facts;

const MAX_WARNINGS: usize = 200;

/// Streams are only woken, and then look for themselves, so a slow one holds nothing up.
pub(crate) struct News {
    pulse: watch::Sender<Pulse>,
    warnings: Mutex<VecDeque<(Subject, String)>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Pulse {
    /// Changes with the lists of workspaces and sessions.
    pub(crate) revision: u64,
    /// Changes when a subagent loads.
    pub(crate) delegations: u64,
}

#[derive(PartialEq)]
enum Subject {
    Session(String),
    Folder(PathBuf),
}

impl News {
    pub(crate) fn new() -> Self {
        // From the clock, so that a page which outlives the server sees another revision.
        let revision = UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64);
        let pulse = watch::Sender::new(Pulse { revision, delegations: 0 });
        Self { pulse, warnings: Mutex::default() }
    }

    pub(crate) fn subscribe(&self) -> watch::Receiver<Pulse> {
        self.pulse.subscribe()
    }

    pub(crate) fn now(&self) -> Pulse {
        *self.pulse.borrow()
    }

    pub(crate) fn stir(&self) {
        self.pulse.send_modify(|_| {});
    }

    pub(crate) fn revise(&self) {
        self.pulse.send_modify(|pulse| pulse.revision += 1);
    }

    pub(crate) fn warnings(&self, session: &Header) -> Vec<String> {
        let concerns = |subject: &Subject| match subject {
            Subject::Session(id) => *id == session.id,
            Subject::Folder(folder) => {
                session.cwd.as_ref().is_some_and(|it| it.starts_with(folder))
            }
        };
        let warnings = self.warnings.lock();
        warnings.iter().filter(|(subject, _)| concerns(subject)).map(|it| it.1.clone()).collect()
    }

    pub(crate) fn forget_untrusted(&self, folder: &Path) {
        self.forget(&Subject::Folder(folder.into()));
    }

    fn forget(&self, subject: &Subject) {
        self.warnings.lock().retain(|(about, _)| about != subject);
        self.stir();
    }

    fn warn(&self, subject: Subject, text: String) {
        let (mut warnings, warning) = (self.warnings.lock(), (subject, text));
        if !warnings.contains(&warning) {
            warnings.truncate(MAX_WARNINGS - 1);
            warnings.push_front(warning);
            self.stir();
        }
    }
}

pub(crate) fn listen(host: &WebHost) -> Result<(), Error> {
    on(host, |host, _: &StatusChanged| host.0.news.stir())?;
    on(host, |host, _: &JobChanged| host.0.news.stir())?;
    on(host, |host, _: &SessionCreated| host.0.news.stir())?;
    on(host, |host, _: &SessionDisposed| host.0.news.stir())?;
    on(host, |host, created: &AgentCreated| announce(host, &created.agent))?;
    on(host, |host, gone: &AgentDisposed| {
        host.0.news.forget(&Subject::Session(gone.agent.id().into()));
    })?;
    on(host, |host, left_out: &Untrusted| {
        host.0.news.warn(Subject::Folder(left_out.folder.clone()), left_out.to_string());
    })?;
    on(host, |host, found: &ProblemFound| {
        host.0.news.warn(Subject::Session(root_id(&found.agent)), found.problem.to_string());
    })?;
    on(host, |host, notice: &HookNotice| {
        if let Some(id) = &notice.agent_id {
            let root = host.0.agents.get(id).as_ref().map_or_else(|| id.clone(), root_id);
            host.0.news.warn(Subject::Session(root), notice.to_string());
        }
    })?;
    let eraser = host.clone();
    let forgetting = host.cx().on_async(move |erasing: Arc<SessionErasing>| {
        eraser.0.logs.forget(&erasing.id);
        async {}
    });
    forgetting.map(drop)
}

fn on<E: Event<Mode = mode::Emit>>(host: &WebHost, hear: fn(&WebHost, &E)) -> Result<(), Error> {
    let listener = host.clone();
    host.cx().on(move |event: &E| hear(&listener, event)).map(drop)
}

fn announce(host: &WebHost, agent: &Agent) {
    // A projection is cached only once it has been asked for in a live session.
    let session = agent.session().clone();
    let _already_unloaded = agent.context().spawn(async move {
        let _asked_again_when_needed = session.project::<Facts>().await;
    });
    if agent.parent().is_some() {
        return host.0.news.pulse.send_modify(|pulse| pulse.delegations += 1);
    }
    let titles = agent.session().watch::<Title>().map(drop);
    // The list is in the order of activity, so a turn's start or end may change it.
    let (facts, mut last) = (agent.session().watch::<Facts>(), 0);
    let is_news = move |facts: Facts| replace(&mut last, facts.updated_at) != facts.updated_at;
    let turns = facts.map_ok(is_news).try_filter(|is_news| ready(*is_news)).map(drop);
    let (host, mut changes) = (host.clone(), stream::select(titles, turns));
    let _already_unloaded = agent.context().spawn(async move {
        while changes.next().await.is_some() {
            host.0.news.revise();
        }
    });
}
