//! Which of OTP's built-ins have no native. `unsupported.txt` must name just those.

use std::collections::BTreeSet;

use trapline_term::{Term, TermRef};

use crate::support::{apply, node, on_otp};

const BUILT_INS: &str = "[{M, F, A} \
    || M <- [binary, erlang, ets, lists, maps, math, re, string, unicode], \
    {F, A} <- M:module_info(exports), erlang:is_builtin(M, F, A)]";

#[tokio::test]
async fn every_built_in_is_there_or_is_listed_as_unsupported() {
    let folder = tempfile::tempdir().unwrap();
    let Some(built_ins) = on_otp(folder.path(), BUILT_INS) else { return };

    let (node, mut missing) = (node(folder.path(), false), BTreeSet::new());
    for built_in in built_ins.as_list().unwrap() {
        let Some(&[module, function, arity]) = built_in.as_tuple() else { panic!("{built_in}") };
        let args = [module, function, arity].map(TermRef::to_term).into();
        if apply(&node, "erlang", "is_builtin", args).await.unwrap() != Term::from(true) {
            missing.insert(format!("{module}:{function}/{arity}"));
        }
    }
    node.stop().await;

    let lines = include_str!("unsupported.txt").lines().filter(|line| !line.starts_with('#'));
    let listed = lines.flat_map(str::split_whitespace).map(String::from).collect();
    let (unlisted, stale): (Vec<_>, Vec<_>) =
        (missing.difference(&listed).collect(), listed.difference(&missing).collect());
    assert!(unlisted.is_empty(), "these have no native: {unlisted:?}");
    assert!(stale.is_empty(), "these are listed as unsupported, but have a native: {stale:?}");
}
