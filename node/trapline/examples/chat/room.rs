//! Rooms: what one does, and how it is found or started.
//!
//! A room's process is the only member of a group that has the room's name, so every node can find
//! it. Two nodes may each start one, at the same moment or during a partition. When they see each
//! other in the group, the one with the greater pid closes, and its guests move to the other.

use std::collections::HashMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use trapline::{
    Addr, Bound, Child, Dest, Down, Group, GroupEvent, Handled, Node, Process, Reason, Reply,
    Restart, Server, Stop, Supervisor, SupervisorError, SupervisorHandle, Term, To, atom,
};

use crate::guest::ToGuest;

/// Guests wait while this many lines are queued, and their sockets go unread meanwhile.
const QUEUE: Bound = Bound::wait(64);
/// How long an empty room stays open.
const LINGER: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
pub(crate) struct Join(pub(crate) Addr<ToGuest>, pub(crate) Reply<()>);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Line {
    pub(crate) nick: String,
    pub(crate) text: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum News {
    GuestLeft(Down),
    Namesake(GroupEvent<To<Room>>),
}

pub(crate) struct Room {
    group: Group<To<Room>>,
    guests: HashMap<Dest, Addr<ToGuest>>,
}

impl Server for Room {
    type Call = Join;
    type Cast = Line;
    type Info = News;

    async fn init(&mut self, p: &Process<News>) -> Handled {
        self.group.subscribe(p, News::Namesake);
        Ok(self.group.join(&Self::own_addr(p))?)
    }

    async fn handle_call(&mut self, Join(guest, reply): Join, p: &Process<News>) -> Handled {
        p.monitor(&guest, News::GuestLeft).await;
        self.guests.insert(guest.dest(), guest);
        reply.send(()).await;
        Ok(())
    }

    async fn handle_cast(&mut self, line: Line, _: &Process<News>) -> Handled {
        for guest in self.guests.values() {
            // No guest's mailbox makes this wait. If the guest is gone, its monitor will say so.
            let _ = guest.send(ToGuest::Said(line.clone())).no_connect().await;
        }
        Ok(())
    }

    async fn handle_info(&mut self, news: News, p: &Process<News>) -> Handled {
        match news {
            News::GuestLeft(down) => drop(self.guests.remove(&down.source)),
            News::Namesake(GroupEvent::Joined(other)) if other.pid() < Some(p.pid()) => {
                return Err(Stop::because(Reason::shutdown(atom!("merged"))));
            }
            News::Namesake(_) => {}
        }
        Ok(())
    }

    /// At the timeout a server stops with `normal`, unless it has a handler for it.
    fn timeout(&self) -> Option<Duration> {
        self.guests.is_empty().then_some(LINGER)
    }
}

#[trapline::process(name = "chat:room")]
async fn room(p: Process<To<Room>>, group: Group<To<Room>>) {
    Room { group, guests: HashMap::new() }.serve(p).await;
}

/// The supervision tree of one node's rooms.
pub(crate) fn tree() -> Supervisor {
    let rooms = Supervisor::dynamic().intensity(100, Duration::from_secs(10));
    Supervisor::one_for_one().child(Child::supervisor(rooms).register("rooms"))
}

/// The process of the room called `name`, which is started here if no node has one. It may have
/// exited by the time it is used.
pub(crate) async fn find_or_start(
    node: &Node,
    name: &str,
) -> Result<Addr<To<Room>>, SupervisorError> {
    let group = Group::open(node, Term::tuple([atom!("room").into(), name.into()])).await;
    if let Some(found) = group.members().into_iter().min_by_key(Addr::pid) {
        return Ok(found);
    }
    // A supervisor has one child for each id, which settles a race within this node.
    let child = Child::server(move || room(group.clone())).id(name);
    let rooms = SupervisorHandle::new(node, Dest::Name(atom!("rooms")));
    match rooms.start_child(child.restart(Restart::Transient).bound(QUEUE)).await {
        Err(SupervisorError::AlreadyStarted(pid)) => Ok(node.addr(pid)),
        started => started,
    }
}
