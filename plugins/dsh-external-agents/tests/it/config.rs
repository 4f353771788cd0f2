//! Entries, as users write them.

use dsh_external_agents::CodexConfig;
use dsh_prelude::*;

use crate::support::*;

#[tokio::test]
async fn two_entries_of_one_plugin_become_two_tools() {
    let mut stage = Stage::new(CLAUDE, "greet; say \"I am $WHO\"; finish");
    stage.config["env"]["WHO"] = "one".into();
    let mut second = stage.config.clone();
    (second["providerName"], second["env"]["WHO"]) = ("other".into(), "two".into());
    let patch = format!(
        "- insert:
    - {{ id: other, name: subagent-claude-code, config: {second} }}
    - {{ id: a, name: tool-subagent, config: {{ provider: peer, toolName: ask_one }} }}
    - id: b
      name: tool-subagent
      config: {{ provider: other, toolName: ask_two, maxDepth: provider-managed }}"
    );
    let asked = json!({ "description": "name", "prompt": "Who are you?" });
    let calls = ScriptedReply::call("ask_one", asked.clone()).and_call("ask_two", asked);
    let model = ScriptedModel::new([calls, ScriptedReply::text("done")]);
    let parent = Parent::of(stage.builder(&model).patch(Patch::yaml("tools", &patch))).await;
    soon(parent.agent.run("Ask both.")).await.unwrap();
    let uses = testing::tool_uses(parent.agent.session()).await.unwrap();
    assert_eq!(Vec::from_iter(uses.into_iter().map(|it| it.result)), ["I am one", "I am two"]);
}

#[tokio::test]
async fn a_wrong_entry_says_what_to_change() {
    for (entries, expected) in [
        ("{ name: subagent-dsh-sdk }", "`command` must name the program"),
        ("{ name: subagent-codex, config: { confined: false } }", "unknown key `confined`"),
        ("{ name: subagent-codex, config: { idleTimeoutMs: 0 } }", "must be at least 1"),
        ("{ name: subagent-codex, config: { env: { A=b: c } } }", "a name in `env`"),
        ("{ name: subagent-claude-code, config: { permissionMode: ask } }", "`dontAsk`"),
        ("{ id: a, name: subagent-codex }, { id: b, name: subagent-codex }", "`providerName`"),
    ] {
        let patch = Patch::yaml("test", format!("- insert: [{entries}]"));
        let error = builder(&silent()).patch(patch).build().await.unwrap_err();
        assert!(error.message().contains(expected), "{error}");
    }
}

#[test]
fn debug_output_holds_no_secret() {
    let mut config = CodexConfig::default();
    config.args.push("sk-one".into());
    config.env.insert("KEY".into(), "sk-two".into());
    let shown = format!("{config:?}");
    assert!(shown.contains("codex") && !shown.contains("sk-"), "{shown}");
}
