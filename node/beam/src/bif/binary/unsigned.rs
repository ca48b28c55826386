//! Unsigned integers to and from their bytes.

use trapline_runtime::internal::beam::reductions::{self, BYTES_PER_REDUCTION};
use trapline_term::heap::{FragmentBuilder, MAX_INT_DIGITS};
use trapline_term::{Atom, Term, TermRef, View, atom};

use crate::bif::erlang::integers::little_endian;
use crate::vm::{Context, Fault, Result};

bifs! { "binary":
    "decode_unsigned" / 1 => pure decode_unsigned(.., atom!("big")),
    "decode_unsigned" / 2 => pure decode_unsigned,
    "encode_unsigned" / 1 => plain encode_unsigned(.., atom!("big")),
    "encode_unsigned" / 2 => plain encode_unsigned,
}

/// Turns little-endian bytes into those of `order`, or back.
fn reorder(bytes: &mut [u8], order: Atom) -> Option<()> {
    reductions::spend(bytes.len() / BYTES_PER_REDUCTION);
    match order.as_str() {
        "big" => bytes.reverse(),
        "little" => {}
        _ => return None,
    }
    Some(())
}

fn drop_high_zeros(bytes: &mut Vec<u8>) {
    bytes.truncate(1 + bytes.iter().rposition(|&byte| byte != 0).unwrap_or(0));
}

fn encode_unsigned<'h>(
    cx: &mut Context<'h>,
    integer: TermRef<'h>,
    order: Atom,
) -> Option<TermRef<'h>> {
    let mut bytes = match integer.view() {
        View::Int(value @ 0..) => value.to_le_bytes().into(),
        View::BigInt(big) if !big.is_negative() => little_endian(big),
        _ => return None,
    };
    drop_high_zeros(&mut bytes);
    reorder(&mut bytes, order)?;
    Some(cx.heap.bytes(&bytes))
}

fn decode_unsigned(bytes: &[u8], order: Atom) -> Result<'static, Term> {
    let mut bytes = bytes.to_vec();
    reorder(&mut bytes, order).ok_or(Fault::Badarg)?;
    drop_high_zeros(&mut bytes);
    if bytes.len() > 8 * MAX_INT_DIGITS {
        return Err(Fault::SYSTEM_LIMIT);
    }
    Ok(FragmentBuilder::build(|builder| builder.big_int(false, &bytes)))
}
