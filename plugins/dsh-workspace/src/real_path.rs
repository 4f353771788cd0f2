//! The real path of a file that may not exist yet.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// Follows every link, dangling ones too, and takes missing names as they are written.
pub(crate) fn real_path(path: &Path) -> io::Result<PathBuf> {
    if let Some(real) = without_links(path, Lookup::MayBlock) {
        return Ok(real);
    }
    match path.is_absolute().then(|| path.canonicalize()) {
        Some(Ok(real)) => Ok(real),
        Some(Err(error)) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => trace(path).map(|(real, _)| real),
    }
}

/// [`real_path`], if the kernel can tell it from memory. It never waits for a disk or a network.
pub(crate) fn real_path_at_once(path: &Path) -> Option<PathBuf> {
    without_links(path, Lookup::Cached)
}

enum Lookup {
    Cached,
    MayBlock,
}

/// Most paths are real as written, which one system call shows in place of one for each name.
#[cfg(target_os = "linux")]
fn without_links(path: &Path, lookup: Lookup) -> Option<PathBuf> {
    use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
    if !path.is_absolute() || path.components().any(|part| part == Component::ParentDir) {
        return None;
    }
    let how = match lookup {
        Lookup::Cached => ResolveFlags::NO_SYMLINKS | ResolveFlags::CACHED,
        Lookup::MayBlock => ResolveFlags::NO_SYMLINKS,
    };
    match openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), how) {
        Ok(_) | Err(rustix::io::Errno::NOENT) => Some(path.components().collect()),
        Err(_) => None,
    }
}

#[cfg(not(target_os = "linux"))]
fn without_links(_: &Path, _: Lookup) -> Option<PathBuf> {
    None
}

/// The real path, and where the links on the way to it are.
pub(crate) fn trace(path: &Path) -> io::Result<(PathBuf, Vec<PathBuf>)> {
    if !path.is_absolute() {
        return Err(io::Error::new(ErrorKind::InvalidInput, "the path is not absolute"));
    }
    if let Some(real) = without_links(path, Lookup::MayBlock) {
        return Ok((real, Vec::new()));
    }
    let (mut real, mut links) = Default::default();
    walk(&mut real, path, &mut links)?;
    Ok((real, links))
}

fn walk(real: &mut PathBuf, rest: &Path, links: &mut Vec<PathBuf>) -> io::Result<()> {
    for part in rest.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            Component::Prefix(_) | Component::RootDir => real.push(part),
            Component::Normal(name) => {
                real.push(name);
                match real.symlink_metadata() {
                    Ok(found) if found.is_symlink() => {
                        if links.len() == MAX_LINKS {
                            return Err(io::Error::other("too many levels of symbolic links"));
                        }
                        links.push(real.clone());
                        let target = real.read_link()?;
                        real.pop();
                        walk(real, &target, links)?;
                    }
                    Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                    _ => {}
                }
            }
        }
    }
    Ok(())
}
