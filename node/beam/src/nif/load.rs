//! `erlang:load_nif`.
//!
//! A library's statics belong to the OS process. So a node that loads a file which another has loaded
//! joins that [`Instance`], with its private data and its resource types, and no callback runs.

use std::any::Any;
use std::cell::RefCell;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use trapline_runtime::internal::beam::Pcb;
use trapline_term::heap::Heap;
use trapline_term::{Atom, TermRef, atom};

use super::abi::{CPid, CTerm, Entry, VERSION, lend};
use super::call::{Binding, Nif};
use super::dylib::Dylib;
use super::env::Env;
use super::host::Host;
use super::library::{Lease, stop_callbacks_at_exit};
use super::pool::CALLBACKS;
use super::resource::{Callbacks, ResourceType};
use super::shim;
use crate::bif::shared::Name;
use crate::file::Mfa;
use crate::vm::{Chars, CodeTable, Context, Instruction, Label, Module, Status, Versions};

bifs! { "erlang":
    "load_nif" / 2 => pure applied,
}

bifs! { "trapline":
    "load_nif" / 3 => traps load_nif,
}

/// Oldest first.
static INSTANCES: Mutex<Vec<Weak<Instance>>> = Mutex::new(Vec::new());

/// What one run of a library's `load` or `upgrade` callback has set up.
pub(super) struct Instance {
    lease: Arc<Lease>,
    types: Vec<Arc<ResourceType>>,
}

/// What those callbacks have done so far. It takes effect only if they succeed.
pub(super) struct Loading {
    previous: Option<Arc<Instance>>,
    pub(super) opened: RefCell<Vec<(Arc<ResourceType>, Callbacks)>>,
}

/// The reason and the text in `{error, {Reason, Text}}`.
type Failure = (Atom, Chars<String>);

fn bad_library(text: String) -> Failure {
    (atom!("bad_lib"), Chars(text))
}

fn applied(_path: TermRef<'_>, _info: TermRef<'_>) -> Status<Failure> {
    Status(Err(bad_library("load_nif must be called from the NIFs' module, not applied".into())))
}

/// `caller` is the address of the call.
async fn load_nif<'h>(
    cx: &mut Context<'h>,
    Name(path): Name,
    info: TermRef<'h>,
    caller: usize,
) -> Option<Status<Failure>> {
    let (path, module) = (path.ok()?, Module::around(Label(caller))?);
    let (beam, process) = (Arc::clone(&cx.state.beam), Arc::clone(&cx.process.pcb));
    // SAFETY: the job has the heap that it lies in.
    let info = unsafe { lend(&[info])[0] };
    let work = move |heap: &mut Heap| load(&beam.code, module, &path, &process, heap, info);
    Some(Status(CALLBACKS.run(cx, work).await))
}

fn load(
    code: &CodeTable,
    module: &Module,
    path: &Path,
    process: &Arc<Pcb>,
    heap: &mut Heap,
    info: CTerm,
) -> Result<(), Failure> {
    let previous = predecessor(code, module)?.and_then(instance_of);
    let dylib = open(path, process).map_err(|why| (atom!("load_failed"), Chars(why)))?;
    // SAFETY: `dylib` stays open, or else the instance's own handle on the same file does.
    let entry = unsafe { entry_of(&dylib, module) }.map_err(bad_library)?;
    let nifs = bind(entry, module).map_err(bad_library)?;
    let host = Host::of(process.node());
    let instance = match Instance::newest_from(&dylib) {
        Some(other) if !host.has(&other.lease) && !other.lease.has_halted.load(Relaxed) => other,
        _ => {
            let lease = Lease::new(module.name, dylib, entry.unload);
            Loading { previous, opened: RefCell::default() }
                .run(entry, lease, process, heap, info)?
        }
    };
    host.add(&instance.lease);
    let library = Arc::clone(&instance.lease.0);
    let binding = Binding { nifs, library, instance: Mutex::new(Some(instance)) };
    // It was empty a moment ago, and only this thread fills it.
    drop(module.nifs.0.set(Box::new(binding)));
    Ok(())
}

/// The version that `module` replaces, if `module` may load a library at all.
fn predecessor(code: &CodeTable, module: &Module) -> Result<Option<&'static Module>, Failure> {
    let (name, Versions { current, old }) = (module.name, code.versions(module.name));
    let is_it = |version: Option<&Module>| version.is_some_and(|it| std::ptr::eq(it, module));
    if is_it(old) {
        Err((atom!("old_code"), Chars(format!("the old version of {name} can't load a library"))))
    } else if module.nifs.library().is_some() {
        Err((atom!("reload"), Chars(format!("this version of {name} has its library already"))))
    } else {
        Ok(if is_it(current) { old } else { current.or(old) })
    }
}

fn instance_of(module: &Module) -> Option<Arc<Instance>> {
    let binding: &dyn Any = module.nifs.library()?;
    binding.downcast_ref::<Binding>()?.instance.lock().clone()
}

