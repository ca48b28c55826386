//! Which types the connected nodes host, and in which store.
//!
//! Two nodes with different stores would each own every key, so both refuse to host.

use std::collections::BTreeMap;

use trapline_runtime::{Node, NodeName};
use trapline_store::Store;

use super::directory::Kind;
use super::region::Regions;
use super::wire::{self, Hello, Wire};

#[derive(Default)]
pub(super) struct Peers {
    /// What this node has told them.
    own: Option<Hello>,
    heard: BTreeMap<NodeName, Hello>,
}

impl Peers {
    pub(super) fn greet(&self, node: &Node, peer: NodeName) {
        if let Some(hello) = &self.own {
            wire::post(node, peer, Wire::Hello(node.name(), hello.clone()));
        }
    }

    /// Takes a peer's hello, and answers its first.
    pub(super) fn meet(&mut self, node: &Node, peer: NodeName, hello: Hello) {
        if self.heard.insert(peer, hello).is_none() {
            self.greet(node, peer);
        }
    }

    pub(super) fn forget(&mut self, peer: NodeName) {
        self.heard.remove(&peer);
    }

    /// Whether any of them hosts `kind`.
    pub(super) fn host(&self, kind: &str) -> bool {
        self.heard.values().any(|hello| hello.hosts(kind))
    }

    /// Tells them if what this node hosts has changed, or the `id` of its store.
    pub(super) fn announce(&mut self, node: &Node, id: i64, store: &dyn Store, regions: &Regions) {
        let kinds = regions.values().filter(|it| it.means_to_host()).map(|it| &*it.kind.name);
        let is_told =
            |own: &Hello| own.store == id && own.kinds.iter().map(String::as_str).eq(kinds.clone());
        if !self.own.as_ref().is_some_and(is_told) {
            let (location, kinds) = (store.to_string(), kinds.map(str::to_owned).collect());
            self.own = Some(Hello { store: id, location, kinds });
            node.peers().into_iter().for_each(|peer| self.greet(node, peer));
        }
    }

    /// Says so if a peer hosts `kind` in another store.
    pub(super) fn conflict(&self, kind: &Kind) -> Option<String> {
        let (own, name, node) = (self.own.as_ref()?, &kind.name, kind.node.name());
        let (peer, theirs) =
            self.heard.iter().find(|(_, hello)| hello.store != own.store && hello.hosts(name))?;
        Some(format!(
            "{node} keeps {name} in {}, and {peer} in another store, {}: give them the same `store`",
            own.location, theirs.location
        ))
    }
}
