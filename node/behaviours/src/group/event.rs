//! What a group's subscriber holds, and what it is told.

use std::fmt;
use std::sync::Weak;

use serde::{Deserialize, Serialize};
use trapline_runtime::Addr;

use super::table::Subscriber;

/// A change among a group's members. See [`Group::subscribe`](crate::Group::subscribe).
#[derive(Serialize, Deserialize)]
#[serde(bound(serialize = "", deserialize = "M: Serialize + Send + 'static"))]
#[non_exhaustive]
pub enum GroupEvent<M> {
    /// The process has joined, or its node has been connected.
    Joined(Addr<M>),
    /// It has left or exited, or the connection to its node has ended.
    Left(Addr<M>),
}

/// A process's subscription to a group, which ends with the process. Dropping this leaves it in
/// place.
#[derive(Debug, Clone)]
pub struct GroupSubscription(pub(super) Weak<Subscriber>);

impl GroupSubscription {
    /// Ends the subscription, and returns whether it was still active. Events that are in the
    /// mailbox stay there.
    pub fn cancel(&self) -> bool {
        self.0.upgrade().is_some_and(|subscriber| subscriber.cancel())
    }
}

impl<M> Clone for GroupEvent<M> {
    fn clone(&self) -> Self {
        match self {
            Self::Joined(member) => Self::Joined(member.clone()),
            Self::Left(member) => Self::Left(member.clone()),
        }
    }
}

impl<M> PartialEq for GroupEvent<M> {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Joined(one), Self::Joined(other)) | (Self::Left(one), Self::Left(other)) => {
                one == other
            }
            _ => false,
        }
    }
}

impl<M> Eq for GroupEvent<M> {}

impl<M> fmt::Debug for GroupEvent<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Joined(member) => write!(f, "Joined({member})"),
            Self::Left(member) => write!(f, "Left({member})"),
        }
    }
}
