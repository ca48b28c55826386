//! The `cause` in the `error_info` of a `badarg` from `erlang`, without which `erl_erts_errors` blames
//! the wrong argument. It is worked out after the call has failed, so a call that succeeds pays nothing.

use crate::vm::options::MonitorOptions;
use trapline_term::heap::Raw;
use trapline_term::{Atom, Port, TermRef, View, atom};

use super::packet::Packet;
use super::send::SendOptions;
use crate::vm::{CauseFinder, Context, Flags, FromTerm, HasPriority, SpawnOptions, options};

inventory::submit!(CauseFinder {
    module: "erlang",
    find: |cx, function, args, given| given.or_else(|| cause_of(cx, function, args))
});

fn cause_of<'h>(cx: &mut Context<'h>, function: &str, args: &[TermRef<'h>]) -> Option<Atom> {
    let (process, here, badopt) = (cx.process, cx.process.pid().node(), atom!("badopt"));
    let is_local = |pid: TermRef<'_>| pid.as_pid().is_some_and(|it| it.node() == here);
    let local = |pid: TermRef<'_>| process.find(pid.as_pid()?);
    let text = |atom: TermRef<'_>| atom.as_atom().map_or("", |atom| atom.as_str());
    Some(match (function, args) {
        ("decode_packet", &[kind, ..]) if is_not::<Packet>(kind) => badopt,
        ("exit" | "exit_signal", &[_, _, list]) | ("link", &[_, list])
            if is_not::<HasPriority>(list) =>
        {
            badopt
        }
        ("send", &[_, _, list]) if is_not::<SendOptions>(list) => badopt,
        ("spawn_opt", &[.., list])
            if SpawnOptions::parse(list, false, Flags::default()).is_err() =>
        {
            badopt
        }
        ("monitor", &[_, _, list]) if is_not::<MonitorOptions>(list) => badopt,
        ("monitor", &[kind, ..]) if !matches!(text(kind), "process" | "port" | "time_offset") => {
            atom!("badtype")
        }
        ("send_after" | "start_timer", &[_, _, _, list]) if !are_timer_options(list) => badopt,
        ("send_after" | "start_timer", &[_, to, ..]) if is_local(to) || to.as_atom().is_some() => {
            atom!("time")
        }
        ("process_flag", &[flag, _])
            if !matches!(text(flag), "trap_exit" | "priority")
                && Flags::default().get(text(flag), &mut cx.heap).is_none() =>
        {
            badopt
        }
        ("process_flag", &[pid, _, _]) if local(pid).is_none() => atom!("badtype"),
        ("register", &[name, pid]) if !matches!(text(name), "" | "undefined") && is_local(pid) => {
            match local(pid) {
                Some(process) => process.read(|it| it.name).map(|_| atom!("registered_name"))?,
                None => atom!("notalive"),
            }
        }
        ("system_flag", &[flag, _]) if !SYSTEM_FLAGS.contains(&text(flag)) => badopt,
        ("check_process_code", &[_, _, list]) if has_other(list, &["allow_gc", "async"]) => {
            atom!("bad_option")
        }
        ("garbage_collect", &[_, list]) if has_other(list, &["async", "type"]) => {
            atom!("bad_option")
        }
        ("monitor_node", &[_, _, list]) if has_other(list, &["allow_passive_connect"]) => badopt,
        ("halt", &[_, list]) if has_other(list, &["flush", "flush_timeout"]) => badopt,
        ("port_info", &[port, _]) if Port::from_term(port).is_none_or(|it| it.node() != here) => {
            atom!("badtype")
        }

        // If the other arguments of these are good, an option's value is not.
        ("check_process_code", &[pid, module, _]) if is_local(pid) && !is_not::<Atom>(module) => {
            atom!("bad_option")
        }
        ("garbage_collect", &[pid, _]) if is_local(pid) => atom!("bad_option"),
        ("halt", &[status, _]) if is_status(status) => badopt,
        ("suspend_process", &[pid, _]) if local(pid)?.pid() != process.pid() => badopt,
        _ => return None,
    })
}

/// The flags that `system_flag/2` documents.
const SYSTEM_FLAGS: [&str; 18] = [
    "backtrace_depth",
    "cpu_topology",
    "dirty_cpu_schedulers_online",
    "erts_alloc",
    "fullsweep_after",
    "max_heap_size",
    "microstate_accounting",
    "min_bin_vheap_size",
    "min_heap_size",
    "multi_scheduling",
    "outstanding_system_requests_limit",
    "scheduler_bind_type",
    "scheduler_wall_time",
    "schedulers_online",
    "sequential_tracer",
    "system_logger",
    "time_offset",
    "trace_control_word",
];

fn is_not<'h, T: FromTerm<'h>>(term: TermRef<'h>) -> bool {
    T::from_term(term).is_none()
}

/// Whether this is anything but a list of options with these names.
fn has_other(list: TermRef<'_>, names: &[&str]) -> bool {
    options::each(list, |(name, _)| names.contains(&name).then_some(())).is_none()
}

fn are_timer_options(list: TermRef<'_>) -> bool {
    options::each(list, |(name, value)| value?.as_bool().filter(|_| name == "abs").map(drop))
        .is_some()
}

fn is_status(status: TermRef<'_>) -> bool {
    status == atom!("abort")
        || status.as_cell().is_some()
        || matches!(status.view(), View::Int(0..))
}
