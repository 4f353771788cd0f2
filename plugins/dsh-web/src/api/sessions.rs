//! Finding, making, changing and deleting sessions.

use std::path::PathBuf;

use dsh_agent_loop::Agent;
use dsh_context::Titles;
use dsh_core::Error;
use dsh_session::Header;
use dsh_session_query::{Scope, Search, SessionQuery};
use dsh_workspace::SandboxMode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Id;
use super::choices::Choices;
use crate::http::invalid;
use crate::state::State;
use crate::summary::SessionInfo;
use crate::{Nothing, Request, Route, WebHost};

const MAX_PAGE: usize = 200;
const MAX_HITS: usize = 50;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::get("/api/sessions", "List sessions by latest activity, without subagents", list),
        Route::get("/api/search", "Find the sessions that have a phrase", search),
        Route::post("/api/sessions", "Begin a session", create),
        Route::get("/api/sessions/{id}", "A session's present state", show),
        Route::patch("/api/sessions/{id}", "Change its title, model or permissions", change),
        Route::delete("/api/sessions/{id}", "Erase it, with its forks and subagents", delete),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Paging {
    workspace: Option<String>,
    /// The `next` of the page before.
    after: Option<String>,
    /// 50 by default.
    #[schemars(range(min = 1, max = MAX_PAGE))]
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct SessionPage {
    sessions: Vec<SessionInfo>,
    next: Option<String>,
}

async fn folder_of(host: &WebHost, workspace: Option<String>) -> Result<Option<PathBuf>, Error> {
    let Some(id) = workspace else { return Ok(None) };
    Ok(Some(host.0.workspaces.get(&id).await?.path))
}

async fn list(host: WebHost, request: Request<Nothing, Paging>) -> Result<SessionPage, Error> {
    let Paging { workspace, after, limit } = request.input;
    let limit = Some(limit.unwrap_or(50)).filter(|limit| (1..=MAX_PAGE).contains(limit));
    let limit = limit.ok_or_else(|| invalid(format!("`limit` is from 1 to {MAX_PAGE}")))?;
    let place = |after: String| {
        let place = after.split_once('.').and_then(|(at, id)| Some((at.parse().ok()?, id.into())));
        place.ok_or_else(|| invalid("`after` is not a page's `next`"))
    };
    let after: Option<(i64, String)> = after.map(place).transpose()?;
    let mut all = host.by_activity(folder_of(&host, workspace).await?).await?;
    if let Some((time, id)) = after {
        all.retain(|it| (it.updated_at, &it.header.id) < (time, &id));
    }
    let last = all.get(limit - 1).filter(|_| all.len() > limit);
    let next = last.map(|last| format!("{}.{}", last.updated_at, last.header.id));
    let mut sessions = Vec::new();
    for summary in all.iter().take(limit) {
        sessions.push(host.listed(&summary.header, summary.updated_at).await);
    }
    Ok(SessionPage { sessions, next })
}

#[derive(Deserialize, JsonSchema)]
struct Searching {
    /// Whole words in a row.
    query: String,
    workspace: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Hits {
    hits: Vec<Hit>,
}

/// The event of a session that fits best.
#[derive(Serialize, JsonSchema)]
struct Hit {
    session: SessionInfo,
    seq: u64,
    snippet: String,
}

async fn search(host: WebHost, request: Request<Nothing, Searching>) -> Result<Hits, Error> {
    let (index, mut hits) = (host.cx().require::<SessionQuery>()?, Vec::new());
    let scope = folder_of(&host, request.input.workspace).await?.map_or_else(Scope::all, |cwd| {
        let mut like = Header::new();
        like.cwd = Some(cwd);
        Scope::of(&like)
    });
    let search = Search::new(request.input.query).limit(MAX_HITS);
    for hit in index.search_sessions(&scope, &search).await?.hits {
        let session = host.listed(&hit.session, hit.time).await;
        hits.push(Hit { session, seq: hit.seq, snippet: hit.snippet });
    }
    Ok(Hits { hits })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewSession {
    /// By default the host's own folder.
    workspace: Option<String>,
    model: Option<String>,
    effort: Option<String>,
    preset: Option<String>,
    permission: Option<SandboxMode>,
    plan: Option<bool>,
}

async fn create(
    host: WebHost,
    request: Request<Nothing, NewSession>,
) -> Result<SessionInfo, Error> {
    let NewSession { workspace, model, effort, preset, permission, plan } = request.input;
    let mut builder = Agent::builder(host.cx());
    if let Some(folder) = folder_of(&host, workspace).await? {
        builder = builder.cwd(host.0.workspaces.resolve(&folder).await?);
    }
    let agent = host.load(builder).await?;
    if let Err(refusal) = (Choices { model, effort, preset, permission, plan }).apply(&agent).await
    {
        let _refused_either_way = host.0.sessions.erase(agent.id()).await;
        host.0.news.revise();
        return Err(refusal);
    }
    agent.session().flush().await?;
    host.info(agent.session()).await
}

async fn show(host: WebHost, request: Request<Id>) -> Result<State, Error> {
    let session = host.read(&request.path.id).await?;
    host.state(&session, host.subagents(session.id()).await?).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SessionChange {
    title: Option<String>,
    /// As `provider/model`.
    model: Option<String>,
    /// `default` leaves it to the model.
    effort: Option<String>,
    /// Only before the first turn.
    preset: Option<String>,
    permission: Option<SandboxMode>,
    plan: Option<bool>,
}

async fn change(host: WebHost, request: Request<Id, SessionChange>) -> Result<State, Error> {
    let SessionChange { title, model, effort, preset, permission, plan } = request.input;
    let agent = host.agent(&request.path.id).await?;
    Choices { model, effort, preset, permission, plan }.apply(&agent).await?;
    if let Some(title) = title {
        agent.context().require::<Titles>()?.rename(agent.session(), &title).await?;
    }
    agent.session().flush().await?;
    host.state(agent.session(), host.subagents(agent.id()).await?).await
}

#[derive(Serialize, JsonSchema)]
struct Deleted {
    deleted: Vec<String>,
}

async fn delete(host: WebHost, request: Request<Id>) -> Result<Deleted, Error> {
    let erased = host.0.sessions.erase(&request.path.id).await;
    host.0.news.revise();
    Ok(Deleted { deleted: erased? })
}
