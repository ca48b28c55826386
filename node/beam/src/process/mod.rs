//! A bytecode process: its heap, its stack, and what happens when the interpreter stops.
//!
//! Whenever the interpreter isn't running, the stack and the dictionary are all the roots there are.
//! Each holds only terms that lie in the heap or are literals.
#![expect(unsafe_code)]

mod applier;
pub(crate) mod gc_stats;
mod heap_limit;
mod measuring;
mod spawn;

use crate::vm::Interrupts;
use std::future::poll_fn;
use std::task::{self, Poll, ready};
use trapline_runtime::internal::beam::Flag;

use crate::vm::ProcessContext;
use smallvec::SmallVec;
use tokio::time::Instant;
use trapline_runtime::Reason;
use trapline_runtime::internal::beam::{Failures, Origin, reductions};
use trapline_term::heap::{Heap, Slot, Sweep};
use trapline_term::{Term, TermRef, atom, atoms};

pub(crate) use self::applier::Applier;
pub(crate) use self::spawn::{Entry, apply, spawnable};
use crate::interpreter::{self, Registers, Stop};
use crate::vm::{
    self, Bif, Class, Context, Exception, Fault, Flags, Label, ProcessView, Requests, Stack, State,
    bif_table, stacktrace,
};

/// How many words a collection looks at for one reduction.
const WORDS_PER_REDUCTION: usize = 64;

struct Machine {
    process: ProcessContext,
    heap: Heap,
    stack: Stack,
    pc: Label,
    state: State,
    is_hibernating: bool,
}

/// Why [`Machine::poll`] has ended, rather than return `Pending`.
enum Pause {
    Trap { bif: &'static Bif, fail: Label },
    Suspended,
    Returned,
    Raised(Class, Reason),
}

impl Machine {
    /// Runs until the first function ends. Its result is copied out if it `is_wanted`.
    async fn run(&mut self, is_wanted: bool) -> Result<Term, Reason> {
        loop {
            let mut pause = poll_fn(|task| {
                let (start, entry) = (self.state.beam.system_monitor.start_measuring(), self.pc);
                let pause = self.poll(task);
                start.inspect(|&start| self.report_slice(start, entry));
                pause
            })
            .await;
            if let Pause::Trap { bif, fail } = pause {
                let Some(end) = Box::pin(self.trap(bif, fail)).await else { continue };
                pause = end;
            }
            if let Pause::Suspended = pause {
                Box::pin(self.wait_until_resumed()).await;
                continue;
            }
            // A process that never collects must still be held to its `max_heap_size`.
            if self.state.attributes.flags().heap_limit.words > 0 {
                self.collect_if_due();
            }
            return match pause {
                // The runtime logs any reason that is returned to it, so an exit, which is no
                // crash, goes another way.
                Pause::Raised(Class::Exit, reason) => {
                    self.count_proc_lib_crash(&reason);
                    Box::pin(self.process.exit(reason)).await
                }
                Pause::Raised(_, reason) if !is_wanted && self.is_reported(&reason) => {
                    self.process.pcb.core().extension::<Failures>().count_crash();
                    Box::pin(self.process.exit(reason)).await
                }
                Pause::Raised(_, reason) => Err(reason),
                _ if is_wanted => Ok(saved(&self.stack)[0].to_term()),
                _ => Ok(Term::nil()),
            };
        }
    }

    /// `proc_lib` catches what its processes raise, reports the crash itself, and exits.
    fn count_proc_lib_crash(&self, reason: &Reason) {
        let pcb = &self.process.pcb;
        if matches!(pcb.origin, Origin::Interpreted(module, ..) if module == atom!("proc_lib"))
            && !reason.is_normal()
            && !reason.is_shutdown()
        {
            pcb.core().extension::<Failures>().count_crash();
        }
    }

    /// Offers an uncaught error to Erlang's logger.
    #[cold]
    fn is_reported(&self, reason: &Reason) -> bool {
        let (beam, format) = (&self.state.beam, "Error in process ~p with exit value:~n~p~n");
        let args = Term::list([self.process.pid().into(), reason.term().clone()]);
        beam.services.log_error(beam, &self.process, format, args)
    }

    /// Runs the system tasks that wait, and then does what they have requested.
    fn run_system_tasks(&mut self) {
        let mut view = view_of(&self.process, &self.heap, &self.stack, self.pc, &self.state);
        view.is_hibernating = self.is_hibernating;
        view.run_system_tasks();
        let requests = view.requests;
        self.apply_requests(requests);
    }

    /// Waits to be resumed. That time doesn't count toward a receive's timeout.
    async fn wait_until_resumed(&mut self) {
        let since = Instant::now();
        poll_fn(|_| {
            self.run_system_tasks();
            if Interrupts::is_suspended(&self.process.pcb) {
                Poll::Pending
            } else {
                Poll::Ready(())
            }
        })
        .await;
        self.state.receive.postpone(since.elapsed());
    }

