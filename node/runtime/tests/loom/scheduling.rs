//! Wake-ups race with each other, with the end of a slice, and with a scheduler that parks.

use std::sync::Arc;

use loom::cell::UnsafeCell;
use loom::thread;

use crate::bounded_model;
use crate::queue::{LowPriority, Priority, RunQueue};
use crate::state::{AfterSlice, AfterWake, Phase, State};
use crate::station::{Parking, Station};
use crate::sync::{Alarm, AtomicBool, Ordering::Relaxed};

fn wake_twice(state: &Arc<State>) -> impl FnOnce() -> usize + use<> {
    let wakers = [(); 2].map(|()| {
        let state = Arc::clone(state);
        thread::spawn(move || usize::from(state.wake() == AfterWake::Enqueue))
    });
    || wakers.into_iter().map(|waker| waker.join().unwrap()).sum()
}

#[test]
fn s2_racing_wakes_queue_a_waiting_process_once() {
    loom::model(|| {
        let state = Arc::new(State::waiting());
        assert_eq!(wake_twice(&state)(), 1);
        assert_eq!(state.phase(), Phase::Queued);
    });
}

#[test]
fn s2_wakes_that_race_the_end_of_a_slice_queue_the_process_once() {
    loom::model(|| {
        let state = Arc::new(State::woken());
        state.begin();
        let by_wakers = wake_twice(&state);
        let by_scheduler = usize::from(state.end() == AfterSlice::Requeue);
        assert_eq!(by_scheduler + by_wakers(), 1);
        assert_eq!(state.phase(), Phase::Queued);
    });
}

#[test]
fn s2_a_wake_that_finds_the_process_queued_is_seen_by_its_slice() {
    loom::model(|| {
        let shared = Arc::new((State::woken(), AtomicBool::new(false)));
        let (state, news) = &*shared;
        let waker = thread::spawn({
            let shared = Arc::clone(&shared);
            move || {
                shared.1.store(true, Relaxed);
                shared.0.wake()
            }
        });
        state.begin();
        let seen = news.load(Relaxed);
        let requeued = state.end() == AfterSlice::Requeue;
        assert!(waker.join().unwrap() == AfterWake::Enqueue || requeued || seen);
    });
}

#[test]
fn s2_a_slice_on_another_thread_follows_the_last_one() {
    loom::model(|| {
        // loom fails the model if two accesses to the cell aren't ordered.
        let shared = loom::sync::Arc::new((State::woken(), UnsafeCell::new(())));
        let slice = |(state, memory): &(State, UnsafeCell<()>)| {
            state.begin();
            memory.with_mut(|_| ());
            state.end()
        };
        let other = thread::spawn({
            let shared = shared.clone();
            move || (shared.0.wake() == AfterWake::Enqueue).then(|| slice(&shared))
        });
        let first = slice(&shared);
        assert!(other.join().unwrap().is_none() || first == AfterSlice::Leave);
    });
}

fn station() -> Arc<Station<u8>> {
    Arc::new(Station::new(RunQueue::new(2000, LowPriority::Classic)))
}

fn push(station: &Arc<Station<u8>>, process: u8) -> thread::JoinHandle<()> {
    let station = Arc::clone(station);
    thread::spawn(move || {
        station.push(Priority::Normal, [process]).into_iter().for_each(|sleeper| sleeper.wake());
    })
}

/// The scheduler's loop, as far as its next process.
fn next_or_park(station: &Station<u8>) -> u8 {
    let (alarm, waker) = Alarm::new();
    loop {
        if let Some(process) = station.next(None) {
            return process;
        }
        if station.park(&waker) == Parking::Parked {
            alarm.sleep();
        }
    }
}

#[test]
fn s8_a_scheduler_that_parks_as_work_arrives_runs_it() {
    bounded_model(|| {
        let station = station();
        let pushers = [push(&station, 1), push(&station, 2)];
        assert_eq!(next_or_park(&station) + next_or_park(&station), 3);
        pushers.into_iter().for_each(|pusher| pusher.join().unwrap());
        assert_eq!((station.len(), station.is_parked()), (0, false));
    });
}

#[test]
fn s8_a_process_goes_to_its_scheduler_or_to_a_thief() {
    loom::model(|| {
        let station = station();
        assert!(station.push(Priority::Normal, [1]).is_none());
        let thief = thread::spawn({
            let station = Arc::clone(&station);
            move || station.steal(1).map(|(_, stolen)| stolen[0])
        });
        assert_eq!(station.next(None).xor(thief.join().unwrap()), Some(1));
    });
}
