//! The promises of `fs`.

use std::path::{Path, PathBuf};

use dsh_core::Error;

use super::{Limits, fails, gives, read_only, works};
use crate::fs::{Expect, Filter, Line, Query, Target, Window};
use crate::{Fs, code};

/// Checks a provider of [`Fs`].
pub async fn check_fs(fs: &dyn Fs, folder: &Path, sandbox: Limits) -> Result<(), Error> {
    let at = |name: &str| Target::new(folder.join(name), sandbox.clone());
    reads(fs, &at).await?;
    conditions(fs, &at("guarded.bin")).await?;
    searches(fs, &at).await?;
    let forbidden = Target::new(folder.join("forbidden"), read_only());
    let refused =
        fs.store(&forbidden, vec![], Expect::Any).await.map_err(|error| match error.code() {
            code::SANDBOX_UNAVAILABLE => error.with_code(code::FS_SANDBOX_DENIED),
            _ => error,
        });
    fails("a sandbox is enforced, or nothing is done", refused, code::FS_SANDBOX_DENIED)?;
    fails("a refused file is not made", fs.load(&at("forbidden"), 9).await, code::FS_NOT_FOUND)
}

async fn put(fs: &dyn Fs, file: &Target, text: &str) -> Result<(), Error> {
    works("a store creates folders", fs.store(file, text.into(), Expect::Any).await).map(drop)
}

async fn reads(fs: &dyn Fs, at: impl Fn(&str) -> Target) -> Result<(), Error> {
    let (file, whole) = (at("new/it's a $name\n*.txt"), Window::default());
    let identity = works("a new file resolves", fs.resolve(&file.path).await)?;
    fails("a missing file is not found", fs.read(&file, whole).await, code::FS_NOT_FOUND)?;
    put(fs, &file, "\u{FEFF}one\r\nzwölf\r\nthree").await?;
    let detour = fs.resolve(&at("new/../new/it's a $name\n*.txt").path).await;
    gives("a file has one identity, before and after its creation", detour, identity)?;

    let [one, two, three] = ["one", "zwölf", "three"].map(|text| Line::new(text, false));
    let pages = [
        ("lines have no mark or ending", whole, vec![one.clone(), two, three], Some(3)),
        ("bytes limit a page", Window { max_bytes: 5, ..whole }, vec![one], None),
        ("nothing lies past the end", Window { offset: 9, ..whole }, vec![], Some(3)),
        (
            "a page starts at its offset, and cuts lines by characters",
            Window { offset: 2, max_lines: 1, max_line_chars: 3, ..whole },
            vec![Line::new("zwö", true)],
            None,
        ),
    ];
    for (promise, window, lines, total) in pages {
        let page = fs.read(&file, window).await.map(|page| (page.lines, page.total_lines));
        gives(promise, page, (lines, total))?;
    }
    fails("a load has a limit", fs.load(&file, 5).await, code::FS_TOO_LARGE)?;
    fails("a folder is not read", fs.read(&at("new"), whole).await, code::FS_NOT_REGULAR_FILE)?;
    let over_folder = fs.store(&at("new"), vec![], Expect::Any).await;
    fails("a folder is not replaced", over_folder, code::FS_NOT_REGULAR_FILE)?;
    let below_file = fs.read(&Target::new(file.path.join("x"), file.sandbox), whole).await;
    fails("a file holds no files", below_file, code::FS_NOT_DIRECTORY)
}

