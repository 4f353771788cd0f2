//! `dsh web`.

use std::convert::Infallible;
use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Write};
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use dsh_prelude::kernel::blocking;
use dsh_prelude::llm::CallConfig;
use dsh_prelude::web::{Access, WebHost};
use dsh_prelude::{Bundle, Context, Environment, Error, Harness, HarnessBuilder, Patch, json};
use tokio::net::TcpListener;

use crate::signals::Signals;
use crate::{layers, serve, terminal};

/// How long a browser has to read the page that sends it on.
const BROWSER_START: Duration = Duration::from_secs(30);

#[derive(Debug, Args)]
pub(crate) struct Arguments {
    /// The port on 127.0.0.1; 0 picks a free one
    #[arg(long, default_value_t = 3080)]
    port: u16,

    /// Only print the address, and open no browser
    #[arg(long)]
    no_open: bool,

    /// A patch file to apply on top; may be repeated
    #[arg(long = "patch", value_name = "FILE")]
    patches: Vec<PathBuf>,

    /// The model of new sessions, such as deepseek-official/deepseek-flash
    #[arg(long, value_name = "PROVIDER/MODEL")]
    model: Option<String>,

    /// What the tools of new sessions may do
    #[arg(long, value_name = "PRESET", value_parser = ["read-only", "workspace-write", "danger-full-access"])]
    permission: Option<String>,
}

pub(crate) async fn run(
    arguments: Arguments,
    own: Vec<Bundle>,
    environment: Environment,
) -> Result<ExitCode, Error> {
    let (mut signals, mut signalled) = (Signals::listen()?, None);
    let listener = listen(arguments.port).await?;
    let (bundles, patches) = layers::profile("web", own, &environment).await?;
    let mut flags = Patch::new("command line");
    if let Some(model) = &arguments.model {
        flags = flags.configure("agent-default-model", model.parse::<CallConfig>()?);
    }
    if let Some(preset) = &arguments.permission {
        flags = flags.configure("permission", json!({ "defaultPreset": preset }));
    }
    let composition = layers::patched(bundles.layer(patches), &arguments.patches).layer(flags);
    let builder = HarnessBuilder::from(composition).environment(environment);
    let built = builder.build_until(async { signalled = Some(signals.next().await) }).await;
    if let Some(status) = signalled {
        return Ok(status.into());
    }
    let harness = built?;
    harness.loader().warnings().iter().for_each(|warning| terminal::warn(warning));
    let serving = host(harness.clone(), listener, !arguments.no_open);
    serve::until_signalled(harness, signals, serving).await
}

async fn listen(port: u16) -> Result<TcpListener, Error> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|error| {
        let reason = match error.kind() {
            ErrorKind::AddrInUse => "it is taken, perhaps by another `dsh web`".into(),
            _ => error.to_string(),
        };
        let advice = "choose another with --port, or a free one with --port 0";
        Error::new("PORT_UNAVAILABLE", format!("cannot use port {port}: {reason}; {advice}"))
    })
}

async fn host(harness: Harness, listener: TcpListener, opens: bool) -> Result<(), Error> {
    let (cx, access) = (harness.context(), Access::with_random_token());
    let host = cx.require::<WebHost>()?;
    if let Err(error) = host.add_workspace(&cx.environment().cwd()?).await {
        terminal::warn(&format!("this folder was not added as a workspace: {}", error.message()));
    }
    let (address, token) = (listener.local_addr()?, access.token().unwrap_or_default());
    let url = format!("http://{address}/?token={token}");
    terminal::print(&format!("{url}\n"))?;
    terminal::say("web", "keep this address to yourself; Ctrl-C stops the server");

    let is_remote =
        ["SSH_CONNECTION", "SSH_TTY"].iter().any(|it| cx.environment().var(it).is_some());
    let opening = async {
        if opens && !is_remote && open_browser(cx, &url).await.is_err() {
            terminal::warn("no browser could be started; open the address yourself");
        }
        std::future::pending::<Infallible>().await
    };
    tokio::select! {
        served = host.serve(listener, access) => served,
        never = opening => match never {},
    }
}

/// Other users can read a command line, so the browser is given a private file that sends it on.
async fn open_browser(cx: &Context, url: &str) -> Result<(), Error> {
    struct Page(PathBuf);
    impl Drop for Page {
        fn drop(&mut self) {
            let _never_made = fs::remove_file(&self.0);
        }
    }
    let page = Page(cx.environment().home()?.join(format!("open-{}.html", std::process::id())));
    cx.guard_secret_path(&page.0)?;
    let html = format!("<!doctype html><meta http-equiv=\"refresh\" content=\"0;url={url}\">\n");
    let path = page.0.clone();
    blocking(move || {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.write(true).create_new(true).open(&path)?.write_all(html.as_bytes())?;
        Ok(open::that_detached(path)?)
    })
    .await?;
    tokio::time::sleep(BROWSER_START).await;
    Ok(())
}
