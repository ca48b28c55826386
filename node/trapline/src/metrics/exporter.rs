//! The HTTP server for `GET /metrics`. It has no authentication, so the number, the size and
//! the duration of requests are all bounded.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::time::Duration;

use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};
use trapline_runtime::internal::trapline::core;

use crate::{Node, StartError};

/// A connection past this limit closes the oldest, so that idle sockets can't keep a scraper out.
const MAX_CONNECTIONS: usize = 32;
const MAX_REQUEST_SIZE: usize = 16 << 10;
/// Covers the request and its answer together, and is Prometheus's default timeout.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// How long to leave the port alone after an error, such as a lack of descriptors.
const PAUSE: Duration = Duration::from_millis(100);

/// A bound port. It is taken before the node starts, so that a failure leaves nothing to undo.
#[derive(Debug)]
pub(crate) struct Exporter(std::net::TcpListener);

impl Exporter {
    pub(crate) fn bind(address: &str) -> Result<Self, StartError> {
        let bound = std::net::TcpListener::bind(address)
            .and_then(|socket| socket.set_nonblocking(true).map(|()| Self(socket)));
        bound.map_err(|cause| StartError::Listen {
            address: format!("{address} for metrics"),
            cause,
        })
    }

    /// Serves until the node has stopped.
    pub(crate) fn serve(self, node: &Node) {
        if let Ok(address) = self.0.local_addr() {
            tracing::info!(target: "trapline", %address, "serving metrics");
        }
        let served = node.clone();
        core(node).tokio.spawn(async move {
            tokio::select! {
                () = served.stopped() => {}
                Err(error) = self.accept(&served) => tracing::error!(%error, "cannot serve metrics"),
            }
        });
    }

    async fn accept(self, node: &Node) -> io::Result<Infallible> {
        let listener = TcpListener::from_std(self.0)?;
        let mut tasks = JoinSet::new();
        let mut open = VecDeque::<AbortHandle>::new();
        loop {
            let Ok((socket, _)) = listener.accept().await else {
                sleep(PAUSE).await;
                continue;
            };
            while tasks.try_join_next().is_some() {}
            open.retain(|task| !task.is_finished());
            if open.len() == MAX_CONNECTIONS
                && let Some(oldest) = open.pop_front()
            {
                oldest.abort();
                tasks.join_next().await;
            }
            open.push_back(tasks.spawn(serve_connection(socket, node.clone())));
        }
    }
}

/// Answers one request.
async fn serve_connection(socket: TcpStream, node: Node) {
    let service =
        service_fn(|request| std::future::ready(Ok::<_, Infallible>(answer(&request, &node))));
    let connection = http1::Builder::new()
        .keep_alive(false)
        .half_close(true)
        .max_buf_size(MAX_REQUEST_SIZE)
        .serve_connection(TokioIo::new(socket), service);
    // A failure is the client's to report.
    let _ = timeout(REQUEST_TIMEOUT, connection).await;
}

fn answer<B>(request: &Request<B>, node: &Node) -> Response<String> {
    let (status, text) = match (request.uri().path(), request.method()) {
        ("/metrics", &Method::GET | &Method::HEAD) => (StatusCode::OK, super::text(node)),
        ("/metrics", _) => (StatusCode::METHOD_NOT_ALLOWED, "use GET\n".to_owned()),
        _ => (StatusCode::NOT_FOUND, "the metrics are at /metrics\n".to_owned()),
    };
    let mut response = Response::new(text);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(super::CONTENT_TYPE));
    response.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
    response
}
