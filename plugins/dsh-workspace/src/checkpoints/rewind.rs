//! Going back: a fork of the session, and the files as they were.

use std::path::{Path, PathBuf};

use dsh_core::Error;
use dsh_session::code::INVALID_FORK;
use dsh_session::{Header, Payload, Session, Sessions};
use futures_util::TryStreamExt;

use super::Checkpoints;
use super::history::{Trail, trails};
use crate::blocking::blocking;
use crate::files::rewrite::MAX_CHANGE_BYTES;
use crate::fs::{Expect, Target};
use crate::private::sha256;
use crate::{Fs, code};

/// Where to rewind to.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Rewind {
    turn: u32,
    skips_changed: bool,
}

impl Rewind {
    /// To the end of this turn. 0 is before the first.
    pub fn to_turn(turn: u32) -> Self {
        Self { turn, skips_changed: false }
    }

    /// Leaves the files that somebody else has changed as they are, and restores the rest.
    pub fn skip_changed(self) -> Self {
        Self { skips_changed: true, ..self }
    }
}

/// What a rewind did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rewound {
    /// The id of the fork, which is stored and closed. Resume it to go on.
    pub session: String,
    /// The files that have their old text again.
    pub restored: Vec<PathBuf>,
    /// The files that did not exist then.
    pub removed: Vec<PathBuf>,
    /// The files that were [skipped](Rewind::skip_changed).
    pub skipped: Vec<PathBuf>,
}

enum Standing {
    AsItWas,
    /// As the tools left it.
    Ours(Expect),
    Changed,
}

impl Checkpoints {
    /// Restores what the file tools have changed since a turn, and forks the session there. The
    /// session itself stays as it is. What commands did is not undone.
    ///
    /// If anything else, a command included, has changed such a file since, this fails with
    /// `REWIND_CONFLICT` and does nothing. An unknown or a running turn is `INVALID_FORK`.
    ///
    /// # Cancel safety
    /// Some files may be restored and others not, as after a failure. Rewinding again finishes it.
    pub async fn rewind(&self, session: &Session, to: Rewind) -> Result<Rewound, Error> {
        let cx = &self.cx;
        crate::world::check(cx, session).await?;
        let (fs, sessions) =
            cx.settled(|| (cx.require::<dyn Fs>(), cx.require::<Sessions>())).await?;
        let (fs, sessions, through) = (fs?, sessions?, last_kept(session, to.turn).await?);
        let (mut done, mut planned) = (Rewound::default(), Vec::new());
        for (path, trail) in trails(session, through + 1).await? {
            match standing(&*fs, &path, &trail).await? {
                Standing::AsItWas => {}
                Standing::Changed => done.skipped.push(path),
                Standing::Ours(expect) => {
                    // Read twice, so that a lost text stops the rewind before it begins.
                    self.old_text(&trail).await?;
                    planned.push((Target::new(path, None), trail, expect));
                }
            }
        }
        if !done.skipped.is_empty() && !to.skips_changed {
            let names: Vec<_> =
                done.skipped.iter().map(|path| format!("`{}`", path.display())).collect();
            let message = format!(
                "nothing was rewound, since more than the file tools changed {}",
                names.join(", ")
            );
            return Err(Error::new(code::REWIND_CONFLICT, message));
        }
        for (file, trail, expect) in planned {
            match self.old_text(&trail).await? {
                Some(bytes) => {
                    fs.store(&file, bytes, expect).await.map(|_| done.restored.push(file.path))?
                }
                None => fs.remove(&file, expect).await.map(|()| done.removed.push(file.path))?,
            }
        }
        let fork = sessions.fork(session, Some(through), Header::new()).await?;
        done.session = fork.session().id().into();
        fork.close().await.map(|()| done)
    }

    async fn old_text(&self, Trail { first, .. }: &Trail) -> Result<Option<Vec<u8>>, Error> {
        let Some(hash) = &first.before else { return Ok(None) };
        let kept = self.kept(&first.session, hash).await;
        kept.map(Some).map_err(|error| {
            error.context(format_args!("cannot restore `{}`", first.path.display()))
        })
    }
}

/// The seq of the last event that the fork has.
async fn last_kept(session: &Session, turn: u32) -> Result<u64, Error> {
    let invalid = |problem: String| Error::new(INVALID_FORK, problem);
    if session.open_turn().is_some() {
        return Err(invalid("a turn is running; cancel it, or wait for its end".into()));
    }
    // Up to the next turn's start, so that a change of permissions in between is kept.
    let (mut events, mut last, mut has_ended) = (session.scan(0), None, turn == 0);
    while let Some(event) = events.try_next().await? {
        match event.payload {
            Payload::TurnStart { .. } if has_ended => break,
            Payload::TurnEnd { turn: ended, .. } => has_ended |= ended == turn,
            _ => {}
        }
        last = Some(event.seq);
    }
    last.filter(|_| has_ended)
        .ok_or_else(|| invalid(format!("`{}` has no turn {turn}", session.id())))
}

async fn standing(fs: &dyn Fs, path: &Path, trail: &Trail) -> Result<Standing, Error> {
    let others = [code::FS_NOT_REGULAR_FILE, code::FS_NOT_DIRECTORY, code::FS_TOO_LARGE];
    let found = async {
        // The path was real when it was logged, so a link on it now is somebody else's.
        if fs.resolve(path).await? != path {
            return Ok(None);
        }
        match fs.load(&Target::new(path, None), MAX_CHANGE_BYTES).await {
            Err(error) if error.code() == code::FS_NOT_FOUND => Ok(Some((None, Expect::Absent))),
            loaded => {
                blocking(|_| {
                    loaded.map(|now| Some((Some(sha256(now.bytes)), Expect::Version(now.version))))
                })
                .await
            }
        }
    };
    Ok(match found.await {
        Ok(Some((state, _))) if state == trail.first.before => Standing::AsItWas,
        Ok(Some((state, expect))) if trail.explains(&state) => Standing::Ours(expect),
        Err(error) if !others.contains(&error.code()) => return Err(error),
        _ => Standing::Changed,
    })
}
