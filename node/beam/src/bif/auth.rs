//! The cookie. A node has one for all its peers, from its start to its end.

use trapline_term::{Atom, atom};

use crate::vm::{Context, Fault, Result};

bifs! { "auth":
    "get_cookie" / 0 => plain get,
    "get_cookie" / 1 => plain get_for,
    "set_cookie" / 1 => plain set,
    "set_cookie" / 2 => plain set_for,
}

fn get<'h>(cx: &mut Context<'h>) -> Result<'h, Atom> {
    match cx.process.core().peers().network().map(|it| it.cookie()) {
        Some(cookie) => Atom::new(&cookie).or(Err(Fault::SYSTEM_LIMIT)),
        None => Ok(atom!("nocookie")),
    }
}

fn get_for<'h>(cx: &mut Context<'h>, _node: Atom) -> Result<'h, Atom> {
    get(cx)
}

fn set<'h>(cx: &mut Context<'h>, cookie: Atom) -> Result<'h, bool> {
    match cx.process.core().peers().network().map(|it| it.cookie()) {
        Some(own) if own == cookie.as_str() => Ok(true),
        Some(_) => Err(atom!("notsup").into()),
        None => Err(atom!("distribution_not_started").into()),
    }
}

fn set_for<'h>(cx: &mut Context<'h>, _node: Atom, cookie: Atom) -> Result<'h, bool> {
    set(cx, cookie)
}
