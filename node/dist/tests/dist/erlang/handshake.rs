//! Two nodes that dial each other, in every order of events.

use std::collections::VecDeque;
use std::sync::Arc;

use trapline_dist::Cookie;
use trapline_dist::erlang::protocol::{ErlangHandshake, Identity};
use trapline_dist::protocol::{ConnectionTable, Epoch, NodeTable};
use trapline_runtime::Cause;

use crate::protocol::world::{FakeNodes, Phase, explore};

const NAMES: [&str; 2] = ["a@host", "b@host"];

struct Host {
    identity: Arc<Identity>,
    nodes: FakeNodes,
    table: ConnectionTable<FakeNodes>,
    has_dialled: bool,
}

/// Ends `2n` and `2n + 1` are socket `n`'s dialler and acceptor.
struct End {
    host: usize,
    handshake: ErlangHandshake,
    outcome: Option<Result<(), Cause>>,
    /// `None` is the other end's hanging up.
    inbox: VecDeque<Option<Vec<u8>>>,
}

#[derive(Clone, Copy)]
enum Event {
    Dial(usize),
    Arrival(usize),
}

struct World {
    hosts: [Host; 2],
    ends: Vec<End>,
}

impl Host {
    fn new(name: &str, cookie: &str) -> Self {
        let (name, cookie, nodes) = (name.to_owned(), Cookie::new(cookie), FakeNodes::default());
        let identity = Arc::new(Identity::new(name, 4, cookie));
        Self { identity, table: ConnectionTable::new(nodes.clone()), nodes, has_dialled: false }
    }

    fn epochs(&self) -> Vec<Phase> {
        self.nodes.0.borrow().clone()
    }
}

impl World {
    fn new() -> Self {
        Self { hosts: NAMES.map(|name| Host::new(name, "secret")), ends: Vec::new() }
    }

    /// As in the carrier, a dial waits while a socket from the other node is in its handshake.
    fn possible(&self) -> Vec<Event> {
        let may_dial = |&host: &usize| {
            let (Host { table, has_dialled, .. }, other) = (&self.hosts[host], NAMES[1 - host]);
            !(*has_dialled || table.is_dialled_by(other) || table.is_connected(other))
        };
        let waits =
            |&end: &usize| self.ends[end].outcome.is_none() && !self.ends[end].inbox.is_empty();
        let arrivals = (0..self.ends.len()).filter(waits).map(Event::Arrival);
        (0..2).filter(may_dial).map(Event::Dial).chain(arrivals).collect()
    }

    fn play(&mut self, event: Event) {
        match event {
            Event::Dial(host) => self.dial(host),
            Event::Arrival(end) => self.arrive(end),
        }
    }

    fn dial(&mut self, host: usize) {
        let (other, nonce) = (1 - host, [self.ends.len() as u32; 2]);
        let Host { identity, nodes, table, has_dialled } = &mut self.hosts[host];
        *has_dialled = true;
        let epoch = nodes.current(NAMES[other]).unwrap();
        assert!(!epoch.is_up());
        let dialler = ErlangHandshake::dial(identity.clone(), nonce, table, NAMES[other], epoch);
        let acceptor =
            ErlangHandshake::accept(self.hosts[other].identity.clone(), nonce.map(|n| n + 1));
        for (host, handshake) in [(host, dialler), (other, acceptor)] {
            self.ends.push(End { host, handshake, outcome: None, inbox: VecDeque::new() });
        }
        self.transmit(self.ends.len() - 2);
    }

    fn arrive(&mut self, index: usize) {
        let end = &mut self.ends[index];
        let table = &mut self.hosts[end.host].table;
        end.outcome = match end.inbox.pop_front().unwrap() {
            Some(step) => end.handshake.handle(&step, table).transpose().map(|done| done.map(drop)),
            None => Some(Err(end.handshake.handle_hang_up(table))),
        };
        let failure = end.outcome.clone().and_then(Result::err);
        // A dial that has made way keeps its place, so that its epoch waits for the other node's.
        if let Some(cause) =
            failure.clone().filter(|cause| index % 2 == 1 || *cause != Cause::Replaced)
        {
            end.handshake.close(table, cause);
        }
        self.transmit(index);
        self.ends[index ^ 1].inbox.extend(failure.map(|_| None));
    }

    fn transmit(&mut self, end: usize) {
        let bytes = self.ends[end].handshake.poll_transmit();
        let mut rest = &bytes[..];
        while let Some((length, after)) = rest.split_first_chunk() {
            let (step, after) = after.split_at(u16::from_be_bytes(*length).into());
            self.ends[end ^ 1].inbox.push_back(Some(step.to_vec()));
            rest = after;
        }
    }

    fn finish_handshakes(&mut self) {
        while let Some(&event @ Event::Arrival(_)) = self.possible().last() {
            self.play(event);
        }
    }
}

#[test]
fn simultaneous_dials_end_in_one_socket_and_lose_no_epoch() {
    let runs = explore(|choose| {
        let mut world = World::new();
        while let possible @ [_, ..] = &world.possible()[..] {
            world.play(possible[choose(possible.len())]);
        }
        let is_used = |end: &usize| world.ends[*end].outcome == Some(Ok(()));
        let used: Vec<_> = (0..world.ends.len()).filter(is_used).collect();
        assert!(matches!(used[..], [0, 1] | [2, 3]), "{used:?}");
        assert!(world.hosts.iter().all(|host| matches!(host.epochs()[..], [Phase::Up])));
    });
    assert!(runs > 20);
}

#[test]
fn n1_only_a_proof_replaces_a_connection() {
    for (cookie, epochs) in [("secret", 2), ("guess", 1)] {
        let mut world = World::new();
        world.dial(0);
        world.finish_handshakes();
        world.hosts[0] = Host::new(NAMES[0], cookie);
        world.dial(0);
        world.finish_handshakes();
        let seen = world.hosts[1].epochs();
        assert!(seen.len() == epochs && matches!(seen.last(), Some(Phase::Up)), "{seen:?}");
    }
}

#[test]
fn a_wrong_cookie_is_named_on_both_sides_and_leaves_nothing() {
    let mut world = World::new();
    world.hosts[0] = Host::new(NAMES[0], "guess");
    world.dial(0);
    world.finish_handshakes();
    assert!(world.ends.iter().all(|end| end.outcome == Some(Err(Cause::WrongCookie))));
    assert!(world.hosts.iter().all(|host| host.table.is_empty()));
    assert!(world.hosts[1].epochs().is_empty());
}

#[test]
fn n4_a_dial_fails_unless_the_peer_has_the_dialled_name() {
    let mut world = World::new();
    world.hosts[1] = Host::new("c\n@host", "secret");
    world.dial(0);
    world.finish_handshakes();
    assert_eq!(world.ends[0].outcome, Some(Err(Cause::WrongName(r"c\n@host".into()))));
}
