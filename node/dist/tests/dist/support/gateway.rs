//! An HTTP/2 proxy, which passes on requests rather than bytes.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use http::{HeaderMap, Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http2::Builder;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tonic::body::Body;
use tower::Service;

use super::fake_peer::Http;

#[derive(Clone)]
pub(crate) enum Upstream {
    /// All requests share this connection.
    Pooled(Http),
    /// Each request gets a connection of its own, as with nginx.
    Fresh(SocketAddr),
    /// Each is answered with an error page.
    Down,
}

pub(crate) struct Gateway {
    pub(crate) address: SocketAddr,
    /// The headers of the last request.
    pub(crate) headers: Arc<Mutex<HeaderMap>>,
    _task: JoinSet<()>,
}

impl Gateway {
    pub(crate) async fn to(upstream: Upstream) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, headers) = (listener.local_addr().unwrap(), Arc::<Mutex<_>>::default());
        let (mut task, seen) = (JoinSet::new(), headers.clone());
        let service = service_fn(move |request: Request<Incoming>| {
            *seen.lock() = request.headers().clone();
            pass_on(upstream.clone(), request)
        });
        task.spawn(async move {
            let mut sockets = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                socket.set_nodelay(true).unwrap();
                let server = Builder::new(TokioExecutor::new());
                sockets.spawn(server.serve_connection(TokioIo::new(socket), service.clone()));
            }
        });
        Self { address, headers, _task: task }
    }
}

async fn pass_on(
    upstream: Upstream,
    request: Request<Incoming>,
) -> Result<Response<Body>, Infallible> {
    let response = match upstream {
        Upstream::Pooled(mut http) => http.call(request.map(Body::new)).await.ok(),
        Upstream::Fresh(node) => Http::connect(node).await.call(request.map(Body::new)).await.ok(),
        Upstream::Down => None,
    };
    let page = Response::builder().status(StatusCode::BAD_GATEWAY);
    let page = page.body(Body::new("<html></html>".to_owned())).unwrap();
    Ok(response.map_or(page, |response| response.map(Body::new)))
}
