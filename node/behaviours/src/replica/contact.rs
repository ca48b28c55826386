//! What the service keeps for one connected node: a feed from it, a feed to it, and what to send.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::Instant;
use trapline_runtime::internal::behaviours::Peer;
use trapline_runtime::internal::behaviours::reductions::Checkpoint;
use trapline_runtime::{Addr, Monitor, SendError, SendFailure};
use trapline_term::Pid;

use super::backlog::Backlog;
use super::wire::{Entry, Key, Message};
use super::{Move, Replica};

pub(super) struct Contact<T: Replica> {
    table: Arc<T>,
    /// The connection that the other node was last followed over.
    peer: Arc<Peer>,
    /// This node's service.
    me: Pid,
    /// The other node's, by name.
    service: Addr<Message<T::Item>>,
    /// `None` while the other node has no service.
    source: Option<Source>,
    follower: Option<Follower>,
    /// These go ahead of the feed, and that goes ahead of the table's items.
    requests: VecDeque<Message<T::Item>>,
    /// Each peer has a send of its own, so one whose buffer is full holds up no other. It gives back
    /// the items that are too large.
    sending: Option<BoxFuture<'static, Option<Vec<T::Item>>>>,
}

/// The feed from the other node.
struct Source {
    token: Monitor,
    members: BTreeSet<(Key, Pid)>,
    /// The latest round of catching up that the other node has answered.
    answered: u64,
    /// The round that its next mark will answer, and when that was asked for.
    asked: Option<(u64, Instant)>,
}

/// The feed to it.
struct Follower {
    token: Monitor,
    backlog: Backlog,
}

impl<T: Replica> Contact<T> {
    pub(super) fn new(
        table: &Arc<T>,
        peer: &Arc<Peer>,
        me: Pid,
        service: Addr<Message<T::Item>>,
    ) -> Self {
        let (table, peer) = (Arc::clone(table), Arc::clone(peer));
        let (source, follower, requests, sending) = Default::default();
        Self { table, peer, me, service, source, follower, requests, sending }
    }

    /// Asks for a feed in place of any other. Its first mark answers `round`.
    pub(super) async fn follow(&mut self, peer: Arc<Peer>, token: Monitor, late: bool, round: u64) {
        let first = self.table.follow(&peer);
        self.unfollow().await;
        self.peer = peer;
        let asked = Some((round, Instant::now()));
        self.source = Some(Source { token, members: BTreeSet::new(), answered: 0, asked });
        self.requests.extend(first.map(|it| Message::Items { from: self.me, items: vec![it] }));
        self.request_mark(Message::Follow { from: self.me, token, late });
    }

    /// The request goes behind this node's changes so far, so its mark shows that they have been
    /// taken in.
    fn request_mark(&mut self, request: Message<T::Item>) {
        while let Some(part) = self.next_feed() {
            self.requests.push_back(part);
        }
        self.requests.push_back(request);
    }

    /// The token of the feed from the other node, if there is one.
    pub(super) fn following(&self) -> Option<Monitor> {
        self.source.as_ref().map(|source| source.token)
    }

    /// Ends both feeds.
    pub(super) async fn reset(&mut self) {
        let had_service = self.follower.take().is_some();
        self.table.reset(&self.peer, had_service);
        self.unfollow().await;
    }

    /// Ends the feed from the other node, and takes its entries out of the table.
    async fn unfollow(&mut self) {
        for (key, pid) in self.source.take().into_iter().flat_map(|source| source.members) {
            Checkpoint::new().await;
            self.table.move_remote(&self.peer, &key, Move::Leave, pid);
        }
    }

    pub(super) async fn receive(&mut self, items: Vec<T::Item>) {
        for item in items {
            Checkpoint::new().await;
            self.table.receive_item(&self.peer, item);
        }
    }

