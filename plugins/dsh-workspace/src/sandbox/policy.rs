//! Which confinement each call gets.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use dsh_agent_loop::{Agent, AgentOpening, AssemblePrompt, Assembly, PromptText};
use dsh_core::code::INVALID_CONFIG;
use dsh_core::{Context, Error, Event, Next, Plugin, Service, mode};
use dsh_interaction::PlanMode;
use dsh_session::{Cache, LogEvent, Projection, Session, SessionEvent};
use dsh_tools::{ApprovalPolicy, Approvals, Call, Workdir};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Confinement, Network, SandboxMode, escalation};
use crate::code;

/// The files of the dsh home that hold keys.
const SECRETS: [&str; 2] = [".credentials.yaml", ".env"];

/// The plugin `sandbox-policy`, which provides [`SandboxPolicy`]. Without it, nothing is confined.
#[derive(Clone, Copy, Debug, Default)]
pub struct SandboxPolicyPlugin;

/// The config of [`SandboxPolicyPlugin`]. In paths, `~` is the user's home, and a relative one
/// starts at the session's working directory.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct SandboxPolicyConfig {
    /// The mode of sessions that have logged none.
    pub mode: SandboxMode,
    /// What `workspace-write` can change besides the working directory.
    pub writable_roots: Vec<PathBuf>,
    /// Whether `workspace-write` can change the temporary folders.
    pub writable_temp: bool,
    /// Further paths that confined tools cannot change.
    pub unwritable: Vec<PathBuf>,
    /// Further paths that confined tools cannot read.
    pub unreadable: Vec<PathBuf>,
    /// What confined commands can connect to.
    pub network: Network,
    /// Whether confined commands can use Unix sockets. One such as Docker's is a way out.
    pub unix_sockets: bool,
}

impl Default for SandboxPolicyConfig {
    fn default() -> Self {
        Self {
            mode: SandboxMode::WorkspaceWrite,
            writable_roots: Vec::new(),
            writable_temp: true,
            unwritable: Vec::new(),
            unreadable: Vec::new(),
            network: Network::Off,
            unix_sockets: false,
        }
    }
}

impl Plugin for SandboxPolicyPlugin {
    const NAME: &'static str = "sandbox-policy";
    type Config = SandboxPolicyConfig;
    type Inject = ();

    /// Taken literally, these would protect nothing.
    fn check(&self, config: &SandboxPolicyConfig) -> Result<(), Error> {
        let paths = [&config.writable_roots, &config.unwritable, &config.unreadable];
        let mut texts = paths.into_iter().flatten().map(|path| path.to_string_lossy());
        texts.find(|text| text.starts_with('$') || text.contains(['*', '?'])).map_or(
            Ok(()),
            |text| {
                let message =
                    format!("`{text}`: name a file or folder; only a leading `~` is expanded");
                Err(Error::new(INVALID_CONFIG, message))
            },
        )
    }

    async fn apply(&self, cx: &Context, config: SandboxPolicyConfig, (): ()) -> Result<(), Error> {
        if let Ok(home) = cx.environment().home() {
            cx.guard_path(&home)?;
            SECRETS.iter().try_for_each(|name| cx.guard_secret_path(home.join(name)).map(drop))?;
        }
        let policy = Arc::new(SandboxPolicy { config, cx: cx.clone() });
        let (judging, telling) = (policy.clone(), policy.clone());
        cx.listen()
            .prepend()
            .wrap(move |call, next| escalation::ask(judging.clone(), call, next))?;
        cx.wrap(move |event, next| tell_the_model(telling.clone(), event, next))?;
        let handing = policy.clone();
        cx.on_async(move |opening: Arc<AgentOpening>| handing.clone().hand_down(opening))?;
        cx.provide(policy).map(drop)
    }
}

/// The service `sandboxPolicy`: each session's mode, and what that allows.
#[derive(Debug)]
pub struct SandboxPolicy {
    config: SandboxPolicyConfig,
    cx: Context,
}

impl Service for SandboxPolicy {
    const NAME: &'static str = "sandboxPolicy";
}

impl SandboxPolicy {
    /// The session's last logged mode, else the configured one. A mode that this version does not
    /// know counts as `read-only`.
    pub async fn mode(&self, session: &Session) -> Result<SandboxMode, Error> {
        Ok(session.project::<LoggedMode>().await?.0.unwrap_or(self.config.mode))
    }

