//! A process that does as it is told.

use serde::{Deserialize, Serialize};
use trapline::{Addr, Pid, Process, Reason, Reply};

use super::{Mail, soon};

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Echo(u32, Reply<u32>),
    /// Drop the reply.
    Ignore(Reply<u32>),
    Keep(Reply<u32>),
    AnswerKept(u32),
    /// Panic with the reply in hand.
    Panic(Reply<u32>),
    Forward(Addr<Request>, Box<Request>),
    Tell(Addr<Mail>, Mail),
    Link(Pid),
    Exit(Reason),
}

#[trapline::process]
pub(crate) async fn server(p: Process<Request>) {
    let mut kept = Vec::new();
    loop {
        match p.receive().await {
            Request::Echo(number, reply) => reply.send(number).await,
            Request::Ignore(reply) => drop(reply),
            Request::Keep(reply) => kept.push(reply),
            Request::AnswerKept(number) => kept.remove(0).send(number).await,
            Request::Panic(_reply) => panic!("as told"),
            Request::Forward(to, request) => to.send(*request).await,
            Request::Tell(to, mail) => to.send(mail).await,
            Request::Link(other) => p.link(other).await.unwrap(),
            Request::Exit(reason) => p.exit(reason).await,
        }
    }
}

/// Checks that the server is alive. It has then handled all that the caller sent it before.
pub(crate) async fn echo(server: &Addr<Request>) {
    assert_eq!(soon(server.call(|reply| Request::Echo(42, reply))).await, Ok(42));
}
