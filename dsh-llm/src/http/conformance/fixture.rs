//! What the checks send and serve, and the host in which the adapter runs.

use std::fmt::{Debug, Display};
use std::sync::Arc;
use std::time::Duration;

use dsh_core::{Environment, Error, Kernel};
use serde_json::json;

use super::server::{Answer, Server};
use super::{Dialect, Sample};
use crate::{Assembled, CallConfig, Llm, LlmPlugin, Message, ReplyStream, Request, ToolCall};
use crate::{ToolSpec, Usage};

pub(super) const KEY: &str = "sk-7Hq2Vx9Lk4Zr8Tn3Wb6Yd";
pub(super) const MODEL: &str = "sample-model-1";
const ROUTE: &str = "sample";

/// The adapter behind the router, as an agent reaches it, and its server.
pub(super) struct Trial {
    kernel: Kernel,
    pub(super) server: Server,
}

impl Trial {
    pub(super) async fn start(dialect: &impl Dialect, answer: Answer) -> Result<Self, Error> {
        let server = Server::start(answer).await?;
        let kernel = Kernel::with_environment(Environment::empty())?;
        let cx = kernel.context();
        cx.mount(LlmPlugin, ())?.wait().await?;
        cx.require::<Llm>()?.register(cx, &[ROUTE], Arc::new(dialect.adapter(&server.url)?))?;
        Ok(Self { kernel, server })
    }

    pub(super) async fn stream(&self, request: Request) -> Result<ReplyStream, Error> {
        let cx = self.kernel.context();
        cx.require::<Llm>()?.stream(cx, request).await
    }

    pub(super) async fn send(&self, request: Request) -> Result<Assembled, Error> {
        Ok(self.stream(request).await?.assemble().await)
    }
}

/// What the adapter makes of an answer.
pub(super) async fn outcome(dialect: &impl Dialect, answer: Answer) -> Result<Assembled, Error> {
    Trial::start(dialect, answer).await?.send(request()).await
}

pub(super) fn request() -> Request {
    let messages = [Message::user("Is it raining in Lisbon")].into_iter().collect();
    let mut request = Request::new(CallConfig::new(ROUTE, MODEL), messages);
    let schema =
        |field: &str| json!({ "type": "object", "properties": { field: { "type": "string" } } });
    request.tools = Arc::new([
        ToolSpec::new("get_weather", "Gives the forecast", schema("city")),
        ToolSpec::new("get_time", "Reads the clock", schema("clock_zone")),
    ]);
    request.api_key = Some(KEY.into());
    request
}

/// Characters of two, three and four bytes, and some that JSON escapes.
pub(super) fn saying() -> Sample {
    let text = ["Olá, ", "世界 🌍", "\n\n", " \"data: \\\" "].map(String::from).into();
    Sample { text, calls: Vec::new(), usage: Usage::new(31, 17), hit_limit: false }
}

/// Text, and then calls of which two are of one tool and one has no arguments.
pub(super) fn calling() -> Sample {
    let calls = vec![
        ToolCall::new("call_1", "get_weather", r#"{"city":"São \"Paulo\" 🌧"}"#),
        ToolCall::new("call_2", "get_weather", r#"{"city":"東京"}"#),
        ToolCall::new("call_3", "get_time", "{}"),
    ];
    Sample { calls, ..saying() }
}

/// The stream up to where it would first differ had the output limit ended it, and so before it
/// says how it ends.
pub(super) fn unfinished(dialect: &impl Dialect, sample: Sample) -> Vec<u8> {
    let whole = dialect.stream(&sample);
    let limited = dialect.stream(&Sample { hit_limit: true, ..sample });
    whole.bytes().zip(limited.bytes()).take_while(|(a, b)| a == b).map(|(byte, _)| byte).collect()
}

pub(super) async fn within<T>(
    limit: Duration,
    problem: &str,
    work: impl Future<Output = T>,
) -> Result<T, Error> {
    let late = |_| broken(format_args!("{problem} within {limit:?}"));
    tokio::time::timeout(limit, work).await.map_err(late)
}

pub(super) fn broken(problem: impl Display) -> Error {
    Error::new(dsh_core::code::NOT_CONFORMANT, problem.to_string())
}

pub(super) fn ensure(holds: bool, problem: impl Display) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(broken(problem)) }
}

pub(super) fn same<T: PartialEq + Debug>(
    what: impl Display,
    found: T,
    wanted: T,
) -> Result<(), Error> {
    ensure(found == wanted, format_args!("{what} is {found:?}, not {wanted:?}"))
}
