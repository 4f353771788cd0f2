//! Listing and deleting stored sessions.

use agent_client_protocol::v1::schema as acp;
use dsh_context::Title;
use dsh_core::{Context, Error};
use dsh_session::code::{SESSION_BUSY, SESSION_NOT_FOUND};
use dsh_session::{Listing, Projection, SessionEvent, Sessions, Summary};
use jiff::Timestamp;

use crate::errors::invalid;

const PAGE: usize = 50;

pub(crate) async fn list(
    cx: &Context,
    request: acp::ListSessionsRequest,
) -> Result<acp::ListSessionsResponse, Error> {
    let (sessions, mut listing) = (cx.require::<Sessions>()?, Listing::new().limit(PAGE));
    listing.cwd = request.cwd;
    listing.after = request.cursor.as_deref().map(place).transpose()?;
    let mut found = Vec::new();
    while found.len() < PAGE {
        let page = sessions.list(&listing).await?;
        for summary in &page {
            found.extend(describe(&sessions, summary).await);
        }
        match page.last() {
            Some(last) if page.len() == PAGE => listing = listing.after(&last.header),
            _ => return Ok(acp::ListSessionsResponse::new(found)),
        }
    }
    let cursor = listing.after.map(|(created_at, id)| format!("{created_at}:{id}"));
    Ok(acp::ListSessionsResponse::new(found).next_cursor(cursor))
}

fn place(cursor: &str) -> Result<(i64, String), Error> {
    let place = cursor.split_once(':').and_then(|(time, id)| Some((time.parse().ok()?, id.into())));
    place.ok_or_else(|| invalid("`cursor` is not one that a listing gave"))
}

/// Leaves out subagents, and the empty session that an editor opens for each new panel. A log that
/// cannot be read is listed, so that loading it says why.
async fn describe(sessions: &Sessions, summary: &Summary) -> Option<acp::SessionInfo> {
    let header = &summary.header;
    let cwd = header.cwd.as_ref()?.to_str().filter(|_| header.delegation_depth == 0)?;
    let title = sessions.project::<Title>(&header.id).await.unwrap_or_default();
    if title.text().is_none() && !sessions.project(&header.id).await.unwrap_or(Begun(true)).0 {
        return None;
    }
    let updated = Timestamp::from_millisecond(summary.updated_at).ok();
    let info = acp::SessionInfo::new(header.id.clone(), cwd).title(title.text().map(str::to_owned));
    Some(info.updated_at(updated.map(|time| time.to_string())))
}

#[derive(Clone, Default)]
struct Begun(bool);

impl Projection for Begun {
    fn apply(&mut self, event: &SessionEvent) {
        self.0 |= event.kind() == "turn/start";
    }
}

/// Erasing would end a live agent, and that is another connection's.
pub(crate) async fn delete(cx: &Context, id: &str) -> Result<(), Error> {
    let sessions = cx.require::<Sessions>()?;
    if sessions.get(id).is_some() {
        return Err(Error::new(SESSION_BUSY, format!("the session `{id}` is open elsewhere")));
    }
    match sessions.erase(id).await {
        Err(error) if error.code() == SESSION_NOT_FOUND => Ok(()),
        erased => erased.map(drop),
    }
}
