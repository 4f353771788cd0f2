use std::sync::Arc;

use dsh_guidance::*;
use dsh_prelude::*;
use parking_lot::Mutex;

use crate::site::*;

#[tokio::test]
async fn the_lowest_rank_wins_and_a_nearer_scope_beats_any() {
    let roots = [
        "repo/.dsh/skills",
        "repo/.agents/skills",
        "code",
        "home/custom",
        "home/.dsh/skills",
        "home/.agents/skills",
    ];
    let site = Site::new(&[]);
    roots.iter().for_each(|root| site.write(&format!("{root}/a.md"), skill("a", root, root)));
    let config = json!({ "customSkillDirs": ["~/custom"] });
    let (harness, agent) = start(configured(site.builder(), "skill-filesystem", config)).await;
    let skills = harness.context().require::<Skills>().unwrap();
    let in_code = skills.register(harness.context(), Skill::new("a", "code"), "code").unwrap();
    let mut own = Skill::new("a", "own");
    own.rank = 9000;
    skills.register(agent.context(), own, "own").unwrap();
    assert_eq!(skills.get(agent.context(), "a").await.unwrap().1, "own");

    for root in roots {
        assert_eq!(skills.get(harness.context(), "a").await.unwrap().1, root);
        site.remove(&format!("{root}/a.md"));
        if root == "code" {
            in_code.dispose().await;
        }
    }
    assert_eq!(skills.get(harness.context(), "a").await.unwrap_err().code(), "UNKNOWN_SKILL");
}

#[tokio::test]
async fn code_cannot_register_a_broken_skill() {
    let (harness, _) = Site::new(&[]).start().await;
    let (cx, large) = (harness.context(), "x".repeat(48_001));
    let skills = cx.require::<Skills>().unwrap();
    for (name, description, body) in [("A b", "A", ""), ("a", " ", ""), ("a", "A", &*large)] {
        let refusal = skills.register(cx, Skill::new(name, description), body).unwrap_err();
        assert_eq!(refusal.code(), "INVALID_SKILL");
    }
}

/// Gives each owner the skill of their name, or fails if it has no description to give.
#[derive(Clone)]
struct ByOwner(Arc<Mutex<Option<&'static str>>>);

#[async_trait]
impl SkillProvider for ByOwner {
    async fn list(&self, cx: &Context) -> Result<SkillList, Error> {
        let description = self.0.lock().ok_or_else(|| Error::other("it is down"))?;
        let owner = Agent::of(cx).and_then(|agent| agent.session().header().owner.clone());
        let mut list = SkillList::default();
        list.skills.extend(owner.map(|owner| Skill::new(owner, description)));
        Ok(list)
    }

    async fn body(&self, cx: &Context, skill: &Skill) -> Result<String, Error> {
        let is_listed = self.list(cx).await?.skills.contains(skill);
        is_listed.then(|| "Body.".into()).ok_or_else(|| Error::other("no such skill"))
    }
}

#[tokio::test]
async fn a_provider_serves_each_owner_and_may_change_or_fail() {
    let site = Site::new(&[]);
    let provider = ByOwner(Arc::new(Mutex::new(Some("Old"))));
    let changing = provider.clone();
    let change = tool_with_context("change", "Change", move |(): (), cx: CallContext| {
        *changing.0.lock() = Some("New");
        async move { Ok(cx.context().require::<Skills>()?.invalidate(cx.context())?) }
    });
    let harness = site.builder().tool(change).build().await.unwrap();
    let cx = harness.context();
    cx.require::<Skills>().unwrap().register_provider(cx, "db", provider.clone()).unwrap();
    let acme = harness.agent().owner("acme").await.unwrap();
    let other = harness.agent().owner("other").await.unwrap();
    conformance::check_skill_provider(&provider, acme.context()).await.unwrap();
    let unfit = conformance::check_skill_provider(&provider, cx).await.unwrap_err();
    assert_eq!(unfit.code(), "NOT_CONFORMANT");

    assert_eq!(site.chat(&other).await.entries(), ["other Old"]);
    let said = site.turn(&acme, "Work.", &[("change", json!({}))]).await;
    assert_eq!(said.entries(), ["acme Old", "acme New"]);

    *provider.0.lock() = None;
    site.write("repo/.dsh/skills/file.md", skill("file", "File", ""));
    assert_eq!(site.chat(&acme).await.entries(), ["acme New", "file File"]);
    assert_eq!(site.problems(), ["the skill provider `db` failed: it is down"]);
}
