//! Running instructions.
//!
//! The loop borrows the heap, so it can't collect, and it never waits. For those, and whatever else
//! concerns the process as a whole, it returns a [`Stop`].

mod arithmetic;
mod bits;
mod calls;
mod construction;
mod frame;
mod maps;
mod matching;
mod predicates;
mod receiving;

use std::hint::cold_path;
use std::time::Duration;

use trapline_runtime::internal::beam::reductions;
use trapline_term::heap::{Raw, Slot, Sweep};
use trapline_term::{TermRef, atom, atoms};

pub(crate) use self::bits::BitWriter;
use self::frame::Frame;
pub(crate) use self::frame::Registers;
use crate::vm::Instruction::*;
use crate::vm::{
    Bif, CallKind, Context, Exception, Fault, Label, NifStep, Operator, Reg, Stack, stacktrace,
};

const X0: Reg = Reg::x(0);
/// The longest list whose length is taken without the chance to be preempted.
const SHORT_LIST: usize = 256;

/// Why the loop has returned. The live registers are on the stack.
pub(crate) enum Stop<'h> {
    Preempted,
    Collect {
        sweep: Sweep,
        words: usize,
    },
    /// The stack needs this many more slots. The registers stay where they are, so nothing may
    /// collect or yield before the loop runs again.
    Grow(u16),
    Raise(Box<Exception<'h>>),
    /// A BIF needs a trap. Its arguments are the last of the live registers.
    Trap {
        bif: &'static Bif,
        fail: Label,
    },
    /// A BIF has left its result to this call.
    Apply(TermRef<'h>),
    /// A receive has found no message. After a timeout the code goes on, and after a wake it goes
    /// to this label.
    Wait(Label),
    Hibernate {
        dropped: bool,
    },
    /// The process's first function has returned. Its result is the only live register.
    Finish,
}

/// Runs from `pc` on, and leaves it at the instruction to go on with.
pub(crate) fn run<'h>(
    cx: &mut Context<'h>,
    registers: &mut Registers,
    stack: &mut Stack,
    next: &mut Label,
) -> Stop<'h> {
    let floor = stack.floor();
    let (mut f, mut pc) = (Frame::enter(registers, stack), *next);

    let (stop, live) = 'run: loop {
        let instruction = pc.fetch();
        pc = pc.offset(1);

        /// Goes to `fail` unless the test holds. The hint keeps that a branch, which the processor
        /// can run ahead of.
        macro_rules! test {
            ($holds:expr, $fail:expr) => {
                if !$holds {
                    cold_path();
                    pc = $fail;
                }
            };
        }
        macro_rules! raise {
            ($exception:expr) => {
                break 'run (Stop::Raise($exception), 0)
            };
        }
        /// Stores a result. An error goes to `fail`, or is raised if there is none.
        macro_rules! store {
            ($result:expr, $dst:expr, $fail:expr) => {
                match $result {
                    Ok(value) => f.set($dst, value),
                    Err(Some(exception)) => raise!(exception),
                    Err(None) => pc = $fail,
                }
            };
        }
        /// Goes to a function, which costs a reduction.
        macro_rules! enter {
            ($code:expr, $arity:expr) => {{
                pc = $code;
                if !reductions::tick() {
                    cold_path();
                    break 'run (Stop::Preempted, u16::from($arity));
                }
            }};
        }
        macro_rules! call {
            ($target:expr, $call:expr) => {
                match $target {
                    Ok((code, arity)) => {
                        if $call == CallKind::Body {
                            f.push_return(pc);
                        }
                        enter!(code, arity)
                    }
                    Err(exception) => raise!(exception),
                }
            };
        }
        /// Stores what an operator gives on small integers, or else runs it in full.
        macro_rules! operate {
            ($operator:expr, $a:expr, $b:expr, $dst:expr) => {
                if let Some(value) = arithmetic::fast_path($operator, $a, $b) {
                    f.set(*$dst, value);
                } else {
                    cold_path();
                    let (result, fail) = arithmetic::slow_path(cx, f, instruction);
                    store!(result, *$dst, fail);
                }
            };
        }
        macro_rules! allocate {
            ($frame:expr) => {
                if f.grow($frame, floor).is_none() {
                    pc = pc.offset(-1);
                    break 'run (Stop::Grow($frame), 0);
                }
            };
        }

        match *instruction {
            Move { src, dst } => f.set(dst, f.get(src)),
            Move2 { ref src, ref dst } => f.move_both(src, dst),
            Load { value, dst } => f.set_slot(dst, value.0),
            Swap { a, b } => {
                let (first, second) = (f.get(a), f.get(b));
                f.set(a, second);
                f.set(b, first);
            }
            Clear { ref registers } => registers.iter().for_each(|&y| f.set_slot(y, Slot::NIL)),
            Allocate { frame } => allocate!(frame),
            AllocateMove { frame, src, dst } => {
                allocate!(frame);
                f.set(dst, f.get(src));
            }
            Deallocate { frame } => f.shrink(frame),
            TestHeap { words, live } => {
                if !cx.heap.has_room(words as usize) {
                    break (Stop::Collect { sweep: Sweep::AsNeeded, words: words as usize }, live);
                }
            }
            Reserve { words } => cx.heap.reserve(words as usize),
            Collect { live, full } => {
                let sweep = if full { Sweep::Full } else { Sweep::AsNeeded };
                break (Stop::Collect { sweep, words: 0 }, live);
            }

            GetList { list, head, tail } => {
                let [first, rest] = f.cell(list);
                f.set(head, first);
                f.set(tail, rest);
            }
            GetElement { tuple, index, dst } => f.set(dst, f.element(tuple, index)),
            GetElement2 { tuple, ref index, ref dst } => {
                let (first, second) = (f.element(tuple, index[0]), f.element(tuple, index[1]));
                f.set(dst[0], first);
                f.set(dst[1], second);
            }
            SetElement { tuple, index, value } => f.set_element(tuple, index, f.read(value)),
            PutList { head, tail, dst } => f.set(dst, f.cons(&mut cx.heap, head, tail)),
            PutPair { first, second, dst } => {
                let pair = [f.read(first), f.read(second)];
                f.set(dst, f.tuple(&mut cx.heap, 2, |at| pair[at]));
            }
            PutTuple { ref elements, dst } => {
                f.set(dst, f.tuple(&mut cx.heap, elements.len(), |at| f.read(elements[at])));
            }
            UpdateRecord { tuple, ref changes, dst } => {
                let (old, mut changes) =
                    (f.get(tuple).as_tuple().unwrap_or_default(), &changes[..]);
                let element = |at| match changes {
                    [(index, value), rest @ ..] if *index == at => {
                        changes = rest;
                        f.read(*value)
                    }
                    _ => old[at],
                };
                f.set(dst, f.tuple(&mut cx.heap, old.len(), element));
            }
            PutFun { template, ref captured, dst } => {
                let value = |at| f.read(captured[at]);
                f.set(dst, cx.heap.fun(f.constant(template), captured.len(), value));
            }
            GetMap { map, ref fields, fail } => test!(maps::get(f, map, fields).is_some(), fail),
            NewMap { ref entries, dst } => f.set(dst, maps::new(cx, f, entries)),
            PutMap { map, ref entries, must_exist, dst, fail } => {
                store!(maps::put(cx, f, map, entries, must_exist, fail), dst, fail);
            }

            Jump { to } => pc = to,
            Is { kind, src, fail } => test!(predicates::is(kind, f.get(src)), fail),
            IsCons { src, fail } => test!(f.get(src).as_cell().is_some(), fail),
            MatchCons { list, head, tail, fail } => match f.get(list).as_cell() {
                Some(&[first, rest]) => {
                    f.set(head, first);
                    f.set(tail, rest);
                }
                None => pc = fail,
            },
            IsTupleOf { src, size, fail } => test!(predicates::has_size(f.get(src), size), fail),
            MatchTuple { tuple, size, index, dst, fail } => {
                match predicates::has_size(f.get(tuple), size) {
                    true => f.set(dst, f.element(tuple, index)),
                    false => pc = fail,
                }
            }
            IsRecord { src, size, tag, fail } => {
                test!(predicates::is_record(f.get(src), size, tag), fail);
            }
            IsFunctionOf { src, arity, fail } => {
                test!(predicates::is_function(f, f.get(src), f.read(arity)), fail);
            }
            IsSame { src, value, fail } => test!(f.get(src).is_same(f.constant(value)), fail),
            IsNotSame { src, value, fail } => test!(!f.get(src).is_same(f.constant(value)), fail),
            IsEqual { a, b, exact, ref wanted, ref fail } => {
                test!(predicates::is_equal(f.read(a), f.read(b), exact) == *wanted, *fail);
            }
            IsLess { a, b, ref wanted, ref fail } => {
                test!(predicates::is_less(f.get(a), f.get(b)) == *wanted, *fail);
            }
            IsBelow { src, limit, ref wanted, ref fail } => {
                test!(predicates::is_less(f.get(src), f.constant(limit)) == *wanted, *fail);
            }
            IsAbove { src, limit, ref wanted, ref fail } => {
                test!(predicates::is_less(f.constant(limit), f.get(src)) == *wanted, *fail);
            }
            Select { src, ref choices, fail } => {
                pc = predicates::select(f, choices, f.get(src)).unwrap_or(fail);
            }
            SelectSize { tuple, ref choices, fail } => {
                pc = predicates::select_size(choices, f.get(tuple)).unwrap_or(fail);
            }

            Add { a, b, ref dst, .. } => {
                operate!(Operator::Add, f.get(a), f.get(b).as_small(), dst);
            }
            Increment { src, by, ref dst, .. } => {
                operate!(Operator::Add, f.get(src), Some(by), dst);
            }
            Arithmetic { operator, a, b, ref dst, .. } => {
                operate!(operator, f.read(a), f.read(b).as_small(), dst);
            }
            Element { index, tuple, dst, fail } => {
                store!(calls::element(cx, f.read(index), f.get(tuple), fail), dst, fail);
            }
            Length { list, dst, done } => {
                let (mut rest, mut len) = (f.get(list), 0_u32);
                while let Some(&[_, tail]) = rest.as_cell().filter(|_| len < SHORT_LIST as u32) {
                    (rest, len) = (tail, len + 1);
                }
                if rest.is_nil() {
                    reductions::spend(len as usize / 16);
                    f.set(dst, len.into());
                    pc = done;
                }
            }
            OwnPid { dst } => f.set(dst, cx.own_pid()),
            Guard { bif, ref args, dst, fail } => {
                store!(calls::guard(cx, f, bif, args, fail), dst, fail);
            }

            ToFloat { src, dst } => match arithmetic::to_float(f.read(src)) {
                Some(value) => f.set_float(dst, value),
                None => raise!(Exception::error(atom!("badarith").into())),
            },
            MoveFloat { src, dst } => f.set_float(dst, f.float(src)),
            FromFloat { src, dst } => {
                f.set(dst, cx.heap.float(f.float(src)).unwrap_or(TermRef::nil()));
            }
            FloatArithmetic { operator, a, b, dst } => {
                match operator.on_floats(f.float(a), f.float(b)) {
                    Some(value) => f.set_float(dst, value),
                    None => raise!(Exception::error(atom!("badarith").into())),
                }
            }
            NegateFloat { src, dst } => f.set_float(dst, -f.float(src)),

            Call { to, ref arity } => {
                f.push_return(pc);
                enter!(to, *arity);
            }
            TailCall { to, ref arity, frame } => {
                f.shrink(frame);
                enter!(to, *arity);
            }
            MoveCall { src, dst, to, ref arity } => {
                f.set(dst, f.get(src));
                f.push_return(pc);
                enter!(to, *arity);
            }
            MoveTailCall { src, dst, to, ref arity, frame } => {
                f.set(dst, f.get(src));
                f.shrink(frame);
                enter!(to, *arity);
            }
            Move2TailCall { ref src, ref dst, to, ref arity, frame } => {
                f.move_both(src, dst);
                f.shrink(frame);
                enter!(to, *arity);
            }
            CallExport { ref export, call } => call!(Ok(calls::export(cx, f, export)), call),
            CallFun { fun, arity, call } => call!(calls::fun(cx, f, f.get(fun), arity), call),
            CallDynamic { arity, call } => call!(calls::dynamic(cx, f, arity), call),
            Apply => call!(calls::apply(cx, f), CallKind::Tail),
            ApplyFun => call!(calls::apply_fun(cx, f), CallKind::Tail),
            CallBif { bif, first, fail } => {
                reductions::spend(1);
                match f.with_arguments(first, bif.arity, |args| bif.call(cx, args)) {
                    Ok(value) => f.set(Reg::x(first), value),
                    Err(Fault::Trap) => {
                        break (Stop::Trap { bif, fail }, first + u16::from(bif.arity));
                    }
                    Err(Fault::Apply(call)) => break (Stop::Apply(call), 0),
                    Err(_) if fail != Label::NONE => pc = fail,
                    Err(fault) => {
                        raise!(f.with_arguments(first, bif.arity, |args| {
                            bif.exception_for(cx, args, fault)
                        }))
                    }
                }
            }
            CallNif { ref nifs, index, arity, body } => {
                match calls::nif(cx, f, nifs, index, arity) {
                    None => pc = body,
                    Some(NifStep::Return(value)) => {
                        f.set(X0, value);
                        pc = f.pop_return();
                    }
                    Some(NifStep::Resume(rest)) => f.set(X0, rest),
                    Some(NifStep::Raise(exception)) => raise!(exception),
                }
            }
            Return { frame } => {
                f.shrink(frame);
                pc = f.pop_return();
            }
            ReturnValue { value, frame } => {
                f.set(X0, f.read(value));
                f.shrink(frame);
                pc = f.pop_return();
            }
            Hibernate { dropped } => {
                break (Stop::Hibernate { dropped }, if dropped { 3 } else { 0 });
            }
            Finish => break (Stop::Finish, 1),

            FunctionClause { function } => {
                let args = f.with_arguments(0, function.arity, |args| cx.make(args));
                raise!(Exception::error(atom!("function_clause").into()).with_args(args));
            }
            Fail { tag, value: None } => raise!(Exception::error(tag.into())),
            Fail { tag, value: Some(value) } => {
                raise!(Exception::error(cx.make((tag, f.read(value)))))
            }
            Try { dst, handler, is_catch } => {
                f.set_slot(dst, Stack::handler_slot(handler, is_catch));
            }
            Reraise { class, reason, trace } => {
                match Exception::again(
                    class.map(|class| f.get(class)),
                    f.read(reason),
                    f.read(trace),
                ) {
                    Some(exception) => raise!(exception),
                    None => f.set(X0, atoms::BADARG.into()),
                }
            }
            BuildTrace => f.set(X0, stacktrace::build(cx, f.get(X0))),

            Peek { dst, fail } => match cx.peek() {
                Some(message) => f.set_slot(dst, message),
                None => pc = fail,
            },
            Skip { to } => {
                receiving::skip(cx, f, to, pc.offset(-1));
                enter!(to, 0_u8);
            }
            Remove => cx.remove_message(),
            // The timeout is read only at the first wait, since its register may not survive that.
            Wait { again, .. } if cx.state.receive.has_waited => {
                break (Stop::Wait(again), 0);
            }
            Wait { timeout, again } => match f.read(timeout).as_small() {
                Some(0) => {}
                Some(millis @ 1..=0xFFFF_FFFF) => {
                    cx.state.receive.limit_to(Duration::from_millis(millis as u64));
                    break (Stop::Wait(again), 0);
                }
                _ if f.read(timeout) == atoms::INFINITY => break (Stop::Wait(again), 0),
                _ => raise!(Exception::error(atom!("timeout_value").into())),
            },
            EndTimeout => cx.state.receive.reset(),
            ReserveMarker { dst } => f.set(dst, cx.reserve_marker()),
            BindMarker { marker, reference } => {
                cx.state.receive.bind(f.get(marker), f.get(reference));
            }
            UseMarker { reference } => cx.state.receive.start_at(f.get(reference)),
            ClearMarker { reference } => cx.state.receive.unbind(f.get(reference)),

            StartMatch { src, dst, fail } => {
                store!(matching::start(cx, f.get(src), fail), dst, fail);
            }
            StartMatchAt { src, dst, position, fail } => {
                let started = matching::start(cx, f.get(src), fail).map(|context| {
                    f.set(dst, context);
                    f.element(dst, 1)
                });
                store!(started, position, fail);
            }
            StartWithByte { src, context, position, dst, fail, ref short } => {
                let started = matching::start(cx, f.get(src), fail);
                let has_started = started.is_ok();
                store!(started, context, fail);
                if has_started {
                    f.set(position, f.element(context, 1));
                    store!(matching::take_byte(f, context).ok_or(None), dst, *short);
                }
            }
            GetPosition { context, dst } => f.set(dst, f.element(context, 1)),
            SetPosition { context, position } => f.seek(context, f.get(position).word_value() >> 4),
            Ensure { context, bits, unit, fail } => {
                test!(matching::ensure(f, context, bits, unit), fail);
            }
            Advance { context, bits } => f.seek(context, f.match_context(context).1 + bits),
            TakeSmall { context, bits, dst, fail } => {
                match matching::take_small(f, context, bits) {
                    Some(value) => f.set(dst, value),
                    None => pc = fail,
                }
            }
            MatchSmall { context, bits, value, fail } => {
                test!(matching::match_small(f, context, bits, value), fail);
            }
            MatchBits { context, bits, fail } => {
                test!(matching::match_bits(f, context, bits).is_some(), fail);
            }
            Take { context, layout, size, dst, fail } => {
                match matching::take(cx, f, context, layout, size) {
                    Some(value) => f.set(dst, value),
                    None => pc = fail,
                }
            }
            SkipBits { context, unit, size, fail } => {
                test!(matching::skip(f, context, unit, size).is_some(), fail);
            }
            GetTail { context, dst } => f.set(dst, matching::tail(cx, f, context)),
            PutBits { ref segments, dst, fail } => {
                store!(construction::build(cx, f, segments, fail), dst, fail);
            }
        }
    };
    f.leave(stack, live);
    *next = pc;
    stop
}

/// What an instruction with a `fail` label gives. It makes an exception only if that is
/// [`Label::NONE`].
type Fallible<'h> = Result<TermRef<'h>, Option<Box<Exception<'h>>>>;

fn failure<'h>(fail: Label, exception: impl FnOnce() -> Box<Exception<'h>>) -> Fallible<'h> {
    Err((fail == Label::NONE).then(exception))
}
