use trapline_dist::grpc::protocol::signals_in;
use trapline_proto::v1::handshake::Step;
use trapline_proto::v1::reject::Reason;
use trapline_proto::v1::{Frame, Handshake, Reject};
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

/// Lets all that is on its way arrive, in the chosen order.
fn finish(world: &mut World, choose: &mut dyn FnMut(usize) -> usize) {
    while let busy @ [_, ..] = &world.busy()[..] {
        world.step(busy[choose(busy.len())]);
    }
}

/// Dials, and goes as far as the offer, which has yet to reach the arbiter. Gives the arbiter's end.
fn offered(world: &mut World, dialler: usize) -> usize {
    let end = world.need(dialler).unwrap();
    world.step(end + 1);
    world.step(end);
    if dialler == OTHER {
        return end + 1;
    }
    world.step(end + 1);
    end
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
    for (dialler, cut_off) in
        [(ARBITER, ARBITER), (ARBITER, OTHER), (OTHER, ARBITER), (OTHER, OTHER)]
    {
        let mut world = connected_by(dialler);
        world.cut(usize::from(cut_off != dialler), Cause::Disconnected);
        let end = world.need(cut_off).unwrap();
        world.settle(end);
        assert!(matches!(world.epochs(cut_off)[..], [Down(Cause::Disconnected), Up]));
        assert!(matches!(world.epochs(1 - cut_off)[..], [Down(Cause::Replaced), Up]));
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
    assert!(world.epochs(ARBITER).is_empty());
    world.cut(end, Cause::Disconnected);
    let end = world.need(OTHER).unwrap();
    world.settle(end);
    assert!(matches!(world.epochs(ARBITER)[..], [Up]));
    assert!(matches!(world.epochs(OTHER)[..], [Down(_), Up]));
}

#[test]
fn an_arbiter_that_connects_again_at_once_keeps_the_new_connection() {
    explore(|choose| {
        let mut world = World::new();
        let first = offered(&mut world, ARBITER);
        world.step(first);
        world.hang_up(first, Cause::Disconnected);
        world.need(ARBITER);
        finish(&mut world, choose);
        assert_eq!(world.connected(), [2, 3]);
        assert!(matches!(world.epochs(ARBITER)[..], [Down(Cause::Disconnected), Up]));
    });
}

#[test]
fn a_dial_that_lost_one_epoch_can_carry_the_next() {
    explore(|choose| {
        let mut world = World::new();
        let [first, second] = [ARBITER, OTHER].map(|dialler| offered(&mut world, dialler));
        world.step(first);
        world.hang_up(first, Cause::Disconnected);
        world.step(second);
        finish(&mut world, choose);
        assert_eq!(world.connected(), [2, 3]);
        assert!(matches!(world.epochs(OTHER)[..], [.., Up]));
    });
}

#[test]
fn n1_a_late_accept_from_before_a_restart_replaces_nothing() {
    explore(|choose| {
        let mut world = World::new();
        let first = offered(&mut world, ARBITER);
        world.step(first);
        world.restart(ARBITER);
        world.need(ARBITER);
        finish(&mut world, choose);
        assert!(world.connected().ends_with(&[2, 3]));
        assert!(matches!(world.epochs(OTHER)[..], [Up] | [Down(Cause::Replaced), Up]));
    });
}

#[test]
fn n1_a_late_offer_from_before_a_restart_replaces_nothing() {
    explore(|choose| {
        let mut world = World::new();
        offered(&mut world, OTHER);
        world.restart(OTHER);
        world.need(OTHER);
        finish(&mut world, choose);
        assert_eq!(world.connected(), [2, 3]);
        assert!(matches!(world.epochs(ARBITER)[..], [Up]), "{:?}", world.epochs(ARBITER));
    });
}

#[test]
fn n1_an_older_offer_that_is_still_open_does_not_keep_a_dead_connection() {
    let mut world = World::new();
    let [_, winner] = [ARBITER, OTHER].map(|dialler| offered(&mut world, dialler));
    world.settle(winner);
    world.cut(winner ^ 1, Cause::Disconnected);
    let end = world.need(OTHER).unwrap();
    world.settle(end);
    assert!(matches!(world.epochs(ARBITER)[..], [Down(Cause::Replaced), Up]));
}

#[test]
fn an_accept_that_is_turned_down_is_no_protocol_error() {
    let reject = Reject { reason: Reason::Duplicate.into(), detail: String::new() };
    let handshake = Some(Handshake { step: Some(Step::Reject(reject)) });
    assert_eq!(signals_in(Frame { signals: Vec::new(), handshake }), Err(Cause::Replaced));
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
fn pitfall_04_the_table_forgets_a_node_with_its_last_socket() {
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
