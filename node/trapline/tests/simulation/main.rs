//! Real nodes on a paused clock, under faults that a seed decides. See `docs/simulation.md`.

mod actor;
mod check;
mod client;
mod coverage;
mod faults;
mod history;
mod random;
mod reconnecting;
mod server;
mod tampering;
mod world;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::process::Command;
use std::sync::Once;
use std::{env, iter, panic, thread};

use check::{Violation, check};
use coverage::Coverage;
use history::Entry;
use parking_lot::Mutex;

/// Holds one seed, whose history is then printed, or a range such as `0..10000`.
const SEEDS: &str = "SEEDS";
const USUAL: Range<u64> = 0..200;

fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = env::var(SEEDS) else { return usual };
    let number = |text: &str| text.parse::<u64>().expect("SEEDS is a number, or FIRST..END");
    match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

/// Runs a seed. Tasks and processes outlive each other's panics, so those are counted here.
fn run(seed: u64) -> Vec<Entry> {
    thread_local!(static PANICS: Cell<u32> = const { Cell::new(0) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            PANICS.set(PANICS.get() + 1);
            report(panic);
        }));
    });
    let history = panic::catch_unwind(|| world::run(seed));
    assert_eq!(PANICS.take(), 0, "seed {seed} panics");
    history.unwrap()
}

#[test]
fn every_seed_keeps_the_rules() {
    let seeds = seeds(USUAL);
    let (queue, failures) = (Mutex::new(seeds.clone()), Mutex::new(BTreeSet::new()));
    let coverage = Mutex::new(Coverage::default());
    let work = || {
        for seed in iter::from_fn(|| queue.lock().next()) {
            let history = run(seed);
            coverage.lock().add(&history);
            if seeds == (seed..seed + 1) {
                history.iter().for_each(|entry| println!("{entry}"));
            }
            if let Err(Violation { index, rule }) = check(&history) {
                println!("{SEEDS}={seed} breaks \"{rule}\" at\n{}", history[index]);
                failures.lock().insert(seed);
            }
        }
    };
    let threads = thread::available_parallelism().unwrap().get();
    thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(work)));

    let (failures, coverage) = (failures.into_inner(), coverage.into_inner());
    println!("seeds {seeds:?}:\n{coverage}");
    assert!(failures.is_empty(), "these seeds fail: {failures:?}. Set {SEEDS} to replay one");
    assert!(seeds != USUAL || coverage.has_everything());
}

#[test]
fn a_seed_gives_the_same_history_every_time() {
    for seed in seeds(0..10) {
        let (first, again) = (run(seed), run(seed));
        first.iter().zip(&again).for_each(|(first, again)| assert_eq!(first, again, "seed {seed}"));
        assert_eq!(first.len(), again.len(), "seed {seed}");
    }
}

/// Another process has other hash keys, and creates its atoms in another order.
#[test]
fn a_seed_gives_the_same_history_in_another_os_process() {
    for seed in seeds(10..15) {
        let replay = Command::new(env::current_exe().unwrap())
            .args(["--exact", "every_seed_keeps_the_rules", "--nocapture"])
            .env(SEEDS, seed.to_string())
            .output()
            .unwrap();
        let history: String = run(seed).iter().map(|entry| format!("{entry}\n")).collect();
        let printed = String::from_utf8(replay.stdout).unwrap();
        assert!(printed.contains(&format!("{history}seeds {:?}:", seed..seed + 1)), "seed {seed}");
    }
}
