//! The login that stands between a socket and the admin commands.

use std::convert::Infallible;
use std::future::ready;
use std::mem;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::{HeaderMap, Request, Response};
use hyper::body::Incoming;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tonic::Status;
use tonic::body::Body;
use tonic::metadata::MetadataMap;
use tower_service::Service as _;
use trapline_proto::v1::PROOF_KEY;
use trapline_proto::v1::admin_server::AdminServer;
use trapline_proto::v1::handshake::Step;
use trapline_runtime::internal::Piece;
use trapline_runtime::{Cause, Node};

use super::commands::Commands;
use super::{LOGIN_SIZE, SILENCE_TIMEOUT};
use crate::cookie::random;
use crate::grpc::prefix;
use crate::hub::intake::Intake;
use crate::hub::wire::Wire;
use crate::machine::{Challenge, Greeting, Profile, Role, Service, rejection, violation};
use crate::{Config, Cookie};

/// Room in a request for what goes with a message of the largest size.
const ENVELOPE_SIZE: usize = 64 * 1024;

/// What the admin services of a node's sockets have in common.
pub(crate) struct Shared {
    node: Node,
    cookie: Cookie,
    profile: Profile,
    intake: Intake,
    places: Places,
}

/// A place for each client that may be logged in.
#[derive(Clone)]
struct Places {
    free: Arc<Semaphore>,
    limit: usize,
}

/// The admin service of one socket.
pub(crate) struct Gate {
    commands: Arc<Commands>,
    max_request_size: usize,
    intake: Intake,
}

/// How far a socket has come in logging in. It gets one try.
pub(super) struct Login {
    wire: Wire,
    places: Places,
    stage: Mutex<Stage>,
}

type Report = oneshot::Sender<Result<(), Cause>>;

enum Stage {
    Hello(Greeting, Report),
    Proof(Challenge, Report),
    In { challenge: Challenge, _place: OwnedSemaphorePermit },
    Refused,
}

impl Shared {
    pub(crate) fn new(node: &Node, config: &Config, profile: &Profile, intake: Intake) -> Self {
        let limit = config.max_admin_clients.min(Semaphore::MAX_PERMITS);
        Self {
            node: node.clone(),
            cookie: config.cookie.clone(),
            profile: Profile { silence_timeout: SILENCE_TIMEOUT, ..profile.clone() },
            intake,
            places: Places { free: Arc::new(Semaphore::new(limit)), limit },
        }
    }
}

impl Places {
    fn take(&self) -> Result<OwnedSemaphorePermit, Cause> {
        self.free.clone().try_acquire_owned().map_err(|_| {
            Cause::Limit(format!("the node has reached its max_admin_clients of {}", self.limit))
        })
    }
}

impl Gate {
    /// Also gives the outcome of the login, once there is one.
    pub(crate) fn new(shared: &Shared, wire: Wire) -> (Self, oneshot::Receiver<Result<(), Cause>>) {
        let Shared { node, cookie, profile, intake, places } = shared;
        let mut greeting =
            Greeting::new(cookie.clone(), Service::Admin, Role::Acceptor, profile, random());
        greeting.bind(wire.binding());
        let (report, outcome) = oneshot::channel();
        let stage = Mutex::new(Stage::Hello(greeting, report));
        let login = Login { wire, places: places.clone(), stage };
        let commands = Arc::new(Commands { node: node.clone(), login });
        let max_request_size = profile.max_message_size.saturating_add(ENVELOPE_SIZE);
        (Self { commands, max_request_size, intake: intake.clone() }, outcome)
    }

    /// Serves a request. The check is made here, on the headers, so that no command can forget it
    /// and no stranger's request is decoded.
    pub(crate) fn handle(
        &self,
        request: Request<Incoming>,
    ) -> BoxFuture<'static, Result<Response<Body>, Infallible>> {
        let size = if request.uri().path() == "/trapline.v1.Admin/Login" {
            LOGIN_SIZE
        } else if self.commands.login.admits(request.headers()) {
            self.max_request_size
        } else {
            return ready(Ok(Status::unauthenticated("log in first").into_http())).boxed();
        };
        let mut server =
            AdminServer::from_arc(self.commands.clone()).max_decoding_message_size(size);
        let intake = self.intake.clone();
        Box::pin(async move {
            let (head, body) = request.into_parts();
            let (length, body) = prefix::peek(body).await;
            // Decoding a request copies it. One that is too long is refused without being read.
            let _room = match (Piece::HUGE..=size).contains(&length) {
                true => intake.room_for(2 * length).await,
                false => None,
            };
            server.call(Request::from_parts(head, body)).await
        })
    }
}

impl Login {
    /// Answers one step of the client's handshake.
    pub(super) fn answer(&self, step: Step) -> Step {
        let mut stage = self.stage.lock();
        let (cause, report) = match mem::replace(&mut *stage, Stage::Refused) {
            Stage::Hello(greeting, report) => match (greeting.hello(), greeting.handle_hello(step))
            {
                (hello, Ok(challenge)) => {
                    *stage = Stage::Proof(challenge, report);
                    return hello;
                }
                (_, Err(cause)) => (cause, report),
            },
            Stage::Proof(challenge, report) => {
                match challenge.handle_proof(step).and_then(|_| self.places.take()) {
                    Ok(place) => {
                        self.wire.trust();
                        let _ = report.send(Ok(()));
                        let proof = challenge.proof(None);
                        *stage = Stage::In { challenge, _place: place };
                        return Step::Proof(proof);
                    }
                    Err(cause) => (cause, report),
                }
            }
            over => {
                *stage = over;
                return rejection(&violation("the handshake is over"));
            }
        };
        let answer = rejection(&cause);
        let _ = report.send(Err(cause));
        answer
    }

    /// Whether a request comes from the client that logged in. The socket alone wouldn't show that,
    /// since an HTTP/2 proxy may put several clients on one.
    fn admits(&self, headers: &HeaderMap) -> bool {
        let Stage::In { challenge, .. } = &*self.stage.lock() else { return false };
        let metadata = MetadataMap::from_headers(headers.clone());
        let proof = metadata.get_bin(PROOF_KEY).and_then(|proof| proof.to_bytes().ok());
        proof.is_some_and(|proof| challenge.verify(&proof).is_ok())
    }
}
