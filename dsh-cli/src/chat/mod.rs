//! Plain `dsh`: a chat in the terminal's normal screen.

mod approval;
mod calls;
mod caution;
mod commands;
mod completion;
mod conversation;
mod dialog;
mod editor;
mod frame;
mod history;
mod inline;
mod jobs;
mod keys;
mod markdown;
mod mentions;
mod models;
mod notices;
mod question;
mod screen;
mod search;
mod status;
mod table;
mod talk;
mod text;
mod transcript;

use std::io::IsTerminal;
use std::process::ExitCode;
use std::sync::Arc;

use dsh_prelude::{Bundle, Context, Environment, Error, Harness, Patch, Service, plugin};
use tokio::sync::mpsc::unbounded_channel;

use self::conversation::Conversation;
use self::history::History;
use self::notices::{Notice, Notices};
use self::screen::Screen;
use self::talk::Chat;
use crate::arguments::Arguments;
use crate::signals::{HUNG_UP, Signals};
use crate::{headless, resume, serve, terminal};

pub(crate) const PROFILE: &str = "chat";

/// Marks a harness as one to chat with, whatever its profile is called.
pub(crate) struct Wanted;

impl Service for Wanted {
    const NAME: &'static str = "chat";
}

pub(crate) fn bundle() -> Bundle {
    let mark = |cx: Context, (): (), (): ()| async move { cx.provide(Arc::new(Wanted)).map(drop) };
    Bundle::new(PROFILE)
        .mount(plugin("chat", mark), ())
        .patch(Patch::yaml(PROFILE, include_str!("chat.yml")))
        .include(dsh_prelude::inspect::bundle())
}

/// Fails unless a chat can be had here, with these flags.
pub(crate) fn check(arguments: &Arguments, environment: &Environment) -> Result<(), Error> {
    let why = if arguments.json {
        "the chat prints no JSON"
    } else if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
        "the chat needs a terminal"
    } else if environment.var("TERM").is_some_and(|name| name == "dumb") {
        "the chat needs a terminal that can move its cursor"
    } else {
        return Ok(());
    };
    Err(Error::new(
        "USAGE",
        format!("{why}; for one task, run: dsh --profile headless \"your task\""),
    ))
}

pub(crate) async fn run(
    harness: Harness,
    mut signals: Signals,
    arguments: &Arguments,
) -> Result<ExitCode, Error> {
    let ((notices, heard), mut chat) = (unbounded_channel(), None);
    let listening = signals.hear_hangups();
    let talking = async {
        listening?;
        let chat = chat.insert(open(&harness, arguments, notices).await?);
        chat.talk(heard).await
    };
    let (ending, signalled) = tokio::select! {
        ending = talking => (ending, None),
        status = signals.next() => (Ok(status), Some(status)),
    };
    terminal::divert(None);
    let status = *ending.as_ref().unwrap_or(&1);
    // A terminal that closes is seen to be gone and sends its signal, which is one request to stop.
    let signalled = signalled.or((status == HUNG_UP).then_some(status));
    let problems = tokio::select! {
        problems = close(&harness, chat) => Vec::from_iter(ending.err().into_iter().chain(problems)),
        status = signals.overdue(signalled) => return Ok(status.into()),
    };
    problems.iter().for_each(terminal::report);
    Ok(status.max(u8::from(!problems.is_empty())).into())
}

/// The terminal becomes raw last, so that Ctrl-C is a signal while a project's servers start.
async fn open<'a>(
    harness: &'a Harness,
    arguments: &'a Arguments,
    notices: Notices,
) -> Result<Chat<'a>, Error> {
    let (cx, environment) = (harness.context(), harness.context().environment());
    check(arguments, environment)?;
    serve::warn_of_problems(cx)?;
    let changes = notices::listen(cx, &notices)?;
    let history = History::load(&environment.home()?).await;
    let agent = resume::agent(harness, arguments).await?;
    let conversation = Conversation::new(agent.clone(), arguments.is_new(), changes.clone());
    headless::permit(&agent, arguments).await?;
    headless::warn_of_idle_rules(agent.context());

    let screen = Screen::open(environment.var("NO_COLOR").is_none_or(|it| it.is_empty()))?;
    terminal::divert(Some(Box::new(move |text| drop(notices.send(Notice::Warning(text.into()))))));
    Ok(Chat {
        harness,
        arguments,
        changes,
        conversation,
        screen,
        history,
        editor: Default::default(),
        dialogs: Default::default(),
        secret: None,
        candidates: Vec::new(),
        hint: None,
        caution: Default::default(),
        search: None,
        busy_since: None,
        is_over: false,
    })
}

/// Gives all that went wrong. A terminal that takes no more output does not hold up the log.
async fn close(harness: &Harness, chat: Option<Chat<'_>>) -> Vec<Error> {
    let Some(Chat { mut conversation, mut screen, arguments, .. }) = chat else {
        return Vec::from_iter(harness.shutdown().await.err());
    };
    conversation.transcript.hush(&mut screen);
    screen.gap();
    let stopping = async { (conversation.close(harness).await, harness.shutdown().await) };
    let (left, (closed, stopped)) = tokio::join!(screen.leave(), stopping);
    if let (Ok(()), Ok(Some(flag))) = (left, &closed) {
        let advice = format!("To go on with this session:\n{}\n", command(arguments, flag));
        let _terminal_has_gone = terminal::print(&advice);
    }
    [closed.err(), stopped.err()].into_iter().flatten().collect()
}

/// The command line that opens this chat again, with a flag.
fn command(arguments: &Arguments, flag: &str) -> String {
    let profile = arguments.profile.iter().map(|name| format!("--profile {name} "));
    let patches = arguments.patches.iter().map(|file| format!("--patch {file:?} "));
    format!("dsh {}{flag}", String::from_iter(profile.chain(patches)))
}
