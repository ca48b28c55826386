//! The connect trap, and attempts that take long or fail.

use std::time::Duration;

use trapline::{
    Addr, CallError, Cause, ConnectError, Process, ProcessStatus, Reason, SendFailure, SpawnError,
};

use crate::support::*;

#[derive(Debug, Clone, Copy)]
enum Signal {
    Send,
    Call,
    Spawn,
    SpawnLink,
    SpawnMonitor,
    Apply,
    Link,
    Monitor,
    MonitorNode,
    Exit,
}

#[trapline::process]
async fn nothing() {}

/// Sends a signal to `target` or its node, and reports when that has returned.
#[trapline::process]
async fn signal(p: Process<Mail>, kind: Signal, target: Addr<Request>, done: Trace<()>) {
    let node = target.pid().unwrap().node().as_str();
    match kind {
        Signal::Send => target.send(Request::Exit(Reason::SHUTDOWN)).await,
        Signal::Call => echo(&target).await,
        Signal::Spawn => drop(p.spawn_on(node, server()).await.unwrap()),
        Signal::SpawnLink => drop(p.spawner().link().spawn_on(node, server()).await.unwrap()),
        Signal::SpawnMonitor => {
            p.spawner().spawn_monitor_on(node, server(), Mail::Down).await.unwrap();
        }
        Signal::Apply => p.node().apply(node, nothing()).await.unwrap(),
        Signal::Link => p.link(&target).await.unwrap(),
        Signal::Monitor => _ = p.monitor(&target, Mail::Down).await,
        Signal::MonitorNode => _ = p.monitor_node(node, Mail::NodeDown).await.unwrap(),
        Signal::Exit => p.send_exit(&target, Reason::SHUTDOWN).await,
    }
    done.push(());
    std::future::pending::<()>().await;
}

#[tokio::test]
async fn t2_every_signal_traps_connects_and_resumes_by_itself() {
    use Signal::*;
    let spawns = [Spawn, SpawnLink, SpawnMonitor, Apply];
    for kind in [Send, Call, Link, Monitor, MonitorNode, Exit].into_iter().chain(spawns) {
        let (pair, mut proxy) = Pair::with_proxy(named("a")).await;
        let (Pair { a, b }, target, done) = (&pair, pair.server(), Trace::new());
        let sender = a.spawn(signal(kind, target.clone(), done.clone()));
        waits_for(a, &sender, "connect").await;
        echo(&a.spawn(server())).await;
        assert_eq!(info(a, &sender).status, ProcessStatus::Trapped);
        assert_eq!((done.len(), a.status().connect_traps), (0, 1), "{kind:?}");
        assert_eq!(a.status().connecting, [b.name()]);

        proxy.forward().await;
        done.first(1).await;
        let pid = sender.pid().unwrap();
        until(|| match kind {
            Send | Exit => !b.is_alive(&target),
            Call | Apply => a.peers() == [b.name()],
            Spawn => b.processes().len() == 2,
            Link | SpawnLink => b.processes().iter().any(|other| other.links == [pid]),
            Monitor | SpawnMonitor => b.processes().iter().any(|other| other.monitored_by == [pid]),
            MonitorNode => info(a, pid).monitors == 1,
        })
        .await;
    }
}

#[tokio::test]
async fn t2_all_that_wait_share_one_attempt_and_resume_in_order() {
    let (Pair { a, b }, mut proxy) = Pair::with_proxy(named("a")).await;
    let (mailbox, resumed) = (b.mailbox::<Mail>(), Trace::new());
    for number in 0..100 {
        let (to, resumed) = (a.addr(&mailbox), resumed.clone());
        a.spawn(move |_: Process<()>| async move {
            to.send(Mail::Number(number)).await;
            resumed.push(number);
        });
    }
    until(|| a.status().connect_traps == 100).await;
    proxy.forward().await;
    for number in 0..100 {
        assert_eq!(next(&mailbox).await, Mail::Number(number));
    }
    assert_eq!(resumed.first(100).await, Vec::from_iter(0..100));
    assert_eq!((a.status().connections, b.status().connections), (1, 1));
}

#[tokio::test]
async fn t2_unlink_and_demonitor_never_connect() {
    let pair = Pair::apart().await;
    let (me, target) = (pair.a.mailbox(), pair.server());
    me.trap_exit(Mail::Exit);
    me.link(&target).await.unwrap();
    let monitor = me.monitor(&target, Mail::Down).await;
    assert!(pair.a.disconnect(pair.b.name()));
    me.unlink(&target);
    me.demonitor(monitor);
    let status = pair.a.status();
    assert_eq!((status.peers, status.connecting, status.connections), (vec![], vec![], 1));
}

#[tokio::test]
async fn t2_a_sender_that_is_killed_in_the_trap_sends_nothing() {
    let (pair, mut proxy) = Pair::with_proxy(named("a")).await;
    let target = pair.server();
    let sender = pair.a.spawn(signal(Signal::Send, target.clone(), Trace::new()));
    waits_for(&pair.a, &sender, "connect").await;
    pair.a.kill(&sender).await;
    until(|| pair.a.process_info(&sender).is_none()).await;
    proxy.forward().await;
    echo(&target).await;
}

