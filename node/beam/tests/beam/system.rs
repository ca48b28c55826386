//! What tools ask of a node: `system_monitor`, `system_info` and `statistics`.

use trapline_term::Term;

use crate::program::Program;
use crate::support::{apply, node, on_otp};

#[tokio::test(flavor = "multi_thread")]
async fn tools_are_answered_as_on_otp() {
    let Some(program) = Program::compile("system/tool_cases") else { return };
    program.compare_each_function().await;
}

#[tokio::test]
async fn otp_imports_a_pattern_that_was_exported_here() {
    let folder = tempfile::tempdir().unwrap();
    let args = vec!["a+".into(), "[caseless, export]".parse().unwrap()];
    let compiled = apply(&node(folder.path(), false), "re", "compile", args).await.unwrap();
    let run = format!(r#"re:run("cAa", re:import(element(2, {compiled})))"#);
    let Some(found) = on_otp(folder.path(), &run) else { return };
    assert_eq!(found.to_string(), "{match,[{1,2}]}");
}

#[tokio::test]
async fn what_is_unsupported_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let Some(_) = on_otp(folder.path(), "ok") else { return };
    let node = node(folder.path(), false);
    for (function, args, reason) in [
        ("trace", "[all, true, [send]]", "{notsup,{erts_internal,trace,3}}"),
        ("system_profile", "[]", "{notsup,{erlang,system_profile,0}}"),
        ("system_info", "[procs]", "{notsup,{system_info,procs}}"),
        ("system_flag", "[cpu_topology, undefined]", "{notsup,{system_flag,cpu_topology}}"),
    ] {
        let args = args.parse::<Term>().unwrap().as_list().unwrap().map(Term::from).collect();
        let error = apply(&node, "erlang", function, args).await.unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
    }
}
