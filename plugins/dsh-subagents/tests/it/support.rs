//! A model that does as its messages say, and ways to read the logs.

use std::sync::Arc;
use std::time::Duration;

use dsh_prelude::*;
use dsh_subagents::{Delegation, Subagents, tree_idle};
use parking_lot::Mutex;

/// What has entered history since the model last spoke.
pub(crate) fn unanswered(request: &Request) -> Vec<&Message> {
    let newest = request.messages.iter().rev();
    newest.take_while(|message| message.role() != llm::Role::Assistant).collect()
}

pub(crate) fn result_text(message: &Message) -> Option<String> {
    Some(message.tool_result()?.content.iter().filter_map(Block::as_text).collect())
}

pub(crate) fn calls(calls: impl IntoIterator<Item = (String, Value)>) -> Option<ScriptedReply> {
    calls.into_iter().fold(None, |reply: Option<ScriptedReply>, (name, arguments)| match reply {
        Some(reply) => Some(reply.and_call(&name, arguments)),
        None => Some(ScriptedReply::call(&name, arguments)),
    })
}

/// A model that computes its replies, and keeps its requests.
pub(crate) struct Recorded(ScriptedModel, Arc<Mutex<Vec<Request>>>);

impl Recorded {
    pub(crate) fn new(answer: impl Fn(&Request) -> ScriptedReply + Send + Sync + 'static) -> Self {
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let seen = requests.clone();
        let model = ScriptedModel::from_fn(move |request| {
            seen.lock().push(request.clone());
            answer(request)
        });
        Self(model, requests)
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.1.lock().clone()
    }
}

impl std::ops::Deref for Recorded {
    type Target = ScriptedModel;

    fn deref(&self) -> &ScriptedModel {
        &self.0
    }
}

/// Makes the calls of a message such as `[["name", {}]]`, and repeats the last result.
pub(crate) fn puppet() -> Recorded {
    Recorded::new(|request| {
        let new = unanswered(request);
        let last = new.iter().find(|it| it.source().kind() != "plugin").unwrap_or(&new[0]);
        let reply = match (result_text(last), last.text().as_str()) {
            (Some(result), _) => ScriptedReply::text(&result),
            (_, "stall") => ScriptedReply::text("half").then_stall(),
            (_, "truncate") => ScriptedReply::text("half").then_truncate(),
            (_, "fail") => ScriptedReply::text("half").then_fail(Failure::new("AUTH", "sk-secret")),
            (_, text) => match serde_json::from_str::<Vec<(String, Value)>>(text) {
                Ok(asked) => calls(asked).unwrap(),
                Err(_) => ScriptedReply::text(format!("heard {text}")),
            },
        };
        reply.with_usage(10, 0)
    })
}

pub(crate) fn call(name: &str, arguments: Value) -> String {
    json!([[name, arguments]]).to_string()
}

pub(crate) fn wait_for(prompt: &str) -> Value {
    json!({ "description": "task", "prompt": prompt, "run_in_background": false })
}

pub(crate) fn spawn(prompt: &str) -> Delegation {
    Delegation::new("spawn", prompt)
}

pub(crate) fn builder(model: &ScriptedModel) -> HarnessBuilder {
    testing::harness(model).bundle(dsh_subagents::bundle())
}

pub(crate) fn service(harness: &Harness) -> Arc<Subagents> {
    harness.context().require().unwrap()
}

pub(crate) async fn soon<F: IntoFuture>(work: F) -> F::Output {
    tokio::time::timeout(Duration::from_secs(100), work).await.unwrap()
}

pub(crate) async fn settle(agent: &Agent) {
    soon(tree_idle(agent)).await;
}

pub(crate) async fn until(mut holds: impl FnMut() -> bool) {
    soon(async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    })
    .await;
}

pub(crate) fn live(harness: &Harness) -> Vec<Agent> {
    harness.context().require::<agents::Agents>().unwrap().list()
}

pub(crate) async fn log_of(harness: &Harness, id: &str) -> Session {
    harness.sessions().unwrap().inspect(id).await.unwrap()
}

/// The texts of the messages in history with this kind of source.
pub(crate) fn heard(session: &Session, kind: &str) -> Vec<String> {
    let history = session.history();
    history.iter().filter(|it| it.source().kind() == kind).map(Message::text).collect()
}

pub(crate) async fn data(session: &Session, kind: &str) -> Vec<Value> {
    let events = session.events().await.unwrap();
    events.iter().filter(|it| it.kind() == kind).map(|it| json!(it)["data"].take()).collect()
}
