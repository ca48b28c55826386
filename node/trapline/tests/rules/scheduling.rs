//! Which process runs next, and for how long.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use trapline::Priority::{self, High, Low, Max, Normal};
use trapline::{
    LowPriority, Node, NodeBuilder, Process, ProcessStatus, bump_reductions, yield_now,
};

use crate::support::*;

const BUDGET: usize = 2000;

/// Notes its id once for each reduction.
#[trapline::process]
async fn tick(id: u8, trace: Trace<u8>) {
    while trace.len() < 8 * BUDGET {
        trace.push(id);
    }
}

/// Starts a process for each priority, all in one slice. Each notes its index once a slice, for up
/// to `slices` whole budgets. Returns the first `total` entries.
async fn slices(node: &Node, priorities: Vec<Priority>, slices: usize, total: usize) -> Vec<usize> {
    let trace = Trace::new();
    let shared = trace.clone();
    node.spawn(move |p: Process<()>| async move {
        for (index, priority) in priorities.into_iter().enumerate() {
            let trace = shared.clone();
            let busy = move |_: Process<()>| async move {
                for _ in (0..slices).take_while(|_| trace.len() < total) {
                    trace.push(index);
                    bump_reductions(BUDGET).await;
                }
            };
            p.spawner().priority(priority).spawn(busy).unwrap();
        }
    });
    trace.first(total).await
}

#[tokio::test]
async fn s1_a_process_runs_until_it_has_spent_its_budget() {
    for (builder, budget) in [(unnamed(), BUDGET), (unnamed().reductions(300), 300)] {
        let (node, trace) = (Host::start(builder).await, Trace::new());
        let tickers = [tick(0, trace.clone()), tick(1, trace.clone())];
        node.spawn(|p: Process<()>| async move { drop(tickers.map(|ticker| p.spawn(ticker))) });
        let ticks = trace.first(6 * budget - 2).await;
        let runs: Vec<_> = ticks.chunk_by(|a, b| a == b).map(<[_]>::len).collect();
        // Entering the function costs one reduction.
        assert_eq!(runs, [budget - 1, budget - 1, budget, budget, budget, budget]);
    }
}

#[tokio::test]
async fn s1_a_call_costs_about_one_reduction() {
    #[trapline::preemptible]
    async fn callee() {}

    let spent = run(&*solo().await, |p| async move {
        let before = p.info().reductions;
        for _ in 0..10_000 {
            callee().await;
        }
        p.info().reductions - before
    })
    .await;
    assert_eq!(spent, 10_000);
}

#[tokio::test]
async fn s2_new_woken_and_preempted_processes_join_the_back() {
    let trace = run(&*solo().await, |p| async move {
        let trace = Trace::new();
        let noting = |name| {
            let trace = trace.clone();
            move |p: Process<()>| async move {
                if name == "woken" {
                    p.receive().await;
                }
                trace.push(name);
            }
        };
        let sleeper = p.spawn(noting("woken"));
        yield_now().await;
        p.spawn(noting("first"));
        sleeper.send(()).await;
        p.spawn(noting("new"));
        bump_reductions(BUDGET).await;
        trace.push("preempted");
        trace.events()
    })
    .await;
    assert_eq!(trace, ["first", "woken", "new", "preempted"]);
}

#[tokio::test]
async fn s2_a_waiting_process_is_in_no_queue_until_a_message_or_its_timer_wakes_it() {
    run(&*solo().await, |p| async move {
        let parent = p.addr();
        let waiter = p.spawn(|p: Process<Mail>| async move {
            p.receive().await;
            assert!(p.receive().timeout(MOMENT).await.is_err());
            parent.send(Mail::Number(2)).await;
        });
        yield_now().await;
        let asleep = info(p.node(), &waiter);
        assert_eq!((asleep.status, p.node().status().run_queue), (ProcessStatus::Waiting, 0));
        yield_now().await;
        assert_eq!(info(p.node(), &waiter), asleep);

        waiter.send(Mail::Number(1)).await;
        let woken = info(p.node(), &waiter);
        assert_eq!((woken.status, p.node().status().run_queue), (ProcessStatus::Runnable, 1));
        assert_eq!(p.receive().await, Mail::Number(2));
    })
    .await;
}

#[tokio::test]
async fn s2_a_process_that_is_woken_twice_gets_one_slice() {
    run(&*solo().await, |p| async move {
        let (ring, bell) = tokio::sync::oneshot::channel();
        let waiter = p.spawn(|p: Process<()>| async move {
            let ((), rung) = tokio::join!(p.receive(), bell);
            assert_eq!(rung, Ok(()));
            p.receive().await;
        });
        yield_now().await;
        waiter.send(()).await;
        ring.send(()).unwrap();
        yield_now().await;
        let status = info(p.node(), &waiter).status;
        assert_eq!((status, p.node().status().run_queue), (ProcessStatus::Waiting, 0));
    })
    .await;
}

