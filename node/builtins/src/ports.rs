//! Sockets and listeners as bytecode uses them: by their ports, and from any process.

pub use crate::tcp::raw::{Attachment, Demand, FrameLength, TcpPort};
