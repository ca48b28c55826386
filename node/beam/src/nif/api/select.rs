//! `enif_select`: one message when a descriptor is ready.
//!
//! Descriptors belong to the OS process, so one thread waits for those of all its nodes.

use std::collections::hash_map::Entry;
use std::ffi::c_int;
use std::io;
use std::os::fd::{BorrowedFd, RawFd};
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use parking_lot::Mutex;
use polling::{Event, Events, Poller};
use trapline_term::heap::Heap;
use trapline_term::{Atom, Pid, Term, atom};

use super::processes::send;
use crate::nif::abi::{CPid, CTerm};
use crate::nif::env::Env;
use crate::nif::resource::{Object, Resource};

const STOP: c_int = 1 << 2;
const CANCEL: c_int = 1 << 3;
const CUSTOM_MESSAGE: c_int = 1 << 4;

const STOP_CALLED: c_int = 1 << 0;
const INVALID_EVENT: c_int = c_int::MIN | 1 << 2;
const FAILED: c_int = c_int::MIN | 1 << 3;

/// What can be waited for.
struct Condition {
    mode: c_int,
    cancelled: c_int,
    name: fn() -> Atom,
    holds: fn(&Event) -> bool,
}

const CONDITIONS: [Condition; 3] = [
    Condition {
        mode: 1 << 0,
        cancelled: 1 << 4,
        name: || atom!("ready_input"),
        holds: |it| it.readable,
    },
    Condition {
        mode: 1 << 1,
        cancelled: 1 << 5,
        name: || atom!("ready_output"),
        holds: |it| it.writable,
    },
    Condition {
        mode: 1 << 5,
        cancelled: 1 << 6,
        name: || atom!("ready_error"),
        holds: |it| it.is_err() == Some(true) || it.is_interrupt(),
    },
];

static POLLER: LazyLock<io::Result<Arc<Poller>>> = LazyLock::new(|| {
    let poller = Arc::new(Poller::new()?);
    let own = Arc::clone(&poller);
    std::thread::Builder::new().name("trapline-select".into()).spawn(move || serve(&own))?;
    Ok(poller)
});

static SELECTED: LazyLock<Mutex<Table>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Table {
    by_descriptor: HashMap<RawFd, Selected>,
    count: u32,
}

/// A descriptor, from its first select to its stop.
struct Selected {
    resource: Arc<Resource>,
    /// The descriptor, under a count that tells it from earlier ones with its number.
    key: usize,
    /// Who is to get which message, for each of the [`CONDITIONS`].
    waiting: [Option<(Pid, Term)>; 3],
}

/// Who is told that a descriptor is ready, and what: the last arguments of `enif_select_x`.
#[repr(C)]
pub(super) struct Notice<'a> {
    /// By default the caller.
    pid: Option<&'a CPid>,
    message: CTerm,
    message_env: Option<&'a Env<'a>>,
}

impl Selected {
    fn descriptor(&self) -> BorrowedFd<'_> {
        // SAFETY: by the contract it stays open until its stop, which removes this entry first.
        unsafe { BorrowedFd::borrow_raw(self.key as u32 as RawFd) }
    }

    /// Has the poller report once when what is awaited has happened.
    fn arm(&mut self, poller: &Poller) -> io::Result<()> {
        let interest = Event::new(self.key, self.waiting[0].is_some(), self.waiting[1].is_some());
        let armed =
            poller.modify(self.descriptor(), interest).or_else(|error| match error.kind() {
                // SAFETY: the stop deletes it from the poller before it is closed.
                io::ErrorKind::NotFound => unsafe { poller.add(&self.descriptor(), interest) },
                _ => Err(error),
            });
        match armed {
            // It is a regular file, which is always ready.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => self.notify(&interest),
            other => other?,
        }
        Ok(())
    }

    fn notify(&mut self, event: &Event) {
        for (condition, waiting) in CONDITIONS.iter().zip(&mut self.waiting) {
            waiting
                .take_if(|_| (condition.holds)(event))
                .and_then(|(to, message)| send(to, message));
        }
    }
}

