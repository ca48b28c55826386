//! Setting and getting the options of an open socket.

use std::time::Duration;

use trapline_builtins::ports::{Demand, TcpPort};
use trapline_runtime::internal::beam::reductions;
use trapline_term::{Atom, Port, Term, TermRef, atom};

use super::port::{OpenPort, Stage};
use super::settings::{ActiveMode, Changes};
use super::{InetResult, closed, einval, messages, reason, sockopt};
use crate::bif::erlang::packet::Packet;
use crate::vm::{Context, Items, Reply, Status};

/// The longest packet that OTP takes.
const MAX_PACKET: usize = i32::MAX as usize;

bifs! { "inet":
    "setopts" / 2 => plain set,
}

bifs! { "prim_inet":
    "getopts" / 2 => plain get,
    "setopts" / 2 => plain set,
}

fn set<'h>(cx: &mut Context<'h>, port: Port, options: TermRef<'h>) -> Status {
    let attempt = || {
        let open = OpenPort::find(cx, port).ok_or_else(einval)?;
        let (mut changes, mut state) = (Changes::default(), open.state());
        // A bad option leaves all as they were.
        let mut settings = state.settings.clone();
        for option in options.as_list().ok_or_else(einval)? {
            reductions::spend(1);
            settings.read(option, &mut changes).ok_or_else(einval)?;
        }
        state.settings = settings;
        drop(state);
        open.apply(changes)
    };
    Status(attempt())
}

fn get<'h>(
    cx: &mut Context<'h>,
    port: Port,
    names: TermRef<'h>,
) -> Reply<Items<Vec<(Atom, Term)>>> {
    let attempt = || {
        let (open, mut pairs) = (OpenPort::find(cx, port).ok_or_else(einval)?, Vec::new());
        for name in names.as_list().ok_or_else(einval)? {
            reductions::spend(1);
            let name = name.as_atom().ok_or_else(einval)?;
            pairs.extend(open.option(name.as_str())?.map(|value| (name, value)));
        }
        Ok(Items(pairs))
    };
    Reply(attempt())
}

impl OpenPort {
    /// Finishes a change of options, whose settings have been stored.
    pub(crate) fn apply(&self, changes: Changes) -> InetResult {
        if !changes.kernel.is_empty() {
            let set =
                self.endpoint.with_descriptor(|socket| sockopt::set_all(socket, &changes.kernel));
            set.and_then(Result::ok).ok_or_else(einval)?;
        }
        if let (true, Ok(socket)) = (changes.concern_connection, self.socket()) {
            let settings = self.state().settings.clone();
            let max_frame = match (settings.packet, settings.packet_size) {
                (Packet::Prefixed(_), size @ 1..) => size,
                _ => MAX_PACKET,
            };
            socket.reframe(settings.framing(), max_frame);
            socket.set_resets(settings.linger() == Some(Duration::ZERO));
        }
        changes.active.map_or(Ok(()), |active| self.activate(active))
    }

    pub(crate) fn demand(&self) -> Demand {
        self.socket().map_or_else(|_| self.state().settings.demand, |socket| socket.demand())
    }

    pub(crate) fn activate(&self, active: ActiveMode) -> InetResult {
        let demand = active.after(self.demand()).ok_or_else(einval)?;
        let is_disconnected = matches!(self.state().stage, Stage::Disconnected(_));
        match &self.endpoint {
            TcpPort::Socket(socket) if !is_disconnected => {
                // Packets may have been delivered meanwhile, which only lowers the count.
                return socket
                    .change_demand(|old| active.after(old).unwrap_or(old))
                    .map_err(reason);
            }
            _ if demand == Demand::Count(0) => {
                self.state().settings.demand = Demand::Passive;
                let passive = messages::passive(self.endpoint.port());
                let _ = self.endpoint.owner().map(|owner| messages::tell(&owner, passive));
            }
            TcpPort::Listener(_) => self.state().settings.demand = demand,
            TcpPort::Socket(_) if demand == Demand::Passive => {}
            TcpPort::Socket(_) => self.close_and_tell(closed()),
        }
        Ok(())
    }

    /// `None` if there is such an option, but not for this socket.
    fn option(&self, name: &str) -> InetResult<Option<Term>> {
        if let Some(sockopt) = sockopt::find(name) {
            let value = self.endpoint.with_descriptor(|socket| sockopt.get(socket));
            return Ok(value.flatten().map(Term::from));
        }
        if name != "active" {
            return self.state().settings.get(name).map(Some).ok_or_else(einval);
        }
        Ok(Some(match self.demand() {
            Demand::Passive => false.into(),
            Demand::Once => atom!("once").into(),
            Demand::Count(left) => (left as u64).into(),
            Demand::Unlimited => true.into(),
        }))
    }
}
