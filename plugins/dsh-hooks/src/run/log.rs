//! The log events `hook/invoked` and `hook/result`.

use std::time::Instant;

use dsh_core::Error;
use dsh_session::{LogEvent, Session};
use serde::{Deserialize, Serialize};

use super::answer::Answer;
use crate::dialect::{Dialect, Point};
use crate::hook::Hook;
use crate::occasion::Occasion;

/// A hook was started.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Invoked {
    turn: u32,
    point: Point,
    dialect: Dialect,
    handler_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    matcher: Option<String>,
}

impl LogEvent for Invoked {
    const TYPE: &'static str = "hook/invoked";
}

/// A hook has ended.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Ended {
    turn: u32,
    point: Point,
    handler_id: String,
    decision: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    exit_code: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stderr_summary: Option<String>,
    duration_ms: u64,
}

impl LogEvent for Ended {
    const TYPE: &'static str = "hook/result";
}

/// A run whose end is yet to be logged, unless it is outside a turn. Dropped, it ends as cancelled.
pub(super) struct Entry(Option<(Session, Invoked, Instant)>);

impl Entry {
    pub(super) async fn open(occasion: &Occasion, hook: &Hook, run: u64) -> Result<Self, Error> {
        let Some((session, turn)) = occasion.session.as_ref().zip(occasion.turn) else {
            return Ok(Self(None));
        };
        let (point, dialect) = (hook.point, hook.source.dialect);
        let handler_id = format!("{dialect}:{point}:{run}");
        let matcher = hook.matcher.text().map(Into::into);
        let invoked = Invoked { turn, point, dialect, handler_id, matcher };
        session.append(&invoked)?;
        let entry = Self(Some((session.clone(), invoked, Instant::now())));
        // A hook acts on the world, and may read the transcript.
        session.flush().await?;
        Ok(entry)
    }

    pub(super) fn close(mut self, answer: &Answer) -> Result<(), Error> {
        self.end(answer.decision(), answer)
    }

    fn end(&mut self, decision: &str, answer: &Answer) -> Result<(), Error> {
        let Some((session, Invoked { turn, point, handler_id, .. }, began)) = self.0.take() else {
            return Ok(());
        };
        let ended = Ended {
            turn,
            point,
            handler_id,
            decision: decision.into(),
            exit_code: answer.exit_code,
            stderr_summary: answer.stderr_summary.clone(),
            duration_ms: began.elapsed().as_millis() as u64,
        };
        session.append(&ended).map(drop)
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let _the_turn_is_ending = self.end("cancelled", &Answer::default());
    }
}
