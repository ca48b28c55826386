//! Rust and bytecode processes send to, call, link to, monitor and supervise one another.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use trapline::{
    Addr, Child, Handled, Mailbox, Mfa, Never, Node, Pid, Process, Reason, Reply, Server,
    ServerMessage, Shutdown, Supervisor, SupervisorError, SupervisorHandle, Term, To,
};

use crate::support::{TEST_TIMEOUT, apply, node, term};

struct Counter(i64);

#[derive(Serialize, Deserialize)]
enum Request {
    Get(Reply<i64>),
}

/// What the `gen_server` in `tally.erl` takes.
type ToTally = ServerMessage<Request, Term, Never>;

impl Server for Counter {
    type Call = Request;
    type Cast = i64;
    type Info = i64;

    async fn handle_call(&mut self, Request::Get(reply): Request, _: &Process<i64>) -> Handled {
        reply.send(self.0).await;
        Ok(())
    }

    async fn handle_cast(&mut self, more: i64, _: &Process<i64>) -> Handled {
        self.0 += more;
        Ok(())
    }

    async fn handle_info(&mut self, more: i64, p: &Process<i64>) -> Handled {
        self.handle_cast(more, p).await
    }
}

#[trapline::process]
async fn counter(p: Process<To<Counter>>) {
    Counter(0).serve(p).await;
}

/// Gives a new counter to a function of `neighbour.erl`, which must return `expected`.
async fn neighbour(function: &str, expected: &str) {
    let Some(node) = node().await else { return };
    let counter = node.spawn(counter()).pid().unwrap();
    assert_eq!(apply(&node, "neighbour", function, vec![counter.into()]).await, term(expected));
    node.stop().await;
}

fn tally(witness: Term) -> Child<ToTally> {
    Child::start_link(Mfa::new("tally", "start_link", vec![witness]).typed::<ToTally, Term>())
}

async fn next(mailbox: &Mailbox<Term>) -> Term {
    tokio::time::timeout(TEST_TIMEOUT, mailbox.receive()).await.unwrap().unwrap()
}

async fn child_other_than(old: Option<Pid>, tree: &SupervisorHandle, node: &Node) -> Addr<ToTally> {
    loop {
        match tree.children().await.unwrap()[0].pid() {
            Some(new) if Some(new) != old => return node.addr(new),
            _ => tokio::time::sleep(Duration::from_millis(1)).await,
        }
    }
}

#[tokio::test]
async fn r2_a_dropped_reply_fails_a_call_from_bytecode_at_once() {
    let Some(node) = node().await else { return };
    let server = node.spawn(|p: Process<(Term, Reply<Term>, Term)>| async move {
        loop {
            drop(p.receive().await);
        }
    });
    for timeout in ["infinity", "100000"] {
        let args = vec![server.pid().unwrap().into(), term("hello"), term(timeout)];
        let call =
            node.apply(node.name(), Mfa::new("gen_server", "call", args).typed::<Term, Term>());
        let error = call.timeout(TEST_TIMEOUT / 4).await.unwrap_err().to_string();
        assert!(error.contains("{unanswered,{gen_server,call,"), "{error}");
    }
    node.stop().await;
}

#[tokio::test]
async fn gen_server_calls_a_rust_server() {
    neighbour("calls", "{42, {reply, 42}, ok}").await;
}

#[tokio::test]
async fn bytecode_sees_a_rust_process_like_any_other() {
    let items = "[{initial_call, {mixed, counter, 0}}, {dictionary, []}, {trap_exit, false}]";
    neighbour("inspects", &format!("{{{items}, true, true}}")).await;
}

#[tokio::test]
async fn a_gen_server_is_listed_by_its_module_and_keeps_its_initial_call() {
    let Some(node) = node().await else { return };
    let witness = node.mailbox::<Term>();
    let args = vec![term("tally"), witness.pid().into(), term("[]")];
    let server = apply(&node, "gen_server", "start", args).await;
    let server = server.as_tuple().unwrap()[1].as_pid().unwrap();
    assert_eq!(node.process_info(server).unwrap().function, "tally:init/1");
    let call = apply(&node, "erlang", "process_info", vec![server.into(), term("initial_call")]);
    assert_eq!(call.await, term("{initial_call, {proc_lib, init_p, 5}}"));
    node.stop().await;
}

