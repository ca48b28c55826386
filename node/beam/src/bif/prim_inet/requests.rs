//! The calls that return a number at once, and later send `{inet_async, Port, Number, Result}`.

use std::sync::Arc;

use futures_util::future::{AbortHandle, abortable};
use trapline_runtime::internal::beam::{Pcb, Resource};
use trapline_term::{Term, atom, atoms};

use super::InetResult;
use super::port::InetPort;
use crate::bif::erlang::ports::port::tell;
use crate::vm::{Context, spawn_task};

/// A request ends with its caller, so that it takes no connection or data that would then be lost.
struct Request(AbortHandle);

impl Resource for Request {
    fn owner_exited(self: Arc<Self>, _: &Arc<Pcb>) {
        self.0.abort();
    }
}

/// The result of `work` is `ok` if it gives `None`.
pub(super) fn start<F>(cx: &Context<'_>, port: InetPort, work: impl FnOnce(InetPort) -> F) -> u16
where
    F: Future<Output = InetResult<Option<Term>>> + Send + 'static,
{
    let number = {
        let last = &mut port.state().last_request;
        *last = last.wrapping_add(1);
        *last
    };
    let (id, caller) = (port.open.id(), Arc::clone(&cx.process.pcb));
    let (work, abort) = abortable(work(port));
    let request = Arc::new(Request(abort));
    if caller.adopt(Arc::clone(&request) as _).is_ok() {
        spawn_task(cx.process.node(), async move {
            let result = match work.await {
                Ok(Ok(None)) => Term::from(atoms::OK),
                Ok(Ok(Some(value))) => (atoms::OK, value).into(),
                Ok(Err(reason)) => (atoms::ERROR, reason).into(),
                Err(_aborted) => return,
            };
            caller.release(&*request);
            let _ = tell(&caller, (atom!("inet_async"), id, number, result).into());
        });
    }
    number
}
