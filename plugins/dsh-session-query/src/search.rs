//! What a search asks and gives, and the way from one to the other.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use dsh_core::Error;
use dsh_session::code::SESSION_NOT_FOUND;
use dsh_session::{Header, Summary};

use crate::entry::{Entry, Reader};
use crate::index::BATCH_BYTES;
use crate::ranking::Ranking;
use crate::{Scope, SessionQuery, Surface, blocking, code};

const MAX_FILTER_VALUES: usize = 1000;

/// A phrase and its filters. All filters must hold, and any value of one will do, so an empty list
/// matches nothing. Times are in Unix milliseconds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[must_use]
pub struct Search {
    /// Whole words in a row. It is text, never syntax; case, accents and punctuation are ignored.
    pub text: String,
    /// Only these sessions.
    pub ids: Option<Vec<String>>,
    /// Not this session.
    pub except: Option<String>,
    /// Only the children of these sessions. `None` stands for sessions without a parent.
    pub parents: Option<Vec<Option<String>>>,
    /// Only sessions that were created then.
    pub created: RangeInclusive<i64>,
    /// Only sessions that are live in this harness, or only those that are not.
    pub live: Option<bool>,
    /// Only sessions that are in the store, or only those that are not.
    pub stored: Option<bool>,
    /// Only events with such a seq.
    pub seqs: RangeInclusive<u64>,
    /// Only events of that time.
    pub times: RangeInclusive<i64>,
    /// Only events of these types, such as `user/message`.
    pub kinds: Option<Vec<String>>,
    /// Only events that the model sees, no longer sees or never saw.
    pub surfaces: Option<Vec<Surface>>,
    /// The size of a page, from 1 to [`MAX_LIMIT`](Self::MAX_LIMIT).
    pub limit: usize,
    /// The [`next`](Found::next) of the page before.
    pub cursor: Option<String>,
}

impl Search {
    /// The largest page.
    pub const MAX_LIMIT: usize = 100;
    /// The longest text.
    pub const MAX_TEXT_BYTES: usize = 1024;

    /// The best 20 for a phrase.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ids: None,
            except: None,
            parents: None,
            created: i64::MIN..=i64::MAX,
            live: None,
            stored: None,
            seqs: 0..=u64::MAX,
            times: i64::MIN..=i64::MAX,
            kinds: None,
            surfaces: None,
            limit: 20,
            cursor: None,
        }
    }

    /// The size of a page.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        fn too_long<T>(values: &Option<Vec<T>>) -> bool {
            values.as_ref().is_some_and(|values| values.len() > MAX_FILTER_VALUES)
        }
        let problem = if !(1..=Self::MAX_LIMIT).contains(&self.limit) {
            "a page holds 1 to 100 hits"
        } else if too_long(&self.ids)
            || too_long(&self.parents)
            || too_long(&self.kinds)
            || too_long(&self.surfaces)
        {
            "a filter holds at most 1000 values"
        } else {
            return Ok(());
        };
        Err(Error::new(code::SESSION_QUERY_INVALID_QUERY, problem))
    }

    pub(crate) fn admits_session(&self, summary: &Summary) -> bool {
        let header = &summary.header;
        among(&self.ids, &header.id)
            && self.except.as_ref() != Some(&header.id)
            && among(&self.parents, &header.parent_session)
            && self.created.contains(&header.created_at)
            && self.live.is_none_or(|live| live == summary.live)
            && self.stored.is_none_or(|stored| stored == (summary.revision != 0))
    }

    pub(crate) fn admits_entry(&self, entry: &Entry) -> bool {
        self.seqs.contains(&entry.seq)
            && self.times.contains(&entry.time)
            && among(&self.kinds, &entry.kind)
            && among(&self.surfaces, &entry.surface)
    }
}

fn among<T: PartialEq>(wanted: &Option<Vec<T>>, found: &T) -> bool {
    wanted.as_ref().is_none_or(|wanted| wanted.contains(found))
}

/// A page of a search.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Found {
    /// Those with the most matches first, then the shortest, then the newest.
    pub hits: Vec<Hit>,
    /// The cursor of the next page, if there is one. It holds until the matches change.
    pub next: Option<String>,
    /// The sessions that could not be read, and so were not searched.
    pub skipped: Vec<Skipped>,
}

