//! Processes by the million.

use trapline::{Addr, Process, receive};

use super::Driver;

pub(super) async fn whole_tree(p: &Process<Driver>) {
    assert_eq!(subtrees(p, 0, 1_000_000).await, 499_999_500_000);
}

#[trapline::process]
async fn tree(p: Process<Driver>, parent: Addr<Driver>, number: u64, size: u64) {
    let sum = if size == 1 { number } else { subtrees(&p, number, size).await };
    parent.send(Driver::Sum(sum)).await;
}

#[trapline::preemptible]
async fn subtrees(p: &Process<Driver>, number: u64, size: u64) -> u64 {
    let part = size / 10;
    for slot in 0..10 {
        p.spawn(tree(p.addr(), number + slot * part, part));
    }
    let mut total = 0;
    for _ in 0..10 {
        total += receive!(p, { Driver::Sum(sum) => sum });
    }
    total
}

#[trapline::preemptible]
pub(super) async fn idlers(p: &Process<Driver>, count: u64) {
    for _ in 0..count {
        p.spawn(idle(p.addr()));
        receive!(p, { Driver::Up => {} });
    }
}

#[trapline::process]
async fn idle(p: Process<()>, parent: Addr<Driver>) {
    parent.send(Driver::Up).await;
    p.receive().await;
}
