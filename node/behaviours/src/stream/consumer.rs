//! The end of a stream that stays with the caller.

use std::fmt;
use std::future::pending;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, Stream, StreamExt};
use serde::Deserialize;
use serde::de::IgnoredAny;
use trapline_runtime::internal::behaviours::{Codec, Pcb, mailbox_with, node_of};
use trapline_runtime::{Addr, CallError, Mailbox, Node, SendFailure};

use super::{Frame, Grantor, StreamReply, Window};
use crate::answer;
use crate::value::Decode;

const DEFAULT_WINDOW: u32 = 16;

/// The answer to a request that is answered with many items. See [`AskStream`](crate::AskStream).
///
/// It ends without an error only if the producer has [finished](StreamReply::finish) and every item
/// has come. Otherwise its last item is the error. It belongs to no process, so any process or task
/// can read it, and dropping it stops the producer.
#[must_use = "a request is not sent until its stream is polled"]
pub struct ReplyStream<T> {
    /// Until the first poll.
    consumer: Option<Box<Consumer<T>>>,
    items: BoxStream<'static, Result<T, CallError>>,
}

/// Another node can send only the first of these.
#[derive(Deserialize)]
#[serde(from = "(IgnoredAny, Frame)", bound = "")]
pub(super) enum Mail<T> {
    Frame(Frame),
    Item(T),
    End,
    /// The `Reply` was dropped or lost, or the pump was.
    Failed(CallError),
    /// The process that was asked has gone. It may have passed the stream on.
    ServerDown(CallError),
}

impl<T> From<(IgnoredAny, Frame)> for Mail<T> {
    fn from((_, frame): (IgnoredAny, Frame)) -> Self {
        Self::Frame(frame)
    }
}

struct Consumer<T> {
    mailbox: Mailbox<Mail<T>>,
    decode: Arc<OnceLock<Decode<T>>>,
    /// What is left to do for the request's delivery.
    delivery: Option<BoxFuture<'static, Result<(), CallError>>>,
    size: u32,
    timeout: Option<Duration>,
    /// Credit goes here, unless there is a pump.
    window: Grantor,
    pump: Option<Addr<u32>>,
    taken: u64,
    /// Credit that the pump has yet to be sent.
    owed: u32,
    /// The end of the process that was asked, which says more than its dropped `Reply`.
    server_down: Option<CallError>,
}

impl<T: Send + 'static> ReplyStream<T> {
    /// Both ends of a stream, for a request that is delivered in some way of the program's own.
    pub fn pair(node: &Node) -> (StreamReply<T>, Self) {
        let mailbox = mailbox_with(node, Some(Codec::reading()));
        let (window, decode) = (Arc::new(Window::new()), Arc::default());
        let reply = answer::reply(&mailbox.pcb, Mail::<T>::Failed);
        let reply =
            StreamReply::new(reply, mailbox.addr(), Arc::clone(&decode), Arc::clone(&window));
        let consumer = Consumer {
            mailbox,
            decode,
            delivery: None,
            size: DEFAULT_WINDOW,
            timeout: None,
            window: Grantor(window),
            pump: None,
            taken: 0,
            owed: 0,
            server_down: None,
        };
        (reply, Self { consumer: Some(Box::new(consumer)), items: stream::empty().boxed() })
    }

    pub(super) fn request<M: Send + 'static>(
        server: Addr<M>,
        request: impl FnOnce(StreamReply<T>) -> M,
    ) -> Self {
        let (reply, stream) = Self::pair(node_of(&server));
        let request = request(reply);
        stream.set(|consumer| {
            let pcb = Arc::clone(&consumer.mailbox.pcb);
            consumer.delivery = Some(Box::pin(async move {
                if Pcb::current().is_some_and(|it| pcb.core().local(server.dest()) == Some(it)) {
                    return Err(CallError::NotDelivered(SendFailure::CallingSelf));
                }
                answer::watch(&pcb, server.dest(), Mail::<T>::ServerDown).await;
                let sent = server.send(request).checked().await;
                sent.map_err(|error| CallError::NotDelivered(error.failure))
            }));
        })
    }

    /// Has the stream of a [`pair`](Self::pair) run `delivery`, from its first poll on. If that
    /// fails, so does the stream.
    pub fn after(
        self,
        delivery: impl Future<Output = Result<(), CallError>> + Send + 'static,
    ) -> Self {
        self.set(|consumer| {
            let earlier = consumer.delivery.take();
            consumer.delivery = Some(Box::pin(async move {
                if let Some(earlier) = earlier {
                    earlier.await?;
                }
                delivery.await
            }));
        })
    }

    /// Sets how many items the producer may be ahead of the consumer. The default is 16, and the
    /// least is 1. Like the other settings, it counts only before the first poll.
    pub fn window(self, items: u32) -> Self {
        self.set(|consumer| consumer.size = items.max(1))
    }

    /// Fails the stream if a wait for its next item, or for its end, takes longer than `duration`.
    pub fn timeout(self, duration: Duration) -> Self {
        self.set(|consumer| consumer.timeout = Some(duration))
    }

    fn set(mut self, change: impl FnOnce(&mut Consumer<T>)) -> Self {
        self.consumer.as_deref_mut().map(change);
        self
    }
}

