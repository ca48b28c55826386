//! The two queues, selective receive, decoding on demand, back-pressure and order.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use serde::{Deserialize, Deserializer};
use trapline::{Addr, Binary, Process, Reason, SendFailure, Term, Timeout, receive, yield_now};
use trapline_runtime::internal::trapline::send_encoded;

use crate::support::*;

fn fill(addr: &Addr<Mail>, count: u32) {
    (0..count).for_each(|number| addr.try_send(Mail::Number(number)).unwrap());
}

async fn cost_of(p: &Process<Mail>, work: impl Future) -> u64 {
    let before = p.info().reductions;
    work.await;
    p.info().reductions - before
}

#[tokio::test]
async fn m1_taking_in_new_messages_costs_the_same_however_many_there_are() {
    run(&*solo().await, |p| async move {
        fill(&p.addr(), 10_000);
        assert_eq!(cost_of(&p, p.receive()).await, 1);
        p.addr().send(Mail::Number(10_000)).await;
        for number in 1..=10_000 {
            assert_eq!(p.receive().await, Mail::Number(number));
        }
    })
    .await;
}

#[tokio::test]
async fn m1_a_process_with_an_exit_pending_takes_no_more_messages() {
    run(&*solo().await, |p| async move {
        let parent = p.addr();
        let relay = |p: Process<Mail>| async move { parent.send(p.receive().await).await };
        let (victim, _) = p.spawn_monitor(relay, Mail::Down);
        yield_now().await;
        victim.send(Mail::Number(1)).await;
        p.node().kill(&victim).await;
        assert_eq!(info(p.node(), &victim).status, trapline::ProcessStatus::Exiting);
        assert_eq!(victim.try_send(Mail::Number(2)).unwrap_err().failure, SendFailure::NoProcess);
        assert!(matches!(p.receive().await, Mail::Down(_)));
    })
    .await;
}

#[tokio::test]
async fn m2_what_does_not_match_stays_in_place_and_each_try_costs_a_reduction() {
    run(&*solo().await, |p| async move {
        fill(&p.addr(), 100);
        assert_eq!(cost_of(&p, p.receive_if(|mail| *mail == Mail::Number(59))).await, 60);
        for number in (0..100).filter(|&number| number != 59) {
            assert_eq!(p.try_receive(), Some(Mail::Number(number)));
        }
        assert_eq!(p.try_receive(), None);
    })
    .await;
}

#[tokio::test]
async fn m2_a_new_arrival_does_not_rescan_the_old_ones() {
    let tried = run(&*solo().await, |p| async move {
        let (parent, mut tried) = (p.addr(), Vec::new());
        p.spawn(|_: Process<()>| async move {
            for number in 0..50 {
                parent.send(Mail::Number(number)).await;
                yield_now().await;
            }
        });
        p.receive_if(|mail| {
            tried.push(mail.clone());
            *mail == Mail::Number(49)
        })
        .await;
        tried
    })
    .await;
    assert_eq!(tried, Vec::from_iter((0..50).map(Mail::Number)));
}

#[tokio::test]
async fn m2_a_long_scan_is_preempted_and_a_timeout_still_tries_all_that_was_there() {
    run(&*solo().await, |p| async move {
        fill(&p.addr(), 10_000);
        yield_now().await;
        let neighbour = idler(p.node());
        let last = p.receive_if(|mail| *mail == Mail::Number(9999)).timeout(Duration::ZERO).await;
        assert_eq!(last, Ok(Mail::Number(9999)));
        assert_eq!(info(p.node(), &neighbour).status, trapline::ProcessStatus::Waiting);
    })
    .await;
}

#[tokio::test]
async fn m2_a_receive_times_out_although_other_messages_never_stop() {
    run(&*solo().await, |p| async move {
        let parent = p.addr();
        p.spawn(|_: Process<()>| async move {
            while parent.send(Mail::Number(0)).checked().await.is_ok() {}
        });
        assert_eq!(p.receive_if(|_| false).timeout(MOMENT).await, Err(Timeout));
    })
    .await;
}

