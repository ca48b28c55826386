//! TCP sockets that processes own.
//!
//! ```
//! use trapline::tcp::{self, Framing, Options};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let node = trapline::NodeBuilder::new().start().await?;
//! # let p = node.mailbox::<()>();
//! let listener = Options::new().framing(Framing::Line).listen(&p, "127.0.0.1:0").await?;
//! let client = tcp::connect(&p, listener.local_addr()).await?;
//! let server = listener.accept(&p).await?;
//!
//! client.send("one\ntwo\n").await?;
//! assert_eq!(server.recv().await?, Some("one\n".into()));
//! # Ok(()) }
//! ```
//!
//! A [`Socket`] closes when its owner exits, and its bytes are charged to the owner as reductions.
//! It is passive at first, and [`Socket::recv`] takes its frames. An active one puts them in the
//! owner's mailbox, as the owner's own message type.
//!
//! Every future here can be dropped without loss, so `tokio::time::timeout` gives any of them a
//! deadline.

// A `Socket` is a port, whose owner `ports` keeps, and a `connection`: an `input`, an `output` and
// the state of `active` mode. Callers work on the connection themselves, and a tokio task, the
// `driver`, does what they leave.
mod active;
mod connection;
mod driver;
mod error;
mod event;
mod flush;
mod framing;
mod handover;
mod input;
mod listener;
mod options;
mod output;
pub(crate) mod raw;
mod socket;

use std::fmt::Display;

use trapline_runtime::Process;
pub use trapline_term::Port;

pub use self::error::Error;
pub use self::event::Event;
pub use self::framing::Framing;
pub use self::handover::Handover;
pub use self::listener::Listener;
pub use self::options::Options;
pub use self::socket::Socket;

/// [`Options::connect`] with the defaults.
pub async fn connect<M>(owner: &Process<M>, address: impl Display) -> Result<Socket, Error> {
    Options::new().connect(owner, address).await
}

/// [`Options::listen`] with the defaults.
pub async fn listen<M>(owner: &Process<M>, address: impl Display) -> Result<Listener, Error> {
    Options::new().listen(owner, address).await
}
