//! A node's timers: entries in the order of their deadlines, and the task that fires them.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::task::{Poll, Waker};
use std::time::Duration;

use parking_lot::{Mutex, ReentrantMutex};
use tokio::time::Instant;

use super::slice;
use crate::base::Deadline;

/// As good as never, and safe to add to any instant.
pub(crate) const LONGEST: Duration = Duration::from_hours(30 * 365 * 24);

/// A timer's first deadline and its number. Timers fire in the order of their keys.
pub type TimerKey = (Instant, u64);

/// The timers of a node, each with an `E`.
pub struct Timers<E> {
    state: Mutex<State<E>>,
    /// Held from a timer's removal until it has fired.
    firing: ReentrantMutex<()>,
}

struct State<E> {
    /// By present deadline and number, with the first deadline.
    entries: BTreeMap<TimerKey, (Instant, E)>,
    /// The present deadline of each timer that has been paused, and the time left while it is.
    moved: BTreeMap<u64, (Instant, Option<Duration>)>,
    created: u64,
    /// The firing task's waker, and when it will look again unless it is woken.
    sleeper: Option<(Waker, Option<Instant>)>,
}

impl<E> State<E> {
    fn present(&self, key: TimerKey) -> TimerKey {
        self.moved.get(&key.1).map_or(key, |&(deadline, _)| (deadline, key.1))
    }

    fn paused(&self, key: TimerKey) -> Option<Duration> {
        self.moved.get(&key.1)?.1
    }

    fn insert(&mut self, key: TimerKey, entry: (Instant, E)) {
        self.entries.insert(key, entry);
        if let Some((waker, _)) = self.sleeper.take_if(|(_, at)| at.is_none_or(|at| key.0 < at)) {
            slice::defer(|| waker.wake());
        }
    }

    fn reschedule(&mut self, key: TimerKey, deadline: Instant, left: Option<Duration>) {
        if let Some(entry) = self.entries.remove(&self.present(key)) {
            self.moved.insert(key.1, (deadline, left));
            self.insert((deadline, key.1), entry);
        }
    }
}

impl<E> Timers<E> {
    pub(crate) fn new() -> Self {
        let (entries, moved, created, sleeper) = Default::default();
        let state = Mutex::new(State { entries, moved, created, sleeper });
        Self { state, firing: ReentrantMutex::new(()) }
    }

    pub(crate) fn len(&self) -> usize {
        self.state.lock().entries.len()
    }

    /// Makes a key, and enters what `entry` makes of it, if anything, before any timer can fire.
    pub(crate) fn start(&self, at: Instant, entry: impl FnOnce(TimerKey) -> Option<E>) -> TimerKey {
        let mut state = self.state.lock();
        state.created += 1;
        let key = (at, state.created);
        entry(key).into_iter().for_each(|entry| state.insert(key, (at, entry)));
        key
    }

    pub(crate) fn remove(&self, key: TimerKey) -> Option<E> {
        let mut state = self.state.lock();
        let present = state.present(key);
        state.moved.remove(&key.1);
        state.entries.remove(&present).map(|(_, entry)| entry)
    }

    /// Returns once a timer that is firing has done so.
    pub(crate) fn wait_for_firing(&self) {
        drop(self.firing.lock());
    }

    /// The time left, unless the timer has fired or been removed.
    pub fn remaining(&self, key: TimerKey) -> Option<Duration> {
        let state = self.state.lock();
        let ((deadline, _), _) = state.entries.get_key_value(&state.present(key))?;
        state.paused(key).or_else(|| Some(deadline.saturating_duration_since(Instant::now())))
    }

    /// Stops a timer's clock, or starts it again.
    pub fn set_paused(&self, key: TimerKey, is_paused: bool) {
        let (mut state, now) = (self.state.lock(), Instant::now());
        let left = state.present(key).0.saturating_duration_since(now);
        match state.paused(key) {
            None if is_paused => state.reschedule(key, now + LONGEST, Some(left)),
            Some(left) if !is_paused => state.reschedule(key, now + left, None),
            _ => {}
        }
    }

    pub fn is_paused(&self, key: TimerKey) -> bool {
        self.state.lock().paused(key).is_some()
    }

    pub(crate) fn clear(&self) {
        let entries = std::mem::take(&mut self.state.lock().entries);
        drop(entries);
    }

    /// Calls `fire` for each timer as it comes due, until the future is dropped.
    pub(crate) async fn run(&self, fire: impl Fn(TimerKey, E)) {
        let mut alarm = Deadline::NEVER;
        loop {
            poll_fn(|cx| {
                let _firing = self.firing.lock();
                let mut state = self.state.lock();
                let first = state.entries.first_key_value().map(|((deadline, _), _)| *deadline);
                if first.is_some_and(|first| first <= Instant::now())
                    && let Some(((_, number), (deadline, entry))) = state.entries.pop_first()
                {
                    state.moved.remove(&number);
                    drop(state);
                    fire((deadline, number), entry);
                    return Poll::Ready(());
                }
                state.sleeper = Some((cx.waker().clone(), first));
                drop(state);
                alarm.set(first);
                alarm.poll(cx)
            })
            .await;
            tokio::task::coop::consume_budget().await;
        }
    }
}
