//! What the host folds from a session's log.

use std::collections::HashMap;
use std::sync::Arc;

use dsh_agent_loop::Spending;
use dsh_agent_presets::SelectedPreset;
use dsh_context::Title;
use dsh_goals::CurrentGoal;
use dsh_interaction::{Planning, Todos};
use dsh_llm::{Attachment, Block, CallConfig, Message};
use dsh_session::{Cache, Header, LogEvent, Payload, Projection, SessionEvent};
use dsh_tools::ParkedCalls;
use serde::{Deserialize, Serialize};

use crate::held::{Delivery, HeldMessages};

/// All that an open page needs, in one projection, since each costs a pass over a stored log.
#[derive(Clone, Default)]
pub(crate) struct Digest {
    pub(crate) facts: Facts,
    pub(crate) outline: Outline,
    pub(crate) inbox: Inbox,
    pub(crate) held: HeldMessages,
    pub(crate) parked: ParkedCalls,
    pub(crate) images: Images,
    pub(crate) title: Title,
    pub(crate) spending: Spending,
    pub(crate) todos: Todos,
    pub(crate) preset: SelectedPreset,
    pub(crate) planning: Planning,
    pub(crate) goal: CurrentGoal,
}

impl Projection for Digest {
    fn apply(&mut self, event: &SessionEvent) {
        self.facts.apply(event);
        self.outline.apply(event);
        self.inbox.apply(event);
        self.held.apply(event);
        self.parked.apply(event);
        self.images.apply(event);
        self.title.apply(event);
        self.spending.apply(event);
        self.todos.apply(event);
        self.preset.apply(event);
        self.planning.apply(event);
        self.goal.apply(event);
    }
}

/// A model that the user chose. An agent logs its model only with a request, and may unload first.
#[derive(Serialize, Deserialize)]
pub(crate) struct ModelChosen(pub(crate) CallConfig);

impl LogEvent for ModelChosen {
    const TYPE: &'static str = "web/model-chosen";
}

/// Small enough to cache, so that listings load no log.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Facts {
    pub(crate) has_begun: bool,
    pub(crate) updated_at: i64,
    /// A choice that no request has used yet.
    pub(crate) chosen: Option<CallConfig>,
    pub(crate) context_tokens: Option<u64>,
    pub(crate) context_window: Option<u64>,
    /// What a subagent's parent called it.
    pub(crate) label: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Descriptor {
    label: Option<String>,
}

impl LogEvent for Descriptor {
    const TYPE: &'static str = "subagent/descriptor";
}

impl Projection for Facts {
    const CACHE: Option<Cache<Self>> = Some(Cache::new("web/facts", 1));

    fn apply(&mut self, event: &SessionEvent) {
        match &event.payload {
            Payload::TurnStart { .. } | Payload::TurnEnd { .. } => {
                (self.has_begun, self.updated_at) = (true, event.time);
            }
            Payload::RequestHeader { .. } => self.chosen = None,
            Payload::RequestContext { context_window, .. } => self.context_window = *context_window,
            Payload::AssistantMessage { usage: Some(usage), .. } => {
                self.context_tokens = Some(usage.total());
            }
            _ => {}
        }
        if let Some(ModelChosen(config)) = event.get() {
            self.chosen = Some(config);
        } else if let Some(Descriptor { label }) = event.get() {
            self.label = label;
        }
    }
}

/// Where pages of history may begin: at each turn, and at each of its steps but the first.
#[derive(Clone, Default)]
pub(crate) struct Outline {
    pub(crate) starts: Arc<Vec<u64>>,
    is_before_first_step: bool,
}

impl Projection for Outline {
    fn apply(&mut self, event: &SessionEvent) {
        match event.payload {
            Payload::TurnStart { .. } => self.is_before_first_step = true,
            Payload::StepStart { .. } if !std::mem::take(&mut self.is_before_first_step) => {}
            _ => return,
        }
        Arc::make_mut(&mut self.starts).push(event.seq);
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spliced {
    target: String,
    start: usize,
    removed_count: Option<usize>,
    inserted: Vec<Message>,
}

impl LogEvent for Spliced {
    const TYPE: &'static str = "agent/inbox/spliced";
}

/// The input that no turn has taken, each with the seq at which it came.
#[derive(Clone, Default)]
pub(crate) struct Inbox {
    steering: Vec<(u64, Message)>,
    queued: Vec<(u64, Message)>,
}

impl Inbox {
    /// The user's messages, and how each is sent. What a fork inherited is not waiting in it; its
    /// own messages go before those, so positions still hold.
    pub(crate) fn waiting(&self, session: &Header) -> impl Iterator<Item = (&Message, Delivery)> {
        let own_from = session.seed_length.unwrap_or(0);
        let steering = self.steering.iter().map(|waiting| (waiting, Delivery::Steer));
        let all = steering.chain(self.queued.iter().map(|waiting| (waiting, Delivery::Queue)));
        all.filter(move |((seq, message), _)| *seq >= own_from && message.is_human())
            .map(|((_, message), mode)| (message, mode))
    }
}

impl Projection for Inbox {
    fn apply(&mut self, event: &SessionEvent) {
        let Some(Spliced { target, start, removed_count, inserted }) = event.get() else { return };
        let list = if target == "next-step" { &mut self.steering } else { &mut self.queued };
        let end = start.saturating_add(removed_count.unwrap_or(0)).min(list.len());
        list.splice(start.min(end)..end, inserted.into_iter().map(|message| (event.seq, message)));
    }
}

/// The images that the log cites, by id.
#[derive(Clone, Default)]
pub(crate) struct Images(pub(crate) Arc<HashMap<String, Attachment>>);

impl Images {
    fn note(&mut self, blocks: &[Block]) {
        for block in blocks {
            if let Block::ToolResult(result) = block {
                self.note(&result.content);
            } else if let Ok(Some(image)) = block.attachment() {
                Arc::make_mut(&mut self.0).insert(image.id().into(), image);
            }
        }
    }
}

impl Projection for Images {
    fn apply(&mut self, event: &SessionEvent) {
        let queued = event.get::<Spliced>().map(|change| change.inserted).unwrap_or_default();
        queued.iter().chain(event.message()).for_each(|message| self.note(message.content()));
    }
}
