//! What a supervisor is asked, and what it answers.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use trapline_runtime::{CallError, Down, Exit, Never, Reason, Reply, ServerMessage, SpawnError};
use trapline_term::{Pid, Term};

use super::child::Spec;

/// The message type of a supervisor's process. A [`SupervisorHandle`](super::SupervisorHandle) made
/// from its address does the asking.
pub type ToSupervisor = ServerMessage<Request, Never, Event>;

pub(super) type Answer<T> = Result<T, Refusal>;

/// What a supervisor is asked.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    WhichChildren(Reply<Vec<ChildInfo>>),
    StartChild(Box<Spec>, Reply<Answer<Pid>>),
    GetOrStartChild(Box<Spec>, Reply<Answer<Pid>>),
    TerminateChild(Term, Reply<Answer<()>>),
    RestartChild(Term, Reply<Answer<Pid>>),
    DeleteChild(Term, Reply<Answer<()>>),
}

/// A supervisor's news. Only a start can come from outside.
#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    /// This server's `init` has finished.
    Started(Pid),
    /// This bridge has started that child.
    Adopted(Pid, Pid),
    /// This bridge's `start_link` function has returned `ignore`.
    Ignored(Pid),
    #[serde(skip)]
    Exit(Exit),
    #[serde(skip)]
    Down(Down),
    /// A child has had its time to stop.
    #[serde(skip)]
    Overdue(Pid),
    /// The child with this key has waited long enough for its restart.
    #[serde(skip)]
    Due(u64),
}

/// A child's code is a closure, which no message can carry.
const SPEC_STAYS: &str = "a child can be added only from its supervisor's own node";

impl Serialize for Spec {
    fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
        Err(ser::Error::custom(SPEC_STAYS))
    }
}

impl<'de> Deserialize<'de> for Spec {
    fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(de::Error::custom(SPEC_STAYS))
    }
}

/// One of a supervisor's children.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChildInfo {
    /// Its [id](super::Child::id).
    pub id: Term,
    /// Whether it runs.
    pub status: ChildStatus,
    /// How often the supervisor has restarted it.
    pub restarts: u64,
}

/// Whether a child runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ChildStatus {
    /// It does, as this process.
    Running(Pid),
    /// It waits for its restart.
    Restarting,
    /// It has finished, or was stopped.
    Stopped,
}

impl ChildInfo {
    /// Its process, if it runs.
    pub fn pid(&self) -> Option<Pid> {
        self.status.pid()
    }
}

impl ChildStatus {
    pub(super) fn pid(self) -> Option<Pid> {
        if let Self::Running(pid) = self { Some(pid) } else { None }
    }
}

/// Why a supervisor did not do as it was asked.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SupervisorError {
    /// A child did not start.
    #[error("the child {id:.200} did not start: {reason:.1000}")]
    ChildFailed {
        /// The child's id.
        id: Term,
        /// Its exit reason, or `{error, Text}` if it could not be spawned.
        reason: Reason,
    },
    /// A child with that id is running.
    #[error("a child with that id is running as {0}")]
    AlreadyStarted(Pid),
    /// A child with that id waits for its restart, or has stopped and not been removed.
    #[error("there is a child with that id, which is not running")]
    AlreadyPresent,
    /// No child has that id.
    #[error("there is no child with that id")]
    NotFound,
    /// The child to get has neither an id nor a name.
    #[error("the child has no id to be found by; give it one with Child::id")]
    NoId,
    /// The supervisor itself could not be spawned.
    #[error("can't start the supervisor: {0}")]
    NotStarted(#[from] SpawnError),
    /// The supervisor gave no answer.
    #[error("the supervisor did not answer: {0}")]
    NoAnswer(#[from] CallError),
}

/// The errors that travel.
#[derive(Debug, Serialize, Deserialize)]
pub enum Refusal {
    FailedToStartChild(Term, Reason),
    AlreadyStarted(Pid),
    AlreadyPresent,
    NotFound,
}

impl Refusal {
    /// The exit reason of a supervisor that can't start, as in OTP.
    pub(super) fn into_reason(self) -> Reason {
        let detail = Term::from_value(&self).unwrap_or_else(|error| error.to_string().into());
        Reason::shutdown(detail)
    }

    pub(super) fn in_reason(reason: &Reason) -> Option<Self> {
        reason.shutdown_detail()?.to().ok()
    }
}

impl From<Refusal> for SupervisorError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::FailedToStartChild(id, reason) => Self::ChildFailed { id, reason },
            Refusal::AlreadyStarted(pid) => Self::AlreadyStarted(pid),
            Refusal::AlreadyPresent => Self::AlreadyPresent,
            Refusal::NotFound => Self::NotFound,
        }
    }
}
