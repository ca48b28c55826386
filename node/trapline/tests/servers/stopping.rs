//! Shutting trees down.

use trapline::{Child, Process, Reason, Shutdown, Supervisor};

use crate::support::{Fixture, NOTHING, SECOND};
use crate::test_server::Kind;
use crate::workers::listing;

everywhere!(
    children_stop_in_reverse_each_after_the_last_has_exited,
    a_child_gets_the_time_that_its_shutdown_gives_it,
    dynamic_children_stop_at_the_same_time,
    a_killed_supervisor_takes_its_tree_with_it,
);

async fn children_stop_in_reverse_each_after_the_last_has_exited(s: Fixture) {
    let slow = |name, seconds| s.child_with(name, |worker| worker.stops_in = seconds * SECOND);
    let inner = Supervisor::one_for_one().child(slow("x", 3)).child(slow("y", 4));
    let plan = Supervisor::one_for_one().child(s.child("first")).child(Child::supervisor(inner));
    let tree = plan.child(slow("last", 2)).start(&s.a).await.unwrap();
    s.written().await;
    tree.stop().await.unwrap();
    assert_eq!(s.written().await, ["-last", "-y", "-x", "-first"]);
    assert_eq!(tree.exited().await, Reason::NOPROC);
}

async fn a_child_gets_the_time_that_its_shutdown_gives_it(s: Fixture) {
    for (shutdown, takes, reason) in [
        (Shutdown::Within(30 * SECOND), 20, Reason::SHUTDOWN),
        (Shutdown::Within(3 * SECOND), 3, Reason::KILLED),
        (Shutdown::Unhurried, 20, Reason::SHUTDOWN),
        (Shutdown::Kill, 0, Reason::KILLED),
    ] {
        let child = s.child_with("x", |worker| worker.stops_in = 20 * SECOND).shutdown(shutdown);
        let tree = Supervisor::one_for_one().child(child).start(&s.a).await.unwrap();
        let (end, start) = (s.watch(s.pid("x")).await, tokio::time::Instant::now());
        tree.stop().await.unwrap();
        assert_eq!((start.elapsed().as_secs(), end.receive().await), (takes, Ok(reason)));
    }
}

async fn dynamic_children_stop_at_the_same_time(s: Fixture) {
    let tree = Supervisor::dynamic().start(&s.a).await.unwrap();
    for (name, seconds) in [("x", 1), ("stubborn", 100), ("y", 3), ("z", 2)] {
        let child = s.child_with(name, |worker| worker.stops_in = seconds * SECOND);
        tree.start_child(child).await.unwrap();
    }
    s.written().await;
    let start = tokio::time::Instant::now();
    tree.stop().await.unwrap();
    assert_eq!((start.elapsed().as_secs(), s.b.whereis("stubborn")), (5, None));
    assert_eq!(s.written().await, ["-x", "-z", "-y"]);
}

async fn a_killed_supervisor_takes_its_tree_with_it(s: Fixture) {
    let inner = Child::supervisor(Supervisor::one_for_one().child(s.child("deep")));
    let tree = Supervisor::one_for_one().child(s.child("x")).child(inner);
    let tree = tree.start(&s.a).await.unwrap();
    s.a.kill(&tree).await;
    assert_eq!(s.written().await, ["+x", "+deep", "-deep"]);
    assert_eq!((s.b.whereis("x"), s.b.whereis("deep")), (None, None));
}

#[tokio::test(start_paused = true)]
async fn a_child_that_has_unlinked_itself_is_still_stopped() {
    let s = Fixture::locally();
    let loner = Child::process(|| {
        |p: Process<()>| async move {
            p.unlink(p.info().links[0]);
            p.receive().await;
        }
    });
    let tree = Supervisor::one_for_one().child(loner.register("loner")).start(&s.a).await.unwrap();
    assert!(s.info(s.pid("loner")).await.links.is_empty());
    tree.remove_child("loner").await.unwrap();
    assert_eq!(s.a.whereis("loner"), None);
    assert_eq!(listing(&tree).await, NOTHING);
}

/// A plan of workers on `b` that take a second each to stop, and write to the journal on `a`.
fn slow_to_stop(s: &Fixture, names: &[&str]) -> Supervisor {
    let child = |name| s.child_with(name, |worker| worker.stops_in = SECOND);
    names.iter().fold(Supervisor::one_for_one(), |plan, name| plan.child(child(name)))
}

#[tokio::test(start_paused = true)]
async fn a_node_stops_its_trees_first_the_newest_first() {
    let s = Fixture::remotely();
    let _before = s.server(Kind::Plain).await;
    let inner = Child::supervisor(slow_to_stop(&s, &["y", "z"]));
    slow_to_stop(&s, &["x"]).child(inner).start(&s.b).await.unwrap();
    slow_to_stop(&s, &["newer"]).start(&s.b).await.unwrap();
    let _after = s.server(Kind::Priority).await;
    s.written().await;
    s.b.stop_within(60 * SECOND).await;
    let others = "terminate shutdown";
    assert_eq!(s.written().await, ["-newer", "-z", "-y", "-x", others, others]);
}

