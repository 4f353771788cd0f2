//! Each release's folders, and one that is written now.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

const RELEASE: &str =
    concat!(env!("CARGO_PKG_VERSION_MAJOR"), ".", env!("CARGO_PKG_VERSION_MINOR"));

/// Runs `check` on what `write` makes, and on a copy of each release's folder `name`.
pub(crate) async fn each(name: &str, write: impl AsyncFn(&Path), check: impl AsyncFn(&Path)) {
    let releases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats");
    let (fresh, own) = (TempDir::new().unwrap(), releases.join(RELEASE).join(name));
    write(fresh.path()).await;
    if std::env::var_os("DSH_PIN").is_some() && !own.exists() {
        copy(fresh.path(), &own);
    }
    check(fresh.path()).await;

    assert!(own.exists(), "{} is missing; write it with DSH_PIN=1", own.display());
    let pinned = fs::read_dir(releases).unwrap().map(|release| release.unwrap().path().join(name));
    for folder in pinned.filter(|folder| folder.exists()) {
        let scratch = TempDir::new().unwrap();
        copy(&folder, scratch.path());
        check(scratch.path()).await;
    }
}

/// The files become private again, which git does not keep.
fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let copied = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy(&entry.path(), &copied);
        } else {
            fs::copy(entry.path(), &copied).unwrap();
            fs::set_permissions(copied, fs::Permissions::from_mode(0o600)).unwrap();
        }
    }
}
