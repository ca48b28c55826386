//! Nodes inside a tokio program: tasks' mailboxes, and stopping.

use std::sync::mpsc;
use std::time::Duration;

use tokio::runtime::Handle;
use trapline::{Addr, CallError, Node, Process, ProcessStatus, Reason, ReceiveError, SpawnError};

use crate::support::*;

#[tokio::test]
async fn r5_a_tasks_mailbox_exits_when_it_is_dropped() {
    let node = solo().await;
    let watcher = node.mailbox();
    for panics in [false, true] {
        let mailbox = node.mailbox::<bool>();
        watcher.monitor(&mailbox, Mail::Down).await;
        let addr = mailbox.addr();
        tokio::spawn(async move { assert!(!next(&mailbox).await) });
        std::thread::spawn(move || addr.try_send(panics).unwrap());
        assert_eq!(down(&watcher).await.reason.is_normal(), !panics);
    }
    assert_eq!(watcher.receive().timeout(MOMENT).await, Err(ReceiveError::Timeout));
    assert_eq!(node.status().processes, 1);
}

#[test]
fn r5_addresses_and_nodes_can_be_shared_whatever_the_message_type() {
    const fn is_shareable<T: Clone + Send + Sync>() {}
    is_shareable::<Addr<std::cell::Cell<std::net::TcpStream>>>();
    is_shareable::<Node>();
}

async fn two_nodes_spawn_on_each_other_and_stop(runtime: Option<Handle>) {
    let start = |name| Host::start(runtime.iter().cloned().fold(named(name), |b, r| b.runtime(r)));
    let (a, b) = (start("a").await, start("b").await);
    for (from, to) in [(&a, &b), (&b, &a)] {
        let server = soon(from.spawn_on(to.name(), server())).await.unwrap();
        echo(&server).await;
        assert!(to.is_alive(&server));
    }
    soon(a.stop()).await;
    until(|| b.peers().is_empty()).await;
    echo(&b.spawn(server())).await;
    soon(b.stop()).await;
    until(|| Handle::current().metrics().num_alive_tasks() == 0).await;
}

#[tokio::test]
async fn r6_two_nodes_run_in_one_program() {
    two_nodes_spawn_on_each_other_and_stop(None).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn r6_two_nodes_run_on_the_callers_runtime() {
    two_nodes_spawn_on_each_other_and_stop(Some(Handle::current())).await;
}

#[tokio::test]
async fn r6_two_nodes_run_on_the_callers_only_thread() {
    two_nodes_spawn_on_each_other_and_stop(Some(Handle::current())).await;
}

#[tokio::test]
async fn r6_a_node_stops_with_the_runtime_that_it_was_given() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let node = Host::start(named("a").runtime(runtime.handle().clone())).await;
    let (mailbox, server) = (node.mailbox::<()>(), node.spawn(server()));
    echo(&server).await;
    runtime.shutdown_background();
    soon(node.stopped()).await;
    assert_eq!(mailbox.receive().await, Err(ReceiveError::Exited(Reason::SHUTDOWN)));
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn r6_a_node_installs_no_signal_handler() {
    Pair::apart().await.settle().await;
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
    let [sighup, sigint, sigterm] = [1, 2, 15].map(|number| 1 << (number - 1));
    assert_eq!(u64::from_str_radix(caught.trim(), 16).unwrap() & (sighup | sigint | sigterm), 0);
}

#[tokio::test]
async fn r6_a_stop_lets_processes_finish_and_their_last_words_leave() {
    let Pair { a, b } = Pair::apart().await;
    let (listener, mailbox) = (b.mailbox::<Mail>(), a.mailbox::<Mail>());
    let to = a.addr(&listener);
    let tidy = a.spawn(|p: Process<Mail>| async move {
        p.trap_exit(Mail::Exit);
        to.send(p.receive().await).await;
    });
    waits_for(&a, &tidy, "message").await;
    soon(a.stop_within(HOUR)).await;
    assert_eq!(exit(&listener).await.reason, Reason::SHUTDOWN);
    assert_eq!(mailbox.receive().await, Err(ReceiveError::Exited(Reason::SHUTDOWN)));
    assert_eq!(a.status().processes, 0);
}

#[tokio::test]
async fn r6_a_process_that_ignores_shutdown_is_killed_by_the_deadline() {
    #[trapline::process]
    async fn stubborn(p: Process<Mail>, dropped: Trace<()>) {
        let _state = OnDrop(|| dropped.push(()));
        p.trap_exit(Mail::Exit);
        loop {}
    }

    let (node, dropped) = (solo().await, Trace::new());
    let process = node.spawn(stubborn(dropped.clone()));
    until(|| info(&node, &process).trap_exit).await;
    soon(node.stop_within(5 * MOMENT)).await;
    dropped.first(1).await;
}

#[tokio::test]
async fn r6_a_stop_waits_for_neither_a_hog_nor_a_silent_peer() {
    let (pair, _proxy) = Pair::with_proxy(named("a").connect_trap(Duration::ZERO)).await;
    soon(pair.server().send(Request::Exit(Reason::NORMAL))).await;
    let (release, released) = mpsc::channel::<()>();
    let hog = pair.a.spawn(|_: Process<()>| async move { _ = released.recv() });
    until(|| info(&pair.a, &hog).status == ProcessStatus::Running).await;
    let behind_the_hog = idler(&pair.a);
    soon(pair.a.stop_within(5 * MOMENT)).await;
    assert_eq!(pair.a.process_info(&behind_the_hog), None);
    drop(release);
}

#[tokio::test]
async fn r6_a_process_can_stop_its_own_node() {
    let node = solo().await;
    node.spawn(|p: Process<()>| async move { p.node().stop().await });
    soon(node.stopped()).await;
    assert_eq!(node.status().processes, 0);
}

#[tokio::test]
async fn r6_nothing_hangs_on_a_node_that_has_stopped() {
    let pair = Pair::apart().await;
    let (a, far) = (&pair.a, pair.server());
    let stop = async {
        until(|| info(&pair.b, &far).monitored_by.len() == 1).await;
        a.stop().await;
    };
    let (pending, ()) = tokio::join!(soon(far.call(Request::Keep)), stop);
    assert_eq!(pending, Err(CallError::Stopped));

    let stillborn = a.spawn(server());
    assert!(!a.is_alive(&stillborn));
    for server in [&stillborn, &far] {
        assert!(!soon(server.call(Request::Ignore)).await.unwrap_err().may_have_been_handled());
    }
    assert_eq!(a.spawner().spawn(server()), Err(SpawnError::Stopping));
    assert!(soon(a.apply(pair.b.name(), server())).await.is_err());
    assert!(soon(a.connect(pair.b.name())).await.is_err());
    assert_eq!(a.mailbox::<()>().receive().await, Err(ReceiveError::Exited(Reason::SHUTDOWN)));
    soon(a.stop()).await;
}

#[test]
fn r6_a_busy_process_is_dropped_with_the_runtime_that_its_node_was_given() {
    for _ in 0..10 {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let node = runtime.block_on(unnamed().runtime(runtime.handle().clone()).start()).unwrap();
        let (tell, told) = mpsc::channel();
        node.spawn(|_: Process<()>| async move {
            tell.send(()).unwrap();
            loop {
                trapline::bump_reductions(1).await;
            }
        });
        told.recv_timeout(TEST_TIMEOUT).unwrap();
        drop(runtime);
        assert_eq!(told.recv_timeout(TEST_TIMEOUT), Err(mpsc::RecvTimeoutError::Disconnected));
    }
}