#[tokio::test(start_paused = true)]
async fn a_workers_own_supervisor_does_not_end_it_out_of_turn() {
    let s = Fixture::remotely();
    let own = slow_to_stop(&s, &["helper"]);
    let employer = Child::process(move || {
        let own = own.clone();
        |p: Process<()>| async move {
            p.spawn_link(|p| own.run(p));
            p.receive().await;
        }
    });
    let plan = Supervisor::one_for_one()
        .child(employer)
        .child(Child::supervisor(slow_to_stop(&s, &["later"])));
    plan.start(&s.b).await.unwrap();
    s.written().await;
    s.b.stop_within(60 * SECOND).await;
    assert_eq!(s.written().await, ["-later", "-helper"]);
}

#[tokio::test(start_paused = true)]
async fn r6_a_tree_that_hangs_does_not_hold_its_node_past_the_deadline() {
    let s = Fixture::remotely();
    let stuck = s.child_with("stuck", |worker| worker.stops_in = 500 * SECOND);
    let plan =
        Supervisor::one_for_one().child(s.child("x")).child(stuck.shutdown(Shutdown::Unhurried));
    plan.start(&s.b).await.unwrap();
    let start = tokio::time::Instant::now();
    s.b.stop_within(10 * SECOND).await;
    assert!(start.elapsed() <= 10 * SECOND);
    assert_eq!(s.written().await, ["+x", "+stuck", "-x"]);
}

#[tokio::test(start_paused = true)]
async fn a_linked_worker_that_stops_with_the_node_does_not_cut_terminate_short() {
    let s = Fixture::remotely();
    let server = s.server(Kind::Plain).await;
    let employer = server.pid().unwrap();
    s.b.spawn(move |p: Process<()>| async move {
        p.link(employer).await.unwrap();
        p.receive().await;
    });
    s.occupy(&server).await;
    s.written().await;
    s.b.stop_within(60 * SECOND).await;
    assert_eq!(s.written().await, ["terminate shutdown"]);
}

#[tokio::test(start_paused = true)]
async fn r6_many_processes_do_not_hold_their_node_past_the_deadline() {
    let s = Fixture::locally();
    for _ in 0..50_000 {
        s.b.spawn(|p: Process<()>| async move { p.receive().await });
    }
    s.cluster.idle().await;
    let (start, deadline) = (tokio::time::Instant::now(), SECOND / 100);
    s.b.stop_within(deadline).await;
    assert!(start.elapsed() <= deadline, "{:?} on the paused clock", start.elapsed());
}

#[tokio::test(start_paused = true)]
async fn by_default_a_stop_gives_each_child_its_own_shutdown_time() {
    let s = Fixture::remotely();
    let slow = |name, seconds| {
        let child = s.child_with(name, |worker| worker.stops_in = seconds * SECOND);
        child.shutdown(Shutdown::Within(60 * SECOND))
    };
    let plan = Supervisor::one_for_one().child(slow("x", 1)).child(slow("stubborn", 90));
    plan.child(slow("y", 50)).start(&s.b).await.unwrap();
    s.written().await;
    s.b.stop().await;
    assert_eq!(s.written().await, ["-y", "-x"]);
    assert!(!s.b.stop_was_cut_short());
}

#[tokio::test(start_paused = true)]
async fn a_deadline_cuts_only_a_stop_that_would_pass_it() {
    for (seconds, written) in [(8, &["-x"][..]), (12, &[])] {
        let s = Fixture::remotely();
        let child = s.child_with("x", |worker| worker.stops_in = seconds * SECOND);
        let plan = Supervisor::one_for_one().child(child.shutdown(Shutdown::Unhurried));
        plan.start(&s.b).await.unwrap();
        s.written().await;
        s.b.stop_within(10 * SECOND).await;
        assert_eq!(s.written().await, written);
        assert_eq!(s.b.stop_was_cut_short(), written.is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_stop_ends_despite_a_child_that_never_starts_and_a_process_that_ignores_it() {
    let s = Fixture::remotely();
    let stuck = s.child_with("stuck", |worker| worker.starts_in = 5000 * SECOND);
    let plan = Supervisor::one_for_one().child(s.child("x")).child(stuck);
    s.b.spawn(|p| plan.run(p));
    s.b.spawn(|p: Process<()>| async move {
        p.trap_exit(drop);
        std::future::pending::<()>().await;
    });
    assert_eq!(s.written().await, ["+x"]);
    let start = tokio::time::Instant::now();
    s.b.stop().await;
    assert_eq!((start.elapsed().as_secs(), s.written().await), (10, vec!["-x".to_owned()]));
}
