//! Applies the rules of the config, and those that a session remembers.

use std::sync::Arc;

use dsh_core::code::INVALID_CONFIG;
use dsh_core::{Context, Error, Next, Plugin, Service};
use dsh_session::{Cache, LogEvent, Projection, Session, SessionEvent};
use dsh_tools::{Access, Call, Decision, PreExecute, StandingGrant, ToolView, WidenAccess};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Rule, RuleDecision};

/// The plugin `approval-rules`, which provides [`ApprovalRules`].
#[derive(Clone, Copy, Debug, Default)]
pub struct RulesPlugin;

/// The config of [`RulesPlugin`].
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct RulesConfig {
    /// The rules of every session. Their order does not matter.
    pub rules: Vec<Rule>,
}

impl Plugin for RulesPlugin {
    const NAME: &'static str = "approval-rules";
    type Config = RulesConfig;
    type Inject = ();

    fn check(&self, config: &RulesConfig) -> Result<(), Error> {
        config.rules.iter().try_for_each(Rule::check)
    }

    async fn apply(&self, cx: &Context, config: RulesConfig, (): ()) -> Result<(), Error> {
        let rules = Arc::new(ApprovalRules { configured: config.rules });
        if rules.configured.iter().any(|rule| rule.decision != RuleDecision::Allow) {
            let (judging, widening) = (rules.clone(), rules.clone());
            cx.listen().prepend().wrap(move |event, next| judging.clone().judge(event, next))?;
            cx.wrap(move |event, next| widening.clone().widen(event, next))?;
        }
        let granting = rules.clone();
        cx.on_async(move |call| granting.clone().grant(call))?;
        cx.provide(rules).map(drop)
    }
}

/// The service `approvalRules`. What a session remembers is logged, so it holds after a resume and
/// in a fork.
#[derive(Debug)]
pub struct ApprovalRules {
    configured: Vec<Rule>,
}

impl Service for ApprovalRules {
    const NAME: &'static str = "approvalRules";
}

impl ApprovalRules {
    /// Approves this session's later calls that fit. Any rule but a well-formed `allow` is
    /// `INVALID_CONFIG`.
    pub fn remember(&self, session: &Session, rule: Rule) -> Result<(), Error> {
        if rule.decision != RuleDecision::Allow {
            return Err(Error::new(INVALID_CONFIG, "a session remembers only grants"));
        }
        rule.check()?;
        session.append(&RuleSet { rule, holds: true }).map(drop)
    }

    /// Takes a remembered grant back.
    pub fn forget(&self, session: &Session, rule: Rule) -> Result<(), Error> {
        session.append(&RuleSet { rule, holds: false }).map(drop)
    }

    /// The session's remembered grants, oldest first.
    pub async fn remembered(&self, session: &Session) -> Result<Vec<Rule>, Error> {
        Ok(session.project::<Remembered>().await?.0)
    }

    /// The configured rules that none of these tools could ever fit, as after a misspelling.
    pub fn idle(&self, tools: &ToolView) -> Vec<Rule> {
        let is_idle = |rule: &&Rule| !tools.specs().any(|tool| rule.concerns(tool));
        self.configured.iter().filter(is_idle).cloned().collect()
    }

    async fn judge(
        self: Arc<Self>,
        event: PreExecute,
        next: Next<PreExecute>,
    ) -> Result<Decision, Error> {
        if let Some(rule) = first(&self.configured, RuleDecision::Deny, &event).await? {
            return Ok(Decision::Deny(format!("a rule forbids this call: {rule}")));
        }
        let asking = first(&self.configured, RuleDecision::Ask, &event).await?;
        Ok(match (next.run(event).await?, asking) {
            (Decision::Allow | Decision::Ask(None), Some(rule)) => {
                Decision::Ask(Some(format!("a rule asks about {rule}")))
            }
            (decision, _) => decision,
        })
    }

    /// A call that will be asked about waits for all before it, so that its diff is the true one.
    async fn widen(
        self: Arc<Self>,
        event: WidenAccess,
        next: Next<WidenAccess>,
    ) -> Result<Access, Error> {
        match first(&self.configured, RuleDecision::Ask, &event).await? {
            Some(_) => Ok(Access::exclusive()),
            None => next.run(event).await,
        }
    }

    async fn grant(self: Arc<Self>, call: Arc<StandingGrant>) -> Result<Option<String>, Error> {
        let mut rules = self.configured.clone();
        if let Some(session) = call.session() {
            rules.extend(self.remembered(session).await?);
        }
        Ok(first(&rules, RuleDecision::Allow, &call).await?.map(|_| "rule".into()))
    }
}

async fn first<'a>(
    rules: &'a [Rule],
    decision: RuleDecision,
    call: &Call,
) -> Result<Option<&'a Rule>, Error> {
    for rule in rules {
        if rule.decision == decision && rule.covers(call).await? {
            return Ok(Some(rule));
        }
    }
    Ok(None)
}

/// An approval rule was remembered or forgotten.
#[derive(Serialize, Deserialize)]
struct RuleSet {
    rule: Rule,
    holds: bool,
}

impl LogEvent for RuleSet {
    const TYPE: &'static str = "approval/rule";
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Remembered(Vec<Rule>);

impl Projection for Remembered {
    const CACHE: Option<Cache<Self>> = Some(Cache::new("approvalRules", 1));

    fn apply(&mut self, event: &SessionEvent) {
        if let Some(RuleSet { rule, holds }) = event.get() {
            self.0.retain(|other| *other != rule);
            self.0.extend(holds.then_some(rule));
        }
    }
}
