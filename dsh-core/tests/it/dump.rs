//! Dumps and the schema.

use dsh_core::compose::{Composition, Loader, Patch};
use dsh_core::{Environment, code};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::catalogue::*;
use crate::path_independence::seeded;
use crate::support::*;

fn rig() -> Rig {
    Rig::with(Environment::empty().with_var("KEY", "hunter2").with_var("DSH_HOME", "home"))
}

async fn dump(layers: &Composition) -> String {
    layers.dump(&Environment::empty().with_var("KEY", "hunter2")).await.unwrap().yaml
}

/// Boots the layers and their dump, and gives the dump if both run alike.
async fn assert_loads_back(layers: impl Fn(&Rig) -> Composition) -> String {
    let (first, second) = (rig(), rig());
    let yaml = dump(&layers(&first)).await;
    assert_eq!(first.log.take(), NOTHING);
    let original = Loader::start(&first.cx, layers(&first)).await.unwrap();
    let loaded = second.boot(&[&yaml]).await.expect(&yaml);
    assert_eq!((ids(&loaded), second.configs()), (ids(&original), first.configs()), "{yaml}");
    let entries = |yaml: &str| -> Vec<String> {
        yaml.lines().filter(|line| !line.starts_with("    # ==")).map(Into::into).collect()
    };
    assert_eq!(entries(&dump(&second.layers(&[&yaml])).await), entries(&yaml));
    yaml
}

#[tokio::test]
async fn a_dump_loads_back_with_its_tags_groups_and_long_strings() {
    let patch = r#"
- insert:
    - id: tags
      name: probe
      disabled: !platform freebsd
      config:
        key: !env KEY
        port: !env [PORT, 80]
        text: !env [PORT, "80"]
        cwd: !cwd
        home: !home
        year: !home "2024"
        list: [!home a b, !!js process.cwd()]
        js: !!js "process.env.A ?? 'x: #y'"
    - { id: whole, name: probe, config: !env [A, b] }
    - { id: off, name: unknown, disabled: true }
    - { id: empty, group: true }
    - group: true
      isolate: { db: true, cache: blue }
      intercept: { db: { a: [1] } }
      config:
        - { name: db, config: private }
        - name: probe
          inject: [db]
          config:
            prompt: |+
              first

                # == indented
              last

"#;
    let yaml = assert_loads_back(|rig| rig.layers(&[patch])).await;
    assert!(yaml.contains("!env KEY") && !yaml.contains("hunter2"), "{yaml}");
    assert!(yaml.contains("cache: blue") && yaml.contains("intercept:"), "{yaml}");
    assert_eq!(assert_loads_back(|rig| rig.layers(&[])).await, "[]\n");
}

#[test]
fn any_config_survives_a_dump() {
    let text = prop_oneof![
        "[ a#:'\"\\\\\n\t\r|>!&*é\u{85}\u{feff}-]{0,8}",
        "(null|~|true|no|1|0x1f|1e3|\\.inf|<<|---|)",
        "(word |  |\n){30,60}",
    ];
    let scalar = prop_oneof![
        4 => text.clone().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => any::<f64>().prop_map(Value::from),
        1 => any::<Option<bool>>().prop_map(Value::from),
    ];
    let config = scalar.prop_recursive(3, 12, 3, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((text.clone(), inner), 0..3).prop_map(Value::from_iter),
        ]
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let outcome = seeded(300).run(&config, |config| {
        let patch = |id| Patch::new(id).insert(id, "probe", &config);
        runtime
            .block_on(assert_loads_back(|rig| rig.layers(&[]).layer(patch("a")).layer(patch("b"))));
        Ok(())
    });
    outcome.unwrap();
}

#[tokio::test]
async fn a_dump_takes_more_entries_without_an_id() {
    let (rig, anonymous) = (rig(), insert(&["name: probe"]));
    let yaml = dump(&rig.layers(&[&anonymous])).await;
    assert_eq!(ids(&rig.boot(&[&yaml, &anonymous]).await.unwrap()), ["probe#1", "probe#2"]);
}

#[tokio::test]
async fn a_dump_names_the_layers_and_reports_what_was_skipped() {
    let base = insert(&["id: a, name: probe", "id: b, name: probe", "id: c, name: probe"]);
    let settings = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&settings, "absent: { n: 1 }").unwrap();
    let layers = rig().layers(&[&base, "- { id: c, config: 1 }"]);
    let layers = layers.layer(Patch::settings_file(&settings));
    let dump = layers.dump(&Environment::empty()).await.unwrap();
    let expected = "\
- insert:
    # == 1.yml
    - id: a
      name: probe
    - id: b
      name: probe
    # == 1.yml, changed by 2.yml
    - id: c
      name: probe
      config: 1
";
    assert_eq!((dump.yaml.as_str(), dump.warnings.len()), (expected, 1));
    let broken = layers.layer(Patch::new("late").disable("d")).dump(&Environment::empty()).await;
    assert_error(&broken.unwrap_err(), code::INVALID_PATCH, &["late: no entry has the id `d`"]);
}

#[tokio::test]
async fn the_schema_gives_each_config_by_plugin_name_and_by_entry_id() {
    let layers = rig().layers(&[&insert(&["id: web, name: server"])]);
    let schema = layers.schema(&Environment::empty()).await.unwrap();
    let follow = |link: &Value| {
        schema.pointer(link["$ref"].as_str().unwrap().trim_start_matches('#')).unwrap()
    };
    let config = |item: &Value, key: &str, value: &str| {
        let mut rules = item["allOf"].as_array().unwrap().iter();
        let rule = rules.find(|rule| rule["if"]["properties"][key]["const"] == value).unwrap();
        follow(&rule["then"]["properties"]["config"])
    };
    let entry = follow(&schema["items"]["properties"]["insert"]["items"]);
    let server = config(entry, "name", "server");
    assert_eq!(server, config(&schema["items"], "id", "web"));
    assert_eq!(server["properties"]["port"]["default"], 80);
    assert_eq!(follow(&server["properties"]["tls"]["anyOf"][0])["required"], json!(["verify"]));
    assert!(config(entry, "name", "hmr")["properties"]["intervalMs"].is_object());
}
