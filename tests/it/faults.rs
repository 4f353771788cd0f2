//! A cancel, an error or a panic at any point leaves a valid log and a usable agent.

use std::collections::BTreeSet;
use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use dsh_prelude::agents::{AgentFailed, AssemblePrompt, ConfigureRequest, InputClaimed};
use dsh_prelude::agents::{InputDiscarded, InputQueued, RequestFailed, StatusChanged};
use dsh_prelude::agents::{TurnEnded, TurnStopping};
use dsh_prelude::llm::LlmStream;
use dsh_prelude::tools::{ToolFinished, WidenAccess};
use dsh_prelude::*;
use parking_lot::Mutex;
use proptest::prelude::*;

use crate::support::*;

const POINTS: [&str; 26] = [
    StatusChanged::NAME,
    InputQueued::NAME,
    InputClaimed::NAME,
    InputDiscarded::NAME,
    AssemblePrompt::NAME,
    PreStep::NAME,
    ConfigureRequest::NAME,
    LlmStream::NAME,
    RequestFailed::NAME,
    WidenAccess::NAME,
    PreExecute::NAME,
    ApprovalRequest::NAME,
    Guard::NAME,
    Execute::NAME,
    PostExecute::NAME,
    ToolFinished::NAME,
    TurnStopping::NAME,
    TurnEnded::NAME,
    AgentFailed::NAME,
    "section",
    "adapter",
    "mid-stream",
    "tool",
    "store",
    "driver",
    "driver with calls open",
];

#[derive(Clone, Copy, Debug)]
enum Fault {
    Cancel,
    Error,
    Panic,
}

#[derive(Clone, Debug)]
enum Action {
    Send,
    Steer,
    Inject,
    Run,
    DropRun(u8),
    Yield(u8),
}

fn action() -> impl Strategy<Value = Action> {
    prop_oneof![
        Just(Action::Send),
        Just(Action::Steer),
        Just(Action::Inject),
        Just(Action::Run),
        (0..12_u8).prop_map(Action::DropRun),
        (0..12_u8).prop_map(Action::Yield),
    ]
}

/// Strikes at one point, at each visit whose bit is set in `pattern`, until it loses the agent.
struct Saboteur {
    point: &'static str,
    fault: Fault,
    pattern: u8,
    visits: AtomicUsize,
    strikes: AtomicUsize,
    agent: Mutex<Option<Agent>>,
    requests: Mutex<Vec<Request>>,
}

#[derive(Clone)]
struct Chaos(Arc<Saboteur>);

impl Chaos {
    fn visit(&self, point: &str) -> Result<(), Error> {
        let agent = self.0.agent.lock().clone();
        let Some(agent) = agent.filter(|_| point == self.0.point) else { return Ok(()) };
        if self.0.pattern >> (self.0.visits.fetch_add(1, SeqCst) % 8) & 1 == 0 {
            return Ok(());
        }
        self.0.strikes.fetch_add(1, SeqCst);
        match self.0.fault {
            Fault::Cancel => agent.cancel(),
            Fault::Error => return Err(boom()),
            // Unlike `panic!`, this prints nothing.
            Fault::Panic => std::panic::resume_unwind(Box::new("sabotage")),
        }
        Ok(())
    }

    fn on<E: Event<Mode = mode::Emit>>(&self, cx: &Context) {
        let chaos = self.clone();
        cx.on(move |_: &E| chaos.visit(E::NAME)).unwrap();
    }

    /// On the way in and on the way out.
    fn wrap<E: Event<Mode: mode::IsWaterfall>>(&self, cx: &Context) {
        let chaos = self.clone();
        let listener = move |event: E, next: Next<E>| {
            let (chaos, inner) = (chaos.clone(), chaos.visit(E::NAME).map(|()| next.run(event)));
            async move {
                let answer = inner?.await;
                chaos.visit(E::NAME).and(answer)
            }
        };
        cx.listen().prepend().wrap(listener).unwrap();
    }

    fn listen(&self, cx: &Context) {
        self.on::<StatusChanged>(cx);
        self.on::<InputQueued>(cx);
        self.on::<InputClaimed>(cx);
        self.on::<InputDiscarded>(cx);
        self.on::<ToolFinished>(cx);
        self.on::<AgentFailed>(cx);
        self.wrap::<AssemblePrompt>(cx);
        self.wrap::<PreStep>(cx);
        self.wrap::<ConfigureRequest>(cx);
        self.wrap::<LlmStream>(cx);
        self.wrap::<RequestFailed>(cx);
        self.wrap::<WidenAccess>(cx);
        self.wrap::<PreExecute>(cx);
        self.wrap::<ApprovalRequest>(cx);
        self.wrap::<Execute>(cx);
        self.wrap::<PostExecute>(cx);
        let [guard, stopping, ended, section] = [(); 4].map(|()| self.clone());
        cx.on(move |_: &Guard| guard.visit(Guard::NAME).map(|()| None)).unwrap();
        let stop = move || stopping.visit(TurnStopping::NAME).map(|()| None);
        cx.on_async(move |_: Arc<TurnStopping>| ready(stop())).unwrap();
        cx.on_async(move |_: Arc<TurnEnded>| ready(ended.visit(TurnEnded::NAME))).unwrap();
        let text = move |_: &Agent| format!("{:?}", section.visit("section"));
        let prompt = cx.require::<SystemPrompt>().unwrap();
        prompt.section(cx, Section::computed("section", 1, text)).unwrap();
    }
}

