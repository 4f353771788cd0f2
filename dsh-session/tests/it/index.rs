//! The index of a JSONL root, which must never change an answer.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use dsh_session::{Header, Listing, SessionStore, code};

use crate::support::*;

/// More working directories than the store looks through for each id.
const MANY: u64 = 260;

fn numbered(number: u64, projects: u64) -> Header {
    let mut header = header(&format!("id-{number}"));
    // Neighbours tie, so that pages end among equals.
    header.created_at = 1000 + number as i64 / 3;
    header.owner = Some(format!("owner-{}", number % 3));
    header.cwd = Some(format!("/project/{}", number % projects).into());
    header.parent_session = (number % 5 == 4).then(|| "id-0".into());
    header
}

impl Disk {
    fn with_copies(count: u64, projects: u64) -> (Self, Vec<Header>) {
        let (disk, all) = (Self::new(), Vec::from_iter((0..count).map(|n| numbered(n, projects))));
        all.iter().for_each(|header| disk.copy_in(header));
        (disk, all)
    }

    /// As another program would, which knows nothing of the index.
    fn copy_in(&self, header: &Header) {
        let mut line = Vec::new();
        header.encode(&mut line).unwrap();
        put(&self.store().path(header), line);
    }

    async fn add(&self, header: &Header) -> Result<(), dsh_core::Error> {
        self.store().create(header).await?.append(Vec::new()).await
    }

    fn folder(&self, header: &Header) -> PathBuf {
        self.store().path(header).parent().unwrap().into()
    }

    fn index(&self) -> PathBuf {
        self.root().join(".index")
    }

    /// Pages through each kind of listing.
    async fn assert_lists(&self, all: &[Header]) {
        let any = Listing::new().limit(25);
        let (owned, placed) = (any.clone().owner("owner-1"), any.clone().cwd("/project/1/"));
        let both = owned.clone().cwd("/project/1");
        for mut listing in [owned, placed, both, any.clone().parent("id-0"), any] {
            let mut expected = Vec::from_iter(all.iter().filter(|it| listing.matches(it)).cloned());
            expected.sort_by(Listing::order);
            for page in expected.chunks(listing.limit).chain([&[][..]]) {
                let found = self.store().list(&listing).await.unwrap();
                assert_eq!(Vec::from_iter(found.into_iter().map(|it| it.header)), page);
                listing = page.last().into_iter().fold(listing, Listing::after);
            }
        }
    }
}

/// As long as a large root may take to notice a change that was made by hand.
async fn wait_for_the_next_check() {
    tokio::time::sleep(Duration::from_millis(MANY + 20)).await;
}

#[tokio::test]
async fn a_deleted_cut_corrupt_or_old_index_gives_the_same_answers() {
    let (disk, mut all) = Disk::with_copies(40, 2);
    disk.assert_lists(&all).await;
    let old = fs::read(disk.index()).unwrap();
    all.push(numbered(40, 2));
    disk.add(&all[40]).await.unwrap();
    disk.store().erase(&all.remove(7).id).await.unwrap();
    let sound = fs::read(disk.index()).unwrap();
    let mut variants = vec![old.clone(), Vec::new(), [&sound[..], b"more"].concat()];
    for page in (0..sound.len()).step_by(4096) {
        let (mut flipped, mut mixed) = (sound.clone(), sound.clone());
        flipped[page + 70] ^= 1;
        // A power cut can keep any of the pages that were written.
        mixed.iter_mut().zip(&old).skip(page).take(4096).for_each(|(new, old)| *new = *old);
        variants.extend([flipped, mixed, sound[..page + 100].into()]);
    }
    assert!(variants.len() > 12);
    for variant in variants {
        put(&disk.index(), variant);
        disk.assert_lists(&all).await;
    }
    fs::remove_file(disk.index()).unwrap();
    disk.assert_lists(&all).await;
    // Now it cannot even be written.
    fs::remove_file(disk.index()).unwrap();
    fs::create_dir(disk.index()).unwrap();
    all.push(numbered(41, 2));
    disk.add(&all[40]).await.unwrap();
    disk.store().erase(&all.remove(0).id).await.unwrap();
    disk.assert_lists(&all).await;
}

#[tokio::test]
async fn a_large_root_finds_its_sessions_whatever_became_of_the_index() {
    let (disk, all) = Disk::with_copies(MANY, MANY);
    disk.assert_lists(&all).await;
    let sound = fs::read(disk.index()).unwrap();
    let mut only_its_root = sound.clone();
    only_its_root[4096..].fill(0);
    let mut rival = all[9].clone();
    rival.cwd = None;
    for variant in [&sound[..], &only_its_root, &sound[..sound.len() / 2], &[]] {
        put(&disk.index(), variant);
        assert_eq!(disk.store().inspect("id-9").await.unwrap().0, all[9]);
        fails(disk.store().locate("id-none").await, code::SESSION_NOT_FOUND);
        fails(disk.add(&rival).await, code::SESSION_EXISTS);
    }
}

