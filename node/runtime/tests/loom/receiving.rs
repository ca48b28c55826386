//! A message, a wake or a kill arrives just as the receiver starts to wait.

use std::sync::Arc;

use loom::thread::{self, JoinHandle};

use crate::Runnable;
use crate::bounded_model;
use crate::inbox::{Counts, Fetched, Inbox, Sleeper};
use crate::list::{Message, Queue};
use crate::sync::{Alarm, AtomicBool, Ordering};
use crate::wait_queue::Entry;

/// The parts of a process that waking touches. Its methods take the steps that `Pcb`'s do.
struct Process {
    is_exiting: AtomicBool,
    inbox: Inbox<Runnable>,
    counts: Counts,
}

#[derive(Debug, PartialEq)]
enum Slice {
    Parks,
    Requeues,
    Exits,
}

impl Process {
    fn queued() -> Arc<Self> {
        Arc::new(Self { is_exiting: false.into(), inbox: Inbox::new(), counts: Counts::default() })
    }

    /// Returns whether the sender is to queue the process.
    fn send(&self, number: u8) -> bool {
        let Ok((_, wake)) =
            self.inbox.push(Message::new(number, 0), &self.counts, || Entry::Exempt)
        else {
            return false;
        };
        wake.others.wake();
        wake.owner.is_some()
    }

    fn wake(&self) -> bool {
        self.inbox.lock().wake(&self.counts).is_some()
    }

    fn kill(&self) -> bool {
        self.is_exiting.store(true, Ordering::Release);
        self.inbox.close().wake();
        self.wake()
    }

    fn is_exiting(&self) -> bool {
        self.is_exiting.load(Ordering::Acquire)
    }

    /// One slice of a process that receives for ever, and matches nothing.
    fn run(&self, queue: &mut Queue) -> Slice {
        self.inbox.begin_slice(&self.counts);
        let expects_mail = self.counts.seems_idle();
        if !expects_mail {
            while self.inbox.fetch(queue, &self.counts, Some(Sleeper::Owner)) == Fetched::More {}
        }
        self.end_slice(expects_mail)
    }

    fn end_slice(&self, expects_mail: bool) -> Slice {
        if self.is_exiting() {
            return Slice::Exits;
        }
        match self.inbox.lock().park(Runnable, (), expects_mail, &self.counts) {
            Some(Runnable) => Slice::Requeues,
            None => Slice::Parks,
        }
    }

    /// Runs the process until it is in no queue, and returns whether it has exited.
    fn run_while_queued(&self, queue: &mut Queue) -> bool {
        loop {
            match self.run(queue) {
                Slice::Requeues => {}
                last => return last == Slice::Exits,
            }
        }
    }

    /// Waits as a task does, on a waker of its own.
    fn wait_as_task(&self, queue: &mut Queue) -> Fetched {
        let ((alarm, waker), mut key) = (Alarm::new(), None);
        loop {
            match self.inbox.fetch(queue, &self.counts, Some(Sleeper::Other(&waker, &mut key))) {
                Fetched::Nothing => alarm.sleep(),
                news => return news,
            }
        }
    }
}

fn meanwhile(process: &Arc<Process>, act: fn(&Process) -> bool) -> JoinHandle<bool> {
    let process = Arc::clone(process);
    thread::spawn(move || act(&process))
}

fn enqueues(threads: impl IntoIterator<Item = JoinHandle<bool>>) -> usize {
    threads.into_iter().map(|thread| usize::from(thread.join().unwrap())).sum()
}

#[test]
fn pitfall_16_messages_are_seen_or_queue_their_owner_once() {
    bounded_model(|| {
        let (process, mut queue) = (Process::queued(), Queue::default());
        let senders = [meanwhile(&process, |p| p.send(1)), meanwhile(&process, |p| p.send(2))];
        process.run_while_queued(&mut queue);
        match enqueues(senders) {
            0 => {}
            1 => assert!(!process.run_while_queued(&mut queue)),
            _ => panic!("the process is in two queues"),
        }
        assert_eq!(queue.list().len(), 2);
    });
}

#[test]
fn pitfall_16_a_message_is_seen_or_wakes_another_waker() {
    loom::model(|| {
        let (process, mut queue) = (Process::queued(), Queue::default());
        let sender = meanwhile(&process, |p| p.send(7));
        assert_eq!(process.wait_as_task(&mut queue), Fetched::More);
        assert_eq!(queue.unlink().unwrap().take::<u8>(), Some(7));
        assert_eq!(enqueues([sender]), 0);
    });
}

#[test]
fn pitfall_16_a_kill_is_seen_or_queues_the_owner_once() {
    bounded_model(|| {
        let (process, mut queue) = (Process::queued(), Queue::default());
        let others = [meanwhile(&process, Process::kill), meanwhile(&process, |p| p.send(1))];
        match (process.run_while_queued(&mut queue), enqueues(others)) {
            (true, 0) => {}
            (false, 1) => assert_eq!(process.run(&mut queue), Slice::Exits),
            (exited, queues) => panic!("exited: {exited}, and in {queues} queues"),
        }
    });
}

#[test]
fn pitfall_16_a_kill_is_seen_or_wakes_another_waker() {
    loom::model(|| {
        let process = Process::queued();
        let killer = meanwhile(&process, Process::kill);
        assert_eq!(process.wait_as_task(&mut Queue::default()), Fetched::Closed);
        assert!(process.is_exiting());
        killer.join().unwrap();
    });
}

#[test]
fn pitfall_16_a_message_that_another_receive_fetches_still_wakes_the_owner() {
    loom::model(|| {
        let (process, mut queue) = (Process::queued(), Queue::default());
        assert!(process.counts.seems_idle());
        let sender = meanwhile(&process, |p| p.send(1));
        let _ = process.inbox.fetch(&mut queue, &process.counts, None);
        let requeues = process.end_slice(true) == Slice::Requeues;
        assert_eq!(usize::from(requeues) + enqueues([sender]), 1);
    });
}

#[test]
fn s2_racing_wakes_queue_a_waiting_process_once() {
    loom::model(|| {
        let process = Process::queued();
        assert_eq!(process.end_slice(false), Slice::Parks);
        assert_eq!(enqueues([(); 2].map(|()| meanwhile(&process, Process::wake))), 1);
        assert!(!process.inbox.lock().resting().0);
    });
}

#[test]
fn s2_wakes_that_race_the_end_of_a_slice_queue_the_process_once() {
    loom::model(|| {
        let process = Process::queued();
        let wakers = [(); 2].map(|()| meanwhile(&process, Process::wake));
        let requeues = process.end_slice(false) == Slice::Requeues;
        assert_eq!(usize::from(requeues) + enqueues(wakers), 1);
        assert!(!process.inbox.lock().resting().0);
    });
}

#[test]
fn s2_a_wake_that_finds_the_process_queued_is_seen_by_its_slice_or_earns_another() {
    loom::model(|| {
        let (process, news) = (Process::queued(), Arc::new(AtomicBool::new(false)));
        let waker = thread::spawn({
            let (process, news) = (Arc::clone(&process), Arc::clone(&news));
            move || {
                news.store(true, Ordering::Relaxed);
                process.wake()
            }
        });
        process.inbox.begin_slice(&process.counts);
        let seen = news.load(Ordering::Relaxed);
        let requeues = process.end_slice(false) == Slice::Requeues;
        assert!(waker.join().unwrap() || requeues || seen);
    });
}