#[tokio::test]
async fn m2_a_match_cancels_the_timer() {
    run(&*solo().await, |p| async move {
        let parent = p.addr();
        p.spawn(|_: Process<()>| async move { parent.send(Mail::Number(1)).await });
        p.send_after(10 * MOMENT, Mail::Number(2));
        receive!(p, { Mail::Number(1) => {}, after 5 * MOMENT => panic!("timed out") });
        assert_eq!(p.receive().await, Mail::Number(2));
    })
    .await;
}

#[tokio::test]
async fn m3_a_call_costs_the_same_with_a_million_messages_queued() {
    run(&*solo().await, |p| async move {
        let server = p.spawn(server());
        let request = async || {
            let mark = p.mark();
            server.send(Request::Tell(p.addr(), Mail::Numbered(0, 0))).await;
            assert_eq!(p.receive().since(mark).await, Mail::Numbered(0, 0));
        };
        let when_empty = (cost_of(&p, echo(&server)).await, cost_of(&p, request()).await);
        fill(&p.addr(), 1_000_000);
        let when_full = (cost_of(&p, echo(&server)).await, cost_of(&p, request()).await);
        assert_eq!(when_full, when_empty);
        assert_eq!(p.info().queue_len, 1_000_000);
    })
    .await;
}

#[tokio::test]
async fn m4_a_remote_message_is_decoded_once_by_its_receiver_when_that_reaches_it() {
    static DECODED: AtomicUsize = AtomicUsize::new(0);
    #[derive(serde::Serialize)]
    struct Counted(Binary);

    impl<'de> Deserialize<'de> for Counted {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            DECODED.fetch_add(1, SeqCst);
            Binary::deserialize(deserializer).map(Self)
        }
    }

    const SIZE: usize = 64_000;
    let Pair { a, b } = Pair::apart().await;
    let sender = a.clone();
    let receiver = |p: Process<Counted>| async move {
        for _ in 0..2 {
            sender.addr(&p).send(Binary::from(vec![0; SIZE])).await;
        }
        until(|| p.info().queue_len == 2).await;
        let before = p.info();
        assert!(before.memory >= 2 * SIZE);
        assert_eq!(DECODED.load(SeqCst), 0);

        assert_eq!(p.receive().await.0.len(), SIZE);
        assert_eq!(DECODED.load(SeqCst), 1);
        assert!(p.info().reductions - before.reductions >= SIZE as u64 / 64);
        assert!(p.receive_if(|_| false).timeout(Duration::ZERO).await.is_err());
        p.receive().await;
        assert_eq!((DECODED.load(SeqCst), p.info().memory), (2, 0));
    };
    assert_eq!(exit_of(&b, receiver).await, Reason::NORMAL);
}

#[tokio::test]
async fn m4_a_remote_messages_bytes_count_toward_the_limit_from_arrival() {
    let Pair { a, b } = Pair::apart().await;
    let (watcher, victim) = (b.mailbox(), idler_with_limit(&b, 100_000));
    watcher.monitor(&victim, Mail::Down).await;
    soon(a.addr(&victim).send(bulk(60_000))).await;
    until(|| info(&b, &victim).memory >= 60_000).await;
    a.addr(&victim).send(bulk(60_000)).await;
    assert_eq!(down(&watcher).await.reason, Reason::KILLED);
    until(|| logged(&victim, "memory limit") == 1).await;
}

fn idler_with_limit(node: &trapline::Node, bytes: u64) -> Addr<Term> {
    node.spawner()
        .memory_limit(bytes)
        .spawn(|_: Process<Term>| std::future::pending::<()>())
        .unwrap()
}

#[tokio::test]
async fn r7_a_memory_limit_counts_fragments_but_not_what_rust_code_allocates() {
    let node = solo().await;
    let me = node.mailbox::<Vec<u8>>();
    me.set_memory_limit(Some(10_000));
    me.addr().send(vec![0; 1 << 20]).await;
    assert_eq!(next(&me).await.len(), 1 << 20);

    let victim = idler_with_limit(&node, 10_000);
    victim.send(Term::list((0..10).map(Term::from))).await;
    assert!(node.is_alive(&victim));
    victim.send(Term::list((0..10_000).map(Term::from))).await;
    assert!(!node.is_alive(&victim));
}

