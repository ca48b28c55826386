//! A sender reaches the bound just as the owner makes room, starts to wait or exits.

use std::sync::Arc;

use loom::thread;
use trapline_types::Bound;

use crate::Runnable;
use crate::inbox::{Counts, Fetched, Inbox, Sleeper, Stopped};
use crate::list::{Message, Queue};
use crate::sync::Alarm;
use crate::wait_queue::{Admitted, Entry, Ticket};

struct Mailbox {
    inbox: Inbox<Runnable>,
    counts: Counts,
}

impl Mailbox {
    /// A mailbox that is at its bound, with its private queue.
    fn full() -> (Arc<Self>, Queue) {
        let (mailbox, mut queue) =
            (Self { inbox: Inbox::new(), counts: Counts::default() }, Queue::default());
        release(mailbox.inbox.set_bound(Some(Bound::wait(1)), &mailbox.counts));
        assert!(mailbox.offer().is_none());
        assert_eq!(mailbox.inbox.fetch(&mut queue, &mailbox.counts, None), Fetched::More);
        (Arc::new(mailbox), queue)
    }

    /// Returns a ticket if the message has to wait.
    fn offer(&self) -> Option<Ticket> {
        match self.inbox.push(Message::new((), 0), &self.counts, || Entry::Waits) {
            Ok((_, sleepers)) => sleepers.others.wake(),
            Err(stopped) => {
                if let Stopped::Waiting(ticket) = *stopped {
                    return Some(ticket);
                }
            }
        }
        None
    }

    /// Returns when the message has left the wait queue.
    fn send(&self) {
        let Some(ticket) = self.offer() else { return };
        let (alarm, waker) = Alarm::new();
        while self.inbox.wait(&ticket, &waker) {
            alarm.sleep();
        }
    }

    fn take(&self, queue: &mut Queue) {
        queue.unlink();
        self.counts.update(queue);
        release(self.inbox.admit(&self.counts));
    }

    fn len(&self) -> usize {
        self.inbox.lock().len(&self.counts)
    }
}

fn release(admitted: Admitted<Runnable>) {
    admitted.senders.into_iter().for_each(|sender| sender.wake());
    admitted.sleepers.into_iter().for_each(|sleepers| sleepers.others.wake());
}

fn beside<T: 'static>(mailbox: &Arc<Mailbox>, code: fn(&Mailbox) -> T) -> thread::JoinHandle<T> {
    let mailbox = Arc::clone(mailbox);
    thread::spawn(move || code(&mailbox))
}

#[test]
fn m7_room_that_is_made_as_a_sender_comes_is_used() {
    loom::model(|| {
        let (mailbox, mut queue) = Mailbox::full();
        let sender = beside(&mailbox, Mailbox::send);
        mailbox.take(&mut queue);
        sender.join().unwrap();
        assert_eq!(mailbox.len(), 1);
    });
}

#[test]
fn m7_an_owner_that_waits_with_no_match_gets_the_next_message() {
    loom::model(|| {
        let (mailbox, mut queue) = Mailbox::full();
        let sender = beside(&mailbox, Mailbox::send);
        let ((alarm, waker), mut key) = (Alarm::new(), None);
        loop {
            release(mailbox.inbox.admit_one(&mailbox.counts));
            let sleeper = Some(Sleeper::Other(&waker, &mut key));
            match mailbox.inbox.fetch(&mut queue, &mailbox.counts, sleeper) {
                Fetched::Nothing => alarm.sleep(),
                _ => break,
            }
        }
        sender.join().unwrap();
        assert_eq!(mailbox.len(), 2);
    });
}

#[test]
fn m7_a_send_that_is_given_up_has_happened_whole_or_not_at_all() {
    loom::model(|| {
        let (mailbox, mut queue) = Mailbox::full();
        let sender = beside(&mailbox, |mailbox| {
            mailbox.offer().is_some_and(|ticket| mailbox.inbox.leave(&ticket).is_some())
        });
        mailbox.take(&mut queue);
        let returned = sender.join().unwrap();
        assert_eq!(mailbox.len() + usize::from(returned), 1);
    });
}

#[test]
fn m7_a_waiting_send_ends_with_its_receiver() {
    loom::model(|| {
        let (mailbox, _queue) = Mailbox::full();
        let sender = beside(&mailbox, Mailbox::send);
        let (arrivals, _, waiting) = mailbox.inbox.drain().unwrap_or_default();
        waiting.into_iter().for_each(release);
        sender.join().unwrap();
        assert_eq!(arrivals.map(|list| list.len()), [0, 0]);
    });
}
