//! Two nodes and the sockets between them, on which a test moves one step at a time.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use trapline_dist::Cookie;
use trapline_dist::grpc::protocol::GrpcHandshake;
use trapline_dist::protocol::{ConnectionTable, Epoch, NodeTable, Profile};
use trapline_proto::v1::handshake::Step;
use trapline_runtime::Cause;

use super::profile;

pub(super) const ARBITER: usize = 0;
pub(super) const OTHER: usize = 1;

#[derive(Debug, Clone)]
pub(crate) enum Phase {
    Pending,
    Up,
    Down(Cause),
}

/// Every epoch that a node has had for the other, oldest first.
#[derive(Debug, Clone, Default)]
pub(crate) struct FakeNodes(pub(crate) Rc<RefCell<Vec<Phase>>>);

#[derive(Debug, Clone)]
pub(crate) struct FakeEpoch(FakeNodes, usize);

impl NodeTable for FakeNodes {
    type Epoch = FakeEpoch;

    fn admit(&self, _: &str) -> Result<(), Cause> {
        Ok(())
    }

    fn current(&self, _: &str) -> Result<FakeEpoch, Cause> {
        let mut epochs = self.0.borrow_mut();
        if matches!(epochs.last(), None | Some(Phase::Down(_))) {
            epochs.push(Phase::Pending);
        }
        Ok(FakeEpoch(self.clone(), epochs.len() - 1))
    }
}

impl Epoch for FakeEpoch {
    fn id(&self) -> u64 {
        self.1 as u64
    }

    fn is_up(&self) -> bool {
        matches!(self.0.0.borrow()[self.1], Phase::Up)
    }

    fn ended(&self) -> Option<Cause> {
        match &self.0.0.borrow()[self.1] {
            Phase::Down(cause) => Some(cause.clone()),
            _ => None,
        }
    }

    fn up(&self, _: usize) -> Result<(), Cause> {
        match &mut self.0.0.borrow_mut()[self.1] {
            Phase::Down(cause) => return Err(cause.clone()),
            Phase::Up => panic!("two sockets carry one epoch"),
            pending => *pending = Phase::Up,
        }
        Ok(())
    }

    fn down(&self, cause: Cause) {
        match &mut self.0.0.borrow_mut()[self.1] {
            Phase::Down(_) => {}
            phase => *phase = Phase::Down(cause),
        }
    }
}

struct Host {
    profile: Profile,
    cookie: Cookie,
    nodes: FakeNodes,
    table: ConnectionTable<FakeNodes>,
}

/// One end of a socket. Ends `2n` and `2n + 1` are socket `n`'s dialler and acceptor.
struct End {
    host: usize,
    /// `None` once it has closed.
    handshake: Option<GrpcHandshake>,
    established: bool,
    /// What is on its way to this end. `None` is the other end's hanging up.
    inbox: VecDeque<Option<Step>>,
}

pub(super) struct World {
    hosts: [Host; 2],
    ends: Vec<End>,
}

impl Host {
    fn new(name: &str, creation: u32) -> Self {
        let nodes = FakeNodes::default();
        let table = ConnectionTable::new(nodes.clone());
        Self { profile: profile(name, creation), cookie: Cookie::new("secret"), nodes, table }
    }
}

impl World {
    pub(super) fn new() -> Self {
        Self { hosts: [Host::new("a@host", 1), Host::new("b@host", 1)], ends: Vec::new() }
    }

    pub(super) fn epochs(&self, host: usize) -> Vec<Phase> {
        self.hosts[host].nodes.0.borrow().clone()
    }

    pub(super) fn set_cookie(&mut self, host: usize, cookie: &str) {
        self.hosts[host].cookie = Cookie::new(cookie);
    }

