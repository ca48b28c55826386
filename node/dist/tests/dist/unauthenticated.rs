//! What whoever connects can do before proving that it knows the cookie.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tonic::body::Body;
use tonic::{Code, Status};
use tower::Service as _;
use trapline_dist::grpc::protocol::Service;
use trapline_proto::v1::admin_client::AdminClient;
use trapline_proto::v1::handshake::Step;
use trapline_proto::v1::reject::Reason;
use trapline_proto::v1::{Handshake, Offer, PROOF_KEY, Proof, StatusRequest};
use trapline_term::Atom;

use crate::support::fake_peer::{FakePeer, Http, greeting, message};
use crate::support::*;

#[tokio::test]
async fn pitfall_03_a_mute_client_is_closed() {
    let mut a = Plan::new("a");
    a.config.handshake_timeout = Duration::from_millis(100);
    let a = a.start();
    closes(TcpStream::connect(a.address).await.unwrap()).await;
}

#[tokio::test]
async fn idle_sockets_give_way_to_a_real_peer() {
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
    // A peer's handshake is no longer pending, so later sockets can't evict it.
    for _ in 0..10 {
        idle.push(TcpStream::connect(a.address).await.unwrap());
    }
    closes(idle.remove(8)).await;
    assert_eq!(a.peers(), [b.name()]);
}

#[tokio::test]
async fn a_client_that_speaks_another_protocol_is_closed() {
    let a = Host::start("a");
    let mut socket = TcpStream::connect(a.address).await.unwrap();
    socket.write_all(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n").await.unwrap();
    closes(socket).await;
    assert_reaches(&Host::start("b"), &a).await;
}

#[tokio::test]
async fn an_unauthenticated_client_may_send_only_a_little() {
    let a = Host::start("a");
    let mut fake = FakePeer::open(a.address).await;
    fake.send_step(greeting(Service::Distribution, &"x".repeat(50_000), TIMEOUT).hello());
    assert_eq!(fake.frame().await, None);
}

#[tokio::test]
async fn signals_before_the_proof_reach_nobody() {
    let a = Host::start("a");
    let mailbox = a.mailbox::<Mail>();
    let mut fake = FakePeer::open(a.address).await;
    fake.send([message(mailbox.pid(), vec![131, 106])]);
    assert_eq!(fake.frame().await, None);
    assert_eq!(mailbox.info().queue_len, 0);
}

#[tokio::test]
async fn pitfall_12_a_false_proof_creates_no_atom_and_touches_no_connection() {
    let (a, b) = (Host::start("a"), Host::start("b"));
    assert_reaches(&a, &b).await;
    for claimed in ["never_an_atom@host", b.name().as_str()] {
        let mut fake = FakePeer::open(a.address).await;
        fake.send_step(greeting(Service::Distribution, claimed, TIMEOUT).hello());
        assert!(matches!(fake.step().await, Step::Hello(_)));
        let offer = Some(Offer { number: 99, ..Offer::default() });
        fake.send_step(Step::Proof(Proof { mac: vec![0; 32], offer }));
        let Step::Reject(reject) = fake.step().await else { panic!("it was let in") };
        assert_eq!(reject.reason(), Reason::WrongCookie);
    }
    assert_eq!(Atom::existing("never_an_atom@host"), None);
    assert_eq!((a.peers(), a.status().connections), (vec![b.name()], 1));
}

#[tokio::test]
async fn n4_a_peer_with_a_malformed_or_misspelled_name_is_refused() {
    let a = Host::start("a");
    for name in ["", "fake", "fake@host:7373", "fake@host\n", a.name().as_str()] {
        let answer = FakePeer::open(a.address).await.introduce(name, TIMEOUT).await;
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
    let greeting = greeting(Service::Admin, "", TIMEOUT);
    let hello = login(greeting.hello()).await;
    let challenge = greeting.handle_hello(hello).unwrap();
    challenge.handle_proof(login(Step::Proof(challenge.proof(None))).await).unwrap();
    assert_eq!(rpc.status(StatusRequest {}).await.unwrap_err().code(), Code::Unauthenticated);
}

#[tokio::test]
async fn no_admin_method_serves_an_unauthenticated_client() {
    let a = Host::start("a");
    let service = include_str!("../../../../proto/trapline/v1/admin.proto");
    let methods =
        service.lines().filter_map(|line| line.trim().strip_prefix("rpc ")?.split('(').next());
    let methods: Vec<_> =
        methods.filter(|method| !matches!(*method, "Login" | "Session")).collect();
    assert!(methods.contains(&"Stop"), "{methods:?}");
    for method in methods {
        let mut request = request(&format!("/trapline.v1.Admin/{method}"), &[0; 5]);
        request.headers_mut().insert(PROOF_KEY, "AAAA".parse().unwrap());
        let response = soon(Http::connect(a.address).await.call(request)).await.unwrap();
        let status = Status::from_header_map(response.headers()).unwrap();
        assert_eq!(status.code(), Code::Unauthenticated, "{method}");
    }
    assert!(!a.is_stopping());
}

#[tokio::test]
async fn an_unauthenticated_client_cannot_have_room_made_for_a_long_message() {
    let a = Host::start("a");
    for path in [
        "/trapline.v1.Distribution/Join",
        "/trapline.v1.Admin/Login",
        "/trapline.v1.Admin/Session",
        "/grpc.health.v1.Health/Check",
    ] {
        // 64 KiB are announced, and never come. A node that waited for them would fail `soon`.
        let response = soon(Http::connect(a.address).await.call(request(path, &[0, 0, 1, 0, 0])));
        if let Ok(response) = response.await {
            let _ = soon(response.into_body().collect()).await;
        }
    }
}

#[tokio::test]
async fn an_unauthenticated_client_may_make_only_a_few_requests() {
    let a = Host::start("a");
    let mut rpc = AdminClient::with_origin(Http::connect(a.address).await, Http::origin());
    for code in [[Code::Unauthenticated; 4], [Code::ResourceExhausted; 4]].concat() {
        assert_eq!(rpc.status(StatusRequest {}).await.unwrap_err().code(), code);
    }
}

#[tokio::test]
async fn an_unauthenticated_clients_headers_are_bounded() {
    let a = Host::start("a");
    let mut request = request("/grpc.health.v1.Health/Check", &[0; 5]);
    request.headers_mut().insert("padding", "x".repeat(5000).parse().unwrap());
    let response = soon(Http::connect(a.address).await.call(request)).await;
    assert!(response.ok().is_none_or(|response| response.status() == 431));
}

/// A request whose body begins with `bytes`, and never ends.
fn request(path: &str, bytes: &'static [u8]) -> http::Request<Body> {
    let first = Ok::<_, Status>(hyper::body::Frame::data(Bytes::from_static(bytes)));
    let body = StreamBody::new(stream::iter([first]).chain(stream::pending()));
    let request = http::Request::post(format!("http://localhost{path}"));
    request.header("content-type", "application/grpc").body(Body::new(body)).unwrap()
}
