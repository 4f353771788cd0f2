//! Showing a call that needs approval, and reading the verdict.

use dsh_prelude::workspace::{ApprovalRules, Rule};
use dsh_prelude::{Approval, ApprovalRequest, Error};

use super::calls;
use super::screen::Screen;
use super::text::{BOLD, DIM, Line, PLAIN, YELLOW, marked};

/// The arguments of file tools that their diff shows.
const IN_THE_DIFF: [&str; 7] =
    ["content", "old_string", "new_string", "file_text", "old_str", "new_str", "insert_text"];

/// A line that begins so is not meant as a refusal, and may set a condition, so it decides nothing.
const ASSENTS: [&str; 8] = ["y", "yes", "yeah", "yep", "ok", "okay", "sure", "always"];

/// Nothing is left out, since nobody should approve what they have not seen.
pub(super) fn show(request: &ApprovalRequest, screen: &mut Screen) {
    let (width, who) = (screen.width, if request.is_delegated() { "A subagent's " } else { "" });
    screen.say(BOLD | YELLOW, "? ", &format!("{who}{} needs your approval", request.name()));
    let reason = request.reason.as_deref().unwrap_or_default();
    let mut rows = marked(&Line::blank(2), PLAIN, reason, width);

    let mut arguments = Vec::from_iter(request.arguments().as_object().into_iter().flatten());
    arguments.sort_by_key(|(key, _)| (*key == "command", *key));
    for (key, value) in arguments {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let is_shown = match key.as_str() {
            "justification" | "sandbox_permissions" => reason.contains(&text),
            key => request.preview.is_some() && IN_THE_DIFF.contains(&key),
        };
        let row = Line::new(DIM, &format!("  {key}: ")).and(PLAIN, &text);
        if is_shown {
        } else if key == "command" {
            rows.extend(calls::verbatim(BOLD, &text, width));
        } else if row.width() <= width && !text.contains(char::is_control) {
            rows.push(row);
        } else {
            rows.extend(marked(&Line::blank(2), DIM, &format!("{key}:"), width));
            rows.extend(calls::verbatim(PLAIN, &text, width));
        }
    }
    match request.preview.as_deref() {
        Some(diff) if diff.starts_with("--- ") => {
            // A lone CR ends a line of the diff too, and must not hide the next one's sign.
            let diff = diff.replace("\r\n", "\n").replace('\r', "␍\n");
            rows.extend(calls::diff(diff.lines().skip(1), width));
        }
        Some(other) => rows.extend(calls::verbatim(PLAIN, other, width)),
        None => {}
    }
    let count = rows.len();
    screen.print(rows);
    if count + 6 > screen.height {
        screen.say(YELLOW, "  ", &format!("That is {count} rows; scroll up to read them all."));
    }
}

pub(super) fn choices(request: &ApprovalRequest) -> String {
    let always = standing(request).map(|(_, what)| format!(" · a always allows {what}"));
    let others = "Other words refuse it, and tell the model what to do instead";
    format!("y allows it once{} · n refuses\n{others}", always.unwrap_or_default())
}

/// The rule that "always" adds, and what it covers.
fn standing(request: &ApprovalRequest) -> Option<(Rule, &'static str)> {
    request.context().get::<ApprovalRules>().and(request.session())?;
    Some(Rule::always(request))
}

/// The verdict and the words for it, or `None` for a command or words for the model.
pub(super) fn verdict(
    request: &ApprovalRequest,
    typed: &str,
) -> Result<Option<(Approval, String)>, Error> {
    let typed = typed.trim().to_lowercase();
    let first = typed.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    Ok(match (&*typed, standing(request).zip(request.session())) {
        ("y" | "yes", _) => Some((Approval::AllowedOnce, "Allowed once".into())),
        ("a" | "always", Some(((rule, what), session))) => {
            request.context().require::<ApprovalRules>()?.remember(session, rule)?;
            let whose = if request.is_delegated() { "that subagent" } else { "this session" };
            Some((Approval::AllowedOnce, format!("Allowed {what} for {whose}")))
        }
        ("n" | "no", _) => Some((Approval::Rejected, "Refused".into())),
        _ if typed == "a" || ASSENTS.contains(&first) => {
            let why = "it still waits: `y` alone allows it, and `no, …` refuses with your words";
            return Err(Error::new("USAGE", why));
        }
        _ => None,
    })
}
