//! The built-ins of processes give what OTP's give, for bad arguments too.

use std::process::Command;

use trapline::Term;
use trapline_term::etf;

use crate::common::otp;
use crate::support::{apply, builder, modules, term};

fn on_otp(module: &str) -> Option<Term> {
    let result = tempfile::NamedTempFile::new().unwrap();
    let script = format!(
        r#"ok = file:write_file(os:getenv("RESULT"), term_to_binary(probe:all({module}))), halt()."#
    );
    let mut erl = Command::new("erl");
    erl.args(["-noshell", "-eval", &script]).current_dir(modules()?);
    otp::run(erl.env("RESULT", result.path()))?;
    Some(etf::decode(&std::fs::read(result).unwrap(), etf::Limits::default()).unwrap())
}

async fn agrees_with_otp(module: &str) {
    let (Some(expected), Some(builder)) = (on_otp(module), builder()) else { return };
    let node = builder.start().await.unwrap();
    let got = apply(&node, "probe", "all", vec![term(module)]).await;
    node.stop().await;
    assert_eq!(got.as_list().unwrap().count(), expected.as_list().unwrap().count());
    for (got, expected) in got.as_list().unwrap().zip(expected.as_list().unwrap()) {
        assert_eq!(got, expected);
        let outcome = expected.as_tuple().unwrap()[1].to_string();
        assert!(!outcome.starts_with("{exited") && outcome != "stuck", "a broken case: {expected}");
    }
}

#[tokio::test]
async fn signals_spawns_and_timers_agree_with_otp() {
    agrees_with_otp("signals").await;
}

#[tokio::test]
async fn what_is_told_of_processes_and_the_system_agrees_with_otp() {
    agrees_with_otp("insight").await;
}