#[tokio::test]
async fn t3_signals_wait_in_the_buffer_of_an_old_attempt_while_their_process_runs_on() {
    let (Pair { a, b }, mut proxy) = Pair::with_proxy(named("a").connect_trap(MOMENT)).await;
    let mailbox = b.mailbox();
    mailbox.trap_exit(Mail::Exit);
    let to = a.addr(&mailbox);
    run(&a, |p| async move {
        to.send(Mail::Number(1)).await;
        p.send_exit(&to, reason("between")).await;
        to.send(Mail::Number(2)).await;
    })
    .await;
    assert_eq!(a.status().connecting, [b.name()]);
    proxy.forward().await;
    assert_eq!(next(&mailbox).await, Mail::Number(1));
    assert_eq!(exit(&mailbox).await.reason, reason("between"));
    assert_eq!(next(&mailbox).await, Mail::Number(2));
}

#[tokio::test]
async fn t3_a_failed_attempt_drops_its_sends_and_fires_its_links_and_monitors() {
    let (Pair { a, b }, mut proxy) =
        Pair::with_proxy(named("a").connect_trap(Duration::ZERO)).await;
    let (me, far) = (a.mailbox(), b.mailbox::<Mail>());
    me.trap_exit(Mail::Exit);
    soon(a.addr(&far).send(Mail::Number(1))).await;
    me.monitor(&far, Mail::Down).await;
    me.link(&far).await.unwrap();
    proxy.hang_up().await;
    assert_eq!(down(&me).await.reason, Reason::NOCONNECTION);
    assert_eq!(exit(&me).await.reason, Reason::NOCONNECTION);

    soon(a.addr(&far).send(Mail::Number(2))).await;
    proxy.forward().await;
    assert_eq!(next(&far).await, Mail::Number(2));
}

#[tokio::test]
async fn t3_a_call_a_spawn_and_connect_report_that_a_peer_stayed_silent() {
    let limit = 5 * MOMENT;
    for trap in [Duration::ZERO, HOUR] {
        let (pair, _proxy) =
            Pair::with_proxy(named("a").connect_trap(trap).connect_timeout(limit)).await;
        let (a, node, cause) = (&pair.a, pair.b.name(), || Cause::Timeout(limit));
        assert_eq!(
            soon(pair.server().call(Request::Ignore)).await,
            Err(CallError::NotDelivered(SendFailure::Unreachable { node, cause: cause() }))
        );
        let spawned = soon(a.spawn_on(node, server())).await;
        assert_eq!(spawned, Err(SpawnError::Unreachable { node, cause: cause() }));
        let connected = soon(a.connect(node)).await;
        assert_eq!(connected, Err(ConnectError::Unreachable { node, cause: cause() }));
        assert_eq!(a.status().connecting, []);
    }
}

#[tokio::test]
async fn t3_a_process_hears_that_a_node_is_absent() {
    let (node, absent) = (Host::start(named("a")).await, Absent::new());
    let (me, far) = (node.mailbox(), absent.pid());
    soon(node.addr(far).send(Mail::Number(1))).await;
    soon(me.monitor(far, Mail::Down)).await;
    assert_eq!(down(&me).await.reason, Reason::NOCONNECTION);
    soon(me.monitor_node(absent.name, Mail::NodeDown)).await.unwrap();
    let Mail::NodeDown(fired) = next(&me).await else { panic!("expected a nodedown") };
    assert!(fired.node == absent.name && matches!(fired.cause, Cause::Unreachable(_)), "{fired:?}");

    let link = move |p: Process<()>| async move { panic!("went on: {:?}", p.link(far).await) };
    assert_eq!(exit_of(&node, link).await, Reason::NOCONNECTION);
}

#[tokio::test]
async fn t3_a_node_without_a_name_says_so() {
    let absent = Absent::new();
    let failed = solo().await.connect(absent.name).await;
    let (node, cause) = (absent.name, Cause::NotDistributed);
    assert_eq!(failed, Err(ConnectError::Unreachable { node, cause }));
}

#[tokio::test]
async fn t3_noconnect_returns_instead_of_trapping() {
    let Pair { a, b } = Pair::apart().await;
    let mailbox = b.mailbox::<Mail>();
    let to = a.addr(&mailbox);
    let refused = to.send(Mail::Number(1)).no_connect().await.unwrap_err();
    assert_eq!((refused.message, refused.failure), (Mail::Number(1), SendFailure::NotConnected));
    assert_eq!((a.status().connecting, a.status().connect_traps), (vec![], 0));

    soon(a.connect(b.name())).await.unwrap();
    to.send(Mail::Number(2)).no_connect().await.unwrap();
    assert_eq!(next(&mailbox).await, Mail::Number(2));
}

#[tokio::test]
async fn t3_nosuspend_starts_the_attempt_and_refuses_only_when_the_buffer_is_full() {
    let (Pair { a, b }, mut proxy) = Pair::with_proxy(named("a").outbound_buffer(4096)).await;
    let mailbox = b.mailbox::<Mail>();
    let to = a.addr(&mailbox);
    let refused = run(&a, |_| async move {
        (0..4096).find_map(|number| to.try_send(Mail::Number(number)).err()).unwrap()
    })
    .await;
    assert_eq!(refused.failure, SendFailure::Full);
    assert_eq!((a.status().connecting, a.status().connect_traps), (vec![b.name()], 0));

    proxy.forward().await;
    let Mail::Number(accepted @ 2..) = refused.message else { panic!("refused too early") };
    for number in 0..accepted {
        assert_eq!(next(&mailbox).await, Mail::Number(number));
    }
}
