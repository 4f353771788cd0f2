//! The tables. Everything here blocks.

use rusqlite::types::Value;
use rusqlite::{Connection, OptionalExtension, Params, params, params_from_iter};

use super::terms;
use super::work::{Outcome, transact};
use crate::memory::not_found;
use crate::{Filter, Memory, Scope};

/// Raise it whenever the tables or the making of terms change.
pub(super) const VERSION: i64 = 1;

/// A memory's row is its scope's slot followed by this many bits of its number in that scope.
pub(super) const NUMBER_BITS: u32 = 32;

/// `terms` has only current memories. Its terms arrive cut and folded, each behind its scope's
/// slot, so a search never walks over another scope's entries.
pub(super) const SCHEMA: &str = "
    CREATE TABLE scopes (
        slot INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE,
        ever INTEGER NOT NULL, current INTEGER NOT NULL
    );
    CREATE TABLE memories (
        row INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, owner TEXT, project TEXT,
        created INTEGER NOT NULL, successor TEXT, record TEXT NOT NULL
    );
    CREATE INDEX newest ON memories (created, id);
    CREATE INDEX newest_of_owner ON memories (owner, created, id);
    CREATE TABLE citations (session TEXT, row INTEGER, PRIMARY KEY (session, row)) WITHOUT ROWID;
    CREATE VIRTUAL TABLE terms USING fts5(
        text, content = '', contentless_delete = 1, detail = none, tokenize = 'ascii'
    );
    CREATE TABLE deletes (made INTEGER NOT NULL, scrubbed INTEGER NOT NULL);
    INSERT INTO deletes VALUES (0, 0);";

pub(super) fn scope_key(scope: &Scope) -> Outcome<String> {
    let project = scope.project.as_deref().map(plain);
    Ok(serde_json::to_string(&(&scope.owner, project))?)
}

/// One spelling for paths that are equal, as with and without a final slash.
fn plain(path: &std::path::Path) -> String {
    path.components().collect::<std::path::PathBuf>().to_string_lossy().into()
}

pub(super) fn token(slot: i64, term: &str) -> String {
    format!("{slot}x{term}")
}

pub(super) fn save(sql: &Connection, memories: &[Memory]) -> Outcome<()> {
    let mut count = sql.prepare(
        "INSERT INTO scopes (key, ever, current) VALUES (?, 1, 1)
        ON CONFLICT DO UPDATE SET ever = ever + 1, current = current + 1",
    )?;
    let mut place = sql.prepare("SELECT slot, ever FROM scopes WHERE key = ?")?;
    let mut add = sql.prepare("INSERT INTO memories VALUES (?, ?, ?, ?, ?, NULL, ?)")?;
    let mut cite = sql.prepare("INSERT OR IGNORE INTO citations VALUES (?, ?)")?;
    let mut index = sql.prepare("INSERT INTO terms (rowid, text) VALUES (?, ?)")?;
    for memory in memories {
        let Memory { id, scope, text, created_at, .. } = memory;
        memory.replaces.iter().try_for_each(|old| supersede(sql, old, memory))?;
        let key = scope_key(scope)?;
        count.execute([&key])?;
        let (slot, number): (i64, i64) = place.query_row([&key], |row| row.try_into())?;
        let (row, record) = (slot << NUMBER_BITS | number, serde_json::to_string(memory)?);
        let project = scope.project.as_deref().map(plain);
        add.execute(params![row, id, scope.owner, project, created_at, record])?;
        for citation in &memory.citations {
            cite.execute(params![citation.session, row])?;
        }
        let tokens: Vec<_> = terms::of_memory(text).iter().map(|term| token(slot, term)).collect();
        index.execute(params![row, tokens.join(" ")])?;
    }
    Ok(())
}

fn supersede(sql: &Connection, id: &str, by: &Memory) -> Outcome<()> {
    let update = "UPDATE memories SET successor = ?
        WHERE id = ? AND owner IS ? AND successor IS NULL RETURNING row";
    let row = sql.query_row(update, params![by.id, id, by.scope.owner], |row| row.get(0));
    retire(sql, row.optional()?.ok_or_else(|| not_found(id))?)
}

