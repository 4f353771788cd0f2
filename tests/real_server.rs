//! The library against a real model server. `DSH_TEST_SERVER_URL` is its base URL.
//!
//! These are written for llama.cpp with a tiny model, which calls a tool only after it has seen
//! examples. They check the protocol, and ask little of the model.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::indexing_slicing,
    reason = "tests fail by panicking"
)]

use dsh_prelude::*;

macro_rules! on_each_protocol {
    ($($name:ident $provider:expr,)*) => {$(
        mod $name {
            use super::*;
            on_each_protocol! {
                @ $provider;
                a_reply_streams_in_several_deltas
                the_model_calls_a_tool_and_answers_from_its_result
                an_overflow_is_told_as_such
                so_is_a_reply_that_the_output_limit_cut
            }
        }
    )*};
    (@ $provider:expr; $($check:ident)*) => {$(
        #[tokio::test]
        #[ignore = "needs a model server at DSH_TEST_SERVER_URL"]
        async fn $check() {
            let harness = harness($provider).await;
            super::$check(&harness).await;
            harness.shutdown().await.unwrap();
        }
    )*};
}

on_each_protocol! {
    chat Provider::new("local").preset("llama-cpp"),
    messages Provider::new("local").preset("llama-cpp-anthropic"),
    responses Provider::new("local").protocol(Protocol::Responses),
}

async fn harness(provider: Provider) -> Harness {
    let url = std::env::var("DSH_TEST_SERVER_URL").expect("set DSH_TEST_SERVER_URL");
    let builder = Harness::builder().environment(Environment::empty());
    let builder = builder.provider(provider.base_url(url)).model("local/smol");
    builder.budget(Budget::new().steps_per_turn(4)).build().await.unwrap()
}

fn agent(harness: &Harness) -> AgentBuilder {
    harness.agent().temperature(0.0).max_tokens(200)
}

fn said(text: impl Into<String>) -> Message {
    Message::assistant(vec![Block::text(text)])
}