#[tokio::test]
async fn s3_max_and_high_are_strict() {
    let order = slices(&*solo().await, vec![Low, Normal, High, Max, High, Max], 20, 81).await;
    assert_eq!(order, [[3, 5].repeat(20), [2, 4].repeat(20), vec![1]].concat());
}

#[tokio::test]
async fn s3_a_process_changes_its_own_priority() {
    run(&*solo().await, |p| async move {
        assert_eq!(p.set_priority(High), Normal);
        let other = idler(p.node());
        yield_now().await;
        assert_eq!(info(p.node(), &other).status, ProcessStatus::Runnable);
        assert_eq!(p.set_priority(Normal), High);
        yield_now().await;
        assert_eq!(info(p.node(), &other).status, ProcessStatus::Waiting);
    })
    .await;
}

#[tokio::test]
async fn s4_one_low_slice_follows_eight_normal_budgets_or_an_empty_queue() {
    let order = slices(&*solo().await, vec![Normal, Low], 20, 40).await;
    let expected = [&[0; 8][..], &[1], &[0; 8], &[1], &[0; 4], &[1; 18]].concat();
    assert_eq!(order, expected);
}

/// The slices that one of two `low` processes gets, and one of 200 `normal` ones.
async fn low_and_normal_shares(policy: LowPriority) -> (usize, usize) {
    let node = Host::start(unnamed().low_priority(policy)).await;
    let priorities = [vec![Low; 2], vec![Normal; 200]].concat();
    let order = slices(&node, priorities, usize::MAX, 7200).await;
    let share = |process| order.iter().filter(|&&index| index == process).count();
    (share(1), share(2))
}

#[tokio::test]
async fn s4_classic_gives_a_few_low_processes_more_time_than_normal_ones() {
    assert_eq!(low_and_normal_shares(LowPriority::default()).await, (400, 32));
}

#[tokio::test]
async fn s4_weighted_removes_the_inversion() {
    assert_eq!(low_and_normal_shares(LowPriority::Weighted).await, (4, 36));
}

#[tokio::test]
async fn s5_only_waking_a_max_process_cuts_a_slice_short() {
    for (priority, expected) in [(Max, ["woken", "waker"]), (High, ["waker", "woken"])] {
        let (node, trace) = (solo().await, Trace::new());
        let (for_woken, for_waker) = (trace.clone(), trace.clone());
        let urgent = node.spawner().priority(priority).spawn(|p: Process<()>| async move {
            p.receive().await;
            for_woken.push("woken");
        });
        node.spawn(|_: Process<()>| async move {
            urgent.unwrap().send(()).await;
            bump_reductions(1).await;
            for_waker.push("waker");
        });
        assert_eq!(trace.first(2).await, expected);
    }
}

#[tokio::test]
async fn s5_a_wake_from_another_thread_cuts_a_slice_short() {
    #[trapline::process]
    async fn spin() {
        loop {}
    }

    let node = Host::start(unnamed().reductions(u32::MAX)).await;
    let urgent = node.spawner().priority(Max).spawn(server()).unwrap();
    let spinner = node.spawn(spin());
    until(|| info(&node, &spinner).status == ProcessStatus::Running).await;
    echo(&urgent).await;
    assert!(info(&node, &spinner).reductions < u64::from(u32::MAX));
}

#[tokio::test]
async fn s6_bump_reductions_spends_from_the_slice_and_yield_gives_it_up() {
    run(&*solo().await, |p| async move {
        let has_run = |other| info(p.node(), other).status == ProcessStatus::Waiting;
        let first = idler(p.node());
        let before = p.info().reductions;
        bump_reductions(1500).await;
        assert_eq!(p.info().reductions - before, 1500);
        assert!(!has_run(first.dest()));
        bump_reductions(500).await;
        assert!(has_run(first.dest()));

        let second = idler(p.node());
        yield_now().await;
        assert!(has_run(second.dest()));
    })
    .await;
}

#[tokio::test]
async fn s8_there_is_a_scheduler_for_each_core() {
    let cores = std::thread::available_parallelism().unwrap().get();
    assert_eq!(Host::start(NodeBuilder::new()).await.status().schedulers, cores);
}

#[tokio::test]
async fn s8_an_idle_scheduler_steals_work() {
    #[trapline::process]
    async fn overlap(running: Arc<AtomicUsize>, met: Arc<AtomicBool>) {
        while !met.load(SeqCst) {
            running.fetch_add(1, SeqCst);
            met.fetch_or((0..100).any(|_| running.load(SeqCst) == 2), SeqCst);
            running.fetch_sub(1, SeqCst);
        }
    }

    // Slices are too short for the watchdog to step in, and both children start in one queue.
    let node = Host::start(unnamed().schedulers(2).reductions(10)).await;
    let met = Arc::new(AtomicBool::new(false));
    let child = overlap(Arc::default(), Arc::clone(&met));
    node.spawn(|p: Process<()>| async move { drop([p.spawn(child.clone()), p.spawn(child)]) });
    until(|| met.load(SeqCst)).await;
}
