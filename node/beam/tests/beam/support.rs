//! OTP, and a node beside it.

use std::path::Path;
use std::process::Command;

use trapline_beam::Settings;
use trapline_runtime::internal::beam as internal;
use trapline_runtime::{CallError, Mfa, Node, NodeName};
use trapline_term::{Term, etf};

/// What `expression` gives on OTP, with `folder` as its current one. Without OTP that is `None`.
///
/// OTP 29.0.1 now and then loops for ever in `maps:from_list/1`, on input that it otherwise takes,
/// and its own timers don't end that. So a run is killed after 90 seconds, and gets two more tries.
pub(crate) fn on_otp(folder: &Path, expression: &str) -> Option<Term> {
    const NOT_FOUND: Option<i32> = Some(127);
    const KILLED: Option<i32> = Some(128 + 9);
    let script =
        format!(r#"ok = file:write_file("out", term_to_binary(begin {expression} end)), halt()."#);
    let mut erl = Command::new("timeout");
    erl.args(["--foreground", "--signal=KILL", "90", "erl", "-noshell", "-eval", &script]);
    let mut runs = (0..3).map(|_| erl.current_dir(folder).output().expect("timeout runs"));
    let output = runs.find(|run| run.status.code() != KILLED).expect("OTP ends in time");
    if output.status.code() == NOT_FOUND {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "there is no erl on PATH");
        eprintln!("skipped: there is no erl on PATH");
        return None;
    }
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    Some(etf::decode(&std::fs::read(folder.join("out")).unwrap(), etf::Limits::default()).unwrap())
}

pub(crate) fn node(folder: &Path, collect_always: bool) -> Node {
    let settings = internal::Settings { schedulers: 1.try_into().unwrap(), ..Default::default() };
    let node = internal::start(NodeName::NONE, settings, None).unwrap();
    trapline_beam::start(
        &node,
        Settings { path: vec![folder.to_owned()], otp_root: None, collect_always },
    );
    node
}

pub(crate) async fn apply(
    node: &Node,
    module: &str,
    function: &str,
    args: Vec<Term>,
) -> Result<Term, CallError> {
    let timeout = std::time::Duration::from_secs(120);
    node.apply(node.name(), Mfa::new(module, function, args)).timeout(timeout).await
}
