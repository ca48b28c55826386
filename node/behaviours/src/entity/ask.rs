//! A call to an entity, and the retries of one that has an id.

use std::fmt;
use std::future::poll_fn;
use std::mem::replace;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Either, select};
use tokio::time::{Instant, sleep, timeout};
use trapline_runtime::internal::behaviours::{Deadline, Envelope, OpenCall};
use trapline_runtime::{CallError, Reply, SendFailure, ServerMessage};

use super::addr::{LONGEST_WAIT, interruption};
use super::delivery::Request;
use super::{Entity, EntityAddr};

/// The pause before a call with an id is tried again.
const RETRY_AFTER: Duration = Duration::from_millis(50);

type Calling<'a, T> = BoxFuture<'a, Result<T, CallError>>;

/// A call to an entity. It has no timeout unless it is given one.
#[must_use = "a request is not sent until this is awaited"]
pub struct Ask<'a, E: Entity, T> {
    addr: &'a EntityAddr<E>,
    limit: Option<Duration>,
    call: Option<OpenCall<T>>,
    stage: Stage<'a, E, T>,
}

enum Stage<'a, E: Entity, T> {
    Unsent(Request<E>),
    /// It has an id, and is given its timeout as it starts.
    Once(Box<dyn FnOnce(Option<Duration>) -> Calling<'a, T> + Send + 'a>),
    /// The request is in a mailbox on this node, which is the usual case and needs no future.
    Delivered(Deadline),
    Elsewhere(Calling<'a, T>),
}

impl<E: Entity> EntityAddr<E> {
    /// Makes a call, for the entity's `handle_call`. If it fails, its error says whether it
    /// [may have been handled](CallError::may_have_been_handled).
    #[inline]
    pub fn ask<T: Send + 'static>(
        &self,
        request: impl FnOnce(Reply<T>) -> E::Call,
    ) -> Ask<'_, E, T> {
        let (call, reply) = OpenCall::new(self.node());
        let stage = Stage::Unsent(ServerMessage(Envelope::Call(request(reply))));
        Ask { addr: self, limit: None, call: Some(call), stage }
    }

    /// Makes a call that a durable entity applies once, however often it is made with this `id`: each
    /// repeat gets the first answer. So it is tried again by itself when a node or a connection fails.
    ///
    /// An id is any text of up to 256 bytes, and need only be unique for this key.
    pub fn ask_once<'a, T: Send + 'static>(
        &'a self,
        id: impl AsRef<str>,
        request: impl FnOnce(Reply<T>) -> E::Call + Clone + Send + 'a,
    ) -> Ask<'a, E, T> {
        let id = Arc::from(id.as_ref());
        let stage = Stage::Once(Box::new(move |limit| self.retry(id, request, limit).boxed()));
        Ask { addr: self, limit: None, call: None, stage }
    }

    async fn retry<T: Send + 'static>(
        &self,
        id: Arc<str>,
        request: impl FnOnce(Reply<T>) -> E::Call + Clone,
        limit: Option<Duration>,
    ) -> Result<T, CallError> {
        let (start, mut was_handled) = (Instant::now(), false);
        let error = loop {
            let (call, reply) = OpenCall::new(self.node());
            let request = ServerMessage(Envelope::Call(request.clone()(reply)));
            let left = limit.map(|limit| limit.saturating_sub(start.elapsed()));
            let error = match self.call(call, request, Some(&id), left).await {
                Err(error) => error,
                answer => return answer,
            };
            was_handled |= error.may_have_been_handled();
            let longest = limit.unwrap_or(LONGEST_WAIT);
            if !self.is_worth_retrying(&error) || start.elapsed() + RETRY_AFTER >= longest {
                break error;
            }
            sleep(RETRY_AFTER).await;
        };
        Err(match error {
            CallError::NotDelivered(SendFailure::Timeout) if was_handled => CallError::Timeout,
            error if was_handled && !error.may_have_been_handled() => {
                CallError::Interrupted(error.to_string())
            }
            error => error,
        })
    }

    fn is_worth_retrying(&self, error: &CallError) -> bool {
        let is_passing = matches!(
            error,
            CallError::Interrupted(_)
                | CallError::ConnectionLost { .. }
                | CallError::Exited(_)
                | CallError::NotDelivered(
                    SendFailure::Unavailable(_)
                        | SendFailure::NoProcess
                        | SendFailure::Unreachable { .. }
                )
        );
        is_passing && !self.kind.trouble.lock().as_ref().is_some_and(|it| it.is_lasting)
    }

    /// Delivers a call's request, and gives the wait for its answer.
    pub(super) async fn send_call<T: Send + 'static>(
        &self,
        call: OpenCall<T>,
        request: Request<E>,
        id: Option<&Arc<str>>,
    ) -> Result<impl Future<Output = Result<T, CallError>> + use<E, T>, CallError> {
        let delivered = self.deliver(request, Some(&call), id).await;
        let taken_over = delivered.map_err(CallError::NotDelivered)?;
        Ok(async move {
            let answer = poll_fn(|cx| call.poll_answer(&mut Deadline::default(), cx));
            let Some(taken_over) = taken_over else { return answer.await };
            match select(answer, pin!(interruption(&taken_over))).await {
                Either::Left((answer, _)) => answer,
                Either::Right((error, _)) => Err(error),
            }
        })
    }

    async fn call<T: Send + 'static>(
        &self,
        call: OpenCall<T>,
        request: Request<E>,
        id: Option<&Arc<str>>,
        limit: Option<Duration>,
    ) -> Result<T, CallError> {
        let mut has_left = false;
        let calling = async {
            let answer = self.send_call(call, request, id).await?;
            has_left = true;
            answer.await
        };
        let Some(limit) = limit else { return calling.await };
        timeout(limit, calling).await.unwrap_or_else(|_| match has_left {
            true => Err(CallError::Timeout),
            false => Err(CallError::NotDelivered(SendFailure::Timeout)),
        })
    }
}

impl<E: Entity, T> Ask<'_, E, T> {
    /// Gives up after `duration`, which includes any wait for the entity's shard.
    pub fn timeout(self, duration: Duration) -> Self {
        Self { limit: Some(duration), ..self }
    }
}

impl<E: Entity, T: Send + 'static> Future for Ask<'_, E, T> {
    type Output = Result<T, CallError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { addr, limit, call, stage } = &mut *self;
        if matches!(stage, Stage::Unsent(_) | Stage::Once(_)) {
            let deadline = limit.map(Deadline::after).unwrap_or_default();
            match replace(stage, Stage::Delivered(deadline)) {
                Stage::Unsent(request) => {
                    let unsent =
                        addr.deliver_here(request, call.as_ref().map(OpenCall::alias), None);
                    if let Some(request) = unsent.map_err(CallError::NotDelivered)?
                        && let Some(call) = call.take()
                    {
                        *stage = Stage::Elsewhere(addr.call(call, request, None, *limit).boxed());
                    }
                }
                Stage::Once(start) => *stage = Stage::Elsewhere(start(*limit)),
                _ => {}
            }
        }
        match (stage, call) {
            (Stage::Elsewhere(calling), _) => calling.poll_unpin(cx),
            (Stage::Delivered(deadline), Some(call)) => call.poll_answer(deadline, cx),
            _ => Poll::Pending,
        }
    }
}

// The request is never pinned.
impl<E: Entity, T> Unpin for Ask<'_, E, T> {}

impl<E: Entity, T> fmt::Debug for Ask<'_, E, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Ask({:?})", self.addr)
    }
}
