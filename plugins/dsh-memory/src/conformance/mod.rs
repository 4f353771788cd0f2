//! Checks that a [`MemoryStore`] keeps the contract that recall, the tools and erasing rely on.

mod finding;
mod keeping;

use std::fmt::Debug;
use std::time::Duration;

use dsh_core::{Error, contain_async};

use crate::{Filter, Memory, MemoryStore};

/// Far more than any rule takes.
const PATIENCE: Duration = Duration::from_secs(120);

/// Runs every rule against a store, which must be empty, and leaves it empty if all hold.
///
/// It stops at the first broken rule with `NOT_CONFORMANT`, and a message that names the rule
/// and what happened. A store that panics, or takes two minutes over a rule, breaks that rule.
/// Its related texts share both their words and their meaning, in English and Chinese, so a store
/// may rank by either. Durability and what is left on disk are not checked.
///
/// # Cancel safety
/// Memories that it made may stay in the store.
pub async fn check_store(store: &dyn MemoryStore) -> Result<(), Error> {
    rule(store, "the store starts empty", keeping::empty).await?;
    rule(store, "a memory is kept whole", keeping::whole).await?;
    rule(store, "a listing is ordered, filtered and paged", keeping::listing).await?;
    rule(store, "a replaced memory is superseded", keeping::superseding).await?;
    rule(store, "only the owner's current memories can be replaced", keeping::refusing).await?;
    rule(store, "one of two replacers wins", keeping::racing).await?;
    rule(store, "deleting removes those memories alone", keeping::deleting).await?;
    rule(store, "a task finds what bears on it, best first", finding::related).await?;
    rule(store, "an unrelated task finds nothing", finding::unrelated).await?;
    rule(store, "a search stays within its scopes", finding::scoped).await?;
    rule(store, "other scopes and old versions do not use up the limit", finding::crowded).await?;
    rule(store, "a query has no syntax", finding::syntax).await
}

async fn rule<'a, F: Future<Output = Result<(), Error>>>(
    store: &'a dyn MemoryStore,
    name: &str,
    check: impl FnOnce(&'a dyn MemoryStore) -> F,
) -> Result<(), Error> {
    let checking = async {
        check(store).await?;
        store.delete(&ids(&everything(store).await?)).await?;
        same("what is left after deleting all", everything(store).await?, Vec::new())
    };
    let outcome = tokio::time::timeout(PATIENCE, contain_async(checking)).await;
    outcome.map_err(Error::other).flatten().flatten().map_err(|error| {
        error
            .context(format_args!("broken rule \"{name}\""))
            .with_code(dsh_core::code::NOT_CONFORMANT)
    })
}

async fn everything(store: &dyn MemoryStore) -> Result<Vec<Memory>, Error> {
    store.list(&Filter::new().with_superseded().limit(Filter::MAX_LIMIT)).await
}

async fn saved(store: &dyn MemoryStore, memory: Memory) -> Result<Memory, Error> {
    store.save(memory.clone()).await.map(|()| memory)
}

fn ids(memories: &[Memory]) -> Vec<String> {
    memories.iter().map(|memory| memory.id.clone()).collect()
}

fn same<T: PartialEq + Debug>(what: &str, found: T, wanted: T) -> Result<(), Error> {
    let differs = || Error::other(format!("{what} is {found:?}, where {wanted:?} is due"));
    (found == wanted).then_some(()).ok_or_else(differs)
}