impl<T: Send + 'static> Consumer<T> {
    fn into_stream(self: Box<Self>) -> impl Stream<Item = Result<T, CallError>> {
        self.window.0.grant(self.size - 1);
        let step = |consumer: Option<Box<Self>>| async {
            let mut consumer = consumer?;
            let next = match consumer.timeout {
                Some(limit) => tokio::time::timeout(limit, consumer.next()).await,
                None => Ok(consumer.next().await),
            };
            let item = next.unwrap_or(Err(CallError::Timeout)).transpose()?;
            let rest = item.is_ok().then_some(consumer);
            Some((item, rest))
        };
        stream::unfold(Some(self), step).fuse()
    }

    async fn next(&mut self) -> Result<Option<T>, CallError> {
        let item = loop {
            match self.receive().await? {
                Mail::Item(item) => break item,
                Mail::End => return Ok(None),
                Mail::Frame(Frame::Item(number, bytes)) if number == self.taken => {
                    break self.read(&bytes)?;
                }
                Mail::Frame(Frame::End(count)) if count == self.taken => return Ok(None),
                Mail::Frame(Frame::Item(..) | Frame::End(_)) => {
                    return Err(CallError::BadAnswer("an item of the stream was lost".into()));
                }
                Mail::Frame(Frame::Opened(pump)) => {
                    answer::watch(&self.mailbox.pcb, pump.into(), Mail::<T>::Failed).await;
                    self.pump = Some(self.mailbox.node().addr(pump));
                    self.give_credit(self.size - 1);
                }
                Mail::Frame(Frame::Failed(why)) => return Err(CallError::BadAnswer(why)),
                Mail::Frame(Frame::Dropped) | Mail::Failed(CallError::Unanswered) => {
                    return Err(self.server_down.take().unwrap_or(CallError::Unanswered));
                }
                Mail::Failed(error) => return Err(error),
                Mail::ServerDown(CallError::Exited(reason)) if reason.is_normal() => {}
                Mail::ServerDown(error) if self.taken == 0 && self.pump.is_none() => {
                    return Err(error);
                }
                Mail::ServerDown(error) => self.server_down = Some(error),
            }
        };
        self.taken += 1;
        self.give_credit(1);
        Ok(Some(item))
    }

    /// Waits for mail, and goes on with the delivery meanwhile.
    async fn receive(&mut self) -> Result<Mail<T>, CallError> {
        let Self { delivery, mailbox, .. } = self;
        let delivery_failed = async {
            if let Some(running) = delivery {
                let outcome = running.await;
                *delivery = None;
                outcome?;
            }
            pending().await
        };
        tokio::select! {
            biased;
            failed = delivery_failed => failed,
            mail = mailbox.receive().map(|mail| mail.or(Err(CallError::Stopped))) => mail,
        }
    }

    fn read(&self, bytes: &[u8]) -> Result<T, CallError> {
        let unasked = || CallError::BadAnswer("it is encoded, and the request never was".into());
        let item = self.decode.get().ok_or_else(unasked)?(self.mailbox.node(), bytes);
        item.map_err(|error| CallError::BadAnswer(error.to_string()))
    }

    /// A pump gets its credit half a window at a time.
    fn give_credit(&mut self, items: u32) {
        let Some(pump) = &self.pump else { return self.window.0.grant(items) };
        self.owed = self.owed.saturating_add(items);
        if self.owed >= self.size.div_ceil(2) {
            // If this fails, the monitor on the pump tells of it.
            let _ = pump.force_send(std::mem::take(&mut self.owed));
        }
    }
}

impl<T: Send + 'static> Stream for ReplyStream<T> {
    type Item = Result<T, CallError>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if let Some(consumer) = self.consumer.take() {
            self.items = consumer.into_stream().boxed();
        }
        self.items.poll_next_unpin(cx)
    }
}

impl<T> fmt::Debug for ReplyStream<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReplyStream").finish_non_exhaustive()
    }
}
