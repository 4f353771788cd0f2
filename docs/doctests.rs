//! Compiles the Rust blocks of the README and the manual as doctests.

macro_rules! pages {
    ($($name:ident $path:literal)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    acp "acp.md"
    adapters "adapters.md"
    agents "agents.md"
    code_mode "code-mode.md"
    compaction "compaction.md"
    configuration "configuration.md"
    drivers "drivers.md"
    goals "goals.md"
    guidance "guidance.md"
    hooks "hooks.md"
    inspector "inspector.md"
    interaction "interaction.md"
    mcp "mcp.md"
    mcp_server "mcp-server.md"
    memory "memory.md"
    model_policies "model-policies.md"
    models "models.md"
    plugins "plugins.md"
    presets "presets.md"
    providers "providers.md"
    readme "../README.md"
    stores "stores.md"
    testing "testing.md"
    titles_and_attachments "titles-and-attachments.md"
    tools "tools.md"
    sandbox "sandbox.md"
    script_plugins "script-plugins.md"
    sdk "sdk.md"
    search "search.md"
    services "services.md"
    sessions "sessions.md"
    settings "settings.md"
    subagents "subagents.md"
    teams "teams.md"
    telemetry "telemetry.md"
    trust "trust.md"
    web_api "web-api.md"
    workflows "workflows.md"
    workspace "workspace.md"
}

#[cfg(feature = "cluster")]
pages! {
    cluster "cluster.md"
    postgres "postgres.md"
}
