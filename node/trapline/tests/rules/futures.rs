//! Dropping futures, combining them, and getting a message back.

use std::pin::pin;

use futures_util::stream::FuturesUnordered;
use futures_util::{StreamExt, poll};
use trapline::{Process, SendFailure, yield_now};

use crate::support::*;

#[tokio::test]
async fn r1_a_dropped_receive_loses_nothing() {
    run(&*solo().await, |p| async move {
        let parent = p.addr();
        p.spawn(|_: Process<()>| async move {
            for number in 0..1000 {
                parent.send(Mail::Number(number)).await;
                if number % 3 == 0 {
                    yield_now().await;
                }
            }
        });
        let mut expected = 0;
        while expected < 1000 {
            tokio::select! {
                mail = p.receive() => {
                    assert_eq!(mail, Mail::Number(expected));
                    expected += 1;
                }
                _ = p.receive_if(|_| false) => unreachable!(),
                () = yield_now() => {}
            }
        }
    })
    .await;
}

#[tokio::test]
async fn r1_receives_and_calls_work_inside_futures_unordered() {
    run(&*solo().await, |p| async move {
        let wanting = |number| p.receive_if(move |mail| *mail == Mail::Number(number));
        let mut receives: FuturesUnordered<_> = (0..50).map(wanting).collect();
        let server = p.spawn(server());
        for number in (0..50).rev() {
            server.send(Request::Tell(p.addr(), Mail::Number(number))).await;
            assert_eq!(receives.next().await, Some(Mail::Number(number)));
        }

        let call = |number| server.call(move |reply| Request::Echo(number, reply));
        let calls: FuturesUnordered<_> = (0..5000).map(call).collect();
        let mut answers: Vec<_> = calls.map(Result::unwrap).collect().await;
        answers.sort_unstable();
        assert_eq!(answers, Vec::from_iter(0..5000));
    })
    .await;
}

#[tokio::test]
async fn r1_a_busy_branch_does_not_starve_the_others() {
    run(&*solo().await, |p| async move {
        let busy = async {
            loop {
                trapline::bump_reductions(100).await;
            }
        };
        p.send_after(MOMENT, Mail::Number(1));
        tokio::select! {
            biased;
            () = busy => {}
            mail = p.receive() => assert_eq!(mail, Mail::Number(1)),
        }
    })
    .await;
}

#[tokio::test]
async fn r1_a_dropped_send_happened_whole_or_not_at_all() {
    let (Pair { a, b }, mut proxy) = Pair::with_proxy(named("a")).await;
    let mailbox = b.mailbox::<Mail>();
    let to = a.addr(&mailbox);
    drop(to.send(Mail::Number(1)));
    assert!(poll!(to.send(Mail::Number(2))).is_pending());
    proxy.forward().await;
    soon(a.connect(b.name())).await.unwrap();

    // One poll commits the message, though it takes many chunks to leave.
    assert!(run(&a, |_| async move { poll!(to.send(bulk(1 << 20))).is_ready() }).await);
    assert!(next(&mailbox).await == bulk(1 << 20));
}

async fn r1_a_dropped_call_frees_its_alias_and_its_monitor(pair: Pair) {
    let (server, far) = (pair.server(), pair.b.clone());
    run(&pair.a, |p| async move {
        tokio::select! {
            _ = server.call(Request::Keep) => panic!("the call should wait"),
            () = until(|| info(&far, &server).monitored_by == [p.pid()]) => {}
        }
        server.send(Request::AnswerKept(1)).await;
        echo(&server).await;
        let left = p.info();
        assert_eq!((left.monitors, left.aliases, left.queue_len), (0, 0, 0));
        until(|| info(&far, &server).monitored_by.is_empty()).await;
    })
    .await;
}

#[tokio::test]
async fn r1_a_dropped_spawn_leaves_no_linked_child_and_no_monitor() {
    let Pair { a, b } = Pair::apart().await;
    let (name, far) = (b.name(), b.clone());
    run(&a, move |p| async move {
        let barrier = p.spawn_on(name, server()).await.unwrap();
        for reply_has_come in [false, true] {
            {
                let spawner = p.spawner().link();
                let mut spawn = pin!(spawner.spawn_monitor_on(name, server(), Mail::Down));
                assert!(poll!(&mut spawn).is_pending());
                if reply_has_come {
                    echo(&barrier).await;
                }
            }
            echo(&barrier).await;
            until(|| far.status().processes == 1).await;
            echo(&barrier).await;
            let left = p.info();
            assert_eq!((left.links, left.monitors, left.queue_len), (vec![], 0, 0));
        }
    })
    .await;
}

#[tokio::test]
async fn r2_try_send_and_a_checked_send_hand_the_message_back() {
    let node = solo().await;
    let gone = node.mailbox::<Mail>().addr();
    for refused in [gone.try_send(Mail::Number(1)), gone.send(Mail::Number(1)).checked().await] {
        let refused = refused.unwrap_err();
        assert_eq!((refused.message, refused.failure), (Mail::Number(1), SendFailure::NoProcess));
    }
}

#[tokio::test]
async fn r2_a_send_that_times_out_hands_the_message_back_unsent() {
    let (Pair { a, b }, mut proxy) = Pair::with_proxy(named("a")).await;
    let mailbox = b.mailbox::<Mail>();
    let to = a.addr(&mailbox);
    let refused = soon(to.send(Mail::Number(1)).timeout(MOMENT)).await.unwrap_err();
    assert_eq!((refused.message, refused.failure), (Mail::Number(1), SendFailure::Timeout));
    proxy.forward().await;
    soon(to.send(Mail::Number(2))).await;
    assert_eq!(next(&mailbox).await, Mail::Number(2));
}

locally_and_remotely!(r1_a_dropped_call_frees_its_alias_and_its_monitor);

#[tokio::test]
async fn a_monitors_function_may_use_its_process_as_a_lost_spawn_drops_it() {
    struct Cancels(trapline::Timer);

    impl Drop for Cancels {
        fn drop(&mut self) {
            self.0.cancel();
        }
    }

    let Pair { a, b } = Pair::apart().await;
    a.connect(b.name()).await.unwrap();
    let name = b.name();
    run(&a, move |p| async move {
        let timer = p.send_after(std::time::Duration::from_secs(3600), Mail::Number(1));
        let guard = Cancels(timer.clone());
        let map = move |down| (guard, Mail::Down(down)).1;
        let mut spawn = pin!(p.spawner().spawn_monitor_on(name, server(), map));
        assert!(poll!(&mut spawn).is_pending());
        assert!(p.node().disconnect(name));
        // Should the reply have come first, the monitor fires instead.
        if spawn.await.is_ok() {
            p.receive().await;
        }
        assert_eq!(timer.remaining(), None);
    })
    .await;
}
