//! How often a supervisor restarts, and how soon.

use trapline::{Child, Reason, Restart, Supervisor};

use crate::support::{Fixture, NOTHING, SECOND};
use crate::workers::listing;

everywhere!(
    past_its_intensity_a_supervisor_stops_its_children_and_gives_up,
    old_restarts_do_not_count,
    a_supervisor_that_retries_forever_outlasts_any_failure,
    a_failed_restart_counts_and_is_tried_again,
    the_back_off_doubles_up_to_its_longest_and_starts_over,
    a_failed_restart_in_a_group_stops_those_that_had_started,
    a_child_in_back_off_does_not_start_before_one_that_it_depends_on,
    a_new_child_does_not_start_before_those_in_back_off,
    a_group_in_back_off_outlives_the_child_that_it_waits_for,
    a_transient_supervisor_that_fails_to_restart_is_tried_again,
);

async fn past_its_intensity_a_supervisor_stops_its_children_and_gives_up(s: Fixture) {
    let tree = s.start_three(Supervisor::one_for_one()).await;
    let end = s.watch(&tree).await;
    for name in ["x", "y", "z"] {
        assert_eq!(s.end(name, "broken").await.len(), 2);
    }
    assert_eq!(s.end("y", "broken").await, ["-y", "-z", "-x"]);
    assert_eq!(end.try_receive(), Some(Reason::SHUTDOWN));
}

async fn old_restarts_do_not_count(s: Fixture) {
    s.start_three(Supervisor::one_for_one().intensity(2, 10 * SECOND)).await;
    for _ in 0..10 {
        tokio::time::sleep(6 * SECOND).await;
        assert_eq!(s.end("x", "broken").await, ["-x", "+x"]);
    }
    assert_eq!(s.end("x", "broken").await, ["-x", "-z", "-y"]);
}

async fn a_failed_restart_counts_and_is_tried_again(s: Fixture) {
    let tree = s.start_three(Supervisor::one_for_one()).await;
    let _obstacle = s.hinder("x");
    let (reason, mut written) = tokio::join!(tree.exited(), s.end("x", "broken"));
    written.extend(s.written().await);
    assert_eq!(written, ["-x", "!x", "!x", "!x", "-z", "-y"]);
    assert_eq!(reason, Reason::SHUTDOWN);
}

async fn a_supervisor_that_retries_forever_outlasts_any_failure(s: Fixture) {
    s.start_three(Supervisor::one_for_one().retry_forever(SECOND / 10, SECOND / 10)).await;
    let obstacle = s.hinder("x");
    assert_eq!(s.end("x", "broken").await, ["-x"]);
    assert_eq!(s.written_after(10 * SECOND + SECOND / 20).await, ["!x"; 100]);
    drop(obstacle);
    assert_eq!(s.written_after(SECOND).await, ["+x"]);
}

fn patient(plan: Supervisor) -> Supervisor {
    plan.intensity(100, SECOND).backoff(2 * SECOND, 10 * SECOND)
}

async fn the_back_off_doubles_up_to_its_longest_and_starts_over(s: Fixture) {
    let tree = s.start_three(patient(Supervisor::one_for_one())).await;
    for (lasts, waits) in [(0, 2), (0, 4), (9, 8), (0, 10), (0, 10), (11, 2), (0, 4)] {
        tokio::time::sleep(lasts * SECOND).await;
        assert_eq!(s.end("x", "broken").await, ["-x"]);
        assert!(listing(&tree).await[0].starts_with("x:Restarting"));
        assert_eq!(s.written_after(waits * SECOND - SECOND / 10).await, NOTHING);
        assert_eq!(s.written_after(SECOND / 5).await, ["+x"]);
    }
}

async fn a_failed_restart_in_a_group_stops_those_that_had_started(s: Fixture) {
    s.start_three(patient(Supervisor::one_for_all())).await;
    let obstacle = s.hinder("y");
    assert_eq!(s.end("z", "broken").await, ["-z", "-y", "-x"]);
    assert_eq!(s.written_after(3 * SECOND).await, ["+x", "!y", "-x"]);
    drop(obstacle);
    assert_eq!(s.written_after(60 * SECOND).await, ["+x", "+y", "+z"]);
}

async fn a_child_in_back_off_does_not_start_before_one_that_it_depends_on(s: Fixture) {
    s.start_three(patient(Supervisor::rest_for_one())).await;
    assert_eq!(s.end("y", "broken").await, ["-y", "-z"]);
    tokio::time::sleep(SECOND).await;
    assert_eq!(s.end("x", "broken").await, ["-x"]);
    assert_eq!(s.written_after(60 * SECOND).await, ["+x", "+y", "+z"]);
}

async fn a_group_in_back_off_outlives_the_child_that_it_waits_for(s: Fixture) {
    let tree = s.start_three(patient(Supervisor::one_for_all())).await;
    s.end("y", "broken").await;
    tree.stop_child("y").await.unwrap();
    assert_eq!(s.written_after(60 * SECOND).await, ["+x", "+z"]);
}

async fn a_transient_supervisor_that_fails_to_restart_is_tried_again(s: Fixture) {
    let inner = Child::supervisor(Supervisor::one_for_one().child(s.child("x")));
    let plan = patient(Supervisor::one_for_one()).child(inner.restart(Restart::Transient));
    let tree = plan.start(&s.a).await.unwrap();
    let obstacle = s.hinder("x");
    s.a.kill(tree.children().await.unwrap()[0].pid().unwrap()).await;
    assert_eq!(s.written_after(3 * SECOND).await, ["+x", "!x"]);
    drop(obstacle);
    assert_eq!(s.written_after(60 * SECOND).await, ["+x"]);
}

async fn a_new_child_does_not_start_before_those_in_back_off(s: Fixture) {
    let tree = s.start_three(Supervisor::rest_for_one().backoff(SECOND, SECOND)).await;
    assert_eq!(s.end("y", "broken").await, ["-y", "-z"]);
    let (added, listed) = tokio::join!(tree.start_child(s.child("new")), listing(&tree));
    assert_eq!(listed, ["x:Running:0", "y:Restarting:0", "z:Restarting:0"]);
    assert_eq!(s.written().await, ["+y", "+z", "+new"]);
    assert_eq!(added.unwrap().pid(), Some(s.pid("new")));
}
