//! An admin client's visit: its handshake, and then its session for as long as it is there.

use std::sync::{Arc, OnceLock};

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use parking_lot::Mutex;
use tokio::sync::mpsc::{Receiver, Sender, UnboundedSender, channel, unbounded_channel};
use tonic::Streaming;
use trapline_proto::v1::Handshake;
use trapline_proto::v1::handshake::Step;
use trapline_runtime::Cause;

use super::sessions::{Lease, Session};
use super::{SILENCE_TIMEOUT, keep_alive};
use crate::cookie::random;
use crate::grpc::accept::Accepted;
use crate::machine::{Greeting, Profile, Role, Service, rejection, violation};

/// Room for all that a node says in a handshake.
const ANSWERS: usize = 2;

type Steps = BoxStream<'static, Handshake>;
/// The way to a visit, and back.
type Exchange = (UnboundedSender<Handshake>, Receiver<Handshake>);

/// The logins on one socket.
pub(super) struct Logins {
    pub(super) socket: Arc<Accepted>,
    /// The sessions that keep the socket.
    pub(super) hosted: Mutex<Vec<Arc<Session>>>,
    /// The socket's one login in separate calls.
    by_calls: tokio::sync::Mutex<Option<Exchange>>,
    /// The session that it has opened.
    pub(super) of_socket: OnceLock<Arc<Session>>,
}

impl Logins {
    pub(super) fn new(socket: Arc<Accepted>) -> Arc<Self> {
        Arc::new(Self {
            socket,
            hosted: Mutex::default(),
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
        self.socket.host(async move {
            let Some((lease, answers)) = logins.open(&mut steps, answers).await else { return };
            let bears = lease.session.challenge.claimed().silence_timeout;
            let alive = keep_alive(&logins.socket.wire, steps, answers, SILENCE_TIMEOUT, bears);
            logins.while_hosting(lease.session.clone(), alive).await;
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
            self.socket.host(async move {
                let mut steps = stream::poll_fn(move |cx| steps.poll_recv(cx)).boxed();
                let Some((lease, answers)) = logins.open(&mut steps, answers).await else { return };
                drop((steps, answers));
                let _ = logins.of_socket.set(lease.session.clone());
                tokio::select! {
                    () = logins.socket.hung_up() => {}
                    _ = logins.socket.wire.silence(SILENCE_TIMEOUT) => {}
                }
            });
            (sender, answered)
        });
        let over = || Handshake { step: Some(rejection(&violation("the handshake is over"))) };
        let _ = steps.send(step);
        answered.recv().await.unwrap_or_else(over)
    }

    /// Keeps the socket for the calls of a session, which may have begun on another.
    pub(super) fn host(self: &Arc<Self>, session: Arc<Session>) {
        if !self.hosted.lock().iter().any(|other| Arc::ptr_eq(other, &session)) {
            let (logins, watched) = (self.clone(), session.clone());
            self.socket.admit(true);
            self.socket.host(self.while_hosting(session, async move {
                tokio::select! {
                    _ = watched.ended.wait() => {}
                    () = logins.socket.hung_up() => {}
                }
            }));
        }
    }

    fn while_hosting<F: Future>(
        self: &Arc<Self>,
        session: Arc<Session>,
        work: F,
    ) -> impl Future<Output = ()> + use<F> {
        self.hosted.lock().push(session.clone());
        let logins = self.clone();
        async move {
            work.await;
            logins.hosted.lock().retain(|other| !Arc::ptr_eq(other, &session));
        }
    }

    /// Runs the handshake. If that fails, this tells the client and the log why.
    async fn open(
        &self,
        steps: &mut Steps,
        answers: Sender<Handshake>,
    ) -> Option<(Lease<'_>, Sender<Handshake>)> {
        let (socket, hub, expired) = (&self.socket, &self.socket.hub, self.socket.expiry());
        let answer = |step| _ = answers.try_send(Handshake { step: Some(step) });
        let handshake = async {
            let profile = Profile { silence_timeout: SILENCE_TIMEOUT, ..hub.profile.clone() };
            let cookie = hub.config.cookie.clone();
            let mut greeting =
                Greeting::new(cookie, Service::Admin, Role::Acceptor, &profile, random());
            greeting.bind(socket.wire.binding());
            let hello = greeting.hello();
            let challenge = greeting.handle_hello(next_step(steps).await?)?;
            answer(hello);
            challenge.handle_proof(next_step(steps).await?)?;
            hub.admins.open(challenge, socket.wire.binding())
        };
        let opened = tokio::select! {
            biased;
            opened = handshake => opened,
            cause = expired.clone() => Err(cause),
            () = socket.hung_up() => Err(hung_up()),
        };
        match opened {
            Ok(lease) => {
                socket.admit(true);
                answer(Step::Proof(lease.session.challenge.proof(None)));
                Some((lease, answers))
            }
            Err(cause) => {
                socket.report_refusal(None, &cause);
                answer(rejection(&cause));
                drop(answers);
                socket.see_out(expired).await;
                None
            }
        }
    }
}

async fn next_step(steps: &mut Steps) -> Result<Step, Cause> {
    let next = steps.next().await.ok_or_else(hung_up)?;
    next.step.ok_or_else(|| violation("expected a step of the handshake"))
}

fn hung_up() -> Cause {
    Cause::Closed("the client hung up".to_owned())
}
