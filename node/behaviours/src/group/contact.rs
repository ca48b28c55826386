//! What the service keeps for one connected node: a feed from it, a feed to it, and what to send.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::Instant;
use trapline_runtime::internal::behaviours::reductions::Checkpoint;
use trapline_runtime::{Addr, Monitor};
use trapline_term::Pid;

use super::backlog::Backlog;
use super::table::{Move, Table};
use super::wire::{Entry, Key, Message};

pub(super) struct Contact {
    /// This node's service.
    me: Pid,
    /// The other node's, by name.
    service: Addr<Message>,
    /// `None` while the other node has no service.
    source: Option<Source>,
    follower: Option<Follower>,
    /// These go ahead of the feed.
    requests: VecDeque<Message>,
    /// Each peer has a send of its own, so one whose buffer is full holds up no other.
    sending: Option<BoxFuture<'static, ()>>,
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

impl Contact {
    pub(super) fn new(me: Pid, service: Addr<Message>) -> Self {
        Self { me, service, source: None, follower: None, requests: VecDeque::new(), sending: None }
    }

    /// Asks for a feed, whose first mark answers `round`. There must be none at the moment.
    pub(super) fn follow(&mut self, token: Monitor, late: bool, round: u64) {
        let asked = Some((round, Instant::now()));
        self.source = Some(Source { token, members: BTreeSet::new(), answered: 0, asked });
        self.requests.push_back(Message::Follow { from: self.me, token, late });
    }

    /// The token of the feed from the other node, if there is one.
    pub(super) fn following(&self) -> Option<Monitor> {
        self.source.as_ref().map(|source| source.token)
    }

    /// Ends both feeds.
    pub(super) async fn reset(&mut self, table: &Arc<Table>) {
        self.follower = None;
        self.unfollow(table).await;
    }

    /// Ends the feed from the other node, and takes its members out of their groups.
    pub(super) async fn unfollow(&mut self, table: &Arc<Table>) {
        for (key, pid) in self.source.take().into_iter().flat_map(|source| source.members) {
            Checkpoint::new().await;
            table.move_remote(&key, Move::Leave, pid);
        }
    }

    /// Acts on a part of the other node's feed, unless that is stale.
    pub(super) fn read(
        &mut self,
        from: Pid,
        token: Monitor,
        entries: Vec<Entry>,
        table: &Arc<Table>,
    ) {
        let Some(source) = self.source.as_mut().filter(|source| source.token == token) else {
            return;
        };
        let pid = |id| Pid::new(from.node(), id, from.creation());
        for entry in entries {
            match entry {
                Entry::Join(key, id) => {
                    // A long key would keep its whole message alive.
                    let key = Key::copy_from_slice(&key);
                    table.move_remote(&key, Move::Join, pid(id));
                    source.members.insert((key, pid(id)));
                }
                Entry::Leave(key, id) => {
                    table.move_remote(&key, Move::Leave, pid(id));
                    source.members.remove(&(key, pid(id)));
                }
                Entry::Mark => {
                    source.answered = source.asked.take().map_or(source.answered, |asked| asked.0);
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
            self.requests.push_back(Message::Ping { from: self.me, token: source.token });
        }
    }

    /// The latest round that the other node has answered, if it is worth waiting for more.
    pub(super) fn answered(&self, timeout: Duration) -> Option<u64> {
        let source = self.source.as_ref()?;
        let is_overdue = source.asked.is_some_and(|(_, since)| since.elapsed() >= timeout);
        (!is_overdue).then_some(source.answered)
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
                ready!(sending.as_mut().poll(cx));
                self.sending = None;
            }
            let Some(message) = self.next_message() else { return Poll::Ready(()) };
            let service = self.service.clone();
            self.sending = Some(Box::pin(async move {
                // It fails only with the connection, and the next one starts afresh.
                let _ = service.send(message).no_connect().await;
            }));
        }
    }

    fn next_message(&mut self) -> Option<Message> {
        self.requests.pop_front().or_else(|| {
            let Follower { token, backlog } = self.follower.as_mut()?;
            Some(Message::Feed { from: self.me, token: *token, entries: backlog.take_batch()? })
        })
    }
}
