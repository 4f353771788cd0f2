//! Approvals that are answered by id: while the turn waits, or later by another harness.

use std::sync::Arc;

use dsh_prelude::tools::ParkedCalls;
use dsh_prelude::*;
use parking_lot::Mutex;
use tempfile::TempDir;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Payment {
    euros: u64,
}

/// A store, and the world that outlives each process.
struct Bank {
    folder: TempDir,
    paid: Arc<Mutex<Vec<u64>>>,
    model: ScriptedModel,
}

impl Bank {
    fn new() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            paid: Arc::default(),
            model: ScriptedModel::new([]),
        }
    }

    fn builder(&self) -> HarnessBuilder {
        let paid = self.paid.clone();
        let pay = tool("pay", "Pay", move |payment: Payment| {
            paid.lock().push(payment.euros);
            async { Ok("paid") }
        });
        testing::harness(&self.model)
            .tool(pay.approve_if(|it| it.euros > 100).preview(|it| format!("€{}", it.euros)))
            .approver(|_| async { Approval::Parked })
            .store_sessions_in(self.folder.path())
    }

    /// Parks a payment of 500 between two small ones, shuts down, and gives the approval's id.
    async fn park(&self, builder: HarnessBuilder) -> String {
        let pay = |euros: u64| json!({ "euros": euros });
        self.model.push(
            ScriptedReply::call("pay", pay(1)).and_call("pay", pay(500)).and_call("pay", pay(2)),
        );
        let harness = builder.build().await.unwrap();
        let agent = harness.agent().id("chat").await.unwrap();
        assert_eq!(agent.run("Pay them.").await.unwrap_err().code(), code::SUSPENDED);
        let uses = testing::tool_uses(agent.session()).await.unwrap();
        let errors: Vec<_> = uses.iter().map(|used| used.error.as_deref()).collect();
        assert_eq!(errors, [None, Some(code::TOOL_PARKED), Some(code::TOOL_SUSPENDED)]);
        let parked = agent.approvals().await.unwrap();
        assert_eq!(parked[0].preview.as_deref(), Some("€500"));
        harness.shutdown().await.unwrap();
        parked[0].id.clone()
    }

    async fn reopen(&self, builder: HarnessBuilder) -> (Harness, Agent) {
        let harness = builder.build().await.unwrap();
        let agent = harness.agent().open("chat").await.unwrap();
        (harness, agent)
    }

    fn last_heard(&self) -> Vec<String> {
        let said = |message: &Message| {
            message.tool_result().map_or_else(|| message.text(), ToolResult::text)
        };
        self.model.requests().last().unwrap().messages.iter().map(said).skip(5).collect()
    }
}

async fn decision(agent: &Agent) -> Value {
    let events = agent.session().events().await.unwrap();
    json!(events.iter().find(|event| event.kind() == "approval/decided"))["data"].clone()
}

