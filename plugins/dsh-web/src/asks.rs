//! Approvals and questions that wait for the user. They live in the host, and so outlast a page.

use dsh_agent_loop::Agent;
use dsh_core::{Context, Error, Next};
use dsh_interaction::code::BAD_ANSWER;
use dsh_interaction::{Asking, PlanMode, Question, QuestionOption, UserAnswer, UserQuestions};
use dsh_tools::{Approval, ApprovalRequest, PendingApproval};
use dsh_workspace::{ApprovalRules, Rule};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::oneshot;

use crate::http::invalid;
use crate::{WebHost, code};

#[derive(Default)]
pub(crate) struct Asks {
    pub(crate) approvals: Desk<AskedApproval, Decision>,
    pub(crate) questions: Desk<PendingQuestions, Vec<UserAnswer>>,
}

/// A tool call that waits for approval.
#[derive(Clone, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AskedApproval {
    id: String,
    /// The session that asks, which may be a subagent's.
    session: String,
    /// A parked call has none.
    call_id: Option<String>,
    tool: String,
    arguments: Value,
    reason: Option<String>,
    /// A unified diff, or other text about what the call would do.
    preview: Option<String>,
    /// What the decision `always` would cover, if it is offered.
    always: Option<String>,
    /// Whether it waits in the log, with no turn running for it.
    parked: bool,
    /// Whether it was parked for too long, so that it can only be rejected.
    expired: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Decision {
    Allow,
    Always,
    Reject,
}

/// Questions that are answered together.
#[derive(Clone, PartialEq, Serialize, JsonSchema)]
pub(crate) struct PendingQuestions {
    id: String,
    /// Whether this is the review of a plan, which is the one question's `detail`.
    review: bool,
    questions: Vec<Asked>,
}

#[derive(Clone, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Asked {
    id: String,
    question: String,
    header: Option<String>,
    detail: Option<String>,
    multi_select: bool,
    options: Vec<QuestionOption>,
}

/// Has the page answer for the agent of `cx` and its children, in place of the harness's answerers.
pub(crate) fn answer_through(cx: &Context, host: &WebHost) -> Result<(), Error> {
    let Some(root) = Agent::of(cx).as_ref().map(root_id) else { return Ok(()) };
    let (approver, asked) = (host.clone(), host.clone());
    cx.listen().prepend().wrap(move |request, _: Next<ApprovalRequest>| {
        approve(approver.clone(), root.clone(), request)
    })?;
    let provider = move |asking| ask(asked.clone(), asking);
    cx.get::<UserQuestions>().map(|it| it.register_provider(cx, provider)).transpose().map(drop)
}

async fn approve(host: WebHost, root: String, request: ApprovalRequest) -> Result<Approval, Error> {
    let (tool, asker) = (request.name(), request.session());
    let session = asker.map_or(&*root, |asker| asker.id()).to_owned();
    let rules = request.context().get::<ApprovalRules>().zip(asker);
    let (rule, covered) = Rule::always(&request);
    let whose = if session == root { "session" } else { "subagent" };
    let shown = AskedApproval {
        id: request.id.clone(),
        session,
        call_id: Some(request.id().into()),
        tool: tool.into(),
        arguments: request.arguments().clone(),
        reason: request.reason.clone(),
        preview: request.preview.clone(),
        always: rules.as_ref().map(|_| format!("Always allow {covered} in this {whose}")),
        parked: false,
        expired: false,
    };
    match (host.0.asks.approvals.wait(&host, root, &request.id, shown).await?, rules) {
        (Decision::Reject, _) => return Ok(Approval::Rejected),
        (Decision::Always, Some((rules, session))) => rules.remember(session, rule)?,
        _ => {}
    }
    Ok(Approval::AllowedOnce)
}

async fn ask(host: WebHost, asking: Asking) -> Result<Vec<UserAnswer>, Error> {
    let id = uuid::Uuid::new_v4().to_string();
    let questions = Vec::from_iter(asking.questions.into_iter().map(|asked| {
        let Question { id, question, header, detail, multi_select, options, .. } = asked;
        Asked { id, question, header, detail, multi_select, options }
    }));
    let review = matches!(&*questions, [one] if one.id == PlanMode::REVIEW && one.detail.is_some());
    let shown = PendingQuestions { id: id.clone(), review, questions };
    host.0.asks.questions.wait(&host, root_id(&asking.agent), &id, shown).await
}

