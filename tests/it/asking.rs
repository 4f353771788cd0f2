//! Typed answers.

use dsh_prelude::llm::{ModelInfo, StructuredOutput};
use dsh_prelude::*;

use crate::support::*;

/// A town.
#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Town {
    /// As its people write it.
    name: String,
    people: u32,
}

fn wien() -> Value {
    json!({ "name": "Wien", "people": 2 })
}

fn answer(value: Value) -> ScriptedReply {
    ScriptedReply::call("final_answer", value)
}

fn offering(when: StructuredOutput, replies: Vec<ScriptedReply>) -> ScriptedModel {
    let mut info = ModelInfo::default();
    info.structured_output = when;
    ScriptedModel::new(replies).with_info(info)
}

#[tokio::test]
async fn a_server_that_can_is_held_to_the_schema_and_only_for_that_turn() {
    let fenced = say(&format!("```json\n{}\n```", wien()));
    let model = offering(StructuredOutput::WithTools, vec![call("ping"), fenced, say("bye")]);
    let (_harness, agent) = start(&model).await;
    let town = agent.ask::<Town>("Which?").await.unwrap();
    assert_eq!((town.name.as_str(), town.reply.steps), ("Wien", 2));
    agent.run("Thanks").await.unwrap();

    let requests = model.requests();
    let schema = &requests[1].response_format.as_ref().unwrap().schema;
    assert_eq!(schema["properties"]["name"]["description"], "As its people write it.");
    assert_eq!(tool_names(&requests[1]), ["ping"]);
    assert!(requests[2].response_format.is_none());
    testing::check_requests(agent.session(), &requests).await.unwrap();
}

#[tokio::test]
async fn otherwise_a_tool_takes_the_answer_and_is_gone_afterwards() {
    for when in [StructuredOutput::None, StructuredOutput::WithoutTools] {
        let model = offering(when, vec![call("ping"), answer(wien()), answer(wien()), say("bye")]);
        let (_harness, agent) = start(&model).await;
        assert_eq!(agent.ask::<Town>("Which?").await.unwrap().people, 2);
        agent.run("Thanks").await.unwrap();

        let requests = model.requests();
        assert_eq!(tool_names(&requests[0]), ["ping", "final_answer"]);
        assert_eq!(
            (&requests[0].tool_choice, &requests[0].response_format),
            (&ToolChoice::Auto, &None)
        );
        assert_eq!(tool_names(&requests[2]), ["ping"]);
        assert_eq!(call_codes(&agent).await, ["ok", "ok", code::UNKNOWN_TOOL]);
        assert_eq!(endings(&agent).await, ["completed"; 2]);
    }
}

#[tokio::test]
async fn a_wrong_answer_goes_back_with_its_reason() {
    let replies = [
        say("It is Wien."),
        answer(json!({ "name": "Wien", "people": "two" })),
        answer(json!({ "name": "Wien", "people": 0 })),
        answer(wien()),
    ];
    let model = ScriptedModel::new(replies.map(|reply| reply.with_usage(10, 1)));
    let (_harness, agent) = start(&model).await;
    let is_lived_in = |town: &Town| if town.people > 0 { Ok(()) } else { Err("nobody?".into()) };
    let town = agent.ask("Which?").check(is_lived_in).attempts(4).await.unwrap();
    assert_eq!((town.people, town.reply.usage.total()), (2, 44));

    let told = |request: &Request| texts(request.messages.iter()).pop().unwrap();
    let requests = model.requests();
    assert!(told(&requests[1]).contains("`final_answer` was not called"));
    assert!(told(&requests[2]).contains("people: invalid type"), "{}", told(&requests[2]));
    assert!(told(&requests[3]).contains("nobody?"));
    assert_eq!(requests[1].tool_choice, ToolChoice::Tool("final_answer".into()));
}

