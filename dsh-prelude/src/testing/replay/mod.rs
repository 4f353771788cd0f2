//! A recorded session as a test.

mod calls;
mod compare;
mod normalise;
mod player;
mod record;
mod recording;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use dsh_agent_loop::{Agent, AgentBuilder};
use dsh_core::{Environment, Error};
use dsh_llm::Message;
use dsh_session::{JsonlStore, Session};

use self::normalise::Rule;
use self::player::Player;
use self::recording::Recording;
use super::InvariantsPlugin;
use crate::code::{NO_RECORDING, REPLAY_MISMATCH};
use crate::{Harness, HarnessBuilder};

const SWITCH: &str = "DSH_RECORD";

/// Plays a session's log through your own harness, with no key or network.
///
/// The recording supplies the prompts, steering, approvals, cancels and model replies. Your tools,
/// plugins and prompt are real, and each request must equal the recorded one but for ids, the
/// working directory, temporary folders, dates and durations.
///
/// ```no_run
/// use dsh_prelude::{testing::Replay, *};
///
/// # async fn test(builder: HarnessBuilder) -> Result<(), Error> {
/// Replay::file("tests/recordings/refund.jsonl").prompt("Refund order 7.").run(builder).await?;
/// # Ok(()) }
/// ```
#[must_use = "nothing happens until `run` is awaited"]
pub struct Replay {
    source: Source,
    record: bool,
    prompts: Vec<Message>,
    agent: Box<dyn FnOnce(AgentBuilder) -> AgentBuilder + Send>,
    options: Options,
}

#[derive(Debug)]
enum Source {
    File(PathBuf),
    Session(Session),
}

#[derive(Clone, Default)]
struct Options {
    recorded_tools: bool,
    recorded_context: bool,
    ignore_headers: bool,
    exact_times: bool,
    rules: Vec<Rule>,
}

impl Replay {
    /// The log in this file. With `DSH_RECORD=1` in the process's environment, it is
    /// [recorded](Self::record) again.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        let record = Environment::process().var(SWITCH).is_some_and(|value| value == "1");
        Self::new(Source::File(path.into())).record(record)
    }

    /// The log of an idle or stored session, from any store. It is never recorded again.
    pub fn session(session: &Session) -> Self {
        Self::new(Source::Session(session.clone()))
    }

    fn new(source: Source) -> Self {
        let (prompts, options) = Default::default();
        Self { source, record: false, prompts, agent: Box::new(|agent| agent), options }
    }

    /// Adds a prompt to record with, as a turn of its own. Without any, recording again takes the
    /// old recording's prompts. A replay fails if these are not the recorded ones.
    pub fn prompt(mut self, prompt: impl Into<Message>) -> Self {
        self.prompts.push(prompt.into());
        self
    }

    /// Whether to run the builder's real model and tools and write the file, whatever `DSH_RECORD`
    /// says. If a turn ends in an error, such as a missing key, the file stays as it was.
    pub fn record(self, record: bool) -> Self {
        Self { record, ..self }
    }

    /// Sets the agent's options, such as its state or its working directory.
    pub fn agent(
        self,
        options: impl FnOnce(AgentBuilder) -> AgentBuilder + Send + 'static,
    ) -> Self {
        let earlier = self.agent;
        Self { agent: Box::new(|agent| options(earlier(agent))), ..self }
    }

    /// Gives each call its recorded result. No body runs, and the tools need not exist.
    pub fn recorded_tools(mut self) -> Self {
        self.options.recorded_tools = true;
        self
    }

    /// Gives each step the messages that plugins added in the recording, in place of those of the
    /// live plugins, which need not exist.
    pub fn recorded_context(mut self) -> Self {
        self.options.recorded_context = true;
        self
    }

    /// Compares only messages, and not the config, the system text or the tools on offer.
    pub fn ignore_headers(mut self) -> Self {
        self.options.ignore_headers = true;
        self
    }

    /// Compares dates, times and durations too, for tools in whose results they matter.
    pub fn exact_times(mut self) -> Self {
        self.options.exact_times = true;
        self
    }

    /// Rewrites both the recorded and the live text before they are compared, ahead of the
    /// built-in rules.
    pub fn normalise(mut self, rule: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        self.options.rules.push(Arc::new(rule));
        self
    }

    /// Builds the harness and plays the recording, with [`InvariantsPlugin`] on.
    ///
    /// Fails with `REPLAY_MISMATCH` and a diff at the first request that differs, for one request
    /// too many or too few, and if a turn or the history ends otherwise. Fails with `NO_RECORDING`
    /// if the file is missing or has no turn. Dropping the future shuts the harness down.
    pub async fn run(self, builder: HarnessBuilder) -> Result<Replayed, Error> {
        let Self { source, record, prompts, agent, options } = self;
        let harness = builder.build().await?;
        let agent = |recorded: Option<&Session>| {
            let owner = recorded.and_then(|session| session.header().owner.clone());
            let plain = owner.into_iter().fold(harness.agent(), AgentBuilder::owner);
            agent(plain).plugin(InvariantsPlugin, ())
        };
        let agent = match source {
            Source::Session(session) => {
                play(&harness, agent(Some(&session)), &session, &prompts, options).await?
            }
            Source::File(path) if record => record::record(agent(None), &path, prompts).await?,
            Source::File(path) => {
                let session = load(&path).await?;
                let played = play(&harness, agent(Some(&session)), &session, &prompts, options);
                played.await.map_err(|error| advise(error, &path))?
            }
        };
        Ok(Replayed { agent, harness })
    }
}

