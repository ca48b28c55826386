//! The task that asks each peer to describe itself.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use serde::Deserialize;
use trapline_runtime::internal::behaviours::{Codec, Peer, core, mailbox_with};
use trapline_runtime::{
    Addr, CallError, Mailbox, Mfa, Node, NodeEvent, NodeName, Reply, SpawnError,
};
use trapline_term::{Pid, Term};

use super::Member;
use super::table::Table;
use crate::background::Service;

/// How long to wait before asking again a peer that could not answer, such as one that is full.
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// Another node can send only the first of these.
#[derive(Deserialize)]
#[serde(from = "Member")]
pub(super) enum Mail {
    Leaving(Member),
    Node(NodeEvent),
    CatchUp(Reply<()>),
}

impl From<Member> for Mail {
    fn from(member: Member) -> Self {
        Self::Leaving(member)
    }
}

pub(super) struct Watcher {
    mailbox: Mailbox<Mail>,
    table: Arc<Table>,
    /// The connection that each peer has been asked over.
    asked: BTreeMap<NodeName, Arc<Peer>>,
    answers: FuturesUnordered<BoxFuture<'static, (Arc<Peer>, Option<Member>)>>,
    /// Those who wait for all the answers.
    waiting: Vec<Reply<()>>,
}

impl Service for Watcher {
    type State = Table;
    type Mail = Mail;

    fn new(node: &Node, table: &Arc<Table>) -> Self {
        let mailbox = mailbox_with(node, Some(Codec::reading()));
        mailbox.monitor_nodes(Mail::Node);
        let (asked, answers, waiting) = Default::default();
        Self { mailbox, table: Arc::clone(table), asked, answers, waiting }
    }

    fn addr(&self) -> Addr<Mail> {
        self.mailbox.addr()
    }

    async fn run(mut self) {
        self.ask_peers();
        loop {
            tokio::select! {
                biased;
                Some((peer, answer)) = self.answers.next() => self.take_answer(&peer, answer),
                mail = self.mailbox.receive() => match mail {
                    Ok(mail) => self.handle(mail),
                    Err(_) => break,
                },
            }
            if self.answers.is_empty() {
                self.waiting.drain(..).for_each(|reply| reply.force_send(()));
            }
        }
        self.asked.into_keys().for_each(|peer| self.table.forget(peer));
    }
}

impl Watcher {
    fn handle(&mut self, mail: Mail) {
        match mail {
            Mail::Leaving(member) if self.asked.contains_key(&member.name) => {
                self.table.learn(member);
            }
            Mail::Node(NodeEvent::Up(up)) => self.ask(up.node),
            // A later connection may have been asked already.
            Mail::Node(NodeEvent::Down(down))
                if self.asked.get(&down.node).is_some_and(|peer| !peer.is_up()) =>
            {
                self.asked.remove(&down.node);
                self.table.forget(down.node);
            }
            Mail::CatchUp(reply) => {
                // The caller may know of a connection whose `nodeup` has yet to come.
                self.ask_peers();
                self.waiting.push(reply);
            }
            Mail::Leaving(_) | Mail::Node(_) => {}
        }
    }

    fn ask_peers(&mut self) {
        self.mailbox.node().peers().into_iter().for_each(|peer| self.ask(peer));
    }

    fn ask(&mut self, name: NodeName) {
        let node = self.mailbox.node();
        if let Some(peer) = core(node).peers().get(name.atom())
            && peer.is_up()
            && !peer.is_erlang()
            && !self.asked.contains_key(&name)
        {
            self.asked.insert(name, Arc::clone(&peer));
            let (node, me) = (node.clone(), self.mailbox.pid());
            self.answers.push(Box::pin(async move {
                let answer = describe(&node, &peer, me).await;
                (peer, answer)
            }));
        }
    }

    fn take_answer(&self, peer: &Arc<Peer>, answer: Option<Member>) {
        if let Some(member) = answer
            && self.asked.get(&peer.name()).is_some_and(|asked| Arc::ptr_eq(asked, peer))
        {
            self.table.learn(Member { name: peer.name(), ..member });
        }
    }
}

/// What a peer says of itself, unless it is stopping or the connection ends first.
async fn describe(node: &Node, peer: &Peer, watcher: Pid) -> Option<Member> {
    while peer.is_up() {
        let call = Mfa::new("trapline_membership", "describe", (watcher,)).typed::<Term, Member>();
        match node.apply(peer.name(), call).await {
            Ok(member) => return Some(member),
            // A node of a release without membership.
            Err(CallError::NotStarted(SpawnError::Undefined(_))) => {
                return Some(Member::named(peer.name()));
            }
            Err(CallError::NotStarted(SpawnError::Stopping)) => return None,
            Err(error) => {
                tracing::debug!(node = %peer.name(), %error, "a peer has not described itself");
            }
        }
        let _ = tokio::time::timeout(RETRY_AFTER, peer.closed()).await;
    }
    None
}
