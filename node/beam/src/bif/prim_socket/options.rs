//! Setting and getting options.

use std::os::fd::AsRawFd;
use std::sync::Arc;

use trapline_term::{Atom, Term, TermRef, atom, atoms};

use super::socket::{Settings, Socket, State};
use super::values::{self, Shape};
use super::{closed, error, failure, invalid, ok, status, tables};
use crate::bif::support::net::address::domain_term;
use crate::bif::support::net::sockopt;
use crate::vm::{Context, Fault, FromTerm, Result};

// `prim_socket`'s numbers for the options of the level `otp`.
const DEBUG: i32 = 1001;
const INFORM_ON_WRAP: i32 = 1002;
const OWNER: i32 = 1003;
const RECEIVE_BUFFER: i32 = 1004;
const RECEIVE_CONTROL: i32 = 1006;
const SEND_CONTROL: i32 = 1007;
const DESCRIPTOR: i32 = 1008;
const META: i32 = 1009;
const USE_REGISTRY: i32 = 1010;
const SELECT_READ: i32 = 1011;
const DOMAIN: i32 = 1999;

/// Room for the value of any option that has a name.
const ROOM: usize = 32;

bifs! { "prim_socket":
    "nif_getopt" / 3 => plain get,
    "nif_getopt" / 4 => plain get_native,
    "nif_getopt" / 5 => plain get_with,
    "nif_setopt" / 5 => plain set,
}

fn no_such_option() -> Term {
    invalid(atom!("socket_option"))
}

fn set<'h>(
    cx: &mut Context<'h>,
    socket: TermRef<'h>,
    level: TermRef<'h>,
    number: i32,
    value: TermRef<'h>,
    is_native: u8,
) -> Result<'h, Term> {
    let socket = Socket::find(cx, socket)?;
    let result = if level == atom!("otp") {
        set_own(cx, &socket, &mut socket.state.lock(), number, value)
    } else {
        let key = (values::level(level).ok_or(Fault::Badarg)?, number);
        let bytes = match tables::shape_of(key) {
            _ if is_native != 0 => values::native(value),
            Some(shape) => shape.encode(value),
            None => return Ok(no_such_option()),
        };
        bytes.map(|bytes| socket.with(|it| status(sockopt::set(&*it, key, &bytes))))
    };
    Ok(result.unwrap_or_else(|| invalid(atom!("value"))))
}

/// `None` for a bad value.
fn set_own(
    cx: &Context<'_>,
    socket: &Arc<Socket>,
    state: &mut State,
    option: i32,
    value: TermRef<'_>,
) -> Option<Term> {
    let Some(owner) = state.owner.clone() else { return Some(closed()) };
    let (settings, default) = (&mut state.settings, Settings::default());
    let size = |default| match value == atom!("default") {
        true => Some(default),
        false => usize::from_term(value).filter(|&size| size > 0),
    };
    match option {
        OWNER | META if owner != cx.process.pcb => return Some(error(invalid(atom!("not_owner")))),
        OWNER => {
            let heir = cx.process.find(value.as_pid()?)?;
            heir.adopt(Arc::clone(socket) as _).ok()?;
            state.owner = Some(heir);
            socket.release(state, &owner);
        }
        META => settings.meta = Term::from_term(value)?,
        DEBUG => settings.debug = value.as_bool()?,
        INFORM_ON_WRAP => settings.reports_wrap = value.as_bool()?,
        SELECT_READ => settings.selects_after_read = value.as_bool()?,
        RECEIVE_BUFFER => {
            let counted = <(usize, usize)>::from_term(value).filter(|it| it.0 > 0 && it.1 > 0);
            settings.buffer = counted.or_else(|| Some((0, size(default.buffer.1)?)))?;
        }
        RECEIVE_CONTROL => settings.receive_control = size(default.receive_control)?,
        SEND_CONTROL => settings.send_control = size(default.send_control)?,
        USE_REGISTRY if value.as_bool()? => socket.node.register(cx, state),
        // As in OTP, a socket that has been registered stays so.
        USE_REGISTRY => (!state.is_registered).then_some(())?,
        _ => return Some(no_such_option()),
    }
    Some(atoms::OK.into())
}

