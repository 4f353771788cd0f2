//! A dsh home: a profile, a patch file, settings, a key, and the dump of it all.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use dsh_prelude::kernel::compose::{Composition, Profile};
use dsh_prelude::llm::ApiKey;
use dsh_prelude::settings::{CredentialStore, Settings};
use dsh_prelude::*;

use crate::pins;

/// With each key of an item, and each tag.
const PATCH: &str = "\
- { id: tool-bash, name: '@deepseek-ai/dsh-tool-bash', disabled: !platform unix }
- id: budget
  config: { turn: { steps: !env [SHOP_STEPS, 30] }, session: { tokens: 2000000 } }
- { id: session-persistence-jsonl, config: { root: !home logs, compression: zstd } }
- { id: instructions, config: !cwd }
- { id: system-prompt, config: { persona: !!js process.env.SHOP_PERSONA ?? 'A clerk.' } }
- insert:
    - id: staging
      group: true
      inject: [tools]
      isolate: { llm: true, tokenMeter: staging }
      intercept: { shop: { level: 2 } }
      config:
        - { id: staging-llm, name: llm }
- { id: staging, insert: [{ id: staging-meter, name: token-meter }] }
";

fn environment(home: &Path) -> Environment {
    let environment = Environment::empty().with_var("DSH_HOME", home.to_str().unwrap());
    environment.with_var("SHOP_STEPS", "1").with_cwd(home)
}

async fn layers(home: &Path, template: Option<&[&str]>) -> Composition {
    let profile = Profile::open(home, "shop", template).await.unwrap();
    profile.bundles(&[spine(), base(), headless()]).unwrap().layer(profile.patches())
}

async fn start(home: &Path, layers: Composition) -> Harness {
    HarnessBuilder::from(layers).environment(environment(home)).build().await.unwrap()
}

async fn write(home: &Path) {
    let layers = layers(home, Some(&["spine", "base", "headless"])).await;
    fs::write(home.join("profiles/shop/cordis.patch.yml"), PATCH).unwrap();
    let harness = start(home, layers.clone()).await;
    let settings = harness.context().require::<Settings>().unwrap();
    settings.update("agent-loop", json!({ "maxParallelToolCalls": 4 }), None).await.unwrap();
    let keys = harness.context().require::<CredentialStore>().unwrap();
    keys.set("SHOP_API_KEY", "not-a-real-key").await.unwrap();
    harness.shutdown().await.unwrap();

    let dump = layers.dump(&environment(home)).await.unwrap().yaml;
    fs::write(home.join("dump.yml"), dump.replace(home.to_str().unwrap(), "$DSH_HOME")).unwrap();
}

async fn check(home: &Path) {
    let profile = layers(home, None).await;
    let dumped = profile.clone().catalogue().layer(Patch::file(home.join("dump.yml")));
    for layers in [profile, dumped] {
        let harness = start(home, layers).await;
        let entries = harness.loader().entries();
        let config = |id: &str| entries.iter().find(|it| it.id == id).map(|it| it.config.clone());
        assert_eq!(config("agent-loop"), Some(json!({ "maxParallelToolCalls": 4 })));
        assert!(config("tool-bash").is_none() && config("staging-meter").is_some());
        let key = ApiKey::stored(harness.context(), "SHOP_API_KEY").await.unwrap().unwrap();
        assert_eq!(key.expose(), "not-a-real-key");

        let model = ScriptedModel::new([ScriptedReply::call("job_list", json!({}))]);
        let llm = harness.context().require::<llm::Llm>().unwrap();
        llm.register(harness.context(), &["scripted"], Arc::new(model.clone())).unwrap();
        let agent = harness.agent().model("scripted/model").await.unwrap();
        assert_eq!(agent.run("Hello").await.unwrap_err().code(), code::BUDGET);
        let system = model.requests()[0].system.clone().unwrap();
        assert!(system.contains("A clerk.") && system.contains(home.to_str().unwrap()), "{system}");
        let log = agent.session().file().unwrap();
        assert!(log.starts_with(home.join("logs")) && log.ends_with("session.jsonl.zstd"));
        harness.shutdown().await.unwrap();
    }
}

#[tokio::test]
async fn a_home_with_a_patch_file_loads() {
    pins::each("home", write, check).await;
}
