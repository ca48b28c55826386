//! `system_info` and `system_flag`. The node has none of OTP's allocators, so their lists are empty.

use std::env::consts::{ARCH, OS};
use std::sync::atomic::Ordering::Relaxed;
use trapline_runtime::internal::beam::index_among;

use rustix::process::{Resource, getrlimit};
use rustix::time::{ClockId, Timespec, clock_getres, clock_gettime};
use trapline_builtins::ports::Ownership;
use trapline_runtime::internal::beam::core;
use trapline_term::heap::{FragmentBuilder, MAX_INT_DIGITS};
use trapline_term::{Atom, Port, Term, TermRef, atom, atom_from_literal, atoms};

use super::schedulers;
use super::statistics::account_microstates;
use crate::bif::code::with_files;
use crate::vm::{Chars, Context, Fault, FromTerm, Items, Result, bif_table, stacktrace};

/// ERTS 17 came with OTP 29.
const RELEASE_AHEAD_OF_ERTS: u32 = 12;
/// The version of ERTS that a node without OTP's libraries acts as.
const NEWEST_ERTS: &str = "17.0";

/// The highest that OTP lets a limit be, which is given for what has none.
const HIGHEST_LIMIT: u32 = (1 << 27) - 1;

bifs! { "erlang":
    "system_flag" / 2 => plain system_flag_now | traps schedulers::set_flag,
    "system_info" / 1 => plain system_info | traps version,
}

// What these do when OTP is built without dynamic tracing. `file` calls them.
bifs! { "erlang":
    "dt_append_vm_tag_data" / 1 => pure untagged,
    "dt_get_tag" / 0 => pure no_tag,
    "dt_get_tag_data" / 0 => pure no_tag,
    "dt_prepend_vm_tag_data" / 1 => pure untagged,
    "dt_put_tag" / 1 => pure put_tag,
    "dt_restore_tag" / 1 => pure pass_tag,
    "dt_spread_tag" / 1 => pure pass_tag,
}

