//! What the log does not hold: questions, files' changes, and what subagents and jobs do.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use dsh_prelude::interaction::{Asking, UserQuestions};
use dsh_prelude::kernel::blocking;
use dsh_prelude::subagents::{SubagentEnded, SubagentStarted};
use dsh_prelude::tools::ToolFinished;
use dsh_prelude::workspace::files::FileChanging;
use dsh_prelude::workspace::jobs::{JobChanged, JobInfo};
use dsh_prelude::{Approval, ApprovalRequest, Call, Context, Error, Next, code};
use similar::TextDiff;
use tokio::sync::{mpsc, oneshot};

use super::calls;
use super::dialog::Ask;
use super::text::Line;

/// After this, a diff is still right but no longer the shortest.
const DIFF_EFFORT: Duration = Duration::from_millis(200);

pub(super) enum Notice {
    Warning(String),
    Ask(Ask),
    SubagentStarted(SubagentStarted),
    SubagentEnded(SubagentEnded),
    Job(JobInfo),
    /// A call of a subagent or of a tool has ended.
    Call {
        session: String,
        title: Line,
        failed: bool,
        change: Option<String>,
    },
}

/// The diffs that wait for their calls' results, by session and call.
#[derive(Clone, Default)]
pub(super) struct Changes(Arc<Mutex<HashMap<(String, String), String>>>);

impl Changes {
    pub(super) fn take(&self, session: &str, call: &str) -> Option<String> {
        self.0.lock().ok()?.remove(&(session.into(), call.into()))
    }

    async fn keep(&self, FileChanging { call, before, after, .. }: FileChanging) {
        let comparing = blocking(move || {
            let before = before.as_deref().unwrap_or_default();
            let lines = TextDiff::configure().timeout(DIFF_EFFORT).diff_lines(before, &*after);
            Ok(lines.unified_diff().context_radius(2).missing_newline_hint(false).to_string())
        });
        if let Ok(diff) = comparing.await
            && let Ok(mut waiting) = self.0.lock()
        {
            waiting.insert((session_of(&call).into(), call.id().into()), diff);
        }
    }
}

pub(super) fn session_of(call: &Call) -> &str {
    call.session().map_or("", |session| session.id())
}

pub(super) type Notices = mpsc::UnboundedSender<Notice>;

fn tell(notices: &Notices, notice: Notice) {
    let _chat_has_ended = notices.send(notice);
}

/// Listens to every agent of the harness. Only those that ask wait for the screen.
pub(super) fn listen(cx: &Context, notices: &Notices) -> Result<Changes, Error> {
    answer(cx, notices)?;
    let to = notices.clone();
    cx.on(move |started: &SubagentStarted| tell(&to, Notice::SubagentStarted(started.clone())))?;
    let to = notices.clone();
    cx.on(move |ended: &SubagentEnded| tell(&to, Notice::SubagentEnded(ended.clone())))?;
    let to = notices.clone();
    cx.on(move |changed: &JobChanged| tell(&to, Notice::Job(changed.info.clone())))?;

    let changes = Changes::default();
    let kept = changes.clone();
    cx.wrap(move |changing: FileChanging, next: Next<FileChanging>| {
        let kept = kept.clone();
        async move {
            let version = next.run(changing.clone()).await?;
            kept.keep(changing).await;
            Ok(version)
        }
    })?;
    let (to, kept) = (notices.clone(), changes.clone());
    cx.on(move |call: &ToolFinished| {
        if call.parent().is_some() || call.is_delegated() {
            let (session, cwd) = (session_of(call).to_owned(), call.cwd().unwrap_or_default());
            let title = calls::title(call.name(), call.arguments(), &cwd);
            let (failed, change) = (call.outcome.result().is_err(), kept.take(&session, call.id()));
            tell(&to, Notice::Call { session, title, failed, change });
        }
    })?;
    Ok(changes)
}

fn answer(cx: &Context, notices: &Notices) -> Result<(), Error> {
    let to = notices.clone();
    cx.listen().prepend().wrap(move |request: ApprovalRequest, _: Next<ApprovalRequest>| {
        let (answer, answered) = oneshot::channel();
        tell(&to, Notice::Ask(Ask::Approval(request, answer)));
        async { Ok(answered.await.unwrap_or(Approval::Cancelled)) }
    })?;

    let (to, Some(questions)) = (notices.clone(), cx.get::<UserQuestions>()) else { return Ok(()) };
    let registered = questions.register_provider(cx, move |asking: Asking| {
        let to = to.clone();
        async move {
            let mut answers = Vec::new();
            for question in asking.questions {
                let (answer, answered) = oneshot::channel();
                tell(&to, Notice::Ask(Ask::Question(question, answer)));
                let unanswered = |_| Error::new(code::ASK_ABORTED, "the user left the question");
                answers.push(answered.await.map_err(unanswered)?);
            }
            Ok(answers)
        }
    });
    match registered {
        // The binary has a provider of its own.
        Err(error) if error.code() == code::DUPLICATE_PROVIDER => Ok(()),
        other => other.map(drop),
    }
}