#[tokio::test]
async fn bytecode_links_to_monitors_and_ends_a_rust_process() {
    neighbour("outlives", r#"{{over, "now"}, {over, "now"}}"#).await;
}

#[tokio::test]
async fn rust_links_to_monitors_and_ends_a_bytecode_process() {
    let Some(node) = node().await else { return };
    let me = node.mailbox::<Term>();
    me.trap_exit(|exit| Term::tuple([term("exit"), exit.reason.into()]));
    let idle = apply(&node, "probe", "idle", vec![]).await.as_pid().unwrap();
    me.link(idle).await.unwrap();
    me.monitor(idle, |down| Term::tuple([term("down"), down.reason.into()])).await;
    me.send_exit(idle, term("{over, 1}")).await;
    assert_eq!(next(&me).await, term("{exit, {over, 1}}"));
    assert_eq!(next(&me).await, term("{down, {over, 1}}"));
    node.stop().await;
}

#[tokio::test]
async fn an_otp_supervisor_restarts_and_stops_a_rust_server() {
    let Some(node) = node().await else { return };
    assert_eq!(apply(&node, "neighbour", "supervises", vec![]).await, term("{7, 0, shutdown}"));
    node.stop().await;
}

/// A server whose `init` takes a while, and then fails if told to, or else sends to the pid.
struct Slow(Pid, bool);

impl Server for Slow {
    type Call = Never;
    type Cast = Never;
    type Info = Never;

    async fn init(&mut self, p: &Process<Never>) -> Handled {
        tokio::time::sleep(Duration::from_millis(20)).await;
        if self.1 {
            return Err(trapline::Stop::because(Reason::shutdown(term("no"))));
        }
        p.node().addr(self.0).send(term("ready")).await;
        Ok(())
    }
}

#[trapline::process]
async fn slow(p: Process<To<Slow>>, witness: Pid, fails: bool) {
    Slow(witness, fails).serve(p).await;
}

#[trapline::process]
async fn idle(p: Process<()>) {
    p.receive().await;
}

#[tokio::test]
async fn an_otp_supervisor_waits_for_the_init_of_a_rust_server() {
    let Some(node) = node().await else { return };
    let by_each_start = "[{ok, [ready]}, {{shutdown, no}, []}, {ok, []}]";
    let expected = format!("{{{by_each_start}, {by_each_start}, {{error, {{shutdown, no}}}}, []}}");
    assert_eq!(apply(&node, "neighbour", "awaits_init", vec![]).await, term(&expected));
    node.stop().await;
}

#[tokio::test]
async fn a_tree_starts_without_a_child_that_answers_ignore() {
    let Some(node) = node().await else { return };
    let plan = Supervisor::one_for_one().child(tally(term("ignore")));
    let tree = plan.child(Child::server(counter)).start(&node).await.unwrap();
    let children = tree.children().await.unwrap();
    assert_eq!(children[0].status, trapline::ChildStatus::Stopped);
    assert!(children[1].pid().is_some());
    node.stop().await;
}

#[tokio::test]
async fn a_stop_closes_a_listener_that_has_outlived_its_owner() {
    let Some(node) = node().await else { return };
    let port: u16 = apply(&node, "neighbour", "leaves_listener", vec![]).await.to().unwrap();
    let connect = || tokio::net::TcpStream::connect(("127.0.0.1", port));
    connect().await.unwrap();
    node.stop().await;
    let closed = async {
        while connect().await.is_ok() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(TEST_TIMEOUT, closed).await.unwrap();
}

#[tokio::test]
async fn a_rust_supervisor_restarts_and_stops_a_gen_server_that_rust_calls() {
    let Some(node) = node().await else { return };
    let witness = node.mailbox::<Term>();
    let child = tally(witness.pid().into()).register("tally");
    let tree = Supervisor::one_for_one().child(child).start(&node).await.unwrap();

    let first = child_other_than(None, &tree, &node).await;
    assert_eq!(node.whereis("tally"), first.pid());
    first.cast(5.into()).await;
    assert_eq!(first.ask(Request::Get).await, Ok(5));
    first.cast((-1).into()).await;
    assert_eq!(next(&witness).await, term("{terminated, {shutdown, negative}}"));

    let second = child_other_than(first.pid(), &tree, &node).await;
    assert_eq!(second.ask(Request::Get).await, Ok(0));
    tree.stop().await.unwrap();
    assert_eq!(witness.try_receive(), Some(term("{terminated, shutdown}")));
    node.stop().await;
}

#[tokio::test]
async fn a_gen_server_that_does_not_stop_in_time_is_killed() {
    let Some(node) = node().await else { return };
    let witness = node.mailbox::<Term>();
    let tree = Supervisor::dynamic().start(&node).await.unwrap();
    let child = tally(witness.pid().into()).shutdown(Shutdown::Within(Duration::from_millis(5)));
    let server = tree.start_child(child).await.unwrap();
    witness.monitor(&server, |down| down.reason.into()).await;
    server.cast(term("hang")).await;
    assert_eq!(next(&witness).await, term("hanging"));
    tree.stop_child(server.pid().unwrap()).await.unwrap();
    assert_eq!(next(&witness).await, term("killed"));
    node.stop().await;
}

#[tokio::test]
async fn a_gen_server_ends_when_its_rust_supervisor_is_killed() {
    let Some(node) = node().await else { return };
    let witness = node.mailbox::<Term>();
    let plan = Supervisor::one_for_one().child(tally(witness.pid().into()));
    let supervisor = node.spawn(|p| plan.run(p));
    supervisor.ready().await.unwrap();
    node.kill(&supervisor).await;
    assert_eq!(next(&witness).await, term("{terminated, killed}"));
    node.stop().await;
}

#[tokio::test]
async fn a_start_link_that_fails_says_why() {
    let Some(node) = node().await else { return };
    let tree = Supervisor::dynamic().start(&node).await.unwrap();
    let odd = Child::start_link(Mfa::new("lists", "seq", (1, 2)).typed::<ToTally, Term>());
    let cases = [
        (tally(term("refuse")), "refused"),
        (tally(term("ignore")), "normal"),
        (odd, "{bad_return, [1, 2]}"),
    ];
    for (child, why) in cases {
        let error = tree.start_child(child).await.unwrap_err();
        let expected = Reason::from(term(why));
        assert!(
            matches!(&error, SupervisorError::ChildFailed { reason, .. } if *reason == expected),
            "{error}"
        );
    }
    node.stop().await;
}

#[tokio::test]
async fn a_sleeping_process_is_listed_as_in_a_receive() {
    let Some(node) = node().await else { return };
    let sleeper = node.spawn_on(node.name(), Mfa::new("neighbour", "nap", ())).await.unwrap();
    let waits_for = || node.process_info(&sleeper).unwrap().waiting_for;
    crate::common::until(|| waits_for().as_deref() == Some("message")).await;
    node.stop().await;
}
