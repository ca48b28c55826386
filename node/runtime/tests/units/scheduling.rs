//! The order of a run queue, and a scheduler's busy time.

use std::thread::sleep;
use std::time::{Duration, Instant};

use trapline_types::{LowPriority, Priority};

use crate::load::Load;
use crate::priority::Levels;

#[test]
fn s8_a_thief_takes_the_oldest_of_the_highest_priority() {
    let mut queue = Levels::new(2000, LowPriority::Classic);
    queue.push(Priority::Normal, "normal");
    for process in ["first", "second", "third"] {
        queue.push(Priority::High, process);
    }
    assert_eq!(queue.steal(2), Some((Priority::High, vec!["first", "second"])));
    assert_eq!(queue.steal(2), Some((Priority::High, vec!["third"])));
    assert_eq!(queue.steal(2), Some((Priority::Normal, vec!["normal"])));
    assert_eq!(queue.steal(2), None);
}

#[test]
fn busy_time_grows_during_work_and_only_then() {
    const NAP: Duration = Duration::from_millis(2);
    let (start, load) = (Instant::now(), Load::new());
    sleep(NAP);
    assert_eq!(load.busy_time(), Duration::ZERO);
    load.begin_work();
    sleep(NAP);
    assert!(load.busy_time() >= NAP);
    load.end_work();
    let first = load.busy_time();
    sleep(NAP);
    assert_eq!(load.busy_time(), first);
    load.begin_work();
    sleep(NAP);
    load.end_work();
    assert!((first + NAP..=start.elapsed() - 2 * NAP).contains(&load.busy_time()));
}