async fn play(
    harness: &Harness,
    agent: AgentBuilder,
    session: &Session,
    prompts: &[Message],
    options: Options,
) -> Result<Agent, Error> {
    let recording = Recording::read(session).await?;
    if recording.turns.is_empty() {
        return Err(Error::new(NO_RECORDING, "the recording has no turn to play"));
    }
    // In a setup, so that not even a plugin which wakes the agent at once reaches a model.
    let (root, made) = (harness.context().clone(), Arc::new(OnceLock::new()));
    let slot = made.clone();
    let no_agent = || Error::other("the agent's setup did not run");
    let agent = agent.setup(move |cx| async move {
        let agent = Agent::of(&cx).ok_or_else(no_agent)?;
        let player = Arc::new(Player::new(recording, options, agent).await?);
        player.listen(&root)?;
        slot.get_or_init(|| player).listen_to_calls().await
    });
    let agent = agent.await?;
    let player = made.get().ok_or_else(no_agent)?;
    let mut recorded = player.recording.prompts();
    let is_new = |given: &&Message| !recorded.any(|was| player.comparer.is_same(was, given));
    if let Some(new) = prompts.iter().find(is_new) {
        let (new, all) =
            (new.text(), Vec::from_iter(player.recording.prompts().map(Message::text)));
        let message = format!("the recording does not have the prompt {new:?}, but {all:?}");
        return Err(Error::new(REPLAY_MISMATCH, message));
    }
    player.play().await.map(|()| agent)
}

async fn load(path: &Path) -> Result<Session, Error> {
    let file = path.to_owned();
    if !blocking(move || file.try_exists()).await? {
        let message = format!(
            "there is no recording at {}; give the test its prompts and run it with {SWITCH}=1",
            path.display()
        );
        return Err(Error::new(NO_RECORDING, message));
    }
    let (header, stored) = JsonlStore::inspect_file(path).await?;
    Session::inspect(header, stored).await
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> std::io::Result<T> + Send + 'static,
) -> Result<T, Error> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(Error::other)??)
}

fn advise(error: Error, path: &Path) -> Error {
    if error.code() != REPLAY_MISMATCH {
        return error.context(path.display());
    }
    let (path, problem) = (path.display(), error.message().trim_end());
    let advice = format!("If the change is meant, record again with {SWITCH}=1.");
    Error::new(REPLAY_MISMATCH, format!("{path}: {problem}\n{advice}"))
}

impl fmt::Debug for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replay").field("source", &self.source).finish_non_exhaustive()
    }
}

/// The idle agent after a [`Replay`]. Dropping this shuts its harness down.
#[derive(Debug)]
#[non_exhaustive]
pub struct Replayed {
    /// The agent.
    pub agent: Agent,
    /// Its harness.
    pub harness: Harness,
}

impl Replayed {
    /// The log of this run.
    pub fn session(&self) -> &Session {
        self.agent.session()
    }
}
