//! How a client logs in, and shows with each call that it has.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures_util::stream;
use tokio::sync::{mpsc, oneshot};
use tonic::metadata::{MetadataMap, MetadataValue};
use tonic::{Code, Status, Streaming};
use trapline_proto::v1::admin_client::AdminClient;
use trapline_proto::v1::handshake::Step;
use trapline_proto::v1::{CALL_KEY, Handshake, PROOF_KEY};
use trapline_runtime::{Cause, NodeName};

use crate::admin::{LOGIN_SIZE, sessions};
use crate::cookie::{Cookie, random};
use crate::grpc::channel::{Channel, cause_of};
use crate::grpc::protocol::{Challenge, Greeting, Role, Service, step_of};
use crate::protocol::Profile;
use crate::text::one_line;

/// Both directions of the `Session` call. The session ends with it.
pub(super) type SessionStream = (mpsc::Sender<Handshake>, Streaming<Handshake>);

#[derive(Debug)]
pub(super) struct Credential {
    challenge: Challenge,
    /// How many calls have been made, unless the node has no sessions.
    calls: Option<AtomicU64>,
}

impl Credential {
    pub(super) fn sign(&self, metadata: &mut MetadataMap) {
        let (key, bytes) = match &self.calls {
            Some(calls) => {
                (CALL_KEY, sessions::token(&self.challenge, calls.fetch_add(1, Relaxed)))
            }
            None => (PROOF_KEY, self.challenge.proof(None).mac),
        };
        let mut value = MetadataValue::from_bytes(&bytes);
        value.set_sensitive(true);
        metadata.insert_bin(key, value);
    }
}

/// Logs in, and gives the node's profile too. If the node has sessions, their stream goes to the
/// task that sends `heartbeats`.
pub(super) async fn log_in(
    rpc: AdminClient<Channel>,
    name: Option<NodeName>,
    cookie: &Cookie,
    binding: Option<[u8; 32]>,
    silence_timeout: Duration,
    heartbeats: oneshot::Sender<SessionStream>,
) -> Result<(Profile, Credential), Cause> {
    let mut rpc = rpc.max_decoding_message_size(LOGIN_SIZE);
    let anonymous = Profile {
        name: String::new(),
        creation: 0,
        silence_timeout,
        max_message_size: usize::MAX,
        features: 0,
    };
    let mut greeting =
        Greeting::new(cookie.clone(), Service::Admin, Role::Dialler, &anonymous, random());
    greeting.bind(binding);

    // The hello is queued at once: a proxy may hold back the node's headers until it has a message.
    let (outbound, mut queued) = mpsc::channel(1);
    let hello = Handshake { step: Some(greeting.hello()) };
    let _ = outbound.try_send(hello.clone());
    let mut inbound = match rpc.session(stream::poll_fn(move |cx| queued.poll_recv(cx))).await {
        Ok(response) => Some(response.into_inner()),
        Err(status) if status.code() == Code::Unauthenticated => None,
        Err(status) => return Err(cause_of(&status)),
    };
    let challenge = greeting.handle_hello(step_in(match &mut inbound {
        Some(inbound) => inbound.message().await,
        None => rpc.login(hello).await.map(|answer| Some(answer.into_inner())),
    })?)?;
    let node = challenge.claimed().clone();
    if name.is_some_and(|name| name.as_str() != node.name) {
        return Err(Cause::WrongName(one_line(&node.name)));
    }
    let proof = Handshake { step: Some(Step::Proof(challenge.proof(None))) };
    challenge.handle_proof(step_in(match &mut inbound {
        Some(inbound) => {
            let _ = outbound.send(proof).await;
            inbound.message().await
        }
        None => rpc.login(proof).await.map(|answer| Some(answer.into_inner())),
    })?)?;
    let calls = inbound.map(|inbound| {
        let _ = heartbeats.send((outbound, inbound));
        AtomicU64::new(0)
    });
    Ok((node, Credential { challenge, calls }))
}

fn step_in(answer: Result<Option<Handshake>, Status>) -> Result<Step, Cause> {
    step_of(answer.map_err(|status| cause_of(&status))?)
}