fn untagged(data: TermRef<'_>) -> TermRef<'_> {
    data
}

fn no_tag() -> Atom {
    atoms::UNDEFINED
}

fn put_tag(_: TermRef<'_>) -> Atom {
    no_tag()
}

fn pass_tag(_: TermRef<'_>) -> bool {
    true
}

fn system_info<'h>(cx: &mut Context<'h>, item: TermRef<'h>) -> Result<'h> {
    let name = match <(Atom, Atom)>::from_term(item).map(|(a, b)| (a.as_str(), b.as_str())) {
        Some(("wordsize", "internal" | "external")) => "wordsize",
        Some(("cpu_topology", "defined" | "detected" | "used")) => "cpu_topology",
        Some(("allocator" | "allocator_sizes", name)) if name.ends_with("_alloc") => {
            return Ok(atoms::FALSE.into());
        }
        _ => item.as_atom().ok_or(Fault::Badarg)?.as_str(),
    };
    if let "compat_rel" | "otp_release" | "system_version" | "version" = name {
        return Err(Fault::Trap);
    }
    if let "c_compiler_used" | "dist" | "driver_version" | "embedded_3pps" | "info" | "loaded"
    | "procs" = name
    {
        return Err(Fault::unsupported(cx, (atom!("system_info"), item)));
    }
    if name == "system_logger" {
        return Ok(cx.make(cx.state.beam.kernel().system_logger.get(cx.process.node())));
    }
    if name == "sequential_tracer" {
        let tracer = sequential_tracer(cx);
        return Ok(cx.make((item, tracer)));
    }
    let value =
        of_node(cx, name).or_else(|| of_machine(cx, name)).or_else(|| of_processes(cx, item));
    value.or_else(|| constant_info(name).map(TermRef::from)).ok_or(Fault::Badarg)
}

/// `false` if there is none, or it has exited.
fn sequential_tracer(cx: &Context<'_>) -> Term {
    let tracer = cx.state.beam.kernel().sequential_tracer.lock().clone();
    let is_alive = |tracer: &Term| tracer.as_pid().is_none_or(|it| cx.process.find(it).is_some());
    tracer.filter(is_alive).unwrap_or(atoms::FALSE.into())
}

fn of_node<'h>(cx: &mut Context<'h>, name: &str) -> Option<TermRef<'h>> {
    let node = cx.process.node();
    let settings = &core(node).settings;
    Some(match name {
        // No port or process stands for a connection.
        "alloc_util_allocators" | "allocated_areas" | "dist_ctrl" => TermRef::nil(),
        "allocator" => cx.make((atoms::UNDEFINED, TermRef::nil(), TermRef::nil(), TermRef::nil())),
        "atom_count" => cx.make(trapline_term::atom_count()),
        "atom_limit" => cx.make(trapline_term::atom_limit()),
        "context_reductions" => settings.reductions.get().into(),
        "creation" => cx.process.pid().creation().into(),
        "dist_buf_busy_limit" => cx.make(settings.outbound_buffer),
        "end_time" => cx.make(i64::MAX),
        "ets_count" => cx.make(trapline_builtins::ets::raw::RawTable::all(node).len()),
        "ets_limit" => HIGHEST_LIMIT.into(),
        "heap_sizes" => cx.make(Items((5..56).map(|power| 1_u64 << power))),
        "max_integer" => {
            let digits = vec![u8::MAX; 8 * MAX_INT_DIGITS];
            cx.make(FragmentBuilder::build(|builder| builder.big_int(false, &digits)))
        }
        "outstanding_system_requests_limit" => {
            cx.make(cx.state.beam.code.purge_batch.load(Relaxed))
        }
        "port_count" => cx.make(Ownership::ports(node).len()),
        "snifs" => {
            cx.make(Items(bif_table::functions().map(|it| (it.module, it.function, it.arity))))
        }
        "delayed_node_table_gc" => atom!("infinity").into(),
        "scheduler_bindings" => {
            cx.heap.tuple(&vec![atom!("unbound").into(); settings.schedulers.get()])
        }
        "start_time" | "thread_pool_size" | "trace_control_word" => 0_u8.into(),
        "process_count" => cx.make(node.status().processes),
        "process_limit" => cx.make(settings.max_processes),
        "scheduler_id" => cx.make(index_among(&cx.process.core().schedulers).unwrap_or(0) + 1),
        // A BIF is sliced or runs on the blocking pool, so any scheduler does for dirty work.
        "schedulers"
        | "dirty_cpu_schedulers"
        | "dirty_cpu_schedulers_online"
        | "dirty_io_schedulers" => cx.make(settings.schedulers.get()),
        _ => return schedulers::info(cx, name),
    })
}

fn of_machine<'h>(cx: &mut Context<'h>, name: &str) -> Option<TermRef<'h>> {
    Some(match name {
        "check_io" => {
            let poller = cx.make(if OS == "linux" { atom!("epoll") } else { atom!("kqueue") });
            let limit = cx.make(descriptor_limit());
            cx.make([[
                (atom!("name"), atom!("tokio").into()),
                (atom!("primary"), poller),
                (atom!("kernel_poll"), poller),
                (atom!("max_fds"), limit),
            ]])
        }
        "endian" if cfg!(target_endian = "big") => atom!("big").into(),
        "endian" => atom!("little").into(),
        "logical_processors" | "logical_processors_available" | "logical_processors_online" => {
            let count = std::thread::available_parallelism();
            count.map_or(atom!("unknown").into(), |count| cx.make(count.get()))
        }
        "machine" => cx.make(Chars("BEAM")),
        "os_monotonic_time_source" => clock(cx, ClockId::Monotonic, atom!("CLOCK_MONOTONIC")),
        "os_system_time_source" => clock(cx, ClockId::Realtime, atom!("CLOCK_REALTIME")),
        "os_type" => {
            cx.make((atom!("unix"), atom_from_literal(if OS == "macos" { "darwin" } else { OS })))
        }
        "os_version" => {
            let system = rustix::system::uname();
            let release = system.release().to_string_lossy();
            let mut parts = release.split(|c: char| !c.is_ascii_digit()).map(str::parse::<u32>);
            let [major, minor, patch] =
                [(); 3].map(|()| parts.next().and_then(|n| n.ok()).unwrap_or(0));
            cx.make((major, minor, patch))
        }
        "port_limit" => descriptor_limit().into(),
        "system_architecture" => cx.make(Chars(format!("{ARCH}-unknown-{OS}"))),
        "wordsize" => cx.make(size_of::<usize>()),
        _ => return None,
    })
}

