use std::fs;
use std::path::Path;

use dsh_core::code;
use dsh_core::compose::{Bundle, Loader, Patch, Profile};
use serde_json::json;

use crate::catalogue::*;
use crate::support::*;

fn write(home: &Path, file: &str, text: &str) {
    fs::create_dir_all(home.join(file).parent().unwrap()).unwrap();
    fs::write(home.join(file), text).unwrap();
}

#[tokio::test]
async fn a_profile_is_created_on_first_use_and_no_file_is_overwritten() {
    let rig = Rig::new();
    let (home, available) = (rig.folder.path(), [rig.catalogue()]);
    let fresh = Profile::open(home, "fresh", Some(&["catalogue"])).await.unwrap();
    Loader::start(&rig.cx, fresh.bundles(&available).unwrap().layer(fresh.patches()))
        .await
        .unwrap();
    assert!(home.join("profiles/fresh/cordis.patch.yml").is_file());
    let again = Profile::open(home, "fresh", Some(&["other"])).await.unwrap();
    again.bundles(&available).unwrap();

    write(home, "profiles/half/cordis.patch.yml", "# mine");
    Profile::open(home, "half", Some(&["catalogue"])).await.unwrap();
    assert_eq!(fs::read_to_string(home.join("profiles/half/cordis.patch.yml")).unwrap(), "# mine");
}

#[tokio::test]
async fn bundles_apply_as_listed_and_then_the_profile_and_the_home() {
    let rig = Rig::new();
    let home = rig.folder.path();
    let set = |ids: &[&str], to: &str| -> String {
        ids.iter().map(|id| format!("- {{ id: {id}, config: {to} }}\n")).collect()
    };
    let entries = insert(&["id: a, name: probe", "id: b, name: probe", "id: c, name: probe"]);
    let available = [
        Bundle::new("app").patch(Patch::yaml("app", set(&["a", "b", "c"], "app"))),
        rig.catalogue().patch(Patch::yaml("base", &entries)),
    ];
    write(home, "profiles/p/profile.yml", "\u{feff}bundles:\r\n  - catalogue\r\n  - app\r\n");
    write(home, "profiles/p/cordis.patch.yml", &set(&["b", "c"], "profile"));
    write(home, "cordis.patch.yml", &set(&["c", "elsewhere"], "home"));
    let profile = Profile::open(home, "p", None).await.unwrap();
    let layers = profile.bundles(&available).unwrap().layer(profile.patches());
    let loader = Loader::start(&rig.cx, layers).await.unwrap();
    assert_eq!(rig.configs(), json!({ "a": "app", "b": "profile", "c": "home" }));
    assert!(loader.warnings()[0].contains("cordis.patch.yml:2: skipped: no entry has the id"));

    write(home, "profiles/p/cordis.patch.yml", &set(&["elsewhere"], "profile"));
    assert_error(&loader.reload().await.unwrap_err(), code::INVALID_PATCH, &["`elsewhere`"]);
}

#[tokio::test]
async fn a_bad_name_manifest_or_bundle_is_an_error_that_says_what_to_do() {
    let rig = Rig::new();
    let home = rig.folder.path();
    for name in ["", ".", "..", "a/b", "a\\b"] {
        let error = Profile::open(home, name, Some(&["catalogue"])).await.unwrap_err();
        assert_error(&error, code::INVALID_PROFILE, &["not a profile name"]);
    }
    let error = Profile::open(home, "p", None).await.unwrap_err();
    assert_error(&error, code::INVALID_PROFILE, &["profile.yml: no such profile"]);
    assert_eq!(fs::read_dir(home).unwrap().count(), 0);

    for (manifest, problem) in [
        ("bundels: [a]", "unknown key `bundels`"),
        ("# nothing", "missing field `bundles`"),
        ("bundles: [", "line 1"),
        ("bundles: [catalog]", "did you mean `catalogue`?"),
    ] {
        write(home, "profiles/p/profile.yml", manifest);
        let opened = Profile::open(home, "p", None).await;
        let error = opened.and_then(|profile| profile.bundles(&[rig.catalogue()])).unwrap_err();
        assert_error(&error, code::INVALID_PROFILE, &["profile.yml: ", problem]);
    }
}