    /// A process on `host` needs the other node. Gives the end that this dials, if it does.
    pub(super) fn need(&mut self, host: usize) -> Option<usize> {
        if !matches!(self.epochs(host).last(), None | Some(Phase::Down(_))) {
            return None;
        }
        let (end, nonce) = (self.ends.len(), [self.ends.len() as u8; 32]);
        let [from, to] = self.hosts.get_disjoint_mut([host, 1 - host]).unwrap();
        let (name, table) = (&to.profile.name, &mut from.table);
        let epoch = from.nodes.current(name).unwrap();
        let dial =
            GrpcHandshake::dial(from.cookie.clone(), &from.profile, nonce, table, name, epoch);
        let accept = GrpcHandshake::accept(to.cookie.clone(), &to.profile, nonce);
        for (host, handshake) in [(host, Some(dial)), (1 - host, Some(accept))] {
            self.ends.push(End { host, handshake, established: false, inbox: VecDeque::new() });
        }
        self.transmit(end);
        Some(end)
    }

    /// The ends for which something is on its way.
    pub(super) fn busy(&self) -> Vec<usize> {
        let busy = |end: &End| end.handshake.is_some() && !end.inbox.is_empty();
        (0..self.ends.len()).filter(|&end| busy(&self.ends[end])).collect()
    }

    /// Lets the next thing arrive at `end`.
    pub(super) fn step(&mut self, end: usize) {
        let End { host, handshake, established, inbox } = &mut self.ends[end];
        let outcome = match inbox.pop_front().unwrap() {
            Some(step) => handshake.as_mut().unwrap().handle(step, &mut self.hosts[*host].table),
            None => Err(Cause::Closed("hung up".to_owned())),
        };
        *established |= matches!(outcome, Ok(Some(_)));
        self.transmit(end);
        if let Err(cause) = outcome {
            self.hang_up(end, cause);
        }
    }

    /// Closes `end`, behind all that it has sent.
    pub(super) fn hang_up(&mut self, end: usize, cause: Cause) {
        self.cut(end, cause);
        self.ends[end ^ 1].inbox.push_back(None);
    }

    fn transmit(&mut self, end: usize) {
        while let Some(step) = self.ends[end].handshake.as_mut().unwrap().poll_transmit() {
            self.ends[end ^ 1].inbox.push_back(Some(step));
        }
    }

    /// Lets everything arrive that is on its way on `end`'s socket.
    pub(super) fn settle(&mut self, end: usize) {
        while let Some(next) = self.busy().into_iter().find(|busy| busy / 2 == end / 2) {
            self.step(next);
        }
    }

    /// Closes `end`, without the other end's hearing of it.
    pub(super) fn cut(&mut self, end: usize, cause: Cause) {
        let End { host, handshake, .. } = &mut self.ends[end];
        handshake.take().unwrap().close(&mut self.hosts[*host].table, cause);
    }

    /// Makes a dial fail before anything of it has arrived.
    pub(super) fn refuse(&mut self, end: usize) {
        self.ends[end ^ 1].handshake = None;
        self.cut(end, Cause::Unreachable("refused".to_owned()));
    }

    /// Replaces `host` by its next run, without the other node's hearing of it.
    pub(super) fn restart(&mut self, host: usize) {
        let Profile { name, creation, .. } = &self.hosts[host].profile;
        self.hosts[host] = Host::new(name, creation + 1);
        self.ends.iter_mut().filter(|end| end.host == host).for_each(|end| end.handshake = None);
    }

    /// The ends that have become a connection and haven't closed.
    pub(super) fn connected(&self) -> Vec<usize> {
        let connected = |end: &End| end.handshake.is_some() && end.established;
        (0..self.ends.len()).filter(|&end| connected(&self.ends[end])).collect()
    }

    pub(super) fn is_forgotten(&self) -> bool {
        self.hosts.iter().all(|host| host.table.is_empty())
    }
}

/// Runs `scenario` once for every sequence of choices that it can make, and counts the runs. Its
/// argument chooses among so many options.
pub(crate) fn explore(mut scenario: impl FnMut(&mut dyn FnMut(usize) -> usize)) -> usize {
    let mut path: Vec<(usize, usize)> = Vec::new();
    let mut runs = 0;
    loop {
        let mut depth = 0;
        scenario(&mut |options| {
            if depth == path.len() {
                path.push((0, options));
            }
            depth += 1;
            path[depth - 1].0
        });
        runs += 1;
        while path.pop_if(|(choice, options)| *choice + 1 == *options).is_some() {}
        match path.last_mut() {
            Some((choice, _)) => *choice += 1,
            None => return runs,
        }
    }
}
