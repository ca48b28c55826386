//! Control messages on their way out.

use trapline_runtime::Priority;
use trapline_runtime::internal::dist::{Signal, SpawnRequest, Target};
use trapline_term::Pid;
use trapline_term::etf::envelope::Writer;

use super::{ControlCodec, HAS_PRIORITY, IS_EXIT, LINKED, MONITORED, TO_ALIAS, op};
use crate::erlang::protocol::Flags;
use crate::erlang::protocol::frame::Layout;

impl ControlCodec {
    /// Appends the control message for `signal`, and says where its body goes. `None` if the peer
    /// has no such signal. `monitored` is the target of a [`Signal::Down`]'s monitor, if that is
    /// known.
    pub(in crate::erlang::protocol) fn encode(
        &self,
        signal: &Signal,
        monitored: Option<Target>,
        out: &mut Vec<u8>,
    ) -> Option<Layout> {
        let out = &mut Writer(out);
        match *signal {
            Signal::Send { to: Target::Alias(alias), ref payload }
                if payload.asks_priority && self.flags.has(Flags::ALTACT) =>
            {
                let out = begin(out, op::ALTACT, 3).count(HAS_PRIORITY | TO_ALIAS);
                out.pid(self.nobody()).reference(alias);
                return Some(Layout::After);
            }
            Signal::Send { to, .. } | Signal::Call { to, .. } => return self.send(to, out),
            Signal::Spawn(ref request) => return self.spawn_request(request, out),
            Signal::LinkExit { from, to, .. } => {
                let layout = self.begin_exit([op::PAYLOAD_EXIT, op::EXIT], 2, out);
                out.pid(from).pid(to);
                return Some(layout);
            }
            Signal::Exit { from, to, asks_priority, .. } => {
                return self.exit(from, to, asks_priority, out);
            }
            Signal::Down { to, reference, .. } => {
                let layout = self.begin_exit([op::PAYLOAD_DOWN, op::DOWN], 3, out);
                target(out, monitored.unwrap_or(Target::Pid(self.nobody())))
                    .pid(to)
                    .reference(reference);
                return Some(layout);
            }
            Signal::Link { from, to } => begin(out, op::LINK, 2).pid(from).pid(to),
            Signal::Unlink { from, to, id } => {
                begin(out, op::UNLINK, 3).count(id).pid(from).pid(to)
            }
            Signal::UnlinkAck { from, to, id } => {
                begin(out, op::UNLINK_ACK, 3).count(id).pid(from).pid(to)
            }
            Signal::Monitor { from, to, reference } if self.can_monitor(to) => {
                target(begin(out, op::MONITOR, 3).pid(from), to).reference(reference)
            }
            Signal::Demonitor { from, to, reference } if self.can_monitor(to) => {
                target(begin(out, op::DEMONITOR, 3).pid(from), to).reference(reference)
            }
            Signal::GroupLeader { leader, to } => {
                begin(out, op::GROUP_LEADER, 2).pid(leader).pid(to)
            }
            Signal::Spawned { to, request, link, monitor, ref result } => {
                begin(out, op::SPAWNED, 4).reference(request).pid(to);
                let bits = u64::from(link) * LINKED + u64::from(monitor) * MONITORED;
                match result {
                    Ok(child) => out.count(bits).pid(*child),
                    Err(refusal) => out.count(0).atom(super::refusal_atom(refusal).as_str()),
                }
            }
            Signal::Monitor { .. }
            | Signal::Demonitor { .. }
            | Signal::Refuse { .. }
            | Signal::Guard { .. }
            | Signal::Release { .. }
            | Signal::Room { .. }
            | Signal::RequestCredit { .. }
            | Signal::Preview { .. } => return None,
        };
        Some(Layout::Bare)
    }

    /// A placeholder for a sender that the protocol requires and a signal lacks. No receiver sees
    /// it.
    fn nobody(&self) -> Pid {
        Pid::new(self.local.name, 0, self.local.creation)
    }

    fn can_monitor(&self, target: Target) -> bool {
        match target {
            Target::Pid(_) => self.flags.has(Flags::MONITOR),
            Target::Name(_) => self.flags.has(Flags::MONITOR_NAME),
            Target::Alias(_) => false,
        }
    }

