//! The title as the log has it.

use dsh_llm::{Block, Extra, Message};
use dsh_session::{Cache, LogEvent, Payload, Projection, SessionEvent};
use serde::{Deserialize, Serialize};

use super::text;

/// A session's latest title. `sessions.project::<Title>(id)` reads it without loading the session,
/// and [`Session::watch`](dsh_session::Session::watch) follows it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Title(Option<(String, TitleSource)>);

impl Title {
    /// The title: one line of at most 80 bytes, free of control sequences.
    pub fn text(&self) -> Option<&str> {
        self.0.as_ref().map(|(text, _)| text.as_str())
    }

    /// Who wrote it.
    pub fn source(&self) -> Option<TitleSource> {
        self.0.as_ref().map(|(_, source)| *source)
    }
}

impl Projection for Title {
    const CACHE: Option<Cache<Self>> = Some(Cache::new("title", 1));

    fn apply(&mut self, event: &SessionEvent) {
        // Cleaned again, because the log may come from another program.
        if let Some(Titled { title, source, .. }) = event.get()
            && let Some(title) = text::title(&title)
        {
            self.0 = Some((title, source.kind));
        }
    }
}

/// Who wrote a [`Title`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TitleSource {
    /// It is the start of the first human text.
    Fallback,
    /// A model.
    Provider,
    /// A person, by renaming the session.
    User,
}

/// The session has a new title.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Titled {
    pub(super) title: String,
    pub(super) message_seqs: Vec<u64>,
    pub(super) source: Author,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Author {
    pub(super) kind: TitleSource,
    #[serde(flatten)]
    pub(super) details: Extra,
}

impl Titled {
    pub(super) fn new(title: String, kind: TitleSource, message_seq: Option<u64>) -> Self {
        let source = Author { kind, details: Extra::new() };
        Self { title, message_seqs: Vec::from_iter(message_seq), source }
    }
}

impl LogEvent for Titled {
    const TYPE: &'static str = "session/title";
}

pub(super) const REQUEST_TYPE: &str = "session/title-llm-request";

/// What decides whether a title is written next.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Naming {
    pub(super) prompt: Option<Prompt>,
    pub(super) latest: Option<Latest>,
    /// The seq of the request whose answer is still wanted.
    pub(super) pending: Option<u64>,
    /// How many requests were made since the latest title.
    pub(super) requests: u32,
}

/// The first human text.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Prompt {
    pub(super) seq: u64,
    pub(super) bytes: usize,
    fallback: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Latest {
    pub(super) seq: u64,
    pub(super) time: i64,
    pub(super) titled: Titled,
}

impl Naming {
    pub(super) fn fallback(&self) -> Option<Titled> {
        let Prompt { seq, fallback, .. } = self.prompt.clone()?;
        Some(Titled::new(fallback, TitleSource::Fallback, Some(seq)))
    }
}

impl Projection for Naming {
    const CACHE: Option<Cache<Self>> = Some(Cache::new("titleNaming", 2));

    fn apply(&mut self, event: &SessionEvent) {
        let SessionEvent { seq, time, .. } = *event;
        match (event.kind(), &event.payload) {
            (_, Payload::UserMessage(message)) if self.prompt.is_none() && message.is_human() => {
                let text = prompt_text(message);
                let fallback = text::fallback(&text);
                self.prompt = fallback.map(|fallback| Prompt { seq, bytes: text.len(), fallback });
            }
            (Titled::TYPE, _) => {
                self.latest = event.get().map(|titled| Latest { seq, time, titled });
                (self.pending, self.requests) = (None, 0);
            }
            (REQUEST_TYPE, _) => (self.pending, self.requests) = (Some(seq), self.requests + 1),
            // The session was reopened or forked, so no answer is on its way.
            ("session/end-seed", _) => self.pending = None,
            _ => {}
        }
    }
}

pub(super) fn prompt_text(message: &Message) -> String {
    message.content().iter().filter_map(Block::as_text).collect::<Vec<_>>().join("\n")
}
