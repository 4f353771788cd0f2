//! The conformance suite, on the shipped stores and on broken ones.

#[cfg(feature = "sqlite")]
mod sqlite;

use std::sync::Arc;

use async_trait::async_trait;
use dsh_core::Error;
use dsh_session::conformance::check_store;
use dsh_session::{Header, JsonlStore, Listing, Record, SessionStore, StoredLog, Summary, code};
use tempfile::TempDir;

use crate::support::{fails, header};

#[tokio::test]
async fn the_plain_jsonl_store_conforms() {
    let folder = TempDir::new().unwrap();
    check_store(Arc::new(JsonlStore::new(folder.path()))).await.unwrap();
}

#[tokio::test]
async fn a_store_that_is_in_use_is_refused_and_left_alone() {
    let folder = TempDir::new().unwrap();
    let store = Arc::new(JsonlStore::new(folder.path()));
    let log = store.create(&header("session")).await.unwrap();
    log.append(vec![note(0, "mine")]).await.unwrap();
    log.close().await.unwrap();
    let message = fails(check_store(store.clone()).await, dsh_core::code::NOT_CONFORMANT);
    assert!(message.contains("starts empty"), "{message}");
    assert_eq!(store.list(&Listing::new()).await.unwrap().len(), 1);
}

fn note(seq: u64, text: &str) -> Record {
    let event = serde_json::json!({
        "type": "test/note", "seq": seq, "time": 7, "data": text, "ignorable": true
    });
    Record::decode(event.to_string().as_bytes(), "s").unwrap()
}

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    Panics,
    DropsTheOwner,
    LosesARecord,
    SkipsTheRunItIsIn,
    Overwrites,
    HasNoLock,
    HoldsOnAfterClose,
    ListsOldestFirst,
    IgnoresTheOwner,
    NeverRevises,
    InventsACache,
    HidesThatItIsBusy,
}

struct Flawed<T>(T, Flaw);

type Opened = Result<(Header, Box<dyn StoredLog>), Error>;

impl Flawed<JsonlStore> {
    fn wrap(&self, opened: Opened) -> Opened {
        let (mut header, log) = opened?;
        header.owner.take_if(|_| self.1 == Flaw::DropsTheOwner);
        Ok((header, Box::new(Flawed(log, self.1))))
    }
}

#[async_trait]
impl SessionStore for Flawed<JsonlStore> {
    async fn create(&self, header: &Header) -> Result<Box<dyn StoredLog>, Error> {
        assert!(self.1 != Flaw::Panics, "the store has a bug");
        if self.1 == Flaw::Overwrites {
            self.0.erase(&header.id).await?;
        }
        Ok(Box::new(Flawed(self.0.create(header).await?, self.1)))
    }

    async fn open(&self, id: &str) -> Opened {
        match self.0.open(id).await {
            Err(_) if self.1 == Flaw::HasNoLock => self.inspect(id).await,
            opened => self.wrap(opened),
        }
    }

    async fn inspect(&self, id: &str) -> Opened {
        self.wrap(self.0.inspect(id).await)
    }

    async fn list(&self, listing: &Listing) -> Result<Vec<Summary>, Error> {
        let mut listing = listing.clone();
        listing.owner.take_if(|_| self.1 == Flaw::IgnoresTheOwner);
        let mut page = self.0.list(&listing).await?;
        match self.1 {
            Flaw::ListsOldestFirst => page.reverse(),
            Flaw::NeverRevises => page.iter_mut().for_each(|summary| summary.revision = 1),
            _ => {}
        }
        Ok(page)
    }

    async fn erase(&self, id: &str) -> Result<(), Error> {
        match self.0.erase(id).await {
            Err(e) if self.1 == Flaw::HidesThatItIsBusy && e.code() == code::SESSION_BUSY => Ok(()),
            erased => erased,
        }
    }
}

#[async_trait]
impl StoredLog for Flawed<Box<dyn StoredLog>> {
    async fn append(&self, mut records: Vec<Record>) -> Result<(), Error> {
        records.pop_if(|last| self.1 == Flaw::LosesARecord && last.seqs().end > 20);
        self.0.append(records).await
    }

    async fn read(&self, from: u64) -> Result<Vec<Record>, Error> {
        let mut page = self.0.read(from).await?;
        page.retain(|record| self.1 != Flaw::SkipsTheRunItIsIn || record.seqs().start >= from);
        Ok(page)
    }

    async fn changed(&self, next_seq: u64) {
        self.0.changed(next_seq).await;
    }

    async fn close(&self) -> Result<(), Error> {
        if self.1 == Flaw::HoldsOnAfterClose { Ok(()) } else { self.0.close().await }
    }

    async fn load_cache(&self) -> Result<Option<Vec<u8>>, Error> {
        Ok((self.1 == Flaw::InventsACache).then(Vec::new))
    }
}

#[tokio::test]
async fn the_suite_names_the_rule_that_a_flawed_store_breaks() {
    let flaws = [
        (Flaw::Panics, "the store has a bug"),
        (Flaw::DropsTheOwner, "a header is kept whole"),
        (Flaw::LosesARecord, "records are read back as appended"),
        (Flaw::SkipsTheRunItIsIn, "a read begins with the record that holds its event"),
        (Flaw::Overwrites, "a stored id cannot be created again"),
        (Flaw::HasNoLock, "a session has one writer"),
        (Flaw::HoldsOnAfterClose, "another writer holds"),
        (Flaw::ListsOldestFirst, "a listing is ordered, filtered and paged"),
        (Flaw::IgnoresTheOwner, "a listing is ordered, filtered and paged"),
        (Flaw::NeverRevises, "the revision changes with each append"),
        (Flaw::InventsACache, "a cache is the last one saved, or none"),
        (Flaw::HidesThatItIsBusy, "a session that a writer holds is not erased"),
    ];
    let checks = flaws.map(|(flaw, rule)| async move {
        let folder = TempDir::new().unwrap();
        let store = Arc::new(Flawed(JsonlStore::new(folder.path()), flaw));
        // Spawned, because callers may need the future to be `Send`.
        let outcome = tokio::spawn(check_store(store)).await.unwrap();
        let message = fails(outcome, dsh_core::code::NOT_CONFORMANT);
        assert!(message.contains(rule), "`{rule}` is not in: {message}");
    });
    futures_util::future::join_all(checks).await;
}
