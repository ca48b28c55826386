//! What `inet` asks of `inet_db` on a node that doesn't run that server.

use trapline_term::{Atom, TermRef, atom, atoms};

use super::support::net;
use crate::vm::{Chars, Context, Result};

bifs! { "inet_db":
    "gethostname" / 0 => pure hostname,
    "res_option" / 1 => plain resolver_option,
    "start_link" / 0 => pure ignore,
    "tcp_module" / 0 => pure tcp_module,
    "udp_module" / 0 => pure udp_module,
}

bifs! { "inet":
    "cancel_monitor" / 1 => plain cancel_monitor,
    "monitor" / 1 => plain monitor,
}

fn ignore() -> Atom {
    atom!("ignore")
}

fn tcp_module() -> Atom {
    atom!("inet_tcp")
}

fn udp_module() -> Atom {
    atom!("inet_udp")
}

/// The machine's name, without its domain.
fn hostname() -> Chars<String> {
    Chars(net::hostname().split('.').next().unwrap_or_default().to_owned())
}

/// What `inet` asks before it looks a name up. The others are for OTP's own DNS client.
fn resolver_option<'h>(cx: &mut Context<'h>, option: Atom) -> Result<'h> {
    match option.as_str() {
        "lookup" => Ok(cx.make([atom!("string"), atom!("native")])),
        "inet6" => Ok(atoms::FALSE.into()),
        "domain" => Ok(TermRef::nil()),
        _ => Err(atom!("notsup").into()),
    }
}

fn monitor<'h>(cx: &mut Context<'h>, port: TermRef<'h>) -> Result<'h> {
    Err(cx.apply(atom!("erlang"), atom!("monitor"), [atom!("port").into(), port]))
}

fn cancel_monitor(cx: &mut Context<'_>, monitor: trapline_term::Ref) -> bool {
    super::erlang::monitors::remove_monitor(cx.process, monitor, false)
}
