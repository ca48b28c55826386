//! What a node's sockets share, and the start of OTP's `socket_registry`, which lists and monitors them.

use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};

use tokio::sync::OnceCell;
use trapline_runtime::Addr;
use trapline_runtime::internal::beam::core;
use trapline_term::{Atom, Pid, Term, TermRef, atom};

use super::socket::State;
use crate::bif::code::with_files;
use crate::bif::erlang::system_info::versions;
use crate::process::{self, Entry};
use crate::vm::{Attributes, Context};

bifs! { "socket_registry":
    "whoami" / 0 => plain registry_pid,
}

#[derive(Default)]
pub(super) struct Sockets {
    pub(super) count: AtomicUsize,
    /// Whether a socket is left out of the registry, unless it is opened with `use_registry`.
    pub(super) avoid_registry: AtomicBool,
    registry: OnceLock<Addr<Term>>,
    /// OTP's release, which is known before any socket is open.
    release: OnceCell<u32>,
}

impl Sockets {
    pub(super) fn of(cx: &Context<'_>) -> Arc<Self> {
        core(cx.process.node()).extension()
    }

    pub(super) async fn prepare(cx: &mut Context<'_>) -> Arc<Self> {
        let sockets = Self::of(cx);
        sockets.release.get_or_init(|| async { with_files(cx, versions).await.1 }).await;
        sockets
    }

    pub(super) fn release(&self) -> u32 {
        self.release.get().copied().unwrap_or_default()
    }

    fn registry(&self, cx: &Context<'_>) -> &Addr<Term> {
        self.registry.get_or_init(|| {
            let entry = Entry::Function(atom!("socket_registry"), atom!("start"), TermRef::nil());
            let code = process::spawnable(Arc::clone(&cx.state.beam), Attributes::default(), entry);
            cx.process.node().spawn(code)
        })
    }

    pub(super) fn register(&self, cx: &Context<'_>, socket: &mut State) {
        if !std::mem::replace(&mut socket.is_registered, true) {
            announce(self.registry(cx), atom!("add"), socket);
        }
    }

    pub(super) fn unregister(&self, socket: &mut State) {
        if let (true, Some(registry)) =
            (std::mem::take(&mut socket.is_registered), self.registry.get())
        {
            announce(registry, atom!("del"), socket);
        }
    }
}

fn announce(registry: &Addr<Term>, change: Atom, socket: &State) {
    let _ = registry.force_send(Term::from((atom!("$socket"), change, &socket.term)));
}

fn registry_pid(cx: &mut Context<'_>) -> Option<Pid> {
    Sockets::of(cx).registry(cx).pid()
}
