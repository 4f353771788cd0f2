//! The whole command line.

use clap::{Parser, Subcommand};

use crate::arguments::Arguments;
use crate::{memory, models, session, trust, web};

/// Chat with an agent in the current folder, give it one task, or serve an editor or another program.
///
/// By default its tools can change files only in this folder and temporary ones, and its commands
/// have no network.
/// The default model needs DEEPSEEK_API_KEY. Profiles and sessions are kept in $DSH_HOME, or ~/.dsh.
#[derive(Debug, Parser)]
#[command(name = "dsh", version)]
#[command(after_help = "Examples:\n  dsh\n  dsh --profile headless \"fix the failing test\"")]
#[command(args_conflicts_with_subcommands = true)]
#[command(disable_help_subcommand = true)]
pub(crate) struct CommandLine {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,

    #[command(flatten)]
    pub(crate) arguments: Arguments,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Print the script that lets a shell complete these commands and flags
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// List and delete what agents remember across sessions
    Memory(memory::Arguments),
    /// List the model routes, and whether each has its key
    Models(models::Arguments),
    /// Read, search, fork, rewind and erase stored sessions
    Session(session::Arguments),
    /// Let the MCP servers, hooks and script plugins that a folder now names run, outside the sandbox
    Trust(trust::Arguments),
    /// Work with agents in a browser
    Web(web::Arguments),
}
