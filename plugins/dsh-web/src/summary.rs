//! A session as a row of a list.

use std::path::PathBuf;

use dsh_context::Title;
use dsh_core::Error;
use dsh_session::{Header, Listing, Session, Summary};
use schemars::JsonSchema;
use serde::Serialize;

use crate::WebHost;
use crate::facts::{Digest, Facts};

/// A session, as it is listed.
#[derive(Clone, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SessionInfo {
    id: String,
    title: Option<String>,
    cwd: Option<String>,
    created_at: i64,
    updated_at: i64,
    /// The session that it was forked or delegated from.
    parent: Option<String>,
    subagent: bool,
    /// Whether it has had no turn.
    blank: bool,
    pub(crate) status: Status,
}

/// `stored` is not loaded, and `waiting` has an approval or a question for the user.
#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Stored,
    Idle,
    Running,
    Waiting,
}

impl WebHost {
    pub(crate) fn status(&self, id: &str) -> Status {
        let asks = &self.0.asks;
        match self.0.agents.get(id).map(|agent| agent.status()) {
            None => Status::Stored,
            Some(_) if asks.approvals.has_any(id) || asks.questions.has_any(id) => Status::Waiting,
            Some(dsh_agent_loop::Status::Idle) => Status::Idle,
            Some(_) => Status::Running,
        }
    }

    /// All but subagents, the latest first. A store lists by creation, so this takes every header
    /// from it, though no stored event.
    pub(crate) async fn by_activity(&self, cwd: Option<PathBuf>) -> Result<Vec<Summary>, Error> {
        let (sessions, mut all) = (&self.0.sessions, Vec::new());
        let mut listing = Listing::new().limit(Listing::MAX_LIMIT);
        listing.cwd = cwd;
        loop {
            let page = sessions.list(&listing).await?;
            let last = page.get(Listing::MAX_LIMIT - 1).map(|last| last.header.clone());
            all.extend(page.into_iter().filter(|it| it.header.delegation_depth == 0));
            let Some(last) = last else { break };
            listing = listing.after(&last);
        }
        // A live one may be ahead of its store, or have none.
        for summary in all.iter_mut().filter(|summary| summary.live) {
            let facts = sessions.project::<Facts>(&summary.header.id).await.unwrap_or_default();
            summary.updated_at = summary.updated_at.max(facts.updated_at);
        }
        all.sort_by(|a, b| (b.updated_at, &b.header.id).cmp(&(a.updated_at, &a.header.id)));
        Ok(all)
    }

    /// A log that cannot be read is listed all the same, so that opening it says why.
    pub(crate) async fn listed(&self, header: &Header, updated_at: i64) -> SessionInfo {
        let sessions = &self.0.sessions;
        let title = sessions.project::<Title>(&header.id).await.unwrap_or_default();
        let blank = title.text().is_none()
            && sessions.project::<Facts>(&header.id).await.is_ok_and(|facts| !facts.has_begun);
        self.describe(header, &title, blank, updated_at)
    }

    pub(crate) async fn info(&self, session: &Session) -> Result<SessionInfo, Error> {
        let Digest { title, facts, .. } = session.project().await?;
        Ok(self.describe(session.header(), &title, !facts.has_begun, facts.updated_at))
    }

    fn describe(&self, header: &Header, title: &Title, blank: bool, updated: i64) -> SessionInfo {
        SessionInfo {
            id: header.id.clone(),
            title: title.text().map(str::to_owned),
            cwd: header.cwd.as_ref().map(|cwd| cwd.display().to_string()),
            created_at: header.created_at,
            updated_at: updated.max(header.created_at),
            parent: header.parent_session.clone(),
            subagent: header.delegation_depth > 0,
            blank,
            status: self.status(&header.id),
        }
    }
}
