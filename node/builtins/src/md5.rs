//! MD5, a piece at a time.

use std::task::Context;

use ::md5::Digest;
use trapline_runtime::internal::{Step, Trap, reductions};

/// One block. A budget of 2,000 reductions is then about 150 µs of hashing.
const BYTES_PER_REDUCTION: usize = 64;
const BYTES_PER_STEP: usize = 64 * BYTES_PER_REDUCTION;

/// The MD5 digest of `data`: Erlang's `erlang:md5/1`. It traps, so any size is fair to others.
pub async fn md5(data: impl AsRef<[u8]>) -> [u8; 16] {
    reductions::Checkpoint::new().await;
    Md5 { rest: data.as_ref(), state: ::md5::Md5::new() }.run().await
}

struct Md5<'a> {
    rest: &'a [u8],
    state: ::md5::Md5,
}

impl Trap for Md5<'_> {
    type Output = [u8; 16];

    fn name(&self) -> &'static &'static str {
        &"md5"
    }

    fn resume(&mut self, _: &mut Context<'_>) -> Step<[u8; 16]> {
        let (piece, rest) = self.rest.split_at(self.rest.len().min(BYTES_PER_STEP));
        self.state.update(piece);
        self.rest = rest;
        reductions::spend(piece.len() / BYTES_PER_REDUCTION);
        if rest.is_empty() {
            Step::Done(self.state.finalize_reset().into())
        } else {
            Step::Continue
        }
    }
}
