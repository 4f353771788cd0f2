//! From flags and a profile to a dump or a run.

use std::process::ExitCode;

use clap::Subcommand;
use dsh_prelude::agents::BudgetPlugin;
use dsh_prelude::kernel::compose::Composition;
use dsh_prelude::llm::CallConfig;
use dsh_prelude::peer::Server;
use dsh_prelude::{Budget, Bundle, Environment, Error, HarnessBuilder, Patch, Plugin, json};

use crate::arguments::Arguments;
use crate::layers::{patched, profile};
use crate::signals::Signals;
use crate::{chat, headless, memory, serve, session, terminal};

pub(crate) async fn launch(
    arguments: Arguments,
    own: Vec<Bundle>,
    environment: Environment,
) -> Result<ExitCode, Error> {
    let (task, dump) = (arguments.task.join(" "), &arguments.dump);
    let dumps = dump.dump_config || dump.dump_default_config || dump.dump_schema;
    if !dumps && task.trim().is_empty() && arguments.profile.as_deref() == Some("headless") {
        return Err(blank_task());
    }
    if let [first, second, ..] = &arguments.task[..]
        && (first == "session" && session::Command::has_subcommand(second)
            || first == "memory" && memory::Command::has_subcommand(second))
    {
        let message = format!("put `{first} {second}` before any flag, or quote it as a task");
        return Err(Error::new("USAGE", message));
    }
    if !dumps && arguments.profile.is_none() {
        chat::check(&arguments, &environment)?;
    }
    let composition = compose(&arguments, own, &environment).await?;
    if dump.dump_schema {
        terminal::print(&format!("{:#}\n", composition.schema(&environment).await?))?;
    } else if dumps {
        let dump = composition.dump(&environment).await?;
        dump.warnings.iter().for_each(|warning| terminal::warn(warning));
        terminal::print(&dump.yaml)?;
    } else {
        let builder = HarnessBuilder::from(composition).environment(environment);
        return start(builder, task, &arguments).await;
    }
    Ok(ExitCode::SUCCESS)
}

async fn start(
    builder: HarnessBuilder,
    task: String,
    arguments: &Arguments,
) -> Result<ExitCode, Error> {
    let (mut signals, mut signalled) = (Signals::listen()?, None);
    let built = builder.build_until(async { signalled = Some(signals.next().await) }).await;
    if let Some(status) = signalled {
        return Ok(status.into());
    }
    let harness = built?;
    harness.loader().warnings().iter().for_each(|warning| terminal::warn(warning));
    #[cfg(feature = "worker")]
    if harness.context().get::<crate::worker::Wanted>().is_some() {
        return crate::worker::run(harness, signals, arguments).await;
    }
    let refusal = match (harness.context().get::<dyn Server>(), arguments.of_a_task()) {
        (None, _) if harness.context().get::<chat::Wanted>().is_some() => {
            return chat::run(harness, signals, arguments).await;
        }
        (None, _) if task.trim().is_empty() => blank_task(),
        (None, _) => return headless::run(harness, signals, task, arguments).await,
        (Some(server), None) => return serve::run(harness, signals, server).await,
        (Some(_), Some(given)) => {
            let role = "this profile serves a client on stdin and stdout";
            Error::new("USAGE", format!("{role}, so it cannot take {given}"))
        }
    };
    harness.shutdown().await.and(Err(refusal))
}

fn blank_task() -> Error {
    Error::new("USAGE", "the task is blank; try: dsh --profile headless \"your task\"")
}

async fn compose(
    arguments: &Arguments,
    own: Vec<Bundle>,
    environment: &Environment,
) -> Result<Composition, Error> {
    let name = arguments.profile.as_deref().unwrap_or(chat::PROFILE);
    let (bundles, patches) = profile(name, own, environment).await?;
    if arguments.dump.dump_default_config {
        return Ok(bundles);
    }
    let patched = patched(bundles.layer(patches), &arguments.patches);

    let mut flags = Patch::new("command line");
    if let Some(model) = &arguments.model {
        let mut model: CallConfig = model.parse()?;
        model.reasoning_effort.clone_from(&arguments.effort);
        flags = flags.configure("agent-default-model", model);
    }
    // A task's or chat's session is switched instead, so that the flag holds for a resumed one too.
    let may_serve = arguments.profile.is_some() && arguments.of_a_task().is_none();
    if let Some(preset) = arguments.permission.as_ref().filter(|_| may_serve) {
        flags = flags.configure("permission", json!({ "defaultPreset": preset }));
    }
    if let Some(steps) = arguments.max_steps {
        // An entry of its own, so that the limits in the user's `budget` entry stay.
        flags = flags.insert("max-steps", BudgetPlugin::NAME, Budget::new().steps_per_turn(steps));
    }
    Ok(patched.layer(flags))
}
