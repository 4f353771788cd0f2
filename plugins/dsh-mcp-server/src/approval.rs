//! Asking the client's user whether a call may run.

use dsh_core::{Context, Error, Next};
use dsh_tools::{Approval, ApprovalRequest};
use rmcp::model::{CancelledNotificationParam, ClientResult, ElicitRequest, ElicitationAction};
use rmcp::model::{RequestId, ServerRequest};
use rmcp::service::PeerRequestOptions;
use serde_json::json;

pub(crate) type Client = rmcp::Peer<rmcp::RoleServer>;

/// How much of the arguments, and of the preview, a question shows.
const MAX_SHOWN_BYTES: usize = 64 * 1024;

/// Has the client answer the approvals of this scope that the host does not.
pub(crate) fn elicit_from(cx: &Context, client: Client) -> Result<(), Error> {
    let answer = move |request: ApprovalRequest, next: Next<ApprovalRequest>| {
        let client = client.clone();
        async move {
            match next.run(request.clone()).await? {
                Approval::Unavailable if shows_forms(&client) => elicit(&client, &request).await,
                // No later turn could take the call up again.
                Approval::Parked => Ok(Approval::Unavailable),
                hosts => Ok(hosts),
            }
        }
    };
    cx.listen().prepend().wrap(answer).map(drop)
}

/// A capability that names no mode means forms.
fn shows_forms(client: &Client) -> bool {
    let offered = client.peer_info().and_then(|info| info.capabilities.elicitation.clone());
    offered.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

async fn elicit(client: &Client, request: &ApprovalRequest) -> Result<Approval, Error> {
    // A field, because a client may accept an empty form without showing it.
    let approve = json!({ "type": "boolean", "title": "Allow this call" });
    let form = serde_json::from_value(json!({
        "message": question(request),
        "requestedSchema":
            { "type": "object", "properties": { "approve": approve }, "required": ["approve"] },
    }))?;
    let asking = ServerRequest::ElicitRequest(ElicitRequest::new(form));
    let sent = client.send_cancellable_request(asking, PeerRequestOptions::no_options());
    let sent = sent.await.map_err(Error::other)?;
    let mut open = OpenQuestion { client, id: Some(sent.id.clone()) };
    let answer = sent.await_response().await;
    open.id = None;

    let ClientResult::ElicitResult(answer) = answer.map_err(Error::other)? else {
        return Ok(Approval::Unavailable);
    };
    let is_ticked = answer.content.is_some_and(|form| form.get("approve") == Some(&json!(true)));
    Ok(match answer.action {
        ElicitationAction::Accept => is_ticked.into(),
        ElicitationAction::Decline => Approval::Rejected,
        _ => Approval::Cancelled,
    })
}

fn question(request: &ApprovalRequest) -> String {
    let parts = [
        Some(format!("Allow this call of `{}`?", request.name())),
        request.reason.clone(),
        Some(format!("{:#}", request.arguments())),
        request.preview.clone(),
    ];
    Vec::from_iter(parts.into_iter().flatten().map(shortened)).join("\n\n")
}

fn shortened(mut text: String) -> String {
    match text.split_off(text.floor_char_boundary(MAX_SHOWN_BYTES)).len() {
        0 => text,
        hidden => format!("{text}\n[{hidden} more bytes are NOT shown]"),
    }
}

/// Takes the question off the user's screen if its call is cancelled.
struct OpenQuestion<'a> {
    client: &'a Client,
    id: Option<RequestId>,
}

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        if let (Some(id), Ok(runtime)) = (self.id.take(), tokio::runtime::Handle::try_current()) {
            let (client, withdrawal) =
                (self.client.clone(), CancelledNotificationParam::new(Some(id), None));
            runtime.spawn(async move { client.notify_cancelled(withdrawal).await });
        }
    }
}
