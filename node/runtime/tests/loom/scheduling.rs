//! A push races with a scheduler that parks, and with a thief.

use std::sync::Arc;

use loom::thread;
use trapline_types::{LowPriority, Priority};

use crate::bounded_model;
use crate::priority::Levels;
use crate::run_queue::{Parking, RunQueue};
use crate::sync::Alarm;

fn run_queue() -> Arc<RunQueue<u8>> {
    Arc::new(RunQueue::new(Levels::new(2000, LowPriority::Classic)))
}

fn push(queue: &Arc<RunQueue<u8>>, process: u8) -> thread::JoinHandle<()> {
    let queue = Arc::clone(queue);
    thread::spawn(move || {
        queue.push(Priority::Normal, [process]).into_iter().for_each(|sleeper| sleeper.wake());
    })
}

/// The scheduler's loop, as far as its next process.
fn next_or_park(queue: &RunQueue<u8>) -> u8 {
    let (alarm, waker) = Alarm::new();
    loop {
        if let Some(process) = queue.next() {
            return process;
        }
        if queue.park(&waker) == Parking::Parked {
            alarm.sleep();
        }
    }
}

#[test]
fn s8_a_scheduler_that_parks_as_work_arrives_runs_it() {
    bounded_model(|| {
        let queue = run_queue();
        let pushers = [push(&queue, 1), push(&queue, 2)];
        assert_eq!(next_or_park(&queue) + next_or_park(&queue), 3);
        pushers.into_iter().for_each(|pusher| pusher.join().unwrap());
        assert_eq!((queue.len(), queue.is_parked()), (0, false));
    });
}

#[test]
fn s8_a_process_goes_to_its_scheduler_or_to_a_thief() {
    loom::model(|| {
        let queue = run_queue();
        assert!(queue.push(Priority::Normal, [1]).is_none());
        let thief = thread::spawn({
            let queue = Arc::clone(&queue);
            move || queue.steal(1).map(|(_, stolen)| stolen[0])
        });
        assert_eq!(queue.next().xor(thief.join().unwrap()), Some(1));
    });
}
