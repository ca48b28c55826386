//! The order of a run queue.

use trapline_types::{LowPriority, Priority};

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
