//! A message or a kill arrives just as the receiver starts to wait.

use std::sync::Arc;

use loom::thread::{self, JoinHandle};

use crate::bounded_model;
use crate::gate::Entry;
use crate::inbox::{Fetched, Held, Inbox, Pushed, Sleeper};
use crate::list::{Message, Queue};
use crate::state::{AfterSlice, AfterWake, State};
use crate::sync::Alarm;

/// The parts of a process that waking touches. Its methods take the steps that `Pcb`'s do.
struct Process {
    state: State,
    inbox: Inbox,
    held: Held,
}

#[derive(Debug, PartialEq)]
enum Slice {
    Waits(AfterSlice),
    Exits,
}

impl Process {
    fn queued() -> Arc<Self> {
        Arc::new(Self { state: State::woken(), inbox: Inbox::default(), held: Held::default() })
    }

    /// Returns whether the sender is to queue the process.
    fn send(&self, number: u8) -> bool {
        let Pushed::Queued { wake, .. } =
            self.inbox.push(Message::new(number, 0), &self.held, || Entry::Exempt)
        else {
            return false;
        };
        let enqueue = wake.owner && self.state.wake() == AfterWake::Enqueue;
        wake.wake_others();
        enqueue
    }

    fn kill(&self) -> bool {
        self.state.set_exiting();
        self.inbox.close().wake_others();
        self.state.wake() == AfterWake::Enqueue
    }

    /// One slice of a process that receives for ever.
    fn run(&self, queue: &mut Queue) -> Slice {
        self.state.begin();
        while self.inbox.fetch(queue, &self.held, Some(Sleeper::Owner)) == Fetched::More {}
        if self.state.is_exiting() { Slice::Exits } else { Slice::Waits(self.state.end()) }
    }

    /// Runs the process until it is in no queue, and returns whether it has exited.
    fn run_while_queued(&self, queue: &mut Queue) -> bool {
        loop {
            match self.run(queue) {
                Slice::Waits(AfterSlice::Requeue) => {}
                last => return last == Slice::Exits,
            }
        }
    }

    /// Waits as a task does, on a waker of its own.
    fn wait_as_task(&self, queue: &mut Queue) -> Fetched {
        let ((alarm, waker), mut key) = (Alarm::new(), None);
        loop {
            match self.inbox.fetch(queue, &self.held, Some(Sleeper::Other(&waker, &mut key))) {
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
        assert!(process.state.is_exiting());
        killer.join().unwrap();
    });
}