/// Messages are sent under the lock, so a cancel that finds no waiter finds the message sent.
fn serve(poller: &Poller) {
    let mut events = Events::new();
    while poller.wait(&mut events, None).is_ok() {
        let table = &mut SELECTED.lock().by_descriptor;
        for event in events.iter() {
            let selected = table.get_mut(&(event.key as u32 as RawFd));
            let Some(selected) = selected.filter(|it| it.key == event.key) else { continue };
            selected.notify(&event);
            if selected.waiting.iter().any(Option::is_some)
                && let Err(error) = selected.arm(poller)
            {
                tracing::error!(%error, "a NIF's descriptor can't be waited for any more");
            }
        }
        events.clear();
    }
}

fn message(resource: &Arc<Resource>, condition: &Condition, mode: c_int, given: CTerm) -> Term {
    if mode & CUSTOM_MESSAGE != 0 {
        return given.to_term();
    }
    let mut heap = Heap::default();
    let env = Env::new(&mut heap, None, None);
    env.make((atom!("select"), Arc::clone(resource).into_term(&env), given, (condition.name)()))
        .to_term()
}

fn wait(
    descriptor: RawFd,
    mode: c_int,
    resource: Arc<Resource>,
    to: Pid,
    given: CTerm,
) -> Option<()> {
    let (poller, mut table) = (POLLER.as_ref().ok()?, SELECTED.lock());
    table.count = table.count.wrapping_add(1);
    let key = (table.count as usize) << 32 | descriptor as usize;
    let fresh = Selected { resource: Arc::clone(&resource), key, waiting: Default::default() };
    let mut entry = match table.by_descriptor.entry(descriptor) {
        Entry::Occupied(entry) if Arc::ptr_eq(&entry.get().resource, &resource) => entry,
        entry => {
            if matches!(entry, Entry::Occupied(_)) {
                tracing::error!(
                    descriptor,
                    "a NIF selects on a descriptor that another resource has not stopped"
                );
            }
            entry.insert_entry(fresh)
        }
    };
    for (condition, waiting) in CONDITIONS.iter().zip(&mut entry.get_mut().waiting) {
        if mode & condition.mode != 0 {
            *waiting = Some((to, message(&resource, condition, mode, given)));
        }
    }
    entry.get_mut().arm(poller).inspect_err(|_| drop(entry.remove())).ok()
}

/// Gives the flags for the waits that it has ended.
fn cancel(selected: &mut Selected, mode: c_int) -> c_int {
    let each = CONDITIONS.iter().zip(&mut selected.waiting);
    let ended =
        each.filter_map(|(it, waiting)| waiting.take_if(|_| mode & it.mode != 0).and(Some(it)));
    ended.map(|condition| condition.cancelled).sum()
}

/// The poller lets go of a descriptor at once, so the callback never has to wait.
fn stop(descriptor: RawFd, object: Object) -> c_int {
    let mut selected = SELECTED.lock().by_descriptor.remove(&descriptor);
    if let (Some(selected), Ok(poller)) = (&selected, &*POLLER) {
        // It fails for what the poller never took.
        drop(poller.delete(selected.descriptor()));
    }
    let owner = object.owner();
    if let Some(stop) = owner.callbacks.stop {
        // SAFETY: the owner keeps the code in memory, and the caller the object.
        owner.library.call_back(|env| unsafe { stop(env, object, descriptor, true.into()) });
    }
    let both = CONDITIONS[0].mode | CONDITIONS[1].mode;
    STOP_CALLED | selected.as_mut().map_or(0, |selected| cancel(selected, both))
}

pub(super) extern "C" fn trapline_select(
    env: Option<&Env<'_>>,
    descriptor: RawFd,
    mode: c_int,
    object: Object,
    notice: &Notice<'_>,
) -> c_int {
    if descriptor < 0 {
        return INVALID_EVENT;
    } else if mode & STOP != 0 {
        return stop(descriptor, object);
    } else if mode & CANCEL != 0 {
        return SELECTED.lock().by_descriptor.get_mut(&descriptor).map_or(0, |it| cancel(it, mode));
    }
    let waits = || {
        let to = notice.pid.map_or_else(|| Some(env?.process?.pid()), |pid| pid.get())?;
        wait(descriptor, mode, object.resource()?, to, notice.message)?;
        notice.message_env.inspect(|env| env.clear());
        Some(0)
    };
    waits().unwrap_or(FAILED)
}

pub(super) extern "C" fn enif_select(
    env: Option<&Env<'_>>,
    descriptor: RawFd,
    mode: c_int,
    object: Object,
    pid: Option<&CPid>,
    message: CTerm,
) -> c_int {
    trapline_select(env, descriptor, mode, object, &Notice { pid, message, message_env: None })
}
