//! One conversation, with the state that plugins keep in its log, in each store.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use dsh_prelude::context::{LocalAttachmentsConfig, LocalAttachmentsPlugin, Title, Titles};
use dsh_prelude::goals::{GoalPhase, Goals, Schedule, When};
use dsh_prelude::llm::{Attachments, Upload};
use dsh_prelude::sessions::{SqliteConfig, SqlitePlugin};
use dsh_prelude::subagents::{Delegation, Subagents};
use dsh_prelude::*;

use crate::pins;

const ID: &str = "order-7";
const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
/// A black pixel and a white one.
const GIF: &[u8] =
    b"GIF89a\x02\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x02\0\x01\0\0\x02\x02\x44\x0a\0;";

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    cents: u64,
}

pub(crate) type Store = (Bundle, Environment);

struct Shop {
    harness: Harness,
    model: ScriptedModel,
    refunded: Arc<AtomicU64>,
}

impl Shop {
    async fn open((store, environment): Store) -> Self {
        let (model, refunded) = (ScriptedModel::new([]), Arc::<AtomicU64>::default());
        let till = refunded.clone();
        let refund = tool("refund", "Pay back", move |refund: Refund| {
            till.fetch_add(refund.cents, Relaxed);
            async { Ok("refunded") }
        });
        let toolless = "[{ id: schedule, disabled: false }, { id: tool-goal, disabled: true },
            { id: goal-round-driver, disabled: true }]";
        let builder = testing::harness(&model)
            .bundle(store)
            .environment(environment)
            .tool(refund.approve_if(|_| true))
            .approver(|_| async { Approval::Parked })
            .plugin(context::TitlePlugin, ())
            .plugin(interaction::TodoToolPlugin, Default::default())
            .plugin(subagents::SubagentsPlugin, Default::default())
            .bundle(compaction::bundle())
            .bundle(goals::bundle())
            .patch(Patch::yaml("test", toolless));
        Self { harness: builder.build().await.unwrap(), model, refunded }
    }

    fn service<S: Service + ?Sized>(&self) -> Arc<S> {
        self.harness.context().require().unwrap()
    }
}

pub(crate) async fn write(store: Store) {
    let shop = Shop::open(store).await;
    let todos = json!({ "todos": [{ "content": "Refund it", "status": "in_progress" }] });
    let replies = [
        ScriptedReply::failure(Failure::new(code::RATE_LIMIT, "slow down")),
        ScriptedReply::chunks([Chunk::reasoning("A photo will tell."), Chunk::text("A photo?")]),
        ScriptedReply::text("The mug of order 7 is broken."),
        ScriptedReply::text("None is left."),
        ScriptedReply::call("todo_write", todos),
        ScriptedReply::text("I will refund it 退款.")
            .and_call("refund", json!({ "cents": 950 }))
            .with_usage(120, 30),
    ];
    replies.into_iter().for_each(|reply| shop.model.push(reply));
    let agent = shop.harness.agent().id(ID).owner("acme").cwd("/srv/shop").await.unwrap();
    agent.run("My mug came in pieces. ".repeat(40)).await.unwrap();
    shop.service::<compaction::Compaction>().compact(&agent).await.unwrap().unwrap();
    let errand = Delegation::new("spawn", "Is a mug in stock?").id("stock");
    assert!(shop.service::<Subagents>().run(&agent, errand).await.unwrap().is_completed());
    shop.harness.agent().id("copy").fork(agent.session(), None).await.unwrap();

    let saved = shop.service::<dyn Attachments>().save(ID, vec![Upload::new(GIF)]).await.unwrap();
    let photo = Message::user("Here it is.").with(Block::image(&saved[0]));
    assert_eq!(agent.run(photo).await.unwrap_err().code(), code::SUSPENDED);
    agent.inject("The customer is in Oslo.").unwrap();
    shop.service::<Titles>().rename(agent.session(), "A broken mug").await.unwrap();
    let goal = shop.service::<Goals>().create(&agent, "Settle order 7", None).await.unwrap();
    shop.service::<Goals>().pause(&agent, &goal.reference()).await.unwrap();
    shop.service::<Schedule>().create(&agent, "Ask again", When::After(CENTURY)).await.unwrap();
    shop.harness.shutdown().await.unwrap();
}

