//! What whoever connects can do before proving that it knows the cookie.

use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tonic::Code;
use trapline_dist::machine::Service;
use trapline_proto::v1::admin_client::AdminClient;
use trapline_proto::v1::handshake::Step;
use trapline_proto::v1::reject::Reason;
use trapline_proto::v1::{Handshake, Offer, Proof, StatusRequest};
use trapline_term::Atom;

use crate::support::puppet::{Http, Puppet, greeting, message};
use crate::support::*;

#[tokio::test]
async fn pitfall_03_a_mute_stranger_is_closed() {
    let mut a = Plan::new("a");
    a.config.handshake_timeout = Duration::from_millis(100);
    let a = a.start();
    closes(TcpStream::connect(a.address).await.unwrap()).await;
}

#[tokio::test]
async fn idle_strangers_give_way_to_a_real_peer() {
    let mut a = Plan::new("a");
    a.config.max_pending_handshakes = 4;
    let (a, b) = (a.start(), Host::start("b"));
    let mut idle = Vec::new();
    for _ in 0..10 {
        idle.push(TcpStream::connect(a.address).await.unwrap());
    }
    assert_reaches(&b, &a).await;
    for evicted in idle.drain(..7) {
        closes(evicted).await;
    }
    // A peer gives up its seat, so it isn't the oldest for later strangers to evict.
    for _ in 0..10 {
        idle.push(TcpStream::connect(a.address).await.unwrap());
    }
    closes(idle.remove(8)).await;
    assert_eq!(a.peers(), [b.name()]);
}

#[tokio::test]
async fn a_stranger_that_speaks_another_protocol_is_closed() {
    let a = Host::start("a");
    let mut socket = TcpStream::connect(a.address).await.unwrap();
    socket.write_all(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n").await.unwrap();
    closes(socket).await;
    assert_reaches(&Host::start("b"), &a).await;
}

#[tokio::test]
async fn a_stranger_may_send_only_a_little() {
    let a = Host::start("a");
    let mut puppet = Puppet::open(a.address).await;
    puppet.send_step(greeting(Service::Distribution, &"x".repeat(50_000), PATIENCE).hello());
    assert_eq!(puppet.frame().await, None);
}

#[tokio::test]
async fn signals_before_the_proof_reach_nobody() {
    let a = Host::start("a");
    let mailbox = a.mailbox::<Mail>();
    let mut puppet = Puppet::open(a.address).await;
    puppet.send([message(mailbox.pid(), vec![131, 106])]);
    assert_eq!(puppet.frame().await, None);
    assert_eq!(mailbox.info().queue_len, 0);
}

#[tokio::test]
async fn pitfall_12_a_false_proof_creates_no_atom_and_touches_no_connection() {
    let (a, b) = (Host::start("a"), Host::start("b"));
    assert_reaches(&a, &b).await;
    for claimed in ["never_an_atom@host", b.name().as_str()] {
        let mut puppet = Puppet::open(a.address).await;
        puppet.send_step(greeting(Service::Distribution, claimed, PATIENCE).hello());
        assert!(matches!(puppet.step().await, Step::Hello(_)));
        let offer = Some(Offer { number: 99, oldest_open: 99 });
        puppet.send_step(Step::Proof(Proof { mac: vec![0; 32], offer }));
        let Step::Reject(reject) = puppet.step().await else { panic!("it was let in") };
        assert_eq!(reject.reason(), Reason::WrongCookie);
    }
    assert_eq!(Atom::existing("never_an_atom@host"), None);
    assert_eq!((a.peers(), a.status().connections), (vec![b.name()], 1));
}

#[tokio::test]
async fn n4_a_peer_with_a_malformed_or_misspelled_name_is_refused() {
    let a = Host::start("a");
    for name in ["", "puppet", "puppet@host:7373", "puppet@host\n", a.name().as_str()] {
        let answer = Puppet::open(a.address).await.introduce(name, PATIENCE).await;
        assert!(matches!(answer, Step::Reject(reject) if reject.reason() == Reason::Protocol));
    }
    assert_eq!(a.status().connections, 0);
}

#[tokio::test]
async fn an_admin_command_needs_the_proof_of_a_login() {
    let a = Host::start("a");
    let mut rpc = AdminClient::with_origin(Http::connect(a.address).await, Http::origin());
    assert_eq!(rpc.status(StatusRequest {}).await.unwrap_err().code(), Code::Unauthenticated);

    let mut login = async |step| {
        rpc.login(Handshake { step: Some(step) }).await.unwrap().into_inner().step.unwrap()
    };
    let greeting = greeting(Service::Admin, "", PATIENCE);
    let hello = login(greeting.hello()).await;
    let challenge = greeting.handle_hello(hello).unwrap();
    challenge.handle_proof(login(Step::Proof(challenge.proof(None))).await).unwrap();
    assert_eq!(rpc.status(StatusRequest {}).await.unwrap_err().code(), Code::Unauthenticated);
}
