//! What holds wherever the tools run.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use dsh_prelude::workspace::sandbox::Confinement;
use dsh_prelude::workspace::{Fs, Shell, Subprocess, conformance};
use dsh_prelude::*;

use crate::site::{Site, World, bash, contains, edit, eventually, is_locked, read, with, write};

in_worlds! {
    the_providers_conform: unconfined landlock bubblewrap piped ssh;
    an_edit_keeps_the_mark_endings_mode_and_link: landlock piped ssh;
    what_is_not_text_or_not_a_file_is_refused: landlock piped ssh;
    a_command_runs_in_the_working_directory: landlock bubblewrap piped ssh;
    no_child_outlives_a_timeout: unconfined landlock bubblewrap piped ssh;
    no_child_outlives_a_cancel: unconfined landlock bubblewrap piped ssh;
    a_child_that_holds_the_pipes_delays_nothing_and_ends_at_shutdown: unconfined landlock bubblewrap piped ssh;
    not_even_an_orphan_with_a_new_session_and_no_variables_escapes: landlock bubblewrap;
    a_confined_call_fails_on_another_machine: piped;
}

async fn the_providers_conform(world: World) {
    let site = Site::new(world).await;
    let (folder, mut limits) = (site.path(""), Confinement::default());
    limits.writable.push(folder.clone());
    let limits = matches!(world, World::Landlock | World::Bubblewrap).then(|| Arc::new(limits));
    conformance::check_fs(&*site.service::<dyn Fs>(), &folder, limits.clone()).await.unwrap();
    conformance::check_subprocess(&*site.service::<dyn Subprocess>(), &folder, limits.clone())
        .await
        .unwrap();
    conformance::check_shell(&*site.service::<dyn Shell>(), &folder, limits).await.unwrap();
    site.harness.shutdown().await.unwrap();
}

async fn an_edit_keeps_the_mark_endings_mode_and_link(world: World) {
    let site = Site::new(world).await;
    let mode = |name| site.path(name).metadata().unwrap().permissions().mode() & 0o7777;
    site.put("real", "\u{FEFF}a\r\nb\r\n");
    std::fs::set_permissions(site.path("real"), PermissionsExt::from_mode(0o751)).unwrap();
    site.link("link", "real");
    assert_eq!(site.ok(read("link")).await, "1: a\n2: b\n[end of file: 2 lines]");
    site.ok(edit("link", "b", "x\ny")).await;
    assert_eq!(
        (site.get("real").unwrap(), mode("real")),
        ("\u{FEFF}a\r\nx\r\ny\r\n".into(), 0o751)
    );
    assert!(site.path("link").is_symlink());

    site.ok(write("new/-file", "")).await;
    site.ok(bash(": >ordinary")).await;
    assert_eq!(mode("new/-file"), mode("ordinary"));
    assert_eq!(site.path("new").read_dir().unwrap().count(), 1);
}

async fn what_is_not_text_or_not_a_file_is_refused(world: World) {
    let site =
        Site::with(world, json!({}), json!([{ "id": "fs-observation-policy", "disabled": true }]))
            .await;
    site.put("gbk", b"a \xD6\xD0");
    site.ok(bash("mkfifo fifo")).await;
    for call in [read("gbk"), edit("gbk", "a", "b"), write("gbk", "b")] {
        contains(&site.fails(call, code::FS_NOT_TEXT).await, "not UTF-8 at byte 2");
    }
    assert_eq!(std::fs::read(site.path("gbk")).unwrap(), b"a \xD6\xD0");
    for call in [read("fifo"), write("fifo", ""), write("new/", "")] {
        site.fails(call, code::FS_NOT_REGULAR_FILE).await;
    }
}

async fn a_command_runs_in_the_working_directory(world: World) {
    let site = Site::new(world).await;
    let text = site
        .ok(bash(r"pwd; echo $DSH_SESSION_ID >/dev/stdout; printf 'no end\377' >&2; exit 3"))
        .await;
    let (folder, id) = (site.path(""), site.agent.id());
    assert_eq!(
        text,
        format!("{}\n{id}\n[stderr]\nno end\u{FFFD}\n[exit code: 3]", folder.display())
    );
}

/// An orphan in a session of its own that ignores SIGTERM, and holds `lock` while it lives.
fn daemon(prefix: &str) -> String {
    format!(
        r#"exec 9>lock; flock 9; {prefix} setsid -f sh -c 'trap "" TERM; : >up; exec sleep 600'; until [ -e up ]; do sleep 0.01; done"#
    )
}

