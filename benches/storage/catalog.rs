//! Finding, adding and listing sessions among many, some of them live.

use std::time::Instant;

use dsh_prelude::sessions::{Header, JsonlStore, OpenSession, Record};
use dsh_prelude::*;
use tempfile::TempDir;
use tokio::sync::OnceCell;

use crate::bench::{Bench, Median};
use crate::host::Host;
use crate::scaled;

const OWNERS: u64 = 10;

const OPERATIONS: [&str; 6] =
    ["open by id", "unknown id", "create", "newest page", "middle page", "an owner's page"];

pub(crate) fn run(bench: &mut Bench) {
    // A JSONL root has a folder for each working directory, so their number matters too.
    let cases = [
        ("jsonl", "jsonl", 10),
        ("jsonl, a directory each", "jsonl", u64::MAX),
        ("sqlite", "sqlite", 10),
    ];
    for (case, kind, directories) in cases {
        let [few, many] = [1000, 100_000].map(|stored| {
            let plan = Plan { kind, stored: scaled(stored), directories };
            measure(bench, &format!("{case}, {} stored", plan.stored), plan)
        });
        for ((operation, many), few) in OPERATIONS.iter().zip(many).zip(few) {
            bench.ratio(format!("{operation}, at 100,000 stored / at 1,000: {case}"), many, few);
        }
    }
}

fn measure(bench: &mut Bench, case: &str, plan: Plan) -> [Median; 6] {
    // Filled on first use, so that a filter skips it.
    let filled = OnceCell::new();
    let sessions = async || &filled.get_or_init(|| plan.fill()).await.host.sessions;
    let [open, unknown, create, newest, middle, owned] =
        OPERATIONS.map(|operation| format!("catalog/{operation}, {case}"));
    let (idle, mut turn) = (plan.stored - scaled(500), 0);

    let open = bench.timed(&open, 1, async || {
        turn += 7919;
        let (sessions, id) = (sessions().await, plan.header(turn % idle).id);
        let start = Instant::now();
        let open = sessions.open(&id).await.unwrap();
        let time = start.elapsed();
        open.discard().await.unwrap();
        time
    });
    let pages = [
        (newest, Listing::new()),
        (middle, Listing::new().after(&plan.header(plan.stored / 2))),
        (owned, Listing::new().owner("owner-3")),
    ];
    let [newest, middle, owned] = pages.map(|(name, listing)| {
        let expected = (0..plan.stored).filter(|number| listing.matches(&plan.header(*number)));
        let expected = expected.take(listing.limit).count();
        bench.repeated(&name, async || {
            assert_eq!(sessions().await.list(&listing).await.unwrap().len(), expected);
        })
    });
    let unknown = bench.repeated(&unknown, async || {
        let error = sessions().await.open("unknown").await.unwrap_err();
        assert_eq!(error.code(), code::SESSION_NOT_FOUND);
    });
    // Last, because it adds to the store.
    let mut number = plan.stored;
    let create = bench.repeated(&create, async || {
        number += 1;
        let open = sessions().await.create(plan.header(number)).await.unwrap();
        open.session().log_input(Message::user("Hello")).unwrap();
        open.close().await.unwrap();
    });
    if let Some(Filled { host, live, .. }) = filled.get() {
        assert_eq!(host.sessions.live().len(), live.len());
        bench.runtime.block_on(async { host.kernel.shutdown().await });
    }
    [open, unknown, create, newest, middle, owned]
}

#[derive(Clone, Copy)]
struct Plan {
    kind: &'static str,
    stored: u64,
    directories: u64,
}

struct Filled {
    host: Host,
    live: Vec<OpenSession>,
    _folder: TempDir,
}

impl Plan {
    fn header(self, number: u64) -> Header {
        let mut header = Header::new();
        (header.id, header.created_at) = (format!("session-{number}"), number as i64 * 1000);
        header.owner = Some(format!("owner-{}", number % OWNERS));
        header.cwd = Some(format!("/work/{}", number % self.directories).into());
        header
    }

    async fn fill(self) -> Filled {
        let folder = TempDir::new().unwrap();
        let host = Host::new(self.kind, folder.path()).await;
        let event = json!({
            "type": "user/message", "seq": 0, "time": 7, "surfaceOp": "append",
            "data": Message::user("Hello"),
        });
        let record = Record::decode(event.to_string().as_bytes(), "").unwrap();
        for header in (0..self.stored).map(|number| self.header(number)) {
            if self.kind == "sqlite" {
                host.store
                    .create(&header)
                    .await
                    .unwrap()
                    .append(vec![record.clone()])
                    .await
                    .unwrap();
                continue;
            }
            // As if copied in, which spares the syncs. The first listing then builds the index.
            let (path, mut lines) = (JsonlStore::new(folder.path()).path(&header), Vec::new());
            header.encode(&mut lines).and_then(|()| record.encode(&mut lines)).unwrap();
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, lines).unwrap();
        }
        let start = Instant::now();
        host.sessions.list(&Listing::new()).await.unwrap();
        println!("\nThe first listing of {} took {:.1?}", self.stored, start.elapsed());
        let mut live = Vec::new();
        for number in self.stored - scaled(500)..self.stored {
            let mut open = host.sessions.open(&self.header(number).id).await.unwrap();
            open.publish(host.kernel.context()).unwrap();
            open.session().flush().await.unwrap();
            live.push(open);
        }
        Filled { host, live, _folder: folder }
    }
}
