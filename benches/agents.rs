//! What many agents cost in one process: `cargo bench --bench agents`. Only Linux tells memory.

#![allow(
    clippy::print_stdout,
    clippy::unwrap_used,
    reason = "a benchmark reports on stdout and fails by panicking"
)]

use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use dsh_prelude::*;
use tokio::sync::Barrier;
use tokio::task::{JoinSet, yield_now};

const CHILD: &str = "--agents";
const CHUNKS: usize = 100;
const ROUNDS: usize = 5;

/// For each agent: bytes while idle, bytes at the peak, and seconds to stream its reply.
type Cost = [f64; 3];

fn main() {
    let arguments: Vec<_> = std::env::args().collect();
    if let [_, flag, count] = &arguments[..]
        && flag == CHILD
    {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        return println!("{}", json!(runtime.block_on(measure(count.parse().unwrap()))));
    }
    // A smoke run, as by `cargo test --benches`, has a hundredth of the agents.
    let scale = if arguments.iter().any(|argument| argument == "--bench") { 1 } else { 100 };
    let [few, many] = [1000, 10_000].map(|count| {
        let [idle, peak, time] = median_cost(count / scale);
        println!(
            "{:>6} agents, each: {:.1} KiB idle, {:.1} KiB streaming, {:.0} µs for {CHUNKS} chunks",
            count / scale,
            idle / 1024.0,
            peak / 1024.0,
            time * 1e6,
        );
        time
    });
    println!("{:>8.2}x  an agent's time among ten times as many", many / few);
}

/// Each round has a process of its own, since an allocator keeps what was freed.
fn median_cost(count: usize) -> Cost {
    let round = |_| -> Cost {
        let mut child = Command::new(std::env::current_exe().unwrap());
        let output = child.args([CHILD, &count.to_string()]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    };
    let mut rounds: [Cost; ROUNDS] = std::array::from_fn(round);
    rounds.sort_by(|[.., a], [.., b]| a.total_cmp(b));
    rounds[ROUNDS / 2]
}

/// An idle agent has had one short turn, whose log and history are counted with it.
async fn measure(count: usize) -> Cost {
    let model = Gathering(Arc::new(Barrier::new(count)));
    let harness = Harness::builder().adapter("gathering", model).model("gathering/model");
    let harness = harness.build().await.unwrap();
    let greeted = async || {
        let agent = harness.agent().await.unwrap();
        agent.run("Hello").await.unwrap();
        agent
    };
    let _code_is_paged_in = greeted().await;

    let (before, mut agents) = (status_bytes("VmRSS:"), Vec::new());
    for _ in 0..count {
        agents.push(greeted().await);
    }
    let idle = status_bytes("VmRSS:") - before;

    let (start, mut turns) = (Instant::now(), JoinSet::new());
    for agent in agents {
        turns.spawn(async move { (agent.run("Go on").await.unwrap().text.len(), agent) });
    }
    let (ended, time) = (turns.join_all().await, start.elapsed().as_secs_f64());
    assert_eq!(ended.iter().filter(|(length, _)| *length == "word".len() * CHUNKS).count(), count);
    [idle, status_bytes("VmHWM:") - before, time].map(|total| total / count as f64)
}

/// Answers a greeting at once. Any other reply stalls after its first chunk until every agent has
/// had one, and they then take turns.
struct Gathering(Arc<Barrier>);

#[async_trait]
impl LlmAdapter for Gathering {
    async fn stream(&self, request: Request) -> Result<ChunkStream, Failure> {
        let (length, all) = (if request.messages.len() == 1 { 1 } else { CHUNKS }, self.0.clone());
        let words = stream::iter(0..length).then(move |position| {
            let all = all.clone();
            async move {
                match position {
                    1 => _ = all.wait().await,
                    _ => yield_now().await,
                }
                Chunk::text("word")
            }
        });
        Ok(words.chain(stream::iter([Chunk::stop()])).map(Ok).boxed())
    }
}

fn status_bytes(field: &str) -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kibibytes = status.split_once(field).and_then(|(_, rest)| rest.split_whitespace().next());
    kibibytes.map_or(0.0, |number| number.parse::<f64>().unwrap() * 1024.0)
}
