//! Hearing of every connection that comes up or goes down.

use trapline_runtime::internal::Subscription;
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
        Ok(subscription) => cx.guest.unsubscribe(subscription),
        Err(reason) => return cx.make((atoms::ERROR, reason)),
    }
    atoms::OK.into()
}

/// OTP starts `global` before any connection. Here it starts on first use, so its subscription
/// brings a `nodeup` for each connection that it has missed. Hearing of one twice does it no harm.
fn subscribe(cx: &mut Context<'_>, subscription: Subscription) {
    cx.guest.subscribe(subscription);
    if cx.guest.info().name != Some(atom!("global_name_server")) {
        return;
    }
    for peer in cx.guest.connections().into_iter().filter(|peer| peer.is_up && !peer.is_hidden) {
        let info = Entries([(atom!("connection_id"), peer.id)]);
        let nodeup = cx.make((atoms::NODEUP, peer.node, info));
        cx.guest.tell_self(nodeup.to_term());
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
