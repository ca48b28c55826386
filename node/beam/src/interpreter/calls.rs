//! Finding the code that a call goes to.
//!
//! A function that isn't there yet is a call to a [resolver](bif::resolver), which loads its module
//! and applies it, or raises `undef`.

use trapline_term::heap::Raw;
use trapline_term::{Atom, TermRef, View, atom, atoms};

use super::frame::Frame;
use super::{Fallible, failure};
use crate::file::Mfa;
use crate::vm::{
    self, Bif, Context, Exception, Export, Fault, Label, Lambda, NifStep, Nifs, Reg, bif_table,
};

/// As in OTP, more arguments are a `system_limit`, and fewer are a call that may find no function.
const MOST_APPLIED: u16 = Reg::COMPILERS - 1;

/// The code to go to, and how many registers it takes.
type Target = (Label, u8);
type Found<'h> = Result<Target, Box<Exception<'h>>>;

#[inline(always)]
pub(super) fn export<'h>(cx: &mut Context<'h>, f: Frame<'h>, export: &Export) -> Target {
    match export.code() {
        Label::NONE => resolve(cx, f, export.name),
        code => (code, export.name.arity),
    }
}

fn named<'h>(cx: &mut Context<'h>, f: Frame<'h>, name: Mfa) -> Target {
    let code = cx.state.beam.code.exports.code_cached(&mut cx.state.callee, name);
    code.map_or_else(|| resolve(cx, f, name), |code| (code, name.arity))
}

#[cold]
fn resolve<'h>(cx: &mut Context<'h>, f: Frame<'h>, name: Mfa) -> Target {
    let args = arguments(cx, f, name.arity);
    load(f, 0, &[name.module.into(), name.function.into(), args]);
    (bif_table::resolver(3), 3)
}

#[inline(always)]
pub(super) fn fun<'h>(
    cx: &mut Context<'h>,
    f: Frame<'h>,
    fun: TermRef<'h>,
    arity: u8,
) -> Found<'h> {
    match f.lambda(fun).and_then(|(lambda, captured)| enter(f, lambda, captured, arity)) {
        Some(target) => Ok(target),
        None => other_fun(cx, f, fun, arity),
    }
}

#[inline(always)]
fn enter<'h>(f: Frame<'h>, lambda: &Lambda, captured: &[TermRef<'h>], arity: u8) -> Option<Target> {
    let code = lambda.code();
    (lambda.arity() == arity && code != Label::NONE).then(|| {
        load(f, arity, captured);
        (code, lambda.function.arity)
    })
}

/// Calls an external fun or one from another node, or raises for a term that cannot be called.
#[inline(never)]
fn other_fun<'h>(cx: &mut Context<'h>, f: Frame<'h>, fun: TermRef<'h>, arity: u8) -> Found<'h> {
    match fun.view() {
        View::Export(export) if export.arity() == arity.into() => {
            Ok(named(cx, f, Mfa { module: export.module(), function: export.function(), arity }))
        }
        View::Fun(closure) if closure.arity() == arity.into() => {
            let lambda = cx.state.beam.code.lambda_of(fun);
            let target = lambda.and_then(|lambda| enter(f, lambda, closure.captured(), arity));
            Ok(target.unwrap_or_else(|| {
                let args = arguments(cx, f, arity);
                load(f, 0, &[fun, args]);
                (bif_table::resolver(2), 2)
            }))
        }
        _ => {
            let args = arguments(cx, f, arity);
            Err(misapplied(cx, fun, args))
        }
    }
}

pub(super) fn dynamic<'h>(cx: &mut Context<'h>, f: Frame<'h>, arity: u8) -> Found<'h> {
    let [module, function] = [0, 1].map(|at| f.get(Reg::x(u16::from(arity) + at)));
    let Some((module, function)) = module.as_atom().zip(function.as_atom()) else {
        let args = arguments(cx, f, arity);
        return Err(bad_apply(cx, &[module, function, args], Fault::Badarg));
    };
    applied(cx, f, Mfa { module, function, arity })
}

pub(super) fn apply<'h>(cx: &mut Context<'h>, f: Frame<'h>) -> Found<'h> {
    loop {
        let all @ [module, function, args] = [0, 1, 2].map(|at| f.get(Reg::x(at)));
        let Some((module, function)) = module.as_atom().zip(function.as_atom()) else {
            return Err(bad_apply(cx, &all, Fault::Badarg));
        };
        let Some(arity) = spread(f, args).map_err(|fault| bad_apply(cx, &all, fault))? else {
            load(f, 0, &all);
            return Ok((bif_table::resolver(3), 3));
        };
        let name = Mfa { module, function, arity };
        if !name.is_apply() {
            return applied(cx, f, name);
        }
    }
}

