//! Setting and getting the options of an open socket.

use std::sync::Arc;
use std::time::Duration;

use socket2::Type;
use trapline_builtins::ports::{Demand, Framer};
use trapline_builtins::tcp::Socket;
use trapline_runtime::internal::beam::reductions;
use trapline_term::{Atom, Port, Term, TermRef, atom};

use super::port::{Held, InetPort, Stage, State};
use super::settings::{ActiveMode, Changes};
use super::{InetResult, closed, einval, enotsup, reason, sockopt};
use crate::bif::erlang::packet::Packet;
use crate::bif::erlang::ports::port::{OpenPort, tell};
use crate::bif::support::net;
use crate::vm::{Context, FromTerm, Items, Reply, Status};

/// The longest packet that OTP takes.
const MAX_PACKET: usize = i32::MAX as usize;

bifs! { "prim_inet":
    "getopts" / 2 => plain get,
    "setopts" / 2 => plain set,
}

fn set<'h>(cx: &mut Context<'h>, port: Port, options: TermRef<'h>) -> Status {
    let attempt = || {
        let port = InetPort::find(cx, port).ok_or_else(einval)?;
        let (mut changes, mut state) = (Changes::default(), port.state());
        // A bad option leaves all as they were.
        let mut settings = state.settings.clone();
        for option in options.as_list().ok_or_else(einval)? {
            reductions::spend(1);
            settings.read(option, &port.inet, &mut changes).ok_or_else(einval)?;
        }
        if port.inet.kind == Type::DGRAM && !settings.is_tagged {
            return Err(enotsup());
        }
        state.settings = settings;
        drop(state);
        port.apply(changes)
    };
    Status(attempt())
}

fn get<'h>(cx: &mut Context<'h>, port: Port, names: TermRef<'h>) -> Reply<Items<Vec<Term>>> {
    let attempt = || {
        let (port, mut found) = (InetPort::find(cx, port).ok_or_else(einval)?, Vec::new());
        for name in names.as_list().ok_or_else(einval)? {
            reductions::spend(1);
            found.extend(match name.as_atom() {
                Some(name) => port.option(name.as_str())?.map(|value| (name, value).into()),
                None => port.raw_option(name)?,
            });
        }
        // A socket that has met its end is passive, which nobody may take for an option.
        port.open.is_open().then_some(Items(found)).ok_or_else(einval)
    };
    Reply(attempt())
}

impl State {
    /// For a socket without a connection to keep the count.
    pub(super) fn set_demand(&mut self, open: &OpenPort, demand: Demand) {
        self.settings.demand = demand;
        if demand == Demand::Count(0) {
            self.settings.demand = Demand::Passive;
            let is_stream = !matches!(self.held, Held::Datagram { .. });
            let tag = if is_stream { atom!("tcp_passive") } else { atom!("udp_passive") };
            let _ = open.deliver(|owner| tell(owner, (tag, open.id()).into()));
        }
    }
}

impl InetPort {
    /// Finishes a change of options, whose settings have been stored.
    pub(super) fn apply(&self, changes: Changes) -> InetResult {
        for setting in &changes.kernel {
            let applied = self.with_descriptor(|socket| setting.apply(Some(socket)));
            applied.unwrap_or_else(|| setting.apply(None)).then_some(()).ok_or_else(einval)?;
        }
        if let (true, Ok(socket)) = (changes.concern_connection, self.socket()) {
            let settings = self.state().settings.clone();
            let max_frame = match (settings.packet, settings.packet_size) {
                (Packet::Prefixed(_), size @ 1..) => size,
                _ => MAX_PACKET,
            };
            let framer =
                settings.framing().is_none().then(|| Arc::clone(&self.inet) as Arc<dyn Framer>);
            socket.reframe(settings.framing().unwrap_or_default(), framer, max_frame);
            socket.set_resets(settings.linger() == Some(Duration::ZERO));
        }
        changes.active.map_or(Ok(()), |active| self.activate(active))
    }

    pub(super) fn demand(&self) -> Demand {
        self.socket().map_or_else(|_| self.state().settings.demand, Socket::demand)
    }

    fn activate(&self, active: ActiveMode) -> InetResult {
        let mut state = self.state();
        let is_disconnected = matches!(state.stage, Stage::Disconnected(_));
        if let (Ok(socket), false) = (self.socket(), is_disconnected) {
            drop(state);
            return self.activate_connection(socket, active);
        }
        let old = if is_disconnected { Demand::Passive } else { state.settings.demand };
        let demand = active.after(old).ok_or_else(einval)?;
        state.set_demand(&self.open, demand);
        drop(state);
        match demand {
            Demand::Passive | Demand::Count(0) => {}
            _ if is_disconnected => self.close_and_tell(closed()),
            _ => self.inet.waiters.wake_all(),
        }
        Ok(())
    }

    fn activate_connection(&self, socket: &Socket, active: ActiveMode) -> InetResult {
        let (open, inet, mut is_refused) = (self.open.clone(), Arc::clone(&self.inet), false);
        // A socket that has met its end counts as closed. Only under the connection's lock is it sure
        // that the end came before this call, and not because of it.
        let next = |old| {
            let next = active.after(old).filter(|_| !self.open.is_ending());
            is_refused = next.is_none();
            next.unwrap_or(old)
        };
        socket
            .change_demand(next, move |event| inet.state.lock().deliver(&open, event))
            .map_err(reason)?;
        if is_refused {
            self.open.settle();
            return Err(einval());
        }
        Ok(())
    }

    /// `None` if there is such an option, but not for this socket.
    fn option(&self, name: &str) -> InetResult<Option<Term>> {
        if let Some(option) = sockopt::find(name, self.inet.domain) {
            return Ok(self.with_descriptor(|socket| option.get(socket)).flatten());
        }
        Ok(Some(match (name, self.demand()) {
            ("active", Demand::Passive) => false.into(),
            ("active", Demand::Once) => atom!("once").into(),
            ("active", Demand::Count(left)) => left.into(),
            ("active", Demand::Unlimited) => true.into(),
            ("netns" | "pktoptions", _) => return Ok(None),
            _ => self.state().settings.get(name).ok_or_else(einval)?,
        }))
    }

    /// `{raw, Level, Number, Room}`, whose room is a size, or bytes to start from.
    fn raw_option(&self, request: TermRef<'_>) -> InetResult<Option<Term>> {
        let (tag, level, number, room) = <(Atom, i32, i32, TermRef<'_>)>::from_term(request)
            .filter(|it| it.0 == atom!("raw"))
            .ok_or_else(einval)?;
        let room = room
            .as_bytes()
            .map(Vec::from)
            .or_else(|| usize::from_term(room).map(net::sockopt::room));
        let room = room.ok_or_else(einval)?;
        let value =
            self.with_descriptor(|socket| net::sockopt::get(socket, (level, number), room).ok());
        Ok(value.flatten().map(|value| (tag, level, number, Term::binary(value)).into()))
    }
}
