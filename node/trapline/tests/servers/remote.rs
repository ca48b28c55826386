//! Children whose node goes away.

use trapline::{Child, Process, Reason, Supervisor, SupervisorHandle, ToSupervisor};

use crate::support::{Fixture, Journal, SECOND};
use crate::workers::{Worker, listing, work};

/// A supervisor on `a` whose one child, `x`, runs on the first of `nodes` that can start it.
async fn roaming(s: &Fixture, plan: Supervisor, nodes: &[&str]) -> SupervisorHandle {
    let (worker, nodes) = (s.worker("x"), nodes.iter().map(|node| s.cluster.name(node)));
    let child = Child::server_on(nodes, move || work(worker.clone())).register("x");
    plan.child(child).start(&s.a).await.unwrap()
}

async fn home(s: &Fixture, tree: &SupervisorHandle) -> Option<String> {
    s.cluster.idle().await;
    Some(tree.children().await.unwrap()[0].pid()?.node().to_string().replace('\'', ""))
}

#[tokio::test(start_paused = true)]
async fn a_child_moves_to_the_next_node_and_back_at_its_next_restart() {
    let s = Fixture::remotely();
    let c = s.cluster.start("c");
    let tree = roaming(&s, Supervisor::one_for_one(), &["b", "c"]).await;
    assert_eq!(home(&s, &tree).await.unwrap(), "b@b.test");
    s.cluster.crash("b");
    assert_eq!(home(&s, &tree).await.unwrap(), "c@c.test");
    s.cluster.restart("b");
    assert_eq!(home(&s, &tree).await.unwrap(), "c@c.test");
    c.stop().await;
    assert_eq!(home(&s, &tree).await.unwrap(), "b@b.test");
    assert_eq!(listing(&tree).await, ["x:Running:2"]);
}

#[tokio::test(start_paused = true)]
async fn a_child_whose_init_fails_tries_the_next_node() {
    let s = Fixture::remotely();
    let _obstacle = s.hinder("x");
    let tree = roaming(&s, Supervisor::one_for_one(), &["b", "a"]).await;
    assert_eq!(home(&s, &tree).await.unwrap(), "a@a.test");
}

#[tokio::test(start_paused = true)]
async fn a_child_with_no_nodes_runs_beside_its_supervisor() {
    let s = Fixture::remotely();
    let tree = roaming(&s, Supervisor::one_for_one(), &[]).await;
    assert_eq!(home(&s, &tree).await.unwrap(), "a@a.test");
}

#[tokio::test(start_paused = true)]
async fn a_lost_connection_ends_the_child_and_back_off_outlasts_it() {
    let s = Fixture::remotely();
    let plan = Supervisor::one_for_one().intensity(100, SECOND).backoff(SECOND, 10 * SECOND);
    let tree = roaming(&s, plan, &["b"]).await;
    s.cluster.partition_silently(["a"], ["b"]);
    tokio::time::sleep(100 * SECOND).await;
    assert_eq!((home(&s, &tree).await, s.b.whereis("x")), (None, None));
    s.cluster.heal();
    tokio::time::sleep(20 * SECOND).await;
    assert_eq!(tree.children().await.unwrap()[0].pid(), Some(s.pid("x")));
}

#[tokio::test(start_paused = true)]
async fn without_back_off_a_lost_node_makes_the_supervisor_give_up() {
    let s = Fixture::remotely();
    let tree = roaming(&s, Supervisor::one_for_one(), &["b"]).await;
    let end = s.watch(&tree).await;
    s.cluster.crash("b");
    assert_eq!(end.receive().timeout(SECOND).await, Ok(Reason::SHUTDOWN));
}

#[tokio::test(start_paused = true)]
async fn a_node_that_is_lost_during_a_start_or_a_stop_holds_no_one() {
    let s = Fixture::remotely();
    let slow = |worker: &mut Worker| worker.stops_in = 500 * SECOND;
    let child = s.child_with("x", slow).shutdown(trapline::Shutdown::Unhurried);
    let tree = Supervisor::one_for_one().child(child).start(&s.a).await.unwrap();
    let cut = async || {
        tokio::time::sleep(SECOND).await;
        s.cluster.partition(["a"], ["b"]);
    };
    let stopping = tokio::time::timeout(2 * SECOND, tree.stop());
    assert_eq!(tokio::join!(stopping, cut()).0, Ok(Ok(())));

    s.cluster.heal();
    let plan =
        Supervisor::one_for_one().child(s.child_with("y", |worker| worker.starts_in = 9 * SECOND));
    let error = tokio::join!(plan.start(&s.a), cut()).0.unwrap_err().to_string();
    assert!(error.ends_with("did not start: noconnection"), "{error}");
}

#[trapline::process]
async fn branch(p: Process<ToSupervisor>, worker: Worker) {
    Supervisor::one_for_one().child(Child::server(move || work(worker.clone()))).run(p).await;
}

#[trapline::process]
async fn greeter(p: Process<()>, journal: Journal) {
    journal.write(p.node().name().alive());
    p.receive().await;
}

#[tokio::test(start_paused = true)]
async fn a_whole_branch_and_a_plain_process_can_be_on_another_node() {
    let s = Fixture::remotely();
    let (worker, journal, b) = (s.worker("x"), s.journal(), [s.b.name()]);
    let plan = Supervisor::rest_for_one()
        .child(Child::server_on(b, move || branch(worker.clone())))
        .child(Child::process_on(b, move || greeter(journal.clone())));
    let tree = plan.start(&s.a).await.unwrap();
    assert_eq!(s.written().await, ["+x", "b"]);
    s.a.kill(tree.children().await.unwrap()[0].pid().unwrap()).await;
    assert_eq!(s.written().await, ["+x", "b"]);
    tree.stop().await.unwrap();
    assert_eq!(s.written().await, ["-x"]);
    assert_eq!(s.b.status().processes, 0);
}
