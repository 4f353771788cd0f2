use dsh_core::compose::{Bundle, Loader, Patch};
use dsh_core::{Census, code};
use serde_json::json;

use crate::catalogue::*;
use crate::support::*;

const BASE: &str = "\
- insert:
    - { id: alpha, name: probe, config: { a: 1, b: 2 } }
    - id: outer
      name: cordis:group
      group: true
      config:
        - { id: beta, name: probe }
        - { id: inner, group: true, config: [{ id: gamma, name: probe }] }
    - { id: delta, name: probe }
";

#[tokio::test]
async fn a_patch_replaces_the_fields_that_it_states_and_the_last_write_wins() {
    let rig = Rig::new();
    let first = "- { id: alpha, config: { b: 3 }, disabled: true }\n- { id: gamma, config: 1 }";
    let second = "- { id: alpha, disabled: false }\n- { id: gamma, config: 2 }";
    let loader = rig.boot(&[BASE, first, second]).await.unwrap();
    let expected = json!({ "alpha": { "b": 3 }, "beta": null, "gamma": 2, "delta": null });
    assert_eq!(rig.configs(), expected);
    assert_eq!(loader.entries()[0].layers, ["1.yml", "2.yml", "3.yml"]);
}

#[tokio::test]
async fn patches_built_in_code_act_like_yaml() {
    let rig = Rig::new();
    let patch = Patch::yaml("code", "- { id: alpha, disabled: true }")
        .insert("new", "probe", 1)
        .configure("new", 2)
        .disable("outer")
        .enable("alpha");
    let loader = Loader::start(&rig.cx, rig.layers(&[BASE]).layer(patch)).await.unwrap();
    assert_eq!(ids(&loader), ["alpha", "delta", "new"]);
    assert_eq!(rig.configs()["new"], 2);
}

#[tokio::test]
async fn a_later_plugin_of_the_same_name_replaces_the_earlier() {
    let rig = Rig::new();
    let newer = Bundle::new("newer").offer(simple("policy", |cx| cx.on(answer_as("newer"))));
    let layers = rig.layers(&[&insert(&["name: policy"])]).layer(Bundle::new("all").include(newer));
    Loader::start(&rig.cx, layers).await.unwrap();
    assert_eq!(roll_call(&rig.cx), ["newer"]);
}

#[tokio::test]
async fn a_stated_name_is_only_a_check_and_the_original_prefix_is_ignored() {
    let rig = Rig::new();
    let patch = "- { id: alpha, name: '@deepseek-ai/dsh-probe', config: 1 }\n\
                 - insert: [{ name: '@deepseek-ai/dsh-probe' }, { name: probe }]";
    let loader = rig.boot(&[BASE, patch]).await.unwrap();
    assert_eq!((&rig.configs()["alpha"], &rig.configs()["delta"]), (&json!(1), &json!(null)));
    assert_eq!(ids(&loader)[4..], ["probe#1", "probe#2"]);

    let error =
        Rig::new().boot(&[BASE, "\n- { id: delta, name: prob, config: 2 }"]).await.unwrap_err();
    assert_error(&error, code::INVALID_PATCH, &["2.yml:2", "`delta` is a `probe`, not a `prob`"]);
}

#[tokio::test]
async fn groups_take_inserts_and_can_be_disabled_or_refilled() {
    let into_inner =
        "- { id: inner, insert: [{ id: new, name: probe }] }\n- { id: new, config: 1 }";
    let (off, on) = ("- { id: outer, disabled: true }", "- { id: outer, disabled: false }");
    let refill = "- { id: outer, config: [{ id: gamma, name: probe }] }";
    let cases: [(&[&str], &[&str]); 4] = [
        (&[BASE, into_inner], &["alpha", "beta", "gamma", "new", "delta"]),
        (&[BASE, off], &["alpha", "delta"]),
        (&[BASE, off, on], &["alpha", "beta", "gamma", "delta"]),
        (&[BASE, refill], &["alpha", "gamma", "delta"]),
    ];
    for (layers, expected) in cases {
        let rig = Rig::new();
        rig.boot(layers).await.unwrap();
        assert_eq!(roll_call(&rig.cx), expected);
    }
}

#[tokio::test]
async fn entries_and_groups_can_inject_isolate_and_intercept() {
    let rig = Rig::new();
    let patch = "
- insert:
    - { id: plain, name: probe, inject: [db] }
    - { name: db, config: root }
    - group: true
      isolate: { db: true }
      intercept: { db: { a: 1, b: 1 } }
      config:
        - { id: grouped, name: probe, inject: [db], intercept: { db: { b: 2 } } }
        - { name: db, config: private }
    - { id: labelled, name: probe, isolate: { db: blue }, inject: [db] }
    - { name: db, config: blue, isolate: { db: blue } }
";
    rig.boot(&[patch]).await.unwrap();
    let seen = ["plain", "grouped", "labelled"].map(|id| db_seen_by(&rig.context_of(id)).unwrap());
    assert_eq!(seen, ["root", "private", "blue"]);
    let overlaid = rig.context_of("grouped").intercepted::<Db, _>(&json!({ "c": 0 }));
    assert_eq!(overlaid.unwrap(), json!({ "a": 1, "b": 2, "c": 0 }));
}

