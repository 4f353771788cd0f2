//! A confinement's paths, as they are on this machine now.

use std::path::{Path, PathBuf};

use dsh_core::Error;

use super::{Confinement, unavailable};
use crate::real_path::{real_path, trace};

#[derive(Clone, Debug)]
pub(crate) struct Places {
    pub(crate) roots: Vec<PathBuf>,
    pub(crate) temporary: Vec<PathBuf>,
    /// With the unreadable, and with the links that lead to any of them.
    pub(crate) unwritable: Vec<PathBuf>,
    pub(crate) unreadable: Vec<PathBuf>,
}

impl Places {
    pub(crate) fn of(confinement: &Confinement) -> Result<Self, Error> {
        let Confinement { writable, temporary, unwritable, unreadable, .. } = confinement;
        let ((roots, mut links), (temporary, more)) = (traced(writable)?, traced(temporary)?);
        links.extend(more);
        let ((mut unwritable, to_guarded), (unreadable, to_secret)) =
            (traced(unwritable)?, traced(unreadable)?);
        // A secret that is not there needs no guard, and one would cost its folder's use.
        let secrets = unreadable.iter().filter(|secret| secret.exists()).cloned();
        unwritable.extend(to_guarded.into_iter().chain(to_secret).chain(secrets));
        let places = Self { roots, temporary, unwritable, unreadable };
        // An earlier command could have put that link there, to make any folder a root.
        match links.iter().find(|link| places.may_write(link)) {
            None => Ok(places),
            Some(link) => Err(unavailable(format_args!(
                "a writable root lies behind the link `{}`, which tools can change; name the root \
                 by its real path",
                link.display()
            ))),
        }
    }

    pub(crate) fn writable(&self) -> impl Iterator<Item = &PathBuf> {
        self.roots.iter().chain(&self.temporary)
    }

    pub(crate) fn may_write(&self, real: &Path) -> bool {
        self.writable().any(|root| real.starts_with(root)) && !within(real, &self.unwritable)
    }

    /// Whether something unwritable lies inside `folder`.
    pub(crate) fn guards_part_of(&self, folder: &Path) -> bool {
        self.unwritable.iter().any(|guarded| guarded.starts_with(folder))
    }

    /// All that is writable, as whole trees that hold none of `excluded`.
    pub(crate) fn writable_around(&self, excluded: &[PathBuf]) -> Vec<PathBuf> {
        let allowed = self.writable().filter(|root| !within(root, &self.unwritable));
        let mut trees: Vec<_> = allowed.flat_map(|root| carve(root, excluded)).collect();
        trees.sort();
        trees.dedup_by(|inner, outer| inner.starts_with(outer));
        trees
    }
}

/// The real paths that a file tool may not read. It runs inside this process, whose environment and
/// memory show in `/proc`.
pub(crate) fn hidden_from_file_tools(confinement: &Confinement) -> Result<Vec<PathBuf>, Error> {
    let secrets = confinement.unreadable.iter().map(|path| real_path(path).map_err(lost(path)));
    secrets.chain([Ok("/proc".into())]).collect()
}

pub(crate) fn within(path: &Path, any_of: &[PathBuf]) -> bool {
    any_of.iter().any(|outer| path.starts_with(outer))
}

/// The largest trees in `root` that hold none of `excluded`. Links are left out.
pub(crate) fn carve(root: &Path, excluded: &[PathBuf]) -> Vec<PathBuf> {
    if within(root, excluded) {
        Vec::new()
    } else if excluded.iter().any(|inner| inner.starts_with(root)) {
        let entries = root.read_dir().into_iter().flatten().flatten();
        let plain = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
        plain.flat_map(|entry| carve(&entry.path(), excluded)).collect()
    } else {
        vec![root.into()]
    }
}

/// The real paths, and the links on the way.
fn traced(paths: &[PathBuf]) -> Result<(Vec<PathBuf>, Vec<PathBuf>), Error> {
    let (mut reals, mut links) = (Vec::new(), Vec::new());
    for path in paths {
        let (real, on_the_way) = trace(path).map_err(lost(path))?;
        reals.push(real);
        links.extend(on_the_way);
    }
    Ok((reals, links))
}

fn lost(path: &Path) -> impl FnOnce(std::io::Error) -> Error {
    move |error| unavailable(format_args!("cannot resolve `{}`: {error}", path.display()))
}
