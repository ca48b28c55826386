//! The small files that a node is set up with: configs, cookies and certificates.

use std::env;
use std::fs::{DirBuilder, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// The mode of a file that only its owner may read.
pub(crate) const SECRET: u32 = 0o600;

/// Far above any config or cookie, and a quick end for a path such as `/dev/zero`.
const LARGEST_FILE: u64 = 16 << 20;

/// Reads a small file in UTF-8, or in the encoding that its byte-order mark names.
pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(LARGEST_FILE).read_to_end(&mut bytes)? as u64 == LARGEST_FILE {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err(io::Error::other("it is not valid text; save it as UTF-8"));
    }
    Ok(text.into_owned())
}

/// Writes a file that gets its name only when it is whole, and only if the name is free. Until it
/// has its `mode`, it is [`SECRET`].
pub(crate) fn write_new(path: &Path, content: &str, mode: u32) -> io::Result<()> {
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(content.as_bytes())?;
    if mode != SECRET {
        file.as_file().set_permissions(Permissions::from_mode(mode))?;
    }
    file.as_file().sync_all()?;
    file.persist_noclobber(path).map(drop).map_err(|failed| failed.error)
}

/// Makes what is missing of the path to `folder`, for its owner alone.
pub(crate) fn make_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Trapline's folder in the home directory.
pub(crate) fn home() -> Option<PathBuf> {
    Some(env::home_dir()?.join(".trapline"))
}