/// An event that has the phrase.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hit {
    /// Its session.
    pub session: Header,
    /// Its place in the log.
    pub seq: u64,
    /// When it was appended, in Unix milliseconds.
    pub time: i64,
    /// Its type.
    pub kind: String,
    /// Whether the model sees it.
    pub surface: Surface,
    /// How often it has the phrase.
    pub matches: usize,
    /// One line of up to 240 characters around the first match. It may hold control characters.
    pub snippet: String,
}

/// A session that a search could not read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Skipped {
    /// The session.
    pub id: String,
    /// Why, such as `SESSION_CORRUPT`.
    pub error: Error,
}

impl SessionQuery {
    /// The sessions that have the phrase, each with its best event. Whatever has been logged since
    /// the last search is indexed first.
    ///
    /// Fails with `SESSION_QUERY_INVALID_QUERY`, `SESSION_QUERY_STALE_CURSOR` or
    /// `SESSION_QUERY_INDEX_FAILED`. A log that cannot be read is only [skipped](Found::skipped).
    pub async fn search_sessions(&self, scope: &Scope, search: &Search) -> Result<Found, Error> {
        let mut ranking = Ranking::of_sessions(search)?;
        let mut owners = BTreeMap::<_, Vec<_>>::new();
        for summary in self.list(scope, scope.listing()).await? {
            owners.entry(summary.header.owner.clone()).or_default().push(summary);
        }
        for summaries in owners.into_values() {
            ranking = self.rank(summaries, scope.has_whole_owners(), ranking).await?;
        }
        ranking.skipped.retain(|skipped| skipped.error.code() != SESSION_NOT_FOUND);
        ranking.finish()
    }

    /// The events of one session that have the phrase.
    ///
    /// Fails as [`search_sessions`](Self::search_sessions) and [`inspect`](Self::inspect) do.
    pub async fn search_events(
        &self,
        scope: &Scope,
        id: &str,
        search: &Search,
    ) -> Result<Found, Error> {
        let ranking = Ranking::of_events(search)?;
        let mut ranking = self.rank(vec![self.summary(scope, id).await?], false, ranking).await?;
        ranking.skipped.pop().map_or_else(|| ranking.finish(), |skipped| Err(skipped.error))
    }

    /// Takes in sessions of one owner. `whole` says that the owner has no others.
    async fn rank(
        &self,
        summaries: Vec<Summary>,
        whole: bool,
        mut ranking: Ranking,
    ) -> Result<Ranking, Error> {
        // What the store does not have must not reach the disk by way of the index.
        let (stored, mut unindexed): (Vec<_>, _) =
            summaries.into_iter().partition(|summary| summary.revision != 0);
        if stored.iter().any(|summary| ranking.search().admits_session(summary)) {
            let left;
            (ranking, left) = self.rank_by_index(&stored, whole, ranking).await?;
            unindexed.extend(left);
        }
        unindexed.retain(|summary| ranking.search().admits_session(summary));
        for summary in unindexed {
            ranking = self.rank_by_reading(summary.header, ranking).await?;
        }
        Ok(ranking)
    }

    async fn rank_by_reading(
        &self,
        header: Header,
        mut ranking: Ranking,
    ) -> Result<Ranking, Error> {
        let live = self.sessions.get(&header.id).is_some();
        let mut reader = match self.inspect(&Scope::of(&header), &header.id).await {
            Ok(session) => Reader::new(&session, 0, live),
            Err(error) => return Ok(ranking.skipping(&header.id, error)),
        };
        loop {
            let (mut entries, mut bytes) = (Vec::new(), 0);
            while bytes < BATCH_BYTES {
                let entry = match reader.next().await {
                    Ok(Some((entry, _))) => entry,
                    Ok(None) => break,
                    Err(error) => return Ok(ranking.skipping(&header.id, error)),
                };
                bytes += entry.text.len();
                entries.push(entry);
            }
            let session = header.clone();
            let ranked = blocking(move || {
                entries.into_iter().for_each(|entry| ranking.consider(&session, entry));
                Ok(ranking)
            });
            ranking = ranked.await?;
            if bytes < BATCH_BYTES {
                return Ok(ranking);
            }
        }
    }
}
