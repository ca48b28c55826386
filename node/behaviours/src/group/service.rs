//! The task that keeps a node's groups in step with its peers'.
//!
//! It starts with the first [`open`](super::Group::open). It has a mailbox rather than a process,
//! so it serves the processes to the end of an orderly stop.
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

use parking_lot::Mutex;
use serde::Deserialize;
use trapline_builtins::Notifier;
use trapline_runtime::internal::behaviours::{self as internal};
use trapline_runtime::{Addr, Dest, Down, Mailbox, Monitor, Node, NodeEvent, NodeName, Reply};
use trapline_term::{Atom, Pid};

use super::contact::Contact;
use super::table::Table;
use super::wire::{Entry, Message, service_name};

/// All that a node keeps for groups.
#[derive(Default)]
pub(super) struct Groups {
    pub(super) table: Arc<Table>,
    service: Mutex<Option<Addr<Mail>>>,
}

/// Another node can send only the first of these.
#[derive(Deserialize)]
#[serde(from = "Message")]
enum Mail {
    Peer(Message),
    Node(NodeEvent),
    /// The monitor on a node's service has fired.
    Gone(NodeName, Monitor),
    /// The table's journal has something in it.
    Changed,
    CatchUp(Reply<()>),
}

impl From<Message> for Mail {
    fn from(message: Message) -> Self {
        Self::Peer(message)
    }
}

struct Service {
    mailbox: Mailbox<Mail>,
    table: Arc<Table>,
    contacts: BTreeMap<Atom, Contact>,
    /// Each request to catch up begins a round, which ends when every peer has answered a question
    /// that was sent after that.
    round: u64,
    waiting: VecDeque<(u64, Reply<()>)>,
}

impl Groups {
    /// Starts the service if need be, and waits until it has heard from the peers.
    pub(super) async fn catch_up(self: &Arc<Self>, node: &Node) {
        let Some(service) = self.service(node) else { return };
        let timeout = internal::core(node).settings.connect_timeout;
        if let Err(error) = service.call(Mail::CatchUp).timeout(timeout).await {
            tracing::debug!(%error, "opened a group without having heard from every peer");
        }
    }

    fn service(self: &Arc<Self>, node: &Node) -> Option<Addr<Mail>> {
        let mut service = self.service.lock();
        if service.is_none() && !node.is_stopping() {
            let first = Service::new(node, &self.table);
            *service = Some(first.mailbox.addr());
            let (tokio, task) = (internal::core(node).tokio.clone(), self.clone().serve(first));
            internal::defer(move || drop(tokio.spawn(task)));
        }
        service.clone()
    }

    /// Runs a service until the node stops, and another whenever one is killed.
    async fn serve(self: Arc<Self>, mut service: Service) {
        let node = service.mailbox.node().clone();
        loop {
            service.run().await;
            if node.is_stopping() {
                return self.table.set_reader(None);
            }
            service = Service::new(&node, &self.table);
            *self.service.lock() = Some(service.mailbox.addr());
        }
    }
}

impl Service {
    fn new(node: &Node, table: &Arc<Table>) -> Self {
        let mailbox = internal::mailbox_with(node, Some(internal::Codec::reading()));
        // Before the name, so that no message comes without the news of its connection.
        mailbox.monitor_nodes(Mail::Node);
        if let Err(error) = mailbox.register(service_name().as_str()) {
            tracing::error!(%error, "process groups can't reach past this node");
        }
        table.set_reader(Some(Notifier::new(&mailbox.pcb, |()| Mail::Changed)));
        let (contacts, waiting) = Default::default();
        Self { mailbox, table: Arc::clone(table), contacts, round: 0, waiting }
    }

    async fn run(mut self) {
        self.meet_peers().await;
        while let Some(mail) = self.next_mail().await {
            self.handle(mail).await;
            self.advance_rounds();
        }
        for contact in self.contacts.values_mut() {
            contact.reset(&self.table).await;
        }
    }

    /// Sends to the peers while it waits.
    async fn next_mail(&mut self) -> Option<Mail> {
        let mut mail = pin!(self.mailbox.receive());
        let next = poll_fn(|cx| {
            self.contacts.values_mut().for_each(|contact| _ = contact.poll_flush(cx));
            mail.as_mut().poll(cx)
        });
        next.await.ok()
    }

    async fn handle(&mut self, mail: Mail) {
        match mail {
            Mail::Peer(Message::Follow { from, token, late }) => self.feed(from, token, late).await,
            Mail::Peer(Message::Ping { from, token }) => {
                self.publish(&self.table.take_journal());
                if let Some(contact) = self.contacts.get_mut(&from.node()) {
                    contact.mark(token);
                }
            }
            Mail::Peer(Message::Feed { from, token, entries }) => {
                if let Some(contact) = self.contacts.get_mut(&from.node()) {
                    contact.read(from, token, entries, &self.table);
                }
            }
            Mail::Node(NodeEvent::Up(up)) => self.follow(up.node, false).await,
            Mail::Node(NodeEvent::Down(down)) => {
                if let Some(mut contact) = self.contacts.remove(&down.node.atom()) {
                    contact.reset(&self.table).await;
                }
            }
            Mail::Node(_) => {}
            Mail::Gone(node, monitor) => {
                if let Some(contact) = self.contacts.get_mut(&node.atom())
                    && contact.following() == Some(monitor)
                {
                    contact.reset(&self.table).await;
                }
            }
            Mail::Changed => self.publish(&self.table.take_journal()),
            Mail::CatchUp(reply) => {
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
        if let Some(contact) = self.contacts.get_mut(&node.atom()) {
            if let Some(monitor) = contact.following() {
                self.mailbox.demonitor(monitor);
            }
            contact.unfollow(&self.table).await;
        }
        let name = service_name();
        let gone = move |down: Down| Mail::Gone(node, down.monitor);
        let Some(monitor) = internal::monitor_if_connected(&self.mailbox, name, node, gone) else {
            return;
        };
        let contact = self.contacts.entry(node.atom()).or_insert_with(|| {
            Contact::new(self.mailbox.pid(), self.mailbox.node().addr(Dest::NameOn(name, node)))
        });
        contact.follow(monitor, late, self.round);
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
    }
}
