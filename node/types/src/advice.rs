//! Bounds that exist for their compile errors. Each holds for just the types that a plainer bound would
//! take, and says what to do instead when it doesn't.

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A function that makes an `M` from the reply `R`: any `FnOnce(R) -> M`.
pub trait MakeRequest<R, M>: FnOnce(R) -> <Self as MakeRequest<R, M>>::Request {
    /// This is `M`.
    type Request: RequestFor<M>;
}

impl<R, M, Q: RequestFor<M>, F: FnOnce(R) -> Q> MakeRequest<R, M> for F {
    type Request = Q;
}

/// The type `M` itself.
#[diagnostic::on_unimplemented(
    message = "this address takes `{M}`, so it can't be called with `{Self}`",
    label = "this must make a `{M}`",
    note = "if the address is a server's, write `.ask(..)` instead of `.call(..)`"
)]
pub trait RequestFor<M> {
    /// Gives `self`.
    fn into_message(self) -> M;
}

#[diagnostic::do_not_recommend]
impl<M> RequestFor<M> for M {
    #[inline]
    fn into_message(self) -> M {
        self
    }
}

/// The message type of a spawned closure: any type with serde.
#[diagnostic::on_unimplemented(
    message = "a spawned closure's message type needs serde, and `{Self}` has none",
    label = "other nodes could not send to this process",
    note = "if its messages stay on this node, wrap the closure: `trapline::local(|p| ..)`",
    note = "otherwise derive `Serialize` and `Deserialize` for `{Self}`"
)]
pub trait SerdeMessage: Serialize + DeserializeOwned {}

#[diagnostic::do_not_recommend]
impl<M: Serialize + DeserializeOwned> SerdeMessage for M {}
