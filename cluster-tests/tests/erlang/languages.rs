//! Large programs that were written elsewhere: OTP's compiler, and Elixir's and Gleam's output.

use std::fs;

use crate::harness::{Cluster, STOCK};
use crate::otp::{compile, is_installed, with_otp};
use crate::services::{assert_as_on_otp, finish, program, tool};

/// The program prints the MD5 of the code, so that is the same as OTP makes.
#[test]
fn otps_compiler_compiles_lists_and_the_result_works() {
    let Some(cluster) = with_otp(STOCK) else { return };
    compile(&cluster, &[program("compiling.erl")]);
    assert_eq!(assert_as_on_otp(&cluster, "compiling"), "");
}

fn assert_as_on_elixir(cluster: &Cluster, function: &str) {
    let call = format!("Tour.{function}()");
    let wanted = finish(cluster, tool(cluster, "elixir", &["-pa", ".", "-e", &call]));
    let run = finish(cluster, cluster.command(&["run", &format!("Elixir.Tour:{function}")]));
    assert_eq!((run.stdout(), &*run.stderr()), (wanted.stdout(), ""));
}

#[test]
fn elixir_prints_what_it_prints_on_otp() {
    let Some(cluster) = with_otp(STOCK).filter(|_| is_installed("elixir")) else { return };
    finish(&cluster, tool(&cluster, "elixirc", &[program("tour.ex").to_str().unwrap()]));
    assert_as_on_elixir(&cluster, "main");
    assert_as_on_elixir(&cluster, "evaluate");
}

#[test]
fn gleam_prints_what_it_prints_on_otp() {
    let Some(cluster) = with_otp(STOCK).filter(|_| is_installed("gleam")) else { return };
    let home = cluster.home();
    fs::create_dir(home.join("src")).unwrap();
    for file in ["gleam.toml", "src/orchard.gleam"] {
        fs::copy(program("gleam").join(file), home.join(file)).unwrap();
    }
    finish(&cluster, tool(&cluster, "gleam", &["build"]));
    fs::copy(home.join("build/dev/erlang/orchard/ebin/orchard.beam"), home.join("orchard.beam"))
        .unwrap();
    assert_eq!(assert_as_on_otp(&cluster, "orchard"), "");
}
