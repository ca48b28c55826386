//! `memory`. The total is what the OS process has in RAM, and the parts are added up from their owners.

use futures_util::future::join_all;
use trapline_builtins::ets::raw::{CallingProcess, RawTable};
use trapline_runtime::bump_reductions;
use trapline_runtime::internal::beam::Trap;
use trapline_term::heap::binary_memory;
use trapline_term::{Atom, TermRef, atom};

use crate::vm::{Context, Fault, Items, Result, system_task};

/// How many processes are asked at a time.
const BATCH: usize = 256;
/// About what an atom takes, with its text and its places in the table.
const ATOM_BYTES: usize = 64;

bifs! { "erlang":
    "memory" / 0 => traps all,
    "memory" / 1 => traps some,
}

async fn all(cx: &mut Context<'_>) -> Items<[(Atom, usize); 9]> {
    let (processes, binary) = (of_processes(cx).await, binary_memory());
    let ets = of_tables(cx).await;
    let atoms = trapline_term::atom_count() * ATOM_BYTES;
    let modules = cx.state.beam.code.all_loaded();
    let code: usize = modules.iter().map(|module| size_of_val(&module.code[..])).sum();
    let resident = trapline_builtins::resident_memory().unwrap_or(0) as usize;
    let total = resident.max(processes + atoms + binary + code + ets);
    Items([
        (atom!("total"), total),
        (atom!("processes"), processes),
        (atom!("processes_used"), processes),
        (atom!("system"), total - processes),
        (atom!("atom"), atoms),
        (atom!("atom_used"), atoms),
        (atom!("binary"), binary),
        (atom!("code"), code),
        (atom!("ets"), ets),
    ])
}

async fn some<'h>(cx: &mut Context<'h>, wanted: TermRef<'h>) -> Result<'h> {
    let Items(all) = all(cx).await;
    let find =
        |kind: TermRef<'h>| all.into_iter().find(|(other, _)| kind == *other).ok_or(Fault::Badarg);
    match wanted.as_list() {
        Some(kinds) => Ok(cx.make(Items(kinds.map(find).collect::<Result<'h, Vec<_>>>()?))),
        None => Ok(cx.make(find(wanted)?.1)),
    }
}

async fn of_processes(cx: &Context<'_>) -> usize {
    let (process, mut bytes) = (cx.process, 0);
    for batch in process.all_pids().chunks(BATCH) {
        bytes += batch
            .iter()
            .filter_map(|&pid| Some(super::process_info::memory(&process.find(pid)?)))
            .sum::<usize>();
        let ask = |&pid| system_task(process.node(), pid, |process| process.bytes());
        bytes += join_all(batch.iter().map(ask)).await.into_iter().flatten().sum::<usize>();
        bump_reductions(batch.len()).await;
    }
    bytes
}

async fn of_tables(cx: &Context<'_>) -> usize {
    let (pid, mut bytes) = (cx.process.pid(), 0);
    for table in RawTable::all(cx.process.node()) {
        let info = table.info(CallingProcess { pid: Some(pid), node: pid.node() }).run().await;
        bytes += info.map_or(0, |info| size_of::<RawTable>() + info.memory);
    }
    bytes
}
