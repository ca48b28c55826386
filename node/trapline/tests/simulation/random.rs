//! Choices that a seed decides.

use std::time::Duration;

use fastrand::Rng;

pub(crate) const SECOND: Duration = Duration::from_secs(1);

/// Up to `longest`, and most often far less: races need things to happen close together.
pub(crate) fn duration(rng: &mut Rng, longest: Duration) -> Duration {
    let longest = longest.as_millis() as u64 >> rng.u8(..8);
    Duration::from_millis(rng.u64(..=longest))
}

pub(crate) fn pick<T: Copy>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())]
}