#[async_trait]
impl LlmAdapter for Chaos {
    async fn stream(&self, request: Request) -> Result<ChunkStream, Failure> {
        let count = {
            let mut requests = self.0.requests.lock();
            requests.push(request.clone());
            requests.len()
        };
        self.visit("adapter")?;
        let last = request.messages.last().unwrap();
        let reply = match last.text().as_str() {
            "refuse" => fail(code::AUTH),
            _ if count % 5 == 0 => fail(code::SERVER),
            _ if last.tool_result().is_some() => say("all done"),
            _ => say("on it").and_call("work", json!({})).and_call("work", json!({})),
        };
        let (chunks, chaos) = (ScriptedModel::new([reply]).stream(request).await?, self.clone());
        let visit = move |(index, chunk)| {
            let visited = if index == 1 { chaos.visit("mid-stream") } else { Ok(()) };
            async move {
                yields(1).await;
                visited.map_err(Failure::from).and(chunk)
            }
        };
        Ok(chunks.enumerate().then(visit).boxed())
    }

    fn retry_policy(&self) -> llm::RetryPolicy {
        oks(0).retry_policy()
    }
}

#[async_trait]
impl Driver for Chaos {
    async fn step(&self, turn: &mut Turn) -> Result<Flow, EndReason> {
        self.visit("driver")?;
        let mut step = turn.open_step().await?;
        let reply = step.request().await?;
        self.visit("driver with calls open")?;
        step.run_tools(&reply).await?;
        step.close().await
    }
}

async fn survives(chaos: Chaos, actions: Vec<Action>) {
    let [in_store, in_tool] = [(); 2].map(|()| chaos.clone());
    let disk = Disk::new(move |_| in_store.visit("store"));
    let work = tool("work", "Works", move |(): ()| {
        let chaos = in_tool.clone();
        async move {
            yields(1).await;
            Ok(chaos.visit("tool")?)
        }
    });
    let work = work.access(|()| Access::none()).approve_if(|()| true);
    let builder = testing::harness(&oks(0)).adapter("chaos", chaos.clone()).model("chaos/x");
    let builder = builder.plugin(disk.plugin(), ()).tool(work).approver(async |_| true);
    let harness = builder.build().await.unwrap();
    if chaos.0.point.starts_with("driver") {
        harness.apply(Patch::new("test").disable("agent-loop")).await.unwrap();
        harness.context().provide::<dyn Driver>(Arc::new(chaos.clone())).unwrap();
    }
    let (agent, queued, left) =
        (harness.agent().await.unwrap(), Heard::default(), Heard::default());
    queued.on(agent.context(), |event: &InputQueued| event.message.id().into());
    left.on(agent.context(), |event: &InputClaimed| event.message.id().into());
    left.on(agent.context(), |event: &InputDiscarded| event.message.id().into());
    chaos.listen(agent.context());
    *chaos.0.agent.lock() = Some(agent.clone());

    for action in actions {
        match action {
            Action::Send => agent.send("sent").unwrap(),
            Action::Steer => agent.steer("steered").unwrap(),
            Action::Inject => agent.inject("injected").unwrap(),
            Action::Run => drop(agent.run("run").await),
            Action::DropRun(count) => {
                let _dropped = agent.stream("dropped");
                yields(count).await;
            }
            Action::Yield(count) => yields(count).await,
        }
    }
    // Each round passes every point, so the fault strikes at least once.
    for round in 0.. {
        assert!(round < 16, "no {:?} struck at `{}`", chaos.0.fault, chaos.0.point);
        let withdrawn = Message::user("withdrawn");
        agent.inject(withdrawn.clone()).and(agent.withdraw(withdrawn.id())).unwrap();
        for text in ["work", "refuse"] {
            drop(agent.run(text).await);
        }
        if chaos.0.strikes.load(SeqCst) > 0 {
            break;
        }
    }
    agent.idle().await;
    *chaos.0.agent.lock() = None;
    // A write that had already met its fault must not fail the last turn.
    drop(agent.session().flush().await);
    testing::check_log(agent.session()).await.unwrap();

    assert_eq!(agent.run("work").await.unwrap().text, "all done");
    assert!(call_codes(&agent).await.ends_with(&["ok".into(), "ok".into()]));
    agent.dispose().await.unwrap();
    testing::check_log(agent.session()).await.unwrap();
    let requests = std::mem::take(&mut *chaos.0.requests.lock());
    testing::check_requests(agent.session(), &requests).await.unwrap();
    assert_eq!(disk.len(), agent.session().next_seq());

    until(|| left.all().len() >= queued.all().len()).await;
    assert_eq!(left.all().len(), queued.all().len());
    assert_eq!(BTreeSet::from_iter(left.all()), BTreeSet::from_iter(queued.all()));
    harness.shutdown().await.unwrap();
}

fn at_every_point(fault: Fault) {
    for (seed, point) in (0..).zip(POINTS) {
        let inputs = (1..=u8::MAX, prop::collection::vec(action(), 1..8));
        property(3, 100 * fault as u64 + seed, inputs, async |(pattern, actions)| {
            let (visits, strikes, agent, requests) = Default::default();
            let saboteur = Saboteur { point, fault, pattern, visits, strikes, agent, requests };
            survives(Chaos(Arc::new(saboteur)), actions).await;
        });
    }
}

#[test]
fn an_agent_survives_a_cancel_at_any_point() {
    at_every_point(Fault::Cancel);
}

#[test]
fn an_agent_survives_an_error_at_any_point() {
    at_every_point(Fault::Error);
}

#[test]
fn an_agent_survives_a_panic_at_any_point() {
    at_every_point(Fault::Panic);
}
