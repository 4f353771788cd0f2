use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use dsh_prelude::llm::{CallConfig, ModelInfo};
use dsh_prelude::*;

use crate::support::*;

const ALL: [Tells; 3] = [Tells::Window, Tells::InRefusals, Tells::Nothing];

fn once(first: ScriptedReply) -> impl Fn(&Request) -> ScriptedReply {
    let has_begun = AtomicBool::new(false);
    move |request| if has_begun.swap(true, SeqCst) { done(request) } else { first.clone() }
}

#[tokio::test]
async fn an_oversized_prompt_keeps_its_start_and_end() {
    for (tells, middle) in
        ALL.into_iter().flat_map(|it| [(it, prose(60_000)), (it, "很长的文本。".repeat(9000))])
    {
        let strict = Strict::new(tells, done);
        let (_harness, agent) = strict.agent().await;
        let prompt = Message::user(format!("Read this log: {middle} What failed?"));

        agent.run(prompt.clone()).await.unwrap();

        let sent = strict.last_step();
        assert!(sent.starts_with("Read this log: ") && sent.ends_with(" What failed?"));
        assert!(sent.contains("was removed to fit") && sent.len() > 5000, "{}", sent.len());
        let events = agent.session().events().await.unwrap();
        assert!(events.iter().any(|event| event.message() == Some(&prompt)));
        assert!(tells != Tells::Window || strict.seen.lock().refused == 0);
    }
}

#[tokio::test]
async fn oversized_results_are_cut_without_the_pruner_too() {
    let small = json!({ "text": "tiny", "times": 1 });
    for tells in ALL {
        let strict =
            Strict::new(tells, once(fill("so we go ", 30_000).and_call("fill", small.clone())));
        let builder = strict.builder().patch(Patch::new("test").disable("tool-result-pruner"));
        let harness = builder.build().await.unwrap();
        let agent = harness.agent().await.unwrap();

        agent.run("Go.").await.unwrap();

        let sent = strict.last_step();
        assert!(
            sent.starts_with("Go.") && sent.contains("was removed") && sent.ends_with("\ntiny")
        );
    }
}

#[tokio::test]
async fn a_call_with_oversized_arguments_is_summarised_with_its_result() {
    for tells in ALL {
        let strict = Strict::new(tells, once(fill(&prose(20_000), 0)));
        let (_harness, agent) = strict.agent().await;
        agent.run("Write the file.").await.unwrap();
        let sent = strict.last_step();
        assert!(sent.contains(NOTES) && sent.ends_with("Write the file."), "{sent}");
    }
}

#[tokio::test]
async fn images_that_do_not_fit_are_left_out() {
    let strict = Strict::new(Tells::Window, done);
    let (_harness, agent) = strict.agent().await;
    let image = Media::new(b"GIF89a").unwrap();
    agent
        .run((0..20).fold(Message::user("Compare these."), |it, _| it.with(image.clone())))
        .await
        .unwrap();
    let sent = strict.seen.lock().steps[0].messages.last().unwrap().clone();
    let images = sent.content().iter().filter(|block| matches!(block, Block::Media(_))).count();
    assert!(
        (1..4).contains(&images) && sent.text().starts_with("Compare these.[An image"),
        "{sent:?}"
    );
}

#[tokio::test]
async fn a_history_too_large_for_one_request_is_summarised_in_parts() {
    for tells in ALL {
        let numbered = |request: &Request| {
            let text = told(request);
            let (before, _) = text.rsplit_once(". so we").unwrap();
            ScriptedReply::text(format!("Read up to {}.", before.rsplit(' ').next().unwrap()))
        };
        let strict = Strict::with_summaries(tells, done, numbered);
        let harness = strict.builder().build().await.unwrap();
        let agent = harness.agent().history(chat(200)).await.unwrap();

        agent.run("What now?").await.unwrap();

        let sent = strict.last_step();
        assert!(sent.contains("Read up to 1") && sent.ends_with("What now?"));
        let parts = Vec::from_iter(strict.seen.lock().summaries.iter().map(told));
        assert!(parts.len() > 5 && parts[1..].iter().all(|part| part.contains("Read up to")));
        let read = parts.concat() + &sent;
        // The end of a part may cut a label in two.
        assert!((0..200).filter(|n| read.contains(&format!("Question {n}."))).count() >= 198);
    }
}

