//! Epochs, the outbound buffer and node monitors, as processes see them.

use std::time::Duration;

use trapline::{Cause, NodeEvent, Process, Reason, SendFailure};

use crate::support::*;

/// Two nodes whose connection has a small buffer, and carries nothing until the proxy forwards.
async fn clogged() -> (Pair, Proxy) {
    Pair::with_proxy(named("a").connect_trap(Duration::ZERO).outbound_buffer(1024)).await
}

#[tokio::test]
async fn n1_the_old_connections_downs_come_before_anything_over_the_new_one() {
    let pair = Pair::apart().await;
    let Pair { a, b } = &pair;
    let me = a.mailbox();
    me.trap_exit(Mail::Exit);
    me.monitor_nodes(Mail::Node);
    soon(b.addr(&me).send(Mail::Number(0))).await;
    for round in 0..10 {
        assert!(matches!(next(&me).await, Mail::Node(NodeEvent::Up(up)) if up.node == b.name()));
        assert_eq!(next(&me).await, Mail::Number(round));
        let target = pair.server();
        me.monitor(&target, Mail::Down).await;
        me.link(&target).await.unwrap();
        echo(&target).await;

        // `b` dials again at once, perhaps before `a` has noticed the loss.
        assert!(b.disconnect(a.name()));
        soon(b.addr(&me).send(Mail::Number(round + 1))).await;
        assert_eq!(down(&me).await.reason, Reason::NOCONNECTION);
        assert_eq!(exit(&me).await.reason, Reason::NOCONNECTION);
        assert!(matches!(next(&me).await, Mail::Node(NodeEvent::Down(_))));
    }
}

#[tokio::test]
async fn n1_a_lost_connection_leaves_no_links_or_monitors_on_either_side() {
    let Pair { a, b } = Pair::apart().await;
    let (near, far) = (a.mailbox(), b.mailbox());
    for (me, other) in [(&near, &far), (&far, &near)] {
        me.trap_exit(Mail::Exit);
        soon(me.monitor(other, Mail::Down)).await;
    }
    near.link(&far).await.unwrap();
    until(|| far.info().links.len() + near.info().monitored_by.len() == 2).await;
    a.disconnect(b.name());
    for me in [&near, &far] {
        assert_eq!(down(me).await.reason, Reason::NOCONNECTION);
        assert_eq!(exit(me).await.reason, Reason::NOCONNECTION);
        let left = me.info();
        assert_eq!((left.links, left.monitors, left.monitored_by), (vec![], 0, vec![]));
        assert_eq!(me.try_receive(), None);
    }
}

#[tokio::test]
async fn n1_a_restarted_node_does_not_take_the_old_ones_pids() {
    let pair = Pair::apart().await;
    let (me, old, name) = (pair.a.mailbox(), pair.server(), pair.b.name());
    pair.b.stop().await;
    // The old port may be another test's by now, so the new node listens elsewhere and dials.
    let reborn = Host::start(named("b").name(name).listen("127.0.0.1:0")).await;
    let new = reborn.spawn(server());
    assert_eq!(new.pid().unwrap().id(), old.pid().unwrap().id());
    soon(reborn.connect(pair.a.name())).await.unwrap();
    until(|| pair.a.peers() == [name]).await;
    me.monitor(&old, Mail::Down).await;
    assert_eq!(down(&me).await.reason, Reason::NOPROC);
}

#[tokio::test]
async fn n2_senders_trap_while_the_buffer_is_full() {
    let (Pair { a, b }, mut proxy) = clogged().await;
    let mailbox = b.mailbox::<Mail>();
    let to = a.addr(&mailbox);
    let sender = a.spawn(|_: Process<()>| async move {
        for number in 0..500 {
            to.send(Mail::Number(number)).await;
        }
    });
    waits_for(&a, &sender, "busy").await;
    assert_eq!(a.status().busy_traps, 1);
    proxy.forward().await;
    for number in 0..500 {
        assert_eq!(next(&mailbox).await, Mail::Number(number));
    }
}

#[tokio::test]
async fn n2_a_committed_message_outlives_its_sender_and_only_others_pass_it() {
    let (Pair { a, b }, mut proxy) = clogged().await;
    let mailbox = b.mailbox();
    mailbox.trap_exit(Mail::Exit);
    let (to, other) = (a.addr(&mailbox), a.addr(&mailbox));
    let send_and_die = |p: Process<()>| async move {
        p.link(&to).await.unwrap();
        to.send(bulk(1 << 20)).await;
        to.force_send(Mail::Number(2)).unwrap();
        p.exit(reason("done")).await;
    };
    assert_eq!(exit_of(&a, send_and_die).await, reason("done"));
    run(&a, |_| async move { other.send(Mail::Number(1)).await }).await;

    proxy.forward().await;
    assert_eq!(next(&mailbox).await, Mail::Number(1));
    assert!(next(&mailbox).await == bulk(1 << 20));
    assert_eq!(next(&mailbox).await, Mail::Number(2));
    assert_eq!(exit(&mailbox).await.reason, reason("done"));
}

