//! A log file that can be rotated by renaming it.

use std::fs::{File, Metadata, OpenOptions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{self, Path, PathBuf};

use rustix::stdio::{dup2_stderr, dup2_stdout};

/// A file's device and inode.
pub(super) type Identity = Option<(u64, u64)>;

/// Appends to whichever file has the path at the time.
pub(super) struct LogFile {
    path: PathBuf,
    file: File,
    pub(super) identity: Identity,
}

impl LogFile {
    pub(super) fn open(path: PathBuf) -> io::Result<Self> {
        let file = open(&path)?;
        // The program may change its working directory.
        Ok(Self { path: path::absolute(path)?, identity: identity(&file), file })
    }

    /// A detached node's stdout and stderr are the same file, and move with the log.
    fn reopen(&mut self) -> io::Result<()> {
        let file = open(&self.path)?;
        if identity(io::stdout()) == self.identity {
            dup2_stdout(&file)?;
        }
        if identity(io::stderr()) == self.identity {
            dup2_stderr(&file)?;
        }
        (self.identity, self.file) = (identity(&file), file);
        Ok(())
    }
}

impl Write for LogFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.path.metadata().ok().map(identify) != self.identity {
            // If no new file can be made, the old one still takes the lines.
            let _ = self.reopen();
        }
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) fn identity(file: impl AsFd) -> Identity {
    File::from(file.as_fd().try_clone_to_owned().ok()?).metadata().ok().map(identify)
}

fn identify(metadata: Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

/// Opens a log file to append to. A new one is private, since crash reports quote users' data.
pub(crate) fn open(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).mode(0o600).open(path).map_err(|error| {
        io::Error::new(error.kind(), format!("cannot open the log file {path:?}: {error}"))
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn lines_go_to_a_new_file_once_the_old_one_is_renamed() {
        let folder = tempfile::tempdir().unwrap();
        let [path, old] = ["log", "log.1"].map(|name| folder.path().join(name));
        let mut log = LogFile::open(path.clone()).unwrap();
        log.write_all(b"before").unwrap();
        fs::rename(&path, &old).unwrap();
        log.write_all(b"after").unwrap();
        assert_eq!([old, path].map(|file| fs::read_to_string(file).unwrap()), ["before", "after"]);
    }
}
