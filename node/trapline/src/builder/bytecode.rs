//! The settings for Erlang, Elixir and Gleam code.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{NodeBuilder, StartError};

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Bytecode {
    path: Vec<PathBuf>,
    otp_root: Option<PathBuf>,
    collect_always: bool,
}

impl NodeBuilder {
    /// Names the folders that `.beam` files are loaded from when they are first called. They come
    /// in this order, and before OTP's libraries.
    ///
    /// ```no_run
    /// # async fn example() -> Result<(), trapline::StartError> {
    /// let node = trapline::NodeBuilder::new().path(["ebin", "deps/ebin"]).start().await?;
    /// # Ok(()) }
    /// ```
    pub fn path(mut self, folders: impl IntoIterator<Item: Into<PathBuf>>) -> Self {
        self.bytecode.path = folders.into_iter().map(Into::into).collect();
        self
    }

    /// Names the OTP installation whose libraries bytecode uses, as `code:root_dir()` gives it. By
    /// default it is that of `erl` on `PATH`.
    pub fn otp_root(mut self, folder: impl Into<PathBuf>) -> Self {
        self.bytecode.otp_root = Some(folder.into());
        self
    }

    /// Has bytecode collect its heap at every point where it may. That is very slow, and shows a
    /// fault in the collector or in a built-in at once.
    pub fn collect_always(mut self, is_on: bool) -> Self {
        self.bytecode.collect_always = is_on;
        self
    }
}

impl Bytecode {
    /// Checks that the folders can be read. A mistyped one would otherwise show only later, as an
    /// `undef`.
    pub(super) fn check(&self) -> Result<(), StartError> {
        let failure = |setting, folder, cause| StartError::Folder { setting, folder, cause };
        for folder in &self.path {
            fs::read_dir(folder).map_err(|cause| failure("path", folder.clone(), cause))?;
        }
        let Some(libraries) = self.otp_root.as_ref().map(|root| root.join("lib")) else {
            return Ok(());
        };
        expect_stdlib(&libraries).map_err(|cause| failure("otp_root", libraries, cause))
    }

    #[cfg(feature = "beam")]
    pub(super) fn start(&self, node: &crate::Node) {
        let Self { path, otp_root, collect_always } = self.clone();
        trapline_beam::start(node, trapline_beam::Settings { path, otp_root, collect_always });
    }
}

/// Tells OTP's root from the prefix that it is installed under, such as `/usr`, which has a `lib` too.
fn expect_stdlib(libraries: &Path) -> io::Result<()> {
    let mut names = fs::read_dir(libraries)?.flatten().map(|entry| entry.file_name());
    match names.any(|name| name.as_encoded_bytes().starts_with(b"stdlib")) {
        true => Ok(()),
        false => {
            Err(io::Error::other("it has no stdlib; give the folder that code:root_dir() names"))
        }
    }
}
