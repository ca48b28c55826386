//! Hearing of every connection that comes up or goes down.

use crate::bif::erlang::nodes;
use trapline_runtime::internal::beam::{self as runtime, Message, Pcb, core};
use trapline_runtime::{Cause, Node, NodeEvent, NodeName};
use trapline_term::Term;
use trapline_term::view::{List, Map};
use trapline_term::{Atom, TermRef, atom, atoms};

use crate::vm::{Context, Entries, IntoTerm};

bifs! { "net_kernel":
    "monitor_nodes" / 1 => plain monitor_nodes(.., TermRef::nil()),
    "monitor_nodes" / 2 => plain monitor_nodes,
}

/// The options, or the reason in `{error, Reason}`.
type Parsed<'h> = Result<Subscription, TermRef<'h>>;

fn monitor_nodes<'h>(cx: &mut Context<'h>, on: TermRef<'h>, options: TermRef<'h>) -> TermRef<'h> {
    let Some(on) = on.as_bool() else { return atoms::ERROR.into() };
    let parsed = match (options.as_list(), options.as_map()) {
        (Some(list), _) => from_list(cx, list),
        (_, Some(map)) => from_map(cx, map),
        _ => refuse(cx, atom!("invalid_options"), options),
    };
    match parsed {
        Ok(subscription) if on => subscribe(cx, subscription),
        Ok(subscription) => unsubscribe(&cx.process.pcb, subscription),
        Err(reason) => return cx.make((atoms::ERROR, reason)),
    }
    atoms::OK.into()
}

/// OTP starts `global` before any connection. Beside a program it starts later, so its subscription
/// brings a `nodeup` for each connection that it has missed. Hearing of one twice does it no harm.
fn subscribe(cx: &mut Context<'_>, subscription: Subscription) {
    let serial = runtime::subscribe(&cx.process.pcb, move |peer, event| {
        let reason =
            if let NodeEvent::Down(down) = event { Some(reason_for(&down.cause)) } else { None };
        subscription
            .message(peer.name(), nodes::node_type(peer), Some(peer.epoch()), reason)
            .map(Message::moved)
    });
    cx.process
        .pcb
        .update(|relations| relations.local_mut::<Subscriptions>().0.push((subscription, serial)));
    if cx.process.info().name != Some(atom!("global_name_server")) {
        return;
    }
    for peer in
        cx.process.core().peers().all().into_iter().filter(|peer| peer.is_up() && !peer.is_hidden())
    {
        let info = Entries([(atom!("connection_id"), peer.epoch())]);
        let nodeup = cx.make((atoms::NODEUP, peer.name().atom(), info));
        cx.process.tell_self(nodeup.to_term());
    }
}

/// Tells the subscribers that the node itself has got this name, or has lost it for a `reason`.
pub(super) fn announce_own(node: &Node, name: NodeName, reason: Option<Atom>) {
    for process in core(node).processes.all() {
        let all = process.read(|it| it.local::<Subscriptions>().map(|it| it.0.clone()));
        for (subscription, _) in all.unwrap_or_default() {
            if let Some(message) = subscription.message(name, atom!("visible"), None, reason) {
                process.mailbox().force(Message::moved(message));
            }
        }
    }
}

fn refuse<'h>(cx: &mut Context<'h>, why: Atom, culprit: impl IntoTerm<'h>) -> Parsed<'h> {
    Err(cx.make((why, culprit)))
}

fn node_type(value: TermRef<'_>) -> Option<Atom> {
    value.as_atom().filter(|value| matches!(value.as_str(), "visible" | "hidden" | "all"))
}