/// How many files the OS process may have open, which is all that limits its ports.
fn descriptor_limit() -> u32 {
    let limit = getrlimit(Resource::Nofile).current.and_then(|limit| limit.try_into().ok());
    limit.unwrap_or(u32::MAX).min(HIGHEST_LIMIT)
}

fn clock<'h>(cx: &mut Context<'h>, id: ClockId, name: Atom) -> TermRef<'h> {
    const SECOND: i64 = 1_000_000_000;
    let nanoseconds = |time: Timespec| time.tv_sec * SECOND + time.tv_nsec;
    let resolution = cx.make(SECOND / nanoseconds(clock_getres(id)).max(1));
    let time = cx.make(nanoseconds(clock_gettime(id)));
    let is_extended = (id == ClockId::Monotonic).then(|| (atom!("extended"), atom!("no").into()));
    let source = [
        (atom!("function"), atom!("clock_gettime").into()),
        (atom!("clock_id"), name.into()),
        (atom!("resolution"), resolution),
    ];
    let state = [(atom!("parallel"), atom!("yes").into()), (atom!("time"), time)];
    cx.make(Items(source.into_iter().chain(is_extended).chain(state)))
}

/// The flags that a process starts with.
fn of_processes<'h>(cx: &mut Context<'h>, item: TermRef<'h>) -> Option<TermRef<'h>> {
    let (flags, name) = (cx.state.beam.default_flags.get(), item.as_atom()?.as_str());
    match name {
        "async_dist" | "max_heap_size" | "message_queue_data" => flags.get(name, &mut cx.heap),
        "fullsweep_after" | "min_bin_vheap_size" | "min_heap_size" => {
            flags.get(name, &mut cx.heap).map(|value| cx.make((item, value)))
        }
        "garbage_collection" => {
            let mut all = flags.of_collector(&mut cx.heap);
            all[0].1 = cx.make(flags.heap_limit.words);
            Some(cx.make(Items(all)))
        }
        _ => None,
    }
}

/// What is the same on every node.
fn constant_info(name: &str) -> Option<Atom> {
    Some(match name {
        "break_ignored"
        | "debug_compiled"
        | "dynamic_trace_probes"
        | "lock_checking"
        | "lock_counting"
        | "port_parallelism" => atoms::FALSE,
        "build_type" | "emu_type" => atom!("opt"),
        "cpu_quota" => atom!("unknown"),
        "cpu_topology" | "modified_timing_level" => atoms::UNDEFINED,
        "dynamic_trace" => atom!("none"),
        "emu_flavor" => atom!("emu"),
        "halt_flush_timeout" => atom!("infinity"),
        "heap_type" => atom!("private"),
        "eager_check_io" | "kernel_poll" | "smp_support" | "threads" | "time_correction" => {
            atoms::TRUE
        }
        "scheduler_bind_type" => atom!("unbound"),
        "time_offset" => atom!("volatile"),
        "time_warp_mode" => atom!("multi_time_warp"),
        "tolerant_timeofday" => atom!("enabled"),
        "update_cpu_info" => atom!("unchanged"),
        _ => return None,
    })
}

