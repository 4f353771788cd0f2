use std::sync::Arc;

use dsh_compaction::code::{INVALID_REGION, SUMMARY_FAILED};
use dsh_compaction::{CompactCommandPlugin, Compaction};
use dsh_interaction::{CommandsPlugin, run_command};
use dsh_prelude::*;

use crate::support::*;

fn service(agent: &Agent) -> Arc<Compaction> {
    agent.context().require().unwrap()
}

#[tokio::test]
async fn the_command_keeps_the_last_reply_and_cites_its_summary() {
    let strict = Strict::new(Tells::Window, done);
    let builder = strict.builder().plugin(CommandsPlugin, ()).plugin(CompactCommandPlugin, ());
    let harness = builder.build().await.unwrap();
    let empty = run_command(&harness.agent().await.unwrap(), "/compact").await.unwrap().unwrap();
    assert_eq!(empty.text, "There is nothing to compact.");

    let agent = harness.agent().history(chat(5)).await.unwrap();
    assert!(run_command(&agent, "/compact now").await.is_err());
    let output = run_command(&agent, "/compact").await.unwrap().unwrap();

    assert!(output.text.contains("9 messages"), "{}", output.text);
    let events = agent.session().events().await.unwrap();
    let seq = output.source_event_seq.unwrap() as usize;
    let [run, start] = ["command/run", "compaction/start"]
        .map(|kind| json!(events.iter().rfind(|event| event.kind() == kind))["data"].clone());
    assert_eq!(events[seq].kind(), "compaction/summary");
    assert_eq!((&start["sourceCommandId"], &start["turn"]), (&run["commandId"], &Value::Null));
    agent.run("Go on.").await.unwrap();
    assert!(strict.last_step().contains("Answer 4.") && !strict.last_step().contains("Answer 3."));
}

#[tokio::test]
async fn a_region_may_not_part_a_call_from_its_result() {
    let strict = Strict::new(Tells::Window, done);
    strict.model.push(fill("so we go ", 300));
    let (_harness, agent) = strict.agent().await;
    agent.run("Go.").await.unwrap();
    let seqs = Vec::from_iter(agent.session().surface().into_iter().map(|(seq, _)| seq));

    for (first, last) in [(0, 1), (2, 3), (3, 0)] {
        let error =
            service(&agent).compact_region(&agent, seqs[first], seqs[last]).await.unwrap_err();
        assert_eq!(error.code(), INVALID_REGION);
    }
    let compacted = service(&agent).compact_region(&agent, seqs[1], seqs[2]).await.unwrap();

    assert_eq!((&compacted.shadowed_seqs[..], agent.session().history().len()), (&seqs[1..3], 3));
}

#[tokio::test]
async fn input_waits_for_it_and_dropping_it_logs_its_end() {
    let stall = |_: &Request| ScriptedReply::text("Goal").then_stall();
    let strict = Strict::with_summaries(Tells::Window, done, stall);
    let harness = strict.builder().build().await.unwrap();
    let agent = harness.agent().history(chat(5)).await.unwrap();
    let own = agent.clone();
    let compacting = tokio::spawn(async move { service(&own).compact(&own).await });
    strict.asked_for_a_summary().await;

    assert_eq!(service(&agent).compact(&agent).await.unwrap_err().code(), code::AGENT_BUSY);
    let reply = agent.stream("Go on.");
    assert_eq!(agent.inbox().len(), 1);
    compacting.abort();

    reply.reply().await.unwrap();
    assert_eq!(errors(&agent).await, [Some("it was abandoned".into())]);
    assert!(strict.last_step().contains("Question 0."));
}

#[tokio::test]
async fn a_summary_that_frees_nothing_is_refused() {
    let strict = Strict::new(Tells::Window, done);
    let (_harness, agent) = strict.agent().await;
    agent.run("Hi.").await.unwrap();
    let wordy = || ScriptedReply::text(prose(60));
    (0..2).for_each(|_| strict.model.push(wordy()));

    let error = service(&agent).compact(&agent).await.unwrap_err();

    assert_eq!((error.code(), agent.session().rewrites()), (SUMMARY_FAILED, 0));
}
