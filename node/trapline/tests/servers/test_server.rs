//! A server that does as it is told, and writes down what it handles.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use trapline::{
    Addr, Bound, Dest, Down, Exit, Handled, Process, Reason, Reply, Server, Term, To, Urgency,
    receive,
};

use crate::support::{Fixture, Journal, SECOND};

pub(crate) type TestServerAddr = Addr<To<TestServer>>;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Kind {
    Plain,
    Priority,
}

/// A message with an urgency, and a label that the server writes to the journal.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Job(pub(crate) Rank, pub(crate) String);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Rank {
    Level(i64),
    Infinity,
    Drop,
    /// Dropped if this many are queued.
    UnlessQueued(usize),
    /// Dropped unless the server has handled this many jobs.
    OnceDone(u32),
    Panic,
}

pub(crate) fn job(level: i64, label: impl ToString) -> Job {
    Job(Rank::Level(level), label.to_string())
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Call {
    Do(Job, Reply<u32>),
    Keep(Reply<u32>),
    Ignore(Reply<u32>),
    Fail(Reply<u32>),
    Panic(Reply<u32>),
    /// Answer with the next token that is at least this.
    AwaitToken(u32, Reply<u32>),
    /// Answer with what another server's `Do` gives, or with the error.
    Consult(TestServerAddr, Reply<Result<u32, String>>),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Cast {
    Do(Job),
    /// Be busy for a second.
    Nap,
    /// Send itself a token and wait for it, as for a socket's answer.
    RoundTrip,
    AnswerKept(u32),
    Timeout(Duration),
    Watch(Dest),
    TrapExits,
    Hoard(String),
    PanicInTerminate,
    Stop(Reason),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Info {
    Do(Job),
    Token(u32),
    Down(Down),
    Exit(Exit),
}

pub(crate) struct TestServer {
    journal: Journal,
    admit_above: Option<i64>,
    done: u32,
    kept: Vec<Reply<u32>>,
    timeout: Option<Duration>,
    hoard: Option<String>,
    panics_in_terminate: bool,
}

#[trapline::process]
pub(crate) async fn server(
    p: Process<To<TestServer>>,
    kind: Kind,
    journal: Journal,
    admit_above: Option<i64>,
) {
    let server = TestServer {
        journal,
        admit_above,
        done: 0,
        kept: Vec::new(),
        timeout: None,
        hoard: None,
        panics_in_terminate: false,
    };
    match kind {
        Kind::Plain => server.serve(p).await,
        Kind::Priority => server.serve_by_priority(p).await,
    }
}

impl Fixture {
    pub(crate) async fn server(&self, kind: Kind) -> TestServerAddr {
        self.a.spawn_on(self.b.name(), server(kind, self.journal(), None)).await.unwrap()
    }

    pub(crate) async fn bounded_server(
        &self,
        bound: Bound,
        admit_above: Option<i64>,
    ) -> TestServerAddr {
        let server = server(Kind::Priority, self.journal(), admit_above);
        let server = self.a.spawner().bound(bound).spawn_on(self.b.name(), server).await.unwrap();
        self.cluster.idle().await;
        server
    }

    /// Keeps the server in a handler for a second.
    pub(crate) async fn occupy(&self, server: &TestServerAddr) {
        server.cast(Cast::Nap).await;
        self.cluster.idle().await;
    }
}

impl TestServer {
    fn work(&mut self, Job(_, label): Job) {
        self.done += 1;
        self.journal.write(label);
    }

    fn urgency(&self, Job(rank, _): &Job, queued: usize) -> Urgency {
        match *rank {
            Rank::Level(level) => level.into(),
            Rank::Infinity => Urgency::Infinity,
            Rank::UnlessQueued(most) if queued < most => Urgency::NORMAL,
            Rank::OnceDone(least) if self.done >= least => Urgency::NORMAL,
            Rank::Drop | Rank::UnlessQueued(_) | Rank::OnceDone(_) => Urgency::Drop,
            Rank::Panic => panic!("no rank"),
        }
    }
}

impl Server for TestServer {
    type Call = Call;
    type Cast = Cast;
    type Info = Info;

    async fn handle_call(&mut self, call: Call, p: &Process<Info>) -> Handled {
        match call {
            Call::Do(job, reply) => {
                self.work(job);
                reply.send(self.done).await;
            }
            Call::Keep(reply) => self.kept.push(reply),
            Call::Ignore(reply) => drop(reply),
            Call::Fail(reply) => reply.send("x".parse()?).await,
            Call::Panic(_reply) => panic!("as told"),
            Call::AwaitToken(least, reply) => {
                let token = receive!(p, { Info::Token(token) if token >= least => token });
                reply.send(token).await;
            }
            Call::Consult(other, reply) => {
                let answer = other.ask(|reply| Call::Do(job(0, "consulted"), reply)).await;
                reply.send(answer.map_err(|error| error.to_string())).await;
            }
        }
        Ok(())
    }

    async fn handle_cast(&mut self, cast: Cast, p: &Process<Info>) -> Handled {
        match cast {
            Cast::Do(job) => self.work(job),
            Cast::Nap => tokio::time::sleep(SECOND).await,
            Cast::RoundTrip => {
                p.addr().send(Info::Token(0)).await;
                receive!(p, { Info::Token(_) => self.done += 1 });
            }
            Cast::AnswerKept(answer) => self.kept.remove(0).send(answer).await,
            Cast::Timeout(timeout) => self.timeout = Some(timeout),
            Cast::Watch(other) => _ = p.monitor(other, Info::Down).await,
            Cast::TrapExits => p.trap_exit(Info::Exit),
            Cast::Hoard(text) => self.hoard = Some(text),
            Cast::PanicInTerminate => self.panics_in_terminate = true,
            Cast::Stop(reason) => Err(reason)?,
        }
        Ok(())
    }

    async fn handle_info(&mut self, info: Info, _: &Process<Info>) -> Handled {
        match info {
            Info::Do(job) => self.work(job),
            Info::Token(token) => self.journal.write(format!("token {token}")),
            Info::Down(down) => self.journal.write(format!("down {}", down.reason)),
            Info::Exit(exit) => self.journal.write(format!("exit {}", exit.reason)),
        }
        Ok(())
    }

    fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    async fn handle_timeout(&mut self, _: &Process<Info>) -> Handled {
        self.timeout = None;
        self.journal.write("timeout");
        Ok(())
    }

    async fn terminate(&mut self, reason: &Reason, _: &Process<Info>) {
        assert!(!self.panics_in_terminate, "in terminate");
        self.journal.write(format!("terminate {reason:.100}"));
    }

    fn state(&self) -> Term {
        self.hoard.clone().map_or(self.done.into(), Term::from)
    }

    fn prioritise_call(&self, call: &Call, queued: usize) -> Urgency {
        if let Call::Do(job, _) = call { self.urgency(job, queued) } else { Urgency::NORMAL }
    }

    fn prioritise_cast(&self, cast: &Cast, queued: usize) -> Urgency {
        if let Cast::Do(job) = cast { self.urgency(job, queued) } else { Urgency::NORMAL }
    }

    fn prioritise_info(&self, info: &Info, queued: usize) -> Urgency {
        if let Info::Do(job) = info { self.urgency(job, queued) } else { Urgency::NORMAL }
    }

    fn admit_above(&self) -> Option<i64> {
        self.admit_above
    }
}
