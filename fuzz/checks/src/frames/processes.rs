//! Processes for the peer's signals to find. Their ids count from 1.

use serde::{Deserialize, Serialize};
use trapline::process;
use trapline_dist::protocol::Incarnation;
use trapline_runtime::{Addr, Bound, Node, Process, Reply, local};
use trapline_term::{Pid, Term};

#[derive(Serialize, Deserialize)]
enum Request {
    Echo(Term, Reply<Term>),
    Forward(Term, Addr<Term>),
    Hold(Reply<Term>),
}

pub(crate) fn spawn(node: &Node, peer: Incarnation) {
    let far = Pid::new(peer.name, 1, peer.creation);
    node.spawner().register("server").spawn(server()).unwrap();
    node.spawner().register("full").bound(Bound::wait(1)).spawn(deaf()).unwrap();
    node.spawner().bound(Bound::drop_new(1)).spawn(deaf()).unwrap();
    node.spawn(local(move |p| client(p, far)));
    node.spawn(local(move |p| parent(p, far)));
}

#[process(name = "fuzz:server")]
async fn server(p: Process<Request>) {
    let mut held = Vec::new();
    loop {
        match p.receive().await {
            Request::Echo(term, reply) => reply.send(term).await,
            // To this very process, a message could go round for ever.
            Request::Forward(_, to) if to.pid().is_none_or(|to| to.node() == p.pid().node()) => {}
            Request::Forward(term, to) => drop(to.try_send(term)),
            Request::Hold(reply) => held.push(reply),
        }
    }
}

#[process(name = "fuzz:deaf")]
async fn deaf(_: Process<Term>) {
    std::future::pending::<()>().await;
}

#[process(name = "fuzz:add")]
async fn add(left: u8, right: u8) -> u16 {
    u16::from(left) + u16::from(right)
}

/// Waits for a link, a monitor and a call to fire, and then sends as a window lets it.
async fn client(p: Process<Term>, far: Pid) {
    p.trap_exit(|exit| exit.reason.into());
    p.link(far).await.unwrap();
    p.monitor(far, |down| down.reason.into()).await;
    let far = p.node().addr(far);
    let _ = far.call(Request::Hold).await;
    loop {
        far.send(Request::Forward(p.receive().await, p.addr())).await;
    }
}

/// Waits for the answer to a spawn, and then for that to an unlink.
async fn parent(p: Process<()>, far: Pid) {
    let spawning = p.spawner().link().spawn_monitor_on(far.node().as_str(), server(), drop);
    if let Ok((child, _)) = spawning.await {
        p.unlink(&child);
        p.receive().await;
    }
}
