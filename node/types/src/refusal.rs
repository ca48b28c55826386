//! Why a node refuses a call or a spawn, as it tells another.

use trapline_term::{Atom, Term, atom, atoms};

use crate::{CallError, SendFailure, SpawnError};

/// Why a call gets no answer.
#[derive(Debug, Clone, PartialEq)]
pub enum Refusal {
    /// Nobody was there to take the request.
    NoProcess,
    /// The receiver's bound dropped the request.
    Full,
    /// The request was corrupt or not of the receiver's type.
    Rejected(String),
    /// The `Reply` was dropped.
    Unanswered,
    /// The answer could not be sent.
    BadAnswer(String),
    /// The entity was not there to take the request.
    Unavailable(String),
    /// The entity had to stop before it could answer.
    Interrupted(String),
    /// The entity's handler failed, or its state could not be written.
    Failed(String),
}

impl Refusal {
    /// What a refused `gen_server:call` exits with.
    pub fn reason(&self) -> Term {
        let tagged = |tag: Atom, why: &String| Term::tuple([tag.into(), why.clone().into()]);
        match self {
            Self::NoProcess => atoms::NOPROC.into(),
            Self::Full => atom!("mailbox_full").into(),
            Self::Unanswered => atom!("unanswered").into(),
            Self::Rejected(why) => tagged(atom!("rejected"), why),
            Self::BadAnswer(why) => tagged(atom!("bad_answer"), why),
            Self::Unavailable(why) => tagged(atom!("unavailable"), why),
            Self::Interrupted(why) => tagged(atom!("interrupted"), why),
            Self::Failed(why) => tagged(atom!("failed"), why),
        }
    }
}

impl From<Refusal> for CallError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::NoProcess => Self::NotDelivered(SendFailure::NoProcess),
            Refusal::Full => Self::NotDelivered(SendFailure::Full),
            Refusal::Rejected(why) => Self::Rejected(why),
            Refusal::Unanswered => Self::Unanswered,
            Refusal::BadAnswer(why) => Self::BadAnswer(why),
            Refusal::Unavailable(why) => Self::NotDelivered(SendFailure::Unavailable(why)),
            Refusal::Interrupted(why) => Self::Interrupted(why),
            Refusal::Failed(why) => Self::Failed(why),
        }
    }
}

/// Why a process was not started.
#[derive(Debug, Clone, PartialEq)]
pub enum SpawnRefusal {
    /// There is no such function. The text names it.
    Undefined(String),
    /// The arguments don't fit the function. The text says how.
    BadArguments(String),
    /// The name to register is taken or not allowed. The text says which.
    BadName(String),
    /// The node is stopping.
    Stopping,
    /// The node has as many processes as it may.
    SystemLimit,
    /// The node doesn't know an option, or its value.
    BadOption,
}

impl From<SpawnRefusal> for SpawnError {
    fn from(refusal: SpawnRefusal) -> Self {
        match refusal {
            SpawnRefusal::Undefined(function) => Self::Undefined(function),
            SpawnRefusal::BadArguments(why) => Self::BadArguments(why),
            SpawnRefusal::BadName(why) => Self::RemoteName(why),
            SpawnRefusal::BadOption => Self::BadOption,
            SpawnRefusal::Stopping => Self::Stopping,
            SpawnRefusal::SystemLimit => Self::SystemLimit,
        }
    }
}
