//! Lists what a server has, and swaps its tools as a whole.

use std::collections::BTreeSet;
use std::sync::Arc;

use dsh_core::{Effect, Error};
use dsh_peer::MAX_FRAME_BYTES;
use dsh_peer::code::{MALFORMED_FRAME, PEER_REFUSED};
use dsh_tools::AnyTool;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::resources::next_cursor;
use super::tool::{Definition, RemoteTool};
use super::{McpPrompt, resources};
use crate::link::{Connection, Deadline};
use crate::server::Server;
use crate::{code, names};

const MAX_PAGES: usize = 100;
const MAX_ITEMS: usize = 1000;

/// The tools that are registered, and what they were made from.
#[derive(Default)]
pub(crate) struct Offered {
    set: ToolSet,
    effect: Option<Effect>,
}

#[derive(Default, PartialEq)]
struct ToolSet {
    definitions: Vec<Definition>,
    has_resources: bool,
}

/// If the tools cannot be listed the old ones stay, and if they cannot be registered none does.
pub(crate) async fn refresh(
    server: &Arc<Server>,
    connection: &Connection,
    deadline: Deadline,
) -> Result<(), Error> {
    let lister = Lister { connection, deadline };
    let refreshing = async {
        let (definitions, prompts, has_resources) =
            tokio::join!(lister.tools(server), lister.all("prompts"), lister.has_resources());
        let has_resources = or_warn(server, has_resources, "resources");
        let has_resources =
            has_resources.unwrap_or_else(|| server.offered.lock().set.has_resources);
        swap(server, ToolSet { definitions: definitions?, has_resources })?;
        if let Some(prompts) = or_warn::<Vec<McpPrompt>>(server, prompts, "prompts") {
            server.prompts.send_replace(prompts);
        }
        Ok(())
    };
    connection.signals.following(refreshing).await
}

pub(crate) fn withdraw(server: &Server) {
    let offered = std::mem::take(&mut *server.offered.lock());
    server.cx.atomically(|| offered.effect.map(|effect| effect.dispose()));
    server.prompts.send_replace(Vec::new());
}

/// Its tools are of use without these lists. A lost connection is reported by itself.
fn or_warn<T>(server: &Server, listed: Result<T, Error>, what: &str) -> Option<T> {
    let warn = |error: &Error| {
        if error.code() != dsh_peer::code::PEER_GONE {
            tracing::warn!("{}\nIts {what} could not be listed.", server.blame(error));
        }
    };
    listed.inspect_err(warn).ok()
}

fn swap(server: &Arc<Server>, set: ToolSet) -> Result<(), Error> {
    // The same tools keep the request's prefix, and the calls that wait for approval.
    if server.offered.lock().set == set {
        return Ok(());
    }
    let remote = set.definitions.iter().map(|it| RemoteTool::new(server, it.clone()).into());
    let mut tools: Vec<AnyTool> = remote.collect();
    tools.extend(set.has_resources.then(|| resources::tools(server)).into_iter().flatten());
    let old = std::mem::take(&mut *server.offered.lock());
    let effect = server.cx.atomically(|| {
        let _undone_at_once = old.effect.map(|effect| effect.dispose());
        server.cx.effect(|cx| {
            tools.into_iter().try_for_each(|tool| server.tools.register(cx, tool).map(drop))
        })
    })?;
    *server.offered.lock() = Offered { set, effect: Some(effect) };
    Ok(())
}

struct Lister<'a> {
    connection: &'a Connection,
    deadline: Deadline,
}

impl Lister<'_> {
    async fn tools(&self, server: &Server) -> Result<Vec<Definition>, Error> {
        let mut definitions: Vec<Definition> = self.all("tools").await?;
        definitions.sort_by(|a, b| a.name.cmp(&b.name));
        let mut seen = BTreeSet::new();
        match definitions.iter().find(|it| !seen.insert(names::tool(server.name(), &it.name))) {
            Some(twice) => Err(invalid(format!("it lists the tool `{}` twice", twice.name))),
            None => Ok(definitions),
        }
    }

    /// Every page of `tools` or `prompts`.
    async fn all<T: DeserializeOwned>(&self, kind: &str) -> Result<Vec<T>, Error> {
        let (mut items, mut bytes, mut params) = (Vec::new(), 0, json!({}));
        if !self.connection.declares(kind) {
            return Ok(items);
        }
        let method = format!("{kind}/list");
        for _ in 0..MAX_PAGES {
            let page = self.connection.request(&method, params, self.deadline, None).await?;
            let listed = Vec::<T>::deserialize(page.get(kind).unwrap_or(&Value::Null));
            items.extend(listed.map_err(|error| {
                Error::new(MALFORMED_FRAME, format!("its list of {kind} is malformed: {error}"))
            })?);
            bytes += page.to_string().len();
            if items.len() > MAX_ITEMS || bytes > MAX_FRAME_BYTES {
                return Err(invalid(format!("it lists more than {MAX_ITEMS} {kind}, or 32 MiB")));
            }
            match next_cursor(&page) {
                Some(cursor) => params = json!({ "cursor": cursor }),
                None => return Ok(items),
            }
        }
        Err(invalid(format!("its list of {kind} has more than {MAX_PAGES} pages")))
    }

    /// Many servers declare resources and have none.
    async fn has_resources(&self) -> Result<bool, Error> {
        if !self.connection.declares("resources") {
            return Ok(false);
        }
        for (method, key) in [resources::FIXED, resources::TEMPLATES] {
            match self.connection.request(method, json!({}), self.deadline, None).await {
                Ok(page) if page.get(key).and_then(|it| it.get(0)).is_some() => return Ok(true),
                Ok(page) if next_cursor(&page).is_some() => return Ok(true),
                Err(error) if error.code() != PEER_REFUSED => return Err(error),
                _ => {}
            }
        }
        Ok(false)
    }
}

fn invalid(message: String) -> Error {
    Error::new(code::MCP_INVALID_LIST, message)
}