async fn a_reply_streams_in_several_deltas(harness: &Harness) {
    let examples =
        [("Spain", "Madrid"), ("Japan", "Tokyo")].into_iter().flat_map(|(land, city)| {
            let question = Message::user(format!("What is the capital of {land}?"));
            [question, said(format!("The capital of {land} is {city}."))]
        });
    let agent = agent(harness).history(examples).await.unwrap();

    let mut turn = agent.stream("What is the capital of France?");
    let mut deltas = Vec::new();
    while let Some(event) = turn.try_next().await.unwrap() {
        deltas.extend(event.text_delta().map(String::from));
    }
    let reply = turn.reply().await.unwrap();

    assert!(deltas.len() > 2, "{deltas:?}");
    assert_eq!(deltas.concat(), reply.text);
    assert!(reply.text.contains("Paris"), "{reply}");
    assert!(reply.usage.output_tokens >= deltas.len() as u64, "{:?}", reply.usage);
    testing::check_log(agent.session()).await.unwrap();
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Stock {
    item: String,
}

const EXAMPLES: [(&str, u32); 4] =
    [("chairs", 12), ("tables", 407), ("spoons", 96), ("plates", 251)];

fn worked_example((item, count): (&str, u32)) -> [Message; 4] {
    let call = ToolCall::new(item, "count_stock", json!({ "item": item }).to_string());
    [
        Message::user(format!("Count the {item}.")),
        Message::assistant(vec![Block::ToolCall(call)]),
        Message::from_tool(ToolResult::new(item, vec![Block::text(count.to_string())], false)),
        said(format!("We have {count} {item}.")),
    ]
}

async fn the_model_calls_a_tool_and_answers_from_its_result(harness: &Harness) {
    let (record, counted) = std::sync::mpsc::channel();
    let count_stock = tool("count_stock", "Count an item in stock", move |stock: Stock| {
        record.send(stock.item).unwrap();
        async { Ok("583") }
    });
    let agent = agent(harness).tool(count_stock);
    let agent = agent.history(EXAMPLES.into_iter().flat_map(worked_example)).await.unwrap();

    let reply = agent.run("Count the lamps.").await.unwrap();

    assert_eq!(counted.try_iter().collect::<Vec<_>>(), ["lamps"], "{reply}");
    assert_eq!(reply.steps, 2);
    assert!(reply.text.contains("583"), "{reply}");
    testing::check_log(agent.session()).await.unwrap();
}

async fn an_overflow_is_told_as_such(harness: &Harness) {
    let agent = agent(harness).await.unwrap();
    let error = agent.run("word ".repeat(40_000)).await.unwrap_err();
    assert_eq!(error.code(), code::CONTEXT_WINDOW_EXCEEDED, "{error}");
}

async fn so_is_a_reply_that_the_output_limit_cut(harness: &Harness) {
    let agent = agent(harness).max_tokens(16).await.unwrap();
    let error = agent.run("Write a long story about a lighthouse.").await.unwrap_err();
    let reply = error.partial().unwrap();
    assert_eq!((&reply.reason, reply.usage.output_tokens), (&EndReason::MaxTokens, 16), "{reply}");
}

#[tokio::test]
#[ignore = "needs a model server at DSH_TEST_SERVER_URL"]
async fn the_server_holds_an_answer_to_its_schema() {
    let harness = harness(Provider::new("local").preset("llama-cpp")).await;
    let answer = agent(&harness).ask::<Stock>("The item is: lamps").await.unwrap();
    assert!(!answer.item.is_empty() && answer.reply.usage.output_tokens > 0);
    assert!(answer.reply.text.trim_start().starts_with('{'), "{}", answer.reply);
    harness.shutdown().await.unwrap();
}

#[tokio::test]
#[ignore = "needs a model server at DSH_TEST_SERVER_URL"]
async fn a_session_goes_from_protocol_to_protocol() {
    let url = std::env::var("DSH_TEST_SERVER_URL").expect("set DSH_TEST_SERVER_URL");
    let responses = Provider::new("responses").protocol(Protocol::Responses);
    let providers = [Provider::new("llama-cpp"), Provider::new("llama-cpp-anthropic"), responses];
    let builder = Harness::builder().environment(Environment::empty());
    let served = providers.iter().map(|provider| provider.clone().base_url(&url));
    let harness = served.fold(builder, HarnessBuilder::provider).build().await.unwrap();
    let count_stock = tool("count_stock", "Count an item in stock", |_: Stock| async { Ok("583") });
    let examples = EXAMPLES.into_iter().flat_map(worked_example);
    let agent = harness.agent().tool(count_stock).history(examples).await.unwrap();

    for (provider, item) in providers.iter().zip(["lamps", "cups", "forks"]) {
        let mut model = CallConfig::new(provider.name(), "smol");
        (model.temperature, model.max_tokens) = (Some(0.0), Some(200));
        agent.set_model(model);
        let reply = agent.run(format!("Count the {item}.")).await.unwrap();
        assert!(reply.text.contains("583"), "{}: {reply}", provider.name());
    }
    testing::check_log(agent.session()).await.unwrap();
    harness.shutdown().await.unwrap();
}

/// Nobody has told this harness the server's window, so only a refusal can.
async fn compacting() -> Harness {
    let harness = harness(Provider::new("local").preset("llama-cpp")).await;
    // The server reads slowly, so little is kept and nothing is asked twice.
    let config = json!({ "maxTokens": 60, "thresholdRatio": 0.2, "retainTokens": 500, "compactionRetries": 0 });
    let brief = Patch::new("test").configure("compaction-basic", config);
    harness.apply(compaction::bundle().patch(brief)).await.unwrap();
    harness
}

async fn refusals_and_summaries(agent: &Agent) -> (usize, usize) {
    let events = agent.session().events().await.unwrap();
    let count =
        |text| events.iter().filter(|event| json!(event).to_string().contains(text)).count();
    testing::check_log(agent.session()).await.unwrap();
    (count(code::CONTEXT_WINDOW_EXCEEDED), count("compaction/summary"))
}

/// The tiny model may talk on until its output limit, which is an answer all the same.
async fn answer(agent: &Agent, prompt: impl Into<Message>) -> String {
    agent.run(prompt).await.map_or_else(
        |error| {
            assert_eq!(error.code(), code::MAX_TOKENS, "{error}");
            error.partial().unwrap().text.clone()
        },
        |reply| reply.text,
    )
}

#[tokio::test]
#[ignore = "needs a model server at DSH_TEST_SERVER_URL"]
async fn an_overflowing_history_is_summarised_and_the_turn_goes_on() {
    let harness = compacting().await;
    let stock = (0..360).flat_map(|shelf| {
        [Message::user(format!("Is shelf {shelf} full?")), said(format!("Shelf {shelf} is full."))]
    });
    let agent = agent(&harness).history(stock).await.unwrap();

    let text = answer(&agent, "Is shelf 777 full?").await;

    assert!(text.contains("777"), "{text}");
    assert_eq!(refusals_and_summaries(&agent).await, (1, 1));
    harness.shutdown().await.unwrap();
}

#[tokio::test]
#[ignore = "needs a model server at DSH_TEST_SERVER_URL"]
async fn an_overflowing_message_is_cut_and_the_turn_goes_on() {
    let harness = compacting().await;
    let agent = agent(&harness).max_tokens(20).await.unwrap();

    let outcome = agent.run("Shelf 12 is full. ".repeat(10_000) + "\nIs shelf 12 full?").await;

    // The server must take the request. The tiny model may have too much to say to it, or nothing.
    let ending = outcome.as_ref().map_or_else(RunError::code, |_| "completed");
    assert!(["completed", "MAX_TOKENS", code::EMPTY_RESPONSE].contains(&ending), "{outcome:?}");
    let sent = agent.session().history().iter().next().unwrap().text();
    assert!(sent.contains("was removed") && sent.ends_with("Is shelf 12 full?"), "{sent}");
    assert_eq!(refusals_and_summaries(&agent).await, (1, 0));
    harness.shutdown().await.unwrap();
}
