//! What a command may touch, in terms that every platform's sandbox can enforce.

use std::fs;
use std::path::{Path, PathBuf};

use super::environment::Host;
use crate::tool::Workspace;
use crate::tool::files::paths::{is_in_git, outermost};

const SYSTEM: &[&str] = &[
    "/bin",
    "/etc",
    // Often a link into /run.
    "/etc/resolv.conf",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/opt",
    "/proc",
    "/sbin",
    "/sys/devices/system/cpu",
    "/sys/fs/cgroup",
    "/usr",
    "/Applications/Xcode.app",
    "/Library/Developer",
    "/Library/Frameworks",
    "/System/Library",
    "/System/Volumes/Preboot/Cryptexes",
    "/private/var/db/timezone",
    "/private/var/select",
];
/// File permissions do not guard these when ganger runs as root.
const SYSTEM_CREDENTIALS: &[&str] =
    &["/etc/gshadow", "/etc/gshadow-", "/etc/shadow", "/etc/shadow-", "/etc/ssh", "/etc/ssl/private"];
/// Readable and writable. No terminal is among them.
pub(super) const DEVICES: &[&str] = &["/dev/full", "/dev/null", "/dev/random", "/dev/urandom", "/dev/zero"];

/// How far beneath a given folder repositories are looked for.
const REPOSITORY_DEPTH: usize = 3;

/// Paths are resolved once, before any command could put a link in their way.
pub(super) struct Policy {
    pub folder: PathBuf,
    pub readable: Vec<PathBuf>,
    /// Each is readable too.
    pub writable: Vec<PathBuf>,
    /// Not writable after all: what is in a `.git` runs later, outside the sandbox.
    pub frozen: Vec<PathBuf>,
    /// Neither readable nor writable after all. They need not exist.
    pub hidden: Vec<PathBuf>,
    pub network: bool,
}

impl Policy {
    pub fn new(workspace: &Workspace, host: &Host, scratch: &Path) -> Self {
        let hidden = outermost([credentials(host), workspace.hidden.clone()].concat());
        let visible = |mut paths: Vec<PathBuf>| {
            paths.retain(|path| !hidden.iter().any(|hidden| path.starts_with(hidden)));
            paths.push(scratch.to_owned());
            outermost(paths)
        };

        let installed = SYSTEM.iter().map(PathBuf::from).chain(host.toolchains()).filter_map(real);
        let readable =
            visible(installed.chain(workspace.paths.iter().chain(&workspace.consulted).cloned()).collect());

        let changeable = workspace.paths.iter().filter(|path| workspace.grants.write && !is_in_git(path));
        let mut frozen = Vec::new();
        changeable.clone().for_each(|path| find_git(path, REPOSITORY_DEPTH, &mut frozen));
        let writable = visible(changeable.cloned().collect());

        let (folder, network) = (workspace.folder.clone(), workspace.grants.web);
        Self { folder, readable, writable, frozen: outermost(frozen), hidden, network }
    }
}

pub(super) fn credentials(host: &Host) -> Vec<PathBuf> {
    SYSTEM_CREDENTIALS.iter().map(PathBuf::from).chain(host.credentials()).filter_map(real).collect()
}

fn real(path: PathBuf) -> Option<PathBuf> {
    path.canonicalize().ok()
}

fn find_git(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name() == ".git" {
            // They differ if it is a link.
            found.extend(real(entry.path()).into_iter().chain([entry.path()]));
        } else if depth > 0 && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            find_git(&entry.path(), depth - 1, found);
        }
    }
}
