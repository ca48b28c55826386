//! A daemon with what Erlang nodes call, and what calls them.

use std::process::ExitCode;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use trapline::{
    Addr, Binary, CallError, Dest, Forward, Handled, Membership, Mfa, Never, NodeName, Pid,
    Priority, Process, Reply, Server, ServerMessage, Term, To, Topic, process,
};

#[process(name = "test:divide")]
async fn divide(dividend: i64, divisor: i64) -> i64 {
    dividend / divisor
}

#[process(name = "test:parse")]
async fn parse(text: String) -> Result<u8, String> {
    text.parse().or(Err("no byte".into()))
}

#[process(name = "test:tell")]
async fn tell(to: Addr<Term>, message: Term) {
    to.send(message).await;
}

/// Sends values that have notes, in a small message and in one that goes in fragments.
#[process(name = "test:doubtful")]
async fn doubtful(p: Process<()>, to: Pid) {
    for size in [0, 100_000] {
        let values = ((), Some(None::<u8>), serde_json::Value::Null, f64::NAN, 'a');
        p.node().addr(to).send((values, Binary::from(vec![0; size]))).await;
    }
}

struct Tally(u64);

#[derive(Serialize, Deserialize)]
enum Request {
    Get(Reply<u64>),
}

impl Server for Tally {
    type Call = Request;
    type Cast = u64;
    type Info = Never;

    async fn handle_call(&mut self, Request::Get(reply): Request, _: &Process<Never>) -> Handled {
        reply.send(self.0).await;
        Ok(())
    }

    async fn handle_cast(&mut self, more: u64, _: &Process<Never>) -> Handled {
        self.0 = self.0.checked_add(more).ok_or("too many")?;
        Ok(())
    }

    fn state(&self) -> Term {
        self.0.into()
    }
}

#[process(name = "test:tally")]
async fn tally(p: Process<To<Tally>>, start: u64) {
    Tally(start).serve(p).await;
}

/// Forwards each call if it has a server to. If not, it answers with the request, unless that is 0.
struct Relay(Option<Addr<To<Relay>>>);

impl Server for Relay {
    type Call = (u64, Reply<u64>);
    type Cast = Never;
    type Info = Never;

    async fn handle_call(&mut self, call: Self::Call, _: &Process<Never>) -> Handled {
        match &self.0 {
            Some(next) => next.forward(call).await,
            None if call.0 == 0 => {}
            None => call.1.send(call.0).await,
        }
        Ok(())
    }
}

#[process(name = "test:relay")]
async fn relay(p: Process<To<Relay>>, next: Option<Addr<To<Relay>>>) {
    Relay(next).serve(p).await;
}

/// The names of the node's members, once it has subscribed to a topic too.
#[process(name = "test:members")]
async fn members(p: Process<()>) -> Vec<NodeName> {
    drop(Topic::<()>::of(p.node(), "news").subscribe().await);
    Membership::open(p.node()).await.list().into_iter().map(|member| member.name).collect()
}

fn text(result: Result<u64, CallError>) -> String {
    result.map_or_else(|error| error.to_string(), |number| number.to_string())
}

/// Applies a function that should give a number, and says what came of that.
#[process(name = "test:apply")]
async fn apply(
    p: Process<()>,
    node: NodeName,
    name: (String, String),
    args: Vec<Term>,
    ms: u64,
) -> String {
    let function = Mfa::new(name.0, name.1, args).typed::<(), u64>();
    text(p.node().apply(node, function).timeout(Duration::from_millis(ms)).await)
}

#[process(name = "test:exit_name")]
async fn exit_name(p: Process<()>, to: trapline::Dest) -> trapline::Pid {
    p.send_exit(to, Term::from(trapline::atom!("by_name"))).await;
    p.pid()
}

/// Calls a `gen_server` as `test:apply` does a function.
#[process(name = "test:ask")]
async fn ask(p: Process<()>, server: Dest, request: Term) -> String {
    let server = p.node().addr::<ServerMessage<(Term, Reply<u64>), Never, Never>>(server);
    text(server.ask(|reply| (request, reply)).await)
}

/// Spawns with an option that an Erlang node has, and with one that it lacks.
#[process(name = "test:spawn_with_options")]
async fn spawn_with_options(p: Process<()>, node: NodeName) -> [Result<Addr<Term>, String>; 2] {
    let sleep = || Mfa::new("timer", "sleep", (60_000,));
    let low = p.spawner().priority(Priority::Low).spawn_on(node, sleep()).await;
    let named = p.spawner().register("sleeper").spawn_on(node, sleep()).await;
    [low, named].map(|spawned| spawned.map_err(|error| error.to_string()))
}

fn main() -> ExitCode {
    trapline::main()
}
