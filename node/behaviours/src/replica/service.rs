//! The task that keeps a node's table in step with its peers'.
//!
//! Why the two ends of a connection always come to follow each other:
//!
//! - A service follows on `nodeup`, which comes before any message over that connection. So its last
//!   `Follow` travels over the last connection, and arrives after the other end has dealt with the
//!   earlier ones.
//! - A `Follow` is lost only if the other service is not there yet. That one then finds the
//!   connection up and says that it is late, and is followed anew.

use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;

use serde::Deserialize;
use trapline_builtins::Notifier;
use trapline_runtime::internal::behaviours::{self as internal};
use trapline_runtime::{Addr, Dest, Down, Mailbox, Monitor, Node, NodeEvent, NodeName, Reply};
use trapline_term::{Atom, Pid};

use super::contact::Contact;
use super::wire::{Entry, Message};
use super::{Journal, Replica};
use crate::background::{Background, Service};

/// Another node can send only the first of these.
#[derive(Deserialize)]
#[serde(from = "Message<I>")]
pub(crate) enum Mail<I> {
    Peer(Message<I>),
    Node(NodeEvent),
    /// The monitor on a node's service has fired.
    Gone(NodeName, Monitor),
    /// The table's journal has something in it.
    Changed,
    CatchUp(Reply<()>),
}

impl<I> From<Message<I>> for Mail<I> {
    fn from(message: Message<I>) -> Self {
        Self::Peer(message)
    }
}

pub(crate) struct Replicator<T: Replica> {
    mailbox: Mailbox<Mail<T::Item>>,
    table: Arc<T>,
    contacts: BTreeMap<Atom, Contact<T>>,
    /// Each request to catch up begins a round, which ends when every peer has answered a question
    /// that was sent after that.
    round: u64,
    waiting: VecDeque<(u64, Reply<()>)>,
}

impl<T: Replica> Background<Replicator<T>> {
    /// Starts the service if need be, and waits until this node and each peer have taken in the
    /// other's changes so far. Returns `false` if the node closes first.
    pub(crate) async fn catch_up(self: &Arc<Self>, node: &Node) -> bool {
        self.call(node, Mail::CatchUp).await
    }
}

impl<T: Replica> Service for Replicator<T> {
    type State = T;
    type Mail = Mail<T::Item>;

    fn new(node: &Node, table: &Arc<T>) -> Self {
        let mailbox = internal::mailbox_with(node, Some(internal::Codec::reading()));
        table.start(&mailbox.pcb);
        // Before the name, so that no message comes without the news of its connection.
        mailbox.monitor_nodes(Mail::Node);
        let name = T::service_name();
        if let Err(error) = mailbox.register(name.as_str()) {
            tracing::error!(%error, service = %name, "a service can't reach past this node");
        }
        let reader = Some(Notifier::new(&mailbox.pcb, |()| Self::Mail::Changed));
        table.journal(|journal| *journal = Journal { entries: Vec::new(), reader });
        let (contacts, waiting) = Default::default();
        Self { mailbox, table: Arc::clone(table), contacts, round: 0, waiting }
    }

    fn addr(&self) -> Addr<Self::Mail> {
        self.mailbox.addr()
    }

    async fn run(mut self) {
        self.meet_peers().await;
        while let Some(mail) = self.next_mail().await {
            self.handle(mail).await;
            self.advance_rounds();
        }
        for contact in self.contacts.values_mut() {
            contact.reset().await;
        }
    }

    fn close(table: &T) {
        table.journal(|journal| *journal = Journal::default());
        table.close();
    }
}

impl<T: Replica> Replicator<T> {
    /// Sends to the peers while it waits.
    async fn next_mail(&mut self) -> Option<Mail<T::Item>> {
        let mut mail = pin!(self.mailbox.receive());
        let next = poll_fn(|cx| {
            self.contacts.values_mut().for_each(|contact| _ = contact.poll_flush(cx));
            mail.as_mut().poll(cx)
        });
        next.await.ok()
    }

