//! The commands that take `.beam` files.

use std::path::{Path, PathBuf};

use trapline_builtins::functions::ModuleFile;
use trapline_dist::admin::Error;

use super::admin::{connect, read_file};
use super::args::Target;
use super::{Failure, output};
use crate::NodeBuilder;

pub(super) async fn load(
    target: &Target,
    defaults: &NodeBuilder,
    paths: &[PathBuf],
    purge: bool,
) -> Result<(), Failure> {
    let read = |path: &PathBuf| {
        Ok::<_, Failure>(ModuleFile { name: path.display().to_string(), bytes: read_file(path)? })
    };
    let files = paths.iter().map(read).collect::<Result<_, _>>()?;
    match connect(target, defaults).await?.load(files, purge).await {
        Err(Error::InUse(why)) => Err(Failure::new(format!("{why}; --purge kills such processes"))),
        loaded => output::lines(loaded?),
    }
}

#[cfg(feature = "beam")]
pub(super) fn disassemble(path: &Path) -> Result<(), Failure> {
    let listing = trapline_beam::disassemble(&read_file(path)?);
    let listing = listing.map_err(|why| Failure::new(format!("cannot load {path:?}: {why}")))?;
    output::lines(listing.to_string().lines())
}

#[cfg(not(feature = "beam"))]
pub(super) fn disassemble(_: &Path) -> Result<(), Failure> {
    Err(Failure::new("this binary reads no bytecode: it was built without the feature `beam`"))
}
