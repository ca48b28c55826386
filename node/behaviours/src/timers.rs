//! A process's timers by key, which fire once or again and again.
//!
//! A timer's message is lazy, so the timer learns when a receive has reached it, and a periodic one
//! is set again only then. Whether the message has been taken too is [asked of the mailbox](Tag).

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use trapline_runtime::Process;
use trapline_runtime::internal::behaviours::{Message, Pcb, TimerKey};
use trapline_term::Term;

use crate::tag::Tag;

/// The clock's resolution.
const SHORTEST_PERIOD: Duration = Duration::from_millis(1);
/// As good as never, and safe to add to any instant.
const LONGEST: Duration = Duration::from_hours(30 * 365 * 24);

/// A process's timers that have keys, which may be any term.
///
/// ```
/// use std::time::Duration;
/// use trapline::{Process, Timers};
///
/// enum Editor { Typed(char), Save, Blink }
///
/// #[trapline::process]
/// async fn editor(p: Process<Editor>) {
///     let timers = Timers::of(&p);
///     timers.every("blink", Duration::from_millis(500), || Editor::Blink);
///     loop {
///         match p.receive().await {
///             Editor::Typed(_) => timers.once("save", Duration::from_secs(2), Editor::Save),
///             Editor::Save => println!("two seconds after the last key"),
///             Editor::Blink => {}
///         }
///     }
/// }
/// ```
///
/// Starting a timer replaces any other with its key. A timer that has been cancelled or replaced is
/// never received, even if it has fired. The timers belong to the process and end with it, so this
/// handle need not be kept.
pub struct Timers<'a, M>(&'a Process<M>);

#[derive(Default)]
struct Table {
    by_key: HashMap<Term, Arc<Timer>>,
}

struct Timer {
    tag: Tag,
    period: Option<Duration>,
    message: Box<dyn Fn(Arc<Timer>, Arc<Pcb>) -> Message + Send + Sync>,
    /// A receive takes this under the mailbox's lock, so the mailbox is never searched under it.
    state: Mutex<State>,
}

struct State {
    phase: Phase,
    due: Instant,
    /// The numbers among which its last two messages are. A priority server's message is in neither
    /// of its queues for a moment, so the one before the last may have been overlooked.
    numbers: Range<u64>,
    /// Where the numbers of the last one start.
    last: Option<u64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Set(TimerKey),
    Sent,
    Reached,
    Cancelled,
}

impl<'a, M: Send + 'static> Timers<'a, M> {
    /// The timers of this process.
    pub fn of(process: &'a Process<M>) -> Self {
        Self(process)
    }

    /// Has `message` arrive after `delay`.
    pub fn once(&self, key: impl Into<Term>, delay: Duration, message: M) {
        let mut message = Some(message);
        self.start(key.into(), delay, None, move || message.take().expect("it is sent once"));
    }

    /// Has what `message` makes arrive at each multiple of `period` from now, which is 1 ms at least.
    ///
    /// A tick is left out if the last one has not been received yet. So ticks never pile up, and a
    /// late one doesn't shift those after it.
    pub fn every(
        &self,
        key: impl Into<Term>,
        period: Duration,
        message: impl FnMut() -> M + Send + 'static,
    ) {
        let period = period.clamp(SHORTEST_PERIOD, LONGEST);
        self.start(key.into(), period, Some(period), message);
    }

    /// Stops a timer, and returns whether a message would still have been received from it.
    pub fn cancel(&self, key: impl Into<Term>) -> bool {
        let timer = self.table().lock().by_key.remove(&key.into());
        timer.is_some_and(|timer| timer.cancel(&self.0.pcb))
    }

    /// Whether a message is still to be received from this timer.
    pub fn is_active(&self, key: impl Into<Term>) -> bool {
        let timer = self.table().lock().by_key.get(&key.into()).cloned();
        timer.is_some_and(|timer| !timer.is_spent(&self.0.pcb))
    }

    fn start(
        &self,
        key: Term,
        delay: Duration,
        period: Option<Duration>,
        make: impl FnMut() -> M + Send + 'static,
    ) {
        let (owner, make) = (&self.0.pcb, Arc::new(Mutex::new(make)));
        let message = Box::new(move |timer: Arc<Timer>, owner: Arc<Pcb>| {
            let make = Arc::clone(&make);
            Message::lazy(move || {
                timer.reached(&owner);
                make.lock()()
            })
        });
        let due = Instant::now() + delay.min(LONGEST);
        let state = Mutex::new(State { phase: Phase::Sent, due, numbers: 0..0, last: None });

        let table = self.table();
        let mut table = table.lock();
        table.sweep(owner);
        let timer = Arc::new(Timer { tag: Tag::new(owner), period, message, state });
        let replaced = table.by_key.insert(key, Arc::clone(&timer));
        timer.set(&mut timer.state.lock(), owner);
        drop(table);
        replaced.inspect(|replaced| _ = replaced.cancel(owner));
    }

    /// A process that has exited gets an empty one.
    fn table(&self) -> Arc<Mutex<Table>> {
        self.0.pcb.update(|relations| Arc::clone(relations.local_mut())).unwrap_or_default()
    }
}

