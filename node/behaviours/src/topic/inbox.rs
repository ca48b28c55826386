//! How a subscriber's queue reaches its reader.
//!
//! A stream is woken. A process gets a token in its mailbox for each entry, which becomes the oldest
//! entry when a receive reaches it. So entries can be dropped without a search of the mailbox, and
//! otherwise keep their place among the process's other messages.
//!
//! A token that has been reached may [stay in the mailbox](Tag), where it is past dropping. Once a
//! queue's worth may have, no more are sent until they have been counted and found to be fewer.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use trapline_runtime::internal::behaviours::{Message, Pcb, defer, reductions};

use super::queue::{Entry, Queue, Slow};
use crate::tag::Tag;

/// The pauses between counts grow from the one to the other.
const PAUSES: [Duration; 2] = [Duration::from_millis(1), Duration::from_millis(100)];

pub(super) struct Inbox {
    /// A receive takes this under the mailbox's lock, so the mailbox is never searched under it.
    state: Mutex<State>,
    process: Option<Box<Reader>>,
}

struct Reader {
    owner: Arc<Pcb>,
    tag: Tag,
    token: Box<dyn Fn(Arc<Inbox>) -> Message + Send + Sync>,
}

struct State {
    queue: Queue,
    /// A stream's, while it waits.
    waker: Option<Waker>,
    /// The tokens that no receive has reached, and the most that there may be of the others.
    unreached: usize,
    reached: usize,
    is_counting: bool,
}

impl Inbox {
    pub(super) fn for_stream(slow: Slow) -> Self {
        let (queue, (waker, unreached, reached, is_counting)) =
            (Queue::new(slow), Default::default());
        Self {
            state: Mutex::new(State { queue, waker, unreached, reached, is_counting }),
            process: None,
        }
    }

    /// `map` runs in the process, when a receive reaches the entry.
    pub(super) fn for_process<M: Send + 'static>(
        slow: Slow,
        owner: &Arc<Pcb>,
        map: impl Fn(Entry) -> M + Send + Sync + 'static,
    ) -> Self {
        let map = Arc::new(map);
        let token = Box::new(move |inbox: Arc<Self>| {
            let map = Arc::clone(&map);
            Message::lazy(move || map(inbox.redeem()))
        });
        let reader = Reader { owner: Arc::clone(owner), tag: Tag::new(owner), token };
        Self { process: Some(Box::new(reader)), ..Self::for_stream(slow) }
    }

    pub(super) fn owner(&self) -> Option<&Arc<Pcb>> {
        self.process.as_ref().map(|reader| &reader.owner)
    }

    /// Returns whether it takes more.
    pub(super) fn push(self: &Arc<Self>, entry: Entry) -> bool {
        reductions::spend(1);
        let mut state = self.state.lock();
        state.queue.push(entry);
        state.waker.take().into_iter().for_each(|stream| defer(|| stream.wake()));
        self.send_tokens(&mut state, PAUSES[0]);
        !state.queue.has_ended()
    }

    pub(super) fn poll_next(&self, cx: &Context<'_>) -> Poll<Option<Entry>> {
        let mut state = self.state.lock();
        let entry = state.queue.take();
        if entry.is_none() && !state.queue.has_ended() {
            state.waker = Some(cx.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(entry)
    }

    fn send_tokens(self: &Arc<Self>, state: &mut State, pause: Duration) {
        let Some(Reader { owner, tag, token }) = self.process.as_deref() else { return };
        if state.unreached >= state.queue.len() {
            return;
        }
        if state.reached >= state.queue.capacity() {
            state.limit_reached(owner.mailbox().size().0);
        }
        if state.reached < state.queue.capacity() {
            (state.unreached..state.queue.len())
                .for_each(|_| tag.deliver(owner, token(self.clone())));
            state.unreached = state.queue.len();
        } else if !std::mem::replace(&mut state.is_counting, true) {
            // Counting waits for the process's receive, which a publisher must not.
            let (inbox, process, tag) = (Arc::clone(self), Arc::clone(owner), *tag);
            owner.core().start_timer(Some(Arc::clone(owner)), Instant::now() + pause, move |_| {
                let tokens = tag.count(&process, 0..u64::MAX);
                let mut state = inbox.state.lock();
                state.is_counting = false;
                state.limit_reached(tokens);
                inbox.send_tokens(&mut state, PAUSES[1].min(2 * pause));
            });
        }
    }

    fn redeem(&self) -> Entry {
        let State { queue, unreached, reached, .. } = &mut *self.state.lock();
        let entry = queue.take_one_of(*unreached);
        (*unreached, *reached) = (*unreached - 1, reached.saturating_add(1));
        entry
    }
}

impl State {
    /// Notes that the mailbox has at most this many tokens.
    fn limit_reached(&mut self, tokens: usize) {
        self.reached = self.reached.min(tokens.saturating_sub(self.unreached));
    }
}
