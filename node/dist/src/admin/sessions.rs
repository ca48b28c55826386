//! The admin clients that are logged in, and the check that a call is from one of them.
//!
//! A proxy may bring a call on any socket, and several clients' on one. So each call has a MAC of its
//! own, which is good once.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::SetOnce;
use trapline_runtime::Cause;

use crate::grpc::protocol::Challenge;

/// How many later calls may overtake a call before it is refused as a possible replay.
const REPLAY_WINDOW: usize = 1024;

pub(crate) struct Sessions {
    open: Mutex<HashMap<[u8; 32], Arc<Session>>>,
    limit: usize,
}

pub(super) struct Session {
    pub(super) challenge: Challenge,
    /// The channel binding of the TLS session in which the client has logged in.
    binding: Option<[u8; 32]>,
    /// The highest numbers that calls have had.
    used: Mutex<BTreeSet<u64>>,
    pub(super) ended: SetOnce<()>,
}

/// Ends its session on drop.
pub(super) struct SessionGuard<'a> {
    sessions: &'a Sessions,
    pub(super) session: Arc<Session>,
}

/// The token that authenticates the call with this `number`.
pub(super) fn token(challenge: &Challenge, number: u64) -> Vec<u8> {
    [&challenge.session()[..], &number.to_be_bytes(), &challenge.sign_call(number)].concat()
}

impl Sessions {
    pub(crate) fn new(limit: usize) -> Self {
        Self { open: Mutex::default(), limit }
    }

    /// Begins the session of a client that has proved itself.
    pub(super) fn open(
        &self,
        challenge: Challenge,
        binding: Option<[u8; 32]>,
    ) -> Result<SessionGuard<'_>, Cause> {
        let (mut open, limit) = (self.open.lock(), self.limit);
        if open.len() >= limit {
            return Err(Cause::Limit(format!(
                "the node has reached its max_admin_clients of {limit}"
            )));
        }
        let session =
            Arc::new(Session { challenge, binding, used: Mutex::default(), ended: SetOnce::new() });
        open.insert(session.challenge.session(), session.clone());
        Ok(SessionGuard { sessions: self, session })
    }

    /// Uses up a [`token`] that has come on a socket with this `binding`, and gives its session.
    pub(super) fn verify(&self, token: &[u8], binding: Option<[u8; 32]>) -> Option<Arc<Session>> {
        let (id, rest) = token.split_first_chunk::<32>()?;
        let (number, mac) = rest.split_first_chunk()?;
        let (session, number) = (self.open.lock().get(id)?.clone(), u64::from_be_bytes(*number));
        (session.binding == binding
            && session.challenge.verify_call(number, mac)
            && session.take(number))
        .then_some(session)
    }
}

impl Session {
    /// Marks `number` as used. Returns whether it is certain not to have been used before.
    fn take(&self, number: u64) -> bool {
        let mut used = self.used.lock();
        used.insert(number) && (used.len() <= REPLAY_WINDOW || used.pop_first() != Some(number))
    }
}

impl Drop for SessionGuard<'_> {
    fn drop(&mut self) {
        self.sessions.open.lock().remove(&self.session.challenge.session());
        let _ = self.session.ended.set(());
    }
}
