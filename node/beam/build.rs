//! Builds the shim: the shared library through which NIF libraries reach the node.
//!
//! Each `extern "C"` function in `src/nif/api` gets a trampoline there. This writes their list twice in
//! the same order, as names for C and as addresses for Rust.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

const API: &str = "src/nif/api";
const SHIM: &str = "src/nif/shim";

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let (mut names, mut addresses) = (String::new(), String::new());
    for file in files(API, "rs")? {
        let module = file.file_stem().unwrap_or_default().display();
        for rest in fs::read_to_string(&file)?.split("pub(super) extern \"C\" fn ").skip(1) {
            let name = rest.split(['(', '<']).next().unwrap_or_default();
            writeln!(names, "FORWARD({name})")?;
            writeln!(addresses, "{module}::{name} as *const (),")?;
        }
    }
    fs::write(out.join("forwarded.h"), names)?;
    fs::write(out.join("forwarded.rs"), format!("[{addresses}]"))?;

    let mut compiler =
        cc::Build::new().opt_level(2).debug(false).pic(true).try_get_compiler()?.to_command();
    compiler.args(["-shared", "-pthread", "-I"]).arg(&out).args(files(SHIM, "c")?);
    match compiler.arg("-o").arg(out.join("shim.so")).status()? {
        status if status.success() => Ok(()),
        status => Err(format!("{compiler:?} has failed: {status}").into()),
    }
}

/// The files of one kind in a folder, in order. A change in it runs this script again.
fn files(folder: &str, extension: &str) -> std::io::Result<Vec<PathBuf>> {
    println!("cargo::rerun-if-changed={folder}");
    let all = Path::new(folder).read_dir()?.map(|entry| Ok(entry?.path()));
    let mut files = all.collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|it| it == extension));
    files.sort();
    Ok(files)
}
