//! Code that would run for ever, and code that can't be preempted.

use std::sync::{Arc, mpsc};

use dashmap::DashMap;
use trapline::{
    Addr, Process, ProcessStatus, Reason, Spawnable, blocking, local, receive, yield_now,
};

use crate::support::*;

/// Checks that `code`, which never waits, shares the only scheduler and can be killed.
async fn assert_preempted<M: Send + 'static>(code: impl Spawnable<M>) {
    let node = solo().await;
    let watcher = node.mailbox();
    let (spinner, _) = watcher.spawn_monitor(code, Mail::Down);
    until(|| info(&node, &spinner).reductions > 10_000).await;
    echo(&node.spawn(server())).await;
    node.kill(&spinner).await;
    assert_eq!(down(&watcher).await.reason, Reason::KILLED);
}

#[tokio::test]
async fn s7_an_empty_loop_starves_no_one_and_can_be_killed() {
    #[trapline::process]
    async fn spin() {
        loop {}
    }

    assert_preempted(spin()).await;
}

#[tokio::test]
async fn s7_every_kind_of_loop_is_checked() {
    #[trapline::process]
    async fn spin(kind: u8) {
        match kind {
            0 => while std::hint::black_box(true) {},
            1 => for _ in std::iter::repeat(()) {},
            2 => 'again: loop {
                if std::hint::black_box(true) {
                    continue 'again;
                }
            },
            _ => async { loop {} }.await,
        }
    }

    for kind in 0..4 {
        assert_preempted(spin(kind)).await;
    }
}

#[tokio::test]
async fn s7_loops_in_the_arms_of_receive_and_select_are_checked() {
    #[trapline::process]
    async fn spin(p: Process<u8>, arm: u8) {
        p.addr().send(arm).await;
        receive!(p, {
            0 => loop {},
            1 => tokio::select! {
                () = std::future::pending() => {}
                () = std::future::ready(()) => loop {},
            },
            after MOMENT => loop {},
        });
    }

    for arm in 0..3 {
        assert_preempted(spin(arm)).await;
    }
}

#[tokio::test]
async fn s7_the_entry_of_a_function_with_the_attribute_is_checked() {
    struct Worker;

    impl Worker {
        #[trapline::preemptible]
        async fn step(&self) {}
    }

    assert_preempted(|_: Process<()>| async move {
        loop {
            Worker.step().await;
        }
    })
    .await;
}

#[tokio::test]
async fn s7_every_runtime_call_is_a_preemption_point() {
    for call in 0..9 {
        assert_preempted(move |p: Process<Mail>| async move {
            let nobody = trapline::Dest::name("nobody").unwrap();
            let (node, addr) = (p.node(), p.node().addr::<Request>(nobody));
            loop {
                match call {
                    0 => addr.send(Request::AnswerKept(0)).await,
                    1 => drop(addr.call(Request::Ignore).await),
                    2 => drop(p.receive().timeout(std::time::Duration::ZERO).await),
                    3 => assert!(p.link(nobody).await.is_err()),
                    4 => assert!(!p.demonitor(p.monitor(nobody, Mail::Down).await)),
                    5 => node.kill(nobody).await,
                    6 => drop(node.connect("no name").await),
                    7 => drop(p.monitor_node("no name", Mail::NodeDown).await),
                    _ => drop(p.spawn_on("no name", server()).await),
                }
            }
        })
        .await;
    }
}

#[tokio::test]
async fn s7_a_process_that_awaits_only_tokio_gives_way() {
    let node = solo().await;
    let spinner = node.spawn(|_: Process<()>| async move {
        let lock = tokio::sync::Mutex::new(());
        loop {
            drop(lock.lock().await);
        }
    });
    echo(&node.spawn(server())).await;
    node.kill(&spinner).await;
    until(|| node.process_info(&spinner).is_none()).await;
}

