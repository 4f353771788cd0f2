//! Ranking by shared terms, in time that neither other scopes nor common terms drive up.
//!
//! FTS5's own `bm25` reads every match of every term, and weighs terms over all owners at once.
//! So the index only names candidates here, a bounded number for each term, and those that look
//! best are scored from their text.

use std::collections::{BTreeSet, HashMap};

use rusqlite::{Connection, OptionalExtension, Statement};

use super::tables::{self, NUMBER_BITS, token};
use super::terms::{self, Term, WEAK};
use super::work::Outcome;
use crate::{Memory, Scope};

/// How many matches of a term are read in a scope, newest first. A term with more is *frequent*.
const MAX_MATCHES: usize = 128;

/// How many of the rarest frequent terms are also looked up in pairs, to reach older memories.
const PAIRED: usize = 4;

/// How many candidates are scored, beyond the number that is wanted.
const SPARE_CANDIDATES: usize = 32;

/// A memory is dropped if its score is less than this part of the best.
const MIN_SHARE_OF_BEST: f64 = 0.25;

/// A query with more weight than this shares one word with almost anything.
const LONG_QUERY: f64 = 32.0;

/// A scope that has memories.
struct Shelf {
    slot: i64,
    ever: i64,
    current: i64,
}

/// The terms that each candidate is known to have, by its row.
type Candidates = HashMap<i64, BTreeSet<usize>>;

pub(super) fn search(
    sql: &Connection,
    scopes: &[Scope],
    query: &str,
    limit: usize,
) -> Outcome<Vec<Memory>> {
    let (shelves, mut terms) = (shelves(sql, scopes)?, terms::of_query(query));
    if shelves.is_empty() {
        return Ok(Vec::new());
    }
    let mut index = sql.prepare(&format!(
        "SELECT rowid FROM terms WHERE terms MATCH ? ORDER BY rowid DESC LIMIT {MAX_MATCHES}"
    ))?;
    let (mut candidates, mut counts) = (Candidates::new(), vec![0.0; terms.len()]);
    for shelf in &shelves {
        let here = shelf.gather(&mut index, &terms, &mut candidates)?;
        counts.iter_mut().zip(here).for_each(|(count, here)| *count += here);
    }

    let size = shelves.iter().map(|shelf| shelf.current as f64).sum::<f64>();
    let mut values = Vec::new();
    for (term, count) in terms.iter_mut().zip(counts) {
        // What a tenth of many memories have says little about any of them.
        if count > (size / 10.0).max(50.0) {
            term.weight = term.weight.min(WEAK);
        }
        values.push(term.weight * (1.0 + size / count.max(1.0)).ln());
    }
    let worth = |had: &BTreeSet<usize>| had.iter().filter_map(|at| values.get(*at)).sum::<f64>();
    let rows = best(candidates.iter().map(|(row, had)| (worth(had), *row, *row)).collect());
    let rows = Vec::from_iter(rows.take(limit.saturating_add(SPARE_CANDIDATES)).map(|it| it.1));
    let rows = serde_json::to_string(&rows)?;
    let found = tables::select(sql, "row IN (SELECT value FROM json_each(?))", [rows])?;
    Ok(rank(found.into_iter().map(|(_, memory)| memory), &terms, &values).take(limit).collect())
}

fn shelves(sql: &Connection, scopes: &[Scope]) -> Outcome<Vec<Shelf>> {
    let mut find = sql.prepare("SELECT slot, ever, current FROM scopes WHERE key = ?")?;
    let mut shelves = Vec::new();
    for key in scopes.iter().map(tables::scope_key).collect::<Outcome<BTreeSet<_>>>()? {
        let found = find.query_row([key], |row| row.try_into()).optional()?;
        shelves.extend(found.map(|(slot, ever, current)| Shelf { slot, ever, current }));
    }
    Ok(shelves)
}

impl Shelf {
    /// Adds its candidates, and gives how many of its memories have each term.
    fn gather(
        &self,
        index: &mut Statement<'_>,
        terms: &[Term],
        candidates: &mut Candidates,
    ) -> Outcome<Vec<f64>> {
        let mut with_all = |wanted: &[(usize, &Term)]| -> Outcome<Vec<i64>> {
            // Terms hold no ASCII punctuation, so nothing in a query can end the quotes.
            let quoted = wanted.iter().map(|(_, it)| format!("\"{}\"", token(self.slot, &it.text)));
            let rows = index.query_map([quoted.collect::<Vec<_>>().join(" ")], |row| row.get(0))?;
            let rows = rows.collect::<Result<Vec<_>, _>>()?;
            for row in &rows {
                candidates.entry(*row).or_default().extend(wanted.iter().map(|(at, _)| at));
            }
            Ok(rows)
        };
        let (mut counts, mut frequent) = (Vec::new(), Vec::new());
        for term in terms.iter().enumerate() {
            let rows = with_all(&[term])?;
            let estimate = rows.get(MAX_MATCHES - 1).map(|oldest| self.estimate(*oldest));
            frequent.extend(estimate.map(|count| (count / term.1.weight, term)));
            counts.push(estimate.unwrap_or(rows.len() as f64));
        }
        frequent.sort_by(|a, b| a.0.total_cmp(&b.0));
        frequent.truncate(PAIRED);
        while let Some((_, term)) = frequent.pop() {
            frequent.iter().try_for_each(|(_, other)| with_all(&[*other, term]).map(drop))?;
        }
        Ok(counts)
    }

    /// How many memories have a frequent term, going by how far back its newest matches reach.
    fn estimate(&self, oldest: i64) -> f64 {
        let span = self.ever - oldest % (1 << NUMBER_BITS) + 1;
        (self.current as f64 / span as f64).max(1.0) * MAX_MATCHES as f64
    }
}

/// As BM25 would for texts that have each term once, without those that share too little.
fn rank(
    memories: impl Iterator<Item = Memory>,
    terms: &[Term],
    values: &[f64],
) -> impl Iterator<Item = Memory> {
    const USUAL_TERMS: f64 = 12.0;
    let whole = terms.iter().map(|term| term.weight).sum::<f64>();
    let enough = if whole > LONG_QUERY { 2.0 } else { whole.min(1.0) };
    let scored = memories.filter_map(|memory| {
        let own = terms::of_memory(&memory.text);
        let shared = terms.iter().zip(values).filter(|(term, _)| own.contains(&term.text));
        let evidence = shared.clone().map(|(term, _)| term.weight).sum::<f64>();
        let length = 0.8 + 0.2 * (own.len() as f64 / USUAL_TERMS).sqrt();
        let score = shared.map(|(_, value)| value).sum::<f64>() / length;
        (evidence >= enough).then_some((score, memory.created_at, memory))
    });
    let mut ranked = best(scored.collect()).peekable();
    let least = ranked.peek().map_or(0.0, |(best, _)| best * MIN_SHARE_OF_BEST);
    ranked.take_while(move |(score, _)| *score >= least).map(|(_, memory)| memory)
}

/// By score, and then the newest first.
fn best<T>(mut scored: Vec<(f64, i64, T)>) -> impl Iterator<Item = (f64, T)> {
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
    scored.into_iter().map(|(score, _, item)| (score, item))
}
