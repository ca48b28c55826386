//! Ports.

use std::ffi::c_int;

use trapline_builtins::iodata;
use trapline_runtime::internal::beam::core;
use trapline_term::{Pid, Port};

use super::at_once;
use super::processes::local;
use crate::bif::shared::{Driver, OpenPort, Registry};
use crate::nif::abi::{AnyEnv, CPid, CTerm, Out};
use crate::nif::env::{Env, node_of};
use crate::nif::host;

/// `ErlNifPort`, which needs no environment. So it holds the pid that has the port's parts.
#[repr(transparent)]
pub(super) struct CPort(CPid);

impl CPort {
    fn new(env: Option<&Env<'_>>, port: Port) -> Option<Self> {
        local(env, Pid::new(port.node(), port.id(), port.creation())).map(Self)
    }

    fn find(&self) -> Option<OpenPort> {
        let pid = self.0.get()?;
        let port = Port::new(pid.node(), pid.id(), pid.creation());
        OpenPort::find_even_if_closing(&host::owner_of(pid)?, port).filter(OpenPort::is_open)
    }
}

pub(super) extern "C" fn enif_is_port(_: AnyEnv, term: CTerm) -> c_int {
    term.as_port().is_some().into()
}

pub(super) extern "C" fn enif_get_local_port(
    env: Option<&Env<'_>>,
    term: CTerm,
    out: Out<CPort>,
) -> c_int {
    out.offer(term.as_port().and_then(|port| CPort::new(env, port)))
}

pub(super) extern "C" fn enif_is_port_alive(_: AnyEnv, port: &CPort) -> c_int {
    port.find().is_some().into()
}

pub(super) extern "C" fn enif_whereis_port(
    env: Option<&Env<'_>>,
    name: CTerm,
    out: Out<CPort>,
) -> c_int {
    let holder = || {
        let registry = core(&node_of(env)?).extension::<Registry>();
        let port = *registry.names.get(&name.as_atom()?)?;
        CPort::new(env, port)
    };
    out.offer(holder())
}

/// C can't wait, so a busy port takes the data too. A socket takes no command.
pub(super) extern "C" fn enif_port_command(
    _: AnyEnv,
    port: &CPort,
    source: Option<&Env<'_>>,
    data: CTerm,
) -> c_int {
    let write = |open: OpenPort| match open.driver() {
        Driver::Pipe(pipe) => pipe.write_now(&open, at_once(iodata::to_binary(data)).ok()?),
        Driver::Inet(_) => None,
    };
    let written = port.find().and_then(write);
    written.and(source).inspect(|source| source.clear());
    written.is_some().into()
}