#[tokio::test]
async fn s7_the_blocking_pool_leaves_the_scheduler_free() {
    let node = solo().await;
    let (mailbox, (release, released)) = (node.mailbox(), mpsc::channel());
    let report = mailbox.addr();
    let waiter = node.spawn(|_: Process<()>| async move {
        report.send(blocking(move || released.recv().unwrap()).await).await;
    });
    waits_for(&node, &waiter, "blocking").await;
    echo(&node.spawn(server())).await;
    release.send(Mail::Number(1)).unwrap();
    assert_eq!(next(&mailbox).await, Mail::Number(1));
}

#[tokio::test]
async fn s7_a_panic_in_the_blocking_pool_is_its_callers() {
    let fail = |_: Process<()>| blocking(|| panic!("in the pool"));
    assert_eq!(exit_of(&*solo().await, fail).await, reason(r#"{panic,<<"in the pool">>}"#));
}

#[tokio::test]
async fn s7_a_hog_is_logged_and_its_queue_is_taken_over() {
    let node = Host::start(unnamed().schedulers(2).hog_warning(MOMENT)).await;
    let (mailbox, (release, released)) = (node.mailbox(), mpsc::channel::<()>());
    let report = mailbox.addr();
    let hog = node.spawn(|p: Process<()>| async move {
        p.spawn(|p: Process<Mail>| async move {
            p.send_after(MOMENT, Mail::Number(1));
            report.send(p.receive().await).await;
        });
        let _ = released.recv();
    });
    assert_eq!(next(&mailbox).await, Mail::Number(1));
    until(|| logged(&hog, "hogging") > 0).await;
    assert_eq!(info(&node, &hog).status, ProcessStatus::Running);
    assert!(node.status().hogs >= 1);
    drop(release);
}

#[tokio::test]
async fn s7_what_a_hog_has_sent_to_another_node_still_leaves() {
    let Pair { a, b } = Pair::apart().await;
    let (mailbox, (release, released)) = (b.mailbox(), mpsc::channel::<()>());
    let to: Addr<Mail> = a.addr(&mailbox);
    a.spawn(|_: Process<()>| async move {
        to.try_send(Mail::Number(1)).unwrap();
        let _ = released.recv();
    });
    assert_eq!(next::<Mail>(&mailbox).await, Mail::Number(1));
    drop(release);
}

#[tokio::test]
async fn r8_a_loop_that_holds_a_dashmap_guard_opts_out() {
    #[trapline::process]
    async fn add_up(totals: Arc<DashMap<u8, u32>>) {
        let mut total = totals.entry(0).or_default();
        #[no_preempt]
        for _ in 0..100 {
            for _ in 0..100 {
                *total += 1;
            }
        }
    }

    let seen = run(&*solo().await, |p| async move {
        let totals = Arc::new(DashMap::new());
        p.spawn(add_up(Arc::clone(&totals)));
        yield_now().await;
        totals.try_get(&0).try_unwrap().map(|total| *total)
    })
    .await;
    assert_eq!(seen, Some(10_000));
}

#[tokio::test]
async fn r8_the_attribute_does_not_reach_closures_or_sync_callees() {
    #[trapline::preemptible]
    async fn count() -> u32 {
        fn callee(total: &mut u32) {
            while *total < 10_000 {
                *total += 1;
            }
        }
        let closure = |total: &mut u32| {
            while *total < 20_000 {
                *total += 1;
            }
        };
        let mut total = 0;
        callee(&mut total);
        closure(&mut total);
        total
    }

    let counted =
        run(&*solo().await, |p| async move { (count().await, p.info().reductions) }).await;
    assert_eq!(counted, (20_000, 1));
}

#[tokio::test]
async fn r8_a_block_that_opts_out_may_hold_what_is_not_send() {
    #[trapline::preemptible]
    async fn sum() -> u32 {
        #[no_preempt]
        {
            let (step, mut total) = (std::rc::Rc::new(2), 0);
            for _ in 0..3 {
                total += *step;
            }
            total
        }
    }

    let check = local(|_: Process<()>| async { assert_eq!(sum().await, 6) });
    assert_eq!(exit_of(&*solo().await, check).await, Reason::NORMAL);
}