async fn conditions(fs: &dyn Fs, file: &Target) -> Result<(), Error> {
    let (store, binary) =
        (|bytes: &[u8], expect| fs.store(file, bytes.into(), expect), b"\0\xFF\r\n");
    let first = works("an absent file is created", store(binary, Expect::Absent).await)?;
    fails("a create does not overwrite", store(b"2", Expect::Absent).await, code::FS_NOT_OBSERVED)?;
    let loaded = fs.load(file, 4).await.map(|found| (found.bytes, found.version));
    gives(
        "a load gives the bytes and the version that were stored",
        loaded,
        (binary.into(), first.clone()),
    )?;
    fails("only text is read", fs.read(file, Window::default()).await, code::FS_NOT_TEXT)?;

    let stale = Expect::Version(first);
    let (one, other) = tokio::join!(store(b"one", stale.clone()), store(b"two", stale.clone()));
    let (won, lost) = if one.is_ok() { (one, other) } else { (other, one) };
    let current = works("the current version may be replaced", won)?;
    fails("of two changes to one version, one is stale", lost, code::FS_STALE_VERSION)?;
    let seen = fs.read(file, Window::default()).await.map(|page| page.version);
    gives("a read sees the version that was stored", seen, current.clone())?;
    fails("a stale file is not removed", fs.remove(file, stale).await, code::FS_STALE_VERSION)?;
    works("a file is removed", fs.remove(file, Expect::Version(current)).await)?;
    fails("a removed file is gone", fs.remove(file, Expect::Any).await, code::FS_NOT_FOUND)
}

async fn searches(fs: &dyn Fs, at: impl Fn(&str) -> Target) -> Result<(), Error> {
    for name in ["a.rs", "deep/er/b.rs", ".hidden/c.rs", ".hg/d.rs", "deep/e.txt"] {
        put(fs, &at(&format!("tree/{name}")), "before\r\nNeedle\r\nafter\r\n").await?;
    }
    put(fs, &at("tree/binary"), "\0Needle").await?;
    let (tree, sorted) = (at("tree"), |paths: &mut dyn Iterator<Item = PathBuf>| {
        let mut names: Vec<_> = paths.map(|path| path.display().to_string()).collect();
        names.sort();
        names.join(" ")
    });
    let glob = |glob: &str| Filter { glob: Some(glob.into()), ..Filter::default() };
    let top = Filter { max_depth: Some(1), folders: true, ..Filter::default() };
    for (promise, filter, wanted) in [
        ("a name matches at any depth", glob("*.rs"), ".hidden/c.rs a.rs deep/er/b.rs"),
        ("a star stays in its folder", glob("deep/*"), "deep/e.txt"),
        ("a listing has a depth", top, ".hidden a.rs binary deep"),
    ] {
        let listed = fs.list(&tree, filter).await;
        gives(
            promise,
            listed.map(|all| sorted(&mut all.into_iter().map(|entry| entry.path))),
            wanted,
        )?;
    }
    fails("a missing folder fails", fs.list(&at("gone"), glob("*")).await, code::SEARCH_FAILED)?;

    let only_rust = Query { include: Some("*.rs".into()), ..Query::new("Needle") };
    for (promise, query, wanted) in [
        (
            "hidden and binary files are not searched",
            Query::new("Needle$"),
            "a.rs deep/e.txt deep/er/b.rs",
        ),
        ("a glob picks the files", only_rust, "a.rs deep/er/b.rs"),
        ("case counts", Query::new("needle"), ""),
    ] {
        let found = fs.search(&tree, query).await;
        gives(
            promise,
            found.map(|all| sorted(&mut all.files.into_iter().map(|one| one.file.path))),
            wanted,
        )?;
    }
    let query = Query { context: 1, ignore_case: true, ..Query::new("needle") };
    let lines = fs.search(&at("tree/.hidden/c.rs"), query).await.map(|all| {
        let hits = all.files.into_iter().flat_map(|file| file.lines);
        hits.map(|hit| format!("{} {} {}", hit.number, hit.text, hit.is_match)).collect::<Vec<_>>()
    });
    gives(
        "a named file is searched, with context",
        lines,
        ["1 before false", "2 Needle true", "3 after false"],
    )?;
    fails(
        "a bad pattern is named",
        fs.search(&tree, Query::new("(")).await,
        code::SEARCH_INVALID_PATTERN,
    )
}
