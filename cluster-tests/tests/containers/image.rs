//! The image with OTP's libraries.

use std::process::Command;

use crate::docker::{REPOSITORY, Scope, docker, run};
use crate::harness::STOCK;
use crate::otp::is_installed;

#[test]
fn an_image_with_otps_libraries_runs_crypto() {
    let Some(scope) = Scope::new().filter(|_| is_installed("erl")) else { return };
    run(Command::new(format!("{REPOSITORY}/scripts/image")).args(["--otp", STOCK, &scope.name]));
    let container = ["run", "--rm", "--network", "none", "--name", &scope.name, &scope.name];
    let script = r#"{ok, _} = application:ensure_all_started(ssl),
        io:put_chars(binary:encode_hex(crypto:hash(sha, "abc"))), halt()."#;
    let printed = docker(&[&container[..], &["erl", "-noshell", "-eval", script]].concat());
    assert_eq!(printed, "A9993E364706816ABA3E25717850C26C9CD0D89D");
}
