//! Ports: the table that names them, and who owns each.
//!
//! Rust's sockets and all of Erlang's ports are in the one table. What Erlang knows of a port besides,
//! such as its links and its driver, is that port's [`Attachment`].

pub(crate) mod ownership;
mod readiness;
mod wait_queue;

pub use self::ownership::{Attachment, Ownership};
pub use self::readiness::register;
pub use self::wait_queue::WaitQueue;
pub use crate::tcp::raw::{Demand, FrameLength, Framer, TcpPort};
