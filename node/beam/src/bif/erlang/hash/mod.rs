//! The portable hashes, which give a term the same number as any OTP does.

mod phash;
mod phash2;

use trapline_builtins::slices::in_slices;
use trapline_term::TermRef;

use self::phash::Phash;
use self::phash2::Phash2;
use crate::vm::FromTerm;

bifs! { "erlang":
    "phash" / 2 => computes phash,
    "phash2" / 1 => computes short_phash2,
    "phash2" / 2 => computes phash2,
}

/// How many values a hash may have.
struct Range(u64);

impl FromTerm<'_> for Range {
    fn from_term(term: TermRef<'_>) -> Option<Self> {
        term.as_int().filter(|range| (1..=1 << 32).contains(range)).map(|range| Self(range as u64))
    }
}

async fn phash(term: TermRef<'_>, Range(range): Range) -> u64 {
    let mut hash = Phash::new(term);
    1 + u64::from(in_slices(&"phash", |fuel| hash.step(fuel)).await) % range
}

async fn phash2(term: TermRef<'_>, Range(range): Range) -> u64 {
    let mut hash = Phash2::new(term);
    u64::from(in_slices(&"phash2", |fuel| hash.step(fuel)).await) % range
}

pub(crate) async fn short_phash2(term: TermRef<'_>) -> u64 {
    phash2(term, Range(1 << 27)).await
}

/// The high half of a float and the low one. Both zeros are alike.
fn halves_of(float: f64) -> [u32; 2] {
    let bits = if float == 0.0 { 0 } else { float.to_bits() };
    [(bits >> 32) as u32, bits as u32]
}

/// How many bits of a bitstring follow its whole bytes, and their value.
fn partial_byte(bits: trapline_term::heap::Bits<'_>) -> Option<[u32; 2]> {
    let (count, last) = ((bits.len % 8) as u32, u32::from(*bits.bytes.last()?));
    (count > 0).then(|| [count, last >> (8 - count)])
}
