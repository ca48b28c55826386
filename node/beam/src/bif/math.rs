//! The module `math`. It calls the C library, as OTP does, so that the two agree to the last bit.
#![expect(unsafe_code)]

use trapline_builtins::guards::number;
use trapline_term::{TermRef, atom};

use crate::vm::{Context, Fault, Result};

macro_rules! functions {
    ($($name:literal / $arity:tt => $function:ident($($argument:ident),+),)*) => {
        mod c {
            // SAFETY: these are the C standard's signatures, and each is defined for any argument.
            unsafe extern "C" {
                $(pub(super) safe fn $function($($argument: f64),+) -> f64;)*
            }
        }

        $(fn $function<'h>(cx: &mut Context<'h>, $($argument: TermRef<'h>),+) -> Result<'h> {
            cx.heap.float(c::$function($(operand($argument)?),+)).ok_or_else(badarith)
        })*

        bifs! { "math": $($name / $arity => plain $function,)* }
    };
}

functions! {
    "acos" / 1 => acos(x),
    "acosh" / 1 => acosh(x),
    "asin" / 1 => asin(x),
    "asinh" / 1 => asinh(x),
    "atan" / 1 => atan(x),
    "atan2" / 2 => atan2(y, x),
    "atanh" / 1 => atanh(x),
    "ceil" / 1 => ceil(x),
    "cos" / 1 => cos(x),
    "cosh" / 1 => cosh(x),
    "erf" / 1 => erf(x),
    "erfc" / 1 => erfc(x),
    "exp" / 1 => exp(x),
    "floor" / 1 => floor(x),
    "fmod" / 2 => fmod(x, y),
    "log" / 1 => log(x),
    "log10" / 1 => log10(x),
    "log2" / 1 => log2(x),
    "pow" / 2 => pow(x, y),
    "sin" / 1 => sin(x),
    "sinh" / 1 => sinh(x),
    "sqrt" / 1 => sqrt(x),
    "tan" / 1 => tan(x),
    "tanh" / 1 => tanh(x),
}

#[inline]
fn operand(term: TermRef<'_>) -> Result<'static, f64> {
    number::to_float(term)
        .map_err(|_| if number::is_number(term) { badarith() } else { Fault::Badarg })
}

fn badarith<'h>() -> Fault<'h> {
    atom!("badarith").into()
}
