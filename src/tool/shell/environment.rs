//! What a command inherits from the user's account: a few variables, and the installed toolchains.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// An allow-list, because a key can go by any name.
const PASSED: &[&str] = &[
    "PATH",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "TZ",
    "USER",
    "LOGNAME",
    "GOROOT",
    "JAVA_HOME",
    "RUSTUP_TOOLCHAIN",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "VIRTUAL_ENV",
];
const PROXIES: &[&str] = &["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"];

/// A toolchain manager's variable, and its default beneath the home folder. Commands have another home, so they
/// are always told.
const MANAGERS: &[(&str, &str)] =
    &[("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv"), ("RBENV_ROOT", ".rbenv"), ("NVM_DIR", ".nvm")];
/// Programs beneath the home folder that need no variable.
const PROGRAMS: &[&str] = &[".local/bin", ".local/share/uv/python", ".bun/bin", ".deno/bin", "go/bin"];

/// Hidden even if the whole home folder is given.
const CREDENTIALS: &[&str] = &[
    ".aws",
    ".config/gcloud",
    ".config/gh",
    ".docker",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".ssh",
];
/// Cargo's configuration may hold tokens too.
const CARGO_CREDENTIALS: &[&str] = &["credentials", "credentials.toml", "config", "config.toml"];

/// The environment that ganger itself runs in.
pub(super) struct Host(pub BTreeMap<OsString, OsString>);

impl Host {
    pub fn current() -> Self {
        Self(std::env::vars_os().collect())
    }

    /// All the variables that a command gets.
    pub fn variables_for(&self, scratch: &Path, web: bool) -> Vec<(OsString, OsString)> {
        let inherited = |name: &&str| Some((OsString::from(name), self.get(name)?.clone()));
        // A proxy's address may hold a password.
        let proxies = PROXIES
            .iter()
            .filter_map(inherited)
            .filter(|(_, address)| web && !address.as_encoded_bytes().contains(&b'@'));
        let managers = self.managers().map(|(name, folder)| (name.into(), folder.into()));
        let own = ["HOME", "TMPDIR"].map(|name| (name.into(), scratch.into()));
        PASSED.iter().filter_map(inherited).chain(proxies).chain(managers).chain(own).collect()
    }

    pub fn toolchains(&self) -> impl Iterator<Item = PathBuf> {
        let managers = self.managers().map(|(_, folder)| folder);
        let named = ["GOROOT", "JAVA_HOME", "VIRTUAL_ENV"].into_iter().filter_map(|name| self.folder(name));
        let programs = PROGRAMS.iter().filter_map(|path| self.in_home(path));
        let cargo = ["bin", "registry"].into_iter().filter_map(|path| self.in_cargo(path));
        managers.chain(named).chain(programs).chain(cargo)
    }

    pub fn credentials(&self) -> impl Iterator<Item = PathBuf> {
        let cargo = CARGO_CREDENTIALS.iter().filter_map(|path| self.in_cargo(path));
        CREDENTIALS.iter().filter_map(|path| self.in_home(path)).chain(cargo)
    }

    /// Lets `cargo --offline` find the crates that the user has downloaded, from its new home.
    pub fn lend_crates(&self, scratch: &Path) -> io::Result<()> {
        let Some(registry) = self.in_cargo("registry").filter(|path| path.is_dir()) else { return Ok(()) };
        fs::create_dir(scratch.join(".cargo"))?;
        std::os::unix::fs::symlink(registry, scratch.join(".cargo/registry"))
    }

    fn managers(&self) -> impl Iterator<Item = (&'static str, PathBuf)> {
        MANAGERS
            .iter()
            .filter_map(|&(name, default)| Some((name, self.folder(name).or_else(|| self.in_home(default))?)))
            .filter(|(_, folder)| folder.is_dir())
    }

    fn in_cargo(&self, path: &str) -> Option<PathBuf> {
        Some(self.folder("CARGO_HOME").or_else(|| self.in_home(".cargo"))?.join(path))
    }

    fn in_home(&self, path: &str) -> Option<PathBuf> {
        Some(self.folder("HOME")?.join(path))
    }

    fn folder(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from).filter(|path| path.is_absolute())
    }

    fn get(&self, name: &str) -> Option<&OsString> {
        self.0.get(std::ffi::OsStr::new(name))
    }
}