#[tokio::test]
async fn every_mistake_in_a_patch_is_reported_with_its_place_and_nothing_starts() {
    let mistakes = [
        ("{ id: alpah, disabled: true }", "no entry has the id `alpah`; did you mean `alpha`?"),
        ("{ name: probe }", "needs the `id`"),
        ("{ id: alpha, insert: [{ name: probe }] }", "cannot insert into `alpha`"),
        ("{ insert: [{ id: gamma, name: probe }] }", "the id `gamma` is already taken (1.yml:8)"),
        ("{ insert: [{ id: new }] }", "a new entry needs the `name`"),
        ("{ id: alpha, disable: true }", "unknown key `disable`; did you mean `disabled`?"),
        ("{ id: alpha, disabled: yes }", "`disabled` must be true or false"),
        ("{ id: alpha, inject: db }", "`inject` must be a list"),
        ("{ id: alpha, isolate: { db: 1 } }", "`isolate` must be a mapping"),
        ("{ id: alpha, inject: [!env X] }", "`inject` takes no tag"),
        ("just text", "expected a mapping"),
    ];
    let rig = Rig::new();
    let patch: String = mistakes.iter().map(|(item, _)| format!("- {item}\n")).collect();
    let error = rig.boot(&[BASE, &patch, "id: alpha", "- [\n- x"]).await.unwrap_err();
    for (line, (_, problem)) in (1..).zip(mistakes) {
        assert_error(&error, code::INVALID_PATCH, &[&format!("2.yml:{line}: {problem}")]);
    }
    assert_error(&error, code::INVALID_PATCH, &["3.yml:1: expected a list", "4.yml: ", "line 2"]);
    assert_eq!(rig.log.take(), NOTHING);
}

#[tokio::test]
async fn a_failed_boot_names_every_bad_entry_and_leaves_nothing() {
    let rig = Rig::new();
    let patch = insert(&[
        "id: good, name: probe",
        "id: typo, name: prob",
        "id: web, name: server, config: { prot: 1, tls: { verify: 3 } }",
        "id: fails, name: broken",
        "id: waits, name: db-user",
        "id: bare, name: db",
        "id: extra, name: policy, config: { a: 1 }",
        "id: off, name: unknown, disabled: true",
    ]);
    let error = rig.boot(&[&patch]).await.unwrap_err();
    let parts = [
        "1.yml:3: entry `typo`: no plugin is named `prob`; did you mean `probe`?",
        "1.yml:4: entry `web`: invalid config: unknown key `prot`; tls.verify: invalid type",
        "1.yml:5: entry `fails`: failed to start: boom",
        "1.yml:6: entry `waits`: needs `db`",
        "1.yml:7: entry `bare`: invalid config: invalid type: null, expected a string",
        "it takes no config",
    ];
    assert_error(&error, code::COMPOSITION_FAILED, &parts);
    assert_eq!(error.message().lines().count(), 1 + parts.len());
    assert_eq!(rig.log.take(), ["start good", "stop good"]);
    assert_eq!(rig.kernel.census(), Census::default());
}

#[tokio::test(start_paused = true)]
async fn a_boot_that_is_dropped_leaves_nothing() {
    let rig = Rig::new();
    let latch = Latch::new(false);
    let held = latch.clone();
    let slow = dsh_core::plugin("slow", move |_, (): (), (): ()| held.pass());
    let layers = rig.layers(&[BASE]).layer(Bundle::new("slow").mount(slow, ()));
    tokio::select! { _ = Loader::start(&rig.cx, layers) => panic!("too early"), () = idle() => {} }
    latch.set(true);
    rig.kernel.settle().await;
    assert_eq!(rig.kernel.census(), Census::default());
}

#[tokio::test]
async fn a_file_means_the_same_however_an_editor_saved_it() {
    let text = "# é\n\n- insert:\n    - id: a\n      name: probe\n      config: |\n        é\n        two\n";
    let crlf = text.replace('\n', "\r\n");
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{crlf}").encode_utf16().flat_map(unit).collect::<Vec<_>>()
    };
    for bytes in [
        text.into(),
        crlf.clone().into(),
        format!("\u{feff}{crlf}").into(),
        format!("---\n{text}...\n").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        let rig = Rig::new();
        rig.boot_file(bytes).await.unwrap();
        assert_eq!(rig.configs(), json!({ "a": "é\ntwo\n" }));
    }
}

