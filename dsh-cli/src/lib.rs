//! The `dsh` command line, as a library, so that a binary with plugins of your own is a few lines:
//!
//! ```no_run
//! use dsh_prelude::*;
//!
//! fn main() -> std::process::ExitCode {
//!     let audit = plugin("audit", |cx: Context, (): (), (): ()| async move {
//!         cx.on(|call: &tools::ToolFinished| eprintln!("ran {}", call.name()))?;
//!         Ok(())
//!     });
//!     dsh_cli::main([Bundle::new("acme").mount(audit, ())])
//! }
//! ```

mod arguments;
mod chat;
mod command;
mod completions;
mod damage;
mod headless;
mod launch;
mod layers;
mod memory;
mod models;
mod profile;
mod progress;
mod resume;
mod serve;
mod session;
mod signals;
mod task;
mod terminal;
mod trust;
mod warnings;
mod web;
#[cfg(feature = "worker")]
mod worker;

use std::process::ExitCode;

use clap::Parser;
use dsh_prelude::{Bundle, Environment, Error};

use crate::command::{Command, CommandLine};

/// Runs the command line on this process's arguments, on a runtime of its own.
///
/// `bundles` apply after the profile's and before any patch file, so users can configure them.
pub fn main(bundles: impl IntoIterator<Item = Bundle>) -> ExitCode {
    let line = match CommandLine::try_parse() {
        Ok(line) => line,
        Err(exit) => {
            let _nowhere_to_report = exit.print();
            return if exit.use_stderr() { ExitCode::FAILURE } else { ExitCode::SUCCESS };
        }
    };
    run(line, bundles.into_iter().collect()).unwrap_or_else(|error| {
        terminal::report(&error);
        ExitCode::FAILURE
    })
}

fn run(line: CommandLine, bundles: Vec<Bundle>) -> Result<ExitCode, Error> {
    warnings::show();
    // One agent is fastest on one thread.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = match line.command {
        Some(Command::Session(arguments)) => runtime
            .block_on(session::run(arguments, bundles, environment))
            .map(|()| ExitCode::SUCCESS),
        Some(Command::Models(arguments)) => runtime
            .block_on(models::run(arguments, bundles, environment()?))
            .map(|()| ExitCode::SUCCESS),
        Some(Command::Memory(arguments)) => runtime
            .block_on(memory::run(arguments, bundles, environment()?))
            .map(|()| ExitCode::SUCCESS),
        Some(Command::Trust(arguments)) => runtime
            .block_on(trust::run(arguments, bundles, environment()?))
            .map(|()| ExitCode::SUCCESS),
        Some(Command::Web(arguments)) => {
            runtime.block_on(web::run(arguments, bundles, environment()?))
        }
        Some(Command::Completions { shell }) => {
            terminal::print(&completions::script(shell)).map(|()| ExitCode::SUCCESS)
        }
        None => runtime.block_on(launch::launch(line.arguments, bundles, environment()?)),
    };
    // A tool that is stuck in a system call must not keep the process alive.
    runtime.shutdown_background();
    outcome
}

/// The process's variables, then those of the `.env` files.
fn environment() -> Result<Environment, Error> {
    let (environment, warnings) = dsh_prelude::settings::load_dotenv(Environment::process())?;
    warnings.iter().for_each(|warning| terminal::warn(warning));
    Ok(environment)
}
