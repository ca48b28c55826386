//! The module `init`. A node has no `erl` command line, so it has only the flags that every one has.

use std::path::PathBuf;
use trapline_runtime::internal::beam::{Stop, core};

use trapline_runtime::Node;
use trapline_term::{Atom, Term, TermRef, atom, atoms};

use super::code::with_files;
use crate::services::Applier;
use crate::vm::{Chars, Context, Items, spawn_task};

bifs! { "init":
    "get_argument" / 1 => traps argument,
    "get_arguments" / 0 => traps arguments,
    "get_plain_arguments" / 0 => pure TermRef::nil,
    "get_status" / 0 => plain status,
    "notify_when_started" / 1 => pure has_started,
    "script_id" / 0 => traps script_id,
    "stop" / 0 => plain stop(.., 0),
    "stop" / 1 => plain stop,
}

async fn flags(cx: &mut Context<'_>) -> Vec<(Atom, String)> {
    let root = with_files(cx, |code| code.path.root().map(PathBuf::from)).await;
    let flags = [
        (atom!("root"), root),
        (atom!("progname"), Some("trapline".into())),
        (atom!("home"), std::env::home_dir()),
    ];
    flags.into_iter().filter_map(|(flag, path)| Some((flag, path?.to_str()?.to_owned()))).collect()
}

async fn arguments<'h>(cx: &mut Context<'h>) -> TermRef<'h> {
    let flags = flags(cx).await;
    cx.make(Items(flags.into_iter().map(|(flag, value)| (flag, [Chars(value)]))))
}

async fn argument<'h>(cx: &mut Context<'h>, wanted: TermRef<'h>) -> TermRef<'h> {
    let found = flags(cx).await.into_iter().find(|&(flag, _)| wanted == flag);
    found.map_or(atoms::ERROR.into(), |(_, value)| cx.make((atoms::OK, [[Chars(value)]])))
}

/// What OTP's own boot script is called. `sasl` can't start without this.
async fn script_id(cx: &mut Context<'_>) -> Option<(Chars<&'static str>, Term)> {
    let (applier, item) = (Applier::new(&cx.state.beam, cx.process.node()), atom!("otp_release"));
    let release = applier.call(atom!("erlang"), atom!("system_info"), Term::list([item.into()]));
    Some((Chars("Erlang/OTP"), release.await.ok()?))
}

fn status(cx: &mut Context<'_>) -> (Atom, Atom) {
    let is_stopping = cx.process.node().is_stopping();
    (if is_stopping { atom!("stopping") } else { atom!("started") }, atom!("started"))
}

fn has_started(_: TermRef<'_>) -> Atom {
    atom!("started")
}

/// This returns at once, as on OTP. The system keeps only the status's low byte.
fn stop(cx: &mut Context<'_>, status: usize) {
    stop_node(cx.process.node().clone(), status as u8);
}

pub(super) fn stop_node(node: Node, status: u8) {
    Stop::of(core(&node)).exit_status.lock().get_or_insert(status);
    spawn_task(&node.clone(), async move { node.stop().await });
}
