//! The bundles that dsh ships. Their entries state only what differs from a plugin's defaults.

use dsh_agent_loop::{
    AgentLoopPlugin, AgentPlugin, BudgetPlugin, CheckpointPlugin, InstructionsPlugin,
};
use dsh_agent_loop::{CacheTracePlugin, CostPlugin, FallbackPlugin, LimitPlugin};
use dsh_agent_loop::{DefaultModelPlugin, ParkingPlugin, RetryPlugin, SystemPromptPlugin};
use dsh_core::compose::{Bundle, Patch, WatchPlugin};
use dsh_llm::LlmPlugin;
use dsh_llm::http::{DeepSeekPlugin, HttpLogPlugin, PresetsPlugin, ProviderPlugin};
use dsh_session::{JsonlPlugin, SessionPlugin};
use dsh_tools::{ApprovalPlugin, TimeoutPlugin, ToolsPlugin};

/// An agent with no hands: the loop, retries, approval, timeouts, budgets and the provider presets.
///
/// It reads and writes no file: the JSONL store and the patch watcher start disabled. The plugins
/// `llm-provider`, `llm-fallback`, `llm-limit`, `llm-cost` and `llm-http-log` are in its catalogue,
/// for a patch to insert. So are `session-persistence-postgres` and `attachment-postgres`, with the
/// feature `postgres`, and `temporal` with its own.
pub fn spine() -> Bundle {
    let spine = Bundle::new("spine");
    #[cfg(feature = "postgres")]
    let spine =
        spine.offer(dsh_postgres::PostgresPlugin).offer(dsh_postgres::PostgresAttachmentsPlugin);
    #[cfg(feature = "temporal")]
    let spine = spine.offer(dsh_temporal::TemporalPlugin);
    spine
        .offer(LlmPlugin)
        .offer(SessionPlugin)
        .offer(ToolsPlugin)
        .offer(SystemPromptPlugin)
        .offer(InstructionsPlugin)
        .offer(AgentPlugin)
        .offer(AgentLoopPlugin)
        .offer(DefaultModelPlugin)
        .offer(DeepSeekPlugin)
        .offer(PresetsPlugin)
        .offer(ProviderPlugin)
        .offer(HttpLogPlugin)
        .offer(RetryPlugin)
        .offer(FallbackPlugin)
        .offer(LimitPlugin)
        .offer(CostPlugin)
        .offer(CacheTracePlugin)
        .offer(JsonlPlugin)
        .offer(CheckpointPlugin)
        .offer(ApprovalPlugin)
        .offer(ParkingPlugin)
        .offer(TimeoutPlugin)
        .offer(BudgetPlugin)
        .offer(WatchPlugin)
        .patch(Patch::yaml("spine", include_str!("bundles/spine.yml")))
}

