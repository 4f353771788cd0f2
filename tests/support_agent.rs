//! How an app tests an agent of its own: real tools, policies and log around a scripted model.

#![allow(clippy::indexing_slicing, reason = "tests fail by panicking")]

use std::collections::BTreeMap;
use std::sync::Arc;

use dsh_prelude::*;
use parking_lot::Mutex;

/// One customer's orders, with what is still paid on each. The model never sees this.
#[derive(Clone)]
struct Account(Arc<Mutex<BTreeMap<u64, u64>>>);

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    order: u64,
    euros: u64,
}

/// The agent under test. Production passes `Harness::builder()`; a test, a scripted one.
async fn support_desk(builder: HarnessBuilder) -> Result<Harness, Error> {
    let refund = tool_with_context("refund", "Pay money back", |refund: Refund, cx| async move {
        let account = cx.state::<Account>()?;
        let mut orders = account.0.lock();
        let paid = orders.get_mut(&refund.order).ok_or("this customer has no such order")?;
        *paid = paid.checked_sub(refund.euros).ok_or("that is more than was paid")?;
        Ok(format!("{paid} euros remain paid"))
    });
    builder
        .prompt("You handle refunds.")
        .tool(refund.approve_if(|refund| refund.euros > 50))
        .budget(Budget::new().steps_per_turn(3))
        .build()
        .await
}

fn account() -> Account {
    Account(Arc::new(Mutex::new([(7, 100)].into())))
}

fn refund(order: u64, euros: u64) -> ScriptedReply {
    ScriptedReply::call("refund", json!({ "order": order, "euros": euros }))
}

#[tokio::test]
async fn a_small_refund_is_paid_and_the_model_hears_of_it() -> Result<(), Error> {
    let (model, account) =
        (ScriptedModel::new([refund(7, 20), ScriptedReply::text("Done.")]), account());
    let desk = support_desk(testing::harness(&model)).await?;
    let agent = desk.agent().state(account.clone()).await?;

    assert_eq!(agent.run("One cup of order 7 was broken.").await?.text, "Done.");

    assert_eq!(account.0.lock()[&7], 80);
    let heard =
        model.requests()[1].messages.last().and_then(Message::tool_result).map(ToolResult::text);
    assert_eq!(heard.as_deref(), Some("80 euros remain paid"));
    testing::check_requests(agent.session(), &model.requests()).await
}

#[tokio::test]
async fn a_large_refund_is_paid_only_if_a_person_agrees() -> Result<(), Error> {
    for (agrees, still_paid, error) in [(true, 10, None), (false, 100, Some(code::TOOL_DENIED))] {
        let (model, account) =
            (ScriptedModel::new([refund(7, 90), ScriptedReply::text("Ok.")]), account());
        let desk = support_desk(testing::harness(&model)).await?;
        let agent =
            desk.agent().state(account.clone()).approver(move |_| async move { agrees }).await?;

        agent.run("I want my money back.").await?;

        assert_eq!(account.0.lock()[&7], still_paid);
        assert_eq!(testing::tool_uses(agent.session()).await?[0].error.as_deref(), error);
    }
    Ok(())
}

#[tokio::test]
async fn a_model_that_keeps_trying_another_customers_order_is_stopped() -> Result<(), Error> {
    let desk = support_desk(testing::harness(&ScriptedModel::from_fn(|_| refund(8, 1)))).await?;
    let agent = desk.agent().state(account()).await?;

    let ended = agent.run("Refund order 8.").await.err();

    assert_eq!(ended.as_ref().map(RunError::code), Some("BUDGET"));
    let results: Vec<_> =
        testing::tool_uses(agent.session()).await?.into_iter().map(|used| used.result).collect();
    assert_eq!(results, ["Error: this customer has no such order"; 3]);
    testing::check_log(agent.session()).await
}
