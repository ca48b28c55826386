//! The operating system's signals, on a node that runs as `erl`.

use std::collections::HashMap;
use std::ffi::c_int;
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use signal_hook::low_level::emulate_default_handler;
use tokio::signal::unix::{SignalKind, signal};
use trapline_builtins::blocking;
use trapline_runtime::Node;
use trapline_runtime::internal::beam::core;
use trapline_term::{Atom, Term, atom};

use super::{Break, terminal};
use crate::vm::{Beam, spawn_task};

#[derive(Clone, Copy)]
pub(crate) enum Action {
    /// `erl_signal_server` is told, by this name.
    Handle(Atom),
    Ignore,
    /// What the system does to a program that has no handler.
    Default,
    BreakMenu,
}

#[derive(Default)]
struct Actions(Mutex<HashMap<c_int, Action>>);

/// Sets what OTP's emulator starts with.
pub(super) fn install(beam: &Beam, node: &Node) {
    let on_break = match beam.kernel().emulator.get().map(|it| it.on_break) {
        Some(Break::Menu) => Action::BreakMenu,
        Some(Break::Ignored) => Action::Ignore,
        _ => Action::Default,
    };
    let on_quit = match on_break {
        Action::Ignore => Action::Ignore,
        _ => Action::Handle(atom!("sigquit")),
    };
    for (number, action) in [
        (libc::SIGINT, on_break),
        (libc::SIGQUIT, on_quit),
        (libc::SIGTERM, Action::Handle(atom!("sigterm"))),
        (libc::SIGUSR1, Action::Handle(atom!("sigusr1"))),
    ] {
        if let Err(error) = set(node, number, action) {
            tracing::error!(number, %error, "cannot handle a signal");
        }
    }
}

pub(crate) fn set(node: &Node, number: c_int, action: Action) -> io::Result<()> {
    let actions = core(node).extension::<Actions>();
    let mut known = actions.0.lock();
    if !known.contains_key(&number) {
        let _runtime = core(node).tokio.enter();
        let mut signals = signal(SignalKind::from_raw(number))?;
        let (actions, on) = (Arc::clone(&actions), node.clone());
        spawn_task(node, async move {
            while signals.recv().await.is_some() {
                let action = actions.0.lock()[&number];
                tokio::select! {
                    biased;
                    () = act(&on, number, action) => {}
                    // Only the menu takes time, and a second Ctrl-C answers it.
                    _ = signals.recv() => terminal::abort(),
                }
            }
        });
    }
    known.insert(number, action);
    Ok(())
}

async fn act(node: &Node, number: c_int, action: Action) {
    match action {
        Action::Handle(name) => {
            let event = Term::tuple([atom!("notify").into(), name.into()]);
            let _ = node.addr(atom!("erl_signal_server")).try_send(event);
        }
        Action::Ignore => {}
        Action::Default => drop(terminal::while_restored(|| emulate_default_handler(number))),
        Action::BreakMenu => blocking(terminal::break_menu).await,
    }
}
