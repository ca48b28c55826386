//! Nodes and admin clients behind a proxy that speaks HTTP/2.

use std::time::Duration;

use futures_util::future::join_all;
use tonic::metadata::MetadataMap;
use tonic::{Code, Request};
use trapline_dist::grpc::protocol::Service;
use trapline_proto::v1::admin_client::AdminClient;
use trapline_proto::v1::handshake::Step;
use trapline_proto::v1::{Proof, StatusRequest};
use trapline_runtime::Cause;

use crate::support::fake_peer::{FakePeer, Http, greeting};
use crate::support::gateway::{Gateway, Upstream};
use crate::support::*;

async fn pooled(node: &Host) -> Gateway {
    Gateway::to(Upstream::Pooled(Http::connect(node.address).await)).await
}

fn behind(gateway: &Gateway, node: &Host, alive: &str) -> Host {
    let mut plan = Plan::new(alive);
    plan.route(node.name(), gateway.address);
    plan.start()
}

#[tokio::test]
async fn peers_share_a_pooled_connection_and_come_and_go_alone() {
    let m = Host::start("m");
    let gateway = pooled(&m).await;
    let peers = ["a", "b", "c", "x", "y", "z"].map(|alive| behind(&gateway, &m, alive));
    join_all(peers.iter().map(|peer| assert_reaches(peer, &m))).await;

    let mut guesser = FakePeer::open(gateway.address).await;
    guesser.send_step(greeting(Service::Distribution, "guesser@host", TIMEOUT).hello());
    guesser.step().await;
    guesser.send_step(Step::Proof(Proof::default()));
    assert!(matches!(guesser.step().await, Step::Reject(_)));

    let observer = peers[0].observer();
    m.disconnect(peers[0].name());
    nodedown(&observer).await;
    for peer in &peers {
        assert_reaches(peer, &m).await;
    }
    assert_eq!(m.status().connections, 7);
}

#[tokio::test]
async fn n3_a_silent_peer_is_down_although_another_on_its_connection_is_not() {
    let mut m = Plan::new("m");
    m.config.silence_timeout = Duration::from_millis(1500);
    let m = m.start();
    let (gateway, observer) = (pooled(&m).await, m.observer());
    let alive = behind(&gateway, &m, "a");
    assert_reaches(&alive, &m).await;
    let _silent = FakePeer::join(gateway.address, "silent@host").await;
    assert!(matches!(nodedown(&observer).await, Cause::Silent(_)));
    assert_eq!(m.peers(), [alive.name()]);
}

#[tokio::test]
async fn commands_work_whichever_connection_brings_them() {
    let a = Host::start("a");
    for gateway in [pooled(&a).await, Gateway::to(Upstream::Fresh(a.address)).await] {
        let clients = join_all((0..6).map(|_| log_in(gateway.address))).await;
        for client in clients.iter().chain(&clients) {
            assert_eq!(client.as_ref().unwrap().status().await.unwrap()["name"], a.name().as_str());
        }
    }
}

#[tokio::test]
async fn a_call_that_was_overheard_cannot_be_repeated() {
    let a = Host::start("a");
    let gateway = pooled(&a).await;
    let client = log_in(gateway.address).await.unwrap();
    client.status().await.unwrap();
    let overheard = MetadataMap::from_headers(gateway.headers.lock().clone());
    let request = Request::from_parts(overheard, Default::default(), StatusRequest {});
    let mut rpc = AdminClient::with_origin(Http::connect(gateway.address).await, Http::origin());
    assert_eq!(rpc.status(request).await.unwrap_err().code(), Code::Unauthenticated);
}

#[tokio::test]
async fn an_error_names_the_answer_of_the_proxy() {
    let (a, gateway) = (Host::start("a"), Gateway::to(Upstream::Down).await);
    let cause = behind(&gateway, &a, "b").fails_to_reach(a.name()).await;
    assert_eq!(cause, Cause::Unreachable("a proxy answered 502 Bad Gateway".into()));
    let error = log_in(gateway.address).await.unwrap_err().to_string();
    assert!(error.ends_with("a proxy answered 502 Bad Gateway"), "{error}");
}
