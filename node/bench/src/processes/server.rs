//! A server, with and without a backlog.

use trapline::{Addr, Handled, Process, Reply, Server, To};

use super::Driver;
use super::messages::{Echo, echo, round_trips};
use crate::timing::per_op;

struct Front {
    backend: Addr<Echo>,
}

struct Ping(Reply<Pong>);
struct Pong;
struct AskBackend;

impl Server for Front {
    type Call = Ping;
    type Cast = AskBackend;
    type Info = Driver;

    async fn handle_call(&mut self, Ping(reply): Ping, _: &Process<Driver>) -> Handled {
        reply.send(Pong).await;
        Ok(())
    }

    async fn handle_cast(&mut self, _: AskBackend, p: &Process<Driver>) -> Handled {
        round_trips(p, &self.backend, 1).await;
        Ok(())
    }
}

#[trapline::process]
async fn plain(p: Process<To<Front>>) {
    Front { backend: p.spawn(echo()) }.serve(p).await;
}

#[trapline::process]
async fn by_priority(p: Process<To<Front>>) {
    Front { backend: p.spawn(echo()) }.serve_by_priority(p).await;
}

pub(super) async fn calls(p: &Process<Driver>, count: u64) -> f64 {
    let server = p.spawn(plain());
    let work = async {
        for _ in 0..count {
            let Pong = server.ask(Ping).await.expect("the server answers");
        }
    };
    per_op(count, work).await
}

/// The requests are queued first.
pub(super) async fn backlog(p: &Process<Driver>, count: u64) -> f64 {
    let server = p.spawn(by_priority());
    let work = async {
        server.suspend().await.expect("the server is up");
        for _ in 0..count {
            server.cast(AskBackend).await;
        }
        server.resume().await.expect("the server is up");
        let Pong = server.ask(Ping).await.expect("the server answers");
    };
    per_op(count, work).await
}
