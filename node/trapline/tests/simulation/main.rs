//! Real nodes on a paused clock, under faults that a seed decides. See `docs/simulation.md`.

mod actor;
mod check;
mod client;
mod dice;
mod faults;
mod history;
mod reconnecting;
mod server;
mod world;

use std::cell::Cell;
use std::ops::Range;
use std::process::Command;
use std::sync::Once;
use std::{env, panic};

use check::{Violation, check};
use history::{Entry, Event};

/// Holds one seed, whose history is then printed, or a range such as `0..10000`.
const SEEDS: &str = "SEEDS";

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
    let (seeds, mut failures) = (seeds(0..300), Vec::new());
    let (mut faults, mut losses, mut messages) = (0, 0, 0);
    for seed in seeds.clone() {
        let history = run(seed);
        for entry in &history {
            faults += usize::from(matches!(entry.event, Event::Fault(_)));
            losses += usize::from(matches!(entry.event, Event::Down(..)));
            messages += usize::from(matches!(entry.event, Event::Received { .. }));
        }
        if seeds == (seed..seed + 1) {
            history.iter().for_each(|entry| println!("{entry}"));
        }
        if let Err(Violation { index, rule }) = check(&history) {
            println!("{SEEDS}={seed} breaks \"{rule}\" at\n{}", history[index]);
            failures.push(seed);
        }
    }
    println!("{seeds:?}: {faults} faults, {losses} nodedowns, {messages} messages");
    assert!(failures.is_empty(), "these seeds fail: {failures:?}. Set {SEEDS} to replay one");
}

#[test]
fn a_seed_gives_the_same_history_every_time() {
    for seed in seeds(0..20) {
        let (first, again) = (run(seed), run(seed));
        first.iter().zip(&again).for_each(|(first, again)| assert_eq!(first, again, "seed {seed}"));
        assert_eq!(first.len(), again.len(), "seed {seed}");
    }
}

/// Another process has other hash keys, and creates its atoms in another order.
#[test]
fn a_seed_gives_the_same_history_in_another_os_process() {
    for seed in seeds(20..30) {
        let replay = Command::new(env::current_exe().unwrap())
            .args(["--exact", "every_seed_keeps_the_rules", "--nocapture"])
            .env(SEEDS, seed.to_string())
            .output()
            .unwrap();
        let history: String = run(seed).iter().map(|entry| format!("{entry}\n")).collect();
        let printed = String::from_utf8(replay.stdout).unwrap();
        assert!(printed.contains(&format!("{history}{:?}: ", seed..seed + 1)), "seed {seed}");
    }
}