    fn poll(&mut self, task: &mut task::Context<'_>) -> Poll<Pause> {
        if self.process.pcb.header.has(Flag::Interrupted) {
            let is_out_of_turn =
                self.process.pcb.header.queue_priority() > self.process.pcb.header.priority();
            self.run_system_tasks();
            if Interrupts::is_suspended(&self.process.pcb) {
                return Poll::Ready(Pause::Suspended);
            }
            // A priority that was lent for a system task must not speed up the process's own work.
            if is_out_of_turn && !self.is_hibernating && !self.state.receive.has_waited {
                return reductions::preempt(task);
            }
        }
        let mut registers = Registers::new();
        loop {
            if self.is_hibernating {
                ready!(self.process.poll_message());
                self.is_hibernating = false;
            }
            let mut cx = Context::new(&mut self.heap, &self.process, &mut self.state);
            let stop = interpreter::run(&mut cx, &mut registers, &mut self.stack, &mut self.pc);
            cx.interrupt_receive();
            match stop {
                Stop::Preempted => {
                    self.collect_if_due();
                    return reductions::preempt(task);
                }
                Stop::Collect { sweep, words } => {
                    self.collect(sweep, words);
                    if self.process.pcb.is_exiting() {
                        return Poll::Pending;
                    }
                }
                Stop::Grow(slots) => {
                    self.stack.reserve(slots.into());
                    self.enforce_limit();
                }
                Stop::Raise(exception) => {
                    if let Some(end) = raise(&mut cx, &mut self.stack, &mut self.pc, exception) {
                        return Poll::Ready(end);
                    }
                }
                Stop::Trap { bif, fail } => return Poll::Ready(Pause::Trap { bif, fail }),
                Stop::Apply(call) => continue_with_call(&mut self.stack, &mut self.pc, call),
                Stop::Wait(again) => {
                    if self.state.receive.poll_timeout(task).is_pending() {
                        self.pc = again;
                        self.collect_if_due();
                        return Poll::Pending;
                    }
                }
                Stop::Hibernate { dropped } => {
                    if dropped {
                        if let Some(exception) = bad_hibernate(&mut cx, &saved(&self.stack)) {
                            match raise(&mut cx, &mut self.stack, &mut self.pc, exception) {
                                Some(end) => return Poll::Ready(end),
                                None => continue,
                            }
                        }
                        self.stack.drop_frames();
                    }
                    self.collect(Sweep::Shrink, 0);
                    // This frees the timer that is kept from one receive to the next.
                    self.state.receive.hibernate();
                    self.is_hibernating = true;
                }
                Stop::Finish => return Poll::Ready(Pause::Returned),
            }
        }
    }

    /// Awaits a BIF. It borrows the heap, so nothing is collected until it has ended.
    async fn trap(&mut self, bif: &'static Bif, fail: Label) -> Option<Pause> {
        if self.process.pcb.is_exiting() {
            std::future::pending::<()>().await;
        }
        let first = self.stack.saved().len() - usize::from(bif.arity);
        let mut view = view_of(&self.process, &self.heap, &self.stack, self.pc, &self.state);
        let mut live: SmallVec<[_; 8]> = saved(&self.stack);
        let mut cx = Context::new(&mut self.heap, &self.process, &mut self.state);
        let result = {
            let mut running = bif.start(&mut cx, &live[first..]);
            poll_fn(|task| {
                view.run_system_tasks();
                running.as_mut().poll(task)
            })
            .await
        };
        let requests = view.requests;
        match result {
            Err(Fault::Apply(call)) => continue_with_call(&mut self.stack, &mut self.pc, call),
            Err(fault) if fail == Label::NONE => {
                let exception = bif.exception_for(&mut cx, &live[first..], fault);
                if let Some(end) = raise(&mut cx, &mut self.stack, &mut self.pc, exception) {
                    return Some(end);
                }
            }
            result => {
                live.truncate(first);
                live.extend(result.inspect_err(|_| self.pc = fail));
                save(&mut self.stack, &live);
            }
        }
        drop(live);
        self.apply_requests(requests);
        self.collect_if_due();
        None
    }

    fn apply_requests(&mut self, Requests { collect, unpin, save_calls }: Requests) {
        if let Some(save_calls) = save_calls {
            let attributes = &mut self.state.attributes;
            attributes.set_flags(Flags { save_calls, ..attributes.flags().clone() });
        }
        if collect || unpin && self.heap.is_worth_unpinning() {
            self.collect(if self.is_hibernating { Sweep::Shrink } else { Sweep::Full }, 0);
        }
    }

    #[inline]
    fn collect_if_due(&mut self) {
        if !self.heap.has_room(0) {
            self.collect(Sweep::AsNeeded, 0);
        }
    }