impl AskedApproval {
    pub(crate) fn parked(call: &PendingApproval) -> Self {
        Self {
            id: call.id.clone(),
            session: call.session.clone(),
            call_id: None,
            tool: call.tool_name.clone(),
            arguments: call.arguments.parse().unwrap_or_else(|_| call.arguments.as_str().into()),
            reason: call.reason.clone(),
            preview: call.preview.clone(),
            always: None,
            parked: true,
            expired: call.is_expired(),
        }
    }

    pub(crate) fn check(&self, decision: &Decision) -> Result<(), Error> {
        match *decision == Decision::Always && self.always.is_none() {
            true => Err(invalid("`always` is not offered for this call")),
            false => Ok(()),
        }
    }
}

impl PendingQuestions {
    /// The asker would refuse these too, but only after the questions had left the page.
    pub(crate) fn check(&self, answers: &[UserAnswer]) -> Result<(), Error> {
        let mut open = Vec::from_iter(&self.questions);
        for UserAnswer { id, selected, .. } in answers {
            let asked = open.iter().position(|it| it.id == *id).map(|at| open.swap_remove(at));
            let problem = match asked {
                None => "was not asked, or is answered twice",
                Some(asked) if selected.len() > 1 && !asked.multi_select => "takes one choice",
                Some(asked) if selected.iter().all(|it| asked.offers(it)) => continue,
                Some(_) => "has no such option",
            };
            return Err(Error::new(BAD_ANSWER, format!("`{id:.64}` {problem}")));
        }
        Ok(())
    }
}

impl Asked {
    fn offers(&self, label: &str) -> bool {
        self.options.iter().any(|option| option.label == label)
    }
}

pub(crate) fn late() -> Error {
    Error::new(code::NOT_PENDING, "that has been answered or withdrawn")
}

/// What is shown as `S` and waits for an `A`, oldest first.
pub(crate) struct Desk<S, A>(Mutex<Vec<Slip<S, A>>>);

struct Slip<S, A> {
    root: String,
    id: String,
    shown: S,
    answer: oneshot::Sender<A>,
}

impl<S, A> Default for Desk<S, A> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<S: Clone, A> Desk<S, A> {
    pub(crate) fn pending(&self, root: &str) -> Vec<S> {
        self.0.lock().iter().filter(|slip| slip.root == root).map(|it| it.shown.clone()).collect()
    }

    pub(crate) fn has_any(&self, root: &str) -> bool {
        self.0.lock().iter().any(|slip| slip.root == root)
    }

    /// The first answer that passes the check wins.
    pub(crate) fn answer(
        &self,
        (root, id): (&str, &str),
        answer: A,
        check: impl FnOnce(&S, &A) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut slips = self.0.lock();
        let found = slips.iter().enumerate().find(|(_, slip)| slip.root == root && slip.id == id);
        let (index, slip) = found.ok_or_else(late)?;
        check(&slip.shown, &answer)?;
        slips.remove(index).answer.send(answer).map_err(|_| late())
    }

    /// Dropping the future withdraws the slip.
    async fn wait(&self, host: &WebHost, root: String, id: &str, shown: S) -> Result<A, Error> {
        struct Withdraw<'a, S, A>(&'a Desk<S, A>, &'a WebHost, &'a str);
        impl<S, A> Drop for Withdraw<'_, S, A> {
            fn drop(&mut self) {
                self.0.0.lock().retain(|slip| slip.id != self.2);
                self.1.0.news.stir();
            }
        }
        let ((answer, answered), _withdraw) = (oneshot::channel(), Withdraw(self, host, id));
        self.0.lock().push(Slip { root, id: id.into(), shown, answer });
        host.0.news.stir();
        answered.await.map_err(Error::other)
    }
}

pub(crate) fn root_id(agent: &Agent) -> String {
    agent.ancestors().last().as_ref().unwrap_or(agent).id().into()
}
