//! How a bounded mailbox paces senders on other nodes. Their side is the [window](super::window).
//!
//! A process remembers each node that it has told of its window or of the lack of one, so that it
//! can tell of a change, and lift the window when it exits. Announcements are posted under the lock
//! of its relations, so none follows that.

use std::collections::BTreeMap;
use std::sync::Arc;

use trapline_term::Atom;
use trapline_types::{Bound, Epoch, NameError, Overflow, Room, Target};

use super::{CONTROL, Peer};
use crate::mailbox::Preview;
use crate::process::{Pcb, Relations};
use crate::signal::{Encoded, Payload, Signal};

/// After this many messages without a request for credit, the other node has lost the window: the
/// last holder of a name may have lifted it. This is more than any window holds.
const REMIND_AFTER: u32 = 2048;

/// The windows that a process has announced, by connection and address, each with the number of
/// messages that have come since.
#[derive(Default)]
struct Announced(BTreeMap<(Epoch, Target), (Arc<Peer>, u32)>);

impl Announced {
    fn tell(&self, room: Room) {
        self.0.iter().for_each(|(&(_, of), (to, _))| to.post(CONTROL, Signal::Room { of, room }));
    }
}

impl Drop for Announced {
    fn drop(&mut self) {
        self.tell(Room::Unbounded);
    }
}

/// What other nodes are to know of the bound.
fn room_of(process: &Arc<Pcb>) -> Room {
    let Some(bound) = process.mailbox().bound().filter(|it| it.overflow() == Overflow::Wait) else {
        return Room::Unbounded;
    };
    Room::Window { size: bound.window(), reviews: process.inbox.look(|extras| extras.reviews) }
}

/// Gives a process a name, and tells other nodes of its window under that.
pub fn register(process: &Arc<Pcb>, name: Atom) -> Result<(), NameError> {
    process.take_name(name).map(|()| tell_name(process))
}

/// Sets or lifts a process's bound, and tells the nodes that know of the old one.
pub fn set_bound(process: &Arc<Pcb>, bound: Option<Bound>) {
    process.mailbox().set_bound(bound);
    restate_windows(process);
}

/// Has what finds a process's mailbox full kept for its review, and previewed by other nodes.
pub fn start_reviewing(process: &Arc<Pcb>) {
    process.inbox.lock().extras().reviews = true;
    restate_windows(process);
}

/// Other nodes may know the name as unbounded, from before this process had it or had a bound.
pub(crate) fn tell_name(process: &Arc<Pcb>) {
    if process.counts.is_bounded()
        && room_of(process) != Room::Unbounded
        && let Some(name) = process.read(|it| it.name)
    {
        for peer in process.core().peers().all().iter().filter(|it| it.is_up() && !it.is_erlang()) {
            peer.tell_window(process, Target::Name(name), true);
        }
    }
}

fn restate_windows(process: &Arc<Pcb>) {
    tell_name(process);
    let Some(mut relations) = process.relations() else { return };
    match (room_of(process), relations.local_mut::<Announced>()) {
        (Room::Unbounded, announced) => *announced = Announced::default(),
        (room, announced) => announced.tell(room),
    }
}

impl Peer {
    /// Makes sure that the other node knows of the window for `to`. With `anew`, it is told even if
    /// it has been before, or if there is none. Returns `false` if nothing was or will be told.
    pub(super) fn tell_window(self: &Arc<Self>, owner: &Arc<Pcb>, to: Target, anew: bool) -> bool {
        let Some(mut relations) = owner.relations() else { return false };
        let room = room_of(owner);
        if room == Room::Unbounded && !anew {
            return false;
        }
        let Announced(windows) = relations.local_mut();
        let (_, count) =
            windows.entry((self.epoch, to)).or_insert_with(|| (Arc::clone(self), REMIND_AFTER));
        *count += 1;
        if anew || *count > REMIND_AFTER {
            *count = 0;
            self.post(CONTROL, Signal::Room { of: to, room });
            drop(relations);
            self.add_dependent(owner);
        }
        true
    }

    pub(super) fn forget_windows(&self, relations: &mut Relations) {
        relations.local_mut::<Announced>().0.retain(|(epoch, _), _| *epoch != self.epoch);
    }

    pub(super) fn take_credit_request(self: &Arc<Self>, to: Target) {
        let peer = Arc::clone(self);
        let answer = move |room| peer.post(CONTROL, Signal::Room { of: to, room });
        match self.core().find(to).filter(|process| self.tell_window(process, to, true)) {
            Some(process) if room_of(&process) == Room::Unbounded => {}
            Some(process) => {
                let grant = Box::new(move |credit| answer(Room::Credit(credit)));
                process.mailbox().release(process.inbox.request_credit(grant, &process.counts));
            }
            None => answer(Room::Unbounded),
        }
    }

    pub(super) fn take_preview(self: &Arc<Self>, to: Target, ticket: u64, bytes: Vec<u8>) {
        let Some(process) = self.core().find(to) else { return };
        let message =
            Encoded::new(&self.node, Payload { bytes, ..Payload::default() }, None).into_message();
        let peer = Arc::clone(self);
        let accept =
            move || peer.post(CONTROL, Signal::Room { of: to, room: Room::Ticket(ticket) });
        process.inbox.preview(Preview { message, accept: Box::new(accept) });
    }
}
