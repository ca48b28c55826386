//! Every built-in on a large input, with one scheduler.

use trapline::builtins::lists;
use trapline::term::to_bytes;
use trapline::{Addr, Down, Process, ProcessStatus, Reason, Term, yield_now};

use crate::memory::live_bytes;
use crate::otp::assert_agrees;
use crate::support::{Call, alone, term, until};

const ITEMS: u32 = 100_000;
const BUDGET: u64 = 2000;

/// A call that takes several budgets, and the trap that it spends them in.
fn table() -> Vec<(&'static str, Call)> {
    let numbers = Term::list((0..ITEMS).map(Term::from));
    let pairs = Term::list((0..ITEMS).map(|n| Term::tuple([n.into(), term("x")])));
    let evens = Term::list((0..ITEMS).step_by(2).map(Term::from));
    let big = Term::binary((0..=250).cycle().take(8 << 20).collect::<Vec<u8>>());
    let iodata = Term::list([big.clone(), Term::list((0..ITEMS).map(|n| (n % 256).into()))]);
    let text = "aé€😀".repeat(ITEMS as usize / 4);
    let (chars, utf8) = (Term::charlist(&text), Term::from(text));
    let encoded = Term::binary(to_bytes(&pairs).unwrap());
    let haystack = Term::from("lorem ipsum ".repeat(ITEMS as usize) + "id=4711;");
    let one_large = Term::list([numbers.clone()]);
    let (last, one) = (Term::from(ITEMS - 1), Term::from(1));

    let rows: [(_, _, &[&Term]); _] = [
        ("md5", "erlang:md5", &[&big]),
        ("md5", "erlang:md5", &[&iodata]),
        ("crc32", "erlang:crc32", &[&big]),
        ("crc32", "erlang:crc32", &[&last, &iodata]),
        ("adler32", "erlang:adler32", &[&big]),
        ("adler32", "erlang:adler32", &[&last, &iodata]),
        ("length", "erlang:length", &[&numbers]),
        ("append", "erlang:++", &[&pairs, &numbers]),
        ("subtract", "erlang:--", &[&numbers, &evens]),
        ("subtract", "erlang:--", &[&one_large, &one_large]),
        ("iolist_size", "erlang:iolist_size", &[&iodata]),
        ("iolist_to_binary", "erlang:iolist_to_binary", &[&iodata]),
        ("iolist_to_binary", "erlang:list_to_binary", &[&iodata]),
        ("binary_to_list", "erlang:binary_to_list", &[&utf8]),
        ("binary_to_list", "erlang:binary_to_list", &[&big, &one, &last]),
        ("term_to_binary", "erlang:term_to_binary", &[&pairs]),
        ("term_to_binary", "erlang:term_to_binary", &[&big, &term("[deterministic]")]),
        ("binary_to_term", "erlang:binary_to_term", &[&encoded]),
        ("binary_to_term", "erlang:binary_to_term", &[&encoded, &term("[safe, used]")]),
        ("member", "lists:member", &[&last, &numbers]),
        ("member", "lists:member", &[&numbers, &one_large]),
        ("keyfind", "lists:keyfind", &[&last, &one, &pairs]),
        ("keyfind", "lists:keymember", &[&last, &one, &pairs]),
        ("keyfind", "lists:keysearch", &[&last, &one, &pairs]),
        ("reverse", "lists:reverse", &[&pairs]),
        ("reverse", "lists:reverse", &[&numbers, &one]),
        ("copy", "lists:reverse", &[&one_large]),
        ("characters_to_list", "unicode:characters_to_list", &[&utf8]),
        ("characters_to_list", "unicode:characters_to_list", &[&utf8, &term("latin1")]),
        ("characters_to_binary", "unicode:characters_to_binary", &[&chars]),
        ("characters_to_binary", "unicode:characters_to_binary", &[&utf8, &term("latin1")]),
        (
            "characters_to_binary",
            "unicode:characters_to_binary",
            &[&chars, &term("utf8"), &term("utf16")],
        ),
        ("blocking", "re:run", &[&haystack, &r"\w+=(\d+);".into()]),
        ("blocking", "re:run", &[&haystack, &r"m \w{5} [a-k]".into(), &term("[global]")]),
    ];
    let call =
        |name, args: &[&Term]| Call::new(name, Vec::from_iter(args.iter().copied().cloned()));
    rows.into_iter().map(|(trap, name, args)| (trap, call(name, args))).collect()
}

