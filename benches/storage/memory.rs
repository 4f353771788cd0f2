//! The peak memory of opening a log, taken in a process that does nothing else.

use std::path::Path;
use std::process::Command;

use crate::host::Host;

pub(crate) const ID: &str = "long";

const CHILD: &str = "--peak-of-opening";

/// How far opening raises the peak of resident bytes. Only Linux tells.
pub(crate) fn peak_of_opening(kind: &str, folder: &Path) -> Option<u64> {
    peak()?;
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child.args([CHILD, kind]).arg(folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(str::from_utf8(&output.stdout).unwrap().trim().parse().unwrap())
}

/// False unless this process is that child.
pub(crate) fn serve_as_child() -> bool {
    let arguments: Vec<_> = std::env::args().collect();
    let [_, flag, kind, folder] = &arguments[..] else { return false };
    if flag != CHILD {
        return false;
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let host = Host::new(kind, folder.as_ref()).await;
        let before = peak().unwrap();
        let open = host.sessions.open(ID).await.unwrap();
        assert!(!open.session().history().is_empty());
        println!("{}", peak().unwrap() - before);
        open.discard().await.unwrap();
    });
    true
}

fn peak() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? * 1024)
}
