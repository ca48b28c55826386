//! The end of a stream that travels in the request.

use std::fmt;
use std::pin::pin;
use std::sync::{Arc, OnceLock};

use futures_util::{Stream, StreamExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use trapline_runtime::internal::behaviours::reductions::Checkpoint;
use trapline_runtime::internal::behaviours::{WITHHELD, Withheld, decoding_node};
use trapline_runtime::{Addr, Node, Reply};
use trapline_term::{Binary, EncodeError, Pid, Ref, Term};

use super::consumer::Mail;
use super::detour::Detour;
use super::pump::Pump;
use super::{Frame, Window};
use crate::value::{self, Decode};

/// The right to answer one request with a stream of items. See [`AskStream`](crate::AskStream).
///
/// It stands in a request where a [`Reply`] would, and can be kept or passed on like one. Once it
/// has been used it can still be moved, but no longer encoded. Unless it is
/// [finished](Self::finish), dropping it ends the consumer's stream with an error.
pub struct StreamReply<T: Send + 'static> {
    caller: Pid,
    window: Arc<Window>,
    sent: u64,
    /// `None` once a pump has it.
    reply: Option<Reply<Term>>,
    route: Route<T>,
}

enum Route<T> {
    /// `decode` is how the consumer learns to read items, if this end is ever encoded.
    Moved { consumer: Addr<Mail<T>>, decode: Arc<OnceLock<Decode<T>>> },
    Decoded {
        node: Node,
        encode: fn(&Node, &T) -> Result<Binary, EncodeError>,
        detour: Option<Detour>,
        pump: Option<Pump>,
    },
}

/// Why a stream takes no more items.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StreamClosed {
    /// The consumer has dropped its end, or has been told of a failure, or can't be reached.
    #[error("the stream's consumer has gone")]
    Gone,
    /// The item can't be encoded. The consumer is told so.
    #[error("an item of the stream can't be sent: {0}")]
    Unsendable(EncodeError),
}

impl<T: Send + 'static> StreamReply<T> {
    pub(super) fn new(
        reply: Reply<Term>,
        consumer: Addr<Mail<T>>,
        decode: Arc<OnceLock<Decode<T>>>,
        window: Arc<Window>,
    ) -> Self {
        let route = Route::Moved { consumer, decode };
        Self { caller: reply.caller(), window, sent: 0, reply: Some(reply), route }
    }

    /// Sends the next item, once the consumer's window has room for it. If this is dropped while it
    /// waits, the item has not been sent.
    pub async fn send(&mut self, item: T) -> Result<(), StreamClosed> {
        self.begin();
        Checkpoint::new().await;
        self.window.credit.acquire().await.or(Err(StreamClosed::Gone))?.forget();
        let is_sent = match &self.route {
            Route::Moved { consumer, .. } => consumer.force_send(Mail::Item(item)).is_ok(),
            Route::Decoded { node, encode, pump, .. } => match encode(node, &item) {
                Ok(bytes) => {
                    pump.iter().all(|pump| pump.send(Frame::Item(self.sent, bytes.clone())))
                }
                Err(error) => {
                    pump.iter().for_each(|pump| _ = pump.send(Frame::Failed(error.to_string())));
                    self.window.close();
                    return Err(StreamClosed::Unsendable(error));
                }
            },
        };
        self.sent += 1;
        is_sent.then_some(()).ok_or(StreamClosed::Gone)
    }

    /// Ends the stream in success, behind the items that have been sent. This doesn't wait. In an
    /// entity's handler the end leaves as a reply does, once the handler's changes are committed.
    pub fn finish(mut self) {
        if WITHHELD.is_set() {
            return WITHHELD.with(|answers| answers.borrow_mut().push(Box::new(Finished(self))));
        }
        self.begin();
        match &self.route {
            Route::Moved { consumer, .. } => _ = consumer.force_send(Mail::End),
            Route::Decoded { pump, .. } => {
                pump.iter().for_each(|pump| _ = pump.send(Frame::End(self.sent)));
            }
        }
    }

    /// Sends all of `items`, and finishes. It returns early if the stream is closed.
    pub async fn send_all(mut self, items: impl Stream<Item = T>) {
        let mut items = pin!(items);
        loop {
            let next = tokio::select! {
                biased;
                () = self.closed() => return,
                next = items.next() => next,
            };
            let Some(item) = next else { return self.finish() };
            if self.send(item).await.is_err() {
                return;
            }
        }
    }

    /// Waits until the stream takes no more items. This is for a producer that may have none to
    /// send for a long time.
    pub async fn closed(&mut self) {
        self.begin();
        self.window.closed.wait().await;
    }

    fn begin(&mut self) {
        if let Route::Decoded { node, detour, pump, .. } = &mut self.route
            && let Some(reply) = self.reply.take()
        {
            *pump = Some(Pump::start(node, reply, detour.take(), &self.window));
        }
    }
}

/// A stream whose end is withheld. If this is dropped, the stream fails.
struct Finished<T: Send + 'static>(StreamReply<T>);

impl<T: Send + 'static> Withheld for Finished<T> {
    fn alias(&self) -> Option<Ref> {
        None
    }

    fn encode(&self) -> Option<Vec<u8>> {
        None
    }

    fn release(self: Box<Self>) {
        self.0.finish();
    }
}

impl<T: DeserializeOwned + Send + 'static> Serialize for StreamReply<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Some(reply) = self.reply.as_ref().filter(|_| self.sent == 0) else {
            return Err(ser::Error::custom("a StreamReply can't be encoded once it has been used"));
        };
        if let Route::Moved { decode, .. } = &self.route {
            decode.get_or_init(|| value::decode);
        }
        reply.serialize(serializer)
    }
}

impl<'de, T: Serialize + Send + 'static> Deserialize<'de> for StreamReply<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let node = decoding_node()?;
        let (from, detour) = Detour::note(&node, Deserialize::deserialize(deserializer)?);
        let reply: Reply<Term> = node.decode(&from).map_err(de::Error::custom)?;
        let route = Route::Decoded { node, encode: value::encode, detour, pump: None };
        let window = Arc::new(Window::new());
        Ok(Self { caller: reply.caller(), window, sent: 0, reply: Some(reply), route })
    }
}

impl<T: Send + 'static> fmt::Debug for StreamReply<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "StreamReply({})", self.caller)
    }
}
