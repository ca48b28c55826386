//! Reading and writing a port's descriptors without holding up a thread.
//!
//! A descriptor that other programs share, such as a terminal, must stay blocking. So it is used only
//! once `poll` has said that it is ready, and for no more than a pipe takes at once.

use std::io::{self, IoSlice};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use bytes::Bytes;
use rustix::io::retry_on_intr;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::task::spawn_blocking;
use trapline_builtins::ports::register;

use crate::bif::support::descriptors::{duplicate, is_ready};

/// What a pipe holds.
const BYTES_PER_READ: u64 = 64 << 10;

pub(super) enum Descriptor {
    Polled {
        descriptor: AsyncFd<OwnedFd>,
        is_blocking: bool,
    },
    /// What can't be waited for, such as a file on a disk, takes the blocking pool.
    Unpolled(Arc<OwnedFd>),
}

impl Descriptor {
    /// An end of a pipe that nothing else uses.
    pub(super) fn own(end: impl Into<OwnedFd>, interest: Interest) -> io::Result<Self> {
        let descriptor = register(end, interest)?;
        rustix::io::ioctl_fionbio(&descriptor, true)?;
        Ok(Self::Polled { descriptor, is_blocking: false })
    }

    /// A copy of a descriptor, which therefore stays open when the port closes.
    pub(super) fn shared(number: i32, interest: Interest) -> io::Result<Self> {
        Ok(match register(duplicate(number)?, interest) {
            Ok(descriptor) => Self::Polled { descriptor, is_blocking: true },
            Err(refusal) => Self::Unpolled(Arc::new(refusal.into_parts().0)),
        })
    }

    async fn when_ready<T: Send + 'static>(
        &self,
        interest: Interest,
        work: impl Fn(&OwnedFd) -> rustix::io::Result<T> + Send + Sync + 'static,
    ) -> io::Result<T> {
        let work = move |descriptor: &OwnedFd| Ok(retry_on_intr(|| work(descriptor))?);
        match self {
            Self::Polled { descriptor, is_blocking } => {
                let attempt = |it: &OwnedFd| match *is_blocking && !is_ready(it, interest) {
                    true => Err(io::ErrorKind::WouldBlock.into()),
                    false => work(it),
                };
                descriptor.async_io(interest, attempt).await
            }
            Self::Unpolled(descriptor) => {
                let descriptor = Arc::clone(descriptor);
                spawn_blocking(move || work(&descriptor)).await?
            }
        }
    }

    /// What has come. That is nothing only at the end.
    pub(super) async fn read(&self) -> io::Result<Vec<u8>> {
        let read = |file: &OwnedFd| {
            let waiting = rustix::io::ioctl_fionread(file).ok().filter(|&count| count > 0);
            let mut bytes = vec![0; waiting.unwrap_or(4096).min(BYTES_PER_READ) as usize];
            let count = rustix::io::read(file, &mut bytes[..])?;
            bytes.truncate(count);
            Ok(bytes)
        };
        self.when_ready(Interest::READABLE, read).await
    }

    /// Writes the start of `pieces`, and says how many bytes that was.
    pub(super) async fn write(&self, pieces: Vec<Bytes>) -> io::Result<usize> {
        let can_stall = matches!(self, Self::Polled { is_blocking: true, .. });
        let limit = if can_stall { libc::PIPE_BUF } else { usize::MAX };
        let write = move |file: &OwnedFd| {
            let slices = pieces.iter().scan(limit, |room, piece| {
                let size = piece.len().min(*room);
                *room -= size;
                (size > 0).then(|| IoSlice::new(&piece[..size]))
            });
            rustix::io::writev(file, &Vec::from_iter(slices))
        };
        self.when_ready(Interest::WRITABLE, write).await
    }
}
