//! A message list whose snapshots are free.

use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use crate::Message;
use crate::pairing::{self, Pairing};

const PAGE: usize = 64;

/// The messages that a model sees, oldest first.
///
/// A clone is a snapshot that costs the same at any length, and shares its messages.
#[derive(Clone, Default)]
pub struct History {
    full_pages: Arc<Vec<Arc<Vec<Message>>>>,
    last_page: Arc<Vec<Message>>,
    pairing: Pairing,
}

impl History {
    /// No messages.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a message at the end. Snapshots are unaffected.
    pub fn push(&mut self, message: Message) {
        self.pairing.push(&message);
        if self.last_page.len() == PAGE {
            Arc::make_mut(&mut self.full_pages).push(std::mem::take(&mut self.last_page));
        }
        Arc::make_mut(&mut self.last_page).push(message);
    }

    /// The number of messages.
    pub fn len(&self) -> usize {
        self.full_pages.len() * PAGE + self.last_page.len()
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.last_page.is_empty()
    }

    /// The message at a position.
    pub fn get(&self, index: usize) -> Option<&Message> {
        let page = self.full_pages.iter().chain([&self.last_page]).nth(index / PAGE)?;
        page.get(index % PAGE)
    }

    /// The newest message.
    pub fn last(&self) -> Option<&Message> {
        self.last_page.last()
    }

    /// The messages, oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Message> + Clone {
        self.full_pages.iter().chain([&self.last_page]).flat_map(|page| page.iter())
    }

    /// The history with each call followed by its one result, in order, and no call id repeated.
    /// A missing result becomes an error, and one without a call becomes text.
    pub(crate) fn paired(self) -> Self {
        if self.pairing.is_regular() { self } else { pairing::repair(&self) }
    }
}

impl FromIterator<Message> for History {
    fn from_iter<I: IntoIterator<Item = Message>>(messages: I) -> Self {
        let mut history = Self::new();
        messages.into_iter().for_each(|message| history.push(message));
        history
    }
}

impl<'a> IntoIterator for &'a History {
    type Item = &'a Message;
    type IntoIter = Box<dyn DoubleEndedIterator<Item = &'a Message> + Send + 'a>;

    fn into_iter(self) -> Self::IntoIter {
        Box::new(self.iter())
    }
}

impl PartialEq for History {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Serialize for History {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl fmt::Debug for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
