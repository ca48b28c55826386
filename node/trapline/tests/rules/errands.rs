//! What a process sets in motion goes on, even if its scheduler is hogged right afterwards.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use trapline::{Addr, Process, Reply, local};

use crate::support::*;

/// The sender is woken again within microseconds of its send, at a different moment each time, so
/// that some wake-ups fall between its scheduler's errands and its parking.
async fn a_send_leaves_though_a_hog_follows_it_at_once(busy_wait: Duration) {
    let (a, b) =
        (Host::start(named("a").busy_wait(busy_wait)).await, Host::start(named("b")).await);
    soon(a.connect(b.name())).await.unwrap();
    let ((arrive, arrivals), (tell, told)) = (mpsc::channel(), mpsc::channel());
    let sink: Addr<()> = a.addr(b.spawn(|p: Process<()>| async move {
        loop {
            p.receive().await;
            arrive.send(()).unwrap();
        }
    }));
    let sender = a.spawn(|p: Process<()>| async move {
        loop {
            p.receive().await;
            sink.send(()).await;
            tell.send(true).unwrap();
            p.receive().await;
            tell.send(arrivals.recv_timeout(PATIENCE).is_ok()).unwrap();
        }
    });
    for trial in 0..200 {
        sender.try_send(()).unwrap();
        let start = Instant::now();
        while told.try_recv().is_err() {
            assert!(start.elapsed() < PATIENCE);
            std::thread::yield_now();
        }
        let sent = Instant::now();
        while sent.elapsed() < Duration::from_nanos(trial * 700 % 30_000) {}
        sender.try_send(()).unwrap();
        assert!(told.recv().unwrap(), "send {trial} was stuck behind the hog");
    }
}

#[tokio::test]
async fn n3_a_connection_is_not_stranded_by_a_scheduler_that_was_about_to_park() {
    a_send_leaves_though_a_hog_follows_it_at_once(Duration::ZERO).await;
}

#[tokio::test]
async fn n3_a_connection_is_not_stranded_by_a_scheduler_that_was_waiting_busily() {
    a_send_leaves_though_a_hog_follows_it_at_once(Duration::from_micros(100)).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn s7_a_task_on_the_nodes_runtime_hears_from_a_process_that_then_hogs() {
    let node = Host::start(unnamed().runtime(Handle::current())).await;
    let (release, released) = mpsc::channel();
    let (mailbox, outcome) = (node.mailbox::<()>(), Trace::new());
    let (to, trace) = (mailbox.addr(), outcome.clone());
    let server = node.spawn(local(|p: Process<Reply<()>>| async move {
        p.receive().await.send(()).await;
        trace.push(released.recv_timeout(PATIENCE));
        tokio::time::sleep(MOMENT).await;
        to.send(()).await;
        trace.push(released.recv_timeout(PATIENCE));
    }));
    tokio::spawn(async move {
        server.call(|reply| reply).await.unwrap();
        release.send(()).unwrap();
        mailbox.receive().await.unwrap();
        release.send(()).unwrap();
    });
    assert_eq!(outcome.first(2).await, [Ok(()), Ok(())]);
}
