//! Computes a file's new text, keeping its byte order mark and line endings.

use std::borrow::Cow;

use dsh_core::Error;
use dsh_tools::code::INVALID_ARGS;
use memchr::memmem;

use super::nearest::nearest;
use crate::code;
use crate::fs::errors;
use crate::text::{BOM, counted};

/// The largest file that is edited or written, all of which is held in memory.
pub(crate) const MAX_CHANGE_BYTES: usize = 32 << 20;

/// `content` with the mark and the CRLF endings of the text that it replaces.
pub(super) fn in_style_of(old: &str, mut content: String) -> String {
    if prevailing_ending(old) == Some("\r\n") {
        content = with_lf(&content).replace('\n', "\r\n");
    }
    if old.starts_with(BOM) && !content.starts_with(BOM) {
        content.insert(0, BOM);
    }
    content
}

/// The edited text, and how many occurrences were replaced.
pub(super) fn replace(
    text: &str,
    mut old: &str,
    mut new: &str,
    all: bool,
) -> Result<(String, usize), Error> {
    let body = text.strip_prefix(BOM).unwrap_or(text);
    if text.starts_with(BOM)
        && let Some(unmarked) = old.strip_prefix(BOM)
    {
        (old, new) = (unmarked, new.strip_prefix(BOM).unwrap_or(new));
    }
    let ending = prevailing_ending(body);
    let (old, new) = (with_lf(old), if ending.is_some() { with_lf(new) } else { new.into() });
    if old.is_empty() {
        return Err(Error::new(INVALID_ARGS, "the text to replace is empty; quote some text"));
    } else if old == new {
        return Err(Error::new(INVALID_ARGS, "the old and the new text are the same; change one"));
    }
    let plain = with_lf(body);
    let finder = memmem::Finder::new(old.as_bytes());
    let first = finder.find(plain.as_bytes()).ok_or_else(|| no_match(&plain, &old))?;
    // From the next byte on, so that overlapping occurrences count.
    let after_first = plain.as_bytes().get(first + 1..).unwrap_or_default();
    if !all && let Some(gap) = finder.find(after_first) {
        return Err(ambiguous(&plain, [first, first + 1 + gap]));
    }

    // Only what differs is rewritten, so lines that are quoted as context keep their endings.
    let lead = shared_bytes(old.chars(), new.chars());
    let (old_rest, new_rest) = (slice(&old, lead, old.len()), slice(&new, lead, new.len()));
    let trail = shared_bytes(old_rest.chars().rev(), new_rest.chars().rev());
    let inserted = slice(new_rest, 0, new_rest.len() - trail).replace('\n', ending.unwrap_or("\n"));

    let mut in_text = offsets_in(text, text.len() - body.len());
    let (mut edited, mut copied, mut count) = (String::with_capacity(text.len()), 0, 0);
    for at in finder.find_iter(plain.as_bytes()) {
        edited.push_str(slice(text, copied, in_text(at + lead)));
        edited.push_str(&inserted);
        copied = in_text(at + old.len() - trail);
        count += 1;
        if edited.len() > MAX_CHANGE_BYTES {
            return Err(errors::too_large(MAX_CHANGE_BYTES));
        }
    }
    edited.push_str(slice(text, copied, text.len()));
    Ok((edited, count))
}

/// The text with whole lines added after its first `line` lines.
pub(super) fn insert(text: &str, line: usize, new: &str) -> Result<String, Error> {
    let body = text.strip_prefix(BOM).unwrap_or(text);
    let total = body.lines().count();
    if line > total {
        let message =
            format!("insert_line {line} is past the end: it has {}", counted(total, "line"));
        return Err(Error::new(INVALID_ARGS, message));
    }
    let rest: usize = body.split_inclusive('\n').skip(line).map(str::len).sum();
    let (above, below) = text.split_at(text.len() - rest);
    let (new, ending) = (with_lf(new), prevailing_ending(body).unwrap_or("\n"));
    let new = new.strip_suffix('\n').unwrap_or(&new).replace('\n', ending);
    // A last line with no ending stays one.
    let is_unended = line > 0 && !above.ends_with('\n');
    Ok(if is_unended {
        [above, ending, &new].concat()
    } else {
        [above, &new, ending, below].concat()
    })
}

/// Maps rising offsets in the text without its mark and with LF endings back to `text`.
fn offsets_in(text: &str, mark_bytes: usize) -> impl FnMut(usize) -> usize {
    let mut endings = memmem::find_iter(text.as_bytes(), "\r\n").peekable();
    let mut shift = mark_bytes;
    move |offset| {
        while endings.next_if(|ending| *ending < offset + shift).is_some() {
            shift += 1;
        }
        offset + shift
    }
}

fn prevailing_ending(text: &str) -> Option<&'static str> {
    let all = memchr::memchr_iter(b'\n', text.as_bytes()).count();
    let crlf = memmem::find_iter(text.as_bytes(), "\r\n").count();
    (all > 0).then_some(if crlf * 2 > all { "\r\n" } else { "\n" })
}

fn with_lf(text: &str) -> Cow<'_, str> {
    if text.contains('\r') { text.replace("\r\n", "\n").into() } else { text.into() }
}

fn shared_bytes(one: impl Iterator<Item = char>, other: impl Iterator<Item = char>) -> usize {
    one.zip(other).take_while(|(a, b)| a == b).map(|(shared, _)| shared.len_utf8()).sum()
}

#[expect(clippy::string_slice, reason = "offsets come from matches of whole characters")]
fn slice(text: &str, start: usize, end: usize) -> &str {
    &text[start..end]
}

fn no_match(text: &str, old: &str) -> Error {
    let mut message = "the text to replace is not in the file; quote it exactly, with its \
                       whitespace and without line numbers"
        .to_owned();
    message.extend(nearest(text, old).map(|lines| format!(". The nearest match is:\n{lines}")));
    Error::new(code::FS_EDIT_NOT_FOUND, message)
}

fn ambiguous(text: &str, offsets: [usize; 2]) -> Error {
    let [first, second] = offsets.map(|at| slice(text, 0, at).matches('\n').count() + 1);
    let message = format!(
        "the text to replace occurs more than once, first on line {first} and next on line \
         {second}; quote more of its surroundings, or use edit with replace_all"
    );
    Error::new(code::FS_AMBIGUOUS_EDIT, message)
}
