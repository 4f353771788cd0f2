//! The styled text inside a Markdown line or cell.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::text::{BOLD, CYAN, DIM, ITALIC, Line, PLAIN, STRUCK, Style};

/// Gathers the text of a line or a cell.
pub(super) struct Inline {
    pub(super) line: Line,
    style: Style,
    outer: Vec<Style>,
    /// The address of the open link, unless its text has shown that.
    address: Option<String>,
}

impl Inline {
    pub(super) fn new(style: Style) -> Self {
        Self { line: Line::default(), style, outer: Vec::new(), address: None }
    }

    pub(super) fn add(&mut self, event: Event<'_>) {
        match event {
            Event::Start(tag) => {
                self.outer.push(self.style);
                let added = match tag {
                    Tag::Heading { .. } | Tag::Strong => BOLD,
                    Tag::Emphasis => ITALIC,
                    Tag::Strikethrough => STRUCK,
                    Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                        self.address = Some(dest_url.into_string());
                        PLAIN
                    }
                    _ => PLAIN,
                };
                self.style = self.style | added;
            }
            Event::End(tag) => {
                self.style = self.outer.pop().unwrap_or(self.style);
                let ends_link = matches!(tag, TagEnd::Link | TagEnd::Image);
                if let Some(address) = self.address.take_if(|_| ends_link) {
                    self.line.push(self.style | DIM, &format!(" ({address})"));
                }
            }
            Event::Code(code) => self.line.push(self.style | CYAN, &code),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.address.take_if(|address| **address == *text);
                self.line.push(self.style, &text);
            }
            _ => self.line.push(self.style, " "),
        }
    }
}

pub(super) fn parse(source: &str) -> Parser<'_> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    Parser::new_ext(source, options | Options::ENABLE_TASKLISTS)
}
