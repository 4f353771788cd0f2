//! The layers of a profile.

use std::path::PathBuf;

use dsh_prelude::kernel::compose::{Composition, Profile};
use dsh_prelude::{Bundle, Environment, Error, Patch};

use crate::chat;

/// The profiles that are created on first use, with their bundles.
pub(crate) const TEMPLATES: &[(&str, &[&str])] = &[
    (chat::PROFILE, &["spine", "base", "chat"]),
    ("headless", &["spine", "base", "headless"]),
    ("acp", &["spine", "base", "acp"]),
    ("mcp", &["spine", "base", "headless", "mcp"]),
    ("sdk", &["spine", "base", "headless", "sdk"]),
    ("web", &["spine", "base", "web"]),
    ("worker", &["spine", "base", "headless", "worker"]),
];

/// A profile's bundles with the binary's own, and its patch files.
pub(crate) async fn profile(
    name: &str,
    own: Vec<Bundle>,
    environment: &Environment,
) -> Result<(Composition, Bundle), Error> {
    if name == "worker" && !cfg!(feature = "worker") {
        let message = "this dsh was built without workers; install it with `--features worker`";
        return Err(Error::new("USAGE", message));
    }
    let template = TEMPLATES.iter().find(|(own, _)| *own == name).map(|(_, bundles)| *bundles);
    let profile = Profile::open(&environment.home()?, name, template).await?;
    let shipped = [
        dsh_prelude::spine(),
        dsh_prelude::base(),
        dsh_prelude::headless(),
        dsh_prelude::acp::bundle(),
        dsh_prelude::mcp_server::bundle(),
        dsh_prelude::sdk::bundle(),
        dsh_prelude::web::bundle(),
        chat::bundle(),
        #[cfg(feature = "worker")]
        crate::worker::bundle(),
    ];
    let bundles = own.into_iter().fold(profile.bundles(&shipped)?, Composition::layer);
    Ok((bundles, profile.patches()))
}

pub(crate) fn patched(composition: Composition, files: &[PathBuf]) -> Composition {
    files.iter().map(Patch::file).fold(composition, Composition::layer)
}
