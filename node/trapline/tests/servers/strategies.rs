//! Who is restarted when a child exits.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use trapline::{
    Child, Handled, Never, Process, Reason, Restart, Server, Supervisor, SupervisorError,
    SupervisorHandle, To,
};

use crate::support::{Fixture, Journal, SECOND, reason, term};
use crate::workers::{Order, Worker, listing, work};

everywhere!(
    one_for_one_restarts_only_the_child,
    one_for_all_restarts_every_child,
    rest_for_one_restarts_the_later_ones,
    the_restart_type_and_the_reason_decide,
    a_group_restart_forgets_temporary_children_and_reruns_finished_ones,
    children_that_crash_together_cost_their_group_one_restart,
    a_panic_and_a_kill_are_crashes_like_any_other,
    each_child_starts_after_the_last_ones_init,
    a_failed_start_stops_the_earlier_children,
    a_slow_start_is_killed_after_its_timeout,
    a_childs_first_handler_may_call_its_supervisor,
    a_supervisor_that_gives_up_is_restarted_by_its_own,
);

async fn one_for_one_restarts_only_the_child(s: Fixture) {
    let tree = s.start_three(Supervisor::one_for_one()).await;
    assert_eq!(s.end("y", "broken").await, ["-y", "+y"]);
    assert_eq!(listing(&tree).await, ["x:Running:0", "y:Running:1", "z:Running:0"]);
    assert_eq!(tree.children().await.unwrap()[1].pid(), Some(s.pid("y")));
}

async fn one_for_all_restarts_every_child(s: Fixture) {
    s.start_three(Supervisor::one_for_all()).await;
    assert_eq!(s.end("y", "broken").await, ["-y", "-z", "-x", "+x", "+y", "+z"]);
}

async fn rest_for_one_restarts_the_later_ones(s: Fixture) {
    s.start_three(Supervisor::rest_for_one()).await;
    assert_eq!(s.end("y", "broken").await, ["-y", "-z", "+y", "+z"]);
    assert_eq!(s.end("z", "broken").await, ["-z", "+z"]);
    assert_eq!(s.end("x", "broken").await, ["-x", "-z", "-y", "+x", "+y", "+z"]);
}

async fn the_restart_type_and_the_reason_decide(s: Fixture) {
    for why in ["normal", "shutdown", "{shutdown,why}", "broken"] {
        let transient = if why == "broken" { "x:Running:1" } else { "x:Stopped:0" };
        for (restart, after) in [
            (Restart::Permanent, vec!["x:Running:1"]),
            (Restart::Transient, vec![transient]),
            (Restart::Temporary, vec![]),
        ] {
            let plan = Supervisor::one_for_one().child(s.child("x").restart(restart));
            let tree = plan.start(&s.a).await.unwrap();
            s.end("x", why).await;
            assert_eq!(listing(&tree).await, after, "{restart:?} after {why}");
            tree.stop().await.unwrap();
        }
    }
}

async fn a_group_restart_forgets_temporary_children_and_reruns_finished_ones(s: Fixture) {
    let plan = Supervisor::one_for_all()
        .child(s.child("x"))
        .child(s.child("setup").restart(Restart::Transient))
        .child(s.child("once").restart(Restart::Temporary));
    let tree = plan.start(&s.a).await.unwrap();
    assert_eq!(s.end("setup", "normal").await, ["+x", "+setup", "+once", "-setup"]);
    assert_eq!(s.end("x", "broken").await, ["-x", "-once", "+x", "+setup"]);
    assert_eq!(listing(&tree).await, ["x:Running:1", "setup:Running:1"]);
}

async fn children_that_crash_together_cost_their_group_one_restart(s: Fixture) {
    let tree = s.start_three(Supervisor::one_for_all().intensity(1, SECOND)).await;
    tree.addr().suspend().await.unwrap();
    for name in ["x", "y", "z"] {
        s.end(name, "broken").await;
    }
    tree.addr().resume().await.unwrap();
    assert_eq!(s.written().await, ["+x", "+y", "+z"]);
    assert_eq!(listing(&tree).await, ["x:Running:1", "y:Running:1", "z:Running:1"]);
}

async fn a_panic_and_a_kill_are_crashes_like_any_other(s: Fixture) {
    let plan = Supervisor::one_for_one().child(s.child("x").restart(Restart::Transient));
    plan.start(&s.a).await.unwrap();
    s.order("x", Order::Panic).await;
    assert_eq!(s.written().await, ["+x", "-x", "+x"]);
    s.a.kill(s.pid("x")).await;
    assert_eq!(s.written().await, ["+x"]);
}

async fn each_child_starts_after_the_last_ones_init(s: Fixture) {
    let slow = s.child_with("slow", |worker| worker.starts_in = 20 * SECOND);
    Supervisor::one_for_one().child(slow).child(s.child("next")).start(&s.a).await.unwrap();
    assert_eq!(s.written().await, ["+slow", "+next"]);
}

