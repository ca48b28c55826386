//! HTTP/2's client side, for dials and admin clients.

use std::error::Error;
use std::iter::successors;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::{Request, Response, StatusCode, Uri};
use hyper::body::Incoming;
use hyper::client;
use hyper_util::rt::{TokioIo, TokioTimer};
use tonic::body::Body;
use tonic::{Code, Status};
use trapline_runtime::Cause;

use super::http2::{CONNECTION_WINDOW, FRAME_SIZE, SEND_BUFFER, STREAM_WINDOW, Stream};
use crate::driver::Driver;
use crate::protocol::LONGEST_SILENCE;
use crate::text::root_cause;

/// The client's end of one socket, for tonic's generated clients.
#[derive(Debug, Clone)]
pub(crate) struct Channel(client::conn::http2::SendRequest<Body>);

impl Channel {
    /// Starts HTTP/2 on `stream`, as subtasks of `driver`. It pings when idle for `ping_interval`.
    pub(crate) async fn open(
        driver: &Driver,
        stream: Stream,
        ping_interval: Option<Duration>,
    ) -> Result<Self, Cause> {
        let (requests, connection) = client::conn::http2::Builder::new(driver.clone())
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_frame_size(FRAME_SIZE)
            .max_send_buf_size(SEND_BUFFER)
            .timer(TokioTimer::new())
            .keep_alive_interval(ping_interval)
            .keep_alive_while_idle(true)
            // The socket's meter detects silence. A pong could be stuck behind a lot of data.
            .keep_alive_timeout(LONGEST_SILENCE)
            .handshake(TokioIo::new(stream))
            .await
            .map_err(|error| Cause::Closed(root_cause(&error)))?;
        // Whatever ends the connection also fails its streams, which is where it is reported.
        driver.spawn(connection.map(drop));
        Ok(Self(requests))
    }

    /// The origin that tonic requires. The socket is chosen already, and nodes ignore it.
    pub(crate) fn origin() -> Uri {
        Uri::from_static("http://trapline")
    }
}

impl tower::Service<Request<Body>> for Channel {
    type Response = Response<Incoming>;
    type Error = Box<dyn Error + Send + Sync>;
    type Future = BoxFuture<'static, Result<Self::Response, Self::Error>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.0.poll_ready(cx).map_err(Into::into)
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let response = self.0.send_request(request);
        Box::pin(async move {
            let response = response.await?;
            // tonic would try to read a proxy's error page as a message.
            match response.status() {
                StatusCode::OK => Ok(response),
                status => Err(NotGrpc(status).into()),
            }
        })
    }
}

#[derive(Debug, thiserror::Error)]
#[error("a proxy answered {0}")]
struct NotGrpc(StatusCode);

/// Why a call failed: because of a proxy, of the socket, or of a breach of the protocol.
pub(crate) fn cause_of(status: &Status) -> Cause {
    let is_cut = |error: &h2::Error| {
        error.is_reset() && error.is_remote() && error.reason() == Some(h2::Reason::INTERNAL_ERROR)
    };
    let text = root_cause(status);
    match successors(status.source(), |&error| error.source()).last() {
        Some(error) if error.is::<NotGrpc>() => Cause::Unreachable(text),
        Some(error) if error.downcast_ref().is_some_and(is_cut) => Cause::Closed(
            "a proxy has reset the stream, as it does when the other end is lost or slow"
                .to_owned(),
        ),
        Some(_) => Cause::Closed(text),
        None if status.code() == Code::Unavailable => {
            Cause::Unreachable(format!("a proxy answered: {text}"))
        }
        None => Cause::Protocol(text),
    }
}
