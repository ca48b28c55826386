//! The protocol of servers: what they receive, how clients say it, and how a server's loop gets at
//! its mailbox. The loop itself is in `trapline-behaviours`.

mod client;
mod desk;
mod guard;
mod keeper;
mod kept;
mod message;
mod parent;
mod wire;

pub use self::client::ask_unencoded;
pub use self::desk::{Desk, Weight, server_addr};
pub use self::guard::{Fault, guard};
pub use self::keeper::keep;
pub use self::kept::{Kept, Revocable, take_back};
pub use self::message::{Envelope, Never, ServerMessage, System};
pub use self::parent::Starts;
