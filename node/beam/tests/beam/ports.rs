//! Ports to programs and to descriptors.

use trapline_term::Term;

use crate::program::Program;
use crate::support::apply;

#[tokio::test(flavor = "multi_thread")]
async fn ports_behave_as_they_do_on_otp() {
    let Some(program) = Program::compile("ports/port_cases") else { return };
    program.compare_each_function().await;
}

#[tokio::test]
async fn a_driver_is_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let node = crate::support::node(folder.path(), false);
    let args = vec!["{spawn_driver, odbc_drv}".parse().unwrap(), Term::nil()];
    let error = apply(&node, "erlang", "open_port", args).await.unwrap_err();
    assert!(error.to_string().contains("{notsup,{driver,odbc_drv}}"), "{error}");
}
