//! Read before edit.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use dsh_core::{Context, Error, Next, Plugin};
use dsh_session::{Cache, LogEvent, Projection, SessionEvent};
use dsh_tools::Call;
use serde::{Deserialize, Serialize};

use super::{EditIntent, FileObserved, WriteIntent};
use crate::code;
use crate::fs::{Expect, Version, errors};

/// The plugin `fs-observation-policy`: a session changes a file only if it has seen that file's
/// current version. What it has seen is logged, so it holds after a resume and in a fork.
#[derive(Clone, Copy, Debug, Default)]
pub struct ObservationPlugin;

impl Plugin for ObservationPlugin {
    const NAME: &'static str = "fs-observation-policy";
    type Config = ();
    type Inject = ();

    async fn apply(&self, cx: &Context, (): (), (): ()) -> Result<(), Error> {
        cx.on(|FileObserved { call, path, version }: &FileObserved| {
            let seen = Observed { path: path.to_string_lossy().into(), version: version.clone() };
            call.session().map_or(Ok(()), |session| session.append(&seen).map(drop))
        })?;
        cx.wrap(async |intent: WriteIntent, next: Next<WriteIntent>| {
            match seen(&intent.call, &intent.path).await? {
                Seen::Untracked => next.run(intent).await,
                Seen::Never | Seen::Missing => Ok(Expect::Absent),
                Seen::At(version) => Ok(Expect::Version(version)),
            }
        })?;
        cx.wrap(async |intent: EditIntent, next: Next<EditIntent>| {
            match seen(&intent.call, &intent.path).await? {
                Seen::Untracked => next.run(intent).await,
                Seen::Never => Err(Error::new(
                    code::FS_NOT_OBSERVED,
                    "it has not been read; read it and try again",
                )),
                Seen::Missing => Err(errors::not_found().context("when it was last read")),
                Seen::At(version) => Ok(Expect::Version(version)),
            }
        })?;
        Ok(())
    }
}

enum Seen {
    /// The call has no session.
    Untracked,
    Never,
    Missing,
    At(Version),
}

async fn seen(call: &Call, path: &Path) -> Result<Seen, Error> {
    let Some(session) = call.session() else { return Ok(Seen::Untracked) };
    Ok(match session.project::<Observations>().await?.0.get(&*path.to_string_lossy()) {
        None => Seen::Never,
        Some(version) => version.clone().map_or(Seen::Missing, Seen::At),
    })
}

/// The version of a file that the agent has seen.
#[derive(Serialize, Deserialize)]
struct Observed {
    path: String,
    version: Option<Version>,
}

impl LogEvent for Observed {
    const TYPE: &'static str = "fs/observed";
}

/// Shared, so that a look costs the same however many files were read.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Observations(Arc<HashMap<String, Option<Version>>>);

impl Projection for Observations {
    const CACHE: Option<Cache<Self>> = Some(Cache::new("observedFiles", 1));

    fn apply(&mut self, event: &SessionEvent) {
        if let Some(Observed { path, version }) = event.get() {
            Arc::make_mut(&mut self.0).insert(path, version);
        }
    }
}
