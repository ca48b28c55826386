//! What can be spawned: closures, functions with the `process` attribute, and functions by name.

use std::marker::PhantomData;

use futures_util::FutureExt;
use futures_util::future::lazy;
use serde::Serialize;
use serde::de::DeserializeOwned;
use trapline_types::{Arguments, FunctionName, Mfa, Origin, Outcome, SerdeMessage};

use super::Codec;
use crate::Process;
use crate::base::debug_as;

use crate::scheduler::Body;

/// Code that can run as a process with messages of type `M`. Only this crate implements it, for:
///
/// - a call of a function with the `process` attribute, such as `counter(0)`;
/// - a closure or function from a [`Process<M>`] to a future of `()` or of a `Result<(), E>`, if
///   `M` has serde;
/// - [`local(closure)`](local), for any `M`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` can't be spawned",
    note = "pass a call of a #[trapline::process] function, or `|p: Process<M>| async move {{ .. }}`",
    note = "if the message type has no serde, wrap the closure in `trapline::local`"
)]
pub trait Spawnable<M>: Code<M> + Sized {
    #[doc(hidden)]
    fn origin(&self) -> Origin;
    #[doc(hidden)]
    fn codec(&self) -> Option<Codec<M>>;
    #[doc(hidden)]
    fn into_body(self, process: Process<M>) -> Body;
}

/// A closure whose message type has no serde. See [`local`].
#[derive(Debug, Clone, Copy)]
pub struct Local<F>(F);

/// Makes a closure spawnable whatever its message type, so that messages can hold an `Arc`, a
/// channel or a socket. Other nodes can't send to the process.
///
/// ```
/// use std::sync::mpsc::{Sender, channel};
/// use trapline::{Process, local};
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let node = trapline::NodeBuilder::new().start().await?;
/// let (sender, receiver) = channel();
/// let addr = node.spawn(local(|p: Process<Sender<u8>>| async move { p.receive().await.send(1) }));
/// addr.send(sender).await;
/// assert_eq!(receiver.recv()?, 1);
/// # Ok(()) }
/// ```
///
/// A function with the `process` attribute needs no such wrapper.
pub fn local<M, F, Fut>(code: F) -> Local<F>
where
    F: FnOnce(Process<M>) -> Fut,
{
    Local(code)
}

impl<M, F, Fut> Spawnable<M> for Local<F>
where
    M: Send + 'static,
    F: FnOnce(Process<M>) -> Fut + Send + 'static,
    Fut: Future<Output: Outcome> + Send + 'static,
{
    fn origin(&self) -> Origin {
        Origin::Closure(std::any::type_name::<F>)
    }

    fn codec(&self) -> Option<Codec<M>> {
        None
    }

    /// The closure is called in the new process. An `async` block would keep room for it for good.
    fn into_body(self, process: Process<M>) -> Body {
        Box::pin(lazy(|_| (self.0)(process)).flatten().map(Outcome::into_reason))
    }
}

impl<M, F, Fut> Spawnable<M> for F
where
    M: SerdeMessage + Send + 'static,
    F: FnOnce(Process<M>) -> Fut + Send + 'static,
    Fut: Future<Output: Outcome> + Send + 'static,
{
    fn origin(&self) -> Origin {
        Origin::Closure(std::any::type_name::<F>)
    }

    fn codec(&self) -> Option<Codec<M>> {
        Some(Codec::both_ways())
    }

    fn into_body(self, process: Process<M>) -> Body {
        Local(self).into_body(process)
    }
}

/// A call of a function with the `process` attribute, which has not started yet: its name and its
/// arguments `A`. `M` is the process's message type, and `R` is what the function returns.
#[must_use = "a process function does nothing until it is spawned"]
pub struct Function<M, A, R = ()> {
    name: &'static FunctionName,
    args: A,
    codec: Option<Codec<M>>,
    start: fn(Process<M>, A) -> Body,
    result: PhantomData<fn() -> R>,
}

/// What the `process` attribute makes its function return.
pub fn function<M, A, R>(
    name: &'static FunctionName,
    args: A,
    codec: Option<Codec<M>>,
    start: fn(Process<M>, A) -> Body,
) -> Function<M, A, R> {
    Function { name, args, codec, start, result: PhantomData }
}

impl<M, A, R> Spawnable<M> for Function<M, A, R> {
    fn origin(&self) -> Origin {
        Origin::Function(self.name)
    }

    fn codec(&self) -> Option<Codec<M>> {
        self.codec
    }

    fn into_body(self, process: Process<M>) -> Body {
        (self.start)(process, self.args)
    }
}

impl<M, A: Clone, R> Clone for Function<M, A, R> {
    fn clone(&self) -> Self {
        Self { args: self.args.clone(), ..*self }
    }
}

/// A function that another node can be asked to run: a [`Function`] whose messages and arguments
/// have serde, or an [`Mfa`]. Only this crate implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` can't be spawned on another node",
    note = "that takes a #[trapline::process] function without generics, whose message type and \
            arguments implement Serialize and Deserialize"
)]
pub trait ByName: Named + Send + 'static {
    /// What the process receives.
    type Message: Serialize + Send + 'static;
    /// The function's arguments.
    type Args: Arguments + Send;
    /// What the function returns.
    type Output: 'static;

    /// The function's name, with the arguments.
    fn into_mfa(self) -> Mfa<Self::Message, Self::Args, Self::Output>;
}

impl<M, A, R> ByName for Mfa<M, A, R>
where
    M: Serialize + Send + 'static,
    A: Arguments + Send + 'static,
    R: 'static,
{
    type Message = M;
    type Args = A;
    type Output = R;

    fn into_mfa(self) -> Self {
        self
    }
}

impl<M, A, R> ByName for Function<M, A, R>
where
    M: Serialize + DeserializeOwned + Send + 'static,
    A: Arguments + DeserializeOwned + Send + 'static,
    R: 'static,
{
    type Message = M;
    type Args = A;
    type Output = R;

    fn into_mfa(self) -> Mfa<M, A, R> {
        Mfa::new(self.name.module(), self.name.function, self.args).typed()
    }
}

// Users can't name the traits below, so those built on them can grow.

/// Only the workspace implements this.
pub trait Code<M> {}

impl<M, F> Code<M> for Local<F> {}
impl<M, A, R> Code<M> for Function<M, A, R> {}
impl<M, F: FnOnce(Process<M>) -> Fut, Fut> Code<M> for F {}

pub trait Named {}

impl<M, A, R> Named for Function<M, A, R> {}
impl<M, A, R> Named for Mfa<M, A, R> {}

debug_as! { [M, A, R] Function<M, A, R>, |it| ("Function({})", it.name); }
