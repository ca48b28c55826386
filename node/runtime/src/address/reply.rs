//! The answering end of a call.

use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use trapline_term::{Pid, Ref, Term, TermRef, View, atoms, etf};

use super::call::{Outcome, PendingCall, Slot};
use super::{Addr, Class, SendFailure, duty};
use crate::mailbox::form;
use crate::remote::signal::Refusal;
use crate::scheduler::reductions::Checkpoint;
use crate::{CallError, Dest, Node};

/// The right to answer one [call](Addr::call).
///
/// ```
/// use trapline::{CallError, Process, Reply};
///
/// #[trapline::process]
/// async fn halver(p: Process<(u32, Reply<u32>)>) {
///     loop {
///         let (number, reply) = p.receive().await;
///         if number % 2 == 0 {
///             reply.send(number / 2).await;
///         }
///     }
/// }
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let node = trapline::NodeBuilder::new().start().await?;
/// let halver = node.spawn(halver());
/// assert_eq!(halver.call(|reply| (84, reply)).await, Ok(42));
/// assert_eq!(halver.call(|reply| (7, reply)).await, Err(CallError::Unanswered));
/// # Ok(()) }
/// ```
///
/// It can be kept for later, or passed on to another process on any node. Dropping it unanswered
/// fails the call at once.
///
/// As a term it is `gen_server`'s `From`, `{Pid, [alias | Ref]}`, and the answer is `{Tag, Value}`.
pub struct Reply<T: Send + 'static>(Option<Caller<T>>);

enum Caller<T> {
    /// The `Reply` has never been serialised, and the answer is moved.
    Near(Arc<Slot<T>>),
    Far(Box<Far<T>>),
}

struct Far<T> {
    pid: Pid,
    tag: Term,
    /// The alias in the tag, or else the pid.
    addr: Addr<(Term, T)>,
}

impl<T: Send + 'static> Reply<T> {
    pub(super) fn to_slot(slot: Arc<Slot<T>>) -> Self {
        Self(Some(Caller::Near(slot)))
    }

    /// Answers the call. If the answer can't be encoded, the call fails with the cause.
    pub async fn send(mut self, value: T) {
        let Some(Caller::Far(far)) = &self.0 else {
            Checkpoint::new().await;
            return self.force_send(value);
        };
        // Boxed, so that a server pays for a remote send's state only while it makes one.
        let answer = (far.tag.clone(), value);
        let sent = Box::pin(far.addr.send(answer).of_class(Class::Exempt).checked()).await;
        far.conclude(sent.map_err(|error| error.failure));
        self.0 = None;
    }

    /// Answers at once, past any bound. This is for code that can't wait, such as `Drop`.
    pub fn force_send(mut self, value: T) {
        match self.0.take() {
            Some(Caller::Near(slot)) => slot.settle(Outcome::Value(value)),
            Some(Caller::Far(far)) => {
                let sent = far.addr.force_send((far.tag.clone(), value));
                far.conclude(sent.map_err(|error| error.failure));
            }
            None => {}
        }
    }

    /// The process that waits for the answer.
    pub fn caller(&self) -> Pid {
        match &self.0 {
            Some(Caller::Near(slot)) => slot.caller,
            Some(Caller::Far(far)) => far.pid,
            None => unreachable!("a reply is emptied only as it is consumed"),
        }
    }

    /// A reply for a caller that is known only by its `pid` and `tag`.
    pub(crate) fn far(node: &Node, pid: Pid, tag: Term) -> Self
    where
        T: Serialize,
    {
        let dest = alias_in(&tag).map_or(Dest::Pid(pid), Dest::Alias);
        let addr = Addr::routed(node, dest, Some(form::encoder()));
        Self(Some(Caller::Far(Box::new(Far { pid, tag, addr }))))
    }
}

/// `[alias | Ref]`
pub(crate) fn tag_for(alias: Ref) -> Term {
    Term::improper_list([Term::atom(atoms::ALIAS)], alias.into())
}

/// Erlang's `global` nests the tag one level deeper.
fn alias_in(tag: &Term) -> Option<Ref> {
    let split = |term: TermRef<'_>| {
        let View::List(mut list) = term.view() else { return None };
        list.next().filter(|head| head.as_atom() == Some(atoms::ALIAS))?;
        list.rest().as_reference()
    };
    let View::List(mut outer) = tag.as_ref().view() else { return None };
    split(tag.as_ref()).or_else(|| split(outer.next()?))
}

impl<T> Far<T> {
    /// What the call is refused by. A `gen_server:call` within a node and without a timeout makes no
    /// alias, and has its bare monitor for a tag.
    fn alias(&self) -> Option<Ref> {
        match self.addr.dest() {
            Dest::Alias(alias) => Some(alias),
            _ => self.tag.as_reference().filter(|tag| tag.node() == self.pid.node()),
        }
    }

    fn conclude(&self, sent: Result<(), SendFailure>) {
        if let Err(SendFailure::Unsendable(error)) = sent {
            tracing::error!(to = %self.pid, %error, "an answer could not be sent");
            self.refuse(Refusal::BadAnswer(error.to_string()));
        }
    }

    fn refuse(&self, why: Refusal) {
        if let Some(alias) = self.alias() {
            self.addr.node().core.refuse(alias, why);
        }
    }
}

impl<T: Send + 'static> Drop for Reply<T> {
    #[inline]
    fn drop(&mut self) {
        match self.0.take() {
            Some(Caller::Near(slot)) => {
                duty::on_drop(slot.alias, move || slot.fail(CallError::Unanswered));
            }
            Some(Caller::Far(far)) => {
                if let Some(alias) = far.alias() {
                    duty::on_drop(alias, move || far.refuse(Refusal::Unanswered));
                }
            }
            None => {}
        }
    }
}

impl<T: DeserializeOwned + Send + 'static> Serialize for Reply<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (alias, tag) = match &self.0 {
            Some(Caller::Near(slot)) => {
                slot.expect_encoded();
                (Some(slot.alias), tag_for(slot.alias))
            }
            Some(Caller::Far(far)) => (far.alias(), far.tag.clone()),
            None => unreachable!("a reply is emptied only as it is consumed"),
        };
        alias.into_iter().for_each(duty::note_encoded);
        etf::CallFrom(self.caller(), tag).serialize(serializer)
    }
}

impl<'de, T: Serialize + Send + 'static> Deserialize<'de> for Reply<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (pid, tag) = Deserialize::deserialize(deserializer)?;
        Ok(Self::far(&duty::decoding_node()?, pid, tag))
    }
}

impl<T: Send + 'static> fmt::Debug for Reply<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Reply({})", self.caller())
    }
}