#[tokio::test]
async fn r7_lowering_a_memory_limit_takes_effect_at_once() {
    let hoard = |p: Process<Mail>| async move {
        fill(&p.addr(), 1000);
        p.set_memory_limit(Some(1000));
        p.receive().await;
    };
    assert_eq!(exit_of(&*solo().await, hoard).await, Reason::KILLED);
}

async fn m5_a_corrupt_message_is_freed_counted_and_seldom_logged(Pair { a, b }: Pair) {
    let (mailbox, start) = (b.mailbox::<Mail>(), Instant::now());
    a.addr(&mailbox).send(Mail::Number(1)).await;
    for bytes in [&[][..], &[131], &[131, 255], &[131, 104, 2, 97]].repeat(25) {
        send_encoded(&a, (&mailbox).into(), bytes.to_vec()).await.unwrap();
    }
    a.addr(&mailbox).send(Mail::Number(2)).await;
    assert_eq!([next(&mailbox).await, next(&mailbox).await], [1, 2].map(Mail::Number));
    assert_eq!((b.status().corrupt_dropped, mailbox.info().memory), (100, 0));
    assert!(b.status().connections <= 1);
    let lines = logged(mailbox.pid(), "unreadable") as u64;
    assert!((1..=1 + start.elapsed().as_secs()).contains(&lines), "{lines} lines");
}

#[tokio::test]
async fn m6_a_sender_pays_in_proportion_to_the_backlog_up_to_a_cap() {
    run(&*solo().await, |p| async move {
        let mut costs = Vec::new();
        for backlog in [0, 400, 800, 10_000, 20_000] {
            let receiver = idler(p.node());
            fill(&receiver, backlog);
            costs.push(cost_of(&p, receiver.send(Mail::Number(0))).await);
        }
        assert_eq!(costs, [1, 51, 101, 201, 201]);
    })
    .await;
}

#[tokio::test]
async fn m6_messages_that_the_receiver_has_skipped_are_backlog_too() {
    run(&*solo().await, |p| async move {
        fill(&p.addr(), 800);
        assert!(p.receive_if(|_| false).timeout(Duration::ZERO).await.is_err());
        assert_eq!(cost_of(&p, p.addr().send(Mail::Number(0))).await, 101);
    })
    .await;
}

async fn m8_each_senders_signals_arrive_in_order_and_once(Pair { a, b }: Pair) {
    const COUNT: u32 = 500;
    let mailbox = b.mailbox();
    mailbox.trap_exit(Mail::Exit);
    let senders = [0, 1, 2, 3].map(|sender| {
        let to = a.addr(&mailbox);
        a.spawn(move |p: Process<()>| async move {
            p.link(&to).await.unwrap();
            for number in 0..COUNT {
                if number % 100 == 99 {
                    to.send(bulk(200_000)).await;
                }
                to.send(Mail::Numbered(sender, number)).await;
            }
        })
    });
    let (mut expected, mut bulks, mut exits) = ([0; 4], 0, 0);
    while exits < 4 {
        match next(&mailbox).await {
            Mail::Numbered(sender, number) => {
                assert_eq!(number, expected[sender as usize]);
                expected[sender as usize] += 1;
            }
            Mail::Exit(exit) => {
                let sender = senders.iter().position(|sender| exit.from == *sender).unwrap();
                assert_eq!(expected[sender], COUNT);
                exits += 1;
            }
            _ => bulks += 1,
        }
    }
    assert_eq!((bulks, mailbox.try_receive()), (20, None));
}

locally_and_remotely!(
    m5_a_corrupt_message_is_freed_counted_and_seldom_logged,
    m8_each_senders_signals_arrive_in_order_and_once,
);
