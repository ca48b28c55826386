//! Signs the proofs of a fuzzer, which could never guess a MAC.
//!
//! The MAC is made as `handshake.proto` describes it and not by the node's code, so the two are
//! checked against each other.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use trapline_dist::grpc::protocol::Role;
use trapline_proto::v1::handshake::Step;

pub(super) const COOKIE: &str = "fuzz";

/// Knows the cookie, and signs each proof whose MAC has been left empty.
pub(super) struct Signer {
    nodes_role: Role,
    nodes_hello: Vec<u8>,
    peers_hello: Vec<u8>,
    has_signed: bool,
}

impl Signer {
    pub(super) fn new(nodes_role: Role) -> Self {
        Self { nodes_role, nodes_hello: Vec::new(), peers_hello: Vec::new(), has_signed: false }
    }

    pub(super) fn has_signed(&self) -> bool {
        self.has_signed
    }

    /// Takes a step from the node.
    pub(super) fn hear(&mut self, step: Step) {
        match step {
            Step::Hello(hello) => self.nodes_hello = hello,
            Step::Proof(_) if self.nodes_role == Role::Acceptor => {
                assert!(self.has_signed, "an unauthenticated client got a proof");
            }
            _ => {}
        }
    }

    /// Passes a step on to the node.
    pub(super) fn sign(&mut self, mut step: Step) -> Step {
        match &mut step {
            Step::Hello(hello) => self.peers_hello = hello.clone(),
            Step::Proof(proof) if proof.mac.is_empty() => {
                (proof.mac, self.has_signed) = (self.mac(), true);
            }
            _ => {}
        }
        step
    }

    fn mac(&self) -> Vec<u8> {
        let (role, dialler, acceptor) = match self.nodes_role {
            Role::Acceptor => ("dialler", &self.peers_hello, &self.nodes_hello),
            Role::Dialler => ("acceptor", &self.nodes_hello, &self.peers_hello),
        };
        let mut mac = Hmac::<Sha256>::new_from_slice(COOKIE.as_bytes()).unwrap();
        for part in [b"trapline.v1.Distribution", role.as_bytes(), dialler, acceptor] {
            mac.update(&(part.len() as u64).to_be_bytes());
            mac.update(part);
        }
        mac.finalize().into_bytes().to_vec()
    }
}
