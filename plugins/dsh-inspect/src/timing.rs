//! Logs when the bodies of tools really run.

use dsh_core::{Context, Error, Next, Plugin};
use dsh_session::{LogEvent, Session};
use dsh_tools::{Execute, Outcome};
use serde::{Deserialize, Serialize};

/// The plugin `tool-timing`. A call and its result are logged in the model's order, so their times
/// do not say when the body ran.
pub(crate) struct TimingPlugin;

impl Plugin for TimingPlugin {
    const NAME: &'static str = "tool-timing";
    type Config = ();
    type Inject = ();

    async fn apply(&self, cx: &Context, (): (), (): ()) -> Result<(), Error> {
        cx.wrap(timed).map(drop)
    }
}

async fn timed(call: Execute, next: Next<Execute>) -> Result<Outcome, Error> {
    // A nested call is not in the log, and lies within its parent's span.
    let logged = call.session().filter(|_| call.parent().is_none());
    let _running = logged.map(|session| Running::start(session.clone(), call.id().into()));
    next.run(call).await
}

/// Logs the end when it is dropped, so that a body that is abandoned has one too.
struct Running {
    session: Session,
    call_id: String,
}

impl Running {
    fn start(session: Session, call_id: String) -> Self {
        let running = Self { session, call_id };
        running.log(Phase::Start);
        running
    }

    fn log(&self, phase: Phase) {
        // A measurement must not fail a call. A closed log fails its result anyway.
        let _optional = self.session.append(&Body { call_id: self.call_id.clone(), phase });
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.log(Phase::End);
    }
}

/// A tool's body began or ended.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Body {
    pub(crate) call_id: String,
    pub(crate) phase: Phase,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Phase {
    Start,
    End,
}

impl LogEvent for Body {
    const TYPE: &'static str = "tool/body";
}