fn open(path: &Path, process: &Pcb) -> Result<Dylib, String> {
    CPid::new(process.pid())
        .ok_or("this OS process has started too many nodes to name their pids to C")?;
    shim::install()?;
    Dylib::open(path)
}

/// # Safety
/// The library must stay in memory for `'a`.
unsafe fn entry_of<'a>(dylib: &Dylib, module: &Module) -> Result<&'a Entry, String> {
    let init = dylib.symbol(c"nif_init").map_err(|why| format!("it is no NIF library: {why}"))?;
    // SAFETY: that is the function's type in every version, and its result is static.
    let entry =
        unsafe { std::mem::transmute::<*mut _, extern "C" fn() -> Option<&'a Entry>>(init)() };
    let entry @ &Entry { major, minor, .. } = entry.ok_or("the library's nif_init has failed")?;
    if !(Entry::OLDEST..=VERSION).contains(&(major, minor)) {
        let ((a, b), (c, d)) = (Entry::OLDEST, VERSION);
        return Err(format!(
            "the library needs erl_nif {major}.{minor}, and the node has {a}.{b} to {c}.{d}"
        ));
    }
    match entry.module.decode() {
        name if name == module.name.as_str() => Ok(entry),
        name => Err(format!("the library is for the module {name}, not {}", module.name)),
    }
}

/// The NIF for each of the module's functions.
fn bind(entry: &Entry, module: &Module) -> Result<Vec<Option<Nif>>, String> {
    let mut nifs = vec![None; module.functions.len()];
    // SAFETY: the entry gives their number, and they are static too.
    for function in unsafe { entry.functions.first(entry.function_count.try_into().unwrap_or(0)) } {
        let (name, arity) = (function.name.decode(), function.arity);
        let fault = |what| format!("the library's {}:{name}/{arity} {what}", module.name);
        let is_it = |it: &Mfa| it.function.as_str() == name && arity == it.arity.into();
        let index = module.functions.iter().position(|(_, it)| is_it(it));
        let index = index.ok_or_else(|| fault("is not in the module"))?;
        if !matches!(module.code[module.functions[index].0 + 1], Instruction::CallNif { .. }) {
            return Err(fault("is built in, or missing from the module's -nifs attribute"));
        }
        let nif = Nif::new(function.code, function.flags).ok_or_else(|| fault("has bad flags"))?;
        if nifs[index].replace(nif).is_some() {
            return Err(fault("is there twice"));
        }
    }
    Ok(nifs)
}

impl Instance {
    fn newest_from(dylib: &Dylib) -> Option<Arc<Self>> {
        let mut instances = INSTANCES.lock();
        instances.retain(|instance| instance.strong_count() > 0);
        instances.iter().rev().filter_map(Weak::upgrade).find(|it| it.lease.is_from(dylib))
    }
}

impl Loading {
    /// The resource type that the version before has under this name.
    pub(super) fn inherited(&self, name: Atom) -> Option<&Arc<ResourceType>> {
        self.previous.as_ref()?.types.iter().find(|it| it.name == name)
    }

    fn run(
        self,
        entry: &Entry,
        lease: Arc<Lease>,
        process: &Arc<Pcb>,
        heap: &mut Heap,
        info: CTerm,
    ) -> Result<Arc<Instance>, Failure> {
        // An upgrade may change the old version's private data, so calls of that version wait.
        let exclusive = self.previous.as_ref().map(|previous| previous.lease.is_open.write());
        let mut env = Env::new(heap, Some(process), Some(&lease));
        env.loading = Some(&self);
        let data = lease.private_data.as_ptr();
        let (callback, status) = match (&self.previous, entry.upgrade) {
            (None, _) => {
                // SAFETY: the lease keeps the code in memory, and nothing else can reach the data yet.
                (atom!("load"), entry.load.map_or(0, |it| unsafe { it(&env, data, info) }))
            }
            (Some(previous), Some(upgrade)) => {
                let mut old_data = previous.lease.private_data.load(Relaxed);
                // SAFETY: likewise.
                let status = unsafe { upgrade(&env, data, &raw mut old_data, info) };
                if status == 0 {
                    previous.lease.private_data.store(old_data, Relaxed);
                }
                (atom!("upgrade"), status)
            }
            (Some(_), None) => {
                let why = "the old version has a library, and this one has no upgrade callback";
                return Err((atom!("upgrade"), Chars(why.into())));
            }
        };
        drop(env);
        if status != 0 {
            return Err((
                callback,
                Chars(format!("the library's {callback} callback returned {status}")),
            ));
        }
        let hand_over = |(kind, callbacks): (Arc<ResourceType>, _)| {
            kind.hand_to(&lease, callbacks);
            kind
        };
        let types = self.opened.take().into_iter().map(hand_over).collect();
        drop(exclusive);
        *lease.is_open.write() = true;
        stop_callbacks_at_exit();
        let instance = Arc::new(Instance { lease, types });
        INSTANCES.lock().push(Arc::downgrade(&instance));
        Ok(instance)
    }
}