#[tokio::test]
async fn n2_what_cannot_wait_passes_the_bound_in_order() {
    let (Pair { a, b }, mut proxy) = clogged().await;
    let (mailbox, unlinked) = (b.mailbox(), b.mailbox::<Mail>());
    mailbox.trap_exit(Mail::Exit);
    let (to, other) = (a.addr(&mailbox), unlinked.pid());
    let fill_and_die = move |p: Process<Mail>| async move {
        let _farewell = OnDrop(|| to.force_send(Mail::Number(2)).unwrap());
        p.link(&to).await.unwrap();
        p.link(other).await.unwrap();
        let monitor = p.monitor(other, Mail::Down).await;
        to.send(bulk(2048)).await;
        assert_eq!(to.try_send(Mail::Number(1)).unwrap_err().failure, SendFailure::Full);
        p.unlink(other);
        p.demonitor(monitor);
        p.exit(reason("done")).await;
    };
    assert_eq!(exit_of(&a, fill_and_die).await, reason("done"));

    proxy.forward().await;
    assert_eq!(next(&mailbox).await, bulk(2048));
    assert_eq!(next(&mailbox).await, Mail::Number(2));
    assert_eq!(exit(&mailbox).await.reason, reason("done"));
    let left = unlinked.info();
    assert_eq!((left.links, left.monitored_by), (vec![], vec![]));
}

#[tokio::test]
async fn a_node_monitor_fires_once_with_the_cause() {
    let Pair { a, b } = Pair::apart().await;
    let me = a.mailbox();
    let kept = soon(me.monitor_node(b.name(), Mail::NodeDown)).await.unwrap();
    assert!(me.demonitor(me.monitor_node(b.name(), Mail::NodeDown).await.unwrap()));
    for _ in 0..2 {
        soon(a.connect(b.name())).await.unwrap();
        assert!(a.disconnect(b.name()));
    }
    let Some(Mail::NodeDown(fired)) = me.try_receive() else { panic!("expected a nodedown") };
    assert_eq!((fired.node, fired.cause), (b.name(), Cause::Disconnected));
    assert_eq!(me.try_receive(), None);
    assert!(!me.demonitor(kept));
}

#[tokio::test]
async fn a_monitor_of_all_nodes_lasts_until_it_is_removed() {
    let Pair { a, b } = Pair::apart().await;
    let me = a.mailbox();
    let monitor = me.monitor_nodes(Mail::Node);
    soon(b.connect(a.name())).await.unwrap();
    assert!(matches!(next(&me).await, Mail::Node(NodeEvent::Up(up)) if up.node == b.name()));
    assert_eq!(a.peers(), [b.name()]);
    assert!(a.disconnect(b.name()));
    assert_eq!(me.info().queue_len, 1);
    assert!(me.demonitor(monitor));
    soon(a.connect(b.name())).await.unwrap();
    assert_eq!(me.try_receive(), None);
}

#[tokio::test]
async fn n2_senders_that_never_pause_keep_no_one_from_sending_a_large_message() {
    let Pair { a, b } = Pair::apart().await;
    let mailbox = b.mailbox::<Mail>();
    for _ in 0..12 {
        let to = a.addr(&mailbox);
        a.spawn(|_: Process<()>| async move {
            loop {
                to.send(bulk(100_000)).await;
            }
        });
    }
    next(&mailbox).await;
    let to = a.addr(&mailbox);
    a.spawn(|_: Process<()>| async move { to.send(bulk(100_001)).await });
    let latecomer = bulk(100_001);
    soon(async { while next(&mailbox).await != latecomer {} }).await;
}

#[tokio::test]
async fn m8_the_down_of_a_mailbox_follows_what_its_task_sent() {
    let Pair { a, b } = Pair::apart().await;
    let (sender, receiver) = (a.mailbox::<()>(), b.mailbox());
    let pid = sender.pid();
    soon(a.addr(&receiver).send(bulk(32 << 20))).await;
    drop(sender);
    soon(receiver.monitor(pid, Mail::Down)).await;
    assert!(matches!(next(&receiver).await, Mail::Bulk(_)));
    assert_eq!(down(&receiver).await.reason, Reason::NOPROC);
}

#[tokio::test]
async fn a_send_that_cannot_connect_is_counted_and_logged() {
    let absent = Absent::new();
    for (node, cause) in [(Host::start(named("a")).await, "refused"), (solo().await, "no name")] {
        soon(node.addr(absent.pid()).send(())).await;
        until(|| logged(absent.name, cause) > 0).await;
        assert_eq!(node.status().connect_failures, 1);
    }
}
