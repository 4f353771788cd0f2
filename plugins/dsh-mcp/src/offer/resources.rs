//! The two tools of a server that has resources.

use std::sync::Arc;

use dsh_core::Error;
use dsh_llm::Block;
use dsh_peer::code::{MALFORMED_FRAME, PEER_REFUSED};
use dsh_tools::{Access, AnyTool, Call, CallContext, Tool, ToolError, tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::policy;
use super::tool::Answer;
use crate::server::Server;

/// A method that lists, and the key of its result.
pub(super) const FIXED: (&str, &str) = ("resources/list", "resources");
pub(super) const TEMPLATES: (&str, &str) = ("resources/templates/list", "resourceTemplates");

/// What the model is told of each. Icons and the like would only cost tokens.
const LISTED: [&str; 6] = ["uri", "uriTemplate", "name", "description", "mimeType", "size"];

#[derive(Deserialize, JsonSchema)]
struct Page {
    /// List URI templates, whose `{parts}` you fill in, in place of fixed resources.
    #[serde(default)]
    templates: bool,
    /// The `nextCursor` of the page before.
    cursor: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Address {
    /// The resource's URI.
    uri: String,
}

/// Their names lie outside `mcp__`, where a server's own tools could take them.
pub(super) fn tools(server: &Arc<Server>) -> [AnyTool; 2] {
    let (name, listed) = (server.name(), server.clone());
    let asks = server.config.require_approval && !server.config.trust_annotations;
    let list = tool(
        format!("mcp_resources__{name}__list"),
        format!("List the documents and data that the MCP server `{name}` has for reading."),
        move |page: Page| list(listed.clone(), page),
    );
    let read = Read {
        name: format!("mcp_resources__{name}__read"),
        description: format!("Read a resource of the MCP server `{name}`."),
        server: server.clone(),
        asks,
    };
    let list = list.access(|_| policy::reading()).side_effect_free().approve_if(move |_| asks);
    [list.into(), read.into()]
}

async fn list(server: Arc<Server>, Page { templates, cursor }: Page) -> Result<Value, ToolError> {
    let (method, key) = if templates { TEMPLATES } else { FIXED };
    let cursor = cursor.filter(|cursor| !cursor.is_empty());
    let params = cursor.as_ref().map_or_else(|| json!({}), |cursor| json!({ "cursor": cursor }));
    let page = server.request(method, params, None).await?;
    let mut listing = Map::from_iter([(key.into(), brief(&page, key))]);
    listing.extend(next_cursor(&page).map(|next| ("nextCursor".into(), next.into())));
    // Or a server with nothing but templates would seem to have nothing.
    if !templates && cursor.is_none() {
        let (method, key) = TEMPLATES;
        match server.request(method, json!({}), None).await {
            Ok(page) if page.get(key).and_then(|it| it.get(0)).is_some() => {
                listing.insert("alsoHasTemplates".into(), true.into());
            }
            Err(error) if error.code() != PEER_REFUSED => return Err(error.into()),
            _ => {}
        }
    }
    Ok(listing.into())
}

fn brief(page: &Value, key: &str) -> Value {
    let items = page.get(key).and_then(Value::as_array).into_iter().flatten();
    let fields = |item: &Value| {
        Value::from_iter(LISTED.iter().filter_map(|key| Some((*key, item.get(key)?.clone()))))
    };
    items.map(fields).collect()
}

struct Read {
    server: Arc<Server>,
    name: String,
    description: String,
    asks: bool,
}

impl Tool for Read {
    type Args = Address;
    type Output = Answer;

    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self) -> &str {
        &self.description
    }

    async fn call(&self, Address { uri }: Address, cx: CallContext) -> Result<Answer, ToolError> {
        let read = self.server.request("resources/read", json!({ "uri": uri }), Some(&cx)).await?;
        let contents = read.get("contents").and_then(Value::as_array).ok_or_else(|| {
            self.server.blame(&Error::new(MALFORMED_FRAME, "its result has no `contents`"))
        })?;
        let blocks = contents.iter().map(|it| json!({ "type": "resource", "resource": it }));
        Ok(Answer::of(blocks.collect(), &cx).await)
    }

    async fn access(&self, _: &Address, _: &Call) -> Result<Access, ToolError> {
        Ok(policy::reading())
    }

    fn needs_approval(&self, _: &Address) -> bool {
        self.asks
    }

    fn is_side_effect_free(&self) -> bool {
        true
    }

    fn heeds_cancel(&self) -> bool {
        false
    }

    fn render(&self, answer: &Answer) -> Result<Vec<Block>, ToolError> {
        Ok(answer.blocks())
    }
}

pub(super) fn next_cursor(page: &Value) -> Option<&str> {
    page.get("nextCursor")?.as_str().filter(|cursor| !cursor.is_empty())
}
