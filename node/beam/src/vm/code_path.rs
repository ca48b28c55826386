//! Where modules are looked for: at first the node's own folders, then OTP's libraries, and then
//! Elixir's. Once OTP's code server runs, the path is its to keep.
//!
//! Almost everything here looks at files, so a process calls it through `blocking`.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::{Once, OnceLock};
use std::{env, fs};

use foldhash::HashMap;
use trapline_term::{Atom, Binary};

use super::preloaded;

/// The libraries that the node itself relies on, with the likeliest to have a module first.
const BASIC: [&str; 4] = ["stdlib", "kernel", "erts", "compiler"];

/// The advice in an error that OTP's libraries are missing.
pub(crate) const HOW_TO_FIND_OTP: &str = "put OTP's own bin folder on PATH, or set otp_root";

pub(crate) struct CodePath {
    pub(crate) own: Vec<PathBuf>,
    otp_root: Option<PathBuf>,
    /// Found on first use, so a node that runs only Rust never looks.
    found: OnceLock<Found>,
    in_emulator: OnceLock<HashMap<Atom, Binary>>,
    warning: Once,
}

struct Found {
    root: Option<PathBuf>,
    otp: Vec<PathBuf>,
    elixir: Vec<PathBuf>,
}

impl CodePath {
    pub(crate) fn new(own: Vec<PathBuf>, otp_root: Option<PathBuf>) -> Self {
        let (found, in_emulator) = Default::default();
        Self { own, otp_root, found, in_emulator, warning: Once::new() }
    }

    /// The folder that holds OTP's `lib`.
    pub(crate) fn root(&self) -> Option<&Path> {
        self.found().root.as_deref()
    }

    /// The folders of Elixir's libraries.
    pub(crate) fn elixir(&self) -> &[PathBuf] {
        &self.found().elixir
    }

    /// The first file for a module.
    pub(crate) fn find(&self, module: &str) -> Option<PathBuf> {
        search(self.own.iter().chain(&self.found().otp).chain(self.elixir()), module)
    }

    pub(crate) fn has_otp(&self) -> bool {
        self.library("stdlib").is_some()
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
        search(self.found().otp.iter().filter(|it| rank(it) < BASIC.len()), module).is_some()
    }

    /// The file of one of the modules that OTP's emulator has built in.
    pub(crate) fn preloaded(&self, module: Atom) -> Option<Binary> {
        if let Some(file) = search(self.library("erts"), module.as_str()) {
            return fs::read(file).ok().map(Binary::from);
        }
        let emulator = self.programs()?.join("beam.smp");
        self.in_emulator.get_or_init(|| preloaded::inside(&emulator)).get(&module).cloned()
    }

    /// The version of ERTS that the libraries belong to.
    pub(crate) fn erts_version(&self) -> Option<String> {
        let folder = self.library("erts").cloned().or_else(|| self.programs())?;
        Some(release_of(&folder)?.1.to_owned())
    }

    /// The `bin` of the newest ERTS.
    pub(crate) fn programs(&self) -> Option<PathBuf> {
        newest(self.root()?, "bin").into_iter().find(|it| application_of(it) == Some("erts"))
    }

    fn library(&self, application: &str) -> Option<&PathBuf> {
        self.found().otp.iter().find(|folder| application_of(folder) == Some(application))
    }

    fn found(&self) -> &Found {
        self.found.get_or_init(|| {
            let libraries = |root: &Path| newest(&root.join("lib"), "ebin");
            let root = self.otp_root.clone().or_else(|| root_of("erl"));
            let otp = root.as_deref().map(libraries).unwrap_or_default();
            let elixir = root_of("elixir").as_deref().map(libraries).unwrap_or_default();
            Found { root, otp, elixir }
        })
    }
}

fn search<'a>(folders: impl IntoIterator<Item = &'a PathBuf>, module: &str) -> Option<PathBuf> {
    // A peer can name any module, and must not reach past the folders.
    if module.contains(std::path::is_separator) {
        return None;
    }
    let name = format!("{module}.beam");
    folders.into_iter().map(|folder| folder.join(&name)).find(|file| file.is_file())
}

/// The name and the version in `name-1.2/ebin`. Only the name must be there.
fn release_of(folder: &Path) -> Option<(&str, &str)> {
    let library = folder.parent()?.file_name()?.to_str()?;
    let is_version = |(at, _): &(usize, &str)| library[at + 1..].starts_with(char::is_numeric);
    let dash = library.match_indices('-').find(is_version);
    Some(dash.map_or((library, ""), |(at, _)| (&library[..at], &library[at + 1..])))
}

/// The application that a folder on the path belongs to.
fn application_of(folder: &Path) -> Option<&str> {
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

/// The folder `part` of the newest version of each application in `parent`.
fn newest(parent: &Path, part: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let mut folders: Vec<_> = entries.map(|entry| entry.path().join(part)).collect();
    folders.retain(|folder| folder.is_dir());
    folders.sort_by_cached_key(|folder| {
        let (name, version) = release_of(folder).unwrap_or_default();
        let version: Vec<_> = version.split('.').map(|part| part.parse::<u32>().ok()).collect();
        (rank(folder), name.to_owned(), Reverse(version))
    });
    folders.dedup_by(|a, b| application_of(a) == application_of(b));
    folders
}
