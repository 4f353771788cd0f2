//! A memory database.

use std::path::Path;

use dsh_prelude::memory::{Filter, Memories, Memory, Scope};
use dsh_prelude::*;

use crate::pins;

async fn open(folder: &Path) -> Harness {
    let builder = testing::harness(&ScriptedModel::new([]));
    builder.bundle(memory::bundle(folder.join("memory.db"))).build().await.unwrap()
}

fn shop() -> Scope {
    Scope::owner("acme").in_project("/srv/shop")
}

async fn write(folder: &Path) {
    let harness = open(folder).await;
    let memories = harness.context().require::<Memories>().unwrap();
    let old = memories.save(Memory::new(shop(), "Orders ship to Bergen.")).await.unwrap();
    let moved = Memory::new(shop(), "Orders ship to Oslo.").replacing(&old);
    memories.save(moved.citing("order-7", [4, 9])).await.unwrap();
    memories.save(Memory::new(Scope::unowned(), "发票用中文。")).await.unwrap();
    harness.shutdown().await.unwrap();
}

async fn check(folder: &Path) {
    let harness = open(folder).await;
    let memories = harness.context().require::<Memories>().unwrap();
    let find = async |scope, words| {
        let found = memories.search(&[scope], words, 5).await.unwrap();
        <[Memory; 1]>::try_from(found).map(|[only]| only).unwrap()
    };
    let moved = find(shop(), "shipping").await;
    assert_eq!((&*moved.text, &moved.scope), ("Orders ship to Oslo.", &shop()));
    assert_eq!((&*moved.citations[0].session, &moved.citations[0].seqs), ("order-7", &vec![4, 9]));
    let old = memories.get(&moved.replaces[0]).await.unwrap().unwrap();
    assert_eq!((&*old.text, old.superseded_by), ("Orders ship to Bergen.", Some(moved.id)));
    assert_eq!(find(Scope::unowned(), "发票").await.text, "发票用中文。");

    memories.save(Memory::new(shop(), "Returns are free.")).await.unwrap();
    assert_eq!(memories.list(&Filter::new().with_superseded()).await.unwrap().len(), 4);
    harness.shutdown().await.unwrap();
}

#[tokio::test]
async fn a_memory_database_opens() {
    pins::each("memory", write, check).await;
}
