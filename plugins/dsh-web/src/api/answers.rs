//! The user's answers to approvals and questions.

use dsh_core::Error;
use dsh_interaction::Question;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Item;
use crate::asks::{AskedApproval, Decision};
use crate::{Nothing, Request, Route, WebHost, code};

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::post("/api/sessions/{id}/approvals/{item}", "Allow or reject a call", decide),
        Route::post("/api/sessions/{id}/questions/{item}", "Answer, or review a plan", answer),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Verdict {
    decision: Decision,
}

async fn decide(host: WebHost, request: Request<Item, Verdict>) -> Result<Nothing, Error> {
    let (Item { id, item }, desk) = (request.path, &host.0.asks.approvals);
    let decision = request.input.decision;
    match desk.answer((&id, &item), decision, AskedApproval::check) {
        Err(error) if error.code() == code::NOT_PENDING => {
            host.answer_parked(&id, &item, decision).await?;
        }
        answered => answered?,
    }
    Ok(Nothing {})
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Answers {
    /// A question that is left out is skipped.
    answers: Vec<Answer>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Answer {
    id: String,
    /// Labels of options.
    #[serde(default)]
    selected: Vec<String>,
    /// The user's own words.
    custom: Option<String>,
}

async fn answer(host: WebHost, request: Request<Item, Answers>) -> Result<Nothing, Error> {
    let answers = Vec::from_iter(request.input.answers.into_iter().map(|given| {
        let mut answer = Question::new(given.id, "").choose(given.selected);
        answer.custom = given.custom;
        answer
    }));
    let (Item { id, item }, desk) = (request.path, &host.0.asks.questions);
    desk.answer((&id, &item), answers, |asked, given| asked.check(given)).map(|()| Nothing {})
}
