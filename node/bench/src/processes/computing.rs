//! Work without messages, with the data structures that a Rust programmer would take.

use std::collections::HashMap;
use std::hint::black_box;

use trapline::{Addr, Process, receive};

use super::Driver;
use crate::timing::per_op;

const STEPS: u64 = 200_000_000;
const WORKERS: u64 = 8;

pub(super) async fn sort() -> f64 {
    let list: Vec<u64> = (1..=100_000).map(|n| n * 1_103_515_245 % 1_000_003).collect();
    let sort_copy = |_| {
        let mut copy = black_box(&list).clone();
        copy.sort();
        assert!(copy.is_sorted());
    };
    per_op(2_000_000, async { (0..20).for_each(sort_copy) }).await
}

pub(super) async fn map_update() -> f64 {
    let work = async {
        let mut counters = HashMap::<u64, u64>::new();
        (1..=black_box(1_000_000)).for_each(|n| *counters.entry(n % 10_000).or_default() += 1);
        assert_eq!(counters.len(), 10_000);
    };
    per_op(1_000_000, work).await
}

pub(super) async fn fib() -> f64 {
    fn fib(n: u64) -> u64 {
        if n < 2 { n } else { fib(n - 1) + fib(n - 2) }
    }
    per_op(29_860_703, async { assert_eq!(fib(black_box(35)), 9_227_465) }).await
}

pub(super) async fn binary_scan() -> f64 {
    let text = b"the quick brown fox\n".repeat(1_000_000);
    let lines = || black_box(&text).iter().filter(|byte| **byte == b'\n').count();
    per_op(text.len() as u64, async { assert_eq!(lines(), 1_000_000) }).await
}

#[trapline::process]
pub(super) async fn spin(_p: Process<()>) {
    loop {}
}

pub(super) async fn tight_loop() -> f64 {
    let work = async { assert_eq!((0..STEPS).map(black_box).sum::<u64>(), sum_below(STEPS)) };
    per_op(STEPS, work).await
}

pub(super) async fn preemptible_loop() -> f64 {
    per_op(STEPS, async { assert_eq!(count_up(STEPS).await, sum_below(STEPS)) }).await
}

#[trapline::preemptible]
async fn count_up(steps: u64) -> u64 {
    let mut sum = 0;
    for step in 0..steps {
        sum += black_box(step);
    }
    sum
}

fn sum_below(limit: u64) -> u64 {
    limit * (limit - 1) / 2
}

#[trapline::process]
async fn worker(_p: Process<()>, parent: Addr<Driver>) {
    parent.send(Driver::Sum(count_up(STEPS).await)).await;
}

pub(super) async fn independent(p: &Process<Driver>) -> f64 {
    let work = async {
        (0..WORKERS).for_each(|_| drop(p.spawn(worker(p.addr()))));
        for _ in 0..WORKERS {
            assert_eq!(receive!(p, { Driver::Sum(sum) => sum }), sum_below(STEPS));
        }
    };
    per_op(WORKERS * STEPS, work).await
}
