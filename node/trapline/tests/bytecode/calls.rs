//! A `gen_server:call` from bytecode ends as soon as it is known that Rust will never answer.

use trapline::{
    Addr, Bound, Cookie, Forward, Handled, Mfa, Never, Node, Pid, Process, Reply, Server, Term, To,
};

use crate::support::{TEST_TIMEOUT, apply, builder, term};

/// Without a timeout, a call within a node has no alias.
const TIMEOUTS: [&str; 2] = ["infinity", "100000"];

async fn named(alive: &str) -> Option<Node> {
    let builder = builder()?.name(format!("{alive}@127.0.0.1:0")).cookie(Cookie::new("calls"));
    Some(builder.start().await.unwrap())
}

async fn failure(node: &Node, server: Pid, timeout: &str) -> String {
    let args = vec![server.into(), term("hello"), term(timeout)];
    let call = node.apply(node.name(), Mfa::new("gen_server", "call", args).typed::<Term, Term>());
    call.timeout(TEST_TIMEOUT / 4).await.unwrap_err().to_string()
}

#[tokio::test]
async fn r4_a_call_from_bytecode_is_told_that_its_request_cannot_be_read() {
    let (Some(a), Some(b)) = (named("a").await, named("b").await) else { return };
    for host in [&a, &b] {
        let server = host.spawn(|p: Process<(Term, Reply<Term>, u32)>| async move {
            drop(p.receive().await);
        });
        for timeout in TIMEOUTS {
            let error = failure(&a, server.pid().unwrap(), timeout).await;
            assert!(error.contains("{{rejected,"), "{error}");
        }
    }
    tokio::join!(a.stop(), b.stop());
}

#[tokio::test]
async fn m7_a_call_from_bytecode_is_told_that_a_bound_has_dropped_it() {
    let (Some(a), Some(b)) = (named("a").await, named("b").await) else { return };
    for host in [&a, &b] {
        let server = host.mailbox::<Term>();
        server.set_bound(Some(Bound::drop_new(1)));
        host.addr(&server).send(term("first")).await;
        for timeout in TIMEOUTS {
            let error = failure(&a, server.pid(), timeout).await;
            assert!(error.contains("{mailbox_full,{gen_server,call,"), "{error}");
        }
    }
    tokio::join!(a.stop(), b.stop());
}

#[tokio::test]
async fn r2_a_call_from_bytecode_fails_when_its_reply_is_lost_on_a_third_node() {
    let (Some(a), Some(b)) = (named("a").await, named("b").await) else { return };
    for (host, timeout) in [&a, &b].into_iter().flat_map(|host| TIMEOUTS.map(|it| (host, it))) {
        for is_cut_off in [true, false] {
            let c = named("c").await.unwrap();
            let front = host.mailbox::<(Term, Reply<Term>, Term)>();
            let back = c.mailbox::<Reply<Term>>();
            let lose = async {
                let (_, reply, _) = front.receive().await.unwrap();
                host.addr::<Reply<Term>>(back.pid()).send(reply).await;
                let reply = back.receive().await.unwrap();
                if is_cut_off {
                    apply(host, "erlang", "disconnect_node", vec![c.name().atom().into()]).await;
                }
                is_cut_off.then_some(reply)
            };
            let (error, _kept) = tokio::join!(failure(&a, front.pid(), timeout), lose);
            assert!(error.contains("{unanswered,{gen_server,call,"), "{error}");
            c.stop().await;
        }
    }
    tokio::join!(a.stop(), b.stop());
}

/// Forwards each call if it has a server to, and else answers with the request.
struct Relay(Option<Addr<To<Relay>>>);

impl Server for Relay {
    type Call = (Term, Reply<Term>);
    type Cast = Never;
    type Info = Never;

    async fn handle_call(&mut self, call: Self::Call, _: &Process<Never>) -> Handled {
        match &self.0 {
            Some(next) => next.forward(call).await,
            None => call.1.send(call.0).await,
        }
        Ok(())
    }
}

#[tokio::test]
async fn a_call_from_bytecode_is_answered_by_the_server_that_it_is_forwarded_to() {
    let (Some(a), Some(b)) = (named("a").await, named("b").await) else { return };
    for (first, second) in [(&a, &a), (&a, &b), (&b, &a), (&b, &b)] {
        let back = first.addr(second.spawn(|p: Process<To<Relay>>| Relay(None).serve(p)));
        let relay = Relay(Some(back.clone()));
        let front = first.spawn(|p: Process<To<Relay>>| relay.serve(p)).pid().unwrap();
        for timeout in TIMEOUTS {
            let args = vec![front.into(), term("hello"), term(timeout)];
            assert_eq!(apply(&a, "gen_server", "call", args).await, term("hello"));
        }
        back.stop().await.unwrap();
        for timeout in TIMEOUTS {
            let error = failure(&a, front, timeout).await;
            assert!(error.contains("{unanswered,{gen_server,call,"), "{error}");
        }
    }
    tokio::join!(a.stop(), b.stop());
}
