//! Timers that send a message later.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::{Mutex, ReentrantMutex};
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::process::Pcb;
use crate::scheduler::{reductions, slice};
use crate::{Dest, Node, Reason};

/// As good as never, and safe to add to any instant.
const LONGEST: Duration = Duration::from_secs(30 * 365 * 24 * 60 * 60);

/// Timers fire in the order of their keys: by deadline, then by creation.
pub(crate) type TimerKey = (Instant, u64);

pub(crate) struct Entry {
    /// The process that the message is for, whose exit cancels the timer.
    owner: Option<Arc<Pcb>>,
    send: Box<dyn FnOnce(TimerKey) + Send>,
}

#[derive(Default)]
pub(crate) struct Timers {
    state: Mutex<State>,
    /// Held from a timer's removal until its message is sent.
    firing: ReentrantMutex<()>,
    earlier: Notify,
}

#[derive(Default)]
struct State {
    entries: BTreeMap<TimerKey, Entry>,
    /// The timers that have been paused, by number. Their handles still have their first keys.
    shifts: BTreeMap<u64, Shift>,
    created: u64,
    /// When the task will next look, if it has reason to.
    alarm: Option<Instant>,
}

#[derive(Clone, Copy)]
struct Shift {
    first_deadline: Instant,
    deadline: Instant,
    /// The time that is left, while the timer is paused.
    left: Option<Duration>,
}

impl State {
    /// Where a timer is among the entries now.
    fn place(&self, key: TimerKey) -> TimerKey {
        self.shifts.get(&key.1).map_or(key, |shift| (shift.deadline, key.1))
    }

    fn shift(&mut self, key: TimerKey, deadline: Instant, left: Option<Duration>) {
        if let Some(entry) = self.entries.remove(&self.place(key)) {
            self.entries.insert((deadline, key.1), entry);
            self.shifts.insert(key.1, Shift { first_deadline: key.0, deadline, left });
        }
    }

    fn paused(&self, key: TimerKey) -> Option<Duration> {
        self.shifts.get(&key.1)?.left
    }
}

/// What the timers' task does next.
#[must_use]
enum Next {
    LookAgain,
    SleepUntil(Instant),
    AwaitTimer,
}

impl Timers {
    pub(crate) fn len(&self) -> usize {
        self.state.lock().entries.len()
    }

    pub(crate) fn remove(&self, key: TimerKey) -> Option<Entry> {
        let mut state = self.state.lock();
        let place = state.place(key);
        state.shifts.remove(&key.1);
        state.entries.remove(&place)
    }

    /// Stops the clock for these timers.
    pub(crate) fn pause(&self, keys: impl Iterator<Item = TimerKey>) {
        let (mut state, now) = (self.state.lock(), Instant::now());
        for key in keys {
            let left = state.place(key).0.saturating_duration_since(now);
            state.shift(key, now + LONGEST, Some(left));
        }
    }

    /// Starts it again, for those that are paused.
    pub(crate) fn resume(node: &Node, keys: impl Iterator<Item = TimerKey>) {
        let (mut state, now) = (node.core.timers.state.lock(), Instant::now());
        for key in keys {
            if let Some(left) = state.paused(key) {
                state.shift(key, now + left, None);
            }
        }
        let node = node.clone();
        slice::defer(move || node.core.timers.earlier.notify_one());
    }

    pub(crate) fn is_paused(&self, key: TimerKey) -> bool {
        self.state.lock().paused(key).is_some()
    }

    pub(crate) fn clear(&self) {
        let entries = std::mem::take(&mut self.state.lock().entries);
        drop(entries);
    }

    /// Fires the first timer if it is due.
    fn fire_first(&self) -> Next {
        let _firing = self.firing.lock();
        let mut state = self.state.lock();
        state.alarm = state.entries.first_key_value().map(|((deadline, _), _)| *deadline);
        let alarm = state.alarm;
        let due = state.entries.first_entry().filter(|first| first.key().0 <= Instant::now());
        let Some(due) = due else { return alarm.map_or(Next::AwaitTimer, Next::SleepUntil) };
        let (key, entry) = due.remove_entry();
        let key = state.shifts.remove(&key.1).map_or(key, |shift| (shift.first_deadline, key.1));
        drop(state);
        entry.disown(key);
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| (entry.send)(key))) {
            let reason = Reason::from_panic(&*panic);
            tracing::error!(%reason, "a timer's message could not be sent");
        }
        Next::LookAgain
    }
}

impl Entry {
    fn disown(&self, key: TimerKey) {
        if let Some(mut ties) = self.owner.as_ref().and_then(|owner| owner.ties()) {
            ties.get().timers.remove(&key);
        }
    }
}

