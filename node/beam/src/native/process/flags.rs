//! Process flags as terms.

use trapline_runtime::Priority;
use trapline_term::heap::Alloc;
use trapline_term::{Atom, Pid, TermRef, atom, atoms};

use crate::native::{Context, Entries, Fault, FromTerm, IntoTerm, Result};
use crate::process::{Flags, HeapLimit, glance};

const MOST_SAVED_CALLS: u16 = 10_000;

natives! { "erlang":
    "process_flag" / 2 => plain process_flag,
    "process_flag" / 3 => traps process_flag_of,
}

fn process_flag<'h>(cx: &mut Context<'h>, flag: Atom, value: TermRef<'h>) -> Option<TermRef<'h>> {
    match flag.as_str() {
        "trap_exit" => Some(cx.make(cx.guest.set_trap_exit(value.as_bool()?))),
        "priority" => Some(cx.make(cx.guest.set_priority(Priority::from_term(value)?))),
        name => {
            let mut flags = cx.state.traits.flags().clone();
            let old = flags.get(name, &mut cx.heap)?;
            if name == "max_heap_size" {
                flags.heap_limit = cx.state.beam.default_flags.get().heap_limit;
            }
            flags.set(name, value)?;
            cx.state.traits.set_flags(flags);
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
    let old = glance(cx.guest.node(), pid, move |process| {
        process.wishes.save_calls.replace(calls).unwrap_or(process.traits.flags().save_calls)
    });
    old.await.ok_or(Fault::Badarg)
}

impl Flags {
    pub(super) fn get<'h>(&self, name: &str, heap: &mut Alloc<'h>) -> Option<TermRef<'h>> {
        Some(match name {
            "async_dist" => self.async_dist.into_term(heap),
            "error_handler" => self.error_handler.into(),
            "fullsweep_after" => self.fullsweep_after.into_term(heap),
            "max_heap_size" => self.heap_limit.into_term(heap),
            "message_queue_data" if self.off_heap => atom!("off_heap").into(),
            "message_queue_data" => atom!("on_heap").into(),
            "min_bin_vheap_size" => self.min_bin_vheap_size.into_term(heap),
            "min_heap_size" => self.min_heap_size.into_term(heap),
            "save_calls" => self.save_calls.into(),
            "sensitive" => self.sensitive.into_term(heap),
            _ => return None,
        })
    }

    /// What `process_info` and `system_info` give for `garbage_collection`, as far as it is flags.
    pub(super) fn of_collector<'h>(&self, heap: &mut Alloc<'h>) -> Vec<(Atom, TermRef<'h>)> {
        let names = [
            atom!("max_heap_size"),
            atom!("min_bin_vheap_size"),
            atom!("min_heap_size"),
            atom!("fullsweep_after"),
        ];
        names.into_iter().filter_map(|name| Some((name, self.get(name.as_str(), heap)?))).collect()
    }

    fn set(&mut self, name: &str, value: TermRef<'_>) -> Option<()> {
        match name {
            "error_handler" => self.error_handler = value.as_atom()?,
            "save_calls" => {
                self.save_calls = u16::from_term(value).filter(|n| *n <= MOST_SAVED_CALLS)?;
            }
            "sensitive" => self.sensitive = value.as_bool()?,
            _ => self.set_at_spawn(name, value)?,
        }
        Some(())
    }

    /// Sets a flag that is a spawn option too.
    pub(super) fn set_at_spawn(&mut self, name: &str, value: TermRef<'_>) -> Option<()> {
        let least = Self::default();
        match name {
            "async_dist" => self.async_dist = value.as_bool()?,
            "fullsweep_after" => self.fullsweep_after = usize::from_term(value)?,
            "max_heap_size" => {
                let leaves_room = |limit: &HeapLimit| {
                    limit.words == 0 || limit.words >= self.min_heap_size as u64
                };
                self.heap_limit = self.heap_limit.with(value).filter(leaves_room)?;
            }
            "message_queue_data" => {
                self.off_heap = match value.as_atom()?.as_str() {
                    "off_heap" => true,
                    "on_heap" => false,
                    _ => return None,
                };
            }
            "min_bin_vheap_size" => {
                self.min_bin_vheap_size = usize::from_term(value)?.max(least.min_bin_vheap_size);
            }
            "min_heap_size" => {
                self.min_heap_size = usize::from_term(value)?.max(least.min_heap_size);
            }
            _ => return None,
        }
        Some(())
    }
}

impl HeapLimit {
    /// The limit that `term` describes. What it leaves out is as in this one.
    fn with(self, term: TermRef<'_>) -> Option<Self> {
        let words = |size| usize::from_term(size).map(|size| size as u64);
        let Some(map) = term.as_map() else {
            return Some(Self { words: words(term)?, ..self });
        };
        let mut limit = Self { words: words(map.get(atom!("size"))?)?, ..self };
        for (key, value) in map.iter() {
            match key.as_atom().map_or("", |key| key.as_str()) {
                "kill" => limit.kill = value.as_bool()?,
                "error_logger" => limit.log = value.as_bool()?,
                "include_shared_binaries" => limit.counts_binaries = value.as_bool()?,
                _ => {}
            }
        }
        Some(limit)
    }
}

impl<'h> IntoTerm<'h> for HeapLimit {
    fn into_term(self, heap: &mut Alloc<'h>) -> TermRef<'h> {
        let entries = [
            (atom!("size"), self.words.into_term(heap)),
            (atoms::KILL, self.kill.into_term(heap)),
            (atom!("error_logger"), self.log.into_term(heap)),
            (atom!("include_shared_binaries"), self.counts_binaries.into_term(heap)),
        ];
        Entries(entries).into_term(heap)
    }
}

impl<'h> FromTerm<'h> for Priority {
    fn from_term(term: TermRef<'h>) -> Option<Self> {
        [Self::Low, Self::Normal, Self::High, Self::Max].into_iter().find(|it| term == name_of(*it))
    }
}

impl<'h> IntoTerm<'h> for Priority {
    fn into_term(self, _: &mut Alloc<'h>) -> TermRef<'h> {
        name_of(self).into()
    }
}

fn name_of(priority: Priority) -> Atom {
    match priority {
        Priority::Low => atom!("low"),
        Priority::Normal => atoms::NORMAL,
        Priority::High => atom!("high"),
        Priority::Max => atom!("max"),
    }
}
