//! Entities under faults that a seed decides. See `docs/simulation.md`.

mod check;
mod journal;
mod unfenced;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::{env, iter, thread};

use check::check;
use parking_lot::Mutex;
use trapline_store::Memory;
use unfenced::Unfenced;

/// Holds one seed, whose history is then printed, or a range such as `0..100000`.
const SEEDS: &str = "SEEDS";
const USUAL: Range<u64> = 0..100;

fn seeds() -> Range<u64> {
    let Ok(text) = env::var(SEEDS) else { return USUAL };
    let number = |text: &str| text.parse::<u64>().expect("SEEDS is a number, or FIRST..END");
    match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

#[test]
fn every_seed_gives_each_key_a_linearizable_history() {
    let seeds = seeds();
    let (queue, failures, seen) =
        (Mutex::new(seeds.clone()), Mutex::new(BTreeMap::new()), Mutex::new(BTreeMap::new()));
    let work = || {
        for seed in iter::from_fn(|| queue.lock().next()) {
            let history = world::run(seed, Memory::default());
            if seeds == (seed..seed + 1) {
                println!("{history:#?}");
            }
            history.events().for_each(|event| *seen.lock().entry(event).or_insert(0_u64) += 1);
            if let Err(violation) = check(&history) {
                failures.lock().insert(seed, violation);
            }
        }
    };
    let threads = thread::available_parallelism().unwrap().get();
    thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(work)));

    let (failures, seen) = (failures.into_inner(), seen.into_inner());
    println!("seeds {seeds:?}: {seen:#?}");
    assert!(failures.is_empty(), "set {SEEDS} to replay one of these: {failures:#?}");
    assert!(seeds != USUAL || seen.len() == world::FAULTS.len() + world::OUTCOMES.len());
}

#[test]
fn without_the_epoch_check_a_history_is_not_linearizable() {
    let violation = seeds().find_map(|seed| check(&world::run(seed, Unfenced::default())).err());
    let violation = violation.expect("some seed has a stale owner write");
    assert!(violation.starts_with("linearizability"), "{violation}");
}

#[test]
fn a_seed_gives_the_same_history_every_time() {
    for seed in 0..5 {
        let run = || format!("{:?}", world::run(seed, Memory::default()));
        assert_eq!(run(), run());
    }
}
