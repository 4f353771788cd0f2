//! A moment at which hooks run, and what each is told of it.

use std::path::PathBuf;

use dsh_agent_loop::Agent;
use dsh_core::{Context, Error};
use dsh_session::Session;
use dsh_tools::{Call, Workdir};
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use crate::dialect::{Dialect, Point};
use crate::hook::Hook;
use crate::likeness::{AGENT_TYPE, Likeness};

#[derive(Clone)]
pub(crate) struct Occasion {
    pub(crate) point: Point,
    pub(crate) cx: Context,
    pub(crate) session: Option<Session>,
    pub(crate) turn: Option<u32>,
    pub(crate) cancel: CancellationToken,
    /// What matchers are tried on, unless there is a call.
    subject: &'static str,
    call: Option<Call>,
    fields: Map<String, Value>,
}

impl Occasion {
    pub(crate) fn of_agent(point: Point, agent: &Agent, subject: &'static str) -> Self {
        Self { subject, ..Self::new(point, agent.context(), Some(agent.session())) }
    }

    pub(crate) fn of_call(point: Point, call: &Call) -> Self {
        let (call, base) = (call.clone(), Self::new(point, call.context(), call.session()));
        Self { turn: call.turn_and_step().map(|(turn, _)| turn), call: Some(call), ..base }
    }

    fn new(point: Point, cx: &Context, session: Option<&Session>) -> Self {
        let (cancel, fields) = Default::default();
        let (cx, session) = (cx.clone(), session.cloned());
        Self { point, cx, session, turn: None, cancel, subject: "", call: None, fields }
    }

    pub(crate) fn in_turn(self, turn: u32, cancel: &CancellationToken) -> Self {
        Self { turn: Some(turn), cancel: cancel.clone(), ..self }
    }

    pub(crate) fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.fields.insert(field.into(), value.into());
        self
    }

    pub(crate) fn about_child(self, id: &str) -> Self {
        self.with("agent_id", id).with("agent_type", AGENT_TYPE)
    }

    pub(crate) fn concerns(&self, hook: &Hook) -> bool {
        hook.point == self.point
            && match &self.call {
                Some(call) => {
                    self.tool_for(hook).is_some()
                        && hook.condition.as_ref().is_none_or(|rule| rule.holds_for(call))
                }
                None => hook.condition.is_none() && hook.matcher.fits(self.subject),
            }
    }

    /// The call, under the first of its names that the hook's matcher fits.
    pub(crate) fn tool_for(&self, hook: &Hook) -> Option<(&Call, Likeness<'_>)> {
        let call = self.call.as_ref()?;
        let mut all = Likeness::all(hook.source.dialect, call);
        Some((call, all.find(|likeness| hook.matcher.fits(likeness.matched_as))?))
    }

    pub(crate) fn cwd(&self) -> Result<PathBuf, Error> {
        self.call.as_ref().map_or_else(|| self.cwd_of(self.session.as_ref()), Call::cwd)
    }

    pub(crate) fn project_dir(&self) -> Result<PathBuf, Error> {
        self.cwd_of(self.top_session().as_ref())
    }

    fn cwd_of(&self, session: Option<&Session>) -> Result<PathBuf, Error> {
        let own = session.and_then(|session| session.header().cwd.clone());
        own.map_or_else(|| Workdir::of(&self.cx), Ok)
    }

    /// To a hook, subagents work within the session that the user began.
    fn top_session(&self) -> Option<Session> {
        self.top_ancestor().map(|top| top.session().clone()).or_else(|| self.session.clone())
    }

    pub(crate) fn top_ancestor(&self) -> Option<Agent> {
        Agent::of(&self.cx)?.ancestors().last()
    }

    pub(crate) fn stdin(&self, hook: &Hook) -> Result<String, Error> {
        let (agent, top) = (Agent::of(&self.cx), self.top_session());
        let is_codex = hook.source.dialect == Dialect::Codex;
        let transcript = |session: Option<&Session>| match session.and_then(Session::file) {
            None if is_codex => Value::Null,
            file => file.map(|file| file.to_string_lossy()).unwrap_or_default().into(),
        };
        let mut fields = self.fields.clone();
        let mut add = |field: &str, value: Value| _ = fields.entry(field).or_insert(value);
        add("session_id", top.as_ref().map_or("", Session::id).into());
        add("transcript_path", transcript(top.as_ref()));
        add("cwd", self.cwd()?.to_string_lossy().into());
        add("hook_event_name", self.point.to_string().into());
        add("permission_mode", "default".into());
        if let Some(child) = agent.as_ref().filter(|agent| agent.parent().is_some()) {
            add("agent_id", child.id().into());
            add("agent_type", AGENT_TYPE.into());
            if self.point == Point::SubagentStop && self.turn.is_some() {
                add("agent_transcript_path", transcript(Some(child.session())));
            }
        }
        if let Some((call, likeness)) = self.tool_for(hook) {
            add("tool_name", likeness.name.into());
            add("tool_input", likeness.input(call));
            add("tool_use_id", call.id().into());
        }
        if is_codex {
            let model = hook.source.model.clone().or_else(|| Some(agent?.model().model));
            add("model", model.unwrap_or_default().into());
            self.turn.inspect(|turn| add("turn_id", turn.to_string().into()));
        }
        Ok(Value::from(fields).to_string() + if is_codex { "" } else { "\n" })
    }
}
