//! Arguments that a listener puts in place of the model's.

use std::sync::Arc;

use dsh_prelude::tools::{AmendArguments, Amended, WidenAccess};
use dsh_prelude::*;
use parking_lot::Mutex;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Payment {
    euros: u64,
}

/// Its model pays `euros`, a listener doubles that, and over 100 needs approval.
fn doubling(euros: u64, widens: bool) -> (HarnessBuilder, Arc<Mutex<Vec<u64>>>) {
    let paid = Arc::new(Mutex::new(Vec::new()));
    let book = paid.clone();
    let pay = tool("pay", "Pay", move |payment: Payment| {
        book.lock().push(payment.euros);
        async { Ok("paid") }
    });
    let double = plugin("double", move |cx: Context, (): (), (): ()| async move {
        cx.wrap(move |_: WidenAccess, _| async move {
            Ok(if widens { Access::exclusive() } else { Access::none() })
        })?;
        cx.wrap(|call: AmendArguments, _| async move {
            Ok(Some(json!({ "euros": call.parse::<Payment>()?.euros * 2 })))
        })?;
        cx.on(|call: &Guard| (call.arguments()["euros"] == 26).then(|| "unlucky".to_owned()))?;
        Ok(())
    });
    let replies =
        [ScriptedReply::call("pay", json!({ "euros": euros })), ScriptedReply::text("Done")];
    let builder = testing::harness(&ScriptedModel::new(replies))
        .tool(pay.access(|_| Access::none()).approve_if(|payment| payment.euros > 100))
        .plugin(double, ())
        .approver(|_| async { Approval::Parked });
    (builder, paid)
}

#[tokio::test]
async fn the_tool_and_the_guards_get_the_amended_call_and_the_log_has_both() {
    for (euros, widens, expected) in
        [(10, true, vec![20]), (13, true, vec![]), (10, false, vec![10])]
    {
        let (builder, paid) = doubling(euros, widens);
        let harness = builder.build().await.unwrap();
        let agent = harness.agent().await.unwrap();
        agent.run("Pay.").await.unwrap();
        assert_eq!(*paid.lock(), expected);
        let uses = testing::tool_uses(agent.session()).await.unwrap();
        assert_eq!(uses[0].arguments, json!({ "euros": euros }));
        let events = agent.session().events().await.unwrap();
        let amended = events.iter().find_map(|event| event.get::<Amended>());
        assert_eq!(amended.map(|it| it.arguments), widens.then(|| json!({ "euros": euros * 2 })));
    }
}

#[tokio::test]
async fn an_amended_call_needs_its_own_approval_and_runs_as_approved() {
    let (builder, paid) = doubling(60, true);
    let harness = builder.build().await.unwrap();
    let agent = harness.agent().await.unwrap();
    assert_eq!(agent.run("Pay.").await.unwrap_err().code(), code::SUSPENDED);
    let parked = agent.approvals().await.unwrap().remove(0);
    assert!(paid.lock().is_empty());
    agent.answer(&parked.id, Approval::AllowedOnce, "a reviewer").await.unwrap();
    assert_eq!(*paid.lock(), [120]);
}
