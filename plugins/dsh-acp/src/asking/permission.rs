//! Approval of one call.

use std::sync::Arc;

use agent_client_protocol::v1::schema as acp;
use dsh_core::Error;
use dsh_tools::{Approval, ApprovalRequest};
use dsh_workspace::{ApprovalRules, Rule};

use crate::link::{Link, Order, is_logged};
use crate::updates::{self, content};

const ALLOW_ONCE: &str = "allow-once";
const ALLOW_ALWAYS: &str = "allow-always";
const REJECT_ONCE: &str = "reject-once";

pub(super) async fn ask(link: Arc<Link>, request: ApprovalRequest) -> Result<Approval, Error> {
    use acp::PermissionOptionKind::{AllowAlways, AllowOnce, RejectOnce};

    let mut call = updates::describe_live(&request);
    if !is_logged(&request) {
        link.announce(call.clone()).await?;
    }
    let (id, usual) = (call.tool_call_id.clone(), call.content.clone());
    if let Some(preview) = &request.preview {
        let hunks = updates::hunks(preview);
        call.content = hunks.unwrap_or_else(|| vec![content::code(preview)]);
    }
    call.content.splice(..0, request.reason.as_deref().map(content::prose));
    let mut about = acp::ToolCallUpdate::from(call);
    about.fields.status = Some(acp::ToolCallStatus::Pending);

    let rules = request.context().get::<ApprovalRules>().zip(request.session());
    let (rule, label) = standing_grant(&request);
    let mut options = vec![acp::PermissionOption::new(ALLOW_ONCE, "Allow", AllowOnce)];
    options.extend(
        rules.as_ref().map(|_| acp::PermissionOption::new(ALLOW_ALWAYS, label, AllowAlways)),
    );
    options.push(acp::PermissionOption::new(REJECT_ONCE, "Reject", RejectOnce));

    match (link.choose(about, options).await?.as_deref(), rules) {
        (None, _) => return Ok(Approval::Cancelled),
        (Some(ALLOW_ONCE), _) => {}
        (Some(ALLOW_ALWAYS), Some((rules, session))) => rules.remember(session, rule)?,
        _ => return Ok(Approval::Rejected),
    }
    let running = acp::ToolCallUpdateFields::new().status(acp::ToolCallStatus::InProgress);
    let update = acp::ToolCallUpdate::new(id, running.content(usual));
    link.send(acp::SessionUpdate::ToolCallUpdate(update)).await?;
    // Before the call runs, so that this cannot follow its result.
    link.order(Order::Confirm).await?;
    Ok(Approval::AllowedOnce)
}

/// What "always" would cover, and its label.
fn standing_grant(request: &ApprovalRequest) -> (Rule, String) {
    let (rule, covered) = Rule::always(request);
    let whose = if request.is_delegated() { "subagent" } else { "session" };
    (rule, format!("Always allow {covered} in this {whose}"))
}
