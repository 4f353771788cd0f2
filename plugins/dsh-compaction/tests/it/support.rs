//! A model with a window that it enforces, by a count of its own.

use std::sync::Arc;
use std::time::Duration;

use dsh_compaction::{Compacted, CompactionEnded};
use dsh_prelude::llm::{LlmStream, ModelInfo, Purpose};
use dsh_prelude::*;
use parking_lot::Mutex;

pub(crate) const WINDOW: u64 = 8000;
pub(crate) const NOTES: &str = "Goal: the notes so far.";

/// Harsher than the meter, and unlike it: a token for three ASCII bytes or any other character.
pub(crate) fn count(request: &Request) -> u64 {
    let contents = Vec::from_iter(request.messages.iter().map(Message::content));
    let text = json!([request.system, request.tools, contents]).to_string();
    let ascii = text.bytes().filter(u8::is_ascii).count();
    (ascii / 3 + text.chars().count() - ascii) as u64
}

pub(crate) fn is_summary(request: &Request) -> bool {
    request.purpose == Some(Purpose::Compaction)
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tells {
    /// The adapter knows the window.
    Window,
    /// Only its refusals name it.
    InRefusals,
    Nothing,
}

#[derive(Default)]
pub(crate) struct Seen {
    pub(crate) refused: usize,
    pub(crate) steps: Vec<Request>,
    pub(crate) summaries: Vec<Request>,
}

pub(crate) struct Strict {
    pub(crate) model: ScriptedModel,
    pub(crate) seen: Arc<Mutex<Seen>>,
}

impl Strict {
    /// Writes [`NOTES`] when it is asked for a summary.
    pub(crate) fn new(
        tells: Tells,
        step: impl Fn(&Request) -> ScriptedReply + Send + Sync + 'static,
    ) -> Self {
        Self::with_summaries(tells, step, |_| ScriptedReply::text(NOTES))
    }

    pub(crate) fn with_summaries(
        tells: Tells,
        step: impl Fn(&Request) -> ScriptedReply + Send + Sync + 'static,
        summary: impl Fn(&Request) -> ScriptedReply + Send + Sync + 'static,
    ) -> Self {
        let seen = Arc::<Mutex<Seen>>::default();
        let record = seen.clone();
        let model = ScriptedModel::from_fn(move |request| {
            let (tokens, mut seen) = (count(request), record.lock());
            if tokens + request.config.max_tokens.unwrap_or(0) > WINDOW {
                seen.refused += 1;
                let message = match tells {
                    Tells::InRefusals => format!("prompt is too long: {tokens} > {WINDOW} maximum"),
                    _ => "the input is too long".into(),
                };
                return ScriptedReply::failure(Failure::new(
                    code::CONTEXT_WINDOW_EXCEEDED,
                    message,
                ));
            }
            let mut kept = Request::new(request.config.clone(), request.messages.clone());
            (kept.system, kept.tools) = (request.system.clone(), request.tools.clone());
            kept.api_key = request.api_key.clone();
            let (list, reply) = match is_summary(request) {
                true => (&mut seen.summaries, summary(request)),
                false => (&mut seen.steps, step(request)),
            };
            list.push(kept);
            reply.with_usage(tokens, 10)
        });
        let mut info = ModelInfo::default();
        info.context_window = (tells == Tells::Window).then_some(WINDOW);
        Self { model: model.with_info(info), seen }
    }

    pub(crate) fn builder(&self) -> HarnessBuilder {
        #[derive(serde::Deserialize, schemars::JsonSchema)]
        struct Fill {
            text: String,
            times: usize,
        }
        let fill =
            tool("fill", "Repeat a text", |it: Fill| async move { Ok(it.text.repeat(it.times)) });
        let paired = plugin("paired", |cx: Context, (): (), (): ()| async move {
            // Before the router, which would mend a request.
            cx.wrap(|call: LlmStream, next: Next<LlmStream>| {
                assert_paired(call.request());
                next.run(call)
            })
            .map(drop)
        });
        testing::harness(&self.model).bundle(dsh_compaction::bundle()).tool(fill).plugin(paired, ())
    }

    pub(crate) async fn agent(&self) -> (Harness, Agent) {
        let harness = self.builder().build().await.unwrap();
        let agent = harness.agent().await.unwrap();
        (harness, agent)
    }

    pub(crate) async fn asked_for_a_summary(&self) {
        let waiting = async {
            while self.seen.lock().summaries.is_empty() {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(30), waiting).await.unwrap();
    }

    pub(crate) fn last_step(&self) -> String {
        told(self.seen.lock().steps.last().unwrap())
    }
}

fn assert_paired(request: &Request) {
    let mut waiting = Vec::new();
    for message in request.messages.iter() {
        match message.tool_result() {
            Some(result) => assert_eq!(waiting.remove(0), result.tool_call_id),
            None => assert_eq!(waiting, [""; 0]),
        }
        waiting.extend(message.tool_calls().map(|call| call.id.clone()));
    }
    assert_eq!(waiting, [""; 0]);
}

/// All text of a request's messages.
pub(crate) fn told(request: &Request) -> String {
    let text = |it: &Message| it.tool_result().map_or_else(|| it.text(), ToolResult::text);
    Vec::from_iter(request.messages.iter().map(text)).join("\n")
}

pub(crate) fn fill(text: &str, times: usize) -> ScriptedReply {
    ScriptedReply::call("fill", json!({ "text": text, "times": times }))
}

pub(crate) fn done(_: &Request) -> ScriptedReply {
    ScriptedReply::text("Done.")
}

/// About `tokens` by the meter's estimate.
pub(crate) fn prose(tokens: usize) -> String {
    "so we go ".repeat(tokens / 3)
}

/// Questions and answers of about 250 tokens a pair.
pub(crate) fn chat(pairs: usize) -> Vec<Message> {
    let pair = |n| {
        let answer = Block::text(format!("Answer {n}. {}", prose(110)));
        [Message::user(format!("Question {n}. {}", prose(110))), Message::assistant(vec![answer])]
    };
    (0..pairs).flat_map(pair).collect()
}

pub(crate) async fn logged<E: LogEvent>(agent: &Agent) -> Vec<E> {
    agent.session().events().await.unwrap().iter().filter_map(|event| event.get()).collect()
}

pub(crate) async fn summaries(agent: &Agent) -> Vec<Compacted> {
    logged(agent).await
}

pub(crate) async fn errors(agent: &Agent) -> Vec<Option<String>> {
    logged::<CompactionEnded>(agent).await.into_iter().map(|end| end.error).collect()
}

pub(crate) fn configured(yaml: &str) -> Patch {
    Patch::yaml("test", format!("- {{ id: compaction-basic, config: {yaml} }}"))
}
