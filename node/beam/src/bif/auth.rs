//! Cookies. Only under `erl` can they change, since Trapline's own protocol has one for all peers.

use trapline_builtins::distribution::Distribution;
use trapline_term::{Atom, atom};

use crate::vm::{Context, Fault, Result};

bifs! { "auth":
    "get_cookie" / 0 => plain get(.., None),
    "get_cookie" / 1 => plain get,
    "set_cookie" / 1 => plain set_own,
    "set_cookie" / 2 => plain set,
    "start_link" / 0 => pure no_server,
}

fn no_server() -> Atom {
    atom!("ignore")
}

fn get<'h>(cx: &mut Context<'h>, node: Option<Atom>) -> Result<'h, Atom> {
    let distribution = Distribution::of(cx.process.node());
    let access = distribution.access.lock();
    let cookie = node.and_then(|node| access.cookies.get(&node)).or(access.cookie.as_ref());
    cookie.map_or(Ok(atom!("nocookie")), |cookie| Atom::new(cookie).or(Err(Fault::SYSTEM_LIMIT)))
}

fn set_own<'h>(cx: &mut Context<'h>, cookie: Atom) -> Result<'h, bool> {
    set(cx, cx.process.pid().node(), cookie)
}

fn set<'h>(cx: &mut Context<'h>, node: Atom, cookie: Atom) -> Result<'h, bool> {
    let distribution = Distribution::of(cx.process.node());
    let (mut access, cookie) = (distribution.access.lock(), cookie.to_string());
    match &mut access.cookie {
        None => return Err(atom!("distribution_not_started").into()),
        Some(own) if cx.emulator().is_none() && *own != cookie => {
            return Err(atom!("notsup").into());
        }
        Some(own) if node == cx.process.pid().node() => *own = cookie,
        Some(_) => drop(access.cookies.insert(node, cookie)),
    }
    Ok(true)
}
