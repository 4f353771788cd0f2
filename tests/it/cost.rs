//! Prices, and cost as a budget.

use dsh_prelude::agents::Spending;
use dsh_prelude::*;

use crate::support::*;

const MILLION: u64 = 1_000_000;

fn priced(model: &ScriptedModel, input: f64) -> HarnessBuilder {
    let prices = Prices::new().with("scripted/model", Price::new(input, 10.0));
    let prices = prices
        .with("scripted/b*", Price::new(7.0, 0.0))
        .with("scripted/big*", Price::new(50.0, 0.0));
    testing::harness(model).tool(named("ping")).prices(prices)
}

#[test]
fn cached_input_has_prices_of_its_own_or_that_of_input() {
    let mut usage = Usage::new(MILLION, MILLION);
    (usage.cache_read_tokens, usage.cache_write_tokens) = (Some(4 * MILLION), Some(2 * MILLION));
    assert_eq!(Price::new(1.0, 10.0).of(&usage), 17.0);
    assert_eq!(Price::new(1.0, 10.0).cache_read(0.25).cache_write(2.0).of(&usage), 16.0);
}

#[tokio::test]
async fn each_attempt_costs_by_its_own_model() {
    let reply = || say("ok").with_usage(MILLION, MILLION / 2);
    let lost = reply().then_fail(Failure::new(code::TRANSPORT, "cut"));
    let model = ScriptedModel::new([lost, reply(), reply(), reply()]);
    let harness = priced(&model, 1.0).build().await.unwrap();
    let (agent, mut costs) = (harness.agent().await.unwrap(), Vec::new());
    for name in ["model", "bigger", "unpriced"] {
        agent.set_model(CallConfig::new("scripted", name));
        costs.push(agent.run("hi").await.unwrap().cost);
    }
    assert_eq!(costs, [Some(12.0), Some(50.0), None]);
    assert_eq!(agent.session().project::<Spending>().await.unwrap().session().cost, Some(62.0));
}

#[tokio::test]
async fn a_budget_counts_what_was_spent_before_a_restart_at_the_price_of_then() {
    let folder = tempfile::tempdir().unwrap();
    let dear = |reply: ScriptedReply| reply.with_usage(MILLION, 0);
    let model = ScriptedModel::new([vec![dear(say("ok"))], vec![dear(call("ping")); 9]].concat());
    for (input, ending) in [(3.0, "completed"), (1.0, "budget")] {
        let builder = priced(&model, input).budget(Budget::new().cost_per_session(5.0));
        let harness = builder.store_sessions_in(folder.path()).build().await.unwrap();
        let agent = harness.agent().open("s").await.unwrap();
        agent.send("go").unwrap();
        assert_eq!(endings(&agent).await.last().unwrap(), ending);
        harness.shutdown().await.unwrap();
    }
    assert_eq!(model.requests().len(), 3);
}

#[tokio::test]
async fn under_a_budget_a_model_without_a_price_is_not_asked() {
    let model = oks(1);
    let harness = priced(&model, 1.0).build().await.unwrap();
    let agent = harness.agent().model("scripted/other").budget(Budget::new().cost_per_turn(1.0));
    assert_eq!(agent.await.unwrap().run("hi").await.unwrap_err().code(), code::NO_PRICE);
    assert_eq!(model.remaining(), 1);
    assert!(priced(&model, -1.0).build().await.unwrap_err().to_string().contains("negative"));
}

#[tokio::test]
async fn under_a_budget_a_server_that_reports_no_usage_is_estimated() {
    for budget in [Budget::new().cost_per_turn(0.002), Budget::new().tokens_per_turn(2000)] {
        let model = ScriptedModel::new(vec![call("ping"); 9]);
        let harness = priced(&model, 1.0).budget(budget).build().await.unwrap();
        let error = harness.agent().await.unwrap().run("word ".repeat(1000)).await.unwrap_err();
        assert_eq!((error.code(), model.requests().len()), ("BUDGET", 2));
        assert!((2000..2500).contains(&error.partial().unwrap().usage.input_tokens), "{error}");
    }
}
