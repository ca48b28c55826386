//! The handle on a process's subscription.

use std::sync::Weak;

/// A process's subscription to a [`Topic`](crate::Topic) or to the
/// [`Membership`](crate::Membership), which ends with the process. Dropping this leaves it in place.
#[derive(Debug, Clone)]
pub struct Subscription(pub(crate) Weak<dyn Cancel>);

pub(crate) trait Cancel: Send + Sync {
    /// Returns whether it was still active.
    fn cancel(&self) -> bool;
}

impl Subscription {
    /// Ends the subscription, and returns whether it was still active. What is in the mailbox stays
    /// there.
    pub fn cancel(&self) -> bool {
        self.0.upgrade().is_some_and(|subscriber| subscriber.cancel())
    }
}
