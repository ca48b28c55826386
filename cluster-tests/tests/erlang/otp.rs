//! The programs that make `.beam` files.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::Cluster;

/// Whether `program` is on `PATH`. A test is skipped without it, but not in CI.
pub(crate) fn is_installed(program: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    let is_there = env::split_paths(&path).any(|folder| folder.join(program).is_file());
    if !is_there {
        assert!(env::var("CI").as_deref() != Ok("true"), "there is no {program} on PATH");
        eprintln!("skipped: there is no {program} on PATH");
    }
    is_there
}

/// A cluster that finds OTP's libraries, and loads modules from its home folder.
pub(crate) fn with_otp(program: &'static str) -> Option<Cluster> {
    is_installed("erl").then(|| {
        let mut cluster = Cluster::of(program);
        cluster.set_variable("PATH", env::var_os("PATH").unwrap());
        cluster.set_variable("TRAPLINE_PATH", cluster.home().to_owned());
        cluster
    })
}

/// Compiles Erlang files into a cluster's home folder.
pub(crate) fn compile(cluster: &Cluster, sources: &[impl AsRef<Path>]) {
    let sources: Vec<PathBuf> = sources.iter().map(|source| source.as_ref().to_owned()).collect();
    let erlc = Command::new("erlc").arg("-W0").args(sources).current_dir(cluster.home()).output();
    let output = erlc.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}
