//! Checks that a [`SessionStore`] keeps the contract that sessions rely on.

mod catalog;
mod fixture;
mod holding;
mod records;

use std::sync::Arc;
use std::time::Duration;

use dsh_core::{Error, contain_async};
use futures_util::future::BoxFuture;

use self::fixture::ensure;
use crate::{Listing, SessionStore};

/// Far more than any rule takes. It catches a store that waits for a lock and does not refuse.
const PATIENCE: Duration = Duration::from_secs(120);

type Check = for<'a> fn(&'a dyn SessionStore) -> BoxFuture<'a, Result<(), Error>>;

macro_rules! rules {
    ($($name:literal $check:path,)*) => {
        &[$(($name, |store| Box::pin($check(store)))),*]
    };
}

const RULES: &[(&str, Check)] = rules![
    "the store starts empty" starts_empty,
    "an unknown id is not found" holding::unknown_id,
    "a header is kept whole" catalog::headers,
    "records are read back as appended" records::round_trip,
    "a read begins with the record that holds its event" records::from_the_middle,
    "a long log is read in pages" records::pages,
    "a log can be read during an append" records::while_appending,
    "a new log need not exist before its first append" holding::lazy_creation,
    "a stored id cannot be created again" holding::exists,
    "one of two creators wins" holding::racing_creators,
    "a session has one writer" holding::one_writer,
    "closing lets another writer in" holding::closing,
    "dropping lets another writer in" holding::dropping,
    "inspecting takes no lock and cannot write" holding::inspecting,
    "an inspected log can be followed" holding::following,
    "a listing is ordered, filtered and paged" catalog::listing,
    "the revision changes with each append" catalog::revision,
    "a cache is the last one saved, or none" records::cache,
    "a session that a writer holds is not erased" catalog::erase_held,
    "erasing removes one session, wholly" catalog::erase,
];

/// Runs every rule against a store, which must be empty, and leaves it empty if all hold.
///
/// It stops at the first broken rule with `NOT_CONFORMANT`, and a message that names the rule
/// and what happened. A store that panics, or takes two minutes over a rule, breaks that rule.
/// What one process cannot see is not checked: durability, locks between processes, and what is
/// left on disk.
///
/// # Cancel safety
/// Sessions that it made may stay in the store.
pub async fn check_store(store: Arc<dyn SessionStore>) -> Result<(), Error> {
    for (rule, check) in RULES {
        let checking = async {
            check(&*store).await?;
            clear(&*store).await
        };
        let bounded =
            async { tokio::time::timeout(PATIENCE, checking).await.map_err(Error::other) };
        contain_async(bounded).await.flatten().flatten().map_err(|error| {
            error
                .context(format_args!("broken rule \"{rule}\""))
                .with_code(dsh_core::code::NOT_CONFORMANT)
        })?;
    }
    Ok(())
}

async fn starts_empty(store: &dyn SessionStore) -> Result<(), Error> {
    ensure(store.list(&Listing::new()).await?.is_empty(), "it lists a session; use a new store")
}

async fn clear(store: &dyn SessionStore) -> Result<(), Error> {
    for id in fixture::ids() {
        store.erase(&id).await.map_err(|error| error.context(format_args!("erasing `{id}`")))?;
    }
    ensure(store.list(&Listing::new()).await?.is_empty(), "an erased session is still listed")
}
