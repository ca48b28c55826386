//! Authentication: the proof that both ends know the cookie.
//!
//! Each end sends a hello with a fresh nonce, and then a MAC of both hellos. The nonces keep a
//! proof from being replayed, the role keeps it from being reflected, and the service keeps an
//! admin client's from passing for a node's. The dialler proves itself first, so merely connecting
//! to a node yields nothing to test guesses against.

use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use prost::Message;
use sha2::{Digest, Sha256};
use trapline_proto::v1::handshake::Step;
use trapline_proto::v1::reject::Reason;
use trapline_proto::v1::{Hello, Offer, Proof, Reject, VERSION};
use trapline_runtime::Cause;

use crate::cookie::Cookie;
use crate::protocol::{Profile, violation};
use crate::text::one_line;

const OLDEST_VERSION: u32 = 1;
const NONCE_SIZE: usize = 32;

/// Which end of a socket this is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It opened the socket.
    Dialler,
    /// It was listening.
    Acceptor,
}

/// What a handshake gives access to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Service {
    /// A connection between two nodes.
    Distribution,
    /// The admin commands.
    Admin,
}

/// A handshake that awaits the other end's hello.
#[derive(Debug)]
pub struct Greeting {
    cookie: Cookie,
    service: Service,
    role: Role,
    hello: Vec<u8>,
    binding: Option<[u8; 32]>,
}

/// A handshake in which both hellos are known, so that proofs can be made and checked.
#[derive(Debug)]
pub struct Challenge {
    ours: Greeting,
    theirs: Vec<u8>,
    claimed: Profile,
}

impl Greeting {
    /// Begins a handshake. `nonce` must be random.
    pub fn new(
        cookie: Cookie,
        service: Service,
        role: Role,
        profile: &Profile,
        nonce: [u8; NONCE_SIZE],
    ) -> Self {
        let hello = Hello {
            version: VERSION,
            oldest_version: OLDEST_VERSION,
            features: profile.features,
            name: profile.name.clone(),
            creation: profile.creation,
            nonce: nonce.to_vec(),
            silence_timeout_ms: profile.silence_timeout.as_millis().try_into().unwrap_or(u32::MAX),
            max_message_size: profile.max_message_size as u64,
        };
        Self { cookie, service, role, hello: hello.encode_to_vec(), binding: None }
    }

    /// Has the proofs cover a TLS channel binding, so that nobody in between can relay them into
    /// another TLS session.
    pub fn bind(&mut self, binding: Option<[u8; 32]>) {
        self.binding = binding;
    }

    /// This end's hello.
    pub fn hello(&self) -> Step {
        Step::Hello(self.hello.clone())
    }

    /// Takes the other end's hello.
    pub fn handle_hello(self, step: Step) -> Result<Challenge, Cause> {
        let Step::Hello(theirs) = step else { return Err(unexpected(step, "a hello")) };
        let hello = Hello::decode(&*theirs).map_err(|_| violation("a hello is malformed"))?;
        if hello.version.min(VERSION) < hello.oldest_version.max(OLDEST_VERSION) {
            return Err(violation(format!(
                "protocol versions {} to {} share none with versions {OLDEST_VERSION} to {VERSION}",
                hello.oldest_version, hello.version
            )));
        }
        if hello.nonce.len() != NONCE_SIZE {
            return Err(violation("a hello's nonce has the wrong length"));
        }
        let claimed = Profile {
            name: hello.name,
            creation: hello.creation,
            silence_timeout: Duration::from_millis(hello.silence_timeout_ms.into()),
            max_message_size: hello.max_message_size.try_into().unwrap_or(usize::MAX),
            features: hello.features,
        };
        Ok(Challenge { ours: self, theirs, claimed })
    }
}

impl Challenge {
    /// Who the other end says it is.
    pub fn claimed(&self) -> &Profile {
        &self.claimed
    }