/// The coding agent, on top of [`spine`]: file, search, shell and web tools in a sandbox, sessions
/// stored in the dsh home with titles, attachments, checkpoints and search, and live reload of patch
/// files; compaction, memory, project instructions, skills, commands, plan mode, presets, settings
/// and credentials; subagents, goals, workflows and script plugins; MCP servers and the hooks of
/// trusted folders. Terminals, language servers,
/// `remote-world`, memory extraction, telemetry, teams and the schedule are in it, switched off.
#[cfg(feature = "base")]
pub fn base() -> Bundle {
    let presets = dsh_agent_presets::AgentPresetsPlugin::new()
        .built_in(
            "minimal",
            "A shell that keeps its state, a file editor and a one-line prompt.",
            include_str!("bundles/minimal.yml"),
        )
        .built_in(
            "code",
            "The model calls its tools from TypeScript programs.",
            "- { id: code-mode, name: code-mode }\n",
        )
        .built_in(
            "cordis",
            "The agent can inspect the plugins and, with approval, mount its own.",
            "- { id: tool-cordis, name: tool-cordis }\n",
        );
    Bundle::new("base")
        .offer(dsh_session::SqlitePlugin)
        .offer(dsh_context::TitlePlugin)
        .offer(dsh_context::TitleLlmPlugin)
        .offer(dsh_context::LocalAttachmentsPlugin)
        .offer(dsh_session_query::QueryPlugin)
        .offer(dsh_session_query::QueryToolsPlugin)
        .offer(dsh_workspace::SandboxPlugin)
        .offer(dsh_workspace::SandboxPolicyPlugin)
        .offer(dsh_workspace::PermissionPlugin)
        .offer(dsh_workspace::RulesPlugin)
        .offer(dsh_workspace::LocalFsPlugin)
        .offer(dsh_workspace::LocalSubprocessPlugin)
        .offer(dsh_workspace::RemotePlugin)
        .offer(dsh_workspace::ObservationPlugin)
        .offer(dsh_workspace::FileCheckpointsPlugin)
        .offer(dsh_workspace::FsToolsPlugin)
        .offer(dsh_workspace::SearchToolsPlugin)
        .offer(dsh_workspace::EditorToolPlugin)
        .offer(dsh_workspace::BashPlugin)
        .offer(dsh_workspace::BashToolPlugin)
        .offer(dsh_workspace::PwshPlugin)
        .offer(dsh_workspace::PwshToolPlugin)
        .offer(dsh_workspace::JobsPlugin)
        .offer(dsh_workspace::JobToolsPlugin)
        .offer(dsh_workspace::LocalSpillPlugin)
        .offer(dsh_workspace::SpillPolicyPlugin)
        .offer(dsh_terminal::TerminalPlugin)
        .offer(dsh_terminal::ShellTerminalPlugin)
        .offer(dsh_terminal::TerminalToolsPlugin)
        .offer(dsh_terminal::PersistentBashPlugin)
        .offer(dsh_terminal::PersistentPwshPlugin)
        .offer(dsh_lsp::LspPlugin)
        .offer(dsh_lsp::StdioPlugin)
        .offer(dsh_lsp::LspToolPlugin)
        .offer(dsh_web_access::WebAccessPlugin)
        .offer(dsh_web_access::DeepSeekSearchPlugin)
        .offer(dsh_web_access::ExaSearchPlugin)
        .offer(dsh_web_access::PerplexitySearchPlugin)
        .offer(dsh_web_access::HttpFetchPlugin)
        .offer(dsh_web_access::WebToolsPlugin)
        .offer(dsh_workspace::PermissionCommandPlugin)
        .offer(dsh_compaction::TokenMeterPlugin)
        .offer(dsh_compaction::PrunerPlugin)
        .offer(dsh_compaction::CompactionPlugin)
        .offer(dsh_compaction::CompactCommandPlugin)
        .offer(dsh_guidance::AgentInstructionsPlugin)
        .offer(dsh_guidance::SkillsPlugin)
        .offer(dsh_guidance::SkillFilesPlugin)
        .offer(dsh_guidance::SkillToolPlugin)
        .offer(dsh_guidance::RepeatReminderPlugin)
        .offer(dsh_guidance::TimePlugin)
        .offer(dsh_interaction::CommandsPlugin)
        .offer(dsh_interaction::FeedbackPlugin)
        .offer(dsh_interaction::QuestionsPlugin)
        .offer(dsh_interaction::AskUserToolPlugin)
        .offer(dsh_interaction::TodoToolPlugin)
        .offer(dsh_interaction::PlanModePlugin)
        .offer(presets)
        .offer(dsh_agent_presets::DefaultPresetPlugin)
        .offer(dsh_agent_presets::PersonaPlugin)
        .offer(dsh_agent_presets::RestrictionPlugin)
        .offer(dsh_memory::SqliteMemoryPlugin)
        .offer(dsh_memory::MemoryPlugin)
        .offer(dsh_memory::MemoryToolsPlugin)
        .offer(dsh_memory::ExtractPlugin)
        .offer(dsh_settings::SettingsPlugin)
        .offer(dsh_settings::CredentialsPlugin)
        .offer(dsh_otel::OtelPlugin::default())
        .offer(dsh_subagents::SubagentsPlugin)
        .offer(dsh_subagents::SubagentToolPlugin)
        .offer(dsh_subagents::ControlToolsPlugin)
        .offer(dsh_teams::TeamsPlugin)
        .offer(dsh_teams::TeamToolsPlugin)
        .offer(dsh_goals::GoalPlugin)
        .offer(dsh_goals::GoalDriverPlugin)
        .offer(dsh_goals::GoalToolsPlugin)
        .offer(dsh_goals::GoalCommandPlugin)
        .offer(dsh_goals::CommandCheckPlugin)
        .offer(dsh_goals::SchedulePlugin::default())
        .offer(dsh_script::CodeModePlugin)
        .offer(dsh_workflow::WorkflowEnginePlugin)
        .offer(dsh_workflow::WorkflowToolPlugin)
        .offer(dsh_workflow::RalphToolPlugin)
        .offer(dsh_script_plugins::ScriptPluginsPlugin)
        .offer(dsh_script_plugins::ScriptFilePlugin)
        .offer(dsh_script_plugins::CordisToolsPlugin)
        .offer(dsh_script_plugins::ProjectScriptsPlugin)
        .offer(dsh_trust::TrustPlugin)
        .patch(Patch::yaml("base", include_str!("bundles/base.yml")))
        .include(dsh_mcp::bundle())
        .include(dsh_hooks::bundle())
        .include(dsh_external_agents::bundle())
}

/// One unattended task, on top of [`base`]: a coding persona, with no live reload, no
/// questions to the user and no model-written titles.
#[cfg(feature = "base")]
pub fn headless() -> Bundle {
    Bundle::new("headless").patch(Patch::yaml("headless", include_str!("bundles/headless.yml")))
}