#[tokio::test]
async fn an_empty_or_comment_only_file_changes_nothing() {
    for text in ["", "\n \n", "# a\r\n# b", "\u{feff}", "\u{feff}# a\n", "[]", "---\n"] {
        assert_eq!(ids(&Rig::new().boot_file(text).await.expect(text)), NOTHING);
    }
}

#[tokio::test]
async fn a_file_that_is_not_one_yaml_document_is_refused_and_not_quoted() {
    let cases: [(&[u8], &str); 8] = [
        (b"- { id: a, config: \"hunter2 }\n", "line 1"),
        (b"- id: a\n\tconfig: hunter2\n", "found a tab"),
        (b"#\n- id:\xc2\xa0a\n  config: hunter2\n", "line 2 has a no-break space"),
        (b"- id: a\n\xc2\xa0 config: hunter2\n", "line 2 has a no-break space"),
        (b"- id: a\n  config: hunter2\n  config: 2\n", "duplicate"),
        (b"[]\n---\n- { id: hunter2 }\n", "document"),
        (b"- { id: a, config: hunter2\xe9 }\n", "UTF-8"),
        (b"[]\n# caf\xe9\n", "UTF-8"),
    ];
    for (bytes, cause) in cases {
        let error = Rig::new().boot_file(bytes).await.unwrap_err();
        assert_error(&error, code::INVALID_PATCH, &["user.yml", cause]);
        assert!(!error.message().contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn only_an_optional_file_may_be_missing() {
    let rig = Rig::new();
    let boot = |patch| Loader::start(&rig.cx, rig.layers(&[]).layer(patch));
    boot(Patch::optional_file(rig.file())).await.unwrap();
    for unreadable in [Patch::file(rig.file()), Patch::optional_file(rig.folder.path())] {
        assert_error(
            &boot(unreadable).await.unwrap_err(),
            code::INVALID_PATCH,
            &["cannot be read"],
        );
    }
}

#[tokio::test]
async fn anchors_and_merge_keys_work() {
    let rig = Rig::new();
    let patch = insert(&[
        "id: a, name: probe, config: &shared { x: 1, y: !env [UNSET, 1] }",
        "id: b, name: probe, config: { <<: *shared, x: 2 }",
    ]);
    rig.boot(&[&patch]).await.unwrap();
    assert_eq!(rig.configs(), json!({ "a": { "x": 1, "y": 1 }, "b": { "x": 2, "y": 1 } }));
}

#[tokio::test]
async fn a_file_past_the_limits_of_size_depth_or_expansion_is_refused() {
    let nested = |depth| {
        insert(&[&format!("name: probe, config: {}{}", "[".repeat(depth), "]".repeat(depth))])
    };
    Rig::new().boot_file("#".repeat(1 << 20)).await.unwrap();
    Rig::new().boot_file(nested(28)).await.unwrap();

    let doubling = (1..40).map(|n| format!("- &a{n} [*a{0}, *a{0}]\n", n - 1));
    for (text, cause) in [
        ("#".repeat((1 << 20) + 1), "larger than 1 MiB"),
        (nested(29), "limit"),
        (nested(100_000), "limit"),
        (format!("- &a0 [x]\n{}", doubling.collect::<String>()), "limit"),
    ] {
        let error = Rig::new().boot_file(text).await.unwrap_err();
        assert_error(&error, code::INVALID_PATCH, &["user.yml", cause]);
    }
}

#[tokio::test]
async fn groups_nest_eight_deep_and_no_deeper() {
    let chain = |depth: usize| {
        let link = |n| format!("- {{ id: g{}, insert: [{{ id: g{n}, group: true }}] }}\n", n - 1);
        insert(&["id: g1, group: true"]) + &(2..=depth).map(link).collect::<String>()
    };
    let rig = Rig::new();
    rig.boot(&[&chain(8)]).await.unwrap();
    let layers = rig.layers(&[&chain(9)]);
    let dumped = layers.dump(rig.cx.environment()).await.unwrap_err();
    for error in [dumped, Loader::start(&rig.cx, layers).await.unwrap_err()] {
        assert_error(&error, code::INVALID_PATCH, &["1.yml:10: groups nest more than 8 deep"]);
    }
}

#[tokio::test]
async fn a_flood_of_wrong_ids_is_listed_but_only_the_first_get_a_suggestion() {
    let error = Rig::new().boot(&[BASE, &"- id: alpah\n".repeat(500)]).await.unwrap_err();
    assert_eq!(error.message().matches("no entry has the id").count(), 500);
    assert_eq!(error.message().matches("did you mean").count(), 20);
}
