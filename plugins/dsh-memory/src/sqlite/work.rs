//! One piece of work on the database.

use rusqlite::{Connection, Transaction, TransactionBehavior};

/// Anything that can go wrong in work on the database.
pub(super) type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Commits all of the work durably, or none.
pub(super) fn transact(
    sql: &Connection,
    work: impl FnOnce(&Connection) -> Outcome<()>,
) -> Outcome<()> {
    let transaction = Transaction::new_unchecked(sql, TransactionBehavior::Immediate)?;
    work(&transaction)?;
    Ok(transaction.commit()?)
}
