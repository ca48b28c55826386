//! What a BIF is: a function that Erlang calls, and that is written in Rust.
//!
//! A BIF is a plain or an `async` function, declared with [`bifs!`] beside it. Its arguments are
//! decoded by their [types](super::FromTerm), and one that doesn't fit is a `badarg`. It wins over
//! a function of the same name in a module's file, and needs no such file.

use std::fmt;

use futures_util::future::BoxFuture;
use trapline_builtins::guards;
use trapline_term::{Atom, TermRef};

use super::context::Context;
use super::exception::Exception;
use super::exported;
use super::fault::{Fault, exception_for};

pub(crate) type Result<'h, T = TermRef<'h>> = std::result::Result<T, Fault<'h>>;

pub(crate) type PlainFn = for<'h> fn(&mut Context<'h>, &[TermRef<'h>]) -> Result<'h>;
pub(crate) type TrapFn =
    for<'a, 'h> fn(&'a mut Context<'h>, &'a [TermRef<'h>]) -> BoxFuture<'a, Result<'h>>;

pub(crate) struct Bif {
    pub(crate) module: &'static str,
    pub(crate) function: &'static str,
    pub(crate) arity: u8,
    pub(crate) body: Body,
}

pub(crate) enum Body {
    Plain(PlainFn),
    Guard(guards::Function),
    Trap(TrapFn),
    /// The plain function returns [`Fault::Trap`] for a call that it leaves to the `async` one.
    Either(PlainFn, TrapFn),
    Exported(&'static trapline_builtins::functions::ExportedCode),
}

impl Bif {
    /// Gives the result, or [`Fault::Trap`] if that takes [`Bif::start`].
    #[inline]
    pub(crate) fn call<'h>(&self, cx: &mut Context<'h>, args: &[TermRef<'h>]) -> Result<'h> {
        match self.body {
            Body::Plain(quick) | Body::Either(quick, _) => quick(cx, args),
            Body::Guard(function) => match function(args) {
                Ok(guards::Value::Borrowed(term)) => Ok(term),
                Ok(guards::Value::Owned(term)) => Ok(cx.heap.adopt(term)),
                Err(fault) => Err(Fault::of_guard(cx, fault, args)),
            },
            Body::Trap(_) => Err(Fault::Trap),
            Body::Exported(code) => exported::call(code, cx, args),
        }
    }

    pub(crate) fn start<'a, 'h>(
        &self,
        cx: &'a mut Context<'h>,
        args: &'a [TermRef<'h>],
    ) -> BoxFuture<'a, Result<'h>> {
        match self.body {
            Body::Trap(slow) | Body::Either(_, slow) => slow(cx, args),
            Body::Exported(code) => Box::pin(exported::start(code, cx, args)),
            Body::Plain(_) | Body::Guard(_) => unreachable!("{self:?} has trapped, and can't"),
        }
    }

    /// Whether a guard's instruction can call this BIF. Of those that it can, only `length` traps.
    pub(crate) fn is_guard(&self) -> bool {
        let never_traps = matches!(self.body, Body::Plain(_) | Body::Guard(_));
        self.module == "erlang" && (never_traps || self.function == "length")
    }

    /// The exception for a failed call of this BIF.
    #[cold]
    pub(crate) fn exception_for<'h>(
        &self,
        cx: &mut Context<'h>,
        args: &[TermRef<'h>],
        fault: Fault<'h>,
    ) -> Box<Exception<'h>> {
        let [module, function] = self.name();
        exception_for(cx, module, function, args, fault)
    }

    pub(super) fn name(&self) -> [Atom; 2] {
        [self.module, self.function].map(trapline_term::atom_from_literal)
    }
}

impl fmt::Debug for Bif {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}/{}", self.module, self.function, self.arity)
    }
}

/// What one use of [`bifs!`] declares.
pub(crate) struct Declaration {
    /// The source file, for the index.
    #[cfg_attr(not(test), expect(dead_code))]
    pub(crate) file: &'static str,
    pub(crate) bifs: &'static [Bif],
}

inventory::collect!(Declaration);

