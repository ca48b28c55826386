//! What can be said to a server, through its address.

use trapline_term::{Term, atom};

use super::{Envelope, ServerMessage, System};
use crate::address::Class;
use crate::{Addr, Call, CallError, Reason, Reply, Sending};

/// A server's address can do more than send.
impl<C: Send + 'static, K: Send + 'static, I: Send + 'static> Addr<ServerMessage<C, K, I>> {
    /// Makes a [call](Addr::call), for the server's `handle_call`.
    pub fn ask<T: Send + 'static>(
        &self,
        request: impl FnOnce(Reply<T>) -> C,
    ) -> Call<'_, ServerMessage<C, K, I>, T> {
        self.call(|reply| ServerMessage(Envelope::Call(request(reply))))
    }

    /// Sends a request that needs no answer, for the server's `handle_cast`.
    pub fn cast(&self, request: K) -> Sending<'_, ServerMessage<C, K, I>> {
        self.send(ServerMessage::cast(request))
    }

    /// Sends a plain message, for the server's `handle_info` or a receive in one of its handlers.
    pub fn notify(&self, message: I) -> Sending<'_, ServerMessage<C, K, I>> {
        self.send(ServerMessage::info(message))
    }

    /// Waits until the server's `init` has finished. If that failed, the error is
    /// [`CallError::Exited`], or else says that there is no such process any more.
    pub async fn ready(&self) -> Result<(), CallError> {
        // Erlang's servers answer this too, and it changes nothing.
        let statistics = Term::tuple([atom!("statistics").into(), atom!("get").into()]);
        let request = Term::tuple([atom!("debug").into(), statistics]);
        self.system(|reply| System::Other(request, reply)).await.map(drop)
    }

    /// The term that the server's `state` gives, also while it is suspended.
    pub async fn get_state(&self) -> Result<Term, CallError> {
        let state = self.system(System::GetState).await?;
        state.map_err(|error| CallError::BadAnswer(format!("{error:.1000}")))
    }

    /// Has the server handle only system messages, and leave the others queued.
    pub fn suspend(&self) -> Call<'_, ServerMessage<C, K, I>, ()> {
        self.system(System::Suspend)
    }

    /// Undoes [`suspend`](Self::suspend).
    pub fn resume(&self) -> Call<'_, ServerMessage<C, K, I>, ()> {
        self.system(System::Resume)
    }

    /// Has the server run its `terminate` and exit with `normal`, and waits until it has.
    pub async fn stop(&self) -> Result<(), CallError> {
        let watcher = self.node().local_mailbox();
        watcher.monitor(self, |down| down.reason).await;
        self.system(|reply| System::Terminate(Reason::NORMAL, reply)).await?;
        match watcher.receive().await {
            Ok(reason) if reason.is_normal() => Ok(()),
            Ok(reason) => Err(CallError::Exited(reason)),
            Err(_) => Err(CallError::Stopped),
        }
    }

    fn system<T: Send + 'static>(
        &self,
        request: impl FnOnce(Reply<T>) -> System,
    ) -> Call<'_, ServerMessage<C, K, I>, T> {
        self.call(|reply| ServerMessage::system(request(reply))).of_class(Class::Exempt)
    }
}

impl<C, K, I> ServerMessage<C, K, I> {
    /// A cast as a value, for a timer, a group or a send that doesn't wait.
    pub fn cast(request: K) -> Self {
        Self(Envelope::Cast(request))
    }

    /// A plain message as a value, likewise.
    pub fn info(message: I) -> Self {
        Self(Envelope::Info(message))
    }
}

/// Keeps a call's request a moved value on this node, even if that forces the wire format.
pub fn ask_unencoded<M: Send + 'static, T: Send + 'static>(call: Call<'_, M, T>) -> Call<'_, M, T> {
    call.of_class(Class::Internal)
}