#[tokio::test]
async fn a_later_grant_runs_the_logged_call_once_and_the_log_says_who_gave_it() {
    let bank = Bank::new();
    let id = bank.park(bank.builder()).await;

    let harness = bank.builder().build().await.unwrap();
    let sessions = harness.sessions().unwrap();
    let header = sessions.header("chat").await.unwrap();
    let calls = sessions.project::<ParkedCalls>("chat").await.unwrap();
    let waiting: Vec<_> =
        calls.waiting(&header).map(|call| (&*call.id, &*call.arguments)).collect();
    assert_eq!(waiting, [(&*id, r#"{"euros":500}"#)]);

    let (harness, agent) = bank.reopen(bank.builder()).await;
    bank.model.push(ScriptedReply::text("All paid."));
    let (first, second) =
        tokio::join!(agent.answer(&id, true, "finance"), agent.answer(&id, true, "other"));
    assert_eq!(first.unwrap().unwrap().text, "All paid.");
    assert_eq!(second.unwrap_err().code(), code::APPROVAL_NOT_FOUND);
    assert_eq!(bank.last_heard().last().unwrap(), "paid");
    assert_eq!(
        decision(&agent).await,
        json!({ "id": id, "outcome": "allowed-once", "by": "finance" })
    );
    testing::check_log(agent.session()).await.unwrap();
    testing::check_requests(agent.session(), &bank.model.requests()).await.unwrap();
    harness.shutdown().await.unwrap();

    let (_harness, agent) = bank.reopen(bank.builder()).await;
    bank.model.push(ScriptedReply::call("pay", json!({ "euros": 500 })));
    assert_eq!(agent.run("Again.").await.unwrap_err().code(), code::SUSPENDED);
    assert_eq!(*bank.paid.lock(), [1, 500]);
}

#[tokio::test]
async fn a_reviewer_that_shuts_down_right_after_its_answer_loses_no_grant() {
    let bank = Bank::new();
    let id = bank.park(bank.builder()).await;
    let (harness, agent) = bank.reopen(bank.builder()).await;
    bank.model.push(ScriptedReply::call("pay", json!({ "euros": 600 })));
    assert_eq!(agent.answer(&id, true, "finance").await.unwrap_err().code(), code::SUSPENDED);

    bank.model.push(ScriptedReply::text("All paid."));
    let id = agent.approvals().await.unwrap().remove(0).id;
    let reply = agent.answer(&id, true, "finance").await.unwrap().unwrap();
    harness.shutdown().await.unwrap();
    assert_eq!((&*reply.text, &*bank.paid.lock()), ("All paid.", &vec![1, 500, 600]));
}

#[tokio::test]
async fn a_rejection_an_expiry_and_a_grant_that_is_too_late_run_nothing() {
    let no_time = Patch::new("test").configure("approval", json!({ "parkedTtlMs": 0 }));
    let cases = [
        (Approval::Rejected, Patch::new("none"), None, "was rejected"),
        (Approval::Cancelled, Patch::new("none"), None, "no answer in time"),
        (Approval::AllowedOnce, no_time, Some(code::INVALID_APPROVAL), "no answer in time"),
    ];
    for (answer, patch, error, told) in cases {
        let bank = Bank::new();
        let id = bank.park(bank.builder().patch(patch)).await;
        let (_harness, agent) = bank.reopen(bank.builder()).await;
        bank.model.push(ScriptedReply::text("I see."));
        assert_eq!(
            agent.answer(&id, answer, "finance").await.err().as_ref().map(RunError::code),
            error
        );
        agent.wake();
        agent.idle().await;
        assert!(bank.last_heard()[0].contains(told), "{:?}", bank.last_heard());
        let outcome = if error.is_some() { Approval::Cancelled } else { answer };
        assert_eq!(
            decision(&agent).await,
            json!({ "id": id, "outcome": outcome, "by": "finance" })
        );
        assert_eq!((agent.approvals().await.unwrap().len(), &*bank.paid.lock()), (0, &vec![1]));
    }
}

#[tokio::test]
async fn a_granted_call_still_meets_guards_and_a_fork_cannot_grant_it() {
    let bank = Bank::new();
    let id = bank.park(bank.builder()).await;
    let (harness, agent) = bank.reopen(bank.builder()).await;
    let fork = harness.agent().fork(agent.session(), None).await.unwrap();
    assert_eq!(
        fork.answer(&id, true, "finance").await.unwrap_err().code(),
        code::APPROVAL_NOT_FOUND
    );

    harness.context().on(|_: &Guard| Some("payments are frozen".to_owned())).unwrap();
    bank.model.push(ScriptedReply::text("I see."));
    agent.answer(&id, true, "finance").await.unwrap();
    assert_eq!(bank.last_heard().last().unwrap(), "Error: payments are frozen");
    assert_eq!(*bank.paid.lock(), [1]);
}

#[tokio::test]
async fn a_grant_that_was_stored_without_its_notice_runs_at_the_next_resume() {
    let bank = Bank::new();
    let id = bank.park(bank.builder()).await;
    let (harness, agent) = bank.reopen(bank.builder()).await;
    let approvals = harness.context().require::<tools::Approvals>().unwrap();
    approvals
        .decide(agent.context(), agent.session(), &id, Approval::AllowedOnce, "finance")
        .await
        .unwrap();
    harness.shutdown().await.unwrap();

    bank.model.push(ScriptedReply::text("All paid."));
    let (_harness, _agent) = bank.reopen(bank.builder()).await;
    crate::support::until(|| bank.model.remaining() == 0).await;
    assert_eq!(*bank.paid.lock(), [1, 500]);
}

#[tokio::test]
async fn a_call_that_another_tool_made_cannot_be_parked() {
    let bank = Bank::new();
    let outer = tool_with_context("outer", "Pay", |(): (), cx| async move {
        cx.call_tool("pay", json!({ "euros": 500 })).await
    });
    let (_harness, agent) = bank.reopen(bank.builder().tool(outer)).await;
    bank.model.push(ScriptedReply::call("outer", json!({})));
    bank.model.push(ScriptedReply::text("I could not."));
    agent.run("Pay.").await.unwrap();
    assert_eq!(decision(&agent).await["outcome"], "unavailable");
    assert!(agent.approvals().await.unwrap().is_empty() && bank.paid.lock().is_empty());
}

#[tokio::test]
async fn the_turn_of_an_answer_can_be_streamed_and_goes_on_if_the_stream_is_dropped() {
    let bank = Bank::new();
    let id = bank.park(bank.builder()).await;
    let (_harness, agent) = bank.reopen(bank.builder()).await;
    bank.model.push(ScriptedReply::call("pay", json!({ "euros": 600 })));
    drop(agent.stream_answer(&id, true, "reviewer").await.unwrap().unwrap());
    agent.idle().await;
    assert_eq!(*bank.paid.lock(), [1, 500]);

    bank.model.push(ScriptedReply::text("All paid."));
    let id = agent.approvals().await.unwrap().remove(0).id;
    let turn = agent.stream_answer(&id, true, "reviewer").await.unwrap().unwrap();
    let notice = turn.message().clone();
    assert_eq!(turn.updates().try_collect::<String>().await.unwrap(), "All paid.");
    assert!(agent.session().history().iter().any(|message| message.id() == notice.id()));
}

/// An agent whose approver never answers, in a turn that has just asked about a payment of 500.
async fn asking(bank: &Bank) -> (Harness, Agent, TurnStream, String) {
    bank.model.push(ScriptedReply::call("pay", json!({ "euros": 500 })));
    bank.model.push(ScriptedReply::text("Done."));
    let harness = bank.builder().build().await.unwrap();
    let agent = harness.agent().approver(|_| std::future::pending::<bool>()).await.unwrap();
    let turn = agent.stream("Pay.");
    let mut updates = Update::of(agent.session().subscribe(Cursor::START));
    loop {
        if let Update::ApprovalAsked { id, .. } = updates.try_next().await.unwrap().unwrap() {
            return (harness, agent, turn, id);
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_turn_that_still_waits_takes_one_answer_by_id_even_after_a_reload() {
    for (allowed, outcome, paid) in [(true, "allowed-once", &[500][..]), (false, "rejected", &[])] {
        let bank = Bank::new();
        let (harness, agent, turn, id) = asking(&bank).await;
        let restart = Patch::new("test").configure("approval", json!({ "parkedTtlMs": 9 }));
        harness.apply(restart).await.unwrap();
        let [pending] = <[_; 1]>::try_from(agent.approvals().await.unwrap()).unwrap();
        assert_eq!(
            (&pending.id, &*pending.arguments, pending.parked_at),
            (&id, r#"{"euros":500}"#, None)
        );

        assert_eq!(agent.answer(&id, allowed, "finance").await.unwrap(), None);
        let again = agent.answer(&id, !allowed, "other").await.unwrap_err();
        assert_eq!(again.code(), code::APPROVAL_NOT_FOUND);
        let updates: Vec<_> = turn.updates().try_collect().await.unwrap();
        let call = json!(updates[0])["callId"].clone();
        let mut ended = json!({ "type": "tool-ended", "callId": call, "isError": !allowed });
        if !allowed {
            ended["code"] = code::TOOL_DENIED.into();
        }
        assert_eq!(
            json!(updates),
            json!([
                { "type": "tool-called", "callId": call, "toolName": "pay" },
                { "type": "approval-asked", "id": id, "callId": call, "toolName": "pay" },
                { "type": "approval-decided", "id": id, "outcome": outcome },
                ended,
                { "type": "text", "text": "Done." },
            ])
        );
        assert_eq!(decision(&agent).await["by"], "finance");
        assert_eq!((agent.approvals().await.unwrap().len(), &bank.paid.lock()[..]), (0, paid));
    }
}

#[tokio::test]
async fn a_waiting_call_can_be_parked_by_id_and_granted_later() {
    let bank = Bank::new();
    let (_harness, agent, turn, id) = asking(&bank).await;
    agent.answer(&id, Approval::Parked, "shutdown").await.unwrap();
    let updates: Vec<_> = turn.updates().collect().await;
    let [called, parked, ended] = [0, 2, 3].map(|at| json!(updates[at].as_ref().ok()));
    assert_eq!(
        [&parked["type"], &parked["id"], &ended["code"]],
        ["approval-parked", &id, code::TOOL_PARKED]
    );
    assert_eq!(parked["callId"], called["callId"]);
    assert_eq!(updates.last().unwrap().as_ref().unwrap_err().code(), code::SUSPENDED);
    let [pending] = <[_; 1]>::try_from(agent.approvals().await.unwrap()).unwrap();
    assert!(pending.parked_at.is_some());
    let sequel = agent.stream_answer(&id, true, "finance").await.unwrap().unwrap();
    let updates: Vec<_> = sequel.updates().try_collect().await.unwrap();
    assert_eq!(
        json!(updates[0])["callId"].as_str(),
        Some(parked["grantedCallId"].as_str().unwrap())
    );
    assert_eq!((updates[2].to_string(), &bank.paid.lock()[..]), ("Done.".into(), &[500][..]));
}

#[tokio::test]
async fn a_waiting_call_is_no_other_agents_to_answer_and_goes_with_a_cancel() {
    let bank = Bank::new();
    let (harness, agent, turn, id) = asking(&bank).await;
    let child = Agent::builder(agent.context()).await.unwrap();
    let stranger = harness.agent().await.unwrap();
    let cannot_answer = async |agent: &Agent| {
        assert_eq!(agent.approvals().await.unwrap(), []);
        let refusal = agent.answer(&id, true, "finance").await.unwrap_err();
        assert_eq!(refusal.code(), code::APPROVAL_NOT_FOUND);
    };
    cannot_answer(&child).await;
    cannot_answer(&stranger).await;

    agent.cancel();
    assert_eq!(turn.reply().await.unwrap_err().code(), code::ABORTED);
    cannot_answer(&agent).await;
    assert_eq!(decision(&agent).await["outcome"], "cancelled");
    assert!(bank.paid.lock().is_empty());
}

#[tokio::test]
async fn a_detached_turn_still_waits_when_its_stream_is_gone() {
    let bank = Bank::new();
    let (_harness, agent, turn, id) = asking(&bank).await;
    drop(turn.detach());
    agent.answer(&id, true, "finance").await.unwrap();
    agent.idle().await;
    assert_eq!(*bank.paid.lock(), [500]);
}

#[tokio::test]
async fn a_grant_runs_under_a_driver_that_neither_asks_a_model_nor_runs_tools() {
    struct Canned;
    #[async_trait]
    impl Driver for Canned {
        async fn step(&self, turn: &mut Turn) -> Result<Flow, EndReason> {
            turn.open_step().await?.say(vec![Block::text("Noted.")])?;
            Ok(Flow::Done)
        }
    }
    let bank = Bank::new();
    let id = bank.park(bank.builder()).await;
    let (_harness, agent) = bank.reopen(bank.builder().driver(Canned)).await;
    let reply = agent.answer(&id, true, "finance").await.unwrap().unwrap();
    assert_eq!((&*reply.text, reply.steps, &bank.paid.lock()[..]), ("Noted.", 2, &[1, 500][..]));
    testing::check_log(agent.session()).await.unwrap();
}
