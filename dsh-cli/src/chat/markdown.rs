//! Markdown as it streams. A line is settled when it ends, so no text is parsed without bound.

use pulldown_cmark::{Event, Tag};

use super::inline::{Inline, parse};
use super::table;
use super::text::{CYAN, DIM, Line, PLAIN, Style, hang};

/// A longer line is settled in pieces.
const MAX_LINE_BYTES: usize = 4096;
/// A longer table is laid out in parts, each under the heading.
const MAX_TABLE_BYTES: usize = 16 << 10;

#[derive(Clone, Default)]
pub(super) struct Markdown {
    style: Style,
    unfinished: String,
    /// The marks that opened the code block.
    fence: Option<String>,
    /// The lines of a table, which needs all of them to size its columns.
    table: String,
}

impl Markdown {
    pub(super) fn new(style: Style) -> Self {
        Self { style, ..Self::default() }
    }

    /// Gives the rows that `text` settles. Those of code are not wrapped, so that they can be copied.
    pub(super) fn push(&mut self, mut text: &str, width: usize) -> Vec<Line> {
        let mut rows = Vec::new();
        while !text.is_empty() {
            let (near, _) = text.split_at(text.floor_char_boundary(MAX_LINE_BYTES));
            let (piece, rest) = text.split_at(near.find('\n').map_or(near.len(), |at| at + 1));
            self.unfinished += piece;
            text = rest;
            let end = match self.unfinished.len() {
                all if piece.ends_with('\n') => all,
                all if all > MAX_LINE_BYTES => self.unfinished.rfind(' ').map_or(all, |at| at + 1),
                _ => continue,
            };
            let line = String::from_iter(self.unfinished.drain(..end));
            self.settle(line.trim_end_matches(['\n', '\r']), width, &mut rows);
        }
        rows
    }

    pub(super) fn finish(mut self, width: usize) -> Vec<Line> {
        let (mut rows, line) = (Vec::new(), std::mem::take(&mut self.unfinished));
        if !line.trim().is_empty() {
            self.settle(&line, width, &mut rows);
        }
        self.end_table(width, &mut rows);
        rows
    }

    /// What is not settled, as it would look if the text ended here.
    pub(super) fn preview(&self, width: usize) -> Vec<Line> {
        self.clone().finish(width).iter().flat_map(|row| row.fold(width)).collect()
    }

    fn settle(&mut self, line: &str, width: usize, rows: &mut Vec<Line>) {
        let content = line.trim();
        if let Some(fence) = &self.fence {
            let closes = content.starts_with(fence) && content.chars().all(|c| fence.contains(c));
            rows.push(Line::new(self.style | if closes { DIM } else { CYAN }, line));
            self.fence.take_if(|_| closes);
        } else if content.starts_with('|') {
            if self.table.len() > MAX_TABLE_BYTES {
                let heading = String::from_iter(self.table.split_inclusive('\n').take(2));
                self.end_table(width, rows);
                if heading.len() < MAX_LINE_BYTES && table::is_one(&heading) {
                    self.table = heading;
                }
            }
            self.table.extend([content, "\n"]);
        } else {
            self.end_table(width, rows);
            self.fence = fence(content);
            match self.fence {
                Some(_) => rows.push(Line::new(self.style | DIM, line)),
                None => rows.extend(prose(line, self.style, width)),
            }
        }
    }

    fn end_table(&mut self, width: usize, rows: &mut Vec<Line>) {
        let source = std::mem::take(&mut self.table);
        match table::is_one(&source) {
            true => rows.extend(table::rows(&source, self.style, width)),
            false => rows.extend(source.lines().flat_map(|line| prose(line, self.style, width))),
        }
    }
}

pub(super) fn render(text: &str, width: usize) -> Vec<Line> {
    let mut markdown = Markdown::new(PLAIN);
    let mut rows = markdown.push(text, width);
    rows.extend(markdown.finish(width));
    rows
}

fn fence(content: &str) -> Option<String> {
    let mark = content.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let language = content.trim_start_matches(mark);
    let marks = content.strip_suffix(language)?;
    (marks.len() >= 3 && !language.contains('`')).then(|| marks.into())
}

/// A line outside code and tables, with the marks of its lists and quotes in the margin.
fn prose(line: &str, style: Style, width: usize) -> Vec<Line> {
    let content = line.trim_start();
    let indent = Line::new(PLAIN, line.strip_suffix(content).unwrap_or_default());
    let (mut first, mut rest, mut inline) = (indent.clone(), indent, Inline::new(style));
    for event in parse(content) {
        let (mark, below) = match event {
            Event::Start(Tag::BlockQuote(_)) => ("│ ".into(), Some("│ ")),
            Event::Start(Tag::List(Some(number))) => (format!("{number}. "), None),
            Event::Start(Tag::List(None)) => ("• ".into(), None),
            Event::TaskListMarker(done) => (if done { "[x] " } else { "[ ] " }.into(), None),
            Event::Rule => return vec![Line::new(DIM, &"─".repeat(width.min(40)))],
            other => {
                inline.add(other);
                continue;
            }
        };
        let mark = Line::new(if below.is_some() { DIM } else { style }, &mark);
        rest = rest.then(&below.map_or_else(|| Line::blank(mark.width()), |_| mark.clone()));
        first = first.then(&mark);
    }
    // Such as a link's definition, of which the parser tells nothing; or a margin with no room left.
    if inline.line.is_blank() && first.is_blank() || first.width() > width / 2 {
        return Line::new(style, content).wrap(width);
    }
    hang(&first, &rest, inline.line.wrap(width - first.width()))
}
