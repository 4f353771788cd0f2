//! The names of the tools with which an agent extends itself.

pub(crate) const INSPECT: &str = "cordis_inspect";
pub(crate) const MOUNT: &str = "cordis_mount";
pub(crate) const UNMOUNT: &str = "cordis_unmount";
pub(crate) const TOOLS: [&str; 3] = [INSPECT, MOUNT, UNMOUNT];