fn from_list<'h>(cx: &mut Context<'h>, options: List<'h>) -> Parsed<'h> {
    let (mut subscription, mut unknown) = (Subscription::default(), Vec::new());
    for option in options {
        match option.as_tuple() {
            _ if option == atom!("nodedown_reason") => subscription.reason = true,
            _ if option == atom!("connection_id") => subscription.connection_id = true,
            Some(&[key, value]) if key == atom!("node_type") => {
                let Some(value) = node_type(value) else {
                    return refuse(cx, atom!("bad_option_value"), option);
                };
                let earlier = subscription.node_type.replace(value);
                if let Some(other) = earlier.filter(|it| *it != value) {
                    let both = [(key, value), (key, other)];
                    return refuse(cx, atom!("option_value_mismatch"), both);
                }
            }
            _ => unknown.push(option),
        }
    }
    if unknown.is_empty() {
        Ok(subscription)
    } else {
        refuse(cx, atom!("unknown_options"), &*unknown)
    }
}

fn from_map<'h>(cx: &mut Context<'h>, options: Map<'h>) -> Parsed<'h> {
    let mut subscription = Subscription { as_map: true, ..Subscription::default() };
    let mut unknown = Vec::new();
    for (key, value) in options.iter() {
        let taken = match key.as_atom().map(|key| key.as_str()) {
            Some("nodedown_reason") => value.as_bool().map(|on| subscription.reason = on),
            Some("connection_id") => value.as_bool().map(|on| subscription.connection_id = on),
            Some("node_type") => node_type(value).map(|it| subscription.node_type = Some(it)),
            _ => {
                unknown.push((key, value));
                continue;
            }
        };
        if taken.is_none() {
            return refuse(cx, atom!("bad_option_value"), Entries([(key, value)]));
        }
    }
    if unknown.is_empty() {
        Ok(subscription)
    } else {
        refuse(cx, atom!("unknown_options"), Entries(unknown))
    }
}

/// Undoes each subscription with these options.
fn unsubscribe(process: &Pcb, subscription: Subscription) {
    let ended = process.update(|it| {
        Vec::from_iter(it.local_mut::<Subscriptions>().0.extract_if(.., |it| it.0 == subscription))
    });
    ended
        .into_iter()
        .flatten()
        .for_each(|(_, serial)| drop(runtime::demonitor(process, serial, |_| true)));
}

/// A process's subscriptions, each with the serial of its monitor.
#[derive(Default)]
struct Subscriptions(Vec<(Subscription, u64)>);

/// The options of `net_kernel:monitor_nodes`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Subscription {
    /// `visible`, `hidden` or `all`. Without it that is `visible`, and the messages don't say.
    node_type: Option<Atom>,
    /// Whether a `nodedown` says why.
    reason: bool,
    /// Whether the messages say which connection it is.
    connection_id: bool,
    /// Whether they say these things in a map. A list is left out if no option asks for one.
    as_map: bool,
}

impl Subscription {
    /// A `nodedown` if there is a `reason`. `None` if the subscriber doesn't hear of this kind of node.
    fn message(
        &self,
        node: NodeName,
        kind: Atom,
        id: Option<u64>,
        reason: Option<Atom>,
    ) -> Option<Term> {
        let wanted = self.node_type.unwrap_or(atom!("visible"));
        if wanted != atom!("all") && wanted != kind {
            return None;
        }
        let tag = if reason.is_some() { atoms::NODEDOWN } else { atoms::NODEUP };
        let info = [
            (
                atom!("connection_id"),
                self.connection_id.then(|| id.map_or(atoms::UNDEFINED.into(), Term::from)),
            ),
            (atom!("nodedown_reason"), reason.filter(|_| self.reason).map(Term::from)),
            (atom!("node_type"), self.node_type.map(|_| kind.into())),
        ];
        let info = info.into_iter().filter_map(|(key, value)| Some((Term::from(key), value?)));
        let info = match self.as_map {
            true => Some(Term::map(info)),
            false if *self == Self::default() => None,
            false => Some(Term::list(info.map(|(key, value)| Term::tuple([key, value])))),
        };
        Some(Term::tuple([tag.into(), node.into()].into_iter().chain(info)))
    }
}

fn reason_for(cause: &Cause) -> Atom {
    match cause {
        Cause::Disconnected => atom!("disconnect"),
        Cause::Silent(_) => atom!("net_tick_timeout"),
        Cause::Stopped => atom!("net_kernel_terminated"),
        _ => atom!("connection_closed"),
    }
}