/// Takes a current memory out of searches.
fn retire(sql: &Connection, row: i64) -> Outcome<()> {
    sql.execute("DELETE FROM terms WHERE rowid = ?", [row])?;
    sql.execute("UPDATE scopes SET current = current - 1 WHERE slot = ?", [row >> NUMBER_BITS])?;
    Ok(())
}

/// The rows and memories for which `condition` holds.
pub(super) fn select(
    sql: &Connection,
    condition: &str,
    values: impl Params,
) -> Outcome<Vec<(i64, Memory)>> {
    let query = format!("SELECT row, successor, record FROM memories WHERE {condition}");
    let (mut query, mut found) = (sql.prepare(&query)?, Vec::new());
    for columns in query.query_map(values, |row| row.try_into())? {
        let (row, superseded_by, record): (_, _, String) = columns?;
        found.push((row, Memory { superseded_by, ..serde_json::from_str(&record)? }));
    }
    Ok(found)
}

fn with_ids(sql: &Connection, ids: &[String]) -> Outcome<Vec<(i64, Memory)>> {
    select(sql, "id IN (SELECT value FROM json_each(?))", [serde_json::to_string(ids)?])
}

pub(super) fn get(sql: &Connection, ids: &[String]) -> Outcome<Vec<Memory>> {
    Ok(with_ids(sql, ids)?.into_iter().map(|(_, memory)| memory).collect())
}

pub(super) fn list(sql: &Connection, filter: &Filter) -> Outcome<Vec<Memory>> {
    let (mut conditions, mut values) = (vec!["1"], Vec::<Value>::new());
    let mut require = |condition, given: &[Value]| {
        conditions.push(condition);
        values.extend_from_slice(given);
    };
    if let Some(owner) = &filter.owner {
        require("owner IS ?", &[owner.clone().into()]);
    }
    if let Some(project) = &filter.project {
        require("project = ?", &[plain(project).into()]);
    }
    if let Some(session) = &filter.session {
        require("row IN (SELECT row FROM citations WHERE session = ?)", &[session.clone().into()]);
    }
    if let Some((created, id)) = filter.after.clone() {
        require("(created, id) < (?, ?)", &[created.into(), id.into()]);
    }
    if !filter.superseded {
        require("successor IS NULL", &[]);
    }
    values.push(i64::try_from(filter.limit).unwrap_or(i64::MAX).into());
    let page = format!("{} ORDER BY created DESC, id DESC LIMIT ?", conditions.join(" AND "));
    Ok(select(sql, &page, params_from_iter(values))?.into_iter().map(|(_, it)| it).collect())
}

pub(super) fn delete(sql: &Connection, ids: &[String]) -> Outcome<()> {
    transact(sql, |sql| {
        let found = with_ids(sql, ids)?;
        for (row, memory) in &found {
            if memory.is_current() {
                retire(sql, *row)?;
            }
            for citation in &memory.citations {
                let cited = params![citation.session, row];
                sql.execute("DELETE FROM citations WHERE session = ? AND row = ?", cited)?;
            }
            sql.execute("DELETE FROM memories WHERE row = ?", [row])?;
            // A scope's key names its owner.
            let if_empty = "DELETE FROM scopes WHERE slot = ?1 AND NOT EXISTS (
                SELECT 1 FROM memories WHERE row >= ?1 << ?2 AND row < (?1 + 1) << ?2)";
            sql.execute(if_empty, params![row >> NUMBER_BITS, NUMBER_BITS])?;
        }
        if !found.is_empty() {
            // Merges the index, whose old segments still have the terms.
            sql.execute("INSERT INTO terms (terms) VALUES ('optimize')", [])?;
            sql.execute("UPDATE deletes SET made = made + 1", [])?;
        }
        Ok(())
    })?;
    scrub(sql)
}

/// Even `secure_delete` leaves copies of rows in the unused part of pages that were once split.
fn scrub(sql: &Connection) -> Outcome<()> {
    let due = "SELECT made FROM deletes WHERE made > scrubbed";
    if let Some(made) = sql.query_row(due, [], |row| row.get::<_, i64>(0)).optional()? {
        sql.execute_batch("VACUUM")?;
        sql.execute("UPDATE deletes SET scrubbed = max(scrubbed, ?)", [made])?;
    }
    Ok(())
}