#[tokio::test]
async fn the_attempts_are_bounded_and_the_agent_goes_on() {
    let cases =
        [(StructuredOutput::WithTools, say("{")), (StructuredOutput::None, answer(json!(1)))];
    for (when, wrong) in cases {
        let model = offering(when, [vec![wrong; 3], vec![say("fine")]].concat());
        let (_harness, agent) = start(&model).await;
        let error = agent.ask::<Town>("Which?").await.unwrap_err();
        assert_eq!((error.code(), model.remaining()), (code::INVALID_ANSWER, 1));
        assert!(error.to_string().contains("by attempt 3"), "{error}");
        assert_eq!(agent.run("And now?").await.unwrap().text, "fine");
        assert_eq!(endings(&agent).await, ["error", "completed"]);
    }
}

#[tokio::test]
async fn any_type_can_be_asked_for() {
    let replies = [json!({ "value": [1, 2] }), json!({}), json!({ "value": null })];
    let model = ScriptedModel::new(replies.map(answer));
    let (_harness, agent) = start(&model).await;
    assert_eq!(agent.ask::<Vec<u8>>("Count").await.unwrap().value, [1, 2]);
    let none = agent.ask::<Option<Town>>("Any?").await.unwrap();
    assert_eq!((none.value, none.reply.steps), (None, 2));
}

#[tokio::test]
async fn a_cut_answer_and_a_panicking_check_are_no_answers() {
    let cut = say(&wien().to_string()).then_truncate();
    let model = offering(StructuredOutput::WithTools, vec![cut, say(&wien().to_string())]);
    let (_harness, agent) = start(&model).await;
    assert_eq!(agent.ask::<Town>("Which?").await.unwrap_err().code(), code::MAX_TOKENS);
    let panicking = agent.ask::<Town>("Which?").check(|_| panic!("oh")).attempts(1);
    assert_eq!(panicking.await.unwrap_err().code(), code::INVALID_ANSWER);
}

#[tokio::test]
async fn questions_that_queue_each_get_their_own_form() {
    let model = ScriptedModel::new([answer(wien()), say("plain"), answer(json!({ "value": 7 }))]);
    let (_harness, agent) = start(&model).await;
    let (town, text, number) = tokio::join!(
        biased;
        agent.ask::<Town>("Which?").into_future(),
        async { agent.run("Chat").await },
        agent.ask::<u8>("How many?").into_future(),
    );
    assert_eq!((town.unwrap().people, number.unwrap().value), (2, 7));
    assert_eq!(text.unwrap().text, "plain");
    assert_eq!(tool_names(&model.requests()[1]), ["ping"]);
}

#[tokio::test]
async fn the_one_shot_form_keeps_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let model = ScriptedModel::new([answer(wien()).with_usage(30, 4), fail(code::AUTH)]);
    let harness = stored(&model, &folder).await;
    assert_eq!(harness.ask::<Town>("Which?").await.unwrap().reply.usage.total(), 34);
    assert_eq!(harness.ask::<Town>("Which?").await.unwrap_err().code(), code::AUTH);
    let sessions = harness.sessions().unwrap();
    assert!(sessions.live().is_empty() && sessions.list(&Listing::new()).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_forced_choice_holds_for_the_first_step_of_each_turn() {
    let model = ScriptedModel::new([call("ping"), say("ok"), call("ping"), say("ok")]);
    let (harness, _) = start(&model).await;
    let agent = harness.agent().tool_choice(ToolChoice::Required).await.unwrap();
    agent.run("one").await.unwrap();
    agent.run("two").await.unwrap();
    let is_free = model.requests().into_iter().map(|request| request.tool_choice.is_auto());
    assert_eq!(Vec::from_iter(is_free), [false, true, false, true]);
}

#[tokio::test]
async fn commentary_may_precede_the_answer_and_a_refusal_is_quoted() {
    let answer = Chunk::TextDelta { index: 1, text: wien().to_string() };
    let commented = ScriptedReply::chunks([Chunk::text("Let me see."), answer, Chunk::stop()]);
    let model = offering(StructuredOutput::WithTools, vec![commented, say("I will not.")]);
    let (_harness, agent) = start(&model).await;
    assert_eq!(agent.ask::<Town>("Which?").await.unwrap().people, 2);
    let error = agent.ask::<Town>("Which?").attempts(1).await.unwrap_err();
    assert!(error.to_string().contains("I will not."), "{error}");
}
