//! A push races with a scheduler that parks, and with a thief.

use std::sync::Arc;

use loom::thread;

use crate::bounded_model;
use crate::queue::{LowPriority, Priority, RunQueue};
use crate::station::{Parking, Station};
use crate::sync::Alarm;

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
        if let Some(process) = station.next() {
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
        assert_eq!(station.next().xor(thief.join().unwrap()), Some(1));
    });
}
