//! Addresses, and the sends and calls that go to them.
//!
//! A [send] or a [call] holds its message in a [transfer], which finds the [route] and commits it
//! to a mailbox or a connection. If it can't yet, the sender traps and the message is [waiting]:
//! at a mailbox's bound, or in the [connect trap](crate::remote::connect).

mod addr;
pub(crate) mod call;
mod dest;
pub(crate) mod duty;
mod error;
pub(crate) mod reply;
pub(crate) mod route;
mod send;
mod transfer;
mod waiting;

pub use self::addr::Addr;
pub use self::call::Call;
pub use self::dest::Dest;
pub use self::error::{CallError, SendError, SendFailure};
pub use self::reply::Reply;
pub use self::send::asking_priority;
pub use self::send::{CheckedSend, Sending};
pub(crate) use self::transfer::Class;
