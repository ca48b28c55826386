//! The processes that take commands: two with names on each node, and those that clients spawn.

use std::time::Duration;

use fastrand::Rng;
use tokio::time::sleep;
use trapline::{Bound, Node, Pid, Process, Term};

use crate::actor::{Actor, Command, Message, Numbered, SendMode};
use crate::history::{Event, Fate, LinkOrMonitor, Receiver};
use crate::random::duration;

/// The names of the servers on each node. The second server is slow, and has a bound that keeps
/// changing.
pub(crate) const NAMES: [&str; 2] = ["quick", "slow"];

pub(crate) fn start(node: &Node, name: &'static str, seed: u64) {
    node.spawner().register(name).spawn(resident(name == NAMES[1], seed)).unwrap();
}

pub(crate) fn any_bound(rng: &mut Rng) -> Bound {
    Bound::wait(rng.u32(1..=20))
}

#[trapline::process]
async fn resident(p: Process<Message>, is_slow: bool, seed: u64) {
    let (mut actor, mut rng) = (Actor::new(p), Rng::with_seed(seed));
    actor.p.set_bound(is_slow.then(|| any_bound(&mut rng)));
    while !actor.p.node().is_stopping() {
        actor.receive().await;
        obey(&mut actor).await;
        if is_slow {
            dawdle(&mut rng).await;
            if rng.u8(..50) == 0 {
                actor.p.set_bound(rng.bool().then(|| any_bound(&mut rng)));
            }
        }
    }
}

/// Serves `parent` until it is told to finish, or loses sight of it. It is slow if it has a bound.
#[trapline::process]
pub(crate) async fn child(p: Process<Message>, parent: Pid, seed: u64) {
    let (mut actor, mut rng) = (Actor::new(p), Rng::with_seed(seed));
    let bound = actor.p.info().bound.map(Bound::wait);
    let (watch, _) = actor.monitor(Receiver::Pid(parent)).await;
    let (mut excess, mut finished) = (0, obey(&mut actor).await);
    while !(finished || actor.has_fired(watch) || actor.has_fired(LinkOrMonitor::Link(parent))) {
        if let Some(bound) = bound {
            dawdle(&mut rng).await;
            let room = (bound.limit() + bound.window()) as usize;
            excess = excess.max(actor.p.info().queue_len.saturating_sub(room));
        }
        actor.receive().await;
        finished = obey(&mut actor).await;
    }
    actor.catch_up();
    let (to, number) = (Receiver::Pid(parent), actor.next_number());
    actor.record(Event::Sent { to, number, fate: Fate::Unknown, is_large: false });
    actor.record(Event::Ended { excess: excess.saturating_sub(actor.runtime_messages) });
    actor.p.exit(Term::from_value(&number).unwrap()).await;
}

/// Carries out the commands that have come, and returns whether one was to finish.
async fn obey(actor: &mut Actor) -> bool {
    while let Some(Numbered { from, command, .. }) = actor.backlog.pop_front() {
        let to = Receiver::Pid(from);
        match command {
            Command::Nothing => {}
            Command::Echo(size) => actor.send(to, size, Command::Nothing, SendMode::Wait).await,
            Command::Answer(reply) => {
                let number = actor.next_number();
                reply.send((actor.p.pid(), number)).await;
                actor.catch_up();
                actor.record(Event::Sent { to, number, fate: Fate::Unknown, is_large: false });
            }
            Command::Finish(size) => {
                actor.send(to, size, Command::Nothing, SendMode::Wait).await;
                return true;
            }
        }
    }
    false
}

async fn dawdle(rng: &mut Rng) {
    if rng.u8(..4) == 0 {
        sleep(duration(rng, Duration::from_millis(500))).await;
    }
}
