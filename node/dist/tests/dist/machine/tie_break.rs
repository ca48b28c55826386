use trapline_runtime::Cause;

use super::world::Phase::{Down, Pending, Up};
use super::world::{ARBITER, OTHER, World, explore};

/// Has `first` dial, and the other node need it at some moment, with everything in the chosen
/// order.
fn race(world: &mut World, first: usize, choose: &mut dyn FnMut(usize) -> usize) {
    world.need(first);
    let mut second = Some(1 - first);
    loop {
        let busy = world.busy();
        let options = busy.len() + second.iter().len();
        if options == 0 {
            return;
        }
        match busy.get(choose(options)) {
            Some(&end) => world.step(end),
            None => drop(world.need(second.take().unwrap())),
        }
    }
}

fn connected_by(dialler: usize) -> World {
    let mut world = World::new();
    let end = world.need(dialler).unwrap();
    world.settle(end);
    assert_eq!(world.connected(), [0, 1]);
    world
}

#[test]
fn pitfall_01_every_order_of_two_dials_makes_one_connection() {
    let runs = explore(|choose| {
        let mut world = World::new();
        race(&mut world, choose(2), choose);
        assert!(matches!(world.connected()[..], [0, 1] | [2, 3]));
        for host in [ARBITER, OTHER] {
            assert!(matches!(world.epochs(host)[..], [Up]), "{:?}", world.epochs(host));
        }
    });
    assert!(runs > 500, "only {runs} orders were tried");
}

#[test]
fn pitfall_01_a_dial_into_a_black_hole_holds_nothing_up() {
    for blocked in [ARBITER, OTHER] {
        let mut world = World::new();
        let lost = world.need(blocked).unwrap();
        let end = world.need(1 - blocked).unwrap();
        world.settle(end);
        world.refuse(lost);
        assert_eq!(world.connected(), [2, 3]);
        assert!(matches!(world.epochs(blocked)[..], [Up]));
    }
}

#[test]
fn pitfall_01_a_refused_dial_waits_for_the_handshake_that_is_coming_in() {
    for (blocked, completes) in [(ARBITER, true), (OTHER, true), (ARBITER, false), (OTHER, false)] {
        let mut world = World::new();
        let lost = world.need(blocked).unwrap();
        let end = world.need(1 - blocked).unwrap();
        world.step(end + 1);
        world.refuse(lost);
        assert!(matches!(world.epochs(blocked)[..], [Pending]));
        if completes {
            world.settle(end);
            assert!(matches!(world.epochs(blocked)[..], [Up]));
        } else {
            world.cut(end + 1, Cause::Stopped);
            assert!(matches!(world.epochs(blocked)[..], [Down(Cause::Unreachable(_))]));
        }
    }
}

#[test]
fn n1_a_node_whose_half_died_replaces_the_connection() {
    for (dialler, bereft) in
        [(ARBITER, ARBITER), (ARBITER, OTHER), (OTHER, ARBITER), (OTHER, OTHER)]
    {
        let mut world = connected_by(dialler);
        world.cut(usize::from(bereft != dialler), Cause::Disconnected);
        let end = world.need(bereft).unwrap();
        world.settle(end);
        assert!(matches!(world.epochs(bereft)[..], [Down(Cause::Disconnected), Up]));
        assert!(matches!(world.epochs(1 - bereft)[..], [Down(Cause::Replaced), Up]));
    }
}

#[test]
fn n1_a_restarted_node_replaces_the_connection() {
    for restarted in [ARBITER, OTHER] {
        let mut world = connected_by(OTHER);
        world.restart(restarted);
        let end = world.need(restarted).unwrap();
        world.settle(end);
        assert!(matches!(world.epochs(restarted)[..], [Up]));
        assert!(matches!(world.epochs(1 - restarted)[..], [Down(Cause::Replaced), Up]));
    }
}

#[test]
fn n1_a_node_that_never_got_its_accept_is_not_locked_out() {
    let mut world = World::new();
    let end = world.need(OTHER).unwrap();
    [end + 1, end, end + 1].into_iter().for_each(|end| world.step(end));
    assert!(matches!(world.epochs(ARBITER)[..], [Up]));
    world.cut(end, Cause::Disconnected);
    let end = world.need(OTHER).unwrap();
    world.settle(end);
    assert!(matches!(world.epochs(ARBITER)[..], [Down(Cause::Replaced), Up]));
    assert!(matches!(world.epochs(OTHER)[..], [Down(_), Up]));
}

#[test]
fn an_impostor_leaves_the_connection_alone() {
    for impostor in [ARBITER, OTHER] {
        let mut world = connected_by(OTHER);
        world.restart(impostor);
        world.set_cookie(impostor, "guess");
        let end = world.need(impostor).unwrap();
        world.settle(end);
        assert!(matches!(world.epochs(impostor)[..], [Down(Cause::WrongCookie)]));
        assert!(matches!(world.epochs(1 - impostor)[..], [Up]));
    }
}

#[test]
fn pitfall_04_the_roster_forgets_a_node_with_its_last_socket() {
    let mut world = World::new();
    let end = world.need(ARBITER).unwrap();
    world.refuse(end);
    assert!(world.is_forgotten());

    let mut world = connected_by(ARBITER);
    assert!(!world.is_forgotten());
    world.cut(0, Cause::Disconnected);
    world.cut(1, Cause::Disconnected);
    assert!(world.is_forgotten());
}
