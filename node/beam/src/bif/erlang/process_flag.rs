//! Process flags as terms.

use trapline_runtime::Priority;
use trapline_runtime::Process;
use trapline_term::{Atom, Pid, TermRef, atom};
use trapline_term::{Term, atoms};

use crate::vm::{Context, Fault, FromTerm, MOST_SAVED_CALLS, Result, system_task};

bifs! { "erlang":
    "process_flag" / 2 => plain process_flag,
    "process_flag" / 3 => traps process_flag_of,
}

fn process_flag<'h>(cx: &mut Context<'h>, flag: Atom, value: TermRef<'h>) -> Option<TermRef<'h>> {
    match flag.as_str() {
        "trap_exit" => Some(cx.make(set_trap_exit(cx.process, value.as_bool()?))),
        "priority" => Some(cx.make(cx.process.set_priority(Priority::from_term(value)?))),
        name => {
            let mut flags = cx.state.attributes.flags().clone();
            let old = flags.get(name, &mut cx.heap)?;
            if name == "max_heap_size" {
                flags.heap_limit = cx.state.beam.default_flags.get().heap_limit;
            }
            flags.set(name, value)?;
            cx.state.attributes.set_flags(flags);
            Some(old)
        }
    }
}

/// `save_calls` is the one flag that another process may set.
async fn process_flag_of<'h>(
    cx: &mut Context<'h>,
    pid: Pid,
    flag: Atom,
    calls: u16,
) -> Result<'h, u16> {
    if flag != atom!("save_calls") || calls > MOST_SAVED_CALLS {
        return Err(Fault::Badarg);
    }
    let old = system_task(cx.process.node(), pid, move |process| {
        process.requests.save_calls.replace(calls).unwrap_or(process.attributes.flags().save_calls)
    });
    old.await.ok_or(Fault::Badarg)
}

/// Says whether exit signals arrive as `{'EXIT', From, Reason}`, and returns whether they did.
fn set_trap_exit(process: &Process<Term>, traps: bool) -> bool {
    let did = process.pcb.traps_exits();
    match (did, traps) {
        (false, true) => process.trap_exit(|exit| {
            Term::tuple([atoms::EXIT.into(), exit.from.into(), exit.reason.into()])
        }),
        (true, false) => process.untrap_exit(),
        _ => {}
    }
    did
}
