//! What a connection carries, and how large messages share it with small ones.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use trapline_runtime::{Process, Reason, SendFailure};
use trapline_term::atom;

use crate::support::functions::{self, Doubler};
use crate::support::proxy::{Cable, Proxy};
use crate::support::*;

/// Two connected nodes, the first having dialled through a proxy.
async fn pair() -> (Host, Host, Proxy) {
    let (mut a, b) = (Plan::new("a"), Plan::new("b"));
    let proxy = a.proxy_to(&b).await;
    let (a, b) = (a.start(), b.start());
    assert_reaches(&a, &b).await;
    (a, b, proxy)
}

#[tokio::test]
async fn a_process_is_spawned_called_and_monitored_across_nodes() {
    let (a, b) = (Host::start("a"), Host::start("b"));
    let parent = a.mailbox();
    parent.trap_exit(Mail::Exit);
    let spawn =
        parent.spawner().link().spawn_monitor_on(b.name(), functions::doubler(), Mail::Down);
    let (child, _) = soon(spawn).await.unwrap();
    assert_eq!(soon(child.call(|reply| Doubler::Double(21, reply))).await, Ok(42));
    a.send_exit(&child, atom!("enough")).await;
    for _ in 0..2 {
        let reason = match next(&parent).await {
            Mail::Down(down) => down.reason,
            Mail::Exit(exit) => exit.reason,
            other => panic!("{other:?}"),
        };
        assert_eq!(reason, Reason::from(atom!("enough")));
    }
}

#[tokio::test]
async fn the_cookie_is_not_on_the_wire() {
    let (a, b, proxy) = pair().await;
    assert_reaches(&b, &a).await;
    let client = log_in(proxy.address).await.unwrap();
    client.status().await.unwrap();
    let captured = proxy.captured();
    assert!(contains(&captured, a.name().as_str()) && contains(&captured, "corrupt_dropped"));
    assert!(
        !contains(&captured, &SECRET[..8]) && !contains(&captured, &SECRET[SECRET.len() - 8..])
    );
}

#[tokio::test]
async fn pitfall_09_a_message_passes_4_mib_but_not_the_receivers_limit() {
    let mut b = Plan::new("b");
    b.settings.limits.max_size = 10 << 20;
    let (a, b) = (Host::start("a"), b.start());
    let mailbox = b.mailbox();
    let to = a.addr(mailbox.pid());
    soon(to.send(bulk(9 << 20))).await;
    assert!(next(&mailbox).await == bulk(9 << 20));
    let refused = soon(to.send(bulk(11 << 20)).checked()).await.unwrap_err();
    assert!(matches!(refused.failure, SendFailure::Unsendable(_)));
    assert_reaches(&a, &b).await;
    assert_eq!(a.status().connections, 1);
}

#[tokio::test]
async fn n2_other_senders_pass_a_large_message_and_its_own_sender_does_not() {
    let (a, b, proxy) = pair().await;
    let mailbox = b.mailbox();
    proxy.set(Cable::Pulled);
    let to = a.addr(mailbox.pid());
    let sender = a.spawn(move |_: Process<()>| async move {
        to.send(bulk(8 << 20)).await;
        to.force_send(Mail::Number(2)).unwrap();
    });
    // The connection owns the message, though its sender is gone.
    until(|| !a.is_alive(&sender)).await;
    a.addr(mailbox.pid()).send(Mail::Number(1)).await;
    proxy.set(Cable::Whole);
    assert!(next(&mailbox).await == Mail::Number(1));
    assert!(next(&mailbox).await == bulk(8 << 20));
    assert_eq!(next(&mailbox).await, Mail::Number(2));
}

#[tokio::test]
async fn n2_senders_trap_while_the_peer_takes_nothing() {
    const MESSAGES: u32 = 400;
    let (a, b, proxy) = pair().await;
    let mailbox = b.mailbox();
    proxy.set(Cable::Pulled);
    let (to, sent) = (a.addr(mailbox.pid()), Arc::new(AtomicU32::new(0)));
    let count = sent.clone();
    a.spawn(move |_: Process<()>| async move {
        for _ in 0..MESSAGES {
            to.send(bulk(50_000)).await;
            count.fetch_add(1, SeqCst);
        }
    });
    until(|| a.status().busy_traps > 0).await;
    tokio::time::sleep(std::time::Duration::from_millis(300)).await;
    assert!(sent.load(SeqCst) < 100, "more than the buffer and the window was taken");
    proxy.set(Cable::Whole);
    for _ in 0..MESSAGES {
        assert!(next(&mailbox).await == bulk(50_000));
    }
}

#[tokio::test]
async fn pitfall_10_calls_pass_while_bulk_fills_a_slow_link_both_ways() {
    let (a, b, proxy) = pair().await;
    proxy.set(Cable::Slow(64 * 1024));
    // Nobody ever receives from these.
    let sinks = [a.mailbox::<Mail>(), b.mailbox()];
    for (from, sink) in [(&b, &sinks[0]), (&a, &sinks[1])] {
        let to = from.addr(sink.pid());
        from.spawn(move |_: Process<()>| async move {
            loop {
                to.send(bulk(2 << 20)).await;
            }
        });
    }
    until(|| sinks.iter().all(|sink| sink.info().queue_len > 0)).await;
    let doubler = soon(a.spawn_on(b.name(), functions::doubler())).await.unwrap();
    assert_eq!(soon(doubler.call(|reply| Doubler::Double(1, reply))).await, Ok(2));
    assert_eq!(a.status().connections, 1);
}

#[tokio::test]
async fn pitfall_10_a_backlog_of_tiny_frames_is_not_taken_for_an_attack() {
    const MESSAGES: u32 = 8000;
    let (a, b, proxy) = pair().await;
    let mailbox = b.mailbox();
    proxy.set(Cable::Pulled);
    for number in 0..MESSAGES {
        a.addr(mailbox.pid()).send(Mail::Number(number)).await;
        tokio::task::yield_now().await;
    }
    proxy.set(Cable::Whole);
    for number in 0..MESSAGES {
        assert_eq!(next(&mailbox).await, Mail::Number(number));
    }
}