/// The task that fires a node's timers.
pub(crate) async fn run(node: Node) {
    let timers = &node.core.timers;
    loop {
        match timers.fire_first() {
            Next::LookAgain => tokio::task::coop::consume_budget().await,
            Next::SleepUntil(alarm) => {
                drop(tokio::time::timeout_at(alarm, timers.earlier.notified()).await);
            }
            Next::AwaitTimer => timers.earlier.notified().await,
        }
    }
}

/// A message that is waiting for its time. Dropping this handle leaves the timer running.
///
/// ```
/// use std::time::Duration;
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let node = trapline::NodeBuilder::new().start().await?;
/// let mailbox = node.mailbox::<String>();
/// let timer = mailbox.send_after(Duration::from_secs(3600), "an hour has passed".into());
/// assert!(timer.cancel());
/// assert_eq!(timer.remaining(), None);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Timer {
    node: Node,
    key: TimerKey,
    /// `None` for Erlang's timers, whose messages stay once they are sent.
    delivery: Option<Arc<OnceLock<Delivery>>>,
}

/// Where a timer that has fired has put its message.
struct Delivery {
    receiver: Weak<Pcb>,
    /// The message's number is one of these.
    numbers: Range<u64>,
}

/// Marks a timer's message. Monitors count their marks up from 1, so these count down.
fn tag((_, number): TimerKey) -> u32 {
    u32::MAX - number as u16 as u32
}

impl Timer {
    /// `send` sends the message to `to`, with the tag that it is given.
    pub(crate) fn start(
        node: &Node,
        owner: Option<Arc<Pcb>>,
        to: Dest,
        delay: Duration,
        send: impl FnOnce(u32) + Send + 'static,
    ) -> Self {
        let delivery = Arc::<OnceLock<_>>::default();
        let (its_node, record) = (node.clone(), Arc::clone(&delivery));
        let fire = move |key| {
            let receiver = its_node.core.local(to).filter(|receiver| !receiver.is_bytecode());
            let Some(receiver) = receiver else { return send(0) };
            let first = receiver.inbox.next_number();
            send(tag(key));
            let numbers = first..receiver.inbox.next_number();
            record.get_or_init(|| Delivery { receiver: Arc::downgrade(&receiver), numbers });
        };
        let timer = Self::start_at(node, owner, Instant::now() + delay.min(LONGEST), fire);
        Self { delivery: Some(delivery), ..timer }
    }

    pub(crate) fn start_at(
        node: &Node,
        owner: Option<Arc<Pcb>>,
        deadline: Instant,
        send: impl FnOnce(TimerKey) + Send + 'static,
    ) -> Self {
        reductions::spend(1);
        let entry = Entry { owner: owner.clone(), send: Box::new(send) };
        let mut ties = owner.as_ref().map(|owner| owner.ties());
        let mut state = node.core.timers.state.lock();
        state.created += 1;
        let timer = Self::with_key(node, (deadline, state.created));
        match &mut ties {
            _ if node.core.is_closed() => return timer,
            Some(None) => return timer,
            Some(Some(ties)) => drop(ties.get().timers.insert(timer.key)),
            None => {}
        }
        state.entries.insert(timer.key, entry);
        if state.alarm.is_none_or(|alarm| deadline < alarm) {
            state.alarm = Some(deadline);
            let node = node.clone();
            slice::defer(move || node.core.timers.earlier.notify_one());
        }
        timer
    }

    pub(crate) fn with_key(node: &Node, key: TimerKey) -> Self {
        Self { node: node.clone(), key, delivery: None }
    }

    pub(crate) fn key(&self) -> TimerKey {
        self.key
    }

    /// Stops the timer, and returns whether that was in time. A message that waits in the
    /// mailbox of a Rust process on this node is taken back, so it is too late only once the message
    /// has been received, or has gone to Erlang code or to another node.
    pub fn cancel(&self) -> bool {
        let timers = &self.node.core.timers;
        let Some(entry) = timers.remove(self.key) else {
            drop(timers.firing.lock());
            let delivery = self.delivery.as_ref().and_then(|delivery| delivery.get());
            return delivery.is_some_and(|Delivery { receiver, numbers }| {
                receiver.upgrade().is_some_and(|it| it.withdraw(numbers.clone(), tag(self.key)))
            });
        };
        entry.disown(self.key);
        true
    }

    /// The time left, unless the timer has fired or been cancelled.
    pub fn remaining(&self) -> Option<Duration> {
        let state = self.node.core.timers.state.lock();
        let place =
            Some(state.place(self.key)).filter(|place| state.entries.contains_key(place))?;
        state.paused(self.key).or_else(|| Some(place.0.saturating_duration_since(Instant::now())))
    }
}

impl fmt::Debug for Timer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timer").field("remaining", &self.remaining()).finish()
    }
}