impl Table {
    /// Forgets the timers that are spent. Doing so only when the map is about to grow keeps a start's
    /// cost constant.
    fn sweep(&mut self, owner: &Arc<Pcb>) {
        if self.by_key.len() < self.by_key.capacity() {
            return;
        }
        let mut all: Vec<_> = self.by_key.drain().collect();
        // In this order the mailbox is walked once.
        all.sort_by_cached_key(|(_, timer)| timer.state.lock().numbers.start);
        all.retain(|(_, timer)| !timer.is_spent(owner));
        self.by_key = HashMap::with_capacity(2 * all.len());
        self.by_key.extend(all);
    }
}

impl Timer {
    fn set(self: &Arc<Self>, state: &mut State, owner: &Arc<Pcb>) {
        let (timer, to) = (Arc::clone(self), Arc::clone(owner));
        let fire = move |_| timer.fire(&to);
        state.phase = Phase::Set(owner.core().start_timer(Some(owner.clone()), state.due, fire));
    }

    /// Sets a periodic timer for the first multiple of its period that is still to come.
    fn repeat(self: &Arc<Self>, state: &mut State, owner: &Arc<Pcb>) {
        if let Some(period) = self.period {
            let now = Instant::now();
            let late = now.duration_since(state.due).as_nanos() % period.as_nanos();
            state.due = now + period - Duration::from_nanos_u128(late);
            self.set(state, owner);
        }
    }

    fn fire(self: &Arc<Self>, owner: &Arc<Pcb>) {
        let is_queued = self.is_queued(owner);
        let mut state = self.state.lock();
        match state.phase {
            Phase::Cancelled => {}
            _ if is_queued => self.repeat(&mut state, owner),
            _ => {
                let first = owner.mailbox().next_number();
                self.tag.deliver(owner, (self.message)(Arc::clone(self), Arc::clone(owner)));
                let earlier = state.last.replace(first).unwrap_or(first);
                state.numbers = earlier..owner.mailbox().next_number();
                state.phase = Phase::Sent;
            }
        }
    }

    fn reached(self: &Arc<Self>, owner: &Arc<Pcb>) {
        let mut state = self.state.lock();
        if state.phase == Phase::Sent {
            state.phase = Phase::Reached;
            self.repeat(&mut state, owner);
        }
    }

    /// Whether its message is in the mailbox.
    fn is_queued(&self, owner: &Arc<Pcb>) -> bool {
        let numbers = self.state.lock().numbers.clone();
        self.tag.count(owner, numbers) > 0
    }

    fn is_spent(&self, owner: &Arc<Pcb>) -> bool {
        let phase = self.state.lock().phase;
        phase == Phase::Reached && !self.is_queued(owner)
    }

    fn cancel(&self, owner: &Arc<Pcb>) -> bool {
        let mut state = self.state.lock();
        let (phase, numbers) =
            (std::mem::replace(&mut state.phase, Phase::Cancelled), state.numbers.clone());
        drop(state);
        if let Phase::Set(key) = phase {
            owner.core().cancel_timer(key);
        }
        self.tag.withdraw(owner, numbers) || matches!(phase, Phase::Set(_))
    }
}

impl<M> fmt::Debug for Timers<'_, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Timers").field(self.0).finish()
    }
}
