//! The admin clients that are logged in, and the check that a call is from one of them.
//!
//! A proxy may bring a call on any socket, and several clients' on one. So each call has a MAC of its
//! own, which is good once.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SetOnce};
use trapline_runtime::Cause;

use crate::grpc::protocol::Challenge;

/// By how many later calls one may be overtaken.
const REPLAY_WINDOW: usize = 1024;

pub(crate) struct Sessions {
    open: Mutex<HashMap<[u8; 32], Arc<Session>>>,
    permits: Arc<Semaphore>,
    limit: usize,
}

pub(super) struct Session {
    pub(super) challenge: Challenge,
    /// That of the TLS session in which the client has logged in.
    binding: Option<[u8; 32]>,
    /// The highest numbers that calls have had.
    used: Mutex<BTreeSet<u64>>,
    pub(super) ended: SetOnce<()>,
}

/// Ends its session on drop.
pub(super) struct SessionGuard<'a> {
    sessions: &'a Sessions,
    pub(super) session: Arc<Session>,
    _permit: OwnedSemaphorePermit,
}

/// What a client's call with this `number` carries.
pub(super) fn token(challenge: &Challenge, number: u64) -> Vec<u8> {
    [&challenge.session()[..], &number.to_be_bytes(), &challenge.sign_call(number)].concat()
}

impl Sessions {
    pub(crate) fn new(limit: usize) -> Self {
        let limit = limit.min(Semaphore::MAX_PERMITS);
        Self { open: Mutex::default(), permits: Arc::new(Semaphore::new(limit)), limit }
    }

    /// Begins the session of a client that has proved itself.
    pub(super) fn open(
        &self,
        challenge: Challenge,
        binding: Option<[u8; 32]>,
    ) -> Result<SessionGuard<'_>, Cause> {
        let permit = self.permits.clone().try_acquire_owned().map_err(|_| {
            Cause::Limit(format!("the node has reached its max_admin_clients of {}", self.limit))
        })?;
        let session =
            Arc::new(Session { challenge, binding, used: Mutex::default(), ended: SetOnce::new() });
        self.open.lock().insert(session.challenge.session(), session.clone());
        Ok(SessionGuard { sessions: self, session, _permit: permit })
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
    /// Returns whether `number` is certain not to have been used.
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
