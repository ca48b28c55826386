//! The built-ins against OTP's, on generated arguments, of which some are bad.
//!
//! OTP makes the calls up and runs them, and then a node runs the same ones. `signatures.erl` says
//! what each built-in takes, and `arguments.erl` makes that.
//!
//! `TRAPLINE_ROUNDS` sets the number of rounds, each with its own seed. `TRAPLINE_ONLY` picks the
//! built-ins whose `module:function` has that text in it.

use std::collections::BTreeMap;
use std::env;

use trapline_term::TermRef;

use crate::support::{apply, node, on_otp};

const SOURCES: [(&str, &str); 3] = [
    ("arguments.erl", include_str!("arguments.erl")),
    ("outcomes.erl", include_str!("outcomes.erl")),
    ("signatures.erl", include_str!("signatures.erl")),
];
const COMPILE: &str = "[{ok, _} = compile:file(M, [report, warnings_as_errors]) \
    || M <- [arguments, outcomes, signatures]]";
/// For each signature, in each round.
const CALLS: usize = 100;
/// For each built-in.
const MOST_SHOWN: usize = 3;

fn items(list: TermRef<'_>) -> Vec<TermRef<'_>> {
    list.as_list().unwrap().collect()
}

#[tokio::test]
async fn the_built_ins_agree_with_otp() {
    let rounds: u32 = env::var("TRAPLINE_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let only = env::var("TRAPLINE_ONLY").unwrap_or_default();
    let folder = tempfile::tempdir().unwrap();
    for (name, source) in SOURCES {
        std::fs::write(folder.path().join(name), source).unwrap();
    }
    let Some(_) = on_otp(folder.path(), COMPILE) else { return };

    let node = node(folder.path(), false);
    let (mut differences, mut made, mut failed) = (BTreeMap::<_, Vec<_>>::new(), 0, 0);
    for seed in 0..rounds {
        let batches = on_otp(folder.path(), &format!("signatures:run({seed}, {CALLS}, {only:?})"));
        for batch in items(batches.unwrap().as_ref()) {
            let Some(&[module, function, calls, expected]) = batch.as_tuple() else { panic!() };
            let args = [module, function, calls].map(TermRef::to_term).into();
            let got = apply(&node, "outcomes", "of_calls", args).await;
            let got = got.unwrap_or_else(|error| panic!("{module}:{function}: {error}"));
            let (calls, expected, got) = (items(calls), items(expected), items(got.as_ref()));
            assert_eq!([calls.len(), got.len()], [expected.len(); 2]);
            for ((args, expected), got) in calls.into_iter().zip(expected).zip(got) {
                made += 1;
                failed += usize::from(expected.as_tuple().is_some_and(|parts| parts.len() == 2));
                if got != expected {
                    let shown =
                        format!("  {args:.400}\n     OTP: {expected:.300}\n    here: {got:.300}");
                    differences.entry(format!("{module}:{function}")).or_default().push(shown);
                }
            }
        }
    }
    node.stop().await;

    println!("{made} calls, of which {failed} fail on OTP");
    for (name, all) in &mut differences {
        all.sort_by_key(String::len);
        println!(
            "{name} differs in {}:\n{}",
            all.len(),
            all[..all.len().min(MOST_SHOWN)].join("\n")
        );
    }
    assert!(differences.is_empty(), "these differ: {:?}", differences.keys());
    assert!(failed < made, "no call has good arguments");
    assert!(failed > 0 || !only.is_empty(), "no call has bad arguments");
}

#[tokio::test]
async fn long_built_ins_give_way_and_still_agree() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("long.erl"), include_str!("long.erl")).unwrap();
    let script = "{ok, _} = compile:file(long, [report, warnings_as_errors]), \
        [{Name, Digest, true} || {Name, Digest, _} <- long:run()]";
    let Some(expected) = on_otp(folder.path(), script) else { return };

    let node = node(folder.path(), false);
    assert_eq!(apply(&node, "long", "run", Vec::new()).await, Ok(expected));
    node.stop().await;
}
