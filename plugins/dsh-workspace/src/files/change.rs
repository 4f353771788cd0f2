//! The one way in which tools change a file: load, rewrite, and store if it is still the same.

use std::future::ready;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use dsh_core::Error;
use dsh_tools::Call;
use similar::TextDiff;

use super::rewrite::MAX_CHANGE_BYTES;
use super::{EditIntent, FileChanging, FileObserved, Files, WriteIntent, rewrite};
use crate::blocking::blocking;
use crate::code;
use crate::fs::{Expect, Target, Version, errors};
use crate::sandbox::Escalation;
use crate::text;

/// Each failed attempt means that another writer has succeeded.
const MAX_ATTEMPTS: usize = 100;

const MAX_DIFF_BYTES: usize = 256 << 10;

/// After this, a diff is still right but no longer the shortest.
const DIFF_EFFORT: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub(super) enum Change {
    Write(String),
    Create(String),
    Replace { old: String, new: String, all: bool },
    Insert { after_line: usize, text: String },
}

pub(super) struct Changed {
    pub(super) before: Option<Arc<str>>,
    pub(super) after: Arc<str>,
    pub(super) replacements: usize,
}

impl Change {
    fn applied_to(&self, bytes: Option<Vec<u8>>) -> Result<Changed, Error> {
        let before = bytes.map(as_text).transpose()?;
        let (after, replacements) = match (self, before.as_deref()) {
            (Self::Create(_), Some(_)) => {
                return Err(Error::new(
                    code::FS_NOT_OBSERVED,
                    "it already exists; change it in place",
                ));
            }
            (Self::Write(text) | Self::Create(text), None) => (text.clone(), 0),
            (Self::Write(text), Some(old)) => (rewrite::in_style_of(old, text.clone()), 0),
            (_, None) => return Err(errors::not_found()),
            (Self::Replace { old, new, all }, Some(text)) => {
                rewrite::replace(text, old, new, *all)?
            }
            (Self::Insert { after_line, text }, Some(old)) => {
                (rewrite::insert(old, *after_line, text)?, 0)
            }
        };
        if after.len() > MAX_CHANGE_BYTES {
            return Err(errors::too_large(MAX_CHANGE_BYTES));
        }
        Ok(Changed { before: before.map(Into::into), after: after.into(), replacements })
    }
}

fn as_text(bytes: Vec<u8>) -> Result<String, Error> {
    errors::sniff(&bytes)?;
    String::from_utf8(bytes)
        .map_err(|error| errors::not_utf8(error.utf8_error().valid_up_to() as u64))
}

impl Files {
    pub(super) async fn change(
        &self,
        call: &Call,
        file: &Target,
        change: Change,
    ) -> Result<Changed, Error> {
        let (cx, path, change) =
            (call.context(), self.0.resolve(&file.path).await?, Arc::new(change));
        let expect = intent(call, path.clone(), &change)
            .await
            .map_err(|error| file.failed("change", error))?;
        for _ in 0..MAX_ATTEMPTS {
            let (changed, loaded) = self.plan(file, change.clone(), &expect).await?;
            let (before, after) = (changed.before.clone(), changed.after.clone());
            let changing = FileChanging { call: call.clone(), path: path.clone(), before, after };
            let (fs, target, text) = (self.0.clone(), file.clone(), changed.after.clone());
            let unchanged = loaded.map_or(Expect::Absent, Expect::Version);
            let store = move |_| {
                let (fs, target, text, unchanged) =
                    (fs.clone(), target.clone(), text.clone(), unchanged.clone());
                async move { fs.store(&target, text.as_bytes().into(), unchanged).await }
            };
            match cx.waterfall(changing, store).await {
                Err(error)
                    if [code::FS_STALE_VERSION, code::FS_NOT_OBSERVED].contains(&error.code()) => {}
                stored => {
                    cx.emit(&FileObserved { call: call.clone(), path, version: Some(stored?) })?;
                    return Ok(changed);
                }
            }
        }
        Err(file.failed("change", errors::stale()))
    }

    /// The version is checked before the text is matched, so a stale file is never a mismatch.
    async fn plan(
        &self,
        file: &Target,
        change: Arc<Change>,
        expect: &Expect,
    ) -> Result<(Changed, Option<Version>), Error> {
        let (bytes, version) = match self.0.load(file, MAX_CHANGE_BYTES).await {
            Err(error) if error.code() == code::FS_NOT_FOUND => (None, None),
            loaded => loaded.map(|found| (Some(found.bytes), Some(found.version)))?,
        };
        let failed = |error| file.failed("change", error);
        expect.check(version.as_ref()).map_err(failed)?;
        Ok((blocking(move |_| change.applied_to(bytes)).await.map_err(failed)?, version))
    }

    /// The change as a unified diff. Where it does not apply yet, as when an earlier call is still
    /// running or the file is hidden, that of the quoted text alone.
    pub(super) async fn diff(&self, path: &str, call: &Call, change: Change) -> Option<String> {
        let file = self.target(path, call, &Escalation::default()).await.ok()?;
        let real = self.0.resolve(&file.path).await.ok()?.display().to_string();
        let (before, after) =
            match (self.plan(&file, Arc::new(change.clone()), &Expect::Any).await, change) {
                (Ok((planned, _)), _) => (planned.before.unwrap_or_default(), planned.after),
                (Err(_), Change::Replace { old, new, .. }) => (old.into(), new.into()),
                (
                    Err(_),
                    Change::Write(text) | Change::Create(text) | Change::Insert { text, .. },
                ) => ("".into(), text.into()),
            };
        let diffing = blocking(move |_| {
            let lines = TextDiff::configure().timeout(DIFF_EFFORT).diff_lines(&*before, &*after);
            let diff = lines.unified_diff().header(&real, &real).to_string();
            let shown = text::head(&diff, MAX_DIFF_BYTES);
            Ok(match diff.len() - shown.len() {
                0 => diff,
                more => format!("{shown}\n[... {more} more bytes of the diff ...]"),
            })
        });
        diffing.await.ok()
    }
}

async fn intent(call: &Call, path: PathBuf, change: &Change) -> Result<Expect, Error> {
    let (cx, call, any) = (call.context(), call.clone(), || ready(Ok(Expect::Any)));
    match change {
        Change::Create(_) => Ok(Expect::Any),
        Change::Write(_) => cx.waterfall(WriteIntent { call, path }, move |_| any()).await,
        _ => cx.waterfall(EditIntent { call, path }, move |_| any()).await,
    }
}
