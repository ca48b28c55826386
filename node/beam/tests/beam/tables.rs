//! `ets`, `persistent_term`, `atomics` and `counters`.

use trapline_builtins::ets::Table;
use trapline_term::Term;

use crate::program::Program;
use crate::support::apply;

const SEEDS: i64 = 24;
const STEPS: i64 = 300;

#[tokio::test(flavor = "multi_thread")]
async fn seeded_walks_through_ets_give_what_they_give_on_otp() {
    let Some(program) = Program::compile("tables/ets_walk") else { return };
    let walks =
        program.on_otp(&format!("[ets_walk:run(S, {STEPS}) || S <- lists:seq(1, {SEEDS})]"));
    let node = program.node(false);
    for (seed, expected) in (1..=SEEDS).zip(walks.as_list().unwrap()) {
        let walk = apply(&node, "ets_walk", "run", vec![seed.into(), STEPS.into()]).await.unwrap();
        assert_eq!(walk.as_list().unwrap().count(), STEPS as usize);
        for (step, expected) in walk.as_list().unwrap().zip(expected.as_list().unwrap()) {
            assert_eq!(step, expected, "with the seed {seed}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn processes_share_data_as_they_do_on_otp() {
    let Some(program) = Program::compile("tables/sharing") else { return };
    program.compare_each_function().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn what_nothing_refers_to_is_freed() {
    let Some(program) = Program::compile("tables/freeing") else { return };
    let node = program.node(false);
    for (function, expected) in [("replaced", "{0,true,true}"), ("chain", "{[true],true}")] {
        assert_eq!(apply(&node, "freeing", function, vec![]).await.unwrap().to_string(), expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn rust_and_erlang_use_the_same_table() {
    let folder = tempfile::tempdir().unwrap();
    let node = crate::support::node(folder.path(), false);
    let (me, term) = (node.mailbox::<()>(), |text: &str| text.parse::<Term>().unwrap());
    let builder = Table::<u8, (u8, i64)>::builder().name("hits");
    let hits = builder.access(trapline_builtins::ets::Access::Public).create(&me).unwrap();
    hits.insert((1, 40)).await.unwrap();

    let count = apply(&node, "ets", "update_counter", vec![term("hits"), 1.into(), 2.into()]).await;
    assert_eq!(count.unwrap(), Term::from(42));
    apply(&node, "ets", "insert", vec![hits.id().into(), term("{2, 7}")]).await.unwrap();
    assert_eq!(hits.get(&2).await.unwrap(), Some((2, 7)));

    let id = apply(&node, "ets", "whereis", vec![term("hits")]).await.unwrap();
    assert_eq!(id.as_reference(), Some(hits.id()));
}
