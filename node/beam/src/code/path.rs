//! Where modules are looked for: the node's own folders, and then OTP's libraries.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use parking_lot::RwLock;

pub(crate) struct CodePath {
    own: RwLock<Vec<PathBuf>>,
    otp_root: Option<PathBuf>,
    /// Found on first use, so a node that runs only Rust never looks.
    otp: OnceLock<Vec<PathBuf>>,
}

impl CodePath {
    pub(super) fn new(own: Vec<PathBuf>, otp_root: Option<PathBuf>) -> Self {
        Self { own: RwLock::new(own), otp_root, otp: OnceLock::new() }
    }

    /// The first file for a module.
    pub(crate) fn find(&self, module: &str) -> Option<PathBuf> {
        // A peer can name any module, and must not reach past the folders.
        if module.contains(std::path::is_separator) {
            return None;
        }
        let name = format!("{module}.beam");
        let search = |folders: &[PathBuf]| {
            folders.iter().map(|folder| folder.join(&name)).find(|file| file.is_file())
        };
        search(&self.own.read()).or_else(|| search(self.otp()))
    }

    fn otp(&self) -> &[PathBuf] {
        self.otp.get_or_init(|| {
            let root = self.otp_root.clone().or_else(root_of_erl);
            root.map(|root| libraries(&root)).unwrap_or_default()
        })
    }
}

/// `erl` is `bin/erl` under OTP's root, or a link to that.
fn root_of_erl() -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    let erl = env::split_paths(&path).find_map(|folder| folder.join("erl").canonicalize().ok())?;
    Some(erl.parent()?.parent()?.to_owned())
}

/// The `ebin` of each library, with the likeliest first.
fn libraries(root: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(root.join("lib")).into_iter().flatten().flatten();
    let mut names: Vec<_> =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    let is_basic =
        |name: &str| ["stdlib-", "kernel-", "erts-"].iter().any(|basic| name.starts_with(basic));
    names.sort_by_cached_key(|name| (!is_basic(name), name.clone()));
    names.into_iter().map(|name| root.join("lib").join(name).join("ebin")).collect()
}