    fn send(&self, to: Target, out: &mut Writer<'_>) -> Option<Layout> {
        let out = match to {
            Target::Pid(_) => begin(out, op::SEND, 2).atom(""),
            Target::Name(_) => begin(out, op::NAME_SEND, 3).pid(self.nobody()).atom(""),
            Target::Alias(_) if self.flags.has(Flags::ALIAS) => {
                begin(out, op::ALIAS_SEND, 2).pid(self.nobody())
            }
            Target::Alias(_) => return None,
        };
        target(out, to);
        Some(Layout::After)
    }

    fn exit(
        &self,
        from: Pid,
        to: Target,
        asks_priority: bool,
        out: &mut Writer<'_>,
    ) -> Option<Layout> {
        let layout = match to {
            Target::Pid(_) => self.begin_exit([op::PAYLOAD_EXIT2, op::EXIT2], 2, out),
            Target::Alias(_) if self.flags.has(Flags::ALTACT) => {
                begin(out, op::ALTACT, 3)
                    .count(IS_EXIT | TO_ALIAS | (u64::from(asks_priority) * HAS_PRIORITY));
                Layout::After
            }
            Target::Alias(_) | Target::Name(_) => return None,
        };
        target(out.pid(from), to);
        Some(layout)
    }

    /// Begins a signal with a reason and `elements` other elements. It takes the operation `after`
    /// if the peer lets the reason follow the control message, and else `inside`.
    fn begin_exit(
        &self,
        [after, inside]: [u64; 2],
        elements: usize,
        out: &mut Writer<'_>,
    ) -> Layout {
        if self.flags.has(Flags::EXIT_PAYLOAD) {
            begin(out, after, elements);
            Layout::After
        } else {
            begin(out, inside, elements + 1);
            Layout::Inside
        }
    }

    fn spawn_request(&self, request: &SpawnRequest, out: &mut Writer<'_>) -> Option<Layout> {
        let SpawnRequest { module, function, link, monitor, .. } = request;
        let is_atom = |text: &String| text.chars().count() <= 255;
        if !(self.flags.has(Flags::SPAWN) && is_atom(module) && is_atom(function)) {
            return None;
        }
        let SpawnOptions { bound, memory_limit, register, .. } = &request.options;
        if request.answer || bound.is_some() || memory_limit.is_some() || register.is_some() {
            return None;
        }
        // An Erlang node's first process is `init`, which passes output on to that node's console.
        let init = Pid::new(self.remote.name, 0, self.remote.creation);
        let leader = request.options.group_leader.unwrap_or(init);
        begin(out, op::SPAWN, 5).reference(request.request).pid(request.from).pid(leader);
        out.tuple(3).atom(module).atom(function).count(request.arity.into());

        let priority = match request.options.priority {
            Priority::Low => Some("low"),
            Priority::Normal => None,
            Priority::High => Some("high"),
            Priority::Max => Some("max"),
        };
        let options = [link.then_some("link"), monitor.then_some("monitor")];
        out.list(options.iter().chain([&priority]).flatten().count());
        options.into_iter().flatten().for_each(|option| _ = out.atom(option));
        if let Some(priority) = priority {
            out.tuple(2).atom("priority").atom(priority);
        }
        match request.erlang_options.split_first() {
            Some((_version, others)) => out.encoded(others),
            None => out.nil(),
        };
        Some(Layout::After)
    }
}

/// Begins a control message, in which `elements` more must follow `op`.
fn begin<'w, 'b>(out: &'w mut Writer<'b>, op: u64, elements: usize) -> &'w mut Writer<'b> {
    out.tuple(1 + elements).count(op)
}

fn target<'w, 'b>(out: &'w mut Writer<'b>, target: Target) -> &'w mut Writer<'b> {
    match target {
        Target::Pid(pid) => out.pid(pid),
        Target::Name(name) => out.atom(name.as_str()),
        Target::Alias(alias) => out.reference(alias),
    }
}

use trapline_runtime::internal::dist::SpawnOptions;
