//! The host's checks.

use std::future::ready;
use std::sync::Arc;

use dsh_goals::{Claim, GoalPhase, Goals, code::*, goal_check};
use dsh_prelude::*;
use dsh_workspace::{BashPlugin, LocalSubprocessPlugin, SandboxPlugin, SandboxPolicyPlugin};
use tempfile::TempDir;

use crate::support::*;

/// Claims success once in each round.
fn boaster() -> ScriptedModel {
    ScriptedModel::from_fn(|request| {
        let mut newest_first = request.messages.iter().collect::<Vec<_>>().into_iter().rev();
        match newest_first.find(|it| ["goal", "tool"].contains(&it.source().kind())) {
            Some(round) if round.tool_result().is_none() => {
                ScriptedReply::call("update_goal", update(1, "complete"))
            }
            _ => ScriptedReply::text("So."),
        }
    })
}

#[tokio::test]
async fn a_goal_is_complete_only_once_every_check_passes() {
    let from_round = |least: u32| {
        goal_check("tests", move |claim: Claim| {
            ready(if claim.goal.rounds_started >= least {
                Ok(())
            } else {
                Err(format!("under {least}"))
            })
        })
    };
    let model = boaster();
    let mut rig = Rig::new(&model, with_goals(&model).plugin(from_round(2), ())).await;
    let with_own = |least| rig.harness.agent().plugin(from_round(least), ());
    let (strict, lax) = (with_own(3).await.unwrap(), with_own(0).await.unwrap());
    for (agent, rounds) in [(rig.agent.clone(), 2), (lax, 2), (strict, 3)] {
        rig.agent = agent;
        let goal = rig.pursue(9).await;
        assert_eq!((goal.phase, goal.rounds_started), (GoalPhase::Complete, rounds));
    }
    assert_eq!(rig.codes().await, [GOAL_CHECK_FAILED, GOAL_CHECK_FAILED, "ok"]);
    assert!(rig.uses().await[1].result.ends_with("a check failed: under 3"));
}

#[tokio::test]
async fn a_check_that_panics_fails_and_the_host_may_overrule_it() {
    let model = boaster();
    let broken = goal_check("broken", |_| async { panic!("no verdict") });
    let rig = Rig::new(&model, with_goals(&model).plugin(broken, ())).await;
    let goal = rig.pursue(1).await;
    assert_eq!((goal.phase, rig.codes().await), (GoalPhase::Blocked, vec![code::PANIC.into()]));
    let overruled = rig.goals().complete(&rig.agent, &goal.reference()).await.unwrap();
    assert_eq!((overruled.phase, overruled.blocked_reason), (GoalPhase::Complete, None));
}

#[tokio::test]
async fn a_goal_that_was_edited_during_its_check_is_not_completed() {
    let edit_meanwhile = goal_check("slow", |Claim { agent, goal, .. }| async move {
        let goals: Arc<Goals> = agent.context().require().unwrap();
        goals.edit(&agent, &goal.reference(), Some("More"), None).await.unwrap();
        Ok(())
    });
    let model = boaster();
    let rig = Rig::new(&model, with_goals(&model).plugin(edit_meanwhile, ())).await;
    assert_eq!(rig.pursue(1).await.phase, GoalPhase::Blocked);
    assert_eq!(rig.codes().await, [GOAL_STALE_REVISION]);
}

fn check_patch(config: &str) -> Patch {
    Patch::yaml("test", format!("- insert: [{{ name: goal-check-command, config: {config} }}]"))
}

fn with_shell(model: &ScriptedModel, folder: &TempDir, config: &str) -> HarnessBuilder {
    let environment = Environment::empty().with_var("PATH", std::env::var("PATH").unwrap());
    with_goals(model)
        .environment(environment.with_cwd(folder.path()))
        .plugin(LocalSubprocessPlugin, Default::default())
        .plugin(BashPlugin, Default::default())
        .patch(check_patch(config))
}

#[tokio::test]
async fn a_command_judges_the_goal_and_the_model_reads_its_output() {
    let (model, folder) = (boaster(), TempDir::new().unwrap());
    let script = "test -e ran && exit; touch ran; seq 100000; echo 2 failed >&2; exit 3";
    std::fs::write(folder.path().join("test.sh"), script).unwrap();
    let rig = Rig::new(&model, with_shell(&model, &folder, "{ command: bash test.sh }")).await;
    let goal = rig.pursue(9).await;
    assert_eq!((goal.phase, goal.rounds_started), (GoalPhase::Complete, 2));
    let read = rig.uses().await.remove(0).result;
    assert!(read.contains("`bash test.sh` exited with 3\n[stdout]\n1\n2\n"), "{read:.200}");
    assert!(read.ends_with("100000\n[stderr]\n2 failed") && read.len() < 9_000);
}

#[tokio::test]
async fn a_command_that_times_out_or_has_no_shell_fails() {
    let (model, folder) = (boaster(), TempDir::new().unwrap());
    let slow = with_shell(&model, &folder, "{ command: sleep 50, timeoutMs: 20 }");
    let no_shell = with_goals(&model).patch(check_patch("{ command: exit 0 }"));
    for (builder, why) in [(slow, "timed out after 20 ms"), (no_shell, "no shell is mounted")] {
        let rig = Rig::new(&model, builder).await;
        assert_eq!(rig.pursue(1).await.phase, GoalPhase::Blocked);
        assert!(rig.uses().await[0].result.contains(why));
    }
    let empty = with_goals(&model).patch(check_patch("{ command: ' ' }")).build().await;
    assert!(empty.unwrap_err().to_string().contains("the command is empty"));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_command_runs_in_the_sessions_sandbox() {
    for (mode, may_write) in [("read-only", false), ("workspace-write", true)] {
        let (model, folder) = (boaster(), TempDir::new().unwrap());
        let policy = serde_json::from_value(json!({ "mode": mode })).unwrap();
        let builder = with_shell(&model, &folder, "{ command: touch made }")
            .plugin(SandboxPlugin, Default::default())
            .plugin(SandboxPolicyPlugin, policy);
        let goal = Rig::new(&model, builder).await.pursue(1).await;
        assert_eq!(goal.phase == GoalPhase::Complete, may_write);
        assert_eq!(folder.path().join("made").exists(), may_write);
    }
}
