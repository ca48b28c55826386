//! A mailbox's private queue.

use crate::list::{List, Message, Queue};

fn numbered(number: u64) -> Message {
    let mut message = Message::new(number.to_string(), 0);
    message.stamp_mut().number = number;
    message
}

/// Every sequence of six operations, against a `Vec`.
#[test]
fn a_queue_behaves_like_a_vector() {
    const OPERATIONS: u32 = 6;
    for mut script in 0..OPERATIONS.pow(6) {
        let (mut queue, mut model, mut at, mut next) = (Queue::default(), vec![], 0, 0);
        for _ in 0..6 {
            match script % OPERATIONS {
                0 => {
                    let mut arrivals = List::default();
                    (next..next + 2).for_each(|number| arrivals.push(numbered(number)));
                    queue.splice(&mut arrivals);
                    model.extend(next..next + 2);
                    next += 2;
                }
                1 => {
                    queue.advance();
                    at = model.len().min(at + 1);
                }
                2 => {
                    let expected = (at < model.len()).then(|| model.remove(at).to_string());
                    assert_eq!(queue.unlink().and_then(|mut m| m.take::<String>()), expected);
                }
                3 => queue.unlink().into_iter().for_each(|message| queue.insert(message)),
                4 => assert_eq!(queue.mark_end(), model.last().map_or(0, |last| last + 1)),
                _ => {
                    queue.seek(next / 2);
                    at = model.partition_point(|&number| number < next / 2);
                }
            }
            script /= OPERATIONS;
            assert_eq!(queue.current().map(|cell| cell.stamp().number), model.get(at).copied());
            assert_eq!(queue.list().len(), model.len());
        }
    }
}

#[test]
fn advancing_stops_at_a_wanted_message_another_type_or_the_limit() {
    let (mut queue, mut arrivals) = (Queue::default(), List::default());
    (0..5).for_each(|number| arrivals.push(numbered(number)));
    arrivals.push(Message::new(5_u8, 0));
    queue.splice(&mut arrivals);
    assert_eq!(queue.advance_while(9, |text: &String| text != "0"), (0, None));
    assert_eq!(queue.advance_while(9, |text: &String| text != "2"), (2, Some(1)));
    assert_eq!(queue.advance_while(1, |_: &String| true), (1, Some(2)));
    assert_eq!(queue.advance_while(9, |_: &String| true), (2, Some(4)));
    assert_eq!(queue.unlink().and_then(|mut message| message.take()), Some(5_u8));
}
