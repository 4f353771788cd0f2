//! A child has what its parent has, and no more.

use dsh_prelude::agents::Spending;
use dsh_prelude::*;

use crate::support::{named, tool_names};

fn child_of(parent: &Agent) -> AgentBuilder {
    Agent::builder(parent.context())
}

fn busy() -> ScriptedModel {
    ScriptedModel::from_fn(|_| ScriptedReply::call("look", json!({})).with_usage(90, 10))
}

#[tokio::test]
async fn it_has_its_parents_tools_restrictions_and_guards() {
    let model =
        ScriptedModel::new([ScriptedReply::call("own", json!({})), ScriptedReply::text("Hi.")]);
    let harness =
        testing::harness(&model).tool(named("erase")).tool(named("look")).build().await.unwrap();
    let parent = harness.agent().tool(named("own")).restrict(Restriction::allow(["look"]));
    let parent = parent.tool_choice(ToolChoice::None).await.unwrap();
    let (cx, tools) = (parent.context(), parent.context().require::<Tools>().unwrap());
    tools.register_private(cx, named("private")).unwrap();
    cx.on(|_: &Guard| Some("not today".to_owned())).unwrap();
    let child = child_of(&parent).await.unwrap();
    let grandchild = child_of(&child).await.unwrap();

    grandchild.run("Go.").await.unwrap();

    let request = &model.requests()[0];
    assert_eq!(tool_names(request), ["look", "own"]);
    assert_eq!(request.tool_choice, ToolChoice::Auto);
    assert!(
        testing::tool_uses(grandchild.session()).await.unwrap()[0].result.contains("not today")
    );
    assert!(tools.view(cx).get("private").is_some());
    assert_eq!(Vec::from_iter(grandchild.ancestors()), [child.clone(), parent]);
    assert_eq!(child.inherit_from(None).unwrap_err().code(), code::INVALID_AGENT);
}

#[tokio::test]
async fn it_goes_on_its_parents_model_and_key() {
    let model = ScriptedModel::new([ScriptedReply::text("Hi.")]);
    let harness = testing::harness(&busy()).adapter("acme", model.clone()).build().await.unwrap();
    let parent = harness.agent().model("acme/large").api_key("tenant-key").await.unwrap();

    child_of(&parent).await.unwrap().run("Go.").await.unwrap();

    let request = &model.requests()[0];
    assert_eq!(
        (&*request.config.model, request.api_key.as_ref().unwrap().expose()),
        ("large", "tenant-key")
    );
    let elsewhere = || child_of(&parent).model("scripted/any");
    assert_eq!(elsewhere().await.unwrap_err().code(), code::INVALID_AGENT);
    assert!(elsewhere().harness_key().await.unwrap().own_key().is_none());
}

#[tokio::test]
async fn a_budget_covers_the_whole_tree() {
    let budget = Budget::new().tokens_per_session(500);
    for (of_harness, of_parent) in [(budget, Budget::new()), (Budget::new(), budget)] {
        let builder = testing::harness(&busy()).tool(named("look")).budget(of_harness);
        let harness = builder.build().await.unwrap();
        let parent = harness.agent().budget(of_parent).await.unwrap();
        let child = child_of(&parent).budget(Budget::new().steps_per_turn(2)).await.unwrap();
        let (grandchild, sibling) =
            (child_of(&child).await.unwrap(), child_of(&parent).await.unwrap());

        let mut steps = Vec::new();
        for agent in [&grandchild, &sibling, &parent] {
            let error = agent.run("Go.").await.unwrap_err();
            assert_eq!(error.code(), code::BUDGET);
            steps.push(error.partial().unwrap().steps);
        }

        assert_eq!(steps, [2, 3, 0]);
        let spent = parent.session().project::<Spending>().await.unwrap().session();
        assert_eq!((spent.steps, spent.usage.total()), (5, 500));
    }
}

#[tokio::test]
async fn a_fork_passes_up_only_what_it_spends_itself() {
    let model = ScriptedModel::from_fn(|_| ScriptedReply::text("Hi.").with_usage(90, 10));
    let harness = testing::harness(&model).build().await.unwrap();
    let parent = harness.agent().await.unwrap();
    parent.run("Go.").await.unwrap();

    child_of(&parent).fork(parent.session(), None).await.unwrap().run("Go.").await.unwrap();

    let spending = parent.session().project::<Spending>().await.unwrap();
    assert_eq!(spending.session().usage.total(), 200);
}
