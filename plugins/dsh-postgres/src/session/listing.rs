//! What a session is listed by, and the listing.

use std::path::{Path, PathBuf};

use dsh_core::Error;
use dsh_session::{Header, Listing, Summary, code};
use tokio_postgres::types::ToSql;

use crate::database::{Database, column};

/// A header, as the columns of `sessions` take it.
pub(super) struct Labels {
    pub(super) header: Vec<u8>,
    pub(super) created_at: i64,
    pub(super) owner: Option<Vec<u8>>,
    pub(super) cwd: Option<Vec<u8>>,
    pub(super) parent: Option<Vec<u8>>,
}

impl Labels {
    /// Refuses a header that would not be read back.
    pub(super) fn of(header: &Header) -> Result<Self, Error> {
        let mut line = Vec::new();
        let checked = header.encode(&mut line).and_then(|()| Header::decode(&line));
        checked.map_err(|error| error.with_code(code::INVALID_SESSION))?;
        Ok(Self {
            header: line,
            created_at: header.created_at,
            owner: header.owner.clone().map(String::into_bytes),
            cwd: header.cwd.as_deref().map(spelling),
            parent: header.parent_session.clone().map(String::into_bytes),
        })
    }
}

pub(super) async fn list(database: &Database, listing: &Listing) -> Result<Vec<Summary>, Error> {
    let filters = [
        ("owner_hash", listing.owner.clone().map(String::into_bytes)),
        ("cwd_hash", listing.cwd.as_deref().map(spelling)),
        ("parent_hash", listing.parent.clone().map(String::into_bytes)),
    ];
    let (names, labels): (Vec<_>, Vec<_>) =
        filters.into_iter().filter_map(|(name, label)| Some((name, label?))).unzip();
    let tests =
        names.iter().zip(4..).map(|(name, n): (_, u8)| format!("AND {name} = sha256(${n}) "));
    let query = format!(
        "SELECT key, id, created_at, header, next_seq,
            (extract(epoch FROM updated_at) * 1000)::bigint AS updated_ms
        FROM sessions WHERE (created_at, id) < ($1, $2) {}
        ORDER BY created_at DESC, id DESC LIMIT $3",
        tests.collect::<String>()
    );
    // No id has the byte 255.
    let (mut time, mut id) = (listing.after.clone())
        .map(|(time, id)| (time, id.into_bytes()))
        .unwrap_or((i64::MAX, vec![u8::MAX]));
    let mut page = Vec::new();
    // Again only to fill the places of damaged sessions.
    while page.len() < listing.limit {
        let wanted = (listing.limit - page.len()).min(Listing::MAX_LIMIT);
        let limit = wanted as i64;
        let mut values: Vec<&(dyn ToSql + Sync)> = vec![&time, &id, &limit];
        values.extend(labels.iter().map(|label| label as &(dyn ToSql + Sync)));
        let rows = database.rows(&query, &values).await?;
        for row in &rows {
            (time, id) = (column(row, "created_at")?, column(row, "id")?);
            let (key, len): (i64, i64) = (column(row, "key")?, column(row, "next_seq")?);
            let updated = column::<i64>(row, "updated_ms")?;
            match Header::decode(column(row, "header")?) {
                Ok(header) if listing.matches(&header) => {
                    page.push(Summary::new(header, updated, len.cast_unsigned()));
                }
                Ok(_) => {}
                Err(error) => tracing::warn!(key, %error, "a damaged session is not listed"),
            }
        }
        if rows.len() < wanted {
            break;
        }
    }
    Ok(page)
}

/// The same bytes for equal paths, on any platform.
fn spelling(path: &Path) -> Vec<u8> {
    PathBuf::from_iter(path.components()).to_string_lossy().replace('\\', "/").into_bytes()
}
