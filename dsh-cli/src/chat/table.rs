//! Markdown tables, with columns that share the width.

use pulldown_cmark::{Alignment, Event, Tag, TagEnd};

use super::inline::{Inline, parse};
use super::text::{BOLD, DIM, Line, Style};

const GUTTER: usize = 2;
const NARROWEST: usize = 4;

pub(super) fn is_one(source: &str) -> bool {
    matches!(parse(source).next(), Some(Event::Start(Tag::Table(_))))
}

pub(super) fn rows(source: &str, style: Style, width: usize) -> Vec<Line> {
    let (mut records, mut record, mut alignments) = (Vec::new(), Vec::new(), Vec::new());
    let mut cell = Inline::new(style);
    for event in parse(source) {
        match event {
            Event::Start(Tag::Table(given)) => alignments = given,
            Event::Start(Tag::TableCell) => {
                cell = Inline::new(if records.is_empty() { style | BOLD } else { style });
            }
            Event::End(TagEnd::TableCell) => record.push(std::mem::take(&mut cell.line)),
            Event::End(TagEnd::TableHead | TagEnd::TableRow) => {
                records.push(std::mem::take(&mut record));
            }
            other => cell.add(other),
        }
    }
    let widths = widths(&records, alignments.len(), width);
    let rule = widths.iter().map(|width| Line::new(DIM, &"─".repeat(*width)));
    records.insert(records.len().min(1), rule.collect());
    records.iter().flat_map(|record| lay_out(record, &widths, &alignments)).collect()
}

/// Narrow columns keep their width, and the wide ones are cut to the same.
fn widths(records: &[Vec<Line>], columns: usize, width: usize) -> Vec<usize> {
    let widest = |column| records.iter().filter_map(|it| it.get(column).map(Line::width)).max();
    let natural = Vec::from_iter((0..columns).map(|column| widest(column).unwrap_or(0)));
    let cut = |limit: usize| natural.iter().map(move |natural| limit.min(*natural));
    let fits = |limit: &usize| cut(*limit).map(|it| it + GUTTER).sum::<usize>() <= width + GUTTER;
    cut((NARROWEST..=width).rev().find(fits).unwrap_or(NARROWEST)).collect()
}

fn lay_out(record: &[Line], widths: &[usize], alignments: &[Alignment]) -> Vec<Line> {
    let cells = Vec::from_iter(record.iter().zip(widths).map(|(cell, width)| cell.wrap(*width)));
    let row = |index: usize| {
        let (mut row, mut owed) = (Line::default(), 0);
        for ((cell, width), alignment) in cells.iter().zip(widths).zip(alignments) {
            let text = cell.get(index).cloned().unwrap_or_default();
            let spare = width.saturating_sub(text.width());
            let before = match alignment {
                Alignment::Right => spare,
                Alignment::Center => spare / 2,
                Alignment::Left | Alignment::None => 0,
            };
            row = row.then(&Line::blank(owed + before)).then(&text);
            owed = spare - before + GUTTER;
        }
        row
    };
    (0..cells.iter().map(Vec::len).max().unwrap_or(0)).map(row).collect()
}
