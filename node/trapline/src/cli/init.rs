//! `init`: the files that a new node needs.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::{Failure, output};
use crate::{config, cookie};

#[derive(Debug, clap::Args)]
pub(super) struct Init {
    /// The folder to write node.toml and cookie in
    #[arg(default_value = ".")]
    dir: PathBuf,
}

pub(super) fn init(Init { dir: folder }: &Init) -> Result<(), Failure> {
    let (config, cookie) = (folder.join("node.toml"), folder.join("cookie"));
    fs::create_dir_all(folder).map_err(|error| cannot_make(folder, &error))?;
    let written =
        File::create_new(&config).and_then(|mut file| file.write_all(config::REFERENCE.as_bytes()));
    written.map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => {
            Failure::new(format!("{config:?} already exists, and init never overwrites"))
        }
        _ => cannot_make(&config, &error),
    })?;
    // A cookie that is there already is most likely the cluster's, copied in.
    let is_new = cookie::make_file(&cookie).map_err(|error| cannot_make(&cookie, &error))?;
    output::lines([
        format!("wrote {}", config.display()),
        format!("{} {}", if is_new { "wrote" } else { "kept" }, cookie.display()),
    ])
}

fn cannot_make(path: &Path, error: &io::Error) -> Failure {
    Failure::new(format!("cannot make {path:?}: {error}"))
}
