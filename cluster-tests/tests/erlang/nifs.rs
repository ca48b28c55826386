//! NIF libraries: ours in C and on Rustler, and OTP's own. Each program must print what it prints on OTP.

use std::env::current_exe;
use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::{Cluster, STOCK};
use crate::otp::{compile, with_otp};
use crate::services::{assert_as_on_otp, finish, tool};

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/erlang/nifs").join(name)
}

fn with_module(module: &str) -> Option<Cluster> {
    with_otp(STOCK).inspect(|cluster| compile(cluster, &[source(&format!("{module}.erl"))]))
}

/// C with which a library loads only if the node has all that OTP's header declares.
fn needing_every_function(headers: &Path) -> String {
    let header = fs::read_to_string(headers.join("erl_nif_api_funcs.h")).unwrap();
    let declarations = header.lines().filter(|line| line.starts_with("ERL_NIF_API_FUNC_DECL("));
    let names: Vec<_> = declarations.map(|line| line.split(',').nth(1).unwrap()).collect();
    assert!(names.len() >= 176, "{names:?}");
    format!("#include <erl_nif.h>\nvoid *every_function[] = {{{}}};", names.join(","))
}

fn with_c_library() -> Option<Cluster> {
    let cluster = with_module("native")?;
    let script = "io:put_chars(code:root_dir()), halt().";
    let root = finish(&cluster, tool(&cluster, "erl", &["-noshell", "-eval", script])).stdout();
    let headers = Path::new(&root).join("usr/include");
    cluster.file("all.c", needing_every_function(&headers));
    let mut cc = tool(&cluster, "cc", &["-shared", "-fPIC", "-o", "native.so", "all.c", "-I"]);
    cc.arg(headers).arg(source("native.c"));
    finish(&cluster, cc);
    Some(cluster)
}

#[test]
fn a_c_library_works_as_on_otp() {
    let Some(mut cluster) = with_c_library() else { return };
    for collect_always in ["false", "true"] {
        cluster.set_variable("TRAPLINE_COLLECT_ALWAYS", collect_always);
        assert_eq!(assert_as_on_otp(&cluster, "native"), "");
    }
}

#[test]
fn a_rustler_library_works_as_on_otp() {
    let Some(cluster) = with_module("rusty") else { return };
    let library = current_exe().unwrap().with_file_name("libtrapline_rustler_nif.so");
    fs::copy(library, cluster.home().join("rusty.so")).unwrap();
    assert_eq!(assert_as_on_otp(&cluster, "rusty"), "");
}

#[test]
fn httpc_and_ssh_work_as_on_otp() {
    let Some(cluster) = with_module("secured") else { return };
    assert_as_on_otp(&cluster, "secured");
}
