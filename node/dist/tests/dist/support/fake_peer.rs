//! A peer that the test drives frame by frame, over plain hyper and tonic.

use std::net::SocketAddr;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, stream};
use hyper::body::Incoming;
use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpStream;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tonic::Streaming;
use tonic::body::Body;
use tonic::client::Grpc;
use trapline_dist::grpc::protocol::{Greeting, Role, Service, probe};
use trapline_dist::protocol::Profile;
use trapline_proto::v1::handshake::Step;
use trapline_proto::v1::signal::Kind;
use trapline_proto::v1::{self as pb, Frame, Handshake, Home, Offer};
use trapline_term::Pid;

use super::{TIMEOUT, cookie, soon};

/// An HTTP/2 connection, for tonic's generated clients.
#[derive(Clone)]
pub(crate) struct Http(SendRequest<Body>);

pub(crate) struct FakePeer {
    outbound: UnboundedSender<Frame>,
    inbound: Streaming<Frame>,
    _http: Http,
}

impl Http {
    pub(crate) async fn connect(address: SocketAddr) -> Self {
        let socket = TcpStream::connect(address).await.unwrap();
        socket.set_nodelay(true).unwrap();
        let (requests, connection) =
            http2::handshake(TokioExecutor::new(), TokioIo::new(socket)).await.unwrap();
        tokio::spawn(connection);
        Self(requests)
    }

    pub(crate) fn origin() -> http::Uri {
        http::Uri::from_static("http://localhost")
    }
}

impl tower::Service<http::Request<Body>> for Http {
    type Response = http::Response<Incoming>;
    type Error = hyper::Error;
    type Future = BoxFuture<'static, hyper::Result<Self::Response>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<hyper::Result<()>> {
        self.0.poll_ready(cx)
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        self.0.send_request(request).boxed()
    }
}

impl FakePeer {
    /// Opens the stream and awaits its headers, without having sent anything.
    pub(crate) async fn open(address: SocketAddr) -> Self {
        let http = Http::connect(address).await;
        let (outbound, mut frames) = unbounded_channel();
        let mut client = Grpc::with_origin(http.clone(), Http::origin());
        let response = soon(trapline_proto::v1::join(
            &mut client,
            stream::poll_fn(move |cx| frames.poll_recv(cx)),
        ))
        .await;
        Self { outbound, inbound: response.unwrap(), _http: http }
    }

    /// Connects as `name`, which must sort after the node's, so that the node is the arbiter.
    pub(crate) async fn join(address: SocketAddr, name: &str) -> Self {
        let mut fake = Self::open(address).await;
        let answer = fake.introduce(name, 2 * TIMEOUT).await;
        assert!(matches!(answer, Step::Accept(_)), "{answer:?}");
        fake.confirm();
        // The node is connected once it answers.
        fake.send_frame(probe());
        assert!(matches!(fake.signal().await, Kind::Room(_)));
        fake
    }

    /// Goes through the handshake, and gives the node's last step.
    pub(crate) async fn introduce(&mut self, name: &str, silence_timeout: Duration) -> Step {
        self.introduce_as(&profile(name, silence_timeout)).await
    }

    pub(crate) async fn introduce_as(&mut self, profile: &Profile) -> Step {
        let greeting =
            Greeting::new(cookie(), Service::Distribution, Role::Dialler, profile, [1; 32]);
        self.send_step(greeting.hello());
        let challenge = greeting.handle_hello(self.step().await).unwrap();
        self.send_step(Step::Proof(challenge.proof(Some(Offer { number: 1, ..Offer::default() }))));
        match self.step().await {
            rejection @ Step::Reject(_) => rejection,
            proof => {
                challenge.handle_proof(proof).unwrap();
                self.step().await
            }
        }
    }

    pub(crate) fn confirm(&self) {
        self.send_step(Step::Confirm(pb::Confirm {}));
    }

    pub(crate) fn send_frame(&self, frame: Frame) {
        self.outbound.send(frame).unwrap();
    }

    pub(crate) fn send_step(&self, step: Step) {
        self.send_frame(Frame { signals: vec![], handshake: Some(Handshake { step: Some(step) }) });
    }

    pub(crate) fn send(&self, kinds: impl IntoIterator<Item = Kind>) {
        self.send_frame(frame(kinds));
    }

    /// The next frame, or `None` if the node has closed the stream.
    pub(crate) async fn frame(&mut self) -> Option<Frame> {
        soon(self.inbound.message()).await.ok().flatten()
    }

    pub(crate) async fn step(&mut self) -> Step {
        self.frame().await.unwrap().handshake.unwrap().step.unwrap()
    }

    /// The one signal in the next frame.
    pub(crate) async fn signal(&mut self) -> Kind {
        let [signal] = self.frame().await.unwrap().signals.try_into().unwrap();
        signal.kind.unwrap()
    }
}

pub(crate) fn profile(name: &str, silence_timeout: Duration) -> Profile {
    let (name, features) = (name.to_owned(), pb::FEATURES);
    Profile { name, creation: 7, silence_timeout, max_message_size: 1 << 20, features }
}

pub(crate) fn greeting(service: Service, name: &str, silence_timeout: Duration) -> Greeting {
    Greeting::new(cookie(), service, Role::Dialler, &profile(name, silence_timeout), [1; 32])
}

pub(crate) fn frame(kinds: impl IntoIterator<Item = Kind>) -> Frame {
    let signals = kinds.into_iter().map(|kind| pb::Signal { kind: Some(kind), large: None });
    Frame { signals: signals.collect(), handshake: None }
}

/// One of the fake peer's own processes.
pub(crate) fn own_pid() -> pb::Pid {
    pb::Pid { id: 1, home: Home::Sender.into(), ..Default::default() }
}

/// One of the node's processes.
pub(crate) fn nodes_pid(pid: Pid) -> pb::Pid {
    pb::Pid { id: pid.id(), home: Home::Receiver.into(), ..Default::default() }
}

pub(crate) fn target(pid: pb::Pid) -> Option<pb::Target> {
    Some(pb::Target { kind: Some(pb::target::Kind::Pid(pid)) })
}

pub(crate) fn message(to: Pid, term: Vec<u8>) -> Kind {
    Kind::Message(pb::Message { to: target(nodes_pid(to)), term, ..Default::default() })
}