    /// Acts on a part of the other node's feed, unless that is stale.
    pub(super) fn read(&mut self, from: Pid, token: Monitor, entries: Vec<Entry>) {
        let Some(source) = self.source.as_mut().filter(|source| source.token == token) else {
            return;
        };
        let pid = |id| Pid::new(from.node(), id, from.creation());
        for entry in entries {
            match entry {
                Entry::Join(key, id) => {
                    // A long key would keep its whole message alive.
                    let key = Key::copy_from_slice(&key);
                    self.table.move_remote(&self.peer, &key, Move::Join, pid(id));
                    source.members.insert((key, pid(id)));
                }
                Entry::Leave(key, id) => {
                    self.table.move_remote(&self.peer, &key, Move::Leave, pid(id));
                    source.members.remove(&(key, pid(id)));
                }
                Entry::Mark => {
                    source.answered = source.asked.take().map_or(source.answered, |asked| asked.0);
                    self.table.caught_up(&self.peer);
                }
            }
        }
    }

    /// Sees to it that `round` will be answered. One question is out at a time, so all the rounds
    /// that begin meanwhile share the next.
    pub(super) fn ask(&mut self, round: u64) {
        if let Some(source @ Source { asked: None, .. }) = &mut self.source
            && source.answered < round
        {
            source.asked = Some((round, Instant::now()));
            let token = source.token;
            self.request_mark(Message::Ping { from: self.me, token });
        }
    }

    /// The latest round that the other node has answered, if it is worth waiting for more.
    pub(super) fn answered(&self, timeout: Duration) -> Option<u64> {
        let source = self.source.as_ref()?;
        let is_overdue = source.asked.is_some_and(|(_, since)| since.elapsed() >= timeout);
        (T::WAITS_FOR_SILENT_PEERS || !is_overdue).then_some(source.answered)
    }

    /// Starts a feed to the other node, in place of any other.
    pub(super) fn feed(&mut self, token: Monitor, members: Vec<Entry>) {
        self.follower = Some(Follower { token, backlog: Backlog::new(members) });
        self.mark(token);
    }

    pub(super) fn publish(&mut self, changes: &[Entry]) {
        if let Some(follower) = &mut self.follower {
            changes.iter().for_each(|change| follower.backlog.push(change.clone()));
        }
    }

    /// Puts a mark in the feed, unless the request for it is stale.
    pub(super) fn mark(&mut self, token: Monitor) {
        if let Some(follower) = &mut self.follower
            && follower.token == token
        {
            follower.backlog.push(Entry::Mark);
        }
    }

    /// Sends what there is to send, as far as the connection has room.
    pub(super) fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        loop {
            if let Some(sending) = &mut self.sending {
                let unsent = ready!(sending.as_mut().poll(cx));
                self.sending = None;
                unsent.into_iter().for_each(|items| self.table.lose_items(&self.peer, items));
            }
            let Some(message) = self.next_message(cx) else { return Poll::Ready(()) };
            let service = self.service.clone();
            self.sending = Some(Box::pin(async move {
                match service.send(message).no_connect().await {
                    Err(SendError {
                        message: Message::Items { items, .. },
                        failure: SendFailure::Unsendable(error),
                        ..
                    }) => {
                        tracing::error!(to = %service, %error, "a value could not be sent");
                        Some(items)
                    }
                    // Otherwise it fails only with the connection, and the next one starts afresh.
                    _ => None,
                }
            }));
        }
    }

    fn next_message(&mut self, cx: &Context<'_>) -> Option<Message<T::Item>> {
        self.requests.pop_front().or_else(|| self.next_feed()).or_else(|| {
            let items = self.table.take_items(&self.peer, cx.waker());
            (!items.is_empty()).then_some(Message::Items { from: self.me, items })
        })
    }

    fn next_feed(&mut self) -> Option<Message<T::Item>> {
        let Follower { token, backlog } = self.follower.as_mut()?;
        Some(Message::Feed { from: self.me, token: *token, entries: backlog.take_batch()? })
    }
}
