//! Writing to stdout and stderr.

use std::io::{IsTerminal, Write};
use std::sync::Mutex;

use dsh_prelude::Error;
use jiff::Timestamp;

/// Models and servers choose much of what is printed, and must not drive the terminal.
pub(crate) fn plain(text: &str) -> String {
    let shown = text.chars().filter(|c| *c != '\r');
    shown
        .map(|c| if c.is_control() && !matches!(c, '\n' | '\t') { '\u{fffd}' } else { c })
        .collect()
}

/// A pipe or a file gets the text unchanged.
pub(crate) fn print(text: &str) -> Result<(), Error> {
    let mut stdout = std::io::stdout().lock();
    let written = match stdout.is_terminal() {
        true => stdout.write_all(plain(text).as_bytes()),
        false => stdout.write_all(text.as_bytes()),
    };
    let failed = |error| Error::new("OUTPUT", format!("cannot write to stdout: {error}"));
    written.and_then(|()| stdout.flush()).map_err(failed)
}

/// For text that is only for reading, and may reach a terminal through a pager.
pub(crate) fn print_plain(text: &str) -> Result<(), Error> {
    print(&plain(text))
}

pub(crate) fn report(error: &Error) {
    say(error.code(), error.message());
}

type Listener = Box<dyn Fn(&str) + Send>;

static DIVERTED: Mutex<Option<Listener>> = Mutex::new(None);

/// Gives warnings to whoever draws the screen, which a write to stderr would garble.
pub(crate) fn divert(listener: Option<Listener>) {
    if let Ok(mut diverted) = DIVERTED.lock() {
        *diverted = listener;
    }
}

pub(crate) fn warn(message: &str) {
    match DIVERTED.lock().as_deref() {
        Ok(Some(listener)) => listener(message),
        _ => say("warning", message),
    }
}

pub(crate) fn say(label: &str, message: &str) {
    let line = plain(&format!("dsh: {label}: {message}\n"));
    let _nowhere_to_report = std::io::stderr().write_all(line.as_bytes());
}

pub(crate) fn counted(count: impl std::fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// In UTC, to the second.
pub(crate) fn date(milliseconds: i64) -> String {
    let time = Timestamp::from_millisecond(milliseconds).ok();
    time.map_or_else(|| "?".into(), |time| format!("{time:.0}"))
}
