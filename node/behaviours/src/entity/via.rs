//! Entities for callers that need a pid: `{via, trapline, {Type, Key}}`.
//!
//! An entity's own process ends when it is passivated or moved, so a name stands for a *proxy* on the
//! caller's node. The proxy sends each request only once the one before has left, which keeps their
//! order, and waits for all the answers at once. It makes calls of its own, since an Erlang node hears
//! an answer or a failure only from the node that it has called.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::fmt;
use std::future::poll_fn;
use std::iter::from_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use trapline_runtime::internal::behaviours::{
    Codec, Encoded, Envelope, LogThrottle, OpenCall, Origin, Payload, Pcb, Refusal, System,
    addr_of, core, discard, handle,
};
use trapline_runtime::{CallError, Node, Process, Reason, Reply, SendFailure, ServerMessage};
use trapline_term::view::View;
use trapline_term::{Pid, Term, TermRef, atom, etf};

use super::{EntityAddr, Untyped, directory};

/// A proxy that nobody monitors ends once it has been unused for this long, or up to twice as long.
const IDLE: Duration = Duration::from_secs(60);
/// A request that fails after this long has waited for its shard, and so have those behind it.
const LONG_WAIT: Duration = Duration::from_secs(1);

type Mail = ServerMessage<(Term, Reply<Term>), Term, Term>;

/// `{Type, Key}`, as text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "Term")]
pub struct Name {
    /// The entity's type.
    pub kind: String,
    /// Its key.
    pub key: String,
}

impl TryFrom<Term> for Name {
    type Error = &'static str;

    fn try_from(name: Term) -> Result<Self, Self::Error> {
        let Some(&[kind, key]) = name.as_tuple() else {
            return Err("an entity's name is {Type, Key}");
        };
        let kind = text(kind).ok_or("an entity's type is an atom or a UTF-8 binary")?;
        let key = text(key)
            .ok_or("an entity's key is a UTF-8 binary, an atom, a string or an integer")?;
        Ok(Self { kind, key })
    }
}

fn text(term: TermRef<'_>) -> Option<String> {
    match term.view() {
        View::Atom(atom) => Some(atom.as_str().into()),
        View::Int(_) | View::BigInt(_) => Some(term.to_term().to_string()),
        View::List(string) if string.is_proper() => {
            string.map(|it| char::from_u32(it.as_int()?.try_into().ok()?)).collect()
        }
        _ => term.as_str().map(str::to_owned),
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.key.escape_debug())
    }
}

/// A node's extension.
#[derive(Default)]
struct Proxies {
    by_name: RwLock<BTreeMap<Name, Arc<Proxy>>>,
    log: LogThrottle,
}

struct Proxy {
    process: Arc<Pcb>,
    entity: EntityAddr<Untyped>,
    /// Whether it has been looked up since it last thought of ending. It is set under the table's lock.
    is_wanted: AtomicBool,
}

/// The pid of the entity's proxy, unless the node knows no such type or can start no process.
pub fn whereis(node: &Node, name: &Name) -> Option<Pid> {
    Some(proxy(node, name)?.process.pid())
}

/// Sends `message` as if to the proxy, and gives that. It waits as a [cast](EntityAddr::cast) does, and
/// its error is what a call would exit with.
pub async fn send(node: &Node, name: &Name, message: &Term) -> Result<Pid, Term> {
    let proxy = proxy(node, name).ok_or_else(|| Refusal::NoProcess.reason())?;
    let mail = Encoded::of_term(message.as_ref()).decode::<Mail>(node, Some(etf::from_vec));
    let addr = addr_of::<Mail>(Arc::clone(&proxy.process));
    match mail.map_err(|why| Refusal::Rejected(why).reason())?.0 {
        Envelope::Cast(request) | Envelope::Info(request) => {
            // The sender may have calls in the proxy's mailbox, which must not be overtaken.
            let _ = addr.ready().await;
            if let Err(failure) = proxy.entity.cast(request).await {
                let why = refusal(CallError::NotDelivered(failure));
                log_dropped(node, name, &why);
                return Err(why.reason());
            }
        }
        call => addr.send(ServerMessage(call)).await,
    }
    Ok(proxy.process.pid())
}

fn proxy(node: &Node, name: &Name) -> Option<Arc<Proxy>> {
    let proxies = core(node).extension::<Proxies>();
    let find = |by_name: &BTreeMap<Name, Arc<Proxy>>| {
        let found = by_name.get(name).filter(|it| !it.process.is_exiting())?;
        found.is_wanted.store(true, Relaxed);
        Some(Arc::clone(found))
    };
    if let Some(found) = find(&proxies.by_name.read()) {
        return Some(found);
    }
    let entity = Untyped::named(node, &name.kind, &name.key)?;
    let mut by_name = proxies.by_name.write();
    if let Some(found) = find(&by_name) {
        return Some(found);
    }
    let process =
        Pcb::create(node, Origin::Closure(std::any::type_name::<Proxy>), TypeId::of::<Mail>);
    if process.is_exiting() {
        return None;
    }
    let proxy = Arc::new(Proxy { process, entity, is_wanted: false.into() });
    let replaced = by_name.insert(name.clone(), Arc::clone(&proxy));
    drop((by_name, replaced));
    let entry = Entry { proxies, name: name.clone(), proxy: Arc::clone(&proxy) };
    proxy.process.launch(Box::pin(async move {
        let p = handle(Arc::clone(&entry.proxy.process), Some(Codec::reading()));
        p.set_label(format!("proxy of {}", entry.name));
        entry.serve(&p).await;
        // Whoever has just sent to a pid that it kept too long hears that nothing was handled.
        Reason::NOPROC
    }));
    Some(proxy)
}