/// Declares the BIFs of a module, each as `"name" / arity => kind function`.
///
/// | Kind | The function |
/// |---|---|
/// | `pure` | takes just the arguments |
/// | `plain` | takes the [`Context`](super::Context) first |
/// | `sliced` | is `async`, and takes just the arguments |
/// | `traps` | is `async`, and takes the context first |
/// | `computes` | is as for `sliced`, and has no effect but its result |
/// | `builds` | is as for `traps`, and has no effect but its result |
///
/// `computes` and `builds` cost no trap if they end within the process's slice. Otherwise they
/// start again as one.
///
/// `function(.., extra)` passes `extra` after the arguments, such as the default options.
///
/// The function returns an [`Outcome`](super::convert::Outcome). In `plain short | traps long`, the
/// first function returns [`Fault::Trap`](super::Fault::Trap) for what it leaves to the second.
macro_rules! bifs {
    ($module:literal: $($name:literal / $arity:tt => $(
        $kind:ident $($function:ident)::+ $((.., $($extra:expr),+))?
    )|+,)*) => {
        inventory::submit!($crate::vm::bif::Declaration { file: file!(), bifs: &[$(
            $crate::vm::bif::Bif {
                module: $module,
                function: $name,
                arity: $arity,
                body: bifs!(@body $arity $($kind [$($function)::+; $($($extra),+)?])+),
            }
        ),*] });
    };

    (@body $n:tt pure $f:tt) => { $crate::vm::bif::Body::Plain(bifs!(@quick $n pure $f)) };
    (@body $n:tt plain $f:tt) => { $crate::vm::bif::Body::Plain(bifs!(@quick $n plain $f)) };
    (@body $n:tt computes $f:tt) => { bifs!(@eager $n sliced $f) };
    (@body $n:tt builds $f:tt) => { bifs!(@eager $n traps $f) };
    (@body $n:tt $kind:ident $f:tt) => { $crate::vm::bif::Body::Trap(bifs!(@slow $n $kind $f)) };
    (@body $n:tt $first:ident $f:tt $second:ident $g:tt) => {
        $crate::vm::bif::Body::Either(bifs!(@quick $n $first $f), bifs!(@slow $n $second $g))
    };

    (@eager $n:tt $kind:ident $f:tt) => {
        $crate::vm::bif::Body::Either(
            |cx, _args| {
                let early = futures_util::FutureExt::now_or_never(bifs!(@call $n $kind $f cx _args));
                $crate::vm::convert::Outcome::settle(early.ok_or($crate::vm::Fault::Trap)?, cx)
            },
            bifs!(@slow $n $kind $f),
        )
    };
    (@quick $n:tt $kind:ident $f:tt) => {
        |cx, _args| $crate::vm::convert::Outcome::settle(bifs!(@call $n $kind $f cx _args), cx)
    };
    (@slow $n:tt $kind:ident $f:tt) => {
        |cx, _args| Box::pin(async move {
            $crate::vm::convert::Outcome::settle(bifs!(@call $n $kind $f cx _args).await, cx)
        })
    };

    (@call $n:tt pure $f:tt $cx:ident $args:ident) => { bifs!(@count $n $f [] $args) };
    (@call $n:tt sliced $f:tt $cx:ident $args:ident) => { bifs!(@count $n $f [] $args) };
    (@call $n:tt plain $f:tt $cx:ident $args:ident) => { bifs!(@count $n $f [$cx] $args) };
    (@call $n:tt traps $f:tt $cx:ident $args:ident) => { bifs!(@count $n $f [$cx] $args) };

    (@count 0 $($rest:tt)*) => { bifs!(@apply $($rest)*) };
    (@count 1 $($rest:tt)*) => { bifs!(@apply $($rest)* 0) };
    (@count 2 $($rest:tt)*) => { bifs!(@apply $($rest)* 0 1) };
    (@count 3 $($rest:tt)*) => { bifs!(@apply $($rest)* 0 1 2) };
    (@count 4 $($rest:tt)*) => { bifs!(@apply $($rest)* 0 1 2 3) };
    (@count 5 $($rest:tt)*) => { bifs!(@apply $($rest)* 0 1 2 3 4) };
    (@count 6 $($rest:tt)*) => { bifs!(@apply $($rest)* 0 1 2 3 4 5) };
    (@apply [$($f:ident)::+; $($extra:expr),*] [$($cx:ident)?] $args:ident $($at:literal)*) => {
        $($f)::+($($cx,)? $($crate::vm::convert::argument($args[$at])?,)* $($extra),*)
    };
}
