//! Two policy plugins, one a type and one a function, and a host that answers approvals.

#![allow(clippy::print_stdout, reason = "an example shows its work")]

use dsh_prelude::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    euros: u64,
}

/// Has a person approve large refunds. A patch can change the limit while agents run.
struct RefundLimit;

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Limit {
    euros: u64,
}

impl Plugin for RefundLimit {
    const NAME: &str = "refund-limit";
    type Config = Limit;
    type Inject = ();

    async fn apply(&self, cx: &Context, Limit { euros }: Limit, (): ()) -> Result<(), Error> {
        cx.wrap(move |call: PreExecute, next: Next<PreExecute>| async move {
            let is_large = call.name() == "refund" && call.parse::<Refund>()?.euros > euros;
            // Ask the inner policies first, so that their denial stands.
            Ok(match next.run(call).await? {
                Decision::Allow if is_large => Decision::Ask(Some(format!("over {euros} euros"))),
                decision => decision,
            })
        })?;
        Ok(())
    }
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    // A guard can only deny, and nothing can overrule it.
    let read_only_guests = plugin("read-only-guests", |cx: Context, (): (), (): ()| async move {
        cx.on(|call: &Guard| {
            let is_guest = call.session()?.header().owner.as_deref() == Some("guest");
            (is_guest && !call.is_side_effect_free()).then(|| "guests cannot do that".to_owned())
        })?;
        Ok(())
    });
    let refund = tool("refund", "Pay money back", |refund: Refund| async move {
        Ok(format!("refunded {} euros", refund.euros))
    });
    let model = ScriptedModel::from_fn(|request| match request.messages.last() {
        Some(last) if last.tool_result().is_none() => {
            ScriptedReply::call("refund", json!({ "euros": last.text().parse::<u64>().ok() }))
        }
        last => ScriptedReply::text(
            last.and_then(Message::tool_result).map(ToolResult::text).unwrap_or_default(),
        ),
    });
    let harness = testing::harness(&model)
        .tool(refund)
        .plugin(RefundLimit, Limit { euros: 100 })
        .plugin(read_only_guests, ())
        .approver(|request| async move {
            println!("  asked about {} {}: no", request.name(), request.arguments());
            Approval::Rejected
        })
        .build()
        .await?;

    for (owner, euros, allowed) in
        [("member", 20, true), ("member", 500, false), ("guest", 20, false)]
    {
        let reply = harness.agent().owner(owner).await?.run(euros.to_string()).await?;
        println!("{owner} asks for {euros}: {reply}");
        assert_eq!(reply.text.starts_with("refunded"), allowed);
    }
    harness.shutdown().await
}
