//! The three presets, each a sandbox mode with an approval policy.

use std::sync::Arc;

use dsh_agent_loop::{AgentOpening, SessionStarted};
use dsh_core::{Context, Error, Plugin, Service};
use dsh_session::{LogEvent, Session};
use dsh_tools::{ApprovalPolicy, Approvals};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::sandbox::{SandboxMode, SandboxPolicy};

/// The plugin `permission`, which provides [`Permissions`]. It logs each new session's mode and
/// policy, so that no later change of the defaults reaches that session.
#[derive(Clone, Copy, Debug, Default)]
pub struct PermissionPlugin;

/// The config of [`PermissionPlugin`].
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PermissionConfig {
    /// The preset of new sessions. Unset, they get the mode of `sandbox-policy` and the policy of
    /// `approval`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_preset: Option<SandboxMode>,
}

impl Plugin for PermissionPlugin {
    const NAME: &'static str = "permission";
    type Config = PermissionConfig;
    type Inject = (Arc<SandboxPolicy>, Arc<Approvals>);

    async fn apply(
        &self,
        cx: &Context,
        config: PermissionConfig,
        (sandbox, approvals): Self::Inject,
    ) -> Result<(), Error> {
        let configured = (sandbox.default_mode(), approvals.default_policy());
        let (mode, policy) =
            config.default_preset.map_or(configured, |preset| (preset, policy_of(preset)));
        let permissions = Arc::new(Permissions { sandbox, approvals });
        cx.provide(permissions.clone())?;
        let approvals = permissions.approvals.clone();
        cx.on_async(move |opening: Arc<AgentOpening>| hand_down(approvals.clone(), opening))?;
        cx.on(move |started: &SessionStarted| {
            let session = started.agent.session();
            if !started.is_new() || started.agent.parent().is_some() {
                return Ok(());
            } else if policy == policy_of(mode) {
                session.append(&PresetChosen { preset: mode })?;
            }
            permissions.sandbox.set_mode(session, mode)?;
            permissions.approvals.set_policy(session, policy)
        })?;
        Ok(())
    }
}

/// The service `permission`. A preset is named by its mode: `read-only` and `workspace-write` ask
/// for approval, and `danger-full-access` rejects whatever would need it.
#[derive(Debug)]
pub struct Permissions {
    sandbox: Arc<SandboxPolicy>,
    approvals: Arc<Approvals>,
}

impl Service for Permissions {
    const NAME: &'static str = "permission";
}

impl Permissions {
    /// The session's preset, or `None` if its mode and policy are a mix of its own.
    pub async fn preset(&self, session: &Session) -> Result<Option<SandboxMode>, Error> {
        let (mode, policy) =
            (self.sandbox.mode(session).await?, self.approvals.policy(session).await?);
        Ok((policy == policy_of(mode)).then_some(mode))
    }

    /// Gives the session this preset from its next call on. Running jobs keep their limits. It
    /// fails as [`SandboxPolicy::set_mode`] does, and then logs nothing.
    pub async fn switch(&self, session: &Session, preset: SandboxMode) -> Result<(), Error> {
        let changes_mode = self.sandbox.mode(session).await? != preset;
        let changes_policy = self.approvals.policy(session).await? != policy_of(preset);
        if changes_mode {
            self.sandbox.check_change(session, preset)?;
        }
        session.append(&PresetChosen { preset })?;
        if changes_mode {
            self.sandbox.set_mode(session, preset)?;
        }
        if changes_policy {
            self.approvals.set_policy(session, policy_of(preset))?;
        }
        Ok(())
    }
}

/// A child of an agent that may not ask may not either.
async fn hand_down(approvals: Arc<Approvals>, opening: Arc<AgentOpening>) -> Result<(), Error> {
    let (Some(parent), child) = (opening.agent.parent(), opening.agent.session()) else {
        return Ok(());
    };
    let (parents, own) =
        (approvals.policy(parent.session()).await?, approvals.policy(child).await?);
    match parents == ApprovalPolicy::Never && own != parents {
        true => approvals.set_policy(child, parents),
        false => Ok(()),
    }
}

fn policy_of(preset: SandboxMode) -> ApprovalPolicy {
    match preset {
        SandboxMode::DangerFullAccess => ApprovalPolicy::Never,
        _ => ApprovalPolicy::Ask,
    }
}

/// A permission preset was chosen.
#[derive(Serialize, Deserialize)]
struct PresetChosen {
    preset: SandboxMode,
}

impl LogEvent for PresetChosen {
    const TYPE: &'static str = "permission/preset";
}
