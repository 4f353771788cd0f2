//! The default limits, on a paused clock.

use std::time::Duration;

use dsh_llm::http::Provider;
use dsh_llm::{Assembled, FinishReason};
use futures_util::StreamExt;
use tokio::time::{Instant, sleep};

use super::{DONE, Reply, connect, delta, finish, reach, says};
use crate::support::{failure, request, text};

/// A paused clock leaps to the next timer even while bytes are on their way. This keeps its leaps
/// short.
fn tick() {
    tokio::spawn(async {
        loop {
            sleep(Duration::from_millis(20)).await;
        }
    });
}

/// The reply, and the whole minutes that it took.
async fn wait_for(reply: Reply) -> (Assembled, u64) {
    tick();
    let ((host, server), start) = (connect([reply]).await, Instant::now());
    let reply = host.ask().await;
    let minutes = start.elapsed().as_secs() / 60;
    server.until(|seen| seen.closed == 1).await;
    (reply, minutes)
}

#[tokio::test(start_paused = true)]
async fn silence_before_or_within_the_reply_times_out_and_closes_the_connection() {
    for reply in [Reply::nothing().stall(), Reply::events(says("so far")).stall()] {
        let (reply, minutes) = wait_for(reply).await;
        assert_eq!((&*failure(&reply).code, minutes), ("TIMEOUT", 5));
    }
}

#[tokio::test(start_paused = true)]
async fn keep_alives_hold_off_only_the_idle_timeout() {
    let keep_alive = delta(serde_json::json!({"content": ""})) + ": wait\n\n";
    let (reply, minutes) = wait_for(Reply::events(says("so far")).repeat(keep_alive, 10)).await;
    assert_eq!((&*failure(&reply).code, minutes), ("TIMEOUT", 15));
    assert!(failure(&reply).message.contains("no output"), "{reply:?}");
}

#[tokio::test(start_paused = true)]
async fn neither_limit_is_a_total() {
    let slowly = |reply: Reply, text| reply.pause(240).send(":\n").pause(240).send(says(text));
    let reply = ["a", "b"].into_iter().fold(Reply::status(200), slowly).send(DONE).stall();
    let (reply, minutes) = wait_for(reply).await;
    assert_eq!((&*text(&reply), reply.reason, minutes), ("ab", FinishReason::Stop, 16));
}

#[tokio::test(start_paused = true)]
async fn a_known_outcome_does_not_wait_long_for_the_bodys_end() {
    let (reply, minutes) = wait_for(Reply::events(says("a") + &finish("stop")).stall()).await;
    assert_eq!((reply.reason, minutes), (FinishReason::Stop, 0));
    let (reply, minutes) = wait_for(Reply::status(429).send("slow").stall()).await;
    assert_eq!((&*failure(&reply).code, minutes), ("RATE_LIMIT", 0));
}

#[tokio::test(start_paused = true)]
async fn the_time_that_the_reader_takes_does_not_count() {
    tick();
    let (host, _server) = connect([Reply::events(says("a")).pause(1000).send(DONE)]).await;
    let mut reply = host.llm.stream(host.cx(), request("test/model")).await.unwrap();
    while reply.next().await.unwrap().as_text().is_none() {}
    sleep(Duration::from_secs(950)).await;
    assert_eq!(reply.assemble().await.reason, FinishReason::Stop);
}

#[tokio::test(start_paused = true)]
async fn a_provider_sets_its_own_limit_on_waiting_for_output() {
    tick();
    let provider = Provider::new("test").output_timeout(Duration::from_secs(7 * 60));
    let (host, _server) = reach(provider, [Reply::status(200).repeat(": wait\n\n", 10)]).await;
    let (start, reply) = (Instant::now(), host.ask().await);
    assert_eq!((&*failure(&reply).code, start.elapsed().as_secs() / 60), ("TIMEOUT", 7));
}
