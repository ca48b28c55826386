//! Adding, stopping and removing the children of a supervisor that runs.

use futures_util::future::join_all;
use trapline::{
    Bound, Child, Priority, Process, Reason, Restart, Supervisor, SupervisorError, SupervisorHandle,
};

use crate::support::{Fixture, NOTHING, SECOND, reason};
use crate::workers::{Order, listing};

everywhere!(
    a_child_can_be_stopped_restarted_and_removed,
    an_added_child_joins_the_order_unless_it_fails_to_start,
    a_dynamic_supervisor_forgets_what_it_does_not_restart,
    a_childs_options_hold_for_every_start,
    callers_that_race_for_a_child_all_get_the_same_one,
    getting_a_child_starts_it_if_it_has_stopped_but_not_in_its_back_off,
    a_shutdown_with_a_detail_ends_a_transient_child_for_good,
    a_handle_can_travel_in_a_message,
);

async fn a_child_can_be_stopped_restarted_and_removed(s: Fixture) {
    // The handle is on `b`, so its requests cross the wire too.
    let tree = SupervisorHandle::new(&s.b, &s.start_three(Supervisor::one_for_all()).await);
    assert_eq!(tree.restart_child("y").await, Err(SupervisorError::AlreadyStarted(s.pid("y"))));
    assert_eq!(tree.stop_child("y").await, Ok(()));
    assert_eq!(s.b.whereis("y"), None);
    assert_eq!(tree.remove_child(s.pid("z")).await, Ok(()));
    assert_eq!(listing(&tree).await, ["x:Running:0", "y:Stopped:0"]);
    assert_eq!(tree.restart_child("y").await, Ok(s.pid("y")));
    assert_eq!(tree.restart_child("z").await, Err(SupervisorError::NotFound));
    assert_eq!(s.written().await, ["-y", "-z", "+y"]);
}

async fn an_added_child_joins_the_order_unless_it_fails_to_start(s: Fixture) {
    let tree = s.start_three(Supervisor::rest_for_one()).await;
    let obstacle = s.hinder("new");
    let failed = SupervisorError::ChildFailed { id: "new".into(), reason: reason("hindered") };
    assert_eq!(tree.start_child(s.child("new")).await.unwrap_err(), failed);
    drop(obstacle);
    let added = tree.start_child(s.child("new")).await.unwrap();
    assert_eq!(added.ready().await, Ok(()));
    let again = tree.start_child(s.child("new")).await.unwrap_err();
    assert_eq!(again, SupervisorError::AlreadyStarted(added.pid().unwrap()));
    assert_eq!(s.end("z", "broken").await, ["!new", "+new", "-z", "-new", "+z", "+new"]);
    tree.stop_child("new").await.unwrap();
    assert_eq!(
        tree.start_child(s.child("new")).await.unwrap_err(),
        SupervisorError::AlreadyPresent
    );
}

async fn a_dynamic_supervisor_forgets_what_it_does_not_restart(s: Fixture) {
    let tree = Supervisor::dynamic().start(&s.a).await.unwrap();
    for name in ["crashes", "finishes", "stopped"] {
        tree.start_child(s.child(name).restart(Restart::Transient)).await.unwrap();
    }
    s.end("crashes", "broken").await;
    s.end("finishes", "normal").await;
    tree.stop_child("stopped").await.unwrap();
    assert_eq!(listing(&tree).await, ["crashes:Running:1"]);
}

async fn callers_that_race_for_a_child_all_get_the_same_one(s: Fixture) {
    let tree = Supervisor::dynamic().start(&s.a).await.unwrap();
    let slow = s.child_with("x", |worker| worker.starts_in = SECOND);
    let all = join_all((0..5).map(|_| tree.get_or_start_child(slow.clone()))).await;
    assert_eq!(all, vec![Ok(s.a.addr(s.pid("x"))); 5]);
    let nameless = Child::process(|| |p: Process<()>| async move { p.receive().await });
    assert_eq!(tree.get_or_start_child(nameless).await, Err(SupervisorError::NoId));
    assert_eq!(all[4].as_ref().unwrap().ready().await, Ok(()));
    assert_eq!(s.written().await, ["+x"]);
}

