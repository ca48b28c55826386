//! Monitors, on one node and between two.

use trapline::{Dest, Down, Exit, Process, Reason};

use crate::support::*;

async fn each_monitor_fires_once_after_all_that_its_target_sent(pair: Pair) {
    let (me, server) = (pair.a.mailbox(), pair.server());
    let monitors = [me.monitor(&server, Mail::Down).await, me.monitor(&server, Mail::Down).await];
    server.send(Request::Tell(me.addr(), bulk(200_000))).await;
    server.send(Request::Exit(reason("done"))).await;
    assert!(next(&me).await == bulk(200_000));
    for monitor in monitors {
        let fired = down(&me).await;
        assert_eq!((fired.monitor, fired.source), (monitor, server.dest()));
        assert_eq!(fired.reason, reason("done"));
    }
    pair.settle().await;
    assert_eq!((me.try_receive(), me.info().monitors), (None, 0));
}

async fn a_monitor_of_nobody_gives_noproc(Pair { a, b }: Pair) {
    let (me, gone) = (a.mailbox(), Dest::from(&b.mailbox::<()>()));
    for source in [gone, Dest::name_on("nobody", b.name()).unwrap()] {
        me.monitor(source, Mail::Down).await;
        let fired = down(&me).await;
        assert_eq!((fired.source, fired.reason), (source, Reason::NOPROC));
    }
}

async fn pitfall_20_a_monitor_by_name_names_its_source_and_stays_with_the_process(pair: Pair) {
    let (me, first, second) = (pair.a.mailbox(), pair.server(), pair.server());
    let name = Dest::name_on("service", pair.b.name()).unwrap();
    pair.b.register("service", &first).unwrap();
    me.monitor(name, Mail::Down).await;
    let removed = me.monitor(name, Mail::Down).await;
    pair.settle().await;

    assert!(pair.b.unregister("service"));
    pair.b.register("service", &second).unwrap();
    assert!(me.demonitor(removed));
    pair.settle().await;
    assert_eq!(info(&pair.b, &first).monitored_by, [me.pid()]);
    first.send(Request::Exit(reason("first"))).await;
    let fired = down(&me).await;
    assert_eq!((fired.source, fired.reason), (name, reason("first")));
}

async fn demonitor_removes_the_monitor_or_its_message(pair: Pair) {
    let (me, server) = (pair.a.mailbox(), pair.server());
    let early = me.monitor(&server, Mail::Down).await;
    let late = me.monitor(&server, Mail::Down).await;
    let kept = me.monitor(&server, Mail::Down).await;
    assert!(me.demonitor(early));
    assert!(!pair.a.mailbox::<()>().demonitor(kept));
    server.send(Request::Exit(Reason::NORMAL)).await;
    until(|| me.info().queue_len == 2).await;
    assert!(!me.demonitor(late));
    assert_eq!((down(&me).await.monitor, me.try_receive()), (kept, None));
}

async fn a_monitor_ends_with_its_holder(pair: Pair) {
    let (me, server) = (pair.a.mailbox(), pair.server());
    me.monitor(&server, Mail::Down).await;
    until(|| info(&pair.b, &server).monitored_by == [me.pid()]).await;
    me.exit(reason("crash"));
    until(|| info(&pair.b, &server).monitored_by.is_empty()).await;
    echo(&server).await;
}

#[tokio::test]
async fn r3_monitors_exits_timers_and_node_events_map_into_the_processs_own_type() {
    #[derive(Debug)]
    enum Room {
        Left(Down),
        Broke(Exit),
        Tick,
        Cluster,
    }

    #[trapline::process]
    async fn room(p: Process<Room>, far: trapline::NodeName) {
        p.trap_exit(Room::Broke);
        p.monitor_nodes(|_| Room::Cluster);
        let member = p.spawner().link().spawn_on(far, server()).await.unwrap();
        p.monitor(&member, Room::Left).await;
        member.send(Request::Exit(Reason::SHUTDOWN)).await;
        assert!(matches!(p.receive().await, Room::Cluster));
        assert!(matches!(p.receive().await, Room::Broke(exit) if exit.from == member));
        assert!(matches!(p.receive().await, Room::Left(down) if down.source == member));
        p.send_after(MOMENT, Room::Tick);
        assert!(matches!(p.receive().await, Room::Tick));
    }

    let Pair { a, b } = Pair::apart().await;
    assert_eq!(exit_of(&a, room(b.name())).await, Reason::NORMAL);
}

locally_and_remotely!(
    each_monitor_fires_once_after_all_that_its_target_sent,
    a_monitor_of_nobody_gives_noproc,
    pitfall_20_a_monitor_by_name_names_its_source_and_stays_with_the_process,
    demonitor_removes_the_monitor_or_its_message,
    a_monitor_ends_with_its_holder,
);
