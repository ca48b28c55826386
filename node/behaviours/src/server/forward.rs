//! Passing a call on to another server.
//!
//! As a rule the call travels with its `Reply`, and the answer goes straight to the caller. But an
//! Erlang node hears of a failed call only over the connection that it made the call on, and another
//! node may not speak its protocol at all. So its `Reply` stays here, and is given the answer to a
//! new one.

use serde::Deserialize;
use serde::de::IgnoredAny;
use trapline_runtime::internal::behaviours::{
    Codec, Envelope, Payload, core, defer, discard, encoder_of, mailbox_with, node_of,
};
use trapline_runtime::{Addr, CallError, Dest, Never, Node, Reply, ServerMessage};
use trapline_term::{Pid, Term, etf};

use crate::{answer, value};

/// Passes calls on to a server.
///
/// ```
/// use trapline::{Addr, Forward, Handled, Never, Process, Reply, Server, ServerMessage};
///
/// type Lookup = (String, Reply<u64>);
///
/// struct Router(Vec<Addr<ServerMessage<Lookup, Never, Never>>>);
///
/// impl Server for Router {
///     type Call = Lookup;
///     type Cast = Never;
///     type Info = Never;
///
///     async fn handle_call(&mut self, call: Lookup, _: &Process<Never>) -> Handled {
///         self.0[call.0.len() % self.0.len()].forward(call).await;
///         Ok(())
///     }
/// }
/// ```
pub trait Forward {
    /// The server's calls.
    type Request;

    /// Sends a call that holds another's [`Reply`], so that this server answers that caller. It waits
    /// only as a send does. If the call can't be delivered, it fails.
    fn forward(&self, call: Self::Request) -> impl Future<Output = ()> + Send;
}

impl<C: Send + 'static, K: Send + 'static, I: Send + 'static> Forward
    for Addr<ServerMessage<C, K, I>>
{
    type Request = C;

    async fn forward(&self, call: C) {
        let message = ServerMessage(Envelope::Call(call));
        match open_if_from_erlang(self, &message) {
            None => self.send(message).await,
            Some((reply, request, payload)) => {
                discard(message, payload.calls);
                Box::pin(relay(node_of(self), self.dest(), request, reply)).await;
            }
        }
    }
}

/// The `Reply` and the request of an Erlang node's call that is about to leave this node.
fn open_if_from_erlang<M>(server: &Addr<M>, call: &M) -> Option<(Reply<Term>, Term, Payload)> {
    let (node, encode) = (node_of(server), encoder_of(server)?);
    let core = core(node);
    if core.is_here(server.dest()) || !core.peers().all().iter().any(|peer| peer.is_erlang()) {
        return None;
    }
    let mut payload = Payload::encode(|| encode(call, core.limits())).ok()?;
    let (bytes, splices) =
        (std::mem::take(&mut payload.bytes), std::mem::take(&mut payload.splices));
    let bytes = etf::Rope::new(bytes, splices).take(usize::MAX);
    let (_, (caller, _), _): (IgnoredAny, (Pid, IgnoredAny), IgnoredAny) =
        value::decode(node, &bytes).ok()?;
    // Other replies in the request would lose their guards.
    core.peers().get(caller.node()).filter(|peer| peer.is_erlang() && payload.calls.len() <= 1)?;
    let (_, reply, request): (IgnoredAny, _, _) = value::decode(node, &bytes).ok()?;
    Some((reply, request, payload))
}

/// The answer, if there will be one.
#[derive(Deserialize)]
#[serde(from = "(IgnoredAny, Term)")]
struct Outcome(Option<Term>);

impl From<(IgnoredAny, Term)> for Outcome {
    fn from((_, answer): (IgnoredAny, Term)) -> Self {
        Self(Some(answer))
    }
}

/// Makes a call, and has a task give its answer to `original`.
async fn relay(node: &Node, server: Dest, request: Term, original: Reply<Term>) {
    let mailbox = mailbox_with::<Outcome>(node, Some(Codec::reading()));
    let failed = |_: CallError| Outcome(None);
    answer::watch(&mailbox.pcb, original.caller().into(), failed).await;
    let call = Envelope::Call((request, answer::reply(&mailbox.pcb, failed)));
    node.addr::<ServerMessage<_, Never, Never>>(server).send(ServerMessage(call)).await;
    let task = async move {
        if let Ok(Outcome(Some(answer))) = mailbox.receive().await {
            original.send(answer).await;
        }
    };
    let tokio = core(node).tokio.clone();
    defer(move || drop(tokio.spawn(task)));
}
