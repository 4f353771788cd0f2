use dsh_prelude::workspace::{Checkpoints, Rewind, Rewound};
use dsh_prelude::*;

use crate::site::{Site, World, bash, contains, edit, read, write};

in_worlds! {
    a_rewind_restores_the_files_and_forks_the_session: landlock piped ssh;
}

const FIRST: &str = "\u{FEFF}one\r\n";

/// Turn 1 reads `old`, 2 and 3 edit it, and 4 creates `new`.
async fn four_turns(world: World) -> Site {
    let site = Site::new(world).await;
    site.put("old", FIRST);
    for call in
        [read("old"), edit("old", "one", "two"), edit("old", "two", "three"), write("new", "made")]
    {
        site.ok(call).await;
    }
    site
}

async fn rewind(site: &Site, to: Rewind) -> Result<Rewound, Error> {
    site.service::<Checkpoints>().rewind(site.agent.session(), to).await
}

async fn a_rewind_restores_the_files_and_forks_the_session(world: World) {
    let site = four_turns(world).await;
    let done = rewind(&site, Rewind::to_turn(2)).await.unwrap();
    assert_eq!((done.restored, done.removed), (vec![site.path("old")], vec![site.path("new")]));
    assert_eq!((site.get("old").unwrap(), site.get("new")), ("\u{FEFF}two\r\n".into(), None));
    assert!(rewind(&site, Rewind::to_turn(2)).await.unwrap().restored.is_empty());

    let site = site.restart(&done.session).await;
    assert_eq!(
        (testing::tool_uses(site.agent.session()).await.unwrap().len(), site.agent.inbox()),
        (2, vec![])
    );
    site.ok(read("old")).await;
    site.ok(edit("old", "two", "other")).await;
    let start = rewind(&site, Rewind::to_turn(0)).await.unwrap().session;
    assert_eq!(site.get("old").unwrap(), FIRST);
    let site = site.restart(&start).await;
    assert_eq!((site.agent.session().history().len(), site.agent.inbox()), (0, vec![]));
}

#[tokio::test]
async fn somebody_elses_change_stops_the_whole_rewind_or_is_skipped() {
    let site = four_turns(World::Landlock).await;
    site.put("old", "theirs");
    let error = rewind(&site, Rewind::to_turn(1)).await.unwrap_err();
    assert_eq!((error.code(), site.get("new").unwrap()), (code::REWIND_CONFLICT, "made".into()));
    contains(error.message(), "old`");
    assert_eq!(site.harness.sessions().unwrap().list(&Listing::new()).await.unwrap().len(), 1);

    let done = rewind(&site, Rewind::to_turn(1).skip_changed()).await.unwrap();
    assert_eq!(
        (done.skipped, site.get("old").unwrap(), site.get("new")),
        (vec![site.path("old")], "theirs".into(), None)
    );
}

#[tokio::test]
async fn a_change_between_two_of_ours_or_a_new_link_is_somebody_elses_too() {
    let site = four_turns(World::Landlock).await;
    site.put("../outside/same", "made");
    for call in [
        bash("echo theirs >>old; ln -sf ../outside/same new"),
        read("old"),
        edit("old", "three", "four"),
    ] {
        site.ok(call).await;
    }
    let done = rewind(&site, Rewind::to_turn(1).skip_changed()).await.unwrap();
    assert_eq!(done.skipped, [site.path("new"), site.path("old")]);
    assert_eq!(site.get("../outside/same").unwrap(), "made");
    rewind(&site, Rewind::to_turn(6)).await.unwrap();
    assert_eq!(site.get("old").unwrap(), "\u{FEFF}three\r\ntheirs\n");
}

#[tokio::test]
async fn a_refused_change_is_no_obstacle() {
    let site = four_turns(World::Landlock).await;
    site.fails(write("../outside/f", "ours"), code::FS_SANDBOX_DENIED).await;
    site.put("../outside/f", "theirs");
    rewind(&site, Rewind::to_turn(1)).await.unwrap();
    assert_eq!(
        (site.get("old").unwrap(), site.get("../outside/f").unwrap()),
        (FIRST.into(), "theirs".into())
    );
}

#[tokio::test]
async fn nothing_changes_without_its_checkpoint_and_erasing_deletes_those() {
    let site = four_turns(World::Landlock).await;
    assert_eq!(rewind(&site, Rewind::to_turn(5)).await.unwrap_err().code(), code::INVALID_FORK);
    let (folder, aside) = (site.path("../home/checkpoints"), site.path("../home/aside"));
    std::fs::rename(&folder, &aside).unwrap();
    site.put("../home/checkpoints", "not a folder");
    site.fails(edit("old", "three", "four"), code::CHECKPOINT_FAILED).await;
    assert_eq!(
        rewind(&site, Rewind::to_turn(1)).await.unwrap_err().code(),
        code::CHECKPOINT_FAILED
    );
    assert_eq!(
        (site.get("old").unwrap(), site.get("new").unwrap()),
        ("\u{FEFF}three\r\n".into(), "made".into())
    );

    std::fs::remove_file(&folder).and_then(|()| std::fs::rename(aside, &folder)).unwrap();
    site.harness.sessions().unwrap().erase(site.agent.id()).await.unwrap();
    assert_eq!(folder.read_dir().unwrap().count(), 0);
}