#[tokio::test]
async fn logs_that_are_copied_in_or_removed_by_hand_are_noticed() {
    for (count, projects) in [(12, 2), (MANY, MANY)] {
        let (disk, mut all) = Disk::with_copies(count, projects);
        disk.assert_lists(&all).await;
        let mut elsewhere = numbered(901, projects);
        elsewhere.cwd = Some("/new".into());
        for header in [numbered(900, projects), elsewhere] {
            disk.copy_in(&header);
            all.push(header);
        }
        fs::remove_dir_all(disk.folder(&all.remove(4))).unwrap();
        let emptied = all.remove(1);
        fs::remove_file(disk.store().path(&emptied)).unwrap();
        if projects == MANY {
            wait_for_the_next_check().await;
        }
        disk.store().locate("id-900").await.unwrap();
        fails(disk.add(&header("id-901")).await, code::SESSION_EXISTS);
        fails(disk.store().locate("id-4").await, code::SESSION_NOT_FOUND);
        // A write of the store's own must not hide the others'.
        all.push(numbered(900 + 2 * projects, projects));
        disk.add(all.last().unwrap()).await.unwrap();
        disk.assert_lists(&all).await;
    }
}

#[tokio::test]
async fn a_log_that_arrives_in_a_known_folder_is_listed_by_its_own_header() {
    let (disk, mut all) = Disk::with_copies(6, 2);
    all.push(numbered(7, 2));
    fs::create_dir(disk.folder(&all[6])).unwrap();
    disk.assert_lists(&all[..6]).await;
    fs::remove_file(disk.store().path(&all[0])).unwrap();
    disk.assert_lists(&all[1..6]).await;
    // Into an emptied folder, over another log, and into a folder that was made earlier.
    (all[0].owner, all[1].owner) = (Some("owner-1".into()), None);
    [0, 1, 6].into_iter().for_each(|at| disk.copy_in(&all[at]));
    disk.assert_lists(&all).await;
}

#[tokio::test]
async fn a_page_reads_no_header_beyond_its_own() {
    let (disk, mut all) = Disk::with_copies(30, 2);
    disk.assert_lists(&all).await;
    // Only a look inside its folder would show that the oldest has become the newest.
    all[0].created_at = 9999;
    disk.copy_in(&all[0]);
    disk.add(&numbered(30, 2)).await.unwrap();
    disk.store().erase("id-28").await.unwrap();
    for listing in [Listing::new(), Listing::new().owner("owner-0")] {
        assert_eq!(disk.store().list(&listing.limit(1)).await.unwrap()[0].header.id, "id-30");
    }
}

#[tokio::test]
async fn erasing_an_owner_leaves_nothing_of_its_sessions_in_the_index() {
    let (disk, mut all) = Disk::with_copies(90, 3);
    let secret = |number: u64| {
        let mut header = numbered(number, 3);
        (header.id, header.owner) = (format!("MARKER-{number}"), Some("MARKER".into()));
        header.created_at = i64::from_le_bytes(*b"MARKER\0\0");
        if number.is_multiple_of(2) {
            header.cwd = Some("/MARKER".into());
        }
        header
    };
    (0..60).for_each(|number| disk.copy_in(&secret(number)));
    disk.add(&secret(60)).await.unwrap();
    disk.store().list(&Listing::new()).await.unwrap();
    let is_marked = || fs::read(disk.index()).unwrap().windows(6).any(|it| it == b"MARKER");
    assert!(is_marked());
    fs::remove_dir_all(disk.folder(&secret(1))).unwrap();
    assert_eq!(disk.host().await.sessions.erase_owner("MARKER").await.unwrap().len(), 60);
    assert!(!is_marked());
    disk.store().erase(&all.remove(1).id).await.unwrap();
    disk.assert_lists(&all).await;
}

/// Stores share nothing in memory, and their locks conflict as those of processes do.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn stores_that_share_a_root_lose_nothing_and_give_each_id_once() {
    for (count, projects) in [(0, 2), (MANY, MANY)] {
        let (disk, mut all) = Disk::with_copies(count, projects);
        let work = async |worker: u64| {
            let mut kept = Vec::new();
            for round in 0..6 {
                let own = numbered(1000 + 10 * worker + round, projects);
                disk.add(&own).await.unwrap();
                let page = disk.store().list(&Listing::new().limit(60)).await.unwrap();
                assert!(page.iter().any(|found| found.header == own));
                match round % 3 {
                    0 => disk.store().erase(&own.id).await.unwrap(),
                    _ => kept.push(own),
                }
                let mut contested = numbered(2000 + round, projects);
                contested.cwd = Some(format!("/project/{worker}").into());
                match disk.add(&contested).await {
                    Ok(()) => kept.push(contested),
                    Err(error) => assert_eq!(error.code(), code::SESSION_EXISTS, "{error}"),
                }
            }
            kept
        };
        all.extend(futures_util::future::join_all((0..4).map(work)).await.concat());
        disk.assert_lists(&all).await;
        for header in &all[count as usize..] {
            assert_eq!(disk.store().locate(&header.id).await.unwrap(), disk.store().path(header));
        }
    }
}