    /// Logs a mode for this session's later calls. It fails with `SANDBOX_MODE_LOCKED` if a
    /// listener of [`ModeChanging`] objects.
    pub fn set_mode(&self, session: &Session, mode: SandboxMode) -> Result<(), Error> {
        self.check_change(session, mode)?;
        session.append(&ModeSet { mode }).map(drop)
    }

    pub(crate) fn check_change(&self, session: &Session, mode: SandboxMode) -> Result<(), Error> {
        let objection = self.cx.bail(&ModeChanging { session: session.clone(), mode })?;
        objection.map_or(Ok(()), |reason| Err(Error::new(code::SANDBOX_MODE_LOCKED, reason)))
    }

    /// What its config keeps a confined session in `cwd` from reading. A plugin that puts files into
    /// a prompt by itself leaves these out, beside the [guarded](Context::guarded_paths) secrets.
    pub fn unreadable(&self, cwd: &Path) -> Vec<PathBuf> {
        let paths = self.config.unreadable.iter();
        paths.map(|path| self.cx.environment().anchor(cwd, path)).collect()
    }

    pub(crate) fn default_mode(&self) -> SandboxMode {
        self.config.mode
    }

    /// A child is never wider than an agent above it, even one that was narrowed later.
    async fn mode_within(&self, cx: &Context, session: &Session) -> Result<SandboxMode, Error> {
        let mut mode = self.mode(session).await?;
        for ancestor in Agent::of(cx).iter().flat_map(Agent::ancestors) {
            mode = mode.min(self.mode(ancestor.session()).await?);
        }
        Ok(mode)
    }

    /// Logged, so that it holds when the child is resumed without its parent.
    async fn hand_down(self: Arc<Self>, opening: Arc<AgentOpening>) -> Result<(), Error> {
        let (Some(parent), child) = (opening.agent.parent(), opening.agent.session()) else {
            return Ok(());
        };
        let mode = self.mode_within(parent.context(), parent.session()).await?;
        let is_wider = child.project::<LoggedMode>().await?.0.is_none_or(|own| own > mode);
        if is_wider { self.set_mode(child, mode) } else { Ok(()) }
    }

    pub(super) async fn mode_of(&self, call: &Call) -> Result<SandboxMode, Error> {
        match call.session() {
            Some(session) => self.mode_within(call.context(), session).await,
            None => Ok(self.config.mode),
        }
    }

    /// Looked up settled, so that a policy which is restarting is not taken for none.
    pub(super) async fn of(cx: &Context) -> Result<Option<Arc<Self>>, Error> {
        cx.settled(|| cx.get()).await
    }

    /// `read-only`, and with no Unix sockets, since a program behind one could do the writing.
    pub(super) async fn while_planning(
        &self,
        cx: &Context,
        cwd: &Path,
    ) -> Result<Arc<Confinement>, Error> {
        let limits = self.confinement(cx, cwd, SandboxMode::ReadOnly).await?.unwrap_or_default();
        Ok(Arc::new(Confinement { unix_sockets: false, ..Arc::unwrap_or_clone(limits) }))
    }

    pub(super) async fn confinement(
        &self,
        cx: &Context,
        cwd: &Path,
        mode: SandboxMode,
    ) -> Result<Option<Arc<Confinement>>, Error> {
        if mode == SandboxMode::DangerFullAccess {
            return Ok(None);
        }
        let (config, environment) = (&self.config, cx.environment());
        let all = |paths: &[PathBuf]| {
            Vec::from_iter(paths.iter().map(|path| environment.anchor(cwd, path)))
        };
        let mut limits = Confinement {
            mode,
            unwritable: all(&config.unwritable),
            unreadable: self.unreadable(cwd),
            network: config.network,
            unix_sockets: config.unix_sockets,
            ..Confinement::default()
        };
        for guarded in cx.settled(|| cx.guarded_paths()).await? {
            let list = if guarded.secret { &mut limits.unreadable } else { &mut limits.unwritable };
            // Each costs a lookup in every call.
            if !list.iter().any(|known| known.as_os_str() == guarded.path.as_os_str()) {
                list.push(guarded.path);
            }
        }
        if mode == SandboxMode::WorkspaceWrite {
            limits.writable = [vec![cwd.into()], all(&config.writable_roots)].concat();
            let usual = ["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from).into_iter();
            let folders = usual.chain(environment.var("TMPDIR").map(PathBuf::from));
            limits
                .temporary
                .extend(folders.filter(|temp| config.writable_temp && temp.is_absolute()));
        }
        Ok(Some(Arc::new(limits)))
    }
}

impl Confinement {
    /// For tools: the limits of the calling session's mode, or `None` if it is not confined. A tool
    /// that offers [escalation](super::Escalation) asks that instead.
    pub async fn of(call: &Call) -> Result<Option<Arc<Self>>, Error> {
        super::Escalation::default().confinement(call).await
    }

