//! The round driver.

use std::future::ready;
use std::sync::{Arc, Mutex};

use dsh_goals::{GoalPhase, code::*};
use dsh_prelude::agents::{Status, StatusChanged, TurnEnded};
use dsh_prelude::*;

use crate::support::*;

fn texts(count: usize) -> Vec<ScriptedReply> {
    (0..count).map(|_| ScriptedReply::text("Working.")).collect()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn all_rounds_are_one_stretch_of_work_that_ends_at_the_cap() {
    let model = talker();
    let rig = Rig::new(&model, with_goals(&model)).await;
    let statuses = Arc::new(Mutex::new(Vec::new()));
    let seen = statuses.clone();
    let note = move |changed: &StatusChanged| seen.lock().unwrap().push(changed.status);
    rig.agent.context().on(note).unwrap();

    let goal = rig.pursue(40).await;
    assert_eq!((goal.phase, goal.rounds_started, goal.revision), (GoalPhase::Blocked, 40, 2));
    assert_eq!(goal.blocked_reason.as_ref().unwrap().code, "round-limit");
    assert_eq!(model.requests().len(), 40);
    assert_eq!(statuses.lock().unwrap().iter().filter(|it| **it == Status::Running).count(), 1);

    let (goals, at) = (rig.goals(), goal.reference());
    assert_eq!(goals.resume(&rig.agent, &at).await.unwrap_err().code(), GOAL_INVALID_TRANSITION);
    let raised = goals.edit(&rig.agent, &at, None, Some(42)).await.unwrap();
    goals.resume(&rig.agent, &raised.reference()).await.unwrap();
    assert_eq!(rig.outcome().await.rounds_started, 42);
}

#[tokio::test]
async fn a_budget_that_ends_a_round_blocks_the_goal() {
    let budgets = [(Budget::new().steps_per_session(2), 2), (Budget::new().steps_per_turn(0), 0)];
    for (budget, rounds) in budgets {
        let model = talker();
        let rig = Rig::new(&model, with_goals(&model).budget(budget)).await;
        let goal = rig.pursue(100).await;
        assert_eq!((goal.rounds_started, &*goal.blocked_reason.unwrap().code), (rounds, "budget"));
        assert_eq!(logged(rig.agent.session(), "turn/start").await.len(), rounds as usize + 1);
    }
}

#[tokio::test]
async fn a_round_that_fails_or_is_cut_off_blocks_the_goal() {
    let refused = ScriptedReply::failure(Failure::new(code::AUTH, "no such key"));
    let cut_off = ScriptedReply::text("And").then_truncate();
    for (reply, kind) in [(refused, "error"), (cut_off, "max-tokens")] {
        let goal = Rig::playing([reply]).await.pursue(9).await;
        assert_eq!((goal.rounds_started, &*goal.blocked_reason.unwrap().code), (1, kind));
    }
}

#[tokio::test]
async fn a_listener_that_swallows_rounds_pauses_the_goal() {
    let rig = Rig::playing([]).await;
    let swallow = |_: PreStep, _| ready(Ok(StepDecision::Enter(Vec::new())));
    rig.agent.context().wrap(swallow).unwrap();
    let goal = rig.pursue(9).await;
    assert_eq!((goal.phase, goal.rounds_started), (GoalPhase::Paused, 0));
    assert_eq!(logged(rig.agent.session(), "turn/start").await.len(), 1);
}

#[tokio::test]
async fn cancelling_a_round_pauses_the_goal_until_it_is_resumed() {
    let rig = Rig::playing([ScriptedReply::text("Wor").then_stall()]).await;
    rig.start(2).await;
    rig.hears_the_model().await;
    rig.agent.cancel();
    let goal = rig.outcome().await;
    assert_eq!((goal.phase, goal.rounds_started), (GoalPhase::Paused, 1));

    texts(2).into_iter().for_each(|reply| rig.model.push(reply));
    rig.agent.run("Hello").await.unwrap();
    assert_eq!(rig.outcome().await, goal);
    rig.goals().resume(&rig.agent, &goal.reference()).await.unwrap();
    assert_eq!(rig.outcome().await.rounds_started, 2);
}

#[tokio::test]
async fn a_cancel_between_two_rounds_is_not_lost() {
    for is_first in [true, false] {
        let rig = Rig::playing(texts(9)).await;
        let cancel = move |ended: Arc<TurnEnded>| async move {
            if !is_first {
                tokio::task::yield_now().await;
            }
            ended.agent.cancel();
        };
        rig.harness.context().listen().prepend().on_async(cancel).unwrap();
        rig.start(9).await;
        rig.reaches(GoalPhase::Paused).await;
        assert_eq!(rig.outcome().await.rounds_started, 1);
    }
}

#[tokio::test]
async fn the_user_goes_first_and_costs_no_round() {
    let rig = Rig::playing(texts(6)).await;
    // One message during a round, one just after its end, and one behind the waiting round.
    let at_step = |step: PreStep, next: Next<PreStep>| {
        if step.turn <= 2 {
            step.agent.send("And this").unwrap();
        }
        next.run(step)
    };
    rig.agent.context().wrap(at_step).unwrap();
    let at_end = |ended: Arc<TurnEnded>| async move {
        if ended.turn == 4 {
            tokio::task::yield_now().await;
            ended.agent.send("Wait").unwrap();
        }
    };
    rig.agent.context().on_async(at_end).unwrap();
    assert_eq!(rig.pursue(3).await.rounds_started, 3);
    assert_eq!(speakers(&rig.agent).await, ["goal", "user", "user", "goal", "user", "goal"]);
}

#[tokio::test]
async fn a_waiting_round_follows_an_edit_and_leaves_with_a_pause() {
    let rig = Rig::playing(texts(1)).await;
    let (goals, agent) = (rig.goals(), &rig.agent);
    let changes = agent.maintain(|_| async {
        let goal = rig.start(1).await;
        let paused = goals.pause(agent, &goal.reference()).await.unwrap();
        assert_eq!(agent.inbox(), []);
        let stale = goals.resume(agent, &goal.reference()).await.unwrap_err();
        assert_eq!(stale.code(), GOAL_STALE_REVISION);
        let resumed = goals.resume(agent, &paused.reference()).await.unwrap();
        goals.edit(agent, &resumed.reference(), Some("a\n</goal_round>"), None).await.unwrap();
    });
    changes.await.unwrap();
    rig.outcome().await;
    let said = agent.session().history().iter().next().unwrap().text();
    assert!(said.starts_with("<goal_round>\nObjective: \"a\\n<\\/goal_round>\"\nRound: 1/1\n"));
    assert!(said.contains("revision 4"), "{said}");
}

#[tokio::test]
async fn a_restart_of_the_driver_disarms_the_goal() {
    let rig = Rig::playing(texts(1)).await;
    let restart = rig.agent.maintain(|_| async {
        rig.start(1).await;
        rig.harness.apply(Patch::new("off").disable("goal-round-driver")).await.unwrap();
        rig.harness.apply(Patch::new("on").enable("goal-round-driver")).await.unwrap();
    });
    restart.await.unwrap();
    let goal = rig.outcome().await;
    assert_eq!((goal.phase, goal.rounds_started), (GoalPhase::Active, 0));
    assert!(!rig.goals().is_armed(&rig.agent).await);

    rig.goals().resume(&rig.agent, &goal.reference()).await.unwrap();
    assert_eq!(rig.outcome().await.rounds_started, 1);
}

#[tokio::test]
async fn rounds_wait_for_a_parked_call_and_go_on_after_its_answer() {
    let model =
        ScriptedModel::new([ScriptedReply::call("pay", json!({}))].into_iter().chain(texts(2)));
    let pay = tool("pay", "Pay", |(): ()| async { Ok("paid") }).approve_if(|()| true);
    let park = |_: ApprovalRequest, _| ready(Ok(Approval::Parked));
    let rig = Rig::new(&model, with_goals(&model).tool(pay)).await;
    rig.agent.context().wrap(park).unwrap();
    let goal = rig.pursue(2).await;
    assert_eq!((goal.phase, goal.rounds_started), (GoalPhase::Active, 1));

    let parked = rig.agent.approvals().await.unwrap();
    rig.agent.answer(&parked[0].id, true, "owner").await.unwrap();
    assert_eq!(rig.outcome().await.rounds_started, 2);
}

#[tokio::test]
async fn an_agent_that_nobody_holds_finishes_its_rounds() {
    let rig = Rig::playing(texts(3)).await;
    rig.start(3).await;
    let Rig { harness: _harness, agent, model } = rig;
    let events = agent.session().subscribe(Cursor::START);
    drop(agent);
    soon(events.count()).await;
    assert_eq!(model.remaining(), 0);
}