/// Finds a function by a name that the code has computed. One that only raises is run right here,
/// so that the trace starts at its caller even after a tail call.
#[inline]
fn applied<'h>(cx: &mut Context<'h>, f: Frame<'h>, name: Mfa) -> Found<'h> {
    if name.module == atom!("erlang") {
        if name.is_apply() {
            return apply(cx, f);
        }
        if matches!(name.function.as_str(), "error" | "exit" | "throw")
            && (name.arity == 1 || name.function == atoms::ERROR)
            && let Some(bif) = bif_table::find(name)
            && let Err(Fault::Raise(exception)) =
                f.with_arguments(0, name.arity, |args| bif.call(cx, args))
        {
            return Err(exception);
        }
    }
    Ok(named(cx, f, name))
}

pub(super) fn apply_fun<'h>(cx: &mut Context<'h>, f: Frame<'h>) -> Found<'h> {
    let all @ [callee, args] = [0, 1].map(|at| f.get(Reg::x(at)));
    match spread(f, args).map_err(|fault| bad_apply(cx, &all, fault))? {
        Some(arity) => fun(cx, f, callee, arity),
        None => Err(misapplied(cx, callee, args)),
    }
}

/// The error for what is no fun, or takes another number of arguments.
#[cold]
fn misapplied<'h>(cx: &mut Context<'h>, fun: TermRef<'h>, args: TermRef<'h>) -> Box<Exception<'h>> {
    Exception::error(match fun.view() {
        View::Export(_) | View::Fun(_) => cx.make((atom!("badarity"), (fun, args))),
        _ => cx.make((atom!("badfun"), fun)),
    })
}

#[cold]
fn bad_apply<'h>(
    cx: &mut Context<'h>,
    args: &[TermRef<'h>],
    fault: Fault<'h>,
) -> Box<Exception<'h>> {
    vm::exception_for(cx, atom!("erlang"), atom!("apply"), args, fault)
}

/// Puts a list's items in the registers, and returns how many they are, if a function can take as many.
fn spread<'h>(f: Frame<'h>, mut args: TermRef<'h>) -> Result<Option<u8>, Fault<'h>> {
    let mut count = 0;
    while let Some(&[arg, rest]) = args.as_cell() {
        if count == MOST_APPLIED {
            return Err(Fault::SYSTEM_LIMIT);
        }
        f.set(Reg::x(count), arg);
        (args, count) = (rest, count + 1);
    }
    if args.is_nil() { Ok(count.try_into().ok()) } else { Err(Fault::Badarg) }
}

#[inline(always)]
fn load<'h>(f: Frame<'h>, first: u8, values: &[TermRef<'h>]) {
    (u16::from(first)..).zip(values).for_each(|(at, value)| f.set(Reg::x(at), *value));
}

fn arguments<'h>(cx: &mut Context<'h>, f: Frame<'h>, arity: u8) -> TermRef<'h> {
    f.with_arguments(0, arity, |args| cx.make(args))
}

#[inline(always)]
pub(super) fn element<'h>(
    cx: &mut Context<'h>,
    position: TermRef<'h>,
    tuple: TermRef<'h>,
    fail: Label,
) -> Fallible<'h> {
    let found = || tuple.as_tuple()?.get((position.as_small()? as usize).wrapping_sub(1)).copied();
    found().map_or_else(|| by_name(cx, "element", &[position, tuple], fail), Ok)
}

#[inline(never)]
pub(super) fn guard<'h>(
    cx: &mut Context<'h>,
    f: Frame<'h>,
    bif: &Bif,
    args: &[Reg; 3],
    fail: Label,
) -> Fallible<'h> {
    let (mut values, arity) = ([TermRef::nil(); 3], usize::from(bif.arity));
    values.iter_mut().zip(&args[..arity]).for_each(|(value, arg)| *value = f.get(*arg));
    let args = &values[..arity];
    bif.call(cx, args).or_else(|fault| failure(fail, || bif.exception_for(cx, args, fault)))
}

#[inline(never)]
pub(super) fn nif<'h>(
    cx: &mut Context<'h>,
    f: Frame<'h>,
    nifs: &Nifs,
    index: u32,
    arity: u8,
) -> Option<NifStep<'h>> {
    f.with_arguments(0, arity, |args| nifs.library()?.call(index as usize, cx, args))
}

/// Fails as the guard function `name` does, when its inline form has found bad arguments.
#[inline(never)]
pub(super) fn by_name<'h>(
    cx: &mut Context<'h>,
    name: &str,
    args: &[TermRef<'h>],
    fail: Label,
) -> Fallible<'h> {
    failure(fail, || {
        let function = Atom::existing(name).expect("natives' names are atoms");
        let bif =
            bif_table::find(Mfa { module: atom!("erlang"), function, arity: args.len() as u8 });
        let fault = bif.and_then(|bif| bif.call(cx, args).err()).unwrap_or(Fault::Badarg);
        vm::exception_for(cx, atom!("erlang"), function, args, fault)
    })
}