    /// For plugins that start a program on an agent's behalf, outside any call: the limits that a
    /// tool with side effects would have now.
    pub async fn of_agent(agent: &Agent) -> Result<Option<Arc<Self>>, Error> {
        let (cx, session) = (agent.context(), agent.session());
        crate::world::check(cx, session).await?;
        let cwd = session.header().cwd.clone().map_or_else(|| Workdir::of(cx), Ok)?;
        match (SandboxPolicy::of(cx).await?, PlanMode::binds(cx, session).await?) {
            (Some(policy), true) => policy.while_planning(cx, &cwd).await.map(Some),
            (Some(policy), false) => {
                policy.confinement(cx, &cwd, policy.mode_within(cx, session).await?).await
            }
            (None, is_planning) => Ok(is_planning.then(Arc::default)),
        }
    }
}

/// A session's mode is about to be set. A listener objects by giving a reason.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModeChanging {
    /// The session.
    pub session: Session,
    /// The mode that it is to have.
    pub mode: SandboxMode,
}

impl Event for ModeChanging {
    const NAME: &'static str = "sandbox/mode-changing";
    const SCOPED: bool = false;
    type Mode = mode::Bail<String>;
}

/// The session has a sandbox mode of its own.
#[derive(Serialize, Deserialize)]
struct ModeSet {
    mode: SandboxMode,
}

impl LogEvent for ModeSet {
    const TYPE: &'static str = "sandbox/mode";
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct LoggedMode(Option<SandboxMode>);

impl Projection for LoggedMode {
    const CACHE: Option<Cache<Self>> = Some(Cache::new("sandboxMode", 1));

    fn apply(&mut self, event: &SessionEvent) {
        if event.kind() == ModeSet::TYPE {
            self.0 = Some(event.get().map_or(SandboxMode::ReadOnly, |ModeSet { mode }| mode));
        }
    }
}

/// As a runtime context, so that a change of mode leaves the system prompt as it is.
async fn tell_the_model(
    policy: Arc<SandboxPolicy>,
    mut event: AssemblePrompt,
    next: Next<AssemblePrompt>,
) -> Result<Assembly, Error> {
    let (cx, session) = (event.agent.context(), event.agent.session());
    let cwd = session.header().cwd.clone().map_or_else(|| Workdir::of(cx), Ok)?;
    let is_planning = PlanMode::binds(cx, session).await?;
    let mode =
        if is_planning { SandboxMode::ReadOnly } else { policy.mode_within(cx, session).await? };
    let asks = match cx.get::<Approvals>() {
        Some(approvals) => approvals.policy(session).await? == ApprovalPolicy::Ask,
        None => false,
    };
    let limits = policy.confinement(cx, &cwd, mode).await?.map(|limits| describe(&limits));
    let approval = match (asks, &limits) {
        _ if is_planning => "In plan mode no call can ask for more.",
        (true, Some(_)) => {
            "A call that needs more can ask the user, if its tool takes sandbox_permissions."
        }
        (true, None) => "Some calls may need the user's approval.",
        (false, _) => "Calls that need approval are rejected without asking, so do not make any.",
    };
    let limits = limits.unwrap_or_else(|| "Tools are not confined.".into());
    let text = format!("Sandbox mode: {mode}. {limits} {approval}");
    event.assembly.contexts.push(PromptText::new("sandbox:policy", 100, text));
    next.run(event).await
}

fn describe(limits: &Confinement) -> String {
    let roots = limits.writable.iter().map(|root| root.display().to_string());
    let temporary = (!limits.temporary.is_empty()).then(|| "temporary folders".into());
    let files = match &*roots.chain(temporary).collect::<Vec<_>>().join(", ") {
        "" => "Tools cannot change files.".into(),
        places => format!("Tools can change files only in: {places}."),
    };
    let network = match limits.network {
        Network::Off => "Commands have no network, not even loopback.",
        Network::Loopback => "Commands can reach only loopback addresses.",
        Network::Full => "Commands can use the network.",
    };
    format!("{files} {network}")
}