#[tokio::test]
async fn a_switch_to_a_smaller_model_compacts_first() {
    let (strict, large) = (Strict::new(Tells::Window, done), ScriptedModel::from_fn(done));
    let harness = strict.builder().adapter("large", large).build().await.unwrap();
    let agent = harness.agent().model("large/any").history(chat(60)).await.unwrap();
    agent.run("Begin.").await.unwrap();
    assert_eq!(agent.session().rewrites(), 0);

    agent.set_model(CallConfig::new("scripted", "small"));
    agent.run("Go on.").await.unwrap();
    assert_eq!((strict.seen.lock().refused, agent.session().rewrites()), (0, 1));
}

#[tokio::test]
async fn a_summary_that_is_always_cut_off_serves_as_a_last_resort() {
    let cut = |_: &Request| ScriptedReply::text("Goal: half a").then_truncate();
    let strict = Strict::with_summaries(Tells::InRefusals, done, cut);
    let harness = strict.builder().build().await.unwrap();
    let agent = harness.agent().history(chat(40)).await.unwrap();
    agent.run("Go.").await.unwrap();
    assert!(strict.last_step().contains("Goal: half a"));
}

#[tokio::test]
async fn when_no_summary_can_be_had_the_refusal_stands_with_the_reason() {
    for tells in ALL {
        let refuse = |_: &Request| ScriptedReply::failure(Failure::new(code::QUOTA, "no credit"));
        let strict = Strict::with_summaries(tells, done, refuse);
        let harness = strict.builder().build().await.unwrap();
        let agent = harness.agent().history(chat(40)).await.unwrap();

        let error = agent.run("Go.").await.unwrap_err();

        assert_eq!((error.code(), agent.session().rewrites()), (code::CONTEXT_WINDOW_EXCEEDED, 0));
        assert!(
            error.to_string().contains("too long") && error.to_string().contains("no credit"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_prompt_that_fills_the_window_is_named_and_costs_no_history() {
    for tells in ALL {
        let strict = Strict::new(tells, done);
        let harness = strict.builder().prompt(prose(9000)).build().await.unwrap();
        let agent = harness.agent().history(chat(2)).await.unwrap();
        let error = agent.run("Go.").await.unwrap_err();
        assert!(
            error.to_string().contains("the system prompt and the tools take about 90"),
            "{error}"
        );
        assert_eq!(agent.session().rewrites(), 0);
    }
}

#[tokio::test]
async fn the_reply_has_its_room() {
    let strict = Strict::new(Tells::Window, done);
    let harness = strict.builder().build().await.unwrap();
    let agent = harness.agent().max_tokens(5000).history(chat(15)).await.unwrap();
    agent.run("Go.").await.unwrap();
    assert_eq!((strict.seen.lock().refused, agent.session().rewrites()), (0, 1));

    let error = harness.agent().max_tokens(WINDOW).await.unwrap().run("Go.").await.unwrap_err();
    assert!(
        error.code() == code::INVALID_MODEL && error.to_string().contains("`maxTokens` is 8000")
    );
}

#[tokio::test]
async fn an_adapters_default_output_limit_is_lowered_to_fit() {
    for (tells, declared, refusals) in
        [(Tells::Window, WINDOW, 0), (Tells::InRefusals, 1_000_000, 1)]
    {
        let mut info = ModelInfo::default();
        (info.context_window, info.default_max_tokens) = (Some(declared), Some(256_000));
        let strict = Strict::new(tells, done);
        let strict = Strict { model: strict.model.with_info(info), ..strict };
        let (_harness, agent) = strict.agent().await;

        agent.run("Go.").await.unwrap();

        let seen = strict.seen.lock();
        assert_eq!((seen.refused, seen.steps[0].config.max_tokens), (refusals, Some(1000)));
    }
}

#[tokio::test]
async fn a_server_that_refuses_everything_gets_a_bounded_number_of_tries() {
    let refusal = ScriptedReply::failure(Failure::new(code::CONTEXT_WINDOW_EXCEEDED, "too long"));
    let model = ScriptedModel::new(vec![refusal; 100]);
    let builder = testing::harness(&model).bundle(dsh_compaction::bundle());
    let harness = builder.patch(configured("{ maxOverflowRetries: 2 }")).build().await.unwrap();
    let error = harness.agent().await.unwrap().run(prose(50_000)).await.unwrap_err();
    assert_eq!((error.code(), model.requests().len()), (code::CONTEXT_WINDOW_EXCEEDED, 3));
}

#[tokio::test]
async fn without_auto_a_refusal_stands() {
    let strict = Strict::new(Tells::Window, done);
    let harness = strict.builder().patch(configured("{ auto: false }")).build().await.unwrap();
    let agent = harness.agent().history(chat(40)).await.unwrap();
    assert_eq!(agent.run("Go.").await.unwrap_err().code(), code::CONTEXT_WINDOW_EXCEEDED);
}
