//! From `session/new`, `session/load` or `session/resume` to a live agent.

use std::path::PathBuf;
use std::sync::Arc;

use agent_client_protocol::v1::schema as acp;
use dsh_agent_loop::{Agent, Agents};
use dsh_core::{Context, Error, blocking};
use dsh_guidance::ProblemFound;
use dsh_hooks::HookNotice;
use dsh_session::{Header, Sessions};
use dsh_trust::Untrusted;
use dsh_workspace::fs::real_folder;

use crate::chat::{Chat, Listening};
use crate::errors::invalid;
use crate::link::{Client, Link, Order};
use crate::updates::{self, Feed};
use crate::{asking, mcp};

/// What all connections share.
#[derive(Clone)]
pub(crate) struct Host {
    pub(crate) cx: Context,
    /// The model of new sessions, as `provider/model`.
    pub(crate) model: Option<String>,
}

pub(crate) struct Opening {
    pub(crate) id: acp::SessionId,
    way: Way,
    cwd: PathBuf,
    further_folders: Vec<PathBuf>,
    servers: Vec<acp::McpServer>,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    New,
    Load,
    Resume,
}

impl Opening {
    pub(crate) fn fresh(request: acp::NewSessionRequest) -> Self {
        let (further_folders, servers) = (request.additional_directories, request.mcp_servers);
        Self {
            id: Header::new().id.into(),
            way: Way::New,
            cwd: request.cwd,
            further_folders,
            servers,
        }
    }

    pub(crate) fn load(request: acp::LoadSessionRequest) -> Self {
        let (further_folders, servers) = (request.additional_directories, request.mcp_servers);
        Self { id: request.session_id, way: Way::Load, cwd: request.cwd, further_folders, servers }
    }

    pub(crate) fn resume(request: acp::ResumeSessionRequest) -> Self {
        let (further_folders, servers) = (request.additional_directories, request.mcp_servers);
        Self {
            id: request.session_id,
            way: Way::Resume,
            cwd: request.cwd,
            further_folders,
            servers,
        }
    }

    pub(crate) fn is_new(&self) -> bool {
        self.way == Way::New
    }

    pub(crate) async fn check(&self, cx: &Context) -> Result<(), Error> {
        if !self.cwd.is_absolute() {
            return Err(invalid("`cwd` must be an absolute path"));
        } else if !self.further_folders.is_empty() {
            return Err(invalid(
                "`additionalDirectories` is not offered; use `writableRoots` of `sandbox-policy`",
            ));
        } else if self.is_new() {
            return real_folder(cx, &self.cwd).await.map(drop);
        }
        let header = cx.require::<Sessions>()?.header(&self.id.0).await?;
        if header.delegation_depth > 0 {
            return Err(invalid("that session is a subagent's; load its parent"));
        }
        match header.cwd {
            Some(own) if real(own.clone()).await? != real(self.cwd.clone()).await? => {
                Err(invalid(format!("that session belongs to the folder {}", own.display())))
            }
            _ => Ok(()),
        }
    }
}

/// A folder that is missing here may be on a remote machine, so it stays as given.
async fn real(folder: PathBuf) -> Result<PathBuf, Error> {
    blocking(move || Ok(folder.canonicalize().unwrap_or(folder))).await
}

/// The session, with its history sent if it was loaded, and the feed of what comes after.
pub(crate) async fn open(
    host: &Host,
    client: Client,
    opening: Opening,
) -> Result<(Chat, Feed), Error> {
    let Opening { id, way, cwd, servers, .. } = opening;
    let (link, orders) = Link::new(id.clone(), client);
    let listening = hear_problems(&host.cx, link.clone(), &id, real(cwd.clone()).await?)?;

    let builder = match (way, &host.model) {
        (Way::New, None) => Agent::builder(&host.cx).id(&*id.0).cwd(cwd),
        (Way::New, Some(model)) => Agent::builder(&host.cx).id(&*id.0).cwd(cwd).model(model),
        _ => Agent::builder(&host.cx).resume(&*id.0),
    };
    let own = link.clone();
    let builder = builder.setup(move |cx| async move {
        let warned = own.clone();
        cx.on(move |found: &ProblemFound| warned.warn(found.problem.to_string()))?;
        asking::answer_through(&cx, &own)?;
        updates::watch_calls(&cx, &own)?;
        mcp::connect(&cx, &own, servers).await
    });
    let chat = Chat::new(builder.await?, link.clone(), listening);

    let mut feed = Feed::new(chat.agent.clone(), link, orders).await?;
    if way == Way::Load {
        feed.replay().await?;
    }
    Ok((chat, feed))
}

/// From outside the agent, whose project files are read before any setup of its own runs.
fn hear_problems(
    cx: &Context,
    link: Arc<Link>,
    id: &acp::SessionId,
    cwd: PathBuf,
) -> Result<Listening, Error> {
    let (told, id, agents) = (link.clone(), id.0.clone(), cx.require::<Agents>()?);
    let is_ours = move |agent: &str| {
        let top = agents.get(agent).and_then(|agent| agent.ancestors().last());
        top.as_ref().map_or(agent, Agent::id) == &*id
    };
    let listening = cx.effect(|cx| {
        cx.on(move |untrusted: &Untrusted| {
            if cwd.starts_with(&untrusted.folder) {
                link.warn(untrusted.to_string());
            }
        })?;
        cx.on(move |notice: &HookNotice| {
            if notice.agent_id.as_deref().is_some_and(&is_ours) {
                told.offer(Order::Warn(notice.to_string()));
            }
        })?;
        Ok(())
    });
    listening.map(Listening)
}
