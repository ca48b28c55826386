//! The messages in a priority server's own queue, some of which can still be
//! [taken back](crate::mailbox::withdrawal).

use std::fmt;
use std::sync::Arc;

use super::{Desk, Envelope, Weight};
use crate::Process;
use crate::mailbox::list::{Message, Stamp};
use crate::mailbox::withdrawal::SetAside;

/// Holds the messages that timers, monitors and sockets may take back.
#[derive(Default)]
pub struct Revocable(Arc<SetAside>);

/// An entry in the server's own queue.
#[derive(Debug)]
pub enum Kept<C, K, I> {
    /// A message that nobody can take back, and its size.
    Whole(Envelope<C, K, I>, u32),
    /// The number of one in the [`Revocable`].
    Number(u64),
}

impl Revocable {
    /// Lets the server's process find these messages.
    pub fn attach<C: Send + 'static, K: Send + 'static, I: Send + 'static>(
        &self,
        desk: &Desk<C, K, I>,
    ) {
        if let Some(mut ties) = desk.process().pcb.ties() {
            ties.get().set_aside = Arc::downgrade(&self.0);
        }
    }

    /// Makes the entry for a message.
    #[inline]
    pub fn keep<C: Send + 'static, K: Send + 'static, I: Send + 'static>(
        &self,
        message: Envelope<C, K, I>,
        Weight(stamp): Weight,
    ) -> Kept<C, K, I> {
        let mut message = match message {
            Envelope::Info(info) => Message::new(info, 0),
            Envelope::Cast(_) if stamp.monitor != 0 => Message::new(message, 0),
            _ => return Kept::Whole(message, stamp.size),
        };
        *message.stamp() = stamp;
        self.0.0.lock().insert(stamp.number, message);
        Kept::Number(stamp.number)
    }

    /// The message of an entry, unless it has been taken back.
    #[inline]
    pub fn redeem<C: 'static, K: 'static, I: 'static>(
        &self,
        kept: Kept<C, K, I>,
    ) -> Option<(Envelope<C, K, I>, Weight)> {
        match kept {
            Kept::Whole(message, size) => {
                Some((message, Weight(Stamp { size, ..Stamp::default() })))
            }
            Kept::Number(number) => self.take(number),
        }
    }

    fn take<C: 'static, K: 'static, I: 'static>(
        &self,
        number: u64,
    ) -> Option<(Envelope<C, K, I>, Weight)> {
        let mut message = self.0.0.lock().remove(&number)?;
        let envelope = message.take().map(Envelope::Info).or_else(|| message.take())?;
        Some((envelope, Weight(*message.stamp())))
    }
}

/// Takes back the `wanted` among the plain messages in a priority server's own queue, in the order
/// they came. Any other process has none.
pub fn take_back<M: 'static>(process: &Process<M>, wanted: impl Fn(&M) -> bool) -> Vec<M> {
    let found = process.pcb.withdraw_set_aside(.., |message| message.peek().is_some_and(&wanted));
    found.into_iter().filter_map(|mut message| message.take()).collect()
}

impl fmt::Debug for Revocable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Revocable").finish_non_exhaustive()
    }
}