/// A proxy's place in the table, which it gives up however it ends.
struct Entry {
    proxies: Arc<Proxies>,
    name: Name,
    proxy: Arc<Proxy>,
}

impl Entry {
    async fn serve(&self, p: &Process<Mail>) {
        let (node, entity, mut answers) = (p.node(), &self.proxy.entity, FuturesUnordered::new());
        loop {
            let Ok(mail) = beside(&mut answers, p.receive().timeout(IDLE)).await else {
                let is_watched =
                    p.pcb.read(|it| !it.links.is_empty() || !it.monitored_by().is_empty());
                if answers.is_empty()
                    && !is_watched
                    && self.leave(|it| !it.is_wanted.swap(false, Relaxed))
                {
                    return;
                }
                continue;
            };
            let start = Instant::now();
            let failure = match mail.0 {
                Envelope::Call((request, reply)) => {
                    let (call, own) = OpenCall::new(node);
                    let request = ServerMessage(Envelope::Call((request, own)));
                    match beside(&mut answers, entity.send_call(call, request, None)).await {
                        Err(error) => conclude(node, reply, Err(error)),
                        Ok(answer) => {
                            answers.push(answer.map(move |it| _ = conclude(node, reply, it)));
                            None
                        }
                    }
                }
                Envelope::Cast(request) | Envelope::Info(request) => {
                    let failure = beside(&mut answers, entity.cast(request)).await.err();
                    let failure = failure.map(|it| refusal(CallError::NotDelivered(it)));
                    failure.inspect(|why| log_dropped(node, &self.name, why))
                }
                Envelope::System(request) => {
                    match *request {
                        System::Other(_, reply) => {
                            reply.force_send(Err(atom!("not_supported").into()));
                        }
                        other => refuse(
                            node,
                            other,
                            &Refusal::Rejected("an entity takes only calls and casts".into()),
                        ),
                    }
                    None
                }
            };
            // Otherwise the hundredth caller would sit out a hundred waits for the same shard.
            if let Some(why @ Refusal::Unavailable(_)) =
                failure.filter(|_| start.elapsed() >= LONG_WAIT)
            {
                for mail in from_fn(|| p.try_receive()).take(p.info().queue_len) {
                    match mail.0 {
                        Envelope::Call((_, reply)) => refuse(node, reply, &why),
                        Envelope::Cast(_) | Envelope::Info(_) => {
                            log_dropped(node, &self.name, &why);
                        }
                        Envelope::System(_) => {}
                    }
                }
            }
        }
    }

    /// Leaves the table if the proxy `may`, and returns whether it has.
    fn leave(&self, may: impl FnOnce(&Proxy) -> bool) -> bool {
        let mut by_name = self.proxies.by_name.write();
        let is_own = by_name.get(&self.name).is_some_and(|it| Arc::ptr_eq(it, &self.proxy));
        !is_own || may(&self.proxy) && by_name.remove(&self.name).is_some()
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.leave(|_| true);
    }
}

/// Does `work`, and meanwhile passes on the `answers` that come.
async fn beside<T>(
    answers: &mut FuturesUnordered<impl Future<Output = ()>>,
    work: impl IntoFuture<Output = T>,
) -> T {
    let mut work = pin!(work.into_future());
    poll_fn(|cx| {
        while answers.poll_next_unpin(cx) == Poll::Ready(Some(())) {}
        work.as_mut().poll(cx)
    })
    .await
}

/// Gives a call's outcome to its caller, and returns the failure if it is one.
fn conclude(node: &Node, reply: Reply<Term>, outcome: Result<Term, CallError>) -> Option<Refusal> {
    match outcome.map_err(refusal) {
        Ok(answer) => {
            reply.force_send(answer);
            None
        }
        Err(why) => {
            refuse(node, reply, &why);
            Some(why)
        }
    }
}

/// Fails the call whose `Reply` is in `request`.
fn refuse(node: &Node, request: impl Serialize, why: &Refusal) {
    let Ok(payload) = Payload::encode(|| etf::to_spliced(&request, core(node).limits())) else {
        return;
    };
    payload.calls.iter().for_each(|&alias| core(node).refuse(alias, why.clone()));
    discard(request, payload.calls);
}

/// It keeps whether the request may have been handled.
fn refusal(error: CallError) -> Refusal {
    match error {
        CallError::NotDelivered(SendFailure::NoProcess) => Refusal::NoProcess,
        CallError::NotDelivered(SendFailure::Unsendable(why)) => Refusal::Rejected(why.to_string()),
        CallError::NotDelivered(why) => Refusal::Unavailable(why.to_string()),
        CallError::Rejected(why) => Refusal::Rejected(why),
        CallError::Unanswered => Refusal::Unanswered,
        CallError::BadAnswer(why) => Refusal::BadAnswer(why),
        CallError::Failed(why) => Refusal::Failed(why),
        CallError::Interrupted(why) => Refusal::Interrupted(why),
        other => Refusal::Interrupted(other.to_string()),
    }
}

/// `gen_server:cast` tells its caller of no failure.
fn log_dropped(node: &Node, name: &Name, why: &Refusal) {
    directory::log_dropped(&core(node).extension::<Proxies>().log, &name.kind, why.clone());
}
