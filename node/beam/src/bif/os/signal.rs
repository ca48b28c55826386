//! `os:set_signal`. Under any other command than `erl`, signals are the program's around the node.

use trapline_term::{Atom, atom};

use crate::services::signals::{self, Action};
use crate::vm::{Context, Fault, Result};

bifs! { "os":
    "set_signal" / 2 => plain set_signal,
}

fn set_signal<'h>(cx: &mut Context<'h>, name: Atom, action: Atom) -> Result<'h, ()> {
    let number = match name.as_str() {
        "sigabrt" => libc::SIGABRT,
        "sigalrm" => libc::SIGALRM,
        "sigchld" => libc::SIGCHLD,
        "sigcont" => libc::SIGCONT,
        "sighup" => libc::SIGHUP,
        "sigquit" => libc::SIGQUIT,
        "sigterm" => libc::SIGTERM,
        "sigtstp" => libc::SIGTSTP,
        "sigusr1" => libc::SIGUSR1,
        "sigusr2" => libc::SIGUSR2,
        "sigwinch" => libc::SIGWINCH,
        _ => return Err(Fault::Cause(atom!("badsignal"))),
    };
    let action = match action.as_str() {
        "default" => Action::Default,
        "handle" => Action::Handle(name),
        "ignore" => Action::Ignore,
        _ => return Err(Fault::Badarg),
    };
    cx.emulator().ok_or(atom!("notsup"))?;
    signals::set(cx.process.node(), number, action).or(Err(Fault::Badarg))
}