async fn no_child_outlives_a_timeout(world: World) {
    let site = Site::new(world).await;
    let command = bash(&format!("{}; echo so far; sleep 600", daemon("")));
    // A slow machine may not get that far in time.
    for limit in [500, 5000, 50_000] {
        let text = site.ok(with(command.clone(), "timeoutMs", limit)).await;
        contains(&text, &format!("[timed out after {limit}ms]"));
        if text.starts_with("so far\n") {
            return assert!(!is_locked(&site.path("lock")));
        }
    }
    panic!("the command never started");
}

async fn cancel_once_up(site: &Site, daemon: &str) {
    site.model
        .push(ScriptedReply::call("bash", json!({ "command": format!("{daemon}; sleep 600") })));
    site.agent.send("Go on.").unwrap();
    eventually(|| site.path("up").exists()).await;
    assert!(is_locked(&site.path("lock")));
    site.agent.cancel();
    site.agent.idle().await;
    eventually(|| !is_locked(&site.path("lock"))).await;
}

async fn no_child_outlives_a_cancel(world: World) {
    cancel_once_up(&Site::new(world).await, &daemon("")).await;
}

async fn not_even_an_orphan_with_a_new_session_and_no_variables_escapes(world: World) {
    cancel_once_up(&Site::new(world).await, &daemon("env -i")).await;
}

async fn a_child_that_holds_the_pipes_delays_nothing_and_ends_at_shutdown(world: World) {
    let site = Site::new(world).await;
    assert_eq!(site.ok(bash(&format!("{}; echo started", daemon("")))).await, "started\n");
    assert!(is_locked(&site.path("lock")));
    site.harness.shutdown().await.unwrap();
    assert!(!is_locked(&site.path("lock")));
}

async fn a_confined_call_fails_on_another_machine(world: World) {
    let site = Site::with(world, json!({ "mode": "workspace-write" }), json!([])).await;
    for call in [bash(": >made"), write("made", ""), read("made")] {
        contains(&site.fails(call, code::SANDBOX_UNAVAILABLE).await, "danger-full-access");
    }
    assert_eq!(site.get("made"), None);
}

async fn reached_by(command: Value) -> Site {
    let config = json!({ "command": command, "cwd": "/", "connectTimeoutMs": 20_000 });
    Site::with(World::Piped, json!({}), json!([{ "id": "remote-world", "config": config }])).await
}

#[tokio::test]
async fn a_connection_that_fails_says_why_and_one_that_chatters_works() {
    let refused = reached_by(json!(["sh", "-c", "echo no route >&2; exit 255"])).await;
    contains(&refused.fails(read("f"), code::REMOTE_FAILED).await, "no route");
    contains(&refused.fails(bash("true"), code::SPAWN_FAILED).await, "no route");
    let chatty = reached_by(json!(["sh", "-c", "printf 'Welcome\\n$ '; exec $0"])).await;
    assert_eq!(chatty.ok(bash("echo hi")).await, "hi\n");
}

#[tokio::test]
async fn a_transfer_that_breaks_off_is_never_taken_for_the_whole() {
    let (text, outward) = ("line\n".repeat(2000), "$0 | dd bs=1 count=5000 2>/dev/null; exit 255");
    let site = reached_by(json!(["sh", "-c", outward])).await;
    site.put("f", &text);
    site.fails(read(site.path("f").to_str().unwrap()), code::REMOTE_FAILED).await;

    let site = reached_by(json!(["sh", "-c", "dd bs=1 count=5000 2>/dev/null | $0"])).await;
    let used = site.call(write(site.path("f").to_str().unwrap(), &text)).await;
    assert!(used.error.is_some(), "{used:?}");
    eventually(|| site.path("").read_dir().unwrap().count() == 0).await;
}

#[tokio::test]
async fn a_session_does_not_go_on_on_another_machine() {
    let site = Site::new(World::Piped).await;
    site.ok(write("f", "there")).await;
    site.harness
        .apply(Patch::new("home").disable("remote-world").enable("local-world"))
        .await
        .unwrap();
    for call in [bash(": >made"), write("made", ""), read("f")] {
        contains(&site.fails(call, code::WRONG_WORLD).await, "now reach the local machine");
    }
    let checkpoints = site.service::<workspace::Checkpoints>();
    let rewound = checkpoints.rewind(site.agent.session(), workspace::Rewind::to_turn(0)).await;
    assert_eq!((rewound.unwrap_err().code(), site.get("made")), (code::WRONG_WORLD, None));

    let local = site.harness.agent().await.unwrap();
    site.harness
        .apply(Patch::new("away").enable("remote-world").disable("local-world"))
        .await
        .unwrap();
    assert_eq!(site.call_as(&local, bash("true")).await.error.unwrap(), code::WRONG_WORLD);
    site.ok(read("f")).await;
}
