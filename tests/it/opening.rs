//! What a service needs: open by id, unloading, forks, listing, erasing and cached projections.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use dsh_prelude::agents::Agents;
use dsh_prelude::sessions::{Cache, Header, OwnerErasing, SessionErasing};
use dsh_prelude::*;
use parking_lot::Mutex;
use tempfile::{TempDir, tempdir};

use crate::support::{history, stored, texts, until};

fn agreeable() -> ScriptedModel {
    ScriptedModel::from_fn(|_| ScriptedReply::text("Yes.").with_usage(10, 5))
}

async fn ids(harness: &Harness, listing: Listing) -> Vec<String> {
    let page = harness.sessions().unwrap().list(&listing).await.unwrap();
    page.into_iter().map(|summary| summary.header.id).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn callers_that_open_one_id_at_once_share_one_agent_through_every_unload() {
    let folder = tempdir().unwrap();
    let harness = stored(&agreeable(), &folder).await;
    let callers = (0..8).map(|_| {
        let harness = harness.clone();
        tokio::spawn(async move {
            for _ in 0..5 {
                harness.agent().open("chat").await.unwrap().run("Well?").await.unwrap();
            }
        })
    });
    for caller in callers.collect::<Vec<_>>() {
        caller.await.unwrap();
    }
    let agent = harness.agent().open("chat").await.unwrap();
    assert_eq!(agent.session().history().len(), 2 * 8 * 5);
    testing::check_log(agent.session()).await.unwrap();
}

#[tokio::test]
async fn an_id_that_must_exist_opens_live_or_stored_and_is_never_created() {
    let folder = tempdir().unwrap();
    let harness = stored(&agreeable(), &folder).await;
    let open = || harness.agent().open_existing("chat");
    assert_eq!(open().await.unwrap_err().code(), code::SESSION_NOT_FOUND);
    let agent = harness.agent().id("chat").await.unwrap();
    for turn in [1, 2] {
        assert_eq!(open().await.unwrap().run("Well?").await.unwrap().turn, turn);
        agent.dispose().await.unwrap();
    }
}

#[tokio::test]
async fn another_owner_gets_neither_a_live_nor_a_stored_session() {
    let folder = tempdir().unwrap();
    let harness = stored(&agreeable(), &folder).await;
    let agent = harness.agent().open("chat").owner("acme").await.unwrap();
    agent.run("Ours.").await.unwrap();
    for _live_then_stored in 0..2 {
        let stranger = || harness.agent().owner("beta");
        assert_eq!(stranger().open("chat").await.unwrap_err().code(), code::SESSION_EXISTS);
        assert_eq!(stranger().resume("chat").await.unwrap_err().code(), code::SESSION_NOT_FOUND);
        let existing = stranger().open_existing("chat").await;
        assert_eq!(existing.unwrap_err().code(), code::SESSION_NOT_FOUND);
        let fork = stranger().fork(agent.session(), None).await;
        assert_eq!(fork.unwrap_err().code(), code::SESSION_NOT_FOUND);
        agent.dispose().await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn an_idle_agent_lingers_for_its_time_and_an_open_starts_that_anew() {
    let harness = testing::harness(&agreeable()).build().await.unwrap();
    let agents = harness.context().require::<Agents>().unwrap();
    let open = || harness.agent().open("chat").unload_after(Duration::from_secs(60));
    open().await.unwrap().run("One.").await.unwrap();
    tokio::time::sleep(Duration::from_secs(40)).await;
    assert_eq!(history(&open().await.unwrap()), ["One.", "Yes."]);
    tokio::time::sleep(Duration::from_secs(40)).await;
    assert!(agents.get("chat").is_some());
    tokio::time::sleep(Duration::from_secs(21)).await;
    assert!(agents.get("chat").is_none());
}

#[tokio::test]
async fn the_hosts_hook_rebuilds_key_and_state_from_the_stored_owner() {
    let (folder, model) = (tempdir().unwrap(), ScriptedModel::new([]));
    let whose =
        || {
            tool_with_context("whose", "Say whose", |(): (), cx| async move {
                Ok(cx.state::<String>()?)
            })
        };
    let plain = || testing::harness(&model).tool(whose()).store_sessions_in(folder.path());
    let hooked = || {
        plain().on_open(|session: Header, agent| async move {
            let owner = session.owner.ok_or_else(|| Error::other("every session has an owner"))?;
            Ok(agent.api_key(format!("key-of-{owner}")).state(owner))
        })
    };
    let first = hooked().build().await.unwrap();
    assert!(first.agent().await.unwrap_err().message().contains("has an owner"));
    first.agent().open("chat").owner("acme").await.unwrap();
    first.shutdown().await.unwrap();

    let second = hooked().build().await.unwrap();
    let agent = second.agent().resume("chat").await.unwrap();
    model.push(ScriptedReply::call("whose", json!({})));
    model.push(ScriptedReply::text("Done."));
    agent.run("Whose?").await.unwrap();
    assert_eq!(testing::tool_uses(agent.session()).await.unwrap()[0].result, "acme");
    assert_eq!(model.requests()[0].api_key.as_ref().unwrap().expose(), "key-of-acme");
    second.shutdown().await.unwrap();

    let third = plain().build().await.unwrap();
    assert_eq!(third.agent().resume("chat").await.unwrap_err().code(), code::INVALID_AGENT);
    third.agent().resume("chat").harness_key().await.unwrap();
}

#[tokio::test]
async fn a_fork_copies_up_to_a_boundary_and_takes_no_pending_input() {
    let folder = tempdir().unwrap();
    let harness = stored(&agreeable(), &folder).await;
    let parent = harness.agent().owner("acme").await.unwrap();
    parent.run("One.").await.unwrap();
    parent.inject("Waiting in the parent.").unwrap();
    let after_injection = parent.session().next_seq() - 1;
    parent.run("Two.").await.unwrap();

    let inside = harness.agent().fork(parent.session(), Some(after_injection + 3)).await;
    assert_eq!(inside.unwrap_err().code(), code::INVALID_FORK);
    let beyond = harness.agent().fork(parent.session(), Some(u64::MAX)).await;
    assert_eq!(beyond.unwrap_err().code(), code::INVALID_FORK);
    let whole = harness.agent().fork(parent.session(), None).await.unwrap();
    assert_eq!(whole.session().history(), parent.session().history());

    let fork =
        harness.agent().id("fork").fork(parent.session(), Some(after_injection)).await.unwrap();
    fork.dispose().await.unwrap();
    let fork = harness.agent().resume("fork").await.unwrap();
    let (header, inherited) = (fork.session().header(), after_injection as usize + 1);
    assert_eq!(header.parent_session.as_deref(), Some(parent.id()));
    assert_eq!(
        (header.owner.as_deref(), header.seed_length),
        (Some("acme"), Some(inherited as u64))
    );
    let (copy, original) =
        (fork.session().events().await.unwrap(), parent.session().events().await.unwrap());
    assert_eq!(copy[..inherited], original[..inherited]);
    assert_eq!(fork.run("Another.").await.unwrap().turn, 2);
    assert_eq!(history(&fork), ["One.", "Yes.", "Another.", "Yes."]);
}

#[tokio::test]
async fn a_listing_pages_through_live_and_stored_sessions_of_one_owner() {
    let folder = tempdir().unwrap();
    let harness = stored(&agreeable(), &folder).await;
    for (id, owner) in [("a", "acme"), ("b", "beta"), ("c", "acme")] {
        let agent = harness.agent().id(id).owner(owner).await.unwrap();
        agent.run("Hello.").await.unwrap();
        agent.dispose().await.unwrap();
    }
    let _unstored = harness.agent().id("d").owner("acme").await.unwrap();
    let live = harness.agent().resume("c").await.unwrap();
    let acme = || Listing::new().owner("acme").limit(2);
    assert_eq!(ids(&harness, acme()).await, ["d", "c"]);
    assert_eq!(ids(&harness, acme().after(live.session().header())).await, ["a"]);
    let sessions = harness.sessions().unwrap();
    let all = sessions.list(&Listing::new()).await.unwrap();
    assert_eq!(
        all.iter().map(|summary| summary.live).collect::<Vec<_>>(),
        [true, true, false, false]
    );
    let too_many = sessions.list(&Listing::new().limit(1001)).await;
    assert_eq!(too_many.unwrap_err().code(), code::INVALID_LISTING);
}

#[tokio::test]
async fn erasing_takes_children_first_ends_live_agents_and_can_be_repeated_after_a_failure() {
    let folder = tempdir().unwrap();
    let harness = stored(&agreeable(), &folder).await;
    let (sessions, heard) = (harness.sessions().unwrap(), Arc::new(Mutex::new(Vec::new())));
    let (of_sessions, of_owners) = (heard.clone(), heard.clone());
    let cx = harness.context();
    cx.on_async(move |erasing: Arc<SessionErasing>| {
        let mut heard = of_sessions.lock();
        heard.push(erasing.id.clone());
        std::future::ready(if heard.len() == 2 {
            Err(Error::other("the index is down"))
        } else {
            Ok(())
        })
    })
    .unwrap();
    cx.on_async(move |erasing: Arc<OwnerErasing>| {
        of_owners.lock().push(erasing.owner.clone());
        async {}
    })
    .unwrap();
    let mut agents = Vec::new();
    for (id, owner) in [("root", "acme"), ("other", "acme"), ("kept", "beta")] {
        agents.push(harness.agent().id(id).owner(owner).await.unwrap());
        agents.last().unwrap().run("Hello.").await.unwrap();
    }
    let fork = harness.agent().id("fork").fork(agents[0].session(), None).await.unwrap();
    let _grandchild =
        Agent::builder(fork.context()).id("child").history([Message::user("Hi.")]).await.unwrap();

    assert_eq!(sessions.erase("root").await.unwrap_err().message(), "the index is down");
    assert_eq!(sessions.erase("root").await.unwrap(), ["fork", "root"]);
    assert_eq!(agents[0].send("Still there?").unwrap_err().code(), code::AGENT_DISPOSED);
    assert_eq!(sessions.erase("root").await.unwrap_err().code(), code::SESSION_NOT_FOUND);
    assert_eq!(sessions.erase_owner("acme").await.unwrap(), ["other"]);
    assert_eq!(*heard.lock(), ["child", "fork", "fork", "root", "other", "acme"]);
    assert_eq!(ids(&harness, Listing::new()).await, ["kept"]);
}

#[tokio::test]
async fn a_session_that_another_harness_holds_can_be_read_but_not_erased() {
    let folder = tempdir().unwrap();
    let (holder, other) =
        (stored(&agreeable(), &folder).await, stored(&agreeable(), &folder).await);
    let agent = holder.agent().id("chat").await.unwrap();
    agent.run("Hello.").await.unwrap();
    let sessions = other.sessions().unwrap();
    assert_eq!(sessions.erase("chat").await.unwrap_err().code(), code::SESSION_BUSY);
    let copy = sessions.inspect("chat").await.unwrap();
    assert_eq!(texts(copy.history().iter()), ["Hello.", "Yes."]);
    assert_eq!(copy.start_turn().unwrap_err().code(), code::SESSION_CLOSED);
}

/// The log as a crash would leave it: a copy, cut before the first line that holds `marker`.
fn crashed(folder: &TempDir, header: &Header, marker: &str) -> TempDir {
    let (copy, path) =
        (tempdir().unwrap(), |root: &TempDir| sessions::JsonlStore::new(root.path()).path(header));
    let log = std::fs::read_to_string(path(folder)).unwrap();
    let kept: String =
        log.split_inclusive('\n').take_while(|line| !line.contains(marker)).collect();
    assert!(kept.len() < log.len());
    std::fs::create_dir_all(path(&copy).parent().unwrap()).unwrap();
    std::fs::write(path(&copy), kept).unwrap();
    copy
}

#[tokio::test]
async fn a_prompt_is_answered_once_wherever_a_crash_cut_its_way_into_history() {
    let folder = tempdir().unwrap();
    let harness = stored(&agreeable(), &folder).await;
    let agent = harness.agent().id("chat").await.unwrap();
    agent.run("Precious.").await.unwrap();
    for (marker, is_pending) in [
        ("turn/start", true),
        ("removedCount", true),
        ("step/start", true),
        ("user/message", true),
        ("request/header", false),
    ] {
        let copy = crashed(&folder, agent.session().header(), marker);
        let harness = stored(&agreeable(), &copy).await;
        harness.agent().resume("chat").await.unwrap().dispose().await.unwrap();
        let agent = harness.agent().resume("chat").await.unwrap();
        assert_eq!(agent.inbox().len(), usize::from(is_pending), "{marker}");
        agent.wake();
        agent.idle().await;
        let expected = if is_pending { &["Precious.", "Yes."][..] } else { &["Precious."] };
        assert_eq!(history(&agent), expected, "{marker}");
    }
}

static FOLDED: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
struct Turns<const TWIN: u32>(usize);

impl<const TWIN: u32> Projection for Turns<TWIN> {
    const CACHE: Option<Cache<Self>> = Some(Cache::new("test/turns", 77));

    fn apply(&mut self, event: &SessionEvent) {
        if event.kind() == "turn/end" {
            self.0 += 1;
            FOLDED.fetch_add(1, SeqCst);
        }
    }
}

#[tokio::test]
async fn a_cache_spares_the_fold_and_is_dropped_when_its_type_its_version_or_its_log_differs() {
    let folder = tempdir().unwrap();
    let harness = stored(&agreeable(), &folder).await;
    let (sessions, folded) = (harness.sessions().unwrap(), || FOLDED.swap(0, SeqCst));
    let agent = harness.agent().id("chat").await.unwrap();
    let mut states = agent.session().watch::<Turns<1>>();
    for (turns, prompt) in ["One.", "Two.", "Three."].into_iter().enumerate() {
        assert_eq!(states.try_next().await.unwrap(), Some(Turns(turns)));
        agent.run(prompt).await.unwrap();
    }
    let header = agent.session().header().clone();
    drop(agent);
    until(|| sessions.get("chat").is_none()).await;
    assert_eq!(folded(), 3);

    let agent = harness.agent().resume("chat").await.unwrap();
    agent.run("Four.").await.unwrap();
    agent.dispose().await.unwrap();
    assert_eq!((sessions.project("chat").await.unwrap(), folded()), (Turns::<1>(4), 1));
    let copy = sessions.inspect("chat").await.unwrap();
    assert_eq!((copy.project().await.unwrap(), folded()), (Turns::<1>(4), 1));
    assert_eq!((sessions.project("chat").await.unwrap(), folded()), (Turns::<2>(4), 4));

    let path = |root: &TempDir| sessions::JsonlStore::new(root.path()).path(&header);
    let cache = path(&folder).with_file_name("projections.json");
    let saved = std::fs::read_to_string(&cache).unwrap();
    std::fs::write(&cache, saved.replace(r#""ver":77"#, r#""ver":76"#)).unwrap();
    assert_eq!((sessions.project("chat").await.unwrap(), folded()), (Turns::<1>(4), 4));
    std::fs::write(&cache, saved).unwrap();

    std::fs::copy(path(&crashed(&folder, &header, "Two.")), path(&folder)).unwrap();
    assert_eq!(sessions.project::<Turns<1>>("chat").await.unwrap(), Turns(1));
    assert_eq!(
        sessions.inspect("chat").await.unwrap().project::<Turns<1>>().await.unwrap(),
        Turns(1)
    );
}
