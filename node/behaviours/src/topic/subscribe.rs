//! Subscribing to a topic, as a stream or as a process.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream};
use serde::de::DeserializeOwned;
use trapline_runtime::internal::behaviours::reductions::Checkpoint;
use trapline_runtime::{Node, Process};

use super::Topic;
use super::inbox::Inbox;
use super::queue::{Entry, Slow, TopicError};
use super::table::Subscriber;
use crate::subscription::{Cancel, Subscription};
use crate::value;

/// A subscription that is about to be made. See [`Topic::subscribe`].
#[must_use = "nothing is subscribed until this is awaited"]
pub struct Subscribe<T> {
    topic: Topic<T>,
    slow: Slow,
}

/// A topic's values, for any task or process. Dropping it ends the subscription.
///
/// It goes on after an error, unless that [is final](TopicError::is_final). It never ends otherwise.
#[must_use = "dropping a topic's stream ends its subscription"]
pub struct TopicStream<T> {
    topic: Topic<T>,
    subscriber: Active,
    checkpoint: Checkpoint,
}

/// A subscription that ends when this is dropped, unless it `is_kept`.
struct Active {
    subscriber: Arc<Subscriber>,
    is_kept: bool,
}

impl Drop for Active {
    fn drop(&mut self) {
        if !self.is_kept {
            self.subscriber.cancel();
        }
    }
}

impl<T: DeserializeOwned + Send + 'static> Subscribe<T> {
    pub(super) fn new(topic: Topic<T>) -> Self {
        Self { topic, slow: Slow::default() }
    }

    /// Says what is done if the subscriber falls behind.
    pub fn when_slow(self, slow: Slow) -> Self {
        Self { slow, ..self }
    }

    /// Has each value, or the news of a loss, arrive as the message that `map` makes of it. These
    /// pass the mailbox's bound, since they have a limit of their own.
    pub async fn to<M: Send + 'static>(
        self,
        subscriber: &Process<M>,
        map: impl Fn(Result<T, TopicError>) -> M + Send + Sync + 'static,
    ) -> Subscription {
        let node = self.topic.node.clone();
        let map = move |entry| map(read(&node, entry));
        let mut active = self.confirm(Inbox::for_process(self.slow, &subscriber.pcb, map)).await;
        active.is_kept = true;
        Subscription(Arc::downgrade(&active.subscriber) as _)
    }

    async fn confirm(&self, inbox: Inbox) -> Active {
        let Topic { node, topics, key, .. } = &self.topic;
        let subscriber = topics.state.subscribe(key, inbox);
        let active = Active { subscriber, is_kept: false };
        match topics.catch_up(node).await {
            true => active.subscriber.is_confirmed.store(true, Relaxed),
            false => active.subscriber.stop(),
        }
        active
    }
}

impl<T: DeserializeOwned + Send + 'static> IntoFuture for Subscribe<T> {
    type Output = TopicStream<T>;
    type IntoFuture = BoxFuture<'static, TopicStream<T>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let subscriber = self.confirm(Inbox::for_stream(self.slow)).await;
            TopicStream { topic: self.topic, subscriber, checkpoint: Checkpoint::new() }
        })
    }
}

impl<T: DeserializeOwned> Stream for TopicStream<T> {
    type Item = Result<T, TopicError>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        ready!(self.checkpoint.poll_unpin(cx));
        let entry = ready!(self.subscriber.subscriber.inbox.poll_next(cx));
        Poll::Ready(entry.map(|entry| read(&self.topic.node, entry)))
    }
}

fn read<T: DeserializeOwned>(node: &Node, entry: Entry) -> Result<T, TopicError> {
    value::decode(node, &entry?).map_err(|error| TopicError::Unreadable(error.to_string()))
}

impl<T> fmt::Debug for Subscribe<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Subscribe").field(&self.topic).field(&self.slow).finish()
    }
}

impl<T> fmt::Debug for TopicStream<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TopicStream").field(&self.topic).finish()
    }
}