fn get_own(socket: &Socket, option: i32) -> Term {
    let state = socket.state.lock();
    let Some((owner, descriptor)) = state.owner.as_ref().zip(state.descriptor.get()) else {
        return closed();
    };
    ok(match (option, &state.settings) {
        (OWNER, _) => owner.pid().into(),
        (DESCRIPTOR, _) => descriptor.as_raw_fd().into(),
        (DOMAIN, _) => domain_term(socket.kind.domain),
        (USE_REGISTRY, _) => state.is_registered.into(),
        (META, it) => it.meta.clone(),
        (DEBUG, it) => it.debug.into(),
        (INFORM_ON_WRAP, it) => it.reports_wrap.into(),
        (SELECT_READ, it) => it.selects_after_read.into(),
        (RECEIVE_BUFFER, Settings { buffer: (0, size), .. }) => (*size).into(),
        (RECEIVE_BUFFER, it) => it.buffer.into(),
        (RECEIVE_CONTROL, it) => it.receive_control.into(),
        (SEND_CONTROL, it) => it.send_control.into(),
        _ => return no_such_option(),
    })
}

/// Without a shape, the value is its bytes.
fn read(socket: &Socket, key: sockopt::Key, room: Vec<u8>, shape: Option<Shape>) -> Term {
    let decode = |bytes: Vec<u8>| {
        let value = shape.and_then(|shape| shape.decode(&bytes, socket.node.release()));
        ok(value.unwrap_or_else(|| Term::binary(bytes)))
    };
    socket.with(|it| sockopt::get(&*it, key, room).map_or_else(failure, decode))
}

fn get<'h>(
    cx: &mut Context<'h>,
    socket: TermRef<'h>,
    level: TermRef<'h>,
    number: i32,
) -> Result<'h, Term> {
    let socket = Socket::find(cx, socket)?;
    if level == atom!("otp") {
        return Ok(get_own(&socket, number));
    }
    let key = (values::level(level).ok_or(Fault::Badarg)?, number);
    let shape = tables::shape_of(key).filter(|shape| shape.is_readable());
    Ok(shape.map_or_else(no_such_option, |shape| {
        let size =
            if matches!(shape, Shape::Text | Shape::Linger) { ROOM } else { size_of::<i32>() };
        read(&socket, key, sockopt::room(size), Some(shape))
    }))
}

/// `wanted` is `integer`, `boolean`, a size, or bytes to start from.
fn get_native<'h>(
    cx: &mut Context<'h>,
    socket: TermRef<'h>,
    level: TermRef<'h>,
    number: i32,
    wanted: TermRef<'h>,
) -> Result<'h, Term> {
    let key = (values::level(level).ok_or(Fault::Badarg)?, number);
    let (room, shape) = match wanted.as_atom().map(|name| name.as_str()) {
        Some("integer") => (sockopt::room(size_of::<i32>()), Some(Shape::Number)),
        Some("boolean") => (sockopt::room(size_of::<i32>()), Some(Shape::Flag)),
        _ if let Some(bytes) = wanted.as_bytes() => (bytes.into(), None),
        _ if let Some(size) = usize::from_term(wanted) => (sockopt::room(size), None),
        _ => return Ok(invalid(atom!("value"))),
    };
    let socket = Socket::find(cx, socket)?;
    Ok(read(&socket, key, room, shape))
}

/// OTP 29's form of [`get_native`]. Its other use is for SCTP.
fn get_with<'h>(
    cx: &mut Context<'h>,
    socket: TermRef<'h>,
    level: TermRef<'h>,
    number: i32,
    mode: Atom,
    wanted: TermRef<'h>,
) -> Result<'h, Term> {
    match mode == atom!("native") {
        true => get_native(cx, socket, level, number, wanted),
        false => Ok(no_such_option()),
    }
}
