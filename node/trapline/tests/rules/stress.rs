//! Links, monitors, calls, kills and disconnects, all racing on several schedulers.

use std::time::Duration;

use trapline::{Addr, CallError, NodeName, Process, Reason, yield_now};

use crate::support::*;

const WORKERS: usize = 8;
const ROUNDS: u32 = 200;

/// Links to or monitors one short-lived server after another, and checks that each fires just once.
#[trapline::process]
async fn worker(p: Process<Mail>, nodes: [NodeName; 2]) {
    p.trap_exit(Mail::Exit);
    for round in 0..ROUNDS {
        let Ok(victim) = p.spawn_on(nodes[round as usize % 2], server()).await else { continue };
        let pid = victim.pid().unwrap();
        p.spawn(move |p: Process<()>| async move {
            for _ in 0..round % 5 {
                yield_now().await;
            }
            p.node().kill(pid).await;
        });
        let removed = p.monitor(pid, Mail::Down).await;
        let monitor = p.monitor(pid, Mail::Down).await;
        p.link(pid).await.unwrap();
        p.demonitor(removed);
        if let Ok(answer) = victim.call(|reply| Request::Echo(round, reply)).await {
            assert_eq!(answer, round);
        }
        p.node().kill(pid).await;
        p.receive_if(|mail| matches!(mail, Mail::Down(down) if down.monitor == monitor)).await;
        p.receive_if(|mail| matches!(mail, Mail::Exit(exit) if exit.from == pid)).await;
    }
    let left = p.info();
    assert_eq!((p.try_receive(), left.links, left.monitors), (None, vec![], 0));
}

#[tokio::test]
async fn every_link_and_monitor_fires_once_and_the_tables_end_empty() {
    let start = |name| Host::start(named(name).schedulers(2));
    let (a, b) = (start("a").await, start("b").await);
    let watchers = [a.mailbox(), b.mailbox()];
    for watcher in watchers.iter().cycle().take(WORKERS) {
        watcher.spawn_monitor(worker([a.name(), b.name()]), Mail::Down);
    }
    let finish = async {
        for watcher in watchers.iter().cycle().take(WORKERS) {
            assert_eq!(down(watcher).await.reason, Reason::NORMAL);
        }
    };
    let disrupt = async {
        for (pause, (from, to)) in (0..20).zip([(&a, &b), (&b, &a)].repeat(10)).cycle() {
            tokio::time::sleep(Duration::from_millis(pause)).await;
            from.disconnect(to.name());
        }
    };
    tokio::select! {
        () = finish => {}
        () = disrupt => {}
    }

    // What is left are servers whose spawn reply or kill was lost with a connection.
    drop(watchers);
    for node in [&a, &b] {
        let untied = |p: &trapline::ProcessInfo| p.links.is_empty() && p.monitored_by.is_empty();
        until(|| node.processes().iter().all(untied)).await;
        // A request that its sender has given up for lost may still be arriving.
        soon(async {
            while let Some(orphan) = node.processes().pop() {
                node.kill(orphan.pid).await;
                until(|| node.process_info(orphan.pid).is_none()).await;
            }
        })
        .await;
    }
}

#[tokio::test]
async fn every_call_ends_while_its_server_is_killed_and_replaced() {
    #[trapline::process]
    async fn caller(p: Process<()>, service: Addr<Request>) {
        for number in 0..5 * ROUNDS {
            let call = service.call(|reply| Request::Echo(number, reply));
            match if number % 3 == 0 { call.timeout(Duration::ZERO) } else { call }.await {
                Ok(answer) => assert_eq!(answer, number),
                Err(CallError::Exited(why)) => {
                    assert!([Reason::KILLED, Reason::NOPROC].contains(&why));
                }
                Err(error) => {
                    assert!(error.is_timeout() || !error.may_have_been_handled(), "{error}");
                }
            }
        }
        assert_eq!((p.info().monitors, p.info().queue_len), (0, 0));
    }

    #[trapline::process]
    async fn restarter(p: Process<Mail>) {
        loop {
            let spawner = p.spawner().register("service");
            let (service, _) = spawner.spawn_monitor(server(), Mail::Down).unwrap();
            echo(&service).await;
            p.node().kill(&service).await;
            p.receive().await;
        }
    }

    let node = Host::start(unnamed().schedulers(4).reductions(7)).await;
    let (watcher, restarter) = (node.mailbox(), node.spawn(restarter()));
    for _ in 0..WORKERS {
        watcher
            .spawn_monitor(caller(node.addr(trapline::Dest::name("service").unwrap())), Mail::Down);
    }
    for _ in 0..WORKERS {
        assert_eq!(down(&watcher).await.reason, Reason::NORMAL);
    }
    assert!(node.is_alive(&restarter));
}
