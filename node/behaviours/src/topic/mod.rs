//! Topics: values that are published on any node, to subscribers on every connected one.
//!
//! Which nodes have subscribers to a key is [replicated](crate::replica) as a group's members are,
//! by a service of its own. A value is encoded once. The publisher puts it in the queues of this
//! node's subscribers, and of the nodes that have some.
//!
//! | Module | What it does |
//! |---|---|
//! | `table` | The subscribers of every topic, and what the service does with them |
//! | `outbox` | What another node has yet to be sent |
//! | `queue` | What a subscriber has yet to receive |
//! | `inbox` | How that reaches a stream or a process |
//! | `subscribe` | The two ways to subscribe |

mod inbox;
mod outbox;
mod queue;
mod subscribe;
mod table;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use trapline_runtime::Node;
use trapline_runtime::internal::behaviours::{Phase, Progress, STALL_TIMEOUT, Stop, core};
use trapline_term::Term;

pub use self::queue::{Slow, TopicError};
pub use self::subscribe::{Subscribe, TopicStream};
use self::table::Table;
use crate::background::Background;
use crate::replica::{Key, LARGEST_KEY, Replicator, key_of};
use crate::value;

type Topics = Background<Replicator<Table>>;

/// Values of type `T` under a key, which may be any term, for subscribers on all connected nodes.
///
/// ```
/// use futures_util::StreamExt;
/// use trapline::Topic;
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let node = trapline::NodeBuilder::new().start().await?;
/// let mut totals = Topic::<u64>::of(&node, ("cart", 42)).subscribe().await;
/// Topic::of(&node, ("cart", 42)).publish(1250_u64); // or on any connected node
/// assert_eq!(totals.next().await, Some(Ok(1250)));
/// # Ok(()) }
/// ```
///
/// The key alone says which topic is meant, and a subscriber gets any value that reads as its own
/// type. The handle is cheap to make and to clone, and works from any process, task or thread.
pub struct Topic<T> {
    node: Node,
    topics: Arc<Topics>,
    term: Term,
    key: Key,
    values: PhantomData<fn(T) -> T>,
}

impl<T> Topic<T> {
    /// The topic with this key.
    pub fn of(node: &Node, key: impl Into<Term>) -> Self {
        let term = key.into();
        let (topics, key) = (Topics::of(node), key_of(&term));
        Self { node: node.clone(), topics, term, key, values: PhantomData }
    }

    /// The topic's key.
    pub fn key(&self) -> &Term {
        &self.term
    }

    /// Sends `value` to every subscriber, and to each other node that has any only once.
    ///
    /// This never waits. A subscriber or a node that is too far behind loses values instead, and
    /// the subscribers are [told](TopicError). So they are if `value` can't be encoded, which is also
    /// logged.
    pub fn publish(&self, value: T)
    where
        T: Serialize,
    {
        self.topics.start(&self.node);
        if self.key.len() <= LARGEST_KEY && self.topics.state.is_wanted(&self.key) {
            let encoded = value::encode(&self.node, &value).inspect_err(|error| {
                tracing::error!(topic = ?self, %error, "a value could not be published");
            });
            self.topics.state.publish(&self.key, encoded.ok());
        }
    }

    /// Subscribes. Await this for a [`Stream`](TopicStream), or have the values go
    /// [`to`](Subscribe::to) a process.
    ///
    /// Once that has returned, what any connected node publishes reaches the subscriber. So it waits
    /// for a round trip to each, and for a silent one until it answers or is down.
    pub fn subscribe(&self) -> Subscribe<T>
    where
        T: DeserializeOwned + Send + 'static,
    {
        Subscribe::new(self.clone())
    }
}

/// Waits until what has been published is in the connections' buffers, as a node stops.
pub(crate) async fn flush(node: &Node, stop: &Stop) {
    let table = &Topics::of(node).state;
    table.outboxes.lock().say_goodbye();
    let (mut progress, mut has_stalled) = (Progress::new(STALL_TIMEOUT), false);
    let is_over = || {
        let unsent = table.outboxes.lock().unsent();
        has_stalled = progress.has_stalled(unsent as u64);
        unsent == 0 || has_stalled || core(node).is_closed()
    };
    if !stop.wait_until(Phase::Processes, is_over).await || has_stalled {
        stop.note_cut_short();
        tracing::warn!("stopping with published values unsent");
    }
}

impl<T> Clone for Topic<T> {
    fn clone(&self) -> Self {
        Self {
            node: self.node.clone(),
            topics: Arc::clone(&self.topics),
            term: self.term.clone(),
            key: self.key.clone(),
            values: PhantomData,
        }
    }
}

impl<T> fmt::Debug for Topic<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Topic({:.200})", self.term)
    }
}
