//! What can go wrong with a socket.

use std::{fmt, io};

use serde::{Deserialize, Serialize};

/// Why an operation on a socket failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// This end has been closed, by a call or by its owner's exit.
    #[error("the socket is closed")]
    Closed,
    /// This end has been shut down, and sends no more.
    #[error("the socket has been shut down for sending")]
    ShutDown,
    /// Only the socket's owner may do that.
    #[error("the process does not own the socket")]
    NotOwner,
    /// The process that was to own the socket has exited, or is on another node.
    #[error("the socket's new owner is not a live process on its node")]
    NoProcess,
    /// Frames go to the owner's mailbox, or some may still be there.
    #[error("the socket's frames go to its owner's mailbox; `recall` them first")]
    Active,
    /// A frame is past the socket's limit, or too long for its length prefix. None of it has been
    /// taken or sent.
    #[error("a frame of at least {size} bytes is past the limit of {limit}")]
    #[non_exhaustive]
    FrameTooLarge {
        /// The frame's size. For a line, the least that it can be.
        size: usize,
        /// The most that is allowed.
        limit: usize,
    },
    /// The peer stopped sending in the middle of a frame. Raw framing still gives the bytes.
    #[error("the peer stopped sending {bytes} bytes into a frame")]
    #[non_exhaustive]
    Truncated {
        /// How much of the frame came.
        bytes: usize,
    },
    /// The peer took none of the last output for the linger time, so the connection was reset.
    #[error("the peer did not take the last {bytes} bytes in time, so the connection was reset")]
    #[non_exhaustive]
    Unsent {
        /// What was still in the send queue.
        bytes: usize,
    },
    /// The operating system refused.
    #[error("cannot {action}: {cause}")]
    #[non_exhaustive]
    Io {
        /// What was tried, such as `connect to db-2:11211`.
        action: String,
        /// What the operating system said.
        cause: String,
        /// Its error number, if it gave one.
        errno: Option<i32>,
    },
}

impl Error {
    pub(super) fn io(action: impl fmt::Display, error: &io::Error) -> Self {
        let (action, cause) = (action.to_string(), error.to_string());
        Self::Io { action, cause, errno: error.raw_os_error() }
    }

    /// The nearest of the standard library's kinds, such as `ConnectionRefused`.
    pub fn kind(&self) -> io::ErrorKind {
        match self {
            Self::Closed => io::ErrorKind::NotConnected,
            Self::ShutDown => io::ErrorKind::BrokenPipe,
            Self::NotOwner => io::ErrorKind::PermissionDenied,
            Self::NoProcess | Self::Active => io::ErrorKind::InvalidInput,
            Self::FrameTooLarge { .. } => io::ErrorKind::InvalidData,
            Self::Truncated { .. } => io::ErrorKind::UnexpectedEof,
            Self::Unsent { .. } => io::ErrorKind::TimedOut,
            Self::Io { errno: Some(errno), .. } => io::Error::from_raw_os_error(*errno).kind(),
            Self::Io { errno: None, .. } => io::ErrorKind::Other,
        }
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::new(error.kind(), error)
    }
}
