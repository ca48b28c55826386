//! `os:cmd`.

use std::fs;
use std::time::Duration;

use futures_util::future::join_all;
use trapline_term::Term;

use crate::support::{apply, node, on_otp};

#[test]
fn commands_that_outnumber_the_blocking_threads_all_run_and_hold_up_no_file() {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime.max_blocking_threads(2).enable_all().build().unwrap().block_on(async {
        let folder = tempfile::tempdir().unwrap();
        let Some(_) = on_otp(folder.path(), "ok") else { return };
        let (node, gate) = (node(folder.path(), false), folder.path().join("gate"));
        let marks = ["a", "b", "c", "d"].map(|name| folder.path().join(name));
        fs::write(&gate, "shut").unwrap();
        let commands = marks.iter().map(|mark| {
            let line =
                format!(": > {mark:?}; while [ -e {gate:?} ]; do sleep 0.02; done; echo end");
            apply(&node, "os", "cmd", vec![Term::charlist(&line)])
        });
        let meanwhile = async {
            while !marks.iter().all(|mark| mark.exists()) {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            let name = Term::charlist(gate.to_str().unwrap());
            let read = apply(&node, "prim_file", "read_file", vec![name.clone()]).await;
            apply(&node, "prim_file", "delete", vec![name]).await.unwrap();
            read.unwrap().to_string()
        };
        let both = async { tokio::join!(join_all(commands), meanwhile) };
        let (outputs, read) = tokio::time::timeout(Duration::from_secs(30), both).await.unwrap();
        assert_eq!(read, r#"{ok,<<"shut">>}"#);
        assert_eq!(outputs, vec![Ok(Term::charlist("end\n")); marks.len()]);
    });
}
