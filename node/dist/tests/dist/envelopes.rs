//! Bad input from a peer that knows the cookie.

use trapline_proto::v1::handshake::Step;
use trapline_proto::v1::signal::Kind;
use trapline_proto::v1::spawned::{self, refusal};
use trapline_proto::v1::{self as pb, Frame, Handshake, Home, MAX_FRAME_SIZE};
use trapline_runtime::{Cause, NodeEvent, Reason};
use trapline_term::{Atom, Pid, etf};

use crate::support::fake_peer::{FakePeer, frame, message, nodes_pid, own_pid, target};
use crate::support::*;

const CORRUPT: &[u8] = &[131, 104, 200, 1];

fn number(number: u32) -> Vec<u8> {
    etf::to_vec(&Mail::Number(number), etf::Limits::default()).unwrap()
}

fn reference(words: usize) -> Option<pb::Ref> {
    Some(pb::Ref { id: vec![1; words], home: Home::Sender.into(), ..Default::default() })
}

fn bad_frames(victim: Pid) -> Vec<(&'static str, Frame)> {
    let link = |from, to| frame([Kind::Link(pb::Link { from, to })]);
    let (own, theirs) = (Some(own_pid()), Some(nodes_pid(victim)));
    let third = pb::Pid { home: Home::Elsewhere.into(), node: "c@host".to_owned(), ..own_pid() };
    let one = |kind, large| Frame { signals: vec![pb::Signal { kind, large }], handshake: None };
    let huge = Some(pb::Large { stream: 1, size: u64::MAX });
    let monitor =
        pb::Monitor { from: own.clone(), to: target(nodes_pid(victim)), reference: reference(6) };
    let accept = Some(Handshake { step: Some(Step::Accept(pb::Accept::default())) });
    vec![
        ("no known kind", one(None, None)),
        ("lacks its sender", link(None, theirs.clone())),
        ("come from another node", link(Some(third.clone()), theirs.clone())),
        ("come from another node", link(theirs.clone(), theirs)),
        ("addressed to another node", link(own, Some(third))),
        ("lacks its receiver", frame([Kind::Message(pb::Message::default())])),
        ("too many words", frame([Kind::Monitor(monitor)])),
        ("no large signal", frame([Kind::Chunk(pb::Chunk { stream: 1, data: vec![0].into() })])),
        ("is not within", one(Some(message(victim, vec![])), huge)),
        ("too large", frame([message(victim, vec![0; MAX_FRAME_SIZE])])),
        ("handshake is over", Frame { signals: vec![], handshake: accept }),
    ]
}

#[tokio::test]
async fn m5_a_bad_envelope_closes_the_connection_and_no_other() {
    let (a, b) = (Host::start("a"), Host::start("b"));
    assert_reaches(&a, &b).await;
    let observer = a.observer();
    for (expected, frame) in bad_frames(observer.pid()) {
        let mut fake = FakePeer::join(a.address, "fake@host").await;
        fake.send_frame(frame);
        let cause = nodedown(&observer).await;
        assert!(matches!(&cause, Cause::Protocol(why) if why.contains(expected)), "{cause:?}");
        assert_eq!(fake.frame().await, None);
    }
    assert_eq!(a.peers(), [b.name()]);
}

#[tokio::test]
async fn m8_a_batch_is_delivered_as_far_as_its_bad_envelope() {
    let a = Host::start("a");
    let fake = FakePeer::join(a.address, "fake@host").await;
    let observer = a.observer();
    let to = observer.pid();
    fake.send([message(to, number(1)), Kind::Link(pb::Link::default()), message(to, number(2))]);
    assert_eq!(next(&observer).await, Mail::Number(1));
    assert!(matches!(next(&observer).await, Mail::Node(NodeEvent::Down(_))));
}

#[tokio::test]
async fn m5_a_corrupt_message_is_dropped_and_counted() {
    let a = Host::start("a");
    let fake = FakePeer::join(a.address, "fake@host").await;
    let mailbox = a.mailbox();
    fake.send([number(1), CORRUPT.to_vec(), number(2)].map(|term| message(mailbox.pid(), term)));
    assert_eq!([next(&mailbox).await, next(&mailbox).await], [1, 2].map(Mail::Number));
    assert_eq!((a.status().corrupt_dropped, a.peers().len()), (1, 1));
}

#[tokio::test]
async fn m5_a_corrupt_exit_reason_becomes_undecodable() {
    let a = Host::start("a");
    let fake = FakePeer::join(a.address, "fake@host").await;
    let mailbox = a.mailbox();
    mailbox.trap_exit(Mail::Exit);
    let (from, to) = (Some(own_pid()), nodes_pid(mailbox.pid()));
    fake.send([
        Kind::Link(pb::Link { from: from.clone(), to: Some(to.clone()) }),
        Kind::LinkExit(pb::Exit {
            priority: false,
            from,
            to: target(to),
            reason: CORRUPT.to_vec(),
        }),
    ]);
    let Mail::Exit(exit) = next(&mailbox).await else { panic!("no exit") };
    assert_eq!((exit.from.node().as_str(), exit.reason), ("fake@host", Reason::UNDECODABLE));
    assert_eq!(a.peers().len(), 1);
}

#[tokio::test]
async fn m5_corrupt_spawn_arguments_get_an_error_reply() {
    let a = Host::start("a");
    let mut fake = FakePeer::join(a.address, "fake@host").await;
    fake.send([Kind::Spawn(Box::new(pb::Spawn {
        from: Some(own_pid()),
        request: reference(3),
        module: "functions".to_owned(),
        function: "add".to_owned(),
        arity: 2,
        args: CORRUPT.to_vec(),
        ..Default::default()
    }))]);
    let Kind::Spawned(reply) = fake.signal().await else { panic!("no reply") };
    let Some(spawned::Result::Refusal(why)) = reply.result else { panic!("it was spawned") };
    assert_eq!(why.reason(), refusal::Reason::BadArguments);
    assert_eq!((a.status().processes, a.peers().len()), (0, 1));
}

#[tokio::test]
async fn pitfall_12_a_name_in_an_envelope_creates_no_atom() {
    let a = Host::start("a");
    let mut fake = FakePeer::join(a.address, "fake@host").await;
    let name = pb::target::Kind::Name("nobody_has_this_name".to_owned());
    let to = Some(pb::Target { kind: Some(name) });
    fake.send([Kind::Monitor(pb::Monitor { from: Some(own_pid()), to, reference: reference(3) })]);
    let Kind::Down(down) = fake.signal().await else { panic!("no down") };
    assert_eq!(etf::decode(&down.reason, etf::Limits::default()).unwrap().to_string(), "noproc");
    assert_eq!(Atom::existing("nobody_has_this_name"), None);
}
