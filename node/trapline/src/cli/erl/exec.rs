//! Having `erlexec` become this program.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use super::EMULATOR;
use crate::cli::Failure;
use crate::files;

/// The library that is built from `preload.c`.
const PRELOAD: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));

/// Runs `erlexec` as OTP's `erl` does. It finds the emulator by a path that begins at its own folder.
pub(in crate::cli) fn erl(flags: &[OsString]) -> Result<(), Failure> {
    let root = env::var_os("TRAPLINE_OTP_ROOT").filter(|root| !root.is_empty()).map(PathBuf::from);
    let (root, programs) = trapline_beam::installation(root).ok_or_else(|| {
        Failure::new("OTP is missing; put its own bin folder on PATH, or set TRAPLINE_OTP_ROOT")
    })?;
    let mut emulator = OsString::from("../".repeat(programs.canonicalize()?.iter().count()));
    emulator.push(prepare()?.join(EMULATOR).with_extension(""));
    let mut command = Command::new(programs.join("erlexec"));
    command.args(flags).env("ROOTDIR", root).env("BINDIR", programs);
    // With this variable, the emulator would be run by another name.
    command.env_remove("ESCRIPT_NAME");
    Err(run(command.env("EMU", emulator).env("PROGNAME", "erl")))
}

/// A release's script runs its own `erlexec` by its path, and no variable has a say in that. So the
/// command gets a library, which changes the program that `erlexec` becomes.
pub(in crate::cli) fn exec(program: &OsString, arguments: &[OsString]) -> Result<(), Failure> {
    if !cfg!(target_os = "linux") {
        return Err(Failure::new("exec works only on Linux; run `erl` with the command's flags"));
    }
    let folder = prepare()?;
    let mut libraries = folder.join("preload.so").into_os_string();
    if let Some(others) = env::var_os("LD_PRELOAD") {
        libraries.extend([":".into(), others]);
    }
    let mut command = Command::new(program);
    command.args(arguments).env("LD_PRELOAD", libraries);
    Err(run(command.env("ERL_TRAPLINE", folder.join(EMULATOR))))
}

/// This returns only if the command can't be run.
fn run(command: &mut Command) -> Failure {
    let error = command.exec();
    Failure::new(format!("cannot run {:?}: {error}", command.get_program()))
}

/// Makes a folder with the library, and with a link to this program that has the emulator's name.
fn prepare() -> Result<PathBuf, Failure> {
    let (program, mut hasher) = (env::current_exe()?, DefaultHasher::new());
    (&program, PRELOAD).hash(&mut hasher);
    let user = rustix::process::geteuid().as_raw();
    let fill = |parent: &Path| {
        let folder = std::path::absolute(parent)?.join(format!("exec-{:016x}", hasher.finish()));
        // LD_PRELOAD is a list, and has no way to quote.
        if folder.to_string_lossy().contains([' ', ':']) {
            return Err(io::Error::other("its name has a space or a colon"));
        }
        files::make_private_folder(parent)?;
        if fs::symlink_metadata(parent)?.uid() != user {
            return Err(io::Error::other("it belongs to another user"));
        }
        if !folder.join(EMULATOR).exists() || !folder.join("preload.so").exists() {
            // Of commands that start together, each finds the folder whole or not at all.
            let new = tempfile::tempdir_in(parent)?;
            fs::write(new.path().join("preload.so"), PRELOAD)?;
            symlink(&program, new.path().join(EMULATOR))?;
            let moved = fs::rename(new.path(), &folder);
            moved.or_else(|_| fs::metadata(folder.join("preload.so")).map(drop))?;
        }
        Ok(folder)
    };
    let spare = env::temp_dir().join(format!("trapline-{user}"));
    let at_home = files::home().and_then(|home| fill(&home).ok());
    at_home.map_or_else(|| fill(&spare), Ok).map_err(|error| {
        Failure::new(format!("cannot keep files in the home folder, nor in {spare:?}: {error}"))
    })
}