async fn a_failed_start_stops_the_earlier_children(s: Fixture) {
    let _obstacle = s.hinder("z");
    let plan = Supervisor::one_for_one().child(s.child("x")).child(s.child("y"));
    let failed = plan.clone().child(s.child("z")).child(s.child("never")).start(&s.a).await;
    let id = "z".into();
    assert_eq!(failed, Err(SupervisorError::ChildFailed { id, reason: reason("hindered") }));
    assert_eq!(s.written().await, ["+x", "+y", "!z", "-y", "-x"]);

    let no_worker: fn() -> Worker = || panic!("no code");
    for (child, why) in [
        (s.child("x"), "an earlier child has that id"),
        (s.child("x").id("other"), "x"),
        (Child::server(move || work(no_worker())), "no code"),
    ] {
        let error = plan.clone().child(child).start(&s.a).await.unwrap_err().to_string();
        assert!(error.contains("did not start") && error.contains(why), "{error}");
        assert_eq!(s.written().await, ["+x", "+y", "-y", "-x"]);
    }
}

async fn a_slow_start_is_killed_after_its_timeout(s: Fixture) {
    let slow = s.child_with("slow", |worker| worker.starts_in = 20 * SECOND).start_timeout(SECOND);
    let failed = Supervisor::one_for_one().child(slow.id(1)).start(&s.a).await;
    assert_eq!(
        failed,
        Err(SupervisorError::ChildFailed { id: term("1"), reason: reason("timeout") })
    );
    assert_eq!(s.b.whereis("slow"), None);
}

/// Puts off the rest of its start, as `handle_continue` does in Erlang.
struct Curious(trapline::Dest, Journal);

#[trapline::process]
async fn curious(p: Process<To<Curious>>, supervisor: trapline::Dest, journal: Journal) {
    Curious(supervisor, journal).serve(p).await;
}

impl Server for Curious {
    type Call = Never;
    type Cast = Never;
    type Info = ();

    async fn init(&mut self, p: &Process<()>) -> Handled {
        p.addr().send(()).await;
        Ok(())
    }

    async fn handle_info(&mut self, (): (), p: &Process<()>) -> Handled {
        self.1.write(SupervisorHandle::new(p.node(), self.0).children().await?.len());
        Ok(())
    }
}

async fn a_childs_first_handler_may_call_its_supervisor(s: Fixture) {
    let (node, journal) = (s.b.name(), s.journal());
    s.a.spawn(trapline::local(move |p: Process<_>| {
        let supervisor = p.pid().into();
        let child = Child::server_on([node], move || curious(supervisor, journal.clone()));
        Supervisor::one_for_one().child(child.clone()).child(child).run(p)
    }));
    assert_eq!(s.written().await, ["2", "2"]);
}

async fn a_supervisor_that_gives_up_is_restarted_by_its_own(s: Fixture) {
    let inner =
        Supervisor::one_for_one().intensity(0, SECOND).child(s.child("x")).child(s.child("y"));
    let outer = Supervisor::rest_for_one().child(Child::supervisor(inner).id("inner"));
    let tree = outer.child(s.child("z")).start(&s.a).await.unwrap();
    assert_eq!(s.written().await, ["+x", "+y", "+z"]);
    assert_eq!(s.end("x", "broken").await, ["-x", "-y", "-z", "+x", "+y", "+z"]);
    assert_eq!(listing(&tree).await, ["inner:Running:1", "z:Running:1"]);
}

/// On real threads, where the supervisor can run while the old child is being dropped.
#[tokio::test]
async fn pitfall_19_a_restarted_child_never_meets_the_old_ones_state_or_name() {
    struct Exclusive(Arc<AtomicU32>);

    impl Drop for Exclusive {
        fn drop(&mut self) {
            std::thread::sleep(SECOND / 1000);
            self.0.fetch_sub(1, SeqCst);
        }
    }

    let node = trapline::NodeBuilder::new().schedulers(2).start().await.unwrap();
    let (holders, starts) = (Arc::new(AtomicU32::new(0)), node.mailbox::<(u32, trapline::Pid)>());
    let report = starts.addr();
    let child = Child::process(move || {
        let (holders, report) = (Arc::clone(&holders), report.clone());
        move |p: Process<()>| async move {
            let others = holders.fetch_add(1, SeqCst);
            let _state = Exclusive(holders);
            report.send((others, p.pid())).await;
            p.receive().await;
        }
    });
    // A start that found the name taken would be one restart too many.
    let plan = Supervisor::one_for_one().intensity(50, 3600 * SECOND).child(child.register("only"));
    let tree = plan.start(&node).await.unwrap();
    for round in 0..=50 {
        let (others, pid) = starts.receive().timeout(60 * SECOND).await.unwrap();
        assert_eq!(others, 0);
        match round {
            50 => assert_eq!(listing(&tree).await, ["only:Running:50"]),
            _ if round % 2 == 0 => node.send_exit(pid, Reason::KILL).await,
            _ => node.addr(pid).send(()).await,
        }
    }
    node.stop().await;
}
