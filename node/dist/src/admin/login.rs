//! The node's side of an admin login: the handshake, and then the session for as long as it lasts.

use std::sync::{Arc, OnceLock};

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use parking_lot::Mutex;
use tokio::sync::mpsc::{Receiver, Sender, UnboundedSender, channel, unbounded_channel};
use tonic::Streaming;
use trapline_proto::v1::Handshake;
use trapline_proto::v1::handshake::Step;
use trapline_runtime::Cause;

use super::sessions::{Session, SessionGuard, Sessions};
use super::{SILENCE_TIMEOUT, keep_alive};
use crate::cookie::random;
use crate::grpc::accept::AcceptedSocket;
use crate::grpc::protocol::{Greeting, Role, Service, rejection, step_of};
use crate::protocol::{Profile, violation};

/// How many steps a node sends in a handshake.
const ANSWERS: usize = 2;

type Steps = BoxStream<'static, Handshake>;
/// Carries steps to a login that is made in separate calls, and its answers back.
type Exchange = (UnboundedSender<Handshake>, Receiver<Handshake>);

/// The logins on one socket.
pub(super) struct Logins {
    pub(super) socket: Arc<AcceptedSocket>,
    pub(super) sessions: Arc<Sessions>,
    /// The sessions that keep the socket open.
    pub(super) served: Mutex<Vec<Arc<Session>>>,
    /// The login of a client that lacks sessions, in calls to `Login`. A socket has at most one.
    by_calls: tokio::sync::Mutex<Option<Exchange>>,
    /// The session that the login in `by_calls` has opened.
    pub(super) of_socket: OnceLock<Arc<Session>>,
}

impl Logins {
    pub(super) fn new(socket: Arc<AcceptedSocket>, sessions: Arc<Sessions>) -> Arc<Self> {
        Arc::new(Self {
            socket,
            sessions,
            served: Mutex::default(),
            by_calls: Default::default(),
            of_socket: OnceLock::new(),
        })
    }

    /// Serves a login that lasts as long as its stream.
    pub(super) fn stream(self: &Arc<Self>, steps: Streaming<Handshake>) -> Steps {
        let mut steps = steps
            .take_while(|step| std::future::ready(step.is_ok()))
            .flat_map(stream::iter)
            .boxed();
        let (logins, (answers, mut answered)) = (self.clone(), channel(ANSWERS));
        self.socket.spawn_client(async move {
            let Some((guard, answers)) = logins.open(&mut steps, answers).await else { return };
            let peer_timeout = guard.session.challenge.claimed().silence_timeout;
            let alive =
                keep_alive(&logins.socket.io, steps, answers, SILENCE_TIMEOUT, peer_timeout);
            logins.while_serving(guard.session.clone(), alive).await;
        });
        stream::poll_fn(move |cx| answered.poll_recv(cx)).boxed()
    }

    /// Answers one step of a login that lasts as long as the socket.
    pub(super) async fn call(self: &Arc<Self>, step: Handshake) -> Handshake {
        let mut exchange = self.by_calls.lock().await;
        let (steps, answered) = exchange.get_or_insert_with(|| {
            let ((sender, mut steps), (answers, answered)) =
                (unbounded_channel(), channel(ANSWERS));
            let logins = self.clone();
            self.socket.spawn_client(async move {
                let mut steps = stream::poll_fn(move |cx| steps.poll_recv(cx)).boxed();
                let Some((guard, answers)) = logins.open(&mut steps, answers).await else { return };
                drop((steps, answers));
                let _ = logins.of_socket.set(guard.session.clone());
                tokio::select! {
                    () = logins.socket.hung_up() => {}
                    _ = logins.socket.io.silence(SILENCE_TIMEOUT) => {}
                }
            });
            (sender, answered)
        });
        let over = || Handshake { step: Some(rejection(&violation("the handshake is over"))) };
        let _ = steps.send(step);
        answered.recv().await.unwrap_or_else(over)
    }

    /// Keeps the socket for the calls of a session, which may have begun on another.
    pub(super) fn keep_socket_for(self: &Arc<Self>, session: Arc<Session>) {
        if !self.served.lock().iter().any(|other| Arc::ptr_eq(other, &session)) {
            let (logins, watched) = (self.clone(), session.clone());
            self.socket.mark_authenticated(true);
            self.socket.spawn_client(self.while_serving(session, async move {
                tokio::select! {
                    _ = watched.ended.wait() => {}
                    () = logins.socket.hung_up() => {}
                }
            }));
        }
    }

    fn while_serving<F: Future>(
        self: &Arc<Self>,
        session: Arc<Session>,
        work: F,
    ) -> impl Future<Output = ()> + use<F> {
        self.served.lock().push(session.clone());
        let logins = self.clone();
        async move {
            work.await;
            logins.served.lock().retain(|other| !Arc::ptr_eq(other, &session));
        }
    }

    /// Runs the handshake. If that fails, this tells the client and the log why.
    async fn open(
        &self,
        steps: &mut Steps,
        answers: Sender<Handshake>,
    ) -> Option<(SessionGuard<'_>, Sender<Handshake>)> {
        let (socket, endpoint, expired) =
            (&self.socket, &self.socket.endpoint, self.socket.expiry());
        let answer = |step| _ = answers.try_send(Handshake { step: Some(step) });
        let handshake = async {
            let profile = Profile { silence_timeout: SILENCE_TIMEOUT, ..endpoint.profile.clone() };
            let cookie = endpoint.config.cookie.clone();
            let mut greeting =
                Greeting::new(cookie, Service::Admin, Role::Acceptor, &profile, random());
            greeting.bind(socket.io.binding());
            let hello = greeting.hello();
            let challenge = greeting.handle_hello(next_step(steps).await?)?;
            answer(hello);
            challenge.handle_proof(next_step(steps).await?)?;
            self.sessions.open(challenge, socket.io.binding())
        };
        let opened = tokio::select! {
            biased;
            opened = handshake => opened,
            cause = expired.clone() => Err(cause),
            () = socket.hung_up() => Err(client_hung_up()),
        };
        match opened {
            Ok(guard) => {
                socket.mark_authenticated(true);
                answer(Step::Proof(guard.session.challenge.proof(None)));
                Some((guard, answers))
            }
            Err(cause) => {
                socket.log_refusal(None, &cause);
                answer(rejection(&cause));
                drop(answers);
                socket.linger(expired).await;
                None
            }
        }
    }
}

async fn next_step(steps: &mut Steps) -> Result<Step, Cause> {
    step_of(Some(steps.next().await.ok_or_else(client_hung_up)?))
}

fn client_hung_up() -> Cause {
    Cause::Closed("the client hung up".to_owned())
}
