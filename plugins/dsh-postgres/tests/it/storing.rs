//! The contracts of a store and of attachments, and what is kept.

use std::collections::HashSet;
use std::sync::Arc;

use dsh_context::ImageStore;
use dsh_core::Environment;
use dsh_llm::{Attachment, Attachments, Upload};
use dsh_postgres::{PostgresAttachmentsPlugin, PostgresConfig, PostgresImages, PostgresPlugin};
use dsh_prelude::Harness;
use dsh_session::{Listing, Record, SessionStore, code, conformance};

use crate::support::{Site, begin, header, lines, notes, refusal, stored};

const GIF: &[u8] =
    b"GIF89a\x02\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x02\0\x01\0\0\x02\x02\x44\x0a\0;";

async fn harness(site: &Site) -> Harness {
    let config = PostgresConfig::default().with_schema(&site.config.schema);
    Harness::builder()
        .environment(Environment::empty().with_var("DSH_POSTGRES_URL", site.server.url()))
        .plugin(PostgresPlugin, config.clone())
        .plugin(PostgresAttachmentsPlugin, config)
        .build()
        .await
        .unwrap()
}

#[tokio::test]
#[ignore = "needs PostgreSQL's initdb and postgres on PATH"]
async fn the_store_conforms() {
    let site = Site::new();
    conformance::check_store(Arc::new(site.store())).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL's initdb and postgres on PATH"]
async fn the_attachments_conform() {
    let site = Site::new();
    let harness = harness(&site).await;
    dsh_context::conformance::check_attachments(harness.context()).await.unwrap();
    harness.shutdown().await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL's initdb and postgres on PATH"]
async fn another_harness_reads_an_image_and_its_erase_leaves_no_row() {
    let site = Site::new();
    let (saver, other) = (harness(&site).await, harness(&site).await);
    let attachments = |it: &Harness| it.context().require::<dyn Attachments>().unwrap();
    let mut open = saver.sessions().unwrap().create(header("seen")).await.unwrap();
    open.publish(saver.context()).unwrap();
    let saved = attachments(&saver).save("seen", vec![Upload::new(GIF)]).await.unwrap();
    let bytes = attachments(&other).read("seen", &saved[0]).await.unwrap();
    assert_eq!(bytes, attachments(&saver).read("seen", &saved[0]).await.unwrap());
    assert!(bytes.starts_with(b"\x89PNG"));

    refusal(other.sessions().unwrap().erase("seen").await, code::SESSION_BUSY);
    open.close().await.unwrap();
    let log = site.store().open("seen").await.unwrap().1;
    log.save_cache(b"{}".into()).await.unwrap();
    log.close().await.unwrap();
    for wanted in [1, 0] {
        for table in ["sessions", "batches", "caches", "images"] {
            assert_eq!(site.count(table).await, wanted, "{table}");
        }
        assert_eq!(other.sessions().unwrap().erase("seen").await.is_ok(), wanted == 1);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL's initdb and postgres on PATH"]
async fn an_owner_s_images_go_even_without_their_sessions() {
    let site = Site::new();
    let images = PostgresImages::new(&site.config, &Environment::empty()).unwrap();
    let image = Attachment::new(&"1".repeat(64), "image/png", 1, (1, 1)).unwrap();
    for name in ["ann", "bob"] {
        let mut holder = header(name);
        holder.owner = Some(name.into());
        images.put(&holder, &image, name.into()).await.unwrap();
    }
    images.release_owner("ann").await.unwrap();
    let both = HashSet::from(["ann".into(), "bob".into()]);
    for (owner, wanted) in [(Some("ann"), None), (Some("bob"), Some("bob".into())), (None, None)] {
        assert_eq!(images.get(&image, owner, &both).await.unwrap(), wanted);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL's initdb and postgres on PATH"]
async fn nul_long_labels_and_odd_json_come_back_exactly() {
    let site = Site::new();
    let (store, mut odd) = (site.store(), header("a\0b"));
    let long: String = (0..9000).map(|n: u32| n.wrapping_mul(2_654_435_761).to_string()).collect();
    (odd.owner, odd.cwd) = (Some(format!("\0{long}")), Some(format!("/{long}").into()));
    let line = r#"{"type":"test/note","seq":0,"time":7,"ignorable":true,"data":
        {"z\u0000":[-0.0,1e308,5e-324,18446744073709551615,"\u0000\\x00'"],"a":{"":null}}}"#;
    let records = vec![Record::decode(line.as_bytes(), "test").unwrap()];
    store.create(&odd).await.unwrap().append(records.clone()).await.unwrap();
    assert_eq!(lines(&stored(&store, "a\0b").await), lines(&records));
    let listing = Listing::new().owner(odd.owner.clone().unwrap()).cwd(odd.cwd.clone().unwrap());
    assert_eq!(store.list(&listing).await.unwrap()[0].header, odd);
    refusal(store.create(&header("")).await, code::INVALID_SESSION);
}

#[tokio::test]
#[ignore = "needs PostgreSQL's initdb and postgres on PATH"]
async fn a_batch_out_of_place_is_refused_whole() {
    let site = Site::new();
    let store = site.store();
    let log = begin(&store, "a").await;
    let gap = [notes(2..3, "x"), notes(4..5, "x")].concat();
    for batch in [notes(0..2, "x"), notes(1..3, "x"), notes(3..4, "x"), gap] {
        refusal(log.append(batch).await, code::STORE_FAILED);
    }
    let unborn = store.create(&header("b")).await.unwrap();
    refusal(unborn.append(notes(1..2, "x")).await, code::STORE_FAILED);
    assert_eq!((site.count("sessions").await, site.count("batches").await), (1, 1));
}

#[tokio::test]
#[ignore = "needs PostgreSQL's initdb and postgres on PATH"]
async fn damage_is_reported_hides_no_other_session_and_can_be_erased() {
    let site = Site::new();
    let store = site.store();
    for id in ["a-sound", "b-middle", "c-end", "d-header"] {
        let log = begin(&store, id).await;
        log.append(notes(2..4, "second")).await.unwrap();
        log.close().await.unwrap();
    }
    let damage = "UPDATE sessions SET header = 'x' WHERE id = 'd-header';
        DELETE FROM batches USING sessions
        WHERE key = session AND (id = 'b-middle' AND end_seq = 2 OR id = 'c-end' AND end_seq = 4)";
    site.sql().await.batch_execute(damage).await.unwrap();
    for (id, from) in [("b-middle", 0), ("c-end", 2)] {
        let read = store.inspect(id).await.unwrap().1.read(from).await;
        assert!(refusal(read, code::SESSION_CORRUPT).contains(&format!("at event {from}")));
    }
    assert_eq!(store.list(&Listing::new().limit(3)).await.unwrap().len(), 3);
    refusal(store.open("d-header").await, code::SESSION_CORRUPT);
    store.erase("d-header").await.unwrap();
    assert_eq!(site.count("sessions").await, 3);
}

#[tokio::test]
#[ignore = "needs PostgreSQL's initdb and postgres on PATH"]
async fn a_log_batches_as_long_as_the_config_says() {
    let mut site = Site::new();
    site.config.flush_ms = 2500;
    let log = begin(&site.store(), "a").await;
    assert_eq!(log.batch_delay().as_millis(), 2500);
    log.close().await.unwrap();
}