/// Starts the call in a process, and returns once that is stopped in the middle of it.
async fn start(p: &Process<Down>, trap: &str, call: &Call) -> Addr<Term> {
    let caller = p.spawn_on(p.node().name(), call.mfa()).await.unwrap();
    p.monitor(&caller, |down| down).await;
    loop {
        let info = p.node().process_info(&caller).unwrap_or_else(|| panic!("{call} never trapped"));
        if info.status == ProcessStatus::Trapped && info.waiting_for.as_deref() == Some(trap) {
            return caller;
        }
        yield_now().await;
    }
}

#[tokio::test]
async fn t1_another_process_runs_in_the_middle_of_every_built_in() {
    alone(|p| async move {
        for (trap, call) in table() {
            let caller = start(&p, trap, &call).await;
            let mut spent = Vec::new();
            while let Some(info) = p.node().process_info(&caller) {
                spent.push(info.reductions);
                yield_now().await;
            }
            assert_eq!(p.receive().await.reason, Reason::NORMAL, "{call}");
            // Work in the pool takes no slices, and is charged all at once.
            if trap != "blocking" {
                assert!(spent.len() >= 3, "{call} gave way {} times", spent.len());
                let longest = spent.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap();
                assert!(longest <= BUDGET + 64, "{call} had a slice of {longest} reductions");
            }
        }
    })
    .await;
}

#[tokio::test]
async fn t1_killing_the_caller_of_any_built_in_frees_its_state() {
    /// What the node's own tables and threads may grow by.
    const SLACK: usize = 16 << 10;

    alone(|p| async move {
        for (trap, call) in table() {
            let before = live_bytes();
            let caller = start(&p, trap, &call).await;
            assert!(live_bytes() > before + 8 * SLACK, "{call} holds nothing");
            p.node().kill(&caller).await;
            assert_eq!(p.receive().await.reason, Reason::KILLED, "{call}");
            if trap == "blocking" {
                until(|| live_bytes() < before + SLACK).await;
            }
            let left = live_bytes().saturating_sub(before);
            assert!(left < SLACK, "{call} left {left} bytes");
        }
    })
    .await;
}

#[tokio::test]
async fn t1_every_built_in_gives_the_result_of_otp_for_a_large_input() {
    alone(|p| async move {
        let calls: Vec<_> = table().into_iter().map(|(_, call)| call).collect();
        assert_agrees(p.node(), &calls).await;
    })
    .await;
}

#[tokio::test]
async fn t1_compressing_and_inflating_a_term_trap() {
    alone(|p| async move {
        let zeros = Term::binary(vec![0; 8 << 20]);
        let compress = Call::new("erlang:term_to_binary", [zeros, term("[compressed]")]);
        let packed = compress.outcome(p.node()).await.as_tuple().unwrap()[1].to_term();
        assert!(packed.as_bytes().unwrap().len() < 1 << 16);
        start(&p, "binary_to_term", &Call::new("erlang:binary_to_term", [packed])).await;

        // Encoding this takes a quarter of a budget, so it is the compression that gives way.
        let small = Term::binary(vec![0; 256 << 10]);
        let compress = Call::new("erlang:term_to_binary", [small, term("[compressed]")]);
        start(&p, "term_to_binary", &compress).await;
    })
    .await;
}

#[tokio::test]
async fn pitfall_18_length_of_a_huge_list_is_charged_and_traps() {
    alone(|p| async move {
        let neighbour = p.spawn(|_: Process<()>| async move {
            loop {
                yield_now().await;
            }
        });
        // Each of the neighbour's turns costs it one reduction.
        let turns = || p.node().process_info(&neighbour).unwrap().reductions;
        for len in [0, 800, 2_000_000] {
            let list = Term::list((0..len).map(Term::from));
            yield_now().await;
            let before = (p.info().reductions, turns());
            assert_eq!(lists::length(&list).await, Ok(len as usize));
            let spent = p.info().reductions - before.0;
            assert_eq!(spent, 1 + len / 8);
            let given = turns() - before.1;
            assert!((spent / (BUDGET + 64)..=spent / BUDGET).contains(&given), "{given} turns");
        }
    })
    .await;
}