    /// Makes room for `words`.
    fn collect(&mut self, sweep: Sweep, words: usize) {
        // A heap makes its nursery twice as large as what is needed, and keeps one that is large enough.
        let words = match self.state.attributes.min_heap() {
            Some(least) if sweep != Sweep::Shrink => words.max(least.div_ceil(2)),
            _ => words,
        };
        let start = self.state.beam.system_monitor.start_measuring();
        let (young, old) = self.heap.words();
        let (changed, unchanged) = self.stack.roots();
        let dictionary = std::slice::from_mut(&mut self.state.dictionary);
        // SAFETY: these are all the roots, as the module's header says. Those that are unchanged
        // were roots of the last collection too.
        let work = unsafe { self.heap.collect(sweep, words, [changed, dictionary, unchanged]) };
        reductions::spend(work / WORDS_PER_REDUCTION);
        let was_asked_for = sweep != Sweep::AsNeeded;
        gc_stats::count((young + old).saturating_sub(self.heap.words().1), was_asked_for);
        self.state.collections =
            if was_asked_for { 0 } else { self.state.collections.saturating_add(1) };
        if sweep == Sweep::Shrink {
            self.stack.shrink_to_fit();
        } else {
            self.stack.trim();
        }
        self.enforce_limit();
        start.inspect(|&start| self.report_collection(start));
    }
}

/// What a system task sees. Only the stack and the process stay borrowed, so a BIF can have the heap
/// meanwhile.
fn view_of<'a>(
    process: &'a ProcessContext,
    heap: &Heap,
    stack: &'a Stack,
    pc: Label,
    state: &State,
) -> ProcessView<'a> {
    // SAFETY: the dictionary is a root, and no collection can happen while the stack is borrowed.
    let dictionary = unsafe { state.dictionary.term() };
    ProcessView {
        process,
        pc,
        stack,
        dictionary,
        attributes: state.attributes.clone(),
        collections: state.collections,
        is_hibernating: false,
        heap_words: heap.words(),
        fixed_bytes: size_of::<Machine>(),
        requests: Requests::default(),
    }
}

/// The live registers. They must not be used after a collection.
fn saved<'h>(stack: &Stack) -> SmallVec<[TermRef<'h>; 8]> {
    // SAFETY: the registers are roots, and each caller is done with them before it collects.
    stack.saved().iter().map(|slot| unsafe { slot.term() }).collect()
}

/// Replaces the live registers.
fn save(stack: &mut Stack, registers: &[TermRef<'_>]) {
    stack.take_saved();
    stack.save(&registers.iter().map(|&term| term.into()).collect::<SmallVec<[Slot; 8]>>());
}

/// Makes the call that a BIF has left its result to.
fn continue_with_call(stack: &mut Stack, pc: &mut Label, call: TermRef<'_>) {
    stack.push_return(std::mem::replace(pc, bif_table::applier()));
    save(stack, &[call]);
}

/// The exception for a call of `hibernate/3` that nothing could be applied to on waking.
fn bad_hibernate<'h>(cx: &mut Context<'h>, args: &[TermRef<'h>]) -> Option<Box<Exception<'h>>> {
    let &[module, function, list] = args else { return None };
    let fault = match module.as_atom().and(function.as_atom()).and(list.as_list()) {
        Some(list) => u8::try_from(list.count()).err().map(|_| Fault::SYSTEM_LIMIT)?,
        None => Fault::Badarg,
    };
    Some(vm::exception_for(cx, atom!("erlang"), atom!("hibernate"), args, fault))
}

/// Goes to the innermost handler. If there is none, that is the end of the process.
fn raise<'h>(
    cx: &mut Context<'h>,
    stack: &mut Stack,
    pc: &mut Label,
    exception: Box<Exception<'h>>,
) -> Option<Pause> {
    let Exception { class, reason, .. } = *exception;
    let raw = stacktrace::raw(cx, &exception, *pc, stack);
    let handler = stack.unwind();
    cx.state.receive.unwind(stack);
    let with_trace = |cx: &mut Context<'h>, reason: TermRef<'h>| {
        let trace = stacktrace::build(cx, raw);
        cx.make((reason, trace))
    };
    let Some(handler) = handler else {
        let reason = match class {
            Class::Exit => reason,
            Class::Error => with_trace(cx, reason),
            Class::Throw => {
                let reason = cx.make((atom!("nocatch"), reason));
                with_trace(cx, reason)
            }
        };
        // The reason counts toward `max_heap_size`, as a result does.
        save(stack, &[reason]);
        return Some(Pause::Raised(class, reason.to_term().into()));
    };
    *pc = handler.code;
    match (handler.is_catch, class) {
        (false, _) => save(stack, &[class.name().into(), reason, raw]),
        (true, Class::Throw) => save(stack, &[reason]),
        (true, _) => {
            let reason = if class == Class::Error { with_trace(cx, reason) } else { reason };
            save(stack, &[cx.make((atoms::EXIT, reason))]);
        }
    }
    None
}
