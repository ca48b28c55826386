//! A connection is up only when both ends have accepted it.

use trapline_dist::protocol::Profile;
use trapline_proto::v1::handshake::Step;
use trapline_proto::v1::signal::Kind;
use trapline_proto::v1::{FEATURES, Reject};
use trapline_term::etf;

use crate::support::fake_peer::{FakePeer, message, profile};
use crate::support::proxy::Cable;
use crate::support::*;

async fn accepted(a: &Host, features: u64) -> FakePeer {
    let mut fake = FakePeer::open(a.address).await;
    let profile = Profile { features, ..profile("fake@host", TIMEOUT) };
    assert!(matches!(fake.introduce_as(&profile).await, Step::Accept(_)));
    fake
}

#[tokio::test]
async fn a_stopping_node_gives_one_nodedown() {
    let (a, mut b, frozen) = (Host::start("a"), Plan::new("b"), Plan::new("c"));
    let proxy = b.proxy_to(&frozen).await;
    let (b, frozen, observer) = (b.start(), frozen.start(), a.observer());
    assert_reaches(&a, &b).await;
    assert_reaches(&b, &frozen).await;
    // The stop waits for the frozen peer to hang up.
    proxy.set(Cable::Pulled);
    let redial = async {
        nodedown(&observer).await;
        for _ in 0..5 {
            assert!(a.fails_to_reach(b.name()).await.to_string().contains("stopped"));
        }
    };
    tokio::select! {
        () = b.stop_within(TIMEOUT) => panic!("the stop did not wait"),
        () = redial => assert_eq!(a.status().connections, 1),
    }
}

#[tokio::test]
async fn an_accept_that_is_refused_gives_no_nodeup() {
    let a = Host::start("a");
    for features in [FEATURES, 0] {
        let mut fake = accepted(&a, features).await;
        fake.send_step(Step::Reject(Reject::default()));
        while fake.frame().await.is_some() {}
    }
    assert_eq!(a.status().connections, 0);
}

#[tokio::test]
async fn a_node_without_the_feature_is_asked_for_a_frame_which_confirms_and_is_delivered() {
    let a = Host::start("a");
    let (mut fake, mailbox) = (accepted(&a, 0).await, a.mailbox());
    assert!(matches!(fake.signal().await, Kind::Knock(_)));
    let term = etf::to_vec(&Mail::Number(1), etf::Limits::default()).unwrap();
    fake.send([message(mailbox.pid(), term)]);
    assert_eq!(next(&mailbox).await, Mail::Number(1));
}