/// The versions of ERTS and OTP. The node is of the release that its libraries come from, since they
/// ask in order to match it. This looks at files.
pub(crate) fn versions(code: &crate::vm::CodeTable) -> (String, u32) {
    let erts = code.path.erts_version().unwrap_or_else(|| NEWEST_ERTS.to_owned());
    let major = erts.split('.').next().and_then(|major| major.parse::<u16>().ok());
    (erts, u32::from(major.unwrap_or(0)) + RELEASE_AHEAD_OF_ERTS)
}

async fn version(cx: &mut Context<'_>, item: Atom) -> Term {
    let (erts, release) = with_files(cx, versions).await;
    match item.as_str() {
        "compat_rel" => release.into(),
        "otp_release" => Term::charlist(&release.to_string()),
        "version" => Term::charlist(&erts),
        _ => {
            let count = core(cx.process.node()).settings.schedulers;
            let build = concat!("[trapline-", env!("CARGO_PKG_VERSION"), "] [64-bit]");
            let text =
                format!("Erlang/OTP {release} [erts-{erts}] {build} [smp:{count}:{count}]\n");
            Term::charlist(&text)
        }
    }
}

fn system_flag_now<'h>(cx: &mut Context<'h>, flag: Atom, value: TermRef<'h>) -> Result<'h> {
    match flag.as_str() {
        "multi_scheduling" | "schedulers_online" => Err(Fault::Trap),
        "cpu_topology" | "erts_alloc" | "scheduler_bind_type" | "trace_control_word" => {
            Err(Fault::unsupported(cx, (atom!("system_flag"), flag)))
        }
        // That server counts the processes that want it on.
        "scheduler_wall_time" if value.as_bool().is_some() => {
            Err(cx.apply(atom!("kernel_refc"), flag, [value]))
        }
        _ => system_flag(cx, flag, value).ok_or(Fault::Badarg),
    }
}

/// Gives the old value.
fn system_flag<'h>(cx: &mut Context<'h>, flag: Atom, value: TermRef<'h>) -> Option<TermRef<'h>> {
    match flag.as_str() {
        "backtrace_depth" => {
            let depth = usize::from_term(value)?.min(stacktrace::DEEPEST);
            Some(cx.make(cx.state.beam.backtrace_depth.swap(depth, Relaxed)))
        }
        "outstanding_system_requests_limit" => {
            let limit = usize::from_term(value).filter(|limit| (1..1 << 27).contains(limit))?;
            Some(cx.make(cx.state.beam.code.purge_batch.swap(limit, Relaxed)))
        }
        "system_logger" => cx
            .state
            .beam
            .kernel()
            .system_logger
            .set(cx.process.node(), value)
            .map(|old| cx.make(old)),
        "sequential_tracer" => {
            let is_local = value.as_pid().is_some_and(|pid| cx.process.is_here(pid));
            (is_local || value == atoms::FALSE || Port::from_term(value).is_some()).then_some(())?;
            let old = sequential_tracer(cx);
            *cx.state.beam.kernel().sequential_tracer.lock() = Some(value.to_term());
            Some(cx.make(old))
        }
        "microstate_accounting" => Some(Atom::from(account_microstates(cx, value)?).into()),
        name @ ("fullsweep_after" | "max_heap_size" | "min_bin_vheap_size" | "min_heap_size") => {
            cx.state.beam.default_flags.change(|flags| {
                let old = flags.get(name, &mut cx.heap)?;
                flags.set_at_spawn(name, value).map(|()| old)
            })
        }
        // This is fixed when the node starts, and can be set only to what it is.
        "dirty_cpu_schedulers_online" => of_node(cx, flag.as_str()).filter(|count| *count == value),
        "time_offset" if value == atom!("finalize") => Some(atom!("volatile").into()),
        _ => None,
    }
}
