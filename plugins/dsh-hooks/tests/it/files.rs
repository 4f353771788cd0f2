//! Files as users write them.

use dsh_hooks::{ClaudeCodeHooksConfig, NoticeKind};
use dsh_prelude::*;

use crate::support::*;

const DENY: &str = r#""PreToolUse": [{ "hooks": [{ "type": "command", "command": "exit 2" }] }]"#;

/// Whether the file's hooks deny a call, and what is said of it.
async fn outcome(place: &Place, bytes: impl AsRef<[u8]>) -> (bool, String) {
    let agent = place.agent(ClaudeCodeHooksConfig::new(place.put("h.json", bytes))).await;
    (bash(&agent, "true").await.error.is_some(), place.told(NoticeKind::Failed).join("\n"))
}

#[tokio::test]
async fn usual_forms_are_taken() {
    let place = Place::new().await;
    for text in [
        format!("{{ {DENY} }}"),
        format!("\u{feff}{{\r\n\r\n\"hooks\": {{ {DENY} }},\r\n\"permissions\": {{}} }}\r\n"),
    ] {
        assert_eq!(outcome(&place, text).await, (true, "".into()));
    }
    for text in ["\n".into(), format!(r#"{{ "disableAllHooks": true, "hooks": {{ {DENY} }} }}"#)] {
        assert_eq!(outcome(&place, text).await, (false, "".into()));
    }
}

#[tokio::test]
async fn what_is_not_supported_is_skipped_by_name() {
    let place = Place::new().await;
    let others =
        r#""PreCompact": [{ "hooks": [] }], "Stop": [{ "hooks": [{ "type": "prompt" }] }]"#;
    let told = "h.json: the hooks for PreCompact are skipped: dsh has no such event\n\
        h.json: Stop hook 1 is skipped: its type is `prompt`, and only `command` is supported";
    assert_eq!(outcome(&place, format!("{{ {others}, {DENY} }}")).await, (true, told.into()));

    let waiting = json!({ "Stop": [{ "hooks": [{ "command": RECORD, "async": true }] }] });
    place.codex(waiting).await.run("hi").await.unwrap();
    assert!(place.told(NoticeKind::Failed)[0].contains("`async` is not supported"));
}

#[tokio::test]
async fn a_broken_file_is_told_of_and_runs_nothing() {
    let place = Place::new().await;
    for (more, cause) in [
        ("", "trailing comma at line 2"),
        (DENY, "duplicate field `PreToolUse` at line 2"),
        (r#""Stop": [{ "command": "x" }]"#, "missing field `hooks` at line 2"),
        (r#""Stop": [{ "hooks": [{ "timeout": "5" }] }]"#, "expected f64 at line 2"),
        (r#""Stop": [{ "hooks": [{ "command": "x", "timeout": -1 }] }]"#, "above 0"),
        (r#""Stop": [{ "hooks": [{}] }]"#, "Stop hook 1: it has no `command`"),
        (r#""stop": []"#, "`stop` must be spelt `Stop`"),
        (r#""PostToolUse": [{ "matcher": "(", "hooks": [] }]"#, "matcher `(` is no regular"),
    ] {
        let (denies, told) = outcome(&place, format!("{{ {DENY},\n{more} }}")).await;
        assert!(!denies && told.starts_with("h.json: ") && told.contains(cause), "{told}");
    }
    assert!(outcome(&place, b"{\n\xff}").await.1.contains("line 2 is not UTF-8"));
    assert!(outcome(&place, " ".repeat(2 << 20)).await.1.contains("larger than 1 MiB"));
    assert!(outcome(&place, r#"{"hooks":"#.repeat(9999)).await.1.contains("recursion limit"));
    place.agent(ClaudeCodeHooksConfig::new("missing.json")).await;
    assert!(place.told(NoticeKind::Failed)[0].starts_with("missing.json: No such file"));
}