    /// This end's proof.
    pub fn proof(&self, offer: Option<Offer>) -> Proof {
        Proof { mac: self.mac(self.ours.role).finalize().into_bytes().to_vec(), offer }
    }

    /// Checks the other end's proof, in constant time.
    pub fn handle_proof(&self, step: Step) -> Result<Proof, Cause> {
        let Step::Proof(proof) = step else { return Err(unexpected(step, "a proof")) };
        self.verify(&proof.mac)?;
        Ok(proof)
    }

    /// Checks the MAC from the other end's proof, in constant time.
    pub fn verify(&self, mac: &[u8]) -> Result<(), Cause> {
        let prover = match self.ours.role {
            Role::Dialler => Role::Acceptor,
            Role::Acceptor => Role::Dialler,
        };
        self.mac(prover).verify_slice(mac).map_err(|_| Cause::WrongCookie)
    }

    /// The id of the admin session that this handshake opens. Both ends compute the same.
    pub fn session(&self) -> [u8; 32] {
        match self.ours.role {
            Role::Dialler => Sha256::digest(&self.theirs).into(),
            Role::Acceptor => Sha256::digest(&self.ours.hello).into(),
        }
    }

    /// The dialler's MAC for its call with this `number`.
    pub fn sign_call(&self, number: u64) -> Vec<u8> {
        self.call_mac(number).finalize().into_bytes().to_vec()
    }

    /// Checks a MAC from [`sign_call`](Self::sign_call), in constant time.
    pub fn verify_call(&self, number: u64, mac: &[u8]) -> bool {
        self.call_mac(number).verify_slice(mac).is_ok()
    }

    fn call_mac(&self, number: u64) -> Hmac<Sha256> {
        let length = size_of_val(&number) as u64;
        self.mac(Role::Dialler)
            .chain_update(length.to_be_bytes())
            .chain_update(number.to_be_bytes())
    }

    fn mac(&self, prover: Role) -> Hmac<Sha256> {
        let service = match self.ours.service {
            Service::Distribution => "trapline.v1.Distribution",
            Service::Admin => "trapline.v1.Admin",
        };
        let prover = match prover {
            Role::Dialler => "dialler",
            Role::Acceptor => "acceptor",
        };
        let (dialler, acceptor) = match self.ours.role {
            Role::Dialler => (&self.ours.hello, &self.theirs),
            Role::Acceptor => (&self.theirs, &self.ours.hello),
        };
        let mut mac = Hmac::<Sha256>::new_from_slice(self.ours.cookie.expose().as_bytes())
            .expect("HMAC takes a key of any length");
        let binding = self.ours.binding.as_ref().map(|binding| &binding[..]);
        let parts = [service.as_bytes(), prover.as_bytes(), dialler, acceptor];
        for part in parts.into_iter().chain(binding) {
            mac.update(&(part.len() as u64).to_be_bytes());
            mac.update(part);
        }
        mac
    }
}

/// Tells the other end why the handshake is over.
pub(crate) fn rejection(cause: &Cause) -> Step {
    let (reason, detail) = match cause {
        Cause::WrongCookie => (Reason::WrongCookie, String::new()),
        Cause::Replaced => (Reason::Duplicate, String::new()),
        Cause::Protocol(detail) => (Reason::Protocol, detail.clone()),
        Cause::Closed(detail) => (Reason::Unspecified, detail.clone()),
        other => (Reason::Unspecified, other.to_string()),
    };
    Step::Reject(Reject { reason: reason.into(), detail })
}

/// Why the handshake is over, now that `step` has come in place of `expected`.
pub(super) fn unexpected(step: Step, expected: &str) -> Cause {
    let Step::Reject(reject) = step else { return violation(format!("expected {expected}")) };
    match reject.reason() {
        Reason::WrongCookie => Cause::WrongCookie,
        Reason::Duplicate => Cause::Replaced,
        Reason::Protocol => Cause::Protocol(one_line(&reject.detail)),
        Reason::Unspecified => Cause::Closed(format!("refused: {}", one_line(&reject.detail))),
    }
}
