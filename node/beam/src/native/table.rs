//! Declaring natives.

use super::Native;

/// The natives of one declaration.
pub(super) struct Table(pub(super) &'static [Native]);

inventory::collect!(Table);

/// Declares the natives of a module, each as `"name" / arity => kind function`.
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
/// The last two cost no trap if they end within the process's slice. Otherwise they start again.
///
/// It returns an [`Outcome`](super::Outcome). In `plain short | traps long`, the first function
/// returns [`Fault::Trap`](super::Fault::Trap) for the cases that it leaves to the second.
macro_rules! natives {
    ($module:literal: $($name:literal / $arity:tt => $($kind:ident $($function:ident)::+)|+,)*) => {
        inventory::submit!($crate::native::table::Table(&[$(
            $crate::native::Native {
                module: $module,
                function: $name,
                arity: $arity,
                body: natives!(@body $arity $($kind [$($function)::+])+),
            }
        ),*]));
    };

    (@body $n:tt pure $f:tt) => { $crate::native::Body::Quick(natives!(@quick $n pure $f)) };
    (@body $n:tt plain $f:tt) => { $crate::native::Body::Quick(natives!(@quick $n plain $f)) };
    (@body $n:tt computes $f:tt) => { natives!(@eager $n sliced $f) };
    (@body $n:tt builds $f:tt) => { natives!(@eager $n traps $f) };
    (@body $n:tt $kind:ident $f:tt) => { $crate::native::Body::Slow(natives!(@slow $n $kind $f)) };
    (@body $n:tt $first:ident $f:tt $second:ident $g:tt) => {
        $crate::native::Body::Either(natives!(@quick $n $first $f), natives!(@slow $n $second $g))
    };

    (@eager $n:tt $kind:ident $f:tt) => {
        $crate::native::Body::Either(
            |cx, _args| {
                let early = futures_util::FutureExt::now_or_never(natives!(@call $n $kind $f cx _args));
                $crate::native::Outcome::settle(early.ok_or($crate::native::Fault::Trap)?, cx)
            },
            natives!(@slow $n $kind $f),
        )
    };
    (@quick $n:tt $kind:ident $f:tt) => {
        |cx, _args| $crate::native::Outcome::settle(natives!(@call $n $kind $f cx _args), cx)
    };
    (@slow $n:tt $kind:ident $f:tt) => {
        |cx, _args| Box::pin(async move {
            $crate::native::Outcome::settle(natives!(@call $n $kind $f cx _args).await, cx)
        })
    };

    (@call $n:tt pure $f:tt $cx:ident $args:ident) => { natives!(@count $n $f [] $args) };
    (@call $n:tt sliced $f:tt $cx:ident $args:ident) => { natives!(@count $n $f [] $args) };
    (@call $n:tt plain $f:tt $cx:ident $args:ident) => { natives!(@count $n $f [$cx] $args) };
    (@call $n:tt traps $f:tt $cx:ident $args:ident) => { natives!(@count $n $f [$cx] $args) };

    (@count 0 $($rest:tt)*) => { natives!(@apply $($rest)*) };
    (@count 1 $($rest:tt)*) => { natives!(@apply $($rest)* 0) };
    (@count 2 $($rest:tt)*) => { natives!(@apply $($rest)* 0 1) };
    (@count 3 $($rest:tt)*) => { natives!(@apply $($rest)* 0 1 2) };
    (@count 4 $($rest:tt)*) => { natives!(@apply $($rest)* 0 1 2 3) };
    (@count 5 $($rest:tt)*) => { natives!(@apply $($rest)* 0 1 2 3 4) };
    (@count 6 $($rest:tt)*) => { natives!(@apply $($rest)* 0 1 2 3 4 5) };
    (@apply [$($f:tt)*] [$($cx:ident)?] $args:ident $($at:literal)*) => {
        $($f)*($($cx,)? $($crate::native::convert::argument($args[$at])?),*)
    };
}
