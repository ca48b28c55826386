//! Bounded mailboxes that drop the new message, or end their process.

use trapline::{Addr, Bound, CallError, Reason, SendFailure};

use crate::paused::{Paused, numbers};
use crate::support::*;

on_the_paused_clock![
    m7_a_dropping_bound_keeps_the_oldest_and_counts_the_rest,
    m7_a_call_that_the_bound_drops_fails_at_once,
    m7_a_killing_bound_ends_its_process_at_the_first_message_too_many,
];

async fn m7_a_dropping_bound_keeps_the_oldest_and_counts_the_rest(nodes: Paused) {
    let (mailbox, addr) = nodes.bounded(Bound::drop_new(4)).await;
    let (_, sent) = nodes.sender(&addr, numbers(0..100));
    nodes.idle().await;

    assert_eq!(sent.len(), 100);
    assert_eq!((mailbox.info().dropped, nodes.b.status().mailbox_dropped), (96, 96));
    assert_eq!(nodes.drain(&mailbox).await, numbers(0..4));
    addr.send(Mail::Number(100)).await;
    assert_eq!(next(&mailbox).await, Mail::Number(100));
}

async fn m7_a_call_that_the_bound_drops_fails_at_once(nodes: Paused) {
    let mailbox = nodes.b.mailbox::<Request>();
    mailbox.set_bound(Some(Bound::drop_new(1)));
    let addr: Addr<Request> = nodes.a.addr(&mailbox);
    addr.send(Request::AnswerKept(0)).await;

    let error = addr.call(Request::Keep).await.unwrap_err();
    assert_eq!(error, CallError::NotDelivered(SendFailure::Full));
    assert!(!error.may_have_been_handled());
}

async fn m7_a_killing_bound_ends_its_process_at_the_first_message_too_many(nodes: Paused) {
    let (mailbox, addr) = nodes.bounded(Bound::kill(4)).await;
    let watcher = nodes.a.mailbox();
    watcher.monitor(&addr, Mail::Down).await;

    nodes.sender(&addr, numbers(0..4));
    nodes.idle().await;
    assert!(nodes.b.is_alive(&mailbox));
    addr.send(Mail::Number(4)).await;
    assert_eq!(down(&watcher).await.reason, Reason::MAILBOX_OVERFLOW);
}
