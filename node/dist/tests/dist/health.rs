//! The standard health service.

use std::future::pending;
use std::time::Duration;

use tonic::Code;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus::{NotServing, ServiceUnknown, Serving};
use tonic_health::pb::health_client::HealthClient;
use trapline_runtime::Process;

use crate::support::fake_peer::Http;
use crate::support::*;

async fn probe(host: &Host) -> HealthClient<Http> {
    HealthClient::with_origin(Http::connect(host.address).await, Http::origin())
}

fn about(service: &str) -> HealthCheckRequest {
    HealthCheckRequest { service: service.to_owned() }
}

#[tokio::test]
async fn a_node_is_serving_until_it_begins_to_stop() {
    let a = Host::start("a");
    let check = async |service| probe(&a).await.check(about(service)).await;
    for service in ["", "trapline.v1.Distribution"] {
        assert_eq!(check(service).await.unwrap().into_inner().status(), Serving);
    }
    assert_eq!(check("other").await.unwrap_err().code(), Code::NotFound);

    let (trapping, has_trapped) = tokio::sync::oneshot::channel();
    a.spawn(move |p: Process<()>| async move {
        p.trap_exit(drop);
        trapping.send(()).unwrap();
        pending::<()>().await;
    });
    has_trapped.await.unwrap();
    let mut watch = probe(&a).await.watch(about("")).await.unwrap().into_inner();
    assert_eq!(soon(watch.message()).await.unwrap().unwrap().status(), Serving);
    let node = a.clone();
    tokio::spawn(async move { node.stop_within(4 * TIMEOUT).await });
    assert_eq!(soon(watch.message()).await.unwrap().unwrap().status(), NotServing);
    assert_eq!(check("").await.unwrap().into_inner().status(), NotServing);
}

#[tokio::test]
async fn a_watch_ends_in_good_order_within_the_handshake_timeout() {
    let a = Host::start("a");
    let mut watch = probe(&a).await.watch(about("other")).await.unwrap().into_inner();
    assert_eq!(soon(watch.message()).await.unwrap().unwrap().status(), ServiceUnknown);
    tokio::time::pause();
    tokio::time::advance(2 * TIMEOUT * 9 / 10 + Duration::from_millis(10)).await;
    tokio::time::resume();
    assert_eq!(soon(watch.message()).await.unwrap(), None);
}