    async fn handle(&mut self, mail: Mail<T::Item>) {
        match mail {
            Mail::Peer(Message::Follow { from, token, late }) => self.feed(from, token, late).await,
            Mail::Peer(Message::Ping { from, token }) => {
                self.publish(&self.table.journal(Journal::take));
                if let Some(contact) = self.contacts.get_mut(&from.node()) {
                    contact.mark(token);
                }
            }
            Mail::Peer(Message::Feed { from, token, entries }) => {
                if let Some(contact) = self.contacts.get_mut(&from.node()) {
                    contact.read(from, token, entries);
                }
            }
            Mail::Peer(Message::Items { from, items }) => {
                if let Some(contact) = self.contacts.get_mut(&from.node()) {
                    contact.receive(items).await;
                }
            }
            Mail::Node(NodeEvent::Up(up)) => self.follow(up.node, false).await,
            Mail::Node(NodeEvent::Down(down)) => {
                if let Some(mut contact) = self.contacts.remove(&down.node.atom()) {
                    contact.reset().await;
                }
            }
            Mail::Node(_) => {}
            Mail::Gone(node, monitor) => {
                if let Some(contact) = self.contacts.get_mut(&node.atom())
                    && contact.following() == Some(monitor)
                {
                    contact.reset().await;
                }
            }
            Mail::Changed => self.publish(&self.table.journal(Journal::take)),
            Mail::CatchUp(reply) => {
                self.publish(&self.table.journal(Journal::take));
                self.round += 1;
                self.waiting.push_back((self.round, reply));
                // The caller may know of a connection whose `nodeup` has yet to come.
                self.meet_peers().await;
            }
        }
    }

    /// Follows the connected nodes that no `nodeup` has told of.
    async fn meet_peers(&mut self) {
        for node in self.mailbox.node().peers() {
            if !self.contacts.contains_key(&node.atom()) {
                self.follow(node, true).await;
            }
        }
    }

    /// Starts afresh with a node, if it is connected.
    async fn follow(&mut self, node: NodeName, late: bool) {
        let peer = self.mailbox.pcb.core().peers().get(node.atom());
        let Some(peer) = peer.filter(|peer| T::reaches(peer)) else { return };
        let name = T::service_name();
        let gone = move |down: Down| Mail::Gone(node, down.monitor);
        let Some(monitor) = internal::monitor_if_connected(&self.mailbox, name, node, gone) else {
            return;
        };
        let contact = self.contacts.entry(node.atom()).or_insert_with(|| {
            let service = self.mailbox.node().addr(Dest::NameOn(name, node));
            Contact::new(&self.table, &peer, self.mailbox.pid(), service)
        });
        if let Some(earlier) = contact.following() {
            self.mailbox.demonitor(earlier);
        }
        contact.follow(peer, monitor, late, self.round).await;
    }

    /// Answers a `Follow`.
    async fn feed(&mut self, from: Pid, token: Monitor, late: bool) {
        let Ok(node) = NodeName::try_from(from.node()) else { return };
        if late || self.contacts.get(&from.node()).and_then(Contact::following).is_none() {
            self.follow(node, false).await;
        }
        let (journal, members) = self.table.take_journal_and_snapshot();
        self.publish(&journal);
        if let Some(contact) = self.contacts.get_mut(&from.node()) {
            contact.feed(token, members);
        }
    }

    fn publish(&mut self, changes: &[Entry]) {
        self.contacts.values_mut().for_each(|contact| contact.publish(changes));
    }

    /// Asks the peers that are behind, and lets go of the callers whose round has ended.
    fn advance_rounds(&mut self) {
        if self.waiting.is_empty() {
            return;
        }
        let timeout = internal::core(self.mailbox.node()).settings.connect_timeout;
        self.contacts.values_mut().for_each(|contact| contact.ask(self.round));
        let answered = self.contacts.values().filter_map(|contact| contact.answered(timeout));
        let ended = answered.min().unwrap_or(self.round);
        while let Some((_, reply)) = self.waiting.pop_front_if(|(round, _)| *round <= ended) {
            reply.force_send(());
        }
        if self.waiting.is_empty() {
            self.waiting.shrink_to_fit();
        }
    }
}
