//! Rust code that uses the mailbox of the bytecode process that has called it.

use std::sync::Mutex;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use trapline::{Process, Term};

use crate::support::{apply, node, term};

#[derive(Serialize, Deserialize)]
enum Order {
    Take(u32),
    Leave(u32),
    Alarm,
}

/// Returns with one message of its own in the mailbox, and another still to come.
#[trapline::process(name = "visitor:take")]
async fn take(p: Process<Order>) -> u32 {
    p.addr().force_send(Order::Leave(3)).ok();
    p.receive_if(|_| false).timeout(Duration::ZERO).await.ok();
    let taken = trapline::receive!(p, { Order::Take(number) => number });
    p.send_after(Duration::from_millis(1), Order::Alarm);
    taken
}

static KEPT: Mutex<Option<Process<Term>>> = Mutex::new(None);

#[trapline::process(name = "visitor:keep_handle")]
async fn keep_handle(p: Process<Term>) {
    *KEPT.lock().unwrap() = Some(p);
}

/// Empties the mailbox through the handle in `KEPT`, and fills the memory that this has freed.
#[trapline::export(name = "visitor:steal")]
fn steal() -> Vec<Term> {
    let thief = KEPT.lock().unwrap().take().unwrap();
    while thief.try_receive().is_some() {}
    (0..100).map(|_| term("{0,[0,0,0]}").as_ref().to_term()).collect()
}

#[trapline::export(name = "visitor:limit_memory")]
fn limit_memory(p: &Process<Term>, bytes: u64) {
    p.set_memory_limit(Some(bytes));
}

async fn host(function: &str, expected: &str) {
    let Some(node) = node().await else { return };
    assert_eq!(apply(&node, "host", function, vec![]).await, term(expected));
    assert_eq!(node.status().corrupt_dropped, 0);
    node.stop().await;
}

#[tokio::test]
async fn a_process_function_leaves_its_caller_every_message_that_it_does_not_take() {
    host("calls_a_visitor", "{2,[unreadable,{leave,1},{take,4},{leave,3},alarm]}").await;
}

#[tokio::test]
async fn another_handle_on_the_mailbox_cannot_free_the_message_that_is_being_matched() {
    host("is_robbed", "{{mine,[1,2,3]},[]}").await;
}

#[tokio::test]
async fn priority_messages_count_toward_the_memory_limit() {
    host("floods_with_priority", "killed").await;
}
