//! Where modules are looked for: at first the node's own folders, then OTP's libraries, and then
//! Elixir's.
//!
//! Almost everything here looks at files, so a process calls it through `blocking`.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once, OnceLock};
use std::{env, fs};

use parking_lot::RwLock;
use trapline_term::Atom;

/// The libraries that the node itself relies on, with the likeliest to have a module first.
const BASIC: [&str; 4] = ["stdlib", "kernel", "erts", "compiler"];

/// The advice in an error that OTP's libraries are missing.
pub(crate) const HOW_TO_FIND_OTP: &str = "put OTP's own bin folder on PATH, or set otp_root";

pub(crate) struct CodePath {
    own: Vec<PathBuf>,
    otp_root: Option<PathBuf>,
    /// Found on first use, so a node that runs only Rust never looks.
    found: OnceLock<Found>,
    warning: Once,
}

struct Found {
    root: Option<PathBuf>,
    basic: Vec<PathBuf>,
    folders: RwLock<Arc<Vec<PathBuf>>>,
}

impl CodePath {
    pub(crate) fn new(own: Vec<PathBuf>, otp_root: Option<PathBuf>) -> Self {
        Self { own, otp_root, found: OnceLock::new(), warning: Once::new() }
    }

    /// The folder that holds OTP's `lib`.
    pub(crate) fn root(&self) -> Option<&Path> {
        self.found().root.as_deref()
    }

    pub(crate) fn folders(&self) -> Arc<Vec<PathBuf>> {
        Arc::clone(&self.found().folders.read())
    }

    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut Vec<PathBuf>) -> T) -> T {
        change(Arc::make_mut(&mut self.found().folders.write()))
    }

    /// The first file for a module.
    pub(crate) fn find(&self, module: &str) -> Option<PathBuf> {
        self.find_file(&format!("{module}.beam"))
    }

    /// The first file of this name, such as `stdlib.app`.
    pub(crate) fn find_file(&self, name: &str) -> Option<PathBuf> {
        search(&self.folders(), name)
    }

    /// The folder of an application, which holds its `ebin` and its `priv`.
    pub(crate) fn lib_dir(&self, application: &str) -> Option<PathBuf> {
        let folders = self.folders();
        let folder = folders.iter().find(|folder| application_of(folder) == Some(application))?;
        Some(library_of(folder).to_owned())
    }

    pub(crate) fn has_otp(&self) -> bool {
        self.lib_dir("stdlib").is_some()
    }

    /// Says once that OTP's libraries are missing, if they are. The caller of `module` sees only
    /// `undef`.
    pub(crate) fn warn_if_without_otp(&self, module: Atom) {
        if !self.has_otp() {
            self.warning.call_once(|| {
                tracing::warn!(
                    ?module,
                    "a module is missing, and so are OTP's libraries; {HOW_TO_FIND_OTP}"
                );
            });
        }
    }

    pub(crate) fn is_basic(&self, module: &str) -> bool {
        search(&self.found().basic, &format!("{module}.beam")).is_some()
    }

    /// Whether a file holds one of the modules that OTP's emulator has built in.
    pub(crate) fn is_preloaded(&self, file: &Path) -> bool {
        self.preloaded().is_some_and(|folder| file.parent() == Some(folder))
    }

    /// The folder of the modules that OTP's emulator has built in.
    pub(crate) fn preloaded(&self) -> Option<&Path> {
        let mut basic = self.found().basic.iter();
        basic.find(|folder| application_of(folder) == Some("erts")).map(PathBuf::as_path)
    }

    fn found(&self) -> &Found {
        self.found.get_or_init(|| {
            let root = self.otp_root.clone().or_else(|| root_of("erl"));
            let otp = root.as_deref().map(libraries).unwrap_or_default();
            let is_basic = |folder: &&PathBuf| rank(folder) < BASIC.len();
            let basic = otp.iter().filter(is_basic).cloned().collect();
            let elixir = root_of("elixir").as_deref().map(libraries).unwrap_or_default();
            let folders = [&self.own[..], &otp, &elixir].concat();
            Found { root, basic, folders: RwLock::new(Arc::new(folders)) }
        })
    }
}

fn search(folders: &[PathBuf], name: &str) -> Option<PathBuf> {
    // A peer can name any module, and must not reach past the folders.
    if name.contains(std::path::is_separator) {
        return None;
    }
    folders.iter().map(|folder| folder.join(name)).find(|file| file.is_file())
}

fn library_of(folder: &Path) -> &Path {
    folder.parent().filter(|_| folder.ends_with("ebin")).unwrap_or(folder)
}

/// The name and the version in `name-1.2/ebin`. Only the name must be there.
fn release_of(folder: &Path) -> Option<(&str, &str)> {
    let library = library_of(folder).file_name()?.to_str()?;
    let is_version = |(at, _): &(usize, &str)| library[at + 1..].starts_with(char::is_numeric);
    let dash = library.match_indices('-').find(is_version);
    Some(dash.map_or((library, ""), |(at, _)| (&library[..at], &library[at + 1..])))
}

/// The application that a folder on the path belongs to.
pub(crate) fn application_of(folder: &Path) -> Option<&str> {
    release_of(folder).map(|(name, _)| name)
}

fn rank(folder: &Path) -> usize {
    BASIC.iter().position(|&basic| application_of(folder) == Some(basic)).unwrap_or(BASIC.len())
}

/// `erl` is `bin/erl` under OTP's root, or a link to that, and so is `elixir` under Elixir's.
fn root_of(program: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    let file =
        env::split_paths(&path).find_map(|folder| folder.join(program).canonicalize().ok())?;
    Some(file.parent()?.parent()?.to_owned())
}

/// The `ebin` of the newest version of each library.
fn libraries(root: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(root.join("lib")).into_iter().flatten().flatten();
    let mut folders: Vec<_> = entries.map(|entry| entry.path().join("ebin")).collect();
    folders.retain(|folder| folder.is_dir());
    folders.sort_by_cached_key(|folder| {
        let (name, version) = release_of(folder).unwrap_or_default();
        let version: Vec<_> = version.split('.').map(|part| part.parse::<u32>().ok()).collect();
        (rank(folder), name.to_owned(), Reverse(version))
    });
    folders.dedup_by(|a, b| application_of(a) == application_of(b));
    folders
}