async fn getting_a_child_starts_it_if_it_has_stopped_but_not_in_its_back_off(s: Fixture) {
    let tree = s.start_three(Supervisor::one_for_one().backoff(SECOND, SECOND)).await;
    tree.stop_child("x").await.unwrap();
    let revived = tree.get_or_start_child(s.child("other").id("x")).await.unwrap();
    assert_eq!(revived.pid(), Some(s.pid("x")));
    assert_eq!(s.end("x", "broken").await, ["-x", "+x", "-x"]);
    assert_eq!(tree.get_or_start_child(s.child("x")).await, Err(SupervisorError::AlreadyPresent));
}

async fn a_shutdown_with_a_detail_ends_a_transient_child_for_good(s: Fixture) {
    let plan = Supervisor::one_for_one().child(s.child("x").restart(Restart::Transient));
    let tree = plan.start(&s.a).await.unwrap();
    let end = s.watch(s.pid("x")).await;
    s.order("x", Order::Exit(Reason::shutdown(7))).await;
    let why = end.receive().await.unwrap();
    assert_eq!(why, reason("{shutdown,7}"));
    assert_eq!(why.shutdown_detail().and_then(|detail| detail.as_int()), Some(7));
    assert_eq!(reason("{error,7}").shutdown_detail(), None);
    assert_eq!(s.written().await, ["+x", "-x"]);
    assert_eq!(listing(&tree).await, ["x:Stopped:0"]);
}

async fn a_handle_can_travel_in_a_message(s: Fixture) {
    let tree = s.start_three(Supervisor::one_for_one()).await;
    let inbox = s.b.mailbox::<SupervisorHandle>();
    s.a.addr(&inbox).send(tree.clone()).await;
    assert_eq!(listing(&inbox.receive().await.unwrap()).await, listing(&tree).await);
}

async fn a_childs_options_hold_for_every_start(s: Fixture) {
    let child = s.child("x").priority(Priority::High).memory_limit(9000).bound(Bound::wait(7));
    Supervisor::one_for_one().child(child).start(&s.a).await.unwrap();
    s.end("x", "broken").await;
    let info = s.info(s.pid("x")).await;
    assert_eq!(
        (info.priority, info.memory_limit, info.bound),
        (Priority::High, Some(9000), Some(7))
    );
}

#[tokio::test(start_paused = true)]
async fn a_child_is_added_only_from_its_supervisors_node() {
    let s = Fixture::remotely();
    let tree = SupervisorHandle::new(&s.b, &Supervisor::dynamic().start(&s.a).await.unwrap());
    let error = tree.start_child(s.child("x")).await.unwrap_err().to_string();
    assert!(error.contains("only from its supervisor's own node"), "{error}");
    assert_eq!(listing(&tree).await, NOTHING);
}

/// The supervisor's reductions for starting `count` children, restarting them all, and stopping them.
async fn work_for(plan: Supervisor, count: usize) -> u64 {
    let s = Fixture::locally();
    let idler = Child::process(|| |p: Process<()>| async move { p.receive().await });
    // This child stops last and slowly, so that the supervisor's reductions can still be read.
    let last = s.child_with("last", |worker| worker.stops_in = SECOND);
    let tree = plan.intensity(count, SECOND).child(last).start(&s.a).await.unwrap();
    for child in join_all((0..count).map(|_| tree.start_child(idler.clone()))).await {
        child.unwrap().force_send(()).unwrap();
    }
    s.cluster.idle().await;
    let children = tree.children().await.unwrap();
    assert_eq!(children.iter().filter(|child| child.restarts == 1).count(), count);
    let (stopped, info) = tokio::join!(tree.stop(), async {
        let info = s.info(&tree).await;
        assert!(children[1..].iter().all(|child| s.a.process_info(child.pid().unwrap()).is_none()));
        info
    });
    stopped.unwrap();
    info.reductions
}

#[tokio::test(start_paused = true)]
async fn thousands_of_children_cost_linear_work() {
    for plan in [Supervisor::dynamic(), Supervisor::one_for_one()] {
        let (few, many) = (work_for(plan.clone(), 500).await, work_for(plan, 5000).await);
        assert!(many < 11 * few, "{few} reductions for 500, and {many} for 5,000");
    }
}