pub(crate) async fn check(store: Store) {
    let shop = Shop::open(store).await;
    let sessions = shop.harness.sessions().unwrap();
    let listed = sessions.list(&Listing::new().owner("acme").cwd("/srv/shop")).await.unwrap();
    let mut family = Vec::from_iter(listed.iter().map(|it| {
        (&*it.header.id, it.header.parent_session.as_deref(), it.header.delegation_depth)
    }));
    family.sort();
    assert_eq!(family, [("copy", Some(ID), 0), (ID, None, 0), ("stock", Some(ID), 1)]);
    for (id, last) in [("copy", "A photo?"), ("stock", "None is left.")] {
        assert_eq!(sessions.inspect(id).await.unwrap().history().last().unwrap().text(), last);
    }
    assert_eq!(sessions.project::<Title>(ID).await.unwrap().text(), Some("A broken mug"));

    let agent = shop.harness.agent().resume(ID).await.unwrap();
    let (session, history) = (agent.session(), agent.session().history());
    let texts = Vec::from_iter(history.iter().map(Message::text));
    assert!(texts[0].contains("The mug of order 7 is broken."), "{texts:?}");
    assert_eq!(texts[1..], ["A photo?", "Here it is.", "", "", "I will refund it 退款.", ""]);
    assert_eq!(history.get(1).unwrap().content()[0], Block::reasoning("A photo will tell."));
    let image = history.get(2).unwrap().content()[1].attachment().unwrap().unwrap();
    let bytes = shop.service::<dyn Attachments>().read(ID, &image).await.unwrap();
    assert_eq!((image.width, image.height, image.bytes), (2, 1, bytes.len() as u64));

    let todos = session.project::<interaction::Todos>().await.unwrap().todos;
    assert_eq!(json!(todos), json!([{ "content": "Refund it", "status": "in_progress" }]));
    let goal = shop.service::<Goals>().get(&agent).await.unwrap().unwrap();
    assert_eq!((&*goal.objective, goal.phase), ("Settle order 7", GoalPhase::Paused));
    assert_eq!(shop.service::<Schedule>().list(&agent).await.unwrap()[0].prompt, "Ask again");
    let spent = session.project::<agents::Spending>().await.unwrap().session();
    assert_eq!(spent.usage, Usage::new(120, 30));
    assert_eq!(agent.inbox()[0].text(), "The customer is in Oslo.");

    shop.model.push(ScriptedReply::text("It is paid back."));
    let parked = agent.approvals().await.unwrap().remove(0);
    let asking = history.get(5).unwrap().tool_calls().next().unwrap();
    assert_eq!((&parked.call_id, &*parked.tool_name), (&asking.id, "refund"));
    let reply = agent.answer(&parked.id, true, "finance").await.unwrap().unwrap();
    assert_eq!((&*reply.text, reply.turn), ("It is paid back.", 3));
    assert_eq!(shop.refunded.load(Relaxed), 950);
    testing::check_log(session).await.unwrap();
    shop.harness.shutdown().await.unwrap();
}

async fn on_disk(name: &str, store: impl Fn(&Path) -> Bundle) {
    let stores = |folder: &Path| {
        let images = LocalAttachmentsConfig::at(folder.join("attachments"));
        (store(folder).mount(LocalAttachmentsPlugin, images), Environment::empty())
    };
    pins::each(name, async |it| write(stores(it)).await, async |it| check(stores(it)).await).await;
}

fn jsonl(folder: &Path, compression: &str) -> Bundle {
    let config = json!({ "root": folder.join("sessions"), "compression": compression });
    let id = "session-persistence-jsonl";
    Patch::new("test").configure(id, config).enable(id).into()
}

#[tokio::test]
async fn plain_logs_open() {
    on_disk("jsonl", |folder| jsonl(folder, "none")).await;
}

#[tokio::test]
async fn compressed_logs_open() {
    on_disk("zstd", |folder| jsonl(folder, "zstd")).await;
}

#[tokio::test]
async fn a_sqlite_store_opens() {
    let config = |folder: &Path| SqliteConfig::at(folder.join("sessions.db"));
    on_disk("sqlite", |folder| Bundle::new("test").mount(SqlitePlugin, config(folder))).await;
}
