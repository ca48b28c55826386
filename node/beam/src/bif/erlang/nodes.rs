//! Which nodes are connected, and watching one of them.

use std::sync::Arc;
use trapline_runtime::internal::beam::{
    self as runtime, DownHandler, Ending, Message, MonitorEntry, Peer,
};
use trapline_term::view::{List, Map};
use trapline_term::{Atom, Ref, Term, TermRef, atom, atoms};

use crate::vm::{Context, Entries, Fault, FromTerm, Items, Result};

bifs! { "erlang":
    "is_alive" / 0 => plain is_alive,
    "monitor_node" / 2 => traps monitor_node,
    "monitor_node" / 3 => traps monitor_node_with,
    "nodes" / 0 => plain nodes(.., Kinds { visible: true, ..Kinds::default() }),
    "nodes" / 1 => plain nodes,
    "nodes" / 2 => plain described,
}

/// The kinds of node to list.
#[derive(Default)]
struct Kinds {
    this: bool,
    visible: bool,
    hidden: bool,
    connecting: bool,
}

impl Kinds {
    fn with(self, kind: TermRef<'_>) -> Option<Self> {
        Some(match kind.as_atom()?.as_str() {
            "this" => Self { this: true, ..self },
            "visible" => Self { visible: true, ..self },
            "hidden" => Self { hidden: true, ..self },
            "connected" => Self { visible: true, hidden: true, ..self },
            "known" => Self { this: true, visible: true, hidden: true, connecting: true },
            _ => return None,
        })
    }

    fn peers(&self, cx: &Context<'_>) -> Vec<Arc<Peer>> {
        let mut peers = cx.process.core().peers().all();
        peers.retain(|peer| match (peer.is_up(), peer.is_hidden()) {
            (false, _) => self.connecting,
            (true, false) => self.visible,
            (true, true) => self.hidden,
        });
        peers
    }
}

impl<'h> FromTerm<'h> for Kinds {
    fn from_term(term: TermRef<'h>) -> Option<Self> {
        match term.as_list() {
            Some(mut kinds) => kinds.try_fold(Self::default(), Self::with),
            None => Self::default().with(term),
        }
    }
}

fn is_alive(cx: &mut Context<'_>) -> bool {
    cx.is_distributed()
}

fn nodes<'h>(cx: &mut Context<'h>, kinds: Kinds) -> TermRef<'h> {
    let this = kinds.this.then(|| cx.process.pid().node());
    let peers = kinds.peers(cx).into_iter().map(|peer| peer.name().atom());
    cx.make(Items(this.into_iter().chain(peers)))
}

fn described<'h>(cx: &mut Context<'h>, kinds: Kinds, options: Map<'h>) -> Option<TermRef<'h>> {
    let (id_key, type_key) = (atom!("connection_id"), atom!("node_type"));
    let (mut with_id, mut with_type) = (false, false);
    for (key, value) in options.iter() {
        match key.as_atom()? {
            key if key == id_key => with_id = value.as_bool()?,
            key if key == type_key => with_type = value.as_bool()?,
            _ => return None,
        }
    }
    let this = kinds.this.then(|| (cx.process.pid().node(), None, atom!("this")));
    let peers = kinds.peers(cx).into_iter().map(|peer| match peer.is_up() {
        true => (peer.name().atom(), Some(peer.epoch()), node_type(&peer)),
        false => (peer.name().atom(), None, atom!("known")),
    });
    let describe = |(node, id, node_type): (Atom, Option<u64>, Atom)| {
        let id = id.map_or(atoms::UNDEFINED.into(), |id| cx.make(id));
        let info =
            [with_id.then_some((id_key, id)), with_type.then(|| (type_key, node_type.into()))];
        cx.make((node, Entries(info.into_iter().flatten())))
    };
    let all: Vec<_> = this.into_iter().chain(peers).map(describe).collect();
    Some(cx.make(&all[..]))
}

async fn monitor_node<'h>(cx: &mut Context<'h>, node: Atom, on: bool) -> Result<'h, bool> {
    match on {
        // No process outlives its own node.
        _ if node == cx.process.pid().node() => {}
        _ if !cx.is_distributed() => return Err(atom!("notalive").into()),
        true => {
            _ = runtime::monitor_node(&cx.process.pcb, node, MonitorEntry::new(NodeDown(node)))
                .await;
        }
        false => {
            let is_on_node =
                |entry: &MonitorEntry| entry.handler().is_some_and(|NodeDown(it)| *it == node);
            let serial = cx
                .process
                .pcb
                .read(|it| it.monitors.iter().find(|it| is_on_node(it.1)).map(|it| *it.0));
            serial.and_then(|serial| runtime::demonitor(&cx.process.pcb, serial, is_on_node));
        }
    }
    Ok(true)
}

/// Makes `{nodedown, Node}`.
struct NodeDown(Atom);

impl DownHandler for NodeDown {
    fn fire(self: Box<Self>, _: Ref, _: Ending) -> Option<Message> {
        Some(Message::moved(Term::tuple([atoms::NODEDOWN.into(), self.0.into()])))
    }
}

pub(crate) fn node_type(peer: &Peer) -> Atom {
    if peer.is_hidden() { atom!("hidden") } else { atom!("visible") }
}

/// The one option lets the other node make the connection, which it always may.
async fn monitor_node_with<'h>(
    cx: &mut Context<'h>,
    node: Atom,
    on: bool,
    mut options: List<'h>,
) -> Result<'h, bool> {
    if !options.all(|option| option == atom!("allow_passive_connect")) {
        return Err(Fault::Badarg);
    }
    monitor_node(cx, node, on).await
}
