//! Links, on one node and between two.

use trapline::{Addr, Dest, LinkError, Process, Reason};

use crate::support::*;

async fn a_link_carries_an_exit_both_ways(pair: Pair) {
    let (me, server) = (pair.a.mailbox(), pair.server());
    me.trap_exit(Mail::Exit);
    for _ in 0..2 {
        me.link(&server).await.unwrap();
    }
    server.send(Request::Exit(reason("{why,[1,2]}"))).await;
    let signal = exit(&me).await;
    assert_eq!((Some(signal.from), signal.reason), (server.pid(), reason("{why,[1,2]}")));
    pair.settle().await;
    assert_eq!((me.try_receive(), me.info().links), (None, vec![]));

    let (server, watcher) = (pair.server(), pair.b.mailbox());
    watcher.monitor(&server, Mail::Down).await;
    me.link(&server).await.unwrap();
    me.exit(reason("mine"));
    assert_eq!(down(&watcher).await.reason, reason("mine"));
}

async fn a_normal_exit_ends_no_linked_process(pair: Pair) {
    let (me, server) = (pair.a.mailbox::<Mail>(), pair.server());
    me.link(&server).await.unwrap();
    drop(me);
    echo(&server).await;
    assert!(info(&pair.b, &server).links.is_empty());
}

async fn an_exit_spreads_along_a_chain_of_links(Pair { a, b }: Pair) {
    let chain: Vec<Addr<Request>> =
        [&a, &b].repeat(10).iter().map(|node| node.spawn(server())).collect();
    for neighbours in chain.windows(2) {
        neighbours[0].send(Request::Link(neighbours[1].pid().unwrap())).await;
        echo(&neighbours[0]).await;
    }
    let watcher = b.mailbox();
    watcher.monitor(&chain[19], Mail::Down).await;
    chain[0].send(Request::Exit(reason("first"))).await;
    assert_eq!(down(&watcher).await.reason, reason("first"));
}

async fn kill_as_the_reason_of_a_linked_process_can_be_trapped(pair: Pair) {
    let (me, server) = (pair.a.mailbox(), pair.server());
    me.trap_exit(Mail::Exit);
    me.link(&server).await.unwrap();
    server.send(Request::Exit(Reason::KILL)).await;
    assert_eq!(exit(&me).await.reason, Reason::KILL);
}

async fn a_link_to_a_process_that_is_gone_gives_noproc(Pair { a, b }: Pair) {
    let (me, gone) = (a.mailbox(), b.mailbox::<()>().pid());
    me.trap_exit(Mail::Exit);
    me.link(gone).await.unwrap();
    let signal = exit(&me).await;
    assert_eq!((signal.from, signal.reason), (gone, Reason::NOPROC));
}

#[tokio::test]
async fn a_link_that_cannot_be_made_says_why() {
    let node = solo().await;
    let (me, gone) = (node.mailbox::<()>(), node.mailbox::<()>().pid());
    assert_eq!(me.link(gone).await, Err(LinkError::NoProcess));
    let far_name = Dest::name_on("name", Absent::new().name).unwrap();
    assert_eq!(me.link(far_name).await, Err(LinkError::NeedsPid));
    assert_eq!((me.link(&me).await, me.info().links), (Ok(()), vec![]));
}

async fn a_link_has_no_effect_after_unlink(pair: Pair) {
    let (me, server) = (pair.a.mailbox::<Mail>(), pair.server());
    me.link(&server).await.unwrap();
    echo(&server).await;
    me.unlink(&server);
    // Between nodes, the exit may leave before the unlink arrives.
    pair.b.kill(&server).await;
    until(|| pair.b.process_info(&server).is_none()).await;
    pair.settle().await;
    assert!(pair.a.is_alive(&me));
}

/// Every sequence of four links and unlinks from either end, with no wait between them.
async fn pitfall_14_links_and_unlinks_that_cross_leave_both_ends_agreed(pair: Pair) {
    pair.settle().await;
    let mut cases = Vec::new();
    for script in 0..256 {
        let ends = [pair.a.mailbox::<()>(), pair.b.mailbox()];
        for step in [0, 2, 4, 6].map(|shift| script >> shift) {
            let (me, other) = (&ends[step & 1], &ends[!step & 1]);
            match step & 2 {
                0 => me.link(other).await.unwrap(),
                _ => me.unlink(other),
            }
        }
        cases.push(ends);
    }
    pair.settle().await;
    for (script, [near, far]) in cases.iter().enumerate() {
        assert_eq!(near.info().links.len(), far.info().links.len(), "script {script:08b}");
        // No leftover state of an unlink may make either end ignore a new link.
        far.link(near).await.unwrap();
    }
    pair.settle().await;
    assert!(cases.iter().all(|[near, far]| near.info().links == [far.pid()]));
}

async fn pitfall_19_state_and_name_are_gone_before_links_and_monitors_hear(Pair { a, b }: Pair) {
    for ending in ["returns", "panics", "is killed"] {
        let (me, dropped) = (a.mailbox(), Trace::new());
        me.trap_exit(Mail::Exit);
        let (node, trace, watcher) = (b.clone(), dropped.clone(), me.pid());
        let state = OnDrop(move || {
            let heard = info(&node, Dest::name("child").unwrap()).links != [watcher];
            trace.push(heard);
        });
        let child = b.spawner().register("child").spawn(move |p: Process<()>| async move {
            let _state = state;
            p.receive().await;
            assert_eq!(ending, "returns");
        });
        let child = a.addr(child.unwrap());
        me.link(&child).await.unwrap();
        me.monitor(&child, Mail::Down).await;
        match ending {
            "is killed" => a.kill(&child).await,
            _ => child.send(()).await,
        }
        next(&me).await;
        assert_eq!((dropped.events(), b.whereis("child")), (vec![false], None), "it {ending}");
    }
}

locally_and_remotely!(
    a_link_carries_an_exit_both_ways,
    a_normal_exit_ends_no_linked_process,
    an_exit_spreads_along_a_chain_of_links,
    kill_as_the_reason_of_a_linked_process_can_be_trapped,
    a_link_to_a_process_that_is_gone_gives_noproc,
    a_link_has_no_effect_after_unlink,
    pitfall_14_links_and_unlinks_that_cross_leave_both_ends_agreed,
    pitfall_19_state_and_name_are_gone_before_links_and_monitors_hear,
);
